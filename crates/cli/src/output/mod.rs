//! Writing files so that no input is overwritten and no file is left half written.

mod batch;

pub use batch::{Batch, Manner};

use crate::usage;
use same_file::Handle;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use warpsmith::{Error, ErrorKind, Result};
use warpsmith_driver::process;

const STDOUT: &str = "standard output";

/// A place to write to, checked before the work starts.
#[derive(PartialEq)]
pub enum Output {
    Stdout,
    /// A device or a pipe, which is written in place.
    Special(PathBuf),
    /// The path has no links left in it.
    File(PathBuf),
}

impl Output {
    /// `-` is standard output, and among the inputs it is standard input.
    pub fn new(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let output = Self::even_if_protected(path, inputs)?;
        // Renaming a file over it would take no notice of its permissions.
        if matches!(&output, Self::File(file) if process::is_write_protected(file)) {
            return Err(cannot_write(path, "it is write-protected"));
        }
        Ok(output)
    }

    pub fn even_if_protected(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let file = plain_file(path, Handle::stdout);
        if file.is_some()
            && inputs.iter().any(|input| plain_file(input.as_ref(), Handle::stdin) == file)
        {
            let path = if is_stream(path) { Path::new(STDOUT) } else { path }.display();
            return Err(usage(format!("{path} is an input, and inputs are never overwritten")));
        }
        // `/dev/stdout` may lead to a pipe, or to a file that the shell has opened.
        if is_stream(path) || process::is_stdout(path) {
            return Ok(Self::Stdout);
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(cannot_write(path, "it is a folder"));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self::Special(path.into()));
        }
        resolve(path).map(Self::File).map_err(|error| cannot_write(path, error))
    }

    /// Whether writing would destroy what is there.
    pub fn holds_data(&self) -> bool {
        match self {
            Self::File(path) => path.symlink_metadata().is_ok(),
            Self::Special(path) => path.metadata().is_ok_and(|it| process::is_disk(&it)),
            Self::Stdout => false,
        }
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.write_in(Manner::default(), fill)
    }

    pub fn write_in(
        &self,
        manner: Manner,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        batch.write(self, manner, fill)?;
        batch.commit()
    }
}

/// Prints a line for each item.
pub fn show(lines: impl IntoIterator<Item: Display>) -> Result<()> {
    Output::Stdout.write(|out| lines.into_iter().try_for_each(|line| writeln!(out, "{line}")))
}

pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The plain file at a path, or for `-` the one behind `stream`.
fn plain_file(path: &Path, stream: fn() -> io::Result<Handle>) -> Option<Handle> {
    match is_stream(path) {
        true => stream().ok().filter(|it| it.as_file().metadata().is_ok_and(|it| it.is_file())),
        false => path.is_file().then(|| Handle::from_path(path).ok())?,
    }
}

fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|missing| {
        let whole = std::path::absolute(path)?;
        let (folder, name) = whole.parent().zip(whole.file_name()).ok_or(missing)?;
        Ok(folder.canonicalize()?.join(name))
    })
}

fn cannot_write(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", path.display()))
}
