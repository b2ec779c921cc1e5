use crate::harness::{Test, assemble};
use fastrand::Rng;
use warpsmith_back_ptx::{Options, compile};
use warpsmith_ir::{Alu, Math, Op, Signature, Type, Value, float};

pub const TYPES: [Type; 9] = [
    Type::BOOL,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::F16,
    Type::BF16,
    Type::F32,
    Type::F64,
];

fn operand(rng: &mut Rng, ty: Type) -> u64 {
    let floats = [0.0, 0.5, 1.0, 2.5, 300.0, 7e4, 3e9, 1e19, 2e19, f64::INFINITY, f64::NAN];
    let bits = match rng.u8(..3) {
        0 if ty.is_float() => float::encode(ty, floats[rng.usize(..floats.len())]),
        0 => rng.u64(..3).wrapping_sub(1),
        1 => rng.u64(..) >> rng.u32(..64),
        _ => rng.u64(..),
    };
    if ty.is_bool() {
        bits << 7
    } else {
        (bits ^ if rng.bool() { ty.sign_bit() } else { 0 }) & ty.mask()
    }
}

/// Keeps an operand away from the values for which the result is unspecified.
fn tame(test: &mut Test, alu: Alu, second: Value) -> Value {
    let ty = test.ty(second);
    match alu {
        Alu::Shl | Alu::ShrS | Alu::ShrU => {
            test.alu_with(Alu::And, second, u64::from(ty.bits() - 1))
        }
        Alu::DivS | Alu::DivU | Alu::RemS | Alu::RemU => {
            let even = test.alu_with(Alu::And, second, !1);
            test.alu_with(Alu::Or, even, 2)
        }
        _ => second,
    }
}

/// Every opcode whose first operand may have this type, on registers and on constants.
fn every_opcode(from: Type) {
    let (mut test, mut rng) = (Test::new(128), Rng::with_seed(1));
    let inputs = [(); 3].map(|()| test.input(from, |_| operand(&mut rng, from)));
    let flag = test.input(Type::BOOL, |_| operand(&mut rng, Type::BOOL));
    for (&alu, to) in Alu::ALL.iter().flat_map(|alu| TYPES.map(|to| (alu, to))) {
        let mut args = inputs[..alu.signature().arity()].to_vec();
        if alu == Alu::Select {
            args[0] = flag;
        }
        if !alu.signature().accepts(&test.types(&args), to) {
            continue;
        }
        for constant_at in 0..=args.len() {
            let mut args = args.clone();
            if let Some(arg) = args.get_mut(constant_at) {
                let ty = test.ty(*arg);
                *arg = if ty.is_float() { test.float(ty, -2.5) } else { test.constant(ty, 7) };
            }
            if constant_at != 1 && args.len() > 1 {
                args[1] = tame(&mut test, alu, args[1]);
            }
            let mut result = test.value(Op::Alu(alu), &args, to);
            if let Alu::FNeg | Alu::FAbs | Alu::CopySign | Alu::Bitcast = alu {
                result = test.bitcast(result, to.as_int());
            } else if let Alu::FMin | Alu::FMax = alu {
                // Either of two zeros may come out.
                let zero = test.float(to, 0.0);
                result = test.fadd(result, zero);
            } else if alu.signature() == Signature::Truncate {
                result = test.resize(result, Type::I64, constant_at == 0);
            }
            test.output(format!("{alu:?} {from:?} -> {to:?}, constant at {constant_at}"), result);
        }
    }
    test.check();
}

#[test]
fn integers() {
    TYPES.into_iter().filter(|ty| !ty.is_float()).for_each(every_opcode);
}

#[test]
fn floats() {
    TYPES.into_iter().filter(|ty| ty.is_float()).for_each(every_opcode);
}

#[test]
fn products_of_extended_words() {
    let (mut test, mut rng) = (Test::new(64), Rng::with_seed(2));
    let words = [(); 2].map(|()| test.input(Type::I32, |_| operand(&mut rng, Type::I32)));
    for signs in [[false, false], [true, true], [true, false]] {
        let [x, y] = [0, 1].map(|at| test.resize(words[at], Type::I64, signs[at]));
        let product = test.mul(x, y);
        test.output("product", product);
        for factor in [3, 0x7fff_ffff, 0x8000_0001, 0x1_0000_0001, -3i64 as u64] {
            let product = test.alu_with(Alu::Mul, x, factor);
            test.output(format!("times {factor}"), product);
        }
        for count in [1, 30, 31, 32] {
            let product = test.alu_with(Alu::Shl, x, count);
            test.output(format!("shifted by {count}"), product);
        }
    }
    test.check();
}

fn with_maths(ty: Type, functions: &[Math], argument: impl Fn(u32) -> f64) -> Test {
    let mut test = Test::new(64);
    let x = test.input(ty, |thread| float::encode(ty, argument(thread)));
    let y = test.float(ty, 0.3);
    for &math in functions {
        let result = test.value(Op::Math(math), &[x, y][..math.arity()], ty);
        test.output(format!("{math:?}"), result);
    }
    test
}

#[test]
fn the_maths_library_gives_the_same_bits() {
    for ty in [Type::F16, Type::F32, Type::F64] {
        let functions = [Math::Exp, Math::Sin, Math::Pow, Math::Rem];
        with_maths(ty, &functions, |thread| (-3.1f64).powi(thread as i32 - 8)).check();
    }
}

#[test]
fn fast_maths_is_close() {
    use Math::*;
    let functions = [Exp, Exp2, Ln, Log2, Log10, Sin, Cos, Tan, Tanh, Rsqrt, Rem];
    let mut test = with_maths(Type::F32, &functions, |thread| 0.1 + f64::from(thread) / 50.0);
    let want = test.run(&test.finish());
    test.kernel.fast_math = true;
    for arch in [70, 75] {
        let ptx = compile(test.finish(), &Options::for_card(arch)).unwrap();
        assemble(&ptx.text, arch);
        let got = test.run_ptx(&ptx);
        for (arg, math) in (1..).zip(functions) {
            let mut pairs = got.buffer::<f32>(arg).into_iter().zip(want.buffer::<f32>(arg));
            assert!(pairs.all(|(got, want)| (got - want).abs() < 1e-5), "{math:?}");
        }
    }
}
