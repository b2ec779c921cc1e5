//! The forms that have instructions of their own, and near misses that must not get them.

use crate::lanes::ELEMENTS;
use crate::{check, get, kernel, noise, put, thread_number};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Op, Special, Type, Value, WarpOp};

const BYTES: u64 = 16384;
const THREADS: u64 = 96;

/// `body` gets the thread's number, an input and an output. Gangs are of one vector and of two.
fn check_gangs(body: impl FnOnce(&mut Builder, Value, Value, Value)) {
    let kernel = kernel(|_, b, [input, output]| {
        let thread = thread_number(b);
        body(b, thread, input, output);
    });
    let buffers = [noise(BYTES as usize), vec![7; BYTES as usize]];
    check(&kernel, 3, [32, 1, 1], &buffers);
    if !kernel.body.has(|inst| matches!(inst.op, Op::Warp(_))) {
        check(&kernel, 6, [16, 1, 1], &buffers);
    }
}

/// Holds in about so many threads of 256.
fn chance(b: &mut Builder, input: Value, thread: Value, share: u64) -> Value {
    let byte = get(b, input, Type::I8, thread);
    let byte = b.resize(byte, Type::I32, false);
    if share == 256 { b.bool(true) } else { b.alu_with(LtU, byte, share) }
}

/// Moves an index so that `highest` is a buffer's last element.
fn at_end(b: &mut Builder, index: Value, highest: u64, ty: Type) -> Value {
    b.alu_with(Add, index, BYTES / u64::from(ty.bytes()) - 1 - highest)
}

#[test]
fn fields_of_records_leave_the_gaps_alone() {
    let shapes = [(2, 1), (2, 2), (3, 2), (3, 3), (4, 1), (4, 3), (4, 4), (6, 2), (7, 1), (8, 1)];
    for (ty, (step, fields)) in ELEMENTS[..4].iter().flat_map(|&ty| shapes.map(|it| (ty, it))) {
        for share in [256, 200] {
            check_gangs(|b, thread, input, output| {
                let is_on = chance(b, input, thread, share);
                b.when(is_on, |b| {
                    let first = b.alu_with(Mul, thread, step);
                    let first = at_end(b, first, (THREADS - 1) * step + fields - 1, ty);
                    let places: Vec<_> = (0..fields).map(|at| b.alu_with(Add, first, at)).collect();
                    let values: Vec<_> = places.iter().map(|&at| get(b, input, ty, at)).collect();
                    for (&place, &value) in places.iter().zip(values.iter().rev()) {
                        put(b, output, place, value);
                    }
                });
            });
        }
    }
}

#[test]
fn small_tables_in_a_page_and_at_its_end() {
    for (ty, entries) in
        ELEMENTS.into_iter().flat_map(|ty| [5, 16, 32, 64, 100, 256].map(|it| (ty, it)))
    {
        check_gangs(|b, thread, input, output| {
            let bits = get(b, input, Type::I32, thread);
            let index = b.alu_with(RemU, bits, entries);
            let last = at_end(b, index, entries - 1, ty);
            let is_on = chance(b, input, thread, 230);
            b.when(is_on, |b| {
                for (index, place) in [(index, 0), (last, THREADS)] {
                    let (value, place) = (get(b, input, ty, index), b.alu_with(Add, thread, place));
                    put(b, output, place, value);
                }
            });
        });
    }
}

#[test]
fn neighbours_that_share_an_element() {
    for (ty, (alu, by)) in
        ELEMENTS.into_iter().flat_map(|ty| [(ShrU, 1), (DivS, 3), (DivU, 1)].map(|it| (ty, it)))
    {
        check_gangs(|b, thread, input, output| {
            let moved = b.alu_with(Add, thread, 5);
            let index = b.alu_with(alu, moved, by);
            let index =
                at_end(b, index, alu.evaluate(Type::I32, Type::I32, [THREADS + 4, by, 0]), ty);
            let value = get(b, input, ty, index);
            put(b, output, thread, value);
        });
    }
}

#[test]
fn a_ballot_packs_and_unpacks() {
    // The lanes that take part are those of the ballot, or fewer.
    for (ty, shares) in
        ELEMENTS.into_iter().flat_map(|ty| [[100, 100], [256, 256], [150, 90]].map(|it| (ty, it)))
    {
        check_gangs(|b, thread, input, output| {
            let [votes, takes_part] = shares.map(|share| chance(b, input, thread, share));
            let ballot = b.value(Op::Warp(WarpOp::Ballot), &[votes], Type::I32);
            let (one, lane) = (b.i32(1), b.special(Special::LaneId));
            let own = b.alu(Shl, &[one, lane]);
            let before = b.alu_with(Sub, own, 1);
            let earlier = b.and(ballot, before);
            let rank = b.alu(CountOnes, &[earlier]);
            let block = b.special(Special::BlockIdx(warpsmith_ir::Axis::X));
            let start = b.alu_with(Mul, block, 40);
            let place = b.add(start, rank);
            b.when(takes_part, |b| {
                let (own, packed) = (get(b, input, ty, thread), get(b, input, ty, place));
                put(b, output, place, own);
                let after = b.alu_with(Add, thread, 200);
                put(b, output, after, packed);
            });
        });
    }
}

#[test]
fn scatters_by_indexes_of_every_width() {
    for (ty, index_ty) in ELEMENTS.into_iter().flat_map(|ty| [(ty, Type::I32), (ty, Type::I64)]) {
        check_gangs(|b, thread, input, output| {
            let wide = b.resize(thread, index_ty, false);
            let mixed = b.alu_with(Mul, wide, 37);
            let place = b.alu_with(RemU, mixed, 101);
            let (value, is_on) = (get(b, input, ty, thread), chance(b, input, thread, 200));
            b.when(is_on, |b| put(b, output, place, value));
        });
    }
}

/// Stores what `compute` makes of three numbers.
fn check_formula(ty: Type, compute: impl FnOnce(&mut Builder, [Value; 3]) -> Value) {
    check_gangs(|b, thread, input, output| {
        let operands = [0, 1, 2].map(|row| {
            let index = b.alu_with(Add, thread, row * THREADS);
            get(b, input, ty, index)
        });
        let result = compute(b, operands);
        put(b, output, thread, result);
    });
}

#[test]
fn dot_products_of_every_sign_and_with_a_term_missing() {
    for (width, count) in [(8, 4), (8, 3), (16, 2)] {
        for signs in [[false, false], [false, true], [true, false], [true, true]] {
            check_formula(Type::I32, |b, [x, y, total]| {
                (0..count).fold(total, |total, at| {
                    let left = b.field(x, at * width, width, signs[0]);
                    let right = b.field(y, at * width, width, signs[1]);
                    let product = b.mul(left, right);
                    b.add(total, product)
                })
            });
        }
    }
}

#[test]
fn rotations_and_magnitudes() {
    for ty in [Type::I32, Type::I64] {
        for (join, gap) in [(Or, 0), (Add, 0), (Xor, 1)] {
            check_formula(ty, |b, [x, y, count]| {
                let (high, low) =
                    (b.alu_with(Shl, x, 7), b.alu_with(ShrU, x, u64::from(ty.bits()) - 7 - gap));
                let turned = b.alu(join, &[high, low]);
                let (left, right) =
                    (b.alu(FunnelLeft, &[y, y, count]), b.alu(FunnelRight, &[x, x, count]));
                let zero = b.like(x, 0);
                let negated = b.sub(zero, turned);
                let size = b.alu(MaxS, &[turned, negated]);
                let sum = b.add(size, left);
                b.sub(sum, right)
            });
        }
    }
}

#[test]
fn any_logic_of_three_words_under_a_select() {
    const LOGIC: [Alu; 3] = [And, Or, Xor];
    let mut rng = fastrand::Rng::with_seed(2);
    for ty in [Type::I32, Type::I64].repeat(12) {
        check_formula(ty, |b, operands| {
            let mut values = operands.to_vec();
            for _ in 0..5 {
                let (last, other) =
                    (values[values.len() - 1], values[rng.usize(..4.min(values.len()))]);
                let other = if rng.bool() { b.not(other) } else { other };
                values.push(b.alu(LOGIC[rng.usize(..3)], &[last, other]));
            }
            let is_less = b.alu(LtS, &operands[..2]);
            b.select(is_less, values[values.len() - 1], operands[rng.usize(..3)])
        });
    }
}
