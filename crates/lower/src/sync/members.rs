//! Operations among members, as operations among the active lanes.
//!
//! A mask may name only some of the active lanes, and then each set of members must get its own answer.

use super::Native;
use crate::Groups;
use smallvec::smallvec;
use warpsmith_ir::{
    Alu, Builder, InstData, Kernel, MemberOp, Op, Shuffle, Type, Value, Values, WarpOp,
};
use warpsmith_opt::rewrite;

/// Says whether there were any.
pub fn lower_members(kernel: &mut Kernel, native: Native) -> bool {
    let lacking = |inst: &InstData| match inst.op {
        Op::Warp(WarpOp::Members(op)) if !native.has(op) => Some(op),
        _ => None,
    };
    let mut has_changed = false;
    for function in kernel.functions_mut() {
        if function.any(function.body, &mut |inst| lacking(inst).is_some()) {
            rewrite(function, |b, inst| lacking(inst).map(|op| emulate(b, op, inst)));
            has_changed = true;
        }
    }
    has_changed
}

fn emulate(b: &mut Builder, op: MemberOp, inst: &InstData) -> Values {
    let (members, operands) = (inst.args[0], &inst.args[1..]);
    b.emit(Op::Warp(WarpOp::ExpectLanes), &[members], &[]);
    let value = match op {
        MemberOp::Barrier => return b.results_of(Op::Warp(WarpOp::Barrier), &[], &[]),
        MemberOp::Shuffle(mode) => return shuffle(b, mode, operands, inst.results.len() > 1),
        MemberOp::Elect => return elect(b, members),
        MemberOp::MatchAll => return match_all(b, members, operands[0]),
        MemberOp::MatchAny => {
            let groups = Groups::begin(b, operands[0], &[Type::I32]);
            let peers = active_among(b, members);
            groups.end(b, &[peers])[0]
        }
        MemberOp::Ballot => ballot_among(b, members, operands[0]),
        MemberOp::Any => any_among(b, members, operands[0]),
        MemberOp::All => all_among(b, members, operands[0]),
        MemberOp::Unanimous => {
            let any = any_among(b, members, operands[0]);
            let all = all_among(b, members, operands[0]);
            let differ = b.xor(any, all);
            b.not(differ)
        }
        MemberOp::Reduce(alu) => reduce(b, alu, members, operands[0]),
    };
    smallvec![value]
}

fn is_whole_warp(b: &Builder, members: Value) -> bool {
    b.bits(members) == Some(u32::MAX.into())
}

fn ballot_among(b: &mut Builder, members: Value, vote: Value) -> Value {
    let votes = b.ballot(vote);
    b.and(votes, members)
}

fn active_among(b: &mut Builder, members: Value) -> Value {
    let always = b.bool(true);
    ballot_among(b, members, always)
}

fn any_among(b: &mut Builder, members: Value, vote: Value) -> Value {
    if is_whole_warp(b, members) {
        return b.value(Op::Warp(WarpOp::Any), &[vote], Type::BOOL);
    }
    let ayes = ballot_among(b, members, vote);
    b.alu_with(Alu::Ne, ayes, 0)
}

fn all_among(b: &mut Builder, members: Value, vote: Value) -> Value {
    if is_whole_warp(b, members) {
        return b.value(Op::Warp(WarpOp::All), &[vote], Type::BOOL);
    }
    let objects = b.not(vote);
    let noes = ballot_among(b, members, objects);
    b.alu_with(Alu::Eq, noes, 0)
}

fn elect(b: &mut Builder, members: Value) -> Values {
    let present = active_among(b, members);
    let leader = b.alu(Alu::TrailingZeros, &[present]);
    let lane = b.lane();
    smallvec![leader, b.alu(Alu::Eq, &[leader, lane])]
}

fn match_all(b: &mut Builder, members: Value, key: Value) -> Values {
    let present = active_among(b, members);
    let first = b.alu(Alu::TrailingZeros, &[present]);
    let model = b.read_lane(key, first);
    let is_same = b.alu(Alu::Eq, &[key, model]);
    let are_same = all_among(b, members, is_same);
    let none = b.i32(0);
    smallvec![b.select(are_same, present, none), are_same]
}

fn reduce(b: &mut Builder, alu: Alu, members: Value, value: Value) -> Value {
    let op = Op::Warp(WarpOp::Reduce(alu));
    if is_whole_warp(b, members) {
        return b.value(op, &[value], Type::I32);
    }
    let groups = Groups::begin(b, members, &[Type::I32]);
    let total = b.value(op, &[value], Type::I32);
    groups.end(b, &[total])[0]
}

fn shuffle(b: &mut Builder, mode: Shuffle, operands: &[Value], tells_range: bool) -> Values {
    let (value, selector, limits) = (operands[0], operands[1], operands[2]);
    let segment = b.field(limits, 8, 5, false);
    let clamp = b.alu_with(Alu::And, limits, 31);
    let is_plain = b.bits(clamp) == Some(mode.whole_warp_limits().into())
        && match (b.bits(segment), b.bits(selector)) {
            (Some(0), _) => true,
            // A butterfly that stays inside its segment never meets the limits.
            (Some(segment), Some(selector)) => mode == Shuffle::Xor && segment & selector == 0,
            _ => false,
        };
    let plain = Op::Warp(WarpOp::Shuffle(mode));
    let ty = b.ty(value);
    if is_plain && !tells_range {
        return smallvec![b.value(plain, &[value, selector], ty)];
    }
    let [source, is_in_range] = source_lane(b, mode, selector, segment, clamp);
    let moved =
        if is_plain { b.value(plain, &[value, selector], ty) } else { b.read_lane(value, source) };
    if tells_range { smallvec![moved, is_in_range] } else { smallvec![moved] }
}

/// The lane that a shuffle reads, and whether that which it named was in range.
fn source_lane(
    b: &mut Builder,
    mode: Shuffle,
    selector: Value,
    segment: Value,
    clamp: Value,
) -> [Value; 2] {
    let lane = b.lane();
    let selector = b.alu_with(Alu::And, selector, 31);
    let bound = b.blend(segment, lane, clamp);
    let named = match mode {
        Shuffle::Up => b.sub(lane, selector),
        Shuffle::Down => b.add(lane, selector),
        Shuffle::Xor => b.xor(lane, selector),
        Shuffle::Index => b.blend(segment, lane, selector),
    };
    let ordered = if mode == Shuffle::Up { [bound, named] } else { [named, bound] };
    let is_in_range = b.alu(Alu::LeS, &ordered);
    [b.select(is_in_range, named, lane), is_in_range]
}
