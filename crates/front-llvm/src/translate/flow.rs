//! One inlined copy of a function: its blocks, its phis and its variables.

use super::facts::{Facts, begins_life, grows_stack};
use super::values::Held;
use super::{Translator, Typed, mistyped};
use crate::model::{
    BlockId, Body, GlobalId, Instruction, LocalId, Opcode, Operand, Shape, Source, TypeId,
};
use crate::{Result, invalid, unsupported};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use warpsmith_ir::{Alu, Entity, Inst, Local, Op, SideTable, Span, Type, Values};
use warpsmith_lower::structurize::Node;

pub struct Frame<'m> {
    body: &'m Body,
    facts: Rc<Facts>,
    result: TypeId,
    /// That of the call.
    pub caller_span: Span,
    values: SideTable<LocalId, Option<Held>>,
    /// Those that hold each phi and each variable.
    locals: FxHashMap<LocalId, Rc<[Local]>>,
    nodes: SideTable<BlockId, Option<Node>>,
    /// The blocks that are reached but not translated, by rank.
    pending: BTreeSet<(usize, BlockId)>,
    exit: Exit,
}

enum Exit {
    NotReached,
    /// The caller goes on in the node of the function's only `ret`.
    Only(Held),
    Shared(Node, Rc<[Local]>),
}

impl<'m> Translator<'m> {
    pub(super) fn new_node(&mut self) -> Node {
        self.graph.add(&mut self.b)
    }

    pub(super) fn enter(&mut self, node: Node) {
        self.b.switch_to(self.graph.region(node));
        self.node = node;
    }

    pub(super) fn enter_dead_code(&mut self) {
        let node = self.new_node();
        self.enter(node);
    }

    pub(super) fn facts(&mut self, id: GlobalId, body: &Body) -> Rc<Facts> {
        self.facts.entry(id).or_insert_with(|| Rc::new(Facts::of(self.module, body))).clone()
    }

    /// Translates a body from the present node on, and leaves us in the node that follows it.
    pub(super) fn inline(
        &mut self,
        id: GlobalId,
        body: &'m Body,
        args: Vec<Typed>,
        result: TypeId,
    ) -> Result<Values> {
        let mut frame = Frame {
            body,
            facts: self.facts(id, body),
            result,
            caller_span: self.b.span,
            values: SideTable::default(),
            locals: FxHashMap::default(),
            nodes: SideTable::default(),
            pending: BTreeSet::from([(0, BlockId::new(0))]),
            exit: Exit::NotReached,
        };
        self.spend(frame.facts.size)?;
        for (index, arg) in args.into_iter().enumerate() {
            frame.values[LocalId::new(index)] = Some(self.hold(arg));
        }
        while let Some((_, block)) = frame.pending.pop_first() {
            self.enter(frame.nodes[block].unwrap_or(self.node));
            for instruction in &body.blocks[block] {
                self.b.span = self.span(id, instruction, frame.caller_span);
                self.translate(&mut frame, block, instruction)
                    .map_err(|error| self.locate(error, id, instruction))?;
            }
        }
        self.b.span = frame.caller_span;
        match frame.exit {
            Exit::NotReached => {
                self.enter_dead_code();
                self.undefined(result)
            }
            Exit::Only(Held { value, node }) => {
                self.enter(node);
                Ok(value.parts)
            }
            Exit::Shared(node, locals) => {
                self.enter(node);
                Ok(self.get_all(&locals))
            }
        }
    }

    fn translate(
        &mut self,
        frame: &mut Frame<'m>,
        block: BlockId,
        instruction: &'m Instruction,
    ) -> Result<()> {
        let Instruction { ref opcode, ref args, ty, result, .. } = *instruction;
        let is_variable = |local: &LocalId| frame.facts.variables.contains_key(local);
        let variable = args.first().and_then(|pointer| pointer.local()).filter(is_variable);
        let parts = match (opcode, variable, result) {
            (&Opcode::Alloca { element, .. }, _, Some(local)) if is_variable(&local) => {
                return self.declare_variable(frame, local, element);
            }
            (Opcode::Alloca { .. }, ..) if self.is_repeated(frame, block)? => {
                return Err(unsupported("an `alloca` in a loop is not supported"));
            }
            (Opcode::Load(..), Some(variable), _) => self.read_variable(frame, variable, ty)?,
            (Opcode::Store(_), Some(variable), _) => {
                return self.write_variable(frame, variable, args[1]);
            }
            (Opcode::Phi(..), _, Some(local)) => {
                self.locals_of(frame, local, ty).map(|it| self.get_all(&it))?
            }
            (Opcode::Call(..), ..) if let Some(local) = begins_life(self.module, instruction) => {
                self.forget_variable(frame, local);
                self.undefined(ty)?
            }
            (Opcode::Call(..), ..) => self.call(frame, instruction)?,
            _ if opcode.is_terminator() => return self.terminate(frame, block, instruction),
            _ => {
                let args = self.operands(frame, args)?;
                if let (Opcode::Store(_), [pointer, value]) = (opcode, &*args) {
                    // An optimiser leaves no variable in memory.
                    self.claim_vector(pointer, value, frame.facts.variables.is_empty());
                }
                self.observed(instruction, |t| t.compute(instruction, &args))?
            }
        };
        self.spend(1 + parts.len())?;
        if let Some(local) = result {
            frame.values[local] = Some(self.hold(Typed { ty, parts }));
        }
        Ok(())
    }

    fn is_repeated(&mut self, frame: &Frame, block: BlockId) -> Result<bool> {
        if frame.facts.ways_in[block] == 0 {
            return Ok(false);
        }
        self.spend(frame.facts.size).map(|()| grows_stack(self.module, frame.body, block))
    }

    /// Runs `emit`, checks what it gives, and takes note of what it emitted.
    pub(super) fn observed(
        &mut self,
        instruction: &Instruction,
        emit: impl FnOnce(&mut Self) -> Result<Values>,
    ) -> Result<Values> {
        let first = self.b.insts.len();
        let parts = emit(self)?;
        if !self
            .parts(instruction.ty)?
            .iter()
            .map(|part| part.ty)
            .eq(parts.iter().map(|&part| self.b.ty(part)))
        {
            return Err(mistyped());
        }
        let mut signals = false;
        for op in (first..self.b.insts.len()).map(|index| self.b[Inst::new(index)].op) {
            if let Op::Math(_)
            | Op::Alu(Alu::FAdd | Alu::FSub | Alu::FMul | Alu::FDiv | Alu::Sqrt) = op
            {
                self.uses_floats = true;
                self.needs_exact_floats |=
                    !(instruction.flags.contract && instruction.flags.approximate);
            }
            signals |= !matches!(op, Op::Load(_))
                && op.access().is_some_and(|access| access.atomic.is_some());
        }
        if !signals {
            return Ok(parts);
        }
        // With the release of a lock at the end of a node, the structurizer can keep it inside the
        // loop that takes the lock, and leave a barrier that follows it outside.
        let (held, next) = (self.hold(Typed { ty: instruction.ty, parts }), self.new_node());
        self.graph.jump(self.node, next);
        self.enter(next);
        Ok(self.fetch(&held).parts)
    }

    pub(super) fn operand(&mut self, frame: &Frame, operand: Operand) -> Result<Typed> {
        let Source::Local(local) = operand.source else { return self.constant(operand) };
        match &frame.values[local] {
            Some(held) if held.value.ty == operand.ty => {
                self.spend(held.value.parts.len()).map(|()| self.fetch(held))
            }
            Some(_) => Err(mistyped()),
            None => Err(invalid("a value is used before it is defined")),
        }
    }

    pub(super) fn operands(&mut self, frame: &Frame, operands: &[Operand]) -> Result<Vec<Typed>> {
        operands.iter().map(|&operand| self.operand(frame, operand)).collect()
    }

    pub(super) fn new_locals(&mut self, ty: TypeId) -> Result<Rc<[Local]>> {
        Ok(self.parts(ty)?.iter().map(|part| self.b.local(part.ty)).collect())
    }

    fn locals_of(&mut self, frame: &mut Frame, local: LocalId, ty: TypeId) -> Result<Rc<[Local]>> {
        Ok(match frame.locals.entry(local) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(self.new_locals(ty)?).clone(),
        })
    }

    pub(super) fn get_all(&mut self, locals: &[Local]) -> Values {
        locals.iter().map(|&local| self.b.get(local)).collect()
    }

    pub(super) fn set_all(&mut self, locals: &[Local], values: &[warpsmith_ir::Value]) {
        locals.iter().zip(values).for_each(|(&local, &value)| self.b.set(local, value));
    }

    fn declare_variable(&mut self, frame: &mut Frame, variable: LocalId, ty: TypeId) -> Result<()> {
        if !frame.facts.fixed.contains(&variable) {
            self.locals_of(frame, variable, ty)?;
        }
        // A kernel's own variables are declared only once.
        if self.callers.len() > 1 {
            self.forget_variable(frame, variable);
        }
        Ok(())
    }

    /// In a loop, a variable that starts its life again must not keep the last iteration's value.
    fn forget_variable(&mut self, frame: &Frame, variable: LocalId) {
        let locals = frame.locals.get(&variable);
        let locals = locals.filter(|_| frame.facts.variables.contains_key(&variable));
        for &local in locals.into_iter().flat_map(|it| it.iter()) {
            let ty = self.b.locals[local];
            let unset = self.b.undef(ty);
            self.b.set(local, unset);
            self.work += 1;
        }
    }

    fn read_variable(
        &mut self,
        frame: &mut Frame,
        variable: LocalId,
        ty: TypeId,
    ) -> Result<Values> {
        if let Some(held) = &frame.values[variable] {
            return Ok(self.fetch(held).parts);
        }
        let values = self.locals_of(frame, variable, ty).map(|locals| self.get_all(&locals))?;
        if let [only] = *values {
            self.notes.of[only].is_counted = frame.facts.counters.contains(&variable);
        }
        Ok(values)
    }

    fn write_variable(
        &mut self,
        frame: &mut Frame,
        variable: LocalId,
        value: Operand,
    ) -> Result<()> {
        let value = self.operand(frame, value)?;
        if frame.facts.fixed.contains(&variable) {
            frame.values[variable] = Some(self.hold(value));
        } else {
            let locals = self.locals_of(frame, variable, value.ty)?;
            self.set_all(&locals, &value.parts);
        }
        Ok(())
    }

    fn terminate(
        &mut self,
        frame: &mut Frame<'m>,
        block: BlockId,
        instruction: &Instruction,
    ) -> Result<()> {
        let targets = instruction.opcode.successors();
        let first = instruction.args.first().map(|&arg| self.operand(frame, arg)).transpose()?;
        match (&instruction.opcode, first) {
            (Opcode::Return, value) => self.leave(frame, value),
            (Opcode::Branch(_), None) => self.jump(frame, block, targets[0]),
            (Opcode::Branch(_), Some(Typed { parts, ty }))
                if self.module.types[ty].shape == Shape::Int(1) =>
            {
                if let Some(holds) = self.b.bits(parts[0]) {
                    return self.jump(frame, block, targets[usize::from(holds == 0)]);
                }
                let nodes =
                    [self.reach(frame, block, targets[0])?, self.reach(frame, block, targets[1])?];
                self.graph.branch(&self.b, self.node, parts[0], nodes);
                Ok(())
            }
            (Opcode::Switch(_), Some(selector)) => self.switch(frame, block, instruction, selector),
            (Opcode::Unreachable, _) => {
                self.b.mark_cold();
                self.b.emit(Op::Exit, &[], &[]);
                Ok(())
            }
            _ => Err(mistyped()),
        }
    }

    fn switch(
        &mut self,
        frame: &mut Frame<'m>,
        block: BlockId,
        instruction: &Instruction,
        selector: Typed,
    ) -> Result<()> {
        let Shape::Int(bits @ ..=64) = self.module.types[selector.ty].shape else {
            return Err(unsupported(
                "a `switch` on anything but an integer of up to 64 bits is not supported",
            ));
        };
        let (default, targets) =
            instruction.opcode.successors().split_first().ok_or_else(mistyped)?;
        let number =
            |&case| self.module.number(case).map(|number| number & u64::MAX >> (64 - bits));
        let numbers: Vec<_> =
            instruction.args[1..].iter().map(number).collect::<Option<_>>().ok_or_else(mistyped)?;
        if FxHashSet::from_iter(&numbers).len() != numbers.len() {
            return Err(invalid("a `switch` has the same case twice"));
        }
        self.spend(numbers.len())?;
        let selector =
            self.b.resize(selector.parts[0], if bits > 32 { Type::I64 } else { Type::I32 }, false);
        if let Some(known) = self.b.bits(selector) {
            let chosen = numbers.iter().position(|&number| number == known);
            return self.jump(frame, block, chosen.map_or(*default, |at| targets[at]));
        }
        let cases = numbers
            .into_iter()
            .zip(targets)
            .map(|(number, &to)| Ok((number, self.reach(frame, block, to)?)));
        let cases = cases.collect::<Result<Vec<_>>>()?;
        let default = self.reach(frame, block, *default)?;
        self.graph.switch(&mut self.b, self.node, selector, &cases, default);
        Ok(())
    }

    fn jump(&mut self, frame: &mut Frame<'m>, from: BlockId, to: BlockId) -> Result<()> {
        if frame.facts.ways_in[to] > 1 {
            let node = self.reach(frame, from, to)?;
            self.graph.jump(self.node, node);
            return Ok(());
        }
        frame.nodes[to] = Some(self.node);
        frame.pending.insert((frame.facts.rank[to], to));
        self.set_phis(frame, from, to)
    }

    /// Prepares for an edge, and gives the node that it leads to.
    fn reach(&mut self, frame: &mut Frame<'m>, from: BlockId, to: BlockId) -> Result<Node> {
        self.set_phis(frame, from, to)?;
        Ok(*frame.nodes[to].get_or_insert_with(|| {
            frame.pending.insert((frame.facts.rank[to], to));
            self.new_node()
        }))
    }

    /// A phi's locals are read only on entering its block, so it does no harm to set them before a
    /// branch that may go elsewhere, and edges need no nodes of their own.
    fn set_phis(&mut self, frame: &mut Frame<'m>, from: BlockId, to: BlockId) -> Result<()> {
        for phi in &frame.body.blocks[to] {
            let (Opcode::Phi(ty, blocks), Some(local)) = (&phi.opcode, phi.result) else { break };
            let at = blocks
                .binary_search(&from)
                .map_err(|_| invalid("a `phi` has no value for a block that leads to it"))?;
            let (value, locals) =
                (self.operand(frame, phi.args[at])?, self.locals_of(frame, local, *ty)?);
            if value.ty != *ty {
                return Err(mistyped());
            }
            self.set_all(&locals, &value.parts);
            self.spend(1)?;
        }
        Ok(())
    }

    fn leave(&mut self, frame: &mut Frame, value: Option<Typed>) -> Result<()> {
        let is_void = self.module.types[frame.result].shape == Shape::Void;
        let value = value.or(is_void.then(|| Typed { ty: frame.result, parts: Values::new() }));
        let value = value.filter(|value| value.ty == frame.result).ok_or_else(mistyped)?;
        if frame.facts.returns == 1 {
            frame.exit = Exit::Only(self.hold(value));
            return Ok(());
        }
        if let Exit::NotReached = frame.exit {
            frame.exit = Exit::Shared(self.new_node(), self.new_locals(value.ty)?);
        }
        if let Exit::Shared(node, locals) = &frame.exit {
            self.set_all(locals, &value.parts);
            self.graph.jump(self.node, *node);
        }
        Ok(())
    }
}
