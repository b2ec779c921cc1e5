//! The error function and the gamma function, with their relatives.

use super::Number;
use super::coefficients::{ERF, ERFC, LN_ERFC};
use super::elementary::sin_cos_pi;
use super::exponential::exp_of_moderate;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI};
use warpsmith_ir::{Alu, Math, Type};

/// For sizes up to 1.
fn erf_near_zero(x: Number) -> Number {
    (x * x).polynomial(&ERF).fma(x, x)
}

/// `exp(factor x²)`, for a factor that is a power of two, with the square's rounding made good.
fn gaussian(x: Number, factor: f64) -> Number {
    let x = x.clamp(-64.0, 64.0);
    let square = x * x;
    (square * factor).math(Math::Exp) * x.fma(x, -square).fma(factor, 1.0)
}

/// `exp(x²) erfc(x)` from zero on, in Shepherd and Laframboise's form.
fn scaled_tail(x: Number) -> Number {
    let near = x.clamp(0.0, 1e18);
    let inverse = x.literal(1.0) / (near + 4.0);
    let rough = (near - 4.0) * inverse;
    // The sum and the difference have lost the low bits of a small `x`.
    let residual = (-rough).fma(near, (rough + 1.0).fma(-4.0, near));
    let half = residual.fma(inverse, rough).polynomial(&ERFC).fma(0.5, 0.5);
    half / (x + 0.5)
}

/// `erfc(x)`, given `exp(-x²)`.
fn complement<'a>(x: Number<'a>, bell: Number<'a>) -> Number<'a> {
    let tail = bell * scaled_tail(x.abs());
    tail.unless(x.lt(0.0), x.literal(2.0) - tail)
}

pub fn erf(x: Number) -> Number {
    // From 6 on, the complement is lost in rounding.
    let size = x.abs().clamp(1.0, 6.0);
    let complement = exp_of_moderate((size - 1.0).polynomial(&LN_ERFC));
    let far = (x.literal(1.0) - complement).copy_sign(x);
    far.unless(x.abs().lt(1.0), erf_near_zero(x))
}

pub fn erfc(x: Number) -> Number {
    complement(x, gaussian(x, -1.0))
}

pub fn normal_distribution(x: Number) -> Number {
    complement(x * -FRAC_1_SQRT_2, gaussian(x, -0.5)) * 0.5
}

pub fn erfcx(x: Number) -> Number {
    let (tail, growth) = (scaled_tail(x.abs()), gaussian(x, 1.0));
    tail.unless(x.lt(0.0), growth.fma(2.0, -tail))
}

/// The inverse of `erf` at `y`, given `1 - |y|` too: Winitzki's estimate, and then Newton's method.
pub fn erf_inverse<'a>(y: Number<'a>, gap: Number<'a>) -> Number<'a> {
    const A: f64 = 0.147;
    let (size, ln_gap) = (y.abs(), gap.math(Math::Ln));
    let logarithm = ln_gap + size.math(Math::Ln1p);
    let middle = logarithm.fma(0.5, 2.0 / (PI * A));
    let estimate = ((middle * middle - logarithm / A).sqrt() - middle).sqrt();
    let improve = |x: Number<'a>, _| {
        let central = (size - erf_near_zero(x)) * (x * x).math(Math::Exp);
        let tail = scaled_tail(x);
        let outer = (tail.math(Math::Ln) - x.fma(x, ln_gap)) * tail;
        outer.unless(size.lt(0.6), central).fma(1.0 / FRAC_2_SQRT_PI, x)
    };
    let root =
        (0..y.by_width(2, 3)).fold(estimate.unless(size.lt(0.1), size / FRAC_2_SQRT_PI), improve);
    root.unless(gap.eq(0.0), f64::INFINITY).copy_sign(y)
}

/// Stirling's series converges well enough from here on.
const STIRLING_START: u32 = 10;

/// For a positive `x`: a `z` where the series serves, the rest of the series' logarithm there, and
/// `Γ(z) / Γ(x)`.
fn stirling(x: Number) -> [Number; 3] {
    const TERMS: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360360.0,
        1.0 / 156.0,
    ];
    let is_small = x.lt(f64::from(STIRLING_START));
    let ratio = (1..STIRLING_START).fold(x, |product, k| product * (x + f64::from(k)));
    let shift = x.literal(f64::from(STIRLING_START)).only_if(is_small, 0.0);
    let z = x + shift;
    let inverse = x.literal(1.0) / z;
    let series =
        TERMS.iter().rev().fold(x.literal(0.0), |sum, &term| sum.fma(inverse * inverse, term))
            * inverse;
    let lost = x - (z - shift);
    [z, lost.fma(z.math(Math::Ln), series), ratio.only_if(is_small, 1.0)]
}

/// Both gamma functions are computed in `f64`, since their terms cancel.
fn in_double<'a>(x: Number<'a>, function: impl FnOnce(Number<'a>) -> Number<'a>) -> Number<'a> {
    function(x.convert(Alu::FloatToFloat, Type::F64)).convert(Alu::FloatToFloat, x.ty())
}

pub fn gamma(x: Number) -> Number {
    in_double(x, |x| {
        let size = x.abs().clamp(0.0, 200.0);
        let [z, series, ratio] = stirling(size);
        // `Γ(|x|)` is `root * rest`, and may overflow where its reflection does not underflow.
        let root = z.math_with(Math::Pow, z.fma(0.5, -0.25));
        let rest = root * (-z).math(Math::Exp) * series.math(Math::Exp) * (2.0 * PI).sqrt() / ratio;
        let is_integer = x.eq(x.unary(Alu::Floor));
        let positive = (root * rest).unless(is_integer, (root * rest).unary(Alu::RoundToEven));
        let reflected =
            (x.literal(PI) / sin_cos_pi(x)[0] / (size * rest) / root).unless(is_integer, f64::NAN);
        positive.unless(x.lt(0.0), reflected).unless(size.lt(1e-20), x.literal(1.0) / x)
    })
}

pub fn ln_gamma(x: Number) -> Number {
    in_double(x, |x| {
        let size = x.abs();
        let [z, series, ratio] = stirling(size);
        let positive = (z - 0.5)
            .fma(z.math(Math::Ln) - 1.0, series + (0.5 * (2.0 * PI).ln() - 0.5))
            - ratio.math(Math::Ln);
        let reflected = (x.literal(PI) / (x * sin_cos_pi(x)[0]).abs()).math(Math::Ln) - positive;
        let result = positive.unless(x.eq(1.0) | x.eq(2.0), 0.0).unless(x.lt(0.0), reflected);
        let is_pole = x.lt(0.0) & x.eq(x.unary(Alu::Floor)) | size.eq(f64::INFINITY);
        result.unless(size.lt(1e-20), -size.math(Math::Ln)).unless(is_pole, f64::INFINITY)
    })
}
