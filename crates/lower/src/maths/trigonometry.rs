//! The circular functions and their inverses.

use super::coefficients::{ASIN, ATAN, COS, HALF_PI, SIN, TAN, TWO_OVER_PI};
use super::number::{Number, Pair};
use std::f64::consts::FRAC_2_PI;
use warpsmith_ir::{Access, Alu, Op, Space, Symbol, SymbolData, Type};

/// The bits of `2 / π` that the largest float of this type needs, in words of its width.
pub fn table(ty: Type) -> SymbolData {
    let init: Vec<u8> = if ty == Type::F64 {
        TWO_OVER_PI.iter().flat_map(|word| word.to_le_bytes()).collect()
    } else {
        let halves = TWO_OVER_PI.iter().flat_map(|&word| [(word >> 32) as u32, word as u32]);
        halves.skip(1).take(8).flat_map(u32::to_le_bytes).collect()
    };
    let (name, size) = (format!("two_over_pi_{ty:?}"), Some(init.len() as u32));
    SymbolData { name, space: Space::Constant, size, align: ty.bytes(), init }
}

/// Writes `size` as `quarters * π/2 + rest`. Only the low two bits of `quarters` count.
fn reduce(size: Number, table: Symbol) -> (Number, Pair) {
    // Cody and Waite's method, in which the first subtraction is exact.
    let (count, quarters) = size.round_product(FRAC_2_PI, 0.0);
    let half_pi = size.terms(&HALF_PI);
    let first = count.fma(-half_pi[0], size);
    let second = count * -half_pi[1];
    let Pair { high, low } = Pair::sum(first, second);
    let low = count.fma(-half_pi[2], low + count.fma(-half_pi[1], -second));
    let [quarters, high, low] = size
        .gt(size.by_width(1e5, 1e12))
        .rarely(|| reduce_huge(size, table), [quarters, high, low]);
    (quarters, Pair { high, low })
}

/// Payne and Hanek's method: the significand times the three words of `2 / π` that reach neither
/// whole turns nor too far below the point.
fn reduce_huge(size: Number, table: Symbol) -> [Number; 3] {
    let (bits, fraction_bits) = (size.bits(), size.fraction_bits());
    let (word, width) = (bits.ty(), u64::from(size.ty().bits()));
    let significand = bits & ((1 << fraction_bits) - 1) | 1 << fraction_bits;
    let skipped = size.exponent_bias() as u64 + fraction_bits + 2 - width;
    let position = (bits >> fraction_bits) - skipped;
    let offset = (position >> u64::from(width.ilog2())) * (width / 8);
    let start = size.build(|b| b.value(Op::SymbolAddress(table), &[], Type::I64))
        + offset.convert(Alu::ZeroExtend, Type::I64);
    let words = [0, 1, 2, 3].map(|at| {
        let address = (start + at * width / 8).value;
        size.build(|b| b.load(word, Access::new(Space::Constant, word.bytes()), address))
    });
    let window = [0, 1, 2].map(|at| words[at].ternary(Alu::FunnelLeft, words[at + 1], position));

    // The product counts turns, with the point above its top word.
    let [top, middle, bottom] = window.map(|word| word * significand);
    let carried = window[2].binary(Alu::MulHighU, significand);
    let middle = middle + carried;
    let carry = middle.lt(carried).convert(Alu::ZeroExtend, word);
    let top = top + window[1].binary(Alu::MulHighU, significand) + carry;
    let quarters = (top + (1 << (width - 3))) >> (width - 2);
    let top = top - (quarters << (width - 2));

    // Three quarters of a word fit in a float exactly.
    let piece = width * 3 / 4;
    let pieces = [
        top.binary(Alu::ShrS, width - piece),
        top.ternary(Alu::FunnelRight, middle, width / 2) & ((1 << piece) - 1),
        middle.ternary(Alu::FunnelRight, bottom, piece) & ((1 << piece) - 1),
    ];
    let mut unit = 4.0;
    let [first, second, third] = pieces.map(|bits| {
        unit /= (1u64 << piece) as f64;
        bits.convert(Alu::SignedToFloat, size.ty()) * unit
    });
    let rough = Pair::sum(first, second).plus_low(third);
    let rest = Pair::sum(rough.high, rough.low).times(size.constant(&HALF_PI));
    [quarters, rest.high.only_if(size.lt(f64::INFINITY), f64::NAN), rest.low]
}

/// `sin(quarters * π/2 + rest)`
fn sine<'a>(quarters: Number<'a>, Pair { high, low }: Pair<'a>) -> Number<'a> {
    let square = high * high;
    let sin = high + (square * high).fma(square.polynomial(&SIN), low);
    let small = (square * square).fma(square.polynomial(&COS), -high * low);
    let cos = (high * -0.5).fma(high, small) + 1.0;
    let sign = quarters << u64::from(high.ty().bits() - 2);
    cos.unless((quarters & 1).eq(0), sin).flip_sign(sign)
}

pub fn sin(x: Number, table: Symbol) -> Number {
    let (quarters, rest) = reduce(x.abs(), table);
    sine(quarters, rest).flip_sign(x.bits())
}

pub fn cos(x: Number, table: Symbol) -> Number {
    let (quarters, rest) = reduce(x.abs(), table);
    sine(quarters + 1, rest)
}

pub fn tan(x: Number, table: Symbol) -> Number {
    let (quarters, Pair { high, low }) = reduce(x.abs(), table);
    let square = high * high;
    let tan = Pair::sum(high, (square * high).fma(square.polynomial(&TAN), low.fma(square, low)));
    // In the odd quarters the result is -1 / tan, and one Newton step brings in the low part.
    let inverse = x.literal(-1.0) / tan.high;
    let inverse = inverse.fma(inverse.fma(tan.low, inverse.fma(tan.high, 1.0)), inverse);
    inverse.unless((quarters & 1).eq(0), tan.high).flip_sign(x.bits())
}

/// Whether `size` is past a half, and `asin` of it if not, or else half of its `acos`.
fn arc(size: Number) -> (Number, Pair) {
    let is_large = size.gt(0.5);
    let square = (size * size).unless(is_large, size.fma(-0.5, 0.5));
    let high = size.unless(is_large, square.sqrt());
    (is_large, Pair { high, low: high * square * square.polynomial(&ASIN) })
}

/// `quarters * π/2 + factor * angle`, for a factor that is a power of two or its negation.
fn turned<'a>(quarters: Number<'a>, factor: Number<'a>, angle: Pair<'a>) -> Number<'a> {
    let half_pi = quarters.constant(&HALF_PI);
    let head = Pair::sum(quarters * half_pi.high, angle.high * factor);
    head.high + angle.low.fma(factor, quarters.fma(half_pi.low, head.low))
}

pub fn asin(x: Number) -> Number {
    let (is_large, angle) = arc(x.abs());
    let large = turned(x.literal(1.0), x.literal(-2.0), angle);
    large.only_if(is_large, angle.high + angle.low).copy_sign(x)
}

pub fn acos(x: Number) -> Number {
    let (is_large, angle) = arc(x.abs());
    let quarters = x.literal(2.0).unless(x.gt(0.0), 0.0).only_if(is_large, 1.0);
    turned(quarters, x.literal(2.0).only_if(is_large, -1.0).flip_sign(x.bits()), angle)
}

/// `atan` of a ratio of at most 1.
fn slope(ratio: Number) -> Pair {
    Pair { high: ratio, low: ratio.odd_tail(&ATAN) }
}

pub fn atan(x: Number) -> Number {
    let (size, one) = (x.abs(), x.literal(1.0));
    let is_steep = size.gt(1.0);
    let angle = slope(size.unless(is_steep, one / size));
    let steep = turned(one, x.literal(-1.0), angle);
    steep.only_if(is_steep, angle.high + angle.low).copy_sign(x)
}

pub fn atan2<'a>(y: Number<'a>, x: Number<'a>) -> Number<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let ratio = rise.unless(is_steep, run) / run.unless(is_steep, rise);
    // Two infinities lie on the diagonal, and two zeros on the x axis.
    let ratio = ratio.unless(rise.eq(run), 1.0).unless((rise + run).eq(0.0), 0.0);
    let quarters = x.literal(2.0).only_if(x.has_sign_bit(), 0.0).unless(is_steep, 1.0);
    let factor = x.literal(1.0).unless(is_steep, -1.0).flip_sign(x.bits());
    turned(quarters, factor, slope(ratio)).copy_sign(y)
}
