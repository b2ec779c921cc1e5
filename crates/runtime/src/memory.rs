//! The memory of a context, which all its streams share.

use crate::backend::Heap;
use crate::stream::SharedQueue;
use crate::{Result, lock};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

/// CUDA may put allocations end to end. A confined write that runs off one would then seem to be to
/// the next, where the kernel chooses between them as it runs.
const GAP_BYTES: usize = 256;

pub(crate) struct Memory {
    pub heap: Mutex<Box<dyn Heap>>,
    /// Those of the live streams. Any of them may have queued work that uses any allocation.
    queues: Mutex<Vec<SharedQueue>>,
    /// The bytes of each live allocation by its address, kept only once kernels are confined.
    bounds: OnceLock<Mutex<BTreeMap<u64, usize>>>,
    has_device_heap: AtomicBool,
}

/// Bytes of a context's memory. Dropping it waits for all that is queued on the context's streams.
pub struct Allocation {
    memory: Arc<Memory>,
    address: u64,
    bytes: usize,
}

impl Memory {
    pub fn new(heap: Box<dyn Heap>) -> Self {
        Self {
            heap: heap.into(),
            queues: Mutex::default(),
            bounds: OnceLock::new(),
            has_device_heap: AtomicBool::new(false),
        }
    }

    /// On a GPU the bytes hold anything, and elsewhere zeros.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let address = lock(&self.heap).allocate(bytes.saturating_add(self.gap()))?;
        Ok(self.adopt(address, bytes))
    }

    pub fn allocate_unwritten(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let address = lock(&self.heap).allocate_unwritten(bytes.saturating_add(self.gap()))?;
        Ok(self.adopt(address, bytes))
    }

    fn gap(&self) -> usize {
        if self.bounds.get().is_some() { GAP_BYTES } else { 0 }
    }

    pub fn allocate_fenced(self: &Arc<Self>, bytes: usize) -> Result<Allocation> {
        let address = lock(&self.heap).allocate_fenced(bytes)?;
        Ok(self.adopt(address, bytes))
    }

    fn adopt(self: &Arc<Self>, address: u64, bytes: usize) -> Allocation {
        if let Some(bounds) = self.bounds.get() {
            lock(bounds).insert(address, bytes);
        }
        Allocation { memory: self.clone(), address, bytes }
    }

    pub fn add_queue(&self, queue: SharedQueue) {
        lock(&self.queues).push(queue);
    }

    /// The queue must be idle, and stay so.
    pub fn remove_queue(&self, queue: &SharedQueue) {
        lock(&self.queues).retain(|other| !Arc::ptr_eq(other, queue));
    }

    /// Faults stay with their streams, and a driver that fails here fails again at the next call.
    fn finish_queued_work(&self) {
        // A copy, so that a long wait holds up nobody who makes or drops a stream.
        let queues: SmallVec<[_; 4]> = lock(&self.queues).iter().cloned().collect();
        for queue in queues {
            _ = lock(&queue).backend.finish();
        }
    }

    pub fn confine_kernels(&self) {
        self.bounds.get_or_init(Mutex::default);
    }

    /// The live allocations in the order of their addresses, if kernels are confined to them.
    pub fn confinement(&self, kernel_allocates: bool) -> Option<Vec<Range<u64>>> {
        let bounds = lock(self.bounds.get()?);
        let mut all: Vec<_> =
            bounds.iter().map(|(&start, &bytes)| start..start + bytes as u64).collect();
        drop(bounds);
        // What one kernel allocates, any later one may use.
        if self.has_device_heap.fetch_or(kernel_allocates, Relaxed) || kernel_allocates {
            match lock(&self.heap).device_heap() {
                Some(heap) => all.push(heap),
                // A card does not say where its heap is, so there any write is let through.
                None => return Some(Vec::from_iter(std::iter::once(0..u64::MAX))),
            }
            all.sort_by_key(|range| range.start);
        }
        Some(all)
    }
}

impl Allocation {
    /// A multiple of 256, unless the allocation is fenced.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(bounds) = self.memory.bounds.get() {
            lock(bounds).remove(&self.address);
        }
        self.memory.finish_queued_work();
        // SAFETY: this owns the address, and the work that was queued while it did has ended.
        unsafe { lock(&self.memory.heap).free(self.address) };
    }
}
