//! What `unix.rs` has, for systems with no signals and no modes of files.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;

pub fn exit_on_crash(_message: &'static str, _status: u8) {}

pub fn remove_drafts() {}

pub fn without_interruption<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn remove_if_interrupted(_path: &Path) {}

pub fn create_like(path: &Path, _model: Option<&Metadata>) -> io::Result<File> {
    File::create_new(path)
}

pub fn is_disk(_file: &Metadata) -> bool {
    false
}

pub fn is_write_protected(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.permissions().readonly())
}

pub fn is_stdout(_path: &Path) -> bool {
    false
}

pub fn stderr_is_stdout() -> bool {
    false
}
