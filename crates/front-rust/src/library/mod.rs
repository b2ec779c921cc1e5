//! The methods and functions that kernels can call without writing them: Rust's, and CUDA's.

pub(crate) mod convert;
mod copies;
mod device;
mod float;
mod integer;
pub(crate) mod iterator;
mod matrices;
mod option;
pub(crate) mod slice;

pub(crate) use device::built_in;

use crate::data::Data;
use crate::source::syntax::Operator;
use crate::trace::control::{if_else, select};
use crate::trace::num::Num;
use crate::trace::operators::{binary, cloned, compare};
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, refuse, unsupported};
use crate::types::{Prim, Ty};
use iterator::Iter;
use std::cmp::Ordering;
use warpsmith_ir::Class;

/// What a method is called on, behind any references.
pub(crate) struct Receiver {
    /// A copy, if the method takes `self`: Rust makes that before it evaluates the arguments.
    place: Place,
    /// The original, if it was reached through a reference.
    referent: Option<Place>,
}

impl Receiver {
    /// `named` tells that the receiver can be used again after the call.
    pub fn new(method: &str, place: Place, named: bool) -> Flow<Self> {
        let borrowed = matches!(place.ty(), Ty::Ref(_));
        let place = if method == "clone" { place.deref()? } else { place.peeled()? };
        let is_iterator = is_range(&place.ty()) || matches!(place, Place::Held(Term::Iter(_), _));
        let advances = match method {
            "any" | "all" | "position" | "find" => named || borrowed,
            "clone" | "len" | "is_empty" | "contains" | "start" | "end" => false,
            _ => borrowed && is_iterator,
        };
        if advances {
            let what = format!("kernels cannot leave an iterator part-way, as `{method}` does");
            return refuse(what, "call it straight on the range or on `iter()`, or on a clone");
        }
        let referent = borrowed.then(|| place.clone());
        let place = if takes_value(method, &place.ty()) { Place::of(place.read()?) } else { place };
        Ok(Self { place, referent })
    }
}

/// Whether the method may take `&mut self`.
pub(crate) fn writes_receiver(method: &str) -> bool {
    method.contains("_mut")
        || matches!(method, "swap" | "fill" | "reverse" | "replace" | "insert" | "get_or_insert")
        || matches!(method, "copy_from_slice" | "clone_from_slice" | "copy_within")
}

/// Whether the method takes `self`. For one with no arguments the answer makes no difference.
fn takes_value(method: &str, ty: &Ty) -> bool {
    let only_looks = is_comparison(method)
        || matches!(method, "clone" | "total_cmp" | "contains" | "start" | "end" | "as_ref")
        || matches!(method, "is_some" | "is_none" | "is_ok" | "is_err");
    match ty {
        Ty::Slice(_) => false,
        Ty::Array(..) => matches!(method, "map" | "min" | "max"),
        _ if method == "take" => ty.std_name() != Some("Option"),
        _ => !only_looks && !writes_receiver(method),
    }
}

fn is_range(ty: &Ty) -> bool {
    ty.std_name().is_some_and(|name| name.starts_with("Range"))
}

fn is_comparison(method: &str) -> bool {
    matches!(method, "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "cmp" | "partial_cmp")
}

pub(crate) fn missing<T>(method: &str, ty: &Ty) -> Flow<T> {
    unsupported(format_args!("`{method}` on `{ty}`"))
}

/// `result` is the type that the method returns, where its arguments do not tell.
pub(crate) fn method(
    name: &str,
    receiver: Receiver,
    args: &[Term],
    result: Option<Ty>,
) -> Flow<Term> {
    let Receiver { place, referent } = receiver;
    let ty = place.ty();
    // rustc may take it for `Iterator`'s, which compares the items and not the bounds.
    if is_range(&ty) && is_comparison(name) {
        return missing(name, &ty);
    }
    let this = || if ty.element().is_some() { Ok(place.clone().into()) } else { place.read() };
    if let (Some(operator), [other]) = (operator_named(name), args) {
        return binary(operator, this()?, other.clone());
    }
    match (name, args, &result) {
        ("clone", [], _) => return cloned(place.read()?),
        // References are ordered too, and then the result is one of them.
        ("clamp", [Term::Ref(_), _], _) => return missing(name, &Ty::Ref(ty.into())),
        ("try_into", [], Some(to)) => return convert::try_from(this()?, to),
        ("cmp", [other], _) => return ordering(&this()?, other),
        ("partial_cmp", [other], _) => {
            let ordered = compare(Operator::Le, this()?, other.clone())?
                | compare(Operator::Ge, this()?, other.clone())?;
            return Ok(Term::option(ordered, ordering(&this()?, other)?));
        }
        ("min" | "max", [other], _) if !matches!(other, Term::Scalar(_)) => {
            let this = match (other, referent) {
                (Term::Ref(_), Some(referent)) => referent.into(),
                _ => place.read()?,
            };
            let other = other.clone();
            let swap = compare(Operator::Lt, other.clone(), this.clone())?;
            return select(if name == "min" { swap } else { !swap }, other, this);
        }
        _ => {}
    }
    match (&ty, ty.std_name()) {
        (Ty::Prim(_), _) => scalar_method(name, place.read()?.num()?, args, result),
        (Ty::Array(..) | Ty::Slice(_), _) => slice::method(name, &place, referent.is_some(), args),
        (_, Some("Option" | "Result")) => option::method(name, &place, args),
        (_, Some("Ordering")) => ordering_method(name, place.read()?, args),
        _ if is_range(&ty) => range_method(name, &place, args, result),
        _ => match (place.read()?, name) {
            (Term::Iter(iter), _) => iterator::method(name, &iter, args, result),
            (Term::Text(text), "len") => Ok(Num::usize(text.len() as u64).into()),
            (Term::Text(text), "as_bytes") => {
                Term::constant(&<&[u8]>::device_type(), &text.as_bytes().device_value())
            }
            _ => missing(name, &ty),
        },
    }
}

pub(crate) fn operator_named(name: &str) -> Option<Operator> {
    Operator::ALL.into_iter().find(|operator| operator.method() == name)
}

fn scalar_method(name: &str, this: Num, args: &[Term], result: Option<Ty>) -> Flow<Term> {
    match (name, args, result) {
        ("cast", [], Some(Ty::Prim(to))) => return Ok(this.cast(to).into()),
        ("then_some", [value], _) => return Ok(Term::option(this, value.clone())),
        ("then", [make], _) => {
            let some = || Ok(Term::option(Num::bool(true), make.call([])?));
            return if_else(this, some, || Ok(Term::none()));
        }
        ("to_le_bytes" | "to_ne_bytes" | "to_be_bytes", [], _) => {
            return convert::to_bytes(this, name == "to_be_bytes");
        }
        _ => {}
    }
    let args = args.iter().map(Term::num).collect::<Flow<Vec<_>>>()?;
    match (name, &args[..]) {
        ("neg", []) => Ok((-this).into()),
        ("not", []) => Ok((!this).into()),
        ("min", &[other]) => Ok(this.min(other).into()),
        ("max", &[other]) => Ok(this.max(other).into()),
        ("clamp", &[low, high]) => {
            check(low.le(high), Class::Assert, "`clamp` needs min <= max, not {} and {}", &args);
            Ok(match this.prim.is_float() {
                // Unlike `min` and `max`, it keeps a NaN.
                true => this.lt(low).select(low, high.lt(this).select(high, this)),
                false => this.max(low).min(high),
            }
            .into())
        }
        _ if this.prim.is_float() => float::method(name, this, &args),
        _ => integer::method(name, this, &args),
    }
}

/// A function that takes no `self`. `result` is its type, if it is a conversion.
pub(crate) fn function(name: &str, args: &[Term], result: Option<Ty>) -> Flow<Term> {
    let place = |reference: &Term| Place::of(reference.clone()).deref();
    match (name, args, &result) {
        ("swap", [a, b], _) => slice::swap(&place(a)?, &place(b)?).map(|()| Term::unit()),
        ("replace", [target, value], _) => {
            let target = place(target)?;
            let old = target.read()?;
            target.write(value.clone()).map(|()| old)
        }
        ("drop", [_], _) => Ok(Term::unit()),
        ("black_box", [value], _) => Ok(value.clone()),
        ("zip", [a, b], _) => {
            iterator::method(name, &Iter::over(a.clone())?, std::slice::from_ref(b), None)
        }
        ("from_fn", [make], Some(ty)) => {
            slice::array_from_fn(ty.part_count(), |index| make.call([index.into()]))
        }
        ("into", [value], Some(ty)) => convert::from(value.clone(), ty),
        (_, [value], Some(ty)) if name.starts_with("from") || name == "try_from" => {
            convert::function(name, value.clone(), ty)
        }
        (_, [receiver, args @ ..], _) => {
            method(name, Receiver::new(name, Place::of(receiver.clone()), false)?, args, result)
        }
        _ => unsupported(format_args!("`{name}`")),
    }
}

pub(crate) fn range(start: Option<Term>, end: Option<Term>, inclusive: bool) -> Term {
    let name = match (&start, &end, inclusive) {
        (Some(_), Some(_), false) => "Range",
        (Some(_), Some(_), true) => "RangeInclusive",
        (None, Some(_), false) => "RangeTo",
        (None, Some(_), true) => "RangeToInclusive",
        (Some(_), None, _) => "RangeFrom",
        (None, None, _) => "RangeFull",
    };
    let bounds = [("start", start), ("end", end)].into_iter();
    let (names, parts): (Vec<_>, Vec<_>) =
        bounds.filter_map(|(name, bound)| Some((name, bound?))).unzip();
    let fields = names.into_iter().zip(parts.iter().map(Term::ty)).collect();
    Term::Parts(Ty::std_struct(name, fields), parts.into())
}

/// A range of any kind.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub start: Option<Num>,
    pub end: Option<Num>,
    pub inclusive: bool,
}

impl Bounds {
    pub fn of(range: &Place) -> Flow<Self> {
        let ty = range.ty();
        let (Some(name), Some(record)) =
            (ty.std_name().filter(|name| name.starts_with("Range")), ty.record())
        else {
            return unsupported(format_args!("a `{ty}` in place of a range"));
        };
        let bound = |name| {
            let index = record.position(0..record.fields.len(), name);
            index.map(|index| range.part(index)?.read()?.num()).transpose()
        };
        Ok(Self {
            start: bound("start")?,
            end: bound("end")?,
            inclusive: name.ends_with("Inclusive"),
        })
    }

    /// Whether `value` is short of the end.
    pub fn reaches(self, value: Num) -> Num {
        self.end.map_or(
            Num::bool(true),
            |end| if self.inclusive { value.le(end) } else { value.lt(end) },
        )
    }
}

fn range_method(name: &str, range: &Place, args: &[Term], result: Option<Ty>) -> Flow<Term> {
    let bounds = Bounds::of(range)?;
    match (name, args, bounds.start) {
        ("contains", [value], start) => {
            let value = value.num()?;
            Ok((start.map_or(Num::bool(true), |start| start.le(value)) & bounds.reaches(value))
                .into())
        }
        ("is_empty", [], Some(start)) => Ok((!bounds.reaches(start)).into()),
        ("start" | "end", [], _) => range.field(name).map(Term::from),
        _ => iterator::method(name, &Iter::over(range.read()?)?, args, result),
    }
}

fn ordering(a: &Term, b: &Term) -> Flow<Term> {
    let less =
        |a: &Term, b: &Term| Ok(compare(Operator::Lt, a.clone(), b.clone())?.cast(Prim::I32));
    Ok(ordering_of(less(b, a)? - less(a, b)?))
}

fn ordering_of(tag: Num) -> Term {
    Term::Parts(Ordering::device_type(), [tag.into()].into())
}

fn ordering_method(name: &str, this: Term, args: &[Term]) -> Flow<Term> {
    let tag = this.part(0)?.num()?;
    match (name, args, name.strip_prefix("is_").and_then(operator_named)) {
        (_, [], Some(operator)) => binary(operator, tag.into(), tag.int(0).into()),
        ("reverse", [], _) => Ok(ordering_of(-tag)),
        ("then", [next], _) => select(tag.is_zero(), next.clone(), this),
        ("then_with", [next], _) => if_else(tag.is_zero(), || next.call([]), || Ok(this)),
        _ => missing(name, &this.ty()),
    }
}
