//! Unrolls the loops in which each lane walks along a row of its own.
//!
//! Each iteration of such a loop gathers, or loads mostly gaps. Four iterations read four neighbours in each lane, which
//! `records` then merges. The arithmetic keeps its order, so no sum of floats changes.

use crate::VectorUnit;
use crate::pattern::Pattern;
use warpsmith_ir::{
    Alu, Builder, Effect, Function, Inst, Kernel, Label, Op, Region, Space, Type, Value, Values,
    WarpOp,
};
use warpsmith_opt::address::{advance, size};
use warpsmith_opt::analysis::{Divergence, Growth, Guard, Incoming};
use warpsmith_opt::edit;
use warpsmith_opt::passes::copy::{Copier, Own};

const COPIES: u64 = 4;
/// In a larger body the gathers are a small part of the work.
const LARGEST_BODY: usize = 80;
/// The most iterations that one test of wrapping covers.
const MOST_STEPS: u64 = 1 << 20;

/// A loop of straight code with one exit, which counts up by one in every lane alike.
struct Walk {
    label: Label,
    body: Region,
    exit: Inst,
    /// The loop goes on while `compare(counter, bound)` holds.
    compare: Alu,
    counter: Value,
    bound: Value,
    /// Each load that walks, with the bytes that it moves.
    loads: Vec<(Inst, i64)>,
    /// The indexes that those extend: whether each is signed, and what an iteration adds to it.
    indexes: Vec<(Value, bool, u64)>,
}

/// Says whether it unrolled any.
pub fn unroll_row_walks(kernel: &mut Kernel, unit: &VectorUnit) -> bool {
    let function = &kernel.body;
    let incoming = std::cell::LazyCell::new(|| Incoming::of(function));
    let divergence = std::cell::LazyCell::new(|| Divergence::of(kernel));
    let mut walks = Vec::new();
    function.walk(function.body, &mut |label, inst| {
        if let Op::Loop(body) = inst.op
            && let Some(exit) = only_exit(function, label, body)
            && let Some(mut walk) = Walk::of(function, &incoming, label, exit)
        {
            let gathers = |&(load, _): &(Inst, i64)| {
                let pattern = Pattern::of(function, &divergence, &function[load], unit);
                matches!(pattern, Pattern::Scattered | Pattern::Interleaved(6..))
            };
            walk.loads.retain(gathers);
            if !walk.loads.is_empty() && divergence.is_uniform(function[exit].args[0]) {
                walks.push(walk);
            }
        }
    });
    edit(&mut kernel.body, |b| walks.iter().for_each(|walk| walk.unroll(b)));
    !walks.is_empty()
}

fn only_exit(function: &Function, label: Label, body: Region) -> Option<Inst> {
    let (&last, insts) = function[body].insts.split_last()?;
    if insts.len() > LARGEST_BODY || function[last].op != Op::Continue(label) {
        return None;
    }
    let mut constructs =
        insts.iter().filter(|&&inst| function[inst].op.effect() == Effect::Control);
    let (Some(&exit), None) = (constructs.next(), constructs.next()) else { return None };
    let mut stays = |inst: &warpsmith_ir::InstData| {
        inst.op == Op::Continue(label) || matches!(inst.op, Op::Loop(_))
    };
    (!function.any(Guard::of(function, exit)?.exit, &mut stays)).then_some(exit)
}

impl Walk {
    fn of(function: &Function, incoming: &Incoming, label: Label, exit: Inst) -> Option<Self> {
        let body = function[label].op.regions()[0];
        let growth = Growth::in_loop(function, incoming, body);
        let guard = Guard::of(function, exit)?;
        let (alu, &[left, right]) = function.as_alu(guard.condition)? else { return None };
        let (compare, counter, bound) = match (guard.leaves_when, alu) {
            (true, Alu::Eq) | (false, Alu::Ne) if growth.is_own(right) => (Alu::Ne, right, left),
            (true, Alu::Eq) => (Alu::Ne, left, right),
            (true, _) => (alu.negated()?, right, left),
            (false, _) => (alu, left, right),
        };
        let ty = function.ty(counter);
        let counts =
            ty.is_int() && ty.bits() >= 32 && growth.of(counter, &mut |_, _, _| false) == Some(1);
        if !counts || compare == Alu::Eq || growth.is_own(bound) {
            return None;
        }
        let mut walk = Self {
            label,
            body,
            exit,
            compare,
            counter,
            bound,
            loads: Vec::new(),
            indexes: Vec::new(),
        };
        let insts = &function[body].insts;
        let writes = |&inst: &Inst| {
            function[inst].op.effect() == Effect::Acts
                && !matches!(function[inst].op, Op::Check(..))
        };
        let is_written = insts.iter().any(writes);
        for &inst in insts {
            let load = &function[inst];
            let Op::Load(access) = load.op else { continue };
            let mut indexes = Vec::new();
            let mut note = |alu, index, step| {
                indexes.push((index, alu == Alu::SignExtend, step));
                step <= 8
            };
            let bytes = size(function, load);
            // A write between two loads would keep them apart.
            let can_merge = access.space == Space::Constant || !is_written;
            if can_merge && growth.of(load.args[0], &mut note) == Some(bytes.into()) {
                walk.loads.push((inst, bytes.into()));
                walk.indexes.append(&mut indexes);
            }
        }
        (!walk.loads.is_empty()).then_some(walk)
    }

    /// Each iteration now starts with a loop that takes as many steps as it can, four at a time.
    fn unroll(&self, b: &mut Builder) {
        let params = b[self.body].params.clone();
        let insts = std::mem::take(&mut b[self.body].insts);
        b.within(self.body, |b| {
            let values = self.take_long_steps(b, &insts, &params);
            let mut copier = Copier::default();
            copier.bind(&params, &values);
            copier.copy(b, &mut Own, &insts);
        });
    }

    /// Gives the loop's parameters as they then are.
    fn take_long_steps(&self, b: &mut Builder, insts: &[Inst], params: &[Value]) -> Values {
        let (&jump, insts) = insts.split_last().expect("a body ends with a jump");
        // Arithmetic may run early. What follows from the loads goes unused.
        let mut first = Copier::default();
        for &inst in insts {
            let data = b[inst].clone();
            if data.op.effect() == Effect::Pure {
                first.copy(b, &mut Own, &[inst]);
            } else {
                let unknown: Values =
                    b.types(&data.results).iter().map(|&ty| b.undef(ty)).collect();
                first.bind(&data.results, &unknown);
            }
        }
        // A test that follows the loads stays in the last copy, which can then be the last iteration.
        let position = |wanted| insts.iter().position(|&inst| inst == wanted);
        let tests_last = self.loads.iter().all(|&(load, _)| position(load) < position(self.exit));
        b.span = b[self.label].span;
        let steps = self.safe_steps(b, &first, tests_last);

        let initial = [params, &[b.i64(0)]].concat();
        let (label, state) = b.begin_loop(&initial, &b.types(params));
        let (&taken, values) = state.split_last().expect("it has just been added");
        let is_done = b.alu(Alu::LeU, &[steps, taken]);
        b.when(is_done, |b| b.break_to(label, values));
        let mut values = Values::from_slice(values);
        for copy in 0..COPIES {
            let mut copier = Copier::default();
            copier.bind(params, &values);
            for &inst in insts {
                if let Some(&(_, bytes)) = self.loads.iter().find(|it| it.0 == inst) {
                    let address = [b[inst].args[0]];
                    let start = first.values(b, &Own, &address)[0];
                    let offset = b.alu_with(Alu::Mul, taken, bytes as u64);
                    let record = b.add(start, offset);
                    copier.bind(&address, &[advance(b, record, copy as i64 * bytes)]);
                }
                if inst != self.exit || tests_last && copy == COPIES - 1 {
                    copier.copy(b, &mut Own, &[inst]);
                }
            }
            let next = b[jump].args.clone();
            values = copier.values(b, &Own, &next);
        }
        values.push(b.alu_with(Alu::Add, taken, COPIES));
        b.continue_to(label, &values);
        b.end()
    }

    /// A multiple of four iterations that are sure to start, and in which no index wraps.
    fn safe_steps(&self, b: &mut Builder, first: &Copier, tests_last: bool) -> Value {
        let counter = first.values(b, &Own, &[self.counter])[0];
        let goes_on = b.alu(self.compare, &[counter, self.bound]);
        let left = b.sub(self.bound, counter);
        let left = b.resize(left, Type::I64, false);
        let steps = b.alu_with(Alu::MinU, left, MOST_STEPS);
        let steps = b.alu_with(Alu::Add, steps, tests_last.into());
        let steps = b.alu_with(Alu::And, steps, !(COPIES - 1));
        let mut is_safe = goes_on;
        for &(index, is_signed, growth) in &self.indexes {
            let index = first.values(b, &Own, &[index])[0];
            let (compare, greatest) =
                if is_signed { (Alu::LeS, i32::MAX as u32) } else { (Alu::LeU, u32::MAX) };
            let has_room = b.alu_with(compare, index, u64::from(greatest) - growth * MOST_STEPS);
            let all_have = b.value(Op::Warp(WarpOp::All), &[has_room], Type::BOOL);
            is_safe = b.and(is_safe, all_have);
        }
        let none = b.i64(0);
        b.select(is_safe, steps, none)
    }
}
