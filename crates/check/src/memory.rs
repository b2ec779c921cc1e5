//! The device's memory, at made-up addresses so far apart that a stray access hits nothing.

use std::collections::VecDeque;
use warpsmith_ir::{Class, Diagnostic};

/// Allocation `n` starts at `n << SPACING`, and is blamed for addresses up to halfway to the next.
const SPACING: u32 = 40;
const MAX_BYTES: u64 = 1 << (SPACING - 1);
const MAX_ALLOCATIONS: usize = 1 << 22;
/// How many freed addresses stay unused, so that dangling pointers are caught.
const QUARANTINE: usize = 1 << 12;

/// Global memory. It starts as zeros, and pages that nothing touches cost nothing.
pub struct Memory {
    /// The first is never used: null points there.
    allocations: Vec<Option<Vec<u8>>>,
    freed: VecDeque<usize>,
}

impl Default for Memory {
    fn default() -> Self {
        Self { allocations: vec![None], freed: VecDeque::new() }
    }
}

impl Memory {
    /// The address of this many new zero bytes, or `None` if the host cannot spare them.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        if bytes >= MAX_BYTES {
            return None;
        }
        let contents = bytemuck::try_zeroed_vec(usize::try_from(bytes).ok()?).ok()?;
        let index = if self.freed.len() > QUARANTINE {
            self.freed.pop_front()?
        } else if self.allocations.len() < MAX_ALLOCATIONS {
            self.allocations.push(None);
            self.allocations.len() - 1
        } else {
            return None;
        };
        self.allocations[index] = Some(contents);
        Some(start_of(index))
    }

    /// Frees the allocation that starts at `address`, if there is one.
    pub fn free(&mut self, address: u64) {
        let index = nearest(address);
        if start_of(index) == address
            && self.allocations.get_mut(index).and_then(Option::take).is_some()
        {
            self.freed.push_back(index);
        }
    }

    /// The bytes at `address`, if they lie in one allocation.
    pub fn read(&self, address: u64, bytes: usize) -> Option<&[u8]> {
        let (index, offset) = split(address)?;
        self.allocation(index)?.get(offset..)?.get(..bytes)
    }

    /// Copies to `address`. Gives `None`, and copies nothing, unless one allocation has room.
    #[must_use]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.bytes_mut(address, bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// [`read`](Self::read), to change the bytes in place.
    pub fn bytes_mut(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        let (index, offset) = split(address)?;
        self.allocations.get_mut(index)?.as_mut()?.get_mut(offset..)?.get_mut(..bytes)
    }

    pub(crate) fn allocation(&self, index: usize) -> Option<&[u8]> {
        self.allocations.get(index)?.as_deref()
    }

    /// The bytes of an allocation that is known to be live.
    #[inline]
    pub(crate) fn contents(&mut self, index: usize) -> &mut [u8] {
        self.allocations[index].as_deref_mut().unwrap_or_default()
    }

    pub(crate) fn was_freed(&self, index: usize) -> bool {
        index != 0 && matches!(self.allocations.get(index), Some(None))
    }

    /// A new allocation that starts with `first`.
    pub(crate) fn allocate_with(&mut self, bytes: u64, first: &[u8]) -> Result<u64, Diagnostic> {
        let address = self.allocate(bytes).filter(|&address| self.write(address, first).is_some());
        address.ok_or_else(|| {
            Diagnostic::error(Class::Limit, format!("there is no room for {bytes} more bytes"))
        })
    }
}

pub(crate) fn start_of(index: usize) -> u64 {
    (index as u64) << SPACING
}

/// The allocation, live or not, that starts nearest to `address`.
pub(crate) fn nearest(address: u64) -> usize {
    (address.wrapping_add(MAX_BYTES) >> SPACING) as usize
}

fn split(address: u64) -> Option<(usize, usize)> {
    let index = nearest(address);
    Some((index, usize::try_from(address.checked_sub(start_of(index))?).ok()?))
}
