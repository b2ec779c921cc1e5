//! What a kernel is able to do, which decides how much a launch must keep track of.

use warpsmith_ir::{BarrierOp, Claim, InstData, Kernel, Op, Order, Queue, Scope, Space};

#[derive(Default)]
pub(crate) struct Traits {
    /// Those of its fences, acquires and releases, with none wider than the device.
    pub scopes: Vec<Scope>,
    pub has_ordered_atomics: bool,
    /// Whether anything but the block's barrier can order two warps.
    pub may_order_warps: bool,
    pub may_order_clusters: bool,
    pub uses_heap: bool,
    pub synchronises_grid: bool,
    pub has_products: bool,
    /// Whether it ever asks where a shared variable is.
    pub names_shared: bool,
}

impl Traits {
    pub fn of(kernel: &Kernel) -> Self {
        let mut traits = Self { synchronises_grid: kernel.synchronises_grid(), ..Self::default() };
        for function in kernel.functions() {
            function.walk(function.body, &mut |_, inst| traits.add(kernel, inst));
        }
        traits
    }

    fn add(&mut self, kernel: &Kernel, inst: &InstData) {
        let ordering = match inst.op {
            Op::Fence(ordering) => Some(ordering),
            op => op.access().and_then(|access| access.atomic),
        };
        if let Some(ordering) = ordering.filter(|it| it.order != Order::Relaxed) {
            let scope = ordering.scope.min(Scope::Device);
            if !self.scopes.contains(&scope) {
                self.scopes.push(scope);
            }
            let is_shared = inst.op.access().is_some_and(|access| access.space == Space::Shared);
            (self.has_ordered_atomics, self.may_order_warps) = (true, true);
            self.may_order_clusters |= scope == Scope::Device && !is_shared;
        }
        match inst.op {
            Op::NamedBarrier(op) => {
                self.may_order_warps |= inst.args.len() > 1 + usize::from(op == BarrierOp::Count);
            }
            Op::Mbarrier(_) | Op::Cluster(_) => self.may_order_warps = true,
            Op::Allocate | Op::Free => self.uses_heap = true,

            Op::Claim(Claim::Begin(Queue::Products)) => self.has_products = true,
            Op::SymbolAddress(symbol) => {
                self.names_shared |= kernel.symbols[symbol].space == Space::Shared
            }
            _ => {}
        }
    }
}
