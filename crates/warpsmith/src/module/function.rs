//! One kernel of a module, and its launches.

use super::language::Language;
use super::linked::Linked;
use super::tables;
use super::usage::Usage;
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
    fn usage(&self, buffers: &[bool]) -> Result<Usage>;
    fn build(&self, target: &Target) -> Result<Vec<u8>>;
    fn listing(&self, target: &Target) -> Result<String>;
}

struct Inner {
    signature: Signature,
    sources: Sources,
    program: Program,
    /// The module's variables and the kernels that share them, if this kernel uses any.
    module: Option<(Arc<Variables>, Arc<dyn Language>)>,
    /// The program again for each device, with the addresses of the variables there.
    bound: Mutex<Vec<(Device, Arc<Linked>)>>,
}

impl Function {
    pub(super) fn new(
        kernel: Kernel,
        signature: Signature,
        sources: &Sources,
        variables: &Arc<Variables>,
        file: &Arc<dyn Language>,
    ) -> Self {
        let module = variables::are_used_by(&kernel).then(|| (variables.clone(), file.clone()));
        let program = Program::with_sources(kernel, sources.clone());
        let (sources, bound) = (sources.clone(), Mutex::default());
        Self::of(Inner { signature, sources, program, module, bound })
    }

    pub(super) fn of(callable: impl Callable + 'static) -> Self {
        Self(Arc::new(callable))
    }

    /// The kernel's name and parameters.
    pub fn signature(&self) -> &Signature {
        self.0.signature()
    }

    /// What the kernel needs of a launch in which `buffers` tells which arguments are buffers. It
    /// serves the command, and is not stable.
    #[doc(hidden)]
    pub fn usage(&self, buffers: &[bool]) -> Result<Usage> {
        self.0.usage(buffers)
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
        unsafe {
            match &self.module {
                Some((variables, _)) => self.linked(variables, device)?.launch(device, grid, &args),
                None => self.program.launch(device, grid, &args),
            }
        }
    }

    fn usage(&self, buffers: &[bool]) -> Result<Usage> {
        let kernel = self.program.kernel();
        with_deep_stack(|| Ok(Usage::of(kernel.clone(), &self.signature.elements, buffers)))
    }

    fn build(&self, target: &Target) -> Result<Vec<u8>> {
        with_deep_stack(|| target.build(self.standing_alone(target), &self.sources))
    }

    fn listing(&self, target: &Target) -> Result<String> {
        with_deep_stack(|| target.listing(self.standing_alone(target), &self.sources))
    }
}

impl Inner {
    fn linked(&self, variables: &Variables, device: &Device) -> Result<Arc<Linked>> {
        let mut bound = lock(&self.bound);
        if let Some((_, linked)) = bound.iter().find(|(known, _)| known == device) {
            return Ok(linked.clone());
        }
        let bind = || variables.bind(self.program.kernel().clone(), device, &self.sources);
        let linked = Arc::new(with_deep_stack(bind)?);
        bound.push((device.clone(), linked.clone()));
        Ok(linked)
    }

    fn standing_alone(&self, target: &Target) -> Vec<Kernel> {
        let mut kernels = vec![self.program.kernel().clone()];
        if let Some((_, file)) = self.module.as_ref().filter(|_| !target.has_variables()) {
            // A kernel that is refused never runs, and so writes nothing.
            let others = file.sharers().filter_map(|index| file.kernel(index).ok());
            tables::freeze_unwritten(&mut kernels, others);
        }
        kernels
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.signature().name()).finish()
    }
}
