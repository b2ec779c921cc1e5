//! Rust's operators and casts, as a release build has them.

use super::control::{and_then, block, count_up, short_circuit};
use super::num::Num;
use super::place::Place;
use super::term::Term;
use super::{Flow, check, refuse, unsupported};
use crate::source::syntax::Operator;
use crate::types::{Origin, Ty};
use warpsmith_ir::Class;

pub(crate) fn binary(operator: Operator, left: Term, right: Term) -> Flow<Term> {
    use Operator::*;
    if operator.compares() {
        return compare(operator, left, right).map(Term::from);
    }
    let (a, b) = (left.num()?, right.num()?);
    if a.prim != b.prim && !matches!(operator, Shl | Shr) {
        return unsupported(format_args!("this operator on `{}` and `{}`", left.ty(), right.ty()));
    }
    let result = match operator {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / divisor(a, b),
        Rem => a % divisor(a, b),
        BitAnd => a & b,
        BitOr => a | b,
        BitXor => a ^ b,
        Shl => a << shift_count(a, b),
        _ => a >> shift_count(a, b),
    };
    Ok(result.into())
}

/// `count` modulo the width of `value`, in its type.
pub(crate) fn shift_count(value: Num, count: Num) -> Num {
    count.cast(value.prim) & value.int(value.prim.bits() - 1)
}

/// Whether this is `MIN / -1`.
pub(crate) fn quotient_overflows(a: Num, b: Num) -> Num {
    match b.bits() {
        _ if !a.prim.is_signed() => Num::bool(false),
        Some(bits) if bits != b.prim.ir().mask() => Num::bool(false),
        _ => a.eq(a.least()) & b.eq(b.int(-1)),
    }
}

pub(crate) fn check_nonzero(divisor: Num) {
    check(divisor.ne(divisor.int(0)), Class::Arithmetic, "attempt to divide by zero", &[]);
}

/// Gives `b` back once it is known to divide `a` without a panic.
pub(crate) fn divisor(a: Num, b: Num) -> Num {
    if a.prim.is_int() {
        check_nonzero(b);
        check(!quotient_overflows(a, b), Class::Arithmetic, "attempt to divide with overflow", &[]);
    }
    b
}

pub(crate) fn compare(operator: Operator, left: Term, right: Term) -> Flow<Num> {
    if let (Term::Scalar(a), Term::Scalar(b), Operator::Ne) = (&left, &right, operator) {
        return Ok(a.ne(*b));
    }
    let (a, b) = (Place::of(left).peeled()?, Place::of(right).peeled()?);
    let ordered = !matches!(operator, Operator::Eq | Operator::Ne);
    if !compares_by_parts(&a.ty(), &b.ty(), ordered) {
        let what = format!("kernels cannot compare values of type `{}`", a.ty());
        return refuse(
            what,
            "compare their fields, use `matches!`, or write the comparison in a `#[device] impl`",
        );
    }
    match operator {
        Operator::Eq => equal(a, b),
        Operator::Ne => Ok(!equal(a, b)?),
        Operator::Lt | Operator::Le => less(a, b, operator == Operator::Le),
        _ => less(b, a, operator == Operator::Ge),
    }
}

/// Whether comparing is known to do no more than compare the parts. The tracer cannot see the
/// user's operators.
fn compares_by_parts(a: &Ty, b: &Ty, ordered: bool) -> bool {
    let user = |ty: &Ty| ty.record().filter(|it| it.origin != Origin::Std).map(|it| it.traits);
    match (a, b) {
        (Ty::Never, _) | (_, Ty::Never) => true,
        (Ty::Ref(a), b) | (b, Ty::Ref(a)) => compares_by_parts(a, b, ordered),
        _ if let Some(traits) = user(a).or(user(b)) => {
            a == b && if ordered { traits.order } else { traits.equality }
        }
        _ if let (Some(a), Some(b)) = (a.element(), b.element()) => {
            compares_by_parts(a, b, ordered)
        }
        _ => a.parts().zip(b.parts()).all(|(a, b)| compares_by_parts(a.0, b.0, ordered)),
    }
}

/// `value.clone()`
pub(crate) fn cloned(value: Term) -> Flow<Term> {
    let ty = value.ty();
    if ty.holds(&|ty| ty.record().is_some_and(|record| !(record.traits.clones_by_copy)())) {
        let what = format!("kernels cannot call the `clone` of `{ty}`");
        return refuse(what, "derive `Clone` and `Copy`; or copy the value field by field");
    }
    Ok(value)
}

/// Structural equality.
fn equal(a: Place, b: Place) -> Flow<Num> {
    let (a, b) = (a.peeled()?, b.peeled()?);
    let all_equal = |mut parts: std::ops::Range<usize>| {
        parts.try_fold(Num::bool(true), |so_far, index| {
            and_then(so_far, || equal(a.part(index)?, b.part(index)?))
        })
    };
    match (a.ty(), b.ty()) {
        (Ty::Never, _) | (_, Ty::Never) => Ok(Num::bool(true)),
        (Ty::Prim(_), _) => Ok(a.read()?.num()?.eq(b.read()?.num()?)),
        (Ty::Record(record), _) if !record.variants.is_empty() => {
            let tag = a.part(0)?.read()?.num()?;
            let mut with_fields =
                record.variants.iter().filter(|variant| !variant.fields.is_empty());
            with_fields.try_fold(all_equal(0..1)?, |so_far, variant| {
                let other = tag.ne(tag.int(variant.tag));
                and_then(so_far, || {
                    short_circuit(other, true, || all_equal(variant.fields.clone()))
                })
            })
        }
        (ty @ Ty::Record(_), _) => all_equal(0..ty.part_count()),
        (ty @ Ty::Array(_, n), Ty::Array(_, m)) if n == m && !ty.is_large_array() => {
            all_equal(0..ty.part_count())
        }
        _ => {
            let length = a.len()?;
            let outcome = block(|exit| {
                exit.take_if(length.ne(b.len()?), Num::bool(false).into())?;
                count_up(length, |index| {
                    let same = equal(a.element(index)?, b.element(index)?)?;
                    exit.take_if(!same, Num::bool(false).into())
                })?;
                Ok(Num::bool(true).into())
            });
            outcome?.num()
        }
    }
}

/// Lexicographic order.
pub(crate) fn less(a: Place, b: Place, or_equal: bool) -> Flow<Num> {
    let (a, b) = (a.peeled()?, b.peeled()?);
    let ty = a.ty();
    let is_plain_enum = ty.record().is_some_and(|r| !r.variants.is_empty() && r.fields.len() == 1);
    if let Ty::Prim(_) = ty {
        let (a, b) = (a.read()?.num()?, b.read()?.num()?);
        Ok(if or_equal { a.le(b) } else { a.lt(b) })
    } else if is_plain_enum
        || ty.std_name() == Some("")
        || matches!(ty, Ty::Array(..)) && !ty.is_large_array()
    {
        (0..ty.part_count()).rev().try_fold(Num::bool(or_equal), |later, index| {
            let (a, b) = (a.part(index)?, b.part(index)?);
            Ok(less(a.clone(), b.clone(), false)? | equal(a, b)? & later)
        })
    } else {
        unsupported(format_args!("ordering values of type `{ty}`"))
    }
}

/// `value as to`, which may be a mere coercion.
pub(crate) fn cast(value: Term, to: &Ty) -> Flow<Term> {
    match (&value, to) {
        (Term::Parts(Ty::Record(record), parts), Ty::Prim(prim)) if !record.variants.is_empty() => {
            Ok(parts[0].num()?.cast(*prim).into())
        }
        (_, Ty::Prim(prim)) => Ok(value.num()?.cast(*prim).into()),
        _ => value.coerce(to),
    }
}
