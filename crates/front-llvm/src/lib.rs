//! Reads LLVM IR that was made for a GPU: CUDA's NVVM, OpenCL's SPIR and Metal's AIR. `docs/llvm.md`
//! gives the subset, what is refused and the limits.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! `text` and `bitcode` each read a whole file into the same `model`. [`Module::kernel`] then
//! translates one entry and what it reaches, so a kernel that we refuse does not spoil its
//! neighbours. Calls to what the file does not define go to `builtins`.

#![forbid(unsafe_code)]

mod bitcode;
mod builtins;
mod entry;
mod limits;
pub mod metallib;
mod model;
mod text;
mod translate;

pub use bitcode::is_bitcode;
pub use limits::MAX_SOURCE_BYTES;

use entry::Declared;
use std::collections::BTreeMap;
use translate::Survey;
use warpsmith_ir::{Class, Diagnostic, Entry, Kernel};

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Metal's function constants by index, each with a number for every element.
pub type Constants = BTreeMap<u32, Vec<Number>>;

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

/// Which GPU's conventions a module follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Nvvm,
    OpenCl,
    Air,
}

/// A parsed file.
#[derive(Debug)]
pub struct Module {
    model: model::Module,
    dialect: Dialect,
    kernels: Vec<Declared>,
    survey: Survey,
}

impl Module {
    /// Parses text or bitcode. Diagnostics and spans call it `file`.
    pub fn parse(file: &str, source: &[u8]) -> Result<Self> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(over_limit(format!("{file} is over {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        let read = if is_bitcode(source) { bitcode::read } else { text::read };
        Self::new(read(file, source)?)
    }

    fn new(model: model::Module) -> Result<Self> {
        let dialect = entry::dialect(&model)?;
        Ok(Self { kernels: entry::kernels(&model), survey: Survey::of(&model), dialect, model })
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The kernels that the file defines, in order. The other methods take a place in this list.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| &*self.model.globals[kernel.function].name)
    }

    /// Metal's other entry points, each with the name of its stage.
    pub fn other_stages(&self) -> Vec<(String, &'static str)> {
        entry::other_stages(&self.model)
    }

    pub fn entry(&self, index: usize) -> Result<Entry> {
        Ok(entry::Interface::of(&self.model, self.dialect, &self.kernels[index])?.entry)
    }

    /// The IR of a kernel. It has one parameter for each of its [`Entry`]'s.
    pub fn kernel(&self, index: usize, constants: &Constants) -> Result<Kernel> {
        let interface = entry::Interface::of(&self.model, self.dialect, &self.kernels[index])?;
        translate::kernel(self, &interface, constants)
    }

    /// The variables that the host may read and write, in order.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        translate::host_variables(self).map(|(id, _)| &*self.model.globals[id].name)
    }

    /// A kernel with no code, whose symbols are the variable at this place in
    /// [`variables`](Self::variables) and all that its first value points to.
    pub fn variable(&self, index: usize, constants: &Constants) -> Result<Kernel> {
        translate::variable(self, index, constants)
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
