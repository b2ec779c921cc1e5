//! What differs between kinds of device: a [`Compiler`] makes code, and a [`Backend`] runs it.

mod check;
mod compiler;
mod cpu;
mod gpu;
#[cfg(feature = "vulkan")]
pub(crate) mod vulkan;

pub(crate) use check::Checker;
#[cfg(feature = "ispc")]
pub(crate) use compiler::cached;
pub(crate) use compiler::{Code, Compiled, Compiler, with_deep_stack};
pub(crate) use cpu::Cpu;
pub(crate) use gpu::Gpu;

use crate::Result;
use crate::stream::Feedback;
use std::sync::Arc;
use std::time::{Duration, Instant};
use warpsmith_driver::Shape;

/// The memory and the queue of one stream. Everything happens in the order of the calls.
///
/// The `unsafe` methods need each range of addresses to lie in a live allocation of this back end,
/// apart from any other range of the call.
pub(crate) trait Backend: Send {
    /// The address of this many zero bytes.
    fn allocate(&mut self, bytes: usize) -> Result<u64>;

    /// The same, for native code that checks no bounds, which only the CPU runs.
    fn allocate_fenced(&mut self, bytes: usize) -> Result<u64> {
        self.allocate(bytes)
    }

    /// Frees an allocation, once no queued work can use it. Nothing may use it again.
    unsafe fn free(&mut self, address: u64);

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()>;
    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()>;
    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()>;
    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()>;

    /// Runs or queues a kernel. `arguments` is aligned to 16 bytes, and has room for hidden ones.
    ///
    /// # Safety
    ///
    /// The code must have been compiled for this launch, and be sound to run on these arguments.
    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        feedback: &mut Feedback,
    ) -> Result<()>;

    /// Finishes all queued work. A back end that runs each launch at once has none.
    fn wait(&mut self, _feedback: &mut Feedback) -> Result<()> {
        Ok(())
    }

    /// Runs `work` on the host's threads that this device has, each with its number and their count.
    #[cfg(feature = "ispc")]
    fn share(&mut self, work: &(dyn Fn(usize, usize) + Sync)) {
        work(0, 1);
    }

    fn cuda_stream(&self) -> Option<*mut std::ffi::c_void> {
        None
    }

    /// The moment when the work queued so far ends.
    fn mark(&mut self) -> Result<Mark> {
        Ok(Mark::Host(Instant::now()))
    }
}

pub(crate) enum Mark {
    Host(Instant),
    Cuda(warpsmith_driver::cuda::Event),
    #[cfg(feature = "vulkan")]
    Vulkan(Arc<warpsmith_driver::vulkan::Event>),
}

impl Mark {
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
            _ => unreachable!("a back end makes one kind of mark"),
        }
    }
}
