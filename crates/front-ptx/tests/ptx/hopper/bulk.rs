use super::{Route, check, check_fault, grid, init, input, kernel, wait};
use warpsmith::ErrorKind;
use warpsmith_ir::{Combine, Element, float};

const CARDS: &[&str] = &["sm_80", "sm_90"];
const LOAD: &str = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";
const STORE: &str = "cp.async.bulk.global.shared::cta.bulk_group";
const FINISH: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
/// `%r1` is `tile`, and `%r2` the thread's word of it.
const TILE: &str =
    ".shared .align 16 .b32 tile[256]; mov.u32 %r1, tile; mad.lo.u32 %r2, %t, 4, %r1;";

#[test]
fn each_lane_may_start_copies_of_its_own() {
    // The threads below 8 load the eighths of the tile in reverse, and store them in order.
    let body = format!(
        "{TILE} {} setp.lt.u32 %p1, %t, 8; xor.b32 %r3, %t, 7; mad.lo.u32 %r4, %t, 128, %r1;
        mov.u32 %r5, %ctaid.x; mad.lo.u32 %r3, %r5, 8, %r3; mad.wide.u32 %rd1, %r3, 128, %in;
        createpolicy.fractional.L2::evict_last.b64 %rd2, 1.0; @%p1 cp.async.bulk.prefetch.L2.global [%rd1], 128;
        @%p1 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 128;
        @%p1 {LOAD}.L2::cache_hint [%r4], [%rd1], 128, [bar], %rd2; {}
        ld.shared.u32 %r6, [%r2]; add.u32 %r6, %r6, %t; st.shared.u32 [%r2], %r6;
        fence.proxy.async.shared::cta; bar.sync 0;
        mad.lo.u32 %r3, %r5, 8, %t; mad.wide.u32 %rd1, %r3, 128, %out; @%p1 {STORE} [%rd1], [%r4], 128; {FINISH}",
        init(8),
        wait("bar", "0")
    );
    check(&kernel("", &body), CARDS, grid(4, 256), 1024, |g| input(g ^ 0xe0) + g % 256);
}

pub const COMBINES: [(&str, Combine); 8] = [
    ("add", Combine::Add),
    ("min", Combine::Min),
    ("max", Combine::Max),
    ("inc", Combine::Increment),
    ("dec", Combine::Decrement),
    ("and", Combine::And),
    ("or", Combine::Or),
    ("xor", Combine::Xor),
];

/// A small number of either sign, whose sums are exact.
pub fn number(element: Element, random: &mut fastrand::Rng) -> Vec<u8> {
    let (ty, value) = (element.ty(), random.i64(-20..20));
    let bits = if ty.is_float() { float::encode(ty, value as f64 + 0.5) } else { value as u64 };
    bits.to_le_bytes()[..ty.bytes() as usize].into()
}

/// Combines the bytes of one element into those of another.
pub fn combine(how: Combine, element: Element, to: &mut [u8], from: &[u8]) {
    let ty = element.ty();
    let [old, new] =
        [&*to, from].map(|bytes| bytes.iter().rfold(0, |bits, &it| bits << 8 | u64::from(it)));
    let value = |bits: u64| match element {
        _ if ty.is_float() => float::decode(ty, bits),
        _ if element.is_signed() => ty.signed(bits) as f64,
        // What would be negative lies above all else.
        _ => (ty.signed(bits) as f64) + if ty.signed(bits) < 0 { 1e6 } else { 0.0 },
    };
    let bits = match how {
        Combine::Add if ty.is_float() => float::encode(ty, value(old) + value(new)),
        Combine::Add => old.wrapping_add(new),
        Combine::Min | Combine::Max if (value(new) < value(old)) == (how == Combine::Min) => new,
        Combine::Min | Combine::Max => old,
        Combine::Increment if old >= new => 0,
        Combine::Increment => old + 1,
        Combine::Decrement if old == 0 || old > new => new,
        Combine::Decrement => old - 1,
        Combine::And => old & new,
        Combine::Or => old | new,
        Combine::Xor => old ^ new,
    };
    to.copy_from_slice(&bits.to_le_bytes()[..from.len()]);
}

#[test]
fn two_blocks_reduce_into_one_place_in_every_type() {
    use Element::*;
    let types = [
        ("u32", U32),
        ("s32", S32),
        ("u64", U64),
        ("s64", S64),
        ("f16", F16),
        ("bf16", BF16),
        ("f32", F32),
        ("f64", F64),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut copies, mut from, mut to, mut expected) =
        (String::new(), Vec::new(), Vec::new(), Vec::new());
    for (name, how) in COMBINES {
        for (ty, element) in types.into_iter().filter(|it| how.takes(it.1)) {
            let ty = match how {
                Combine::And | Combine::Or | Combine::Xor => format!("b{}", &ty[1..]),
                Combine::Add if element.ty().bits() == 16 => format!("noftz.{ty}"),
                _ => ty.into(),
            };
            let at = from.len();
            copies += &format!(
                "@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.{name}.{ty} [%out+{at}], [%r1+{at}], 32;"
            );
            for _ in 0..32 / element.ty().bytes() {
                let (mut old, new) = (number(element, &mut random), number(element, &mut random));
                to.extend(&old);
                (0..2).for_each(|_| combine(how, element, &mut old, &new));
                expected.extend(old);
                from.extend(new);
            }
        }
    }
    let size = from.len();
    let body = format!(
        ".shared .align 16 .b8 tile[{size}]; mov.u32 %r1, tile; {}
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], {size};
        @%first {LOAD} [tile], [%in], {size}, [bar]; {} {copies} {FINISH}",
        init(1),
        wait("bar", "0")
    );
    for route in Route::all(&kernel("", &body), CARDS) {
        let [from, mut to] =
            [&from, &to].map(|bytes: &Vec<u8>| route.device.upload(bytes).unwrap());
        let ran = route.launch(grid(2, 32), &[(&from).into(), (&mut to).into()]);
        ran.unwrap_or_else(|error| panic!("{}: {error}", route.name));
        assert_eq!(to.to_vec().unwrap(), expected, "{}", route.name);
    }
}

#[test]
fn a_bad_copy_is_a_fault_and_ends_those_that_wait_for_it() {
    use ErrorKind::{Align, Bounds};
    // This address has come through memory, so that its buffer is not known.
    let hidden = "@%first st.global.u64 [%out], %in; @%first ld.volatile.global.u64 %rd1, [%out]; fence.proxy.async;";
    for (copy, kind, words) in [
        (format!("{LOAD} [tile], [%in], 24, [bar];"), Align, "size is 8 past"),
        (format!("{LOAD} [tile], [%in+4], 32, [bar];"), Align, "global address"),
        (format!("{LOAD} [tile+8], [%in], 32, [bar];"), Align, "shared address"),
        (format!("{LOAD} [tile], [%in], 32, [tile+68];"), Align, "mbarrier"),
        (format!("{LOAD} [tile], [%in], -16, [bar];"), Bounds, ""),
        (format!("{LOAD} [tile], [%in], 2048, [bar];"), Bounds, ""),
        (format!("{LOAD} [tile], [%in+4080], 32, [bar];"), Bounds, ""),
        (format!("{LOAD} [tile], [%rd1+1000000000], 32, [bar];"), Bounds, ""),
        (format!("{STORE} [%out+4080], [tile], 32;"), Bounds, ""),
        (format!("{STORE} [%rd1+-1000000000], [tile], 32;"), Bounds, ""),
    ] {
        let body = format!(
            "{TILE} st.shared.u32 [%r2], 0; {hidden} {} @%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 32;
            @%first {copy} {}",
            init(1),
            wait("bar", "0")
        );
        check_fault(&kernel("", &body), &["check", "cpu"], grid(1, 64), kind, words);
    }
}

#[test]
fn a_missing_wait_or_fence_is_a_race() {
    let awaited = wait("bar", "0");
    let steps = [
        &*init(1),
        "@%first mbarrier.arrive.expect_tx.shared.b64 _, [bar], 256;",
        &format!("@%first {LOAD} [tile], [%in], 256, [bar];"),
        &awaited,
        "ld.shared.u32 %r3, [%r2]; add.u32 %r3, %r3, 1; st.shared.u32 [%r2], %r3;",
        "fence.proxy.async.shared::cta;",
        "bar.sync 0;",
        &format!("@%first {STORE} [%out], [tile], 256;"),
        "cp.async.bulk.commit_group;",
        "cp.async.bulk.wait_group.read 0;",
        "bar.sync 0; st.shared.u32 [%r2], 0;",
        "cp.async.bulk.wait_group 0;",
        "bar.sync 0; ld.global.u32 %r3, [%at]; st.global.u32 [%at+256], %r3;",
    ];
    let whole = format!("{TILE} {}", steps.join("\n"));
    check(&kernel("", &whole), &["sm_90"], grid(1, 64), 128, |word| input(word % 64) + 1);
    for missing in [3, 5, 6, 8, 9, 11] {
        let mut steps = steps.to_vec();
        steps.remove(missing);
        let body = format!("{TILE} {}", steps.join("\n"));
        check_fault(&kernel("", &body), &["check"], grid(1, 64), ErrorKind::Race, "");
    }
    let hasty = format!("{TILE} {}", steps[..9].join("\n"));
    check_fault(
        &kernel("", &hasty),
        &["check"],
        grid(1, 64),
        ErrorKind::Race,
        "a block ends while",
    );
}
