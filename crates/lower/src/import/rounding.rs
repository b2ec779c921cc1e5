//! Directed rounding, built exactly from rounding to nearest.
//!
//! Each operation is rounded to nearest, and then moved to its neighbour if the exact result lies
//! on the wanted side. A fused multiply-add finds that side: it rounds once, and keeps the sign of
//! a residue even when that underflows to zero, while an exact cancellation gives `+0`.

use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// Which side of the nearest float the exact result is asked to lie on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Below,
    Above,
}

impl Side {
    fn opposite(self) -> Self {
        if self == Self::Above { Self::Below } else { Self::Above }
    }
}

/// Moves `nearest` as `mode` asks, given a test of where the exact result lies.
fn redirect(
    b: &mut Builder,
    mode: Rounding,
    nearest: Value,
    lies: impl Fn(&mut Builder, Side) -> Value,
) -> Value {
    if mode == Rounding::Nearest {
        return nearest;
    }
    let negative = b.is_negative(nearest);
    let (moves, shrinks) = match mode {
        Rounding::Up => (lies(b, Side::Above), negative),
        Rounding::Down => (lies(b, Side::Below), b.not(negative)),
        _ => {
            let [above, below] = [Side::Above, Side::Below].map(|side| lies(b, side));
            (b.select(negative, above, below), b.bool(true))
        }
    };
    let bits = b.as_int(nearest);
    let one = b.like(bits, 1);
    let step = b.replace_if(shrinks, one, u64::MAX);
    let neighbour = b.alu(Add, &[bits, step]);
    let neighbour = b.bitcast(neighbour, b.ty(nearest));
    b.select(moves, neighbour, nearest)
}

/// Negates `value` when asking about the side above, which turns that into the side below.
fn facing(b: &mut Builder, side: Side, value: Value) -> Value {
    if side == Side::Above { b.alu(FNeg, &[value]) } else { value }
}

fn ordered(b: &mut Builder, side: Side, less: Alu, exact: Value, nearest: Value) -> Value {
    b.alu(less, &if side == Side::Below { [exact, nearest] } else { [nearest, exact] })
}

/// Whether `x * y` is less than `z`, exactly. Two zeros must have the same sign.
fn product_is_less(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    let minus_c = b.alu(FNeg, &[z]);
    let residue = b.alu(Fma, &[x, y, minus_c]);
    let tests = [b.is_negative(residue), b.alu(FEq, &[residue, residue])];
    b.alu(And, &tests)
}

/// The rounded sum, and what it lacks. The latter is infinite if the sum overflows.
fn sum_and_error(b: &mut Builder, x: Value, y: Value) -> [Value; 2] {
    let sizes = [x, y].map(|term| b.alu(FAbs, &[term]));
    let swap = b.alu(FLt, &sizes);
    let (large, small) = (b.select(swap, y, x), b.select(swap, x, y));
    let sum = b.alu(FAdd, &[x, y]);
    let from_small = b.alu(FSub, &[sum, large]);
    [sum, b.alu(FSub, &[small, from_small])]
}

/// Rounding down gives `-0` for a sum that cancels, so it is done as `-up(-x)`.
fn mirrored<const N: usize>(
    b: &mut Builder,
    negated: [Value; N],
    up: impl FnOnce(&mut Builder, [Value; N]) -> Value,
) -> Value {
    let negated = negated.map(|value| b.alu(FNeg, &[value]));
    let result = up(b, negated);
    b.alu(FNeg, &[result])
}

pub fn rounded_sum(b: &mut Builder, mode: Rounding, [x, y]: [Value; 2]) -> Value {
    match mode {
        Rounding::Nearest => b.alu(FAdd, &[x, y]),
        Rounding::Down => mirrored(b, [x, y], |b, terms| rounded_sum(b, Rounding::Up, terms)),
        _ => {
            let [sum, error] = sum_and_error(b, x, y);
            let zero = b.like(sum, 0);
            redirect(b, mode, sum, |b, side| ordered(b, side, FLt, error, zero))
        }
    }
}

pub fn rounded_product(b: &mut Builder, mode: Rounding, [x, y]: [Value; 2]) -> Value {
    let product = b.alu(FMul, &[x, y]);
    redirect(b, mode, product, |b, side| {
        let [x, product] = [x, product].map(|value| facing(b, side, value));
        product_is_less(b, x, y, product)
    })
}

pub fn rounded_quotient(b: &mut Builder, mode: Rounding, [x, y]: [Value; 2]) -> Value {
    let quotient = b.alu(FDiv, &[x, y]);
    redirect(b, mode, quotient, |b, side| {
        // With a positive divisor, `x / y > q` just when `q * y < x`.
        let (x, y) = (b.alu(CopySign, &[x, quotient]), b.alu(FAbs, &[y]));
        let [quotient, x] = [quotient, x].map(|value| facing(b, side.opposite(), value));
        product_is_less(b, quotient, y, x)
    })
}

pub fn rounded_root(b: &mut Builder, mode: Rounding, square: Value) -> Value {
    let root = b.alu(Sqrt, &[square]);
    redirect(b, mode, root, |b, side| {
        let size = b.alu(FAbs, &[root]);
        let [root, square] = [root, square].map(|value| facing(b, side.opposite(), value));
        product_is_less(b, root, size, square)
    })
}

pub fn rounded_fma(b: &mut Builder, mode: Rounding, [x, y, z]: [Value; 3]) -> Value {
    match mode {
        Rounding::Nearest => return b.alu(Fma, &[x, y, z]),
        Rounding::Down => {
            return mirrored(b, [x, z], |b, [x, z]| rounded_fma(b, Rounding::Up, [x, y, z]));
        }
        _ => {}
    }
    let nearest = b.alu(Fma, &[x, y, z]);
    let [x, y, z, scaled] = away_from_the_ends(b, [x, y, z, nearest]);
    redirect(b, mode, nearest, |b, side| {
        // The error is `x * y + gap + rest`. The first two round monotonically, and can come to
        // a `-rest` other than zero only by a cancellation so deep that it is exact.
        let [x, z, scaled] = [x, z, scaled].map(|value| facing(b, side, value));
        let minus_nearest = b.alu(FNeg, &[scaled]);
        let [gap, rest] = sum_and_error(b, z, minus_nearest);
        let most = b.alu(Fma, &[x, y, gap]);
        let minus_rest = b.alu(FNeg, &[rest]);
        let plainly = b.alu(FLt, &[most, minus_rest]);
        let tests = [b.is_negative(most), b.alu(FEq, &[most, most])];
        let by_sign = b.alu(And, &tests);
        let (zero, size) = (b.like(rest, 0), b.alu(FAbs, &[rest]));
        let has_rest = b.alu(FLt, &[zero, size]);
        b.select(has_rest, plainly, by_sign)
    })
}

/// Scales the operands and result of a fused multiply-add, exactly, so that their residues
/// neither underflow nor overflow.
fn away_from_the_ends(b: &mut Builder, [x, y, z, result]: [Value; 4]) -> [Value; 4] {
    let ty = b.ty(result);
    let (tiny, lift) = if ty == Type::F64 { (-800, 200) } else { (-80, 48) };
    let sizes = [z, result].map(|value| b.alu(FAbs, &[value]));
    let largest = b.alu(FMax, &sizes);
    let is_tiny = b.alu_with_float(FLt, largest, 2f64.powi(tiny));
    let gap = b.alu(FSub, &[z, result]);
    let gap = b.alu(FAbs, &[gap]);
    let overflows = b.alu_with_float(FEq, gap, f64::INFINITY);
    let [up, down, one] = [2f64.powi(lift), 0.25, 1.0].map(|scale| b.float(ty, scale));
    let unless_tiny = b.select(overflows, down, one);
    let scale = b.select(is_tiny, up, unless_tiny);

    // The smaller factor has room to grow, and the larger to shrink.
    let sizes = [x, y].map(|factor| b.alu(FAbs, &[factor]));
    let x_is_smaller = b.alu(FLt, &sizes);
    let scales_y = b.alu(Xor, &[x_is_smaller, is_tiny]);
    let (scaled, other) = (b.select(scales_y, y, x), b.select(scales_y, x, y));
    let [scaled, z, result] = [scaled, z, result].map(|value| b.alu(FMul, &[value, scale]));
    [scaled, other, z, result]
}

/// Converts between any two float types.
pub fn rounded_float(b: &mut Builder, mode: Rounding, value: Value, to: Type) -> Value {
    let from = b.ty(value);
    if from == to || from.bits() < to.bits() {
        return b.convert(FloatToFloat, value, to);
    }
    let exact = b.at_least_single(value);
    let nearest = b.convert(FloatToFloat, exact, to);
    redirect(b, mode, nearest, |b, side| {
        let back = b.convert(FloatToFloat, nearest, b.ty(exact));
        ordered(b, side, FLt, exact, back)
    })
}

pub fn rounded_integer(
    b: &mut Builder,
    mode: Rounding,
    value: Value,
    signed: bool,
    to: Type,
) -> Value {
    let ty = b.ty(value);
    let (to_float, to_int, less) = if signed {
        (SignedToFloat, FloatToSigned, LtS)
    } else {
        (UnsignedToFloat, FloatToUnsigned, LtU)
    };
    let nearest = b.convert(to_float, value, to);
    redirect(b, mode, nearest, |b, side| {
        let wide = b.at_least_single(nearest);
        let back = b.convert(to_int, wide, ty);
        let inside = ordered(b, side, less, value, back);
        // The way back saturates, which hides a float that is out of the integer's range.
        let end = 2f64.powi((ty.bits() - u32::from(signed)) as i32);
        let outside = if side == Side::Below {
            let end = b.float_like(wide, end);
            b.alu(FLe, &[end, wide])
        } else {
            b.alu_with_float(FLt, wide, -end)
        };
        b.alu(Or, &[inside, outside])
    })
}
