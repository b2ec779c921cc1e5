//! Recursion in a warp, as calls of the IR. A callee takes its arguments' leaves and then the mask.

use super::Lowerer;
use crate::error::Result;
use crate::tree::FunctionId;
use warpsmith_ir::{self as ir, Builder, Callee, Function, Op, Values};

impl Lowerer<'_, '_> {
    /// Calls a function that is being inlined already.
    pub(super) fn call_again(&mut self, id: FunctionId, args: &[Values]) -> Result<Values> {
        let callee = *self.callees.entry(id).or_insert_with(|| {
            let callee = self.kernel.callees.push(Function::default());
            self.unlowered.push((id, callee));
            callee
        });
        let mut values = args.concat();
        values.push(self.mask);
        let types = self.result_types(id)?;
        Ok(self.b.results_of(Op::Call(callee), &values, &types))
    }

    fn result_types(&self, id: FunctionId) -> Result<Vec<ir::Type>> {
        Ok(self.leaves(self.unit.signature(id).result)?.iter().map(|leaf| leaf.ty).collect())
    }

    /// The function before it must be finished.
    pub(super) fn lower_callee(&mut self, id: FunctionId, callee: Callee) -> Result<()> {
        let function = &self.unit.functions[id];
        self.b = Builder::default();
        self.b.name = Some(function.name.clone());
        self.b.span = function.span;
        self.b.results = self.result_types(id)?;
        let mut args = Vec::new();
        for &ty in &self.unit.signature(id).params {
            args.push(self.leaves(ty)?.iter().map(|leaf| self.b.param(leaf.ty)).collect());
        }
        self.mask = self.b.param(ir::Type::BOOL);
        self.lane = self.b.lane();
        // These will be on a stack, which its callers' are not.
        self.large_variables.clear();
        let results = self.run(id, &args)?;
        self.b.emit(Op::Return, &results, &[]);
        self.kernel.callees[callee] = std::mem::take(&mut self.b).finish();
        Ok(())
    }
}
