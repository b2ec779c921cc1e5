//! Finds the values that may decide a branch. A read of one from memory that others write is a poll.

use warpsmith_ir::{Def, Function, Inst, Local, Op, Region, SideTable, Space, Value};

pub(crate) fn deciding_values(function: &Function) -> SideTable<Value, bool> {
    let mut work = Vec::new();
    let mut sets = SideTable::<Local, Vec<Value>>::default();
    let mut breaks = SideTable::<Inst, Vec<Inst>>::default();
    let mut entries = SideTable::<Region, Vec<Inst>>::default();
    // Unoptimised code keeps its variables in memory, which is taken to be all one.
    let mut spilled = Vec::new();
    let is_variable = |op: Op| {
        op.access().is_some_and(|access| {
            let may_be_private = matches!(access.space, Space::Private | Space::Generic);
            may_be_private && access.atomic.is_none() && !function.slots.is_empty()
        })
    };
    function.walk(function.body, &mut |inst, data| match data.op {
        // What leaves the function may decide one elsewhere.
        Op::If(_) | Op::Return | Op::Call(_) => work.extend(&data.args),
        Op::Set(local) => sets[local].push(data.args[0]),
        Op::Break(label) => breaks[label].push(inst),
        Op::Loop(body) => entries[body].push(inst),
        Op::Continue(label) => entries[function[label].op.regions()[0]].push(inst),
        Op::Store(_) if is_variable(data.op) => spilled.extend(&data.args[2..]),
        _ => {}
    });
    if function.is_callee() {
        work.append(&mut spilled);
    }

    let mut decides = SideTable::<Value, bool>::beside(&function.values);
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut decides[value], true) {
            continue;
        }
        let passed = |values: &[Value], jumps: &[Inst], work: &mut Vec<Value>| {
            let index = values.iter().position(|&other| other == value).unwrap_or(0);
            work.extend(jumps.iter().map(|&jump| function[jump].args[index]));
        };
        match function.def(value) {
            Def::Param(region) => passed(&function[region].params, &entries[region], &mut work),
            Def::Result(inst) => match function[inst].op {
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    passed(&function[inst].results, &breaks[inst], &mut work)
                }
                Op::Get(local) => work.append(&mut sets[local]),
                op @ Op::Load(_) if is_variable(op) => work.append(&mut spilled),
                Op::Load(_) | Op::Atomic(..) => {}
                _ => work.extend(&function[inst].args),
            },
            Def::Const(_) | Def::Undef => {}
        }
    }
    decides
}
