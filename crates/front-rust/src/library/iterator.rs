//! Iterators. They exist only while a kernel is traced: each ends up as one loop.

use super::{Bounds, missing};
use crate::source::syntax::Operator;
use crate::trace::control::{Exit, block, if_else, repeat, scratch, when};
use crate::trace::effects::Mark;
use crate::trace::num::Num;
use crate::trace::operators::{cloned, compare};
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, refuse, unsupported, with};
use crate::types::{Prim, Ty};
use std::cell::OnceCell;
use std::rc::Rc;
use warpsmith_ir::Class;

const MAX_UNROLL: u64 = 1024;

/// What a loop does with an item, given the way out of the loop.
type Body<'a> = &'a dyn Fn(Exit, Term) -> Flow<()>;
type Driver = dyn Fn(Body<'_>) -> Flow<Term>;

#[derive(Clone)]
pub(crate) enum Iter {
    /// Numbers, which are counted in their own type.
    Steps(Steps),
    Indexed(Indexed),
    /// Items that can only be visited in order, as after a `filter`.
    Stream(Rc<Driver>),
}

#[derive(Clone, Copy)]
pub(crate) struct Steps {
    start: Num,
    bounds: Bounds,
    /// A `usize` above zero.
    step: Num,
    descending: bool,
}

/// A number of items, each of which can be had from its index.
#[derive(Clone)]
pub(crate) struct Indexed {
    count: Num,
    item: Rc<dyn Fn(Num) -> Flow<Term>>,
    effects: Effects,
}

/// Rust runs the closure of a `map` for items that are then skipped, and an index would not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effects {
    None,
    EachItem,
    /// Items beyond the last have them too, and `rev` would skip those.
    PastTheEnd,
}

impl Effects {
    fn truncated(self) -> Self {
        if self == Self::None { self } else { Self::PastTheEnd }
    }
}

impl From<Iter> for Term {
    fn from(iter: Iter) -> Self {
        Self::Iter(Rc::new(iter))
    }
}

impl Indexed {
    pub fn new(count: Num, item: impl Fn(Num) -> Flow<Term> + 'static) -> Self {
        Self { count, item: Rc::new(item), effects: Effects::None }
    }

    /// `count` items, where item `i` is this one's item `position(i)`.
    fn picked(
        self,
        count: Num,
        tolerated: Effects,
        position: impl Fn(Num) -> Num + 'static,
    ) -> Flow<Iter> {
        if self.effects > tolerated {
            let what = "kernels cannot skip the items of a `map`";
            return refuse(what, "put `rev`, `skip` and `step_by` before the `map`");
        }
        let Self { item, effects, .. } = self;
        Ok(Iter::Indexed(Self {
            count,
            item: Rc::new(move |index| item(position(index))),
            effects,
        }))
    }
}

impl Steps {
    fn last(self, end: Num) -> Num {
        if self.bounds.inclusive { end } else { end - end.int(1) }
    }

    fn indexed(self) -> Indexed {
        let Self { start, bounds, step, descending } = self;
        let Some(last) = bounds.end.map(|end| self.last(end)) else {
            return Indexed::new(step.greatest(), move |index| {
                Ok((start + (index * step).cast(start.prim)).into())
            });
        };
        let turns = (last - start).unsigned().cast(Prim::U64) / step;
        // No loop lives to see the difference between 2⁶⁴ items and one fewer.
        let turns = if bounds.inclusive { turns.min(turns.int(u64::MAX - 1)) } else { turns };
        Indexed::new(bounds.reaches(start).select(turns + step.int(1), step.int(0)), move |index| {
            let distance = (index * step).cast(start.prim);
            Ok(if descending { last - distance } else { start + distance }.into())
        })
    }

    /// The usual ranges keep the shape that the optimiser knows: a counter, and a test of it.
    fn drive(self, body: Body<'_>) -> Flow<Term> {
        let Self { start, mut bounds, step, descending } = self;
        if let Some(last) =
            bounds.end.filter(|last| bounds.inclusive && last.lt(last.greatest()).bits() == Some(1))
        {
            bounds = Bounds { end: Some(last + last.int(1)), inclusive: false, ..bounds };
        }
        let by_one = step.bits() == Some(1);
        match bounds.end {
            Some(end) if descending && by_one && !bounds.inclusive => {
                repeat([end], |exit, [above]| {
                    exit.take_if(!start.lt(above), Term::unit())?;
                    let number = above - above.int(1);
                    body(exit, number.into()).map(|()| [number])
                })
            }
            _ if descending => Iter::Indexed(self.indexed()).drive(body),
            end => {
                let widest = start.unsigned().greatest().cast(Prim::U64);
                let stride =
                    if start.prim.bits() == 64 || end.is_none() { step } else { step.min(widest) };
                let stride = stride.cast(start.prim);
                let never_wraps = end.is_none_or(|end| {
                    !bounds.inclusive && (by_one || end.lt(end + stride).bits() == Some(1))
                });
                repeat([start], |exit, [number]| {
                    exit.take_if(!bounds.reaches(number), Term::unit())?;
                    body(exit, number.into())?;
                    let next = number + stride;
                    if let (Some(end), true) = (end, bounds.inclusive) {
                        exit.take_if(
                            (end - number).unsigned().cast(Prim::U64).lt(step),
                            Term::unit(),
                        )?;
                    } else if !never_wraps {
                        exit.take_if(next.lt(number), Term::unit())?;
                    }
                    Ok([next])
                })
            }
        }
    }
}

impl Iter {
    /// `IntoIterator::into_iter`
    pub fn over(value: Term) -> Flow<Self> {
        let borrowed = matches!(value, Term::Ref(_));
        let place = Place::of(value).peeled()?;
        if place.ty().element().is_some() {
            let (count, elements) = (place.len()?, place.memory()?);
            return Ok(Self::Indexed(Indexed::new(count, move |index| {
                let element = Place::Memory(elements.element(index));
                if borrowed { Ok(element.into()) } else { element.read() }
            })));
        }
        match place.read()? {
            _ if borrowed => {
                refuse("kernels cannot leave an iterator part-way", "iterate over it by value")
            }
            Term::Iter(iter) => Ok(Rc::unwrap_or_clone(iter)),
            _ => match Bounds::of(&place)? {
                bounds @ Bounds { start: Some(start), .. } if start.prim.is_int() => {
                    Ok(Self::Steps(Steps { start, bounds, step: Num::usize(1), descending: false }))
                }
                _ => unsupported(format_args!("a loop over this `{}`", place.ty())),
            },
        }
    }

    /// Runs `body` on each item. It leaves the loop with `()`, or with nothing at all.
    pub fn drive(&self, body: Body<'_>) -> Flow<Term> {
        match self {
            Self::Steps(steps) => steps.drive(body),
            Self::Stream(drive) => drive(body),
            Self::Indexed(Indexed { count, item, .. }) => {
                repeat([count.int(0)], |exit, [index]| {
                    exit.take_if(!index.lt(*count), Term::unit())?;
                    body(exit, item(index)?).map(|()| [index + index.int(1)])
                })
            }
        }
    }

    /// The same items, from a loop that asks to be unrolled.
    pub fn unrolled(self, copies: Num) -> Flow<Self> {
        let Some(copies @ 1..=MAX_UNROLL) = copies.bits() else {
            let what = format!("`unroll` takes a constant from 1 to {MAX_UNROLL}");
            return refuse(what, "write a number or a `const` at the call");
        };
        Ok(Self::Stream(Rc::new(move |body| {
            with(|state| state.unroll = Some(copies as u16));
            let result = self.drive(body);
            with(|state| state.unroll = None);
            result
        })))
    }

    fn indexed(&self, method: &str) -> Flow<Indexed> {
        match self {
            Self::Steps(steps) => Ok(steps.indexed()),
            Self::Indexed(indexed) => Ok(indexed.clone()),
            Self::Stream(_) => refuse(
                format!("kernels cannot apply `{method}` after a filter or `unroll`"),
                "write a `for` loop with an `if` in it, and put `unroll` last",
            ),
        }
    }

    fn mapped(
        &self,
        effects: Effects,
        change: impl Fn(Term) -> Flow<Term> + 'static,
    ) -> Flow<Self> {
        if let Self::Stream(_) = self {
            return Ok(self.staged(move |exit, item, body| body(exit, change(item)?)));
        }
        let inner = self.indexed("map")?;
        let effects = effects.max(inner.effects);
        Ok(Self::Indexed(Indexed {
            effects,
            ..Indexed::new(inner.count, move |index| change((inner.item)(index)?))
        }))
    }

    /// Puts `stage` between each item and the loop's body.
    fn staged(&self, stage: impl Fn(Exit, Term, Body<'_>) -> Flow<()> + 'static) -> Self {
        let inner = self.clone();
        Self::Stream(Rc::new(move |body| inner.drive(&|exit, item| stage(exit, item, body))))
    }

    fn enumerated(&self) -> Self {
        let inner = self.clone();
        Self::Stream(Rc::new(move |body| {
            let counter = Place::variable(Num::usize(0).into(), true, 0)?;
            inner.drive(&|exit, item| {
                let index = counter.read()?.num()?;
                counter.write((index + index.int(1)).into())?;
                body(exit, Term::pair(index, item))
            })
        }))
    }

    fn skipping(&self, skipped: Num) -> Self {
        self.enumerated().staged(move |exit, pair, body| {
            when(skipped.le(pair.part(0)?.num()?), || body(exit, pair.part(1)?))
        })
    }

    /// It stops before asking for one item more, which would run the closures of earlier stages.
    fn taking(&self, most: Num) -> Self {
        let inner = self.enumerated().staged(move |exit, pair, body| {
            let is_last = pair.part(0)?.num()?.eq(most - most.int(1));
            body(exit, pair.part(1)?)?;
            exit.take_if(is_last, Term::unit())
        });
        Self::Stream(Rc::new(move |body| {
            if_else(most.is_zero(), || Ok(Term::unit()), || inner.drive(body))
        }))
    }

    fn fold(&self, initial: Term, combine: impl Fn(Term, Term) -> Flow<Term>) -> Flow<Term> {
        let so_far = scratch(&initial.ty())?;
        so_far.write(initial)?;
        self.drive(&|_, item| so_far.write(combine(so_far.read()?, item)?))?;
        so_far.read()
    }

    fn reduce(&self, combine: impl Fn(Term, Term) -> Flow<Term>) -> Flow<Term> {
        let started = Place::variable(Num::bool(false).into(), true, 0)?;
        // The items' type shows only inside the loop. Nothing reads the variable before it is set.
        let so_far = OnceCell::new();
        let in_scope = |variable: &Place| match variable {
            Place::Memory(memory) => Place::Memory(memory.readdressed()),
            _ => variable.clone(),
        };
        self.drive(&|_, item| {
            let variable = scratch(&item.ty())?;
            let variable = in_scope(so_far.get_or_init(|| variable));
            let combined = || combine(variable.read()?, item.clone());
            variable.write(if_else(started.read()?.num()?, combined, || Ok(item.clone()))?)?;
            started.write(Num::bool(true).into())
        })?;
        let (Some(so_far), started) = (so_far.get().map(in_scope), started.read()?.num()?) else {
            return Ok(Term::none());
        };
        Ok(Term::option(started, if_else(started, || so_far.read(), || Ok(Term::absent()))?))
    }

    /// The first `Some` that `test` gives.
    fn search(&self, test: impl Fn(Term) -> Flow<(Num, Term)>) -> Flow<Term> {
        block(|found| {
            self.drive(&|_, item| {
                let (matches, value) = test(item)?;
                found.take_if(matches, Term::option(Num::bool(true), value))
            })?;
            Ok(Term::none())
        })
    }
}

pub(super) fn method(name: &str, this: &Iter, args: &[Term], result: Option<Ty>) -> Flow<Term> {
    let one = Num::usize(1);
    let lend = |item: &Term| [Place::of(item.clone()).into()];
    let adapted = match (name, this, args.to_vec().as_slice()) {
        ("into_iter", ..) => this.clone(),
        ("rev", Iter::Steps(steps), []) if steps.step.bits() == Some(1) => {
            Iter::Steps(Steps { descending: !steps.descending, ..*steps })
        }
        ("rev", _, []) => {
            let inner = this.indexed(name)?;
            let count = inner.count;
            inner.picked(count, Effects::EachItem, move |index| count - one - index)?
        }
        ("step_by", _, [step]) => {
            let step = step.num()?;
            check(!step.is_zero(), Class::Assert, "`step_by` needs a step above zero", &[]);
            match this {
                Iter::Steps(steps) if steps.step.bits() == Some(1) => {
                    Iter::Steps(Steps { step, ..*steps })
                }
                _ => {
                    let inner = this.indexed(name)?;
                    let count =
                        inner.count / step + (!(inner.count % step).is_zero()).cast(Prim::U64);
                    inner.picked(count, Effects::None, move |index| index * step)?
                }
            }
        }
        ("skip", Iter::Stream(_), [skipped]) => this.skipping(skipped.num()?),
        ("take", Iter::Stream(_), [most]) => this.taking(most.num()?),
        ("skip", _, [skipped]) => {
            let (inner, skipped) = (this.indexed(name)?, skipped.num()?);
            let count = inner.count - inner.count.min(skipped);
            inner.picked(count, Effects::None, move |index| index + skipped)?
        }
        ("take", _, [most]) => {
            let inner = this.indexed(name)?;
            let (count, effects) = (inner.count.min(most.num()?), inner.effects.truncated());
            Iter::Indexed(Indexed { count, effects, ..inner })
        }
        ("enumerate", Iter::Stream(_), []) => this.enumerated(),
        ("enumerate", _, []) => {
            let inner = this.indexed(name)?;
            let item = inner.item.clone();
            Iter::Indexed(Indexed {
                item: Rc::new(move |index| Ok(Term::pair(index, item(index)?))),
                ..inner
            })
        }
        ("zip", _, [other]) => {
            let (a, b) = (this.indexed(name)?, Iter::over(other.clone())?.indexed(name)?);
            let (count, effects) = (a.count.min(b.count), a.effects.max(b.effects).truncated());
            let may_run_over = a.effects != Effects::None && a.count.le(b.count).bits() != Some(1);
            let item = Rc::new(move |index| {
                let mark = Mark::now();
                let first = (a.item)(index)?;
                if may_run_over && mark.has_effects() {
                    // Rust may or may not take one item more from the left than it pairs.
                    let what = "kernels cannot `zip` a `map` that changes something";
                    return refuse(what, "swap the two sides, so that the `map` comes second");
                }
                Ok(Term::pair(first, (b.item)(index)?))
            });
            Iter::Indexed(Indexed { count, item, effects })
        }
        ("copied", _, []) => this.mapped(Effects::None, |item| Place::of(item).deref()?.read())?,
        ("cloned", _, []) => {
            this.mapped(Effects::None, |item| cloned(Place::of(item).deref()?.read()?))?
        }
        ("map", _, [change]) => {
            let change = change.clone();
            this.mapped(Effects::EachItem, move |item| change.call([item]))?
        }
        ("filter" | "take_while", _, [test]) => {
            let (test, stops) = (test.clone(), name == "take_while");
            this.staged(move |exit, item, body| {
                let passes = test.call(lend(&item))?.num()?;
                exit.take_if(Num::bool(stops) & !passes, Term::unit())?;
                when(Num::bool(stops) | passes, || body(exit, item))
            })
        }
        ("filter_map", _, [change]) => {
            let change = change.clone();
            this.staged(move |exit, item, body| {
                let changed = change.call([item])?;
                when(changed.part(0)?.num()?, || body(exit, changed.part(1)?))
            })
        }
        _ => return consume(name, this, args, result),
    };
    Ok(adapted.into())
}

fn consume(name: &str, this: &Iter, args: &[Term], result: Option<Ty>) -> Flow<Term> {
    let lend = |item: &Term| Term::from(Place::of(item.clone()));
    match (name, args, result) {
        ("len", [], _) => Ok(this.indexed(name)?.count.into()),
        ("count", [], _) => {
            this.fold(Num::usize(0).into(), |count, _| Ok((count.num()? + Num::usize(1)).into()))
        }
        ("sum" | "product", [], Some(Ty::Prim(prim))) => {
            // `half` accumulates in `f32`, and rounds once.
            let wide = if prim.is_float() && prim != Prim::F64 { Prim::F32 } else { prim };
            let initial =
                if name == "sum" { -Num::from_bits(wide, 0) } else { Num::u32(1).cast(wide) };
            let total = this.fold(initial.into(), |total, item| {
                let (total, item) = (total.num()?, item.num()?.cast(wide));
                Ok(if name == "sum" { total + item } else { total * item }.into())
            });
            Ok(total?.num()?.cast(prim).into())
        }
        ("fold", [initial, combine], _) => {
            this.fold(initial.clone(), |so_far, item| combine.call([so_far, item]))
        }
        ("for_each", [action], _) => this.drive(&|_, item| action.call([item]).map(drop)),
        ("reduce", [combine], _) => this.reduce(|so_far, item| combine.call([so_far, item])),
        ("last", [], _) => this.reduce(|_, item| Ok(item)),
        ("min" | "max", [], _) => this.reduce(|best, item| {
            let lower = compare(Operator::Lt, item.clone(), best.clone())?;
            if_else(if name == "min" { lower } else { !lower }, || Ok(item), || Ok(best))
        }),
        ("any" | "all", [test], _) => {
            let all = Num::bool(name == "all");
            let found = this.search(|item| Ok((test.call([item])?.num()? ^ all, Term::unit())))?;
            Ok((found.part(0)?.num()? ^ all).into())
        }
        ("find", [test], _) => this.search(|item| Ok((test.call([lend(&item)])?.num()?, item))),
        ("position", [test], _) => {
            this.enumerated().search(|pair| Ok((test.call([pair.part(1)?])?.num()?, pair.part(0)?)))
        }
        _ => missing(name, &Term::from(this.clone()).ty()),
    }
}
