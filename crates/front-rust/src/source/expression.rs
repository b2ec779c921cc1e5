//! Expressions, in Rust's order of evaluation.

use super::syntax::{At, Expr, FactId, Literal, Pattern, Target};
use super::{Frame, set};
use crate::library::{self, iterator::Iter};
use crate::probe::Fact;
use crate::trace::control::{Exit, block, if_else, repeat, short_circuit, when};
use crate::trace::memory::Memory;
use crate::trace::num::Num;
use crate::trace::operators::cast;
use crate::trace::place::{Place, Site};
use crate::trace::term::Term;
use crate::trace::{Diverged, Flow, emit, unreachable, unsupported};
use crate::types::{Prim, Ty};
use warpsmith_ir::Op;

pub(super) fn site<T>(node: &'static T) -> Site {
    std::ptr::from_ref(node).addr()
}

/// A literal of type `ty`. Under a cast, `ty` is the target, which decides as it does in rustc.
pub(super) fn literal(literal: &Literal, ty: &Ty) -> Num {
    match (literal, ty) {
        (Literal::Int(bits), Ty::Prim(prim)) if prim.is_int() => Num::from_bits(*prim, *bits),
        (Literal::Int(bits), Ty::Prim(Prim::Char)) => Num::from_bits(Prim::U8, *bits),
        (Literal::Int(bits), _) => Num::from_bits(Prim::I32, *bits),
        (Literal::Float(digits), Ty::Prim(Prim::F32)) => {
            Num::from_bits(Prim::F32, digits.parse().map_or(0, f32::to_bits).into())
        }
        (Literal::Float(digits), _) => {
            Num::from_bits(Prim::F64, digits.parse().map_or(0, f64::to_bits))
        }
    }
}

impl Frame {
    pub(super) fn values(&self, exprs: &'static [Expr]) -> Flow<Vec<Term>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    pub(super) fn num(&self, expr: &'static Expr) -> Flow<Num> {
        self.value(expr)?.num()
    }

    /// Evaluates the operands, and then moves to the operation's place in the source.
    pub(super) fn operands(&self, at: At, exprs: &'static [Expr]) -> Flow<Vec<Term>> {
        self.values(exprs).inspect(|_| self.at(at))
    }

    pub(super) fn value(&self, expr: &'static Expr) -> Flow<Term> {
        match *expr {
            Expr::Literal(ref digits, ty) => Ok(literal(digits, &self.ty(ty)).into()),
            Expr::Bool(value) => Ok(Num::bool(value).into()),
            Expr::Text(text) => Ok(Term::Text(text.into())),
            Expr::Named(at, fact) => self.named(at, fact),
            Expr::Variable(_) | Expr::Field(..) | Expr::Index(..) | Expr::Deref(..) => {
                self.place(expr, false)?.read()
            }
            Expr::Borrow(place, mutable) => Ok(match self.place(place, mutable)? {
                reference @ Place::Held(Term::Ref(_), None) if mutable => {
                    self.allow_write(place, true)?;
                    reference.writable()?
                }
                place => place,
            }
            .into()),

            Expr::Tuple(parts) => self.values(parts).map(Term::tuple),
            Expr::Array(elements) => Term::array(self.values(elements)?),
            Expr::Repeat(at, element, ty) => self.repeated(at, element, &self.ty(ty)),
            Expr::Record(at, ty, variant, fields, rest) => {
                self.at(at);
                self.record(&self.ty(ty), variant, fields, rest)
            }
            Expr::Range(start, end, inclusive) => {
                let bound = |bound: Option<_>| bound.map(|expr| self.value(expr)).transpose();
                Ok(library::range(bound(start)?, bound(end)?, inclusive))
            }

            Expr::Neg(at, operand, overload) => self.unary(at, "neg", operand, overload),
            Expr::Not(at, operand, overload) => self.unary(at, "not", operand, overload),
            Expr::Binary(at, operator, left, right, overload) => {
                self.binary(at, operator, [left, right], overload)
            }
            Expr::And(left, right) | Expr::Or(left, right) => {
                let or = matches!(expr, Expr::Or(..));
                short_circuit(self.num(left)?, or, || self.num(right)).map(Term::from)
            }
            Expr::Cast(at, value, ty) => {
                let value = self.value(value)?;
                self.at(at);
                cast(value, &self.ty(ty))
            }
            Expr::Dereferenced(fact, value) => match (self.value(value)?, self.call.facts[fact]) {
                (value, Fact::References(depth)) => value.with_references(depth),
                _ => unreachable!("the macro asked for the references"),
            },
            Expr::Assign(pattern, value) => {
                self.bind_value(pattern, self.value(value)?).map(|()| Term::unit())
            }
            Expr::Update(at, operator, place, value, order, overload) => {
                self.update(at, operator, [place, value], order, overload)
            }

            Expr::Block(steps) => steps.iter().try_fold(Term::unit(), |_, step| self.value(step)),
            Expr::Let(at, pattern, value, otherwise) => {
                self.at(at);
                self.let_statement(pattern, value, otherwise).map(|()| Term::unit())
            }
            Expr::Shared(name, value) => Memory::name_shared(name, || self.value(value)),
            Expr::Declare(variable, ty) => self.declare(variable, &self.ty(ty), site(expr)),
            Expr::If(at, condition, then, otherwise) => {
                let condition = self.num(condition)?;
                self.at(at);
                if_else(condition, || self.value(then), || self.value(otherwise))
            }
            Expr::Match(at, scrutinee, arms) => self.match_expression(at, scrutinee, arms),
            Expr::Loop(at, target, body) => {
                self.at(at);
                repeat([], |exit, []| self.within(target, exit, body).map(|_| []))
            }
            Expr::For(at, target, pattern, items, body) => {
                let items = Iter::over(self.value(items)?)?;
                self.at(at);
                items.drive(&|exit, item| {
                    self.bind_value(pattern, item)?;
                    self.within(target, exit, body).map(|_| self.at(at))
                })
            }
            Expr::Labelled(target, body) => block(|exit| self.within(target, exit, body)),
            Expr::Break(target, value) => self.leave(target, self.value(value)?),
            Expr::Try(at, value, target) => self.try_operator(at, value, target),

            Expr::Call(at, call) => self.call(at, call),
            Expr::Method(at, name, call) => self.method(at, name, call),
            Expr::Closure(params, body, captures, moves) => {
                self.closure(params, body, captures, moves)
            }
            Expr::Apply(at, closure, args) => {
                let closure = self.value(closure)?;
                closure.call(self.operands(at, args)?)
            }
            Expr::Print(at, format) => self.print(at, format).map(|()| Term::unit()),
            Expr::Assert(at, condition, format) => {
                self.assert(at, condition, format).map(|()| Term::unit())
            }
        }
    }

    fn repeated(&self, at: At, element: &'static Expr, ty: &Ty) -> Flow<Term> {
        let element = self.value(element)?.coerce(ty.part(0).0)?;
        self.at(at);
        if ty.is_large_array() {
            Memory::filled(ty, element).map(Term::Stored)
        } else {
            Term::from_parts(ty.clone(), vec![element; ty.part_count()])
        }
    }

    fn record(
        &self,
        ty: &Ty,
        variant: FactId,
        fields: &'static [(&str, Expr)],
        rest: Option<&'static Expr>,
    ) -> Flow<Term> {
        let Some(record) = ty.record() else { return unsupported(format_args!("making a `{ty}`")) };
        let variant = self.variant(ty, Some(variant))?;
        let range = variant.map_or(0..record.fields.len(), |variant| variant.fields.clone());
        let mut parts = vec![None; record.fields.len()];
        for (name, value) in fields {
            let Some(index) = record.position(range.clone(), name) else {
                return unsupported(format_args!("the field `{name}` of `{ty}`"));
            };
            parts[index] = Some(self.value(value)?);
        }
        if let Some(variant) = variant {
            return Term::variant(ty, variant.tag, |index| parts[index].take().map(Ok));
        }
        let rest = rest.map_or(Ok(Place::of(Term::unit())), |rest| self.place(rest, false))?;
        let part =
            |(index, part): (_, Option<_>)| part.map_or_else(|| rest.part(index)?.read(), Ok);
        Term::from_parts(ty.clone(), parts.into_iter().enumerate().map(part).collect::<Flow<_>>()?)
    }

    fn let_statement(
        &self,
        pattern: &'static Pattern,
        value: &'static Expr,
        otherwise: Option<&'static Expr>,
    ) -> Flow<()> {
        if pattern.takes_value() {
            return self.bind_value(pattern, self.value(value)?);
        }
        let place = self.scrutinee(value, &[pattern])?.place;
        if let Some(otherwise) = otherwise {
            when(!self.test(pattern, &place)?, || {
                self.value(otherwise).and_then(|_| unreachable())
            })?;
        }
        self.bind(pattern, &place, false)
    }

    fn declare(&self, variable: usize, ty: &Ty, site: Site) -> Flow<Term> {
        set(&self.variables, variable, Place::uninitialised(ty, site)?);
        Ok(Term::unit())
    }

    fn within(&self, target: Target, exit: Exit, body: &'static Expr) -> Flow<Term> {
        set(&self.targets, target, exit);
        self.value(body)
    }

    fn leave<T>(&self, target: Target, value: Term) -> Flow<T> {
        let exit = self.targets.borrow().get(target).copied().flatten();
        if let Some(exit) = exit {
            return exit.take(value);
        }
        emit(Op::Return, &[]);
        Err(Diverged)
    }

    fn try_operator(&self, at: At, value: &'static Expr, target: Target) -> Flow<Term> {
        let value = self.value(value)?;
        self.at(at);
        when(!value.part(0)?.num()?, || match value.ty().std_name() {
            Some("Option") => self.leave(target, Term::none()),
            _ => self.leave(target, Term::result(Num::bool(false), Term::absent(), value.part(2)?)),
        })?;
        value.part(1)
    }
}
