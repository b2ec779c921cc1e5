//! Threads that wait for each other in different places, or for only some of their block.

use crate::harness::{Route, import, interpret, round_trip};
use crate::text::{check, module};
use warpsmith_check::Arg;

/// Lanes below 16 run `low`, and the others `high`.
fn halves(low: &str, high: &str) -> String {
    format!(
        "mov.u32 %r1, %laneid; setp.lt.u32 %p1, %r1, 16; @%p1 bra low;
        {high} bra done; low: {low} done:"
    )
}

#[test]
fn lanes_that_wait_at_different_places_fault_on_every_route() {
    let outside = ".func meet() { bar.warp.sync -1; }";
    for wait in ["bar.warp.sync -1;", "shfl.sync.bfly.b32 %r2, %t, 16, 31, -1;", "call meet;"] {
        let last = format!("{wait} st.u32 [%at], %t; exit;");
        let in_turns = format!(
            "and.b32 %r1, %t, 1; turn: setp.eq.u32 %p1, %r1, %out; @%p1 {wait}
            add.u32 %out, %out, 1; setp.lt.u32 %p1, %out, 2; @%p1 bra turn;"
        );
        for body in [halves(wait, wait), halves(&last, &last), in_turns] {
            for route in Route::ALL {
                let ran =
                    route.run(&module(outside, &body), "k", 1, 64, &[Arg::buffer(&[0u32; 64])]);
                let why = ran.err().unwrap_or_default();
                // Written again, it keeps its masks, and a card would pair the lanes up.
                let is_written_again = matches!(route, Route::RoundTrip);
                let words = if is_written_again { "error[barrier]" } else { "wait for each other" };
                assert!(why.contains(words), "{body}, {route:?}: {why}");
            }
        }
    }
}

#[test]
fn each_arm_may_wait_for_its_own_lanes_or_for_ended_ones() {
    let swap = |mask: u32| format!("shfl.sync.bfly.b32 %out, %t, 1, 31, {mask};");
    check("", &halves(&swap(0xffff), &swap(0xffff_0000)), |t| t ^ 1);
    let leave = format!("{} st.u32 [%at], %out; exit;", swap(0xffff));
    check("", &halves(&leave, &swap(u32::MAX)), |t| t ^ 1);
    check("", &halves(&swap(u32::MAX), &swap(u32::MAX)).replace("%laneid", "%warpid"), |t| t ^ 1);
}

#[test]
fn such_waits_fault_even_where_shared_memory_is_full() {
    let wait = "shfl.sync.bfly.b32 %r2, %t, 16, 31, -1;";
    let fill = ".shared .align 4 .b8 full[49152]; st.volatile.shared.u32 [full], 1;";
    let text = module("", &format!("{fill} {}", halves(wait, wait)));
    // A Vulkan device may not have so much shared memory.
    for route in [Route::Checker, Route::RoundTrip, Route::Cpu] {
        let why =
            route.run(&text, "k", 1, 64, &[Arg::buffer(&[0u32; 64])]).err().unwrap_or_default();
        assert!(why.contains("is not at it"), "{route:?}: {why}");
    }
}

#[test]
fn watching_for_such_waits_leaves_room_for_all_of_shared_memory() {
    let swap = |mask: u32| format!("shfl.sync.bfly.b32 %r2, %t, 1, 31, {mask};");
    let body = format!(
        ".shared .align 4 .b8 full[49152]; {} mov.u32 %r3, full; mad.lo.u32 %r3, %t, 4, %r3;
        st.volatile.shared.u32 [%r3], %r2; ld.volatile.shared.u32 %out, [%r3];",
        halves(&swap(0xffff), &swap(0xffff_0000))
    );
    let kernel = round_trip(import(&module("", &body), "k").unwrap(), 80).unwrap();
    let ran = interpret(kernel, 1, 64, &[Arg::buffer(&[0u32; 64])]).unwrap().clean().unwrap();
    assert_eq!(ran.buffer::<u32>(0), (0..64).map(|t| t ^ 1).collect::<Vec<_>>());
}

const TILE: &str = ".shared .align 4 .b8 tile[1024];";

/// Runs two blocks of 256 threads, in which `%r1` is the address of the thread's word of the tile.
fn run_blocks(route: Route, body: &str) -> Result<Vec<u32>, String> {
    let start = "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1;
        mov.u32 %r2, %ctaid.x; mad.wide.u32 %at, %r2, 1024, %at;";
    let ptx = module(TILE, &format!("{start} {body}"));
    Ok(route.run(&ptx, "k", 2, 256, &[Arg::buffer(&[0u32; 512])])?.buffer(0))
}

/// Each half of the block passes numbers round, for as many turns as it likes.
fn in_halves(other_thread: u32) -> String {
    format!(
        "shr.u32 %r2, %t, 7; add.u32 %r2, %r2, 1; mul.lo.u32 %r3, %r2, 3; mov.u32 %out, %t;
        xor.b32 %r4, %t, {other_thread}; mov.u32 %r5, tile; mad.lo.u32 %r4, %r4, 4, %r5;
        turn: st.shared.u32 [%r1], %out; bar.sync %r2, 128;
        ld.shared.u32 %out, [%r4]; add.u32 %out, %out, 1000; bar.sync %r2, 128;
        sub.u32 %r3, %r3, 1; setp.ne.u32 %p1, %r3, 0; @%p1 bra turn;"
    )
}

/// The upper half makes a word for each thread of the lower in each of five turns.
const PRODUCER_AND_CONSUMER: &str = "mov.u32 %r2, 0; setp.lt.u32 %p1, %t, 128; @%p1 bra consume;
    produce: add.u32 %r3, %t, %r2; st.shared.u32 [%r1], %r3; bar.arrive 1, 256; bar.sync 2, 256;
    add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 5; @%p2 bra produce; bra done;
    consume: bar.sync 1, 256; ld.shared.u32 %r3, [%r1+512]; bar.arrive 2, 256;
    add.u32 %out, %out, %r3; add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 5; @%p2 bra consume;
    done:";

#[test]
fn named_barriers_order_the_warps_that_use_them() {
    let each = |word: fn(u32) -> u32| Ok((0..512).map(|t| word(t % 256)).collect());
    for route in Route::ALL {
        let passed = each(|t| if t < 128 { 3000 + (t ^ 97) } else { 6000 + t });
        assert_eq!(run_blocks(route, &in_halves(97)), passed, "{route:?}");
        let consumed = each(|t| if t < 128 { 5 * (t + 128) + 10 } else { 0 });
        assert_eq!(run_blocks(route, PRODUCER_AND_CONSUMER), consumed, "{route:?}");
    }
}

#[test]
fn named_barriers_order_nothing_else() {
    let frees_too_soon = PRODUCER_AND_CONSUMER.replace(
        "ld.shared.u32 %r3, [%r1+512]; bar.arrive 2, 256;",
        "bar.arrive 2, 256; ld.shared.u32 %r3, [%r1+512];",
    );
    let arrivals_only =
        "st.shared.u32 [%r1], %t; bar.arrive 1, 256; ld.shared.u32 %out, [tile]; exit;";
    let too_few = "setp.lt.u32 %p1, %t, 32; @%p1 bar.sync 1, 64;";
    for (body, class) in [
        (&*in_halves(128).replace("add.u32 %out, %out, 1000;", "mov.u32 %out, %r3;"), "race"),
        (&frees_too_soon, "race"),
        (arrivals_only, "race"),
        (too_few, "hang"),
    ] {
        let ptx = module(TILE, &format!("mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; {body}"));
        let ran = interpret(import(&ptx, "k").unwrap(), 1, 256, &[Arg::buffer(&[0u32; 256])]);
        let reports = ran.unwrap().outcome.diagnostics;
        let head = format!("error[{class}]");
        assert!(reports.iter().any(|it| it.to_string().starts_with(&head)), "{body}: {reports:?}");
    }
}

#[test]
fn a_barrier_with_no_count_waits_for_warps_that_only_arrive() {
    let uncounted =
        PRODUCER_AND_CONSUMER.replace("sync 1, 256", "sync 1").replace("sync 2, 256", "sync 2");
    for route in Route::ALL {
        assert_eq!(
            run_blocks(route, &uncounted),
            run_blocks(route, PRODUCER_AND_CONSUMER),
            "{route:?}"
        );
    }
}
