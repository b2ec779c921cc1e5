//! One kernel of a module, and its launches.

use crate::usage::Usage;
use crate::{
    Buffer, Device, DeviceKind, Error, Grid, RawArg, Result, Signature, SubView, SubViewMut,
    Target, View,
};
use std::fmt;
use std::sync::Arc;
use warpsmith_runtime::{Padding, module, with_deep_stack};

/// A kernel of a [`Module`](crate::Module). It is compiled when it is first launched.
///
/// The module's variables exist once on each device. All its kernels share them, and they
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
pub struct Function(pub(super) Arc<dyn module::Function>);

impl Function {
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
        // SAFETY: the caller's promise; and buffers lie in the allocations of a context that has no
        // other stream.
        unsafe { self.0.launch(device.stream(), grid, args, Padding::Present) }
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
        with_deep_stack(|| {
            let kernel = self.0.standing_alone(target.has_variables())?;
            target.build(vec![kernel], self.0.sources())
        })
    }

    /// Like [`Kernel::remarks`](crate::Kernel::remarks). An export of ISPC takes no notice of `block`.
    ///
    /// ```
    /// let saxpy = warpsmith::Module::load("tests/saxpy.ptx")?.function("saxpy")?;
    /// assert_eq!(saxpy.remarks(Some([128, 1, 1]))?, []);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn remarks(&self, block: Option<[u32; 3]>) -> Result<Vec<crate::Remark>> {
        with_deep_stack(|| self.0.remarks(block))
    }

    /// The kernel as text for `target`, which for x86 is a disassembly.
    pub fn listing(&self, target: &Target) -> Result<String> {
        with_deep_stack(|| {
            let kernel = self.0.standing_alone(target.has_variables())?;
            target.listing(vec![kernel], self.0.sources())
        })
    }
}

macro_rules! from_memory {
    ($is_writable:literal: $($ty:ty),*) => {$(
        impl<'a, T> From<$ty> for RawArg<'a> {
            fn from(view: $ty) -> Self {
                Self::buffer(View::lend(view, $is_writable), size_of::<T>())
            }
        }
    )*};
}

from_memory!(false: &'a View<T>, &'a Buffer<T>, &'a SubView<'_, T>, &'a SubViewMut<'_, T>);
from_memory!(true: &'a mut View<T>, &'a mut Buffer<T>, &'a mut SubViewMut<'_, T>);

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.signature().name()).finish()
    }
}
