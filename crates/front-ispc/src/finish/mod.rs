//! Optimises the draft that `lower` makes, and fits its memory to where it will run.

mod fuse;
mod registers;
mod remote;
mod warp;

use crate::plan::{Host, Plan};
use crate::tree::Unit;
use warpsmith_ir::{Def, Function, InstData, Kernel, Op, SideTable, Space, Symbol};
use warpsmith_opt::passes::{hoist_invariants, unroll_loops};
use warpsmith_opt::{rewrite, run, tidy_in_rounds};

/// With no plan, the result is a kernel for a warp of any device.
pub fn finish(kernel: &mut Kernel, unit: &Unit, plan: Option<&mut Plan>) {
    if plan.as_ref().is_none_or(|plan| plan.host != Host::Remote) {
        merge_spaces(kernel);
    }
    tidy_in_rounds(kernel, |kernel| {
        run!(kernel, registers::promote_variables) || run!(kernel, each unroll_loops)
    });
    if unit.options.fuses_multiplies {
        run!(kernel, each hoist_invariants);
        run!(kernel, fuse::fuse_multiplies);
    }
    run!(kernel, drop_unused_memory);
    match plan {
        None => run!(kernel, warp::keep_lanes_in_step),
        Some(plan) if plan.host == Host::Remote => {
            run!(kernel, remote::reach_into_device, plan)
        }
        Some(_) => {}
    }
}

/// Forgets which accesses are our own. A generic one would be taken to differ from lane to lane.
fn merge_spaces(kernel: &mut Kernel) {
    let accesses = kernel.body.insts.values_mut().filter_map(|inst| inst.op.access_mut());
    accesses.filter(|it| it.space == Space::Generic).for_each(|it| it.space = Space::Global);
}

/// A declaration with no value makes such a store, which ends the life of what was there.
fn stores_nothing(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Store(_)) && function.def(inst.args[2]) == Def::Undef
}

fn drop_unused_memory(kernel: &mut Kernel) {
    let mut is_used = SideTable::<Symbol, bool>::default();
    rewrite(&mut kernel.body, |b, inst| {
        if let Op::SymbolAddress(symbol) = inst.op {
            is_used[symbol] = true;
        }
        stores_nothing(b, inst).then(Default::default)
    });
    let mut renamed = SideTable::<Symbol, Option<Symbol>>::default();
    for (symbol, data) in std::mem::take(&mut kernel.symbols).iter() {
        if is_used[symbol] || data.space != Space::Shared {
            renamed[symbol] = Some(kernel.symbols.push(data.clone()));
        }
    }
    let addressed = kernel.body.insts.values_mut().filter_map(|inst| match &mut inst.op {
        Op::SymbolAddress(symbol) => Some(symbol),
        _ => None,
    });
    let linked = kernel.relocations.iter_mut().flat_map(|it| [&mut it.holder, &mut it.target]);
    addressed.chain(linked).for_each(|symbol| *symbol = renamed[*symbol].unwrap_or(*symbol));
}
