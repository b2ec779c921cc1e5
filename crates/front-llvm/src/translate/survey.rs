//! What is worked out once about a whole module, for all its kernels.

use super::facts::variables;
use crate::model::{
    Body, Cast, Constant, Definition, GlobalId, Instruction, Module, Opcode, Operand, Shape,
    Source, TypeId,
};
use rustc_hash::FxHashSet;

/// OpenCL's generic address space. The other dialects have no casts that change what null is.
const GENERIC: Shape = Shape::Pointer(4);

#[derive(Debug, Default)]
pub struct Survey {
    pub(super) constructors: Vec<GlobalId>,
    /// The functions that a call through a pointer may reach.
    pub(super) addressed: FxHashSet<GlobalId>,
    /// The address spaces in which a pointer may be null.
    pub(super) nullable: FxHashSet<u32>,
    /// It uses Metal's simdgroup matrices, which look like vectors.
    pub(super) has_matrices: bool,
}

impl Survey {
    pub fn of(module: &Module) -> Self {
        let mut survey = Self { constructors: constructors(module), ..Self::default() };
        for constant in module.constants.values() {
            match constant {
                Constant::Members(members) => survey.operands(module, members),
                Constant::Expression(expression) => survey.instruction(module, expression),
                _ => {}
            }
        }
        for global in module.globals.values() {
            survey.has_matrices |= global.name.starts_with("air.simdgroup_matrix");
            match &global.definition {
                Definition::Variable(variable) => survey.operands(module, variable.init.as_slice()),
                Definition::Function(function) if let Some(Ok(body)) = &function.body => {
                    survey.body(module, body)
                }
                _ => {}
            }
        }
        survey
    }

    fn body(&mut self, module: &Module, body: &Body) {
        let variables = variables(module, body);
        // A variable holds only what was stored in it, and that is looked at.
        let reads_variable = |it: &Instruction| {
            matches!(it.opcode, Opcode::Load(..))
                && it.args[0].local().is_some_and(|local| variables.contains_key(&local))
        };
        for instruction in body.instructions().filter(|it| !reads_variable(it)) {
            self.instruction(module, instruction);
        }
    }

    fn instruction(&mut self, module: &Module, instruction: &Instruction) {
        let Instruction { ref opcode, ref args, ty, .. } = *instruction;
        let is_defined = |callee| {
            let function = module.global(callee).and_then(|id| module.function(id));
            function.is_some_and(|it| it.body.is_some())
        };
        match opcode {
            Opcode::Compare(_) => {}
            Opcode::Call(..) => self.operands(module, &args[1..]),
            _ => self.operands(module, args),
        }
        // Only a few instructions are sure to make no null pointer unless they are given one.
        match opcode {
            Opcode::Alloca { .. }
            | Opcode::ElementPointer(_)
            | Opcode::Cast(Cast::Bits, _)
            | Opcode::Phi(..)
            | Opcode::Select => {}
            Opcode::Call(..) if is_defined(args[0]) => {}
            Opcode::Cast(Cast::Space, _) if module.types[ty].shape == GENERIC => {}
            Opcode::Cast(Cast::Space, _) => {
                self.may_be_null(module, args[0].ty);
                self.may_be_null(module, ty);
            }
            _ => self.may_be_null(module, ty),
        }
    }

    fn operands(&mut self, module: &Module, operands: &[Operand]) {
        for &operand in operands {
            if let (Source::Global(_), Some(id)) = (operand.source, module.global(operand)) {
                let callable = module.function(id).filter(|it| it.body.is_some() && !it.is_kernel);
                self.addressed.extend(callable.map(|_| id));
            } else if let Some(Constant::Zero) = module.constant(operand) {
                self.may_be_null(module, operand.ty);
            }
        }
    }

    fn may_be_null(&mut self, module: &Module, ty: TypeId) {
        if let Shape::Pointer(space) = module.types[module.types.element(ty)].shape {
            self.nullable.insert(space);
        }
    }
}

/// In the order of their priorities.
fn constructors(module: &Module) -> Vec<GlobalId> {
    let members = |operand| {
        if let Some(Constant::Members(members)) = module.constant(operand) {
            &members[..]
        } else {
            &[]
        }
    };
    let list = module.globals.values().find(|global| global.name == "llvm.global_ctors");
    let list = list.and_then(|list| {
        if let Definition::Variable(variable) = &list.definition { variable.init } else { None }
    });
    let entry = |&entry| match *members(entry) {
        [priority, function, ..] => Some((module.number(priority)?, module.global(function)?)),
        _ => None,
    };
    let mut entries: Vec<_> = list.into_iter().flat_map(members).filter_map(entry).collect();
    entries.sort_by_key(|entry| entry.0);
    entries.into_iter().map(|entry| entry.1).collect()
}
