//! Kernels that other compilers wrote, loaded from files.

mod function;
mod variables;

pub use function::Function;

use crate::{RawArg, Result, Signature, Target};
use std::fmt;
use std::path::Path;
use warpsmith_runtime::{module, with_deep_stack};

/// A file of PTX, ISPC or LLVM IR, or a Metal library, whose kernels run on any device.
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
pub struct Module(pub(crate) module::Module);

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
        module::Module::load(path.as_ref()).map(Self)
    }

    /// Like [`load`](Self::load), for a file's contents. The extension of `name` tells the language,
    /// and errors use the name.
    ///
    /// ```
    /// # use warpsmith::Module;
    /// let contents = std::fs::read("tests/saxpy.ptx").unwrap();
    /// assert_eq!(Module::from_bytes("saxpy.ptx", &contents)?.names(), ["saxpy"]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        module::Module::from_bytes(name, bytes).map(Self)
    }

    /// Like [`load`](Self::load), for PTX in memory. Errors call it `<ptx>`.
    pub fn from_ptx(text: &str) -> Result<Self> {
        Self::from_bytes("<ptx>", text.as_bytes())
    }

    /// The name of each kernel, in the file's order.
    pub fn names(&self) -> &[String] {
        self.0.names()
    }

    /// The parameters of the kernel that [`function`](Self::function) would give.
    pub fn signature(&self, name: &str) -> Result<Signature> {
        self.0.signature(self.0.find(name)?)
    }

    /// The kernel with this name in the file, or with this C++ name. Of the latter, the parameters,
    /// the template arguments and the namespaces may be left out where only one kernel then fits.
    pub fn function(&self, name: &str) -> Result<Function> {
        self.0.function(self.0.find(name)?).map(Function)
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
        self.0.set_constant(index, elements)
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
            let kernels = self.0.standing_alone(target.has_variables())?;
            target.build(kernels, self.0.sources())
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.0.file()).finish()
    }
}
