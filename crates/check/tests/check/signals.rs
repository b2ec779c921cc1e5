//! Threads that order their accesses through atomics and fences.

use crate::kernel::{ACQUIRE, RELAXED, RELEASE, Test};
use warpsmith_ir::{Alu, AtomicOp, Op, Ordering, Scope};

/// Each block waits for the one before, and adds to its sum: a look-back.
fn chain(send: (Option<Scope>, Ordering), receive: (Ordering, Option<Scope>)) -> Test {
    let mut k = Test::new();
    let (sums, flags) = (k.buffer("sums", &[0; 51]), k.buffer("flags", &[0; 51]));
    let (block, one) = (k.block_index(), k.i32(1));
    k.only(block, Alu::Ne, 0, |k| k.wait(receive.0, flags, block));
    receive.1.into_iter().for_each(|scope| k.fence(scope));
    // The sum from halfway back is ordered only through all the blocks between.
    let (half, next) = (k.alu_with(Alu::ShrU, block, 1), k.add(block, one));
    let sum = k.read(sums, half);
    let sum = k.add(sum, one);
    k.write(sums, next, sum);
    send.0.into_iter().for_each(|scope| k.fence(scope));
    k.signal(send.1, flags, next, one);
    k
}

#[test]
fn a_signal_needs_a_release_and_an_acquire_that_both_reach() {
    let narrow = |ordering| Ordering { scope: Scope::Block, ..ordering };
    let (device, block) = (Some(Scope::Device), Some(Scope::Block));
    let sends = [
        (None, RELEASE),
        (device, RELAXED),
        (None, RELAXED),
        (block, RELAXED),
        (None, narrow(RELEASE)),
    ];
    let receives = [
        (ACQUIRE, None),
        (RELAXED, device),
        (RELAXED, None),
        (RELAXED, block),
        (narrow(ACQUIRE), None),
    ];
    for (send_index, send) in sends.into_iter().enumerate() {
        for (receive_index, receive) in receives.into_iter().enumerate() {
            let expected = if send_index < 2 && receive_index < 2 { "" } else { "error[race]" };
            assert_eq!(chain(send, receive).verdict(50, 1), expected, "{send:?} {receive:?}");
        }
    }
}

/// Every thread writes a part. The block with the last ticket reads some, and resets the counter.
fn last_block(before: &[Op], after: &[Op]) -> String {
    let mut k = Test::new();
    let (parts, ticket) = (k.buffer("parts", &[0; 256]), k.buffer("ticket", &[0]));
    let (mine, t, block, zero) = (k.shared("mine", 1), k.thread(), k.block_index(), k.i32(0));
    let first = k.alu_with(Alu::Mul, block, 64);
    let index = k.add(first, t);
    k.write(parts, index, t);
    before.iter().for_each(|&op| k.act(op));
    k.only(t, Alu::Eq, 0, |k| {
        // As a CAS loop would, it looks first.
        k.poll(RELAXED, ticket, zero);
        let number = k.count(RELAXED, ticket);
        k.write(mine, zero, number);
        k.only(number, Alu::Eq, 3, |k| k.line(2).write(ticket, zero, zero));
    });
    after.iter().for_each(|&op| k.act(op));
    let number = k.read(mine, zero);
    let spread = k.alu_with(Alu::Mul, t, 4);
    k.only(number, Alu::Eq, 3, |k| _ = k.line(3).read(parts, spread));
    k.verdict(4, 64)
}

#[test]
fn the_last_block_may_read_what_the_others_fenced() {
    let (fence, barrier) =
        (Op::Fence(Ordering { order: warpsmith_ir::Order::SeqCst, ..RELAXED }), Op::Barrier);
    for before in [[fence, barrier], [barrier, fence]] {
        for after in [[fence, barrier], [barrier, fence]] {
            assert_eq!(last_block(&before, &after), "");
        }
    }
    assert_eq!(last_block(&[barrier], &[fence, barrier]), "error[race]");
    assert_eq!(last_block(&[fence], &[fence, barrier]), "error[race]");
    assert_eq!(last_block(&[fence, barrier], &[barrier]), "error[race]");
}

#[test]
fn a_release_covers_only_what_came_before_it() {
    let mut k = Test::new();
    let (data, flag) = (k.buffer("data", &[0]), k.buffer("flag", &[0]));
    let (block, zero, one) = (k.block_index(), k.i32(0), k.i32(1));
    k.only(block, Alu::Eq, 0, |k| {
        k.fence(Scope::Device);
        k.write(data, zero, one);
        k.signal(RELAXED, flag, zero, one);
    });
    k.wait(ACQUIRE, flag, zero);
    k.read(data, zero);
    assert_eq!(k.verdict(2, 1), "error[race]");
}

#[test]
fn an_update_continues_a_release_sequence_and_a_store_ends_it() {
    for (updates, verdict) in [(true, ""), (false, "error[race]")] {
        let mut k = Test::new();
        let (data, flag) = (k.buffer("data", &[0]), k.buffer("flag", &[0]));
        let (block, zero, one) = (k.block_index(), k.i32(0), k.i32(1));
        k.only(block, Alu::Eq, 0, |k| {
            k.write(data, zero, one);
            k.signal(RELEASE, flag, zero, one);
        });
        k.only(block, Alu::Eq, 1, |k| {
            let two = k.i32(2);
            k.wait(RELAXED, flag, zero);
            match updates {
                true => _ = k.count(RELAXED, flag),
                false => k.signal(RELAXED, flag, zero, two),
            }
        });
        k.only(block, Alu::Eq, 2, |k| {
            k.wait_for(RELAXED, flag, 2);
            k.poll(ACQUIRE, flag, zero);
            k.read(data, zero);
        });
        assert_eq!(k.verdict(3, 1), verdict);
    }
}

#[test]
fn a_lock_orders_lanes_warps_and_blocks() {
    let mut k = Test::new();
    let (total, lock) = (k.buffer("total", &[0]), k.buffer("lock", &[0]));
    let (zero, one) = (k.i32(0), k.i32(1));
    k.repeat(|k, label, _| {
        let old = k.update(AtomicOp::CompareExchange, ACQUIRE, lock, zero, &[zero, one]);
        k.only(old, Alu::Eq, 0, |k| {
            let sum = k.read(total, zero);
            let sum = k.add(sum, one);
            k.write(total, zero, sum);
            k.signal(RELEASE, lock, zero, zero);
            k.break_to(label, &[]);
        });
    });
    assert_eq!(k.output(3, 70), [210]);
}

#[test]
fn a_warp_may_spin_on_a_later_warp() {
    let mut k = Test::new();
    let (data, flag) = (k.buffer("data", &[0; 2]), k.buffer("flag", &[0]));
    let (t, zero, one) = (k.thread(), k.i32(0), k.i32(1));
    let narrow = |ordering| Ordering { scope: Scope::Block, ..ordering };
    k.only(t, Alu::Eq, 0, |k| {
        k.wait(narrow(ACQUIRE), flag, zero);
        let value = k.read(data, zero);
        k.write(data, one, value);
    });
    k.only(t, Alu::Eq, 32, |k| {
        k.times(200_000, |_, _| {});
        k.write(data, zero, t);
        k.signal(narrow(RELEASE), flag, zero, one);
    });
    assert_eq!(k.output(1, 64), [32, 32]);
}
