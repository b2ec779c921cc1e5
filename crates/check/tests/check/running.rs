//! Correct kernels give the right answers.

use crate::kernel::{Array, Test};
use warpsmith_ir::{
    Access, Alu, Builder, Entity, Op, Relocation, Shuffle, Space, Symbol, Type, WarpOp,
};

#[test]
fn lanes_leave_a_loop_at_different_turns_with_swapped_parameters() {
    let mut k = Test::new();
    let (out, t) = (k.buffer("out", &[0; 40]), k.thread());
    let start = [k.i32(0), k.i32(1), t];
    let (label, params) = k.begin_loop(&start, &[Type::I32]);
    k.only(params[2], Alu::Eq, 0, |k| k.break_to(label, &[params[0]]));
    let (sum, left) = (k.add(params[0], params[1]), k.alu_with(Alu::Sub, params[2], 1));
    k.continue_to(label, &[sum, params[0], left]);
    let result = k.end()[0];
    k.write(out, t, result);
    let fibonacci = std::iter::successors(Some((0, 1)), |&(a, b)| Some((a + b, a)));
    assert_eq!(k.output(1, 40), fibonacci.map(|pair| pair.0).take(40).collect::<Vec<u32>>());
}

#[test]
fn a_value_read_from_a_local_outlives_the_next_set() {
    let mut k = Test::new();
    let (out, t, local) = (k.buffer("out", &[0; 4]), k.thread(), k.local(Type::I32));
    k.set(local, t);
    let old = k.get(local);
    k.only(t, Alu::LtU, 2, |k| {
        let ten = k.i32(10);
        k.set(local, ten);
    });
    let new = k.get(local);
    let sum = k.add(old, new);
    k.write(out, t, sum);
    assert_eq!(k.output(1, 4), [10, 11, 4, 6]);
}

#[test]
fn calls_recurse_to_a_different_depth_in_each_lane() {
    let mut k = Test::new();
    let callee = k.kernel.callees.next_key();
    let mut f = Builder::default();
    f.results = vec![Type::I32];
    let n = f.param(Type::I32);
    let is_zero = f.alu_with(Alu::Eq, n, 0);
    f.when(is_zero, |f| _ = f.emit(Op::Return, &[n], &[]));
    let less = f.alu_with(Alu::Sub, n, 1);
    let rest = f.value(Op::Call(callee), &[less], Type::I32);
    let sum = f.add(n, rest);
    f.emit(Op::Return, &[sum], &[]);
    k.kernel.add_callee("f", f.finish());

    let (out, t) = (k.buffer("out", &[0; 35]), k.thread());
    let sum = k.value(Op::Call(callee), &[t], Type::I32);
    k.write(out, t, sum);
    assert_eq!(k.output(1, 35), (0..35).map(|n| n * (n + 1) / 2).collect::<Vec<u32>>());
}

#[test]
fn values_pass_through_every_space_and_across_warps() {
    let mut k = Test::new();
    let (out, tile, own) = (k.buffer("out", &[0; 96]), k.shared("tile", 96), k.private("own", 2));
    let (t, one, last) = (k.thread(), k.i32(1), k.i32(95));
    k.write(own, one, t);
    let generic = Array { space: Space::Generic, base: k.to_generic(Space::Private, own.base) };
    let value = k.read(generic, one);
    k.write(tile, t, value);
    k.act(Op::Barrier);
    let mirror = k.sub(last, t);
    let value = k.read(tile, mirror);
    let value = k.value(Op::Warp(WarpOp::Shuffle(Shuffle::Xor)), &[value, one], Type::I32);
    k.write(out, t, value);
    assert_eq!(k.output(1, 96), (0..96).map(|t| 95 - (t ^ 1)).collect::<Vec<u32>>());
}

#[test]
fn a_symbol_may_hold_the_address_of_another() {
    let mut k = Test::new();
    let (out, t) = (k.buffer("out", &[0]), k.thread());
    let [holder, _] = ["pointer", "table"].map(|name| k.symbol(name, Space::Constant, Some(2)));
    let [first, second] = [0, 1].map(Symbol::new);
    k.kernel.symbols[first].init = vec![4];
    k.kernel.symbols[second].init = vec![1, 0, 0, 0, 2];
    k.kernel.relocations.push(Relocation { holder: first, offset: 0, target: second });
    let base = k.load(Type::I64, Access::new(Space::Constant, 8), holder.base);
    let value = k.read(Array { base, ..holder }, t);
    k.write(out, t, value);
    assert_eq!(k.output(1, 1), [2]);
}

#[test]
fn what_idle_lanes_hold_does_no_harm() {
    let mut k = Test::new();
    let (out, t, wide) = (k.buffer("out", &[0; 3]), k.thread(), k.i64(u64::MAX));
    let is_even = k.alu_with(Alu::Ne, t, 1);
    k.add(wide, wide);
    let label = k.begin_if(is_even, &[Type::I32]);
    k.break_to(label, &[t]);
    k.begin_else();
    k.act(Op::Exit);
    let number = k.end()[0];
    let zeros = k.alu(Alu::LeadingZeros, &[number]);
    k.write(out, t, zeros);
    assert_eq!(k.output(1, 3), [32, 0, 30]);
}

#[test]
fn bare_numbers_address_shared_memory_from_zero() {
    let mut k = Test::new();
    let (out, tile) = (k.buffer("out", &[0; 2]), k.symbol("tile", Space::Shared, None));
    let (t, block) = (k.thread(), k.block_index());
    let bare = Array { space: Space::Shared, base: k.i32(0) };
    k.write(bare, t, block);
    let value = k.read(tile, t);
    k.write(out, block, value);
    assert_eq!(k.output(2, 1), [0, 1]);
}
