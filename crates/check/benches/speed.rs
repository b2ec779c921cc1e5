//! How fast the checker runs with every check on, and how it scales from a million threads to ten.

// The tests' way of writing kernels, of which only a part is needed here.
#[allow(dead_code)]
#[path = "../tests/check/kernel.rs"]
mod kernel;

use kernel::{ACQUIRE, RELAXED, RELEASE, Test};
use peak_alloc::PeakAlloc;
use std::time::Instant;
use warpsmith_check::{Context, Host, Launch, Program};
use warpsmith_ir::{Alu, AtomicOp, Op, Order, Ordering, Scope, Type, Value};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const BLOCK: u32 = 256;
const THREADS: u32 = 1_000_000;
const RUNS: usize = 3;

/// Writes a kernel, given the thread's number in the grid. Each buffer has a word for each thread.
type Workload = fn(&mut Test, Value);

/// Each with the number of words that a thread touches in global memory.
const WORKLOADS: [(&str, Workload, u32); 7] = [
    ("saxpy", saxpy, 2),
    ("tree sum", tree_sum, 1),
    ("histogram", histogram, 0),
    ("arithmetic", arithmetic, 1),
    ("look-back", look_back, 1),
    ("release and acquire", ordered_count, 0),
    ("fence and count", fence_and_count, 1),
];

fn saxpy(k: &mut Test, i: Value) {
    let (x, y, a) = (k.buffer("x", &[]), k.buffer("y", &[]), k.float(Type::F32, 2.0));
    let [x_i, y_i] = [x, y].map(|array| {
        let word = k.read(array, i);
        k.bitcast(word, Type::F32)
    });
    let product = k.fmul(a, x_i);
    let sum = k.fadd(product, y_i);
    let word = k.bitcast(sum, Type::I32);
    k.write(y, i, word);
}

fn tree_sum(k: &mut Test, i: Value) {
    let (x, total, tile) = (k.buffer("x", &[]), k.buffer("total", &[]), k.shared("tile", BLOCK));
    let (t, value) = (k.thread(), k.read(x, i));
    k.write(tile, t, value);
    for half in (0..BLOCK.ilog2()).rev().map(|level| 1 << level) {
        k.act(Op::Barrier);
        k.only(t, Alu::LtU, half, |k| {
            let other = k.alu_with(Alu::Add, t, half);
            let (ours, theirs) = (k.read(tile, t), k.read(tile, other));
            let sum = k.add(ours, theirs);
            k.write(tile, t, sum);
        });
    }
    k.only(t, Alu::Eq, 0, |k| {
        let sum = k.read(tile, t);
        k.update(AtomicOp::Update(Alu::Add), RELAXED, total, t, &[sum]);
    });
}

fn histogram(k: &mut Test, i: Value) {
    let (bins, local) = (k.buffer("bins", &[]), k.shared("local", BLOCK));
    let (t, zero, one) = (k.thread(), k.i32(0), k.i32(1));
    k.write(local, t, zero);
    k.act(Op::Barrier);
    let hash = k.alu_with(Alu::Mul, i, 0x9e37_79b9);
    let bin = k.alu_with(Alu::ShrU, hash, 24);
    k.update(AtomicOp::Update(Alu::Add), RELAXED, local, bin, &[one]);
    k.act(Op::Barrier);
    let count = k.read(local, t);
    k.update(AtomicOp::Update(Alu::Add), RELAXED, bins, t, &[count]);
}

fn arithmetic(k: &mut Test, i: Value) {
    let (out, z) = (k.buffer("out", &[]), k.local(Type::F32));
    let c = k.convert(Alu::UnsignedToFloat, i, Type::F32);
    k.set(z, c);
    k.times(32, |k, _| {
        let old = k.get(z);
        let (sum, product) = (k.fadd(old, c), k.fmul(old, c));
        let new = k.fdiv(product, sum);
        k.set(z, new);
    });
    let last = k.get(z);
    let word = k.bitcast(last, Type::I32);
    k.write(out, i, word);
}

/// Every block learns of all the blocks before it.
fn look_back(k: &mut Test, i: Value) {
    let (sums, flags) = (k.buffer("sums", &[]), k.buffer("flags", &[]));
    let (t, block, one) = (k.thread(), k.block_index(), k.i32(1));
    k.only(t, Alu::Eq, 0, |k| k.only(block, Alu::Ne, 0, |k| k.wait(ACQUIRE, flags, block)));
    k.act(Op::Barrier);
    k.only(block, Alu::Ne, 0, |k| {
        let before = k.alu_with(Alu::Sub, i, BLOCK.into());
        let sum = k.read(sums, before);
        let sum = k.add(sum, one);
        k.write(sums, i, sum);
    });
    k.act(Op::Barrier);
    let next = k.add(block, one);
    k.only(t, Alu::Eq, 0, |k| k.signal(RELEASE, flags, next, one));
}

fn ordered_count(k: &mut Test, _: Value) {
    let ticket = k.buffer("ticket", &[]);
    k.count(Ordering { order: Order::AcqRel, ..RELAXED }, ticket);
}

/// The worst case for the clocks: every thread learns of all the threads before it.
fn fence_and_count(k: &mut Test, i: Value) {
    let (parts, ticket) = (k.buffer("parts", &[]), k.buffer("ticket", &[]));
    k.write(parts, i, i);
    k.fence(Scope::Device);
    k.count(RELAXED, ticket);
    k.fence(Scope::Device);
}

struct Cores(usize);

impl Host for Cores {
    fn threads(&self) -> usize {
        self.0
    }
}

/// The instructions of one order of blocks, the least time in seconds, and the peak of the checker's own bytes.
fn measure(program: &Program, threads: u32, host: &Cores) -> (u64, f64, usize) {
    let runs = (0..RUNS).map(|_| {
        let mut context = Context::new();
        let buffers =
            program.kernel().params.iter().map(|_| context.memory.allocate(4 * u64::from(threads)));
        let args: Vec<u8> = buffers.flat_map(|address| address.unwrap().to_le_bytes()).collect();
        HEAP.reset_peak_usage();
        let (start, before) = (Instant::now(), HEAP.current_usage());
        let launch = Launch { host, ..Launch::new([threads / BLOCK, 1, 1], [BLOCK, 1, 1], &args) };
        let outcome = program.launch(&mut context, &launch);
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(outcome.diagnostics, []);
        (outcome.counts.thread_instructions, seconds, HEAP.peak_usage() - before)
    });
    runs.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

fn main() {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!(
        "| kernel | M instructions/s | ms, 1M threads | ms, 10M | ms, 10M on {cores} cores | MiB, 1M | MiB, 10M | bytes for each byte |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    let wanted = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    for (name, write, words) in WORKLOADS.into_iter().filter(|(name, ..)| name.contains(&wanted)) {
        let mut k = Test::new();
        let (t, block) = (k.thread(), k.block_index());
        let first = k.alu_with(Alu::Mul, block, BLOCK.into());
        let i = k.add(first, t);
        write(&mut k, i);
        let program = Program::new(k.finish().0).unwrap();
        let (_, short, small) = measure(&program, THREADS, &Cores(1));
        let (instructions, long, large) = measure(&program, 10 * THREADS, &Cores(1));
        let (_, shared, _) = measure(&program, 10 * THREADS, &Cores(cores));
        let rate = instructions as f64 / long / 1e6;
        let [short, long, shared] = [short, long, shared].map(|seconds| seconds * 1e3);
        let cost = match 40 * THREADS * words {
            0 => "-".into(),
            touched => format!("{:.1}", large as f64 / f64::from(touched)),
        };
        let [small, large] = [small, large].map(|bytes| bytes as f64 / f64::from(1 << 20));
        println!(
            "| {name} | {rate:.0} | {short:.0} | {long:.0} | {shared:.0} | {small:.1} | {large:.1} | {cost} |"
        );
    }
}
