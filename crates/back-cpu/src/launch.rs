//! Wraps a thread's body in the loops over blocks and gangs.

use crate::barriers::Counters;
use crate::gangs::Gangs;
use crate::memory::{Layout, Memory};
use crate::task::{self, Field, Supplied};
use warpsmith_ir::limits::{MAX_BLOCK, MAX_GRID};
use warpsmith_ir::{
    Alu, Builder, Diagnostic, Inst, Kernel, Label, Op, Special, Type, Value, Values,
};
use warpsmith_opt::{edit, rewrite};

/// Gives how much of the scratch memory past the frames the kernel uses.
///
/// Afterwards the only special value is the lane's number, and all addresses are the host's.
pub fn run_blocks_in_gangs(
    kernel: &mut Kernel,
    gangs: &Gangs,
    private_bytes: u32,
) -> Result<usize, Diagnostic> {
    let layout = Layout::of(kernel, gangs, private_bytes)?;
    let block = kernel.block;
    let supplied = Supplied::of(kernel);
    let [task, data, fiber] =
        [supplied.task, supplied.scratch, supplied.fiber].map(|index| kernel.body.params()[index]);
    kernel.warp_width = gangs.lanes;
    let counters = (gangs.fibers() > 1).then_some(Counters { address: data, gangs: gangs.count });

    let (thread, memory) = edit(&mut kernel.body, |b| {
        let region = b.body;
        let body = std::mem::take(&mut b[region].insts);
        let task = Task::load(b, task, block);
        let lane = b.lane();
        let memory = Memory::new(b, &layout, supplied, task.dynamic_shared_bytes);
        if let Some(counters) = &counters {
            let is_first = b.alu_with(Alu::Eq, fiber, 0);
            b.when(is_first, |b| counters.reset(b));
        }
        let thread = for_each_block(b, &task, |b, block_idx| {
            let run =
                |b: &mut Builder, first| Thread::run(b, &body, task, gangs, block_idx, first, lane);
            let Some(counters) = &counters else { return for_each_gang(b, &task, gangs, run) };
            let fiber = b.alu_with(Alu::MinU, fiber, (gangs.count - 1).into());
            let first = b.alu_with(Alu::Mul, fiber, gangs.lanes.into());
            let thread = run(b, first);
            counters.finish_block(b);
            thread
        });
        (thread, memory)
    });

    rewrite(&mut kernel.body, |b, inst| match inst.op {
        Op::Special(special) => thread.special(special).map(|value| Values::from_slice(&[value])),
        Op::Return | Op::Exit if b.region() != b.body => {
            b.break_to(thread.end, &[]);
            Some(Values::new())
        }
        Op::Barrier => {
            counters.iter().for_each(|counters| counters.barrier(b));
            Some(Values::new())
        }
        _ => memory.lower(b, inst),
    });
    place_memory_of_callees(kernel, &layout, supplied);
    Ok(layout.bytes)
}

fn place_memory_of_callees(kernel: &mut Kernel, layout: &Layout, supplied: Supplied) {
    let find_memory = |b: &mut Builder| {
        let task = b.kernel_param(supplied.task, Type::I64);
        let task = Task::load(b, task, None);
        Memory::new(b, layout, supplied, task.dynamic_shared_bytes)
    };
    for function in kernel.callees.values_mut() {
        let memory = edit(function, |b| b.prepend(b.body, find_memory));
        rewrite(function, |b, inst| memory.lower(b, inst));
    }
}

#[derive(Clone, Copy)]
struct Task {
    first_block: Value,
    end_block: Value,
    grid: [Value; 3],
    block: [Value; 3],
    dynamic_shared_bytes: Value,
}

impl Task {
    fn load(b: &mut Builder, task: Value, block: Option<[u32; 3]>) -> Self {
        let field = |b: &mut Builder, ty: Type, field: Field| task::read(b, task, field, 0, ty);
        let sizes = |b: &mut Builder, field: Field, limits: [u32; 3]| {
            [0, 1, 2].map(|axis| {
                let size = task::read(b, task, field, axis as u64, Type::I32);
                at_most(b, size, limits[axis])
            })
        };
        // Loads are replaced when addresses are lowered, so no special value may be a bare load.
        let shared_bytes = field(b, Type::I32, Field::DynamicSharedBytes);
        Self {
            first_block: field(b, Type::I64, Field::FirstBlock),
            end_block: field(b, Type::I64, Field::EndBlock),
            grid: sizes(b, Field::Grid, MAX_GRID),
            block: match block {
                Some(block) => block.map(|size| b.i32(size)),
                None => sizes(b, Field::Block, MAX_BLOCK),
            },
            dynamic_shared_bytes: at_most(b, shared_bytes, i32::MAX as u32),
        }
    }
}

/// Changes nothing, but tells the range analysis what the launch's limits promise.
fn at_most(b: &mut Builder, value: Value, limit: u32) -> Value {
    b.alu_with(Alu::And, value, (u32::MAX >> limit.leading_zeros()).into())
}

/// The place of the `number`th item in a box of this size, with x fastest.
fn coordinates(b: &mut Builder, number: Value, [width, height]: [Value; 2]) -> [Value; 3] {
    let row = b.alu(Alu::DivU, &[number, width]);
    [
        b.alu(Alu::RemU, &[number, width]),
        b.alu(Alu::RemU, &[row, height]),
        b.alu(Alu::DivU, &[row, height]),
    ]
}

fn for_each_block<T>(
    b: &mut Builder,
    task: &Task,
    body: impl FnOnce(&mut Builder, [Value; 3]) -> T,
) -> T {
    let size = [0, 1].map(|axis| b.resize(task.grid[axis], Type::I64, false));
    let [x, y, z] = coordinates(b, task.first_block, size).map(|at| b.resize(at, Type::I32, false));
    let count = b.sub(task.end_block, task.first_block);
    let (label, params) = b.begin_loop(&[x, y, z, count], &[]);
    let block_idx = [0, 1, 2].map(|axis| at_most(b, params[axis], MAX_GRID[axis]));
    let result = body(b, block_idx);

    let left = b.alu_with(Alu::Sub, params[3], 1);
    let is_done = b.alu_with(Alu::Eq, left, 0);
    b.when(is_done, |b| b.break_to(label, &[]));
    let (zero, mut carry) = (b.i32(0), b.i32(1));
    let [x, y, z] = [0, 1, 2].map(|axis| {
        let next = b.add(params[axis], carry);
        let wraps = b.alu(Alu::Eq, &[next, task.grid[axis]]);
        carry = b.resize(wraps, Type::I32, false);
        b.select(wraps, zero, next)
    });
    b.continue_to(label, &[x, y, z, left]);
    b.end();
    result
}

/// `body` gets the number of the gang's first lane, with the lanes of earlier gangs all counted.
fn for_each_gang<T>(
    b: &mut Builder,
    task: &Task,
    gangs: &Gangs,
    body: impl FnOnce(&mut Builder, Value) -> T,
) -> T {
    let zero = b.i32(0);
    if gangs.count == 1 {
        return body(b, zero);
    }
    let lanes = match gangs.per_row {
        Some(_) => b.i32(gangs.count * gangs.lanes),
        None => thread_count(b, task),
    };
    let (label, first) = b.begin_loop(&[zero], &[]);
    let is_done = b.alu(Alu::LeU, &[lanes, first[0]]);
    b.when(is_done, |b| b.break_to(label, &[]));
    let result = body(b, first[0]);
    let next = b.alu_with(Alu::Add, first[0], gangs.lanes.into());
    b.continue_to(label, &[next]);
    b.end();
    result
}

fn thread_count(b: &mut Builder, task: &Task) -> Value {
    let plane = b.mul(task.block[0], task.block[1]);
    b.mul(plane, task.block[2])
}

struct Thread {
    task: Task,
    thread_idx: [Value; 3],
    block_idx: [Value; 3],
    /// Where a thread that ends goes.
    end: Label,
}

impl Thread {
    fn run(
        b: &mut Builder,
        body: &[Inst],
        task: Task,
        gangs: &Gangs,
        block_idx: [Value; 3],
        first: Value,
        lane: Value,
    ) -> Self {
        let end = b.begin_block(&[]);
        let number = |b: &mut Builder, first: Value, limit: Value| {
            let number = b.add(first, lane);
            let is_spare = b.alu(Alu::LeU, &[limit, number]);
            b.when(is_spare, |b| b.break_to(end, &[]));
            number
        };
        let thread_idx = match gangs.per_row {
            Some(per_row) => {
                let size = [b.i32(per_row * gangs.lanes), task.block[1]];
                let [along, y, z] = coordinates(b, first, size);
                [number(b, along, task.block[0]), y, z]
            }
            None => {
                let threads = thread_count(b, &task);
                let number = number(b, first, threads);
                coordinates(b, number, [task.block[0], task.block[1]])
            }
        };
        body.iter().for_each(|&inst| b.append(inst));
        b.end();
        Self { task, thread_idx, block_idx, end }
    }

    fn special(&self, special: Special) -> Option<Value> {
        Some(match special {
            Special::ThreadIdx(axis) => self.thread_idx[axis as usize],
            Special::BlockIdx(axis) => self.block_idx[axis as usize],
            Special::BlockDim(axis) => self.task.block[axis as usize],
            Special::GridDim(axis) => self.task.grid[axis as usize],
            Special::DynamicSharedBytes => self.task.dynamic_shared_bytes,
            _ => return None,
        })
    }
}
