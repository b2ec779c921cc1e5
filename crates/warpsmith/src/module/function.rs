//! One kernel of a module, and its launches.

use super::variables::{self, Variables};
use crate::backend::with_deep_stack;
use crate::program::Program;
use crate::render::Sources;
use crate::{Device, DeviceKind, Error, Grid, RawArg, Result, Signature, Target, lock};
use smallvec::SmallVec;
use std::fmt;
use std::sync::{Arc, Mutex};
use warpsmith_ir::Kernel;

/// A kernel of a [`Module`](crate::Module). It is compiled when it is first launched.
///
/// The module's `.global` variables exist once on each device. All its kernels share them, and they
/// keep their values between launches.
///
/// ```
/// # use warpsmith::{Device, Grid, Module, Target};
/// let saxpy = Module::load("tests/saxpy.ptx")?.function("saxpy")?;
/// println!("{}\n{}", saxpy.signature(), saxpy.listing(&Target::x86())?);
///
/// let device = Device::open("check")?;
/// let (x, mut y) = (device.upload(&[1f32, 2.0])?, device.zeros::<f32>(2)?);
/// let args = [2.into(), 2.5.into(), (&x).into(), (&mut y).into()];
/// saxpy.check(&device, Grid::over(2), &args)?;
/// // SAFETY: the checker has passed this very launch, whose buffers are whole.
/// unsafe { saxpy.launch(&device, Grid::over(2), &args)? };
/// assert_eq!(y.to_vec()?, [5.0, 10.0]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Function(Arc<dyn Callable>);

/// The methods of [`Function`], for one kind of it.
pub(super) trait Callable: Send + Sync {
    fn signature(&self) -> &Signature;
    unsafe fn launch(&self, device: &Device, grid: Grid, args: &[RawArg<'_>]) -> Result<()>;
    fn build(&self, target: &Target) -> Result<Vec<u8>>;
    fn listing(&self, target: &Target) -> Result<String>;
}

struct Inner {
    signature: Signature,
    sources: Sources,
    program: Arc<Program>,
    /// The module's variables, if this kernel uses any.
    variables: Option<Arc<Variables>>,
    /// The program again for each device, with the addresses of the variables there built in.
    bound: Mutex<Vec<(Device, Arc<Program>)>>,
}

impl Function {
    pub(super) fn new(
        kernel: Kernel,
        signature: Signature,
        sources: &Sources,
        variables: &Arc<Variables>,
    ) -> Self {
        let variables = variables::are_used_by(&kernel).then(|| variables.clone());
        let program = Arc::new(Program::with_sources(kernel, sources.clone()));
        let (sources, bound) = (sources.clone(), Mutex::default());
        Self::of(Inner { signature, sources, program, variables, bound })
    }

    pub(super) fn of(callable: impl Callable + 'static) -> Self {
        Self(Arc::new(callable))
    }

    /// The kernel's name and parameters.
    pub fn signature(&self) -> &Signature {
        self.0.signature()
    }

    /// Queues a launch. Arguments that do not fit the signature are an error. An export of ISPC
    /// takes no notice of the grid.
    ///
    /// # Safety
    ///
    /// The kernel has raw pointers, and nothing checks its accesses. With these arguments and this
    /// grid it must stay inside its own memory and their buffers, write only to buffers that are
    /// passed as `&mut`, and be free of data races. [`check`](Self::check) tests that, but knows
    /// only the bounds of whole buffers, not those of views.
    pub unsafe fn launch(&self, device: &Device, grid: Grid, args: &[RawArg<'_>]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.0.launch(device, grid, args) }
    }

    /// A launch that is safe, because it takes only the `check` device.
    pub fn check(&self, device: &Device, grid: Grid, args: &[RawArg<'_>]) -> Result<()> {
        if device.kind() != DeviceKind::Check {
            let message = format!("`Function::check` needs the checker, not {}", device.name());
            return Err(Error::argument(message).help("`launch` takes any device"));
        }
        // SAFETY: the checker's addresses are made up, and it checks every access. ISPC that launches
        // tasks runs natively, but reaches memory only through the host's bounded copies of those.
        unsafe { self.launch(device, grid, args) }
    }

    /// Like [`Module::build`](crate::Module::build), for this kernel alone.
    pub fn build(&self, target: &Target) -> Result<Vec<u8>> {
        self.0.build(target)
    }

    /// The kernel as text for `target`, which for x86 is a disassembly.
    pub fn listing(&self, target: &Target) -> Result<String> {
        self.0.listing(target)
    }
}

impl Callable for Inner {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    unsafe fn launch(&self, device: &Device, grid: Grid, args: &[RawArg<'_>]) -> Result<()> {
        let fitted = self.signature.fit(args)?;
        let args: SmallVec<[_; 16]> = fitted.iter().map(|arg| arg.as_argument()).collect();
        // SAFETY: the caller's promise.
        unsafe { self.program_for(device)?.launch(device, grid, &args) }
    }

    fn build(&self, target: &Target) -> Result<Vec<u8>> {
        with_deep_stack(|| target.build(vec![self.program.kernel().clone()], &self.sources))
    }

    fn listing(&self, target: &Target) -> Result<String> {
        self.program.listing(target)
    }
}

impl Inner {
    fn program_for(&self, device: &Device) -> Result<Arc<Program>> {
        let Inner { sources, program, variables, bound, .. } = self;
        let Some(variables) = variables else { return Ok(program.clone()) };
        let mut bound = lock(bound);
        if let Some((_, program)) = bound.iter().find(|(known, _)| known == device) {
            return Ok(program.clone());
        }
        let kernel = with_deep_stack(|| variables.bind(program.kernel().clone(), device))?;
        let program = Arc::new(Program::with_sources(kernel, sources.clone()));
        bound.push((device.clone(), program.clone()));
        Ok(program)
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.signature().name()).finish()
    }
}
