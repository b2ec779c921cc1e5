//! Holding imported kernels to their buffers. It serves the command, and is not stable.

use super::Device;
use crate::{Buffer, Result, lock};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

const GAP_BYTES: usize = 256;

/// The bytes of each live allocation, by its address.
pub(super) type Allocations = Mutex<BTreeMap<u64, usize>>;

impl Device {
    /// From now on kernels are compiled with checks of bounds, and each launch waits. Call it before
    /// making any buffer. The checker needs none of this, and ISPC on the CPU needs
    /// [`fenced_zeros`](Self::fenced_zeros) in its place.
    #[doc(hidden)]
    pub fn confine_kernels(&self) {
        if self.kind() != super::DeviceKind::Check {
            self.0.allocations.get_or_init(Allocations::default);
        }
    }

    /// Like [`zeros`](Self::zeros), for ISPC alone. On the CPU, an access past the buffer raises a
    /// signal, and a write just before it is a fault at the next wait. It is aligned only as its
    /// length is.
    #[doc(hidden)]
    pub fn fenced_zeros(&self, bytes: usize) -> Result<Buffer<u8>> {
        Buffer::allocated(self, bytes, |backend, bytes| backend.allocate_fenced(bytes))
    }

    /// CUDA may put buffers end to end. A write that runs off one would then seem to be to the next,
    /// where the kernel chooses between them as it runs.
    pub(crate) fn gap_after_buffers(&self) -> usize {
        if self.0.allocations.get().is_some() { GAP_BYTES } else { 0 }
    }

    pub(crate) fn note_allocated(&self, address: u64, bytes: usize) {
        if let Some(allocations) = self.0.allocations.get() {
            lock(allocations).insert(address, bytes);
        }
    }

    pub(crate) fn note_freed(&self, address: u64) {
        if let Some(allocations) = self.0.allocations.get() {
            lock(allocations).remove(&address);
        }
    }

    /// The live allocations in the order of their addresses, if kernels are confined to them.
    pub(crate) fn confinement(&self) -> Option<Vec<Range<u64>>> {
        let allocations = lock(self.0.allocations.get()?);
        Some(allocations.iter().map(|(&start, &bytes)| start..start + bytes as u64).collect())
    }
}
