//! Happens-before: which earlier accesses each thread of the running block is ordered after.
//!
//! A block has one logical time, which ticks at each barrier and release. Barriers need only the
//! time of the latest. Vector clocks come in only for kernels that acquire and release.

use super::clock::Clock;
use crate::program::Pc;
use crate::register::{LANES, Mask, lanes};
use rustc_hash::FxHashMap;
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{Order, Ordering, Scope};

const THREAD_BITS: u32 = MAX_BLOCK_THREADS.ilog2();

/// The time of a copy that has not been waited for, which nothing is ordered after.
pub(super) const IN_FLIGHT: u32 = u32::MAX;

/// Who made an access, where and when. The default, at time 0, stands for no access.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Stamp {
    pub block: u32,
    pub time: u32,
    site_and_thread: u32,
}

impl Stamp {
    #[inline]
    pub fn is_none(self) -> bool {
        self.time == 0
    }

    #[inline]
    pub fn thread(self) -> u32 {
        self.site_and_thread % MAX_BLOCK_THREADS
    }

    pub fn site(self) -> Pc {
        self.site_and_thread >> THREAD_BITS
    }

    pub fn at(self, time: u32) -> Self {
        Self { time, ..self }
    }
}

/// Threads that a clock can speak for with one key.
#[derive(Clone, Copy)]
enum Group {
    Thread(u32),
    Warp(u32),
    Block,
}

impl Group {
    fn key(self, block: u32) -> u64 {
        let member = match self {
            Self::Thread(thread) => thread,
            Self::Warp(warp) => MAX_BLOCK_THREADS + warp,
            Self::Block => 2 * MAX_BLOCK_THREADS,
        };
        u64::from(block) << (THREAD_BITS + 2) | u64::from(member)
    }
}

/// What is on offer to the threads of this block, and to all threads.
#[derive(Clone, Default)]
struct Offer {
    to_block: Clock,
    to_device: Clock,
}

#[derive(Clone, Default)]
struct Knowledge {
    acquired: Clock,
    /// What relaxed reads have seen. The next fence acquires it.
    seen: Offer,
    /// What the last fence released. Relaxed writes pass it on.
    fenced: Offer,
}

/// What a place in memory passes from its release sequence to those that read it.
#[derive(Default)]
struct Released {
    clock: Clock,
    last_writer: (u32, u32),
    /// Whether it holds anything that was not offered to the whole device too.
    is_narrow: bool,
}

#[derive(Default)]
struct WarpBarriers {
    /// The time of the last barrier of all the lanes.
    whole: u32,
    /// For each lane, the time up to which it is ordered after each other; empty until a barrier
    /// of only some lanes.
    partial: Vec<[u32; LANES]>,
}

#[derive(Default)]
pub(super) struct History {
    block: u32,
    pub now: u32,
    /// The time of the last barrier of the block.
    barrier: u32,
    /// Whether anything but the barriers of the block may order its threads.
    has_fine_order: bool,
    /// The warp width is `1 << warp_shift`.
    warp_shift: u32,
    warps: Vec<WarpBarriers>,
    /// Empty for a kernel that never acquires or releases.
    threads: Vec<Knowledge>,
    released_to_block: FxHashMap<u64, Released>,
    released_to_device: FxHashMap<u64, Released>,
}

fn acquires(order: Order) -> bool {
    matches!(order, Order::Acquire | Order::AcqRel | Order::SeqCst)
}

fn releases(order: Order) -> bool {
    matches!(order, Order::Release | Order::AcqRel | Order::SeqCst)
}

impl History {
    pub fn new(threads: u32, warp_width: u32, synchronises: bool) -> Self {
        Self {
            warp_shift: warp_width.ilog2(),
            warps: (0..threads.div_ceil(warp_width)).map(|_| WarpBarriers::default()).collect(),
            threads: vec![Knowledge::default(); if synchronises { threads as usize } else { 0 }],
            ..Self::default()
        }
    }

    pub fn start_block(&mut self, block: u32) {
        (self.block, self.now, self.barrier) = (block, 1, 0);
        self.has_fine_order = !self.threads.is_empty();
        self.warps.fill_with(WarpBarriers::default);
        self.threads.fill_with(Knowledge::default);
        self.released_to_block.clear();
    }

    #[inline]
    pub fn stamp(&self, thread: u32, site: Pc) -> Stamp {
        Stamp { block: self.block, time: self.now, site_and_thread: site << THREAD_BITS | thread }
    }

    #[inline]
    fn warp_and_lane(&self, thread: u32) -> (u32, usize) {
        (thread >> self.warp_shift, (thread & !(u32::MAX << self.warp_shift)) as usize)
    }

    /// 0 for one thread, 1 for lanes of a warp, 2 for warps of a block, and 3 for two blocks.
    #[inline]
    pub fn distance(&self, a: Stamp, b: Stamp) -> u8 {
        let differing = a.thread() ^ b.thread();
        match a.block == b.block {
            true => u8::from(differing != 0) + u8::from(differing >> self.warp_shift != 0),
            false => 3,
        }
    }

    /// Whether an access happens before what a thread of this block does now.
    #[inline(always)]
    pub fn precedes(&self, earlier: Stamp, thread: u32) -> bool {
        if earlier.block == self.block {
            if earlier.time < self.barrier {
                return true;
            }
            if earlier.thread() == thread {
                return earlier.time != IN_FLIGHT;
            }
        }
        self.has_fine_order && self.precedes_finely(earlier, thread)
    }

    fn precedes_finely(&self, earlier: Stamp, thread: u32) -> bool {
        let ((warp, lane), (own_warp, own_lane)) =
            (self.warp_and_lane(earlier.thread()), self.warp_and_lane(thread));
        let barriers = &self.warps[warp as usize];
        let partial = || barriers.partial.get(own_lane).map_or(0, |times| times[lane]);
        if earlier.block == self.block
            && warp == own_warp
            && earlier.time < barriers.whole.max(partial())
        {
            return true;
        }
        self.threads.get(thread as usize).is_some_and(|Knowledge { acquired, .. }| {
            let groups = [Group::Block, Group::Thread(earlier.thread()), Group::Warp(warp)];
            let covers = |group: Group| earlier.time < acquired.time(group.key(earlier.block));
            !acquired.is_empty() && groups.into_iter().any(covers)
        })
    }

    fn tick(&mut self) -> u32 {
        self.now = (self.now + 1).min(IN_FLIGHT - 1);
        self.now
    }

    pub fn block_barrier(&mut self) {
        self.barrier = self.tick();
        self.pool(0..self.threads.len());
    }

    /// `arrived` holds the lanes that take part, and those that have ended or do not exist.
    pub fn warp_barrier(&mut self, first_thread: u32, arrived: Mask) {
        let now = self.tick();
        self.has_fine_order = true;
        let barriers = &mut self.warps[(first_thread >> self.warp_shift) as usize];
        if arrived == Mask::MAX {
            barriers.whole = now;
            barriers.partial.clear();
        } else {
            barriers.partial.resize(LANES, [0; LANES]);
            let mut times = [0; LANES];
            for lane in lanes(arrived) {
                let known = &barriers.partial[lane];
                times = std::array::from_fn(|other| times[other].max(known[other]));
                times[lane] = now;
            }
            lanes(arrived).for_each(|lane| barriers.partial[lane] = times);
        }
        let end = self.threads.len().min(first_thread as usize + (1 << self.warp_shift));
        let members = (first_thread as usize..end).enumerate();
        self.pool(members.filter(|(lane, _)| arrived >> lane & 1 != 0).map(|(_, thread)| thread));
    }

    /// Threads that meet at a barrier learn all that any of them knew. A fence on one side of the
    /// barrier then serves an atomic on the other, whichever thread makes it.
    fn pool(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        let mut all = Knowledge::default();
        for Knowledge { acquired, seen, fenced } in threads.clone().map(|at| &self.threads[at]) {
            all.acquired.join(acquired);
            for (total, offer) in [(&mut all.seen, seen), (&mut all.fenced, fenced)] {
                total.to_block.join(&offer.to_block);
                total.to_device.join(&offer.to_device);
            }
        }
        threads.for_each(|thread| self.threads[thread] = all.clone());
    }

    /// All that happens before this moment of a thread, on offer as far as the scope reaches.
    fn release(&mut self, thread: u32, scope: Scope, offer: &mut Offer) {
        let now = self.tick();
        let (warp, lane) = self.warp_and_lane(thread);
        let barriers = &self.warps[warp as usize];
        let mut own = Clock::default();
        own.raise(Group::Block.key(self.block), self.barrier);
        own.raise(Group::Warp(warp).key(self.block), barriers.whole);
        own.raise(Group::Thread(thread).key(self.block), now);
        let partial = barriers.partial.get(lane).into_iter().flatten();
        for (other, &time) in (thread - lane as u32..).zip(partial).take(1 << self.warp_shift) {
            own.raise(Group::Thread(other).key(self.block), time);
        }
        own.join(&self.threads[thread as usize].acquired);
        if scope > Scope::Block {
            offer.to_device = own.clone();
        }
        offer.to_block = own;
    }

    pub fn fence(&mut self, thread: u32, Ordering { order, scope }: Ordering) {
        let Some(knowledge) = self.threads.get_mut(thread as usize) else { return };
        if acquires(order) {
            knowledge.acquired.join(&std::mem::take(&mut knowledge.seen.to_block));
            if scope > Scope::Block {
                knowledge.acquired.join(&std::mem::take(&mut knowledge.seen.to_device));
            }
        }
        if releases(order) {
            let mut fenced = std::mem::take(&mut knowledge.fenced);
            self.release(thread, scope, &mut fenced);
            self.threads[thread as usize].fenced = fenced;
        }
    }

    #[inline]
    pub fn atomic_read(&mut self, thread: u32, address: u64, Ordering { order, scope }: Ordering) {
        let Some(Knowledge { acquired, seen, .. }) = self.threads.get_mut(thread as usize) else {
            return;
        };
        let near = (&self.released_to_block, &mut seen.to_block);
        let far = (scope > Scope::Block).then_some((&self.released_to_device, &mut seen.to_device));
        for (released, seen) in std::iter::once(near).chain(far) {
            if let Some(Released { clock, .. }) = released.get(&address) {
                if acquires(order) { &mut *acquired } else { seen }.join(clock);
            }
        }
    }

    /// An update continues the release sequence. A store by another thread starts a new one.
    #[inline]
    pub fn atomic_write(&mut self, thread: u32, address: u64, ordering: Ordering, updates: bool) {
        let Some(knowledge) = self.threads.get(thread as usize) else { return };
        let mut offer = knowledge.fenced.clone();
        if releases(ordering.order) {
            self.release(thread, ordering.scope, &mut offer);
        }
        if ordering.scope == Scope::Block {
            offer.to_device = Clock::default();
        }
        let writer = (self.block, thread);
        let add = |released: &mut Released, clock: &Clock| {
            if updates || released.last_writer == writer {
                released.clock.join(clock);
            } else {
                released.clock = clock.clone();
            }
            released.last_writer = writer;
        };
        if let Some(near) = entry_for(&mut self.released_to_block, address, &offer.to_block) {
            add(near, &offer.to_block);
            near.is_narrow |= !offer.to_block.is(&offer.to_device);
            // The device's clock then shares the block's nodes, and a thread that learns both joins
            // them in a few steps, not one for each thread.
            if !near.is_narrow {
                offer.to_device = near.clock.clone();
            }
        }
        if let Some(far) = entry_for(&mut self.released_to_device, address, &offer.to_device) {
            add(far, &offer.to_device);
        }
    }
}

/// A place gets no entry until something is released there.
fn entry_for<'a>(
    places: &'a mut FxHashMap<u64, Released>,
    address: u64,
    offered: &Clock,
) -> Option<&'a mut Released> {
    if offered.is_empty() {
        places.get_mut(&address)
    } else {
        Some(places.entry(address).or_default())
    }
}
