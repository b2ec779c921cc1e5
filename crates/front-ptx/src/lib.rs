//! Reads PTX. `docs/ptx.md` gives the subset, what is refused and the limits.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! [`Module::parse`] makes a syntax tree of a whole file, and knows no instruction.
//! [`Module::kernel`] translates one entry and what it reaches, so a kernel that we refuse does not
//! spoil its neighbours.

#![forbid(unsafe_code)]

pub mod embedded;
mod lexer;
mod limits;
mod parser;
mod signature;
mod syntax;
mod translate;
mod types;
mod validity;

pub use limits::MAX_SOURCE_BYTES;

use warpsmith_ir::{Class, Diagnostic, Entry, Kernel};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// A parsed file.
#[derive(Debug)]
pub struct Module {
    tree: syntax::Tree,
    entries: Vec<Entry>,
}

impl Module {
    /// Parses `source`. Diagnostics and spans call it `file`.
    pub fn parse(file: &str, source: &[u8]) -> Result<Self> {
        let tree = parser::parse(file, source)?;
        Ok(Self { entries: signature::entries(&tree), tree })
    }

    /// The kernels that the file defines, in order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The IR of the entry with this name. It has one parameter for each of the entry's.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        match self.tree.function(name).filter(|&id| self.tree.functions[id].is_kernel()) {
            Some(id) => translate::kernel(&self.tree, id),
            None => Err(invalid(format!("{} has no kernel `{name}`", self.tree.file))),
        }
    }

    /// The variables that the host may read and write, in order.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        translate::host_variables(&self.tree).map(|id| &*self.tree.variables[id].name)
    }

    /// A kernel with no code, whose symbols are the variable at this place in
    /// [`variables`](Self::variables) and all that its first value points to.
    pub fn variable(&self, index: usize) -> Result<Kernel> {
        let id = translate::host_variables(&self.tree).nth(index).expect("it is in the list");
        translate::variable(&self.tree, id)
    }
}

fn invalid(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Class::Invalid, message)
}

fn unsupported(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Class::Unsupported, message)
}

fn over_limit(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Class::Limit, message)
}
