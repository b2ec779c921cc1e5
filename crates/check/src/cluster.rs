//! Where a block is in its grid and its cluster, how it starts and ends, and the cluster's barrier.

use crate::address::{space_of, split_rank, to_generic, with_rank};
use crate::execute::{convert, convert_each};
use crate::findings::coordinates;
use crate::launch::Setting;
use crate::machine::{Machine, Stopped};
use crate::program::{Preset, Step};
use crate::race::Known;
use crate::register::{Register, lanes};
use crate::thread::ThreadId;
use crate::warp::{Control, Notes, Wait, Warp};
use std::ops::Range;
use warpsmith_ir::{Class, ClusterOp, Diagnostic, Entity, Space, Special};

#[derive(Default)]
pub(crate) struct Cluster {
    /// Its place in the order in which clusters start.
    pub turn: u64,
    /// How often its barrier has opened.
    pub phase: u32,
    has_arrivals: bool,
    /// What the arrivals of this phase have released, and what those of the last did.
    gathering: Known,
    released: Known,
}

impl Cluster {
    pub fn new(turn: u64) -> Self {
        Self { turn, ..Self::default() }
    }
}

impl Setting<'_> {
    /// The x, y and z of the block with this number.
    pub fn block_index(&self, number: u64) -> [u64; 3] {
        let Some(cluster) = self.cluster else { return coordinates(number, self.launch.grid) };
        let size = self.cluster_blocks as u64;
        let clusters = std::array::from_fn(|axis| self.launch.grid[axis] / cluster[axis]);
        let (outer, inner) =
            (coordinates(number / size, clusters), coordinates(number % size, cluster));
        std::array::from_fn(|axis| outer[axis] * u64::from(cluster[axis]) + inner[axis])
    }

    fn special(&self, special: Special, thread: u64, lane: usize) -> u64 {
        let launch = self.launch;
        match special {
            Special::ThreadIdx(axis) => coordinates(thread, launch.block)[axis as usize],
            Special::BlockIdx(_) => 0,
            Special::BlockDim(axis) => launch.block[axis as usize].into(),
            Special::GridDim(axis) => launch.grid[axis as usize].into(),
            Special::LaneId => lane as u64,
            Special::DynamicSharedBytes => launch.shared_bytes.into(),
            Special::ClusterDim(axis) => {
                self.cluster.map_or(1, |cluster| cluster[axis as usize].into())
            }
            Special::HasClusters => self.cluster.is_some().into(),
            Special::GridWorkspace { high: true } => self.workspace >> 32,
            Special::GridWorkspace { high: false } => self.workspace & u64::from(u32::MAX),
        }
    }
}

impl Machine<'_> {
    /// The slots of the blocks of a block's cluster.
    pub fn peers(&self, slot: usize) -> Range<usize> {
        let size = self.setting.cluster_blocks;
        slot / size * size..(slot / size + 1) * size
    }

    pub fn peer(&self, slot: usize, rank: usize) -> Option<usize> {
        self.peers(slot).nth(rank)
    }

    /// `warps` are those that last had this slot, if any did.
    pub fn start_block(
        &mut self,
        slot: usize,
        number: u64,
        warps: &mut Vec<Warp>,
    ) -> Result<(), Stopped> {
        let block = &mut self.blocks[slot];
        block.restart_as(number, self.setting.threads, self.program.kernel.warp_width);
        let count = block.live.len();
        self.races.start_block(slot, number, count, block.shared.scratch.bytes.len());
        if warps.is_empty() {
            warps.extend((0..count).map(|index| self.new_warp(slot, index)));
            if self.is_reversed {
                warps.reverse();
            }
        }
        warps.dedup_by_key(|warp| warp.id);
        let block_index = self.setting.block_index(number);
        for &(home, preset) in &self.program.code.presets {
            if let Preset::Special(Special::BlockIdx(axis)) = preset {
                warps.iter_mut().for_each(|warp| warp[home].fill(block_index[axis as usize]));
            }
        }
        for warp in warps {
            let live = self.blocks[slot].live[warp.id.warp()];
            let mut frames = std::mem::take(&mut warp.control.frames);
            frames.clear();
            warp.id = ThreadId::new(number, warp.id.warp());
            warp.control = Control { pc: 0, active: live, live, frames, wait: None };
            warp.notes = Notes::default();
            warp.calls.clear();
            warp.stack.clear();
            self.enter(warp, 0)?;
        }
        Ok(())
    }

    fn new_warp(&self, slot: usize, index: usize) -> Warp {
        let (program, setting) = (self.program, self.setting);
        let registers = vec![Register::default(); program.code.registers as usize];
        let mut warp = Warp { slot, id: ThreadId::new(0, index), registers, ..Warp::default() };
        let first_thread = index as u64 * u64::from(program.kernel.warp_width);
        for &(home, preset) in &program.code.presets {
            let register = &mut warp[home];
            match preset {
                Preset::Constant(bits) => register.fill(bits),
                Preset::Undef => register.unset(),
                Preset::Param(index) => {
                    register.fill(setting.params[index]);
                    let view = setting.views.iter().position(|view| view.0 == index);
                    register.views = view.map_or(0, |view| 1u32.unbounded_shl(view as u32));
                }
                Preset::Symbol(symbol) => match program.kernel.symbols[symbol].space {
                    Space::Shared => register.fill(self.blocks[slot].shared.address_of(symbol)),
                    _ => register.fill(setting.symbols[symbol.index()]),
                },
                Preset::Special(special) => {
                    register.bits = std::array::from_fn(|lane| {
                        setting.special(special, first_thread + lane as u64, lane)
                    });
                }
            }
        }
        warp
    }

    /// Sees to a block of which all the threads have ended.
    pub fn retire_block(&mut self, slot: usize) {
        self.check_visitors(slot);
        self.check_block_copies(slot);
        self.check_bulk_stores(slot);
        self.blocks[slot].has_ended = true;
    }

    pub fn cluster_operation(&mut self, warp: &mut Warp, step: &Step, op: ClusterOp) {
        let own = (warp.slot - self.peers(warp.slot).start) as u64;
        let in_window = |address| to_generic(Space::Shared, address);
        match op {
            ClusterOp::Map => {
                let ranks = warp[step.args[1]].bits;
                convert_each(warp, step, |address, lane| {
                    let place = split_rank(in_window(address)).1;
                    (if ranks[lane] == own { place } else { with_rank(place, ranks[lane]) })
                        & step.ty.mask()
                });
            }
            ClusterOp::Rank => convert(warp, step, |address| {
                split_rank(in_window(address)).0.map_or(own, |rank| rank as u64)
            }),
            ClusterOp::ToGeneric => convert(warp, step, in_window),
            ClusterOp::FromGeneric => convert(warp, step, |address| address & step.ty.mask()),
            ClusterOp::Holds => {
                convert(warp, step, |address| (space_of(address) == Space::Shared).into())
            }
            ClusterOp::Arrive { releases } => self.arrive_at_cluster(warp, releases),
            ClusterOp::Wait => warp.control.wait = Some(Wait::Cluster),
        }
    }

    fn arrive_at_cluster(&mut self, warp: &mut Warp, releases: bool) {
        let history = &mut self.races.history;
        let known =
            if releases { history.release(warp.team()) } else { history.fenced(warp.team()) };
        let cluster = &mut self.clusters[warp.slot / self.setting.cluster_blocks];
        cluster.gathering = history.graph.join(cluster.gathering, known);
        cluster.has_arrivals = true;
        warp.notes.cluster_phase = cluster.phase + 1;
        let arrived = &mut self.blocks[warp.slot].barriers.at_cluster[warp.id.warp()];
        let twice = *arrived & warp.control.active;
        *arrived |= warp.control.active;
        for lane in lanes(twice) {
            self.report("cluster", [warp.site(); 2], |machine| {
                Diagnostic::error(
                    Class::Barrier,
                    "a thread arrives twice in one phase of the cluster's barrier",
                )
                .note(
                    machine.program.locate(warp.site()),
                    format!("{} arrives again", machine.lane_name(warp, lane)),
                )
                .help("wait at the barrier between two arrivals")
            });
        }
    }

    /// Says whether a warp that waits at the cluster's barrier may go on.
    pub fn pass_cluster_barrier(&mut self, warp: &mut Warp) -> bool {
        let cluster = &self.clusters[warp.slot / self.setting.cluster_blocks];
        let is_open = (1..=cluster.phase).contains(&warp.notes.cluster_phase);
        if is_open {
            warp.notes.cluster_phase = 0;
            self.races.history.acquire(warp.team(), cluster.released, true);
        }
        is_open
    }

    /// Opens the barrier of a block's cluster if every thread has arrived or ended, and says whether it did.
    pub fn open_cluster_barrier(&mut self, slot: usize) -> bool {
        let peers = self.peers(slot);
        let cluster = &mut self.clusters[slot / self.setting.cluster_blocks];
        let blocks = &mut self.blocks[peers.clone()];
        let is_missed = |(live, arrived): (&u32, &u32)| live & !arrived != 0;
        if !cluster.has_arrivals
            || blocks
                .iter()
                .any(|block| block.live.iter().zip(&block.barriers.at_cluster).any(is_missed))
        {
            return false;
        }
        cluster.phase += 1;
        cluster.has_arrivals = false;
        cluster.released = std::mem::take(&mut cluster.gathering);
        blocks.iter_mut().for_each(|block| block.barriers.at_cluster.fill(0));
        for slot in peers {
            self.dismiss_visitors(slot);
            self.publish_mbarriers(slot);
        }
        true
    }
}
