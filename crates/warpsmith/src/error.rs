//! The one error type, for bad arguments, refused kernels and faults alike.

use crate::render::{self, Sources};
use std::fmt;
use warpsmith_driver::{self as driver, Stop};
use warpsmith_ir::{Class, Diagnostic};

/// The result of anything in this crate that can fail.
/// See [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that went wrong, ready to show to a person.
///
/// It prints as a compiler's error does: the class in brackets, the cause, `file.rs:line`, and the
/// source line if the file can be read. `Debug` prints the same, so `unwrap` and `main` do too.
///
/// ```
/// # use warpsmith::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Argument, "the matrix is not square");
/// assert_eq!(error.to_string(), "error[argument]: the matrix is not square");
/// assert!(!error.kind().is_fault());
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    text: Box<str>,
}

/// The class of an [`Error`]. It prints as the word in `error[bounds]`.
/// See [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel used an index or an address outside its memory.
    Bounds,
    /// A kernel divided by zero, or its quotient did not fit.
    Arithmetic,
    /// A kernel failed an assertion, panicked or trapped.
    Assert,
    /// A kernel used a misaligned address.
    Align,
    /// Two threads used the same memory with nothing to order them, and one wrote.
    Race,
    /// A kernel relied on memory that nothing had written.
    Uninit,
    /// Threads that had to meet at a barrier or a warp operation did not.
    Barrier,
    /// A kernel stopped making progress.
    Hang,

    /// The source is not a valid kernel.
    Invalid,
    /// The source is valid, but warpsmith cannot compile it correctly.
    Unsupported,
    /// A kernel or a launch is over a limit.
    Limit,
    /// A call got an argument that does not fit, such as a buffer of another device.
    Argument,
    /// An allocation failed.
    Memory,
    /// The device is not there, or its driver failed.
    Device,
    /// Data, such as a compressed stream, is damaged or cut short.
    Data,
    /// A file could not be read, or what a kernel printed could not be written.
    Io,
    /// A bug in warpsmith.
    Internal,
}

impl Error {
    /// The class of this error. If the checker found several faults, it is the first one's.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// An error of your own, for a library of kernels that checks its arguments.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, text: format!("error[{kind}]: {message}").into() }
    }

    pub(crate) fn argument(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub(crate) fn help(self, help: impl fmt::Display) -> Self {
        Self { text: format!("{}\n  = help: {help}", self.text).into(), ..self }
    }

    // These are not `From`, which would make the internal types part of the public interface.

    pub(crate) fn from_diagnostic(diagnostic: Diagnostic) -> Self {
        Self::with_sources(&diagnostic, &Sources::default())
    }

    pub(crate) fn with_sources(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let text = render::render(diagnostic, sources).into();
        Self { kind: ErrorKind::of(diagnostic.class), text }
    }

    pub(crate) fn from_driver(error: driver::Error) -> Self {
        let kind = match error {
            driver::Error::Unavailable(_) | driver::Error::Failed(_) => ErrorKind::Device,
            driver::Error::OutOfMemory { .. } => ErrorKind::Memory,
            driver::Error::OverLimit(_) => ErrorKind::Limit,
            driver::Error::Rejected(_) => ErrorKind::Unsupported,
            driver::Error::Stopped(Stop::IllegalAddress, _) => ErrorKind::Bounds,
            driver::Error::Stopped(Stop::MisalignedAddress, _) => ErrorKind::Align,
            driver::Error::Stopped(Stop::Trap, _) => ErrorKind::Assert,
            driver::Error::Stopped(Stop::Timeout, _) => ErrorKind::Hang,
        };
        Self::new(kind, error)
    }

    /// This error, with another shown after it.
    pub(crate) fn followed_by(self, next: Self) -> Self {
        Self { text: format!("{}\n\n{}", self.text, next.text).into(), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}

impl ErrorKind {
    /// Whether a running kernel did this, rather than being refused before it ran.
    pub fn is_fault(self) -> bool {
        use ErrorKind::*;
        matches!(self, Bounds | Arithmetic | Assert | Align | Race | Uninit | Barrier | Hang)
    }

    fn of(class: Class) -> Self {
        match class {
            Class::Invalid => Self::Invalid,
            Class::Unsupported => Self::Unsupported,
            Class::Limit => Self::Limit,
            Class::Internal => Self::Internal,
            Class::Bounds => Self::Bounds,
            Class::Arithmetic => Self::Arithmetic,
            Class::Assert => Self::Assert,
            Class::Align => Self::Align,
            Class::Race => Self::Race,
            Class::Uninit => Self::Uninit,
            Class::Barrier => Self::Barrier,
            Class::Hang => Self::Hang,
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
