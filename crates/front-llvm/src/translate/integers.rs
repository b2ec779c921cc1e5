//! Integers of any width. One of over 64 bits is a list of 64-bit limbs, lowest first.

use crate::model::Binary;
use smallvec::smallvec;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Type, Value, Values};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;
use warpsmith_lower::import::rounded_integer;

/// The types that hold an integer, each with how many of its bits count.
pub fn limbs(bits: u32) -> impl Iterator<Item = (Type, u32)> {
    let ty = if bits == 1 { Type::BOOL } else { container(bits) };
    (0..bits).step_by(64).map(move |start| (ty, (bits - start).min(64)))
}

/// How many bits of the last limb count.
fn top_bits(bits: u32) -> u32 {
    (bits - 1) % 64 + 1
}

/// Clears what lies above the width.
fn trimmed(b: &mut Builder, bits: u32, mut value: Values) -> Values {
    let top = value.last_mut().expect("an integer has a limb");
    *top = b.alu_with(And, *top, u64::MAX >> (64 - top_bits(bits)));
    value
}

/// Fills what lies above the width with the sign.
fn with_sign(b: &mut Builder, bits: u32, value: &[Value]) -> Values {
    let mut value = Values::from_slice(value);
    let top = value.last_mut().expect("an integer has a limb");
    *top = b.field(*top, 0, top_bits(bits), true);
    value
}

pub fn resize(b: &mut Builder, value: &[Value], from: u32, to: u32, signed: bool) -> Values {
    if to == 1 && from > 1 {
        let low = b.alu_with(And, value[0], 1);
        return smallvec![b.alu_with(Ne, low, 0)];
    }
    let value = if signed && to > from { with_sign(b, from, value) } else { value.into() };
    let mut resized = Values::new();
    for (at, (ty, _)) in limbs(to).enumerate() {
        resized.push(match value.get(at) {
            Some(&limb) => b.resize(limb, ty, signed),
            None if signed => b.alu_with(ShrS, resized[at - 1], 63),
            None => b.i64(0),
        });
    }
    if signed || to < from { trimmed(b, to, resized) } else { resized }
}

pub fn binary(b: &mut Builder, op: Binary, bits: u32, x: &[Value], y: &[Value]) -> Values {
    let alu = match op {
        Binary::And => And,
        Binary::Or => Or,
        Binary::Xor => Xor,
        _ if bits == 1 => {
            let [x, y] =
                [x, y].map(|it| resize(b, it, 1, 8, matches!(op, Binary::Div | Binary::Rem)));
            let wide = binary(b, op, 8, &x, &y);
            return resize(b, &wide, 8, 1, false);
        }
        Binary::Add => Add,
        Binary::Sub => Sub,
        Binary::Mul => Mul,
        Binary::DivU => DivU,
        Binary::Div => DivS,
        Binary::RemU => RemU,
        Binary::Rem => RemS,
        Binary::Shl => Shl,
        Binary::ShrU => ShrU,
        Binary::ShrS => ShrS,
    };
    if matches!(alu, And | Or | Xor) {
        return x.iter().zip(y).map(|(&x, &y)| b.alu(alu, &[x, y])).collect();
    }
    let x = if matches!(alu, DivS | RemS | ShrS) { with_sign(b, bits, x) } else { x.into() };
    let y = if matches!(alu, DivS | RemS) { with_sign(b, bits, y) } else { y.into() };
    let result = match alu {
        _ if x.len() == 1 => smallvec![b.alu(alu, &[x[0], y[0]])],
        Add | Sub => sum(b, alu, &x, &y),
        Mul => product(b, &x, &y),
        Shl | ShrU | ShrS => shift(b, alu, &x, y[0]),
        _ => divide(b, alu, &x, &y),
    };
    trimmed(b, bits, result)
}

/// `Eq`, `Ne`, or one of the comparisons for less.
pub fn compare(b: &mut Builder, alu: Alu, bits: u32, x: &[Value], y: &[Value]) -> Value {
    let signed = matches!(alu, LtS | LeS);
    let [x, y] = [x, y].map(|it| match bits {
        1 => resize(b, it, 1, 32, signed),
        _ if signed => with_sign(b, bits, it),
        _ => it.into(),
    });
    let unless_top =
        |at: usize, alu: Alu| if at + 1 == x.len() { alu } else { alu.unsigned().unwrap_or(alu) };
    let mut result = b.alu(unless_top(0, alu), &[x[0], y[0]]);
    for at in 1..x.len() {
        let (same, decided) =
            (b.alu(Eq, &[x[at], y[at]]), b.alu(unless_top(at, alu), &[x[at], y[at]]));
        result = b.select(same, result, decided);
    }
    result
}

fn sum(b: &mut Builder, alu: Alu, x: &[Value], y: &[Value]) -> Values {
    let mut carry = b.i64(0);
    let limb = |(&x, &y): (&Value, &Value)| {
        let plain = b.alu(alu, &[x, y]);
        let total = b.alu(alu, &[plain, carry]);
        let tests =
            if alu == Add { [[plain, x], [total, plain]] } else { [[x, y], [plain, carry]] };
        let tests = tests.map(|pair| b.alu(LtU, &pair));
        let either = b.alu(Or, &tests);
        carry = b.resize(either, Type::I64, false);
        total
    };
    x.iter().zip(y).map(limb).collect()
}

fn product(b: &mut Builder, x: &[Value], y: &[Value]) -> Values {
    let zero = b.i64(0);
    let mut total: Values = smallvec![zero; x.len()];
    for (at, &factor) in y.iter().enumerate() {
        for (alu, place) in [(Mul, at), (MulHighU, at + 1)] {
            let row = x[..x.len() - place].iter();
            let row: Values = row
                .map(|&limb| {
                    if limb == zero || factor == zero { zero } else { b.alu(alu, &[limb, factor]) }
                })
                .collect();
            let upper = sum(b, Add, &total[place..], &row);
            total[place..].copy_from_slice(&upper);
        }
    }
    total
}

fn shift(b: &mut Builder, alu: Alu, x: &[Value], count: Value) -> Values {
    let fill = if alu == ShrS { b.alu_with(ShrS, x[x.len() - 1], 63) } else { b.i64(0) };
    // The limb that is `by` places further from where the bits go.
    let behind = |limbs: &[Value], at: usize, by: usize| {
        *limbs.get(if alu == Shl { at.wrapping_sub(by) } else { at + by }).unwrap_or(&fill)
    };
    let mut limbs = Values::from_slice(x);
    for by in (0..).map(|power| 1usize << power).take_while(|&by| by < x.len()) {
        let bit = b.alu_with(And, count, 64 * by as u64);
        let moves = b.alu_with(Ne, bit, 0);
        limbs = (0..x.len()).map(|at| b.select(moves, behind(&limbs, at, by), limbs[at])).collect();
    }
    let funnel = |at| match alu {
        Shl => b.alu(FunnelLeft, &[limbs[at], behind(&limbs, at, 1), count]),
        _ => b.alu(FunnelRight, &[behind(&limbs, at, 1), limbs[at], count]),
    };
    (0..x.len()).map(funnel).collect()
}

fn negate_if(b: &mut Builder, condition: Value, value: &[Value]) -> Values {
    let zeros = vec![b.i64(0); value.len()];
    let negated = sum(b, Sub, &zeros, value);
    negated.iter().zip(value).map(|(&negated, &same)| b.select(condition, negated, same)).collect()
}

/// Long division, a bit at a time.
fn divide(b: &mut Builder, alu: Alu, x: &[Value], y: &[Value]) -> Values {
    let (count, zero) = (x.len(), b.i64(0));
    let [x_negative, y_negative] = [x, y].map(|it| {
        if matches!(alu, DivS | RemS) { b.is_negative(it[count - 1]) } else { b.bool(false) }
    });
    let (x, mut divisor) = (negate_if(b, x_negative, x), negate_if(b, y_negative, y));
    divisor.push(zero);
    // The quotient's bits come in at the bottom, as the dividend's move up into the remainder.
    let start = [&[b.i32(64 * count as u32)], &*x, &vec![zero; count + 1]].concat();
    let (label, state) = b.begin_loop(&start, &vec![Type::I64; 2 * count + 1]);
    let is_done = b.alu_with(Eq, state[0], 0);
    b.when(is_done, |b| b.break_to(label, &state[1..]));
    let one = b.i64(1);
    let mut next = shift(b, Shl, &state[1..], one);
    let goes = compare(b, LeU, 64 * divisor.len() as u32, &divisor, &next[count..]);
    let less = sum(b, Sub, &next[count..], &divisor);
    next[count..].iter_mut().zip(less).for_each(|(limb, less)| *limb = b.select(goes, less, *limb));
    let bit = b.resize(goes, Type::I64, false);
    next[0] = b.alu(Or, &[next[0], bit]);
    next.insert(0, b.alu_with(Sub, state[0], 1));
    b.continue_to(label, &next);
    let results = b.end();
    if matches!(alu, RemS | RemU) {
        return negate_if(b, x_negative, &results[count..2 * count]);
    }
    let differ = b.alu(Xor, &[x_negative, y_negative]);
    negate_if(b, differ, &results[..count])
}

/// The IR's narrowest type that holds this many bits, or 64 of them.
fn container(bits: u32) -> Type {
    Type::int(bits.next_power_of_two().max(8)).unwrap_or(Type::I64)
}

pub fn from_float(b: &mut Builder, x: Value, bits: u32, signed: bool) -> Values {
    if bits <= 64 {
        let ty = container(bits);
        let whole = b.convert(if signed { FloatToSigned } else { FloatToUnsigned }, x, ty);
        return resize(b, &[whole], ty.bits(), bits, false);
    }
    // Each limb comes off the top exactly.
    let (negative, wide) = (b.is_negative(x), b.convert(FloatToFloat, x, Type::F64));
    let (mut rest, mut size) = (b.alu(FAbs, &[wide]), Values::new());
    for weight in (0..bits.div_ceil(64) as i32).rev().map(|at| 2f64.powi(64 * at)) {
        let scaled = b.alu_with_float(FMul, rest, weight.recip());
        let limb = b.alu(RoundToZero, &[scaled]);
        let taken = b.alu_with_float(FMul, limb, weight);
        rest = b.alu(FSub, &[rest, taken]);
        size.insert(0, b.convert(FloatToUnsigned, limb, Type::I64));
    }
    let value = negate_if(b, negative, &size);
    trimmed(b, bits, value)
}

pub fn to_float(b: &mut Builder, x: &[Value], bits: u32, signed: bool, to: Type) -> Value {
    if bits <= 64 {
        let whole = resize(b, x, bits, container(bits).bits(), signed)[0];
        return rounded_integer(b, Rounding::Nearest, whole, signed, to);
    }
    let x = if signed { with_sign(b, bits, x) } else { x.into() };
    let negative = if signed { b.is_negative(x[x.len() - 1]) } else { b.bool(false) };
    let size = negate_if(b, negative, &x);
    // The first 64 bits from the highest one, of which the last also says whether any more follow.
    let (mut top, mut dropped, mut lower) = (size[0], b.i64(0), b.i64(0));
    for (at, pair) in size.windows(2).enumerate() {
        let (zeros, is_zero) = (b.alu(LeadingZeros, &[pair[1]]), b.alu_with(Eq, pair[1], 0));
        let (first, rest) =
            (b.alu(FunnelLeft, &[pair[1], pair[0], zeros]), b.alu(Shl, &[pair[0], zeros]));
        let rest = b.alu(Or, &[rest, lower]);
        let sticky = b.alu_with(MinU, rest, 1);
        let (first, end) = (b.alu(Or, &[first, sticky]), b.i64(64 * (at as u64 + 1)));
        let count = b.alu(Sub, &[end, zeros]);
        (top, dropped) = (b.select(is_zero, top, first), b.select(is_zero, dropped, count));
        lower = b.alu(Or, &[lower, pair[0]]);
    }
    // Whatever an `f32` must round is too large for an `f16`, so nothing is rounded twice.
    let digits = if to == Type::F16 { Type::F32 } else { to };
    let rounded = rounded_integer(b, Rounding::Nearest, top, false, digits);
    let (wide, exponent) =
        (b.convert(FloatToFloat, rounded, Type::F64), b.alu_with(Add, dropped, 1023));
    let scale = b.alu_with(Shl, exponent, 52);
    let scale = b.bitcast(scale, Type::F64);
    let positive = b.alu(FMul, &[wide, scale]);
    let opposite = b.alu(FNeg, &[positive]);
    let result = b.select(negative, opposite, positive);
    rounded_float(b, Rounding::Nearest, result, to)
}
