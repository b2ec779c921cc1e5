//! The kinds of file that a module can come from. A new language is a row of [`open`] and a
//! [`Language`].

use super::variables::Variables;
use super::{Function, RawArg, Signature};
use crate::{Error, ErrorKind, Result, Sources, Stream};
use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use warpsmith_ir::{Diagnostic, Kernel};

/// A parsed file. Kernels are known by their places in [`names`](Self::names).
pub(super) trait Language: Send + Sync {
    fn names(&self) -> Vec<String>;

    fn signature(&self, index: usize) -> Result<Signature, Diagnostic>;

    /// The unoptimised IR. It is called on a deep stack.
    fn kernel(&self, index: usize) -> Result<Kernel, Diagnostic>;

    /// For a language whose entry points are more than one kernel each.
    fn own_function(&self, _index: usize, _: &Arc<Variables>) -> Option<Arc<dyn Function>> {
        None
    }

    /// The variables that the host may read and write.
    fn variable_names(&self) -> Vec<String>;

    /// Defines the variable at this place in [`variable_names`](Self::variable_names), and all that it
    /// points to, in the stream's context. It is called on a deep stack.
    fn load_variable(
        &self,
        index: usize,
        variables: &Variables,
        stream: &Stream,
        sources: &Sources,
    ) -> Result<()>;

    /// What building the whole file compiles.
    fn kernels(&self) -> Result<Vec<Kernel>, Diagnostic> {
        (0..self.names().len()).map(|index| self.kernel(index)).collect()
    }

    /// The kernels that may share a variable.
    fn sharers(&self) -> Range<usize> {
        0..self.names().len()
    }

    /// Whether only its kernels can write its variables.
    fn has_only_kernels(&self) -> bool {
        true
    }

    /// Why the entry point with this name is not among the kernels, if the file has one.
    fn excuse(&self, _name: &str) -> Option<Diagnostic> {
        None
    }

    /// Says whether the language has function constants.
    fn set_constant(&self, _index: u32, _elements: &[RawArg<'_>]) -> bool {
        false
    }
}

/// A parsed file, and the text that its errors quote.
pub(super) type Opened = (Box<dyn Language>, Sources);

/// Where a module's bytes are.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

impl<'a> Input<'a> {
    /// Like [`read`].
    pub fn read(self, limit: usize) -> Result<Cow<'a, [u8]>> {
        match self {
            Self::File(path) => read(path, limit).map(Cow::Owned),
            Self::Bytes(bytes) => Ok(Cow::Borrowed(&bytes[..bytes.len().min(limit + 1)])),
        }
    }
}

/// Chooses the language by the extension of the file's name.
pub(super) fn open(name: &str, input: Input<'_>) -> Result<Opened> {
    let refused = |format: &str| {
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("{name}: this version cannot read {format}"),
        ))
    };
    match &*Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        #[cfg(feature = "llvm")]
        "ll" | "bc" | "air" | "metallib" => super::llvm::open(name, input),
        #[cfg(not(feature = "llvm"))]
        "ll" | "bc" | "air" | "metallib" => refused("LLVM IR without the `llvm` feature"),
        "cl" => refused("OpenCL C (compile it with `clang -target spir64 -c -emit-llvm`)"),
        "metal" => refused("Metal source (compile it with `xcrun metal`)"),
        #[cfg(feature = "ispc")]
        "ispc" => super::ispc::open(name, input, Default::default(), Default::default()),
        #[cfg(not(feature = "ispc"))]
        "ispc" => refused("ISPC without the `ispc` feature"),
        "cu" => refused("CUDA C++ (compile it with `nvcc -ptx`)"),
        #[cfg(feature = "ptx")]
        _ => super::ptx::open(name, input),
        #[cfg(not(feature = "ptx"))]
        _ => refused("PTX without the `ptx` feature"),
    }
}

/// Stops one byte over the limit, which is enough for a parser to refuse the file.
pub(super) fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| unreadable(path, &error))
}

pub(super) fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {}: {error}", path.display()))
}
