//! Structured control flow.
//!
//! SPIR-V can leave only the innermost loop or `switch`, and leave a selection only from its own
//! arms. So a `Block` or an `If` that is left from deeper inside gets a `switch` with one case. A
//! jump that goes further notes where it is heading, leaves what it can, and is taken up again there.

use super::Emitter;
use super::module::Id;
use super::unrolling::miscounted_counters;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op as S, SelectionControl, Word};
use warpsmith_ir::{Def, Function, InstData, Label, Op, Region, SideTable, Type, Value};
use warpsmith_opt::analysis::{Incoming, Target};

#[derive(Default)]
pub struct Flow {
    /// The loops and switches that are open, innermost last.
    open: Vec<Label>,
    constructs: FxHashMap<Label, Construct>,
    /// The blocks that jumps go to.
    blocks: FxHashMap<Target, Id>,
    /// The variable that carries each result of a construct and each parameter of a loop.
    carriers: SideTable<Value, Id>,
    miscounted: FxHashSet<Value>,
}

/// A loop or a switch.
#[derive(Clone, Default)]
struct Construct {
    is_loop: bool,
    /// Whether any jump goes to its own end.
    is_finished: bool,
    /// The targets that jumps reach by way of its end.
    beyond: Vec<Target>,
    /// The variable that holds 0, or one more than an index into `beyond`.
    heading: Id,
}

impl Flow {
    pub fn of(function: &Function) -> Self {
        let mut flow = Self { miscounted: miscounted_counters(function), ..Self::default() };
        flow.survey(function, &Incoming::of(function), function.body);
        flow
    }

    fn survey(&mut self, function: &Function, incoming: &Incoming, region: Region) {
        for &inst in &function[region].insts {
            let (op, depth) = (function[inst].op, self.open.len());
            if let Some(target) = Target::of(op) {
                let mut within = depth;
                while let Some(label) = self.obstacle(&self.open[..within], target) {
                    let beyond = &mut self.constructs.get_mut(&label).expect("it is open").beyond;
                    if beyond.contains(&target) {
                        break;
                    }
                    beyond.push(target);
                    within -= 1;
                }
            }
            let ends_arm =
                |jump| op.regions().iter().any(|&it| function[it].insts.last() == Some(jump));
            let (is_loop, breaks) = (matches!(op, Op::Loop(_)), incoming.breaks(inst));
            if is_loop || !breaks.iter().all(ends_arm) {
                let is_finished = !breaks.is_empty();
                self.constructs
                    .insert(inst, Construct { is_loop, is_finished, ..Default::default() });
                self.open.push(inst);
            }
            op.regions().iter().for_each(|&inner| self.survey(function, incoming, inner));
            self.open.truncate(depth);
        }
    }

    /// The construct that a jump must leave first, if it cannot go straight to its target.
    fn obstacle(&self, open: &[Label], target: Target) -> Option<Label> {
        let label = target.label();
        let is_loop = self.constructs.get(&label)?.is_loop;
        let nearest = open.iter().rfind(|it| !is_loop || self.constructs[it].is_loop);
        open.last().copied().filter(|_| nearest != Some(&label))
    }
}

impl Emitter<'_> {
    pub(super) fn region(&mut self, region: Region) {
        self.function[region].insts.iter().for_each(|&inst| self.instruction(inst));
    }

    fn start_block(&mut self, id: Id) {
        self.code.put(S::Label, &[id]);
    }

    pub(super) fn construct(&mut self, label: Label) {
        let (data, end) = (&self.function[label], self.module.id());
        self.flow.blocks.insert(Target::End(label), end);
        self.make_carriers(&data.results);
        let is_breakable = self.flow.constructs.contains_key(&label);
        if is_breakable {
            self.open(label);
        }
        match data.op {
            Op::Loop(body) => self.repeat(label, body, end),
            op if is_breakable => {
                let (selector, only_case) = (self.module.word(0), self.module.id());
                self.code.put(S::SelectionMerge, &[end, 0]);
                self.code.put(S::Switch, &[selector, only_case]);
                self.start_block(only_case);
                if let Op::If(arms) = op {
                    let unreached = self.module.id();
                    self.select_arm(data.args[0], arms, unreached);
                    self.start_block(unreached);
                    self.code.put(S::Unreachable, &[]);
                } else {
                    self.region(op.regions()[0]);
                }
            }
            Op::If(arms) => self.select_arm(data.args[0], arms, end),
            op => self.region(op.regions()[0]),
        }
        self.start_block(end);
        if is_breakable {
            self.close(label);
        }
        self.take_from_carriers(&data.results);
    }

    fn open(&mut self, label: Label) {
        self.flow.open.push(label);
        if !self.flow.constructs[&label].beyond.is_empty() {
            let (ty, nowhere) = (self.module.word_type(), self.module.word(0));
            let heading = self.variable(ty);
            self.code.put(S::Store, &[heading, nowhere]);
            self.flow.constructs.entry(label).and_modify(|it| it.heading = heading);
        }
    }

    /// Sends on the jumps that came to the construct's end only on their way further out.
    fn close(&mut self, label: Label) {
        self.flow.open.pop();
        let Construct { beyond, heading, is_finished, .. } = self.flow.constructs[&label].clone();
        for (number, &target) in (1..).zip(&beyond) {
            let is_sure = !is_finished && number == beyond.len();
            let (number, taken, rest) =
                (self.module.word(number as Word), self.module.id(), self.module.id());
            if !is_sure {
                let heading = self.compute(S::Load, Type::I32, &[heading]);
                let is_meant = self.compute(S::IEqual, Type::BOOL, &[heading, number]);
                self.code.put(S::SelectionMerge, &[rest, 0]);
                self.code.put(S::BranchConditional, &[is_meant, taken, rest]);
                self.start_block(taken);
            }
            self.go_to(target);
            self.start_block(rest);
        }
    }

    fn select_arm(&mut self, condition: Value, arms: [Region; 2], merge: Id) {
        let (condition, blocks) = (self.operand(condition), arms.map(|_| self.module.id()));
        let control = match arms.iter().any(|&arm| self.function[arm].cold) {
            true => SelectionControl::DONT_FLATTEN,
            false => SelectionControl::NONE,
        };
        self.code.put(S::SelectionMerge, &[merge, control.bits()]);
        self.code.put(S::BranchConditional, &[condition, blocks[0], blocks[1]]);
        for (arm, block) in arms.into_iter().zip(blocks) {
            self.start_block(block);
            self.region(arm);
        }
    }

    fn repeat(&mut self, label: Label, body: Region, end: Id) {
        let (params, [header, start, next_turn]) =
            (&self.function[body].params, [(); 3].map(|()| self.module.id()));
        self.flow.blocks.insert(Target::Head(label), next_turn);
        self.make_carriers(params);
        self.give_to_carriers(params, &self.function[label].args);
        self.code.put(S::Branch, &[header]);
        self.start_block(header);
        let stays_rolled = params.iter().any(|param| self.flow.miscounted.contains(param));
        let control = if stays_rolled { LoopControl::DONT_UNROLL } else { LoopControl::NONE };
        self.code.put(S::LoopMerge, &[end, next_turn, control.bits()]);
        self.code.put(S::Branch, &[start]);
        self.start_block(start);
        self.take_from_carriers(params);
        self.region(body);
        self.start_block(next_turn);
        self.code.put(S::Branch, &[header]);
    }

    pub(super) fn jump(&mut self, data: &InstData) {
        let target = Target::of(data.op).expect("it is a jump");
        self.give_to_carriers(target.values(self.function), &data.args);
        self.go_to(target);
    }

    fn go_to(&mut self, mut target: Target) {
        if let Some(label) = self.flow.obstacle(&self.flow.open, target) {
            let Construct { beyond, heading, .. } = &self.flow.constructs[&label];
            let index = beyond.iter().position(|&it| it == target).expect("the survey saw it");
            let number = self.module.word(index as Word + 1);
            self.code.put(S::Store, &[*heading, number]);
            target = Target::End(label);
        }
        self.code.put(S::Branch, &[self.flow.blocks[&target]]);
    }

    fn make_carriers(&mut self, values: &[Value]) {
        for &value in values {
            let ty = self.ty(self.function.ty(value));
            self.flow.carriers[value] = self.variable(ty);
        }
    }

    fn give_to_carriers(&mut self, values: &[Value], args: &[Value]) {
        for (&value, &arg) in values.iter().zip(args) {
            let id = match self.function.values[arg] {
                // This costs no move. A bool may still be combined into a condition.
                (ty, Def::Undef) if !ty.is_bool() => {
                    let ty = self.ty(ty);
                    self.module.constant(S::Undef, ty, &[])
                }
                _ => self.operand(arg),
            };
            self.code.put(S::Store, &[self.flow.carriers[value], id]);
        }
    }

    fn take_from_carriers(&mut self, values: &[Value]) {
        for &value in values {
            let carrier = self.flow.carriers[value];
            self.ids[value] = self.compute(S::Load, self.function.ty(value), &[carrier]);
        }
    }
}
