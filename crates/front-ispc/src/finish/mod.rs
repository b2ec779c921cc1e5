//! Optimises the draft that `lower` makes, and fits its memory to where it will run.

mod registers;
mod remote;
mod stack;
mod warp;

use crate::plan::{Host, Plan};
use crate::tree::Unit;
use warpsmith_ir::{Def, Function, InstData, Kernel, Op, SideTable, Space, Symbol};
use warpsmith_opt::passes::{Contraction, contract_floats, hoist_invariants};
use warpsmith_opt::{optimise_in_rounds, rewrite, run};

/// With no plan, the result is a kernel for a warp of any device.
pub fn finish(kernel: &mut Kernel, unit: &Unit, plan: Option<&mut Plan>) {
    if plan.as_ref().is_none_or(|plan| plan.host != Host::Remote) {
        merge_spaces(kernel);
    }
    optimise_in_rounds(kernel, |kernel| run!(kernel, registers::promote_variables));
    if unit.options.fuses_multiplies {
        // A product that a loop does not change is better made once than fused.
        run!(kernel, each hoist_invariants);
        run!(kernel, each contract_floats, Contraction::SoleUse);
    }
    run!(kernel, stack::put_variables_on_a_stack);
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
    for inst in all_instructions(kernel) {
        if let Some(access) = inst.op.access_mut()
            && access.space == Space::Generic
        {
            access.space = Space::Global;
        }
    }
}

fn all_instructions(kernel: &mut Kernel) -> impl Iterator<Item = &mut InstData> {
    kernel.functions_mut().flat_map(|function| function.insts.values_mut())
}

/// A declaration with no value makes such a store, which ends the life of what was there.
fn stores_nothing(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Store(_)) && function.def(inst.args[2]) == Def::Undef
}

fn drop_unused_memory(kernel: &mut Kernel) {
    let mut is_used = SideTable::<Symbol, bool>::default();
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            if let Op::SymbolAddress(symbol) = inst.op {
                is_used[symbol] = true;
            }
            stores_nothing(b, inst).then(Default::default)
        });
    }
    let mut renamed = SideTable::<Symbol, Option<Symbol>>::default();
    for (symbol, data) in std::mem::take(&mut kernel.symbols).iter() {
        if is_used[symbol] || data.space != Space::Shared {
            renamed[symbol] = Some(kernel.symbols.push(data.clone()));
        }
    }
    // An instruction that is no longer in its function may name one that has gone.
    let rename = |symbol: &mut Symbol| *symbol = renamed[*symbol].unwrap_or(*symbol);
    for inst in all_instructions(kernel) {
        if let Op::SymbolAddress(symbol) = &mut inst.op {
            rename(symbol);
        }
    }
    for relocation in &mut kernel.relocations {
        rename(&mut relocation.holder);
        rename(&mut relocation.target);
    }
}
