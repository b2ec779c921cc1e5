//! Appends instructions to a function. It folds arithmetic, and checks nothing.

mod arithmetic;
mod bits;
mod warp;

use crate::{
    Access, Function, Inst, Label, Local, Op, Region, Space, Span, Special, Type, Value, Values,
};
use smallvec::smallvec;
use std::ops::{Deref, DerefMut};

/// A function under construction, and the place where the next instruction goes.
///
/// Instructions that follow a terminator can never run, and are dropped.
#[derive(Debug)]
pub struct Builder {
    function: Function,
    /// The span that new instructions get.
    pub span: Span,
    region: Region,
    /// The constructs that are open, each with the region that holds it.
    open: Vec<(Label, Region)>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new(Function::default())
    }
}

impl Deref for Builder {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

impl DerefMut for Builder {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        &mut self.function
    }
}

impl Builder {
    /// Appends to the body of `function`.
    pub fn new(function: Function) -> Self {
        Self { region: function.body, function, span: Span::NONE, open: Vec::new() }
    }

    /// The function, with a `Return` added if its body has no terminator.
    pub fn finish(mut self) -> Function {
        self.region = self.body;
        if !self.is_terminated() {
            self.emit(Op::Return, &[], &[]);
        }
        self.function
    }

    /// Appends to `region` from now on, and gives the region that was in use.
    pub fn switch_to(&mut self, region: Region) -> Region {
        std::mem::replace(&mut self.region, region)
    }

    /// Appends to `region` for the time that `emit` runs.
    pub fn within<T>(&mut self, region: Region, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.switch_to(region);
        let result = emit(self);
        self.region = outer;
        result
    }

    /// Puts what `emit` appends at the start of `region`.
    pub fn prepend<T>(&mut self, region: Region, emit: impl FnOnce(&mut Self) -> T) -> T {
        let rest = std::mem::take(&mut self[region].insts);
        let result = self.within(region, emit);
        self[region].insts.extend(rest);
        result
    }

    pub fn region(&self) -> Region {
        self.region
    }

    /// How many constructs are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub fn is_terminated(&self) -> bool {
        self[self.region].insts.last().is_some_and(|&last| self[last].op.is_terminator())
    }

    /// Appends an instruction that is in no region.
    #[inline]
    pub fn append(&mut self, inst: Inst) {
        if !self.is_terminated() {
            self.function[self.region].insts.push(inst);
        }
    }

    pub fn emit(&mut self, op: Op, args: &[Value], results: &[Type]) -> Inst {
        let inst = self.function.new_inst(op, args, results, self.span);
        self.append(inst);
        inst
    }

    /// Emits an instruction with one result.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let inst = self.emit(op, args, &[ty]);
        self[inst].results[0]
    }

    /// Emits an instruction, and gives its results.
    pub fn results_of(&mut self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let inst = self.emit(op, args, types);
        self[inst].results.clone()
    }

    /// Adds a parameter to the function.
    pub fn param(&mut self, ty: Type) -> Value {
        self.function.add_param(self.function.body, ty)
    }

    /// The kernel's parameter with this index and type, from any of its functions.
    pub fn kernel_param(&mut self, index: usize, ty: Type) -> Value {
        if self.is_callee() {
            return self.value(Op::KernelParam(index as u32), &[], ty);
        }
        self.params()[index]
    }

    pub fn special(&mut self, special: Special) -> Value {
        self.value(Op::Special(special), &[], Type::I32)
    }

    pub fn local(&mut self, ty: Type) -> Local {
        self.locals.push(ty)
    }

    pub fn get(&mut self, local: Local) -> Value {
        self.value(Op::Get(local), &[], self.locals[local])
    }

    pub fn set(&mut self, local: Local, value: Value) {
        self.emit(Op::Set(local), &[value], &[]);
    }

    pub fn to_generic(&mut self, space: Space, address: Value) -> Value {
        self.value(Op::ToGeneric(space), &[address], Type::I64)
    }

    /// A load of one value, with no predicate.
    pub fn load(&mut self, ty: Type, access: Access, address: Value) -> Value {
        let always = self.constant(Type::BOOL.with_lanes(ty.lanes), 1);
        self.value(Op::Load(access), &[address, always], ty)
    }

    /// A store of one value, with no predicate.
    pub fn store(&mut self, access: Access, address: Value, value: Value) {
        let lanes = self.ty(value).lanes;
        let always = self.constant(Type::BOOL.with_lanes(lanes), 1);
        self.emit(Op::Store(access), &[address, always, value], &[]);
    }

    pub fn begin_block(&mut self, results: &[Type]) -> Label {
        let body = self.new_region();
        self.begin(Op::Block(body), &[], results)
    }

    /// Opens the arm that runs when `condition` holds.
    pub fn begin_if(&mut self, condition: Value, results: &[Type]) -> Label {
        let arms = [self.new_region(), self.new_region()];
        self.begin(Op::If(arms), &[condition], results)
    }

    /// Closes the first arm of the innermost construct, an `If`, and opens the second.
    pub fn begin_else(&mut self) {
        let (label, _) = *self.open.last().expect("an `If` is open");
        self.region = self[label].op.regions()[1];
    }

    /// Opens a loop, and gives its label and its parameters.
    pub fn begin_loop(&mut self, initial: &[Value], results: &[Type]) -> (Label, Values) {
        let body = self.new_region();
        let params = self.types(initial).iter().map(|&ty| self.add_param(body, ty)).collect();
        (self.begin(Op::Loop(body), initial, results), params)
    }

    fn begin(&mut self, op: Op, args: &[Value], results: &[Type]) -> Label {
        let label = self.emit(op, args, results);
        let outer = self.switch_to(op.regions()[0]);
        self.open.push((label, outer));
        label
    }

    /// Closes the innermost construct and gives its results. A region with no terminator gets a
    /// jump with no operands: a loop's body continues, and any other region breaks.
    pub fn end(&mut self) -> Values {
        let (label, outer) = self.open.pop().expect("a construct is open");
        let op = self[label].op;
        let jump = if let Op::Loop(_) = op { Op::Continue(label) } else { Op::Break(label) };
        for &region in op.regions() {
            self.region = region;
            if !self.is_terminated() {
                self.emit(jump, &[], &[]);
            }
        }
        self.region = outer;
        self[label].results.clone()
    }

    /// Marks the current region as one that seldom runs.
    pub fn mark_cold(&mut self) {
        self.function[self.region].cold = true;
    }

    pub fn break_to(&mut self, label: Label, results: &[Value]) {
        self.emit(Op::Break(label), results, &[]);
    }

    pub fn continue_to(&mut self, label: Label, params: &[Value]) {
        self.emit(Op::Continue(label), params, &[]);
    }

    /// `if condition { body }`
    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        self.begin_if(condition, &[]);
        body(self);
        self.end();
    }

    /// `if condition { then } else { otherwise }`, where each arm gives a value of type `ty`.
    pub fn choose(
        &mut self,
        condition: Value,
        ty: Type,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        self.choose_each(condition, &[ty], |b| smallvec![then(b)], |b| smallvec![otherwise(b)])[0]
    }

    /// [`choose`](Self::choose), for any number of values.
    pub fn choose_each(
        &mut self,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let label = self.begin_if(condition, types);
        let values = then(self);
        self.break_to(label, &values);
        self.begin_else();
        let values = otherwise(self);
        self.break_to(label, &values);
        self.end()
    }
}
