//! Loops in which a thread waits for another, which matter wherever threads run in step.

use super::{Incoming, Induction};
use crate::has;
use rustc_hash::FxHashSet;

use warpsmith_ir::{Access, AtomicOp, Function, InstData, Kernel, Label, Op, Space};

/// Whether it may see what another thread is writing.
pub fn reads_atomic(inst: &InstData) -> bool {
    let is_shared = |access: Access| access.atomic.is_some() && access.space != Space::Private;
    !inst.results.is_empty() && inst.op.access().is_some_and(is_shared)
}

/// The loops that may be waiting for another thread: they read an atomic, and count nothing.
pub fn waiting_loops(function: &Function) -> Vec<Label> {
    if !function.any(function.body, &mut |inst| reads_atomic(inst)) {
        return Vec::new();
    }
    let incoming = Incoming::of(function);
    let (mut loops, uses) = (Vec::new(), function.use_counts());
    function.walk(function.body, &mut |label, inst| {
        if let Op::Loop(body) = inst.op {
            loops.push((label, body));
        }
    });
    loops.retain(|&(_, body)| {
        let counts = |&param| {
            Induction::of(function, &incoming, body, param).is_some_and(|it| it.test.is_some())
        };
        !function[body].params.iter().any(counts)
            && function.any(body, &mut |inst| reads_atomic(inst) && uses[inst.results[0]] > 0)
    });
    loops.into_iter().map(|(label, _)| label).collect()
}

/// Those of the waiting loops that do more than try a swap again with the value that it last found.
pub fn waits_for_others(function: &Function) -> Vec<Label> {
    let mut loops = waiting_loops(function);
    loops.retain(|&label| {
        let body = function[label].op.regions()[0];
        let mut inside: FxHashSet<_> = function[body].params.iter().copied().collect();
        function.any(body, &mut |inst| {
            let is_retry = matches!(inst.op, Op::Atomic(AtomicOp::CompareExchange, _))
                && inside.contains(&inst.args[2]);
            if inst.args.iter().any(|arg| inside.contains(arg)) {
                inside.extend(&inst.results);
            }
            !is_retry && reads_atomic(inst)
        })
    });
    loops
}

/// Whether a loop swaps a constant into memory and looks at what was there, as one does to take a lock.
pub fn takes_lock(function: &Function, label: Label) -> bool {
    let mut found = Vec::new();
    function.any(function[label].op.regions()[0], &mut |inst| {
        if matches!(inst.op, Op::Atomic(AtomicOp::Exchange | AtomicOp::CompareExchange, _))
            && function.bits(inst.args[2]).is_some()
        {
            found.push(inst.results[0]);
        }
        inst.args.iter().any(|arg| found.contains(arg))
    })
}

/// Whether lanes may pass values to each other in volatile shared memory with no barrier, as older
/// CUDA does.
pub fn counts_on_lockstep(kernel: &Kernel) -> bool {
    has(kernel, |inst| matches!(inst.op, Op::Load(access) if is_volatile_shared(access)))
        && has(kernel, |inst| matches!(inst.op, Op::Store(access) if is_volatile_shared(access)))
}

pub fn is_volatile_shared(access: Access) -> bool {
    access.atomic.is_some() && matches!(access.space, Space::Shared | Space::Generic)
}
