//! Holding imported kernels to their buffers. It serves the command, and is not stable.

use super::Device;
use crate::{Buffer, Result};
use warpsmith_runtime::Stream;

impl Device {
    /// From now on kernels are compiled with checks of bounds, and each launch waits. Call it before
    /// making any buffer. The checker needs none of this, and ISPC on the CPU needs
    /// [`fenced_zeros`](Self::fenced_zeros) in its place.
    #[doc(hidden)]
    pub fn confine_kernels(&self) {
        self.context().confine_kernels();
    }

    /// Like [`zeros`](Self::zeros), for ISPC alone. On the CPU, an access past the buffer raises a
    /// signal, and a write just before it is a fault at the next wait. It is aligned only as its
    /// length is.
    #[doc(hidden)]
    pub fn fenced_zeros(&self, bytes: usize) -> Result<Buffer<u8>> {
        Buffer::allocated(self, bytes, Stream::fenced_zeros)
    }
}
