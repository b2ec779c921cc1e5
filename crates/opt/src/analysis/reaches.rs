//! The places that an instruction reads and writes.

use warpsmith_ir::{InstData, Op, Space, Value, WarpOp};

#[derive(Clone, Copy)]
pub struct Reach {
    pub address: Value,
    pub space: Space,
    pub writes: bool,
}

impl Reach {
    /// Tiles count only once they are lowered.
    pub fn of(inst: &InstData) -> impl Iterator<Item = Self> + use<> {
        let at =
            |index: usize, space, writes| Some(Self { address: inst.args[index], space, writes });
        let reaches = match inst.op {
            Op::Load(access) => [at(0, access.space, false), None],
            Op::Store(access) | Op::Atomic(_, access) => [at(0, access.space, true), None],
            Op::AsyncCopy { .. } => [at(0, Space::Shared, true), at(1, Space::Global, false)],
            Op::Warp(WarpOp::LoadMatrix { .. }) => [at(0, Space::Shared, false), None],
            _ => [None; 2],
        };
        reaches.into_iter().flatten()
    }

    pub fn may_be_global(self) -> bool {
        !matches!(self.space, Space::Shared | Space::Private)
    }
}
