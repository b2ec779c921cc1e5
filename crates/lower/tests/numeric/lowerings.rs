use crate::harness::{Evaluator, formula, operand};
use fastrand::Rng;
use warpsmith_ir::{Alu, Kernel, Op, Signature, Type, float};
use warpsmith_lower::{lower_constant_division, lower_halves, lower_narrow_ints};

const TYPES: [Type; 8] =
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];

fn is_specified(alu: Alu, ty: Type, [x, y, _]: [u64; 3]) -> bool {
    match alu {
        Alu::DivU | Alu::RemU => y != 0,
        Alu::DivS | Alu::RemS => y != 0 && (x, y) != (ty.sign_bit(), ty.mask()),
        Alu::Shl | Alu::ShrS | Alu::ShrU => y < ty.bits().into(),
        _ => true,
    }
}

fn assert_agrees(lowered: &mut Evaluator, alu: Alu, from: Type, to: Type, bits: [u64; 3]) {
    if !is_specified(alu, from, bits) {
        return;
    }
    let (got, want) = (lowered.call(&bits), alu.evaluate(from, to, bits));
    let (x, y) = (float::decode(to, got), float::decode(to, want));
    let alike = match alu {
        _ if !to.is_float() => false,
        Alu::FNeg | Alu::FAbs | Alu::CopySign => false,
        Alu::FMin | Alu::FMax if x == y => true,
        _ => x.is_nan() && y.is_nan(),
    };
    assert!(got == want || alike, "{alu:?} {from:?} {bits:x?} -> {to:?}: {got:x}, not {want:x}");
}

/// Checks each form of each opcode on 8- and 16-bit types, and that `lower` leaves none of them.
fn check_small_types(lower: impl Fn(&mut Kernel)) {
    let mut rng = Rng::with_seed(1);
    let pairs =
        TYPES.iter().flat_map(|&from| TYPES.iter().chain([&Type::BOOL]).map(move |&to| (from, to)));
    for (from, to) in pairs.filter(|(from, to)| from.bits() <= 16 || matches!(to.bits(), 8 | 16)) {
        for &alu in Alu::ALL {
            let params = vec![from; alu.signature().arity()];
            if !alu.signature().accepts(&params, to) {
                continue;
            }
            let mut kernel = formula(&params, |b, args| b.value(Op::Alu(alu), args, to));
            lower(&mut kernel);
            assert_nothing_small_is_computed(&kernel);
            let mut lowered = Evaluator::new(&kernel);
            for _ in 0..if alu == Alu::Fma { 40_000 } else { 2_000 } {
                assert_agrees(
                    &mut lowered,
                    alu,
                    from,
                    to,
                    [(); 3].map(|_| operand(&mut rng, from)),
                );
            }
        }
    }
}

fn assert_nothing_small_is_computed(kernel: &Kernel) {
    let function = &kernel.body;
    function.walk(function.body, &mut |_, inst| {
        let Op::Alu(alu) = inst.op else { return };
        let types = [function.ty(inst.args[0]), function.ty(inst.results[0])];
        let allowed = types.iter().all(|ty| !matches!(ty.bits(), 8 | 16))
            || matches!(types, [Type::F16, Type::F32] | [Type::F32, Type::F16])
            || matches!(
                alu.signature(),
                Signature::Extend | Signature::Truncate | Signature::Bitcast
            );
        assert!(allowed, "{alu:?} is left in\n{kernel}");
    });
}

#[test]
fn halves_then_narrow_ints() {
    check_small_types(|kernel| {
        lower_halves(kernel, |_, _, _| false);
        lower_narrow_ints(kernel);
    });
}

#[test]
fn narrow_ints_then_halves() {
    check_small_types(|kernel| {
        lower_narrow_ints(kernel);
        lower_halves(kernel, |_, _, _| false);
    });
}

#[test]
fn a_narrow_chain_wraps_before_it_is_compared() {
    let mut kernel = formula(&[Type::I8], |b, x| {
        let square = b.mul(x[0], x[0]);
        let sum = b.alu_with(Alu::Add, square, 200);
        b.alu_with(Alu::MaxS, sum, -5i64 as u64)
    });
    lower_narrow_ints(&mut kernel);
    let mut lowered = Evaluator::new(&kernel);
    for x in i8::MIN..=i8::MAX {
        let want = x.wrapping_mul(x).wrapping_add(200u8 as i8).max(-5);
        assert_eq!(lowered.call(&[(x as u8).into()]) as i8, want);
    }
}

#[test]
fn native_half_instructions_are_kept() {
    let mut kernel = formula(&[Type::BF16; 2], |b, x| b.fadd(x[0], x[1]));
    lower_halves(&mut kernel, |alu, _, _| alu == Alu::FAdd);
    assert_eq!(kernel.body.size(kernel.body.body), 2);
}

#[test]
fn constant_division() {
    let mut rng = Rng::with_seed(2);
    for ty in [Type::I8, Type::I32, Type::I64] {
        let mut divisors: Vec<u64> = (-130..130i64).map(|small| small as u64 & ty.mask()).collect();
        divisors.extend((0..300).map(|_| operand(&mut rng, ty)));
        for divisor in divisors.into_iter().filter(|&divisor| divisor != 0) {
            for alu in [Alu::DivS, Alu::DivU, Alu::RemS, Alu::RemU] {
                let mut kernel = formula(&[ty], |b, x| b.alu_with(alu, x[0], divisor));
                lower_constant_division(&mut kernel);
                assert!(!kernel.body.any(kernel.body.body, &mut |inst| inst.op == Op::Alu(alu)));
                let mut lowered = Evaluator::new(&kernel);
                // A multiplier that is too coarse first fails beside the largest multiples.
                for x in [ty.mask(), ty.sign_bit(), ty.sign_bit() - 1, operand(&mut rng, ty)] {
                    let size = ty.signed(divisor).unsigned_abs();
                    for near in [x, x - x % divisor, x - x % size, (x - x % size).wrapping_neg()] {
                        for step in -1..=1 {
                            let x = near.wrapping_add_signed(step) & ty.mask();
                            assert_agrees(&mut lowered, alu, ty, ty, [x, divisor, 0]);
                        }
                    }
                }
            }
        }
    }
}
