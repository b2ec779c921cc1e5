//! Replaces calls with copies of their callees. `inlining_policy` says which.

use super::copy::{Copier, Source};
use super::inlining_policy::{Calls, callees_that_stay};
use crate::analysis::CallGraph;
use crate::rewrite;
use smallvec::smallvec;
use warpsmith_ir::{
    Builder, Callee, Diagnostic, Entity, Function, InstData, Kernel, Label, Local, Op, SideTable,
    Slot, Table, Value, Values,
};

/// Refuses a kernel that would pass the limits, or that recurses where it cannot, before copying anything.
pub fn inline_calls(kernel: &mut Kernel, calls: Calls) -> Result<(), Diagnostic> {
    let staying = callees_that_stay(kernel, calls)?;
    let originals = std::mem::take(&mut kernel.callees);
    if originals.is_empty() {
        return Ok(());
    }
    let mut renamed = SideTable::default();
    for &callee in &staying {
        renamed[callee] = Some(kernel.callees.push(originals[callee].clone()));
    }
    let inliner = Inliner { originals: &originals, renamed: &renamed };
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| match inst.op {
            Op::Call(callee) => Some(inliner.call(b, callee, &inst.args)),
            _ => None,
        });
    }
    Ok(())
}

/// Drops the callees whose last call has been optimised away.
pub fn drop_unreached_callees(kernel: &mut Kernel) {
    if kernel.callees.is_empty() {
        return;
    }
    let reached = CallGraph::of(kernel).order;
    let mut originals = std::mem::take(&mut kernel.callees);
    let mut renamed = SideTable::<Callee, Option<Callee>>::default();
    for callee in reached {
        renamed[callee] = Some(kernel.callees.push(std::mem::take(&mut originals[callee])));
    }
    for inst in kernel.functions_mut().flat_map(|function| function.insts.values_mut()) {
        // An instruction that is no longer in its function may name one that has gone.
        if let Op::Call(callee) = &mut inst.op {
            *callee = renamed[*callee].unwrap_or(*callee);
        }
    }
}

/// Appends a copy of a function that makes no calls, and gives its results.
pub fn inline(b: &mut Builder, function: &Function, args: &[Value]) -> Values {
    Inliner { originals: &Table::default(), renamed: &SideTable::default() }.copy(b, function, args)
}

#[derive(Clone, Copy)]
struct Inliner<'a> {
    originals: &'a Table<Callee, Function>,
    /// The new number of each callee that stays.
    renamed: &'a SideTable<Callee, Option<Callee>>,
}

impl Inliner<'_> {
    fn call(self, b: &mut Builder, callee: Callee, args: &[Value]) -> Values {
        let function = &self.originals[callee];
        match self.renamed[callee] {
            Some(callee) => b.results_of(Op::Call(callee), args, &function.results),
            None => self.copy(b, function, args),
        }
    }

    fn copy(self, b: &mut Builder, function: &Function, args: &[Value]) -> Values {
        let (first_local, first_slot) = (b.locals.len(), b.slots.len());
        for &ty in function.locals.values() {
            b.local(ty);
        }
        for slot in function.slots.values() {
            b.slots.push(slot.clone());
        }
        let end = b.begin_block(&function.results);
        let mut copier = Copier::default();
        copier.bind(function.params(), args);
        let mut call = Call { inliner: self, function, end, first_local, first_slot };
        copier.copy(b, &mut call, &function[function.body].insts);
        b.end()
    }
}

struct Call<'a> {
    inliner: Inliner<'a>,
    function: &'a Function,
    end: Label,
    first_local: usize,
    first_slot: usize,
}

impl Source for Call<'_> {
    fn function<'a>(&'a self, _: &'a Builder) -> &'a Function {
        self.function
    }

    fn adapt(&mut self, b: &mut Builder, data: &mut InstData) -> Option<Values> {
        match &mut data.op {
            Op::Call(callee) => return Some(self.inliner.call(b, *callee, &data.args)),
            Op::KernelParam(index) => {
                let ty = self.function.ty(data.results[0]);
                return Some(smallvec![b.kernel_param(*index as usize, ty)]);
            }
            Op::Get(local) | Op::Set(local) => {
                *local = Local::new(self.first_local + local.index())
            }
            Op::SlotAddress(slot) => *slot = Slot::new(self.first_slot + slot.index()),
            Op::Return => data.op = Op::Break(self.end),
            _ => {}
        }
        None
    }
}
