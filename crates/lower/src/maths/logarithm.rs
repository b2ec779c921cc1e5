//! The logarithms, and what is made of them: the inverse hyperbolic functions and powers.

use super::coefficients::{ATANH, ATANH_FINE, LN_1P, LN_2, LOG2_E, LOG10_2, LOG10_E, TWO_THIRDS};
use super::exponential::exp_of_pair;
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
fn ln_as_pair(x: Number) -> Pair {
    let (exponent, mantissa) = split(x);
    let above = mantissa - 1.0;
    let divisor = Pair::sum(x.literal(2.0), above);
    let inverse = x.literal(1.0) / divisor.high;
    let high = above * inverse;
    let s =
        Pair { high, low: (-high).fma(divisor.low, (-high).fma(divisor.high, above)) * inverse };

    let square = s.times(s);
    let rounded = square.high + square.low;
    let first = x.constant(&TWO_THIRDS);
    let series =
        Pair::sum(first.high, rounded * rounded.polynomial(&ATANH_FINE)).plus_low(first.low);
    let twice = Pair { high: s.high + s.high, low: s.low + s.low };
    let fraction = twice.plus_smaller(square.times(s).times(series));
    let sum = x.constant(&LN_2).scaled(exponent).plus_smaller(fraction);
    Pair { high: with_special_cases(sum.high, x), ..sum }
}

pub fn pow<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let size = exp_of_pair(ln_as_pair(x.abs()).scaled(y));
    let is_whole = |y: Number<'a>| y.unary(Alu::Floor).eq(y);
    let (whole, even) = (is_whole(y), is_whole(y * 0.5));
    let is_one = y.eq(0.0) | x.eq(1.0) | x.eq(-1.0) & y.abs().eq(f64::INFINITY);
    size.unless(whole & !even, size.copy_sign(x))
        .unless((-x).is_positive_and_finite() & !whole, f64::NAN)
        .unless(is_one, 1.0)
}
