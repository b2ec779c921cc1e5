//! Traces the functions that the macros have described. A call is inlined unless it is recursive.

mod arms;
mod calls;
mod closures;
mod expression;
pub(crate) mod format;
mod operators;
mod paths;
mod pattern;
mod places;
mod recursion;
pub mod syntax;

use crate::probe::{Fact, Function, Written};
use crate::trace::control::Exit;
use crate::trace::place::Place;
use crate::trace::signature::Parameter;
use crate::trace::term::Term;
use crate::trace::{self, Flow, keeping_span, refuse, unsupported, with, within_limits};
use crate::types::Ty;
use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;
use syntax::{At, FactId, Pattern, Source};
use warpsmith_ir::{Diagnostic, Kernel};

/// The IR of a `#[kernel]`.
pub fn compile(function: Function, parameters: &[Parameter]) -> Result<Kernel, Diagnostic> {
    let Function::Written(Written { source, facts, .. }) = function else {
        unreachable!("a kernel has a body");
    };
    trace::trace(source.name, || {
        let frame = Frame::new(source, facts.clone());
        frame.at(source.at);
        let args = parameters.iter().map(Parameter::declare).collect::<Flow<_>>();
        let _ = args.and_then(|args| frame.run(source.params, args, &source.body));
    })
}

/// One inlined call. A closure takes a copy, which is enough because places are handles.
#[derive(Clone)]
struct Frame {
    call: Rc<Call>,
    variables: RefCell<Vec<Option<Place>>>,
    /// Where each `Break` goes. A kernel's `return` has no exit: it ends the thread.
    targets: RefCell<Vec<Option<Exit>>>,
    captures: RefCell<closures::Captures>,
}

struct Call {
    source: &'static Source,
    facts: Vec<Fact>,
}

fn set<T: Clone>(table: &RefCell<Vec<Option<T>>>, index: usize, value: T) {
    let mut table = table.borrow_mut();
    if table.len() <= index {
        table.resize(index + 1, None);
    }
    table[index] = Some(value);
}

impl Frame {
    fn new(source: &'static Source, facts: Vec<Fact>) -> Self {
        let call = Rc::new(Call { source, facts });
        let (variables, targets, captures) = Default::default();
        Self { call, variables, targets, captures }
    }

    fn at(&self, (line, column): At) {
        trace::locate(self.call.source.file, line, column);
    }

    fn ty(&self, fact: FactId) -> Ty {
        match self.call.facts[fact] {
            Fact::Type(ty) => ty(),
            _ => unreachable!("the macro asked for a type"),
        }
    }

    fn fact(&self, fact: Option<FactId>) -> Fact {
        fact.map_or(Fact::Nothing, |fact| self.call.facts[fact])
    }

    fn variable(&self, variable: usize) -> Flow<Place> {
        match self.variables.borrow().get(variable) {
            Some(Some(place)) => Ok(place.clone()),
            _ => unsupported(format_args!("this use of a variable")),
        }
    }

    /// Runs a function's or a closure's body in this frame.
    fn run(
        &self,
        params: &'static [(Pattern, Option<FactId>)],
        args: Vec<Term>,
        body: &'static syntax::Expr,
    ) -> Flow<Term> {
        with(|state| state.calls += 1);
        within_limits()?;
        keeping_span(|| {
            for ((pattern, ty), arg) in params.iter().zip(args) {
                let arg = match ty {
                    Some(ty) => arg.coerce(&self.ty(*ty))?,
                    None => arg,
                };
                self.bind_value(pattern, arg)?;
            }
            self.value(body)
        })
    }
}

/// Refuses a value of the user's type where rustc has another, which their `Deref` must have made.
fn expect_type(found: &Ty, expected: TypeId) -> Flow<()> {
    if found.identity().is_none_or(|identity| identity == expected) {
        return Ok(());
    }
    refuse(format!("kernels cannot call the `Deref` of `{found}`"), "name the field instead")
}
