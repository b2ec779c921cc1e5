//! Branches, loops, jumps, calls and checks.

use super::memory::Area;
use super::{Generator, MAX_DEPTH, Place, Scope, edges};
use warpsmith_ir::{Alu, Builder, Class, Label, Local, MessageData, Op, Type, Value};

const MAX_TURNS: u64 = 6;

/// Something that a jump may leave.
#[derive(Clone)]
pub(super) struct Construct {
    /// `None` for a function.
    label: Option<Label>,
    /// Whether all the block's threads that have not ended run it in step, so that it may hold
    /// barriers. No jump that only some of them take may leave it.
    is_converged: bool,
    results: Vec<Type>,
    turn: Option<Turn>,
}

/// What a loop does to start its next turn.
#[derive(Clone)]
struct Turn {
    counters: Vec<Counter>,
    carried: Vec<Type>,
    tests_at_end: bool,
}

/// The loop goes on while `compare(value, bound)` holds.
#[derive(Clone, Copy)]
struct Counter {
    value: Value,
    /// Where it lives, unless it is a parameter of the loop.
    local: Option<Local>,
    step: u64,
    compare: Alu,
    bound: Value,
}

impl Construct {
    pub fn function(is_converged: bool) -> Self {
        Self { label: None, is_converged, results: Vec::new(), turn: None }
    }
}

impl Generator {
    pub(super) fn is_converged(&self) -> bool {
        self.scope.open.last().is_some_and(|construct| construct.is_converged)
    }

    /// Plans a construct, or gives `None` after writing what stands in its place.
    fn plan(&mut self, place: Place) -> Option<Construct> {
        if place.depth > MAX_DEPTH {
            return None;
        }
        if place.is_simplified {
            (0..2).for_each(|region| self.statements(place, region));
            return None;
        }
        let is_converged = self.one_in(3) && self.is_converged();
        let results = (0..self.pick(&[0, 0, 1, 1, 3])).map(|_| self.any_type()).collect();
        Some(Construct { results, ..Construct::function(is_converged) })
    }

    fn operands(&mut self, place: Place, types: &[Type]) -> Vec<Value> {
        let are_uniform = self.one_in(3);
        types.iter().map(|&ty| self.operand(place, ty, are_uniform)).collect()
    }

    /// Writes a region of the innermost construct, which `end` then leaves.
    fn region(&mut self, place: Place, index: u32, end: fn(&mut Self, Place, &Construct)) {
        let known = self.scope.known.len();
        self.statements(place, index);
        let construct = self.scope.open[self.scope.open.len() - 1].clone();
        end(self, place, &construct);
        self.scope.known.truncate(known);
    }

    fn close(&mut self, place: Place) {
        self.scope.open.pop();
        for (index, result) in self.b.end().into_iter().enumerate() {
            self.produce(place, index, result, false);
        }
    }

    fn break_out(&mut self, place: Place, target: &Construct) {
        if target.label.is_none() {
            self.epilogue();
        }
        let results = self.operands(place, &target.results);
        self.b.emit(target.label.map_or(Op::Return, Op::Break), &results, &[]);
    }

    pub(super) fn block(&mut self, place: Place) {
        let Some(plan) = self.plan(place) else { return };
        let label = self.b.begin_block(&plan.results);
        self.scope.open.push(Construct { label: Some(label), ..plan });
        self.region(place, 0, Self::break_out);
        self.close(place);
    }

    pub(super) fn branch(&mut self, place: Place) {
        let Some(plan) = self.plan(place) else { return };
        let is_uniform = self.one_in(4) || plan.is_converged;
        let condition = self.operand(place, Type::BOOL, is_uniform);
        let label = self.b.begin_if(condition, &plan.results);
        self.scope.open.push(Construct { label: Some(label), ..plan.clone() });
        self.region(place, 0, Self::break_out);
        self.b.begin_else();
        match self.random.u8(..8) {
            0 => self.region(place, 1, |this, place, _| this.jump_from_here(place)),
            1..4 => self.region(place, 1, Self::break_out),
            _ => self.break_out(place, &Construct { label: Some(label), ..plan }),
        }
        self.close(place);
    }

    pub(super) fn repeat(&mut self, place: Place) {
        let Some(plan) = self.plan(place) else { return };
        let is_uniform = self.one_in(3) || plan.is_converged;
        let mut counters = self.counters(place, is_uniform);
        let carried: Vec<Type> = (0..self.random.u8(..4)).map(|_| self.any_type()).collect();
        let mut initial = self.operands(place, &carried);
        for counter in &counters {
            match counter.local {
                Some(local) => self.b.set(local, counter.value),
                None => initial.push(counter.value),
            }
        }
        let known = self.scope.known.len();
        let (label, mut params) = self.b.begin_loop(&initial, &plan.results);
        for (index, counter) in counters.iter_mut().enumerate().rev() {
            let stored = counter.local.map(|local| self.b.get(local));
            counter.value = stored.or_else(|| params.pop()).unwrap_or(counter.value);
            self.remember((place.id, "counter", index), counter.value, is_uniform);
        }
        for (index, param) in params.into_iter().enumerate() {
            self.remember((place.id, "carried", index), param, false);
        }
        let turn = Turn { counters: counters.clone(), carried, tests_at_end: self.one_in(3) };
        let construct = Construct { label: Some(label), turn: Some(turn.clone()), ..plan };
        if !turn.tests_at_end {
            self.test(place, &construct, &counters);
        }
        self.scope.open.push(construct);
        self.region(place, 0, Self::next_turn);
        self.scope.known.truncate(known);
        self.close(place);
    }

    /// Counters of which the last is sure to end the loop soon, whether tested first or last.
    fn counters(&mut self, place: Place, is_uniform: bool) -> Vec<Counter> {
        let mut counters = Vec::new();
        if self.one_in(3) {
            let ty = self.int_type();
            let [value, bound] = [(); 2].map(|()| self.operand(place, ty, is_uniform));
            let compare = self.pick(&[Alu::LtU, Alu::LtS, Alu::LeU, Alu::LeS, Alu::Ne]);
            let step = edges::bits(&mut self.random, ty);
            counters.push(Counter { value, local: None, step, compare, bound });
        }
        let (ty, step) = (self.int_type(), self.pick(&[1u64, 1, 1, 2, 3]));
        let mut small = |most: u64| {
            let (any, fixed) = (self.operand(place, ty, is_uniform), self.random.u64(..=most));
            match self.random.u8(..4) {
                0 => self.b.alu_with(Alu::And, any, most),
                1 => self.b.alu_with(Alu::MinU, any, most),
                _ => self.b.constant(ty, fixed),
            }
        };
        let (start, bound) = (small(1), small(MAX_TURNS));
        counters.push(if self.one_in(4) {
            // From anywhere, in either direction, and perhaps across the type's end.
            let (value, step) =
                (self.operand(place, ty, is_uniform), self.pick(&[step, step.wrapping_neg()]));
            let turns = self.b.alu_with(Alu::Add, bound, 1);
            let distance = self.b.alu_with(Alu::Mul, turns, step);
            Counter {
                value,
                local: None,
                step,
                compare: Alu::Ne,
                bound: self.b.add(value, distance),
            }
        } else {
            let local = self.one_in(3).then(|| self.b.local(ty));
            Counter {
                value: start,
                local,
                step,
                compare: self.pick(&[Alu::LtU, Alu::LtS, Alu::LeS]),
                bound,
            }
        });
        counters
    }

    fn test(&mut self, place: Place, construct: &Construct, counters: &[Counter]) {
        for counter in counters {
            let goes_on = self.b.alu(counter.compare, &[counter.value, counter.bound]);
            if self.random.bool() {
                self.b.begin_if(goes_on, &[]);
                self.b.begin_else();
            } else {
                let is_over = self.b.not(goes_on);
                self.b.begin_if(is_over, &[]);
            }
            self.break_out(place, construct);
            self.b.end();
        }
    }

    fn next_turn(&mut self, place: Place, construct: &Construct) {
        let (Some(label), Some(mut turn)) = (construct.label, construct.turn.clone()) else {
            return self.break_out(place, construct);
        };
        let mut params = self.operands(place, &turn.carried);
        for counter in &mut turn.counters {
            counter.value = self.b.alu_with(Alu::Add, counter.value, counter.step);
            match counter.local {
                Some(local) => self.b.set(local, counter.value),
                None => params.push(counter.value),
            }
        }
        if turn.tests_at_end {
            self.test(place, construct, &turn.counters);
        }
        self.b.continue_to(label, &params);
    }

    /// Breaks, continues or returns, as far out as the threads that are here may go.
    fn jump_from_here(&mut self, place: Place) {
        let (is_converged, reach) = (self.is_converged(), self.random.usize(1..6));
        let allowed = |construct: &&Construct| is_converged || !construct.is_converged;
        let target = self.scope.open.iter().rev().take_while(allowed).take(reach).last().cloned();
        match target {
            Some(target) if self.random.bool() => self.next_turn(place, &target),
            Some(target) => self.break_out(place, &target),
            None => {}
        }
    }

    /// `if condition { body }`, where the body ends in a jump.
    fn sometimes(&mut self, place: Place, body: impl FnOnce(&mut Self)) {
        let is_converged = self.one_in(4) && self.is_converged();
        let is_uniform = self.one_in(4) || is_converged;
        let condition = self.operand(place, Type::BOOL, is_uniform);
        let label = self.b.begin_if(condition, &[]);
        self.scope.open.push(Construct { label: Some(label), ..Construct::function(is_converged) });
        body(self);
        self.close(place);
    }

    pub(super) fn jump(&mut self, place: Place) {
        if place.depth > 1 {
            self.sometimes(place, |this| this.jump_from_here(place));
        }
    }

    pub(super) fn leave(&mut self, place: Place) {
        let is_in_kernel = !self.buffers.is_in_callee;
        let op = if self.random.bool() && is_in_kernel { Op::Return } else { Op::Exit };
        self.sometimes(place, |this| _ = this.b.emit(op, &[], &[]));
    }

    /// A check that seldom fails.
    pub(super) fn check(&mut self, place: Place) {
        let ty = self.int_type();
        let value = self.operand(place, ty, false);
        let (compare, bound) =
            (self.pick(&[Alu::Ne, Alu::Ne, Alu::LeU, Alu::LeS]), self.random.u64(..80));
        let holds = match compare {
            Alu::Ne => self.b.alu_with(compare, value, bound),
            _ => self.b.alu_with(
                compare,
                value,
                (ty.mask() >> u32::from(compare == Alu::LeS)) - bound % 4,
            ),
        };
        self.require(holds);
    }

    pub(super) fn require(&mut self, condition: Value) {
        let message = self.sample.kernel.messages.push(MessageData::text("a check failed"));
        self.b.emit(Op::Check(Class::Assert, message), &[condition], &[]);
    }

    /// Writes a new function, and calls it once or twice.
    pub(super) fn call(&mut self, place: Place) {
        let Some(plan) = self.plan(place) else { return };
        let types: Vec<Type> = (0..self.random.u8(..4)).map(|_| self.any_type()).collect();
        let lent = self.own_area();
        let (buffers, span) = (self.buffers.clone(), self.b.span);
        let caller = (std::mem::take(&mut self.b), std::mem::take::<Scope>(&mut self.scope));

        (self.b.span, self.b.results) = (span, plan.results.clone());
        for (index, &ty) in types.iter().enumerate() {
            let param = self.b.param(ty);
            self.remember((place.id, "param", index), param, false);
        }
        self.scope.areas.push(Area { base: self.b.param(lent.space.address_type()), ..lent });
        self.buffers.pointers.iter_mut().for_each(|pointer| *pointer = self.b.param(Type::I64));
        self.buffers.is_in_callee = true;
        self.scope.open.push(plan.clone());
        self.prologue(place);
        self.region(place, 0, Self::break_out);

        let function = Builder::finish(std::mem::replace(&mut self.b, caller.0));
        (self.scope, self.buffers) = (caller.1, buffers);
        let callee = self.sample.kernel.add_callee("random", function);
        for time in 0..self.pick(&[1, 1, 2]) {
            let args =
                [self.operands(place, &types), vec![lent.base], self.buffers.pointers.clone()]
                    .concat();
            let call = self.b.emit(Op::Call(callee), &args, &plan.results);
            for (index, result) in self.b[call].results.clone().into_iter().enumerate() {
                self.produce(place, time * plan.results.len() + index, result, false);
            }
        }
    }
}
