//! Which parameters and results of callees may differ among the lanes that make a call together.
//!
//! All start as uniform, and each function is looked at again when what it depends on has changed.

use super::{CallGraph, Divergence};
use std::collections::BTreeSet;
use warpsmith_ir::{Callee, Function, Kernel, Op, SideTable, Value};

/// Whether each parameter and each result varies.
#[derive(Clone, Default)]
pub struct Signature {
    pub params: Vec<bool>,
    pub results: Vec<bool>,
}

pub struct Signatures(SideTable<Callee, Signature>);

impl Signatures {
    /// Each callee returns in one place, at its end.
    pub fn of(kernel: &Kernel) -> Self {
        let mut this = Self::all(kernel, false);
        if kernel.callees.is_empty() {
            return this;
        }
        let graph = CallGraph::of(kernel);
        let mut pending: BTreeSet<_> = graph.order.iter().copied().map(Some).collect();
        pending.insert(None);
        while let Some(caller) = pending.pop_first() {
            let function = caller.map_or(&kernel.body, |callee| &kernel.callees[callee]);
            let divergence = Divergence::with_signatures(function, kernel, caller, &this);
            function.walk(function.body, &mut |_, inst| {
                if let Op::Call(callee) = inst.op
                    && note(&mut this.0[callee].params, &inst.args, &divergence)
                {
                    pending.insert(Some(callee));
                }
            });
            if let Some(callee) = caller
                && note(&mut this.0[callee].results, returned(function), &divergence)
            {
                pending.extend(&graph.callers[callee]);
            }
        }
        this
    }

    pub(super) fn all(kernel: &Kernel, vary: bool) -> Self {
        let mut signatures = SideTable::default();
        for (callee, function) in kernel.callees.iter() {
            let params = vec![vary; function.params().len()];
            signatures[callee] = Signature { params, results: vec![vary; function.results.len()] };
        }
        Self(signatures)
    }

    pub fn get(&self, callee: Callee) -> &Signature {
        &self.0[callee]
    }
}

fn returned(function: &Function) -> &[Value] {
    &function.terminator(function.body).args
}

/// Marks the values that vary, and says whether any of that is news.
fn note(known: &mut [bool], values: &[Value], divergence: &Divergence) -> bool {
    let mut is_news = false;
    for (varies, &value) in known.iter_mut().zip(values) {
        if !*varies && !divergence.is_uniform(value) {
            (*varies, is_news) = (true, true);
        }
    }
    is_news
}
