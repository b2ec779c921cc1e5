//! Ends the loops that a fault in another thread could keep going for ever.
//!
//! A thread that faults never sets the flag, releases the lock or fills the slot that others count
//! on. It can reach them only through memory and warp operations, so what comes from those is
//! *exposed*, and so is all that depends on it.

use super::recording::relaxed;
use super::{ALARM, Attachment};
use crate::turns::{now_and_then, start_each_turn};
use warpsmith_ir::{
    Alu, Builder, Class, Def, Effect, Function, Inst, InstData, Kernel, Label, Message, Op, Region,
    SideTable, Space, Type, Value,
};
use warpsmith_ir::{MessageData, Purpose};
use warpsmith_opt::analysis::Divergence;
use warpsmith_opt::{edit, has};

const TURNS_BETWEEN_POLLS: u64 = 1024;
/// A constant bound past this stands for "never", so its loop is not counted.
const LONGEST_COUNT: u64 = 1 << 32;

/// Makes each loop whose exit is exposed, and that is not plainly counted, look for a fault now
/// and then. The look is a `Check`, so that a back end treats it as it does any other way to end.
pub fn leave_loops_after_fault(kernel: &mut Kernel) {
    let Some(report) = Attachment::of(kernel) else { return };
    // A thread that faults only as it ends has done all that others count on.
    let is_deferred =
        |message: Message| kernel.messages[message].purpose == Some(Purpose::Deferred);
    if !has(kernel, |data| matches!(data.op, Op::Check(_, message) if !is_deferred(message))) {
        return;
    }
    // Where nothing orders threads, the only way to wait for one is a racy spin on global memory.
    let are_apart = faults_are_unheard(kernel);
    let mut message = None;
    kernel.edit_functions(|function, kernel| {
        for (label, continues) in loops_at_risk(function, are_apart) {
            let add = || kernel.messages.push(MessageData::default().with_purpose(Purpose::Poll));
            let message = *message.get_or_insert_with(add);
            let poll = |b: &mut Builder, turn| poll(b, turn, report, message);
            edit(function, |b| start_each_turn(b, label, &continues, poll));
        }
    });
}

/// Each loop that may spin for ever after a fault, with its continues.
fn loops_at_risk(function: &Function, are_apart: bool) -> Vec<(Label, Vec<Inst>)> {
    let exposes = |op: Op| match op {
        Op::Call(_) => true,
        Op::Load(access) if are_apart => matches!(access.space, Space::Global | Space::Generic),
        _ => !are_apart && op.effect() > Effect::ReadsConstant,
    };
    let flow = Flow::of(function, &exposes);
    let at_risk = |&&label: &&Label| {
        let spins = || function.any(function[label].op.regions()[0], &mut |data| exposes(data.op));
        flow.exposed_paths[label] && !flow.is_counted(label) && (!are_apart || spins())
    };
    flow.loops.iter().filter(at_risk).map(|&label| (label, flow.continues[label].clone())).collect()
}

/// Whether the threads that outlive a fault have no proper way to wait for those that it ends.
fn faults_are_unheard(kernel: &Kernel) -> bool {
    let listens = |data: &InstData| match data.op {
        Op::Load(access) => access.atomic.is_some(),
        op => matches!(op, Op::Atomic(..) | Op::Barrier | Op::Mbarrier(_)),
    };
    if has(kernel, listens) {
        return false;
    }
    if !has(kernel, |data| matches!(data.op, Op::Warp(_))) {
        return true;
    }
    if !kernel.callees.is_empty() {
        return false;
    }
    // A fault must end the whole warp, as those on arguments do, before lanes may first part.
    let (divergence, mut are_together) = (Divergence::of(kernel), true);
    !has(kernel, |data| match data.op {
        Op::Check(..) => !(are_together && divergence.is_uniform(data.args[0])),
        Op::If(_) | Op::Loop(_) => {
            are_together &= matches!(data.op, Op::If(_)) && divergence.is_uniform(data.args[0]);
            false
        }
        _ => false,
    })
}

fn poll(b: &mut Builder, turn: Value, report: Attachment, message: Message) {
    now_and_then(b, turn, TURNS_BETWEEN_POLLS, |b| {
        let address = report.address(b, ALARM);
        let alarm = b.load(Type::I32, relaxed(), address);
        let is_clear = b.alu_with(Alu::Eq, alarm, 0);
        b.emit(Op::Check(Class::Hang, message), &[is_clear], &[]);
    });
}

#[derive(Clone, Copy)]
enum Node {
    Value(Value),
    /// The path that a thread takes through a construct.
    Path(Label),
}

/// What depends on what, and where things stand in the tree.
struct Flow<'a> {
    function: &'a Function,
    exposes: &'a dyn Fn(Op) -> bool,
    loops: Vec<Label>,
    continues: SideTable<Label, Vec<Inst>>,
    /// Each instruction's number in program order, and the number after all that it holds.
    extent: SideTable<Inst, (u32, u32)>,
    /// The number of the first instruction of each loop's body.
    starts: SideTable<Region, u32>,
    /// For a loop, the conditions that decide in every turn whether there is another.
    guards: SideTable<Label, Vec<Value>>,
    exposed: SideTable<Value, bool>,
    exposed_paths: SideTable<Label, bool>,

    count: u32,
    sources: Vec<Node>,
    after_value: SideTable<Value, Vec<Node>>,
    after_path: SideTable<Label, Vec<Node>>,
}

impl<'a> Flow<'a> {
    fn of(function: &'a Function, exposes: &'a dyn Fn(Op) -> bool) -> Self {
        let mut flow = Self {
            function,
            exposes,
            loops: Vec::new(),
            continues: SideTable::default(),
            extent: SideTable::beside(&function.insts),
            starts: SideTable::default(),
            guards: SideTable::default(),
            exposed: SideTable::beside(&function.values),
            exposed_paths: SideTable::default(),
            count: 1,
            sources: Vec::new(),
            after_value: SideTable::default(),
            after_path: SideTable::default(),
        };
        if function.is_callee() {
            flow.sources.extend(function.params().iter().copied().map(Node::Value));
        }
        flow.connect(function.body, None);
        while let Some(node) = flow.sources.pop() {
            let (mark, dependants) = match node {
                Node::Value(value) => (&mut flow.exposed[value], &mut flow.after_value[value]),
                Node::Path(label) => (&mut flow.exposed_paths[label], &mut flow.after_path[label]),
            };
            *mark = true;
            flow.sources.append(dependants);
        }
        flow
    }

    /// Adds the edges under `region`, and gives the number of the outermost construct that a jump
    /// there names, with 0 for the function.
    fn connect(&mut self, region: Region, owner: Option<Label>) -> u32 {
        let function = self.function;
        self.starts[region] = self.count;
        let mut outermost = u32::MAX;
        for &inst in &function[region].insts {
            let data = &function[inst];
            let number = self.count;
            self.count += 1;
            self.extent[inst].0 = number;
            let results = data.results.iter().copied().map(Node::Value);
            match data.op {
                Op::Return | Op::Exit | Op::Unreachable => outermost = 0,
                Op::Break(label) => {
                    self.pass(&data.args, &function[label].results);
                    outermost = outermost.min(self.extent[label].0);
                }
                Op::Continue(label) => {
                    self.pass(&data.args, self.params(label));
                    self.continues[label].push(inst);
                    outermost = outermost.min(self.extent[label].0);
                }
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    let target = self.connect_construct(inst);
                    if target < number {
                        self.after_path[inst].extend(owner.map(Node::Path));
                        outermost = outermost.min(target);
                    }
                }
                op if !(self.exposes)(op) => {
                    data.args.iter().for_each(|&arg| self.after_value[arg].extend(results.clone()));
                }
                _ => self.sources.extend(results),
            }
            self.extent[inst].1 = self.count;
        }
        outermost
    }

    fn connect_construct(&mut self, label: Label) -> u32 {
        let data = &self.function[label];
        let chosen = data.results.iter().chain(self.params(label));
        self.after_path[label].extend(chosen.copied().map(Node::Value));
        let regions = data.op.regions().iter();
        let target = regions.map(|&region| self.connect(region, Some(label))).min();
        match data.op {
            Op::If(_) => self.after_value[data.args[0]].push(Node::Path(label)),
            Op::Loop(body) => {
                self.pass(&data.args, self.params(label));
                self.loops.push(label);
                self.find_guards(label, body);
            }
            _ => {}
        }
        target.unwrap_or(u32::MAX)
    }

    fn params(&self, label: Label) -> &'a [Value] {
        &self.function[self.function[label].op.regions()[0]].params
    }

    fn pass(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            self.after_value[from].push(Node::Value(to));
        }
    }

    /// Finds the `If`s in `region` that precede every `Continue` and have an arm that only leaves.
    fn find_guards(&mut self, label: Label, region: Region) {
        let function = self.function;
        let Some(first_continue) = self.continues[label].first().map(|&jump| self.extent[jump].0)
        else {
            return;
        };
        let start = self.extent[label].0;
        for &inst in &function[region].insts {
            let Op::If(arms) = function[inst].op else { continue };
            let only_leaves = |&arm: &Region| {
                let is_straight =
                    function[arm].insts.iter().all(|&inst| function[inst].op.regions().is_empty());
                is_straight
                    && match function.terminator(arm).op {
                        Op::Break(target) => self.extent[target].0 <= start,
                        Op::Continue(target) => self.extent[target].0 < start,
                        _ => true,
                    }
            };
            // An arm may also fall through to a `Break` of the loop.
            let falls_out = |&arm: &Region| {
                function[arm].insts.len() == 1
                    && function.terminator(arm).op == Op::Break(inst)
                    && function.terminator(region).op == Op::Break(label)
                    && self.continues[label].iter().all(|&jump| self.holds(inst, jump))
            };
            if self.extent[inst].0 < first_continue
                && arms.iter().any(|arm| only_leaves(arm) || falls_out(arm))
            {
                self.guards[label].push(function[inst].args[0]);
            }
        }
    }

    fn holds(&self, construct: Label, inst: Inst) -> bool {
        let (start, end) = self.extent[construct];
        (start..end).contains(&self.extent[inst].0)
    }

    fn is_invariant(&self, value: Value, label: Label) -> bool {
        let defined_at = match self.function.def(value) {
            Def::Const(_) | Def::Undef => 0,
            Def::Result(inst) => self.extent[inst].0,
            Def::Param(region) => self.starts[region] - 1,
        };
        defined_at < self.extent[label].0
    }

    /// Whether the loop ends when a counter reaches a bound, soon enough whatever other threads do.
    fn is_counted(&self, label: Label) -> bool {
        self.continues[label].is_empty()
            || self.guards[label].iter().any(|&guard| self.is_count(guard, label))
    }

    fn is_count(&self, guard: Value, label: Label) -> bool {
        let function = self.function;
        let guard = function.with_constant(Alu::Xor, guard).map_or(guard, |(negated, _)| negated);
        let Some((compare, &[left, right])) = function.as_alu(guard) else { return false };
        let counts_to = |tested: Value, bound: Value| {
            let Some((start, step)) = self.counter(tested, label) else { return false };
            let is_strict = matches!(compare, Alu::LtS | Alu::LtU);
            let ty = function.ty(bound);
            let is_unit = function.bits(step).is_some_and(|step| ty.signed(step).abs_diff(0) == 1);
            let is_short = ty.bits() <= 32 && (is_unit || is_strict && !self.exposed[step]);
            let is_sheltered = [start, step, bound].iter().all(|&value| !self.exposed[value]);
            self.is_invariant(bound, label)
                && function.bits(bound).is_none_or(|bound| bound <= LONGEST_COUNT)
                && (is_short || is_sheltered)
        };
        compare.signature().is_compare() && (counts_to(left, right) || counts_to(right, left))
    }

    /// The start and the step, if `value` is a counter of the loop, before or after its step.
    fn counter(&self, value: Value, label: Label) -> Option<(Value, Value)> {
        let function = self.function;
        let (first, others) = self.continues[label].split_first()?;
        let mut carried = self.params(label).iter().zip(&function[*first].args).enumerate();
        let (index, (&param, &next)) =
            carried.find(|(_, (param, next))| value == **param || value == **next)?;
        let step = match function.as_alu(next)? {
            (Alu::Add | Alu::Sub, &[base, step]) if base == param => step,
            (Alu::Add, &[step, base]) if base == param => step,
            _ => return None,
        };
        let always = others.iter().all(|&jump| function[jump].args[index] == next);
        (always && self.is_invariant(step, label)).then(|| (function[label].args[index], step))
    }
}
