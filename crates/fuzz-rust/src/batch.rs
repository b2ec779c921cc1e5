//! Compiles programs together, since rustc is slow to start and to link, and runs them.

use anyhow::{Context, Result, bail, ensure};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const HARNESS: &str = include_str!("../harness/main.rs");

/// It follows each program, so that an error in it is that program's.
const KERNEL: &str = "
#[warpsmith::kernel]
pub fn run(inputs: &[u32], out: &mut [u64]) {
    let i = warpsmith::prelude::global_index();
    out[i] = probe(inputs[i]);
}
";

#[derive(Clone)]
pub enum Verdict {
    Agreed,
    /// By rustc or at the launch. Some programs are no valid Rust to begin with.
    Refused(String),
    /// The text starts with the kind of failure and a colon.
    Failed(String),
}

impl Verdict {
    fn parse(line: &str) -> Result<Self> {
        match line.split_once(' ') {
            Some(("agreed", _)) => Ok(Self::Agreed),
            Some(("refused", reason)) => Ok(Self::Refused(reason.into())),
            Some(("failed", failure)) => Ok(Self::Failed(failure.into())),
            _ => bail!("a batch printed `{line}`"),
        }
    }
}

pub struct Judge {
    /// The folder with `libwarpsmith.rlib` and `deps`.
    pub libraries: PathBuf,
    pub devices: String,
}

type Verdicts = [Option<Verdict>];

fn undecided(verdicts: &Verdicts) -> Vec<usize> {
    (0..verdicts.len()).filter(|&number| verdicts[number].is_none()).collect()
}

impl Judge {
    pub fn verdicts(&self, programs: &[String]) -> Result<Vec<Verdict>> {
        let scratch = tempfile::tempdir()?;
        for (number, program) in programs.iter().enumerate() {
            fs::write(scratch.path().join(format!("p{number}.rs")), format!("{program}{KERNEL}"))?;
        }
        let mut verdicts = vec![None; programs.len()];
        while !self.compile(scratch.path(), &mut verdicts)? {}
        while !undecided(&verdicts).is_empty() {
            self.run(scratch.path(), &mut verdicts)?;
        }
        Ok(verdicts.into_iter().flatten().collect())
    }

    /// Tells whether the undecided programs compile. If not, some of them now have a verdict.
    fn compile(&self, folder: &Path, verdicts: &mut Verdicts) -> Result<bool> {
        let numbers = undecided(verdicts);
        let (mut root, mut table) = (HARNESS.to_string(), String::new());
        for number in &numbers {
            writeln!(root, "mod p{number};")?;
            writeln!(table, "({number}, p{number}::probe, p{number}::run::kernel),")?;
        }
        writeln!(root, "const PROGRAMS: &[Program] = &[{table}];")?;
        fs::write(folder.join("main.rs"), root)?;

        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["main.rs", "--edition=2024", "--error-format=short", "--cap-lints=allow"]);
        // A kernel means what a release build does.
        rustc.args(["-Cdebug-assertions=off", "-Cstrip=debuginfo", "-Ccodegen-units=1"]);
        rustc.arg("-L").arg(self.libraries.join("deps"));
        rustc.arg(format!(
            "--extern=warpsmith={}",
            self.libraries.join("libwarpsmith.rlib").display()
        ));
        let ran = rustc.current_dir(folder).output().context("cannot run rustc")?;
        let errors = String::from_utf8_lossy(&ran.stderr);
        for line in errors.lines().filter(|line| line.contains(": error")) {
            let file = line.strip_prefix('p').and_then(|rest| rest.split_once(".rs:"));
            let Some(verdict) =
                file.and_then(|(number, _)| verdicts.get_mut(number.parse::<usize>().ok()?))
            else {
                continue;
            };
            if line.contains("custom attribute panicked") || line.contains("derive panicked") {
                *verdict = Some(Verdict::Failed(format!("macro: {line}")));
            }
            verdict.get_or_insert(Verdict::Refused(line.into()));
        }
        let has_progressed = ran.status.success() || undecided(verdicts) != numbers;
        ensure!(has_progressed, "rustc blames no program:\n{errors}");
        Ok(ran.status.success())
    }

    /// Runs the undecided programs, until one of them ends the process.
    fn run(&self, folder: &Path, verdicts: &mut Verdicts) -> Result<()> {
        let numbers = undecided(verdicts);
        let mut batch = Command::new(folder.join("main"));
        batch.arg(&self.devices).args(numbers.iter().map(usize::to_string));
        let ran = batch.env("WARPSMITH_CACHE", "off").output()?;
        ensure!(ran.status.code() != Some(1), "{}", String::from_utf8_lossy(&ran.stderr));
        let mut numbers = numbers.into_iter();
        for (line, number) in String::from_utf8_lossy(&ran.stdout).lines().zip(&mut numbers) {
            verdicts[number] = Some(Verdict::parse(line)?);
        }
        if let (false, Some(number)) = (ran.status.success(), numbers.next()) {
            verdicts[number] = Some(Verdict::Failed(format!("crash: {}", ran.status)));
        }
        Ok(())
    }
}
