//! Files of kernels that other compilers wrote, and their variables.

mod element;
mod function;
#[cfg(feature = "ispc")]
pub mod ispc;
mod language;
mod linked;
#[cfg(feature = "llvm")]
mod llvm;
pub(crate) mod names;
#[cfg(feature = "ptx")]
mod ptx;
mod signature;
mod tables;
pub mod usage;
mod variables;

pub use function::Function;
pub use signature::{ParamType, RawArg, Signature};
pub(crate) use variables::Loaded;

use crate::{Allocation, Error, Program, Result, Sources, Stream, with_deep_stack};
use function::Translated;
use language::{Input, Language, Opened};
use names::Names;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use variables::Variables;
use warpsmith_ir::{Diagnostic, Kernel};

/// A parsed file, whose kernels run in any context. A kernel is translated only when it is asked
/// for, so one that is not supported does not spoil the others.
pub struct Module {
    file: String,
    parsed: Arc<dyn Language>,
    sources: Sources,
    kernel_names: Names,
    variable_names: Names,
    functions: Vec<OnceLock<Result<Arc<dyn Function>>>>,
    variables: Arc<Variables>,
}

impl Module {
    /// Reads and parses a file, whose extension tells its language.
    pub fn load(path: &Path) -> Result<Self> {
        Self::open(&path.to_string_lossy(), Input::File(path))
    }

    /// Like [`load`](Self::load), for the contents of a file that has this name.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::open(name, Input::Bytes(bytes))
    }

    fn open(name: &str, input: Input<'_>) -> Result<Self> {
        let opened = with_deep_stack(|| language::open(name, input))?;
        Ok(Self::new(name, opened))
    }

    fn new(file: &str, (parsed, sources): Opened) -> Self {
        let kernel_names = Names::new("kernel", parsed.names());
        let variable_names = Names::new("variable", parsed.variable_names());
        Self {
            file: file.into(),
            parsed: parsed.into(),
            sources,
            functions: kernel_names.all().iter().map(|_| OnceLock::new()).collect(),
            variables: Arc::new(Variables::new(variable_names.all())),
            kernel_names,
            variable_names,
        }
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The name of each kernel, in the file's order. Other methods take a place in this list.
    pub fn names(&self) -> &[String] {
        self.kernel_names.all()
    }

    /// The place of the kernel with this name in the file, or with this C++ name.
    pub fn find(&self, name: &str) -> Result<usize> {
        if let Some(index) = self.kernel_names.find_exactly(name) {
            return Ok(index);
        }
        match self.parsed.excuse(name) {
            Some(excuse) => Err(self.refused(&excuse)),
            None => self.kernel_names.find(&self.file, name),
        }
    }

    pub fn signature(&self, index: usize) -> Result<Signature> {
        self.parsed.signature(index).map_err(|it| self.refused(&it))
    }

    pub fn function(&self, index: usize) -> Result<Arc<dyn Function>> {
        let translate = || {
            let signature = self.signature(index)?;
            let kernel = self.parsed.kernel(index).map_err(|it| self.refused(&it))?;
            let program = Program::with_sources(kernel, self.sources.clone());
            Ok(Translated::new(program, signature, &self.variables, &self.parsed))
        };
        let make = || match self.parsed.own_function(index, &self.variables) {
            Some(own) => Ok(own),
            None => Ok(Arc::new(with_deep_stack(translate)?) as _),
        };
        self.functions[index].get_or_init(make).clone()
    }

    /// The memory of the variable with this name in the file, or with this C++ name, in the stream's
    /// context. Every launch of the module's kernels in that context uses it.
    pub fn variable(&self, stream: &Stream, name: &str) -> Result<Arc<Allocation>> {
        let index = self.variable_names.find(&self.file, name)?;
        let name = &self.variable_names.all()[index];
        if let Some(known) = self.variables.get(name, stream) {
            return Ok(known);
        }
        with_deep_stack(|| {
            self.parsed.load_variable(index, &self.variables, stream, &self.sources)
        })?;
        let lacking = || Error::argument(format!("{} has no `{name}` on this device", self.file));
        self.variables.get(name, stream).ok_or_else(lacking)
    }

    /// Sets one of Metal's function constants, for the functions that are asked for from now on.
    pub fn set_constant(&mut self, index: u32, elements: &[RawArg<'_>]) -> Result<()> {
        let problem = if elements.iter().any(|element| element.is_buffer()) {
            "a buffer is not a number".into()
        } else if self.parsed.set_constant(index, elements) {
            self.functions.fill_with(OnceLock::new);
            return Ok(());
        } else {
            format!("only Metal has function constants, and {} is not Metal", self.file)
        };
        Err(Error::argument(format!("cannot set constant {index}: {problem}")))
    }

    /// Like [`Function::standing_alone`], for every kernel.
    pub fn standing_alone(&self, can_hold_variables: bool) -> Result<Vec<Kernel>> {
        let mut kernels = self.parsed.kernels().map_err(|it| self.refused(&it))?;
        if self.parsed.has_only_kernels() && !can_hold_variables {
            tables::freeze_unwritten(&mut kernels, std::iter::empty());
        }
        Ok(kernels)
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.sources)
    }
}
