//! Reductions, scans and shuffles among the active lanes of a warp, or of each quad in it.

use warpsmith_ir::{Alu, Builder, Op, Shuffle, Type, Value, WarpOp};

pub const WARP: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    All,
    /// The lanes up to and with this one.
    Inclusive,
    Exclusive,
}

/// The opcode that combines values of this type, by its name in Metal or in OpenCL.
pub fn combiner(name: &str, ty: Type, signed: bool) -> Option<Alu> {
    let [on_floats, on_signed, on_unsigned] = match name {
        "sum" | "add" => [Alu::FAdd, Alu::Add, Alu::Add],
        "product" | "mul" => [Alu::FMul, Alu::Mul, Alu::Mul],
        "min" => [Alu::FMin, Alu::MinS, Alu::MinU],
        "max" => [Alu::FMax, Alu::MaxS, Alu::MaxU],
        "and" if !ty.is_float() => [Alu::And; 3],
        "or" if !ty.is_float() => [Alu::Or; 3],
        "xor" if !ty.is_float() => [Alu::Xor; 3],
        _ => return None,
    };
    Some(if ty.is_float() {
        on_floats
    } else if signed {
        on_signed
    } else {
        on_unsigned
    })
}

pub fn identity(b: &mut Builder, alu: Alu, ty: Type) -> Value {
    match alu {
        Alu::FMul => b.float(ty, 1.0),
        Alu::FMin => b.float(ty, f64::INFINITY),
        Alu::FMax => b.float(ty, f64::NEG_INFINITY),
        _ => b.constant(ty, alu.identity(ty).unwrap_or(0)),
    }
}

/// By its name in Metal or in OpenCL.
pub fn shuffle_named(name: &str) -> Option<Shuffle> {
    Some(match name {
        "broadcast" | "shuffle" => Shuffle::Index,
        "shuffle_up" => Shuffle::Up,
        "shuffle_down" => Shuffle::Down,
        "shuffle_xor" => Shuffle::Xor,
        _ => return None,
    })
}

pub fn shuffle(b: &mut Builder, kind: Shuffle, value: Value, selector: Value) -> Value {
    let ty = b.ty(value);
    b.value(Op::Warp(WarpOp::Shuffle(kind)), &[value, selector], ty)
}

/// Shuffles within teams of `size` lanes. A lane that has none so far up or down keeps its value.
pub fn shuffle_in(
    b: &mut Builder,
    size: u32,
    kind: Shuffle,
    value: Value,
    selector: Value,
) -> Value {
    let last = u64::from(size - 1);
    let shifts = matches!(kind, Shuffle::Up | Shuffle::Down);
    if size == WARP || kind == Shuffle::Xor {
        let is_near = if shifts { b.alu_with(Alu::LeU, selector, last) } else { b.bool(true) };
        let (within, zero) = (b.alu_with(Alu::And, selector, last), b.i32(0));
        let selector = b.select(is_near, within, zero);
        return shuffle(b, kind, value, selector);
    }
    let lane = b.lane();
    let own = b.alu_with(Alu::And, lane, last);
    let named = match kind {
        Shuffle::Up => b.alu(Alu::Sub, &[own, selector]),
        Shuffle::Down => b.alu(Alu::Add, &[own, selector]),
        _ => b.alu_with(Alu::And, selector, last),
    };
    let is_inside = b.alu_with(Alu::LeU, named, last);
    let chosen = b.select(is_inside, named, own);
    let team = b.alu(Alu::Sub, &[lane, own]);
    let source = b.alu(Alu::Add, &[team, chosen]);
    b.read_lane(value, source)
}

/// A bit for each lane of this one's team that votes true.
pub fn ballot_in(b: &mut Builder, size: u32, vote: Value) -> Value {
    let votes = b.ballot(vote);
    if size == WARP {
        return votes;
    }
    let lane = b.lane();
    let team = b.alu_with(Alu::And, lane, !u64::from(size - 1));
    let own = b.alu(Alu::ShrU, &[votes, team]);
    b.alu_with(Alu::And, own, (1 << size) - 1)
}

/// `WarpOp::Any` or `WarpOp::All`.
pub fn poll_in(b: &mut Builder, size: u32, op: WarpOp, vote: Value) -> Value {
    if size == WARP {
        return b.value(Op::Warp(op), &[vote], Type::BOOL);
    }
    let (counted, test) = if op == WarpOp::Any { (vote, Alu::Ne) } else { (b.not(vote), Alu::Eq) };
    let votes = ballot_in(b, size, counted);
    b.alu_with(test, votes, 0)
}

/// The number in its team of the first active lane.
pub fn first_in(b: &mut Builder, size: u32) -> Value {
    let always = b.bool(true);
    let active = ballot_in(b, size, always);
    b.alu(Alu::TrailingZeros, &[active])
}

/// A butterfly. After each round, every lane of an aligned run holds that run's total.
pub fn combine(b: &mut Builder, size: u32, extent: Extent, alu: Alu, value: Value) -> Value {
    let ty = b.ty(value);
    if size == WARP && extent == Extent::All && ty.is_int() {
        return b.value(Op::Warp(WarpOp::Reduce(alu)), &[value], ty);
    }
    let first = [value, if extent == Extent::Exclusive { identity(b, alu, ty) } else { value }];
    let (wanted, active) = (usize::from(extent != Extent::All), b.active_lanes());
    let is_whole = b.alu_with(Alu::Eq, active, u32::MAX.into());
    let label = b.begin_if(is_whole, &[ty]);
    let sums = (0..size.ilog2()).fold(first, |sums, power| {
        let (run, exists) = (b.i32(1 << power), b.bool(true));
        let other = shuffle(b, Shuffle::Xor, sums[0], run);
        add_neighbours(b, alu, sums, run, other, exists)
    });
    b.break_to(label, &[sums[wanted]]);

    // Any active lane of the neighbouring run can give its total. This is rare, so it stays a loop.
    b.begin_else();
    b.mark_cold();
    let one = b.i32(1);
    let (rounds, params) = b.begin_loop(&[one, first[0], first[1]], &[]);
    let (run, sums, body) = (params[0], [params[1], params[2]], b.region());
    b[body].unroll = Some(1);
    let is_done = b.alu_with(Alu::Eq, run, size.into());
    b.when(is_done, |b| b.break_to(label, &[sums[wanted]]));
    let (source, exists) = active_neighbour(b, active, run);
    let other = b.read_lane(sums[0], source);
    let [total, prefix] = add_neighbours(b, alu, sums, run, other, exists);
    let next = b.alu_with(Alu::Shl, run, 1);
    b.continue_to(rounds, &[next, total, prefix]);
    b.end();
    b.emit(Op::Unreachable, &[], &[]);
    b.end()[0]
}

/// Adds the total of the neighbouring run to this lane's total, and to its prefix if that run comes first.
fn add_neighbours(
    b: &mut Builder,
    alu: Alu,
    [total, prefix]: [Value; 2],
    run: Value,
    other: Value,
    exists: Value,
) -> [Value; 2] {
    let lane = b.lane();
    let half = b.alu(Alu::And, &[lane, run]);
    let is_upper = b.alu_with(Alu::Ne, half, 0);
    let follows = b.alu(Alu::And, &[exists, is_upper]);
    [(total, exists), (prefix, follows)].map(|(sum, counts)| {
        let more = b.alu(alu, &[other, sum]);
        b.select(counts, more, sum)
    })
}

/// An active lane of the neighbouring run and true, or else this lane and false.
fn active_neighbour(b: &mut Builder, active: Value, run: Value) -> (Value, Value) {
    let (lane, one, above) = (b.lane(), b.i32(1), b.negate(run));
    let partner = b.alu(Alu::Xor, &[lane, run]);
    let (start, end) = (b.alu(Alu::And, &[partner, above]), b.alu(Alu::Shl, &[one, run]));
    let members = [b.alu(Alu::ShrU, &[active, start]), b.alu_with(Alu::Sub, end, 1)];
    let present = b.alu(Alu::And, &members);
    let (first, exists) = (b.alu(Alu::TrailingZeros, &[present]), b.alu_with(Alu::Ne, present, 0));
    let source = b.alu(Alu::Add, &[start, first]);
    (b.select(exists, source, lane), exists)
}
