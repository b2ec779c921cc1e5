//! What a kernel is able to do, which decides how much a launch must keep track of.

use warpsmith_ir::{
    Access, BarrierOp, Claim, Function, InstData, Kernel, Op, Order, Queue, Scope, Space,
};

#[derive(Default)]
pub(crate) struct Traits {
    /// Those of its fences, acquires and releases, with none wider than the device.
    pub scopes: Vec<Scope>,
    pub has_ordered_atomics: bool,
    /// Whether anything but the block's barrier can order two warps.
    pub may_order_warps: bool,
    pub may_order_clusters: bool,
    /// Whether its barriers and fences name the memory that they order.
    pub has_flags: bool,
    pub uses_heap: bool,
    pub synchronises_grid: bool,
    pub has_products: bool,
    /// Whether it ever asks where a shared variable is.
    pub names_shared: bool,
    has_barriers: bool,
    stores_results: bool,
    loads_results: bool,
}

pub(crate) fn is_strong_and_global(access: Access) -> bool {
    access.atomic.is_some() && matches!(access.space, Space::Global | Space::Generic)
}

/// Whether it is a strong store of something that was computed, and so of more than a flag.
pub(crate) fn stores_result(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Store(access) if access.atomic.is_some())
        && inst.args[2..].iter().any(|&value| function.bits(value).is_none())
}

impl Traits {
    pub fn of(kernel: &Kernel) -> Self {
        let mut traits = Self { synchronises_grid: kernel.synchronises_grid(), ..Self::default() };
        for function in kernel.functions() {
            function.walk(function.body, &mut |_, inst| traits.add(kernel, function, inst));
        }
        traits.may_order_clusters |= traits.may_look_back();
        traits
    }

    pub fn may_look_back(&self) -> bool {
        self.has_barriers && self.stores_results && self.loads_results
    }

    fn add(&mut self, kernel: &Kernel, function: &Function, inst: &InstData) {
        self.stores_results |=
            stores_result(function, inst) && inst.op.access().is_some_and(is_strong_and_global);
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
            Op::Barrier => self.has_barriers = true,
            Op::Load(access) => self.loads_results |= is_strong_and_global(access),
            Op::NamedBarrier(op) => {
                self.has_barriers = true;
                self.may_order_warps |= inst.args.len() > 1 + usize::from(op == BarrierOp::Count);
            }
            Op::Claim(Claim::BarrierFlags) => self.has_flags = true,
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
