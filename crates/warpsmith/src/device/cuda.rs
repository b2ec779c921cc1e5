//! Opening an NVIDIA GPU, on a stream of our own or on another library's.

use super::{Device, Hardware};
use crate::backend::{self, Compiler};
use crate::{DeviceKind, Error, ErrorKind, Result};
use std::ffi::c_void;
use warpsmith_driver::cuda::{Gpu, Stream, gpu_count};

const OLDEST_ARCH: u32 = 70;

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
        // SAFETY: the caller's promise.
        open_with(ordinal, |gpu| unsafe { Stream::borrowed(gpu, stream) })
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
        self.lock().backend.cuda_stream()
    }
}

pub(super) fn open(ordinal: usize) -> Result<Device> {
    open_with(ordinal, Stream::new)
}

fn open_with(
    ordinal: usize,
    stream: impl FnOnce(&'static Gpu) -> warpsmith_driver::Result<Stream>,
) -> Result<Device> {
    let gpu = Gpu::open(ordinal).map_err(Error::from_driver)?;
    let Gpu { name, arch, driver_version: [major, minor], .. } = gpu;
    if *arch < OLDEST_ARCH {
        let message = format!("{name} is sm_{arch}, and the oldest we run on is sm_{OLDEST_ARCH}");
        return Err(Error::new(ErrorKind::Device, message));
    }
    let gibibytes = gpu.memory_bytes as f64 / (1 << 30) as f64;
    let hardware = Hardware {
        kind: DeviceKind::Cuda,
        name: format!("cuda:{ordinal}"),
        description: format!("{name}, sm_{arch}, {gibibytes:.0} GiB, CUDA {major}.{minor}"),
        is_gpu: true,
        max_shared_bytes: gpu.max_shared_bytes,
        keeps_subnormals: true,
        compiler: Compiler::Cuda(gpu),
    };
    Ok(Device::new(hardware, backend::Gpu::new(stream(gpu))?))
}

pub(super) fn names() -> impl Iterator<Item = String> {
    (0..gpu_count().unwrap_or(0)).map(|ordinal| format!("cuda:{ordinal}"))
}

/// Why there is no GPU, if there is none.
pub(super) fn unusable() -> Option<Error> {
    names().next().is_none().then(|| open(0).err()).flatten()
}
