//! What the functions of the prelude do on a device.

use super::integer::high_product;
use super::iterator::Iter;
use super::{copies, matrices, missing};
use crate::trace::control::{if_else, repeat};
use crate::trace::memory::Memory;
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, emit, refuse, unsupported, with};
use crate::types::{Prim, Ty};
use warpsmith_ir::Operator;
use warpsmith_ir::{
    Alu, AtomicOp, Axis, Class, Op, Order, Ordering, Scope, Shuffle, Special, WarpOp,
};

/// Calls the function of this name, whose result has type `result`.
pub(crate) fn built_in(name: &str, args: &[Term], result: &Ty) -> Flow<Term> {
    let special = |special| Num::of(Op::Special(special), &[], Prim::U32);
    let wide = |along: fn(Axis) -> Special| special(along(Axis::X)).cast(Prim::U64);
    let dim3 = |along: fn(Axis) -> Special| {
        Term::from_parts(result.clone(), Axis::ALL.map(|axis| special(along(axis)).into()).into())
    };
    let act = |op| {
        emit(op, &[]);
        Ok(Term::unit())
    };
    let fence = |scope| act(Op::Fence(Ordering { order: Order::SeqCst, scope }));
    match (name, args) {
        ("thread_idx", []) => dim3(Special::ThreadIdx),
        ("block_idx", []) => dim3(Special::BlockIdx),
        ("block_dim", []) => dim3(Special::BlockDim),
        ("grid_dim", []) => dim3(Special::GridDim),
        ("global_index", []) => Ok((wide(Special::BlockIdx) * wide(Special::BlockDim)
            + wide(Special::ThreadIdx))
        .into()),
        ("global_size", []) => Ok((wide(Special::GridDim) * wide(Special::BlockDim)).into()),
        ("lane_id", []) => Ok(special(Special::LaneId).into()),
        ("warp_id", []) => {
            let [x, y, z] = Axis::ALL.map(|axis| special(Special::ThreadIdx(axis)));
            let [width, height] = [Axis::X, Axis::Y].map(|axis| special(Special::BlockDim(axis)));
            Ok((((z * height + y) * width + x) >> x.int(5)).into())
        }

        ("sync_threads", []) => act(Op::Barrier),
        ("sync_warp", []) => act(Op::Warp(WarpOp::Barrier)),
        ("thread_fence_block", []) => fence(Scope::Block),
        ("thread_fence", []) => fence(Scope::Device),
        ("thread_fence_system", []) => fence(Scope::System),
        ("fence", [order, scope]) => match ordering(order, scope)? {
            Ordering { order: Order::Relaxed, .. } => Ok(Term::unit()),
            ordering => act(Op::Fence(ordering)),
        },

        ("shared", []) => Ok(Place::Memory(Place::Memory(Memory::shared(result)?).slice()?).into()),
        ("dynamic_shared", []) => {
            let slice = target(result);
            let size = Num::u32(slice.part(0).0.size().clamp(1, u32::MAX.into()) as u32);
            let length = Some((special(Special::DynamicSharedBytes) / size).cast(Prim::U64));
            Ok(Place::Memory(Memory { length, ..Memory::shared(slice)? }).into())
        }
        ("unchecked", [work]) => {
            let outer = with(|state| std::mem::replace(&mut state.is_unchecked, true));
            let result = work.call([]);
            with(|state| state.is_unchecked = outer);
            result
        }
        ("unroll", [copies, items]) => {
            Ok(Iter::over(items.clone())?.unrolled(copies.num()?)?.into())
        }
        ("copy_async", [to, from]) => copies::start(to, from, result),
        ("commit_copies", []) => act(Op::AsyncCommit),
        ("wait_for_copies", [pending]) => copies::wait(pending.num()?),
        ("load_matrix_a" | "load_matrix_b" | "load_accumulator", _) => matrices::load(args, result),
        ("store_accumulator", [place @ .., sums]) => matrices::store(place, sums),
        ("mma", _) => matrices::multiply(args, result),
        ("min" | "max", _) => super::function(name, args, None),
        ("mul_hi", [a, b]) => Ok(high_product(a.num()?, b.num()?).into()),
        ("funnel_shift_left" | "funnel_shift_right", [high, low, count]) => {
            let alu = if name.ends_with("left") { Alu::FunnelLeft } else { Alu::FunnelRight };
            let prim = high.num()?.prim;
            Ok(Num::alu(alu, &[high.num()?, low.num()?, count.num()?.cast(prim)], prim).into())
        }
        (_, [place, operands @ ..]) if let Some(operation) = name.strip_prefix("atomic_") => {
            atomic(operation, &Place::of(place.clone()).peeled()?, operands)
        }
        ("align_to" | "align_to_mut", [bytes]) => {
            align_to(&Place::of(bytes.clone()).peeled()?, target(result.part(1).0))
        }
        (_, [slice @ Term::Ref(_), rest @ ..]) if !name.starts_with("shuffle") => {
            access(name, &Place::of(slice.clone()).peeled()?, rest, result)
        }
        _ => warp(name, args),
    }
}

fn target(reference: &Ty) -> &Ty {
    if let Ty::Ref(target) = reference { target } else { reference }
}

fn warp(name: &str, args: &[Term]) -> Flow<Term> {
    let vote = |op, predicate, prim| Ok(Num::of(Op::Warp(op), &[predicate], prim).into());
    let shuffle_by = |how, value: &Term, selector: &Term| {
        // What an absent lane gives is unspecified, and must not become an address.
        if value.ty().holds_reference() {
            return refuse("a shuffle cannot carry a reference", "shuffle an index instead");
        }
        let selector = selector.num()?;
        value.map_scalars(|value| shuffle(how, value, selector))
    };
    match (name, args) {
        ("shuffle", [value, lane]) => shuffle_by(Shuffle::Index, value, lane),
        ("shuffle_up", [value, distance]) => shuffle_by(Shuffle::Up, value, distance),
        ("shuffle_down", [value, distance]) => shuffle_by(Shuffle::Down, value, distance),
        ("shuffle_xor", [value, mask]) => shuffle_by(Shuffle::Xor, value, mask),
        ("active_mask", []) => vote(WarpOp::Ballot, Num::bool(true), Prim::U32),
        ("ballot", [predicate]) => vote(WarpOp::Ballot, predicate.num()?, Prim::U32),
        ("warp_any", [predicate]) => vote(WarpOp::Any, predicate.num()?, Prim::Bool),
        ("warp_all", [predicate]) => vote(WarpOp::All, predicate.num()?, Prim::Bool),
        (_, [value])
            if let Some(alu) =
                name.strip_prefix("warp_").and_then(|name| combiner(name, value.ty())) =>
        {
            reduce(alu, value.num()?)
        }
        _ => unsupported(format_args!("`{name}`")),
    }
}

fn shuffle(how: Shuffle, value: Num, selector: Num) -> Num {
    Num::of(Op::Warp(WarpOp::Shuffle(how)), &[value, selector], value.prim)
}

/// The opcode with which a reduction or an atomic combines values of this type.
fn combiner(name: &str, ty: Ty) -> Option<Alu> {
    let Ty::Prim(prim) = target(&ty) else { return None };
    let operator = match name {
        "sum" | "add" | "sub" => Operator::Add,
        "min" => Operator::Min,
        "max" => Operator::Max,
        "and" => Operator::And,
        "or" => Operator::Or,
        "xor" => Operator::Xor,
        _ => return None,
    };
    Some(operator.opcode(prim.ir(), prim.is_signed()))
}

/// Floats are combined in one fixed order, so that every device and every lane gets the same bits.
fn reduce(alu: Alu, value: Num) -> Flow<Term> {
    if !value.prim.is_float() {
        return Ok(Num::of(Op::Warp(WarpOp::Reduce(alu)), &[value], value.prim).into());
    }
    let active = Num::of(Op::Warp(WarpOp::Ballot), &[Num::bool(true)], Prim::U32);
    let butterfly = || {
        let step =
            |value: Num, mask| value.binary(alu, shuffle(Shuffle::Xor, value, Num::u32(mask)));
        Ok([16, 8, 4, 2, 1].into_iter().fold(value, step).into())
    };
    // A lane that is not here cannot pass values on, so the others are read one by one.
    let one_by_one = || {
        let first = |lanes: Num| shuffle(Shuffle::Index, value, lanes.unary(Alu::TrailingZeros));
        let others = |lanes: Num| lanes & (lanes - lanes.int(1));
        repeat([first(active), others(active)], |exit, [total, lanes]| {
            exit.take_if(lanes.is_zero(), total.into())?;
            Ok([total.binary(alu, first(lanes)), others(lanes)])
        })
    };
    if_else(active.eq(active.greatest()), butterfly, one_by_one)
}

fn ordering(order: &Term, scope: &Term) -> Flow<Ordering> {
    let orders = [Order::Relaxed, Order::Acquire, Order::Release, Order::AcqRel, Order::SeqCst];
    let scopes = [Scope::Block, Scope::Device, Scope::System];
    match (order.part(0)?.num()?.bits(), scope.part(0)?.num()?.bits()) {
        (Some(order), Some(scope)) => {
            Ok(Ordering { order: orders[order as usize], scope: scopes[scope as usize] })
        }
        _ => refuse("the order and the scope must be constants", "write them at the call"),
    }
}

fn atomic(operation: &str, place: &Place, args: &[Term]) -> Flow<Term> {
    let (operation, Ordering { order, scope }, args) =
        match (operation.strip_suffix("_explicit"), args) {
            (Some(operation), [args @ .., order, scope]) => {
                (operation, ordering(order, scope)?, args)
            }
            _ => (operation, Ordering { order: Order::Relaxed, scope: Scope::Device }, args),
        };
    let memory = place.memory()?;
    let Ty::Prim(prim) = memory.ty else { return missing("atomics", &memory.ty) };
    let access = memory.access().ordered(order, scope);
    let operands = args.iter().map(Term::num).collect::<Flow<Vec<_>>>()?;
    let at = |operands: &[Num]| [&[memory.address, Num::bool(true)], operands].concat();
    let update =
        |op, operands: &[Num]| Num::of(Op::Atomic(op, access), &at(operands), operands[0].prim);
    let swap_if =
        |old: Num, new: Num| update(AtomicOp::CompareExchange, &[old.unsigned(), new.unsigned()]);
    let old = match (operation, &operands[..], order) {
        ("load", _, Order::Release | Order::AcqRel)
        | ("store", _, Order::Acquire | Order::AcqRel) => {
            let what = format!("an atomic {operation} cannot have the order `{order:?}`");
            return refuse(what, "load with `Acquire`, and store with `Release`");
        }
        ("load", [], _) => Num::of(Op::Load(access), &at(&[]), prim),
        ("store", [_], _) => {
            emit(Op::Store(access), &at(&operands));
            return Ok(Term::unit());
        }
        ("exchange", [_], _) => update(AtomicOp::Exchange, &operands),
        ("cas", &[expected, new], _) => swap_if(expected, new).bitcast(prim),
        (_, &[operand], _) if let Some(alu) = combiner(operation, Ty::Prim(prim)) => match alu {
            // No device has these for floats.
            Alu::FMin | Alu::FMax => {
                let relaxed = memory.access().ordered(Order::Relaxed, scope);
                let seen = Num::of(Op::Load(relaxed), &at(&[]), prim);
                return repeat([seen], |exit, [seen]| {
                    let found = swap_if(seen, seen.binary(alu, operand));
                    exit.take_if(found.eq(seen.unsigned()), seen.into())?;
                    Ok([found.bitcast(prim)])
                });
            }
            _ => update(
                AtomicOp::Update(alu),
                &[if operation == "sub" { -operand } else { operand }],
            ),
        },
        _ => return missing(operation, &memory.ty),
    };
    Ok(old.into())
}

/// The size of a slice's elements, by which `function` turns its length into bytes or back.
fn size_in(function: &str, slice: &Ty) -> Flow<u64> {
    match slice.part(0).0.size() {
        0 => unsupported(format_args!("`{function}` with elements of no size")),
        size => Ok(size),
    }
}

/// Splits `bytes` around the longest aligned slice of type `middle`.
fn align_to(bytes: &Place, middle: &Ty) -> Flow<Term> {
    let (memory, length, element) = (bytes.slice()?, bytes.len()?, middle.part(0).0);
    let size = length.int(size_in("align_to", middle)?);
    let (zero, align) = (length.int(0), element.align());
    let gap = (-memory.address & memory.address.int(align - 1)).cast(length.prim);
    let head = if memory.align < align { gap.min(length) } else { zero };
    let (count, tail) = ((length - head) / size, (length - head) % size);
    let parts = [
        memory.subslice(zero, head),
        Memory { align, length: Some(count), ..memory.element(head).viewed_as(middle) },
        memory.subslice(length - tail, tail),
    ];
    Ok(Term::tuple(parts.map(|part| Place::Memory(part).into())))
}

/// The accesses that see a slice's bytes as another type.
fn access(name: &str, slice: &Place, args: &[Term], result: &Ty) -> Flow<Term> {
    let (memory, length) = (slice.slice()?, slice.len()?);
    let stride = size_in(name, &memory.ty)?;
    let Some(index) = args.first() else {
        let element = target(result).part(0).0;
        let (bytes, size) =
            (length * length.int(stride), length.int(size_in(name, target(result))?));
        let text = "{} bytes are not a whole number of elements of {} bytes";
        check((bytes % size).is_zero(), Class::Assert, text, &[bytes, size]);
        let cast = memory.viewed_as(target(result)).aligned(element.align());
        return Ok(Place::Memory(Memory { length: Some(bytes / size), ..cast }).into());
    };
    let (index, ty) = (index.index()?, args.get(1).map_or_else(|| result.clone(), Term::ty));
    let count = length.int(ty.size() / stride);
    let text = "range out of bounds: {} elements at index {} but the length is {}";
    // The second matters only if the sum wraps, so the optimiser can often drop it.
    for end in [index + count, index] {
        check(end.le(length), Class::Bounds, text, &[count, index, length]);
    }
    let mut view = memory.element(index).viewed_as(&ty);
    if name.ends_with("vector") {
        view = view.aligned(1 << ty.size().trailing_zeros().min(4));
    }
    match args.get(1) {
        Some(value) => Place::Memory(view).write(value.clone()).map(|()| Term::unit()),
        None => Place::Memory(view).read(),
    }
}
