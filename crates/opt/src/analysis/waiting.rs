//! Loops in which a thread waits for another, which matter wherever threads run in step.

use super::{Incoming, Induction};
use crate::has;

use warpsmith_ir::{Access, AtomicOp, Function, InstData, Kernel, Label, Op, Space};

/// The loops that may be waiting for another thread: they read an atomic, and count nothing.
pub fn waiting_loops(function: &Function) -> Vec<Label> {
    let reads_atomic = |inst: &InstData| {
        !inst.results.is_empty() && inst.op.access().is_some_and(|access| access.atomic.is_some())
    };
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

/// Whether a loop swaps a constant into memory, as one does to take a lock.
pub fn takes_lock(function: &Function, label: Label) -> bool {
    function.any(function[label].op.regions()[0], &mut |inst| {
        matches!(inst.op, Op::Atomic(AtomicOp::Exchange | AtomicOp::CompareExchange, _))
            && function.bits(inst.args[2]).is_some()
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
