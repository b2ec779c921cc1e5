//! `wgmma` and `setmaxnreg`.

use super::mma::{place_in_a, place_in_sums};
use super::*;
use crate::harness::{import, interpret};

/// Each thread's bytes, with its sums and then its registers of `a`. The image of shared memory follows.
const OWN: usize = 528;
const A: usize = 512;
const IMAGE: usize = 128 * OWN;
const SHARED: usize = 24 << 10;

/// How a factor lies in shared memory.
#[derive(Clone, Copy)]
struct Layout {
    /// The bytes of a line: 16 with no swizzle, or 32, 64 or 128.
    width: usize,
    is_transposed: bool,
    /// How many lines of 128 bytes past a multiple of 1024 it starts.
    base_offset: usize,
}

const fn along_k(width: usize) -> Layout {
    Layout { width, is_transposed: false, base_offset: 0 }
}

const fn across_k(width: usize) -> Layout {
    Layout { is_transposed: true, ..along_k(width) }
}

impl Layout {
    /// The descriptor's leading and stride offsets. The gaps are such that a mix-up shows.
    fn offsets(self) -> (usize, usize) {
        let atom = 8 * self.width;
        match (self.width, self.is_transposed) {
            (16, _) => (atom + 16, 2 * atom + 48),
            (_, false) => (16, atom),
            (_, true) => (2 * atom, atom),
        }
    }

    /// The bit at which an element lies, by the ISA's table of canonical layouts.
    fn place(self, bits: usize, across: usize, k: usize) -> usize {
        let ((leading, stride), per_piece) = (self.offsets(), 128 / bits);
        let per_line = self.width * 8 / bits;
        let (line, within) = match (self.width, self.is_transposed) {
            (16, false) => {
                (across / 8 * stride + across % 8 * 16 + k / per_piece * leading, k % per_piece)
            }
            (width, false) => (across / 8 * stride + across % 8 * width, k),
            (16, true) => {
                (across / per_line * stride + k % 8 * 16 + k / 8 * leading, across % per_line)
            }
            (width, true) => {
                (across / per_line * leading + k % 8 * width + k / 8 * stride, across % per_line)
            }
        };
        let plain = 8 * line + within * bits;
        8 * 128 * self.base_offset + (plain ^ (plain / 1024 % (self.width / 16) * 128))
    }

    /// The descriptor, less the address of shared memory.
    fn descriptor(self, start: usize) -> u64 {
        let (leading, stride) = self.offsets();
        let mode = [16, 128, 64, 32].iter().position(|&width| width == self.width).unwrap();
        let fields = [
            ((start + 128 * self.base_offset) / 16, 0),
            (leading / 16, 16),
            (stride / 16, 32),
            (self.base_offset, 49),
            (mode, 62),
        ];
        fields.iter().map(|&(field, shift)| (field as u64) << shift).sum()
    }
}

#[derive(Clone, Copy)]
struct Form {
    /// What follows `wgmma.mma_async.sync.aligned`.
    product: &'static str,
    /// `None` in registers.
    a: Option<Layout>,
    b: Layout,
    scales: [i32; 2],
    adds: bool,
}

const fn form(product: &'static str, a: Option<Layout>, b: Layout) -> Form {
    Form { product, a, b, scales: [1, 1], adds: true }
}

const B_START: usize = 9 << 10;

impl Form {
    fn text(self) -> String {
        let ([_, n, k], types) = (shape_of(self.product), types_of(self.product));
        let (d, a) =
            (Registers::of('d', types[0], n / 2, 0), Registers::of('a', types[1], k / 2, A));
        let mut operands = vec![d.list(), self.a.map_or(a.list(), |_| "%left".into())];
        operands.extend(["%right".into(), "%adds".into()]);
        if types[0] != "s32" {
            operands.extend(self.scales.map(|scale| scale.to_string()));
        }
        if bits_of(types[1]) == 16 {
            let layouts = self.a.into_iter().chain([self.b]);
            operands.extend(layouts.map(|layout| u8::from(layout.is_transposed).to_string()));
        }
        let body = format!(
            ".shared .align 1024 .b8 tiles[{SHARED}];
            .reg .b64 %left, %right, %from, %words<2>; .reg .b32 %at, %to; .reg .pred %more, %adds;
            mul.lo.u32 %at, %thread, 16;
            copy: mad.wide.u32 %from, %at, 1, %all; mov.u32 %to, tiles; add.u32 %to, %to, %at;
            ld.v2.b64 {{%words0, %words1}}, [%from + {IMAGE}]; st.shared.v2.b64 [%to], {{%words0, %words1}};
            add.u32 %at, %at, 2048; setp.lt.u32 %more, %at, {SHARED}; @%more bra copy;
            fence.proxy.async; bar.sync 0;
            mov.u64 %from, tiles; shr.u64 %from, %from, 4;
            add.u64 %left, %from, {:#x}; add.u64 %right, %from, {:#x};
            setp.{}.u64 %adds, %all, 0;
            {}{}wgmma.fence.sync.aligned;
            wgmma.mma_async.sync.aligned.{} {};
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
            {}",
            self.a.map_or(0, |a| a.descriptor(0)),
            self.b.descriptor(B_START),
            if self.adds { "ne" } else { "eq" },
            d.load(),
            a.load(),
            self.product,
            operands.join(", "),
            d.store(),
        );
        kernel(OWN, &body)
    }

    fn case(self) -> Case {
        let ([m, n, k], mut seed) = (shape_of(self.product), Seed(5));
        let [d_type, a_type, b_type] = types_of(self.product)[..] else { panic!("three types") };
        let (a, b) = (seed.matrix(a_type, m, k), seed.matrix(b_type, k, n));
        let (c, bits) = (seed.matrix(d_type, m, n), bits_of(a_type));
        let (mut memory, mut expected) = (Image::new(IMAGE + SHARED), Vec::new());
        for (depth, line) in b.iter().enumerate() {
            for (column, &element) in line.iter().enumerate() {
                memory.put(
                    IMAGE + B_START,
                    b_type,
                    self.b.place(bits, column, depth) / bits,
                    element,
                );
            }
        }
        for thread in 0..128 {
            let (top, lane) = (thread / 32 * 16, thread % 32);
            for index in 0..k / 2 {
                let (row, depth) = place_in_a(a_type, 16, lane, index);
                let (start, index) = match self.a {
                    Some(layout) => (IMAGE, layout.place(bits, top + row, depth) / bits),
                    None => (thread * OWN + A, index),
                };
                memory.put(start, a_type, index, a[top + row][depth]);
            }
            for index in 0..n / 2 {
                let (row, column) = place_in_sums(lane, index);
                let (row, addend) = (&a[top + row], c[top + row][column]);
                memory.put(thread * OWN, d_type, index, addend);
                let addend = if self.adds { addend } else { 0 };
                let sum = |addend| {
                    sum(self.product, [d_type, a_type, b_type, d_type], row, &b, column, addend)
                };
                let is_negated = self.scales[0] != self.scales[1];
                let wanted = if is_negated { decode(d_type, addend) - sum(0) } else { sum(addend) };
                expected.push((thread * OWN, d_type, index, wanted));
            }
        }
        Case { ptx: self.text(), threads: 128, memory, expected }
    }
}

/// The text that is written for sm_90a, which ptxas must take and which must compute the same.
fn pass_through(name: &str, case: &Case) -> String {
    let options = warpsmith_back_ptx::Options { arch: "sm_90a".parse().unwrap(), optimise: true };
    let ptx = warpsmith_back_ptx::compile(import(&case.ptx, "k").unwrap(), &options).unwrap().text;
    assert!(ptx.contains("wgmma.mma_async") && !ptx.contains("ldmatrix"), "{ptx}");
    assemble(name, "sm_90a", &ptx);
    let ran = interpret(import(&ptx, "k").unwrap(), 1, 128, &[Arg::buffer(&case.memory.0)]);
    case.judge(ran.unwrap().clean().unwrap().buffer(0), "sm_90a");
    ptx
}

fn check(name: &str, forms: &[Form]) {
    let cases: Vec<_> = forms.iter().map(|form| form.case()).collect();
    run_all(name, &cases);
    for case in &cases {
        pass_through(name, case);
    }
}

#[test]
fn each_layout() {
    let shifted = |layout| Layout { base_offset: 3, ..layout };
    let forms = [
        form("m64n24k16.f32.f16.f16", Some(along_k(16)), across_k(16)),
        form("m64n40k16.f32.f16.f16", Some(across_k(16)), across_k(32)),
        form("m64n48k16.f32.bf16.bf16", Some(across_k(32)), across_k(64)),
        form("m64n80k16.f16.f16.f16", Some(across_k(64)), shifted(across_k(128))),
        form("m64n16k16.f32.f16.f16", Some(shifted(along_k(128))), shifted(along_k(64))),
        form("m64n256k16.f32.f16.f16", Some(across_k(128)), along_k(32)),
    ];
    check("layouts", &forms);
}

#[test]
fn each_type() {
    let forms = [
        form("m64n8k8.f32.tf32.tf32", None, along_k(16)),
        form("m64n16k32.f16.e4m3.e5m2", Some(along_k(32)), along_k(128)),
        form("m64n8k32.satfinite.s32.s8.u8", None, along_k(64)),
        form("m64n8k256.s32.b1.b1.and.popc", Some(along_k(64)), along_k(16)),
    ];
    check("types", &forms);
}

#[test]
fn factors_are_negated_and_sums_dropped() {
    let forms = [
        Form { scales: [-1, 1], ..form("m64n8k16.f32.bf16.bf16", None, across_k(128)) },
        Form { scales: [1, -1], ..form("m64n8k32.f32.e5m2.e4m3", None, along_k(32)) },
        Form { scales: [-1, -1], adds: false, ..form("m64n8k8.f32.tf32.tf32", None, along_k(32)) },
    ];
    check("scales", &forms);
}

#[test]
fn a_count_of_registers_reaches_only_a_card_that_knows_where_it_began() {
    let mut case = form("m64n8k16.f32.f16.f16", None, along_k(32)).case();
    case.ptx = case.ptx.replace("wgmma.fence", "setmaxnreg.inc.sync.aligned.u32 232; wgmma.fence");
    assert!(!pass_through("registers", &case).contains("setmaxnreg"));
    case.ptx = case.ptx.replace("memory) {", "memory) .maxntid 384 {");
    let ptx = pass_through("registers", &case);
    assert!(ptx.contains(".maxnreg 168") && ptx.contains("setmaxnreg.inc"), "{ptx}");
    case.run(&Route::ALL);
}

/// The case with its product made three times, in a loop that has `before` and `after` around it.
fn in_a_loop(before: &str, after: &str) -> Case {
    let once = form("m64n8k16.f32.f16.f16", Some(along_k(32)), along_k(32));
    let (mut case, products) = (once.case(), Form { adds: false, ..once }.case().expected);
    for (sum, product) in case.expected.iter_mut().zip(products) {
        sum.3 += 2.0 * product.3;
    }
    let head = ".reg .b32 %rounds, %old; mov.u32 %rounds, %nctaid.x; add.u32 %rounds, %rounds, 2;";
    let tail = "sub.u32 %rounds, %rounds, 1; setp.ne.u32 %more, %rounds, 0; @%more bra again;";
    let wait = "wgmma.wait_group.sync.aligned";
    case.ptx =
        case.ptx.replace(&format!("{wait} 0;"), &format!("{wait} 1; {tail}\n{wait} 0; {after}"));
    case.ptx = case.ptx.replace("wgmma.fence", &format!("{head}\nagain: {before}\nwgmma.fence"));
    case
}

#[test]
fn sums_that_are_in_flight_stay_in_their_registers() {
    let case = in_a_loop("", "");
    case.run(&Route::ALL);
    let ptx = pass_through("chain", &case);
    let (_, product) = ptx.split_once("wgmma.mma_async").unwrap();
    let (sums, rest) = product.split_once('{').unwrap().1.split_once('}').unwrap();
    let in_flight = rest.split_once("wait_group.sync.aligned 0").unwrap().0;
    let mut words = in_flight.split([' ', ',', ';']);
    assert!(!words.any(|word| sums.split(", ").any(|sum| sum == word)), "{ptx}");
}

#[test]
fn an_earlier_sum_outlives_the_product_that_adds_to_it() {
    let mut case =
        in_a_loop("wgmma.wait_group.sync.aligned 0; mov.b32 %old, %d0;", "mov.b32 %d1, %old;");
    let once = form("m64n8k16.f32.f16.f16", Some(along_k(32)), along_k(32));
    let products = Form { adds: false, ..once }.case().expected;
    for (sums, products) in case.expected.chunks_mut(4).zip(products.chunks(4)) {
        sums[1].3 = sums[0].3 - products[0].3;
    }
    case.run(&Route::ALL);
    pass_through("outlived", &case);
}

#[test]
fn a_missing_wait_or_fence_is_a_race() {
    let case = form("m64n40k16.f32.f16.f16", Some(along_k(32)), along_k(32)).case();
    let wait = "wgmma.wait_group.sync.aligned 0;";
    for (right, wrong) in [
        (wait, &*format!("add.f32 %d0, %d0, %d1; {wait}")),
        (wait, &format!("bar.sync 0; st.shared.u32 [tiles + {B_START}], 0; {wait}")),
        (wait, "wgmma.wait_group.sync.aligned 1; add.f32 %d0, %d0, %d1;"),
        ("fence.proxy.async;", ""),
    ] {
        let kernel = import(&case.ptx.replace(right, wrong), "k").unwrap();
        let ran = interpret(kernel, 1, 128, &[Arg::buffer(&case.memory.0)]).unwrap();
        let error = ran.clean().map(drop).expect_err(wrong);
        assert_eq!(error.class, warpsmith_ir::Class::Race, "{error}");
    }
}
