//! The rules of a well-formed kernel:
//!
//! 1. Each region ends in a terminator, and holds no other.
//! 2. An instruction stands in one place, and its results and a region's parameters know their owner.
//! 3. An operand is a constant, or is defined earlier in its own region or in one that encloses it.
//! 4. A jump names a construct that encloses it, and carries the types that the construct expects.
//! 5. Operands and results have the types that [`Op`] and [`Alu`] give them.
//! 6. Memory holds no `bool`, constant memory is only read, and atomics are aligned.
//! 7. Only a function's or a loop's body has parameters, and the kernel describes each of its own.
//! 8. Each opcode belongs to the kernel's [`Phase`](crate::Phase), and each entity that is named exists.

use crate::{
    Access, Alu, AtomicOp, Class, Def, Diagnostic, Family, Function, Inst, InstData, Kernel,
    LaneOp, Message, Op, ParamKind, ProxyFence, Region, Scalar, SideTable, Space, Type, Value,
    WarpOp,
};

/// Checks the rules above. A kernel that breaks one is our bug.
pub fn verify(kernel: &Kernel) -> Result<(), Diagnostic> {
    let broken = |rule: &str| kernel.refusal(Class::Internal, format!("is ill-formed: {rule}"));
    let types = kernel.body.types(kernel.body.params());
    let mut described = kernel.params.iter().zip(&types);
    if kernel.params.len() != types.len()
        || described.any(|(param, &ty)| param.kind != ParamKind::Scalar && ty != Type::I64)
    {
        return Err(broken("its parameters do not match their descriptions"));
    }
    if kernel.body.is_callee() || !kernel.callees.values().all(Function::is_callee) {
        return Err(broken("its callees, and no other function, must have names"));
    }
    let relocated = kernel.relocations.iter().flat_map(|it| [it.holder, it.target]);
    let mut named = relocated.chain(kernel.shares.symbols.iter().copied()).chain(kernel.own_shared);
    if named.any(|symbol| kernel.symbols.get(symbol).is_none()) {
        return Err(broken("it names a symbol that it lacks"));
    }
    for function in kernel.functions() {
        let mut verifier = Verifier {
            kernel,
            function,
            visible: SideTable::beside(&function.values),
            seen: SideTable::beside(&function.insts),
            enclosing: SideTable::beside(&function.insts),
        };
        verifier.region(function.body).map_err(|(inst, rule)| match inst {
            Some(inst) => {
                let InstData { op, args, results, span } = &function[inst];
                let (from, to) = (function.types(args), function.types(results));
                broken(&format!("{results:?} = {op:?} {args:?}, {from:?} -> {to:?}: {rule}"))
                    .at(kernel.locate(*span))
            }
            None => broken(rule),
        })?;
    }
    Ok(())
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    visible: SideTable<Value, bool>,
    seen: SideTable<Inst, bool>,
    enclosing: SideTable<Inst, bool>,
}

type Broken = (Option<Inst>, &'static str);

impl Verifier<'_> {
    fn region(&mut self, region: Region) -> Result<(), Broken> {
        let function = self.function;
        let data = &function[region];
        let Some(&last) = data.insts.last() else {
            return Err((None, "a region is empty"));
        };
        for &param in &data.params {
            if function.def(param) != Def::Param(region) {
                return Err((None, "a parameter belongs to another region"));
            }
            self.visible[param] = true;
        }
        for &inst in &data.insts {
            if function[inst].op.is_terminator() != (inst == last) {
                return Err((Some(inst), "a terminator, and nothing else, must end a region"));
            }
            self.instruction(inst)?;
        }
        let results = data.insts.iter().flat_map(|&inst| &function[inst].results);
        for &value in data.params.iter().chain(results) {
            self.visible[value] = false;
        }
        Ok(())
    }

    fn instruction(&mut self, inst: Inst) -> Result<(), Broken> {
        let function = self.function;
        let data = &function[inst];
        let require = |holds: bool, rule| {
            if holds { Ok(()) } else { Err((Some(inst), rule)) }
        };
        require(!std::mem::replace(&mut self.seen[inst], true), "it stands in two places")?;
        let in_scope =
            |&arg| self.visible[arg] || matches!(function.def(arg), Def::Const(_) | Def::Undef);
        require(data.args.iter().all(in_scope), "an operand is out of scope")?;
        let owned = |&result| function.def(result) == Def::Result(inst);
        require(data.results.iter().all(owned), "a result belongs to another instruction")?;
        if let Op::Break(label) | Op::Continue(label) = data.op {
            require(self.enclosing[label], "its label does not enclose it")?;
        }
        let (args, results) = (function.types(&data.args), function.types(&data.results));
        let phase = self.kernel.phase;
        let is_allowed = Family::of(data.op).is_none_or(|family| phase.allows(family))
            && (phase.allows(Family::Vectors) || !results.iter().any(|ty| ty.is_vector()));
        require(is_allowed, "this phase does not allow it")?;
        require(self.names_what_exists(data.op), "it names what does not exist")?;
        require(self.is_well_typed(data.op, &args, &results), "the types are wrong")?;

        self.enclosing[inst] = true;
        for &inner in data.op.regions() {
            let takes_params = matches!(data.op, Op::Loop(_));
            require(takes_params || function[inner].params.is_empty(), "it has parameters")?;
            self.region(inner)?;
        }
        self.enclosing[inst] = false;
        for &result in &data.results {
            self.visible[result] = true;
        }
        Ok(())
    }

    fn names_what_exists(&self, op: Op) -> bool {
        match op {
            Op::Get(local) | Op::Set(local) => self.function.locals.get(local).is_some(),
            Op::SlotAddress(slot) => self.function.slots.get(slot).is_some(),
            Op::SymbolAddress(symbol) => self.kernel.symbols.get(symbol).is_some(),
            Op::Check(_, message) | Op::Print(message) => {
                self.kernel.messages.get(message).is_some()
            }
            Op::Call(callee) => self.kernel.callees.get(callee).is_some(),
            _ => true,
        }
    }

    fn is_well_typed(&self, op: Op, args: &[Type], results: &[Type]) -> bool {
        let function = self.function;
        let is = |from: &[Type], to: &[Type]| args == from && results == to;
        let has_records = self.kernel.phase.allows(Family::Vectors);
        let moves = |access, values: &[Type]| {
            moves(access, args, values) && (has_records || fits_gpu(values))
        };
        let takes = |values: &[Value]| is(&function.types(values), &[]);
        match op {
            Op::Alu(alu) => matches!(*results, [to] if alu.signature().accepts(args, to)),
            Op::Math(math) => {
                matches!(*results, [ty] if ty.is_float() && *args == [ty; 2][..math.arity()])
            }
            Op::Special(_) => is(&[], &[Type::I32]),
            Op::KernelParam(index) => {
                let body = &self.kernel.body;
                let param = body.params().get(index as usize);
                function.is_callee() && param.is_some_and(|&param| is(&[], &[body.ty(param)]))
            }
            Op::Get(local) => is(&[], &[function.locals[local]]),
            Op::Set(local) => is(&[function.locals[local]], &[]),
            Op::SlotAddress(_) => is(&[], &[Type::I32]),
            Op::SymbolAddress(symbol) => {
                is(&[], &[self.kernel.symbols[symbol].space.address_type()])
            }
            Op::ToGeneric(space) => {
                space != Space::Generic && is(&[space.address_type()], &[Type::I64])
            }
            Op::FromGeneric(space) => {
                space != Space::Generic && is(&[Type::I64], &[space.address_type()])
            }
            Op::IsInSpace(space) => {
                !matches!(space, Space::Generic | Space::Constant)
                    && is(&[Type::I64], &[Type::BOOL])
            }
            Op::Load(access) => args.len() == 2 && moves(access, results),
            Op::Store(access) => {
                let writes = access.space != Space::Constant && results.is_empty();
                writes && args.len() > 2 && moves(access, &args[2..])
            }
            Op::Atomic(op, access) => is_atomic(op, access, args, results),
            Op::NamedBarrier(op) => op.accepts(args, results),
            Op::Warp(op) => is_warp_op(op, args, results),
            Op::Bulk(op) => results.is_empty() && op.accepts(args),
            Op::Mbarrier(op) => op.signature() == (args, results),
            Op::Cluster(op) => op.signature() == (args, results),
            Op::Claim(claim) => claim.accepts(args, results),
            Op::ProxyFence(ProxyFence::AcquireTensorMap(_)) | Op::Free => is(&[Type::I64], &[]),
            Op::ProxyFence(_) => is(&[], &[]),
            Op::Allocate => is(&[Type::I64], &[Type::I64]) || is(&[Type::I64; 2], &[Type::I64]),
            Op::Clock(_) => is(&[], &[Type::I64]),
            Op::AsyncCopy { bytes } => {
                matches!(bytes, 4 | 8 | 16) && is(&[Type::I32, Type::I64, Type::I32], &[])
            }
            Op::Check(class, message) => {
                // A launch may also pass a limit, or reach what its device cannot do.
                let can_happen =
                    class.is_fault() || matches!(class, Class::Limit | Class::Unsupported);
                let guarded = can_happen && args.first() == Some(&Type::BOOL);
                guarded && results.is_empty() && self.fills(message, &args[1..])
            }
            Op::Print(message) => results.is_empty() && self.fills(message, args),
            Op::Call(callee) => {
                let callee = &self.kernel.callees[callee];
                is(&callee.types(callee.params()), &callee.results)
            }
            Op::Block(_) => args.is_empty(),
            Op::If(_) => args == [Type::BOOL],
            Op::Loop(body) => *args == *function.types(&function[body].params),
            Op::Break(label) => takes(&function[label].results),
            Op::Continue(label) => {
                matches!(function[label].op, Op::Loop(body) if takes(&function[body].params))
            }
            Op::Return => is(&function.results, &[]),
            Op::Fence(_) | Op::Barrier | Op::AsyncCommit | Op::AsyncWait { .. } => is(&[], &[]),
            Op::Exit | Op::Unreachable | Op::Lanes(LaneOp::Yield) => is(&[], &[]),
            Op::Lanes(LaneOp::Call) => {
                let is_word = |ty: &Type| ty.bits() >= 32 && !ty.is_vector();
                let is_addressed = args.first() == Some(&Type::I64);
                is_addressed && results.len() <= 1 && args.iter().chain(results).all(is_word)
            }
            Op::Lanes(op) => is_lane_op(op, args, results),
        }
    }

    fn fills(&self, message: Message, fields: &[Type]) -> bool {
        self.kernel.messages[message].fields().map(|field| &field.ty).eq(fields)
    }
}

/// Whether `values` can pass through an access whose address and predicate lead `args`.
fn moves(access: Access, args: &[Type], values: &[Type]) -> bool {
    let Some(&ty) = values.first() else {
        return false;
    };
    let shaped = match access.atomic {
        Some(_) if values.len() == 2 => ty == Type::I64 && access.align == 16,
        Some(_) => values.len() == 1 && u32::from(access.align) >= ty.bytes(),
        None => values.len() <= 4,
    };
    shaped
        && access.align.is_power_of_two()
        && !ty.is_bool()
        && values.iter().all(|&other| other == ty)
        && args[..2] == [access.space.address_type(), Type::BOOL.with_lanes(ty.lanes)]
}

fn fits_gpu(values: &[Type]) -> bool {
    values.len().is_power_of_two() && values.iter().map(|ty| ty.bytes()).sum::<u32>() <= 16
}

fn is_atomic(op: AtomicOp, access: Access, args: &[Type], results: &[Type]) -> bool {
    let &[ty] = results else { return false };
    let (operands, fits) = match op {
        AtomicOp::Update(Alu::FAdd) => (1, ty.is_float()),
        AtomicOp::Update(alu) => (1, ty.is_int() && alu.is_associative() && alu != Alu::Mul),
        AtomicOp::Exchange => (1, true),
        AtomicOp::CompareExchange => (2, ty.is_int()),
    };
    fits && ty.bits() >= 32
        && access.atomic.is_some()
        && access.space != Space::Constant
        && args.get(2..) == Some(&[ty; 2][..operands])
        && moves(access, args, results)
}

fn is_warp_op(op: WarpOp, args: &[Type], results: &[Type]) -> bool {
    match (op, args, results) {
        (WarpOp::Shuffle(_), &[from, Type::I32], &[to]) => from == to,
        (WarpOp::Reduce(alu), &[from], &[to]) => from == to && to.is_int() && alu.is_associative(),
        (WarpOp::Ballot, [Type::BOOL], [Type::I32])
        | (WarpOp::Any | WarpOp::All, [Type::BOOL], [Type::BOOL])
        | (WarpOp::Barrier, [], [])
        | (WarpOp::Custom(_), _, [])
        | (WarpOp::ExpectLanes, [Type::I32], []) => true,
        (WarpOp::LoadMatrix { .. }, [Type::I32], _) => {
            matches!(results.len(), 1 | 2 | 4) && results.iter().all(|&ty| ty == Type::I32)
        }
        (WarpOp::Members(op), ..) => op.accepts(args, results),
        (WarpOp::Warpgroup(op), ..) => op.accepts(args, results),
        (WarpOp::Tile(op), ..) => op.signature() == (args.to_vec(), results),
        (WarpOp::Mma(shape), ..) => {
            let [a, b, c] = shape.registers();
            let sum = if shape.accumulator == Type::F32 { Type::F32 } else { Type::I32 };
            let sums = vec![sum; c];
            results == sums && args == [vec![Type::I32; a + b], sums].concat()
        }
        _ => false,
    }
}

fn is_lane_op(op: LaneOp, args: &[Type], results: &[Type]) -> bool {
    if let (LaneOp::Transpose, Some(first)) = (op, args.first()) {
        let is_alike = |ty: &Type| ty.is_vector() && ty.scalar == first.scalar;
        return first.bits() >= 32 && args.iter().chain(results).all(is_alike);
    }
    if let (LaneOp::Scatter { access, scale }, [places @ .., stored], []) = (op, args, results) {
        return is_lane_op(LaneOp::Gather { access, scale }, places, &[*stored]);
    }
    let &[to] = results else { return false };
    let each = |scalar| to.with_scalar(scalar);
    match (op, args) {
        (LaneOp::Splat, &[from]) => to.is_vector() && from == to.element(),
        (LaneOp::Ramp { .. }, []) => to.is_vector() && to.is_int(),
        (LaneOp::MaskBits, [from]) => from.is_vector() && from.is_bool() && to == Type::I32,
        (LaneOp::Any, [from]) => from.is_vector() && from.is_bool() && to == Type::BOOL,
        (LaneOp::Shuffle(_), &[from, selector]) => from == to && selector == each(Scalar::I32),
        (LaneOp::Permute, [selector, from @ ..]) => {
            *selector == each(Scalar::I32) && !from.is_empty() && from.iter().all(|&ty| ty == to)
        }
        (LaneOp::Compress | LaneOp::Expand, &[mask, from]) => {
            mask == each(Scalar::Bool) && from == to && to.bits() == 32
        }
        (LaneOp::LookUp { bytes, .. }, &[Type::I64, index]) => {
            index == each(Scalar::I32) && bytes.is_power_of_two()
        }
        (LaneOp::First, [from]) => from.is_vector() && from.element() == to && to.bits() >= 32,
        (LaneOp::Reduce(alu), [from]) => alu.is_associative() && from.element() == to,
        (LaneOp::Join, &[first, ..]) => {
            let lanes = args.len() * usize::from(first.lanes);
            args.iter().all(|&ty| ty == first)
                && first.scalar == to.scalar
                && lanes == to.lanes.into()
        }
        (LaneOp::Part(index), [from]) => from.scalar == to.scalar && index < from.lanes / to.lanes,
        (LaneOp::Gather { scale, .. }, &[Type::I64, predicate, index]) => {
            let indexed = index == each(Scalar::I32) || index == each(Scalar::I64);
            indexed
                && predicate == each(Scalar::Bool)
                && to.bits() >= 32
                && matches!(scale, 1 | 2 | 4 | 8)
        }
        _ => false,
    }
}
