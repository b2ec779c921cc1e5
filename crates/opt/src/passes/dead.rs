//! Drops instructions, results and loop parameters that nothing needs.

use crate::analysis::{Incoming, Target};
use warpsmith_ir::{Effect, Function, Op, Region, SideTable, Value, Values};

pub fn drop_dead_code(function: &mut Function) {
    let live = live_values(function);
    sweep(function, function.body, &live);
}

fn live_values(function: &Function) -> SideTable<Value, bool> {
    let incoming = Incoming::of(function);
    let mut pending = Vec::new();
    function.walk(function.body, &mut |_, inst| {
        if inst.op.effect() == Effect::Acts || matches!(inst.op, Op::If(_) | Op::Return) {
            pending.extend_from_slice(&inst.args);
        }
    });
    let mut live = SideTable::beside(&function.values);
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        match function.source(value) {
            Some(inst) if inst.op.regions().is_empty() => pending.extend_from_slice(&inst.args),
            _ => pending.extend(incoming.values(function, value)),
        }
    }
    live
}

fn sweep(function: &mut Function, region: Region, live: &SideTable<Value, bool>) {
    let mut insts = std::mem::take(&mut function[region].insts);
    insts.retain(|&inst| {
        let op = function[inst].op;
        if op.effect() != Effect::Control {
            return op.effect() == Effect::Acts
                || function[inst].results.iter().any(|&result| live[result]);
        }
        if let Some(target) = Target::supplied_by(inst, op) {
            let supplied = function[inst].args.iter().zip(target.values(function));
            let kept: Values =
                supplied.filter(|(_, value)| live[**value]).map(|(&arg, _)| arg).collect();
            function[inst].args = kept;
        }
        // Jumps inside look at the old lists, so these shrink last.
        for &inner in op.regions() {
            sweep(function, inner, live);
            function[inner].params.retain(|param| live[*param]);
        }
        function[inst].results.retain(|result| live[*result]);
        true
    });
    function[region].insts = insts;
}
