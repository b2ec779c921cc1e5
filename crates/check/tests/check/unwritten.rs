//! Bits that nothing has written.

use crate::kernel::Test;
use warpsmith_ir::{Access, Alu, Op, Shuffle, Space, Type, Value, WarpOp};

type Source = fn(&mut Test) -> Value;

const SOURCES: [Source; 5] = [
    |k| k.undef(Type::I32),
    |k| {
        let local = k.local(Type::I32);
        k.get(local)
    },
    |k| {
        let (tile, t) = (k.shared("tile", 1), k.thread());
        k.read(tile, t)
    },
    |k| {
        let (own, t) = (k.private("own", 1), k.thread());
        k.read(own, t)
    },
    |k| {
        let one = k.i32(1);
        k.value(Op::Warp(WarpOp::Shuffle(Shuffle::Down)), &[one, one], Type::I32)
    },
];

/// Stores what `derive` makes of each kind of unwritten value.
#[track_caller]
fn expect(verdict: &str, derive: impl Fn(&mut Test, Value) -> Value) {
    for source in SOURCES {
        let mut k = Test::new();
        let (out, t) = (k.buffer("out", &[0]), k.thread());
        let value = source(&mut k);
        let derived = derive(&mut k, value);
        k.write(out, t, derived);
        assert_eq!(k.verdict(1, 1), verdict);
    }
}

#[test]
fn they_may_not_reach_global_memory_a_branch_or_an_address() {
    expect("error[uninit]", |_, value| value);
    expect("error[uninit]", |k, value| k.alu_with(Alu::And, value, 0xff));
    expect("error[uninit]", |k, value| {
        k.only(value, Alu::Eq, 3, |_| {});
        k.i32(0)
    });
    expect("error[uninit]", |k, value| {
        let table = k.buffer("table", &[0]);
        k.read(table, value)
    });
    expect("error[uninit]", |k, value| {
        let (own, t) = (k.private("copy", 1), k.thread());
        k.write(own, t, value);
        k.read(own, t)
    });
}

#[test]
fn they_are_harmless_where_they_cannot_change_the_result() {
    expect("", |k, value| k.alu_with(Alu::And, value, 0));
    expect("", |k, value| k.alu_with(Alu::Mul, value, 0));
    expect("", |k, value| {
        let (sum, no, one) = (k.add(value, value), k.bool(false), k.i32(1));
        k.select(no, sum, one)
    });
    expect("", |k, value| {
        let high = k.alu_with(Alu::Shl, value, 16);
        let field = k.alu_with(Alu::Or, high, 5);
        k.only(field, Alu::Eq, 6, |_| {});
        k.alu_with(Alu::And, field, 0xffff)
    });
}

#[test]
fn padding_may_be_copied() {
    for (space, verdict) in [(Space::Private, ""), (Space::Shared, "warning[uninit]")] {
        let mut k = Test::new();
        let (out, t) = (k.buffer("out", &[0; 2]), k.thread());
        let record = if space == Space::Shared { k.shared("s", 2) } else { k.private("s", 2) };
        k.write(record, t, t);
        let whole = k.load(Type::I64, Access::new(space, 8), record.base);
        k.store(Access::new(Space::Global, 8), out.base, whole);
        assert_eq!(k.verdict(1, 1), verdict);
    }
}

#[test]
fn each_block_starts_with_unwritten_shared_memory() {
    let mut k = Test::new();
    let (out, bins, block) = (k.buffer("out", &[0; 2]), k.shared("bins", 1), k.block_index());
    let zero = k.i32(0);
    k.only(block, Alu::Eq, 0, |k| k.write(bins, zero, zero));
    k.count(crate::kernel::RELAXED, bins);
    let total = k.line(2).read(bins, zero);
    k.line(3).write(out, block, total);
    assert_eq!(
        k.text(2, 1),
        "error[uninit]: `bins[0]` was never written, and reaches global memory
  --> k.rs:3: stored by thread 0 of block 1
  --> k.rs:2: read here
   = help: write it before it is read
"
    );
}

#[test]
fn the_quotient_of_a_division_by_zero_is_unwritten() {
    for (least, verdict) in [(0, "error[uninit]"), (1, "")] {
        let mut k = Test::new();
        let (out, t) = (k.buffer("out", &[0; 32]), k.thread());
        let divisor = k.alu_with(Alu::Add, t, least);
        let quotient = k.alu(Alu::DivU, &[t, divisor]);
        k.write(out, t, quotient);
        assert_eq!(k.verdict(1, 32), verdict);
    }
}
