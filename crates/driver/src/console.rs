//! Writing to standard output and standard error without the locks that `std` has for them.
//!
//! The program may hold one of those while it waits for a thread that launches a kernel.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

pub fn to_stdout(bytes: &[u8]) -> io::Result<()> {
    // The system may split a long write, and then another thread's must not come between.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    file_of(io::stdout())?.write_all(bytes)
}

pub fn to_stderr(bytes: &[u8]) -> io::Result<()> {
    file_of(io::stderr())?.write_all(bytes)
}

#[cfg(unix)]
fn file_of(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn file_of(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}
