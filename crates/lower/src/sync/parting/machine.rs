//! The copy of a kernel in which each lane has a program counter.

use super::plan::{End, Pc, Plan, Segment, is_barrier, is_free};
use warpsmith_ir::{
    Access, Alu, Builder, Class, Function, Inst, InstData, Label, Local, MemberOp, Message, Op,
    Order, Scope, Slot, SlotData, Space, Type, Value, Values, WarpOp,
};
use warpsmith_opt::passes::copy::{Copier, Own, Source};

/// What a lane waits for. The exchanges among members follow these, and then the barriers.
const NOTHING: u32 = 0;
/// It polls, and lets the others go first.
const TURN: u32 = 1;
const WARP: u32 = 2;
const FIRST_EXCHANGE: u32 = 3;

/// After some seconds of polls by every lane, the wait is taken to be for good.
const MAX_POLLS: u64 = 1 << 26;
const CELL_BYTES: u32 = 8;

/// An operation among members, and the type in which its operand travels.
type Exchange = (MemberOp, Type);

pub struct Machine<'a> {
    pub plan: &'a Plan,
    /// The values that outlive their segments. They are in memory, so that the first copy pays nothing for them.
    cells: Slot,
    pub pc: Local,
    wait: Local,
    polls: Local,
    /// The mask, the selector and the limits of an exchange, its operand and then its result, and its second result.
    controls: [Local; 3],
    value: Local,
    flag: Local,
    exchanges: Vec<Exchange>,
    barriers: Vec<Op>,
}

fn exchange_of(function: &Function, inst: &InstData) -> Option<Exchange> {
    let Op::Warp(WarpOp::Members(op)) = inst.op else { return None };
    let ty = inst.args.get(1).map_or(Type::BOOL, |&operand| function.ty(operand));
    let is_shuffle = matches!(op, MemberOp::Shuffle(_));
    Some((op, if is_shuffle && ty.bits() <= 32 { Type::I32 } else { ty.as_int() }))
}

fn widen(b: &mut Builder, value: Value, to: Type) -> Value {
    let bits = b.as_int(value);
    b.resize(bits, to, false)
}

fn narrow(b: &mut Builder, bits: Value, to: Type) -> Value {
    if to.is_bool() {
        return b.alu_with(Alu::Ne, bits, 0);
    }
    let bits = b.resize(bits, to.as_int(), false);
    b.bitcast(bits, to)
}

fn set_number(b: &mut Builder, local: Local, number: u32) {
    let number = b.i32(number);
    b.set(local, number);
}

fn warp(b: &mut Builder, op: WarpOp, operand: Value) -> Value {
    let ty = b.ty(operand);
    b.value(Op::Warp(op), &[operand], ty)
}

impl<'a> Machine<'a> {
    pub fn new(b: &mut Builder, plan: &'a Plan) -> Self {
        let (mut exchanges, mut barriers) = (Vec::new(), Vec::new());
        b.walk(b.body, &mut |_, inst| {
            exchanges.extend(exchange_of(b, inst).filter(|it| !exchanges.contains(it)));
            barriers.extend(Some(inst.op).filter(|&op| is_barrier(op) && !barriers.contains(&op)));
        });
        let size = CELL_BYTES * plan.kept_count.max(1);
        Self {
            plan,
            cells: b.slots.push(SlotData {
                name: "<parted lanes>".into(),
                size,
                align: CELL_BYTES,
            }),
            pc: b.local(Type::I32),
            wait: b.local(Type::I32),
            polls: b.local(Type::I32),
            controls: [(); 3].map(|()| b.local(Type::I32)),
            value: b.local(Type::I64),
            flag: b.local(Type::BOOL),
            exchanges,
            barriers,
        }
    }

    /// The address of a kept value, how to reach it, and the type in which it is stored.
    fn cell(&self, b: &mut Builder, value: Value) -> Option<(Value, Access, Type)> {
        let (place, _) = self.plan.kept[value]?;
        let start = b.value(Op::SlotAddress(self.cells), &[], Type::I32);
        let ty = if b.ty(value).bits() == 64 { Type::I64 } else { Type::I32 };
        // The optimiser would take plain accesses out of memory.
        let access =
            Access::new(Space::Private, ty.bytes()).ordered(Order::Relaxed, Scope::Volatile);
        Some((b.alu_with(Alu::Add, start, (place * CELL_BYTES).into()), access, ty))
    }

    /// Stores each of `values` for whichever segments need its original.
    pub fn keep(&self, b: &mut Builder, originals: &[Value], values: &[Value]) {
        for (&original, &value) in originals.iter().zip(values) {
            if let Some((address, access, ty)) = self.cell(b, original) {
                let bits = widen(b, value, ty);
                b.store(access, address, bits);
            }
        }
    }

    /// Runs the lanes from their program counters to their ends.
    pub fn run(&self, b: &mut Builder, [deadlock, hang]: [Message; 2]) {
        for local in [self.wait, self.polls, self.value, self.flag].into_iter().chain(self.controls)
        {
            let ty = b.locals[local];
            let zero = b.constant(ty, 0);
            b.set(local, zero);
        }
        b.begin_loop(&[], &[]);
        b.mark_cold();
        let (pc, is_ready) = (b.get(self.pc), self.waits_for(b, NOTHING));
        let none = b.i32(Pc::MAX);
        let wanted = b.select(is_ready, pc, none);
        let lowest = warp(b, WarpOp::Reduce(Alu::MinU), wanted);
        let are_waiting = b.alu(Alu::Eq, &[lowest, none]);
        b.begin_if(are_waiting, &[]);
        self.end_waits(b, deadlock, hang);
        b.begin_else();
        let is_due = b.alu(Alu::Eq, &[wanted, lowest]);
        b.when(is_due, |b| self.dispatch(b, lowest, 0..self.plan.segments.len() as Pc));
        b.end();
        b.end();
    }

    fn first_barrier(&self) -> u32 {
        FIRST_EXCHANGE + self.exchanges.len() as u32
    }

    fn waits_for(&self, b: &mut Builder, what: u32) -> Value {
        let wait = b.get(self.wait);
        b.alu_with(Alu::Eq, wait, what.into())
    }

    fn end_waits(&self, b: &mut Builder, deadlock: Message, hang: Message) {
        let live = b.active_lanes();
        for (number, &exchange) in (FIRST_EXCHANGE..).zip(&self.exchanges) {
            let is_here = self.waits_for(b, number);
            b.when(is_here, |b| self.exchange(b, exchange, live));
        }
        for (number, &barrier) in (self.first_barrier()..).zip(&self.barriers) {
            let is_here = self.waits_for(b, number);
            let are_here = warp(b, WarpOp::All, is_here);
            b.when(are_here, |b| {
                b.emit(barrier, &[], &[]);
                set_number(b, self.wait, NOTHING);
            });
        }
        let (pc, is_gathering) = (b.get(self.pc), self.waits_for(b, WARP));
        let first = warp(b, WarpOp::Reduce(Alu::MinU), pc);
        let is_first = b.alu(Alu::Eq, &[pc, first]);
        let is_with_first = b.and(is_gathering, is_first);
        let are_together = warp(b, WarpOp::All, is_with_first);
        b.when(are_together, |b| set_number(b, self.wait, NOTHING));

        let is_polling = self.waits_for(b, TURN);
        b.when(is_polling, |b| {
            let polls = b.get(self.polls);
            let fewest = warp(b, WarpOp::Reduce(Alu::MinU), polls);
            let has_hope = b.alu_with(Alu::LtU, fewest, MAX_POLLS);
            b.emit(Op::Check(Class::Hang, hang), &[has_hope], &[]);
            let more = b.alu_with(Alu::Add, polls, 1);
            b.set(self.polls, more);
            set_number(b, self.wait, NOTHING);
        });
        let is_ready = self.waits_for(b, NOTHING);
        let is_any_ready = warp(b, WarpOp::Any, is_ready);
        b.emit(Op::Check(Class::Barrier, deadlock), &[is_any_ready], &[]);
    }

    /// The active lanes wait in this exchange. Those whose members have all come carry it out.
    fn exchange(&self, b: &mut Builder, (op, ty): Exchange, live: Value) {
        let [members, selector, limits] = self.controls.map(|local| b.get(local));
        let present = b.active_lanes();
        let alike =
            b.value(Op::Warp(WarpOp::Members(MemberOp::MatchAny)), &[present, members], Type::I32);
        let (needed, unlike) = (b.and(members, live), b.not(alike));
        let missing = b.and(needed, unlike);
        let is_complete = b.alu_with(Alu::Eq, missing, 0);
        b.when(is_complete, |b| {
            let bits = b.get(self.value);
            let operands = [members, narrow(b, bits, ty), selector, limits];
            let (count, types): (_, &[_]) = match op {
                MemberOp::Shuffle(_) => (4, &[ty, Type::BOOL]),
                MemberOp::Any | MemberOp::All | MemberOp::Unanimous => (2, &[Type::BOOL]),
                MemberOp::Ballot | MemberOp::Reduce(_) | MemberOp::MatchAny => (2, &[Type::I32]),
                MemberOp::MatchAll => (2, &[Type::I32, Type::BOOL]),
                MemberOp::Elect => (1, &[Type::I32, Type::BOOL]),
                MemberOp::Barrier => (1, &[]),
            };
            let results = b.results_of(Op::Warp(WarpOp::Members(op)), &operands[..count], types);
            for (&result, local) in results.iter().zip([self.value, self.flag]) {
                let bits = widen(b, result, b.locals[local]);
                b.set(local, bits);
            }
            set_number(b, self.wait, NOTHING);
        });
    }

    fn dispatch(&self, b: &mut Builder, pc: Value, range: std::ops::Range<Pc>) {
        if range.len() == 1 {
            return self.segment(b, range.start);
        }
        let middle = range.start.midpoint(range.end);
        let is_low = b.alu_with(Alu::LtU, pc, middle.into());
        b.begin_if(is_low, &[]);
        self.dispatch(b, pc, range.start..middle);
        b.begin_else();
        self.dispatch(b, pc, middle..range.end);
        b.end();
    }

    fn segment(&self, b: &mut Builder, pc: Pc) {
        let segment = &self.plan.segments[pc as usize];
        let mut source = Jumps { machine: self, exit: b.begin_block(&[]) };
        let mut copier = self.take_inputs(b, segment);
        if segment.ends_wait {
            set_number(b, self.polls, 0);
        }
        for &inst in &segment.insts {
            copier.copy(b, &mut source, &[inst]);
            let originals = b[inst].results.clone();
            let results = copier.values(b, &Own, &originals);
            self.keep(b, &originals, &results);
        }
        let operands = |b: &mut Builder, inst: Inst| copier.values(b, &Own, &b[inst].args.clone());
        match segment.end {
            End::Jumped => {}
            End::Next => set_number(b, self.pc, pc + 1),
            End::Branch { head, otherwise } => {
                let (condition, arms) =
                    (operands(b, head)[0], [pc + 1, otherwise].map(|pc| b.i32(pc)));
                let target = b.select(condition, arms[0], arms[1]);
                b.set(self.pc, target);
            }
            End::Enter(label) => {
                let (values, params) =
                    (operands(b, label), b[b[label].op.regions()[0]].params.clone());
                self.keep(b, &params, &values);
                set_number(b, self.pc, pc + 1);
            }
            End::Repeat { head, waits } => {
                set_number(b, self.pc, head);
                set_number(b, self.wait, if waits { TURN } else { NOTHING });
            }
            End::Meet(inst) => {
                let operands = operands(b, inst);
                self.begin_wait(b, inst, &operands);
                set_number(b, self.pc, pc + 1);
            }
        }
        b.end();
    }

    fn take_inputs(&self, b: &mut Builder, segment: &Segment) -> Copier {
        let mut copier = Copier::default();
        for &input in &segment.inputs {
            if let Some((address, access, ty)) = self.cell(b, input) {
                let bits = b.load(ty, access, address);
                let value = narrow(b, bits, b.ty(input));
                copier.bind(&[input], &[value]);
            } else if let Some(op) =
                b.source(input).filter(|_| is_free(b, input)).map(|source| source.op)
            {
                let ty = b.ty(input);
                copier.bind(&[input], &[b.value(op, &[], ty)]);
            }
        }
        let originals = segment.receives.map(|inst| b[inst].results.clone()).unwrap_or_default();
        for (&original, local) in originals.iter().zip([self.value, self.flag]) {
            let (bits, ty) = (b.get(local), b.ty(original));
            let result = if b.ty(bits) == ty { bits } else { narrow(b, bits, ty) };
            copier.bind(&[original], &[result]);
            self.keep(b, &[original], &[result]);
        }
        copier
    }

    fn begin_wait(&self, b: &mut Builder, inst: Inst, operands: &[Value]) {
        let Some(exchange) = exchange_of(b, &b[inst]) else {
            let index = self.barriers.iter().position(|&op| op == b[inst].op);
            return set_number(
                b,
                self.wait,
                index.map_or(WARP, |index| self.first_barrier() + index as u32),
            );
        };
        let [members, selector, limits] = self.controls;
        for (&operand, local) in operands.iter().zip([members, self.value, selector, limits]) {
            let bits = widen(b, operand, b.locals[local]);
            b.set(local, bits);
        }
        let index = self.exchanges.iter().position(|&other| other == exchange).unwrap_or(0);
        set_number(b, self.wait, FIRST_EXCHANGE + index as u32);
    }
}

/// Turns each jump out of a segment into a change of the program counter.
struct Jumps<'a> {
    machine: &'a Machine<'a>,
    exit: Label,
}

impl Source for Jumps<'_> {
    fn function<'a>(&'a self, b: &'a Builder) -> &'a Function {
        b
    }

    fn adapt(&mut self, b: &mut Builder, data: &mut InstData) -> Option<Values> {
        let plan = self.machine.plan;
        let (receivers, target): (Values, _) = match data.op {
            Op::Break(label) if plan.is_open[label] => {
                (b[label].results.clone(), plan.after[label])
            }
            Op::Continue(label) if plan.is_open[label] => {
                (b[b[label].op.regions()[0]].params.clone(), plan.latch[label])
            }
            _ => return None,
        };
        self.machine.keep(b, &receivers, &data.args);
        set_number(b, self.machine.pc, target);
        b.break_to(self.exit, &[]);
        Some(Values::new())
    }
}
