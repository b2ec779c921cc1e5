//! Makes a team of threads reach each collective operation together, whatever paths they took.
//!
//! Vulkan wants every invocation at a barrier, where our threads may have ended. And if a subgroup
//! is narrower than a warp, each invocation carries several lanes, which must all meet at a shuffle.
//!
//! The collective operations and the constructs around them form the *spine*, which the whole team
//! walks. A thread that jumps away alone notes its goal and tags along, skipping the stretches in
//! between, until the team gets there. Those stretches keep their own control flow.

mod block;
mod plan;
mod warp;

pub use block::keep_block_together;
pub use warp::fold_warps;

use plan::{Plan, Team, goal_of};
use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Alu, Builder, Def, Entity, Function, Inst, InstData, Label, Local, Op, Region, SideTable, Type,
    Value, Values,
};
use warpsmith_opt::analysis::{Goal, Target};

/// What differs between teams. An invocation carries one *copy* of the thread, or several.
trait Collectives {
    const TEAM: Team;

    fn copies(&self) -> usize;

    /// Leaves the loop `label` if no thread of the team is active. Unless `is_urgent`, the loop will
    /// probably end by itself, and a few more turns do no harm.
    fn leave_if_idle(&mut self, b: &mut Builder, active: &[Value], label: Label, is_urgent: bool);

    /// Whether any thread may be active. This only saves work.
    fn may_be_busy(&mut self, b: &mut Builder, active: &[Value]) -> Value;

    /// Runs a collective operation on each copy's operands. It gives one result if that
    /// `is_uniform`, and otherwise one for each copy or none.
    fn run(
        &mut self,
        b: &mut Builder,
        op: Op,
        active: &[Value],
        args: &[Values],
        is_uniform: bool,
    ) -> Values;

    /// An instruction's result, if each copy has one of its own.
    fn own_value(&mut self, _b: &mut Builder, _op: Op, _copy: usize) -> Option<Value> {
        None
    }
}

/// A thread's state: active, or the number of the place that it waits for.
const ACTIVE: u32 = 0;

fn number_of(goal: Goal) -> u32 {
    match goal {
        None => 1,
        Some(Target::End(label)) => 2 * label.index() as u32 + 2,
        Some(Target::Head(label)) => 2 * label.index() as u32 + 3,
    }
}

/// What stands for a value of the source.
#[derive(Clone, Copy)]
enum Home {
    /// It is uniform, or lives within the stretch that is being copied.
    Value(Value),
    Local(Local),
    /// The first of a run of locals, one for each copy.
    Locals(Local),
}

struct Walker<'a, C> {
    source: &'a Function,
    plan: Plan<'a>,
    team: C,
    b: Builder,
    states: Vec<Local>,
    homes: SideTable<Value, Option<Home>>,
    /// The uses of each value that lie outside the stretches copied so far.
    uses_left: SideTable<Value, u32>,
    labels: FxHashMap<Label, Label>,
}

/// Rewrites `source` onto the end of `b`, which has its parameters. The result uses locals.
fn walk_together<C: Collectives>(source: &Function, mut b: Builder, team: C) -> Function {
    let mut homes = SideTable::beside(&source.values);
    for (&param, &own) in source.params().iter().zip(b.params()) {
        homes[param] = Some(Home::Value(own));
    }
    let states: Vec<_> = (0..team.copies()).map(|_| b.local(Type::I32)).collect();
    let active = b.i32(ACTIVE);
    states.iter().for_each(|&state| b.set(state, active));
    let (plan, labels) = (Plan::of(source, C::TEAM), FxHashMap::default());
    let uses_left = source.use_counts();
    let mut walker = Walker { source, plan, team, b, states, homes, uses_left, labels };
    walker.spine(source.body);
    walker.b.finish()
}

/// A builder with the parameters of `source`, and its slots once for each copy.
fn start_like(source: &Function, copies: usize) -> Builder {
    let mut b = Builder::default();
    source.params().iter().for_each(|&param| _ = b.param(source.ty(param)));
    for _ in 0..copies {
        source.slots.values().for_each(|slot| _ = b.slots.push(slot.clone()));
    }
    b
}

impl<C: Collectives> Walker<'_, C> {
    fn copies(&self) -> std::ops::Range<usize> {
        0..self.states.len()
    }

    fn read(&mut self, value: Value, copy: usize) -> Value {
        match (self.source.values[value], self.homes[value]) {
            ((ty, Def::Const(bits)), _) => self.b.constant(ty, bits),
            ((ty, _), None) => self.b.undef(ty),
            (_, Some(Home::Value(own))) => own,
            (_, Some(Home::Local(local))) => self.b.get(local),
            (_, Some(Home::Locals(first))) => self.b.get(Local::new(first.index() + copy)),
        }
    }

    fn read_all(&mut self, values: &[Value], copy: usize) -> Values {
        values.iter().map(|&value| self.read(value, copy)).collect()
    }

    fn write(&mut self, value: Value, copy: usize, own: Value) {
        match self.homes[value] {
            Some(Home::Local(local)) => self.b.set(local, own),
            Some(Home::Locals(first)) => self.b.set(Local::new(first.index() + copy), own),
            _ => self.homes[value] = Some(Home::Value(own)),
        }
    }

    /// Gives locals to values of the spine. Setting them here keeps them out of the loops around.
    fn make_homes(&mut self, values: &[Value]) {
        for &value in values {
            let (ty, first) = (self.source.ty(value), self.b.locals.next_key());
            // Even with nobody active, the team must agree on what steers it.
            let (home, count, nothing) = match self.plan.is_uniform(value) {
                true => (Home::Local(first), 1, self.b.constant(ty, 0)),
                false => (Home::Locals(first), self.states.len(), self.b.undef(ty)),
            };
            for _ in 0..count {
                let local = self.b.local(ty);
                self.b.set(local, nothing);
            }
            self.homes[value] = Some(home);
        }
    }

    fn is_in_state(&mut self, copy: usize, number: u32) -> Value {
        let state = self.b.get(self.states[copy]);
        self.b.alu_with(Alu::Eq, state, number.into())
    }

    fn active(&mut self) -> Values {
        self.copies().map(|copy| self.is_in_state(copy, ACTIVE)).collect()
    }

    fn set_state_if(&mut self, copy: usize, condition: Value, number: u32) {
        let (old, new) = (self.b.get(self.states[copy]), self.b.i32(number));
        let state = self.b.select(condition, new, old);
        self.b.set(self.states[copy], state);
    }

    fn wake(&mut self, goal: Goal) {
        for copy in self.copies() {
            let has_arrived = self.is_in_state(copy, number_of(goal));
            self.set_state_if(copy, has_arrived, ACTIVE);
        }
    }

    /// If the team does not jump at the region's end, it is left open, with nobody active.
    fn spine(&mut self, region: Region) {
        let (source, mut stretch) = (self.source, Vec::new());
        if source[region].cold {
            self.b.mark_cold();
        }
        for &inst in &source[region].insts {
            let data = &source[inst];
            let team_goal = goal_of(data.op).filter(|&goal| !self.plan.is_divergent(goal));
            if self.plan.is_on_spine(inst) || team_goal.is_some() {
                self.stretch(&std::mem::take(&mut stretch));
                self.b.span = data.span;
                match team_goal {
                    Some(goal) => self.jump_together(goal, data),
                    None if data.op.regions().is_empty() => self.collective(data),
                    None => self.construct(inst),
                }
            } else if data.results.first().is_some_and(|&result| self.plan.is_uniform(result)) {
                self.copy(inst, 0, None);
            } else if data.op != Op::Unreachable {
                stretch.push(inst);
            }
        }
        self.stretch(&stretch);
    }

    fn collective(&mut self, data: &InstData) {
        let args: Vec<_> = self.copies().map(|copy| self.read_all(&data.args, copy)).collect();
        let active = self.active();
        let is_uniform = data.results.iter().all(|&result| self.plan.is_uniform(result));
        let results = self.team.run(&mut self.b, data.op, &active, &args, is_uniform);
        self.make_homes(&data.results);
        for &result in &data.results {
            self.copies().for_each(|copy| self.write(result, copy, results[copy % results.len()]));
        }
    }

    /// Gives a target's values to every thread. Those that are not active wait further out.
    fn deliver(&mut self, target: Target, args: &[Value]) {
        let given: Vec<_> = self.copies().map(|copy| self.read_all(args, copy)).collect();
        for (copy, given) in given.into_iter().enumerate() {
            let values = target.values(self.source).iter().zip(given);
            values.for_each(|(&value, own)| self.write(value, copy, own));
        }
    }

    fn jump_together(&mut self, goal: Goal, data: &InstData) {
        goal.into_iter().for_each(|target| self.deliver(target, &data.args));
        self.b.emit(self.relabelled(data.op), &[], &[]);
    }

    fn relabelled(&self, op: Op) -> Op {
        match op {
            Op::Break(label) => Op::Break(self.labels[&label]),
            Op::Continue(label) => Op::Continue(self.labels[&label]),
            op => op,
        }
    }

    fn construct(&mut self, label: Label) {
        let (data, end) = (&self.source[label], Some(Target::End(label)));
        self.make_homes(&data.results);
        match data.op {
            Op::If(arms) if !self.plan.is_uniform(data.args[0]) => self.both_arms(label, arms),
            Op::Loop(body) => self.repeat(label, body),
            op => {
                let own = match *self.read_all(&data.args, 0) {
                    [condition] => self.b.begin_if(condition, &[]),
                    _ => self.b.begin_block(&[]),
                };
                self.labels.insert(label, own);
                self.spine(op.regions()[0]);
                if let Op::If([_, otherwise]) = op {
                    self.b.begin_else();
                    self.spine(otherwise);
                }
                self.b.end();
            }
        }
        if self.plan.is_divergent(end) {
            self.wake(end);
        }
    }

    fn both_arms(&mut self, label: Label, arms: [Region; 2]) {
        // An `If` has no head, so that number is free to stand for its second arm.
        let (source, second) = (self.source, Some(Target::Head(label)));
        for copy in self.copies() {
            let (is_active, holds) =
                (self.is_in_state(copy, ACTIVE), self.read(source[label].args[0], copy));
            let fails = self.b.not(holds);
            let waits = self.b.and(is_active, fails);
            self.set_state_if(copy, waits, number_of(second));
        }
        for arm in arms {
            let busy = if source[arm].insts.iter().any(|&inst| self.plan.is_on_spine(inst)) {
                let active = self.active();
                self.team.may_be_busy(&mut self.b, &active)
            } else {
                self.b.bool(true)
            };
            self.b.begin_if(busy, &[]);
            self.spine(arm);
            self.b.end();
            if arm == arms[0] {
                self.wake(second);
            }
        }
    }

    fn repeat(&mut self, label: Label, body: Region) {
        let (head, end) = (Target::Head(label), Target::End(label));
        self.make_homes(&self.source[body].params);
        self.deliver(head, &self.source[label].args);
        let (own, _) = self.b.begin_loop(&[], &[]);
        self.labels.insert(label, own);
        if self.plan.is_divergent(Some(head)) {
            self.wake(Some(head));
        }
        let is_urgent = [head, end].into_iter().any(|it| self.plan.is_divergent(Some(it)));
        let active = self.active();
        self.team.leave_if_idle(&mut self.b, &active, own, is_urgent);
        self.spine(body);
        self.b.end();
    }

    /// Runs instructions that are off the spine, in each copy that is active.
    fn stretch(&mut self, insts: &[Inst]) {
        let source = self.source;
        for data in insts.iter().map(|&inst| &source[inst]) {
            let mut spend =
                |data: &InstData| data.args.iter().for_each(|&arg| self.uses_left[arg] -= 1);
            spend(data);
            data.op.regions().iter().for_each(|&it| source.walk(it, &mut |_, inner| spend(inner)));
        }
        let results = insts.iter().flat_map(|&inst| &source[inst].results);
        let lasting: Values = results.copied().filter(|&it| self.uses_left[it] > 0).collect();
        self.make_homes(&lasting);
        for copy in self.copies().filter(|_| !insts.is_empty()) {
            let is_active = self.is_in_state(copy, ACTIVE);
            let exit = self.b.begin_if(is_active, &[]);
            insts.iter().for_each(|&inst| self.copy(inst, copy, Some(exit)));
            self.b.end();
        }
    }

    /// Copies an instruction and all that it holds. A jump to the spine leaves by `exit`.
    fn copy(&mut self, inst: Inst, copy: usize, exit: Option<Label>) {
        let (source, data) = (self.source, &self.source[inst]);
        self.b.span = data.span;
        let args = self.read_all(&data.args, copy);
        let is_on_spine = |goal: &Goal| goal.is_none_or(|it| self.plan.is_on_spine(it.label()));
        if let (Some(goal), Some(exit)) = (goal_of(data.op).filter(is_on_spine), exit) {
            let values = goal.iter().flat_map(|target| target.values(source));
            values.zip(args).for_each(|(&value, own)| self.write(value, copy, own));
            let number = self.b.i32(number_of(goal));
            self.b.set(self.states[copy], number);
            return self.b.break_to(exit, &[]);
        }
        if let Some(own) = self.team.own_value(&mut self.b, data.op, copy) {
            return self.write(data.results[0], copy, own);
        }
        let types = source.types(&data.results);
        let own = match data.op {
            Op::Block(_) => self.b.begin_block(&types),
            Op::If(_) => self.b.begin_if(args[0], &types),
            Op::Loop(body) => {
                let (own, params) = self.b.begin_loop(&args, &types);
                let params = source[body].params.iter().zip(params);
                params.for_each(|(&param, own)| self.write(param, copy, own));
                own
            }
            op => self.b.emit(self.relabelled(op), &args, &types),
        };
        for (index, &region) in data.op.regions().iter().enumerate() {
            self.labels.insert(inst, own);
            if index == 1 {
                self.b.begin_else();
            }
            if source[region].cold {
                self.b.mark_cold();
            }
            source[region].insts.iter().for_each(|&inner| self.copy(inner, copy, exit));
        }
        let results =
            if data.op.regions().is_empty() { self.b[own].results.clone() } else { self.b.end() };
        data.results.iter().zip(results).for_each(|(&result, own)| self.write(result, copy, own));
    }
}
