//! Measures CPU code beside its baselines, and compile times.
//!
//! Each result is compared with the baseline's before its time counts. `--help` lists the races.

mod compiling;
mod ispc;
mod lz4;
mod mandelbrot;
mod matmul;
mod path_tracer;
mod primitives;
mod shapes;
mod stencil;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Contender<'a> = Box<dyn FnMut() -> Result<()> + 'a>;
type Race = fn() -> Result<()>;

const ROUNDS: usize = 100;
const RACES: [(&str, Race); 6] = [
    ("compiling", compiling::measure),
    ("stencil", stencil::measure),
    ("mandelbrot", mandelbrot::measure),
    ("matmul", matmul::measure),
    ("path-tracer", path_tracer::measure),
    ("primitives", primitives::measure),
];

const HELP: &str = "\
usage: warpsmith-bench [RACE | FILE]...

With no arguments, it runs every race. A FILE is data on which to race LZ4.

  compiling    compile times, and how they grow with the kernel
  stencil      against ispc; needs `ispc` and `cc` on the path
  mandelbrot   likewise
  matmul       against the matrixmultiply crate
  path-tracer  against the same Rust on the host
  primitives   against rayon; needs a build with RUSTFLAGS=-Ctarget-cpu=native";

/// Why a race cannot be run here.
#[derive(Debug)]
struct Unavailable(String);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

fn main() -> ExitCode {
    let asked: Vec<_> = std::env::args_os().skip(1).collect();
    if asked.iter().any(|arg| arg == "--help" || arg == "-h") {
        println!("{HELP}");
        return ExitCode::SUCCESS;
    }
    let race_named = |name: &OsString| RACES.iter().find(|race| name == race.0);
    let is_known = |arg: &&OsString| race_named(arg).is_some() || Path::new(arg).is_file();
    if let Some(arg) = asked.iter().find(|arg| !is_known(arg)) {
        eprintln!("error: `{}` is neither a race nor a file\n\n{HELP}", arg.display());
        return ExitCode::from(2);
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: these times mean little without `--release`");
    }

    let (all, mut status) = (RACES.map(|race| race.0.into()), ExitCode::SUCCESS);
    for name in if asked.is_empty() { &all[..] } else { &asked } {
        match race_named(name).map_or_else(|| lz4::measure(name.as_ref()), |race| race.1()) {
            Ok(()) => {}
            Err(why) if asked.is_empty() && why.is::<Unavailable>() => {
                println!("{} is skipped: {why}", name.display());
            }
            Err(error) => {
                eprintln!("error: {}: {error}", name.display());
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}

/// The best time of each. They take turns, so that a busy spell on the machine hits them all.
fn race(contenders: &mut [Contender<'_>]) -> Result<Vec<Duration>> {
    race_for(ROUNDS, contenders)
}

fn race_for(rounds: usize, contenders: &mut [Contender<'_>]) -> Result<Vec<Duration>> {
    let mut best = vec![Duration::MAX; contenders.len()];
    for _ in 0..rounds {
        for (best, run) in best.iter_mut().zip(&mut *contenders) {
            let start = Instant::now();
            run()?;
            *best = start.elapsed().min(*best);
        }
    }
    Ok(best)
}

fn compare(name: &str, ours: Duration, baseline: &str, theirs: Duration) {
    let speed = theirs.div_duration_f64(ours);
    println!("{name:<34}{ours:>10.2?}   {baseline:<16}{theirs:>10.2?}   speed {speed:.2}");
}
