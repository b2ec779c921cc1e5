//! Calls under a mask. A parameter or a result is a scalar if it is uniform at every call.

use super::Widener;
use super::values::Wide;
use warpsmith_ir::{Callee, InstData, Op, Type, Value, Values};

impl Widener<'_> {
    /// Gives the widened function its parameters and the types of its results.
    pub(super) fn enter(&mut self) {
        let source = self.source;
        self.b.name.clone_from(&source.name);
        for &param in source.params() {
            let ty = self.passed_type(source.ty(param), !self.divergence.is_uniform(param));
            let value = self.b.param(ty);
            self.receive(param, value);
        }
        self.b.results = match self.callee {
            Some(callee) => self.result_types(callee, &source.results),
            None => source.results.clone(),
        };
        if self.callee.is_some() {
            self.mask = self.b.param(Type::BOOL.with_lanes(self.lanes));
        }
    }

    pub(super) fn call(&mut self, callee: Callee, data: &InstData) {
        let mut args = self.passed(&data.args, &self.signatures.get(callee).params);
        args.push(self.mask);
        let types = self.result_types(callee, &self.source.types(&data.results));
        let values = self.b.results_of(Op::Call(callee), &args, &types);
        for (&result, value) in data.results.iter().zip(values) {
            self.receive(result, value);
        }
    }

    pub(super) fn leave(&mut self, callee: Callee, data: &InstData) {
        let results = self.passed(&data.args, &self.signatures.get(callee).results);
        self.b.emit(Op::Return, &results, &[]);
    }

    fn passed_type(&self, ty: Type, varies: bool) -> Type {
        if varies { ty.with_lanes(self.lanes) } else { ty }
    }

    fn result_types(&self, callee: Callee, types: &[Type]) -> Vec<Type> {
        let results = types.iter().zip(&self.signatures.get(callee).results);
        results.map(|(&ty, &varies)| self.passed_type(ty, varies)).collect()
    }

    fn passed(&mut self, values: &[Value], vary: &[bool]) -> Values {
        let pass = |(&value, &varies)| if varies { self.vector(value) } else { self.scalar(value) };
        values.iter().zip(vary).map(pass).collect()
    }

    fn receive(&mut self, original: Value, value: Value) {
        let is_vector = self.b.ty(value).is_vector();
        self.wide[original] = if is_vector { Wide::vector(value) } else { Wide::scalar(value) };
    }
}
