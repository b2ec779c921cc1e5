//! Drops the copies through locals that nothing ends up using.
//!
//! A thread that uses an atomic's result has learnt something, and the checker judges what it does next
//! differently. So a result that only passes through temporaries and returns must not look used.

use warpsmith_ir::{Function, Local, Op, SideTable, Value};

pub fn drop_unused_copies(function: &mut Function) {
    if !function.has(|inst| matches!(inst.op, Op::Atomic(..))) {
        return;
    }
    let mut stored = SideTable::<Local, Vec<Value>>::default();
    let mut work = Vec::new();
    function.walk(function.body, &mut |_, inst| match inst.op {
        Op::Set(local) => stored[local].push(inst.args[0]),
        _ => work.extend_from_slice(&inst.args),
    });
    let mut is_needed = SideTable::<Local, bool>::default();
    while let Some(value) = work.pop() {
        if let Some(Op::Get(local)) = function.source(value).map(|inst| inst.op) {
            is_needed[local] = true;
            work.append(&mut stored[local]);
        }
    }
    for region in function.regions.values_mut() {
        region.insts.retain(|&inst| match function.insts[inst].op {
            Op::Get(local) | Op::Set(local) => is_needed[local],
            _ => true,
        });
    }
}
