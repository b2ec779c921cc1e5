//! Decides which clusters are resident, and gives their warps turns.
//!
//! One cluster is resident at a time, and a warp's lanes stay together, until nothing can go on that way.
//! Then lanes part, or more clusters start, as far as a card would allow.

use crate::block::Block;
use crate::cluster::Cluster;
use crate::launch::Setting;
use crate::machine::{Machine, Stopped};
use crate::progress::{FIRST_PROBE, PROBE_SPACING, Stuck};
use crate::warp::Warp;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// How many turns of loops a warp runs before the next has a go, in case it spins on that one.
const TURNS_AT_A_TIME: u32 = 64;
/// How many steps a block takes before the next resident one has a go, and between looks at the time.
const STEPS_AT_A_TIME: u64 = 1 << 15;
/// After this many steps with no block ending, a kernel that polls is helped without proof that it is stuck.
const PATIENCE: u64 = 1 << 24;
/// A block that has made this many stray accesses has most likely run off an end for good.
const MAX_STRAYS: u64 = 1 << 22;
/// If blocks may wait, the reversed order turns round runs of so many clusters, which may all have to wait for the last.
const REVERSED_RUN: u64 = 64;
/// A wait that reads a clock may have a time limit. So time leaps by some minutes, this often, before it is a hang.
const LEAPS: u32 = 2;
const LEAP: u64 = 400_000_000_000;
/// A thread claims one part in this many of its share of the clusters that are left.
const CLAIMS_PER_SHARE: u64 = 16;

/// The clusters that are still to start. A *turn* is a place in their order.
pub(crate) struct Queue {
    next: AtomicU64,
    ended: AtomicU64,
    is_abandoned: AtomicBool,
    clusters: u64,
    threads: u64,
    /// How many runs are each turned round, or zero for the usual order.
    reversed_runs: u64,
}

impl Queue {
    pub fn new(setting: &Setting, is_reversed: bool, threads: u64) -> Self {
        let run = if !is_reversed || setting.is_cooperative || !setting.program.may_wait() {
            setting.clusters
        } else {
            REVERSED_RUN.min(setting.capacity / 2)
        };
        Self {
            next: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            is_abandoned: AtomicBool::new(false),
            clusters: setting.clusters,
            threads: threads.max(1),
            reversed_runs: if is_reversed { setting.clusters.div_ceil(run.max(1)) } else { 0 },
        }
    }

    fn claim(&self) -> Range<u64> {
        let end =
            |first: u64| first + (self.clusters - first).div_ceil(self.threads * CLAIMS_PER_SHARE);
        let (Ok(first) | Err(first)) =
            self.next.fetch_update(Relaxed, Relaxed, |first| Some(end(first)));
        first..end(first)
    }

    fn cluster_at(&self, turn: u64) -> u64 {
        let (runs, clusters) = (u128::from(self.reversed_runs), u128::from(self.clusters));
        if runs == 0 {
            return turn;
        }
        let run = u128::from(turn) * runs / clusters;
        let [start, end] = [run, run + 1].map(|run| (run * clusters).div_ceil(runs) as u64);
        end - 1 - (turn - start)
    }

    pub fn ended(&self) -> u64 {
        self.ended.load(Relaxed)
    }

    pub fn abandon(&self) {
        self.is_abandoned.store(true, Relaxed);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }
}

/// The most that any warp did in its turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    Blocked,
    /// It polled, and changed nothing.
    Polling,
    Working,
}

pub(crate) struct Scheduler<'a> {
    pub machine: Machine<'a>,
    /// By their blocks' slots, in the order in which they run.
    pub warps: Vec<Vec<Warp>>,
    pub was_stopped: bool,
    queue: &'a Queue,
    claimed: Range<u64>,
    /// The places of the resident clusters, oldest first, and the places that are free again.
    resident: Vec<usize>,
    vacant: Vec<usize>,
    /// How many clusters may be resident.
    width: u64,
    /// Once a remedy has been needed, it is used whenever all warps poll in vain.
    parts_eagerly: bool,
    admits_eagerly: bool,
    has_polled: bool,
    /// How many steps had been taken when a cluster last ended, and when one last ended or was helped.
    ended_at: u64,
    helped_at: u64,
    /// How long after that the next probe is.
    probe_after: u64,
    leaps: u32,
    /// The wait that only a later block could end.
    overtaken: Option<Stuck>,
}

impl<'a> Scheduler<'a> {
    pub fn new(machine: Machine<'a>, queue: &'a Queue) -> Self {
        Self {
            warps: Vec::new(),
            was_stopped: false,
            queue,
            claimed: 0..0,
            resident: Vec::new(),
            vacant: Vec::new(),
            width: if machine.setting.is_cooperative { machine.setting.clusters } else { 1 },
            parts_eagerly: false,
            admits_eagerly: machine.is_reversed,
            has_polled: false,
            ended_at: 0,
            helped_at: 0,
            probe_after: FIRST_PROBE,
            leaps: 0,
            overtaken: None,
            machine,
        }
    }

    /// Runs while `carry_on` says so, which is asked now and then. Says whether the run is over.
    pub fn run(&mut self, mut carry_on: impl FnMut(&Machine) -> bool) -> bool {
        let mut next_question = self.machine.steps + STEPS_AT_A_TIME / 8;
        loop {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => break,
                Err(Stopped) => {
                    self.was_stopped = true;
                    return true;
                }
            }
            if self.machine.steps >= next_question {
                next_question = self.machine.steps + STEPS_AT_A_TIME / 8;
                if !carry_on(&self.machine) {
                    return false;
                }
            }
        }
        if let Some(stuck) = self.overtaken.take() {
            self.machine.warn_of_overtaking(&stuck);
        }
        true
    }

    /// The slots of the resident blocks, in the order in which they run.
    pub fn slots(&self) -> impl Iterator<Item = usize> + use<> {
        let (size, is_reversed) = (self.machine.setting.cluster_blocks, self.machine.is_reversed);
        let ranks = (0..size).map(move |rank| if is_reversed { size - 1 - rank } else { rank });
        let places = smallvec::SmallVec::<[usize; 4]>::from_slice(&self.resident);
        places.into_iter().flat_map(move |place| ranks.clone().map(move |rank| place * size + rank))
    }

    /// Gives each resident block a go, and says whether there were any.
    fn advance(&mut self) -> Result<bool, Stopped> {
        while (self.resident.len() as u64) < self.width && self.has_more() {
            self.admit()?;
        }
        if self.resident.is_empty() {
            return Ok(false);
        }
        let mut activity = Activity::Blocked;
        for slot in self.slots() {
            activity = activity.max(self.run_block(slot)?);
        }
        self.retire();
        match activity {
            Activity::Blocked => self.break_deadlock()?,
            Activity::Polling if self.admits_eagerly && self.widen() => {}
            Activity::Polling if self.parts_eagerly => _ = self.part_pollers(),
            _ => {}
        }
        self.watch_progress(activity)?;
        Ok(true)
    }

    fn has_more(&mut self) -> bool {
        if self.claimed.is_empty() {
            self.claimed = self.queue.claim();
        }
        !self.claimed.is_empty()
    }

    fn admit(&mut self) -> Result<(), Stopped> {
        let machine = &mut self.machine;
        let Setting { program, launch, cluster_blocks: size, .. } = *machine.setting;
        if self.resident.is_empty() && !program.traits.may_order_clusters {
            machine.races.forget_order();
        }
        let place = self.vacant.pop().unwrap_or_else(|| {
            machine.clusters.push(Cluster::default());
            machine.blocks.extend((0..size).map(|_| Block::new(program, launch.shared_bytes)));
            self.warps.resize_with(machine.blocks.len(), Vec::new);
            machine.clusters.len() - 1
        });
        let turn = self.claimed.start;
        self.claimed.start += 1;
        self.resident.push(place);
        machine.clusters[place] = Cluster::new(turn);
        machine.findings.turn = turn;
        let first = self.queue.cluster_at(turn) * size as u64;
        for (slot, number) in (place * size..).zip(first..first + size as u64) {
            machine.start_block(slot, number, &mut self.warps[slot])?;
        }
        Ok(())
    }

    fn retire(&mut self) {
        let (blocks, size) = (&self.machine.blocks, self.machine.setting.cluster_blocks);
        let has_ended =
            |place: &mut usize| blocks[*place * size..][..size].iter().all(|block| block.has_ended);
        let before = self.vacant.len();
        self.vacant.extend(self.resident.extract_if(.., has_ended));
        if self.vacant.len() > before {
            self.queue.ended.fetch_add((self.vacant.len() - before) as u64, Relaxed);
            self.ended_at = self.machine.steps;
            self.note_help();
        }
    }

    fn note_help(&mut self) {
        self.leaps = 0;
        (self.helped_at, self.probe_after, self.has_polled) =
            (self.machine.steps, FIRST_PROBE, false);
    }

    fn run_block(&mut self, slot: usize) -> Result<Activity, Stopped> {
        let end = self.machine.steps + STEPS_AT_A_TIME;
        let mut most = Activity::Blocked;
        while !self.machine.blocks[slot].has_ended && self.machine.steps < end {
            let activity = self.run_round(slot, TURNS_AT_A_TIME)?;
            let has_given_way = std::mem::take(&mut self.machine.has_given_way);
            most = most.max(activity);
            if self.machine.blocks[slot].live.iter().all(|&lanes| lanes == 0) {
                self.machine.retire_block(slot);
            } else if activity != Activity::Working || has_given_way {
                break;
            }
        }
        if self.machine.blocks[slot].strays > MAX_STRAYS {
            let message = format!("a block has not ended after {MAX_STRAYS} stray accesses");
            return Err(self.stop(message, "a stray read gives zero, which may be why"));
        }
        Ok(most)
    }

    /// Gives each of a block's warps that can run a go of this many turns.
    pub fn run_round(&mut self, slot: usize, turns: u32) -> Result<Activity, Stopped> {
        let (machine, warps) = (&mut self.machine, &mut self.warps[slot]);
        machine.findings.turn = machine.clusters[slot / machine.setting.cluster_blocks].turn;
        let (mut activity, mut index) = (Activity::Blocked, 0);
        while let Some(warp) = warps.get_mut(index) {
            index += 1;
            if warp.control.live == 0 || !machine.wake(warp) {
                continue;
            }
            let changes = machine.changes;
            warp.notes.poll = None;
            machine.run_warp(warp, turns)?;
            self.has_polled |= warp.notes.poll.is_some();
            let is_spinning = warp.control.live != 0 && warp.control.wait.is_none();
            let is_idle = is_spinning && warp.notes.poll.is_some() && machine.changes == changes;
            machine.has_spinners |= is_idle;
            activity = activity.max(if is_idle { Activity::Polling } else { Activity::Working });
            if let Some(rest) = machine.leave_waiting_lanes(warp) {
                warps.insert(index, rest);
            }
            if !machine.uses.misjudged.is_empty() {
                return Err(Stopped);
            }
            machine.require_room()?;
        }
        let has_opened = machine.open_barriers(slot) | machine.open_cluster_barrier(slot);
        let has_met = warps.len() > machine.blocks[slot].live.len() && machine.regroup(warps);
        Ok(if has_opened || has_met { Activity::Working } else { activity })
    }

    /// Lets more clusters be resident, if there are any and a card would.
    fn widen(&mut self) -> bool {
        if self.width >= self.machine.setting.capacity || self.resident.len() as u64 != self.width {
            return false;
        }
        // What this run finds now depends on which clusters it has had.
        self.machine.tallies = None;
        if !self.has_more() {
            return false;
        }
        self.width = self.machine.setting.capacity.min(2 * self.width);
        self.note_help();
        true
    }

    /// Lets the lanes go on that only wait for others of their warp to leave a loop that polls.
    fn part_pollers(&mut self) -> bool {
        let before = self.machine.regroupings;
        for slot in self.slots() {
            self.machine.part_pollers(&mut self.warps[slot]);
        }
        let has_parted = self.machine.regroupings != before;
        if has_parted {
            (self.parts_eagerly, self.machine.tallies) = (true, None);
            self.note_help();
        }
        has_parted
    }

    fn watch_progress(&mut self, activity: Activity) -> Result<(), Stopped> {
        let (steps, most) = (self.machine.steps, self.machine.setting.launch.max_block_steps);
        if steps - self.ended_at > most {
            let help =
                "if it does end, check it on a smaller input, or raise `WARPSMITH_CHECK_STEPS`";
            return Err(self.stop(format!("a block has not ended after {most} steps"), help));
        }
        let waited = steps - self.helped_at;
        if waited <= self.probe_after {
            return Ok(());
        }
        self.probe_after = waited * PROBE_SPACING;
        let Some(stuck) = self.probe(waited)? else {
            if waited > PATIENCE
                && self.has_polled
                && !(activity == Activity::Polling && self.part_pollers())
            {
                self.admits_eagerly |= self.widen();
            }
            return Ok(());
        };
        if self.admits_eagerly && self.widen() || stuck.awaits_memory() && self.part_pollers() {
            return Ok(());
        }
        if stuck.awaits_global_memory() && self.widen() {
            (self.admits_eagerly, self.overtaken) = (true, Some(stuck));
            return Ok(());
        }
        if stuck.reads_clock && self.leaps < LEAPS {
            self.leaps += 1;
            self.machine.blocks.iter_mut().for_each(|block| block.clock += LEAP);
            return Ok(());
        }
        let is_full = self.has_more();
        Err(self.report_hang(&stuck, is_full))
    }
}
