//! Races that only some orders of the threads show, and orders that hide none.

use crate::kernel::{ACQUIRE, RELAXED, RELEASE, Test};
use warpsmith_ir::{Alu, AtomicOp, Class, Op, Order, Ordering, Scope};

const VOLATILE: Ordering = Ordering { order: Order::Relaxed, scope: Scope::Volatile };

#[test]
fn no_reader_is_forgotten_among_those_that_signal() {
    for silent in 0..7 {
        let mut k = Test::new();
        let (data, done) = (k.buffer("data", &[0]), k.buffer("done", &[0]));
        let (block, zero) = (k.block_index(), k.i32(0));
        k.only(block, Alu::LtU, 6, |k| {
            k.read(data, zero);
            k.only(block, Alu::Ne, silent, |k| _ = k.count(RELEASE, done));
        });
        k.only(block, Alu::Eq, 6, |k| {
            k.wait_for(ACQUIRE, done, if silent < 6 { 5 } else { 6 });
            k.write(data, zero, block);
        });
        assert_eq!(k.verdict(7, 1), if silent < 6 { "error[race]" } else { "" }, "{silent}");
    }
}

#[test]
fn a_later_atomic_does_not_hide_an_earlier_one_from_a_plain_read() {
    let mut k = Test::new();
    let total = k.buffer("total", &[0]);
    let (block, zero) = (k.block_index(), k.i32(0));
    k.count(RELAXED, total);
    k.only(block, Alu::Eq, 2, |k| _ = k.line(2).read(total, zero));
    assert_eq!(k.verdict(3, 1), "error[race]");
}

#[test]
fn a_kernel_that_counts_on_the_order_of_its_blocks_is_tried_in_another() {
    for reader in [1, 190] {
        let mut k = Test::new();
        let (data, flag) = (k.buffer("data", &[0]), k.buffer("flag", &[0]));
        let (block, zero, one) = (k.block_index(), k.i32(0), k.i32(1));
        k.only(block, Alu::Eq, 0, |k| {
            k.write(data, zero, one);
            k.signal(RELEASE, flag, zero, one);
        });
        k.only(block, Alu::Eq, reader, |k| {
            // It looks, and does not wait.
            k.poll(ACQUIRE, flag, zero);
            k.line(2).read(data, zero);
        });
        assert_eq!(k.verdict(200, 1), "error[race]");
    }
}

#[test]
fn a_second_order_changes_no_result() {
    let mut k = Test::new();
    let (tickets, next) = (k.buffer("tickets", &[0; 4]), k.buffer("next", &[0]));
    let (block, ticket) = (k.block_index(), k.count(RELAXED, next));
    k.write(tickets, block, ticket);
    assert_eq!(k.output(4, 1), [0, 1, 2, 3]);
}

/// Thread 0 writes a volatile word, which `reader` reads.
fn volatile_pair(reader: u64, polls: bool) -> String {
    let mut k = Test::new();
    let (word, out) = (k.buffer("word", &[0]), k.buffer("out", &[0]));
    let (t, zero, one) = (k.thread(), k.i32(0), k.i32(1));
    k.only(t, Alu::Eq, 0, |k| k.signal(VOLATILE, word, zero, one));
    k.line(2).only(t, Alu::Eq, reader, |k| {
        if polls {
            return k.wait(VOLATILE, word, zero);
        }
        let value = k.poll(VOLATILE, word, zero);
        k.write(out, zero, value);
    });
    k.verdict(1, 64)
}

#[test]
fn volatile_excuses_a_poll_and_lanes_in_step_but_not_data_between_warps() {
    assert_eq!(volatile_pair(32, true), "");
    assert_eq!(volatile_pair(1, false), "");
    assert_eq!(volatile_pair(32, false), "error[race]");
}

#[test]
fn a_volatile_read_may_watch_atomics() {
    let mut k = Test::new();
    let (seen, total) = (k.buffer("seen", &[0; 3]), k.buffer("total", &[0]));
    let (block, zero) = (k.block_index(), k.i32(0));
    k.count(RELAXED, total);
    let value = k.poll(VOLATILE, total, zero);
    k.write(seen, block, value);
    assert_eq!(k.output(3, 1), [1, 2, 3]);
}

fn pass_a_word(before: Option<Scope>, after: Option<Scope>) -> String {
    let mut k = Test::new();
    let (data, flag) = (k.buffer("data", &[0]), k.buffer("flag", &[0]));
    let (block, zero, one) = (k.block_index(), k.i32(0), k.i32(1));
    k.only(block, Alu::Eq, 0, |k| {
        k.write(data, zero, one);
        before.into_iter().for_each(|scope| k.line(2).fence(scope));
        k.line(3).update(AtomicOp::Exchange, RELAXED, flag, zero, &[one]);
    });
    k.only(block, Alu::Eq, 1, |k| {
        k.line(4).wait(RELAXED, flag, zero);
        after.into_iter().for_each(|scope| k.line(5).fence(scope));
        k.line(6).read(data, zero);
    });
    k.text(2, 1)
}

#[test]
fn a_report_says_which_fence_is_missing() {
    let (device, block) = (Some(Scope::Device), Some(Scope::Block));
    assert_eq!(pass_a_word(device, device), "");
    for (before, after) in [(None, device), (block, device), (device, None), (None, None)] {
        let text = pass_a_word(before, after);
        assert!(text.contains("k.rs:3: the signal is sent here"), "{text}");
        assert_eq!(text.contains("before the signal is sent"), before != device, "{text}");
        assert_eq!(text.contains("after the signal is received"), after.is_none(), "{text}");
        assert_eq!(text.contains("for the block alone"), before == block, "{text}");
    }
}

#[test]
fn a_load_that_a_thread_only_drops_is_in_no_race() {
    for (uses_copy, verdict) in [(false, ""), (true, "error[race]")] {
        let mut k = Test::new();
        k.kernel.block = Some([128, 1, 1]);
        let (tile, copy) = (k.buffer("tile", &[1; 16]), k.buffer("copy", &[0; 128]));
        let t = k.thread();
        let index = k.alu_with(Alu::And, t, 15);
        let old = k.read(tile, index);
        let (new, stores) = (k.add(old, old), k.alu_with(Alu::LtU, t, 16));
        let address = k.address(tile, index);
        k.line(2).emit(
            Op::Store(warpsmith_ir::Access::new(tile.space, 4)),
            &[address, stores, new],
            &[],
        );
        if uses_copy {
            k.write(copy, t, new);
        }
        assert_eq!(k.verdict(1, 128), verdict);
    }
}

/// Each block reads its tile and publishes a word. The next waits for that word, and uses the tile.
fn look_back(has_barrier: bool, publishes_flag: bool, waits: bool, first_writes: bool) -> String {
    let mut k = Test::new();
    let (tiles, words) = (k.buffer("tiles", &[1; 256]), k.buffer("words", &[0; 5]));
    let (t, block, one) = (k.thread(), k.block_index(), k.i32(1));
    let (start, next) = (k.alu_with(Alu::Mul, block, 64), k.add(block, one));
    let index = k.add(start, t);
    let value = k.read(tiles, index);
    if first_writes {
        k.write(tiles, index, t);
    }
    if has_barrier {
        k.act(Op::Barrier);
    }
    k.only(t, Alu::Eq, 0, |k| {
        k.only(block, Alu::Ne, 0, |k| match waits {
            true => k.wait(RELAXED, words, block),
            false => {
                let word = k.poll(RELAXED, words, block);
                k.only(word, Alu::Eq, 0, |_| {});
            }
        });
        k.signal(RELAXED, words, next, if publishes_flag { one } else { value });
    });
    k.act(Op::Barrier);
    k.line(2).only(block, Alu::Eq, 3, |k| k.write(tiles, t, index));
    k.verdict(4, 64)
}

#[test]
fn a_look_back_may_overwrite_what_earlier_blocks_have_read() {
    assert_eq!(look_back(true, false, true, false), "");
    assert_eq!(look_back(false, false, true, false), "error[race]");
    assert_eq!(look_back(true, true, true, false), "error[race]");
    assert_eq!(look_back(true, false, false, false), "error[race]");
    assert_eq!(look_back(true, false, true, true), "error[race]");
}

/// In each round, every leader writes a word and reads its neighbour's, with one meeting or two.
fn rounds(meetings: u64, blocks: u32, threads: u32) -> Vec<Class> {
    let mut k = Test::new();
    let (words, arrivals) = (k.buffer("words", &[0; 4]), k.buffer("arrivals", &[0]));
    let (t, block, zero) = (k.thread(), k.block_index(), k.i32(0));
    let (warp, lane) = (k.alu_with(Alu::ShrU, t, 5), k.alu_with(Alu::And, t, 31));
    let own = k.add(block, warp);
    let next = k.alu_with(Alu::Add, own, 1);
    let next = k.alu_with(Alu::And, next, 3);
    let meet = |k: &mut Test| {
        let ticket = k.count(RELEASE, arrivals);
        let last = k.alu_with(Alu::Or, ticket, 3);
        k.repeat(|k, label, _| {
            let seen = k.poll(ACQUIRE, arrivals, zero);
            let is_full = k.alu(Alu::LtU, &[last, seen]);
            k.when(is_full, |b| b.break_to(label, &[]));
        });
    };
    k.only(lane, Alu::Eq, 0, |k| {
        k.times(3, |k, round| {
            k.line(2).write(words, own, round);
            meet(k.line(3));
            k.line(4).read(words, next);
            (1..meetings).for_each(|_| meet(k.line(5)));
        })
    });
    k.run(blocks, threads).outcome.errors().map(|error| error.class).collect()
}

#[test]
fn a_late_poll_does_not_make_up_for_a_missing_meeting() {
    for (blocks, threads) in [(4, 1), (1, 128)] {
        assert_eq!(rounds(2, blocks, threads), []);
        assert_eq!(rounds(1, blocks, threads), [Class::Race]);
    }
}

#[test]
fn volatile_excuses_a_glance_at_a_flag_but_not_at_data() {
    for (is_flag, verdict) in [(true, ""), (false, "error[race]")] {
        let mut k = Test::new();
        let (word, block, zero, one) =
            (k.buffer("word", &[0]), k.block_index(), k.i32(0), k.i32(1));
        let (seen, own) = (k.poll(VOLATILE, word, zero), k.add(block, one));
        k.only(seen, Alu::Eq, 0, |k| {
            k.signal(VOLATILE, word, zero, if is_flag { one } else { own })
        });
        assert_eq!(k.verdict(3, 1), verdict);
    }
}

#[test]
fn an_atomic_that_happens_to_see_another_lanes_does_not_excuse_a_plain_read() {
    let mut k = Test::new();
    let (word, out) = (k.buffer("word", &[0]), k.buffer("out", &[0]));
    let (t, zero, one) = (k.thread(), k.i32(0), k.i32(1));
    k.only(t, Alu::Eq, 1, |k| k.signal(RELAXED, word, zero, one));
    k.only(t, Alu::Eq, 0, |k| {
        let (first, second) = (k.count(RELAXED, word), k.line(2).read(word, zero));
        let sum = k.add(first, second);
        k.write(out, zero, sum);
    });
    assert_eq!(k.verdict(1, 2), "error[race]");
}
