//! What holds of each function together with all that it calls. It is worked out once for a unit.

use crate::convention::Convention;
use crate::tree::{Function, FunctionId, Unit};
use warpsmith_ir::SideTable;

/// A host really calls a function of more tokens than this, counting those that it inlines.
const MAX_INLINED_TOKENS: usize = 3000;

#[derive(Default)]
pub struct CallGraph {
    pub launches: SideTable<FunctionId, bool>,
    /// It may read what idle instances hold.
    pub sees_idle: SideTable<FunctionId, bool>,
    /// A host should call it, and not inline it.
    pub is_better_called: SideTable<FunctionId, bool>,
}

impl CallGraph {
    pub fn of(unit: &Unit) -> Self {
        let mut callers = SideTable::<FunctionId, Vec<_>>::default();
        for (id, function) in unit.functions.iter() {
            calls(function).iter().for_each(|&callee| callers[callee].push(id));
        }
        let with_callers = |holds: fn(&Function) -> bool| {
            let mut found = SideTable::<FunctionId, bool>::default();
            let mut work: Vec<_> =
                unit.functions.keys().filter(|&id| holds(&unit.functions[id])).collect();
            while let Some(id) = work.pop() {
                if !std::mem::replace(&mut found[id], true) {
                    work.extend(&callers[id]);
                }
            }
            found
        };
        Self {
            launches: with_callers(|it| it.body.as_ref().is_some_and(|body| body.facts.launches)),
            sees_idle: with_callers(|it| {
                it.is_unmasked || it.body.as_ref().is_none_or(|body| body.facts.idle_reads > 0)
            }),
            is_better_called: choose_calls(unit),
        }
    }
}

fn calls(function: &Function) -> &[FunctionId] {
    function.body.as_ref().map_or(&[], |body| &body.facts.calls)
}

fn choose_calls(unit: &Unit) -> SideTable<FunctionId, bool> {
    let mut is_called = SideTable::<FunctionId, bool>::default();
    // What a call adds to its caller. One that recurses adds nothing, since it is a real call.
    let mut inlined = SideTable::<FunctionId, usize>::default();
    for id in callees_first(unit) {
        let function = &unit.functions[id];
        let own = function.body.as_ref().map_or(0, |body| body.facts.tokens);
        let size = calls(function).iter().map(|&it| inlined[it]).fold(own, usize::saturating_add);
        let wants_inlining = function.wants_inlining.unwrap_or(size <= MAX_INLINED_TOKENS);
        is_called[id] = !wants_inlining && unit.usual_convention(id) == Convention::Ispc;
        inlined[id] = if is_called[id] { 0 } else { size };
    }
    is_called
}

/// Each function after those that it calls, as far as recursion allows.
fn callees_first(unit: &Unit) -> Vec<FunctionId> {
    let (mut order, mut seen) = (Vec::new(), SideTable::<FunctionId, bool>::default());
    let mut work: Vec<_> = unit.functions.keys().rev().map(|id| (id, false)).collect();
    while let Some((id, is_finished)) = work.pop() {
        if is_finished {
            order.push(id);
        } else if !std::mem::replace(&mut seen[id], true) {
            work.push((id, true));
            work.extend(calls(&unit.functions[id]).iter().map(|&callee| (callee, false)));
        }
    }
    order
}
