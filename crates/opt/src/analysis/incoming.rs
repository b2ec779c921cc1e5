//! Which instructions supply the results of each construct and the parameters of each loop.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Def, Function, Inst, Label, Op, Region, SideTable, Value};

pub struct Incoming {
    suppliers: FxHashMap<Def, SmallVec<[Inst; 2]>>,
    /// Where each result or parameter stands among its fellows.
    position: SideTable<Value, u32>,
}

impl Incoming {
    pub fn of(function: &Function) -> Self {
        let mut this = Self { suppliers: FxHashMap::default(), position: SideTable::default() };
        function.walk(function.body, &mut |inst, data| {
            let supplied = match data.op {
                Op::Break(label) => Some(Def::Result(label)),
                Op::Continue(label) => Some(Def::Param(function[label].op.regions()[0])),
                Op::Loop(body) => Some(Def::Param(body)),
                _ => None,
            };
            if let Some(def) = supplied {
                this.suppliers.entry(def).or_default().push(inst);
            }
            if let Some(&region) = data.op.regions().first() {
                let results = data.results.iter().zip(0..);
                for (&value, position) in results.chain(function[region].params.iter().zip(0..)) {
                    this.position[value] = position;
                }
            }
        });
        this
    }

    fn suppliers(&self, def: Def) -> &[Inst] {
        self.suppliers.get(&def).map_or(&[], |insts| insts)
    }

    pub fn breaks(&self, label: Label) -> &[Inst] {
        self.suppliers(Def::Result(label))
    }

    pub fn continues(&self, body: Region) -> &[Inst] {
        self.suppliers(Def::Param(body)).get(1..).unwrap_or_default()
    }

    /// Whether a loop's only `Continue` is the last instruction of its body.
    pub fn continues_only_at_end(&self, function: &Function, label: Label) -> bool {
        let body = function[label].op.regions()[0];
        self.continues(body).len() == 1 && function.terminator(body).op == Op::Continue(label)
    }

    /// Each value that may become `value`. For a loop's parameter, the first is the initial one.
    pub fn values<'a>(
        &'a self,
        function: &'a Function,
        value: Value,
    ) -> impl Iterator<Item = Value> + 'a {
        let position = self.position[value] as usize;
        self.suppliers(function.def(value)).iter().map(move |&inst| function[inst].args[position])
    }
}
