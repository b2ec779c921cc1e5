//! The memory that kernels get from `malloc`.

use super::Memory;
use offset_allocator::{Allocation, Allocator};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Each piece takes a whole number of these.
const GRANULE: u64 = 64;

pub struct DeviceHeap {
    bytes: u64,
    /// It is made when it is first needed.
    arena: Mutex<Option<Arena>>,
}

struct Arena {
    memory: Memory,
    allocator: Allocator,
    pieces: HashMap<u64, Allocation>,
}

impl DeviceHeap {
    pub const fn new(bytes: u64) -> Self {
        Self { bytes, arena: Mutex::new(None) }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Arena>> {
        self.arena.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_arena<T>(&self, work: impl FnOnce(&mut Arena) -> Option<T>) -> Option<T> {
        let mut arena = self.lock();
        if arena.is_none() {
            let granules = u32::try_from(self.bytes / GRANULE).ok()?;
            let memory = Memory::zeroed(self.bytes as usize).ok()?;
            *arena = Some(Arena {
                memory,
                allocator: Allocator::with_max_allocs(granules, granules + 2),
                pieces: HashMap::new(),
            });
        }
        work(arena.as_mut()?)
    }

    /// Where all the pieces lie.
    pub fn addresses(&self) -> Option<Range<u64>> {
        self.with_arena(|arena| Some(arena.memory.address()..arena.memory.address() + self.bytes))
    }

    pub(super) fn allocate(&self, bytes: u64, alignment: u64) -> Option<u64> {
        let alignment = alignment.max(GRANULE);
        let bytes = bytes.max(1).checked_add(alignment - GRANULE)?;
        let granules = bytes.div_ceil(GRANULE);
        self.with_arena(|arena| {
            let piece = arena
                .allocator
                .allocate(u32::try_from(granules).ok().filter(|_| bytes <= self.bytes)?)?;
            let start = arena.memory.address() + u64::from(piece.offset) * GRANULE;
            let address = start.next_multiple_of(alignment);
            arena.pieces.insert(address, piece);
            Some(address)
        })
    }

    /// Any other address than that of a live piece is ignored. The checker reports it.
    pub(super) fn free(&self, address: u64) {
        if let Some(arena) = &mut *self.lock()
            && let Some(piece) = arena.pieces.remove(&address)
        {
            arena.allocator.free(piece);
        }
    }
}
