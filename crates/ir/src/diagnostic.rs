//! Places in the user's source, and what we have to say about them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A place in one of a kernel's files. Line 0 is nowhere, and column 0 is the whole line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: u16,
    pub line: u32,
    pub column: u16,
    pub inlined: Inlined,
}

impl Span {
    pub const NONE: Self = Self::new(0, 0, 0);

    pub const fn new(file: u16, line: u32, column: u16) -> Self {
        Self { file, line, column, inlined: Inlined(0) }
    }
}

/// The number, from 1, of a span's entry in [`Kernel::inlinings`](crate::Kernel::inlinings), or 0.
///
/// All compare equal. A library's many lines under one call of the user's are then one place, for
/// whatever counts by line or folds repeated findings.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Inlined(pub u32);

impl PartialEq for Inlined {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Ord for Inlined {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl PartialOrd for Inlined {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Inlined {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The other lines that a report shows for code that was inlined. Either may be the span itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inlining {
    /// Where the code was written, perhaps deep in a library.
    pub innermost: Span,
    /// The line of the user's own file that led to it.
    pub home: Span,
}

/// A span that stands without its kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
    /// The lines of its [`Inlining`], each with how it is related to this one.
    pub related: Vec<Note>,
}

impl Location {
    pub fn new(file: Arc<str>, line: u32, column: u32) -> Self {
        Self { file, line, column, related: Vec::new() }
    }

    /// Such as `main.cu:12`, with no folder.
    pub fn brief(&self) -> String {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{name}:{}", self.line)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column != 0 {
            write!(f, ":{}", self.column)?;
        }
        Ok(())
    }
}

/// The word in `error[bounds]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// The source is not a valid program.
    Invalid,
    /// The source is valid, but we cannot compile it correctly.
    Unsupported,
    /// The source is over a stated limit.
    Limit,
    /// The host has run out of memory.
    Memory,
    /// Our bug.
    Internal,

    Bounds,
    /// Division by zero, or a quotient that does not fit.
    Arithmetic,
    /// A failed assertion, a panic or a trap.
    Assert,
    Align,
    Race,
    Uninit,
    Barrier,
    /// The kernel has stopped making progress.
    Hang,
}

impl Class {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Unsupported => "unsupported",
            Self::Limit => "limit",
            Self::Memory => "memory",
            Self::Internal => "internal",
            Self::Bounds => "bounds",
            Self::Arithmetic => "arithmetic",
            Self::Assert => "assert",
            Self::Align => "align",
            Self::Race => "race",
            Self::Uninit => "uninit",
            Self::Barrier => "barrier",
            Self::Hang => "hang",
        }
    }

    /// Whether a running kernel did this, rather than its source being refused.
    pub const fn is_fault(self) -> bool {
        !matches!(
            self,
            Self::Invalid | Self::Unsupported | Self::Limit | Self::Memory | Self::Internal
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    Error,
}

/// Words to stand under a piece of source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub location: Location,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub class: Class,
    pub message: String,
    /// The first is the main place.
    pub notes: Vec<Note>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(class: Class, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Error, class, message, notes: Vec::new(), help: None }
    }

    pub fn warning(class: Class, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(class, message) }
    }

    /// Points at a place, if it is known.
    pub fn at(self, location: Option<Location>) -> Self {
        self.note(location, "")
    }

    pub fn note(mut self, location: Option<Location>, text: impl Into<String>) -> Self {
        self.notes.extend(location.map(|location| Note { location, text: text.into() }));
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The notes, and then the lines that are related to theirs, each once.
    pub fn all_notes(&self) -> Vec<&Note> {
        let mut all: Vec<_> = self.notes.iter().collect();
        for related in self.notes.iter().flat_map(|note| &note.location.related) {
            if !all.contains(&related) {
                all.push(related);
            }
        }
        all
    }
}

/// The plain form, for where the source text is not at hand.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        write!(f, "{severity}[{}]: {}", self.class.name(), self.message)?;
        for note in self.all_notes() {
            write!(f, "\n  --> {}", note.location)?;
            if !note.text.is_empty() {
                write!(f, ": {}", note.text)?;
            }
        }
        self.help.iter().try_for_each(|help| write!(f, "\n   = help: {help}"))
    }
}

impl std::error::Error for Diagnostic {}
