//! A block's sixteen barriers: who has arrived at each, and when it opens.

use crate::machine::Machine;
use crate::program::{Action, Pc, Step};
use crate::race::{Known, WARPGROUP};
use crate::register::{LANES, Mask, first};
use crate::thread::ThreadId;
use crate::unwritten::Sink;
use crate::warp::{Team, Wait, Warp};
use smallvec::SmallVec;
use warpsmith_ir::{BarrierOp, Class, Diagnostic, Op, Queue};

const COUNT: usize = 16;

#[derive(Default)]
pub(crate) struct Barriers {
    all: [Barrier; COUNT],
    /// A bit for each that has an arrival.
    busy: u16,
    /// For each warp, the lanes that an opening has let go, and the votes that it counted.
    freed: Vec<(Mask, u32)>,
    /// For each warp, the lanes that have arrived at the cluster's barrier.
    pub at_cluster: Vec<Mask>,
}

#[derive(Default)]
struct Barrier {
    /// For each warp, the lanes that have arrived, and those of them that wait.
    lanes: Vec<(Mask, Mask)>,
    /// How many warps it opens for, unless that is the whole block.
    warps: Option<usize>,
    /// The arrivals of warps that had arrived already.
    repeats: usize,
    votes: u32,
    /// What the lanes that do not wait have released.
    released: Option<Known>,
    /// The first thread to wait at a plain barrier, and the steps that led it there.
    leader: Option<(ThreadId, SmallVec<[Pc; 2]>)>,
    unordered: [bool; 2],
}

impl Barriers {
    pub fn reset(&mut self, warps: usize) {
        for index in crate::register::lanes(std::mem::take(&mut self.busy).into()) {
            self.all[index] = Barrier::default();
        }
        self.freed.clear();
        self.freed.resize(warps, (0, 0));
        self.at_cluster.clear();
        self.at_cluster.resize(warps, 0);
    }

    fn get(&mut self, number: usize) -> &mut Barrier {
        self.busy |= 1 << number;
        self.all[number].lanes.resize(self.freed.len(), (0, 0));
        &mut self.all[number]
    }
}

impl Machine<'_> {
    /// Lanes that are elsewhere count as arrived, and `barrier` judges what they do next.
    pub fn wait_for_block(&mut self, warp: &mut Warp) {
        self.note_absent_lanes(warp);
        let thread = warp.id.with_lane(first(warp.control.active));
        let barrier = self.blocks[warp.slot].barriers.get(0);
        let (arrived, waiting) = &mut barrier.lanes[warp.id.warp()];
        *arrived |= warp.control.live;
        *waiting |= warp.control.live;
        barrier.unordered = std::mem::take(&mut warp.notes.unordered);
        warp.control.wait = Some(Wait::Barrier);
        let (leader, sites) =
            barrier.leader.get_or_insert_with(|| (thread, warp.sites().collect()));
        let leader = *leader;
        let parting = sites.iter().copied().zip(warp.sites()).find(|(one, other)| one != other);
        if let Some((one, other)) = parting {
            self.report("split barrier", [one, other], |machine| {
                let note = |thread| format!("{} waits here", machine.thread_name(thread));
                Diagnostic::error(Class::Barrier, "threads of one block wait at different barriers")
                    .note(machine.program.locate(other), note(thread))
                    .note(machine.program.locate(one), note(leader))
                    .help("every thread that has not ended must reach the same barrier")
            });
        }
    }

    pub fn named_barrier(&mut self, warp: &mut Warp, step: &Step, op: BarrierOp) {
        let (active, index) = (warp.control.active, warp.id.warp());
        step.args.iter().for_each(|&arg| self.require_written(warp, arg, active, Sink::Branch));
        let (vote, operands) = step.args.split_at(usize::from(op == BarrierOp::Count));
        let operand =
            |at: usize| operands.get(at).map(|&arg| warp[arg].bits[first(active)] as usize);
        let number = operand(0).unwrap_or(0) % COUNT;
        let released = (op == BarrierOp::Arrive).then(|| self.races.history.release(warp.team()));

        let block = &mut self.blocks[warp.slot];
        let (live, warps) = (block.live[index], block.live.len());
        let barrier = block.barriers.get(number);
        barrier.warps =
            operand(1).map(|threads| threads.div_ceil(LANES)).filter(|&count| count < warps);
        barrier.votes += vote.first().map_or(0, |&vote| (warp[vote].truth() & active).count_ones());
        let (arrived, waiting) = &mut barrier.lanes[index];
        barrier.repeats += usize::from(live & !*arrived == 0);
        *arrived |= active;
        match released {
            Some(known) => {
                barrier.released =
                    Some(self.races.history.graph.join(barrier.released.unwrap_or_default(), known))
            }
            None => {
                *waiting |= active;
                warp.control.wait = Some(Wait::Barrier);
            }
        }
        // A later warp belongs to the next opening.
        self.open_if_full(warp.slot, number);
    }

    /// Says whether any opened.
    pub fn open_barriers(&mut self, slot: usize) -> bool {
        let busy = crate::register::lanes(self.blocks[slot].barriers.busy.into());
        busy.fold(false, |any, number| self.open_if_full(slot, number) | any)
    }

    fn open_if_full(&mut self, slot: usize, number: usize) -> bool {
        let block = &mut self.blocks[slot];
        let Barriers { all, busy, freed, .. } = &mut block.barriers;
        let barrier = &mut all[number];
        let is_in = |index: usize| block.live[index] & !barrier.lanes[index].0 == 0;
        let arrivals =
            (0..freed.len()).filter(|&index| is_in(index) && barrier.lanes[index].0 != 0);
        let is_whole = (0..freed.len()).all(is_in);
        let count = arrivals.count() + barrier.repeats;
        if count < barrier.warps.unwrap_or(freed.len()) && !(barrier.warps.is_none() && is_whole) {
            return false;
        }
        let mut teams = SmallVec::<[Team; 32]>::new();
        for (index, lanes) in barrier.lanes.iter_mut().enumerate() {
            if block.live[index] & !lanes.0 == 0 {
                let (_, waiting) = std::mem::take(lanes);
                if waiting != 0 {
                    freed[index] = (freed[index].0 | waiting, barrier.votes);
                    teams.push(Team {
                        slot,
                        warp: ThreadId::new(block.number, index),
                        lanes: waiting,
                    });
                }
            }
        }
        let (released, leader) = (barrier.released.take(), barrier.leader.take());
        let orders = std::mem::take(&mut barrier.unordered).map(|unordered| !unordered);
        let is_for_all = barrier.warps.take().is_none() && is_whole;
        (barrier.repeats, barrier.votes) = (0, 0);
        if barrier.lanes.iter().all(|lanes| lanes.0 == 0) {
            *busy &= !(1 << number);
        }
        if let Some((thread, sites)) = leader.filter(|_| self.program.kernel.has_strict_barriers) {
            self.check_skipped_barrier(slot, thread, sites[sites.len() - 1]);
        }
        match released {
            None if is_for_all => self.races.history.block_barrier(slot, orders),
            _ => self.order_teams(&teams, released.unwrap_or_default()),
        }
        true
    }

    /// Orders these lanes after each other, and after what others have released.
    fn order_teams(&mut self, teams: &[Team], mut known: Known) {
        let history = &mut self.races.history;
        for &team in teams {
            let ended = !self.blocks[team.slot].live[team.warp.warp()];
            history.warp_barrier(Team { lanes: team.lanes | ended, ..team });
            let released = history.release(team);
            known = history.graph.join(known, released);
        }
        teams.iter().for_each(|&team| history.acquire(team, known, true));
    }

    /// Ends a warp's wait if it can, and says whether it may run.
    #[inline]
    pub fn wake(&mut self, warp: &mut Warp) -> bool {
        let may_run = match warp.control.wait {
            None => return true,
            Some(Wait::Barrier) => self.pass_barrier(warp),
            Some(Wait::Cluster) => self.pass_cluster_barrier(warp),
            Some(Wait::Products(groups)) => self.has_warpgroup_committed(warp, groups),
            Some(Wait::Meeting) => self.is_meeting_ready(warp),
        };
        if may_run {
            warp.control.wait = None;
        }
        may_run
    }

    fn pass_barrier(&mut self, warp: &mut Warp) -> bool {
        let (freed, votes) = &mut self.blocks[warp.slot].barriers.freed[warp.id.warp()];
        if warp.control.active & !*freed != 0 {
            return false;
        }
        *freed &= !warp.control.live;
        let step = self.program.step(warp.site());
        if let Action::Op(Op::NamedBarrier(BarrierOp::Count)) = step.action {
            warp[step.results[0]].fill((*votes).into());
        }
        true
    }

    pub fn has_warpgroup_committed(&self, warp: &Warp, groups: usize) -> bool {
        let live = self.blocks[warp.slot].live.iter().enumerate();
        let fellows = live.skip(warp.id.warp() / WARPGROUP * WARPGROUP).take(WARPGROUP);
        fellows.filter(|(_, lanes)| **lanes != 0).all(|(index, _)| {
            self.races.background.committed(ThreadId::new(warp.id.block(), index), Queue::Products)
                >= groups
        })
    }
}
