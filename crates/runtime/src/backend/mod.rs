//! What differs between kinds of device: a [`Compiler`] makes code, a [`Heap`] holds a context's
//! memory, and a [`Backend`] does a stream's work.

mod check;
mod compiler;
mod cpu;
mod gpu;
#[cfg(all(feature = "testing", feature = "ptx"))]
mod round_trip;
#[cfg(feature = "vulkan")]
pub(crate) mod vulkan;

pub(crate) use check::CheckerHeap;
pub(crate) use compiler::{Code, Compiled, Compiler};
pub use compiler::{Padding, with_deep_stack};
pub(crate) use cpu::CpuHeap;
pub(crate) use gpu::{Gpu, GpuHeap};

use crate::Result;
use crate::stream::Feedback;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};
use warpsmith_driver::Shape;

/// Takes how many blocks are done, and how many there are.
pub(crate) type Progress = Box<dyn FnMut(u64, u64) + Send>;

/// The allocations of one context.
pub(crate) trait Heap: Send {
    /// The address of this many bytes, which [`Backend::clear_fresh`] makes zero.
    fn allocate(&mut self, bytes: usize) -> Result<u64>;

    /// The same, for bytes that the checker takes to be unwritten.
    fn allocate_unwritten(&mut self, bytes: usize) -> Result<u64> {
        self.allocate(bytes)
    }

    /// The same, for native code that checks no bounds, which only the CPU runs.
    fn allocate_fenced(&mut self, bytes: usize) -> Result<u64> {
        self.allocate(bytes)
    }

    /// # Safety
    ///
    /// The address must be that of a live allocation, which nothing uses now or later.
    unsafe fn free(&mut self, address: u64);

    /// Where the memory lies that kernels get from `malloc`, if that is known.
    fn device_heap(&self) -> Option<Range<u64>> {
        None
    }

    /// One more stream over this memory.
    fn new_backend(&self) -> Result<Box<dyn Backend>>;
}

/// The work of one stream. Everything happens in the order of the calls.
///
/// The `unsafe` methods ask of their addresses what those of [`Stream`](crate::Stream) do.
pub(crate) trait Backend: Send {
    /// Zeroes a whole allocation that nothing has used. The host's memory starts that way.
    unsafe fn clear_fresh(&mut self, _address: u64, _bytes: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()>;
    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()>;
    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()>;
    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()>;

    /// Runs or queues a kernel. `arguments` is aligned to 16 bytes, and has room for hidden ones.
    /// `views` tells the checker how many bytes each buffer has, by the index of its parameter.
    ///
    /// # Safety
    ///
    /// The code must have been compiled for this launch, and be sound to run on these arguments.
    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        views: &[(usize, u64)],
        feedback: &mut Feedback,
    ) -> Result<()>;

    /// Finishes all queued work. A back end that runs each launch at once has none.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// The same, and then passes on what that work has to say.
    fn wait(&mut self, _feedback: &mut Feedback) -> Result<()> {
        Ok(())
    }

    /// Runs `work` on the host's threads that this stream has, each with its number and their count.
    fn share(&mut self, work: &(dyn Fn(usize, usize) + Sync)) {
        work(0, 1);
    }

    fn on_progress(&mut self, _callback: Progress) {}

    fn cuda_stream(&self) -> Option<*mut std::ffi::c_void> {
        None
    }

    /// The moment when the work queued so far ends.
    fn mark(&mut self) -> Result<Mark> {
        Ok(Mark::Host(Instant::now()))
    }

    /// Holds back later work until another stream's mark, and says whether the device can do that.
    fn queue_wait(&mut self, _mark: &Mark) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) enum Mark {
    Host(Instant),
    Cuda(warpsmith_driver::cuda::Event),
    #[cfg(feature = "vulkan")]
    Vulkan(Arc<warpsmith_driver::vulkan::Event>),
}

impl Mark {
    /// Both must have happened.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        match (start, self) {
            (Self::Host(start), Self::Host(end)) => Ok(*end - *start),
            (Self::Cuda(start), Self::Cuda(end)) => {
                end.since(start).map_err(crate::Error::from_driver)
            }
            #[cfg(feature = "vulkan")]
            (Self::Vulkan(start), Self::Vulkan(end)) => {
                end.since(start).map_err(crate::Error::from_driver)
            }
            _ => unreachable!("a context has one kind of mark"),
        }
    }
}
