//! Sharing a CUDA stream with another library.

use crate::{Device, Result};
use std::ffi::c_void;
use warpsmith_runtime::Context;

impl Device {
    /// GPU number `ordinal`, with everything queued on another library's `CUstream` or
    /// `cudaStream_t`, in order with that library's work. Null is the default stream.
    ///
    /// The stream must be of the GPU's primary context, as those of the CUDA runtime and of
    /// `cudarc` are. See [`SubView::from_raw_parts`](crate::SubView::from_raw_parts) for memory.
    ///
    /// # Safety
    ///
    /// The stream must outlive the device, its clones, its buffers and the modules launched on it.
    ///
    /// ```
    /// # use warpsmith::Device;
    /// // SAFETY: the default stream is always there.
    /// match unsafe { Device::from_cuda_stream(0, std::ptr::null_mut()) } {
    ///     Ok(device) => assert_eq!(device.cuda_stream(), Some(std::ptr::null_mut())),
    ///     Err(error) => assert_eq!(error.kind(), warpsmith::ErrorKind::Device),
    /// }
    /// ```
    pub unsafe fn from_cuda_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        let context = Context::open(&format!("cuda:{ordinal}"))?;
        // SAFETY: the caller's promise.
        unsafe { context.borrow_cuda_stream(stream) }.map(Self)
    }

    /// The `CUstream` of a CUDA device, on which another library may queue work on our buffers.
    /// Dropping a buffer waits for that work too. A stream of our own making is not ordered with
    /// CUDA's default one. See [`View::address`](crate::View::address).
    ///
    /// ```
    /// assert_eq!(warpsmith::Device::open("cpu")?.cuda_stream(), None);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.0.cuda_stream()
    }
}
