//! Writing files so that no input is overwritten and no file is left half written.

use crate::usage;
use same_file::Handle;
use std::fmt::Display;
use std::fs::{File, Metadata};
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

/// How a file takes its place.
#[derive(Clone, Copy, Default)]
pub struct Manner<'a> {
    /// It gets the permissions of this, or else of the file that it replaces.
    pub like: Option<&'a Metadata>,
    /// Whether to fail if another program has made the file meanwhile.
    pub must_be_new: bool,
}

impl Output {
    /// `-` is standard output, and among the inputs it is standard input.
    pub fn new(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        let file = plain_file(path, Handle::stdout);
        if file.is_some()
            && inputs.iter().any(|input| plain_file(input.as_ref(), Handle::stdin) == file)
        {
            let path = if is_stream(path) { Path::new(STDOUT) } else { path }.display();
            return Err(usage(format!("{path} is an input, and inputs are never overwritten")));
        }
        // `/dev/stdout` may lead to a file that the shell has opened.
        if is_stream(path) || file.is_some() && file == Handle::stdout().ok() {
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
        let (path, written) = match self {
            Self::Stdout => {
                let mut out = io::stdout().lock();
                (Path::new(STDOUT), fill(&mut out).and_then(|()| out.flush()))
            }
            Self::Special(path) => (&**path, File::create(path).and_then(|mut it| fill(&mut it))),
            Self::File(path) => (&**path, replace(path, manner, fill)),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            // A device that compresses may fail in the middle of a write.
            written => {
                written.map_err(|it| it.downcast().unwrap_or_else(|it| cannot_write(path, it)))
            }
        }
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

fn replace(
    path: &Path,
    manner: Manner,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let old = path.metadata().ok();
    let mut names = tempfile::Builder::new();
    let mut draft = names.prefix(".warpsmith-").make_in(path.with_file_name(""), |draft| {
        process::create_like(draft, manner.like.or(old.as_ref()))
    })?;
    process::remove_if_interrupted(draft.path());
    fill(draft.as_file_mut())?;
    if manner.must_be_new && path.symlink_metadata().is_ok() {
        return Err(io::Error::other("another program has made it meanwhile"));
    }
    // Some file systems report a full disk only now, and the old file must outlive that.
    if old.is_some() {
        draft.as_file().sync_data()?;
    }
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

fn cannot_write(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", path.display()))
}
