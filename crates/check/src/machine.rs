//! The state of one run through some of a grid's blocks. Its warps are kept apart, so that one can be
//! borrowed beside it.

use crate::address::Object;
use crate::block::Block;
use crate::cluster::Cluster;
use crate::findings::Findings;
use crate::launch::{Counts, Setting};
use crate::overlay::Overlay;
use crate::program::{Pc, Program};
use crate::progress::Probe;
use crate::race::Races;
use crate::tally::Tallies;
use crate::traffic::{Touch, Traffic};
use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Class, Diagnostic};

/// The host is asked for room each time that a run has grown by this much, or by an eighth.
const GROWTH_BYTES: usize = 16 << 20;

pub(crate) struct Machine<'a> {
    pub program: &'a Program,
    pub setting: &'a Setting<'a>,
    /// Whether blocks, warps and lanes go highest first.
    pub is_reversed: bool,
    pub global: Overlay<'a>,
    pub uses: Uses,
    /// Set while other runs may be going on beside this one.
    pub tallies: Option<Tallies>,
    /// The resident blocks by their slots. Those of a cluster are neighbours.
    pub blocks: Vec<Block>,
    pub clusters: Vec<Cluster>,
    pub races: Races,
    pub probe: Option<Box<Probe>>,
    /// What the running step has accessed, if a probe or the counts want to know.
    pub touches: Vec<Touch>,
    pub traffic: Traffic,
    pub findings: Findings,
    /// The running warp's [`caller`](crate::warp::Warp::caller).
    pub caller: Option<Pc>,
    /// Each text, with the turn of its cluster.
    pub printed: Vec<(u64, Vec<u8>)>,
    pub printed_bytes: usize,
    pub counts: Counts,
    /// How many steps all warps have taken.
    pub steps: u64,
    /// How often memory that threads share has changed.
    pub changes: u64,
    /// How often lanes have parted, met or merged.
    pub regroupings: u64,
    pub mbarriers_made: u64,
    /// Whether a warp has ever ended its go waiting for memory to change.
    pub has_spinners: bool,
    /// Whether one has just [given way](Self::gives_way).
    pub has_given_way: bool,
    next_room_check: usize,
}

/// The run cannot go on. Unless it must start again, the reason has been reported.
pub(crate) struct Stopped;

/// What a run has done with each allocation. Reads of one need no record until something writes it.
#[derive(Default)]
pub(crate) struct Uses {
    /// Whether each is tracked. One that is not has been read.
    pub is_tracked: FxHashMap<usize, bool>,
    /// Those that were read with no record and then written, so that the run must start again.
    pub misjudged: FxHashSet<usize>,
}

impl Uses {
    /// Notes an access, and says whether it needs a record.
    #[inline]
    pub fn note(&mut self, object: &Object, is_plain_read: bool) -> bool {
        let is_tracked =
            self.is_tracked.entry(object.index).or_insert(!is_plain_read || object.is_heap);
        if !is_plain_read && !std::mem::replace(is_tracked, true) {
            self.misjudged.insert(object.index);
        }
        *is_tracked
    }
}

impl<'a> Machine<'a> {
    pub fn new(setting: &'a Setting<'a>, is_reversed: bool, tracked: &FxHashSet<usize>) -> Self {
        let is_tracked = tracked.iter().map(|&index| (index, true)).collect();
        Self {
            program: setting.program,
            setting,
            is_reversed,
            global: Overlay::new(setting.memory),
            uses: Uses { is_tracked, ..Uses::default() },
            tallies: None,
            blocks: Vec::new(),
            clusters: Vec::new(),
            races: Races::new(&setting.program.traits, setting.cluster_blocks as u64),
            probe: None,
            touches: Vec::new(),
            traffic: Traffic::default(),
            findings: Findings::default(),
            caller: None,
            printed: Vec::new(),
            printed_bytes: 0,
            counts: Counts::default(),
            steps: 0,
            changes: 0,
            regroupings: 0,
            mbarriers_made: 0,
            has_spinners: false,
            has_given_way: false,
            next_room_check: GROWTH_BYTES,
        }
    }

    /// A failed allocation would end the process, so the run stops while there is still some room.
    #[inline]
    pub fn require_room(&mut self) -> Result<(), Stopped> {
        let bytes = self.global.bytes() + self.races.bytes();
        if bytes < self.next_room_check {
            return Ok(());
        }
        let growth = GROWTH_BYTES.max(bytes / 8);
        self.next_room_check = bytes + growth;
        // The estimate is rough, and the largest table may double.
        let wanted = 3 * growth + 2 * self.races.history.bytes();
        if self.setting.launch.host.has_room(wanted) {
            return Ok(());
        }
        self.report("memory", [0; 2], |_| {
            let message = format!(
                "the checker has run out of memory, with about {} MiB of its own",
                bytes >> 20
            );
            Diagnostic::error(Class::Memory, message).help("check the kernel on a smaller input")
        });
        Err(Stopped)
    }
}
