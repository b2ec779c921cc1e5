//! The exponentials, and the hyperbolic functions that are made of them.

use super::coefficients::{EXP, EXP_M1, EXP2, LN_2, SINH, TANH};
use super::number::{Number, Pair};
use std::f64::consts::LOG2_E;

/// An argument past which the exponential, halved or not, has overflowed or underflowed.
fn limit(x: Number) -> f64 {
    x.by_width(110.0, 750.0)
}

/// `y * 2^k`, given `k` plus twice the exponent bias. Two factors reach the subnormals and infinity.
fn scale<'a>(y: Number<'a>, biased: Number<'a>) -> Number<'a> {
    let half = biased >> 1;
    y * half.as_exponent() * (biased - half).as_exponent()
}

/// Writes `x` as `k ln 2 + rest`, and gives `k + bias` and the rest, whose high part is exact.
fn reduce(x: Number, bias: f64) -> (Number, Pair) {
    let (k, biased) = x.round_product(LOG2_E, bias);
    let ln_2 = x.terms(&LN_2);
    (biased, Pair { high: k.fma(-ln_2[0], x), low: k * -ln_2[1] })
}

/// Writes `exp(x)` as `2^k y`, and gives `k + bias` and `y`.
fn reduced_exp(x: Number, bias: f64) -> (Number, Number) {
    let (k, biased) = x.round_product(LOG2_E, bias);
    let rest = x.terms(&LN_2).into_iter().fold(x, |rest, part| k.fma(-part, rest));
    (biased, rest.polynomial(&EXP).fma(rest, 1.0).fma(rest, 1.0))
}

/// `exp(x) * 2^power`
fn exp_scaled(x: Number, power: f64) -> Number {
    let (biased, near_one) =
        reduced_exp(x.clamp(-limit(x), limit(x)), 2.0 * x.exponent_bias() + power);
    scale(near_one, biased)
}

pub fn exp(x: Number) -> Number {
    exp_scaled(x, 0.0)
}

/// For an argument whose exponential is sure to be a normal number.
pub fn exp_of_moderate(x: Number) -> Number {
    let (biased, near_one) = reduced_exp(x, x.exponent_bias());
    near_one * biased.as_exponent()
}

pub fn exp2(x: Number) -> Number {
    let x = x.clamp(-1.5 * limit(x), 1.5 * limit(x));
    let (k, biased) = x.round_product(1.0, 2.0 * x.exponent_bias());
    let rest = x - k;
    scale(rest.polynomial(&EXP2).fma(rest, 1.0), biased)
}

/// `exp(rest) - 1 - rest.high`
fn exp_tail(rest: Pair) -> Number {
    let rounded = rest.high + rest.low;
    (rounded * rounded).fma(rounded.polynomial(&EXP_M1), rest.low)
}

/// Close enough that a result which a float can hold comes out exactly.
fn exp_of_rest(rest: Pair) -> Number {
    let head = Pair::sum(rest.high.literal(1.0), rest.high);
    head.high + (head.low + exp_tail(rest))
}

pub fn exp_of_pair(Pair { high, low }: Pair) -> Number {
    let (biased, rest) = reduce(high.clamp(-limit(high), limit(high)), 2.0 * high.exponent_bias());
    let rest = rest.plus_low(low.only_if(high.abs().lt(limit(high)), 0.0));
    scale(exp_of_rest(rest), biased)
}

/// Whether the exponential is sure to be a normal number.
pub fn is_moderate(x: Number) -> Number {
    x.abs().lt(x.by_width(86.0, 707.0))
}

pub fn exp_of_moderate_pair(Pair { high, low }: Pair) -> Number {
    let (biased, rest) = reduce(high, high.exponent_bias());
    exp_of_rest(rest.plus_low(low)) * biased.as_exponent()
}

pub fn exp_m1(x: Number) -> Number {
    // Half of the result is computed, since 2^k can overflow where the result does not.
    let (biased, rest) = reduce(x.clamp(-40.0, x.by_width(89.0, 710.0)), x.exponent_bias() - 1.0);
    let power = biased.as_exponent();
    let half = power.fma(exp_tail(rest), power.fma(rest.high, power - 0.5));
    (half + half).unless(x.abs().lt(1e-20), x)
}

pub fn sinh(x: Number) -> Number {
    let size = x.abs();
    let half = exp_scaled(size, -1.0);
    let large = half - x.literal(0.25) / half;
    large.unless(size.lt(1.0), size.odd_polynomial(&SINH)).copy_sign(x)
}

pub fn cosh(x: Number) -> Number {
    let half = exp_scaled(x.abs(), -1.0);
    half + x.literal(0.25) / half
}

pub fn tanh(x: Number) -> Number {
    let size = x.abs();
    let large = x.literal(1.0) - x.literal(2.0) / (exp(size + size) + 1.0);
    large.unless(size.lt(0.7), size.odd_polynomial(&TANH)).copy_sign(x)
}
