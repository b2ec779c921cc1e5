//! PTX leaves a matrix operation undefined once any lane of its warp has exited.

use crate::card::{self, card};
use crate::harness::{OPTIONS, Test, assemble, import};
use warpsmith_back_ptx::{Options, compile};
use warpsmith_check::{Arg, run};
use warpsmith_driver::Shape;
use warpsmith_ir::{Access, Alu, Class, MessageData, Op, Space, Type, Value, WarpOp};
use warpsmith_lower::report::{self, HEADER_BYTES, Header};

const THREADS: u32 = 32;
/// The lane that fails a check, or returns.
const LOST: u64 = 5;

/// A kernel for one warp, and the address of a tile that it has filled.
fn with_tile() -> (Test, Value) {
    let mut test = Test::new(THREADS);
    let ((_, tile), thread) = (test.symbol("tile", Space::Shared, Some(128), &[]), test.thread);
    let own = test.own(tile, 4);
    test.store(Access::new(Space::Shared, 4), own, thread);
    test.emit(Op::Barrier, &[], &[]);
    (test, tile)
}

fn require(test: &mut Test, holds: Value) {
    let message = test.kernel.messages.push(MessageData::text("too far"));
    test.emit(Op::Check(Class::Bounds, message), &[holds], &[]);
}

/// Where `is_forbidden`, the rows are far outside shared memory, so that running the load shows.
fn load_matrix(test: &mut Test, tile: Value, is_forbidden: Value) -> Value {
    let wild = test.alu_with(Alu::Add, tile, 1 << 20);
    let rows = test.select(is_forbidden, wild, tile);
    test.value(Op::Warp(WarpOp::LoadMatrix { transposed: false }), &[rows], Type::I32)
}

/// Runs the PTX on the checker, and on the card if there is one. Each must report this fault.
#[track_caller]
fn expect_fault(test: &Test, words: &str) {
    let mut kernel = test.finish();
    let sites =
        report::attach(&mut kernel, warpsmith_back_ptx::Options::default().native()).unwrap();
    let args = [&test.args[..], &[Arg::Buffer(vec![0; HEADER_BYTES]), Arg::value(0u32)]].concat();
    let shape = Shape::new([1; 3], [THREADS, 1, 1], 0);
    for options in OPTIONS.into_iter().filter(|options| options.arch.number >= 80) {
        let ptx = compile(kernel.clone(), &options).unwrap();
        let (text, entry) = (&*ptx.text, &*ptx.entries[0]);
        assemble(text, options.arch.number);
        let ran = run(&import(text, entry), shape.grid, shape.block, 0, &args).unwrap();
        let mut runs = vec![ran.clean().unwrap_or_else(|error| panic!("{text}\n{error}")).args];
        if let Some(gpu) = card().filter(|gpu| gpu.arch >= options.arch.number) {
            let offsets = kernel.param_layout().offsets;
            runs.push(card::run(gpu, (text, entry), offsets, &shape, &args).unwrap());
        }
        for mut finals in runs {
            let header = Header(finals.swap_remove(test.args.len()).try_into().unwrap());
            let fault = header.fault(&[&sites]).expect("a fault is recorded").to_string();
            assert!(fault.contains(words), "{text}\n{fault}");
        }
    }
}

#[test]
fn a_fault_in_one_lane_ends_its_warp_before_a_matrix_operation() {
    let (mut test, tile) = with_tile();
    let thread = test.thread;
    let holds = test.alu_with(Alu::Ne, thread, LOST);
    require(&mut test, holds);
    let always = test.bool(true);
    let loaded = load_matrix(&mut test, tile, always);
    test.output("the matrix", loaded);
    expect_fault(&test, "too far");
}

#[test]
fn so_does_a_uniform_check_that_only_one_lane_comes_to() {
    let (mut test, tile) = with_tile();
    let (thread, length) = (test.thread, test.buffer(vec![0; 4]));
    let is_lost = test.alu_with(Alu::Eq, thread, LOST);
    test.begin_if(is_lost, &[]);
    let length = test.load(Type::I32, Access::new(Space::Global, 4), length);
    let holds = test.alu_with(Alu::Ne, length, 0);
    require(&mut test, holds);
    test.end();
    let always = test.bool(true);
    let loaded = load_matrix(&mut test, tile, always);
    test.output("the matrix", loaded);
    expect_fault(&test, "too far");
}

#[test]
fn so_does_a_fault_in_the_turn_before() {
    let (mut test, tile) = with_tile();
    let (thread, zero) = (test.thread, test.i32(0));
    let turns = test.input(Type::I32, |_| 3);
    let turns = test.value(Op::Warp(WarpOp::Reduce(Alu::MaxU)), &[turns], Type::I32);
    let (label, turn) = test.begin_loop(&[zero], &[]);
    let is_later = test.alu_with(Alu::Ne, turn[0], 0);
    let loaded = load_matrix(&mut test, tile, is_later);
    // Each lane has loaded the number of a thread, modulo 4. That keeps the check after the load.
    let sum = test.add(loaded, thread);
    let holds = test.alu_with(Alu::Ne, sum, LOST + LOST % 4);
    require(&mut test, holds);
    let next = test.alu_with(Alu::Add, turn[0], 1);
    let goes_on = test.alu(Alu::LtU, &[next, turns]);
    test.when(goes_on, |b| b.continue_to(label, &[next]));
    test.break_to(label, &[]);
    test.end();
    expect_fault(&test, "too far");
}

#[test]
fn a_warp_that_is_short_with_no_fault_does_not_end_in_silence() {
    let (mut test, tile) = with_tile();
    let thread = test.thread;
    let holds = test.input(Type::BOOL, |_| 0x80);
    require(&mut test, holds);
    let is_lost = test.alu_with(Alu::Eq, thread, LOST);
    test.when(is_lost, |b| _ = b.emit(Op::Return, &[], &[]));
    let always = test.bool(true);
    let loaded = load_matrix(&mut test, tile, always);
    test.output("the matrix", loaded);
    expect_fault(&test, "needs all 32 lanes");
}

#[test]
fn a_check_that_ends_whole_warps_needs_no_roll_call() {
    let roll_calls = |is_uniform: bool| {
        let (mut test, tile) = with_tile();
        let (thread, length) = (test.thread, test.buffer(vec![0; 4]));
        let length = test.load(Type::I32, Access::new(Space::Global, 4), length);
        let index = if is_uniform { test.i32(7) } else { thread };
        let holds = test.alu(Alu::LtU, &[index, length]);
        require(&mut test, holds);
        for _ in 0..2 {
            let never = test.bool(false);
            let loaded = load_matrix(&mut test, tile, never);
            test.output("the matrix", loaded);
        }
        let mut kernel = test.finish();
        report::attach(&mut kernel, warpsmith_back_ptx::Options::default().native()).unwrap();
        compile(kernel, &Options::default()).unwrap().text.matches("vote.sync").count()
    };
    assert_eq!([true, false].map(roll_calls), [0, 1]);
}
