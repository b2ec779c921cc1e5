//! Closures, and the writes that would set one apart from the variables that it has captured.

use super::expression::site;
use super::syntax::{Expr, FactId, Pattern, VariableId};
use super::{Frame, set};
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, refuse};
use crate::types::Ty;
use std::rc::{Rc, Weak};

#[derive(Clone, Default)]
pub(super) struct Captures {
    /// The variables of which a `move` closure around this code has a copy.
    copied: Vec<VariableId>,
    /// The variables in memory that a closure shares, for as long as it lives.
    shared: Vec<(VariableId, Weak<Frame>)>,
}

impl Frame {
    pub(super) fn closure(
        &self,
        params: &'static [(Pattern, Option<FactId>)],
        body: &'static Expr,
        captures: &'static [VariableId],
        moves: bool,
    ) -> Flow<Term> {
        let captured = Rc::new(self.clone());
        for variable in captures {
            let place = self.variable(*variable)?;
            let place = if moves {
                captured.captures.borrow_mut().copied.push(*variable);
                Place::variable(place.read()?, false, site(variable))?
            } else {
                if let Place::Memory(_) = place {
                    let shared = &mut self.captures.borrow_mut().shared;
                    shared.retain(|(_, closure)| closure.strong_count() > 0);
                    shared.push((*variable, Rc::downgrade(&captured)));
                }
                place.captured()?
            };
            set(&captured.variables, *variable, place);
        }
        Ok(Term::Closure(Rc::new(move |args| Self::clone(&captured).run(params, args, body))))
    }

    /// `replaces` tells that the write is to the place itself, even if that holds a reference.
    pub(super) fn allow_write(&self, place: &Expr, replaces: bool) -> Flow<()> {
        let Some((variable, ty)) = self.part_of_variable(place) else { return Ok(()) };
        if matches!(ty, Ty::Opaque(_)) || matches!(ty, Ty::Ref(_)) && !replaces {
            return Ok(());
        }
        let captures = self.captures.borrow();
        // Rust would give each copy of the closure a value of its own.
        if captures.copied.contains(&variable) {
            let what = "a `move` closure in a kernel cannot change its copy of a variable";
            return refuse(what, "take `move` off, or give the new value a new name with `let`");
        }
        // The closure may hold only what a reference points to, or a value that it has moved.
        let may_be_moved = |ty: &Ty| replaces && ty.record().is_some_and(|it| !it.traits.is_copy);
        let shares =
            |(shared, closure): &(_, Weak<_>)| *shared == variable && closure.strong_count() > 0;
        if (ty.holds_reference() || ty.holds(&may_be_moved)) && captures.shared.iter().any(shares) {
            let what = "kernels cannot change this after a closure has captured it";
            return refuse(what, "pass it to the closure as an argument");
        }
        Ok(())
    }

    /// The variable that holds this place by value, and the place's type.
    fn part_of_variable(&self, place: &Expr) -> Option<(VariableId, Ty)> {
        match *place {
            Expr::Variable(variable) => {
                Some((variable, self.variables.borrow().get(variable)?.as_ref()?.ty()))
            }
            Expr::Field(_, base, name, _) => {
                let (variable, ty) = self.part_of_variable(base)?;
                let index = ty.record()?.position(0..ty.part_count(), name)?;
                Some((variable, ty.part(index).0.clone()))
            }
            Expr::Index(_, base, ..) => {
                let (variable, ty) = self.part_of_variable(base)?;
                Some((variable, ty.element()?.clone()))
            }
            _ => None,
        }
    }
}
