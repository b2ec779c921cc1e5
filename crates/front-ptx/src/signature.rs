//! What a launch needs to know of each entry.

use crate::syntax::{Function, Operand, Register, Tree, Variable, VariableId};
use crate::types::{Kind, PtxType};
use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Entry, Parameter, ParameterType, Type};

pub fn entries(tree: &Tree) -> Vec<Entry> {
    let entry = |function: &Function| {
        let uses = Uses::of(tree, function);
        let params = function.params.iter().filter_map(|param| match *param {
            Operand::Variable(id, _) => Some(parameter(&tree.variables[id], id, &uses)),
            _ => None,
        });
        Entry {
            name: function.name.to_string(),
            params: params.collect(),
            required_block: function.required_block,
            location: tree.locate(function.at),
        }
    };
    tree.functions.values().filter(|function| function.is_kernel()).map(entry).collect()
}

fn parameter(variable: &Variable, id: VariableId, uses: &Uses) -> Parameter {
    let is_untyped = variable.ty.is_some_and(|ty| ty.kind == Kind::Bits);
    let used_as_float = is_untyped && uses.floats.contains(&id);
    let ty = match variable.ty.filter(|_| !variable.is_array).map(PtxType::whole) {
        None => ParameterType::Bytes { size: variable.size.unwrap_or(0), align: variable.align },
        Some(Type::I64) if variable.is_pointer || uses.addresses.contains(&id) => {
            ParameterType::Pointer
        }
        Some(Type::I32) if used_as_float => ParameterType::Float(Type::F32),
        Some(Type::I64) if used_as_float => ParameterType::Float(Type::F64),
        Some(ty) if ty.is_float() => ParameterType::Float(ty),
        Some(ty) => ParameterType::Integer(ty),
    };
    Parameter { name: variable.name.to_string(), ty, pointee: None }
}

/// What a kernel does with its parameters' values, which says more than their declarations.
#[derive(Default)]
struct Uses {
    /// Those that reach a float instruction. Recent LLVM declares `float` as `.b32`.
    floats: FxHashSet<VariableId>,
    /// Those that are converted to global addresses, or accessed as they stand.
    addresses: FxHashSet<VariableId>,
}

impl Uses {
    fn of(tree: &Tree, function: &Function) -> Self {
        let mut holders = FxHashMap::<Register, VariableId>::default();
        let mut uses = Self::default();
        for instruction in function.instructions() {
            let (opcode, operands) = (&instruction.opcode, &*instruction.operands);
            let [result, sources @ ..] = operands else { continue };
            let held = |source: &Operand| match source {
                Operand::Register(register) => holders.get(register).copied(),
                Operand::Address(base, 0) if opcode.starts_with("ld.param") => match **base {
                    Operand::Variable(id, 0) if !tree.variables[id].is_array => Some(id),
                    _ => None,
                },
                _ => None,
            };
            if opcode.ends_with(".f32") || opcode.ends_with(".f64") {
                uses.floats.extend(sources.iter().filter_map(held));
            }
            if opcode.starts_with("cvta.to.global") || opcode.contains(".global_address") {
                uses.addresses.extend(sources.iter().filter_map(held));
            }
            if opcode.contains(".global") {
                uses.addresses.extend(operands.iter().filter_map(|operand| match operand {
                    Operand::Address(base, _) => held(base),
                    Operand::Tensor(map, _) if let Operand::Address(base, _) = &**map => held(base),
                    _ => None,
                }));
            }
            if let Operand::Register(register) = *result {
                match sources.first().and_then(held) {
                    Some(id) if matches!(instruction.mnemonic(), "ld" | "mov") => {
                        holders.insert(register, id)
                    }
                    _ => holders.remove(&register),
                };
            }
        }
        uses
    }
}
