//! Kernels that other compilers wrote, loaded from files.

mod element;
mod function;
#[cfg(feature = "ispc")]
pub(crate) mod ispc;
mod language;
mod linked;
#[cfg(feature = "llvm")]
mod llvm;
mod names;
mod ptx;
mod signature;
mod tables;
#[expect(missing_docs, reason = "it is hidden")]
pub mod usage;
mod variables;

pub use function::Function;
pub(crate) use names::variable_name;
pub use signature::{ParamType, RawArg, Signature};

use crate::backend::with_deep_stack;
use crate::render::Sources;
use crate::{Error, Result, Target};
use language::{Language, Opened};
use rustc_hash::FxHashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use variables::Variables;
use warpsmith_ir::Diagnostic;

/// A file of PTX or LLVM IR, or a Metal library, whose kernels run on any device.
///
/// ```
/// use warpsmith::{Device, Grid, Module};
///
/// let module = Module::from_ptx(
///     ".version 7.0
///      .target sm_80
///      .address_size 64
///      .entry put(.param .u64 to, .param .u32 value) {
///          .reg .u64 %to;
///          .reg .u32 %value;
///          ld.param.u64 %to, [to];
///          ld.param.u32 %value, [value];
///          st.global.u32 [%to], %value;
///      }",
/// )?;
/// let device = Device::open("check")?;
/// let mut word = device.zeros::<u32>(1)?;
/// let one_thread = Grid::new([1, 1, 1], [1, 1, 1]);
/// module.function("put")?.check(&device, one_thread, &[(&mut word).into(), 7.into()])?;
/// assert_eq!(word.to_vec()?, [7]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Module {
    file: String,
    parsed: Arc<dyn Language>,
    sources: Sources,
    names: Vec<String>,
    indexes: FxHashMap<String, usize>,
    functions: Vec<OnceLock<Result<Function>>>,
    variables: Arc<Variables>,
}

impl Module {
    /// Reads and parses a file, whose extension tells its language. A kernel is translated only
    /// when it is asked for, so one that is not supported does not spoil the others.
    ///
    /// ```
    /// # use warpsmith::Module;
    /// let module = Module::load("tests/saxpy.ptx")?;
    /// assert_eq!(module.names(), ["saxpy"]);
    /// assert_eq!(module.signature("saxpy")?.to_string(), "saxpy(int32, f32, int64, int64)");
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(&path.to_string_lossy(), with_deep_stack(|| language::open(path))?))
    }

    /// Like [`load`](Self::load), for PTX in memory. Errors call it `<ptx>`.
    pub fn from_ptx(text: &str) -> Result<Self> {
        Ok(Self::new("<ptx>", ptx::Ptx::parse("<ptx>", text.as_bytes())?))
    }

    pub(crate) fn new(file: &str, (parsed, sources): Opened) -> Self {
        let names = parsed.names();
        let indexes = names.iter().cloned().zip(0..).collect();
        let functions = names.iter().map(|_| OnceLock::new()).collect();
        Self {
            file: file.into(),
            parsed: parsed.into(),
            sources,
            names,
            indexes,
            functions,
            variables: Arc::default(),
        }
    }

    /// The name of each kernel, in the file's order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The parameters of the kernel that [`function`](Self::function) would give.
    pub fn signature(&self, name: &str) -> Result<Signature> {
        self.parsed.signature(self.find(name)?).map_err(|it| self.refused(&it))
    }

    /// The kernel with this name in the file, or with this C++ name. Of the latter, the parameters,
    /// the template arguments and the namespaces may be left out where only one kernel then fits.
    pub fn function(&self, name: &str) -> Result<Function> {
        let index = self.find(name)?;
        let translate = || {
            if let Some(function) = self.parsed.function(index) {
                return Ok(function);
            }
            let signature = self.parsed.signature(index).map_err(|it| self.refused(&it))?;
            let kernel = self.parsed.kernel(index).map_err(|it| self.refused(&it))?;
            Ok(Function::new(kernel, signature, &self.sources, &self.variables, &self.parsed))
        };
        self.functions[index].get_or_init(|| with_deep_stack(translate)).clone()
    }

    /// Sets one of Metal's function constants, for the functions that are asked for from now on.
    /// A vector takes a number for each element. A constant that is never set is zero.
    ///
    /// ```
    /// # #[cfg(feature = "llvm")] {
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../front-llvm/tests/air/constants.ll");
    /// let mut library = warpsmith::Module::load(path)?;
    /// library.set_constant(0, &[true.into()])?;
    /// library.set_constant(7, &[0.5.into(), 2.into()])?;
    /// let specialised = library.function("scale")?;
    /// # }
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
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

    /// Compiles every kernel into one file: text, or an ELF object for [`Target::x86`].
    ///
    /// ```
    /// # use warpsmith::{Module, Target};
    /// # let module = Module::load("tests/saxpy.ptx")?;
    /// assert!(module.build(&Target::x86())?.starts_with(b"\x7fELF"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn build(&self, target: &Target) -> Result<Vec<u8>> {
        with_deep_stack(|| {
            let mut kernels = self.parsed.kernels().map_err(|it| self.refused(&it))?;
            if self.parsed.has_only_kernels() && !target.has_variables() {
                tables::freeze_unwritten(&mut kernels, std::iter::empty());
            }
            target.build(kernels, &self.sources)
        })
    }

    fn find(&self, name: &str) -> Result<usize> {
        if let Some(&index) = self.indexes.get(name) {
            return Ok(index);
        }
        match self.parsed.excuse(name) {
            Some(excuse) => Err(self.refused(&excuse)),
            None => names::find(&self.file, &self.names, name),
        }
    }

    fn refused(&self, refusal: &Diagnostic) -> Error {
        Error::with_sources(refusal, &self.sources)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.file).finish()
    }
}
