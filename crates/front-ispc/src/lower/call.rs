//! Calls: inlined, or through a convention.

use super::masks::Exit;
use super::memory::{Pointer, Site};
use super::{Instance, Lowerer};
use crate::convention::{Block, Convention};
use crate::error::{Help, Result, unsupported};
use crate::plan::{Host, Service};
use crate::tree::{Body, Call, Expr, ExprKind, FunctionId, Jumps};
use crate::types::{Basic, Signature, Type};
use warpsmith_ir::{self as ir, Access, Alu, LaneOp, Op, SideTable, Space, Value, Values};

impl<'u> Lowerer<'u, '_> {
    pub(super) fn needs_cpu<T>(&self, feature: &str) -> Result<T> {
        unsupported(self.b.span, format!("{feature} works only on the CPU"))
            .help("use the `cpu` device, or `warpsmith ispc`")
    }

    pub(super) fn require_body(&self, function: FunctionId) -> Result<()> {
        let function = &self.unit.functions[function];
        self.require_defined(&function.name, function.body.is_some())
    }

    pub(super) fn routine(
        &mut self,
        function: FunctionId,
        convention: Convention,
    ) -> Result<Value> {
        self.require_body(function)?;
        let unit = self.unit;
        let symbol = self.plan().need(unit, function, convention);
        Ok(self.link(&symbol))
    }

    pub(super) fn function_address(&mut self, function: FunctionId) -> Result<Value> {
        match self.is_native() {
            true => self.routine(function, self.unit.usual_convention(function)),
            false => self.needs_cpu("a pointer to a function"),
        }
    }

    pub(super) fn arguments(&mut self, call: &'u Call) -> Result<(Vec<Values>, &'u Signature)> {
        let args = call.args.iter().map(|arg| self.expression(arg)).collect::<Result<_>>()?;
        Ok((
            args,
            self.unit.types.signature(call.callee.ty).expect("the parser has checked the callee"),
        ))
    }

    pub(super) fn call(&mut self, call: &'u Call, result: Type) -> Result<Values> {
        let (args, signature) = self.arguments(call)?;
        let ExprKind::Function(id) = call.callee.kind else {
            return self.call_pointer(&call.callee, signature, &args, result);
        };
        let function = &self.unit.functions[id];
        let is_recursive = self.instances.iter().any(|instance| instance.function == id);
        let is_better_called = self.is_native() && self.unit.call_graph.is_better_called[id];
        self.require_body(id)?;
        match &function.body {
            Some(body) if !(is_recursive || is_better_called) => self.inline(id, body, &args),
            _ if self.host().is_none() => self.call_again(id, &args),
            _ if !self.is_native() => self.needs_cpu("recursion in a function that launches"),
            _ => {
                let convention = self.unit.usual_convention(id);
                let address = self.routine(id, convention)?;
                self.call_routine(address, signature, convention, &args)
            }
        }
    }

    pub(super) fn inline(
        &mut self,
        function: FunctionId,
        body: &'u Body,
        args: &[Values],
    ) -> Result<Values> {
        let nothing: Values = self
            .leaves(self.unit.signature(function).result)?
            .iter()
            .map(|leaf| self.b.undef(leaf.ty))
            .collect();
        let results: Vec<_> = nothing.into_iter().map(|value| self.new_local(value)).collect();
        let handle = (body.facts.launches && self.host().is_some()).then(|| self.scratch(8, 8));
        handle.into_iter().for_each(|handle| self.clear_handle(handle));
        self.instances.push(Instance {
            function,
            body,
            variables: SideTable::default(),
            results: results.clone(),
            handle,
        });
        let mask =
            if self.unit.functions[function].is_unmasked { self.b.bool(true) } else { self.mask };
        self.under(mask, |this| {
            this.scope(
                Exit::Jump(Jumps::RETURN),
                body.statement.jumps.varies(Jumps::RETURN),
                |this| {
                    body.variables
                        .keys()
                        .zip(args)
                        .try_for_each(|(param, arg)| this.declare(param, Some(arg)))?;
                    this.statement(&body.statement)
                },
            )
        })?;
        self.sync();
        self.instances.pop();
        Ok(results.into_iter().map(|local| self.b.get(local)).collect())
    }

    /// A varying pointer makes one call for each function that it points to.
    fn call_pointer(
        &mut self,
        pointer: &'u Expr,
        signature: &Signature,
        args: &[Values],
        result: Type,
    ) -> Result<Values> {
        if !self.is_native() {
            return self.needs_cpu("a pointer to a function");
        }
        let address = self.single(pointer)?;
        if !pointer.ty.is_varying() {
            return self.call_routine(address, signature, Convention::Ispc, args);
        }
        let leaves = self.leaves(result)?;
        let locals: Vec<_> = leaves.iter().map(|leaf| self.b.local(leaf.ty)).collect();
        self.for_each_group(&[address], |this, address| {
            let values = this.call_routine(address[0], signature, Convention::Ispc, args)?;
            for ((&local, &leaf), value) in locals.iter().zip(&leaves).zip(values) {
                this.set_masked(local, leaf, value, this.mask);
            }
            Ok(())
        })?;
        Ok(locals.into_iter().map(|local| self.b.get(local)).collect())
    }

    /// The block of a function that C calls or defines must be empty.
    pub(super) fn block_for(&self, signature: &Signature, convention: Convention) -> Result<Block> {
        let block = self.unit.block(signature, convention);
        let offsets = block.params.iter().chain([&block.result]);
        let in_block = signature
            .params
            .iter()
            .chain([&signature.result])
            .zip(offsets)
            .find_map(|(&ty, offset)| offset.map(|_| ty));
        match in_block {
            Some(ty) if convention == Convention::C => {
                let message =
                    format!("`{}` cannot be passed to or from C", self.unit.types.spell(ty));
                unsupported(self.b.span, message).help("pass a pointer or a reference to it")
            }
            _ => Ok(block),
        }
    }

    /// Fills a block, and gives the arguments that travel as C passes them.
    pub(super) fn fill(
        &mut self,
        address: Value,
        block: &Block,
        signature: &Signature,
        args: &[Values],
    ) -> Result<Values> {
        let (bits, everyone, mut passed) =
            (self.ballot(self.mask), self.b.bool(true), Values::new());
        self.b.store(Access::new(Space::Generic, 4), address, bits);
        for ((&ty, offset), arg) in signature.params.iter().zip(&block.params).zip(args) {
            match *offset {
                Some(offset) => {
                    let site = Site::Memory(self.advance(Pointer::own(address), offset));
                    self.write(&site, ty, arg, everyone)?;
                }
                None => passed.push(self.for_c(arg[0], ty)),
            }
        }
        Ok(passed)
    }

    /// C passes nothing narrower than an `int`.
    pub(super) fn for_c(&mut self, value: Value, ty: Type) -> Value {
        match self.b.ty(value).bits() < 32 {
            true => self.b.resize(value, ir::Type::I32, ty.number().is_some_and(Basic::is_signed)),
            false => value,
        }
    }

    /// A value that C has passed, of which only the low bits count.
    pub(super) fn received(
        &mut self,
        ty: Type,
        get: impl FnOnce(&mut Self, ir::Type) -> Value,
    ) -> Value {
        let own = self.unit.types.leaves(ty)[0].ty;
        let value = get(self, if own.bits() < 32 { ir::Type::I32 } else { own });
        if !own.is_bool() {
            return self.b.resize(value, own, false);
        }
        let byte = self.b.alu_with(Alu::And, value, 0xff);
        self.b.alu_with(Alu::Ne, byte, 0)
    }

    fn call_routine(
        &mut self,
        address: Value,
        signature: &Signature,
        convention: Convention,
        args: &[Values],
    ) -> Result<Values> {
        let block = self.block_for(signature, convention)?;
        let memory = self.scratch(block.layout.size, block.layout.align);
        let mut passed = self.fill(memory, &block, signature, args)?;
        passed.insert(0, address);
        if convention != Convention::C {
            passed.push(memory);
        }
        let call = Op::Lanes(LaneOp::Call);
        let values = if block.result.is_none() && signature.result != Type::VOID {
            Values::from_slice(&[
                self.received(signature.result, |this, ty| this.b.value(call, &passed, ty))
            ])
        } else {
            self.b.emit(call, &passed, &[]);
            let site = Site::Memory(self.advance(Pointer::own(memory), block.result.unwrap_or(0)));
            self.read(&site, signature.result)?
        };
        self.leave_if_failed();
        Ok(values)
    }

    /// Calls a function of the C library, the task system or our runtime.
    pub(super) fn call_host(
        &mut self,
        symbol: &str,
        args: &[Value],
        results: &[ir::Type],
    ) -> Values {
        let address = self.link(symbol);
        let call = self.b.emit(Op::Lanes(LaneOp::Call), &[&[address], args].concat(), results);
        self.b[call].results.clone()
    }

    pub(super) fn leave_if_failed(&mut self) {
        if self.host() != Some(Host::Object) {
            let flag = self.link(&Service::Failed.symbol());
            let flag = self.b.load(ir::Type::I32, Access::new(Space::Generic, 4), flag);
            let has_failed = self.b.alu_with(Alu::Ne, flag, 0);
            self.b.when(has_failed, |b| {
                b.mark_cold();
                b.emit(Op::Exit, &[], &[]);
            });
        }
    }
}
