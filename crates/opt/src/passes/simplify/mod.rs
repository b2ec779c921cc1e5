//! One walk that folds constants, shares repeated work, and drops the branches and checks that
//! earlier ones have decided. `algebra` holds the rules for values, and `control` those for regions.

mod algebra;
mod control;
mod headroom;
mod widths;

use crate::analysis::{Incoming, Range, Ranges};
use crate::rewrite::Renaming;
use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Access, Alu, Builder, Effect, Entity, Function, Inst, Kernel, Label, Op, Purpose, SideTable,
    Space, Type, Value, Values,
};

pub fn simplify(kernel: &mut Kernel) {
    kernel.edit_functions(|function, kernel| {
        *function = simplified(std::mem::take(function), kernel)
    });
}

fn simplified(function: Function, kernel: &Kernel) -> Function {
    let mut simplifier = Simplifier {
        kernel,
        incoming: Incoming::of(&function),
        ranges: Ranges::of_params(kernel, &function),
        renamed: Renaming::default(),
        available: FxHashMap::with_capacity_and_hasher(
            function.insts.len().min(512),
            Default::default(),
        ),
        learnt: Vec::new(),
        arrivals: FxHashMap::default(),
        born: SideTable::beside(&function.values),
        clock: 0,
        memory_epoch: 1,
        b: Builder::new(function),
    };
    simplifier.region(simplifier.b.body);
    simplifier.b.finish()
}

/// A computation whose result can be used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    args: [Value; 3],
    ty: Type,
    /// For a load of memory that may change: the writes that it comes after.
    memory_epoch: u32,
}

impl Key {
    fn new(op: Op, args: &[Value], ty: Type) -> Self {
        let mut padded = [Value::new(0); 3];
        padded[..args.len()].copy_from_slice(args);
        if matches!(op, Op::Alu(alu) if alu.is_commutative()) && padded[0] > padded[1] {
            padded.swap(0, 1);
        }
        Self { op, args: padded, ty, memory_epoch: 0 }
    }
}

/// A point to which knowledge can be wound back.
#[derive(Clone, Copy)]
struct Mark {
    learnt: usize,
    ranges: usize,
}

struct Simplifier<'a> {
    /// The function in hand is in `b` meanwhile.
    kernel: &'a Kernel,
    b: Builder,
    /// The jumps as they were before this pass.
    incoming: Incoming,
    ranges: Ranges,
    renamed: Renaming,
    available: FxHashMap<Key, Value>,
    /// What each entry of `available` replaced.
    learnt: Vec<(Key, Option<Value>)>,
    arrivals: FxHashMap<Label, control::Arrivals>,
    /// The time of each definition. What is older than a construct is visible after it.
    born: SideTable<Value, u32>,
    clock: u32,
    memory_epoch: u32,
}

impl Simplifier<'_> {
    fn range(&self, value: Value) -> Range {
        self.ranges.get(&self.b, value)
    }

    fn mark(&self) -> Mark {
        Mark { learnt: self.learnt.len(), ranges: self.ranges.mark() }
    }

    fn forget(&mut self, mark: Mark) {
        for (key, before) in self.learnt.drain(mark.learnt..).rev() {
            match before {
                Some(value) => self.available.insert(key, value),
                None => self.available.remove(&key),
            };
        }
        self.ranges.forget(mark.ranges);
    }

    fn learn(&mut self, key: Key, value: Value) {
        let before = self.available.insert(key, value);
        self.learnt.push((key, before));
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        let mut comparisons = Vec::new();
        self.ranges.assume_and_tell(&self.b, condition, holds, &mut |alu, left, right| {
            comparisons.push((alu, left, right));
        });
        let (yes, no) = (self.b.bool(true), self.b.bool(false));
        let mut budget = 16 + comparisons.len();
        while let Some((alu, left, right)) = comparisons.pop() {
            let key = |alu, args: [Value; 2]| Key::new(Op::Alu(alu), &args, Type::BOOL);
            self.learn(key(alu, [left, right]), yes);
            if let Some(negated) = alu.negated() {
                self.learn(key(negated, [right, left]), no);
            }
            if budget == 0 || !matches!(alu, Alu::LtU | Alu::LeU) {
                continue;
            }
            budget -= 1;
            self.learn_headroom(alu, left, right);
            if alu == Alu::LtU {
                comparisons.push((Alu::LeU, left, right));
            }
            if let Some((base, offset)) = self.b.with_constant(Alu::Add, left)
                && self.range(base).high <= self.b.ty(base).mask() - offset
            {
                comparisons.push((if offset > 0 { Alu::LtU } else { alu }, base, right));
            }
            let bounds = self.b.operands_of::<2>(Alu::MinU, right).into_iter().flatten();
            comparisons.extend(bounds.map(|bound| (alu, left, bound)));
        }
    }

    /// Whether a branch or a check has established this comparison.
    fn is_known(&self, alu: Alu, left: Value, right: Value) -> bool {
        let known = self.available.get(&Key::new(Op::Alu(alu), &[left, right], Type::BOOL));
        known.is_some_and(|&value| self.b.bits(value) == Some(1))
    }

    /// The value that stands for `value` here.
    fn current(&mut self, value: Value) -> Value {
        let value = self.renamed.get(value);
        match self.range(value).constant() {
            Some(bits) if self.b.bits(value).is_none() => {
                let ty = self.b.ty(value);
                self.b.constant(ty, bits)
            }
            _ => value,
        }
    }

    fn define(&mut self, value: Value, range: Range) {
        self.clock += 1;
        self.born[value] = self.clock;
        self.ranges.set(value, range);
    }

    fn define_unknown(&mut self, values: &[Value]) {
        for &value in values {
            self.define(value, Range::full(self.b.ty(value)));
        }
    }

    fn instruction(&mut self, inst: Inst) {
        for index in 0..self.b[inst].args.len() {
            self.b[inst].args[index] = self.current(self.b[inst].args[index]);
        }
        self.b.span = self.b[inst].span;
        let op = self.b[inst].op;
        match op {
            _ if op.effect() == Effect::Control => self.control(inst),
            _ if op.effect() == Effect::Pure => {
                let result = self.b[inst].results[0];
                let value = self.pure(inst);
                self.renamed.insert(result, value);
            }
            Op::Check(..) => self.check(inst),
            Op::Load(access) | Op::Store(access) => self.access(inst, access),
            _ => self.keep(inst),
        }
    }

    fn keep(&mut self, inst: Inst) {
        if self.b[inst].op.effect() == Effect::Acts {
            self.memory_epoch += 1;
        }
        self.b.append(inst);
        self.define_unknown(&self.b[inst].results.clone());
    }

    /// The result of a pure instruction, which is appended unless something simpler will do.
    fn pure(&mut self, inst: Inst) -> Value {
        let (op, result) = (self.b[inst].op, self.b[inst].results[0]);
        if matches!(op, Op::Alu(alu) if alu.is_commutative())
            && self.b.bits(self.b[inst].args[0]).is_some()
        {
            self.b[inst].args.swap(0, 1);
        }
        let (args, ty) = (Values::from_slice(&self.b[inst].args), self.b.ty(result));
        let key = Key::new(op, &args, ty);
        if let Some(&value) = self.available.get(&key) {
            return value;
        }
        let range = self.ranges.of_result(self.kernel, &self.b, op, &args, result);
        if let Some(bits) = range.constant() {
            return self.b.constant(ty, bits);
        }
        if let Some(value) = self.fold(op, &args, ty, range) {
            return value;
        }
        self.b.append(inst);
        self.define(result, range);
        self.learn(key, result);
        result
    }

    /// Emits arithmetic in its simplest form.
    fn make(&mut self, alu: Alu, args: &[Value], ty: Type) -> Value {
        let span = self.b.span;
        let inst = self.b.new_inst(Op::Alu(alu), args, &[ty], span);
        self.pure(inst)
    }

    fn make_with(&mut self, alu: Alu, left: Value, bits: u64) -> Value {
        let ty = self.b.ty(left);
        let right = self.b.constant(ty, bits);
        self.make(alu, &[left, right], ty)
    }

    fn check(&mut self, inst: Inst) {
        let condition = self.b[inst].args[0];
        let is_for_inliner = matches!(self.b[inst].op, Op::Check(_, message)
            if self.kernel.messages[message].purpose == Some(Purpose::Recursion));
        match self.b.bits(condition) {
            Some(1) if is_for_inliner => self.b.append(inst),
            Some(1) => {}
            Some(_) => {
                self.b.append(inst);
                self.b.emit(Op::Unreachable, &[], &[]);
            }
            None => {
                self.b.append(inst);
                self.assume(condition, true);
            }
        }
    }

    fn access(&mut self, inst: Inst, mut access: Access) {
        let (address, predicate) = (self.b[inst].args[0], self.b[inst].args[1]);
        let results = self.b[inst].results.clone();
        if self.b.bits(predicate) == Some(0) {
            for result in results {
                let ty = self.b.ty(result);
                self.renamed.insert(result, self.b.constant(ty, 0));
            }
            return;
        }
        let plain = Op::Load(Access { align: 1, ..access });
        access.align = access.align.max(1 << self.range(address).zeros.min(4));
        if let Some(known) = self.b[inst].op.access_mut() {
            *known = access;
        }
        let (&[result], None) = (&*results, access.atomic) else { return self.keep(inst) };
        let ty = self.b.ty(result);
        let memory_epoch = if access.space == Space::Constant { 0 } else { self.memory_epoch };
        let key = Key { memory_epoch, ..Key::new(plain, &[address, predicate], ty) };
        let from_table = self.b.bits(predicate).and_then(|_| self.table_entry(address, ty));
        match from_table.map(|bits| self.b.constant(ty, bits)).or(self.available.get(&key).copied())
        {
            Some(value) => self.renamed.insert(result, value),
            None => {
                self.keep(inst);
                self.learn(key, result);
            }
        }
    }

    /// The bits at a constant offset in a constant symbol.
    fn table_entry(&self, address: Value, ty: Type) -> Option<u64> {
        let (base, offset) = self.b.with_constant(Alu::Add, address).unwrap_or((address, 0));
        let Op::SymbolAddress(symbol) = self.b.source(base)?.op else { return None };
        let symbol = &self.kernel.symbols[symbol];
        if symbol.space != Space::Constant || ty.is_vector() || !self.kernel.relocations.is_empty()
        {
            return None;
        }
        let bytes = symbol.init.get(usize::try_from(offset).ok()?..)?.get(..ty.bytes() as usize)?;
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
