//! The building blocks of data-parallel programs: reduce, scan, histogram, sort, transpose, softmax
//! and RMS norm. They are the methods of [`Primitives`].

#[cfg(test)]
mod assembly;
mod histogram;
mod operation;
mod reduce;
mod rows;
mod scan;
mod share;
mod sort;
mod tile;
mod transpose;

pub use operation::Operation;

use crate::arguments::expect_len;
use crate::scratch::Scratch;
use warpsmith::{Device, DeviceKind, Grid, Result};

/// Runs the primitives on one device, and keeps their working memory from one call to the next.
///
/// Each call queues its work and leaves its results on the device. Any length will do, and so will
/// any part of a buffer. Lengths that do not fit each other are an error.
///
/// ```
/// use warpsmith_kernels::primitives::{Operation, Primitives};
///
/// let device = warpsmith::Device::best()?;
/// let mut primitives = Primitives::new(&device)?;
/// let (sizes, mut starts) = (device.upload(&[3u32, 1, 4])?, device.zeros(3)?);
/// primitives.exclusive_scan(Operation::Sum, &sizes, &mut starts)?;
/// assert_eq!(starts.to_vec()?, [0, 3, 4]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
pub struct Primitives {
    device: Device,
    shape: Shape,
    /// What blocks tell each other.
    signals: Scratch<u64>,
    /// Room for elements of any type, and for the values that go with keys.
    spare: [Scratch<u8>; 2],
}

/// The hardware that kernels divide their work for. Each shape runs on every device.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// Many warps to a block, each thread with a few 128-bit accesses in flight.
    Gpu,
    /// One warp or one thread to a block, which streams through a long run of memory.
    Cpu,
}

impl Primitives {
    /// For buffers of this device. It allocates no more until a call needs it.
    pub fn new(device: &Device) -> Result<Self> {
        // The checker stands in for a GPU. A software Vulkan driver takes seconds to compile for one.
        let is_like_gpu = device.is_gpu() || device.kind() == DeviceKind::Check;
        Self::with_shape(if is_like_gpu { Shape::Gpu } else { Shape::Cpu }, device)
    }

    /// For this crate's own tests: runs on `device` what another kind of device would be given.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn shaped_for(kind: DeviceKind, device: &Device) -> Result<Self> {
        Self::with_shape(if kind == DeviceKind::Cpu { Shape::Cpu } else { Shape::Gpu }, device)
    }

    fn with_shape(shape: Shape, device: &Device) -> Result<Self> {
        let spare = [Scratch::new(device)?, Scratch::new(device)?];
        Ok(Self { device: device.clone(), shape, signals: Scratch::new(device)?, spare })
    }
}

impl std::fmt::Debug for Primitives {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Primitives").field(&self.device).finish()
    }
}

/// Too many blocks become a count that the launch refuses.
fn grid(blocks: usize, [x, y]: [usize; 2]) -> Grid {
    Grid::new([u32::try_from(blocks).unwrap_or(u32::MAX), 1, 1], [x as u32, y as u32, 1])
}
