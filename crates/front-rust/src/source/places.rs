//! Expressions that name a place: variables, fields, elements and what references lead to.

use super::calls::invoke;
use super::syntax::{At, Binding, Expr, FactId, Pattern};
use super::{Frame, expect_type};
use crate::library::slice;
use crate::probe::Fact;
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, refuse};

/// A place, and the way to it. Rust follows the references on that way only when the place is
/// used, so the way is taken again after code that may have changed one.
#[derive(Clone)]
pub(super) struct Path {
    pub place: Place,
    root: Place,
    projections: Vec<Projection>,
}

#[derive(Clone, Copy)]
enum Projection {
    Field(At, &'static str, FactId),
    Deref(At, FactId),
    Element(At, Num),
}

impl Path {
    pub fn at(root: Place) -> Self {
        Self { place: root.clone(), root, projections: Vec::new() }
    }
}

impl Frame {
    /// `to_write` tells that the place is about to be written or borrowed mutably.
    pub(super) fn place(&self, expr: &'static Expr, to_write: bool) -> Flow<Place> {
        if to_write {
            self.allow_write(expr, false)?;
        }
        Ok(self.path(expr, to_write)?.place)
    }

    /// The place that these patterns are matched with.
    pub(super) fn scrutinee(&self, expr: &'static Expr, patterns: &[&Pattern]) -> Flow<Path> {
        let borrows_whole = patterns.iter().any(|pattern| pattern.borrows_whole());
        let to_write = patterns.iter().any(|pattern| pattern.binds(Binding::RefMut));
        if to_write {
            self.allow_write(expr, borrows_whole)?;
        }
        match self.path(expr, to_write)? {
            Path { place: reference @ Place::Held(Term::Ref(_), None), .. } if borrows_whole => {
                reference.writable().map(Path::at)
            }
            path => Ok(path),
        }
    }

    fn path(&self, expr: &'static Expr, to_write: bool) -> Flow<Path> {
        match *expr {
            Expr::Variable(variable) => self.variable(variable).map(Path::at),
            Expr::Field(at, base, name, owner) => {
                self.project(self.path(base, to_write)?, Projection::Field(at, name, owner))
            }
            Expr::Deref(at, base, pointee) => {
                self.project(self.path(base, false)?, Projection::Deref(at, pointee))
            }
            Expr::Index(at, base, index, overload) => {
                self.element(at, self.path(base, to_write)?, index, overload, to_write)
            }
            _ => match self.value(expr)? {
                value @ Term::Ref(_) => Ok(Path::at(Place::of(value))),
                value if to_write => Place::of(value).writable().map(Path::at),
                value => Ok(Path::at(Place::of(value))),
            },
        }
    }

    fn element(
        &self,
        at: At,
        mut base: Path,
        index: &'static Expr,
        overload: FactId,
        to_write: bool,
    ) -> Flow<Path> {
        // A call of `Index` borrows its receiver first. Only a number on an array is built in.
        let receiver = base.place.clone().peeled()?;
        let value = self.value(index)?;
        self.at(at);
        if let Some(overload) = self.overload(Some(overload)) {
            if (overload.has_inherent)("index") {
                let what =
                    format!("`{}` and a reference to it both have an `Index`", receiver.ty());
                return refuse(
                    what,
                    "keep the `impl` for the type itself, which references find too",
                );
            }
            let name = if to_write { "index_mut" } else { "index" };
            let Some(function) = (overload.method)(name) else {
                let what = format!("kernels cannot write to an element of `{}`", receiver.ty());
                return refuse(what, "put `#[device]` on the `impl` of `IndexMut`");
            };
            let element = Place::of(invoke(function, vec![receiver.into(), value])?).deref()?;
            // rustc may call either method on the way to a write through such an element.
            if element.ty().holds_reference() && (overload.method)("index_mut").is_some() {
                let what = "kernels cannot use an `IndexMut` whose elements hold references";
                return refuse(what, "call a method of your own");
            }
            return Ok(Path::at(element));
        }
        let Term::Scalar(number) = value else {
            return slice::index(&receiver, &value).map(Path::at);
        };
        if !self.only_reads(index) {
            base = self.retraced(base)?;
        }
        self.project(base, Projection::Element(at, number))
    }

    pub(super) fn retraced(&self, path: Path) -> Flow<Path> {
        let mut projections = path.projections.into_iter();
        projections.try_fold(Path::at(path.root), |path, projection| self.project(path, projection))
    }

    fn project(&self, mut path: Path, projection: Projection) -> Flow<Path> {
        path.place = match projection {
            Projection::Field(at, name, owner) => {
                self.at(at);
                let Fact::Identity(owner) = self.call.facts[owner] else {
                    unreachable!("the macro asked for the field's owner");
                };
                let base = path.place.peeled()?;
                expect_type(&base.ty(), owner())?;
                base.field(name)?
            }
            Projection::Deref(at, pointee) => {
                self.at(at);
                let Fact::Pointee(references, identity) = self.call.facts[pointee] else {
                    unreachable!("the macro asked for the pointee");
                };
                let target = path.place.deref()?.with_references(references)?;
                expect_type(&target.ty(), identity())?;
                target
            }
            Projection::Element(at, index) => {
                self.at(at);
                path.place.peeled()?.index(index)?
            }
        };
        path.projections.push(projection);
        Ok(path)
    }

    /// Whether it is plain to see that evaluating it changes nothing.
    pub(super) fn only_reads(&self, expr: &Expr) -> bool {
        use Expr::*;
        let is_built_in = |overload| self.overload(overload).is_none();
        match *expr {
            Literal(..) | Bool(_) | Named(..) | Variable(_) => true,
            Field(_, inner, ..) | Deref(_, inner, _) | Cast(_, inner, _) => self.only_reads(inner),
            Neg(_, inner, overload) | Not(_, inner, overload) => {
                is_built_in(overload) && self.only_reads(inner)
            }
            Index(_, a, b, overload) | Binary(_, _, a, b, overload) => {
                is_built_in(Some(overload)) && self.only_reads(a) && self.only_reads(b)
            }
            And(a, b) | Or(a, b) => self.only_reads(a) && self.only_reads(b),
            _ => false,
        }
    }
}
