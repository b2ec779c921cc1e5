//! Waiting. The gangs of a block share one processor, and take turns in a ring: one that cannot go
//! on yields to the next.

use crate::gangs::Gangs;
use crate::hosted::call;
use crate::task::{Field, Supplied};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Class, Function, Kernel, Label, LaneOp, Message, Op, Purpose,
    Space, Type, Value,
};
use warpsmith_lower::turns::{now_and_then, start_each_turn};
use warpsmith_opt::analysis::{Incoming, takes_lock, waiting_loops, waits_for_others};
use warpsmith_opt::edit;

const TURNS_BETWEEN_YIELDS: u64 = 64;
/// After this many tries at a lock, we take it that a lane of the same warp holds it.
const MAX_LOCK_TURNS: u64 = 1 << 24;
/// The longest wait in a callee. It may be for another processor, so it is some seconds.
const MAX_WAIT_TURNS: u64 = 1 << 31;

/// The words that a block's gangs keep together.
pub struct Counters {
    pub address: Value,
    pub gangs: u32,
}

#[derive(Clone, Copy)]
enum Counter {
    /// Gangs at the barrier.
    Arrived,
    /// Gangs that have finished the block, and so count as arrived.
    Finished,
    BarriersPassed,
    BlocksDone,
}

impl Counters {
    pub const BYTES: u32 = 64;

    pub fn reset(&self, b: &mut Builder) {
        let zero = b.i32(0);
        for counter in
            [Counter::Arrived, Counter::Finished, Counter::BarriersPassed, Counter::BlocksDone]
        {
            self.set(b, counter, zero);
        }
    }

    pub fn barrier(&self, b: &mut Builder) {
        let passed = self.get(b, Counter::BarriersPassed);
        self.count_up(b, Counter::Arrived);
        self.open_barrier_if_full(b);
        self.wait_for_change(b, Counter::BarriersPassed, passed);
    }

    /// Waits for the whole block, since the next one uses the same shared memory.
    pub fn finish_block(&self, b: &mut Builder) {
        let done = self.get(b, Counter::BlocksDone);
        let finished = self.count_up(b, Counter::Finished);
        self.open_barrier_if_full(b);
        self.once_all(b, finished, Counter::Finished, Counter::BlocksDone);
        self.wait_for_change(b, Counter::BlocksDone, done);
    }

    fn open_barrier_if_full(&self, b: &mut Builder) {
        let (arrived, finished) = (self.get(b, Counter::Arrived), self.get(b, Counter::Finished));
        let present = b.add(arrived, finished);
        self.once_all(b, present, Counter::Arrived, Counter::BarriersPassed);
    }

    fn once_all(&self, b: &mut Builder, count: Value, clear: Counter, advance: Counter) {
        let is_all = b.alu_with(Alu::Eq, count, self.gangs.into());
        b.when(is_all, |b| {
            let zero = b.i32(0);
            self.set(b, clear, zero);
            self.count_up(b, advance);
        });
    }

    fn wait_for_change(&self, b: &mut Builder, counter: Counter, before: Value) {
        let (label, _) = b.begin_loop(&[], &[]);
        b.emit(Op::Lanes(LaneOp::Yield), &[], &[]);
        let now = self.get(b, counter);
        let changed = b.alu(Alu::Ne, &[now, before]);
        b.when(changed, |b| b.break_to(label, &[]));
        b.end();
    }

    /// The operands are uniform, so this counts once for the gang.
    fn count_up(&self, b: &mut Builder, counter: Counter) -> Value {
        let before = self.get(b, counter);
        let after = b.alu_with(Alu::Add, before, 1);
        self.set(b, counter, after);
        after
    }

    fn get(&self, b: &mut Builder, counter: Counter) -> Value {
        let address = b.alu_with(Alu::Add, self.address, 4 * counter as u64);
        b.load(Type::I32, Access::new(Space::Global, 4), address)
    }

    fn set(&self, b: &mut Builder, counter: Counter, value: Value) {
        let address = b.alu_with(Alu::Add, self.address, 4 * counter as u64);
        b.store(Access::new(Space::Global, 4), address, value);
    }
}

/// What a loop does now and then while it waits.
#[derive(Clone, Copy)]
struct Pause {
    yields: bool,
    /// The most turns that it may take, and the fault.
    limit: Option<(u64, Message)>,
    /// Set if it lets the host run other blocks.
    supplied: Option<Supplied>,
    /// Set if it does nothing but wait, so that the host can tell when all blocks do so for good.
    idle_fault: Option<Message>,
}

/// Lets other gangs run now and then while one waits, and reports a lock that never comes free. Hosted code
/// lets other blocks run too, and this says whether it does.
///
/// A callee cannot yield, so there a wait that goes on for too long is a fault.
pub fn yield_in_waiting_loops(kernel: &mut Kernel, gangs: &Gangs, is_hosted: bool) -> bool {
    let stuck_lock = kernel.message_for(Purpose::StuckLock).filter(|_| gangs.lanes > 1);
    let stuck_wait = kernel.message_for(Purpose::StuckWait);
    let pauses =
        is_hosted && kernel.functions().any(|function| !waits_for_others(function).is_empty());
    let supplied = pauses.then(|| Supplied::of(kernel));
    for function in kernel.functions_mut() {
        let loops = waiting_loops(function);
        if loops.is_empty() {
            continue;
        }
        let (incoming, true_waits) = (Incoming::of(function), waits_for_others(function));
        let yields = gangs.fibers() > 1 && !function.is_callee();
        let plan = |label: Label| {
            // The cold loop is that of lanes which have parted, and can wait for each other.
            let is_lock =
                takes_lock(function, label) && !function[function[label].op.regions()[0]].cold;
            let limit = match (stuck_lock, stuck_wait) {
                (Some(message), _) if is_lock => Some((MAX_LOCK_TURNS, message)),
                (_, Some(message)) if function.is_callee() => Some((MAX_WAIT_TURNS, message)),
                _ => None,
            };
            let supplied = supplied.filter(|_| true_waits.contains(&label));
            (
                label,
                Pause {
                    yields,
                    limit,
                    supplied,
                    idle_fault: stuck_wait.filter(|_| only_waits(function, label)),
                },
            )
        };
        for (label, pause) in loops.into_iter().map(plan).collect::<Vec<_>>() {
            let continues = incoming.continues(function[label].op.regions()[0]);
            let now_and_then = |b: &mut Builder, turn| {
                now_and_then(b, turn, TURNS_BETWEEN_YIELDS, |b| pause.emit(b, turn))
            };
            edit(function, |b| start_each_turn(b, label, continues, now_and_then));
        }
    }
    pauses
}

fn only_waits(function: &Function, label: Label) -> bool {
    !function.any(function[label].op.regions()[0], &mut |inst| match inst.op {
        Op::Atomic(AtomicOp::Update(Alu::Add | Alu::Or), _) => {
            function.bits(inst.args[2]) != Some(0)
        }
        Op::Atomic(..) => function.bits(inst.args[2]).is_none(),
        Op::Store(access) => access.space != Space::Private,
        op => matches!(op, Op::Barrier | Op::Call(_) | Op::Lanes(LaneOp::Call) | Op::Print(_)),
    })
}

impl Pause {
    fn emit(self, b: &mut Builder, turn: Value) {
        if self.yields {
            b.emit(Op::Lanes(LaneOp::Yield), &[], &[]);
        }
        if let Some((most, message)) = self.limit {
            let has_hope = b.alu_with(Alu::LtU, turn, most);
            b.emit(Op::Check(Class::Hang, message), &[has_hope], &[]);
        }
        let Some(supplied) = self.supplied else { return };
        let Some(message) = self.idle_fault else {
            self.call_host(b, supplied, false);
            return;
        };
        // To have begun a new wait is progress.
        let is_new = b.alu_with(Alu::Eq, turn, TURNS_BETWEEN_YIELDS);
        let verdict = b.choose(
            is_new,
            Type::I32,
            |b| self.call_host(b, supplied, false),
            |b| self.call_host(b, supplied, true),
        );
        let has_hope = b.alu_with(Alu::Eq, verdict, 0);
        b.emit(Op::Check(Class::Hang, message), &[has_hope], &[]);
    }

    /// The host also hears how many barriers the block has passed.
    fn call_host(self, b: &mut Builder, supplied: Supplied, is_idle: bool) -> Value {
        let counters = Counters { address: b.kernel_param(supplied.scratch, Type::I64), gangs: 0 };
        let passed = if self.yields { counters.get(b, Counter::BarriersPassed) } else { b.i32(0) };
        let is_idle = b.i32(is_idle.into());
        call(b, supplied, Field::Pause, &[is_idle, passed], &[Type::I32])[0]
    }
}
