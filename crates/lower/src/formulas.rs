//! Operations that several devices lack, in terms of those that all have.

use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Shuffle, Value};

/// `FunnelLeft` or `FunnelRight`.
pub fn funnel_shift(b: &mut Builder, alu: Alu, args: &[Value]) -> Value {
    let last = u64::from(b.ty(args[0]).bits()) - 1;
    let (near, far, toward, away) = if alu == FunnelLeft {
        (args[0], args[1], Shl, ShrU)
    } else {
        (args[1], args[0], ShrU, Shl)
    };
    let count = b.alu_with(And, args[2], last);
    // Two shifts, since one by the whole width is unspecified.
    let (rest, far) = (b.alu_with(Xor, count, last), b.alu_with(away, far, 1));
    let (near, far) = (b.alu(toward, &[near, count]), b.alu(away, &[far, rest]));
    b.or(near, far)
}

/// The lane that `lane` reads in a shuffle, in a warp of this width.
pub fn source_lane(
    b: &mut Builder,
    mode: Shuffle,
    lane: Value,
    selector: Value,
    width: u32,
) -> Value {
    let selector = b.alu_with(And, selector, (width - 1).into());
    let toward = match mode {
        Shuffle::Index => return selector,
        Shuffle::Xor => return b.xor(lane, selector),
        Shuffle::Up => Sub,
        Shuffle::Down => Add,
    };
    let other = b.alu(toward, &[lane, selector]);
    let exists = b.alu_with(LtU, other, width.into());
    b.select(exists, other, lane)
}
