//! `mma.sync` and `mma.sp`.

use super::*;

/// Each thread's bytes, and where its operands lie in them.
const OWN: usize = 256;
const A: usize = 0;
const B: usize = 64;
const C: usize = 128;
const D: usize = 160;
const METADATA: usize = 192;

/// The row and column of element `index` in a lane's fragment of `a`, which has 8 or 16 rows.
pub fn place_in_a(ty: &str, rows: usize, lane: usize, index: usize) -> (usize, usize) {
    let run = (32 / bits_of(ty)).max(1);
    let (register, sides) = (index / run, rows / 8);
    (lane / 4 + register % sides * 8, (register / sides * 4 + lane % 4) * run + index % run)
}

pub fn place_in_sums(lane: usize, index: usize) -> (usize, usize) {
    (lane / 4 + index / 2 % 2 * 8, index / 4 * 8 + lane % 4 * 2 + index % 2)
}

/// The kernel for an opcode, whose lanes have so many elements of `a`, `b` and the sums.
fn text(opcode: &'static str, elements: [usize; 3], selector: Option<usize>) -> String {
    let [d, a, b, c] = types_of(opcode)[..] else { panic!("{opcode}") };
    let [a, b, c, d] = [
        Registers::of('a', a, elements[0], A),
        Registers::of('b', b, elements[1], B),
        Registers::of('c', c, elements[2], C),
        Registers::of('d', d, elements[2], D),
    ];
    let metadata = Registers::of('e', "b32", 1, METADATA);
    let loads = [a.load(), b.load(), c.load(), metadata.load(), d.declare()].concat();
    let operands = [d.list(), a.list(), b.list(), c.list()].join(", ");
    let sparsity = selector.map(|selector| format!(", %e0, {selector}")).unwrap_or_default();
    kernel(OWN, &format!("{loads} {opcode} {operands}{sparsity};\n{}", d.store()))
}

/// `stored` is what the lanes hold of `a`.
fn case(opcode: &'static str, [a, stored, b, c]: [&Matrix; 4], selector: Option<usize>) -> Case {
    let ([m, n, k], types) = (shape_of(opcode), types_of(opcode).try_into().unwrap());
    let [d_type, a_type, b_type, c_type]: [&str; 4] = types;
    let elements = [m * stored[0].len() / 32, k * n / 32, m * n / 32];
    let (mut memory, mut expected) = (Image::new(32 * OWN), Vec::new());
    for lane in 0..32 {
        for index in 0..elements[0] {
            let (row, depth) = place_in_a(a_type, m, lane, index);
            memory.put(lane * OWN + A, a_type, index, stored[row][depth]);
        }
        for index in 0..elements[1] {
            let (column, depth) = place_in_a(b_type, 8, lane, index);
            memory.put(lane * OWN + B, b_type, index, b[depth][column]);
        }
        for index in 0..elements[2] {
            let (row, column) = place_in_sums(lane, index);
            memory.put(lane * OWN + C, c_type, index, c[row][column]);
            let sum = sum(opcode, types, &a[row], b, column, c[row][column]);
            expected.push((lane * OWN + D, d_type, index, sum));
        }
    }
    Case { ptx: text(opcode, elements, selector), threads: 32, memory, expected }
}

fn dense(opcode: &'static str) -> Case {
    let ([m, n, k], types, mut seed) = (shape_of(opcode), types_of(opcode), Seed(1));
    let (a, b) = (seed.matrix(types[1], m, k), seed.matrix(types[2], k, n));
    case(opcode, [&a, &a, &b, &seed.matrix(types[3], m, n)], None)
}

#[test]
fn dense_products() {
    let opcodes = [
        "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16",
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
        "mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e5m2.f32",
        "mma.sync.aligned.m16n8k32.row.col.f16.e5m2.e4m3.f16",
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64",
        "mma.sync.aligned.m16n8k4.row.col.rz.f64.f64.f64.f64",
        "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64",
        "mma.sync.aligned.m8n8k16.row.col.satfinite.s32.u8.s8.s32",
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32",
        "mma.sync.aligned.m8n8k32.row.col.s32.s4.u4.s32",
        "mma.sync.aligned.m16n8k64.row.col.satfinite.s32.u4.s4.s32",
        "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc",
        "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc",
    ];
    run_all("dense", &opcodes.map(dense));
}

#[test]
fn every_8_bit_float_is_read_rightly() {
    for opcode in [
        "mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e4m3.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.e5m2.e4m3.f32",
    ] {
        // Each row has one element that is not zero, so that a NaN hides no other.
        let (ones, zeros) = (vec![vec![0x38; 8]; 16], vec![vec![0; 8]; 16]);
        for first in (0..256u64).step_by(16) {
            let row = |row: u64| (0..16).map(|k| if k == row { first + row } else { 0 }).collect();
            let a = (0..16).map(row).collect();
            let routes = [Route::Checker, Route::Cpu];
            let has_odd_codes = first % 128 == 0 || first % 128 == 112;
            case(opcode, [&a, &a, &ones, &zeros], None).run(&routes[..1 + has_odd_codes as usize]);
        }
    }
}

fn sparse((opcode, selector): (&'static str, usize)) -> Case {
    let ([m, n, k], types, mut seed) = (shape_of(opcode), types_of(opcode), Seed(2));
    let (stored, bits) = (seed.matrix(types[1], m, k / 2), bits_of(types[1]));
    // A chunk of a row has four bits of metadata.
    let chunk = match bits {
        4 => 8,
        32 => 2,
        _ => 4,
    };
    let (mut a, mut metadata) = (vec![vec![0; k]; m], Vec::new());
    for (row, number) in (0..m).flat_map(|row| (0..k / chunk).map(move |number| (row, number))) {
        let choices = [0b0100, 0b1110, 0b1000, 0b1001, 0b1100, 0b1101];
        let places = choices[seed.next() as usize % if bits == 32 { 2 } else { 6 }];
        for index in 0..chunk / 2 {
            let place = match bits {
                32 => places / 8,
                4 => (places >> (index / 2 * 2) & 3) * 2 + index % 2,
                _ => places >> (2 * index) & 3,
            };
            a[row][number * chunk + place] = stored[row][number * chunk / 2 + index];
        }
        let (member, nibble) = match bits {
            4 | 8 => (2 * selector + number / 8 * 2 + row / 8, number % 8),
            _ => (selector * (k / chunk / 4) + number / 4, row / 8 * 4 + number % 4),
        };
        metadata.push((row % 8 * 4 + member, nibble, places as u64));
    }
    let (b, c) = (seed.matrix(types[2], k, n), seed.matrix(types[3], m, n));
    let mut case = case(opcode, [&a, &stored, &b, &c], Some(selector));
    for (lane, nibble, places) in metadata {
        case.memory.put(lane * OWN + METADATA, "u4", nibble, places);
    }
    case
}

#[test]
fn sparse_products() {
    let opcodes = [
        ("mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16", 3),
        ("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32", 1),
        ("mma.sp.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", 2),
        ("mma.sp.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32", 0),
        ("mma.sp.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.u8.s32", 1),
        ("mma.sp.sync.aligned.m16n8k64.row.col.f32.e4m3.e5m2.f32", 0),
        ("mma.sp.sync.aligned.m16n8k128.row.col.s32.s4.s4.s32", 0),
    ];
    run_all("sparse", &opcodes.map(sparse));
}

fn four_at_once(opcode: &'static str) -> Case {
    let (types, mut seed): ([&str; 4], _) = (types_of(opcode).try_into().unwrap(), Seed(3));
    let (mut memory, mut expected) = (Image::new(32 * OWN), Vec::new());
    for quad in 0..4 {
        let [a, b] = [(8, 4), (4, 8)].map(|(rows, columns)| seed.matrix("f16", rows, columns));
        let c = seed.matrix(types[3], 8, 8);
        for lane in (0..32).filter(|lane| lane / 4 % 4 == quad) {
            let (low, high) = (lane % 4, lane / 16 * 4);
            for i in 0..4 {
                let x = if opcode.contains("k4.row") { a[low + high][i] } else { a[i + high][low] };
                let y = if opcode.contains("row.f") { b[low][i + high] } else { b[i][low + high] };
                memory.put(lane * OWN + A, "f16", i, x);
                memory.put(lane * OWN + B, "f16", i, y);
            }
            let place = |ty, i: usize| match ty {
                "f16" => (low + high, i),
                _ => ((lane & 1) + (i & 2) + high, (i & 4) + (lane & 2) + (i & 1)),
            };
            for i in 0..8 {
                let (row, column) = place(types[3], i);
                memory.put(lane * OWN + C, types[3], i, c[row][column]);
                let (row, column) = place(types[0], i);
                let sum = sum(opcode, types, &a[row], &b, column, c[row][column]);
                expected.push((lane * OWN + D, types[0], i, sum));
            }
        }
    }
    Case { ptx: text(opcode, [4, 4, 8], None), threads: 32, memory, expected }
}

#[test]
fn a_warp_makes_four_small_products() {
    let opcodes = [
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m8n8k4.col.row.f16.f16.f16.f16",
        "mma.sync.aligned.m8n8k4.col.col.f32.f16.f16.f16",
    ];
    run_all("quads", &opcodes.map(four_at_once));
}
