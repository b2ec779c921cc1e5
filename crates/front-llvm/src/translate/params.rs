//! A kernel's parameters, and private variables.

use super::{Place, Translator, Typed, mistyped};
use crate::entry::{Binding, Interface};
use crate::model::{GlobalId, LocalId, Parameter, Shape, TypeId};
use crate::{Result, over_limit, unsupported};
use smallvec::smallvec;
use warpsmith_ir::limits::{MAX_BLOCK, MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS, MAX_PRIVATE_BYTES};
use warpsmith_ir::{
    Alu, Entity, Op, Param, ParamKind, ParameterType, Shares, SlotData, Space, Span, SymbolData,
    Type, Value, Values,
};

impl Translator<'_> {
    pub(super) fn enter_kernel(&mut self, interface: &Interface) -> Result<()> {
        let Interface { function: id, ref entry, ref bindings, max_threads, cluster, .. } =
            *interface;
        let function = self.module.function(id).expect("a kernel is a function");
        let at_head = |error: warpsmith_ir::Diagnostic| error.at(entry.location.clone());
        if let Some(block) = entry.required_block {
            let fits =
                block.iter().zip(MAX_BLOCK).all(|(&extent, most)| (1..=most).contains(&extent));
            if !fits || block.iter().product::<u32>() > MAX_BLOCK_THREADS {
                return Err(at_head(over_limit(format!(
                    "no device has blocks of {block:?} threads"
                ))));
            }
        }
        (self.kernel.max_threads, self.kernel.block) = (max_threads, entry.required_block);
        if let Some(shape) = cluster
            && shape.into_iter().fold(1, u32::saturating_mul) > MAX_CLUSTER_BLOCKS
        {
            return Err(at_head(over_limit(format!("no device has clusters of {shape:?} blocks"))));
        }
        self.kernel.cluster = cluster;
        self.b.span = Span::new(0, self.module.globals[id].line, 0);
        let mut shares = self.in_prologue(|t| Ok(t.share_out(bindings)))?.into_iter();
        let (mut arguments, mut args) = (entry.params.iter(), Vec::new());
        for (index, (param, binding)) in function.params.iter().zip(bindings).enumerate() {
            let parts = self.in_prologue(|t| match *binding {
                Binding::Shared { .. } => Ok(shares.next().into_iter().collect()),
                Binding::Position(position) => t.position_as(position, param.ty),
                Binding::Argument => t.receive(
                    interface,
                    LocalId::new(index),
                    param,
                    arguments.next().expect("each has one"),
                ),
            });
            args.push(Typed { ty: param.ty, parts: parts.map_err(at_head)? });
        }
        self.enter_function(id, args, function.result).map(drop)
    }

    /// The addresses of the parameters in shared memory, which get equal shares of the launch's.
    fn share_out(&mut self, bindings: &[Binding]) -> Values {
        let aligns = || {
            bindings.iter().filter_map(|it| {
                if let Binding::Shared { align } = *it { Some(align) } else { None }
            })
        };
        let Some(align) = aligns().max() else { return Values::new() };
        let data = SymbolData {
            name: String::new(),
            space: Space::Shared,
            size: None,
            align: 16,
            init: Vec::new(),
        };
        let symbols = aligns().map(|_| self.kernel.symbols.push(data.clone())).collect();
        self.kernel.shares = Shares { symbols, align };
        let shares = &self.kernel.shares;
        let address = |&symbol| {
            let start = self.b.value(Op::SymbolAddress(symbol), &[], Type::I32);
            let (offset, _) = shares.extent(&mut self.b, symbol);
            self.b.alu(Alu::Add, &[start, offset])
        };
        shares.symbols.iter().map(address).collect()
    }

    fn receive(
        &mut self,
        interface: &Interface,
        local: LocalId,
        param: &Parameter,
        argument: &warpsmith_ir::Parameter,
    ) -> Result<Values> {
        let kernel = interface.function;
        let (kind, ty) = match argument.ty {
            ParameterType::Integer(ty) | ParameterType::Float(ty) => (ParamKind::Scalar, ty),
            ParameterType::Pointer => (ParamKind::Buffer { align: 1, writable: true }, Type::I64),
            ParameterType::Bytes { size, align } => (ParamKind::Bytes { size, align }, Type::I64),
        };
        self.kernel.params.push(Param::new(argument.name.clone(), kind));
        let value = self.b.param(ty);
        // This is how nvcc comes to write `ld.global.nc` for `const T *__restrict__`.
        if param.is_restricted
            && argument.ty == ParameterType::Pointer
            && self.space_of(param.ty)? == Space::Generic
            && self.is_only_read(kernel, local)?
        {
            return Ok(smallvec![self.b.to_generic(Space::Constant, value)]);
        }
        let ParamKind::Bytes { align, .. } = kind else {
            let is_bool = self.module.types[param.ty].shape == Shape::Int(1);
            return Ok(smallvec![if is_bool { self.b.alu_with(Alu::Ne, value, 0) } else { value }]);
        };
        let place = Place { space: Space::Constant, address: value, align };
        let Some(pointee) = param.by_value else { return self.load_from(place, param.ty, None) };
        let is_constant = interface.grid_constants.contains(&local.index());
        Ok(smallvec![match self.space_of(param.ty)? {
            Space::Generic if is_constant || self.is_only_read(kernel, local)? =>
                self.b.to_generic(Space::Constant, value),
            Space::Constant => value,
            _ => self.private_copy(place, pointee, param.ty)?,
        }])
    }

    fn is_only_read(&mut self, kernel: GlobalId, pointer: LocalId) -> Result<bool> {
        let body = self.module.function(kernel).and_then(|it| it.body.as_ref()?.as_ref().ok());
        let Some(body) = body else { return Ok(false) };
        let facts = self.facts(kernel, body);
        self.spend(facts.size).map(|()| facts.is_only_read(self.module, body, pointer))
    }

    /// Gives a pointer of type `pointer` to a new copy of the `ty` at `from`.
    pub(super) fn private_copy(
        &mut self,
        from: Place,
        ty: TypeId,
        pointer: TypeId,
    ) -> Result<Value> {
        let address = self.allocate(ty, 1, from.align, pointer)?;
        let to = Place { space: self.space_of(pointer)?, address, align: from.align };
        let size = self.b.i64(self.module.types[ty].size);
        self.copy(to, from, size, false).map(|()| address)
    }

    pub(super) fn alloca(
        &mut self,
        element: TypeId,
        count: &Typed,
        align: u32,
        pointer: TypeId,
    ) -> Result<Value> {
        let count = count.parts.first().and_then(|&count| self.b.bits(count));
        let count = count.ok_or_else(|| {
            unsupported("an `alloca` whose size is not a constant is not supported")
        })?;
        self.allocate(element, count, align, pointer)
    }

    fn allocate(
        &mut self,
        element: TypeId,
        count: u64,
        align: u32,
        pointer: TypeId,
    ) -> Result<Value> {
        let data = self.module.types.sized(element)?;
        let (size, align) = (data.size.saturating_mul(count), align.max(data.align));
        self.private_bytes =
            self.private_bytes.next_multiple_of(align.into()).saturating_add(size.max(1));
        if self.private_bytes > MAX_PRIVATE_BYTES.into() {
            return Err(over_limit(format!(
                "private memory is over {} KiB",
                MAX_PRIVATE_BYTES >> 10
            )));
        }
        let slot = self.b.slots.push(SlotData { name: String::new(), size: size as u32, align });
        let address = self.in_prologue(|t| {
            let address = t.b.value(Op::SlotAddress(slot), &[], Type::I32);
            match t.space_of(pointer)? {
                Space::Private => Ok(smallvec![address]),
                Space::Generic => Ok(smallvec![t.b.to_generic(Space::Private, address)]),
                _ => Err(mistyped()),
            }
        })?[0];
        self.notes.of[address].pointee = Some(element);
        Ok(address)
    }
}
