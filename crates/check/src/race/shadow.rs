//! The lines of shared and of global memory.

use super::kind::{Kind, Kinds};
use super::line::Line;
use super::record::{Bytes, LINE_BYTES, Record};
use crate::pages::{PAGE_BYTES, Pages, page_of};
use rustc_hash::FxHashMap;

const PAGE_LINES: usize = PAGE_BYTES / LINE_BYTES;

#[derive(Default)]
pub(super) struct Shadow {
    global: Pages<[Line; PAGE_LINES]>,
    /// For each place that a resident block can have.
    shared: Vec<Vec<Line>>,
    /// About how many records global memory has beside the first of each line.
    pub extra_records: isize,
}

/// A byte of global memory, or of the storage of a resident block's shared memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Cell {
    pub owner: Option<usize>,
    pub address: u64,
}

/// How a run has used the bytes of each line of global memory that it tracked.
#[derive(Default)]
pub(crate) struct Footprint(Vec<(u64, Box<[Usage; PAGE_LINES]>)>);

#[derive(Clone, Copy, Default)]
struct Usage {
    read: Bytes,
    written: Bytes,
    tallied: Bytes,
}

fn line_in_page(address: u64) -> usize {
    address as usize % PAGE_BYTES / LINE_BYTES
}

impl Shadow {
    pub fn start_block(&mut self, slot: usize, bytes: usize) {
        if slot >= self.shared.len() {
            self.shared.resize_with(slot + 1, Vec::new);
        }
        self.shared[slot].iter_mut().for_each(Line::clear);
        self.shared[slot].resize_with(bytes.div_ceil(LINE_BYTES), Line::default);
    }

    #[inline(always)]
    pub fn line(&mut self, Cell { owner, address }: Cell) -> &mut Line {
        match owner {
            Some(slot) => &mut self.shared[slot][address as usize / LINE_BYTES],
            None => &mut self.global.get_or_insert(page_of(address), Box::default)
                [line_in_page(address)],
        }
    }

    pub fn peek(&self, Cell { owner, address }: Cell) -> Option<&Line> {
        match owner {
            Some(slot) => self.shared[slot].get(address as usize / LINE_BYTES),
            None => Some(&self.global.peek(page_of(address))?[line_in_page(address)]),
        }
    }

    pub fn free(&mut self, start: u64, bytes: u64) {
        (page_of(start)..=page_of(start + bytes)).for_each(|page| self.global.remove(page));
    }

    pub fn bytes(&self) -> usize {
        self.global.bytes() + self.extra_records.max(0) as usize * size_of::<Record>()
    }

    pub fn into_footprint(self) -> Footprint {
        let usage = |line: &Line| {
            let mut usage = Usage::default();
            line.visit(Kinds::ALL, Bytes::MAX, |record| match record.kind {
                Kind::Tally => usage.tallied |= record.bytes,
                kind if kind.writes() => usage.written |= record.bytes,
                _ => usage.read |= record.bytes,
            });
            usage
        };
        let pages = self.global.into_entries();
        Footprint(
            pages.map(|(page, lines)| (page, Box::new(lines.each_ref().map(usage)))).collect(),
        )
    }
}

impl Footprint {
    /// Whether no run could have told that the others had gone first.
    pub fn are_apart(all: impl Iterator<Item = Self>) -> bool {
        let mut pages = FxHashMap::<u64, Box<[Usage; PAGE_LINES]>>::default();
        for (page, lines) in all.flat_map(|footprint| footprint.0) {
            let Some(others) = pages.get_mut(&page) else {
                pages.insert(page, lines);
                continue;
            };
            for (theirs, ours) in others.iter_mut().zip(*lines) {
                if ours.disturbs(theirs) || theirs.disturbs(&ours) {
                    return false;
                }
                theirs.read |= ours.read;
                theirs.written |= ours.written;
                theirs.tallied |= ours.tallied;
            }
        }
        true
    }
}

impl Usage {
    fn disturbs(&self, other: &Self) -> bool {
        self.written & (other.read | other.written | other.tallied) | self.tallied & other.read != 0
    }
}
