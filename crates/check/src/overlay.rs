//! Global memory as one run sees it. The run writes to copies of pages, so that it can be thrown away,
//! and so that other runs can go on beside it.

use crate::access::{Data, read_bits, write_bits};
use crate::memory::{self, Allocation, Memory, Numbers};
use crate::pages::{PAGE_BYTES, Pages, page_of};
use rustc_hash::FxHashMap;
use warpsmith_ir::limits::HEAP_BYTES;

/// What a piece of the heap takes, at least. A card also rounds up, and adds a header.
const HEAP_GRANULE: u64 = 64;

pub(crate) struct Overlay<'a> {
    base: &'a Memory,
    pages: Pages<Page>,
    heap: Option<Heap>,
}

struct Page {
    bytes: [u8; PAGE_BYTES],
    /// A bit for each byte, if the allocation keeps them.
    unwritten: Option<Box<[u8; PAGE_BYTES / 8]>>,
}

struct Heap {
    numbers: Numbers,
    taken: u64,
    /// The size of each allocation that the run has made, or `None` for one that it has freed.
    sizes: FxHashMap<usize, Option<u64>>,
}

/// What a run has done to memory. Each page holds the bits that differ.
pub(crate) struct Changes {
    pages: Vec<(u64, Box<Page>)>,
    heap: Option<Heap>,
}

/// An allocation that is live.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub size: u64,
    pub is_heap: bool,
}

impl<'a> Overlay<'a> {
    pub fn new(base: &'a Memory) -> Self {
        Self { base, pages: Pages::default(), heap: None }
    }

    #[inline]
    pub fn extent(&self, index: usize) -> Option<Extent> {
        if let Some(size) = self.heap.as_ref().and_then(|heap| heap.sizes.get(&index)) {
            return size.map(|size| Extent { size, is_heap: true });
        }
        let Allocation { bytes, is_heap, .. } = self.base.allocation(index)?;
        Some(Extent { size: bytes.len() as u64, is_heap: *is_heap })
    }

    pub fn was_freed(&self, index: usize) -> bool {
        let numbers = self.heap.as_ref().map_or(&self.base.numbers, |heap| &heap.numbers);
        numbers.was_taken(index) && self.extent(index).is_none()
    }

    /// An allocation as the run found it, or `None` if the run has made it.
    #[inline]
    pub fn original(&self, index: usize) -> Option<&'a Allocation> {
        let is_new = self.heap.as_ref().is_some_and(|heap| heap.sizes.contains_key(&index));
        if is_new { None } else { self.base.allocation(index) }
    }

    /// Reads up to 16 bytes of the allocation that has this original.
    #[inline(always)]
    pub fn read(&mut self, original: Option<&Allocation>, address: u64, bytes: usize) -> Data {
        let offset = address as usize % PAGE_BYTES;
        if offset + bytes > PAGE_BYTES {
            return self.read_bytewise(original, address, bytes);
        }
        match (self.pages.get(page_of(address)), original) {
            (Some(Page { bytes: page, unwritten }), _) => {
                Data::at(page, unwritten.as_deref().map_or(&[], |marks| marks), offset, bytes)
            }
            (None, Some(original)) => {
                let offset = address - memory::start_of(memory::nearest(address));
                Data::at(&original.bytes, &original.unwritten, offset as usize, bytes)
            }
            (None, None) => Data { bits: 0, unwritten: u128::MAX >> (128 - 8 * bytes) },
        }
    }

    #[cold]
    fn read_bytewise(&mut self, original: Option<&Allocation>, address: u64, bytes: usize) -> Data {
        let mut data = Data::default();
        for index in 0..bytes {
            let byte = self.read(original, address + index as u64, 1);
            data.bits |= byte.bits << (8 * index);
            data.unwritten |= byte.unwritten << (8 * index);
        }
        data
    }

    /// Gives the bits that were there.
    #[inline(always)]
    pub fn write(
        &mut self,
        original: Option<&Allocation>,
        address: u64,
        bytes: usize,
        data: Data,
    ) -> u128 {
        let offset = address as usize % PAGE_BYTES;
        if offset + bytes > PAGE_BYTES {
            return self.write_bytewise(original, address, bytes, data);
        }
        let page =
            self.pages.get_or_insert(page_of(address), || Page::copy(original, page_of(address)));
        let target = &mut page.bytes[offset..][..bytes];
        let old = read_bits(target);
        write_bits(target, data.bits);
        if let Some(marks) = &mut page.unwritten {
            for (byte, unwritten) in (offset..offset + bytes).zip(data.unwritten.to_le_bytes()) {
                marks[byte / 8] &= !(1 << (byte % 8));
                marks[byte / 8] |= u8::from(unwritten == u8::MAX) << (byte % 8);
            }
        }
        old
    }

    #[cold]
    fn write_bytewise(
        &mut self,
        original: Option<&Allocation>,
        address: u64,
        bytes: usize,
        data: Data,
    ) -> u128 {
        let mut old = 0;
        for index in 0..bytes {
            let shift = 8 * index;
            let byte = Data { bits: data.bits >> shift, unwritten: data.unwritten >> shift };
            old |= self.write(original, address + index as u64, 1, byte) << shift;
        }
        old
    }

    fn heap(&mut self) -> &mut Heap {
        self.heap.get_or_insert_with(|| Heap {
            numbers: self.base.numbers.clone(),
            taken: self.base.heap_bytes,
            sizes: FxHashMap::default(),
        })
    }

    /// The address of new, unwritten bytes, if the heap has room.
    pub fn allocate(&mut self, size: u64) -> Option<u64> {
        let heap = self.heap();
        let taken = heap.taken.checked_add(heap_share(size)?).filter(|&all| all <= HEAP_BYTES)?;
        let index = heap.numbers.take()?;
        heap.taken = taken;
        heap.sizes.insert(index, Some(size));
        Some(memory::start_of(index))
    }

    /// Frees a live allocation of the heap, of this size.
    pub fn free(&mut self, index: usize, size: u64) {
        let heap = self.heap();
        heap.taken -= heap_share(size).unwrap_or(0);
        heap.sizes.insert(index, None);
        heap.numbers.give_back(index);
        let start = memory::start_of(index);
        (page_of(start)..=page_of(start + size)).for_each(|page| self.pages.remove(page));
    }

    pub fn bytes(&self) -> usize {
        self.pages.bytes()
    }

    pub fn into_changes(mut self) -> Changes {
        let mut pages: Vec<_> = std::mem::take(&mut self.pages).into_entries().collect();
        for (number, page) in &mut pages {
            let index = memory::nearest(*number * PAGE_BYTES as u64);
            let before = Page::copy(self.original(index), *number);
            flip(&mut page.bytes, &before.bytes);
            if let (Some(marks), Some(before)) = (&mut page.unwritten, before.unwritten) {
                flip(&mut marks[..], &before[..]);
            }
        }
        Changes { pages, heap: self.heap }
    }
}

fn heap_share(size: u64) -> Option<u64> {
    size.max(1).checked_next_multiple_of(HEAP_GRANULE)
}

fn flip(bytes: &mut [u8], by: &[u8]) {
    bytes.iter_mut().zip(by).for_each(|(byte, by)| *byte ^= by);
}

/// Where a page starts in its allocation.
fn offset_of(page: u64) -> usize {
    memory::split(page * PAGE_BYTES as u64).map_or(0, |(_, offset)| offset)
}

impl Page {
    fn copy(original: Option<&Allocation>, number: u64) -> Box<Self> {
        let mut page = Box::new(Self { bytes: [0; PAGE_BYTES], unwritten: None });
        let Some(Allocation { bytes, unwritten, .. }) = original else {
            page.unwritten = Some(Box::new([u8::MAX; _]));
            return page;
        };
        let offset = offset_of(number);
        flip(&mut page.bytes, &bytes[offset..]);
        if !unwritten.is_empty() {
            flip(&mut page.unwritten.insert(Box::new([0; _]))[..], &unwritten[offset / 8..]);
        }
        page
    }
}

impl Data {
    /// `marks` has a bit for each unwritten byte, or is empty.
    #[inline(always)]
    fn at(contents: &[u8], marks: &[u8], offset: usize, bytes: usize) -> Self {
        let mut unwritten = 0;
        if !marks.is_empty() {
            for byte in (offset..offset + bytes).rev() {
                let mark = marks[byte / 8] >> (byte % 8) & 1;
                unwritten = unwritten << 8 | u128::from(mark * u8::MAX);
            }
        }
        Self { bits: read_bits(&contents[offset..][..bytes]), unwritten }
    }
}

impl Changes {
    /// The changes of runs that wrote different bytes can be applied one after another.
    pub fn apply(self, memory: &mut Memory) {
        if let Some(Heap { numbers, taken, sizes }) = self.heap {
            (memory.numbers, memory.heap_bytes) = (numbers, taken);
            for (index, size) in sizes {
                let fresh = size.and_then(|size| Allocation::new(size, false));
                memory.replace(index, fresh.map(|fresh| Allocation { is_heap: true, ..fresh }));
            }
        }
        for (number, page) in self.pages {
            let index = memory::nearest(number * PAGE_BYTES as u64);
            let Some(allocation) = memory.allocation_mut(index) else { continue };
            let offset = offset_of(number);
            flip(&mut allocation.bytes[offset..], &page.bytes);
            if let Some(marks) = page.unwritten {
                flip(&mut allocation.unwritten[offset / 8..], &marks[..]);
            }
        }
    }
}
