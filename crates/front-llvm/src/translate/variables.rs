//! The variables that the host may read and write, apart from any kernel.

use super::{Translator, constructors};
use crate::model::{Definition, GlobalId, Variable};
use crate::{Constants, Dialect, Module, Result};
use warpsmith_ir::{Kernel, Space};

/// Only CUDA lets the host write constant memory. Metal uses the same marks for function constants,
/// which are settled before a kernel is compiled.
pub fn is_open_to_host(dialect: Dialect, variable: &Variable) -> bool {
    match (dialect, dialect.space(variable.space)) {
        (Dialect::Nvvm, Ok(Space::Generic | Space::Global | Space::Constant)) => {
            !variable.is_constant || variable.is_externally_initialized
        }
        (_, Ok(Space::Global)) => !variable.is_constant,
        _ => false,
    }
}

pub fn host_variables(file: &Module) -> impl Iterator<Item = (GlobalId, &Variable)> {
    file.model.globals.iter().filter_map(|(id, global)| {
        let Definition::Variable(variable) = &global.definition else { return None };
        // Such as `llvm.used`, which is a note to the linker.
        let is_llvms = global.name.starts_with("llvm.");
        (!is_llvms && is_open_to_host(file.dialect, variable)).then_some((id, variable))
    })
}

/// A kernel with no code, whose symbols are this variable and all that its first value points to.
pub fn variable(file: &Module, index: usize, constants: &Constants) -> Result<Kernel> {
    let (id, variable) = host_variables(file).nth(index).expect("it is in the list");
    let name = &file.model.globals[id].name;
    let mut translator = Translator::new(file, constants, name);
    translator.symbols.constructed = constructors::run(Translator::new(file, constants, name))?;
    translator.variable_address(id, variable)?;
    translator.finish()
}
