//! Which opcodes a kernel may hold at each point of a pipeline.

use crate::{LaneOp, Math, Op, WarpOp};

/// Opcodes that come and go together. Arithmetic, plain accesses and control flow are in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Locals,
    Calls,
    HostCalls,
    Maths,
    /// The functions that a processor has instructions for.
    Estimates,
    Checks,
    Prints,
    /// What a thread knows of its place in the launch.
    Specials,
    Barriers,
    NamedBarriers,
    /// Operations among the active lanes.
    Collectives,
    /// Operations among the lanes that a mask names.
    Members,
    Matrices,
    Tiles,
    AsyncCopies,
    BulkCopies,
    Mbarriers,
    Clusters,
    ProxyFences,
    Claims,
    Heap,
    Clocks,
    /// A back end's own steps.
    Custom,
    /// Operations on lanes, and any value with several of them.
    Vectors,
}

impl Family {
    #[rustfmt::skip]
    pub const ALL: [Self; 24] = {
        use Family::*;
        [
            Locals, Calls, HostCalls, Maths, Estimates, Checks, Prints, Specials, Barriers,
            NamedBarriers, Collectives, Members, Matrices, Tiles, AsyncCopies, BulkCopies,
            Mbarriers, Clusters, ProxyFences, Claims, Heap, Clocks, Custom, Vectors,
        ]
    };

    pub const fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Get(_) | Op::Set(_) => Self::Locals,
            Op::Call(_) | Op::KernelParam(_) => Self::Calls,
            Op::Lanes(LaneOp::Call) => Self::HostCalls,
            Op::Lanes(LaneOp::Yield) | Op::Barrier => Self::Barriers,
            Op::Lanes(_) => Self::Vectors,
            Op::Math(Math::RecipEstimate | Math::RsqrtEstimate) => Self::Estimates,
            Op::Math(_) => Self::Maths,
            Op::Check(..) => Self::Checks,
            Op::Print(_) => Self::Prints,
            Op::Special(_) => Self::Specials,
            Op::NamedBarrier(_) => Self::NamedBarriers,
            Op::Warp(WarpOp::Members(_)) => Self::Members,
            Op::Warp(WarpOp::LoadMatrix { .. } | WarpOp::Mma(_)) => Self::Matrices,
            Op::Warp(WarpOp::Warpgroup(_)) => Self::Matrices,
            Op::Warp(WarpOp::Tile(_)) => Self::Tiles,
            Op::Warp(WarpOp::Custom(_)) => Self::Custom,
            Op::Warp(_) => Self::Collectives,
            Op::AsyncCopy { .. } | Op::AsyncCommit | Op::AsyncWait { .. } => Self::AsyncCopies,
            Op::Bulk(_) => Self::BulkCopies,
            Op::Mbarrier(_) => Self::Mbarriers,
            Op::Cluster(_) => Self::Clusters,
            Op::ProxyFence(_) => Self::ProxyFences,
            Op::Claim(_) => Self::Claims,
            Op::Allocate | Op::Free => Self::Heap,
            Op::Clock(_) => Self::Clocks,
            _ => return None,
        })
    }
}

/// The families that are allowed. Each pipeline names its phases, and the verifier holds it to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Phase(u32);

impl Phase {
    /// What a front end may write.
    pub const SOURCE: Self = Self::of(&Family::ALL).without(&[Family::Custom, Family::Vectors]);

    pub const fn of(families: &[Family]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < families.len() {
            bits |= 1 << families[index] as u32;
            index += 1;
        }
        Self(bits)
    }

    pub const fn with(self, families: &[Family]) -> Self {
        Self(self.0 | Self::of(families).0)
    }

    pub const fn without(self, families: &[Family]) -> Self {
        Self(self.0 & !Self::of(families).0)
    }

    pub const fn allows(self, family: Family) -> bool {
        self.0 >> family as u32 & 1 != 0
    }
}
