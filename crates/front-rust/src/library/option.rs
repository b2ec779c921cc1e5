//! The methods of `Option` and `Result`. Both are a flag, then the payload, then any error.

use super::missing;
use crate::trace::control::{and_then, if_else, select, short_circuit, when};
use crate::trace::num::Num;
use crate::trace::operators::cloned;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check};
use warpsmith_ir::Class;

pub(super) fn method(name: &str, this: &Place, args: &[Term]) -> Flow<Term> {
    let ty = this.ty();
    let is_result = ty.part_count() == 3;
    let present = this.part(0)?.read()?.num()?;
    let (yes, no) = (Num::bool(true), Num::bool(false));
    let payload = || this.part(1)?.read();
    // What the closures of `or_else` and its like take.
    let error =
        || (2..ty.part_count()).map(|index| this.part(index)?.read()).collect::<Flow<Vec<_>>>();
    let rebuilt = |present, payload| match is_result {
        true => Ok(Term::result(present, payload, this.part(2)?.read()?)),
        false => Ok(Term::option(present, payload)),
    };
    let failure = || rebuilt(no, Term::absent());
    let holds = |test: &Term| test.call([payload()?])?.num();
    match (name, args) {
        ("is_some" | "is_ok", []) => Ok(present.into()),
        ("is_none" | "is_err", []) => Ok((!present).into()),
        ("is_some_and" | "is_ok_and", [test]) => and_then(present, || holds(test)).map(Term::from),
        ("is_none_or", [test]) => short_circuit(!present, true, || holds(test)).map(Term::from),

        ("unwrap" | "expect", _) => {
            let text = match args {
                [Term::Text(text)] => text.replace("{}", "{ }"),
                _ if is_result => "called `unwrap` on an `Err`".into(),
                _ => "called `unwrap` on a `None`".into(),
            };
            check(present, Class::Assert, &text, &[]);
            payload()
        }
        ("unwrap_unchecked", []) => payload(),
        ("unwrap_or", [other]) => select(present, payload()?, other.clone()),
        ("unwrap_or_else", [other]) => if_else(present, payload, || other.call(error()?)),

        ("map", [change]) => if_else(present, || rebuilt(yes, change.call([payload()?])?), failure),
        ("map_or", [other, change]) => {
            if_else(present, || change.call([payload()?]), || Ok(other.clone()))
        }
        ("map_or_else", [other, change]) => {
            if_else(present, || change.call([payload()?]), || other.call(error()?))
        }
        ("and_then", [next]) => if_else(present, || next.call([payload()?]), failure),
        ("and", [other]) => select(present, other.clone(), failure()?),
        ("or", [other]) if !is_result => select(present, this.read()?, other.clone()),
        ("or_else", [other]) if !is_result => if_else(present, || this.read(), || other.call([])),
        ("xor", [other]) => {
            let payload = select(present, payload()?, other.part(1)?)?;
            rebuilt(present ^ other.part(0)?.num()?, payload)
        }
        ("zip", [other]) => {
            rebuilt(present & other.part(0)?.num()?, Term::pair(payload()?, other.part(1)?))
        }
        ("filter", [test]) => {
            rebuilt(and_then(present, || test.call([this.part(1)?.into()])?.num())?, payload()?)
        }
        ("flatten", []) if !is_result => {
            let inner = payload()?;
            rebuilt(present & inner.part(0)?.num()?, inner.part(1)?)
        }
        ("copied" | "cloned", []) => {
            let read = || Place::of(payload()?).deref()?.read();
            let copy = || if name == "cloned" { cloned(read()?) } else { read() };
            rebuilt(present, if_else(present, copy, || Ok(Term::absent()))?)
        }
        ("ok", []) => Ok(Term::option(present, payload()?)),
        ("err", []) => Ok(Term::option(!present, this.part(2)?.read()?)),
        ("ok_or", [error]) => Ok(Term::result(present, payload()?, error.clone())),

        ("as_ref" | "as_mut", []) if !is_result => Ok(Term::option(present, this.part(1)?)),
        ("take" | "replace", _) => {
            let old = this.read()?;
            let new =
                args.first().map_or_else(Term::none, |value| Term::option(yes, value.clone()));
            this.write(new)?;
            Ok(old)
        }
        ("insert" | "get_or_insert", [value]) => {
            let replaces = if name == "insert" { yes } else { !present };
            when(replaces, || this.write(Term::option(yes, value.clone())))?;
            this.part(1).map(Term::from)
        }
        _ => missing(name, &ty),
    }
}
