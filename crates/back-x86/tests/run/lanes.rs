//! Masks, addresses and warp operations, in blocks that fill their vectors and blocks that do not.

use crate::{GLOBAL, check, get, kernel, noise, put, run, thread_number};
use warpsmith_ir::{
    Access, Alu, Builder, Class, Field, Kernel, MessageData, Op, Reading, Shuffle, SlotData, Space,
    Special, Type, Value, WarpOp,
};

const BLOCKS: [[u32; 3]; 8] =
    [[1, 1, 1], [5, 1, 1], [64, 1, 1], [50, 1, 1], [16, 2, 1], [3, 5, 2], [12, 3, 1], [32, 2, 2]];
pub const ELEMENTS: [Type; 5] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F64];

/// `body` gets the thread's number, an input and an output.
fn check_blocks(blocks: &[[u32; 3]], body: impl FnOnce(&mut Builder, Value, Value, Value)) {
    let kernel = kernel(|_, b, [input, output]| {
        let thread = thread_number(b);
        body(b, thread, input, output);
    });
    for &block in blocks {
        check(&kernel, 3, block, &[noise(16384), vec![0; 16384]]);
    }
}

#[test]
fn accesses_of_every_stride_and_width_under_a_mask() {
    for (ty, stride) in ELEMENTS.into_iter().flat_map(|ty| [1i64, 3, -1].map(|stride| (ty, stride)))
    {
        check_blocks(&BLOCKS, |b, thread, input, output| {
            let scaled = b.alu_with(Alu::Mul, thread, stride as u64);
            let index = b.alu_with(Alu::Add, scaled, 400);
            let byte = get(b, input, Type::I8, thread);
            let is_on = b.alu_with(Alu::LtU, byte, 245);
            b.when(is_on, |b| {
                let value = get(b, input, ty, index);
                put(b, output, index, value);
            });
        });
    }
}

#[test]
fn an_index_that_wraps_in_a_lane_that_is_off() {
    check_blocks(&BLOCKS, |b, thread, input, output| {
        let (before, is_inside) =
            (b.alu_with(Alu::Sub, thread, 3), b.alu_with(Alu::LeU, thread, 2));
        let is_inside = b.not(is_inside);
        b.when(is_inside, |b| {
            let value = get(b, input, Type::I32, before);
            put(b, output, before, value);
        });
    });
}

#[test]
fn gathers_by_indexes_of_every_width() {
    for (ty, index_ty) in
        ELEMENTS.into_iter().flat_map(|ty| [Type::I32, Type::I64].map(|index| (ty, index)))
    {
        check_blocks(&BLOCKS[2..5], |b, thread, input, output| {
            let bits = get(b, input, index_ty, thread);
            let index = b.alu_with(Alu::RemU, bits, 2000);
            let value = get(b, input, ty, index);
            put(b, output, thread, value);
        });
    }
}

#[test]
fn lanes_leave_nested_loops_at_different_times() {
    check_blocks(&BLOCKS, |b, thread, input, output| {
        let (seed, zero) = (get(b, input, Type::I32, thread), b.i32(0));
        let (outer, state) = b.begin_loop(&[seed, zero], &[Type::I32]);
        let (inner, walk) = b.begin_loop(&state[..1], &[Type::I32]);
        let mixed = b.alu_with(Alu::Mul, walk[0], 1_664_525);
        let next = b.alu_with(Alu::Add, mixed, 1_013_904_223);
        let (dice, turns) = (b.alu_with(Alu::ShrU, next, 27), b.alu_with(Alu::Add, state[1], 1));
        let mut on = |face, jump: &dyn Fn(&mut Builder)| {
            let shows = b.alu_with(Alu::Eq, dice, face);
            b.when(shows, jump);
        };
        on(0, &|b| b.break_to(outer, &[turns]));
        on(1, &|b| b.continue_to(outer, &[next, turns]));
        on(2, &|b| b.break_to(inner, &[next]));
        on(3, &|b| _ = b.emit(Op::Return, &[], &[]));
        b.continue_to(inner, &[next]);
        let last = b.end()[0];
        put(b, output, thread, last);
        b.continue_to(outer, &[last, state[1]]);
        let turns = b.end()[0];
        let after = b.alu_with(Alu::Add, thread, 1000);
        put(b, output, after, turns);
    });
}

#[test]
fn private_arrays_by_index_and_by_pointer() {
    for (ty, generic) in ELEMENTS.into_iter().flat_map(|ty| [(ty, false), (ty, true)]) {
        check_blocks(&BLOCKS[2..5], |b, thread, input, output| {
            let slot = b.slots.push(SlotData { name: "array".into(), size: 64, align: 8 });
            let (start, private) =
                (b.value(Op::SlotAddress(slot), &[], Type::I32), Access::new(Space::Private, 8));
            for word in 0..8 {
                let (index, address) =
                    (b.alu_with(Alu::Add, thread, word), b.alu_with(Alu::Add, start, 8 * word));
                let value = get(b, input, Type::I64, index);
                b.store(private, address, value);
            }
            let bits = get(b, input, Type::I32, thread);
            let offset = b.alu_with(Alu::And, bits, (64 - ty.bytes()).into());
            let address = b.add(start, offset);
            let value = if generic {
                let (own, is_own) =
                    (b.to_generic(Space::Private, address), b.alu_with(Alu::LtS, bits, 0));
                let either = b.select(is_own, own, input);
                b.load(ty, Access { space: Space::Generic, ..GLOBAL }, either)
            } else {
                b.load(ty, Access::new(Space::Private, ty.bytes()), address)
            };
            put(b, output, thread, value);
        });
    }
}

#[test]
fn shuffles_by_constants_and_by_values() {
    for mode in [Shuffle::Index, Shuffle::Up, Shuffle::Down, Shuffle::Xor] {
        for (ty, by) in [Type::I16, Type::I32, Type::F64]
            .into_iter()
            .flat_map(|ty| (0..4).map(move |by| (ty, by)))
        {
            check_blocks(&[[64, 1, 1]], |b, thread, input, output| {
                let zero = b.i32(0);
                let selector = [
                    b.i32(8),
                    b.i32(13),
                    get(b, input, Type::I32, zero),
                    get(b, input, Type::I32, thread),
                ][by];
                let value = get(b, input, ty, thread);
                let moved = b.value(Op::Warp(WarpOp::Shuffle(mode)), &[value, selector], ty);
                put(b, output, thread, moved);
            });
        }
    }
}

#[test]
fn votes_and_reductions_count_only_active_lanes() {
    let reductions = Alu::ALL.iter().filter(|alu| alu.is_associative());
    for (&alu, ty) in reductions.flat_map(|alu| [(alu, Type::I32), (alu, Type::I64)]) {
        check_blocks(&BLOCKS[3..5], |b, thread, input, output| {
            let (value, lane) = (get(b, input, ty, thread), b.special(Special::LaneId));
            let (is_negative, is_low) =
                (b.alu_with(Alu::LtS, value, 0), b.alu_with(Alu::LtU, lane, 20));
            b.when(is_negative, |b| {
                let total = b.value(Op::Warp(WarpOp::Reduce(alu)), &[value], ty);
                let votes = [
                    (WarpOp::Ballot, Type::I32),
                    (WarpOp::Any, Type::BOOL),
                    (WarpOp::All, Type::BOOL),
                ];
                let digest = votes.into_iter().fold(total, |digest, (vote, vote_ty)| {
                    let result = b.value(Op::Warp(vote), &[is_low], vote_ty);
                    let (result, digest) =
                        (b.resize(result, ty, false), b.alu_with(Alu::Mul, digest, 3));
                    b.add(digest, result)
                });
                put(b, output, thread, digest);
            });
        });
    }
}

#[test]
fn only_active_lanes_fail_a_check() {
    let kernel = kernel(|kernel, b, [limits]| {
        let (thread, zero, one) = (thread_number(b), b.i32(0), b.i32(1));
        let (count, length) = (get(b, limits, Type::I32, zero), get(b, limits, Type::I32, one));
        let is_on = b.alu(Alu::LtU, &[thread, count]);
        b.when(is_on, |b| {
            let message = kernel.messages.push(MessageData::with_fields(
                "index {}",
                &[Field::new(Type::I32, Reading::Unsigned)],
            ));
            let fits = b.alu(Alu::LtU, &[thread, length]);
            b.emit(Op::Check(Class::Bounds, message), &[fits, thread], &[]);
        });
    });
    for (count, length) in [(0u32, 0u32), (1, 0), (21, 21), (22, 21), (32, 31), (64, 64), (64, 3)] {
        let (block, limits) = ([32, 1, 1], bytemuck::cast_slice(&[count, length]).to_vec());
        let Some(ran) = run(Kernel { block: Some(block), ..kernel.clone() }, 2, block, &[limits])
        else {
            return;
        };
        let expected = (count > length).then(|| format!("index {length}, in kernel `test`"));
        assert_eq!(ran.err().map(|fault| fault.message), expected);
    }
}

#[test]
fn one_thread_adds_to_counters_in_a_table() {
    for (ty, step) in [(Type::I32, 1), (Type::I32, u64::MAX), (Type::I64, -200i64 as u64)] {
        let kernel = kernel(|_, b, [input, counters]| {
            let thread = thread_number(b);
            let byte = get(b, input, Type::I8, thread);
            let (old, step) = (get(b, counters, ty, byte), step & ty.mask());
            let new = b.alu_with(Alu::Add, old, step);
            put(b, counters, byte, new);
        });
        check(&kernel, 4, [1; 3], &[vec![0, 7, 128, 255], noise(2048)]);
    }
}

/// More values than the allocator is given, of each kind, all live across branches and a loop.
#[test]
fn a_crowd_of_values_lives_in_the_frame() {
    check_blocks(&[[1, 1, 1], [50, 1, 1]], |b, thread, input, output| {
        let mut crowd = Vec::new();
        for number in 0..120 {
            let first = if number % 4 == 0 { b.i32(0) } else { thread };
            let (index, ty) = (b.alu_with(Alu::Add, first, number), ELEMENTS[number as usize % 5]);
            let (byte, loaded) = (get(b, input, Type::I8, index), get(b, input, ty, index));
            let is_on = b.alu_with(Alu::LtU, byte, 200);
            let chosen = b.choose(is_on, ty, |b| get(b, input, ty, first), |_| loaded);
            crowd.push((is_on, loaded, chosen));
        }
        let start = [b.i32(0), b.i64(0)];
        let (label, params) = b.begin_loop(&start, &[Type::I64]);
        let sum = crowd.iter().fold(params[1], |sum, &(is_on, loaded, chosen)| {
            let value = b.select(is_on, chosen, loaded);
            let bits = b.bitcast(value, b.ty(value).as_int());
            let (wide, scaled) = (b.resize(bits, Type::I64, false), b.alu_with(Alu::Mul, sum, 3));
            b.add(scaled, wide)
        });
        let (turn, last) = (b.alu_with(Alu::Add, params[0], 1), b.alu_with(Alu::And, thread, 3));
        let is_done = b.alu(Alu::LtU, &[last, turn]);
        b.when(is_done, |b| b.break_to(label, &[sum]));
        b.continue_to(label, &[turn, sum]);
        let sum = b.end()[0];
        put(b, output, thread, sum);
    });
}
