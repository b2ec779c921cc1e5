//! The start and the end of a routine or a kernel.

use super::Lowerer;
use super::memory::{Pointer, Site};
use crate::convention::Convention;
use crate::error::Result;
use crate::tree::{FunctionId, TASK_VALUES};
use crate::types::Type;
use smallvec::smallvec;
use warpsmith_ir::ParameterType;
use warpsmith_ir::{
    self as ir, Access, Alu, Axis, Op, Param, ParamKind, Space, Special, Value, Values,
};

impl Lowerer<'_, '_> {
    pub(super) fn enter(&mut self, id: FunctionId, convention: Convention) -> Result<()> {
        if self.host().is_none() {
            let args = self.kernel_arguments(id)?;
            return self.run(id, &args).map(drop);
        }
        let (signature, mut args) = (self.unit.signature(id), Vec::new());
        let block = self.block_for(signature, convention)?;
        for (&ty, offset) in signature.params.iter().zip(&block.params) {
            args.push(
                offset
                    .is_none()
                    .then(|| self.received(ty, |this, ty| this.param("", ParamKind::Scalar, ty))),
            );
        }
        let memory = if convention == Convention::C {
            self.b.i64(0)
        } else {
            self.param("", ParamKind::Scalar, ir::Type::I64)
        };
        if signature.is_task {
            self.task_values = TASK_VALUES
                .iter()
                .map(|name| self.param(name, ParamKind::Scalar, ir::Type::I32))
                .collect();
        }
        if convention == Convention::Ispc {
            let bits = self.b.load(ir::Type::I32, Access::new(Space::Generic, 4), memory);
            let own = self.b.alu(Alu::ShrU, &[bits, self.lane]);
            let own = self.b.alu_with(Alu::And, own, 1);
            self.mask = self.b.alu_with(Alu::Ne, own, 0);
        }
        let in_block = |this: &mut Self, offset: Option<u64>| {
            Site::Memory(this.advance(Pointer::own(memory), offset.unwrap_or(0)))
        };
        let args = args.into_iter().zip(&signature.params).zip(&block.params).map(
            |((passed, &ty), &offset)| {
                let site = passed
                    .map_or_else(|| in_block(self, offset), |value| Site::Values(smallvec![value]));
                self.read(&site, ty)
            },
        );
        let args = args.collect::<Result<Vec<_>>>()?;
        let results = self.run(id, &args)?;
        if block.result.is_some() {
            let (site, everyone) = (in_block(self, block.result), self.b.bool(true));
            self.write(&site, signature.result, &results, everyone)?;
        } else if signature.result != Type::VOID {
            let result = self.for_c(results[0], signature.result);
            self.b.results = vec![self.b.ty(result)];
            self.b.emit(Op::Return, &[result], &[]);
        }
        Ok(())
    }

    pub(super) fn run(&mut self, id: FunctionId, args: &[Values]) -> Result<Values> {
        let body = self.unit.functions[id].body.as_ref().expect("only what is defined is lowered");
        self.inline(id, body, args)
    }

    fn param(&mut self, name: &str, kind: ParamKind, ty: ir::Type) -> Value {
        self.kernel.params.push(Param::new(name, kind));
        self.b.param(ty)
    }

    fn kernel_arguments(&mut self, id: FunctionId) -> Result<Vec<Values>> {
        let mut args = Vec::new();
        for (&ty, name) in
            self.unit.signature(id).params.iter().zip(&self.unit.functions[id].param_names)
        {
            args.push(match self.unit.parameter_type(ty) {
                ParameterType::Integer(stored) | ParameterType::Float(stored) => {
                    let value = self.param(name, ParamKind::Scalar, stored);
                    let is_bool = self.unit.types.leaves(ty)[0].ty.is_bool();
                    smallvec![if is_bool { self.b.alu_with(Alu::Ne, value, 0) } else { value }]
                }
                ParameterType::Pointer => {
                    let address = self.param(name, ParamKind::Scalar, ir::Type::I64);
                    smallvec![self.b.to_generic(Space::Global, address)]
                }
                ParameterType::Bytes { size, align } => {
                    let address = self.param(name, ParamKind::Bytes { size, align }, ir::Type::I64);
                    self.read(
                        &Site::Memory(Pointer { space: Space::Constant, ..Pointer::own(address) }),
                        ty,
                    )?
                }
            });
        }
        let index = Axis::ALL.map(|axis| self.b.special(Special::BlockIdx(axis)));
        let count = Axis::ALL.map(|axis| self.b.special(Special::GridDim(axis)));
        let (mut linear, mut total) = (index[2], count[2]);
        for axis in [1, 0] {
            let before = self.b.mul(linear, count[axis]);
            (linear, total) = (self.b.add(before, index[axis]), self.b.mul(total, count[axis]));
        }
        // Each task is a thread of its own.
        self.task_values = [&[linear, total, linear, total][..], &index, &count].concat().into();
        Ok(args)
    }
}
