//! Functions that call themselves. They cannot be inlined on the way, so each becomes a callee.

use super::{Translator, Typed};
use crate::model::{GlobalId, TypeId};
use crate::{Result, unsupported};
use warpsmith_ir::{Callee, Class, Function, MessageData, Op, Purpose, Values};
use warpsmith_lower::import::declared_name;

const THROUGH_POINTER: &str = "a call through a pointer is recursive, which this device cannot run";

impl Translator<'_> {
    /// Calls a function that is being inlined already.
    pub(super) fn call_again(
        &mut self,
        id: GlobalId,
        args: &[Typed],
        result: TypeId,
    ) -> Result<Values> {
        if self.constructing {
            return Err(unsupported("recursion in a constructor of the module is not supported"));
        }
        let callee = *self.callees.entry(id).or_insert_with(|| {
            let callee = self.kernel.callees.push(Function::default());
            self.untranslated.push((id, callee));
            callee
        });
        let args: Values = args.iter().flat_map(|arg| arg.parts.iter().copied()).collect();
        let types: Vec<_> = self.parts(result)?.iter().map(|part| part.ty).collect();
        Ok(self.b.results_of(Op::Call(callee), &args, &types))
    }

    /// A pointer may never name a function that is running, so a GPU need not refuse the kernel.
    pub(super) fn fault_where_recursion_is_refused(&mut self) {
        let data = MessageData::text(THROUGH_POINTER).with_purpose(Purpose::Recursion);
        let message = self.messages.intern(&mut self.kernel, data);
        let always = self.b.bool(true);
        self.b.emit(Op::Check(Class::Unsupported, message), &[always], &[]);
    }

    pub(super) fn translate_callee(&mut self, id: GlobalId, callee: Callee) -> Result<()> {
        let function = self.module.function(id).expect("it has been inlined once");
        let mut args = Vec::new();
        for param in &function.params {
            let layout = self.parts(param.ty)?;
            let parts =
                self.in_prologue(|t| Ok(layout.iter().map(|it| t.b.param(it.ty)).collect()))?;
            args.push(Typed { ty: param.ty, parts });
        }
        self.b.results = self.parts(function.result)?.iter().map(|part| part.ty).collect();
        self.b.name = Some(declared_name(&self.module.globals[id].name));
        let results = self.enter_function(id, args, function.result)?;
        self.kernel.callees[callee] = self.finish_function(&results)?;
        Ok(())
    }
}
