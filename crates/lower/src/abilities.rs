//! What only some devices can do, and what the others make of a kernel that asks.

use warpsmith_ir::{
    Alu, BulkOp, Class, ClusterOp, Diagnostic, Direction, InstData, Kernel, MessageData, Op, Scope,
    Space, Span, Special, Type,
};
use warpsmith_opt::address::moved;
use warpsmith_opt::{has, replace_values, rewrite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ability {
    /// Several blocks in a cluster, or a cluster's barrier.
    Clusters,
    GridSync,
    Heap,
    Clocks,
    Mbarriers,
    BulkCopies,
    /// Loads and stores of 16 bytes that are atomic.
    WideAtomics,
}

impl Ability {
    pub fn of(inst: &InstData) -> Option<Self> {
        Some(match inst.op {
            Op::Load(access) | Op::Store(access)
                if access.atomic.is_some() && moved(inst).len() > 1 =>
            {
                Self::WideAtomics
            }
            Op::Cluster(op) if op.is_barrier() => Self::Clusters,
            Op::Bulk(BulkOp::Post(_)) => Self::Clusters,
            Op::Bulk(BulkOp::Copy(copy)) if copy.direction == Direction::Send => Self::Clusters,
            Op::Bulk(BulkOp::FenceInits) | Op::Mbarrier(_) => Self::Mbarriers,
            Op::Bulk(_) => Self::BulkCopies,
            Op::Special(Special::GridWorkspace { .. }) => Self::GridSync,
            Op::Allocate | Op::Free => Self::Heap,
            Op::Clock(_) => Self::Clocks,
            _ => return None,
        })
    }

    pub const fn words(self) -> &'static str {
        match self {
            Self::Clusters => "uses clusters",
            Self::GridSync => "synchronises its grid",
            Self::WideAtomics => "loads or stores 16 bytes atomically",
            Self::Heap => "uses `malloc` or `free`",
            Self::Clocks => "reads a clock",
            Self::Mbarriers => "uses an `mbarrier`",
            Self::BulkCopies => "uses bulk copies or tensor maps",
        }
    }

    /// Where the kernel first needs it, if it does.
    pub fn first_use(self, kernel: &Kernel) -> Option<Span> {
        let mut found = None;
        let mut start = None;
        has(kernel, |inst| {
            start = start.or(Some(inst.span));
            found = (Self::of(inst) == Some(self)).then_some(inst.span);
            found.is_some()
        });
        let has_neighbours = kernel.cluster.is_some_and(|shape| shape != [1; 3]);
        found.or(start.filter(|_| self == Self::Clusters && has_neighbours))
    }
}

/// Refuses a kernel that needs one of these, naming the earliest in the list.
pub fn refuse_missing(
    kernel: &Kernel,
    missing: &[Ability],
    device: &str,
) -> Result<(), Diagnostic> {
    for ability in missing {
        if let Some(span) = ability.first_use(kernel) {
            let why = format!("{}, which {device} cannot do", ability.words());
            return Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(span)));
        }
    }
    Ok(())
}

/// For a device with no heap, where only null can be freed. A class with a virtual destructor names
/// `operator delete` even if nothing calls it, so a kernel need not be refused for that.
pub fn lower_frees_with_no_heap(kernel: &mut Kernel) {
    if !has(kernel, |inst| inst.op == Op::Free) {
        return;
    }
    let message =
        kernel.messages.push(MessageData::text("memory is freed that was never allocated"));
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            if inst.op != Op::Free {
                return None;
            }
            let is_null = b.alu_with(Alu::Eq, inst.args[0], 0);
            Some(b.results_of(Op::Check(Class::Bounds, message), &[is_null], &[]))
        });
    }
}

/// For a device on which each block is a cluster by itself. Clusters' barriers must have been refused.
pub fn lower_lone_blocks(kernel: &mut Kernel) {
    for inst in kernel.functions_mut().flat_map(|function| function.insts.values_mut()) {
        let ordering = match &mut inst.op {
            Op::Fence(ordering) => Some(ordering),
            op => op.access_mut().and_then(|access| access.atomic.as_mut()),
        };
        if let Some(ordering) = ordering.filter(|it| it.scope == Scope::Cluster) {
            ordering.scope = Scope::Block;
        }
    }
    if !has(kernel, |inst| looks_at_cluster(inst.op)) {
        return;
    }
    let has_clusters = kernel.cluster.is_some();
    replace_values(kernel, |b, inst| {
        Some(match inst.op {
            Op::Special(Special::ClusterDim(_)) => b.i32(1),
            Op::Special(Special::HasClusters) => b.i32(has_clusters.into()),
            Op::Cluster(ClusterOp::Map) => inst.args[0],
            Op::Cluster(ClusterOp::Rank) => b.i32(0),
            Op::Cluster(ClusterOp::ToGeneric) => b.to_generic(Space::Shared, inst.args[0]),
            Op::Cluster(ClusterOp::FromGeneric) => {
                b.value(Op::FromGeneric(Space::Shared), &inst.args, Type::I32)
            }
            Op::Cluster(ClusterOp::Holds) => {
                b.value(Op::IsInSpace(Space::Shared), &inst.args, Type::BOOL)
            }
            _ => return None,
        })
    });
}

/// Whether it would do otherwise in a cluster of several blocks.
pub fn looks_at_cluster(op: Op) -> bool {
    matches!(op, Op::Cluster(_) | Op::Special(Special::ClusterDim(_) | Special::HasClusters))
}
