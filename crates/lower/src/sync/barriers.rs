//! Named barriers. One for part of a block is a word of shared memory, with the warps that have
//! arrived in its low byte and the number of its phase above.

use super::scratch::{add_scratch, has_room};
use crate::atomics::update_by_swapping;
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, AtomicOp, BarrierOp, Builder, Class, Diagnostic, InstData, Kernel, MemberOp,
    MessageData, Op, Order, Scope, Space, Span, Symbol, Type, Value, Values, WarpOp,
};
use warpsmith_opt::{edit, rewrite};

const COUNT: u32 = 16;
const WORDS_BYTES: u32 = 4 * COUNT;
const ARRIVED: u64 = 0xff;

const NO_ROOM: &str = "this barrier needs shared memory of its own, which is not supported where \
    that is full or is addressed by bare numbers";
const PARTIAL_COUNT: &str = "`bar.red` for only part of a block is not supported";

pub fn lower_named_barriers(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    let Some(arrivals) = arrivals(kernel) else { return Ok(()) };
    let mut state = State { arrivals, words: None, tally: None, refusal: None };
    kernel.edit_functions(|function, kernel| {
        let mut lowering = Lowering { kernel, state };
        rewrite(function, |b, inst| lowering.instruction(b, inst));
        state = lowering.state;
    });
    if let Some(words) = state.words {
        edit(&mut kernel.body, |b| b.prepend(b.body, |b| clear_words(b, words)));
    }
    match state.refusal {
        Some((why, span)) => {
            Err(Diagnostic::error(Class::Unsupported, why).at(kernel.locate(span)))
        }
        None => Ok(()),
    }
}

fn bit(number: u64) -> u16 {
    1 << (number % u64::from(COUNT))
}

/// A bit for each barrier at which a warp may only arrive, if the kernel has any named barrier.
fn arrivals(kernel: &Kernel) -> Option<u16> {
    let mut found = None;
    for function in kernel.functions() {
        function.walk(function.body, &mut |_, inst| {
            let Op::NamedBarrier(op) = inst.op else { return };
            let arrivals = found.get_or_insert(0);
            if op == BarrierOp::Arrive {
                // A number that is not known is taken to leave barrier 0 to `__syncthreads`.
                *arrivals |= function.bits(inst.args[0]).map_or(!1, bit);
            }
        });
    }
    found
}

struct Lowering<'a> {
    kernel: &'a mut Kernel,
    state: State,
}

/// What all the functions share.
#[derive(Clone, Copy)]
struct State {
    arrivals: u16,
    words: Option<Symbol>,
    tally: Option<Symbol>,
    refusal: Option<(&'static str, Span)>,
}

impl Lowering<'_> {
    fn instruction(&mut self, b: &mut Builder, inst: &InstData) -> Option<Values> {
        match (inst.op, &*inst.args) {
            (Op::Barrier, _) => {
                let number = b.i32(0);
                self.wait_for_block(b, number);
            }
            (Op::NamedBarrier(BarrierOp::Count), &[vote, _, ref threads @ ..]) => {
                return Some(smallvec![self.count_votes(b, vote, threads.first().copied())]);
            }
            (Op::NamedBarrier(_), &[number]) => {
                // Its lanes may come by different instructions, which a device that cannot pair them must notice.
                sync_warp(b);
                self.wait_for_block(b, number);
            }
            (Op::NamedBarrier(op), &[number, threads]) => self.counted(b, op, number, threads),
            _ => return None,
        }
        Some(Values::new())
    }

    /// Other warps may only arrive at a barrier for the whole block, and then it must count them.
    fn wait_for_block(&mut self, b: &mut Builder, number: Value) {
        if b.bits(number).is_none_or(|number| self.state.arrivals & bit(number) == 0) {
            b.emit(Op::Barrier, &[], &[]);
            return;
        }
        let threads = b.block_threads(self.kernel.block);
        let past = b.alu_with(Alu::Add, threads, 31);
        let in_whole_warps = b.alu_with(Alu::And, past, !31);
        self.counted(b, BarrierOp::Wait, number, in_whole_warps);
    }

    fn counted(&mut self, b: &mut Builder, op: BarrierOp, number: Value, threads: Value) {
        // Each warp that arrives fills such a barrier by itself.
        if b.bits(threads) == Some(32) {
            return sync_warp(b);
        }
        let has_room = self.state.words.is_some() || has_room(self.kernel, WORDS_BYTES);
        if self.state.arrivals != 0 {
            if !has_room {
                return self.refuse(b, NO_ROOM);
            }
            return self.arrive(b, op, number, threads);
        }
        let is_whole = self.is_whole_block(b, threads);
        if !has_room || b.bits(is_whole) == Some(1) {
            self.require(b, is_whole, NO_ROOM);
            b.emit(Op::Barrier, &[], &[]);
            return;
        }
        b.begin_if(is_whole, &[]);
        b.emit(Op::Barrier, &[], &[]);
        b.begin_else();
        self.arrive(b, op, number, threads);
        b.end();
    }

    fn is_whole_block(&self, b: &mut Builder, threads: Value) -> Value {
        let all = b.block_threads(self.kernel.block);
        b.alu(Alu::LeU, &[all, threads])
    }

    fn refuse(&mut self, b: &Builder, why: &'static str) {
        self.state.refusal.get_or_insert((why, b.span));
    }

    /// Refuses the kernel if `holds` is known to be false, and otherwise leaves that to its launch.
    fn require(&mut self, b: &mut Builder, holds: Value, why: &'static str) {
        match b.bits(holds) {
            Some(0) => self.refuse(b, why),
            Some(_) => {}
            None => {
                let message = self.kernel.messages.push(MessageData::text(why));
                b.emit(Op::Check(Class::Barrier, message), &[holds], &[]);
            }
        }
    }

    /// One lane arrives for its warp.
    fn arrive(&mut self, b: &mut Builder, op: BarrierOp, number: Value, threads: Value) {
        let add_words = || add_scratch(self.kernel, "<named barriers>", WORDS_BYTES);
        let words = *self.state.words.get_or_insert_with(add_words);
        let start = b.value(Op::SymbolAddress(words), &[], Type::I32);
        let number = b.alu_with(Alu::And, number, (COUNT - 1).into());
        let offset = b.alu_with(Alu::Shl, number, 2);
        let address = b.add(start, offset);
        let warps = b.alu_with(Alu::ShrU, threads, 5);
        sync_warp(b);

        let active = b.active_lanes();
        let leader = b.alu(Alu::TrailingZeros, &[active]);
        let lane = b.lane();
        let is_leader = b.alu(Alu::Eq, &[leader, lane]);
        b.when(is_leader, |b| {
            let count = |b: &mut Builder, old| count_arrival(b, old, warps);
            let old = update_by_swapping(b, access(Order::Release), address, Type::I32, count);
            if op == BarrierOp::Wait {
                wait_for_next_phase(b, address, old);
            }
        });
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    }

    /// How many threads of the block pass true. Any may have ended, so none can be the leader.
    fn count_votes(&mut self, b: &mut Builder, vote: Value, threads: Option<Value>) -> Value {
        if let Some(threads) = threads {
            let is_whole = self.is_whole_block(b, threads);
            self.require(b, is_whole, PARTIAL_COUNT);
        }
        if self.kernel.has_fixed_shared_layout {
            self.refuse(b, NO_ROOM);
        }
        let tally =
            *self.state.tally.get_or_insert_with(|| add_scratch(self.kernel, "<barrier tally>", 4));
        let address = b.value(Op::SymbolAddress(tally), &[], Type::I32);
        let relaxed = access(Order::Relaxed);
        let [zero, one] = [0, 1].map(|number| b.i32(number));
        b.store(relaxed, address, zero);
        b.emit(Op::Barrier, &[], &[]);
        b.value(Op::Atomic(AtomicOp::Update(Alu::Add), relaxed), &[address, vote, one], Type::I32);
        b.emit(Op::Barrier, &[], &[]);
        let total = b.load(Type::I32, relaxed, address);
        b.emit(Op::Barrier, &[], &[]);
        total
    }
}

fn access(order: Order) -> Access {
    Access::new(Space::Shared, 4).ordered(order, Scope::Block)
}

fn sync_warp(b: &mut Builder) {
    let all = b.i32(u32::MAX);
    b.emit(Op::Warp(WarpOp::Members(MemberOp::Barrier)), &[all], &[]);
}

/// The last of the warps clears the count, and starts the next phase.
fn count_arrival(b: &mut Builder, word: Value, warps: Value) -> Value {
    let next = b.alu_with(Alu::Add, word, 1);
    let arrived = b.alu_with(Alu::And, next, ARRIVED);
    let is_last = b.alu(Alu::LeU, &[warps, arrived]);
    let full = b.alu_with(Alu::Or, word, ARRIVED);
    let next_phase = b.alu_with(Alu::Add, full, 1);
    b.select(is_last, next_phase, next)
}

fn wait_for_next_phase(b: &mut Builder, address: Value, old: Value) {
    let (label, _) = b.begin_loop(&[], &[]);
    let now = b.load(Type::I32, access(Order::Acquire), address);
    let changed = b.xor(now, old);
    let changed_phase = b.alu_with(Alu::And, changed, !ARRIVED);
    let is_open = b.alu_with(Alu::Ne, changed_phase, 0);
    b.when(is_open, |b| b.break_to(label, &[]));
    b.end();
}

fn clear_words(b: &mut Builder, words: Symbol) {
    let start = b.value(Op::SymbolAddress(words), &[], Type::I32);
    let thread = b.thread_number();
    let is_first = b.alu_with(Alu::Eq, thread, 0);
    b.when(is_first, |b| {
        let zero = b.i32(0);
        for number in 0..COUNT {
            let address = b.alu_with(Alu::Add, start, (4 * number).into());
            b.store(Access::new(Space::Shared, 4), address, zero);
        }
    });
    b.emit(Op::Barrier, &[], &[]);
}
