//! Clusters: blocks that are resident together, and reach each other's shared memory.
//!
//! A *cluster address* is a shared address that may name any block of the cluster. Each ordinary shared
//! address is one, and names the block's own memory. A launch with no clusters has clusters of one block.

use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClusterOp {
    /// `(cluster address, rank: i32) -> cluster address`: the same place in the block of that rank.
    Map,
    /// `(cluster address) -> i32`: the rank of its block.
    Rank,
    /// `(cluster address) -> i64`: its generic address, which is how loads and stores reach it.
    ToGeneric,
    /// `(i64) -> cluster address`
    FromGeneric,
    /// `(i64) -> bool`: whether a generic address lies in the shared memory of this cluster.
    Holds,
    /// Counts the thread at the cluster's barrier, and goes on at once.
    Arrive { releases: bool },
    /// Waits for every thread of the cluster that has not ended to arrive, and acquires.
    Wait,
}

impl ClusterOp {
    pub const fn is_barrier(self) -> bool {
        matches!(self, Self::Arrive { .. } | Self::Wait)
    }

    /// The types of its operands and of its results.
    pub const fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self {
            Self::Map => (&[Type::I32; 2], &[Type::I32]),
            Self::Rank => (&[Type::I32], &[Type::I32]),
            Self::ToGeneric => (&[Type::I32], &[Type::I64]),
            Self::FromGeneric => (&[Type::I64], &[Type::I32]),
            Self::Holds => (&[Type::I64], &[Type::BOOL]),
            Self::Arrive { .. } | Self::Wait => (&[], &[]),
        }
    }
}
