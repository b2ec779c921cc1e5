//! Shorter forms of some `f32` functions, for fast maths. Each leaves its unusual arguments to the
//! precise form, behind a branch.

use super::coefficients::{COS, HALF_PI, SIN};
use super::exponential::exp;
use super::logarithm::ln_of_normal;
use super::number::Number;
use std::f64::consts::FRAC_2_PI;
use warpsmith_ir::Math;

pub fn write_out<'a>(
    math: Math,
    x: Number<'a>,
    y: Number<'a>,
    precise: impl FnOnce() -> Number<'a>,
) -> Number<'a> {
    let (is_unusual, usual) = match math {
        Math::Sin => (x.abs().gt(1e5), sine(x, 0)),
        Math::Cos => (x.abs().gt(1e5), sine(x, 1)),
        Math::Ln => (!x.is_positive_and_normal(), ln_of_normal(x)),
        Math::Pow => {
            // Powers of zero are common, since programs clamp their bases.
            let is_zero = x.bits().eq(0);
            let power = y * ln_of_normal(x).unless(is_zero, f64::NEG_INFINITY);
            (!((x.is_positive_and_normal() | is_zero) & power.eq(power)), exp(power))
        }
        _ => return precise(),
    };
    is_unusual.rarely(|| [precise()], [usual])[0]
}

/// One step of Newton's method from the estimate. That makes a NaN of zero and of infinity, whose
/// estimates are right as they are.
pub fn rsqrt(x: Number) -> Number {
    let estimate = x.math(Math::RsqrtEstimate);
    let excess = (x * estimate).fma(estimate, -1.0);
    let refined = (estimate * -0.5).fma(excess, estimate);
    refined.only_if(refined.gt(0.0), estimate)
}

/// `sin(x + turns * π/2)`
fn sine(x: Number, turns: u64) -> Number {
    let (count, quarters) = x.round_product(FRAC_2_PI, 0.0);
    let rest = x.terms(&HALF_PI).into_iter().fold(x, |rest, part| count.fma(-part, rest));
    let (square, quarters) = (rest * rest, quarters + turns);
    let cos = square.fma(square.fma(square.polynomial(&COS), -0.5), 1.0);
    cos.unless((quarters & 1).eq(0), rest.odd_polynomial(&SIN)).flip_sign(quarters << 30)
}
