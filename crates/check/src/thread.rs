//! One number for each thread of a launch.

use crate::register::LANES;

const LANE_BITS: u32 = LANES.ilog2();
/// A block has at most 1024 warps, which is when each has one lane.
const THREAD_BITS: u32 = LANE_BITS + 10;

/// A block, a warp of it and a lane. Blocks are numbered a cluster at a time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ThreadId(pub u64);

impl ThreadId {
    /// Lane 0 of that warp.
    #[inline]
    pub fn new(block: u64, warp: usize) -> Self {
        Self(block << THREAD_BITS | (warp as u64) << LANE_BITS)
    }

    #[inline]
    pub fn block(self) -> u64 {
        self.0 >> THREAD_BITS
    }

    /// Its place in a table that has [`LANES`] entries for each warp of the block.
    #[inline]
    pub fn index(self) -> usize {
        (self.0 % (1 << THREAD_BITS)) as usize
    }

    /// The number of its warp in the block.
    #[inline]
    pub fn warp(self) -> usize {
        self.index() / LANES
    }

    #[inline]
    pub fn lane(self) -> usize {
        self.index() % LANES
    }

    #[inline]
    pub fn with_lane(self, lane: usize) -> Self {
        Self(self.0 >> LANE_BITS << LANE_BITS | lane as u64)
    }

    #[inline]
    pub fn is_in_warp_of(self, other: Self) -> bool {
        (self.0 ^ other.0) >> LANE_BITS == 0
    }
}
