//! The device's memory, at made-up addresses so far apart that a stray access hits nothing.

use std::collections::VecDeque;
use std::ops::Range;
use warpsmith_ir::{Class, Diagnostic};

/// Allocation `n` starts at `n << SPACING`, and is blamed for addresses up to halfway to the next.
const SPACING: u32 = 40;
const MAX_BYTES: u64 = 1 << (SPACING - 1);
const MAX_ALLOCATIONS: usize = 1 << 22;
/// How many freed addresses stay unused, so that dangling pointers are caught.
const QUARANTINE: usize = 1 << 12;
/// A copy goes through the host in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;

/// Global memory. It starts as zeros, and pages that nothing touches cost nothing.
#[derive(Default)]
pub struct Memory {
    allocations: Vec<Option<Allocation>>,
    pub(crate) numbers: Numbers,
    /// How much of the heap is taken.
    pub(crate) heap_bytes: u64,
}

pub(crate) struct Allocation {
    pub bytes: Vec<u8>,
    /// A bit for each byte that nothing has written. It is empty if they all started written.
    pub unwritten: Vec<u8>,
    /// Whether a kernel's `malloc` made it.
    pub is_heap: bool,
}

/// Hands out the numbers of allocations. The first is never used: null points there.
#[derive(Clone, Default)]
pub(crate) struct Numbers {
    highest: usize,
    freed: VecDeque<usize>,
}

impl Numbers {
    pub fn take(&mut self) -> Option<usize> {
        if self.freed.len() > QUARANTINE {
            return self.freed.pop_front();
        }
        if self.highest + 1 == MAX_ALLOCATIONS {
            return None;
        }
        self.highest += 1;
        Some(self.highest)
    }

    pub fn give_back(&mut self, number: usize) {
        self.freed.push_back(number);
    }

    pub fn was_taken(&self, number: usize) -> bool {
        (1..=self.highest).contains(&number)
    }
}

impl Allocation {
    pub fn new(bytes: u64, is_written: bool) -> Option<Self> {
        let len = usize::try_from(bytes).ok().filter(|_| bytes < MAX_BYTES)?;
        let marks = if is_written { 0 } else { len.div_ceil(8) };
        let bytes = bytemuck::try_zeroed_vec(len).ok()?;
        let mut unwritten = bytemuck::try_zeroed_vec(marks).ok()?;
        unwritten.fill(u8::MAX);
        Some(Self { bytes, unwritten, is_heap: false })
    }

    fn is_unwritten(&self, byte: usize) -> bool {
        self.unwritten.get(byte / 8).is_some_and(|marks| marks >> (byte % 8) & 1 != 0)
    }

    fn mark_written(&mut self, bytes: Range<usize>) {
        if self.unwritten.is_empty() {
            return;
        }
        let whole = bytes.start.div_ceil(8)..bytes.end / 8;
        let edges = bytes.clone().take(7).chain(bytes.rev().take(7));
        edges.for_each(|byte| self.unwritten[byte / 8] &= !(1 << (byte % 8)));
        self.unwritten.get_mut(whole).unwrap_or_default().fill(0);
    }
}

impl Memory {
    /// The address of this many new zero bytes, or `None` if the host cannot spare them.
    pub fn allocate(&mut self, bytes: u64) -> Option<u64> {
        self.add(Allocation::new(bytes, true)?)
    }

    /// The same, but a kernel may not rely on a byte until something has written it.
    pub fn allocate_unwritten(&mut self, bytes: u64) -> Option<u64> {
        self.add(Allocation::new(bytes, false)?)
    }

    fn add(&mut self, allocation: Allocation) -> Option<u64> {
        let index = self.numbers.take()?;
        self.replace(index, Some(allocation));
        Some(start_of(index))
    }

    pub(crate) fn replace(&mut self, index: usize, allocation: Option<Allocation>) {
        if index >= self.allocations.len() {
            self.allocations.resize_with(index + 1, || None);
        }
        self.allocations[index] = allocation;
    }

    /// Frees the allocation that starts at `address`, if there is one.
    pub fn free(&mut self, address: u64) {
        let index = nearest(address);
        if start_of(index) == address
            && self.allocations.get_mut(index).and_then(Option::take).is_some()
        {
            self.numbers.give_back(index);
        }
    }

    /// The bytes at `address`, if they lie in one allocation.
    pub fn read(&self, address: u64, bytes: usize) -> Option<&[u8]> {
        let (index, offset) = split(address)?;
        self.allocation(index)?.bytes.get(offset..)?.get(..bytes)
    }

    /// Copies to `address`. Gives `None`, and copies nothing, unless one allocation has room.
    #[must_use]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        self.bytes_mut(address, bytes.len())?.copy_from_slice(bytes);
        Some(())
    }

    /// [`read`](Self::read), to change the bytes in place. They then count as written.
    pub fn bytes_mut(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        self.read(address, bytes)?;
        let (index, offset) = split(address)?;
        let allocation = self.allocation_mut(index)?;
        allocation.mark_written(offset..offset + bytes);
        Some(&mut allocation.bytes[offset..][..bytes])
    }

    /// Copies between two ranges that are apart. What was unwritten stays so.
    #[must_use]
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Option<()> {
        for done in (0..bytes).step_by(PIECE_BYTES) {
            let (to, from) = (to + done as u64, from + done as u64);
            let piece = self.read(from, PIECE_BYTES.min(bytes - done))?.to_vec();
            self.write(to, &piece)?;
            self.copy_marks(to, from, piece.len())?;
        }
        Some(())
    }

    fn copy_marks(&mut self, to: u64, from: u64, bytes: usize) -> Option<()> {
        let (index, start) = split(from)?;
        let source = self.allocation(index)?;
        if source.unwritten.is_empty() {
            return Some(());
        }
        let gaps: Vec<_> = (0..bytes).filter(|byte| source.is_unwritten(start + byte)).collect();
        let (index, start) = split(to)?;
        let target = self.allocation_mut(index)?;
        for byte in gaps.into_iter().map(|byte| start + byte) {
            target.unwritten.resize(target.bytes.len().div_ceil(8), 0);
            target.unwritten[byte / 8] |= 1 << (byte % 8);
        }
        Some(())
    }

    #[inline]
    pub(crate) fn allocation(&self, index: usize) -> Option<&Allocation> {
        self.allocations.get(index)?.as_ref()
    }

    pub(crate) fn allocation_mut(&mut self, index: usize) -> Option<&mut Allocation> {
        self.allocations.get_mut(index)?.as_mut()
    }

    /// A new allocation that starts with `first`.
    pub(crate) fn allocate_with(&mut self, bytes: u64, first: &[u8]) -> Result<u64, Diagnostic> {
        let address = self.allocate(bytes).filter(|&address| self.write(address, first).is_some());
        address.ok_or_else(|| {
            Diagnostic::error(Class::Memory, format!("there is no room for {bytes} more bytes"))
        })
    }
}

#[inline]
pub(crate) fn start_of(index: usize) -> u64 {
    (index as u64) << SPACING
}

/// The allocation, live or not, that starts nearest to `address`.
#[inline]
pub(crate) fn nearest(address: u64) -> usize {
    (address.wrapping_add(MAX_BYTES) >> SPACING) as usize
}

/// That allocation, and the offset in it.
#[inline]
pub(crate) fn split(address: u64) -> Option<(usize, usize)> {
    let index = nearest(address);
    Some((index, usize::try_from(address.checked_sub(start_of(index))?).ok()?))
}
