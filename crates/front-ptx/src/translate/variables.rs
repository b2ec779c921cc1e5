//! The variables that the host may read and write, apart from any kernel.

use super::reach::Reach;
use super::unit::Unit;
use crate::Result;
use crate::syntax::{Operand, StateSpace, Tree, VariableId};
use rustc_hash::FxHashSet;
use warpsmith_ir::Kernel;

/// CUDA lets the host write any `.const` of the module, so none of those is known to keep its value.
pub fn host_variables(tree: &Tree) -> impl Iterator<Item = VariableId> {
    // Of two declarations with one name, the first stands for both.
    let mut seen = FxHashSet::default();
    tree.variables.keys().filter(move |&id| {
        let variable = &tree.variables[id];
        let outlives_launches = matches!(variable.space, StateSpace::Global | StateSpace::Const);
        variable.at_module_scope && outlives_launches && seen.insert(&variable.name)
    })
}

/// Whether this is a function's own constant, with the name of a variable that the host may write.
pub fn hides_host_variable(tree: &Tree, id: VariableId) -> bool {
    let own = &tree.variables[id];
    let is_local_constant = own.space == StateSpace::Const && !own.at_module_scope;
    is_local_constant && host_variables(tree).any(|other| tree.variables[other].name == own.name)
}

/// A kernel with no code, whose symbols are this variable and all that its first value points to.
pub fn variable(tree: &Tree, id: VariableId) -> Result<Kernel> {
    let mut reach = Reach::default();
    let mut pending = vec![id];
    while let Some(holder) = pending.pop() {
        if !reach.variables.insert(holder) {
            continue;
        }
        for (_, target) in &tree.variables[holder].addresses {
            if let Operand::Variable(target, _) = *target {
                pending.push(target);
            }
        }
    }
    let unit = Unit::with_reach(tree, Kernel::new(&*tree.variables[id].name), reach)?;
    unit.symbol(id).map_err(|refusal| refusal.at(tree.locate(tree.variables[id].at)))?;
    Ok(unit.kernel)
}
