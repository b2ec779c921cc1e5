use super::{check, check_fault, grid, init, input, kernel, wait};
use warpsmith::{ErrorKind, Grid};

const HOPPER: &[&str] = &["sm_90"];
const FOURS: &str = ".explicitcluster .reqnctapercluster 4";
const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
/// It orders only the making of mbarriers.
const MEET: &str = "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;";
const AT_BARRIER: &str = "mbarrier::complete_tx::bytes";
/// `%r1` is `words`, `%r2` the thread's word of it, and `%r3` the rank of the next block.
const WORDS: &str = ".shared .align 16 .b32 words[64], others[64];
    mov.u32 %r1, words; mad.lo.u32 %r2, %t, 4, %r1;
    mov.u32 %r3, %cluster_ctarank; add.u32 %r3, %r3, 1; and.b32 %r3, %r3, 3;";

/// The thread at the same place as `g`, so many blocks of 64 further round its cluster of four.
fn round(g: u32, blocks: u32) -> u32 {
    g & !255 | (g + 64 * blocks) & 255
}

#[test]
fn registers_give_a_blocks_place_in_its_cluster() {
    let names = "cluster_ctaid.x cluster_ctaid.y cluster_ctaid.z cluster_ctarank cluster_nctarank \
        clusterid.x clusterid.y nclusterid.x nclusterid.y cluster_nctaid.y";
    let mut body = String::from(
        "mov.u32 %r1, %ctaid.y; mad.lo.u32 %r1, %r1, 4, %g; mad.wide.u32 %at, %r1, 44, %out;
        mov.pred %p1, %is_explicit_cluster; selp.u32 %r1, 1, 0, %p1; st.global.u32 [%at+40], %r1;",
    );
    for (at, name) in names.split_whitespace().enumerate() {
        body += &format!("mov.u32 %r1, %{name}; st.global.u32 [%at+{}], %r1;", 4 * at);
    }
    let shape = Grid::new([4, 9, 1], [1; 3]);
    for (directive, [width, height], archs) in [
        (".reqnctapercluster 2, 3", [2, 3], HOPPER),
        (".maxclusterrank 2", [1, 1], &["sm_80", "sm_90"]),
    ] {
        check(&kernel(directive, &body), archs, shape, 36 * 11, |word| {
            let (x, y) = (word / 11 % 4, word / 44);
            let (across, down, blocks) = (x % width, y % height, width * height);
            let place = [across, down, 0, down * width + across, blocks];
            let cluster =
                [x / width, y / height, 4 / width, 9 / height, height, (blocks > 1).into()];
            [&place[..], &cluster].concat()[word as usize % 11]
        });
    }
    let demanding = kernel(".explicitcluster", &body);
    check_fault(
        &demanding,
        &["check", "cpu"],
        shape,
        ErrorKind::Limit,
        "needs a launch with clusters",
    );
}

#[test]
fn blocks_reach_each_others_memory_by_every_kind_of_address() {
    let generic = "cvt.u64.u32 %rd1, %r2; cvta.shared.u64 %rd1, %rd1; mapa.u64 %rd1, %rd1, %r3;";
    for read in [
        "mapa.shared::cluster.u32 %r4, %r2, %r3; ld.shared::cluster.u32 %r5, [%r4];".into(),
        "mapa.shared::cluster.u32 %r4, %r2, %r3; atom.shared::cluster.exch.b32 %r5, [%r4], 0;"
            .into(),
        "mapa.shared::cluster.u64 %rd1, words, %r3; cvta.shared::cluster.u64 %rd1, %rd1;
        mad.wide.u32 %rd1, %t, 4, %rd1; ld.u32 %r5, [%rd1];"
            .into(),
        format!("{generic} ld.u32 %r5, [%rd1];"),
        format!(
            "{generic} cvta.to.shared::cluster.u64 %rd1, %rd1; ld.shared::cluster.u32 %r5, [%rd1];"
        ),
        format!("{generic} cvta.to.shared.u64 %rd1, %rd1; ld.shared::cluster.u32 %r5, [%rd1];"),
    ] {
        let body = format!(
            "{WORDS} st.shared.u32 [%r2], %g; {SYNC} {read} {SYNC} st.global.u32 [%at], %r5;"
        );
        check(&kernel(FOURS, &body), HOPPER, grid(8, 64), 512, |g| round(g, 1));
    }
}

#[test]
fn an_address_tells_its_block() {
    let body = format!(
        "{WORDS} cvta.shared.u64 %rd1, words; mapa.u64 %rd2, %rd1, %r3; getctarank.u64 %r4, %rd2;
        getctarank.shared::cluster.u32 %r5, %r2; mad.lo.u32 %r4, %r5, 10, %r4;
        isspacep.shared::cluster %p1, %rd2; @%p1 add.u32 %r4, %r4, 100;
        isspacep.shared::cluster %p1, %rd1; @%p1 add.u32 %r4, %r4, 200;
        isspacep.shared::cluster %p1, %out; @%p1 add.u32 %r4, %r4, 400;
        isspacep.global %p1, %rd2; @%p1 add.u32 %r4, %r4, 800;
        st.global.u32 [%at], %r4;"
    );
    check(&kernel(FOURS, &body), HOPPER, grid(8, 1), 8, |g| 300 + g % 4 * 10 + (g + 1) % 4);
}

/// With no wait for `bar`, the kernel must have a race.
#[track_caller]
fn check_with_and_without_wait(body: &str, expected: impl Fn(u32) -> u32) {
    let hasty = body.replace(&wait("bar", "0"), "");
    check_fault(&kernel(FOURS, &hasty), &["check"], grid(8, 64), ErrorKind::Race, "");
    check(&kernel(FOURS, body), HOPPER, grid(8, 64), 512, expected);
}

#[test]
fn stores_and_arrivals_in_another_block_end_at_its_barrier() {
    let expect = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;";
    let even = "and.b32 %r6, %t, 1; setp.eq.u32 %p2, %r6, 0; add.u32 %r6, %g, 1;";
    for (arrivals, send) in [
        (64, "st.shared::cluster.u32 [%r4], %g; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r5];".into()),
        (1, format!("{expect} st.async.shared::cluster.{AT_BARRIER}.u32 [%r4], %g, [%r5];")),
        (1, format!("{expect} {even} @%p2 st.async.weak.shared::cluster.{AT_BARRIER}.v2.b32 [%r4], {{%g, %r6}}, [%r5];")),
        (1, format!("{expect} red.async.relaxed.cluster.shared::cluster.{AT_BARRIER}.max.s32 [%r4], %g, [%r5];")),
    ] {
        let body = format!(
            "{WORDS} {} st.shared.u32 [%r2], -1; {SYNC}
            mapa.shared::cluster.u32 %r4, %r2, %r3; mapa.shared::cluster.u32 %r5, bar, %r3; {send} {}
            ld.shared.u32 %r6, [%r2]; st.global.u32 [%at], %r6; {SYNC}",
            init(arrivals),
            wait("bar", "0")
        );
        check_with_and_without_wait(&body, |g| round(g, 3));
    }
}

#[test]
fn a_bulk_copy_or_a_reduction_goes_to_another_block() {
    for (verb, how, kept) in [("cp", "", 0), ("cp.reduce", ".add.u32", 1000)] {
        let body = format!(
            "{WORDS} {} mov.u32 %r6, others; mad.lo.u32 %r6, %t, 4, %r6;
            st.shared.u32 [%r2], %g; st.shared.u32 [%r6], 1000; fence.proxy.async; {SYNC}
            mapa.shared::cluster.u32 %r4, others, %r3; mapa.shared::cluster.u32 %r5, bar, %r3;
            @%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;
            @%first {verb}.async.bulk.shared::cluster.shared::cta.{AT_BARRIER}{how} [%r4], [words], 256, [%r5];
            {} ld.shared.u32 %r6, [%r6]; st.global.u32 [%at], %r6; {SYNC}",
            init(1),
            wait("bar", "0")
        );
        check_with_and_without_wait(&body, |g| kept + round(g, 3));
    }
}

#[test]
fn a_multicast_fills_the_blocks_that_it_names() {
    let multicast = |mask: u32| {
        let body = format!(
            "{WORDS} {} {MEET} mov.u32 %r4, %cluster_ctarank; setp.eq.u32 %p1, %r4, 2; @%p1 bra done;
            @%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;
            setp.eq.and.u32 %p1, %r4, 1, %first; mov.u32 %r5, %clusterid.x; mad.wide.u32 %rd1, %r5, 256, %in;
            @%p1 cp.async.bulk.shared::cluster.global.{AT_BARRIER}.multicast::cluster [words], [%rd1], 256, [bar], {mask};
            {} ld.shared.u32 %r6, [%r2]; st.global.u32 [%at], %r6; done: {SYNC}",
            init(1),
            wait("bar", "0")
        );
        kernel(FOURS, &body)
    };
    let expected = |g| if g / 64 % 4 == 2 { 0 } else { input(g / 256 * 64 + g % 64) };
    check(&multicast(0b1011), &["sm_90a"], grid(8, 64), 512, expected);
    check_fault(
        &multicast(0b11011),
        &["check", "cpu"],
        grid(8, 64),
        ErrorKind::Bounds,
        "past the 4",
    );
}

#[test]
fn a_block_must_have_started_before_another_uses_its_memory() {
    let body = |first: &str| {
        format!(
        "{WORDS} {first} mapa.shared::cluster.u32 %r4, %r2, %r3; st.shared::cluster.u32 [%r4], %t; {SYNC}
        ld.shared.u32 %r4, [%r2]; st.global.u32 [%at], %r4;"
    )
    };
    check(&kernel(FOURS, &body(MEET)), HOPPER, grid(8, 64), 512, |g| g % 64);
    check_fault(
        &kernel(FOURS, &body("")),
        &["check"],
        grid(8, 64),
        ErrorKind::Race,
        "may not have started",
    );
}
