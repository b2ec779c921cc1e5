//! When work in the background is over, and whether its proxy could see what it needs.
//!
//! Its accesses are made at once, and recorded with the time at which they were asked for. Whoever is
//! ordered after a wait that covers them is ordered after them.

use super::history::{Asker, History};
use super::knowledge::{Fact, Known, Moment};
use crate::program::Pc;
use crate::register::{Mask, lanes};
use crate::thread::ThreadId;
use crate::warp::Team;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Proxy, ProxyFence, Queue};

/// How many warps work on a product together.
pub(crate) const WARPGROUP: usize = 4;

/// What each block has had in the background.
#[derive(Default)]
pub(crate) struct Background(FxHashMap<u64, Work>);

#[derive(Default)]
struct Work {
    logs: FxHashMap<(ThreadId, Queue), Log>,
    /// In order of time.
    fences: Vec<(ProxyFence, Fact, Known)>,
}

/// One thread's work in one queue. For products, lane 0 stands for its warp.
#[derive(Default)]
struct Log {
    groups: Vec<Group>,
    /// When its latest piece began, and where.
    began: u32,
    site: Pc,
    signals: Vec<Signal>,
}

/// The work from before `closed`, and when the thread saw its reads and then its writes end, or zero.
struct Group {
    closed: u32,
    ended: [u32; 2],
}

/// The work between two times ends at a phase of an mbarrier.
struct Signal {
    from: u32,
    to: u32,
    phase: Moment,
}

impl Log {
    /// The number of the group that holds the work of this time.
    fn group_at(&self, time: u32) -> usize {
        self.groups.partition_point(|group| group.closed <= time)
    }

    fn ended(&self, group: usize, writes: bool) -> Option<u32> {
        self.groups
            .get(group)
            .map(|group| group.ended[usize::from(writes)])
            .filter(|&time| time != 0)
    }
}

fn owners(team: Team, queue: Queue) -> impl Iterator<Item = ThreadId> {
    lanes(if queue == Queue::Products { 1 } else { team.lanes })
        .map(move |lane| team.warp.with_lane(lane))
}

impl Background {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    fn log(&mut self, thread: ThreadId, queue: Queue) -> &mut Log {
        self.0.entry(thread.block()).or_default().logs.entry((thread, queue)).or_default()
    }

    fn find(&self, thread: ThreadId, queue: Queue) -> Option<&Log> {
        self.0.get(&thread.block())?.logs.get(&(thread, queue))
    }

    pub fn begin(&mut self, team: Team, queue: Queue, now: u32, site: Pc) {
        for thread in owners(team, queue) {
            let log = self.log(thread, queue);
            (log.began, log.site) = (now, site);
        }
    }

    /// A thread of the block with a bulk store that may still be reading, and that store's step.
    pub fn unfinished_store(&self, block: u64) -> Option<(ThreadId, Pc)> {
        let stores =
            self.0.get(&block)?.logs.iter().filter(|((_, queue), _)| *queue == Queue::BulkStores);
        let unfinished = stores.filter(|(_, log)| {
            log.began != 0 && log.ended(log.group_at(log.began), false).is_none()
        });
        unfinished.map(|(&(thread, _), log)| (thread, log.site)).min()
    }

    pub fn commit(&mut self, team: Team, queue: Queue, now: u32) {
        for thread in owners(team, queue) {
            self.log(thread, queue).groups.push(Group { closed: now, ended: [0; 2] });
        }
    }

    /// How many groups a thread has closed.
    pub fn committed(&self, thread: ThreadId, queue: Queue) -> usize {
        self.find(thread, queue).map_or(0, |log| log.groups.len())
    }

    pub fn wait(&mut self, team: Team, queue: Queue, pending: usize, reads_only: bool, now: u32) {
        for thread in owners(team, queue) {
            let groups = &mut self.log(thread, queue).groups;
            for side in 0..if reads_only { 1 } else { 2 } {
                let due = groups.iter_mut().rev().skip(pending).map(|group| &mut group.ended[side]);
                due.take_while(|ended| **ended == 0).for_each(|ended| *ended = now);
            }
        }
    }

    /// Ends one group of a thread's, in whatever order.
    pub fn end_group(&mut self, thread: ThreadId, queue: Queue, group: usize, now: u32) {
        if let Some(group) = self.log(thread, queue).groups.get_mut(group) {
            group.ended = [now; 2];
        }
    }

    /// Has the thread's latest piece of work end at a phase of an mbarrier.
    pub fn signal_latest(&mut self, thread: ThreadId, phase: Moment, now: u32) {
        let began = |queue| self.find(thread, queue).map_or(0, |log| log.began);
        let is_load = began(Queue::BulkLoads) >= began(Queue::RemoteStores);
        let log = self.log(thread, if is_load { Queue::BulkLoads } else { Queue::RemoteStores });
        log.signals.push(Signal { from: log.began, to: now, phase });
    }

    /// The same for all its plain copies so far.
    pub fn signal_copies(&mut self, thread: ThreadId, phase: Moment, now: u32) {
        self.log(thread, Queue::Copies).signals.push(Signal { from: 0, to: now, phase });
    }

    /// The moments at which an access was seen to be over. To follow any one of them is enough.
    pub fn ends(
        &self,
        thread: ThreadId,
        time: u32,
        queue: Queue,
        writes: bool,
    ) -> SmallVec<[Moment; 4]> {
        let mut ends = SmallVec::new();
        let warp = thread.with_lane(0);
        let Some(log) = self.find(if queue == Queue::Products { warp } else { thread }, queue)
        else {
            return ends;
        };
        let group = log.group_at(time);
        if queue == Queue::Products {
            let first = thread.warp() / WARPGROUP * WARPGROUP;
            for warp in (first..first + WARPGROUP).map(|index| ThreadId::new(thread.block(), index))
            {
                let ended = self.find(warp, queue).and_then(|log| log.ended(group, writes));
                ends.extend(ended.map(|time| Moment { warp, lanes: Mask::MAX, time }));
            }
            return ends;
        }
        ends.extend(log.ended(group, writes).map(|time| Moment {
            warp,
            lanes: 1 << thread.lane(),
            time,
        }));
        let later = &log.signals[log.signals.partition_point(|signal| signal.to <= time)..];
        // A copy is covered by every later signal, but a thread hardly waits for only the last of many.
        let covering = later.iter().take_while(|signal| signal.from <= time);
        ends.extend(covering.take(8).map(|signal| signal.phase));
        ends
    }

    pub fn fence(&mut self, fence: ProxyFence, (fact, known): (Fact, Known)) {
        self.0.entry(fact.warp.block()).or_default().fences.push((fence, fact, known));
    }

    /// Whether a fence for this proxy lies between a write and the asker's access.
    pub fn is_fenced(
        &self,
        history: &mut History,
        write: Moment,
        proxy: Proxy,
        asker: Asker,
    ) -> bool {
        let serves = |fence| match (fence, proxy) {
            (ProxyFence::Async { shared, global }, Proxy::Async) => {
                if asker.is_shared {
                    shared
                } else {
                    global
                }
            }
            (ProxyFence::AcquireTensorMap(_), Proxy::TensorMap) => true,
            _ => false,
        };
        let fences_of = |block| self.0.get(&block).map_or(&[][..], |work| &work.fences);
        let theirs = fences_of(write.warp.block());
        let theirs = &theirs[theirs.partition_point(|(_, fact, _)| fact.time <= write.time)..];
        let ours = if write.warp.block() == asker.thread.block() {
            &[]
        } else {
            fences_of(asker.thread.block())
        };
        let mut candidates =
            theirs.iter().chain(ours.iter().rev()).filter(|(fence, ..)| serves(*fence));
        candidates.any(|&(_, fact @ Fact { warp, lanes, time, .. }, known)| {
            let follows =
                (fact.covers(write) | history.graph.covers(known, write)) & write.lanes != 0;
            follows && history.precedes(Moment { warp, lanes, time }, asker) & lanes != 0
        })
    }
}
