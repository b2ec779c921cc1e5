//! A command line as data, so that it can be listed as well as run.

use crate::Result;
use crate::environment::Environment;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

#[derive(Default)]
pub struct Cmd {
    program: PathBuf,
    args: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
    /// Relative to the checkout, as `output_file` is.
    folder: Option<&'static str>,
    output_file: Option<PathBuf>,
    expected: Vec<String>,
}

/// A program and its arguments, divided by spaces. No shell reads it: give a path with [`Cmd::arg`].
pub fn cmd(line: impl AsRef<str>) -> Cmd {
    let mut words = line.as_ref().split_whitespace();
    let program = words.next().expect("a command names its program");
    Cmd::at(Path::new(program)).args(words)
}

impl Cmd {
    pub fn at(program: &Path) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().to_owned()));
        self
    }

    pub fn in_folder(self, folder: &'static str) -> Self {
        Self { folder: Some(folder), ..self }
    }

    pub fn output_to(self, file: impl Into<PathBuf>) -> Self {
        Self { output_file: Some(file.into()), ..self }
    }

    /// It fails unless one line of its output or errors holds all of these.
    pub fn must_print(self, parts: &[&str]) -> Self {
        Self { expected: parts.iter().map(|&part| part.into()).collect(), ..self }
    }

    pub fn run(&self, environment: &Environment) -> Result<()> {
        let mut command = self.prepare(environment);
        if let Some(file) = &self.output_file {
            let path = environment.root.join(file);
            fs::create_dir_all(path.parent().ok_or("an output has no folder")?)?;
            command.stdout(File::create(path)?);
        }
        if self.expected.is_empty() {
            let status = command.status().map_err(|error| self.not_started(error))?;
            return self.judge(status);
        }
        let output = command.output().map_err(|error| self.not_started(error))?;
        let printed = [output.stdout, output.stderr].join(&b'\n');
        let printed = String::from_utf8_lossy(&printed);
        let matches = |line: &str| self.expected.iter().all(|part| line.contains(part));
        if !printed.lines().any(matches) {
            print!("{printed}");
            return Err(
                format!("`{}` did not print {:?}", self.program.display(), self.expected).into()
            );
        }
        self.judge(output.status)
    }

    /// Runs it, and gives its standard output.
    pub fn read(&self, environment: &Environment) -> Result<String> {
        let output = self.prepare(environment).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| self.not_started(error))?;
        self.judge(output.status)?;
        Ok(String::from_utf8(output.stdout)?)
    }

    /// Runs it in silence.
    pub fn succeeds(&self, environment: &Environment) -> bool {
        self.prepare(environment).output().is_ok_and(|output| output.status.success())
    }

    fn prepare(&self, environment: &Environment) -> Command {
        let mut command = environment.command(&self.program);
        command.args(&self.args).envs(self.variables.iter().cloned());
        if let Some(folder) = self.folder {
            command.current_dir(environment.root.join(folder));
        }
        command
    }

    fn not_started(&self, error: std::io::Error) -> String {
        format!("cannot run `{}`: {error}", self.program.display())
    }

    fn judge(&self, status: ExitStatus) -> Result<()> {
        if !status.success() {
            return Err(format!("`{self}` ended with {status}").into());
        }
        Ok(())
    }
}

impl fmt::Display for Cmd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, value) in &self.variables {
            write!(f, "{name}={} ", value.display())?;
        }
        write!(f, "{}", self.program.display())?;
        for arg in &self.args {
            write!(f, " {}", arg.display())?;
        }
        if let Some(file) = &self.output_file {
            write!(f, " >{}", file.display())?;
        }
        if let Some(folder) = self.folder {
            write!(f, "  # in {folder}")?;
        }
        if !self.expected.is_empty() {
            write!(f, "  # must print {:?}", self.expected)?;
        }
        Ok(())
    }
}
