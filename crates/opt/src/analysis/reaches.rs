//! The places that an instruction reads and writes.

use warpsmith_ir::{BulkOp, Direction, InstData, MbarrierOp, Op, Space, Value, WarpOp};

#[derive(Clone, Copy)]
pub struct Reach {
    pub address: Value,
    pub space: Space,
    pub writes: bool,
}

impl Reach {
    /// Tiles count only once they are lowered. A tensor copy reaches its map, and what that points to is
    /// not among these.
    pub fn of(inst: &InstData) -> impl Iterator<Item = Self> + use<> {
        let at =
            |index: usize, space, writes| Some(Self { address: inst.args[index], space, writes });
        let reaches = match inst.op {
            Op::Load(access) => [at(0, access.space, false), None],
            Op::Store(access) | Op::Atomic(_, access) => [at(0, access.space, true), None],
            Op::AsyncCopy { .. } => [at(0, Space::Shared, true), at(1, Space::Global, false)],
            Op::Warp(WarpOp::LoadMatrix { .. }) => [at(0, Space::Shared, false), None],
            Op::Mbarrier(MbarrierOp::PendingCount) => [None; 2],
            Op::Mbarrier(_) => [at(0, Space::Shared, true), None],
            Op::Bulk(BulkOp::Copy(copy)) => {
                let far = match copy.direction {
                    _ if copy.is_tensor() => at(1, Space::Generic, false),
                    Direction::Send => at(1, Space::Shared, true),
                    _ => at(1, Space::Global, !copy.writes_shared()),
                };
                [at(0, Space::Shared, copy.writes_shared()), far]
            }
            Op::Bulk(BulkOp::Replace(_, space)) => [at(0, space, true), None],
            Op::Bulk(BulkOp::Publish(_)) => {
                [at(0, Space::Global, true), at(1, Space::Shared, false)]
            }
            _ => [None; 2],
        };
        reaches.into_iter().flatten()
    }

    pub fn may_be_global(self) -> bool {
        !matches!(self.space, Space::Shared | Space::Private)
    }
}
