//! Every opcode at every type, on scalars and on vectors.

use crate::{get, kernel, put, run, thread_number};
use warpsmith_ir::{Alu, Kernel, Op, Type, float};

const TYPES: [Type; 9] = [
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
const CASES: usize = 2048;

fn operand(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    let power = 1u64 << rng.u32(..64);
    let near_power = power.wrapping_add_signed(rng.i64(-2..=2));
    let specials = [0.0, 0.5, 1.5, 2.5, f64::NAN, f64::INFINITY, 1e-40, 1e-310];
    let bits = match (rng.u8(..4), ty.is_float()) {
        (0, _) => rng.u64(..),
        (1, false) => near_power,
        (2, false) => rng.u64(..66),
        (_, false) => [near_power.wrapping_neg(), u64::MAX, ty.sign_bit()][rng.usize(..3)],
        (1, true) => float::encode(ty, power as f64).wrapping_add_signed(rng.i64(-1..=1)),
        (2, true) => float::encode(ty, specials[rng.usize(..specials.len())]),
        (_, true) => float::encode(ty, rng.f64() * 300.0),
    };
    (bits ^ if ty.is_float() && rng.bool() { ty.sign_bit() } else { 0 }) & ty.mask()
}

/// Whether the IR promises this result to the bit.
fn agrees(alu: Alu, from: Type, to: Type, [a, b, c]: [u64; 3], got: u64) -> bool {
    use Alu::*;
    let expected = alu.evaluate(from, to, [a, b, c]);
    let value = |bits| float::decode(to, bits);
    got == expected
        || match alu {
            DivU | RemU => b == 0,
            DivS | RemS => b == 0 || (a, b) == (from.sign_bit(), from.mask()),
            Shl | ShrS | ShrU => b >= from.bits().into(),
            FNeg | FAbs | CopySign | Select | Bitcast => false,
            FMin | FMax if value(got) == value(expected) => true,
            _ => to.is_float() && value(got).is_nan() && value(expected).is_nan(),
        }
}

fn check(alu: Alu, types: &[Type], to: Type) {
    let kernel = kernel(|_, b, buffers: [_; 4]| {
        let index = thread_number(b);
        let read = |(&ty, buffer): (&Type, _)| {
            let bits = get(b, buffer, Type::I64, index);
            if ty.is_bool() {
                return b.alu_with(Alu::Ne, bits, 0);
            }
            let bits = b.resize(bits, ty.as_int(), false);
            b.bitcast(bits, ty)
        };
        let args: Vec<_> = types.iter().zip(buffers).map(read).collect();
        let result = b.value(Op::Alu(alu), &args, to);
        let bits = b.bitcast(result, to.as_int());
        let bits = b.resize(bits, Type::I64, false);
        put(b, buffers[3], index, bits);
    });
    let mut rng = fastrand::Rng::with_seed(1);
    let columns = [0, 1, 2, 3].map(|index| {
        (0..CASES)
            .map(|_| types.get(index).map_or(0, |&ty| operand(&mut rng, ty)))
            .collect::<Vec<_>>()
    });
    let buffers = columns.each_ref().map(|column| bytemuck::cast_slice(column).to_vec());
    for threads in [1, 16, 32] {
        let (block, blocks) = ([threads, 1, 1], CASES as u32 / threads);
        let Some(after) =
            run(Kernel { block: Some(block), ..kernel.clone() }, blocks, block, &buffers)
        else {
            return;
        };
        for (case, got) in
            bytemuck::pod_collect_to_vec::<u8, u64>(&after.unwrap()[3]).into_iter().enumerate()
        {
            let operands = [0, 1, 2].map(|index| columns[index][case]);
            assert!(
                agrees(alu, types[0], to, operands, got),
                "{alu:?} {types:?} -> {to:?} of {operands:x?} gave {got:x} on {threads} threads"
            );
        }
    }
}

#[test]
fn every_opcode_agrees_with_the_table() {
    for &alu in Alu::ALL {
        for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))) {
            let mut types = vec![from; alu.signature().arity()];
            if alu == Alu::Select {
                types[0] = Type::BOOL;
            }
            if alu.signature().accepts(&types, to) {
                check(alu, &types, to);
            }
        }
    }
}
