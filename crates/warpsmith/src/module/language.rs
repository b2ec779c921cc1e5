//! The kinds of file that a module can come from. A new language is a row of [`open`] and a
//! [`Language`].

use super::ptx::Ptx;
use crate::render::Sources;
use crate::{Error, ErrorKind, Function, RawArg, Result, Signature};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use warpsmith_ir::{Diagnostic, Kernel};

/// A parsed file. Kernels are known by their places in [`names`](Self::names).
pub(crate) trait Language: Send + Sync {
    fn names(&self) -> Vec<String>;

    fn signature(&self, index: usize) -> Result<Signature, Diagnostic>;

    /// The unoptimised IR. It is called on a deep stack.
    fn kernel(&self, index: usize) -> Result<Kernel, Diagnostic>;

    /// Takes the place of [`kernel`](Self::kernel) for what is more than one kernel.
    fn function(&self, _index: usize) -> Option<Function> {
        None
    }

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
pub(crate) type Opened = (Box<dyn Language>, Sources);

/// Chooses the language by the file's extension.
pub(super) fn open(path: &Path) -> Result<Opened> {
    let name = path.to_string_lossy();
    let refused = |format: &str| {
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("{name}: this version cannot read {format}"),
        ))
    };
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        #[cfg(feature = "llvm")]
        "ll" | "bc" | "air" | "metallib" => super::llvm::open(path),
        #[cfg(not(feature = "llvm"))]
        "ll" | "bc" | "air" | "metallib" => refused("LLVM IR without the `llvm` feature"),
        "cl" => refused("OpenCL C (compile it with `clang -target spir64 -c -emit-llvm`)"),
        "metal" => refused("Metal source (compile it with `xcrun metal`)"),
        #[cfg(feature = "ispc")]
        "ispc" => super::ispc::Ispc::open(path, Default::default()),
        #[cfg(not(feature = "ispc"))]
        "ispc" => refused("ISPC without the `ispc` feature"),
        "cu" => refused("CUDA C++ (compile it with `nvcc -ptx`)"),
        _ => Ptx::parse(&name, &read(path, warpsmith_front_ptx::MAX_SOURCE_BYTES)?),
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
