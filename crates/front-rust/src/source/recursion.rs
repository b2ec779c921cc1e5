//! Functions that call themselves. They cannot be inlined while they are traced, so each becomes a
//! callee, whose arguments and result are plain scalars.

use super::Frame;
use crate::probe::Written;
use crate::trace::num::Num;
use crate::trace::term::Term;
use crate::trace::{Flow, in_callee, refuse, with};
use crate::types::Ty;
use warpsmith_ir::{Callee, Op};

/// Calls a function that is being traced already.
pub(super) fn call_again(function: Written, args: Vec<Term>) -> Flow<Term> {
    let Written { source, facts, instance, .. } = function;
    let frame = Frame::new(source, facts);
    let (params, result) = signature(&frame)?;
    let mut values = Vec::new();
    for (arg, ty) in args.into_iter().zip(&params) {
        values.extend(arg.coerce(ty)?.scalars()?.iter().map(|num| num.value));
    }
    let known = with(|state| state.callees.get(&instance).copied());
    let callee = known.unwrap_or_else(|| {
        let callee = with(|state| {
            let callee = state.kernel.callees.push(Default::default());
            state.callees.insert(instance, callee);
            callee
        });
        in_callee(callee, source.name, instance, || trace_body(&frame, &params, &result));
        callee
    });
    Ok(call(callee, &values, &result))
}

fn call(callee: Callee, args: &[warpsmith_ir::Value], result: &Ty) -> Term {
    let prims: Vec<_> = result.scalars().into_iter().map(|(prim, _)| prim).collect();
    let types: Vec<_> = prims.iter().map(|prim| prim.ir()).collect();
    let values = with(|state| state.b.results_of(Op::Call(callee), args, &types));
    let mut scalars = prims.into_iter().zip(values).map(|(prim, value)| Num { prim, value });
    Term::from_scalars(result, &mut scalars)
}

fn trace_body(frame: &Frame, params: &[Ty], result: &Ty) -> Flow<()> {
    let source = frame.call.source;
    frame.at(source.at);
    with(|state| state.b.results = result.scalars().iter().map(|(prim, _)| prim.ir()).collect());
    let receive = |ty: &Ty| {
        let param = |(prim, _)| Num { prim, value: with(|state| state.b.param(prim.ir())) };
        Term::from_scalars(ty, &mut ty.scalars().into_iter().map(param))
    };
    let value = frame.run(source.params, params.iter().map(receive).collect(), &source.body)?;
    crate::trace::emit(Op::Return, &value.coerce(result)?.scalars()?);
    Ok(())
}

/// The types of its parameters and of its result, if a call can pass them.
fn signature(frame: &Frame) -> Flow<(Vec<Ty>, Ty)> {
    let source = frame.call.source;
    let name = source.name;
    let declared = source.params.iter().map(|&(_, ty)| ty.map(|ty| frame.ty(ty)));
    let Some(params) = declared.collect::<Option<Vec<_>>>() else {
        let what = format!("`{name}` calls itself, and so cannot take a closure or an iterator");
        return refuse(what, "pass the values that it needs, or write a loop");
    };
    let result = source.result.map_or_else(|| Ty::tuple([]), |ty| frame.ty(ty));
    let is_unpassable = |ty: &&Ty| ty.holds_large_array() || ty.opaque_part().is_some();
    if let Some(ty) = params.iter().chain([&result]).find(is_unpassable) {
        let what = format!("`{name}` calls itself, and so cannot take or give a `{ty}`");
        return refuse(what, "pass numbers, or a reference to a large array");
    }
    // A constant that holds a reference is copied to the frame that borrows it. So a borrow of one
    // must not outlive the call, by way of the result or of a parameter's target.
    if nesting(&result) > 1 || params.iter().any(|ty| nesting(ty) > 2) {
        let what = format!("`{name}` calls itself, and its references nest too deeply for that");
        return refuse(what, "pass the inner references themselves, or indexes");
    }
    Ok((params, result))
}

/// The longest chain of references that starts in a value.
fn nesting(ty: &Ty) -> usize {
    match ty {
        Ty::Ref(target) => 1 + nesting(target),
        Ty::Array(element, _) | Ty::Slice(element) => nesting(element),
        _ => ty.parts().map(|(part, _)| nesting(part)).max().unwrap_or(0),
    }
}
