//! Which architecture a kernel's instructions come from, and what an older one does in their place.

use crate::target::Target;
use crate::{Arch, Cards};
use warpsmith_ir::{
    Arrival, BulkOp, Class, Diagnostic, Function, InstData, Kernel, MbarrierOp, Op, Span, WarpOp,
};
use warpsmith_lower::{
    Ability, drop_proxy_fences, looks_at_cluster, lower_lone_blocks, lower_mbarriers,
    refuse_missing,
};
use warpsmith_opt::{has, run};

/// The first architecture, from sm_80 on, with instructions for all that these kernels do.
pub fn least_arch(kernels: &[Kernel]) -> Arch {
    if kernels.iter().any(needs_suffix) {
        return Arch { number: 90, cards: Cards::Exact };
    }
    let is_from_hopper = |kernel: &Kernel| {
        let is_new = |op| looks_at_cluster(op) || matches!(op, Op::Bulk(_) | Op::ProxyFence(_));
        kernel.cluster.is_some() || has(kernel, |inst| is_new(inst.op)) || has_new_mbarriers(kernel)
    };
    Arch::sm(if kernels.iter().any(is_from_hopper) { 90 } else { 80 })
}

/// Whether it has instructions that later architectures need not keep.
pub fn needs_suffix(kernel: &Kernel) -> bool {
    has(kernel, |inst| {
        matches!(inst.op, Op::Bulk(BulkOp::Replace(..)) | Op::Warp(WarpOp::Warpgroup(_)))
    })
}

fn first_edit_of_map(kernel: &Kernel) -> Option<Span> {
    let mut found = None;
    has(kernel, |inst| {
        found = matches!(inst.op, Op::Bulk(BulkOp::Replace(..))).then_some(inst.span);
        found.is_some()
    });
    found
}

/// Whether it does more with an mbarrier than sm_80 can.
fn has_new_mbarriers(kernel: &Kernel) -> bool {
    let is_new = |function: &Function, inst: &InstData| match inst.op {
        Op::Mbarrier(MbarrierOp::Expect { .. } | MbarrierOp::Complete { .. }) => true,
        Op::Mbarrier(MbarrierOp::Arrive(Arrival { remote, expects, is_not_last, .. })) => {
            remote || expects || !is_not_last && function.bits(inst.args[1]) != Some(1)
        }
        _ => false,
    };
    kernel.functions().any(|function| function.has(|inst| is_new(function, inst)))
}

/// Refuses what the target can neither do nor emulate.
pub fn check(kernel: &Kernel, target: Target) -> Result<(), Diagnostic> {
    let name = target.name();
    if !target.has_clusters() {
        let refusal = refuse_missing(kernel, &[Ability::Clusters], &name.to_string());
        return refusal.map_err(|refusal| refusal.help("clusters begin at sm_90"));
    }
    // Its other maps may come from the driver, in a layout that only the card's own instruction knows.
    match first_edit_of_map(kernel).filter(|_| name.cards == Cards::Later) {
        Some(span) => {
            let why = format!("uses `tensormap.replace`, which {name} cannot do");
            let refusal = kernel.refusal(Class::Unsupported, why).at(kernel.locate(span));
            Err(refusal.help(format!("build it for {name}a")))
        }
        None => Ok(()),
    }
}

/// For a target before sm_90, once its bulk copies are emulated.
pub fn lower_hopper(kernel: &mut Kernel) {
    if has_new_mbarriers(kernel) {
        run!(kernel, lower_mbarriers);
    }
    run!(kernel, lower_lone_blocks);
    run!(kernel, drop_proxy_fences);
}
