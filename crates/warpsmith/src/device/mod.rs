//! The handle to a device's stream, and what it tells of the hardware.

mod confinement;
mod cuda;
mod find;
mod host;
mod observe;
#[cfg_attr(not(feature = "vulkan"), path = "no_vulkan.rs")]
mod vulkan;

use crate::backend::{Backend, Compiler};
use crate::buffer::Extent;
use crate::prelude::MatrixElement;
use crate::stream::{Feedback, Stream};
use crate::{Buffer, Error, Result, lock};
use bytemuck::Pod;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// A place where kernels run: a GPU, the CPU or the checker.
///
/// A `Device` is a handle to one stream, on which copies and launches happen in order. Clones share
/// the stream and may be used from any thread. Each call of [`open`](Self::open) makes a new one,
/// which does not take the others' buffers.
///
/// A launch on a GPU returns before it has run. If a kernel faults, either its launch or the next
/// wait returns the error. What it wrote is then unspecified, but the device stays usable.
///
/// ```
/// # use warpsmith::prelude::*;
/// let device = Device::best()?;
/// println!("{} is {}", device.name(), device.description());
/// println!("a GPU: {}; IEEE subnormals: {}", device.is_gpu(), device.keeps_subnormals());
/// assert!(device.max_shared_bytes() >= 16 << 10);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    hardware: Hardware,
    skips_checks: AtomicBool,
    stream: Mutex<Stream>,
    /// Kept only once kernels are confined.
    allocations: OnceLock<confinement::Allocations>,
}

struct Hardware {
    kind: DeviceKind,
    name: String,
    description: String,
    is_gpu: bool,
    max_shared_bytes: u32,
    keeps_subnormals: bool,
    compiler: Compiler,
}

/// What runs a [`Device`]'s kernels.
/// See [`Device::open`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An NVIDIA GPU, through CUDA.
    Cuda,
    /// The host's cores and vector units.
    Cpu,
    /// The interpreter that reports races and stray accesses.
    Check,
    /// Any GPU, or a software driver, through Vulkan.
    Vulkan,
}

impl Device {
    fn new(hardware: Hardware, backend: impl Backend + 'static) -> Self {
        let stream = Stream { backend: Box::new(backend), feedback: Feedback::default() };
        Self(Arc::new(Inner {
            hardware,
            skips_checks: false.into(),
            stream: stream.into(),
            allocations: OnceLock::new(),
        }))
    }

    /// The name that [`open`](Self::open) takes for this hardware. `Display` adds a description.
    pub fn name(&self) -> &str {
        &self.0.hardware.name
    }

    /// A few words about the hardware, for people.
    pub fn description(&self) -> &str {
        &self.0.hardware.description
    }

    /// What runs the kernels.
    pub fn kind(&self) -> DeviceKind {
        self.0.hardware.kind
    }

    /// Whether it is a real GPU, and not a software Vulkan driver, the CPU or the checker.
    pub fn is_gpu(&self) -> bool {
        self.0.hardware.is_gpu
    }

    /// Whether [`mma`](crate::prelude::mma()) on this type runs on matrix hardware. Elsewhere it is
    /// right, but slower than plain arithmetic.
    ///
    /// ```
    /// assert!(!warpsmith::Device::open("cpu")?.has_tensor_cores::<warpsmith::f16>());
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn has_tensor_cores<T: MatrixElement>(&self) -> bool {
        match self.compiler() {
            Compiler::Cuda(gpu) => gpu.arch >= 80,
            #[cfg(feature = "vulkan")]
            Compiler::Vulkan(gpu) => {
                let is_f16 = std::any::TypeId::of::<T>() == std::any::TypeId::of::<crate::f16>();
                self.is_gpu() && is_f16 && gpu.adapter.cooperative_shape.is_some()
            }
            _ => false,
        }
    }

    /// The most shared memory that one block can have, declared and launch-sized together.
    pub fn max_shared_bytes(&self) -> usize {
        self.0.hardware.max_shared_bytes as usize
    }

    /// Whether arithmetic on `f32`, `bf16` and `f64` is sure to keep subnormal numbers. Some Vulkan
    /// drivers take them for zero.
    pub fn keeps_subnormals(&self) -> bool {
        self.0.hardware.keeps_subnormals
    }

    /// A new buffer of `len` elements, with every byte zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(self, len)
    }

    /// A new buffer that holds a copy of `host`.
    pub fn upload<T: Pod>(&self, host: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(host.len())?;
        buffer.copy_from_slice(host)?;
        Ok(buffer)
    }

    /// Waits for all that is queued, shows what kernels printed, and returns the first fault.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// #[kernel]
    /// fn fail() {
    ///     panic!("no");
    /// }
    ///
    /// let device = Device::best()?;
    /// assert!(fail(&device, Grid::over(1)).and_then(|()| device.wait()).is_err());
    /// device.wait()?; // the fault has been taken
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn wait(&self) -> Result<()> {
        self.lock().wait()
    }

    /// Compiles all that is launched on this device from now on as if it were inside
    /// [`unchecked`](crate::prelude::unchecked()). It is for warpsmith's own benchmarks, and not stable.
    ///
    /// # Safety
    ///
    /// No check of bounds, alignment or arithmetic may fail in those launches, from any clone.
    #[doc(hidden)]
    pub unsafe fn skip_checks(&self) {
        self.0.skips_checks.store(true, Relaxed);
    }

    pub(crate) fn compiler(&self) -> &Compiler {
        &self.0.hardware.compiler
    }

    pub(crate) fn skips_checks(&self) -> bool {
        self.0.skips_checks.load(Relaxed)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Stream> {
        lock(&self.0.stream)
    }

    pub(crate) fn check_owns(&self, extent: &Extent, what: impl fmt::Display) -> Result<()> {
        if extent.device == *self {
            return Ok(());
        }
        let (theirs, ours) = (extent.device.name(), self.name());
        let error = Error::argument(format!("{what} is a buffer of another device ({theirs})"));
        Err(match theirs == ours {
            true => error.help("each `Device::open` makes a new device; clone one to share it"),
            false => error.help(format_args!("copy it to {ours}, with `to_vec` and `upload`")),
        })
    }
}

/// Devices are equal if one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.description())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}
