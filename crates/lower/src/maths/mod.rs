//! The maths library, written in the IR so that every device gives the same bits.
//!
//! Each function reduces its argument to a short interval and evaluates a polynomial there. Special
//! values are handled by selects, so the code vectorises; only huge angles and long remainders
//! branch. `docs/maths.md` states the error bounds.

mod algebraic;
mod coefficients;
pub mod elementary;
mod exponential;
mod logarithm;
mod number;
mod quick;
pub mod special;
mod trigonometry;

pub use number::{Number, formula};

use smallvec::smallvec;
use warpsmith_ir::{Alu, InstData, Kernel, Math, Op, Symbol, Type};
use warpsmith_opt::{has, replace_values, rewrite};

/// Writes out every [`Op::Math`]. Halves go through `f32`. It runs before widening.
pub fn lower_maths(kernel: &mut Kernel) {
    write_out_all(kernel, kernel.fast_math, |_, _| false);
}

/// Like [`lower_maths`], for a processor that has the estimates in `f32`.
pub fn lower_maths_to_estimates(kernel: &mut Kernel) {
    let is_rsqrt = |inst: &InstData| matches!(inst.op, Op::Math(Math::Rsqrt | Math::FastRsqrt));
    if kernel.fast_math && has(kernel, is_rsqrt) {
        replace_values(kernel, |b, inst| {
            let is_refined = is_rsqrt(inst) && b.ty(inst.args[0]) == Type::F32;
            is_refined.then(|| formula(b, &inst.args, |x, _| quick::rsqrt(x)))
        });
    }
    write_out_all(kernel, kernel.fast_math, |math, ty| {
        matches!(math, Math::RecipEstimate | Math::RsqrtEstimate) && ty == Type::F32
    });
}

/// For a device whose fast maths is its own: where `native(function, type)` holds for `f32` or
/// `f64`, the call stays.
pub fn lower_maths_except(kernel: &mut Kernel, native: impl Fn(Math, Type) -> bool) {
    write_out_all(kernel, false, native);
}

fn write_out_all(kernel: &mut Kernel, is_quick: bool, native: impl Fn(Math, Type) -> bool) {
    let Kernel { body, callees, symbols, .. } = kernel;
    let mut tables = [None; 2];
    for function in std::iter::once(body).chain(callees.values_mut()) {
        if !function.any(function.body, &mut |inst| matches!(inst.op, Op::Math(_))) {
            continue;
        }
        rewrite(function, |b, inst| {
            let Op::Math(math) = inst.op else { return None };
            let ty = b.ty(inst.args[0]);
            let wide = if ty == Type::F64 { ty } else { Type::F32 };
            let mut args = inst.args.clone();
            args.iter_mut().for_each(|arg| *arg = b.convert(Alu::FloatToFloat, *arg, wide));
            let result = if native(math, wide) {
                b.value(inst.op, &args, wide)
            } else {
                let table = &mut tables[usize::from(wide == Type::F64)];
                let table =
                    || *table.get_or_insert_with(|| symbols.push(trigonometry::table(wide)));
                formula(b, &args, |x, y| {
                    let precise = || write_out(math, x, y, table);
                    if is_quick && wide == Type::F32 {
                        quick::write_out(math, x, y, precise)
                    } else {
                        precise()
                    }
                })
            };
            Some(smallvec![b.convert(Alu::FloatToFloat, result, ty)])
        });
    }
}

fn write_out<'a>(
    math: Math,
    x: Number<'a>,
    y: Number<'a>,
    table: impl FnOnce() -> Symbol,
) -> Number<'a> {
    match math {
        Math::Exp | Math::FastExp => exponential::exp(x),
        Math::Exp2 | Math::FastExp2 => exponential::exp2(x),
        Math::ExpM1 => exponential::exp_m1(x),
        Math::Sinh => exponential::sinh(x),
        Math::Cosh => exponential::cosh(x),
        Math::Tanh => exponential::tanh(x),
        Math::Ln | Math::FastLn => logarithm::ln(x),
        Math::Log2 | Math::FastLog2 => logarithm::log2(x),
        Math::Log10 => logarithm::log10(x),
        Math::Ln1p => logarithm::ln_1p(x),
        Math::Asinh => logarithm::asinh(x),
        Math::Acosh => logarithm::acosh(x),
        Math::Atanh => logarithm::atanh(x),
        Math::Pow => logarithm::pow(x, y),
        Math::Sin | Math::FastSin => trigonometry::sin(x, table()),
        Math::Cos | Math::FastCos => trigonometry::cos(x, table()),
        Math::Tan => trigonometry::tan(x, table()),
        Math::Asin => trigonometry::asin(x),
        Math::Acos => trigonometry::acos(x),
        Math::Atan => trigonometry::atan(x),
        Math::Atan2 => trigonometry::atan2(x, y),
        Math::Cbrt => algebraic::cbrt(x),
        Math::Rsqrt | Math::FastRsqrt | Math::RsqrtEstimate => algebraic::rsqrt(x),
        Math::RecipEstimate => x.literal(1.0) / x,
        Math::Hypot => algebraic::hypot(x, y),
        Math::Rem => algebraic::rem(x, y),
    }
}
