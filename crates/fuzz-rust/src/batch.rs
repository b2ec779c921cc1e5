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
    /// It is no valid Rust, even with no `#[device]`.
    Invalid(String),
    /// By rustc or at the launch.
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

/// The first pass leaves warpsmith out, which is quick, and finds what is no Rust at all.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Plain,
    Whole,
}

fn write_crate(folder: &Path, programs: &[String], numbers: &[usize], pass: Pass) -> Result<()> {
    let (mut root, mut table) = (HARNESS.to_string(), String::new());
    for &number in numbers {
        writeln!(root, "mod p{number};")?;
        let text = if pass == Pass::Plain {
            programs[number].replace("#[device]", "").replace("#[warpsmith::device]", "")
        } else {
            writeln!(table, "({number}, p{number}::probe, p{number}::run::kernel),")?;
            format!("{}{KERNEL}", programs[number])
        };
        fs::write(folder.join(format!("p{number}.rs")), text)?;
    }
    writeln!(root, "const PROGRAMS: &[Program] = &[{table}];")?;
    Ok(fs::write(folder.join("main.rs"), root)?)
}

/// The number of the program that this line of rustc's has an error in.
fn blamed(line: &str) -> Option<usize> {
    let (number, rest) = line.strip_prefix('p')?.split_once(".rs:")?;
    number.parse().ok().filter(|_| rest.contains(": error"))
}

impl Judge {
    pub fn verdicts(&self, programs: &[String]) -> Result<Vec<Verdict>> {
        let (scratch, mut verdicts) = (tempfile::tempdir()?, vec![None; programs.len()]);
        for pass in [Pass::Plain, Pass::Whole] {
            loop {
                write_crate(scratch.path(), programs, &undecided(&verdicts), pass)?;
                if self.compile(scratch.path(), pass, &mut verdicts)? {
                    break;
                }
            }
        }
        while !undecided(&verdicts).is_empty() {
            self.run(scratch.path(), &mut verdicts)?;
        }
        Ok(verdicts.into_iter().flatten().collect())
    }

    /// Tells whether the crate compiles. If not, some of its programs now have a verdict.
    fn compile(&self, folder: &Path, pass: Pass, verdicts: &mut Verdicts) -> Result<bool> {
        let library = self.libraries.join("libwarpsmith.rlib");
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["main.rs", "--edition=2024", "--error-format=short", "--cap-lints=allow"]);
        rustc.arg(if pass == Pass::Plain { "--emit=metadata" } else { "--emit=link" });
        // A kernel means what a release build does.
        rustc.args(["-Cdebug-assertions=off", "-Cstrip=debuginfo", "-Ccodegen-units=1"]);
        rustc.arg("-L").arg(self.libraries.join("deps"));
        rustc.arg(format!("--extern=warpsmith={}", library.display()));
        let ran = rustc.current_dir(folder).output().context("cannot run rustc")?;

        let (errors, before) = (String::from_utf8_lossy(&ran.stderr), undecided(verdicts));
        for (number, line) in errors.lines().filter_map(|line| Some((blamed(line)?, line))) {
            verdicts[number].get_or_insert(match pass {
                Pass::Plain => Verdict::Invalid(line.into()),
                _ if line.contains("attribute panicked") => {
                    Verdict::Failed(format!("macro: {line}"))
                }
                _ => Verdict::Refused(line.into()),
            });
        }
        let has_progressed = ran.status.success() || undecided(verdicts) != before;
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
