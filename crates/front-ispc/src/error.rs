//! Why a source is refused.

use std::sync::Arc;
use warpsmith_ir::{Class, Diagnostic, Location, Span};

pub type Result<T> = std::result::Result<T, Box<Error>>;

#[derive(Debug)]
pub struct Error {
    class: Class,
    message: String,
    span: Span,
    pub help: Option<String>,
}

pub fn refuse<T>(class: Class, span: Span, message: impl Into<String>) -> Result<T> {
    Err(Box::new(Error { class, message: message.into(), span, help: None }))
}

pub fn invalid<T>(span: Span, message: impl Into<String>) -> Result<T> {
    refuse(Class::Invalid, span, message)
}

pub fn unsupported<T>(span: Span, message: impl Into<String>) -> Result<T> {
    refuse(Class::Unsupported, span, message)
}

pub fn too_large<T>(span: Span, message: impl Into<String>) -> Result<T> {
    refuse(Class::Limit, span, message)
}

pub trait Help {
    fn help(self, help: impl Into<String>) -> Self;
}

impl<T> Help for Result<T> {
    fn help(mut self, help: impl Into<String>) -> Self {
        if let Err(error) = &mut self {
            error.help = Some(help.into());
        }
        self
    }
}

impl Error {
    pub fn locate(self, files: &[Arc<str>]) -> Diagnostic {
        let Span { file, line, column, .. } = self.span;
        let file = files.get(usize::from(file)).filter(|_| line != 0).cloned();
        let location = file.map(|file| Location::new(file, line, column.into()));
        Diagnostic { help: self.help, ..Diagnostic::error(self.class, self.message).at(location) }
    }
}
