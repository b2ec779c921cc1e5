//! The handle to a stream that has a context to itself, and what it tells of the hardware.

mod confinement;
mod cuda;
mod find;
mod observe;

use crate::prelude::MatrixElement;
use crate::{Buffer, DeviceKind, Result};
use bytemuck::Pod;
use std::any::TypeId;
use std::fmt;
use warpsmith_ir::Type;
use warpsmith_runtime::{Context, Hardware, Stream};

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
pub struct Device(Stream);

impl Device {
    /// The name that [`open`](Self::open) takes for this hardware. `Display` adds a description.
    pub fn name(&self) -> &str {
        &self.hardware().name
    }

    /// A few words about the hardware, for people.
    pub fn description(&self) -> &str {
        &self.hardware().description
    }

    /// What runs the kernels.
    pub fn kind(&self) -> DeviceKind {
        self.hardware().kind
    }

    /// Whether it is a real GPU, and not a software Vulkan driver, the CPU or the checker.
    pub fn is_gpu(&self) -> bool {
        self.hardware().is_gpu
    }

    /// Whether [`mma`](crate::prelude::mma()) on this type runs on matrix hardware. Elsewhere it is
    /// right, but slower than plain arithmetic.
    ///
    /// ```
    /// assert!(!warpsmith::Device::open("cpu")?.has_tensor_cores::<warpsmith::f16>());
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn has_tensor_cores<T: MatrixElement>(&self) -> bool {
        let element = match TypeId::of::<T>() {
            id if id == TypeId::of::<crate::f16>() => Type::F16,
            id if id == TypeId::of::<crate::bf16>() => Type::BF16,
            _ => Type::F32,
        };
        self.hardware().matrix_types.contains(&element)
    }

    /// The most shared memory that one block can have, declared and launch-sized together.
    pub fn max_shared_bytes(&self) -> usize {
        self.hardware().max_shared_bytes as usize
    }

    /// On the CPU, the size of a vector register: 32 under AVX2, which has 16 of them, and 64 under
    /// AVX-512, which has 32. Kernels that keep many sums in registers can choose their tiles by it.
    ///
    /// ```
    /// assert_eq!(warpsmith::Device::open("check")?.vector_bytes(), None);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn vector_bytes(&self) -> Option<usize> {
        self.hardware().vector_bytes.map(|bytes| bytes as usize)
    }

    /// Whether arithmetic on `f32`, `bf16` and `f64` is sure to keep subnormal numbers. Some Vulkan
    /// drivers take them for zero.
    pub fn keeps_subnormals(&self) -> bool {
        self.hardware().keeps_subnormals
    }

    /// A new buffer of `len` elements, with every byte zero.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(self, len)
    }

    /// A new buffer of `len` elements that stand for nothing yet, as those of `cudaMalloc` do. The
    /// checker reports a kernel that relies on one before it is written. Otherwise they are zeros.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// #[kernel]
    /// fn count(total: &mut [u32]) {
    ///     total[0] += 1;
    /// }
    ///
    /// let (device, one_thread) = (Device::open("check")?, Grid::new([1; 3], [1; 3]));
    /// let mut total = device.unwritten(1)?;
    /// let error = count(&device, one_thread, &mut total).unwrap_err();
    /// assert_eq!(error.kind(), warpsmith::ErrorKind::Uninit);
    /// total.fill_zeros()?;
    /// count(&device, one_thread, &mut total)?;
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn unwritten<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::allocated(self, len, Stream::unwritten)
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
        self.0.wait()
    }

    /// Compiles all that is launched on this device from now on as if it were inside
    /// [`unchecked`](crate::prelude::unchecked()). It is for warpsmith's own benchmarks, and not stable.
    ///
    /// # Safety
    ///
    /// No check of bounds, alignment or arithmetic may fail in those launches, from any clone.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub unsafe fn skip_checks(&self) {
        // SAFETY: the caller's promise; and the context has no other stream.
        unsafe { self.context().skip_checks() };
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.0
    }

    pub(crate) fn context(&self) -> &Context {
        self.0.context()
    }

    fn hardware(&self) -> &Hardware {
        self.context().hardware()
    }
}

/// Devices are equal if one is a clone of the other.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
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
