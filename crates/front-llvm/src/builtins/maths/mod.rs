//! Functions of numbers, by the names that C, OpenCL and Metal share. Each gives `None` for a name
//! that it does not know, or for arguments that do not fit.

mod geometry;
mod integer;

pub use geometry::geometric;
pub use integer::{of_integers, overflows};

use std::cell::RefCell;
use std::f64::consts::PI;
use warpsmith_ir::{Alu, Builder, Math, Op, Type, Value};
use warpsmith_lower::maths::Number;
use warpsmith_lower::maths::elementary::*;
use warpsmith_lower::maths::special::*;

/// Evaluates a formula, with halves widened to `f32` and its float results narrowed again.
pub fn formula<const N: usize>(
    b: &mut Builder,
    args: &[Value],
    write: impl for<'a> FnOnce(&[Number<'a>]) -> Option<[Number<'a>; N]>,
) -> Option<[Value; N]> {
    let ty = b.ty(*args.first()?);
    let args: Vec<_> = args
        .iter()
        .map(|&arg| if b.ty(arg).is_float() { b.at_least_single(arg) } else { arg })
        .collect();
    let builder = RefCell::new(std::mem::take(b));
    let numbers: Vec<_> = args.iter().map(|&value| Number { builder: &builder, value }).collect();
    let results = write(&numbers).map(|results| results.map(|result| result.value));
    *b = builder.into_inner();
    Some(
        results?
            .map(|it| if b.ty(it).is_float() { b.convert(Alu::FloatToFloat, it, ty) } else { it }),
    )
}

fn opcode(name: &str) -> Option<Op> {
    use {Alu::*, Math::*};
    #[rustfmt::skip]
    const ALU: &[(&str, Alu)] = &[
        ("sqrt", Sqrt), ("fabs", FAbs), ("floor", Floor), ("ceil", Ceil), ("trunc", RoundToZero),
        ("rint", RoundToEven), ("nearbyint", RoundToEven), ("roundeven", RoundToEven),
        ("fmin", FMin), ("min", FMin), ("minnum", FMin), ("fmax", FMax), ("max", FMax), ("maxnum", FMax),
        ("copysign", CopySign), ("divide", FDiv), ("fma", Fma), ("mad", Fma), ("fmuladd", Fma),
    ];
    #[rustfmt::skip]
    const MATH: &[(&str, Math)] = &[
        ("exp", Exp), ("exp2", Exp2), ("expm1", ExpM1), ("log", Ln), ("log2", Log2), ("log10", Log10),
        ("log1p", Ln1p), ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos),
        ("atan", Atan), ("atan2", Atan2), ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh),
        ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh), ("cbrt", Cbrt), ("rsqrt", Rsqrt),
        ("hypot", Hypot), ("pow", Pow), ("fmod", Math::Rem),
    ];
    let alu = ALU.iter().find(|it| it.0 == name).map(|it| Op::Alu(it.1));
    alu.or(MATH.iter().find(|it| it.0 == name).map(|it| Op::Math(it.1)))
}

/// A function whose first argument is a float. Tests give a bool, and `ilogb` an `i32`.
pub fn of_floats(b: &mut Builder, name: &str, args: &[Value]) -> Option<Value> {
    let ty = b.ty(*args.first()?);
    if let &[x, count] = args
        && ty.is_float()
        && b.ty(count).is_int()
    {
        let function = match name {
            "ldexp" | "scalbn" => scale_by_count,
            "pown" | "powi" => whole_power,
            "rootn" => whole_root,
            _ => return None,
        };
        let count = b.resize(count, Type::I32, true);
        return formula(b, &[x, count], |args| Some([function(args[0], args[1])])).map(|[it]| it);
    }
    if !ty.is_float() || args.iter().any(|&arg| b.ty(arg) != ty) {
        return None;
    }
    match (opcode(name), args) {
        (Some(Op::Alu(alu)), _) if alu.signature().arity() == args.len() => Some(b.alu(alu, args)),
        (Some(Op::Math(math)), _) if math.arity() == args.len() => {
            Some(b.value(Op::Math(math), args, ty))
        }
        _ => by_bits(b, name, args)
            .or_else(|| formula(b, args, |args| derived(name, args).map(|it| [it])).map(|[it]| it)),
    }
}

/// [`of_floats`], for a name whose makers promise only an approximation.
pub fn roughly(b: &mut Builder, name: &str, args: &[Value]) -> Option<Value> {
    match (opcode(name), args) {
        (Some(Op::Math(math)), &[x]) if math.arity() == 1 && b.ty(x) == Type::F32 => {
            Some(b.value(Op::Math(math.fast()), args, Type::F32))
        }
        _ => of_floats(b, name, args),
    }
}

/// Those that depend on the precision of the type itself.
fn by_bits(b: &mut Builder, name: &str, args: &[Value]) -> Option<Value> {
    let ty = b.ty(args[0]);
    Some(match (name, args) {
        ("signbit", &[x]) => b.is_negative(x),
        ("isnormal", &[x]) => {
            let infinity = warpsmith_ir::float::encode(ty, f64::INFINITY);
            let least = 1 << infinity.trailing_zeros();
            let bits = b.as_int(x);
            let exponent = b.alu_with(Alu::And, bits, infinity);
            let above = b.alu_with(Alu::Sub, exponent, least);
            b.alu_with(Alu::LtU, above, infinity - least)
        }
        ("fract", &[x]) => {
            let below_one = b.constant(ty, warpsmith_ir::float::encode(ty, 1.0) - 1);
            let [fraction] = formula(b, &[x, below_one], |args| {
                let [x, below_one] = *args else { return None };
                let fraction = (x - x.unary(Alu::Floor)).binary(Alu::FMin, below_one);
                Some([fraction
                    .unless(!x.is_finite() | x.eq(0.0), x.literal(0.0).copy_sign(x))
                    .unless(x.is_nan(), x)])
            })?;
            fraction
        }
        ("nextafter", &[x, y]) => {
            let (bits, rises, negative) = (b.as_int(x), b.alu(Alu::FLt, &[x, y]), b.is_negative(x));
            let (grows, down) = (b.alu(Alu::Xor, &[rises, negative]), b.like(bits, u64::MAX));
            let step = b.replace_if(grows, down, 1);
            let (next, least) = (b.alu(Alu::Add, &[bits, step]), b.constant(ty, 1));
            let (next, least) = (b.bitcast(next, ty), b.alu(Alu::CopySign, &[least, y]));
            let (is_zero, same) = (b.alu_with(Alu::FEq, x, 0), b.alu(Alu::FEq, &[x, y]));
            let moved = b.select(is_zero, least, next);
            let result = b.select(same, y, moved);
            [x, y].into_iter().fold(result, |result, arg| {
                let is_nan = b.is_nan(arg);
                b.select(is_nan, arg, result)
            })
        }
        _ => return None,
    })
}

fn derived<'a>(name: &str, args: &[Number<'a>]) -> Option<Number<'a>> {
    let (min, max) =
        (|x: Number<'a>, y| x.binary(Alu::FMin, y), |x: Number<'a>, y| x.binary(Alu::FMax, y));
    let (zero, one) = (args[0].literal(0.0), args[0].literal(1.0));
    let length = |args: &[Number<'a>]| {
        args.iter().copied().reduce(|sum, next| sum.math_with(Math::Hypot, next))
    };
    Some(match (name, args) {
        ("round", &[x]) => round(x),
        ("exp10", &[x]) => x.literal(10.0).math_with(Math::Pow, x),
        ("recip", &[x]) => one / x,
        ("rcbrt", &[x]) => one / x.math(Math::Cbrt),
        ("sinpi", &[x]) => sin_cos_pi(x)[0],
        ("cospi", &[x]) => sin_cos_pi(x)[1],
        ("tanpi", &[x]) => sin_cos_pi(x).into_iter().reduce(|sin, cos| sin / cos)?,
        ("asinpi", &[x]) => x.math(Math::Asin) / PI,
        ("acospi", &[x]) => x.math(Math::Acos) / PI,
        ("atanpi", &[x]) => x.math(Math::Atan) / PI,
        ("atan2pi", &[y, x]) => y.math_with(Math::Atan2, x) / PI,
        ("degrees", &[x]) => x * (180.0 / PI),
        ("radians", &[x]) => x * (PI / 180.0),
        ("powr", &[x, y]) => power_of_positive(x, y),
        ("logb", &[x]) => (split_exponent(x)[1] - 1.0)
            .unless(x.eq(0.0), f64::NEG_INFINITY)
            .only_if(x.is_finite(), x.abs()),
        ("ilogb", &[x]) => derived("logb", args)?
            .unless(x.is_nan(), f64::NEG_INFINITY)
            .convert(Alu::FloatToSigned, Type::I32),
        ("remainder", &[x, y]) => remainder(x, y)[0],
        ("fdim", &[x, y]) => (x - y).unless(y.ge(x), 0.0),
        ("maxmag", &[x, y]) => {
            max(x, y).unless(x.abs().gt(y.abs()), x).unless(y.abs().gt(x.abs()), y)
        }
        ("minmag", &[x, y]) => {
            min(x, y).unless(x.abs().lt(y.abs()), x).unless(y.abs().lt(x.abs()), y)
        }
        // Of two zeros, the negative is the less.
        ("minimumnum", &[x, y]) => min(x, y).unless(x.eq(y), (x.bits() | y.bits()).float()),
        ("maximumnum", &[x, y]) => max(x, y).unless(x.eq(y), (x.bits() & y.bits()).float()),
        ("minimum" | "maximum", &[x, y]) => {
            derived(&format!("{name}num"), args)?.unless(x.is_nan() | y.is_nan(), f64::NAN)
        }
        ("fmin3", &[x, y, z]) => min(min(x, y), z),
        ("fmax3", &[x, y, z]) => max(max(x, y), z),
        ("fmedian3", &[x, y, z]) => max(min(x, y), min(max(x, y), z)),
        ("clamp", &[x, low, high]) => min(max(x, low), high),
        ("saturate", &[x]) => min(max(x, zero), one),
        ("sign", &[x]) => one.copy_sign(x).unless(x.eq(0.0), x).unless(x.is_nan(), 0.0),
        ("step", &[edge, x]) => one.unless(x.lt(edge), 0.0),
        ("mix", &[x, y, share]) => (y - x).fma(share, x),
        ("smoothstep", &[low, high, x]) => {
            let t = min(max((x - low) / (high - low), zero), one);
            t * t * t.fma(-2.0, 3.0)
        }
        ("norm3d", [_, _, _]) | ("norm4d", [_, _, _, _]) => length(args)?,
        ("rhypot", [_, _]) | ("rnorm3d", [_, _, _]) | ("rnorm4d", [_, _, _, _]) => {
            one / length(args)?
        }
        ("erf", &[x]) => erf(x),
        ("erfc", &[x]) => erfc(x),
        ("erfcx", &[x]) => erfcx(x),
        ("normcdf", &[x]) => normal_distribution(x),
        ("erfinv", &[x]) => erf_inverse(x, one - x.abs()),
        ("erfcinv", &[x]) => erf_inverse(one - x, min(x, x.literal(2.0) - x)),
        ("normcdfinv", &[x]) => derived("erfcinv", &[x + x])? * -std::f64::consts::SQRT_2 + 0.0,
        ("tgamma", &[x]) => gamma(x),
        ("lgamma", &[x]) => ln_gamma(x),
        ("isnan", &[x]) => x.is_nan(),
        ("isinf", &[x]) => x.abs().eq(f64::INFINITY),
        ("isfinite", &[x]) => x.is_finite(),
        _ => return None,
    })
}

/// A function of floats that has a second result, which C gives through a pointer.
pub fn with_two_results(b: &mut Builder, name: &str, args: &[Value]) -> Option<[Value; 2]> {
    if args.iter().any(|&arg| !b.ty(arg).is_float() || b.ty(arg) != b.ty(args[0])) {
        return None;
    }
    if name == "fract" {
        return Some([of_floats(b, name, args)?, of_floats(b, "floor", args)?]);
    }
    formula(b, args, |args| {
        let whole = |x| Number::convert(x, Alu::FloatToSigned, Type::I32);
        Some(match (name, args) {
            ("sincos", &[x]) => [x.math(Math::Sin), x.math(Math::Cos)],
            ("sincospi", &[x]) => sin_cos_pi(x),
            ("modf", &[x]) => {
                let integer = x.unary(Alu::RoundToZero);
                [(x - integer).unless(x.eq(integer), 0.0).copy_sign(x), integer]
            }
            ("frexp", &[x]) => {
                let [fraction, exponent] = split_exponent(x);
                [fraction, whole(exponent)]
            }
            ("remquo", &[x, y]) => {
                let [rest, quotient] = remainder(x, y);
                [rest, whole(quotient)]
            }
            ("lgamma_r", &[x]) => {
                let is_negative =
                    x.lt(0.0) & x.unary(Alu::Floor).is_odd() | x.eq(0.0) & x.has_sign_bit();
                [ln_gamma(x), whole(x.literal(1.0).unless(is_negative, -1.0))]
            }
            _ => return None,
        })
    })
}
