//! Holds the maths library to the bounds in `docs/maths.md`. `WARPSMITH_MATHS_SAMPLES` sets how many
//! `f64` arguments each function gets; `f32` gets twenty times as many.

use crate::harness::{Evaluator, formula, operand};
use astro_float_num::{BigFloat, Consts, RoundingMode};
use fastrand::Rng;
use std::f64::consts::{E, FRAC_PI_2, PI};
use warpsmith_ir::{Kernel, Math, Op, Type, float};
use warpsmith_lower::maths::{self, lower_maths, special};

const BITS: usize = 192;
const MODE: RoundingMode = RoundingMode::ToEven;

type Host = fn(f64, f64) -> f64;

/// Each function with its name in the manual, and the host's version.
const FUNCTIONS: [(Math, &str, Host); 25] = [
    (Math::Exp, "exp", |x, _| x.exp()),
    (Math::Exp2, "exp2", |x, _| x.exp2()),
    (Math::ExpM1, "exp_m1", |x, _| x.exp_m1()),
    (Math::Ln, "ln", |x, _| x.ln()),
    (Math::Log2, "log2", |x, _| x.log2()),
    (Math::Log10, "log10", |x, _| x.log10()),
    (Math::Ln1p, "ln_1p", |x, _| x.ln_1p()),
    (Math::Sin, "sin", |x, _| x.sin()),
    (Math::Cos, "cos", |x, _| x.cos()),
    (Math::Tan, "tan", |x, _| x.tan()),
    (Math::Asin, "asin", |x, _| x.asin()),
    (Math::Acos, "acos", |x, _| x.acos()),
    (Math::Atan, "atan", |x, _| x.atan()),
    (Math::Sinh, "sinh", |x, _| x.sinh()),
    (Math::Cosh, "cosh", |x, _| x.cosh()),
    (Math::Tanh, "tanh", |x, _| x.tanh()),
    // The standard library's formulas for these two overflow near the largest floats.
    (Math::Asinh, "asinh", |x, _| {
        if x.abs() > 1e99 { (x.abs().ln() + 2f64.ln()).copysign(x) } else { x.asinh() }
    }),
    (Math::Acosh, "acosh", |x, _| if x > 1e99 { x.ln() + 2f64.ln() } else { x.acosh() }),
    (Math::Atanh, "atanh", |x, _| x.abs().atanh().copysign(x)),
    (Math::Cbrt, "cbrt", |x, _| x.cbrt()),
    (Math::Rsqrt, "rsqrt", |x, _| 1.0 / x.sqrt()),
    (Math::Atan2, "atan2", f64::atan2),
    (Math::Hypot, "hypot", f64::hypot),
    (Math::Pow, "powf", f64::powf),
    (Math::Rem, "%", |x, y| x % y),
];

fn lowered(math: Math, ty: Type) -> Kernel {
    let mut kernel = formula(&[ty; 2], |b, x| b.value(Op::Math(math), &x[..math.arity()], ty));
    lower_maths(&mut kernel);
    kernel
}

fn big(x: f64) -> BigFloat {
    // Subnormals go in scaled up, as normal numbers.
    let (x, scale) =
        if x.abs() < 1e-300 { (x * 2f64.powi(100), 2f64.powi(-100)) } else { (x, 1.0) };
    BigFloat::from_f64(x, BITS).mul(&BigFloat::from_f64(scale, BITS), BITS, MODE)
}

/// The function to 192 bits, where it and its arguments are finite and not zero.
fn precise(math: Math, [a, b]: [f64; 2], cache: &mut Consts) -> BigFloat {
    let (x, y, one) = (big(a), big(b), big(1.0));
    match math {
        Math::Exp => x.exp(BITS, MODE, cache),
        Math::Exp2 => x.mul(&cache.ln_2(BITS, MODE), BITS, MODE).exp(BITS, MODE, cache),
        Math::ExpM1 | Math::Ln1p if a.abs() < 1e-25 => x,
        Math::ExpM1 => big(a.max(-99.0)).exp(BITS, MODE, cache).sub(&one, BITS, MODE),
        Math::Ln => x.ln(BITS, MODE, cache),
        Math::Log2 => x.ln(BITS, MODE, cache).div(&cache.ln_2(BITS, MODE), BITS, MODE),
        Math::Log10 => x.ln(BITS, MODE, cache).div(&cache.ln_10(BITS, MODE), BITS, MODE),
        Math::Ln1p => x.add(&one, BITS, MODE).ln(BITS, MODE, cache),
        Math::Sin => x.sin(BITS, MODE, cache),
        Math::Cos => x.cos(BITS, MODE, cache),
        Math::Tan => x.tan(BITS, MODE, cache),
        Math::Asin => x.asin(BITS, MODE, cache),
        Math::Acos => x.acos(BITS, MODE, cache),
        Math::Atan => x.atan(BITS, MODE, cache),
        Math::Sinh => x.sinh(BITS, MODE, cache),
        Math::Cosh => x.cosh(BITS, MODE, cache),
        Math::Tanh => big(a.clamp(-40.0, 40.0)).tanh(BITS, MODE, cache),
        Math::Asinh => x.asinh(BITS, MODE, cache),
        Math::Acosh => x.acosh(BITS, MODE, cache),
        Math::Atanh => x.atanh(BITS, MODE, cache),
        Math::Cbrt => x.cbrt(BITS, MODE),
        Math::Rsqrt => x.sqrt(BITS, MODE).reciprocal(BITS, MODE),
        Math::Atan2 => {
            let half_turns = big(if b < 0.0 { a.signum() } else { 0.0 });
            let start = half_turns.mul(&cache.pi(BITS, MODE), BITS, MODE);
            x.div(&y, BITS, MODE).atan(BITS, MODE, cache).add(&start, BITS, MODE)
        }
        Math::Hypot => {
            x.mul(&x, BITS, MODE).add(&y.mul(&y, BITS, MODE), BITS, MODE).sqrt(BITS, MODE)
        }
        Math::Pow => {
            let size = x.abs().ln(BITS, MODE, cache).mul(&y, BITS, MODE).exp(BITS, MODE, cache);
            size.mul(&big(a.powf(b).signum()), BITS, MODE)
        }
        Math::Rem => big(a % b),
        _ => unreachable!("{math:?} has the code of {:?}", math.exact()),
    }
}

/// The distance from `value` to the next float of type `ty` that is farther from zero.
fn unit_in_last_place(ty: Type, value: f64) -> f64 {
    let mut bits = float::encode(ty, value.abs());
    if float::decode(ty, bits) > value.abs() || float::decode(ty, bits + 1).is_infinite() {
        bits -= 1;
    }
    float::decode(ty, bits + 1) - float::decode(ty, bits)
}

fn error_in_ulps(
    math: Math,
    ty: Type,
    args: [f64; 2],
    got: f64,
    host: f64,
    cache: &mut Consts,
) -> f64 {
    let rounded = float::decode(ty, float::encode(ty, host));
    let is_special = |x: &f64| *x == 0.0 || !x.is_finite();
    if got.is_nan() || host.is_nan() {
        return if got.is_nan() == host.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if got.is_sign_negative() != host.is_sign_negative() {
        return f64::INFINITY;
    }
    if got.is_infinite() || rounded.is_infinite() {
        return if got == rounded { 0.0 } else { f64::INFINITY };
    }
    let unit = unit_in_last_place(ty, host);
    if ty != Type::F64 || is_special(&host) || args[..math.arity()].iter().any(is_special) {
        return (got - host).abs() / unit;
    }
    let error = big(got).sub(&precise(math, args, cache), BITS, MODE).div(&big(unit), BITS, MODE);
    error.to_string().parse::<f64>().unwrap().abs()
}

/// An argument from one of the ranges in which some function is hard.
fn argument(rng: &mut Rng, ty: Type) -> f64 {
    let between = rng.f64() * 2.0 - 1.0;
    match rng.u8(..10) {
        0 => float::decode(ty, operand(rng, ty)),
        1 => float::decode(ty, rng.u64(..) & ty.mask()),
        2 | 3 => between,
        4 => between * 4.0,
        5 => between * if ty == Type::F64 { 750.0 } else { 105.0 },
        6 => 1.0 + between * 0.5f64.powi(rng.i32(0..40)),
        7 => (between * 2f64.powi(rng.i32(0..44))).round() * FRAC_PI_2,
        _ => between * 2f64.powi(rng.i32(-12..24)),
    }
}

fn arguments(math: Math, ty: Type, samples: usize) -> Vec<[f64; 2]> {
    let mut rng = Rng::with_seed(3);
    let limits = [1, 2, float::encode(ty, f64::INFINITY) - 1].map(|bits| float::decode(ty, bits));
    // 6381956970095103 * 2^797 is the f64 that comes nearest to a multiple of π/2.
    let hard = [6381956970095103.0 * 2f64.powi(797), 88.72, 89.4, 709.78, 710.47, 1e5, 1e12];
    let plain = [0.0, 0.5, 1.0, 2.0, 3.0, E, PI, 1e30, f64::INFINITY, f64::NAN];
    let edges: Vec<f64> = limits.iter().chain(&hard).chain(&plain).flat_map(|&x| [x, -x]).collect();
    let seconds = if math.arity() == 2 { &edges[..] } else { &[0.0] };
    let mut all: Vec<_> =
        edges.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y])).collect();
    all.extend((0..samples).map(|_| {
        let [x, y] = [(); 2].map(|_| argument(&mut rng, ty));
        // A power is hardest where it is about to overflow or underflow.
        let reach = if ty == Type::F64 { 1080.0 } else { 152.0 } * (rng.f64() * 2.0 - 1.0);
        if math == Math::Pow && rng.bool() { [x.abs(), reach / x.abs().log2()] } else { [x, y] }
    }));
    all
}

fn stated_bound(name: &str) -> f64 {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/maths.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let row = manual.lines().find_map(|line| line.strip_prefix(&format!("| `{name}` | "))).unwrap();
    row.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn errors_are_within_the_stated_bounds() {
    let samples = std::env::var("WARPSMITH_MATHS_SAMPLES").map_or(400, |it| it.parse().unwrap());
    let mut cache = Consts::new().unwrap();
    let mut failures = Vec::new();
    for (math, name, host) in FUNCTIONS {
        let bound = stated_bound(name);
        for (ty, samples) in [(Type::F32, 20 * samples), (Type::F64, samples)] {
            let kernel = lowered(math, ty);
            let mut function = Evaluator::new(&kernel);
            let errors = arguments(math, ty, samples).into_iter().map(|args| {
                // The host's library treats signalling NaNs apart, which Rust does not promise.
                let bits =
                    args.map(|arg| float::encode(ty, if arg.is_nan() { f64::NAN } else { arg }));
                let args @ [x, y] = bits.map(|bits| float::decode(ty, bits));
                let got = float::decode(ty, function.call(&bits));
                (error_in_ulps(math, ty, args, got, host(x, y), &mut cache), args, got)
            });
            let (error, args, got) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
            let line = format!("{name} {ty:?}: {error:.3} ulp at {args:?}, which gave {got:?}");
            println!("{line}");
            failures.extend((error > bound).then_some(line));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    for ty in [Type::F16, Type::F32, Type::F64] {
        let check = |math, cases: &mut dyn Iterator<Item = [f64; 3]>| {
            let kernel = lowered(math, ty);
            let mut function = Evaluator::new(&kernel);
            let fits = |x: &f64| float::decode(ty, float::encode(ty, *x)) == *x;
            for case in cases.filter(|case| case.iter().all(fits)) {
                let [x, y, want] = case.map(|number| float::encode(ty, number));
                assert_eq!(function.call(&[x, y]), want, "{math:?} {ty:?} {case:?}");
            }
        };
        let powers =
            |base: f64, range: std::ops::Range<i32>| range.map(move |n| (n.into(), base.powi(n)));
        let wholes = || (-40..=40).map(f64::from);
        check(Math::Exp2, &mut powers(2.0, -1022..1024).map(|(n, power)| [n, 0.0, power]));
        check(Math::Log2, &mut powers(2.0, -1022..1024).map(|(n, power)| [power, 0.0, n]));
        check(Math::Log10, &mut powers(10.0, 0..23).map(|(n, power)| [power, 0.0, n]));
        check(Math::Cbrt, &mut wholes().map(|x| [x * x * x, 0.0, x]));
        check(
            Math::Pow,
            &mut wholes().flat_map(|x| powers(x, 0..10).map(move |(n, power)| [x, n, power])),
        );
        check(Math::Pow, &mut wholes().map(|x| [x * x, 0.5, x.abs()]));
        check(Math::Hypot, &mut wholes().map(|x| [3.0 * x, 4.0 * x, 5.0 * x.abs()]));
        for math in [Math::Exp, Math::Cos, Math::Cosh] {
            check(math, &mut [[0.0, 0.0, 1.0]].into_iter());
        }
    }
}

#[test]
fn fast_maths_keeps_its_own_bounds() {
    let (ty, mut rng, mut cache) = (Type::F32, Rng::with_seed(7), Consts::new().unwrap());
    let is_short = |it: &(Math, _, _)| matches!(it.0, Math::Sin | Math::Cos | Math::Ln | Math::Pow);
    for (math, name, host) in FUNCTIONS.into_iter().filter(is_short) {
        let mut kernel = formula(&[ty; 2], |b, x| b.value(Op::Math(math), &x[..math.arity()], ty));
        kernel.fast_math = true;
        lower_maths(&mut kernel);
        let mut evaluator = Evaluator::new(&kernel);
        for _ in 0..20_000 {
            let bits = [(); 2].map(|()| float::encode(ty, argument(&mut rng, ty)));
            let [x, y] = bits.map(|bits| float::decode(ty, bits));
            let (got, wanted) = (float::decode(ty, evaluator.call(&bits)), host(x, y));
            let got = if got == 0.0 { got.copysign(wanted) } else { got };
            let error = error_in_ulps(math, ty, [x, y], got, wanted, &mut cache);
            let bound =
                2.0 + if math == Math::Pow { 3.0 * (y * x.ln()).abs().max(0.0) } else { 0.0 };
            assert!(got == wanted || error <= bound, "{name}({x:e}, {y:e}) is off by {error}");
        }
    }
}

/// The values are mpmath's.
#[test]
fn erfc_is_within_four_units_from_end_to_end() {
    let cases = [
        (f64::NEG_INFINITY, 2.0),
        (-3.0, 1.9999779095030015),
        (-0.5, 1.5204998778130465),
        (0.0, 1.0),
        (6.103515625e-05, 0.9999311292013126),
        (0.25, 0.7236736098317631),
        (0.75, 0.28884436634648486),
        (1.5, 0.033894853524689274),
        (4.0, 1.541725790028002e-08),
        (9.0, 4.13703174651381e-37),
        (26.0, 5.663192408856143e-296),
        (f64::INFINITY, 0.0),
    ];
    for ty in [Type::F32, Type::F64] {
        let mut kernel = formula(&[ty], |b, x| maths::formula(b, x, |x, _| special::erfc(x)));
        lower_maths(&mut kernel);
        let mut function = Evaluator::new(&kernel);
        for (x, expected) in cases {
            let got = function.call(&[float::encode(ty, x)]);
            assert!(got.abs_diff(float::encode(ty, expected)) <= 4, "{x} as {ty:?} gave {got:x}");
        }
    }
}
