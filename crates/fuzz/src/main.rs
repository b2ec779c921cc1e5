//! The fuzzer's command. Programs run in a child process, so that a crash or a hang is one more
//! failure to shrink.

use clap::Parser;
use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use warpsmith_fuzz::{Case, Failure, Route, Sample, find_planted_race, generate, judge, shrink};
use warpsmith_opt::each_function;
use warpsmith_opt::passes::drop_dead_code;

const PATIENCE: Duration = Duration::from_secs(120);

/// Runs random programs by every route, and prints a small form of each that fails.
#[derive(Parser)]
struct Options {
    /// The first program's seed; the others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How long to go on starting programs.
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// Stop after this many programs, however quick the machine is.
    #[arg(long)]
    programs: Option<u64>,
    /// Stop after this many failures.
    #[arg(long, default_value_t = 1)]
    failures: u32,
    /// Compare only these routes with the checker [default: all that this machine has]
    #[arg(long, value_delimiter = ',')]
    routes: Vec<Route>,
    /// Print one program, as written and as each route compiles it, and judge it in this process.
    #[arg(long, value_name = "CASE")]
    replay: Option<Case>,
    /// Judge the program in a file of IR, such as a shrunk failure is printed as.
    #[arg(long, conflicts_with = "replay")]
    file: Option<PathBuf>,
    /// Judge the cases on standard input, a line each.
    #[arg(long, hide = true)]
    serve: bool,
}

/// A child that answers each case with a line: empty, or the failure.
struct Worker {
    child: Child,
    answers: Receiver<io::Result<String>>,
}

impl Worker {
    fn start(routes: &[Route]) -> io::Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .arg("--serve")
            .args(routes.iter().map(|route| format!("--routes={route}")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let (sender, answers) = channel();
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line)));
        Ok(Self { child, answers })
    }

    /// The failure, which starts with its kind and a colon.
    fn judge(&mut self, case: &Case, routes: &[Route]) -> io::Result<Option<String>> {
        writeln!(self.child.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe)?, "{case}")?;
        let failure = match self.answers.recv_timeout(PATIENCE) {
            Ok(answer) => match answer? {
                answer if answer.contains(Failure::IN_DRIVER) => answer,
                answer => return Ok(Some(answer).filter(|answer| !answer.is_empty())),
            },
            Err(RecvTimeoutError::Timeout) => format!("hang: no answer in {PATIENCE:?}"),
            Err(RecvTimeoutError::Disconnected) => format!("crash: {}", self.child.wait()?),
        };
        *self = Self::start(routes)?;
        Ok(Some(failure))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either call fails only if the child has gone already.
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn serve(routes: &[Route]) -> io::Result<()> {
    for line in io::stdin().lines() {
        let case = line?.parse().map_err(io::Error::other)?;
        let failure = judge(&generate(&case), routes).and_then(|()| find_planted_race(&case)).err();
        let answer = failure.as_ref().map(Failure::to_string).unwrap_or_default();
        println!("{}", answer.lines().take(3).collect::<Vec<_>>().join(" "));
    }
    Ok(())
}

/// Prints the program as a file for `crates/filetests`, in the form that the failing route took.
fn show(case: &Case, failure: &str, routes: &[Route]) {
    let sample = generate(case);
    let route = routes.iter().find(|route| failure.starts_with(&format!("{route} ")));
    let mut sample = route.and_then(|route| route.own_form(&sample)).unwrap_or(sample);
    each_function(&mut sample.kernel, drop_dead_code);
    println!("{sample}");
}

fn replay(sample: &Sample, routes: &[Route]) -> bool {
    println!("{sample}");
    for route in routes {
        println!("{route}:\n{}", route.listing(sample).unwrap_or_else(|refusal| refusal));
    }
    judge(sample, routes).inspect_err(|failure| println!("{failure}")).is_ok()
}

fn campaign(options: &Options) -> io::Result<bool> {
    let routes = &options.routes;
    let (start, mut worker) = (Instant::now(), Worker::start(routes)?);
    let (mut programs, mut failures) = (0, 0);
    while start.elapsed().as_secs() < options.seconds
        && failures < options.failures
        && options.programs != Some(programs)
    {
        let case = Case::new(options.seed.wrapping_add(programs));
        programs += 1;
        let Some(mut failure) = worker.judge(&case, routes)? else { continue };
        failures += 1;
        println!("seed {case} fails: {failure}\nshrinking");
        let small = shrink(case, |smaller| {
            let again = worker.judge(smaller, routes).ok().flatten();
            let alike = again.filter(|again| again.split(':').next() == failure.split(':').next());
            alike.map(|again| failure = again).is_some()
        });
        println!("{failure}\n--replay {small}");
        show(&small, &failure, routes);
    }
    println!("{programs} programs, {failures} failed");
    Ok(failures == 0)
}

fn main() -> io::Result<ExitCode> {
    let mut options = Options::parse();
    // Looking for routes loads every driver, and a broken one must not spoil the others' routes.
    if options.routes.is_empty() {
        options.routes = Route::available();
    }
    let has_passed = match (&options.replay, &options.file) {
        _ if options.serve => serve(&options.routes).map(|()| true)?,
        (Some(case), _) => {
            let is_found =
                find_planted_race(case).inspect_err(|failure| println!("{failure}")).is_ok();
            replay(&generate(case), &options.routes) && is_found
        }
        (_, Some(path)) => {
            let sample = std::fs::read_to_string(path)?.parse().map_err(io::Error::other)?;
            replay(&sample, &options.routes)
        }
        (None, None) => campaign(&options)?,
    };
    Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
