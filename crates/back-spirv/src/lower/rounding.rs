//! Correct rounding, where the driver's division, square root or multiply-add is looser.
//!
//! A quotient or a root is refined once, and kept if its remainder proves it to be the nearest.
//! Otherwise, as for the extremes of the range, it is worked out with integers.

use super::{hidden_zero, soft_float};
use crate::Arithmetic;

use warpsmith_ir::{Alu, Builder, Class, Diagnostic, InstData, Kernel, Op, Type, Value};
use warpsmith_lower::maths::{Number, formula};
use warpsmith_lower::sum_to_odd;
use warpsmith_opt::replace_values;

pub fn round_exactly(kernel: &mut Kernel, arithmetic: Arithmetic) -> Result<(), Diagnostic> {
    if kernel.fast_math || arithmetic == Arithmetic::EXACT {
        return Ok(());
    }
    let is_loose = |b: &Builder, inst: &InstData, alu, exact: [bool; 2]| {
        inst.op == Op::Alu(alu) && !exact[usize::from(b.ty(inst.args[0]) == Type::F64)]
    };
    replace_values(kernel, |b, inst| {
        if is_loose(b, inst, Alu::FDiv, arithmetic.division) {
            return Some(formula(b, &inst.args, divide));
        }
        let is_root = is_loose(b, inst, Alu::Sqrt, arithmetic.square_root);
        is_root.then(|| formula(b, &inst.args, |x, _| square_root(x)))
    });
    let mut unfused = None;
    replace_values(kernel, |b, inst| {
        if !is_loose(b, inst, Alu::Fma, arithmetic.fused_multiply_add) {
            return None;
        }
        if b.ty(inst.args[0]) == Type::F64 {
            unfused.get_or_insert(inst.span);
            return None;
        }
        Some(multiply_add_in_doubles(b, &inst.args))
    });
    unfused.map_or(Ok(()), |span| {
        let why = "needs a fused multiply-add of `f64`, which this device's driver lacks";
        Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(span)))
    })
}

/// A driver that knows both factors of a multiply-add may multiply them first, and so round twice.
/// `hides_all` is for one that is known to, since it may work out what is no constant here.
pub fn hide_constant_factors(kernel: &mut Kernel, hides_all: bool) {
    if kernel.fast_math {
        return;
    }
    replace_values(kernel, |b, inst| {
        let (Op::Alu(Alu::Fma), &[x, y, z]) = (inst.op, &inst.args[..]) else { return None };
        if !hides_all && b.bits(x).and(b.bits(y)).is_none() {
            return None;
        }
        let (ty, zero) = (b.ty(x), hidden_zero(b));
        let (bits, zero) = (b.bitcast(x, ty.as_int()), b.resize(zero, ty.as_int(), false));
        let bits = b.or(bits, zero);
        let hidden = b.bitcast(bits, ty);
        Some(b.alu(Alu::Fma, &[hidden, y, z]))
    });
}

fn multiply_add_in_doubles(b: &mut Builder, args: &[Value]) -> Value {
    let [x, y, z] = [0, 1, 2].map(|at| b.convert(Alu::FloatToFloat, args[at], Type::F64));
    let product = b.fmul(x, y);
    let sum = sum_to_odd(b, product, z);
    b.convert(Alu::FloatToFloat, sum, Type::F32)
}

/// Half the distance to the nearer neighbour, or zero if that is too small to hold.
fn half_unit(x: Number<'_>) -> Number<'_> {
    let below = x.abs().bits().binary(Alu::MaxU, 1) - 1;
    let power = ((below >> x.fraction_bits()) << x.fraction_bits()).float();
    power * (0.5 / x.first_without_fraction())
}

/// Unlike a comparison of floats, this is not true of a subnormal that is flushed.
pub fn is_zero(x: Number<'_>) -> Number<'_> {
    (x.bits() << 1).eq(0)
}

fn unless_unproven<'a>(
    guess: Number<'a>,
    is_right: Number<'a>,
    exactly: impl FnOnce() -> Number<'a>,
) -> Number<'a> {
    let (builder, ty) = (guess.builder, guess.ty());
    let label = builder.borrow_mut().begin_if(is_right.value, &[ty]);
    builder.borrow_mut().break_to(label, &[guess.value]);
    builder.borrow_mut().begin_else();
    builder.borrow_mut().mark_cold();
    let exact = exactly();
    guess.build(|b| {
        b.break_to(label, &[exact.value]);
        b.end()[0]
    })
}

fn divide<'a>(a: Number<'a>, b: Number<'a>) -> Number<'a> {
    let reciprocal = b.literal(1.0) / b;
    let rough = a * reciprocal;
    let quotient = (-b).fma(rough, a).fma(reciprocal, rough);
    // Rounding keeps order, so this holds of the exact values too.
    let is_nearest = (-b).fma(quotient, a).abs().lt(b.abs() * half_unit(quotient));
    let is_nothing = is_zero(a) & is_zero(rough);
    let guess = quotient.unless(is_nothing, rough);
    unless_unproven(guess, is_nearest | is_nothing, || soft_float::divide(a, b))
}

fn square_root(x: Number<'_>) -> Number<'_> {
    let rough = x.sqrt();
    let root = (-rough).fma(rough, x).fma(x.literal(0.5) / rough, rough);
    let is_nearest = (-root).fma(root, x).abs().lt((root + root) * half_unit(root));
    let is_nothing = is_zero(x);
    unless_unproven(root.unless(is_nothing, x), is_nearest | is_nothing, || {
        soft_float::square_root(x)
    })
}
