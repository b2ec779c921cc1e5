//! C's functions that are a few steps away from the IR's own.

use super::Number;
use std::f64::consts::PI;
use warpsmith_ir::{Alu, Math, Type};

/// Halves go away from zero.
pub fn round(x: Number) -> Number {
    let integer = x.unary(Alu::RoundToZero);
    integer + x.literal(1.0).only_if((x - integer).abs().ge(0.5), 0.0).copy_sign(x)
}

/// The sine and the cosine of `π x`. Whole quarter turns come off exactly.
pub fn sin_cos_pi(x: Number) -> [Number; 2] {
    let turn = (x * 0.5).unary(Alu::RoundToEven).fma(-2.0, x);
    let quarters = (turn * 2.0).unary(Alu::RoundToEven);
    let angle = quarters.fma(-0.5, turn) * PI;
    let (sin, cos) = (angle.math(Math::Sin), angle.math(Math::Cos));
    let choose = |[none, one, two]: [_; 3]| {
        Number::unless(none, quarters.abs().eq(1.0), one * quarters)
            .unless(quarters.abs().eq(2.0), two)
    };
    let (sin, cos) = (choose([sin, cos, -sin]), choose([cos, -sin, -cos]));
    [sin.unless(sin.eq(0.0), x.literal(0.0).copy_sign(x)), cos + 0.0]
}

/// `powr`, which is `exp(y log x)` even where that is not a number.
pub fn power_of_positive<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let is_vague = (x.eq(0.0) | !x.is_finite()) & y.eq(0.0) | x.eq(1.0) & !y.is_finite();
    x.abs().math_with(Math::Pow, y).unless(x.lt(0.0) | is_vague, f64::NAN)
}

/// `ldexp`, whose count is an `i32`. So are those below.
pub fn scale_by_count<'a>(x: Number<'a>, count: Number<'a>) -> Number<'a> {
    scale(x, count.convert(Alu::SignedToFloat, x.ty()))
}

/// `pown`
pub fn whole_power<'a>(x: Number<'a>, count: Number<'a>) -> Number<'a> {
    let size = x.abs().math_with(Math::Pow, count.convert(Alu::SignedToFloat, x.ty()));
    size.unless((count & 1).eq(1), size.copy_sign(x))
}

/// `rootn`
pub fn whole_root<'a>(x: Number<'a>, count: Number<'a>) -> Number<'a> {
    let n = count.convert(Alu::SignedToFloat, x.ty());
    let inverse = x.literal(1.0) / n;
    let rough = x.abs().math_with(Math::Pow, inverse);
    // The inverse was rounded, and the logarithm of `x` magnifies that error.
    let lacking = (-n).fma(inverse, 1.0) * inverse * x.abs().math(Math::Ln);
    let size = rough.fma(lacking, rough).only_if(lacking.is_finite() & rough.is_finite(), rough);
    let is_odd = (count & 1).eq(1);
    let root = size.unless(is_odd, size.copy_sign(x));
    root.unless(n.eq(0.0) | x.lt(0.0) & !is_odd, f64::NAN)
}

/// `x * 2^n`. The first steps down stop short of the subnormals, so that only the last one rounds.
pub fn scale<'a>(mut x: Number<'a>, mut n: Number<'a>) -> Number<'a> {
    let (most, least) = (x.exponent_bias(), 1.0 - x.exponent_bias());
    let power = |n: Number<'a>| {
        (n + most)
            .convert(Alu::FloatToSigned, Type::I32)
            .convert(Alu::ZeroExtend, n.ty().as_int())
            .as_exponent()
    };
    for _ in 0..2 {
        let step = x
            .literal(0.0)
            .unless(n.gt(most), most)
            .unless(n.lt(least), least + x.fraction_bits() as f64 + 1.0);
        (x, n) = (x * power(step), n - step);
    }
    x * power(n.clamp(least, most))
}

/// `frexp`: a fraction from a half to one, and an exponent.
pub fn split_exponent(x: Number) -> [Number; 2] {
    let (bias, shift) = (x.exponent_bias(), x.fraction_bits());
    let is_subnormal = x.abs().lt(2f64.powf(1.0 - bias));
    let bits = x.unless(is_subnormal, x * 2f64.powi(64)).bits();
    let field = (2 * bias as u64 + 1) << shift;
    let biased = ((bits & field) >> shift)
        .convert(Alu::Truncate, Type::I32)
        .convert(Alu::SignedToFloat, x.ty());
    let exponent = biased - x.literal(bias - 1.0).unless(is_subnormal, bias + 63.0);
    let is_plain = x.abs().is_positive_and_finite();
    [
        (bits & !field | (bias as u64 - 1) << shift).float().only_if(is_plain, x),
        exponent.only_if(is_plain, 0.0),
    ]
}

/// IEEE's remainder, and the last seven bits of the nearest quotient with its sign.
pub fn remainder<'a>(x: Number<'a>, y: Number<'a>) -> [Number<'a>; 2] {
    let size = y.abs();
    let reduced = x.abs().math_with(Math::Rem, size * 128.0);
    let rest = reduced.math_with(Math::Rem, size);
    let quotient = ((reduced - rest) / size).unary(Alu::RoundToEven);
    let goes_up = rest.gt(size - rest) | rest.eq(size - rest) & quotient.is_odd();
    let quotient = quotient.unless(goes_up, quotient + 1.0);
    [
        rest.unless(goes_up, rest - size).flip_sign(x.bits()),
        quotient.unless(quotient.eq(128.0), 0.0).flip_sign(x.bits() ^ y.bits()),
    ]
}
