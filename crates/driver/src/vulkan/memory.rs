//! Allocations on one GPU, found by their addresses.

use super::buffer::Buffer;
use super::{Gpu, Stream, lock};
use crate::{GpuMemory, Result};
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// All queues are of one family, so every stream may use every buffer.
#[derive(Clone)]
pub struct Memory {
    pub(super) gpu: &'static Gpu,
    buffers: Arc<Mutex<BTreeMap<u64, Buffer>>>,
}

/// A byte of a buffer.
pub(super) type Place = (vk::Buffer, u64);

impl Memory {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, buffers: Arc::default() }
    }

    pub(super) fn locate(&self, address: u64) -> Place {
        let buffers = lock(&self.buffers);
        let (_, buffer) = buffers.range(..=address).next_back().expect("it is allocated");
        (buffer.handle, buffer.start + (address - buffer.address))
    }
}

impl GpuMemory for Memory {
    type Stream = Stream;

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let buffer = Buffer::new(self.gpu, bytes, MemoryLocation::GpuOnly)?;
        let address = buffer.address;
        lock(&self.buffers).insert(address, buffer);
        Ok(address)
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        lock(&self.buffers).remove(&address);
        Ok(())
    }

    fn new_stream(&self) -> Result<Stream> {
        Stream::over(self.clone())
    }
}
