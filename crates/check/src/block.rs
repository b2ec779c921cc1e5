//! What the warps of one block share.

use crate::address::Shared;
use crate::claims::BlockCopies;
use crate::mbarrier::Mbarrier;
use crate::program::{Pc, Program};
use crate::register::Mask;
use crate::rendezvous::Barriers;
use rustc_hash::FxHashMap;

pub(crate) struct Block {
    /// Blocks are numbered a cluster at a time.
    pub number: u64,
    pub shared: Shared,
    /// The lanes of each warp that have not ended.
    pub live: Vec<Mask>,
    pub barriers: Barriers,
    /// By where they are stored.
    pub mbarriers: FxHashMap<usize, Mbarrier>,
    pub copies: BlockCopies,
    /// Each warp's last write since a barrier, where it may not skip one and work on.
    pub last_writes: Vec<Option<(Pc, usize)>>,
    pub last_barrier: Option<Pc>,
    pub clock: u64,
    pub has_signalled: bool,
    /// The step of its latest wait since a signal, until it next signals.
    pub last_look: Option<Pc>,
    pub clock_reads: u64,
    /// How many of its accesses were out of bounds.
    pub strays: u64,
    /// Whether [`retire`](crate::machine::Machine::retire_block) has seen to it.
    pub has_ended: bool,
}

impl Block {
    pub fn new(program: &Program, dynamic_shared_bytes: u32) -> Self {
        Self {
            number: 0,
            shared: Shared::new(program, dynamic_shared_bytes),
            live: Vec::new(),
            barriers: Barriers::default(),
            mbarriers: FxHashMap::default(),
            copies: BlockCopies::default(),
            last_writes: Vec::new(),
            clock: 0,
            has_signalled: false,
            last_look: None,
            last_barrier: None,
            clock_reads: 0,
            strays: 0,
            has_ended: true,
        }
    }

    /// Becomes another block of the launch, which saves allocating its shared memory again.
    pub fn restart_as(&mut self, number: u64, threads: u32, warp_width: u32) {
        let lanes_from = |first: u32| Mask::MAX >> (Mask::BITS - warp_width.min(threads - first));
        self.number = number;
        self.shared.scratch.forget_contents();
        self.live.clear();
        self.live.extend((0..threads).step_by(warp_width as usize).map(lanes_from));
        self.barriers.reset(self.live.len());
        self.mbarriers.clear();
        self.copies = BlockCopies::default();
        (self.has_signalled, self.last_look, self.last_barrier) = (false, None, None);
        self.last_writes.clear();
        self.last_writes.resize(self.live.len(), None);
        (self.clock, self.clock_reads, self.strays, self.has_ended) = (0, 0, 0, false);
    }
}
