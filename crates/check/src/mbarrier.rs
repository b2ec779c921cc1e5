//! Barriers in shared memory.

use crate::access::{Data, Places, Request};
use crate::execute::convert;
use crate::machine::Machine;
use crate::program::Step;
use crate::race::{Deed, Fact, Kind, Known, Moment};
use crate::register::{Mask, first, lanes, lanes_where};
use crate::thread::ThreadId;
use crate::unwritten::Sink;
use crate::warp::Warp;
use warpsmith_ir::{Access, Arrival, Class, Diagnostic, MbarrierOp, Space};

const MOST: i64 = MbarrierOp::MAX_COUNT as i64;
/// Each barrier counts its phases as the time of a block that does not exist. These are their numbers.
const FIRST_AGENT: u64 = 1 << 44;

pub(crate) struct Mbarrier {
    agent: ThreadId,
    phase: u32,
    /// The arrivals that each phase needs, those that this one lacks, and the bytes that it lacks.
    expected: i64,
    pending: i64,
    bytes: i64,
    /// What has been released into this phase, and what had been by the end of the last.
    gathering: Known,
    released: Known,
    /// Whether a barrier of the cluster has passed since it was initialised.
    is_published: bool,
}

impl Mbarrier {
    /// What its memory holds, and what an arrival gives.
    fn state(&self) -> u64 {
        let counts =
            (self.bytes as u64 & 0x1f_ffff) << 41 | (self.expected as u64 & 0xf_ffff) << 21;
        1 << 63 | counts | (self.pending as u64 & 0xf_ffff) << 1 | u64::from(self.phase & 1)
    }

    fn this_phase(&self) -> Moment {
        Moment { warp: self.agent, lanes: 1, time: self.phase }
    }
}

impl Machine<'_> {
    pub fn mbarrier(&mut self, warp: &mut Warp, step: &Step, op: MbarrierOp) {
        if op == MbarrierOp::PendingCount {
            return convert(warp, step, |state| state >> 1 & 0xf_ffff);
        }
        let active = warp.control.active;
        step.args.iter().for_each(|&arg| self.require_written(warp, arg, active, Sink::Address));
        // A wait for a barrier that is not there ends, since the fault has been reported.
        step.results.iter().for_each(|&result| warp[result].fill(1));
        let mut request =
            Request::new(warp, step.args[0], active, Access::new(Space::Shared, 8), 8, 1);
        request.writes = !matches!(op, MbarrierOp::Test { .. });
        while let Some(places) = self.find(warp, &mut request) {
            let kind = match op {
                // `cuda::pipeline` invalidates with only a vote after the other lanes' last use, so that counts as atomic.
                MbarrierOp::Init => Kind::Write,
                MbarrierOp::Test { .. } => Kind::Look,
                _ => Kind::Tally,
            };
            let mut left = places.lanes;
            while let Some(leader) = lanes(left).next() {
                let group =
                    left & lanes_where(|lane| places.offsets[lane] == places.offsets[leader]);
                left &= !group;
                // Lanes that set one barrier up together do it once.
                self.track(
                    warp,
                    &places,
                    Deed::new(kind, if kind == Kind::Write { 1 << leader } else { group }),
                );
                if let Err(fault) = self.use_mbarrier(warp, step, op, &places, group) {
                    self.report_misuse(warp, &places, leader, fault);
                }
            }
        }
    }

    /// The lanes of the group all name one barrier.
    fn use_mbarrier(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        op: MbarrierOp,
        places: &Places,
        group: Mask,
    ) -> Result<(), &'static str> {
        let leader = first(group);
        let (owner, key) = (places.object.owner, places.stored_at(leader));
        let held = self.read(warp, leader, places, None);
        let known = self.blocks[owner]
            .mbarriers
            .remove(&key)
            .filter(|it| u128::from(it.state()) == held.bits);
        let mut barrier = match (op, known) {
            (MbarrierOp::Init, _) => self.new_mbarrier(warp[step.args[1]].bits[leader] as i64)?,
            (_, None) => return Err("is used as an mbarrier, but none has been initialised there"),
            (MbarrierOp::Invalidate, _) => return Ok(()),
            (_, Some(barrier)) => barrier,
        };
        let done = match op {
            MbarrierOp::Init => Ok(()),
            MbarrierOp::Test { acquires, .. } => {
                self.note_poll(warp, step, places);
                self.test_phase(warp, step, &barrier, group, acquires);
                Ok(())
            }
            _ => self.count_at(warp, step, op, &mut barrier, group),
        };
        self.write(warp, leader, places, None, Data { bits: barrier.state().into(), unwritten: 0 });
        self.blocks[owner].mbarriers.insert(key, barrier);
        done
    }

    fn new_mbarrier(&mut self, count: i64) -> Result<Mbarrier, &'static str> {
        if !(1..=MOST).contains(&count) {
            return Err("is initialised with a count that is not between 1 and 1048575");
        }
        self.mbarriers_made += 1;
        Ok(Mbarrier {
            agent: ThreadId::new(FIRST_AGENT + self.mbarriers_made, 0),
            phase: 0,
            expected: count,
            pending: count,
            bytes: 0,
            gathering: Known::NOTHING,
            released: Known::NOTHING,
            is_published: false,
        })
    }

    fn test_phase(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        barrier: &Mbarrier,
        group: Mask,
        acquires: bool,
    ) {
        let (out, [asked]) = warp.split(step.results[0], [step.args[1]]);
        let over = group & lanes_where(|lane| (asked.bits[lane] as u32 ^ barrier.phase) & 1 != 0);
        lanes(group & !over).for_each(|lane| out.bits[lane] = 0);
        // A test whose answer decides nothing might as well have failed.
        if step.polls {
            self.races.history.acquire(warp.team_of(over), barrier.released, acquires);
        }
    }

    /// Counts each lane's arrivals and bytes.
    fn count_at(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        op: MbarrierOp,
        barrier: &mut Mbarrier,
        group: Mask,
    ) -> Result<(), &'static str> {
        let (history, background) = (&mut self.races.history, &mut self.races.background);
        let known = match op {
            MbarrierOp::Arrive(Arrival { releases: true, .. })
            | MbarrierOp::Complete { of_copy: true, .. } => history.release(warp.team_of(group)),
            MbarrierOp::Arrive(_) => history.fenced(warp.team_of(group)),
            _ => Known::NOTHING,
        };
        let now = history.tick(warp.slot);
        for lane in lanes(group) {
            let count = step.args.get(1).map_or(0, |&count| warp[count].bits[lane] as i64);
            step.results.iter().for_each(|&result| warp[result].bits[lane] = barrier.state());
            barrier.gathering = history.graph.join(barrier.gathering, known);
            match op {
                MbarrierOp::Expect { .. } => barrier.bytes += count,
                MbarrierOp::Complete { of_copy, .. } => {
                    barrier.bytes -= count;
                    if of_copy {
                        background.signal_latest(
                            warp.id.with_lane(lane),
                            barrier.this_phase(),
                            now,
                        );
                    }
                }
                MbarrierOp::AwaitCopies { counts } => {
                    barrier.pending -= i64::from(counts);
                    background.signal_copies(warp.id.with_lane(lane), barrier.this_phase(), now);
                }
                MbarrierOp::Arrive(Arrival { expects, drops, .. }) => {
                    let (bytes, arrivals) = if expects { (count, 1) } else { (0, count) };
                    barrier.bytes += bytes;
                    barrier.pending -= arrivals;
                    barrier.expected -= if drops { arrivals } else { 0 };
                }
                _ => {}
            }
            if barrier.pending < 0 || barrier.expected < 0 {
                (barrier.pending, barrier.expected) = (0, barrier.expected.max(0));
                return Err("is an mbarrier that gets more arrivals than its phase expects");
            }
            if barrier.bytes.abs() > MOST {
                return Err("is an mbarrier whose count of bytes passes 1048575");
            }
            if (barrier.pending, barrier.bytes) == (0, 0) {
                barrier.phase += 1;
                barrier.pending = barrier.expected;
                let fact =
                    Fact { warp: barrier.agent, block_time: barrier.phase, ..Fact::default() };
                barrier.gathering = history.graph.with_fact(barrier.gathering, fact);
                barrier.released = barrier.gathering;
                if let MbarrierOp::Arrive(Arrival { is_not_last: true, .. }) = op {
                    return Err(
                        "is an mbarrier whose phase ends at an arrival marked `.noComplete`",
                    );
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn report_misuse(&mut self, warp: &Warp, places: &Places, lane: usize, fault: &'static str) {
        self.report(fault, [warp.site(); 2], |machine| {
            let element = machine.element_name(warp, &places.object, places.address(lane), 8);
            Diagnostic::error(Class::Barrier, format!("{element} {fault}")).note(
                machine.program.locate(warp.site()),
                format!("used by {}", machine.lane_name(warp, lane)),
            )
        });
    }

    /// With `fence.mbarrier_init`, even a barrier of the cluster that orders nothing else shows a new mbarrier to all.
    pub fn publish_mbarriers(&mut self, slot: usize) {
        for (&stored_at, barrier) in &mut self.blocks[slot].mbarriers {
            if !std::mem::replace(&mut barrier.is_published, true) {
                self.races.publish(slot, stored_at);
            }
        }
    }

    /// What the phase of the mbarrier that is stored here still lacks, if there is one.
    pub fn describe_mbarrier(&self, slot: usize, stored_at: usize) -> Option<String> {
        let Mbarrier { phase, pending, bytes, .. } =
            self.blocks.get(slot)?.mbarriers.get(&stored_at)?;
        let bytes = match bytes {
            0 => String::new(),
            1.. => format!(", and {bytes} bytes that it was told to expect"),
            _ => format!(", and has had {} bytes more than it was told to expect", -bytes),
        };
        Some(format!("phase {phase} of that mbarrier lacks {pending} arrivals{bytes}"))
    }
}
