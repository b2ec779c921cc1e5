//! Operations that several devices lack, in terms of those that all have.

use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Access, AtomicOp, Builder, Op, Shuffle, Value};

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

/// An atomic on memory that no other thread can reach meanwhile. Takes its operands, and gives the
/// old value.
pub fn update_in_place(b: &mut Builder, op: AtomicOp, access: Access, args: &[Value]) -> Value {
    let (plain, place, operand) = (Access { atomic: None, ..access }, &args[..2], args[2]);
    let old = b.value(Op::Load(plain), place, b.ty(operand));
    let new = match op {
        AtomicOp::Update(alu) => b.alu(alu, &[old, operand]),
        AtomicOp::Exchange => operand,
        AtomicOp::CompareExchange => {
            let is_expected = b.alu(Eq, &[old, operand]);
            b.select(is_expected, args[3], old)
        }
    };
    b.emit(Op::Store(plain), &[place, &[new]].concat(), &[]);
    old
}

/// An atomic update, as a compare-and-swap loop whose first guess is read by `peek`. Takes the
/// atomic's operands, whose predicate is true, and gives the old value.
pub fn update_by_swapping(
    b: &mut Builder,
    alu: Alu,
    access: Access,
    peek: Access,
    args: &[Value],
) -> Value {
    let (ty, bits) = (b.ty(args[2]), b.ty(args[2]).as_int());
    let first = b.load(bits, peek, args[0]);
    let (label, guess) = b.begin_loop(&[first], &[bits]);
    let old = b.bitcast(guess[0], ty);
    let new = b.alu(alu, &[old, args[2]]);
    let operands = [args[0], args[1], guess[0], b.bitcast(new, bits)];
    let found = b.value(Op::Atomic(AtomicOp::CompareExchange, access), &operands, bits);
    let has_swapped = b.alu(Eq, &[found, guess[0]]);
    b.when(has_swapped, |b| b.break_to(label, &[found]));
    b.continue_to(label, &[found]);
    let old = b.end()[0];
    b.bitcast(old, ty)
}
