//! Matrix fragments, for devices that lack them: shuffles, loads and arithmetic.
//!
//! Lane `4g + t` holds columns `2t` and `2t + 1` of rows `g` and `g + 8` of the result. The four
//! lanes of group `g` hold those rows of `a`, and column `g` of `b`, and both are dealt out along
//! `k` in the same way, whatever the elements' type.

use warpsmith_ir::{
    Access, Alu, Builder, Kernel, MmaShape, Op, Shuffle, Space, Special, Type, Value, Values,
    WarpOp,
};
use warpsmith_opt::rewrite;

/// The bits of an `f32` that tf32 keeps.
const TF32_BITS: u64 = 0xffff_e000;

pub fn lower_matrices(kernel: &mut Kernel) {
    let is_matrix = |op| matches!(op, Op::Warp(WarpOp::LoadMatrix { .. } | WarpOp::Mma(_)));
    for function in kernel.functions_mut() {
        if !function.any(function.body, &mut |inst| is_matrix(inst.op)) {
            continue;
        }
        rewrite(function, |b, inst| match inst.op {
            Op::Warp(WarpOp::LoadMatrix { transposed }) => {
                let matrices = 0..inst.results.len() as u64;
                Some(matrices.map(|index| load(b, inst.args[0], index, transposed)).collect())
            }
            Op::Warp(WarpOp::Mma(shape)) => Some(multiply(b, shape, &inst.args)),
            _ => None,
        });
    }
}

/// This lane's `g` and `t`.
pub(super) fn position(b: &mut Builder) -> (Value, Value) {
    let lane = b.special(Special::LaneId);
    (b.alu_with(Alu::ShrU, lane, 2), b.alu_with(Alu::And, lane, 3))
}

/// The `value` of lane `base + step`.
fn fetch(b: &mut Builder, value: Value, base: Value, step: u64) -> Value {
    let lane = b.alu_with(Alu::Add, base, step);
    b.value(Op::Warp(WarpOp::Shuffle(Shuffle::Index)), &[value, lane], Type::I32)
}

pub(super) fn join_halves(b: &mut Builder, halves: [Value; 2]) -> Value {
    let [low, high] = halves.map(|half| {
        let bits = b.bitcast(half, Type::I16);
        b.resize(bits, Type::I32, false)
    });
    let high = b.alu_with(Alu::Shl, high, 16);
    b.or(low, high)
}

/// Lane `8 * matrix + r` has the address of row `r`.
fn load(b: &mut Builder, rows: Value, matrix: u64, transposed: bool) -> Value {
    let (group, pair) = position(b);
    let element = |b: &mut Builder, ty: Type, row, step, column| {
        let start = fetch(b, rows, row, 8 * matrix + step);
        let offset = b.alu_with(Alu::Mul, column, ty.bytes().into());
        let address = b.add(start, offset);
        b.load(ty, Access::new(Space::Shared, ty.bytes()), address)
    };
    if !transposed {
        return element(b, Type::I32, group, 0, pair);
    }
    let row = b.alu_with(Alu::Shl, pair, 1);
    let halves = [0, 1].map(|step| element(b, Type::I16, row, step, group));
    join_halves(b, halves)
}

/// The elements in one register, each as an `f32` or an `i32`.
fn unpack(b: &mut Builder, register: Value, ty: Type, signed: bool) -> Values {
    if ty == Type::F32 {
        let kept = b.alu_with(Alu::And, register, TF32_BITS);
        return Values::from_slice(&[b.bitcast(kept, ty)]);
    }
    let element = |start| {
        let shifted = b.alu_with(Alu::ShrU, register, start);
        let bits = b.resize(shifted, ty.as_int(), false);
        if ty.is_int() {
            return b.resize(bits, Type::I32, signed);
        }
        let narrow = b.bitcast(bits, ty);
        b.convert(Alu::FloatToFloat, narrow, Type::F32)
    };
    (0..32).step_by(ty.bits() as usize).map(element).collect()
}

fn multiply(b: &mut Builder, shape: MmaShape, args: &[Value]) -> Values {
    let [a_count, b_count, _] = shape.registers();
    let (left, rest) = args.split_at(a_count);
    let (right, addends) = rest.split_at(b_count);
    let sums_halves = shape.accumulator == Type::F16;
    let mut start = vec![b.i32(0)];
    for &addend in addends {
        if sums_halves {
            start.extend(unpack(b, addend, Type::F16, false));
        } else {
            start.push(addend);
        }
    }
    let (group, pair) = position(b);
    let (row_group, column_group) = (b.alu_with(Alu::Shl, group, 2), b.alu_with(Alu::Shl, pair, 3));

    // Each turn takes the share of `k` that one lane of a group holds.
    let types = b.types(&start[1..]);
    let (label, mut state) = b.begin_loop(&start, &types);
    let (turn, sums) = state.split_first_mut().expect("the loop counts its turns");
    let (row_lane, column_lane) = (b.add(row_group, *turn), b.add(column_group, *turn));
    for (left, &right) in left.chunks(2).zip(right) {
        let mut elements = |register, lane, step, signed| {
            let fetched = fetch(b, register, lane, step);
            unpack(b, fetched, shape.input, signed)
        };
        let rows = [0, 1].map(|half| elements(left[half], row_lane, 0, shape.signed[0]));
        let columns = [0, 4].map(|step| elements(right, column_lane, step, shape.signed[1]));
        for (index, sum) in sums.iter_mut().enumerate() {
            for (&x, &y) in rows[index / 2].iter().zip(&columns[index % 2]) {
                *sum = if shape.input.is_float() {
                    b.alu(Alu::Fma, &[x, y, *sum])
                } else {
                    let product = b.mul(x, y);
                    b.add(product, *sum)
                };
            }
        }
    }
    *turn = b.alu_with(Alu::Add, *turn, 1);
    let is_done = b.alu_with(Alu::Eq, *turn, 4);
    b.when(is_done, |b| b.break_to(label, sums));
    b.continue_to(label, &state);
    let sums = b.end();
    if !sums_halves {
        return sums;
    }
    let narrow = |pair: &[Value]| {
        let halves = [0, 1].map(|index| b.convert(Alu::FloatToFloat, pair[index], Type::F16));
        join_halves(b, halves)
    };
    sums.chunks(2).map(narrow).collect()
}
