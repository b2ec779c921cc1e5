//! Opening an NVIDIA GPU, on a stream of our own or on another library's.

use super::{Context, Hardware};
use crate::backend::{self, Compiler, GpuHeap};
use crate::{DeviceKind, Error, ErrorKind, Result, Stream};
use std::ffi::c_void;
use warpsmith_driver::cuda::{self, Gpu, Memory, gpu_count};
use warpsmith_ir::Type;

const OLDEST_ARCH: u32 = 70;

impl Context {
    /// A stream that queues on another library's `CUstream`, which must be of the GPU's primary
    /// context. Null is the default stream.
    ///
    /// # Safety
    ///
    /// The `CUstream` must outlive the result, its clones and its events.
    pub unsafe fn borrow_cuda_stream(&self, stream: *mut c_void) -> Result<Stream> {
        let Hardware { compiler, name, .. } = self.hardware();
        let Compiler::Cuda(gpu) = *compiler else {
            return Err(Error::argument(format!("{name} cannot use a CUDA stream")));
        };
        // SAFETY: the caller's promise.
        let borrowed = unsafe { cuda::Stream::borrowed(gpu, stream) };
        Ok(Stream::new(self, Box::new(backend::Gpu::new(borrowed)?)))
    }
}

pub(super) fn open(ordinal: usize) -> Result<Context> {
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
        vector_bytes: None,
        matrix_types: if *arch >= 80 { &[Type::F16, Type::BF16, Type::F32] } else { &[] },
        compiler: Compiler::Cuda(gpu),
    };
    Ok(Context::new(hardware, GpuHeap(Memory(gpu))))
}

pub(super) fn names() -> impl Iterator<Item = String> {
    (0..gpu_count().unwrap_or(0)).map(|ordinal| format!("cuda:{ordinal}"))
}

/// Why there is no GPU, if there is none.
pub(super) fn unusable() -> Option<Error> {
    names().next().is_none().then(|| open(0).err()).flatten()
}
