//! Launches that use several of the host's cores, run short of its memory, or are given views and unwritten buffers.

use crate::kernel::{RELAXED, Test};
use warpsmith_check::{Context, Host, Launch, Outcome, Program};
use warpsmith_ir::{Alu, AtomicOp, Class, Value};

const BLOCKS: u32 = 400;
const THREADS: u32 = 64 * BLOCKS;
const BYTES: u64 = 4 * THREADS as u64;

struct Machine {
    cores: usize,
    has_room: bool,
}

impl Host for Machine {
    fn threads(&self) -> usize {
        self.cores
    }

    fn has_room(&self, _: usize) -> bool {
        self.has_room
    }
}

fn number(k: &mut Test) -> Value {
    let (t, block) = (k.thread(), k.block_index());
    let first = k.alu_with(Alu::Mul, block, 64);
    k.add(first, t)
}

fn classes(outcome: &Outcome) -> Vec<Class> {
    outcome.diagnostics.iter().map(|report| report.class).collect()
}

/// Each thread writes a word, and counts in a bin. One of them writes the word of `victim` instead.
fn scatter(victim: u32) -> Program {
    let mut k = Test::new();
    let (out, bins) = (k.buffer("out", &[]), k.buffer("bins", &[]));
    let (i, victim) = (number(&mut k), k.i32(victim));
    let is_odd_one = k.alu_with(Alu::Eq, i, (THREADS - 100).into());
    let (index, bin) = (k.select(is_odd_one, victim, i), k.alu_with(Alu::RemU, i, 7));
    k.write(out, index, i);
    k.update(AtomicOp::Update(Alu::Add), RELAXED, bins, bin, &[i]);
    Program::new(k.finish().0).unwrap()
}

#[test]
fn more_cores_give_the_same_reports_and_results() {
    let cases = [
        (THREADS - 100, None),
        (5, Some(Class::Race)),
        (THREADS / 2, Some(Class::Race)),
        (THREADS, Some(Class::Bounds)),
    ];
    for (victim, class) in cases {
        let program = scatter(victim);
        let [one, four] = [1, 4].map(|cores| {
            let mut context = Context::new();
            let buffers = [(); 2].map(|()| context.memory.allocate(BYTES).unwrap());
            let launch = Launch::new([BLOCKS, 1, 1], [64, 1, 1], bytemuck::bytes_of(&buffers));
            let outcome = program.launch(
                &mut context,
                &Launch { host: &Machine { cores, has_room: true }, ..launch },
            );
            assert_eq!(classes(&outcome), class.as_slice());
            (
                outcome.diagnostics,
                buffers
                    .map(|address| context.memory.read(address, BYTES as usize).unwrap().to_vec()),
            )
        });
        assert!(one == four, "{:?}\n{:?}", one.0, four.0);
        assert_eq!(one.1[1][..4], (0..THREADS).step_by(7).sum::<u32>().to_le_bytes());
    }
}

#[test]
fn to_run_out_of_memory_is_an_error() {
    let mut k = Test::new();
    let (out, i) = (k.buffer("out", &[]), number(&mut k));
    // A word of each line, so that the records soon add up.
    let index = k.alu_with(Alu::Mul, i, 32);
    k.write(out, index, i);
    let mut context = Context::new();
    let address = context.memory.allocate(128 << 20).unwrap();
    let launch = Launch::new([1 << 14, 1, 1], [64, 1, 1], bytemuck::bytes_of(&address));
    let launch = Launch { host: &Machine { cores: 1, has_room: false }, ..launch };
    let outcome = Program::new(k.finish().0).unwrap().launch(&mut context, &launch);
    assert_eq!(classes(&outcome), [Class::Memory]);
}

/// Each thread branches on a word of one buffer.
fn reader() -> Program {
    let mut k = Test::new();
    let (words, t) = (k.buffer("words", &[]), k.thread());
    let word = k.read(words, t);
    k.only(word, Alu::Eq, 9, |k| k.write(words, t, t));
    Program::new(k.finish().0).unwrap()
}

#[test]
fn a_buffer_may_start_unwritten() {
    let (program, mut context) = (reader(), Context::new());
    let address = context.memory.allocate_unwritten(64).unwrap();
    context.memory.write(address, &[0; 32]).unwrap();
    for (threads, class) in [(8, None), (9, Some(Class::Uninit))] {
        let launch = Launch::new([1; 3], [threads, 1, 1], bytemuck::bytes_of(&address));
        assert_eq!(classes(&program.launch(&mut context, &launch)), class.as_slice());
    }
}

#[test]
fn a_view_has_its_own_bounds() {
    let (program, mut context) = (reader(), Context::new());
    let address = context.memory.allocate(256).unwrap() + 16;
    for (threads, class) in [(8, None), (9, Some(Class::Bounds))] {
        let launch = Launch::new([1; 3], [threads, 1, 1], bytemuck::bytes_of(&address));
        let launch = Launch { views: &[(0, 32)], ..launch };
        assert_eq!(classes(&program.launch(&mut context, &launch)), class.as_slice());
    }
}
