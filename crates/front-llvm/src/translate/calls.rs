//! Calls: direct, through a pointer, and to built-ins.

use super::facts::is_annotation;
use super::flow::Frame;
use super::{Translator, Typed};
use crate::builtins::Call;
use crate::model::{Constant, Function, GlobalId, Instruction, Opcode, TypeId};
use crate::{Result, invalid, over_limit, unsupported};
use smallvec::smallvec;
use warpsmith_ir::limits::MAX_DEPTH;
use warpsmith_ir::{Class, Type, Values};

/// The value of a function pointer. Only a call can make use of it.
pub fn function_address(function: &Function) -> u64 {
    16 * function.number as u64
}

impl<'m> Translator<'m> {
    pub(super) fn call(&mut self, frame: &Frame, instruction: &'m Instruction) -> Result<Values> {
        let (module, result) = (self.module, instruction.ty);
        let (target, operands) = (instruction.args[0], &instruction.args[1..]);
        let direct = module.global(target).and_then(|id| Some((id, module.function(id)?)));
        let name = direct.map_or("asm", |(id, _)| &module.globals[id].name);
        if is_annotation(name) {
            return self.undefined(result);
        }
        let args = self.operands(frame, operands)?;
        let alignments =
            if let Opcode::Call(_, alignments) = instruction.opcode { alignments } else { [0; 2] };
        match (direct, module.constant(target)) {
            // libdevice's own `__nvvm_reflect` is a placeholder.
            (Some((id, function)), _) if function.body.is_some() && name != "__nvvm_reflect" => {
                self.call_function(id, args, result)
            }
            (Some(_), _) => {
                self.observed(instruction, |t| t.built_in(&Call { name, args, result, alignments }))
            }
            (_, Some(Constant::Assembly { text, constraints })) => self
                .observed(instruction, |t| {
                    t.inline_assembly(&Call { name, args, result, alignments }, text, constraints)
                }),
            _ => {
                let pointer = self.operand(frame, target)?;
                self.call_pointer(&pointer, args, result)
            }
        }
    }

    pub(super) fn call_function(
        &mut self,
        id: GlobalId,
        mut args: Vec<Typed>,
        result: TypeId,
    ) -> Result<Values> {
        let name = &self.module.globals[id].name;
        let function = self.module.function(id).filter(|function| fits(function, &args, result));
        let function = function.ok_or_else(|| {
            invalid(format!("this call does not match the definition of `{name}`"))
        })?;
        args.truncate(function.params.len());
        for (arg, param) in args.iter_mut().zip(&function.params) {
            if let Some(ty) = param.by_value {
                let from = self.place(arg, param.align)?;
                arg.parts = smallvec![self.private_copy(from, ty, arg.ty)?];
            }
        }
        self.enter_function(id, args, result)
    }

    pub(super) fn enter_function(
        &mut self,
        id: GlobalId,
        args: Vec<Typed>,
        result: TypeId,
    ) -> Result<Values> {
        let name = &self.module.globals[id].name;
        if self.callers.contains(&id) {
            return self.call_again(id, &args, result);
        }
        if self.callers.len() == MAX_DEPTH {
            return Err(over_limit(format!("calls nest over {MAX_DEPTH} deep")));
        }
        let body = self.module.function(id).and_then(|function| function.body.as_ref());
        let body = body.ok_or_else(|| {
            unsupported(format!("`{name}` is called, but this file does not define it"))
        })?;
        self.callers.push(id);
        let values = self.inline(id, body.as_ref().map_err(Clone::clone)?, args, result)?;
        self.callers.pop();
        Ok(values)
    }

    /// Becomes a switch over the functions that fit and whose address is taken.
    fn call_pointer(
        &mut self,
        pointer: &Typed,
        args: Vec<Typed>,
        result: TypeId,
    ) -> Result<Values> {
        let address = self.place(pointer, 1)?.address;
        if self.b.ty(address) != Type::I64 {
            return Err(unsupported("a call through a pointer is not supported in this dialect"));
        }
        let (module, known) = (self.module, self.b.bits(address));
        let may_be = |&id: &GlobalId| {
            let function = module.function(id)?;
            let address = function_address(function);
            let fits = function.params.len() == args.len() && fits(function, &args, result);
            let may_be = fits && known.is_none_or(|known| known == address);
            may_be.then_some((address, id))
        };
        let mut candidates: Vec<_> = self.survey.addressed.iter().filter_map(may_be).collect();
        candidates.sort();
        self.spend(self.survey.addressed.len())?;
        let args: Vec<_> = args.into_iter().map(|arg| self.hold(arg)).collect();
        let cases: Vec<_> =
            candidates.iter().map(|&(address, _)| (address, self.new_node())).collect();
        let (neither, after, results) =
            (self.new_node(), self.new_node(), self.new_locals(result)?);
        self.graph.switch(&mut self.b, self.node, address, &cases, neither);
        for ((_, id), (_, node)) in candidates.into_iter().zip(cases) {
            self.enter(node);
            if self.callers.contains(&id) {
                self.fault_where_recursion_is_refused();
            }
            let args = args.iter().map(|arg| self.fetch(arg)).collect();
            let values = self.call_function(id, args, result)?;
            self.set_all(&results, &values);
            self.graph.jump(self.node, after);
        }
        self.enter(neither);
        self.fault(Class::Bounds, "a call through a pointer names no function of the right type");
        self.enter(after);
        Ok(self.get_all(&results))
    }
}

/// A function with `...` gets more arguments than it has parameters.
fn fits(function: &Function, args: &[Typed], result: TypeId) -> bool {
    let given = args.iter().take(function.params.len()).map(|arg| arg.ty);
    function.result == result && function.params.iter().map(|param| param.ty).eq(given)
}
