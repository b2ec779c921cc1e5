//! The functions and variables that one entry reaches, found before any is translated.

use crate::syntax::{FunctionId, Operand, StateSpace, Statement, Tree, VariableId};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Reach {
    pub callees: Vec<FunctionId>,
    pub addressed: BTreeSet<FunctionId>,
    pub variables: BTreeSet<VariableId>,
    pub has_fixed_layout: bool,
    pub maps_addresses: bool,
}

impl Reach {
    pub fn of(tree: &Tree, entry: FunctionId) -> Self {
        let mut reach = Self::default();
        let is_shared = |id: &VariableId| tree.variables[*id].space == StateSpace::Shared;
        let mut seen = FxHashSet::default();
        let (mut uses_shared, mut names_shared) = (false, false);
        let mut functions = vec![entry];
        // Each operand, with whether it is the target of a call.
        let mut operands = Vec::new();
        while let Some(function) = functions.pop() {
            for statement in &tree.functions[function].statements {
                match *statement {
                    Statement::Declare(id) if tree.variables[id].space == StateSpace::Shared => {
                        reach.variables.insert(id);
                    }
                    Statement::Instruction(ref instruction) => {
                        uses_shared |= instruction.opcode.contains(".shared");
                        reach.maps_addresses |= instruction.mnemonic() == "mapa";
                        let is_call = instruction.mnemonic() == "call";
                        for operand in &instruction.operands {
                            let is_target = is_call && matches!(operand, Operand::Name(_));
                            operand.leaves(&mut |leaf| operands.push((leaf, is_target)));
                        }
                    }
                    _ => {}
                }
                while let Some((operand, is_target)) = operands.pop() {
                    names_shared |= matches!(operand, Operand::Variable(id, _) if is_shared(id));
                    if let Operand::Variable(id, _) = *operand
                        && reach.variables.insert(id)
                    {
                        operands
                            .extend(tree.variables[id].addresses.iter().map(|(_, to)| (to, false)));
                    } else if let Operand::Name(name) = operand
                        && let Some(id) = tree.function(name)
                        && tree.functions[id].is_defined
                        && !tree.functions[id].is_entry
                    {
                        if !is_target {
                            reach.addressed.insert(id);
                        }
                        if seen.insert(id) {
                            reach.callees.push(id);
                            functions.push(id);
                        }
                    }
                }
            }
        }
        // A kernel that names no shared variable may reach the module's by bare numbers.
        if uses_shared && !reach.variables.iter().any(is_shared) {
            let in_module = tree.variables.keys().filter(|&id| tree.variables[id].at_module_scope);
            reach.variables.extend(in_module.filter(is_shared));
        }
        // A lone variable of a fixed size stays at address 0, whatever follows it.
        let mut shared = reach.variables.iter().filter(|id| is_shared(id)).enumerate();
        let could_move = shared.any(|(index, &id)| index > 0 || tree.variables[id].size.is_none());
        reach.has_fixed_layout = uses_shared && !names_shared && could_move;
        reach
    }
}
