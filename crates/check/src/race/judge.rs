//! Holds one access against the records of the lines that it touches.

use super::background::Background;
use super::history::{Asker, History};
use super::kind::{Kind, Kinds};
use super::knowledge::Moment;
use super::line::{Line, Standpoint};
use super::record::{Bytes, Record, first_byte};
use super::relay::{Party, Relay};
use crate::program::{Pc, Program};
use crate::register::{Mask, first, lanes};
use crate::thread::ThreadId;
use warpsmith_ir::{Proxy, Queue, Scope};

/// What is wrong with an access, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Clash {
    SameValue,
    /// A write, in order, after a read that took the memory to be constant.
    WriteAfterConstant,
    ConstantAfterWrite,
    NoProxyFence,
    NarrowScope,
    Unordered,
}

#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub clash: Clash,
    /// The lane of the later access.
    pub lane: usize,
    pub earlier: Record,
    pub thread: ThreadId,
}

pub(super) struct Judge<'a> {
    pub program: &'a Program,
    pub history: &'a mut History,
    pub background: &'a Background,
    pub relay: Option<&'a mut Relay>,
    pub from: Standpoint,
    pub asker: Asker,
    pub proxy: Option<Proxy>,
    /// The lanes that wrote what was there already.
    pub same: Mask,
    /// The worst for each lane.
    pub conflicts: Vec<Conflict>,
    /// Set if another order of the threads might have given a race.
    pub relied_on_order: bool,
    /// Set if two clusters have passed a value through an atomic.
    pub met_cluster: bool,
    /// How many records the lines have gained.
    pub growth: isize,
}

impl Judge<'_> {
    /// With `observes`, the threads learn the value that the access reads or leaves.
    #[inline]
    pub fn visit(&mut self, line: &mut Line, new: Record, observes: bool) {
        let mut equal = 0;
        line.visit(new.kind.rivals(), new.bytes, |old| {
            let bytes = old.bytes & new.bytes;
            if !self.is_plainly_ordered(old, &new, bytes) {
                equal |= self.compare(line, old, &new, bytes);
            }
        });
        if new.kind.is_strong() && !self.met_cluster && !self.asker.is_shared {
            self.look_for_other_clusters(line, &new, observes);
        }
        if let Some(kinds) = new.kind.replaces() {
            // A write of the same value must not hide the first from a third.
            line.forget(kinds, new.bytes & !equal);
        }
        if Kinds::STRONG_WRITES.has(new.kind) || new.kind == Kind::Observer {
            line.forget_looks_before(&new);
        }
        self.growth += line.add(new, &self.from);
        if observes && new.kind != Kind::Observer {
            let mut note = new;
            note.kind = Kind::Observer;
            self.growth += line.add(note, &self.from);
        }
    }

    #[inline]
    fn is_plainly_ordered(&self, old: &Record, new: &Record, bytes: Bytes) -> bool {
        let is_special = self.proxy.is_some() && old.kind.writes()
            || self.asker.is_impersonal
            || [old.kind, new.kind].contains(&Kind::ConstantRead);
        !is_special && self.from.follows(old, new, bytes)
    }

    fn look_for_other_clusters(&mut self, line: &Line, new: &Record, observes: bool) {
        let mut look = |kinds| {
            line.visit(kinds, new.bytes, |old| {
                let ends = old.ends(old.bytes & new.bytes);
                self.met_cluster |=
                    ends.iter().any(|end| !self.from.cluster.contains(&end.block()));
            });
        };
        if new.kind.writes() {
            look(Kinds::OBSERVERS);
        }
        if observes || new.kind.writes() && new.kind != Kind::Tally {
            look(Kinds::STRONG_WRITES);
        }
    }

    /// Goes through the pairs of threads. Gives the bytes that were written again with the same value.
    #[inline(never)]
    fn compare(&mut self, line: &Line, old: &Record, new: &Record, mut bytes: Bytes) -> Bytes {
        let mut equal = 0;
        while bytes != 0 {
            let byte = first_byte(bytes);
            let (warp, earlier, theirs) = old.threads_at(byte);
            let (_, later, ours) = new.threads_at(byte);
            let element = bytes & theirs & ours;
            bytes &= !element;
            let are_alike =
                warp != self.from.warp && self.history.is_uniform(self.asker.slot, self.from.warp);
            for lane in lanes(later) {
                self.asker.thread = self.from.warp.with_lane(lane);
                let moment = Moment { warp, lanes: earlier, time: old.time };
                match self.clash(line, old, new, moment, element) {
                    Some((clash, thread)) => {
                        if clash == Clash::SameValue {
                            equal |= element;
                        }
                        self.note(Conflict { clash, lane, earlier: *old, thread });
                    }
                    None if are_alike && !self.relied_on_order => break,
                    None => {}
                }
            }
        }
        equal
    }

    /// What is wrong between the asker and the earlier lanes, and one lane that shows it.
    fn clash(
        &mut self,
        line: &Line,
        old: &Record,
        new: &Record,
        moment: Moment,
        bytes: Bytes,
    ) -> Option<(Clash, ThreadId)> {
        let clash = self.needs_order(old, new, moment.warp)?;
        let thread = |lanes| moment.warp.with_lane(first(lanes));
        let mut unordered = self.unordered_lanes(old, moment);
        let is_plain_read = old.kind == Kind::Read && !old.is_in_background();
        if unordered != 0 && is_plain_read && self.program.kernel.lanes_may_part {
            unordered &= !self.history.exchanged_since(moment, self.asker);
        }

        if unordered != 0 {
            let is_excused = match old.kind {
                _ if old.is_in_background() => false,
                Kind::Read | Kind::ConstantRead => self.has_looked_back(moment),
                kind => {
                    Kinds::STRONG_WRITES.has(kind)
                        && self.has_observed(line, bytes, (moment.warp, old.site))
                }
            };
            self.relied_on_order |= is_excused;
            return (!is_excused).then(|| (clash, thread(unordered)));
        }

        let clash = match (old.kind, new.kind, self.proxy) {
            (Kind::ConstantRead, ..) => Clash::WriteAfterConstant,
            (_, Kind::ConstantRead, _) => Clash::ConstantAfterWrite,
            (.., Some(proxy)) if self.needs_fence(old, moment, proxy) => Clash::NoProxyFence,
            _ => return None,
        };
        Some((clash, thread(moment.lanes)))
    }

    /// What it would be if nothing ordered the two.
    fn needs_order(&self, old: &Record, new: &Record, warp: ThreadId) -> Option<Clash> {
        let size = |site: Pc| self.program.step(site).bytes_moved();
        let is_flag = |write: &Record, read: &Record| {
            self.program.step(read.site).polls && !self.program.step(write.site).stores_result
        };
        let is_same = self.same >> self.asker.thread.lane() & 1 != 0;
        match (old.kind, new.kind) {
            (Kind::Guess, _) if size(new.site) < size(old.site) => None,
            (_, Kind::Guess) if size(old.site) < size(new.site) => None,
            (one, other) if one.is_volatile() && other.is_volatile() && warp == self.from.warp => {
                None
            }
            (Kind::Write | Kind::VolatileWrite, Kind::Write | Kind::VolatileWrite) if is_same => {
                Some(Clash::SameValue)
            }
            (Kind::VolatileWrite, Kind::VolatileRead) if is_flag(old, new) => None,
            (Kind::VolatileRead, Kind::VolatileWrite) if is_flag(new, old) => None,
            (Kind::VolatileWrite, Kind::NarrowWrite) if self.program.step(new.site).polls => None,
            (Kind::NarrowWrite, Kind::VolatileWrite) if self.program.step(old.site).polls => None,
            (one, other)
                if [one, other].iter().any(|kind| !kind.is_strong() || kind.is_volatile()) =>
            {
                Some(Clash::Unordered)
            }
            _ => {
                let holds = |record: &Record| match self.program.step(record.site).scope() {
                    _ if !record.kind.is_narrow() => true,
                    Some(Scope::Block) => warp.block() == self.from.warp.block(),
                    _ => self.from.cluster.contains(&warp.block()),
                };
                (!holds(old) || !holds(new)).then_some(Clash::NarrowScope)
            }
        }
    }

    /// None, or at least one of those lanes whose access the asker does not follow.
    fn unordered_lanes(&mut self, old: &Record, mut moment: Moment) -> Mask {
        let queue = self.program.step(old.site).queue.filter(|_| old.is_in_background());
        while moment.lanes != 0 {
            let known = match queue {
                None => self.follows(moment),
                Some(queue) => self.follows_end(old, moment, queue),
            };
            if known & moment.lanes == 0 {
                break;
            }
            moment.lanes &= !known;
        }
        moment.lanes
    }

    fn follows(&mut self, moment: Moment) -> Mask {
        let known = self.history.precedes(moment, self.asker);
        if known != 0 && !self.relied_on_order && self.program.traits.has_ordered_atomics {
            let is_ours = moment.warp.block() == self.from.warp.block();
            self.relied_on_order =
                moment.warp != self.from.warp && !(is_ours && moment.time < self.from.barrier);
        }
        known
    }

    /// The first of the moment's lanes, or all for a product, if their work in the background is over.
    fn follows_end(&mut self, old: &Record, moment: Moment, queue: Queue) -> Mask {
        let thread = moment.warp.with_lane(first(moment.lanes));
        let ends = self.background.ends(thread, old.time, queue, old.kind.writes());
        // The whole block waits for its copies at once.
        let is_ours = queue == Queue::BlockCopies && thread.block() == self.from.warp.block();
        let asker = Asker { is_impersonal: false, ..self.asker };
        match ends.iter().any(|&end| is_ours || self.history.precedes(end, asker) & end.lanes != 0)
        {
            true if queue == Queue::Products => Mask::MAX,
            true => 1 << thread.lane(),
            false => 0,
        }
    }

    fn has_looked_back(&mut self, read: Moment) -> bool {
        let party =
            Party { slot: self.asker.slot, warp: self.from.warp, barrier: self.from.barrier };
        self.relay.as_mut().is_some_and(|relay| relay.follows_read(party, read))
    }

    fn has_observed(&mut self, line: &Line, bytes: Bytes, (writer, site): (ThreadId, Pc)) -> bool {
        let mut has_observed = false;
        let asker = Asker { is_strong: false, ..self.asker };
        line.visit(Kinds::OBSERVERS, bytes, |observer| {
            if !has_observed {
                let (warp, lanes, _) = observer.threads_at(first_byte(observer.bytes & bytes));
                let moment = Moment { warp, lanes, time: observer.time };
                // The other order of warps shows whether it was luck to see the write, but not within one warp.
                let is_meant = observer.site == site || self.program.step(observer.site).waits;
                let may_be_luck = warp == writer && warp == self.from.warp && !is_meant;
                has_observed = !may_be_luck && self.history.precedes(moment, asker) & lanes != 0;
            }
        });
        has_observed
    }

    fn needs_fence(&mut self, old: &Record, moment: Moment, proxy: Proxy) -> bool {
        let writers = self.program.step(old.site).queue.and_then(Queue::proxy);
        old.kind.writes()
            && writers != Some(proxy)
            && !self.background.is_fenced(self.history, moment, proxy, self.asker)
    }

    #[cold]
    fn note(&mut self, conflict: Conflict) {
        match self.conflicts.iter_mut().find(|known| known.lane == conflict.lane) {
            Some(known) if known.clash < conflict.clash => *known = conflict,
            Some(_) => {}
            None => self.conflicts.push(conflict),
        }
    }
}
