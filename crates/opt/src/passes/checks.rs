//! Drops the checks that the author vouches for, and moves the rest up until they stand side by side.
//!
//! A back end tests a run of checks with one branch, and the loads that they guard then follow in
//! a straight line, where they can overlap. Checks keep their order, so the same one fails first.

use crate::rewrite;
use rustc_hash::FxHashSet;
use warpsmith_ir::{Def, Effect, Function, Inst, Kernel, Op, Region, SideTable, Values};

/// All that a run's checks need is live at once, so a run has a limit.
pub(super) const MAX_RUN: usize = 256;

pub fn drop_trusted_checks(kernel: &mut Kernel) {
    let trusted = FxHashSet::from_iter(std::mem::take(&mut kernel.trusted));
    if trusted.is_empty() {
        return;
    }
    for function in kernel.functions_mut() {
        rewrite(function, |_, inst| {
            matches!(inst.op, Op::Check(_, message) if trusted.contains(&message)).then(Values::new)
        });
    }
}

pub fn drop_claims(function: &mut Function) {
    let is_claim = |op| matches!(op, Op::Claim(_));
    if function.has(|inst| is_claim(inst.op)) {
        // One that has a result passes its operand on.
        rewrite(function, |_, inst| {
            is_claim(inst.op).then(|| inst.args[..inst.results.len()].into())
        });
    }
}

pub fn gather_checks(function: &mut Function) {
    let mut run = Run { waiting: SideTable::beside(&function.insts), ..Run::default() };
    gather_in(function, function.body, &mut run);
}

fn gather_in(function: &mut Function, region: Region, run: &mut Run) {
    let insts = std::mem::take(&mut function[region].insts);
    let mut ordered = Vec::with_capacity(insts.len());
    for inst in insts {
        let op = function[inst].op;
        match op {
            Op::Check(..) => {
                if run.depends_on_memory(function, inst) || run.checks.len() == MAX_RUN {
                    run.flush(&mut ordered);
                }
                run.add_check(function, inst);
            }
            Op::Load(access) | Op::Store(access) if access.atomic.is_none() => run.wait(inst, true),
            _ if op.effect() == Effect::Pure => {
                run.wait(inst, run.depends_on_memory(function, inst))
            }
            _ => {
                run.flush(&mut ordered);
                ordered.push(inst);
                for &inner in op.regions() {
                    gather_in(function, inner, run);
                }
            }
        }
    }
    function[region].insts = ordered;
}

#[derive(Clone, Copy)]
struct Waiting {
    position: usize,
    depends_on_memory: bool,
}

/// The checks gathered so far, what they need, and what they have passed.
#[derive(Default)]
struct Run {
    operands: Vec<Inst>,
    checks: Vec<Inst>,
    passed: Vec<Inst>,
    waiting: SideTable<Inst, Option<Waiting>>,
}

fn sources(function: &Function, inst: Inst) -> impl Iterator<Item = Inst> {
    function[inst].args.iter().filter_map(|&arg| match function.def(arg) {
        Def::Result(source) => Some(source),
        _ => None,
    })
}

impl Run {
    fn depends_on_memory(&self, function: &Function, inst: Inst) -> bool {
        sources(function, inst)
            .any(|source| self.waiting[source].is_some_and(|it| it.depends_on_memory))
    }

    fn wait(&mut self, inst: Inst, depends_on_memory: bool) {
        self.waiting[inst] = Some(Waiting { position: self.passed.len(), depends_on_memory });
        self.passed.push(inst);
    }

    fn add_check(&mut self, function: &Function, check: Inst) {
        let mut needed = Vec::new();
        let mut pending: Vec<_> = sources(function, check).collect();
        while let Some(inst) = pending.pop() {
            if let Some(waiting) = self.waiting[inst].take() {
                needed.push(waiting.position);
                pending.extend(sources(function, inst));
            }
        }
        needed.sort_unstable();
        self.operands.extend(needed.iter().map(|&position| self.passed[position]));
        self.checks.push(check);
    }

    fn flush(&mut self, ordered: &mut Vec<Inst>) {
        ordered.append(&mut self.operands);
        ordered.append(&mut self.checks);
        ordered.extend(self.passed.drain(..).filter(|&inst| self.waiting[inst].take().is_some()));
    }
}
