//! Every product of matrices, in hand-written PTX, against the product of plain matrices.
//!
//! The tests lay matrices out by the ISA's formulas. Elements are such that every sum is exact.

mod mma;
mod wgmma;
mod wmma;

use crate::answers::scratch;
use crate::harness::Route;
use std::process::Command;
use warpsmith_check::Arg;
use warpsmith_ir::{Type, float};
use warpsmith_testing::{have, output_of};

const HEADER: &str = ".version 8.7\n.target sm_90a\n.address_size 64\n";

fn bits_of(ty: &str) -> usize {
    match ty {
        "e4m3" | "e5m2" => 8,
        _ => ty.trim_start_matches(char::is_alphabetic).parse().unwrap(),
    }
}

/// The number that a type's bits stand for.
fn decode(ty: &str, bits: u64) -> f64 {
    let width = bits_of(ty);
    let minifloat = |fraction_bits: u64, bias: i32| {
        let (exponent, fraction) = ((bits & 127) >> fraction_bits, bits % (1 << fraction_bits));
        let digits = if exponent == 0 { fraction } else { fraction + (1 << fraction_bits) };
        let size = digits as f64 * 2f64.powi(exponent.max(1) as i32 - bias - fraction_bits as i32);
        if bits < 128 { size } else { -size }
    };
    match ty {
        "f16" => float::decode(Type::F16, bits),
        "bf16" => float::decode(Type::BF16, bits),
        "tf32" => float::decode(Type::F32, bits & !0x1fff),
        "f32" => float::decode(Type::F32, bits),
        "f64" => f64::from_bits(bits),
        "e4m3" if bits & 127 == 127 => f64::NAN,
        "e4m3" => minifloat(3, 7),
        "e5m2" if bits & 127 >= 124 => float::decode(Type::F16, bits << 8),
        "e5m2" => minifloat(2, 15),
        _ if ty.starts_with('s') => ((bits << (64 - width)) as i64 >> (64 - width)) as f64,
        _ => bits as f64,
    }
}

/// A stream of well-mixed bits.
struct Seed(u64);

impl Seed {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 >> 32
    }

    fn element(&mut self, ty: &str) -> u64 {
        let (any, small) = (self.next(), (self.next() % 9) as f64 - 4.0);
        match ty {
            "f16" => float::encode(Type::F16, small),
            "bf16" => float::encode(Type::BF16, small),
            "tf32" if small != 0.0 => float::encode(Type::F32, small) | any & 0x1fff,
            "tf32" | "f32" => float::encode(Type::F32, small),
            "f64" => small.to_bits(),
            "e4m3" | "e5m2" => (0..256).find(|&bits| decode(ty, bits) == small).unwrap(),
            // Many are near an end, so that sums wrap or saturate.
            "s32" => [any, 0x7fff_ffff - any % 200, 0x8000_0000 + any % 200][any as usize % 3],
            _ => any % (1 << bits_of(ty)),
        }
    }

    fn matrix(&mut self, ty: &str, rows: usize, columns: usize) -> Matrix {
        (0..rows).map(|_| (0..columns).map(|_| self.element(ty)).collect()).collect()
    }
}

/// The bits of each element, by rows.
type Matrix = Vec<Vec<u64>>;

/// An element of `a × b + c`, as the opcode defines it. `types` are those of `d`, `a`, `b` and `c`.
fn sum(opcode: &str, types: [&str; 4], row: &[u64], b: &Matrix, column: usize, c: u64) -> f64 {
    let term = |(&x, line): (&u64, &Vec<u64>)| match opcode.contains(".xor") {
        true => (x ^ line[column]) as f64,
        false => decode(types[1], x) * decode(types[2], line[column]),
    };
    let exact = row.iter().zip(b).map(term).sum::<f64>() + decode(types[3], c);
    match types[0] {
        "s32" if opcode.contains(".satfinite") => (exact as i32).into(),
        "s32" => (exact as i64 as i32).into(),
        _ => exact,
    }
}

/// Memory that is addressed by the bit.
#[derive(Clone)]
struct Image(Vec<u64>);

impl Image {
    fn new(bytes: usize) -> Self {
        Self(vec![0; bytes / 8])
    }

    /// Writes element `index` of an array that starts at a byte.
    fn put(&mut self, start: usize, ty: &str, index: usize, bits: u64) {
        let at = 8 * start + index * bits_of(ty);
        self.0[at / 64] |= bits << (at % 64);
    }

    fn get(&self, start: usize, ty: &str, index: usize) -> f64 {
        let at = 8 * start + index * bits_of(ty);
        decode(ty, self.0[at / 64] >> (at % 64) & u64::MAX >> (64 - bits_of(ty)))
    }
}

/// A kernel `k` of one block, which changes one buffer.
struct Case {
    ptx: String,
    threads: u32,
    memory: Image,
    /// The start of an array, its type, an index, and the number that belongs there.
    expected: Vec<(usize, &'static str, usize, f64)>,
}

impl Case {
    fn judge(&self, memory: Vec<u64>, route: &str) {
        let memory = Image(memory);
        assert!(!self.expected.is_empty());
        for &(start, ty, index, wanted) in &self.expected {
            let got = memory.get(start, ty, index);
            let agrees = got == wanted || got.is_nan() && wanted.is_nan();
            assert!(agrees, "{route}: {got}, not {wanted}, at {start}[{index}]\n{}", self.ptx);
        }
    }

    fn run(&self, routes: &[Route]) {
        for route in routes {
            let ran = route.run(&self.ptx, "k", 1, self.threads, &[Arg::buffer(&self.memory.0)]);
            let ran = ran.unwrap_or_else(|why| panic!("{route:?}: {why}\n{}", self.ptx));
            self.judge(ran.buffer(0), &format!("{route:?}"));
        }
    }
}

/// Runs each case by every route. If there is a ptxas, it vouches that the cases are PTX.
fn run_all(name: &str, cases: &[Case]) {
    for case in cases {
        case.run(&Route::ALL);
    }
    let entry = |(index, case): (usize, &Case)| {
        case.ptx[HEADER.len()..].replace(".entry k(", &format!(".entry k{index}("))
    };
    let entries: String = cases.iter().enumerate().map(entry).collect();
    assemble(name, "compute_90a", &format!("{HEADER}{entries}"));
}

fn assemble(name: &str, arch: &str, ptx: &str) {
    if have("ptxas") {
        let path = scratch(&format!("{name}.ptx"));
        std::fs::write(&path, ptx).unwrap();
        let cubin = path.with_extension("cubin");
        output_of(Command::new("ptxas").args(["-arch", arch, "-o"]).args([cubin, path]));
    }
}

/// Some of a thread's registers, and where it keeps them in memory.
struct Registers {
    name: char,
    bits: usize,
    count: usize,
    offset: usize,
}

impl Registers {
    /// Those that hold so many elements of a type.
    fn of(name: char, ty: &str, elements: usize, offset: usize) -> Self {
        let bits = bits_of(ty).max(32);
        Self { name, bits, count: elements * bits_of(ty) / bits, offset }
    }

    fn declare(&self) -> String {
        format!(".reg .b{} %{}<{}>;\n", self.bits, self.name, self.count)
    }

    fn list(&self) -> String {
        let names: Vec<_> = (0..self.count).map(|index| format!("%{}{index}", self.name)).collect();
        format!("{{{}}}", names.join(", "))
    }

    fn each(&self, write: impl Fn(String, String) -> String) -> String {
        let line = |index| {
            let place = format!("[%own + {}]", self.offset + index * self.bits / 8);
            write(format!("%{}{index}", self.name), place)
        };
        (0..self.count).map(line).collect()
    }

    /// Declares them too.
    fn load(&self) -> String {
        self.declare() + &self.each(|name, place| format!("ld.b{} {name}, {place};\n", self.bits))
    }

    fn store(&self) -> String {
        self.each(|name, place| format!("st.b{} {place}, {name};\n", self.bits))
    }
}

/// A kernel in which `%all` is the buffer, and `%own` is this thread's `bytes` of it.
fn kernel(bytes: usize, body: &str) -> String {
    format!(
        "{HEADER}.entry k(.param .u64 memory) {{
        .reg .b64 %all, %own; .reg .b32 %thread;
        ld.param.u64 %all, [memory]; mov.u32 %thread, %tid.x;
        mad.wide.u32 %own, %thread, {bytes}, %all;
        {body} }}\n"
    )
}

/// The `m`, `n` and `k` that an opcode names.
fn shape_of(opcode: &str) -> [usize; 3] {
    let shape = opcode.split('.').find(|word| word.starts_with('m') && word.contains('k')).unwrap();
    let numbers: Vec<_> = shape[1..].split(['n', 'k']).map(|it| it.parse().unwrap()).collect();
    numbers.try_into().unwrap()
}

/// The types that an opcode names.
fn types_of(opcode: &'static str) -> Vec<&'static str> {
    let is_type = |word: &&str| !word.starts_with('m') && word.ends_with(char::is_numeric);
    opcode.split('.').filter(is_type).collect()
}
