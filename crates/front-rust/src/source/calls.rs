//! Calls. Each goes to a twin or to the library only on rustc's word that this is what it names.

use super::operators::call_overload;
use super::syntax::{At, Call, Expr, FactId};
use super::{Frame, paths, recursion};
use crate::library::{self, Receiver, convert};
use crate::probe::{Callee, Fact, First, Function, Impl, Method, Written, references_in};
use crate::trace::control::if_else;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, keeping_span, refuse, unsupported, with};
use crate::types::Ty;
use std::rc::Rc;

pub(super) fn invoke(function: Function, args: Vec<Term>) -> Flow<Term> {
    let written = match function {
        Function::Written(written) => written,
        Function::BuiltIn(path, result) => {
            let name = path.rsplit("::").next().unwrap_or(path);
            return library::built_in(name, &args, &result);
        }
    };
    if with(|state| state.active.contains(&written.instance)) {
        return recursion::call_again(written, args);
    }
    let Written { source, facts, instance, .. } = written;
    with(|state| state.active.push(instance));
    let result = Frame::new(source, facts).run(source.params, args, &source.body);
    with(|state| state.active.pop());
    result
}

/// Calls the function that rustc found. `inner` is as in [`Call`].
fn call_path(callee: Callee, args: Vec<Term>, result: Option<Ty>, inner: Fact) -> Flow<Term> {
    let (identity, path) = ((callee.identity)(), (callee.path)());
    if let Some(twin) = callee.twin.map(|describe| describe()) {
        let is_its_twin = match &twin {
            Function::Written(written) => written.original == identity,
            Function::BuiltIn(original, _) => paths::segments(original) == paths::segments(path),
        };
        if is_its_twin {
            return invoke(twin, args);
        }
    }
    if let Some(ty @ Ty::Record(record)) = &result
        && let Some(position) = record.constructors.iter().position(|&it| it == identity)
    {
        let Some(variant) = record.variants.get(position) else {
            return Term::from_parts(ty.clone(), args);
        };
        let field = |index: usize| args.get(index.checked_sub(variant.fields.start)?).cloned();
        return Term::variant(ty, variant.tag, |index| field(index).map(Ok));
    }
    let Some(name) = paths::standard_name(path) else {
        let what = format!("kernels cannot call `{path}`");
        return refuse(what, "put `#[device]` on it, or compute its result in a `const`");
    };
    let value = match (name, &args[..], inner) {
        ("default" | "size_of" | "align_of" | "max_value" | "min_value", [], _) => evaluate(inner),
        ("take", [target], _) => {
            library::function("replace", &[target.clone(), evaluate(inner)?], None)
        }
        (_, _, Fact::Overload(find)) if let Some(overload) = find().filter(|it| it.runs(name)) => {
            call_overload(overload, name, args)
        }
        // These share a name and a count of arguments with a free function.
        ("replace" | "zip", [receiver, args @ ..], _) if paths::is_method(path) => {
            let receiver = Receiver::new(name, Place::of(receiver.clone()), false)?;
            library::method(name, receiver, args, result.clone())
        }
        _ => library::function(name, &args, result.clone()),
    };
    completed(value?, result)
}

/// The value of `Default::default()`, or of a function like `size_of`.
fn evaluate(fact: Fact) -> Flow<Term> {
    match fact {
        Fact::Overload(find) if let Some(overload) = find() => {
            call_overload(overload, "default", Vec::new())
        }
        Fact::Constant(evaluate) => {
            let (ty, value) = evaluate();
            if evaluate().1 != value {
                let what = format!("the default of `{ty}` differs from one call to the next");
                return refuse(what, "pass the value as a parameter");
            }
            Term::constant(&ty, &value)
        }
        _ => unsupported(format_args!("this default value")),
    }
}

/// Gives the library's result the type that rustc gave it, of which the tracer may know only a part.
fn completed(value: Term, result: Option<Ty>) -> Flow<Term> {
    match result {
        Some(ty) if value.ty().opaque_part().is_none() => value.coerce(&ty),
        _ => Ok(value),
    }
}

impl Method {
    /// The twin, if rustc's choice is the user's method and not the standard one.
    fn chosen_twin(&self, name: &str) -> Flow<Option<Function>> {
        let is_standard = match self.first {
            First::Twin => false,
            First::Standard => true,
            First::Both if self.is_concrete => self.standard_is_inherent,
            // Two bounds would be ambiguous, so the twin's trait is not one. But every type has
            // these with no bound.
            First::Both => !matches!(name, "into" | "try_into"),
        };
        let Some(describe) = self.twin.filter(|_| !is_standard) else {
            let is_sure = self.is_concrete || self.standard_is_of_bound;
            return if is_sure { Ok(None) } else { refuse_hidden_by_bound(name) };
        };
        if !self.is_concrete && !self.twin_is_of_bound {
            return refuse_hidden_by_bound(name);
        }
        // A type has one inherent method of a name, and the table tells where rustc meets its own.
        // It takes `self` behind one reference at most.
        let is_exposed = self.is_concrete
            && !self.standard_is_inherent
            && references_in((self.twin_step)()) <= 1;
        match describe() {
            Function::Written(Written { may_be_hidden: true, .. }) if is_exposed => {
                refuse_hidden(name)
            }
            twin => Ok(Some(twin)),
        }
    }

    /// A standard trait's method on a type of the user's may be hidden by an inherent one.
    fn ensure_unhidden(&self, name: &str, receiver: &Ty, overload: Option<Impl>) -> Flow<()> {
        let receiver = receiver.peeled();
        if !self.is_concrete || receiver.identity().is_none() {
            return Ok(());
        }
        let has_inherent = match overload {
            Some(overload) => (overload.has_inherent)(name),
            None => receiver.record().is_none_or(|it| (it.traits.has_inherent)(name)),
        };
        if has_inherent { refuse_hidden(name) } else { Ok(()) }
    }
}

fn refuse_hidden_by_bound<T>(name: &str) -> Flow<T> {
    refuse(
        format!(
            "kernels cannot tell which `{name}` this is, since a bound may have one of its own"
        ),
        &format!("add its trait to the bounds, or name the trait, as in `Trait::{name}(..)`"),
    )
}

fn refuse_hidden<T>(name: &str) -> Flow<T> {
    refuse(
        format!("kernels cannot tell this `{name}` from an inherent method that lacks `#[device]`"),
        &format!("put `#[device]` on the `impl`, or name the trait, as in `Trait::{name}(..)`"),
    )
}

impl Frame {
    /// A constant, or a function as a value.
    pub(super) fn named(&self, at: At, fact: FactId) -> Flow<Term> {
        self.at(at);
        match self.call.facts[fact] {
            Fact::Constant(evaluate) => {
                let (ty, value) = evaluate();
                Term::constant(&ty, &value)
            }
            Fact::Callee(callee) => {
                let frame = Self::new(self.call.source, Vec::new());
                Ok(Term::Closure(Rc::new(move |args| {
                    keeping_span(|| {
                        frame.at(at);
                        call_path(callee, args, callee.result.map(|ty| ty()), Fact::Nothing)
                    })
                })))
            }
            _ => unreachable!("the macro asked for a constant or a function"),
        }
    }

    fn result(&self, call: &Call) -> Option<Ty> {
        if let Fact::Type(ty) = self.fact(call.result) { Some(ty()) } else { None }
    }

    pub(super) fn call(&self, at: At, call: &'static Call) -> Flow<Term> {
        let Fact::Callee(callee) = self.call.facts[call.callee] else {
            unreachable!("the macro asked for a callee");
        };
        let args = self.operands(at, call.args)?;
        call_path(callee, args, self.result(call), self.fact(call.inner))
    }

    pub(super) fn method(&self, at: At, name: &str, call: &'static Call) -> Flow<Term> {
        let Fact::Method(method) = self.call.facts[call.callee] else {
            unreachable!("the macro asked for a method");
        };
        self.at(at);
        if let Some(twin) = method.chosen_twin(name)? {
            return invoke(twin, self.with_receiver(at, (method.twin_step)(), call.args)?);
        }
        if name == "unwrap_or_default" {
            return self.unwrap_or_default(at, &method, call);
        }
        let overload = self.overload(call.inner);
        if let Some(overload) = overload.filter(|it| it.runs(name)) {
            let args = self.with_receiver(at, (method.standard_step)(), call.args)?;
            method.ensure_unhidden(name, &args[0].ty(), Some(overload))?;
            return call_overload(overload, name, args);
        }
        if name == "into" {
            let args = self.with_receiver(at, (method.standard_step)(), call.args)?;
            let Some(ty) = self.result(call) else {
                return unsupported(format_args!("this conversion"));
            };
            let converted = convert::from(args[0].clone(), &ty)?;
            method.ensure_unhidden(name, &args[0].ty(), overload)?;
            return Ok(converted);
        }
        let (receiver, args) = (&call.args[0], &call.args[1..]);
        let writes = library::writes_receiver(name) || name == "take" && args.is_empty();
        let place = self.place(receiver, writes)?;
        self.at(at);
        let ty = place.ty();
        let is_named = matches!(
            receiver,
            Expr::Variable(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(..)
        );
        let receiver = Receiver::new(name, place, is_named)?;
        let value = library::method(name, receiver, &self.operands(at, args)?, self.result(call))?;
        method.ensure_unhidden(name, &ty, overload)?;
        completed(value, self.result(call))
    }

    /// Its `inner` is the payload's `Default`, and not an overload of the receiver's.
    fn unwrap_or_default(&self, at: At, method: &Method, call: &'static Call) -> Flow<Term> {
        let place = self.place(&call.args[0], false)?;
        self.at(at);
        let option = place.read()?;
        let is_some = option.part(0)?.num()?;
        let value = if_else(is_some, || option.part(1), || evaluate(self.fact(call.inner)))?;
        method.ensure_unhidden("unwrap_or_default", &place.ty(), None)?;
        completed(value, self.result(call))
    }

    /// The arguments, of which the first is followed or borrowed until it has the type `step`.
    fn with_receiver(&self, at: At, step: &str, exprs: &'static [Expr]) -> Flow<Vec<Term>> {
        let (references, is_mutable) = (references_in(step), step.starts_with("&mut "));
        let place = self.place(&exprs[0], is_mutable)?.with_references(references)?;
        let receiver = match place {
            _ if place.ty().references() == references => place.read()?,
            Place::Held(Term::Ref(_), None) if is_mutable => place.writable()?.into(),
            _ => place.into(),
        };
        Ok([vec![receiver], self.operands(at, &exprs[1..])?].concat())
    }
}
