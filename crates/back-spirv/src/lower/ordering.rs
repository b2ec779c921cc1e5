//! Sequential consistency, which Vulkan's atomics lack.

use warpsmith_ir::{InstData, Kernel, Op, Order, Ordering};
use warpsmith_opt::{has, rewrite};

/// Acquiring and releasing still let a write pass a later read. A fence between them is how
/// compilers for CPUs stop that, and drivers make it their hardware's full fence.
pub fn fence_sequential_writes(kernel: &mut Kernel) {
    if !has(kernel, |inst| sequential_write(inst).is_some()) {
        return;
    }
    rewrite(&mut kernel.body, |b, inst| {
        let ordering = sequential_write(inst)?;
        let types = b.types(&inst.results);
        let results = b.results_of(inst.op, &inst.args, &types);
        b.emit(Op::Fence(ordering), &[], &[]);
        Some(results)
    });
}

fn sequential_write(inst: &InstData) -> Option<Ordering> {
    let (Op::Store(access) | Op::Atomic(_, access)) = inst.op else { return None };
    access.atomic.filter(|ordering| ordering.order == Order::SeqCst)
}
