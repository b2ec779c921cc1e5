//! Happens-before: which earlier accesses each resident thread is ordered after.
//!
//! A block has one logical time, which ticks at each barrier and release. Barriers need only the time of
//! the latest. Knowledge comes in only for kernels that have other ways to order threads.

use super::knowledge::{Fact, Graph, Known, Moment};
use super::sequences::Sequences;
use crate::program::Traits;
use crate::register::{LANES, Mask, first, lanes};
use crate::thread::ThreadId;
use crate::warp::Team;

use smallvec::SmallVec;
use std::ops::Range;
use warpsmith_ir::{Order, Ordering, Scope};

/// The scopes that differ to one launch, narrowest first.
const LEVELS: [Scope; 3] = [Scope::Block, Scope::Cluster, Scope::Device];

#[derive(Clone, Copy, Default, PartialEq)]
struct Knowledge {
    acquired: Known,
    /// For each level, what relaxed reads have seen. The next fence that is wide enough acquires it.
    seen: [Known; 3],
    /// For each level, what the last fence released. Relaxed writes pass it on.
    fenced: [Known; 3],
    /// Whether each of those is a fact of all the lanes that fenced together, of which only this one counts.
    is_joint: [bool; 3],
}

#[derive(Default)]
struct WarpBarriers {
    /// The time of the last barrier of all the lanes.
    whole: u32,
    /// For each lane, the time up to which it is ordered after each other; empty until a barrier
    /// of only some lanes.
    partial: Vec<[u32; LANES]>,
    /// The time and the members of the last shuffle or vote of all the lanes, and of the last of fewer.
    exchanges: [(u32, Mask); 2],
    /// Whether its lanes may know different things.
    is_mixed: bool,
}

#[derive(Default)]
struct Timeline {
    block: u64,
    now: u32,
    /// The times of the last barriers that ordered global memory, and shared memory.
    barriers: [u32; 2],
    /// Whether any of its warps' barriers has named each kind of memory, and whether any of its acquires has.
    warp_flags: [bool; 2],
    fence_flags: [bool; 2],
    warps: Vec<WarpBarriers>,
    /// By [`ThreadId::index`]. It is empty for a kernel that has only barriers.
    threads: Vec<Knowledge>,
    /// Whether its warps may know different things.
    is_mixed: bool,
}

pub(crate) struct History {
    /// One for each place that a resident block can have.
    timelines: Vec<Timeline>,
    pub graph: Graph,
    released: Sequences,
    /// The levels at which the kernel acquires or releases.
    levels: SmallVec<[usize; 3]>,
    cluster_blocks: u64,
    has_knowledge: bool,
    has_flags: bool,
}

/// A thread that is about to touch memory, and what it may count on.
#[derive(Clone, Copy)]
pub(crate) struct Asker {
    pub slot: usize,
    pub thread: ThreadId,
    pub is_shared: bool,
    /// A strong access goes to memory itself, so it follows what its thread has seen released, with no fence.
    pub is_strong: bool,
    /// The access is the whole block's, so the thread's own order is no help.
    pub is_impersonal: bool,
}

fn acquires(order: Order) -> bool {
    matches!(order, Order::Acquire | Order::AcqRel | Order::SeqCst)
}

fn releases(order: Order) -> bool {
    matches!(order, Order::Release | Order::AcqRel | Order::SeqCst)
}

impl Knowledge {
    /// Where it puts what a read with this order finds released.
    fn receiver(&mut self, level: usize, order: Order) -> &mut Known {
        if acquires(order) { &mut self.acquired } else { &mut self.seen[level] }
    }
}

impl Timeline {
    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    fn knowledge(&mut self, thread: ThreadId) -> &mut Knowledge {
        self.is_mixed = true;
        self.warps[thread.warp()].is_mixed = true;
        &mut self.threads[thread.index()]
    }

    /// Those of these lanes that know just what the first does.
    fn alike(&self, warp: ThreadId, among: Mask) -> Mask {
        let leader = first(among);
        if !self.warps[warp.warp()].partial.is_empty() {
            return 1 << leader;
        }
        let of = |lane: usize| self.threads[warp.index() + lane].acquired;
        lanes(among).filter(|&lane| of(lane) == of(leader)).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// All that some [`alike`](Self::alike) lanes have done before this time, and all that they know.
    fn past(&self, graph: &mut Graph, warp: ThreadId, group: Mask) -> Known {
        let barriers = &self.warps[warp.warp()];
        let mut known = self.threads[warp.index() + first(group)].acquired;
        if let Some(times) = barriers.partial.get(first(group)) {
            let mut left = Mask::MAX;
            while left != 0 {
                let time = times[first(left)];
                let same = lanes(left)
                    .filter(|&lane| times[lane] == time)
                    .fold(0, |mask, lane| mask | 1 << lane);
                left &= !same;
                if time != 0 {
                    known =
                        graph.with_fact(known, Fact { warp, lanes: same, time, ..Fact::default() });
                }
            }
        }
        graph.with_fact(known, self.fact(warp, group))
    }

    fn fact(&self, warp: ThreadId, lanes: Mask) -> Fact {
        let warp_time = self.warps[warp.warp()].whole;
        Fact { warp, lanes, time: self.now, warp_time, block_time: self.barriers[0] }
    }

    /// Threads that meet at a barrier learn all that any of them knew. A fence on one side of the
    /// barrier then serves an atomic on the other, whichever thread makes it.
    fn pool(&mut self, graph: &mut Graph, threads: impl Iterator<Item = usize> + Clone) {
        let (mut all, mut last) = (Knowledge::default(), Knowledge::default());
        for knowledge in threads.clone().map(|index| self.threads[index]) {
            if knowledge != last {
                all.acquired = graph.join(all.acquired, knowledge.acquired);
                for level in 0..LEVELS.len() {
                    all.seen[level] = graph.join(all.seen[level], knowledge.seen[level]);
                    all.fenced[level] = graph.join(all.fenced[level], knowledge.fenced[level]);
                }
                last = knowledge;
            }
        }
        threads.for_each(|index| self.threads[index] = all);
    }
}

impl History {
    pub fn new(traits: &Traits, cluster_blocks: u64) -> Self {
        let is_used = |&level: &usize| traits.scopes.contains(&LEVELS[level]);
        Self {
            timelines: Vec::new(),
            graph: Graph::default(),
            released: Sequences::default(),
            levels: (0..LEVELS.len()).filter(is_used).collect(),
            cluster_blocks,
            has_knowledge: traits.may_order_warps,
            has_flags: traits.has_flags,
        }
    }

    /// Forgets all that was released, which no block to come can acquire.
    pub fn forget(&mut self) {
        self.graph.clear();
        self.released.clear();
    }

    pub fn bytes(&self) -> usize {
        self.graph.bytes() + self.released.bytes()
    }

    pub fn start_block(&mut self, slot: usize, block: u64, warps: usize) {
        if slot >= self.timelines.len() {
            self.timelines.resize_with(slot + 1, Timeline::default);
        }
        let timeline = &mut self.timelines[slot];
        (timeline.block, timeline.now, timeline.barriers) = (block, 1, [0; 2]);
        (timeline.warp_flags, timeline.fence_flags) = ([!self.has_flags; 2], [!self.has_flags; 2]);
        timeline.warps.clear();
        timeline.warps.resize_with(warps, WarpBarriers::default);
        timeline.threads.clear();
        timeline
            .threads
            .resize(if self.has_knowledge { warps * LANES } else { 0 }, Knowledge::default());
    }

    #[inline]
    pub fn now(&self, slot: usize) -> u32 {
        self.timelines[slot].now
    }

    pub fn tick(&mut self, slot: usize) -> u32 {
        self.timelines[slot].tick()
    }

    /// The times of the last barrier of the block that ordered this memory, and of the warp.
    #[inline]
    pub fn barriers(&self, slot: usize, warp: ThreadId, is_shared: bool) -> (u32, u32) {
        let timeline = &self.timelines[slot];
        let space = usize::from(is_shared);
        (
            timeline.barriers[space],
            if timeline.warp_flags[space] { timeline.warps[warp.warp()].whole } else { 0 },
        )
    }

    /// The blocks of a block's cluster.
    #[inline]
    pub fn cluster_of(&self, block: u64) -> Range<u64> {
        let start =
            if self.cluster_blocks == 1 { block } else { block - block % self.cluster_blocks };
        start..start + self.cluster_blocks
    }

    /// Lanes of the moment's warp for which it happens before the asker's access. One is of the moment's own
    /// lanes, if any can be.
    #[inline]
    pub fn precedes(&mut self, moment: Moment, asker: Asker) -> Mask {
        let timeline = &self.timelines[asker.slot];
        let (thread, space) = (asker.thread, usize::from(asker.is_shared));
        if moment.warp.block() == timeline.block && moment.time < timeline.barriers[space] {
            return Mask::MAX;
        }
        if moment.warp.is_in_warp_of(thread) && !asker.is_impersonal {
            let barriers = &timeline.warps[thread.warp()];
            let is_named = timeline.warp_flags[space];
            if is_named && moment.time < barriers.whole {
                return Mask::MAX;
            }
            let times = barriers.partial.get(thread.lane()).filter(|_| is_named);
            let has_met = |&lane: &usize| {
                lane == thread.lane() || times.is_some_and(|times| moment.time < times[lane])
            };
            if let Some(lane) = lanes(moment.lanes).find(has_met) {
                return 1 << lane;
            }
        }
        let Some(knowledge) = timeline.threads.get(thread.index()) else { return 0 };
        if !timeline.fence_flags[space] && !asker.is_strong {
            return 0;
        }
        let seen = if asker.is_strong { &knowledge.seen[..] } else { &[] };
        let sources = [knowledge.acquired].into_iter().chain(seen.iter().copied());
        sources.map(|known| self.graph.covers(known, moment)).find(|&known| known != 0).unwrap_or(0)
    }

    /// Whether all the lanes of a warp are ordered alike with other warps.
    pub fn is_uniform(&self, slot: usize, warp: ThreadId) -> bool {
        !self.timelines[slot].warps[warp.warp()].is_mixed
    }

    /// What some lanes are ordered after just now, to be asked later.
    pub fn vantage(&mut self, team: Team) -> (Fact, Known) {
        let timeline = &mut self.timelines[team.slot];
        timeline.tick();
        let leader = timeline.threads.get(team.warp.index() + first(team.lanes));
        (timeline.fact(team.warp, team.lanes), leader.map_or(Known::NOTHING, |it| it.acquired))
    }

    /// `orders` says whether it does for global memory, and for shared.
    pub fn block_barrier(&mut self, slot: usize, orders: [bool; 2]) {
        let timeline = &mut self.timelines[slot];
        let now = timeline.tick();
        for (barrier, _) in timeline.barriers.iter_mut().zip(orders).filter(|(_, orders)| *orders) {
            *barrier = now;
        }
        if std::mem::take(&mut timeline.is_mixed) {
            timeline.pool(&mut self.graph, 0..timeline.threads.len());
            timeline.warps.iter_mut().for_each(|warp| warp.is_mixed = false);
        }
    }

    /// Notes the kinds of memory that a barrier of a warp, or else a fence, is said to leave unordered.
    pub fn note_flags(&mut self, slot: usize, is_fence: bool, unordered: [bool; 2]) {
        let timeline = &mut self.timelines[slot];
        let named = if is_fence { &mut timeline.fence_flags } else { &mut timeline.warp_flags };
        *named = [0, 1].map(|space| named[space] || !unordered[space]);
    }

    /// The team has the lanes that take part, and those that have ended or do not exist.
    pub fn warp_barrier(&mut self, Team { slot, warp, lanes: arrived }: Team) {
        let timeline = &mut self.timelines[slot];
        let now = timeline.tick();
        let barriers = &mut timeline.warps[warp.warp()];
        let is_mixed = barriers.is_mixed;
        if arrived == Mask::MAX {
            (barriers.whole, barriers.is_mixed) = (now, false);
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
        if is_mixed {
            let members = (0..LANES).filter(|lane| arrived >> lane & 1 != 0);
            timeline.pool(&mut self.graph, members.map(|lane| warp.index() + lane));
        }
    }

    /// The lanes of the moment's warp with which the asker has shuffled or voted since.
    pub fn exchanged_since(&self, moment: Moment, asker: Asker) -> Mask {
        if !moment.warp.is_in_warp_of(asker.thread) || asker.is_impersonal {
            return 0;
        }
        let exchanges = self.timelines[asker.slot].warps[moment.warp.warp()].exchanges;
        let is_ours = |&(time, members): &(u32, Mask)| {
            moment.time < time && members >> asker.thread.lane() & 1 != 0
        };
        exchanges.into_iter().filter(is_ours).fold(0, |all, (_, members)| all | members)
    }

    /// A shuffle or a vote makes no write visible. But on every card the lanes' earlier reads are over by
    /// then, and one lane's acquire serves them all. Libraries count on both.
    #[inline]
    pub fn exchange(&mut self, Team { slot, warp, lanes: members }: Team) {
        let timeline = &mut self.timelines[slot];
        let now = timeline.tick();
        timeline.warps[warp.warp()].exchanges[usize::from(members != Mask::MAX)] = (now, members);
        if !timeline.warps[warp.warp()].is_mixed {
            return;
        }
        let threads = &mut timeline.threads[warp.index()..][..LANES];
        let (mut all, mut last) = (Known::NOTHING, Known::NOTHING);
        for lane in lanes(members) {
            if threads[lane].acquired != last {
                last = threads[lane].acquired;
                all = self.graph.join(all, last);
            }
        }
        lanes(members).for_each(|lane| threads[lane].acquired = all);
    }

    /// All that these lanes have done so far, and all that they know.
    pub fn release(&mut self, team: Team) -> Known {
        let timeline = &mut self.timelines[team.slot];
        timeline.tick();
        let (mut all, mut left) = (Known::NOTHING, team.lanes);
        while left != 0 {
            let group = timeline.alike(team.warp, left);
            let past = timeline.past(&mut self.graph, team.warp, group);
            all = self.graph.join(all, past);
            left &= !group;
        }
        all
    }

    /// What the last fences of these lanes released.
    pub fn fenced(&mut self, team: Team) -> Known {
        let threads = &self.timelines[team.slot].threads[team.warp.index()..];
        let fences = lanes(team.lanes).flat_map(|lane| threads[lane].fenced);
        fences.fold(Known::NOTHING, |all, fenced| self.graph.join(all, fenced))
    }

    /// With `at_once` false, it takes a fence as well.
    pub fn acquire(&mut self, team: Team, known: Known, at_once: bool) {
        let timeline = &mut self.timelines[team.slot];
        let mut last = None;
        for lane in lanes(team.lanes) {
            let knowledge = timeline.knowledge(team.warp.with_lane(lane));
            let own = if at_once { &mut knowledge.acquired } else { &mut knowledge.seen[0] };
            let joined = match last {
                Some((before, joined)) if before == *own => joined,
                _ => self.graph.join(*own, known),
            };
            last = Some((*own, joined));
            *own = joined;
        }
    }

    pub fn fence(&mut self, team: Team, Ordering { order, scope }: Ordering) {
        if order == Order::Relaxed {
            return;
        }
        let timeline = &mut self.timelines[team.slot];
        let reach = LEVELS.iter().filter(|&&level| level <= scope).count();
        for lane in lanes(if acquires(order) { team.lanes } else { 0 }) {
            let knowledge = timeline.knowledge(team.warp.with_lane(lane));
            for seen in &mut knowledge.seen[..reach] {
                knowledge.acquired = self.graph.join(knowledge.acquired, std::mem::take(seen));
            }
        }
        timeline.tick();
        let mut left = if releases(order) { team.lanes } else { 0 };
        while left != 0 {
            let group = timeline.alike(team.warp, left);
            let past = timeline.past(&mut self.graph, team.warp, group);
            for lane in lanes(group) {
                let knowledge = timeline.knowledge(team.warp.with_lane(lane));
                for &level in self.levels.iter().filter(|&&level| level < reach) {
                    (knowledge.fenced[level], knowledge.is_joint[level]) = (past, true);
                }
            }
            left &= !group;
        }
    }

    /// Whether atomics can pass anything on.
    #[inline]
    pub fn has_releases(&self) -> bool {
        !self.levels.is_empty()
    }

    /// The levels that a scope reaches, each with the block or the cluster that it is for.
    fn domains(&self, block: u64, scope: Scope) -> SmallVec<[(usize, u64); 3]> {
        let domains = [block, self.cluster_of(block).start, 0];
        let reached = self.levels.iter().filter(|&&level| LEVELS[level] <= scope);
        reached.map(|&level| (level, domains[level])).collect()
    }

    /// Each lane comes with a place, which tells its address from all others in the launch.
    pub fn atomic_reads(
        &mut self,
        slot: usize,
        warp: ThreadId,
        places: &[(usize, u64)],
        ordering: Ordering,
    ) {
        if acquires(ordering.order) {
            self.note_flags(slot, true, [false; 2]);
        }
        for domain @ (level, _) in self.domains(warp.block(), ordering.scope) {
            for &(lane, place) in places {
                if let Some(released) = self.released.get(domain, place) {
                    let own = self.timelines[slot]
                        .knowledge(warp.with_lane(lane))
                        .receiver(level, ordering.order);
                    *own = self.graph.join(*own, released.known);
                }
            }
        }
    }

    /// An update continues the release sequence, and acquires what the lanes before it have released. A store
    /// by another thread starts a new one.
    pub fn atomic_writes(
        &mut self,
        slot: usize,
        warp: ThreadId,
        places: &[(usize, u64)],
        ordering: Ordering,
        updates: bool,
    ) {
        let domains = self.domains(warp.block(), ordering.scope);
        let Self { timelines, graph, released, .. } = self;
        let (timeline, order) = (&mut timelines[slot], ordering.order);
        timeline.tick();
        for &(lane, place) in places {
            let thread = warp.with_lane(lane);
            for &domain @ (level, _) in domains.iter().filter(|_| updates) {
                if let Some(released) = released.get(domain, place) {
                    let own = timeline.knowledge(thread).receiver(level, order);
                    *own = graph.join(*own, released.known);
                }
            }
            let past = releases(order).then(|| timeline.past(graph, warp, 1 << lane));
            let knowledge = &timeline.threads[thread.index()];
            for &domain @ (level, _) in &domains {
                let offer = past.unwrap_or(knowledge.fenced[level]);
                // A place gets no entry until something is released there.
                if offer == Known::NOTHING && released.get(domain, place).is_none() {
                    continue;
                }
                let sequence = released.entry(domain, place);
                let before = if updates || sequence.last_writer == thread {
                    sequence.known
                } else {
                    Known::NOTHING
                };
                let after = match past {
                    Some(past) if updates && acquires(order) => {
                        graph.link(before, knowledge.acquired);
                        graph.link(knowledge.acquired, past);
                        past
                    }
                    None if knowledge.is_joint[level] => {
                        graph.with_fence_of_lane(before, offer, lane)
                    }
                    _ => graph.join(before, offer),
                };
                graph.link(before, after);
                (sequence.known, sequence.last_writer) = (after, thread);
            }
        }
    }
}
