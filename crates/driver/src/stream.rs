//! What CUDA and Vulkan have in common.

use crate::{Result, Shape};

/// Allocations on one GPU, which several streams may use. Clones share them.
pub trait GpuMemory: Clone + Send {
    type Stream: GpuStream<Memory = Self>;

    /// Memory that holds anything at first. Its address is a multiple of 256, and it has room up to
    /// the next whole word.
    fn allocate(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    ///
    /// `address` came from [`allocate`](Self::allocate), and no work that uses it is queued.
    unsafe fn free(&self, address: u64) -> Result<()>;

    fn new_stream(&self) -> Result<Self::Stream>;
}

/// A queue of copies and launches on one GPU.
///
/// The `unsafe` copies and fills need each range on the device to lie in a live allocation, apart
/// from any other range of the call.
#[allow(clippy::missing_safety_doc, reason = "they share the one above")]
pub trait GpuStream: Send {
    type Memory: GpuMemory<Stream = Self>;
    type Function;
    type Event;

    fn memory(&self) -> &Self::Memory;

    /// See [`GpuMemory::allocate`].
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.memory().allocate(bytes)
    }

    /// Waits for queued work, which may still use the memory, and frees it.
    ///
    /// # Safety
    ///
    /// `address` came from [`allocate`](Self::allocate), and no other stream has used it.
    unsafe fn free(&mut self, address: u64) -> Result<()> {
        let waited = self.wait();
        // SAFETY: the caller's promise; and after a wait, even one that failed, nothing is queued.
        let freed = unsafe { self.memory().free(address) };
        waited.and(freed)
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()>;
    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()>;
    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()>;
    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()>;

    /// Queues a launch and returns at once.
    ///
    /// # Safety
    ///
    /// `function` is on this GPU and lives until the next wait. `arguments` holds each of its
    /// parameters but those that the stream places, and it is sound to run on them.
    unsafe fn launch(
        &mut self,
        function: &Self::Function,
        shape: &Shape,
        arguments: &[u8],
    ) -> Result<()>;

    fn wait(&mut self) -> Result<()>;

    /// Marks the moment when the GPU will have done all that is queued.
    fn record(&mut self) -> Result<Self::Event>;
}
