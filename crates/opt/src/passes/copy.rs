//! Copies of instructions, within a function or from another.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Builder, Def, Function, Inst, InstData, Label, Op, Region, Value, Values};

/// What the copies so far call the values and labels of their originals.
#[derive(Default)]
pub struct Copier {
    values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
}

/// Where originals come from, and what to do with them besides copying.
pub trait Source {
    fn function<'a>(&'a self, b: &'a Builder) -> &'a Function;

    /// May change the instruction, whose operands are already the copies', or emit something else
    /// and give its results.
    fn adapt(&mut self, _b: &mut Builder, _data: &mut InstData) -> Option<Values> {
        None
    }
}

/// The function under construction itself.
pub struct Own;

impl Source for Own {
    fn function<'a>(&'a self, b: &'a Builder) -> &'a Function {
        b
    }
}

impl Copier {
    pub fn bind(&mut self, originals: &[Value], copies: &[Value]) {
        self.values.extend(originals.iter().copied().zip(copies.iter().copied()));
    }

    pub fn values(&self, b: &mut Builder, source: &impl Source, originals: &[Value]) -> Values {
        let copy = |&value| match source.function(b).values[value] {
            (ty, Def::Const(bits)) => b.constant(ty, bits),
            (ty, Def::Undef) => b.undef(ty),
            _ => self.values.get(&value).copied().unwrap_or(value),
        };
        originals.iter().map(copy).collect()
    }

    /// Appends copies of `insts`.
    pub fn copy(&mut self, b: &mut Builder, source: &mut impl Source, insts: &[Inst]) {
        for &inst in insts {
            let mut data = source.function(b)[inst].clone();
            data.args = self.values(b, source, &data.args);
            if let Op::Break(label) | Op::Continue(label) = &mut data.op {
                *label = self.labels.get(label).copied().unwrap_or(*label);
            }
            b.span = data.span;
            let results =
                source.adapt(b, &mut data).unwrap_or_else(|| self.emit(b, source, inst, &data));
            self.bind(&data.results, &results);
        }
    }

    fn emit(
        &mut self,
        b: &mut Builder,
        source: &mut impl Source,
        inst: Inst,
        data: &InstData,
    ) -> Values {
        let op = match data.op {
            Op::Block(_) => Op::Block(b.new_region()),
            Op::Loop(_) => Op::Loop(b.new_region()),
            Op::If(_) => Op::If([b.new_region(), b.new_region()]),
            other => other,
        };
        let types = source.function(b).types(&data.results);
        let copy = b.emit(op, &data.args, &types);
        for (&from, &to) in data.op.regions().iter().zip(op.regions()) {
            self.labels.insert(inst, copy);
            self.fill(b, source, from, to);
        }
        b[copy].results.clone()
    }

    fn fill(&mut self, b: &mut Builder, source: &mut impl Source, from: Region, to: Region) {
        let original = source.function(b)[from].clone();
        (b[to].cold, b[to].unroll) = (original.cold, original.unroll);
        for &param in &original.params {
            let ty = source.function(b).ty(param);
            self.values.insert(param, b.add_param(to, ty));
        }
        b.within(to, |b| self.copy(b, source, &original.insts));
    }
}
