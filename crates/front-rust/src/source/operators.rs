//! Operators: the user's where a `#[device] impl` applies, and otherwise Rust's own.

use super::Frame;
use super::calls::invoke;
use super::syntax::{At, Expr, FactId, Operator};
use crate::library::operator_named;
use crate::probe::{Fact, Impl};
use crate::trace::operators::binary;
use crate::trace::term::Term;
use crate::trace::{Flow, refuse};
use crate::types::Ty;

impl Frame {
    pub(super) fn overload(&self, fact: Option<FactId>) -> Option<Impl> {
        if let Fact::Overload(find) = self.fact(fact) { find() } else { None }
    }

    pub(super) fn unary(
        &self,
        at: At,
        name: &str,
        operand: &'static Expr,
        overload: Option<FactId>,
    ) -> Flow<Term> {
        let operand = self.value(operand)?;
        self.at(at);
        if let Some(overload) = self.overload(overload) {
            return call_overload(overload, name, vec![operand]);
        }
        refuse_users(name, &[&operand])?;
        Ok(if name == "neg" { -operand.num()? } else { !operand.num()? }.into())
    }

    pub(super) fn binary(
        &self,
        at: At,
        operator: Operator,
        [left, right]: [&'static Expr; 2],
        overload: FactId,
    ) -> Flow<Term> {
        // Comparisons borrow all operands but numbers, and those may be slices.
        let operand = |expr| {
            let place = self.place(expr, false)?;
            let is_borrowed = operator.compares() && !matches!(place.ty(), Ty::Prim(_));
            if is_borrowed { Ok(place.into()) } else { place.read() }
        };
        let (left, right) = (operand(left)?, operand(right)?);
        self.at(at);
        let overload = self.overload(Some(overload));
        if let Some(overload) = overload.or_else(|| own_comparison(operator, &left, &right)) {
            return call_overload(overload, operator.method(), vec![left, right]);
        }
        // An enum's comparison is known only between two of the same type.
        if !operator.compares() || left.ty() != right.ty() {
            refuse_users(operator.method(), &[&left, &right])?;
        }
        binary(operator, left, right)
    }

    pub(super) fn update(
        &self,
        at: At,
        operator: Operator,
        [place, value]: [&'static Expr; 2],
        order: FactId,
        overload: FactId,
    ) -> Flow<Term> {
        let (place, value) = if let Fact::PlaceFirst(true) = self.call.facts[order] {
            (self.place(place, true)?, self.value(value)?)
        } else {
            let value = self.value(value)?;
            (self.place(place, true)?, value)
        };
        self.at(at);
        let name = format!("{}_assign", operator.method());
        if let Some(overload) = self.overload(Some(overload)) {
            return call_overload(overload, &name, vec![place.into(), value]);
        }
        let old = place.read()?;
        refuse_users(&name, &[&old, &value])?;
        place.write(binary(operator, old, value)?).map(|()| Term::unit())
    }
}

/// Generic code cannot ask rustc for a comparison's `impl`, so the type carries it.
fn own_comparison(operator: Operator, left: &Term, right: &Term) -> Option<Impl> {
    let ty = Some(left.ty()).filter(|ty| operator.compares() && *ty == right.ty())?;
    let traits = ty.peeled().record()?.traits;
    match operator {
        Operator::Eq | Operator::Ne => (traits.own_equality)(),
        _ => (traits.own_order)(),
    }
}

fn refuse_users(method: &str, operands: &[&Term]) -> Flow<()> {
    let mut types = operands.iter().map(|operand| operand.ty().peeled().clone());
    match types.find(|ty| ty.identity().is_some()) {
        Some(ty) => refuse(
            format!("kernels cannot call this `{method}` of `{ty}`"),
            "put `#[device]` on the `impl`; generic code also needs the trait among its own bounds",
        ),
        None => Ok(()),
    }
}

/// Calls a method of the user's `impl`, or does what the trait's default does.
pub(super) fn call_overload(overload: Impl, name: &str, args: Vec<Term>) -> Flow<Term> {
    if let Some(function) = (overload.method)(name) {
        return invoke(function, args);
    }
    match (name, operator_named(name)) {
        ("into", _) => call_overload(overload, "from", args),
        ("ne", _) => Ok((!call_overload(overload, "eq", args)?.num()?).into()),
        ("lt" | "le" | "gt" | "ge", Some(operator)) => {
            let outcome = call_overload(overload, "partial_cmp", args)?;
            let sign = outcome.part(1)?.part(0)?.num()?;
            let holds = binary(operator, sign.into(), sign.int(0).into())?.num()?;
            Ok((outcome.part(0)?.num()? & holds).into())
        }
        _ => refuse(
            format!("kernels cannot call the default `{name}` of a trait that you implement"),
            "write the method out in the `#[device] impl`",
        ),
    }
}
