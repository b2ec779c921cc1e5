//! Allocations on one GPU.

use super::api::{Status, call};
use super::{Gpu, Stream};
use crate::{Error, GpuMemory, Result};

/// The driver keeps the allocations, and every stream of the GPU may use them.
#[derive(Clone)]
pub struct Memory(pub &'static Gpu);

impl GpuMemory for Memory {
    type Stream = Stream;

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // The driver refuses a size of zero.
        let size = bytes.max(1).next_multiple_of(4);
        // SAFETY: the driver writes one address.
        self.0.enter(|api| match unsafe { (api.cuMemAlloc_v2)(&mut address, size) } {
            Status::OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes }),
            status => api.check("cuMemAlloc", status),
        })?;
        Ok(address)
    }

    unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        self.0.enter(|api| unsafe { call!(api, cuMemFree_v2(address)) })
    }

    fn new_stream(&self) -> Result<Stream> {
        Stream::new(self.0)
    }
}
