//! `match`: which arm runs.

use super::Frame;
use super::pattern::no_match;
use super::syntax::{Arm, At, Binding, Expr, Pattern};
use crate::trace::Flow;
use crate::trace::control::{and_then, block, if_else, repeat, when};
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::types::Ty;

/// A `match` with more arms than this is a flat list of tests, so that it does not nest too deep.
const MAX_NESTED_ARMS: usize = 8;

impl Expr {
    /// Whether it is plain to see that evaluating it changes nothing.
    fn only_reads(&self) -> bool {
        use Expr::*;
        match self {
            Literal(..) | Bool(_) | Constant(_) | Variable(_) => true,
            Field(_, inner, _) | Deref(_, inner) | Cast(_, inner, _) => inner.only_reads(),
            Neg(inner) | Not(inner) => inner.only_reads(),
            Index(_, a, b) | Binary(_, _, a, b) | And(a, b) | Or(a, b) => {
                a.only_reads() && b.only_reads()
            }
            _ => false,
        }
    }
}

impl Frame {
    pub(super) fn match_expression(
        &self,
        at: At,
        scrutinee: &'static Expr,
        arms: &'static [Arm],
    ) -> Flow<Term> {
        let binds = |binding| arms.iter().any(|arm| arm.pattern.binds(binding));
        let mut place = self.place(scrutinee, binds(Binding::RefMut))?;
        // A number is read once, since another thread's write must not make it match no arm.
        // A guard may change it only if no pattern tests it.
        let tests = |arm: &Arm| {
            !matches!(arm.pattern, Pattern::Any | Pattern::Bind(_, _, None | Some(Pattern::Any)))
        };
        if matches!(place.ty(), Ty::Prim(_))
            && arms.iter().any(tests)
            && !binds(Binding::Ref)
            && !binds(Binding::RefMut)
        {
            place = Place::of(place.read()?);
        }
        self.at(at);
        let Some((listed, nested)) = arms
            .split_at_checked(arms.len().saturating_sub(MAX_NESTED_ARMS))
            .filter(|(listed, _)| !listed.is_empty())
        else {
            return self.arms(&place, arms);
        };
        block(|exit| {
            for arm in listed {
                when(self.arm_applies(&place, arm)?, || exit.take(self.arm(&place, arm)?))?;
            }
            self.arms(&place, nested)
        })
    }

    fn arms(&self, place: &Place, arms: &'static [Arm]) -> Flow<Term> {
        match arms {
            [] => no_match(),
            [last @ Arm { guard: None, pattern, .. }] => {
                self.confirm(pattern, place).and_then(|()| self.arm(place, last))
            }
            [arm, rest @ ..] => if_else(
                self.arm_applies(place, arm)?,
                || self.arm(place, arm),
                || self.arms(place, rest),
            ),
        }
    }

    fn arm_applies(&self, place: &Place, arm: &'static Arm) -> Flow<Num> {
        let matches = || self.test(&arm.pattern, place);
        let Some(guard) = &arm.guard else { return matches() };
        let passes = || self.bind(&arm.pattern, place, false).and_then(|()| self.num(guard));
        if guard.only_reads() || !arm.pattern.has_alternatives() {
            return and_then(matches()?, passes);
        }
        // Rust tries the guard again for each alternative that matches.
        let tries = repeat([self.ways_to_match(&arm.pattern, place)?], |exit, [left]| {
            exit.take_if(left.is_zero(), Num::bool(false).into())?;
            exit.take_if(passes()?, Num::bool(true).into())?;
            Ok([left - left.int(1)])
        });
        tries?.num()
    }

    fn arm(&self, place: &Place, arm: &'static Arm) -> Flow<Term> {
        self.bind(&arm.pattern, place, false)?;
        self.value(&arm.body)
    }
}
