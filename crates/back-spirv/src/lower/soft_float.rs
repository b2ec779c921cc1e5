//! Division and square roots on integers, a bit at a time: slow, small, and right on any driver.

use super::rounding::is_zero;
use warpsmith_ir::{Alu, Type};
use warpsmith_lower::maths::Number;

fn wide_bits(x: Number<'_>) -> Number<'_> {
    x.bits().convert(Alu::ZeroExtend, Type::I64)
}

fn infinity(like: Number<'_>) -> u64 {
    (2 * like.exponent_bias() as u64 + 1) << like.fraction_bits()
}

fn is_finite_and_not_zero(x: Number<'_>) -> Number<'_> {
    (x.abs().bits() - 1).lt(infinity(x) - 1)
}

/// The significand, with its top bit where a normal number's is, and the unbiased exponent.
fn unpack(x: Number<'_>) -> (Number<'_>, Number<'_>) {
    let (bits, fraction_bits) = (wide_bits(x) & !x.ty().sign_bit(), x.fraction_bits());
    let field = (bits >> fraction_bits).binary(Alu::MaxU, 1);
    let significand = bits - ((field - 1) << fraction_bits);
    let shift = significand.unary(Alu::LeadingZeros) - (63 - fraction_bits);
    (significand << shift, field - shift - x.exponent_bias() as u64)
}

/// The float of the type of `like` that is nearest to `digits * 2^scale`. The last of the digits
/// lies well below those that are kept, and is set if any further ones would be.
fn pack<'a>(like: Number<'a>, digits: Number<'a>, scale: Number<'a>) -> Number<'a> {
    let (fraction_bits, bias) = (like.fraction_bits(), like.exponent_bias() as u64);
    let shift = digits.unary(Alu::LeadingZeros) - 1;
    let (digits, exponent) = (digits << shift, scale - shift + (62 + bias));
    let field = exponent.binary(Alu::MaxS, 1);
    let dropped = field - exponent + (62 - fraction_bits);
    let count = dropped.binary(Alu::MinU, 63);
    let nudge = (digits.literal(1) << (count - 1)) - 1 + ((digits >> count) & 1);
    let kept = ((digits + nudge) >> count).only_if(dropped.eq(count), 0);
    let bits = ((field.binary(Alu::MinU, 2 * bias + 1) - 1) << fraction_bits) + kept;
    bits.binary(Alu::MinU, infinity(like)).convert(Alu::Truncate, like.ty().as_int()).float()
}

/// Runs `step` on a state for each single bit, from bit `top` down.
fn for_each_bit<'a>(
    top: u64,
    state: [Number<'a>; 2],
    step: impl FnOnce(Number<'a>, [Number<'a>; 2]) -> [Number<'a>; 2],
) -> [Number<'a>; 2] {
    let (any, builder) = (state[0], state[0].builder);
    let first = [any.literal(1 << top), state[0], state[1]].map(|it| it.value);
    let (label, params) = builder.borrow_mut().begin_loop(&first, &[Type::I64; 2]);
    let bit = any.with(params[0]);
    let next = step(bit, [1, 2].map(|at| any.with(params[at]))).map(|it| it.value);
    let (is_last, lower) = (bit.eq(1), bit >> 1);
    let mut b = builder.borrow_mut();
    b.when(is_last.value, |b| b.break_to(label, &next));
    b.continue_to(label, &[lower.value, next[0], next[1]]);
    let results = b.end();
    [0, 1].map(|at| any.with(results[at]))
}

pub fn divide<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let ((dividend, above), (divisor, below)) = (unpack(a), unpack(b));
    let top = a.fraction_bits() + 3;
    let [quotient, rest] =
        for_each_bit(top, [dividend.literal(0), dividend], |bit, [quotient, rest]| {
            let is_short = rest.lt(divisor);
            [
                (quotient | bit).unless(is_short, quotient),
                (rest - divisor).unless(is_short, rest) << 1,
            ]
        });
    let digits = (quotient << 1) | rest.binary(Alu::MinU, 1);
    let ordinary = pack(a, digits, above - below - (top + 1));

    // With a zero, an infinity or a NaN, any other operand acts as 1 does.
    let [is_a_plain, is_b_plain] = [a, b].map(is_finite_and_not_zero);
    let inverse = b.literal(0.0).unless(is_zero(b), f64::INFINITY).only_if(b.eq(b), b);
    let special = a.unless(is_a_plain, 1.0).abs() * inverse.unless(is_b_plain, 1.0);
    ordinary.only_if(is_a_plain & is_b_plain, special).flip_sign(a.bits() ^ b.bits())
}

pub fn square_root(x: Number<'_>) -> Number<'_> {
    let ((significand, exponent), top) = (unpack(x), x.fraction_bits() + 2);
    let square = significand << ((exponent & 1) + 2);
    let [twice, rest] = for_each_bit(top, [square.literal(0), square], |bit, [twice, rest]| {
        let trial = twice + bit;
        let is_short = rest.lt(trial);
        [(trial + bit).unless(is_short, twice), (rest - trial).unless(is_short, rest) << 1]
    });
    let digits = twice | rest.binary(Alu::MinU, 1);
    let ordinary = pack(x, digits, exponent.binary(Alu::ShrS, 1) - (top + 1));
    ordinary.only_if(is_finite_and_not_zero(x), x).unless(x.has_sign_bit() & !is_zero(x), f64::NAN)
}
