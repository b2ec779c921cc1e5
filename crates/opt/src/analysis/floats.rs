//! Which values are floats, whatever type they travel in.
//!
//! Compilers move floats as integers, and pairs of halves as floats. So the values that are copies of
//! each other make a class, and what computes with any of them tells what they all are.

use super::{Step, Worklist};
use warpsmith_ir::{Alu, Def, Function, InstData, Op, SideTable, Type, Value, WarpOp};

#[derive(Clone, Copy, Default)]
struct Class {
    float: Option<Type>,
    has_float_arithmetic: bool,
    has_integer_arithmetic: bool,
}

pub struct Floats {
    /// A forest, whose roots stand for the classes.
    parents: SideTable<Value, Option<Value>>,
    classes: SideTable<Value, Class>,
}

impl Floats {
    pub fn of(function: &Function) -> Self {
        let mut this = Self { parents: SideTable::default(), classes: SideTable::default() };
        let mut work = Worklist::of(function);
        while let Some(step) = work.take() {
            match step {
                Step::Pass { from, to } => this.unite(function, from, to),
                Step::Inst { inst, .. } => {
                    for &source in copied(&function[inst]) {
                        this.unite(function, source, function[inst].results[0]);
                    }
                }
            }
        }
        function.walk(function.body, &mut |_, inst| {
            let computes = matches!(inst.op, Op::Alu(_) | Op::Math(_)) && copied(inst).is_empty();
            for &value in inst.args.iter().chain(&inst.results) {
                let (ty, leader) = (function.ty(value), this.leader(value));
                let class = &mut this.classes[leader];
                if ty.is_float() {
                    class.float = Some(ty);
                    class.has_float_arithmetic |= computes;
                } else {
                    class.has_integer_arithmetic |= computes;
                }
            }
        });
        this
    }

    /// The type of float that a value or any copy of it has.
    pub fn float(&mut self, value: Value) -> Option<Type> {
        let leader = self.leader(value);
        self.classes[leader].float
    }

    /// Whether the value is computed with as an integer, and never as a float.
    pub fn is_taken_as_bits(&mut self, value: Value) -> bool {
        let leader = self.leader(value);
        let class = self.classes[leader];
        class.has_integer_arithmetic && !class.has_float_arithmetic
    }

    /// Whether anything computes with the value as a float, as against only moving it.
    pub fn is_computed_with(&mut self, value: Value) -> bool {
        let leader = self.leader(value);
        self.classes[leader].has_float_arithmetic
    }

    fn unite(&mut self, function: &Function, source: Value, copy: Value) {
        // One constant serves the whole function, so it would join classes that never meet.
        if matches!(function.def(source), Def::Const(_) | Def::Undef) {
            return;
        }
        let (source, copy) = (self.leader(source), self.leader(copy));
        if source != copy {
            self.parents[copy] = Some(source);
        }
    }

    fn leader(&mut self, mut value: Value) -> Value {
        while let Some(parent) = self.parents[value] {
            // Halving the path keeps later searches short.
            self.parents[value] = self.parents[parent].or(Some(parent));
            value = self.parents[value].unwrap_or(parent);
        }
        value
    }
}

/// The operands of which the result is a copy.
fn copied(inst: &InstData) -> &[Value] {
    match inst.op {
        Op::Alu(Alu::Bitcast) | Op::Warp(WarpOp::Shuffle(_)) => &inst.args[..1],
        Op::Alu(Alu::Select) => &inst.args[1..],
        _ => &[],
    }
}
