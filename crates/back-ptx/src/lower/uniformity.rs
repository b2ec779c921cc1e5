//! Shows ptxas which parts of a thread's index are the same across its warp.
//!
//! It takes all that comes from the index to diverge. So in a kernel with a warp to each task, it
//! guards every warp operation with a second copy, and leaves the uniform registers unused. What
//! comes from a shuffle of one lane, it knows to be uniform.

use warpsmith_ir::{
    Alu, Axis, Builder, Inst, Kernel, MemberOp, Op, Shuffle, Special, Type, Value, WarpOp,
};
use warpsmith_opt::analysis::Divergence;
use warpsmith_opt::{edit, has};

pub fn announce_uniform_indexes(kernel: &mut Kernel) {
    if !has(kernel, |inst| matches!(inst.op, Op::Warp(_))) {
        return;
    }
    let (function, divergence) = (&kernel.body, Divergence::of(kernel));
    let mut found: Vec<(Inst, Axis, u64)> = Vec::new();
    function.walk(function.body, &mut |inst, data| {
        let &[result] = &*data.results else { return };
        let (index, shift) = function.with_constant(Alu::ShrU, result).unwrap_or((result, 0));
        if let Some(Op::Special(Special::ThreadIdx(axis))) = function.source(index).map(|it| it.op)
            && divergence.is_uniform(result)
        {
            found.push((inst, axis, shift));
        }
    });
    let announce = |b: &mut Builder| {
        let mut made: Vec<(Axis, u64, Value)> = Vec::new();
        for (inst, axis, shift) in found {
            let known = made.iter().find(|it| (it.0, it.1) == (axis, shift)).map(|it| it.2);
            let value = known.unwrap_or_else(|| from_first_lane(b, axis, shift));
            if known.is_none() {
                made.push((axis, shift, value));
            }
            (b[inst].op, b[inst].args) = (Op::Alu(Alu::Or), [value, b.i32(0)][..].into());
        }
    };
    // Only at the start is the first lane sure to be there.
    edit(&mut kernel.body, |b| b.prepend(b.body, announce));
}

fn from_first_lane(b: &mut Builder, axis: Axis, shift: u64) -> Value {
    let index = b.special(Special::ThreadIdx(axis));
    let part = b.alu_with(Alu::ShrU, index, shift);
    let [everyone, first, limits] =
        [u32::MAX, 0, Shuffle::Index.whole_warp_limits()].map(|it| b.i32(it));
    let shuffle = Op::Warp(WarpOp::Members(MemberOp::Shuffle(Shuffle::Index)));
    b.value(shuffle, &[everyone, part, first, limits], Type::I32)
}
