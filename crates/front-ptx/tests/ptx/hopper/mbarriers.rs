use super::{check, grid, init, input, kernel, wait};

const EVERY_CARD: &[&str] = &["sm_75", "sm_80", "sm_90"];

/// Waits for the phase that gave the state `%rd1`, as sm_80 does.
const AWAIT_STATE: &str =
    "{ spin: mbarrier.test_wait.shared.b64 %p1, [bar], %rd1; @!%p1 bra spin; }";

#[test]
fn a_producer_and_a_consumer_take_turns_through_many_phases() {
    let body = format!(
        ".shared .align 8 .b64 full, empty; .shared .align 4 .b32 slot[32];
        @%first mbarrier.init.shared.b64 [full], 32; @%first mbarrier.init.shared.b64 [empty], 32;
        bar.sync 0; mov.u32 %r1, %laneid; mov.u32 %r2, slot; mov.u32 %r3, 0; mov.u32 %r4, 0;
        setp.lt.u32 %p1, %t, 32; @%p1 bra consume;
        mad.lo.u32 %r2, %r1, 4, %r2;
        produce: and.b32 %r5, %r3, 1; xor.b32 %r5, %r5, 1; {}
            mul.lo.u32 %r6, %r1, %r3; st.shared.u32 [%r2], %r6; mbarrier.arrive.shared.b64 _, [full];
            add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, 7; @%p2 bra produce;
        ret;
        consume: xor.b32 %r1, %r1, 31; mad.lo.u32 %r2, %r1, 4, %r2;
        again: and.b32 %r5, %r3, 1; {}
            ld.shared.u32 %r6, [%r2]; mad.lo.u32 %r4, %r4, 3, %r6; mbarrier.arrive.shared.b64 _, [empty];
            add.u32 %r3, %r3, 1; setp.lt.u32 %p2, %r3, 7; @%p2 bra again;
        st.global.u32 [%at], %r4;",
        wait("empty", "%r5"),
        wait("full", "%r5"),
    );
    let sum = |t: u32| (0..7).fold(0, |sum, turn| sum * 3 + (31 - t) * turn);
    check(&kernel("", &body), EVERY_CARD, grid(1, 64), 32, sum);
}

#[test]
fn threads_that_drop_out_are_not_waited_for_again() {
    let body = format!(
        "{} .shared .align 4 .b32 words[96]; mov.u32 %r1, words; mad.lo.u32 %r2, %t, 4, %r1;
        st.shared.u32 [%r2], %t; setp.lt.u32 %p2, %t, 64; @%p2 bra stay;
        mbarrier.arrive_drop.shared.b64 _, [bar]; ret;
        stay: mbarrier.arrive.shared.b64 %rd1, [bar]; {AWAIT_STATE}
        ld.shared.u32 %r3, [%r2+128];
        mbarrier.arrive.shared.b64 %rd1, [bar]; {AWAIT_STATE}
        st.shared.u32 [%r2], %r3;
        cvta.shared.u64 %rd2, bar; mbarrier.arrive.b64 %rd1, [%rd2]; {AWAIT_STATE}
        xor.b32 %r3, %t, 63; mad.lo.u32 %r2, %r3, 4, %r1; ld.shared.u32 %r3, [%r2];
        st.global.u32 [%at], %r3;",
        init(96)
    );
    check(&kernel("", &body), EVERY_CARD, grid(1, 96), 64, |t| (t ^ 63) + 32);
}

#[test]
fn a_phase_needs_all_its_arrivals_and_all_its_bytes() {
    let note = |word: u32| {
        format!(
            "mbarrier.test_wait.parity.relaxed.cta.shared.b64 %p1, [bar], 0; selp.u32 %r1, 1, 0, %p1;
            st.global.u32 [%out+{}], %r1;",
            4 * word
        )
    };
    let body = format!(
        "{} mbarrier.arrive.noComplete.shared.b64 %rd1, [bar], 3;
        mbarrier.pending_count.b64 %r1, %rd1; st.global.u32 [%out], %r1;
        mbarrier.complete_tx.relaxed.cta.shared.b64 [bar], 16;
        mbarrier.arrive.noComplete.shared.b64 %rd1, [bar], 1;
        mbarrier.pending_count.b64 %r1, %rd1; st.global.u32 [%out+4], %r1;
        mbarrier.expect_tx.shared.b64 [bar], 1000000;
        mbarrier.arrive.expect_tx.shared.b64 _, [bar], 48; {}
        mbarrier.arrive.relaxed.cta.shared.b64 _, [bar], 5; {}
        mbarrier.complete_tx.shared.b64 [bar], 1000000; {}
        mbarrier.complete_tx.shared.b64 [bar], 32; {}
        mbarrier.inval.shared.b64 [bar]; mbarrier.init.shared.b64 [bar], 1; {}",
        init(10),
        note(2),
        note(3),
        note(4),
        note(5),
        note(6)
    );
    check(&kernel("", &body), EVERY_CARD, grid(1, 1), 7, |at| [10, 7, 0, 0, 0, 1, 0][at as usize]);
}

#[test]
fn a_phase_may_wait_for_asynchronous_copies() {
    for arrival in [
        "cp.async.mbarrier.arrive.noinc.shared.b64 [bar];",
        "cp.async.mbarrier.arrive.shared.b64 [bar]; mbarrier.arrive.shared.b64 _, [bar];",
    ] {
        let body = format!(
            "{} .shared .align 4 .b32 words[64]; mov.u32 %r1, words; mad.lo.u32 %r2, %t, 4, %r1;
            mad.wide.u32 %rd1, %g, 4, %in; cp.async.ca.shared.global [%r2], [%rd1], 4; {arrival} {}
            xor.b32 %r3, %t, 63; mad.lo.u32 %r2, %r3, 4, %r1; ld.shared.u32 %r3, [%r2];
            st.global.u32 [%at], %r3;",
            init(64),
            wait("bar", "0")
        );
        check(&kernel("", &body), EVERY_CARD, grid(2, 64), 128, |g| input(g ^ 63));
    }
}
