//! Kernels of any size, each of which strains the compiler in one way.

use warpsmith::Kernel;
use warpsmith::builder::{
    Slice, SliceMut, Val, Var, block, for_each, global_index, if_then, shuffle_xor, sync_threads,
    thread_idx,
};

/// What a kernel's parts work with. Each thread stores its `sum` at the end.
#[derive(Clone, Copy)]
pub struct Thread {
    index: Val<usize>,
    turns: Val<usize>,
    input: Slice<f32>,
    output: SliceMut<f32>,
    sum: Var<f32>,
}

/// Writes this many parts.
pub type Shape = fn(Thread, usize);

pub const SHAPES: [(&str, Shape); 11] = [
    ("mixed", mixed),
    ("arithmetic", arithmetic),
    ("accesses", accesses),
    ("branches", branches),
    ("exits", exits),
    ("loops", loops),
    ("barriers", barriers),
    ("live values", live_values),
    ("carried values", carried_values),
    ("nested branches", nested_branches),
    ("nested loops", nested_loops),
];

/// The kernel takes a number of turns, an input and an output.
pub fn kernel_of(shape: Shape, parts: usize) -> warpsmith::Result<Kernel> {
    Kernel::new("parts", |signature| {
        let turns = signature.value("turns");
        let (input, output) = (signature.slice("input"), signature.slice_mut("output"));
        let index = global_index();
        let thread = Thread { index, turns, input, output, sum: Var::new(input.at(index)) };
        shape(thread, parts);
        output.set(index, thread.sum.get());
    })
}

impl Thread {
    fn read(self, offset: impl Into<Val<usize>>) -> Val<f32> {
        self.input.at(self.index + offset.into())
    }

    fn add(self, value: Val<f32>) {
        self.sum.set(self.sum.get() * 0.5 + value);
    }

    fn exceeds(self, part: usize) -> Val<bool> {
        self.sum.get().gt(part as f32)
    }

    fn repeat(self, body: impl FnOnce(Val<usize>)) {
        for_each(Val::new(0)..self.turns, body);
    }
}

fn mixed(it: Thread, parts: usize) {
    for part in 0..parts {
        it.repeat(|turn| it.add(it.read(turn * part)));
        if_then(it.exceeds(part), || it.output.set(it.index + part, it.sum.get().sqrt()));
        it.sum.set(shuffle_xor::<f32>(it.sum.get(), 1));
        sync_threads();
    }
}

fn arithmetic(it: Thread, parts: usize) {
    (0..10 * parts).for_each(|step| it.add(Val::new(step as f32)));
}

fn accesses(it: Thread, parts: usize) {
    for part in 0..parts {
        it.add(it.read(part));
        it.output.set(it.index + 64 * (part % 1000), it.sum.get());
    }
}

fn branches(it: Thread, parts: usize) {
    (0..parts).for_each(|part| if_then(it.exceeds(part), || it.add(it.read(part))));
}

fn exits(it: Thread, parts: usize) {
    block(|end| {
        for part in 0..parts {
            it.add(shuffle_xor::<f32>(it.read(part), 1));
            end.leave_if(it.exceeds(part));
        }
    });
}

fn loops(it: Thread, parts: usize) {
    (0..parts).for_each(|part| it.repeat(|turn| it.add(it.read(turn * part))));
}

fn barriers(it: Thread, parts: usize) {
    let (tile, own) = (SliceMut::<f32>::shared(64), thread_idx().x().cast::<usize>());
    for part in 0..parts {
        tile.set(own, it.sum.get());
        sync_threads();
        it.add(tile.at(own ^ (part % 64)));
        sync_threads();
    }
}

fn live_values(it: Thread, parts: usize) {
    let values: Vec<_> = (0..parts).map(|part| it.read(part)).collect();
    values.iter().for_each(|&value| it.add(value));
    values.iter().rev().for_each(|&value| it.add(value));
}

/// A delay line, along which what is known of one value reaches the next only a turn later.
fn carried_values(it: Thread, parts: usize) {
    let line: Vec<_> = (0..parts).map(|_| Var::<f32>::new(0.0)).collect();
    it.repeat(|turn| {
        line.windows(2).for_each(|pair| pair[0].set(pair[1].get() + 1.0));
        line[parts - 1].set(it.read(turn));
    });
    it.add(line[0].get());
}

/// Ten parts make one level, since nesting has a limit.
fn nested_branches(it: Thread, parts: usize) {
    if parts >= 10 {
        it.add(it.read(parts));
        if_then(it.exceeds(parts), || nested_branches(it, parts - 10));
        it.add(shuffle_xor::<f32>(it.sum.get(), 1));
    }
}

fn nested_loops(it: Thread, parts: usize) {
    if parts >= 10 {
        it.repeat(|turn| {
            it.add(it.read(turn * parts));
            nested_loops(it, parts - 10);
            sync_threads();
        });
    }
}
