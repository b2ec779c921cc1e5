//! Roots, `hypot` and the remainder.

use super::coefficients::INVERSE_CBRT;
use super::logarithm::split;
use super::number::Number;
use warpsmith_ir::{Alu, float};

const CBRT_2: f64 = 1.259_921_049_894_873_2;

pub fn rsqrt(x: Number) -> Number {
    x.literal(1.0) / x.sqrt()
}

pub fn cbrt(x: Number) -> Number {
    let (exponent, mantissa) = split(x.abs());
    let (third, biased) = exponent.round_product(1.0 / 3.0, x.exponent_bias());
    // What is left of the exponent is -1, 0 or 1, and this is `base` to that power.
    let left = third.fma(-3.0, exponent);
    let power =
        |base: f64| x.literal(1.0).unless(left.gt(0.0), base).unless(left.lt(0.0), 1.0 / base);
    let cube = mantissa * power(2.0);
    // Newton's method needs no division on the inverse root.
    let mut inverse = (mantissa - 1.0).polynomial(&INVERSE_CBRT) * power(1.0 / CBRT_2);
    for _ in 0..x.by_width(0, 1) {
        let error = (inverse * inverse).fma(-cube * inverse, 1.0);
        inverse = (inverse * (1.0 / 3.0)).fma(error, inverse);
    }
    let root = cube * (inverse * inverse);
    let square = root * root;
    let excess = root.fma(root, -square).fma(root, square.fma(root, -cube));
    let root = excess.fma(inverse * inverse * (-1.0 / 3.0), root);
    (root * biased.as_exponent()).copy_sign(x).only_if(x.abs().is_positive_and_finite(), x)
}

pub fn hypot<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let (x, y) = (x.abs(), y.abs());
    let (long, short) = (x.unless(x.lt(y), y), y.unless(x.lt(y), x));
    // Scaling by a power of two keeps the squares from overflowing or losing bits.
    let limit = x.by_width(1e15, 1e120);
    let step = float::decode(
        x.ty(),
        (x.exponent_bias() as u64 + x.by_width(90, 700)) << x.fraction_bits(),
    );
    let (is_huge, is_tiny) = (long.gt(limit), long.lt(1.0 / limit));
    let scale = |step: f64| x.literal(1.0).unless(is_huge, 1.0 / step).unless(is_tiny, step);
    let inwards = scale(step);
    let (long, short) = (long * inwards, short * inwards);
    let length = long.fma(long, short * short).sqrt() * scale(1.0 / step);
    length.unless(x.eq(f64::INFINITY) | y.eq(f64::INFINITY), f64::INFINITY)
}

/// The exact remainder, while the quotient is small enough to be off by at most one.
fn short_remainder<'a>(size: Number<'a>, divisor: Number<'a>) -> Number<'a> {
    let rest = (-(size / divisor).unary(Alu::Floor)).fma(divisor, size);
    rest.unless(rest.lt(0.0), rest + divisor)
}

pub fn rem<'a>(x: Number<'a>, y: Number<'a>) -> Number<'a> {
    let (size, divisor, unit) = (x.abs(), y.abs(), x.first_without_fraction());
    let reach = divisor * unit;
    // Long division, nearly a whole significand at a time, by the divisor times a power of two.
    let shorten = || {
        let (_, mantissa) = split(divisor);
        let step = |size: Number<'a>| {
            let leading_bit = (size.bits() & float::encode(x.ty(), f64::INFINITY)).float();
            short_remainder(size, leading_bit * (8.0 / unit) * mantissa)
        };
        [size.repeat_while(|size| size.ge(reach), step)]
    };
    let is_long = size.ge(reach) & size.lt(f64::INFINITY) & divisor.gt(0.0);
    let [size] = is_long.rarely(shorten, [size]);
    size.only_if(size.lt(divisor), short_remainder(size, divisor)).copy_sign(x)
}
