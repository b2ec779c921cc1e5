//! Constructs and jumps, as labels and branches. Cold regions go after the rest.

use super::operand::Operand;
use super::uses::is_needed;
use super::{Emitter, Operands};
use std::fmt::{self, Display, Formatter, Write};
use warpsmith_ir::{Def, Inst, InstData, Label, Op, Region, SideTable, Value};

/// A label in the text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark(usize);

impl Display for Mark {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

#[derive(Default)]
pub struct Layout {
    /// For each mark, whether some branch names it.
    named: Vec<bool>,
    ends: SideTable<Label, Option<Mark>>,
    heads: SideTable<Label, Option<Mark>>,
    /// Where a loop's parameters wait for their turn. Only its head reads these registers, so they
    /// may be written in any order and at any time.
    next_turn: SideTable<Label, Operands>,
    passed_early: SideTable<Inst, bool>,
    /// A jump that is not written yet, and will not be if its mark comes next.
    pending: Option<Mark>,
    cold: Vec<(Mark, Region)>,
    in_cold_code: bool,
    /// Each check, with the mark to which its failure branches.
    pub failures: Vec<(Mark, Inst)>,
}

impl Layout {
    pub fn mark(&mut self) -> Mark {
        self.named.push(false);
        Mark(self.named.len() - 1)
    }
}

impl Emitter<'_> {
    pub(super) fn body(&mut self) {
        self.region(self.function.body);
        self.layout.in_cold_code = true;
        while let Some((mark, region)) = self.layout.cold.pop() {
            self.place(mark);
            self.region(region);
        }
        self.report_failures();
        self.flush_jump();
    }

    fn region(&mut self, region: Region) {
        let function = self.function;
        let insts = &function[region].insts;
        for (at, &inst) in insts.iter().enumerate() {
            let data = &function[inst];
            self.span = data.span;
            match data.op {
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    self.continue_early(data, insts[at + 1]);
                    self.construct(inst, data);
                }
                Op::Break(label) if !self.layout.passed_early[inst] => {
                    self.pass_results(label, &data.args);
                }
                Op::Continue(label) if !self.layout.passed_early[inst] => {
                    self.pass(&data.args, &self.layout.next_turn[label].clone());
                }
                op if !op.is_terminator() && is_needed(data, &self.uses) => self.plain(inst),
                _ => {}
            }
        }
        match self.destination(function.terminator(region)) {
            Some(mark) => self.jump(mark),
            None => put!(self, "ret"),
        }
    }

    /// Passes the operands of a `Continue` before the `If` that decides on it, where nothing else
    /// lies between them. ptxas would take those copies for the body of a loop that tests at its
    /// top, and write out the whole first turn.
    fn continue_early(&mut self, construct: &InstData, next: Inst) {
        let (function, Op::If(arms)) = (self.function, construct.op) else { return };
        let is_straight = |&arm: &Region| {
            function[arm].insts.iter().all(|&it| function[it].op.regions().is_empty())
        };
        let next = (construct.results.is_empty() && arms.iter().all(is_straight)).then_some(next);
        for jump in arms.map(|arm| function[arm].insts[0]).into_iter().chain(next) {
            if let Op::Continue(label) = function[jump].op {
                self.layout.passed_early[jump] = true;
                return self.pass(&function[jump].args, &self.layout.next_turn[label].clone());
            }
        }
    }

    /// Passes the results of an arm that does nothing else before the branch. ptxas would put those
    /// copies after the other arm's loads, where they wait for them even when they do not run.
    fn break_early(&mut self, label: Label, arms: [Region; 2]) {
        let function = self.function;
        let mut firsts = arms
            .into_iter()
            .rev()
            .filter(|&arm| !function[arm].cold)
            .map(|arm| function[arm].insts[0]);
        if let Some(jump) = firsts.find(|&jump| function[jump].op == Op::Break(label)) {
            self.pass_results(label, &function[jump].args);
            self.layout.passed_early[jump] = true;
        }
    }

    fn pass_results(&mut self, label: Label, values: &[Value]) {
        let results = self.function[label].results.iter().map(|&it| self.immediate(it));
        self.pass(values, &results.collect::<Operands>());
    }

    /// Where a terminator goes, or `None` if it ends the thread.
    fn destination(&self, terminator: &InstData) -> Option<Mark> {
        match terminator.op {
            Op::Break(label) => self.layout.ends[label],
            Op::Continue(label) => self.layout.heads[label],
            _ => None,
        }
    }

    fn construct(&mut self, label: Label, data: &InstData) {
        let (function, end) = (self.function, self.layout.mark());
        self.layout.ends[label] = Some(end);
        self.define_all(&data.results);
        match data.op {
            Op::If(arms) => {
                self.break_early(label, arms);
                self.branch(data.args[0], arms, end);
            }
            Op::Loop(body) => {
                let params = self.define_all(&function[body].params);
                let waiting_place = |(&param, &register): (&Value, &Operand)| match self.webs[param]
                {
                    Some(_) => register,
                    None => self.temporary(register.bank()),
                };
                let pairs = function[body].params.iter().zip(&params);
                let next_turn: Operands = pairs.map(waiting_place).collect();
                self.pass(&data.args, &next_turn);
                let head = self.layout.mark();
                self.layout.heads[label] = Some(head);
                self.layout.named[head.0] = true;
                self.place(head);
                params.iter().zip(&next_turn).for_each(|(&to, &from)| self.copy(to, from));
                self.layout.next_turn[label] = next_turn;
                self.region(body);
            }
            op => self.region(op.regions()[0]),
        }
        self.place(end);
    }

    /// One arm follows the branch, and the branch goes to the other.
    fn branch(&mut self, condition: Value, arms: [Region; 2], end: Mark) {
        let function = self.function;
        let is_bare = |arm: Region| match function[arm].insts[..] {
            [jump] => function[jump].args.is_empty() || self.layout.passed_early[jump],
            _ => false,
        };
        let eagerness = |arm: Region| match is_bare(arm) {
            true if self.destination(function.terminator(arm)) != Some(end) => 3,
            _ if function[arm].cold => 2,
            bare => u8::from(bare),
        };
        let if_true = eagerness(arms[0]) > eagerness(arms[1]);
        let (away, next) = (arms[usize::from(!if_true)], arms[usize::from(if_true)]);
        let (is_bare, condition) = (is_bare(away), self.source(condition));
        if is_bare {
            self.branch_if(condition, if_true, self.destination(function.terminator(away)));
            return self.region(next);
        }
        let mark = self.layout.mark();
        self.branch_if(condition, if_true, Some(mark));
        self.region(next);
        if function[away].cold && !self.layout.in_cold_code {
            self.name_destinations(away);
            self.layout.cold.push((mark, away));
        } else {
            self.place(mark);
            self.region(away);
        }
    }

    /// Keeps the marks to which a region that is written later will jump back.
    fn name_destinations(&mut self, region: Region) {
        self.function.walk(region, &mut |_, inst| {
            if let Some(mark) = self.destination(inst) {
                self.layout.named[mark.0] = true;
            }
        });
    }

    /// Branches to `mark`, or with none ends the thread, if `condition` is `wanted`.
    pub(super) fn branch_if(&mut self, condition: Operand, wanted: bool, mark: Option<Mark>) {
        let not = if wanted { "" } else { "!" };
        let Some(mark) = mark else { return put!(self, "@{not}{condition} ret") };
        self.layout.named[mark.0] = true;
        put!(self, "@{not}{condition} bra {mark}");
    }

    fn jump(&mut self, mark: Mark) {
        // A jump that follows another, with no mark between them, can never run.
        self.layout.pending.get_or_insert(mark);
    }

    pub(super) fn flush_jump(&mut self) {
        if let Some(mark) = self.layout.pending.take() {
            self.layout.named[mark.0] = true;
            let _ = writeln!(self.text, "\tbra.uni {mark};");
        }
    }

    pub(super) fn place(&mut self, mark: Mark) {
        self.layout.pending.take_if(|pending| *pending == mark);
        if self.layout.named[mark.0] {
            self.flush_jump();
            let _ = writeln!(self.text, "{mark}:");
        }
    }

    fn pass(&mut self, from: &[Value], to: &[Operand]) {
        for (&from, &to) in from.iter().zip(to) {
            // Cold code reports faults, and a record's unused fields must not look unwritten.
            if self.layout.in_cold_code || self.function.def(from) != Def::Undef {
                self.copy(to, self.immediate(from));
            }
        }
    }
}
