//! A GPU as a device. Launches are queued, and their faults and prints come at a wait.

use super::{Backend, Code, Compiled, Heap, Mark};
use crate::stream::Feedback;
use crate::{Error, Result};
use std::ffi::c_void;
use std::sync::Arc;
use warpsmith_driver::{self as driver, GpuMemory, GpuStream, Shape, cuda};
use warpsmith_lower::report::{BUFFER_BYTES, HEADER_BYTES, Header};

/// A launch looks through the kernels in flight, so with this many it waits for them first.
const MAX_IN_FLIGHT: usize = 256;

/// What differs between CUDA and Vulkan.
pub(crate) trait Api: GpuStream {
    fn function(code: &Code) -> Option<&Self::Function>;
    fn mark(event: Self::Event) -> Mark;

    fn cuda_stream(&self) -> Option<*mut c_void> {
        None
    }

    /// See [`Backend::queue_wait`].
    fn queue_wait(&mut self, _mark: &Mark) -> driver::Result<bool> {
        Ok(false)
    }
}

impl Api for cuda::Stream {
    fn function(code: &Code) -> Option<&cuda::Function> {
        if let Code::Cuda(function, _) = code { Some(function) } else { None }
    }

    fn mark(event: cuda::Event) -> Mark {
        Mark::Cuda(event)
    }

    fn cuda_stream(&self) -> Option<*mut c_void> {
        Some(self.as_raw())
    }

    fn queue_wait(&mut self, mark: &Mark) -> driver::Result<bool> {
        let Mark::Cuda(event) = mark else { return Ok(false) };
        self.wait_for(event).map(|()| true)
    }
}

pub(crate) struct GpuHeap<M>(pub M);

impl<M: GpuMemory<Stream: Api + 'static>> Heap for GpuHeap<M> {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.0.allocate(bytes).map_err(Error::from_driver)
    }

    unsafe fn free(&mut self, address: u64) {
        // SAFETY: the caller's promise. The next call reports a failure again.
        _ = unsafe { self.0.free(address) };
    }

    fn new_backend(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Gpu::new(self.0.new_stream())?))
    }
}

pub(crate) struct Gpu<S: Api> {
    stream: S,
    report: u64,
    /// The kernels launched since the last wait, which are kept loaded. Each one's tag is its index.
    in_flight: Vec<Arc<Compiled>>,
}

impl<S: Api> Gpu<S> {
    pub fn new(stream: driver::Result<S>) -> Result<Self> {
        let mut stream = stream.map_err(Error::from_driver)?;
        let report = stream.allocate(BUFFER_BYTES).map_err(Error::from_driver)?;
        let mut gpu = Self { stream, report, in_flight: Vec::new() };
        // SAFETY: the buffer starts with a header.
        unsafe { gpu.zero(report, HEADER_BYTES) }?;
        Ok(gpu)
    }

    /// Passes on what the kernels reported. It reads nothing if none of them can report anything.
    fn collect(&mut self, feedback: &mut Feedback) -> driver::Result<()> {
        let kernels = self.in_flight.iter().filter_map(|it| Some((it.code.sites()?, &**it)));
        let (kernels, mut header): (Vec<_>, _) = (kernels.collect(), Header::CLEAR);
        // SAFETY: each range lies in the report buffer.
        unsafe {
            if kernels.iter().any(|(sites, _)| !sites.is_empty()) {
                self.stream.read(self.report, &mut header.0)?;
            }
            if !header.is_clear() {
                let mut records = vec![0; header.print_bytes()];
                self.stream.read(self.report + HEADER_BYTES as u64, &mut records)?;
                feedback.decode(&header, &records, &kernels);
                self.stream.zero(self.report, HEADER_BYTES)?;
            }
        }
        Ok(())
    }
}

impl<S: Api> Backend for Gpu<S> {
    unsafe fn clear_fresh(&mut self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise; and an allocation has room up to the next whole word.
        unsafe { self.zero(address, bytes.next_multiple_of(4)) }
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.write(to, host) }.map_err(Error::from_driver)
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.read(from, host) }.map_err(Error::from_driver)
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.copy(to, from, bytes) }.map_err(Error::from_driver)
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.stream.zero(to, bytes) }.map_err(Error::from_driver)
    }

    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        _views: &[(usize, u64)],
        feedback: &mut Feedback,
    ) -> Result<()> {
        let (function, sites) = S::function(&compiled.code)
            .zip(compiled.code.sites())
            .expect("the cache keeps each compiler's code apart");
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.wait(feedback)?;
        }
        let known = self.in_flight.iter().position(|other| Arc::ptr_eq(other, compiled));
        let tag = known.unwrap_or_else(|| {
            self.in_flight.push(compiled.clone());
            self.in_flight.len() - 1
        });
        sites.fill(arguments, self.report, tag as u32);
        feedback.queued();
        // SAFETY: the caller's promise; `in_flight` keeps the function, and freeing waits.
        unsafe { self.stream.launch(function, shape, arguments) }.map_err(Error::from_driver)
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.wait().map_err(Error::from_driver)
    }

    fn wait(&mut self, feedback: &mut Feedback) -> Result<()> {
        self.collect(feedback).and_then(|()| self.stream.wait()).map_err(Error::from_driver)?;
        self.in_flight.clear();
        feedback.settled();
        Ok(())
    }

    fn cuda_stream(&self) -> Option<*mut c_void> {
        self.stream.cuda_stream()
    }

    fn mark(&mut self) -> Result<Mark> {
        self.stream.record().map(S::mark).map_err(Error::from_driver)
    }

    fn queue_wait(&mut self, mark: &Mark) -> Result<bool> {
        self.stream.queue_wait(mark).map_err(Error::from_driver)
    }
}

impl<S: Api> Drop for Gpu<S> {
    /// This waits for the kernels in flight, before they are unloaded.
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing is launched again.
        _ = unsafe { self.stream.free(self.report) };
    }
}
