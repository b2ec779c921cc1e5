//! Kernels that never end, and kernels that only take long.

use crate::kernel::{ACQUIRE, RELAXED, RELEASE, Test};
use warpsmith_check::{Context, Launch, Program};
use warpsmith_ir::{Alu, AtomicOp, Op};

/// Every block waits for all to arrive, and counts its tries meanwhile.
fn meeting_of(blocks: u64) -> Test {
    let mut k = Test::new();
    let (arrived, spins, t) = (k.buffer("arrived", &[0]), k.buffer("spins", &[0]), k.thread());
    let zero = k.i32(0);
    k.only(t, Alu::Eq, 0, |k| {
        k.count(RELEASE, arrived);
        k.repeat(|k, label, _| {
            k.count(RELAXED, spins);
            k.times(3, |_, _| {});
            let seen = k.line(7).poll(ACQUIRE, arrived, zero);
            k.only(seen, Alu::Eq, blocks, |k| k.break_to(label, &[]));
        });
    });
    k
}

#[test]
fn a_block_may_wait_for_a_later_one_only_if_a_card_would_hold_both() {
    assert_eq!(
        meeting_of(5).text(5, 64),
        "warning[hang]: a block waits on `arrived[0]` for a later block, which might not have started
  --> k.rs:7: read by thread 0 of block 0
   = help: that works only while a card has room for both; a cooperative launch makes sure of it
"
    );
    assert_eq!(meeting_of(264).verdict(264, 1024), "warning[hang]");
    let text = meeting_of(265).text(265, 1024);
    assert!(text.starts_with("error[hang]") && text.contains("at most 264"), "{text}");
    assert_eq!(meeting_of(3).verdict(2, 1), "error[hang]");
}

#[test]
fn a_lock_within_a_warp_is_named() {
    let mut k = Test::new();
    let (lock, zero, one) = (k.buffer("lock", &[0]), k.i32(0), k.i32(1));
    k.repeat(|k, label, _| {
        let old = k.update(AtomicOp::Exchange, ACQUIRE, lock, zero, &[one]);
        k.only(old, Alu::Eq, 0, |k| k.break_to(label, &[]));
    });
    k.signal(RELEASE, lock, zero, zero);
    let text = k.text(1, 32);
    assert!(text.starts_with("error[hang]") && text.contains("for a lock"), "{text}");
}

#[test]
fn an_endless_loop_is_found_though_it_counts_stores_and_meets_barriers() {
    for threads in [1, 1024] {
        let mut k = Test::new();
        let (out, t) = (k.buffer("out", &[0; 1024]), k.thread());
        k.line(3).repeat(|k, _, turn| {
            k.line(4).write(out, t, turn);
            k.act(Op::Barrier);
        });
        let text = k.text(1, threads);
        assert!(text.starts_with("error[hang]: a loop never ends\n  --> k.rs:3"), "{text}");
    }
}

#[test]
fn long_work_that_counts_only_in_memory_is_no_hang() {
    for is_private in [false, true] {
        let mut k = Test::new();
        let (out, zero) = (k.buffer("out", &[0; 2]), k.i32(0));
        let (state, one) = (if is_private { k.private("state", 2) } else { out }, k.i32(1));
        k.write(state, zero, zero);
        k.write(state, one, zero);
        // The branch reads only a flag, which stays the same until the very end.
        k.repeat(|k, label, _| {
            let done = k.read(state, one);
            k.only(done, Alu::Ne, 0, |k| k.break_to(label, &[]));
            let count = k.read(state, zero);
            let (count, done) = (k.add(count, one), k.alu_with(Alu::ShrU, count, 16));
            k.write(state, zero, count);
            k.write(state, one, done);
        });
        let count = k.read(state, zero);
        k.write(out, zero, count);
        assert_eq!(k.output(1, 1)[0], 65_537);
    }
}

#[test]
fn what_cannot_be_proved_endless_meets_the_limit() {
    let mut k = Test::new();
    k.times(u32::MAX.into(), |_, _| {});
    let launch = Launch { max_block_steps: 1 << 20, ..Launch::new([1; 3], [1; 3], &[]) };
    let outcome = Program::new(k.finish().0).unwrap().launch(&mut Context::new(), &launch);
    assert_eq!(outcome.diagnostics[0].message, "a block has not ended after 1048576 steps");
}
