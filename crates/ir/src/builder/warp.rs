//! Shorthands for a thread's place in its block, and the commonest operations on its warp.

use super::Builder;
use crate::{Alu, Axis, Op, Shuffle, Special, Type, Value, WarpOp};

impl Builder {
    pub fn lane(&mut self) -> Value {
        self.special(Special::LaneId)
    }

    /// The thread's place in its block, with x fastest.
    pub fn thread_number(&mut self) -> Value {
        let mut number = self.special(Special::ThreadIdx(Axis::Z));
        for axis in [Axis::Y, Axis::X] {
            let extent = self.special(Special::BlockDim(axis));
            let index = self.special(Special::ThreadIdx(axis));
            let before = self.mul(number, extent);
            number = self.add(before, index);
        }
        number
    }

    /// The place in its block of a warp of 32 lanes.
    pub fn warp_number(&mut self) -> Value {
        let thread = self.thread_number();
        self.alu_with(Alu::ShrU, thread, 5)
    }

    /// How many threads the block has. `block` is its size, if that is known.
    pub fn block_threads(&mut self, block: Option<[u32; 3]>) -> Value {
        let [x, y, z] = Axis::ALL.map(|axis| match block {
            Some(block) => self.i32(block[axis as usize]),
            None => self.special(Special::BlockDim(axis)),
        });
        let layer = self.mul(x, y);
        self.mul(layer, z)
    }

    /// How many blocks the cluster has.
    pub fn cluster_blocks(&mut self) -> Value {
        let [x, y, z] = Axis::ALL.map(|axis| self.special(Special::ClusterDim(axis)));
        let layer = self.mul(x, y);
        self.mul(layer, z)
    }

    pub fn ballot(&mut self, vote: Value) -> Value {
        self.value(Op::Warp(WarpOp::Ballot), &[vote], Type::I32)
    }

    pub fn active_lanes(&mut self) -> Value {
        let always = self.bool(true);
        self.ballot(always)
    }

    /// The `value` of another lane.
    pub fn read_lane(&mut self, value: Value, lane: Value) -> Value {
        let ty = self.ty(value);
        self.value(Op::Warp(WarpOp::Shuffle(Shuffle::Index)), &[value, lane], ty)
    }
}
