//! The logarithms, and what is made of them: the inverse hyperbolic functions and powers.

use super::coefficients::{ATANH, ATANH_FINE, LN_1P, LN_2, LOG2_E, LOG10_2, LOG10_E, TWO_THIRDS};
use super::exponential::{exp_of_moderate_pair, exp_of_pair, is_moderate};
use super::number::{Number, Pair};
use std::f64::consts::FRAC_1_SQRT_2;
use warpsmith_ir::{Alu, Type, float};

/// Writes a positive finite number as `2^exponent * mantissa`, with the mantissa in [√½, √2).
pub fn split(x: Number) -> (Number, Number) {
    let is_subnormal = x.lt(x.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let (exponent, mantissa) = split_normal(x.unless(is_subnormal, x * x.first_without_fraction()));
    (exponent - x.literal(x.fraction_bits() as f64).only_if(is_subnormal, 0.0), mantissa)
}

fn split_normal(x: Number) -> (Number, Number) {
    let (width, unit) = (x.fraction_bits(), x.first_without_fraction());
    let [least, one, unit_bits] = [FRAC_1_SQRT_2, 1.0, unit].map(|it| float::encode(x.ty(), it));
    let moved = x.bits() + (one - least);
    let mantissa = ((moved & ((1 << width) - 1)) + least).float();
    // In the low bits of `unit`, an integer reads as that much more than `unit`.
    ((moved >> width | unit_bits).float() - (unit + x.exponent_bias()), mantissa)
}

/// The exponent, and the logarithm of the mantissa as an exact head and a smaller tail.
fn parts<'a>(
    (exponent, mantissa): (Number<'a>, Number<'a>),
) -> (Number<'a>, Number<'a>, Number<'a>) {
    let head = mantissa - 1.0;
    if head.ty() == Type::F32 {
        return (exponent, head, head * head * head.polynomial(&LN_1P));
    }
    // That polynomial would be too long in f64. With s = h / (2 + h), ln(1 + h) is 2 atanh(s), and
    // 2s is h - sh.
    let s = head / (head + 2.0);
    let square = s * s;
    (exponent, head, s * square.fma(square.polynomial(&ATANH), -head))
}

/// `logarithm` if `x` is positive and finite, and otherwise what every logarithm gives for `x`.
fn with_special_cases<'a>(logarithm: Number<'a>, x: Number<'a>) -> Number<'a> {
    let special = x.unless(x.lt(0.0), f64::NAN).unless(x.eq(0.0), f64::NEG_INFINITY);
    logarithm.only_if(x.is_positive_and_finite(), special)
}

fn assemble<'a>(exponent: Number<'a>, head: Number<'a>, tail: Number<'a>) -> Number<'a> {
    let ln_2 = head.constant(&LN_2);
    exponent.fma(ln_2.high, head + exponent.fma(ln_2.low, tail))
}

pub fn ln(x: Number) -> Number {
    let (exponent, head, tail) = parts(split(x));
    with_special_cases(assemble(exponent, head, tail), x)
}

/// For a positive normal number.
pub fn ln_of_normal(x: Number) -> Number {
    let (exponent, head, tail) = parts(split_normal(x));
    assemble(exponent, head, tail)
}

pub fn log2(x: Number) -> Number {
    let (exponent, head, tail) = parts(split(x));
    let factor = x.constant(&LOG2_E);
    let fraction = head.fma(factor.high, tail.fma(factor.high, head * factor.low));
    with_special_cases(exponent + fraction, x)
}

pub fn log10(x: Number) -> Number {
    let (exponent, head, tail) = parts(split(x));
    let (factor, step) = (x.constant(&LOG10_E), x.constant(&LOG10_2));
    let small = tail.fma(factor.high, head.fma(factor.low, exponent * step.low));
    with_special_cases(exponent.fma(step.high, head.fma(factor.high, small)), x)
}

/// `ln(1 + x)`, plus `ln 2` where `doubled` holds.
fn ln_1p_doubled<'a>(x: Number<'a>, doubled: Option<Number<'a>>) -> Number<'a> {
    let sum = Pair::sum(x.literal(1.0), x);
    let (exponent, head, tail) = parts(split(sum.high));
    let exponent = doubled.map_or(exponent, |doubled| exponent.unless(doubled, exponent + 1.0));
    with_special_cases(assemble(exponent, head, tail + sum.low / sum.high), sum.high)
}

pub fn ln_1p(x: Number) -> Number {
    ln_1p_doubled(x, None).copy_sign(x)
}

/// Past this, `sqrt(x² ± 1)` is `x`.
const HUGE: f64 = 1e18;

pub fn asinh(x: Number) -> Number {
    let size = x.abs();
    let excess = size.fma(size / (size.fma(size, 1.0).sqrt() + 1.0), size);
    let is_huge = size.gt(HUGE);
    ln_1p_doubled(excess.unless(is_huge, size), Some(is_huge)).copy_sign(x)
}

pub fn acosh(x: Number) -> Number {
    let above = x - 1.0;
    let excess = above + above.fma(above, above + above).sqrt();
    let is_huge = x.gt(HUGE);
    ln_1p_doubled(excess.unless(is_huge, x), Some(is_huge)).unless(x.lt(1.0), f64::NAN)
}

pub fn atanh(x: Number) -> Number {
    let size = x.abs();
    let twice = size + size;
    let excess = twice.fma(size / (x.literal(1.0) - size), twice);
    (ln_1p_doubled(excess, None) * 0.5).copy_sign(x).unless(size.gt(1.0), f64::NAN)
}

/// The logarithm with about 12 more bits than a float has, which `pow` multiplies away.
///
/// It is `2 atanh(s)`, whose series takes only the high part of `s`. The low part comes in by the
/// derivative, so that the polynomial need not wait for it.
fn ln_as_pair<'a>(exponent: Number<'a>, mantissa: Number<'a>) -> Pair<'a> {
    let above = mantissa - 1.0;
    let divisor = Pair::sum(above.literal(2.0), above);
    let inverse = above.literal(1.0) / divisor.high;
    let s = above * inverse;
    let s_low = (-s).fma(divisor.low, (-s).fma(divisor.high, above)) * inverse;

    let square = s * s;
    let cube = Pair { high: square, low: s.fma(s, -square) }.scaled(s);
    let (first, rest) = (s.constant(&TWO_THIRDS), square * square.polynomial(&ATANH_FINE));
    let third = first.scaled(cube.high);
    let fraction = Pair::sum(s + s, third.high).plus_low(third.low);
    let sum = s.constant(&LN_2).scaled(exponent).plus_smaller(fraction);
    let slope = square.fma(square.fma(2.0, 2.0), 2.0);
    let small = cube.low.fma(first.high + rest, s_low.fma(slope, sum.low));
    Pair::sum(sum.high, cube.high.fma(rest, small))
}

pub fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let is_unusual = !x.is_positive_and_normal();
    let [exponent, mantissa] = is_unusual.rarely(|| split(x.abs()).into(), split_normal(x).into());
    let logarithm = ln_as_pair(exponent, mantissa);
    let product = logarithm.scaled(y);
    let is_unusual = is_unusual | !is_moderate(product.high);
    is_unusual.rarely(|| [any_power(x, y, logarithm)], [exp_of_moderate_pair(product)])[0]
}

/// `logarithm` is that of `|x|`, if that is positive and finite.
fn any_power<'a>(x: Number<'a>, y: Number<'a>, logarithm: Pair<'a>) -> Number<'a> {
    let high = with_special_cases(logarithm.high, x.abs());
    let size = exp_of_pair(Pair { high, ..logarithm }.scaled(y));
    let is_whole = |y: Number<'a>| y.unary(Alu::Floor).eq(y);
    let (whole, even) = (is_whole(y), is_whole(y * 0.5));
    let is_one = y.eq(0.0) | x.eq(1.0) | x.eq(-1.0) & y.abs().eq(f64::INFINITY);
    size.unless(whole & !even, size.copy_sign(x))
        .unless((-x).is_positive_and_finite() & !whole, f64::NAN)
        .unless(is_one, 1.0)
}
