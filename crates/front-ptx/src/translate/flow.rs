//! Blocks, branches and predicates.

use super::Translator;
use crate::Result;
use crate::syntax::{LabelId, Operand};
use warpsmith_ir::{Class, MessageData, Op, Type, Value};
use warpsmith_lower::structurize::Node;

/// Instructions for which it matters which threads run them together.
const CONVERGENT: &[&str] = &[
    "activemask",
    "bar",
    "barrier",
    "call",
    "elect",
    "ldmatrix",
    "match",
    "mma",
    "movmatrix",
    "redux",
    "setmaxnreg",
    "shfl",
    "stmatrix",
    "tensormap.cp_fenceproxy",
    "vote",
    "wgmma",
    "wmma",
];
/// The others whose predicate must be a branch. Any not listed either only writes registers, or
/// hands its predicate to a load or a store.
const BRANCHING: &[&str] = &[
    "atom",
    "brkpt",
    "brx",
    "cp",
    "exit",
    "fence",
    "mbarrier",
    "membar",
    "red",
    "ret",
    "st.async",
    "tensormap",
    "trap",
];

fn begins_with_words(opcode: &str, words: &str) -> bool {
    opcode.strip_prefix(words).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Translator<'_, '_> {
    pub(super) fn guarded(&mut self, mnemonic: &str, guard: Option<&Operand>) -> Result<()> {
        let opcode = self.opcode;
        let is_in = |list: &[&str]| list.iter().any(|name| begins_with_words(opcode, name));
        let converges = is_in(CONVERGENT);
        if converges && self.signalled {
            // The structurizer can then keep the release of a lock inside the loop that takes it.
            let next = self.new_node();
            self.fall_into(next);
        }
        let guard = guard.map(|guard| self.read(guard, Type::BOOL)).transpose()?;
        match guard.filter(|&guard| self.b.bits(guard) != Some(1)) {
            Some(guard) if converges || is_in(BRANCHING) => {
                let [taken, after] = [self.new_node(), self.new_node()];
                self.graph.branch(&self.b, self.node, guard, [taken, after]);
                self.enter(taken);
                self.dispatch(mnemonic)?;
                self.fall_into(after);
            }
            guard => {
                self.guard = guard;
                self.dispatch(mnemonic)?;
                self.guard = None;
            }
        }
        Ok(())
    }

    /// The instruction's predicate, for a memory access.
    pub(super) fn predicate(&mut self) -> Value {
        self.guard.unwrap_or_else(|| self.b.bool(true))
    }

    pub(super) fn new_node(&mut self) -> Node {
        self.graph.add(&mut self.b)
    }

    pub(super) fn enter(&mut self, node: Node) {
        self.b.switch_to(self.graph.region(node));
        (self.node, self.signalled) = (node, false);
    }

    pub(super) fn fall_into(&mut self, node: Node) {
        self.graph.jump(self.node, node);
        self.enter(node);
    }

    /// Goes on in a block that nothing leads to.
    fn enter_dead_code(&mut self) {
        let node = self.new_node();
        self.enter(node);
    }

    fn node_of(&mut self, label: LabelId) -> Node {
        *self.labels[label].get_or_insert_with(|| self.graph.add(&mut self.b))
    }

    pub(super) fn place_label(&mut self, label: LabelId) {
        if self.function.labels[label].is_target {
            let node = self.node_of(label);
            self.fall_into(node);
        }
    }

    pub(super) fn branch(&mut self) -> Result<()> {
        self.modifiers.flag("uni");
        let &[Operand::Label(label)] = self.exactly()? else {
            return Err(self.malformed("needs a label"));
        };
        let (next, target) = (self.new_node(), self.node_of(label));
        match self.guard {
            Some(guard) => self.graph.branch(&self.b, self.node, guard, [target, next]),
            None => self.graph.jump(self.node, target),
        }
        self.enter(next);
        Ok(())
    }

    pub(super) fn branch_by_index(&mut self) -> Result<()> {
        self.modifiers.ignore(|word| matches!(word, "idx" | "uni"));
        let [index, Operand::Label(table)] = self.exactly()? else {
            return Err(self.malformed("needs a list of targets"));
        };
        let index = self.read(index, Type::I32)?;
        let labels = &self.function.labels[*table].targets;
        self.spend(labels.len())?;
        let cases: Vec<_> = (0..).zip(labels).map(|(i, &label)| (i, self.node_of(label))).collect();
        self.switch(index, &cases, Class::Bounds, "the index of `brx.idx` is past its targets");
        Ok(())
    }

    /// Goes to one of `cases`, or else faults.
    pub(super) fn switch(&mut self, on: Value, cases: &[(u64, Node)], class: Class, fault: &str) {
        let default = self.new_node();
        self.graph.switch(&mut self.b, self.node, on, cases, default);
        self.enter(default);
        self.fault(class, fault);
    }

    pub(super) fn check(&mut self, holds: Value, class: Class, text: &str) {
        let message = self.unit.message(MessageData::text(text));
        self.b.emit(Op::Check(class, message), &[holds], &[]);
    }

    pub(super) fn fault(&mut self, class: Class, text: &str) {
        let never = self.b.bool(false);
        self.check(never, class, text);
        self.b.mark_cold();
        self.end_block(Op::Unreachable, &[]);
    }

    pub(super) fn end_block(&mut self, terminator: Op, args: &[Value]) {
        self.b.emit(terminator, args, &[]);
        self.enter_dead_code();
    }
}
