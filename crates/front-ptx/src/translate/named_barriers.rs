//! Barriers for part of a block, which the IR lacks. Each is a word of shared memory, with the
//! warps that have arrived in its low byte and the number of its phase above.

use super::Translator;
use super::scratch::Scratch;
use super::special::thread_number;
use crate::syntax::{Instruction, Operand};
use warpsmith_ir::{Access, Alu, Kernel, Op, Order, Scope, Space, Type, Value, WarpOp};
use warpsmith_opt::rewrite;

const COUNT: u32 = 16;
pub const WORDS: Scratch = Scratch { name: "<named barriers>", bytes: 4 * COUNT };
const ARRIVED: u64 = 0xff;

/// The barriers that some `bar.arrive` names, as a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Arrivals(u16);

impl Arrivals {
    /// Barrier 0 is taken to be left to `__syncthreads`.
    pub const UNKNOWN: Self = Self(!1);

    pub fn of(instruction: &Instruction) -> Self {
        match instruction.operands.first() {
            _ if !instruction.opcode.contains(".arrive") => Self(0),
            Some(Operand::Number(id)) if let Some(id) = id.integer() => Self(bit(id as u64)),
            _ => Self::UNKNOWN,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.0 |= more.0;
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, id: u64) -> bool {
        self.0 & bit(id) != 0
    }
}

fn bit(id: u64) -> u16 {
    1 << (id % u64::from(COUNT))
}

fn access(order: Order) -> Access {
    Access::new(Space::Shared, 4).ordered(order, Scope::Block)
}

impl Translator<'_, '_> {
    /// One lane arrives for its warp at barrier `id`, which opens for this many threads.
    pub(super) fn arrive(&mut self, id: Value, threads: Value, waits: bool) {
        let words = self.unit.scratch(WORDS);
        let b = &mut self.b;
        let start = b.value(Op::SymbolAddress(words), &[], Type::I32);
        let id = b.with(Alu::And, id, (COUNT - 1).into());
        let offset = b.with(Alu::Shl, id, 2);
        let address = b.op(Alu::Add, [start, offset]);
        let (warps, all) = (b.with(Alu::ShrU, threads, 5), b.i32(u32::MAX));
        b.emit(Op::Warp(WarpOp::ExpectLanes), &[all], &[]);
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);

        let active = b.active_lanes();
        let lanes = [b.op(Alu::TrailingZeros, [active]), b.lane()];
        let is_leader = b.op(Alu::Eq, lanes);
        b.begin_if(is_leader, &[]);
        let old = b.update_by_swapping(access(Order::Release), address, Type::I32, |b, old| {
            let next = b.with(Alu::Add, old, 1);
            let arrived = b.with(Alu::And, next, ARRIVED);
            let is_last = b.op(Alu::LeU, [warps, arrived]);
            let full = b.with(Alu::Or, old, ARRIVED);
            let next_phase = b.with(Alu::Add, full, 1);
            b.select(is_last, next_phase, next)
        });
        if waits {
            let (label, _) = b.begin_loop(&[], &[]);
            let now = b.load(Type::I32, access(Order::Acquire), address);
            let changed = b.op(Alu::Xor, [now, old]);
            let changed_phase = b.with(Alu::And, changed, 0xffff_ffff ^ ARRIVED);
            let is_open = b.with(Alu::Ne, changed_phase, 0);
            b.when(is_open, |b| b.break_to(label, &[]));
            b.continue_to(label, &[]);
            b.end();
        }
        b.end();
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    }
}

/// Has the kernel start by clearing its barriers, if it has any.
pub fn clear_at_start(kernel: &mut Kernel) {
    let mut words = WORDS.find_in(kernel);
    if words.is_none() {
        return;
    }
    rewrite(&mut kernel.body, |b, _| {
        let start = b.value(Op::SymbolAddress(words.take()?), &[], Type::I32);
        let (thread, zero) = (thread_number(b), b.i32(0));
        let is_first = b.alu_with(Alu::Eq, thread, 0);
        b.when(is_first, |b| {
            for id in 0..COUNT {
                let address = b.alu_with(Alu::Add, start, (4 * id).into());
                b.store(Access::new(Space::Shared, 4), address, zero);
            }
        });
        b.emit(Op::Barrier, &[], &[]);
        None
    });
}
