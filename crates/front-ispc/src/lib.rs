//! Compiles ISPC into the IR.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! `preprocess` and `parse` make a typed [`Unit`] of a file. `lower` turns one of its functions, with
//! its calls inlined, into the program of a warp whose lanes all run together under explicit masks.
//! `finish` then fits that to a device: as a [kernel](Unit::kernel), or as the [routines](Plan) of
//! an x86 host.

#![forbid(unsafe_code)]

mod call_graph;
mod convention;
mod error;
mod finish;
mod header;
mod layout;
mod lex;
mod limits;
mod literal;
mod lower;
mod parse;
mod plan;
mod preprocess;
mod tree;
mod types;

pub use convention::Launchable;
pub use limits::MAX_SOURCE_BYTES;
pub use plan::{Host, Plan, Routine, Service};
pub use tree::{FunctionId, Unit};

use call_graph::CallGraph;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use warpsmith_ir::Diagnostic;

#[derive(Clone, Debug)]
pub struct Options {
    /// `programCount`: 8, 16 or 32.
    pub gang: u32,
    /// `TARGET_ELEMENT_WIDTH`
    pub element_bytes: u32,
    /// Each is `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    pub has_library: bool,
    pub has_assertions: bool,
    /// Whether `size_t` and the difference of pointers have 64 bits, and a varying offset may pass 2 GiB.
    pub has_wide_sizes: bool,
    pub fuses_multiplies: bool,
    /// Whether a host's code forgoes the shorter forms of `sin`, `cos` and `pow`.
    pub has_precise_maths: bool,
    /// Whether an index may rely on signed arithmetic wrapping.
    pub wraps_signed: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            gang: 8,
            element_bytes: 4,
            defines: Vec::new(),
            include_folders: Vec::new(),
            has_library: true,
            has_assertions: true,
            has_wide_sizes: false,
            fuses_multiplies: true,
            has_precise_maths: false,
            wraps_signed: false,
        }
    }
}

/// Gives the bytes of a file to include, if there is one.
pub type ReadFile<'a> = &'a mut dyn FnMut(&Path) -> Option<Vec<u8>>;

impl Unit {
    pub fn parse(
        file: &str,
        text: &str,
        options: Options,
        read: ReadFile<'_>,
    ) -> Result<Self, Diagnostic> {
        let (arena, types) = (bumpalo::Bump::new(), types::Types::new(options.gang));
        let (functions, globals, call_graph) = Default::default();
        let mut unit =
            Self { options, files: vec![file.into()], types, functions, globals, call_graph };
        let tokens = preprocess::preprocess(&arena, text, &unit.options, read, &mut unit.files);
        match tokens.and_then(|tokens| parse::parse(&arena, &tokens, &mut unit)) {
            Ok(()) => Ok(Self { call_graph: CallGraph::of(&unit), ..unit }),
            Err(error) => Err(error.locate(&unit.files)),
        }
    }

    /// The main file, then those that it includes.
    pub fn files(&self) -> &[Arc<str>] {
        &self.files
    }

    pub fn options(&self) -> &Options {
        &self.options
    }
}
