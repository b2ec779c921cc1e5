//! The records of one line of memory, and which of them are worth keeping.
//!
//! A record is dropped only when whatever races with it must race with one that stays.

use super::kind::{Kind, Kinds};
use super::record::{Bytes, Record, Standing};
use crate::thread::ThreadId;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::Range;

/// A line with more records than this sorts them by kind.
const FEW: usize = 8;
/// A new record is compared with all of its kind up to this many, and past that with the latest few.
const MANY: usize = 80;
const MAX_POLLERS: usize = 1024;

#[derive(Default)]
pub(crate) struct Line {
    records: SmallVec<[Record; 1]>,
    crowd: Vec<List>,
}

/// A crowded line's records of one kind.
struct List {
    kind: Kind,
    records: Vec<Record>,
    /// No record has a byte outside these.
    bytes: Bytes,
    /// The bytes that need no more records ever, and those that need none in this interval.
    settled: Bytes,
    settled_for_now: Bytes,
    interval: (u64, u32),
    /// The length at which it is next thinned out.
    limit: usize,
}

/// The warp that is making a record, and what can order it with others.
pub(crate) struct Standpoint {
    pub warp: ThreadId,
    /// The blocks of its cluster.
    pub cluster: Range<u64>,
    /// The times of the latest barriers of its block, and of all its lanes.
    pub barrier: u32,
    pub warp_barrier: u32,
    /// Whether the kernel has more than the block's barrier to order two warps.
    pub may_order_warps: bool,
    pub may_order_clusters: bool,
}

impl Line {
    pub fn clear(&mut self) {
        self.records.clear();
        self.crowd.clear();
    }

    /// Visits the records of these kinds that have any of these bytes.
    #[inline(always)]
    pub fn visit(&self, kinds: Kinds, bytes: Bytes, mut visit: impl FnMut(&Record)) {
        for record in &self.records {
            if record.bytes & bytes != 0 && kinds.has(record.kind) {
                visit(record);
            }
        }
        for list in self.crowd.iter().filter(|list| kinds.has(list.kind) && list.bytes & bytes != 0)
        {
            list.records.iter().filter(|record| record.bytes & bytes != 0).for_each(&mut visit);
        }
    }

    /// Drops these bytes from the records of these kinds.
    #[inline]
    pub fn forget(&mut self, kinds: Kinds, bytes: Bytes) {
        let trim = |record: &mut Record| {
            if kinds.has(record.kind) {
                record.bytes &= !bytes;
            }
            record.bytes != 0
        };
        self.records.retain(trim);
        for list in
            self.crowd.iter_mut().filter(|list| kinds.has(list.kind) && list.bytes & bytes != 0)
        {
            list.records.retain_mut(trim);
            list.bytes &= !bytes;
            list.settled &= !bytes;
            list.settled_for_now &= !bytes;
        }
    }

    /// An atomic write stands for the looks that its thread took before it, such as those of a loop of swaps.
    pub fn forget_looks_before(&mut self, write: &Record) {
        let is_spent = |look: &mut Record| {
            if Kinds::LOOKS.has(look.kind) {
                look.drop_threads_of(write);
            }
            look.bytes == 0
        };
        self.records.retain(|record| !is_spent(record));
        for list in self
            .crowd
            .iter_mut()
            .filter(|list| Kinds::LOOKS.has(list.kind) && list.bytes & write.bytes != 0)
        {
            // Threads that still poll are few, unless there are any that never write.
            let start = list.records.len().saturating_sub(MAX_POLLERS);
            list.records.extract_if(start.., is_spent).for_each(drop);
            (list.settled, list.settled_for_now) =
                (list.settled & !write.bytes, list.settled_for_now & !write.bytes);
        }
    }

    /// Gives how many records the line has gained.
    #[inline]
    pub fn add(&mut self, new: Record, from: &Standpoint) -> isize {
        if self.crowd.is_empty() {
            return self.add_to_few(new, from);
        }
        self.list(new.kind).add(new, from)
    }

    #[inline]
    fn add_to_few(&mut self, mut new: Record, from: &Standpoint) -> isize {
        let before = self.records.len();
        if before == 0 {
            self.records.push(new);
            return 0;
        }
        new.bytes &= !settled_among(&self.records, &new, from);
        if new.bytes == 0 {
            return 0;
        }
        let parts = admit(&mut self.records, new, from);
        self.records.retain(|record| record.bytes != 0);
        for part in parts.iter().filter(|part| part.bytes != 0) {
            if !self.records.iter_mut().rev().any(|old| old.absorb(part)) {
                self.records.reserve_exact(1);
                self.records.push(*part);
            }
        }
        let gained = self.records.len() as isize - before as isize;
        if self.records.len() > FEW {
            for record in std::mem::take(&mut self.records) {
                let list = self.list(record.kind);
                list.bytes |= record.bytes;
                list.records.push(record);
            }
        }
        gained
    }

    fn list(&mut self, kind: Kind) -> &mut List {
        let index = self.crowd.iter().position(|list| list.kind == kind).unwrap_or_else(|| {
            self.crowd.reserve_exact(1);
            self.crowd.push(List {
                kind,
                records: Vec::new(),
                bytes: 0,
                settled: 0,
                settled_for_now: 0,
                interval: (0, 0),
                limit: 2 * MANY,
            });
            self.crowd.len() - 1
        });
        &mut self.crowd[index]
    }
}

impl List {
    fn add(&mut self, mut new: Record, from: &Standpoint) -> isize {
        let interval = (from.warp.block(), from.barrier);
        if self.interval != interval {
            (self.interval, self.settled_for_now) = (interval, 0);
        }
        if !new.is_in_background() {
            new.bytes &= !(self.settled | self.settled_for_now);
        }
        if new.bytes == 0 {
            return 0;
        }
        let before = self.records.len();
        let start = if before > MANY { before - FEW } else { 0 };
        let latest = &mut self.records[start..];
        new.bytes &= !settled_among(latest, &new, from);
        let parts = admit(latest, new, from);
        self.records.extract_if(start.., |record| record.bytes == 0).for_each(drop);
        for part in parts.iter().filter(|part| part.bytes != 0) {
            self.bytes |= part.bytes;
            match part.standing {
                Standing::SecondWarp => self.settled_for_now |= part.bytes,
                Standing::SecondCluster => self.settled |= part.bytes,
                _ => {}
            }
            if !self.records[start..].iter_mut().rev().any(|old| old.absorb(part)) {
                self.records.push(*part);
            }
        }
        if self.records.len() > self.limit {
            self.thin_out(from);
            self.limit = 2 * self.records.len().max(MANY);
        }
        self.records.len() as isize - before as isize
    }

    /// Drops what [`admit`] would have, had it seen all the records.
    fn thin_out(&mut self, from: &Standpoint) {
        if self.kind != Kind::Observer {
            let is_ours = |record: &Record| {
                !record.is_in_background() && from.holds_block(record.ends(record.bytes))
            };
            let recent = self.records.iter().filter(|it| it.time >= from.barrier && is_ours(it));
            let repeated = recent.fold(0, |bytes, record| bytes | record.bytes);
            for record in self.records.iter_mut().filter(|it| it.time < from.barrier && is_ours(it))
            {
                record.bytes &= !repeated;
            }
        }
        let series =
            |record: &Record| (record.pattern(), record.is_in_background().then_some(record.site));
        self.records.sort_by_key(|record| (series(record), Reverse(record.time)));
        for alike in self.records.chunk_by_mut(|one, other| series(one) == series(other)) {
            let mut later = 0;
            for record in alike.iter_mut().filter(|record| record.standing != Standing::Loose) {
                record.bytes &= !later;
                later |= record.bytes;
            }
        }
        self.records.retain(|record| record.bytes != 0);
    }
}

impl Standpoint {
    #[inline]
    pub fn holds_block(&self, ends: [ThreadId; 2]) -> bool {
        ends.iter().all(|end| end.block() == self.warp.block())
    }

    /// Whether these bytes of a record are plainly ordered before what the warp does in `new`.
    #[inline]
    pub fn follows(&self, old: &Record, new: &Record, bytes: Bytes) -> bool {
        if old.is_in_background() {
            return false;
        }
        if old.pattern() == new.pattern() && !old.is_by_several_lanes() {
            return true;
        }
        let ends = old.ends(bytes);
        old.time < self.barrier && self.holds_block(ends)
            || old.time < self.warp_barrier && ends.iter().all(|end| end.is_in_warp_of(self.warp))
    }
}

/// The bytes of `new` that these records speak for already.
#[inline]
fn settled_among(records: &[Record], new: &Record, from: &Standpoint) -> Bytes {
    let mut settled = 0;
    for old in records.iter().filter(|old| old.bytes & new.bytes != 0 && old.kind == new.kind) {
        let bytes = old.bytes & new.bytes;
        let is_enough = match old.standing {
            Standing::SecondCluster => true,
            Standing::SecondWarp => old.time >= from.barrier && from.holds_block(old.ends(bytes)),
            _ => old.kind == Kind::Observer && old.pattern() == new.pattern(),
        };
        if is_enough && !new.is_in_background() {
            settled |= bytes;
        }
    }
    settled
}

/// Takes from these records the bytes that `new` now speaks for. Gives `new` in parts, by their standing.
///
/// Where nothing but barriers orders two warps, or nothing at all two clusters, whatever races with a
/// third access races with one of two that are so far apart.
#[inline]
fn admit(records: &mut [Record], new: Record, from: &Standpoint) -> [Record; 3] {
    // Writes that are kept side by side stored the same value, and any two make the point.
    let is_write = new.kind == Kind::Write;
    let (mut near, mut far) = (0, 0);
    for old in records.iter_mut().filter(|old| old.bytes & new.bytes != 0 && old.kind == new.kind) {
        let bytes = old.bytes & new.bytes;
        if new.is_in_background() {
            let is_repeat = (old.site, old.pattern()) == (new.site, new.pattern());
            if is_repeat && new.standing == Standing::Queued {
                old.bytes &= !bytes;
            }
            continue;
        }
        if new.kind == Kind::Observer || old.is_in_background() {
            continue;
        }
        if old.pattern() == new.pattern() || from.follows(old, &new, bytes) {
            old.bytes &= !bytes;
        } else {
            let ends @ [low, high] = old.ends(bytes);
            let is_far = high.block() < from.cluster.start || low.block() >= from.cluster.end;
            let is_other_warp = high < from.warp || low.with_lane(0) > from.warp;
            if is_far && (is_write || !from.may_order_clusters) {
                far |= bytes;
            } else if is_other_warp && from.holds_block(ends) && (is_write || !from.may_order_warps)
            {
                near |= bytes;
            }
        }
    }
    let part = |bytes, standing| {
        let mut part = new;
        (part.bytes, part.standing) = (bytes, standing);
        part
    };
    [
        part(new.bytes & !(near | far), new.standing),
        part(near & !far, Standing::SecondWarp),
        part(far, Standing::SecondCluster),
    ]
}
