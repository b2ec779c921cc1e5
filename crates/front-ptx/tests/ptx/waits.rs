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

/// Vulkan keeps a warp's lanes in step, so there they cannot wait for each other.
#[track_caller]
fn check_parted(outside: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let run =
        |route: Route| route.run(&module(outside, body), "k", 1, 64, &[Arg::buffer(&[0u32; 64])]);
    for route in [Route::Checker, Route::RoundTrip, Route::Cpu] {
        let words = run(route).map(|ran| ran.buffer::<u32>(0));
        assert_eq!(words, Ok((0..64).map(&expected).collect()), "{body}, {route:?}");
    }
    if let Ok(ran) = run(Route::Vulkan) {
        assert_eq!(ran.buffer::<u32>(0), (0..64).map(&expected).collect::<Vec<_>>(), "{body}");
    }
}

#[test]
fn lanes_that_wait_at_different_places_meet_by_their_masks() {
    let swap = "shfl.sync.bfly.b32 %out, %t, 16, 31, -1;";
    let outside = ".func meet() { bar.warp.sync -1; } .shared .align 4 .b8 tile[256];";
    let through = |wait: &str| {
        format!(
            "mov.u32 %r2, tile; mad.lo.u32 %r3, %t, 4, %r2; st.shared.u32 [%r3], %t; {wait}
        xor.b32 %r3, %t, 16; mad.lo.u32 %r3, %r3, 4, %r2; ld.shared.u32 %out, [%r3];"
        )
    };
    for wait in [swap.into(), through("bar.warp.sync -1;"), through("call meet;")] {
        let last = format!("{wait} st.u32 [%at], %out; exit;");
        check_parted(outside, &halves(&wait, &wait), |t| t ^ 16);
        check_parted(outside, &halves(&last, &last), |t| t ^ 16);
    }
    let in_turns = "and.b32 %r1, %t, 1; mov.u32 %r2, 0;
        turn: setp.eq.u32 %p1, %r1, %r2; mad.lo.u32 %r3, %r2, 100, %t; @%p1 shfl.sync.bfly.b32 %out, %r3, 1, 31, -1;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 2; @%p1 bra turn;";
    check_parted("", in_turns, |t| (t ^ 1) + 100 * (!t & 1));
}

#[test]
fn lanes_of_one_warp_may_take_a_lock_in_turn() {
    let body = "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u64 [words], 0; bar.sync 0;
        take: atom.acquire.cta.shared.cas.b32 %r1, [words], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra take;
        ld.shared.u32 %r2, [words+4]; add.u32 %r2, %r2, %t; st.shared.u32 [words+4], %r2;
        st.release.cta.shared.u32 [words], 0; bar.sync 0; ld.shared.u32 %out, [words+4];".replace("words", "lock");
    check_parted(".shared .align 8 .b8 lock[8];", &body, |_| 2016);
}

#[test]
fn a_lane_may_wait_for_its_neighbour() {
    let body = "mov.u32 %r1, flags; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], 0; bar.sync 0;
        setp.eq.u32 %p1, %t, 63; @%p1 bra pass;
        wait: ld.acquire.cta.shared.u32 %out, [%r1+4]; setp.eq.u32 %p1, %out, 0; @%p1 bra wait;
        pass: add.u32 %out, %out, 1; st.release.cta.shared.u32 [%r1], %out;";
    check_parted(".shared .align 4 .b8 flags[256];", body, |t| 64 - t);
}

#[test]
fn lanes_at_different_operations_fault_on_every_route() {
    let body = halves("bar.warp.sync -1;", "shfl.sync.bfly.b32 %out, %t, 1, 31, -1;");
    for route in Route::ALL {
        let why = route.run(&module("", &body), "k", 1, 64, &[Arg::buffer(&[0u32; 64])]).err();
        assert!(
            why.as_ref().is_some_and(|why| why.contains("error[barrier]")),
            "{route:?}: {why:?}"
        );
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
fn lanes_meet_even_where_shared_memory_is_full() {
    let wait = "shfl.sync.bfly.b32 %out, %t, 16, 31, -1;";
    let fill = ".shared .align 4 .b8 full[49152]; st.volatile.shared.u32 [full], 1;";
    check_parted("", &format!("{fill} {}", halves(wait, wait)), |t| t ^ 16);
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

#[test]
fn a_block_may_wait_for_later_ones() {
    let body = "mov.u32 %r1, %ctaid.x; mad.wide.u32 %at, %r1, 4, %at; setp.eq.u32 %p1, %r1, 39; @%p1 bra pass;
        wait: ld.acquire.gpu.u32 %out, [%at+4]; setp.eq.u32 %p1, %out, 0; @%p1 bra wait;
        pass: add.u32 %out, %out, 1; st.release.gpu.u32 [%at], %out; exit;";
    for route in [Route::Checker, Route::Cpu] {
        let ran = route.run(&module("", body), "k", 40, 1, &[Arg::buffer(&[0u32; 40])]).unwrap();
        assert_eq!(ran.buffer::<u32>(0), (1..=40).rev().collect::<Vec<_>>(), "{route:?}");
    }
}

#[test]
fn an_atomic_vector_is_never_torn() {
    let wide = "mul.wide.u32 %rd1, %r3, 1; st.relaxed.gpu.v2.u64 [%rd0], {%rd1, %rd1};
        ld.relaxed.gpu.v2.u64 {%rd2, %rd3}, [%rd0]; setp.ne.u64 %p1, %rd2, %rd3;";
    let narrow = "st.relaxed.gpu.v2.u32 [%rd0], {%r3, %r3};
        ld.relaxed.gpu.v2.u32 {%r4, %r5}, [%rd0]; setp.ne.u32 %p1, %r4, %r5;";
    for (access, routes) in
        [(wide, [Route::Checker, Route::Cpu]), (narrow, [Route::RoundTrip, Route::Cpu])]
    {
        let body = format!(
            "ld.param.u64 %rd0, [words]; mov.u32 %r1, %ctaid.x; mad.wide.u32 %at, %r1, 4, %at; add.u64 %at, %at, 16;
            mov.u32 %r2, 0; turn: mad.lo.u32 %r3, %r2, 64, %r1; {access} @%p1 add.u32 %out, %out, 1;
            add.u32 %r2, %r2, 1; setp.lt.u32 %p2, %r2, 2000; @%p2 bra turn;"
        );
        for route in routes {
            let ran =
                route.run(&module("", &body), "k", 64, 1, &[Arg::buffer(&[1u32; 68])]).unwrap();
            let words = ran.buffer::<u32>(0);
            assert_eq!((words[0] / 64, &words[4..]), (1999, &[0; 64][..]), "{route:?}");
        }
    }
}

/// The heads of the checker's reports on one block of 64 threads, which share `tile`.
fn heads(body: &str) -> Vec<String> {
    let kernel = import(&module(TILE, body), "k").unwrap();
    let reports =
        interpret(kernel, 1, 64, &[Arg::buffer(&[0u32; 64])]).unwrap().outcome.diagnostics;
    reports.iter().filter_map(|report| Some(report.to_string().split_once(':')?.0.into())).collect()
}

#[test]
fn a_shuffle_ends_reads_but_shows_no_write() {
    let start = "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; xor.b32 %r2, %r1, 4; st.shared.u32 [%r1], 0; bar.sync 0;";
    let (read, write) = ("ld.shared.u32 %out, [%r2];", "st.shared.u32 [%r1], %t;");
    let shuffle = "shfl.sync.bfly.b32 %r3, %t, 1, 31, -1;";
    assert_eq!(heads(&format!("{start} {read} {shuffle} {write}")), [""; 0]);
    assert_eq!(heads(&format!("{start} {read} {write}")), ["error[race]"]);
    assert_eq!(heads(&format!("{start} {write} {shuffle} {read}")), ["error[race]"]);
}

#[test]
fn a_wait_that_reads_a_clock_hangs_unless_it_has_a_limit() {
    let wait = |late: &str| {
        format!(
        "st.volatile.shared.u32 [tile], 0; bar.sync 0; mov.u64 %rd1, %globaltimer;
        poll: ld.volatile.shared.u32 %r1, [tile]; setp.ne.u32 %p1, %r1, 0; @%p1 bra done;
        mov.u64 %rd2, %globaltimer; sub.u64 %rd2, %rd2, %rd1; setp.lt.u64 %p1, %rd2, 60000000000; @%p1 bra poll;
        {late} done:"
    )
    };
    assert_eq!(heads(&wait("")), [""; 0]);
    assert_eq!(heads(&wait("add.u32 %out, %out, 1; bra poll;")), ["error[hang]"]);
}

#[test]
fn two_arms_may_wait_for_each_other_in_turn() {
    let arm = |own: u32, other: u32, first: &str| {
        format!(
            "{first} wait{own}: ld.acquire.cta.shared.u32 %out, [%r2+{other}]; setp.eq.u32 %p2, %out, 0; @%p2 bra wait{own};"
        )
    };
    let low = arm(0, 4, "st.release.cta.shared.u32 [%r2], 7;");
    let high = format!("{} st.release.cta.shared.u32 [%r2+4], 9;", arm(4, 0, ""));
    let start = "shr.u32 %r3, %t, 5; mov.u32 %r2, tile; mad.lo.u32 %r2, %r3, 8, %r2; st.shared.u64 [%r2], 0; bar.sync 0;";
    check_parted(TILE, &format!("{start} {}", halves(&low, &high)), |t| {
        if t % 32 < 16 { 9 } else { 7 }
    });
    check_parted(TILE, &format!("{start} {}", halves(&high, &low)), |t| {
        if t % 32 < 16 { 7 } else { 9 }
    });
}

#[test]
fn two_arms_may_meet_at_a_numbered_barrier() {
    let start = "mov.u32 %r2, tile; xor.b32 %r3, %t, 48; mad.lo.u32 %r3, %r3, 4, %r2; mad.lo.u32 %r2, %t, 4, %r2;";
    let arm = "st.shared.u32 [%r2], %t; barrier.sync 1; ld.shared.u32 %out, [%r3];";
    let last = format!("{arm} st.u32 [%at], %out; exit;");
    for arm in [arm, &last] {
        check_parted(TILE, &format!("{start} {}", halves(arm, arm)), |t| t ^ 48);
    }
}

#[test]
fn a_mask_orders_only_the_ended_lanes_that_it_names() {
    let start = "mov.u32 %r2, tile; mad.lo.u32 %r2, %t, 4, %r2;";
    for (mask, expected) in [(u32::MAX, None), (0xffff_0000, Some("error[race]"))] {
        let read = format!("bar.warp.sync {mask}; ld.shared.u32 %out, [%r2+-64];");
        let body = halves("st.shared.u32 [%r2], %t; exit;", &read);
        assert_eq!(heads(&format!("{start} {body}")), expected.as_slice());
    }
}
