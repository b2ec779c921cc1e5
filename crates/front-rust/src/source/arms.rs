//! `match`: which arm runs.

use super::Frame;
use super::pattern::no_match;
use super::places::Path;
use super::syntax::{Arm, At, Binding, Expr, Pattern};
use crate::trace::Flow;
use crate::trace::control::{and_then, block, if_else, repeat, when};
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::types::Ty;

/// A `match` with more arms than this is a flat list of tests, so that it does not nest too deep.
const MAX_NESTED_ARMS: usize = 8;

impl Frame {
    pub(super) fn match_expression(
        &self,
        at: At,
        scrutinee: &'static Expr,
        arms: &'static [Arm],
    ) -> Flow<Term> {
        let binds = |binding| arms.iter().any(|arm| arm.pattern.binds(binding));
        let patterns: Vec<_> = arms.iter().map(|arm| &arm.pattern).collect();
        let mut path = self.scrutinee(scrutinee, &patterns)?;
        // A number is read once, since another thread's write must not make it match no arm.
        // A guard may change it only if no pattern tests it.
        let tests = |arm: &Arm| {
            !matches!(arm.pattern, Pattern::Any | Pattern::Bind(_, _, None | Some(Pattern::Any)))
        };
        if matches!(path.place.ty(), Ty::Prim(_))
            && arms.iter().any(tests)
            && !binds(Binding::Ref)
            && !binds(Binding::RefMut)
        {
            path = Path::at(Place::of(path.place.read()?));
        }
        self.at(at);
        let Some((listed, nested)) = arms
            .split_at_checked(arms.len().saturating_sub(MAX_NESTED_ARMS))
            .filter(|(listed, _)| !listed.is_empty())
        else {
            return self.arms(path, arms);
        };
        block(|exit| {
            for arm in listed {
                let place = &path.place;
                when(self.arm_applies(place, arm)?, || exit.take(self.arm(place, arm)?))?;
                path = self.past_guard(path.clone(), arm)?;
            }
            self.arms(path, nested)
        })
    }

    /// A guard that fails may have changed a reference on the way to the scrutinee.
    fn past_guard(&self, path: Path, arm: &Arm) -> Flow<Path> {
        match &arm.guard {
            Some(guard) if !self.only_reads(guard) => self.retraced(path),
            _ => Ok(path),
        }
    }

    fn arms(&self, path: Path, arms: &'static [Arm]) -> Flow<Term> {
        let place = &path.place;
        match arms {
            [] => no_match(),
            [last @ Arm { guard: None, pattern, .. }] => {
                self.confirm(pattern, place).and_then(|()| self.arm(place, last))
            }
            [arm, rest @ ..] => if_else(
                self.arm_applies(place, arm)?,
                || self.arm(place, arm),
                || self.arms(self.past_guard(path.clone(), arm)?, rest),
            ),
        }
    }

    fn arm_applies(&self, place: &Place, arm: &'static Arm) -> Flow<Num> {
        let matches = || self.test(&arm.pattern, place);
        let Some(guard) = &arm.guard else { return matches() };
        let passes = || self.bind(&arm.pattern, place, false).and_then(|()| self.num(guard));
        if self.only_reads(guard) || !arm.pattern.has_alternatives() {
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
