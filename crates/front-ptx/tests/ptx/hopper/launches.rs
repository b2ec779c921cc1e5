//! What a launch provides: a heap, clocks, a barrier for the grid, and the size of its shared memory.

use super::{check, grid, kernel, kernel_with};

const CARDS: &[&str] = &["sm_80", "sm_90"];
pub const HEAP: &str =
    ".extern .func (.param .b64 p) malloc(.param .b64 n); .extern .func free(.param .b64 p);";

#[test]
fn threads_allocate_and_free() {
    let body = "mad.wide.u32 %rd1, %t, 4, 4; call (%rd2), malloc, (%rd1); add.u64 %rd3, %rd2, %rd1;
        st.u32 [%rd3+-4], %g; bar.sync 0; ld.volatile.u32 %r1, [%rd3+-4]; call free, (%rd2);
        mov.u64 %rd1, 0x10000000000; call (%rd2), malloc, (%rd1); setp.eq.u64 %p1, %rd2, 0; call free, (%rd2);
        @%p1 st.global.u32 [%at], %r1;";
    check(&kernel_with(HEAP, "", "", body), CARDS, grid(2, 40), 80, |g| g);
}

#[test]
fn an_allocation_may_ask_for_more_alignment() {
    let aligned = ".extern .func (.param .b64 p) __cuda_syscall_aligned_malloc(.param .b64 n, .param .b64 a);";
    let body = "mov.u64 %rd1, 1; shl.b64 %rd1, %rd1, %t; call (%rd2), __cuda_syscall_aligned_malloc, (24, %rd1);
        rem.u64 %rd3, %rd2, %rd1; add.u64 %rd3, %rd3, 1; st.u64 [%rd2+16], %rd3; bar.sync 0;
        ld.volatile.u32 %r1, [%rd2+16]; st.global.u32 [%at], %r1; call free, (%rd2);";
    check(&kernel_with(&format!("{HEAP} {aligned}"), "", "", body), CARDS, grid(2, 13), 26, |_| 1);
}

#[test]
fn a_thread_can_wait_for_each_clock() {
    for (name, bits) in
        [("clock", 32), ("clock64", 64), ("globaltimer", 64), ("globaltimer_lo", 32)]
    {
        let body = format!(
            ".reg .b{bits} %start, %now; mov.u{bits} %start, %{name};
            again: mov.u{bits} %now, %{name}; sub.u{bits} %now, %now, %start;
            setp.lt.u{bits} %p1, %now, 2000; @%p1 bra again;
            setp.gt.s{bits} %p1, %now, 0; @%p1 st.global.u32 [%at], 1;"
        );
        check(&kernel("", &body), CARDS, grid(1, 4), 4, |_| 1);
    }
}

#[test]
fn a_grid_meets_at_its_workspace() {
    let body = "st.global.u32 [%at+512], %g; bar.sync 0; @!%first bra met;
        mov.u32 %r1, %envreg1; mov.u32 %r2, %envreg2; mov.b64 %rd1, {%r2, %r1};
        red.release.gpu.add.u32 [%rd1+4], 1;
        spin: ld.acquire.gpu.u32 %r3, [%rd1+4]; setp.lt.u32 %p1, %r3, 4; @%p1 bra spin;
        met: bar.sync 0; xor.b32 %r4, %g, 127; mad.wide.u32 %rd2, %r4, 4, %out;
        ld.global.u32 %r4, [%rd2+512]; st.global.u32 [%at], %r4;";
    check(&kernel("", body), CARDS, grid(4, 32), 128, |g| g ^ 127);
}

#[test]
fn shared_memory_is_counted_in_whole_units() {
    let body = ".shared .align 4 .b8 own[100]; st.shared.u32 [own], 0;
        mov.u32 %r1, %total_smem_size; mov.u32 %r2, %aggr_smem_size; st.global.v2.u32 [%out], {%r1, %r2};";
    check(&kernel("", body), CARDS, grid(1, 1).shared_bytes(200), 2, |at| 384 + 1024 * at);
}
