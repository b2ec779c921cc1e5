//! Maps the grid onto dispatches, and warps onto subgroups.

use smallvec::smallvec;
use warpsmith_ir::limits::MAX_GRID;
use warpsmith_ir::{Alu, Axis, Builder, Hidden, Kernel, Op, Special, Values, WarpOp};
use warpsmith_lower::report;
use warpsmith_opt::{edit, has, replace_values, rewrite};

/// How a block's threads are dealt out to invocations.
#[derive(Clone, Copy)]
pub enum Workgroup {
    /// It has the block's shape.
    Threads,
    /// It is a row of full subgroups, and `ThreadIdx(X)` counts along them.
    Subgroups {
        width: u32,
        /// How many lanes each invocation carries.
        copies: u32,
        /// The block is padded to a multiple of this many threads.
        granule: u32,
    },
}

impl Workgroup {
    /// How many threads each invocation carries.
    pub fn copies(self) -> u32 {
        if let Self::Subgroups { copies, .. } = self { copies } else { 1 }
    }
}

/// Lets the runtime launch a grid in several dispatches, since one may hold only 65,535 blocks
/// along each axis. Only x can have more.
pub fn split_grid(kernel: &mut Kernel) {
    use Special::{BlockIdx, GridDim};
    let asks =
        has(kernel, |inst| matches!(inst.op, Op::Special(BlockIdx(Axis::X) | GridDim(Axis::X))));
    if !asks || !report::is_attached(kernel) {
        return;
    }
    let first = kernel.add_hidden(Hidden::FirstBlock);
    let blocks = kernel.add_hidden(Hidden::Blocks);
    replace_values(kernel, |b, inst| {
        let value = match inst.op {
            Op::Special(special @ BlockIdx(Axis::X)) => {
                let within = b.special(special);
                b.add(first, within)
            }
            Op::Special(GridDim(Axis::X)) => blocks,
            _ => return None,
        };
        // This changes nothing, but keeps what the range analysis knew.
        Some(b.alu_with(Alu::And, value, MAX_GRID[0].into()))
    });
}

/// Vulkan does not say which invocations share a subgroup. So a kernel with warp operations numbers
/// its threads by their places in subgroups, and those past the block's end return at once.
pub fn form_warps(kernel: &mut Kernel, subgroup: u32) -> Workgroup {
    let is_collective = |op| matches!(op, Op::Warp(op) if op != WarpOp::ExpectLanes);
    let (uses_subgroups, warp) = (has(kernel, |inst| is_collective(inst.op)), kernel.warp_width);
    let (block, granule) = (kernel.block, warp.max(subgroup));
    let size = |b: &mut Builder, axis: Axis| match block {
        Some(block) => b.i32(block[axis as usize]),
        None => b.special(Special::BlockDim(axis)),
    };
    let thread = |b: &mut Builder, axis| b.special(Special::ThreadIdx(axis));
    rewrite(&mut kernel.body, |b, inst| {
        let value = match inst.op {
            Op::Warp(WarpOp::ExpectLanes) => return Some(Values::new()),
            Op::Special(Special::BlockDim(axis)) => size(b, axis),
            Op::Special(Special::LaneId) if !uses_subgroups => {
                let z = thread(b, Axis::Z);
                let number = [Axis::Y, Axis::X].into_iter().fold(z, |rows, axis| {
                    let (length, within) = (size(b, axis), thread(b, axis));
                    let before = b.mul(rows, length);
                    b.add(before, within)
                });
                b.alu_with(Alu::And, number, (warp - 1).into())
            }
            Op::Special(Special::ThreadIdx(axis)) if uses_subgroups => {
                let mut number = thread(b, Axis::X);
                for &inner in &Axis::ALL[..axis as usize] {
                    let length = size(b, inner);
                    number = b.alu(Alu::DivU, &[number, length]);
                }
                let length = size(b, axis);
                b.alu(Alu::RemU, &[number, length])
            }
            _ => return None,
        };
        Some(smallvec![value])
    });
    if !uses_subgroups {
        return Workgroup::Threads;
    }
    let threads = block.map(|block| block.iter().product::<u32>());
    kernel.block = threads.map(|threads| [threads.next_multiple_of(granule), 1, 1]);
    kernel.max_threads = kernel.max_threads.map(|most| most.next_multiple_of(granule));
    if threads.is_none_or(|threads| threads % granule != 0) {
        let dismiss_spares = |b: &mut Builder| {
            let [x, y, z] = Axis::ALL.map(|axis| size(b, axis));
            let (plane, number) = (b.mul(x, y), thread(b, Axis::X));
            let threads = b.mul(plane, z);
            let is_spare = b.alu(Alu::LeU, &[threads, number]);
            b.when(is_spare, |b| _ = b.emit(Op::Return, &[], &[]));
        };
        edit(&mut kernel.body, |b| b.prepend(b.body, dismiss_spares));
    }
    Workgroup::Subgroups { width: subgroup, copies: (warp / subgroup).max(1), granule }
}
