//! The one error type, for bad arguments, refused kernels and faults alike.

use crate::render::{self, Sources};
use std::fmt;
use warpsmith_driver::{self as driver, Stop};
use warpsmith_ir::{Class, Diagnostic, Note, Severity};

/// The result of anything in this crate that can fail.
/// See [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that went wrong, ready to show to a person.
///
/// It prints as a compiler's error does: the class in brackets, the cause, `file.rs:line`, and the
/// source line if the file can be read. `Debug` prints the same, so `unwrap` and `main` do too.
///
/// ```
/// # use warpsmith_runtime::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Argument, "the matrix is not square");
/// assert_eq!(error.to_string(), "error[argument]: the matrix is not square");
/// assert!(!error.kind().is_fault());
/// assert_eq!(error.findings()[0].message, "the matrix is not square");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    /// Never empty.
    findings: Vec<Finding>,
}

/// One of the things that an [`Error`] reports, or a warning, in parts that a program can use. It prints
/// as it does in the error. See [`Error::findings`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its class.
    pub kind: ErrorKind,
    /// Whether it is only a warning, which fails no launch.
    pub is_warning: bool,
    /// Whether one of the user's [`Suppressions`](crate::Suppressions) fits it.
    pub is_suppressed: bool,
    /// The kernel that it is about, by its name in the file, which may be mangled.
    pub kernel: Option<String>,
    /// What happened, with no class and no source lines. It is for people, and its words may change.
    pub message: String,
    /// The places in the source that it is about, the main one first. A race has one for each access.
    pub places: Vec<Place>,
    /// What to do about it.
    pub help: Vec<String>,
    text: String,
}

/// A place in a kernel's source. See [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, as the kernel's compiler named it.
    pub file: String,
    /// The line in that file, from 1.
    pub line: u32,
    /// The column in that line, from 1, if it is known.
    pub column: Option<u32>,
    /// What happened there, such as `written by thread 3 of block 0`. It may be empty.
    pub label: String,
    /// If the code was inlined, the line in the library that it came from, and the line in the user's
    /// own file that led to it. Those that are this place itself are left out.
    pub related: Vec<Place>,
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
        self.findings[0].kind
    }

    /// What went wrong, in the order in which it prints. There is always one, and the checker may
    /// find several faults in one launch. See [`Error`].
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// An error of your own, for a library of kernels that checks its arguments.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let text = format!("error[{kind}]: {message}");
        let finding = Finding {
            kind,
            is_warning: false,
            is_suppressed: false,
            kernel: None,
            message,
            places: Vec::new(),
            help: Vec::new(),
            text,
        };
        Self { findings: vec![finding] }
    }

    /// This error, with another shown after it.
    pub(crate) fn followed_by(mut self, next: Self) -> Self {
        self.findings.extend(next.findings);
        self
    }
}

/// For the runtime's faces. `warpsmith` exports the type, and these are no part of its interface.
#[doc(hidden)]
impl Error {
    pub fn argument(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub fn help(mut self, help: impl fmt::Display) -> Self {
        let last = self.findings.last_mut().expect("an error has a finding");
        last.text += &format!("\n  = help: {help}");
        last.help.push(help.to_string());
        self
    }

    pub fn from_diagnostic(diagnostic: Diagnostic) -> Self {
        Self::with_sources(&diagnostic, &Sources::default())
    }

    pub fn with_sources(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        Self { findings: vec![Finding::of(diagnostic, sources)] }
    }

    pub fn from_driver(error: driver::Error) -> Self {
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
}

impl Finding {
    pub(crate) fn of(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        Self {
            kind: ErrorKind::of(diagnostic.class),
            is_warning: diagnostic.severity == Severity::Warning,
            is_suppressed: false,
            kernel: sources.kernel().map(str::to_owned),
            message: diagnostic.message.clone(),
            places: diagnostic.notes.iter().map(Place::of).collect(),
            help: diagnostic.help.iter().cloned().collect(),
            text: render::render(diagnostic, sources),
        }
    }
}

impl Place {
    fn of(Note { location, text }: &Note) -> Self {
        Self {
            file: location.file.to_string(),
            line: location.line,
            column: (location.column != 0).then_some(location.column),
            label: text.clone(),
            related: location.related.iter().map(Self::of).collect(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for finding in &self.findings {
            write!(f, "{separator}{finding}")?;
            separator = "\n\n";
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl ErrorKind {
    pub(crate) const FAULTS: [Self; 8] = {
        use ErrorKind::*;
        [Race, Bounds, Uninit, Align, Barrier, Assert, Arithmetic, Hang]
    };

    /// Whether a running kernel did this, rather than being refused before it ran.
    pub fn is_fault(self) -> bool {
        Self::FAULTS.contains(&self)
    }

    pub(crate) fn of(class: Class) -> Self {
        match class {
            Class::Invalid => Self::Invalid,
            Class::Unsupported => Self::Unsupported,
            Class::Limit => Self::Limit,
            Class::Memory => Self::Memory,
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
