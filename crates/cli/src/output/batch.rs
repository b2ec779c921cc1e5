//! Outputs that appear together, or not at all.

use super::{Output, STDOUT, cannot_write};
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::TempPath;
use warpsmith::Result;
use warpsmith_driver::process;

/// How a file takes its place.
#[derive(Clone, Copy, Default)]
pub struct Manner<'a> {
    /// It gets the permissions and the time of change of this. Otherwise it gets the permissions of
    /// the file that it replaces.
    pub like: Option<&'a Metadata>,
    /// Whether to fail if another program has made the file meanwhile.
    pub must_be_new: bool,
    /// Whether it must be on the disk at once, since it will be the only copy.
    pub must_last: bool,
}

/// Files that are written and have not yet taken their places. Dropping it removes them.
#[derive(Default)]
pub struct Batch(Vec<Draft>);

struct Draft {
    file: TempPath,
    path: PathBuf,
    must_be_new: bool,
}

impl Batch {
    /// Writes a stream at once, and a file under another name.
    pub fn write(
        &mut self,
        output: &Output,
        manner: Manner,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let (path, written) = match output {
            Output::Stdout => {
                let mut out = io::stdout().lock();
                (Path::new(STDOUT), fill(&mut out).and_then(|()| out.flush()))
            }
            Output::Special(path) => (&**path, File::create(path).and_then(|mut it| fill(&mut it))),
            Output::File(path) => (&**path, draft(path, manner, fill).map(|it| self.0.push(it))),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            // A device that compresses may fail in the middle of a write.
            written => {
                written.map_err(|it| it.downcast().unwrap_or_else(|it| cannot_write(path, it)))
            }
        }
    }

    /// Puts each file in its place. If one cannot go there, those before it are taken back.
    pub fn commit(self) -> Result<()> {
        process::without_interruption(|| {
            let (count, mut placed) = (self.0.len(), Vec::new());
            for draft in self.0 {
                let (path, is_last) = (draft.path.clone(), placed.len() + 1 == count);
                match draft.place(!is_last) {
                    Ok(old) => placed.push((path, old)),
                    Err(cause) => {
                        placed.into_iter().for_each(|(path, old)| restore(&path, old));
                        return Err(cannot_write(&path, cause));
                    }
                }
            }
            Ok(())
        })
    }
}

fn beside(path: &Path, make: impl Fn(&Path) -> io::Result<File>) -> io::Result<(File, TempPath)> {
    let made =
        tempfile::Builder::new().prefix(".warpsmith-").make_in(path.with_file_name(""), make);
    made.map(tempfile::NamedTempFile::into_parts)
}

fn draft(
    path: &Path,
    manner: Manner,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<Draft> {
    let old = path.metadata().ok();
    let (mut file, name) =
        beside(path, |it| process::create_like(it, manner.like.or(old.as_ref())))?;
    process::remove_if_interrupted(&name);
    fill(&mut file)?;
    if let Some(time) = manner.like.and_then(|model| model.modified().ok()) {
        // Some file systems let no time be set, and the data matters more.
        _ = file.set_modified(time);
    }
    // Some file systems report a full disk only now, and the old file must outlive that.
    if old.is_some() || manner.must_last {
        file.sync_data()?;
    }
    Ok(Draft { file: name, path: path.into(), must_be_new: manner.must_be_new })
}

impl Draft {
    /// Gives the file that was there, under another name, if that is to be kept.
    fn place(self, keeps_old: bool) -> io::Result<Option<TempPath>> {
        let exists = self.path.symlink_metadata().is_ok();
        if exists && self.must_be_new {
            return Err(io::Error::other("another program has made it meanwhile"));
        }
        let mut old = None;
        if exists && keeps_old {
            let (_, name) = beside(&self.path, |it| File::create_new(it))?;
            fs::rename(&self.path, &name)?;
            old = Some(name);
        }
        match self.file.persist(&self.path) {
            Ok(()) => Ok(old),
            Err(failure) => {
                old.into_iter().for_each(|old| restore(&self.path, Some(old)));
                Err(failure.error)
            }
        }
    }
}

fn restore(path: &Path, old: Option<TempPath>) {
    match old.map(|old| old.persist(path)) {
        Some(Ok(())) => {}
        // Under an odd name, it is at least not lost.
        Some(Err(failure)) => _ = failure.path.keep(),
        None => _ = fs::remove_file(path),
    }
}
