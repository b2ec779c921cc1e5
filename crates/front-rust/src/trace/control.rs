//! Branches and loops. A construct's result type is found from the values that leave it.

use super::memory::Memory;
use super::num::Num;
use super::place::Place;
use super::term::Term;
use super::{Diverged, Flow, unreachable, with, within_limits};
use crate::types::{Prim, Ty};
use warpsmith_ir::{Builder, Effect, Inst, Label, Op, Region, Values};

/// An open construct, and the values with which it has been left so far.
pub(crate) struct Merge {
    label: Label,
    exits: Vec<(Region, Term)>,
}

/// The way out of an open construct.
#[derive(Clone, Copy)]
pub(crate) struct Exit(usize);

impl Exit {
    pub fn take<T>(self, value: Term) -> Flow<T> {
        with(|state| {
            let merge = &mut state.merges[self.0];
            if !state.b.is_terminated() {
                merge.exits.push((state.b.region(), value));
                state.b.break_to(merge.label, &[]);
            }
        });
        Err(Diverged)
    }

    /// Leaves with `value` if `condition` holds, and otherwise goes on.
    pub fn take_if(self, condition: Num, value: Term) -> Flow<()> {
        when(condition, || self.take(value))
    }

    fn take_with(self, outcome: Flow<Term>) {
        let _ = outcome.and_then(|value| self.take::<()>(value));
    }
}

fn open(begin: impl FnOnce(&mut Builder) -> Label) -> Flow<Exit> {
    within_limits()?;
    Ok(with(|state| {
        state.merges.push(Merge { label: begin(&mut state.b), exits: Vec::new() });
        Exit(state.merges.len() - 1)
    }))
}

/// Closes the innermost construct, and gives each of its breaks the operands that it lacks.
fn close() -> Flow<Term> {
    let Merge { label, exits } = with(|state| {
        state.b.end();
        state.merges.pop().expect("a construct is open")
    });
    let Some(ty) = exits.iter().map(|(_, value)| value.ty()).reduce(|a, b| a.join(&b)) else {
        return unreachable();
    };
    let in_memory = ty.holds_large_array();
    let shared = if in_memory { Some(Memory::private(&ty)?) } else { None };
    for (region, value) in exits {
        let outer = with(|state| {
            state.b[region].insts.pop();
            state.b.switch_to(region)
        });
        let scalars = match &shared {
            Some(memory) => Place::Memory(memory.readdressed()).write(value).map(|()| Vec::new()),
            None => value.coerce(&ty).and_then(|value| value.scalars()),
        };
        let values: Values = scalars.iter().flatten().map(|num| num.value).collect();
        with(|state| {
            state.b.break_to(label, &values);
            state.b.switch_to(outer);
        });
    }
    match shared {
        Some(memory) if ty.is_large_array() => Ok(Term::Stored(memory)),
        Some(memory) => Place::Memory(memory).read(),
        None => {
            let result = |(prim, _): (Prim, _)| Num {
                prim,
                value: with(|state| state.b.add_result(label, prim.ir())),
            };
            Ok(Term::from_scalars(&ty, &mut ty.scalars().into_iter().map(result)))
        }
    }
}

pub(crate) fn block(body: impl FnOnce(Exit) -> Flow<Term>) -> Flow<Term> {
    let exit = open(|b| b.begin_block(&[]))?;
    exit.take_with(body(exit));
    close()
}

/// Traces only the arm that runs if the condition is a constant.
pub(crate) fn if_else(
    condition: Num,
    then: impl FnOnce() -> Flow<Term>,
    otherwise: impl FnOnce() -> Flow<Term>,
) -> Flow<Term> {
    match condition.bits() {
        Some(0) => otherwise(),
        Some(_) => then(),
        None => branch(condition, then, otherwise),
    }
}

/// Traces both arms, whatever the condition.
pub(crate) fn branch(
    condition: Num,
    then: impl FnOnce() -> Flow<Term>,
    otherwise: impl FnOnce() -> Flow<Term>,
) -> Flow<Term> {
    let exit = open(|b| b.begin_if(condition.value, &[]))?;
    exit.take_with(then());
    with(|state| state.b.begin_else());
    exit.take_with(otherwise());
    close()
}

pub(crate) fn when(condition: Num, then: impl FnOnce() -> Flow<()>) -> Flow<()> {
    if_else(condition, || then().map(|()| Term::unit()), || Ok(Term::unit())).map(drop)
}

/// Chooses between two values that are already computed.
pub(crate) fn select(condition: Num, if_true: Term, if_false: Term) -> Flow<Term> {
    let ty = if_true.ty().join(&if_false.ty());
    if condition.bits().is_some() || ty.holds_large_array() {
        return if_else(condition, || if_true.coerce(&ty), || if_false.coerce(&ty));
    }
    let pairs = if_true.coerce(&ty)?.scalars()?.into_iter().zip(if_false.coerce(&ty)?.scalars()?);
    Ok(Term::from_scalars(&ty, &mut pairs.map(|(a, b)| condition.select(a, b))))
}

/// `first && second()`, or with `or`, `first || second()`.
pub(crate) fn short_circuit(first: Num, or: bool, second: impl FnOnce() -> Flow<Num>) -> Flow<Num> {
    match first.bits() {
        Some(bits) if bits == u64::from(or) => return Ok(first),
        Some(_) => return second(),
        None => {}
    }
    let exit = open(|b| b.begin_if(first.value, &[]))?;
    let decided = || exit.take_with(Ok(Num::bool(or).into()));
    if or {
        with(|state| state.b.begin_else());
    }
    let second = second();
    if let Ok(second) = second
        && hoist_if_harmless()
    {
        return Ok(if or { first | second } else { first & second });
    }
    exit.take_with(second.map(Term::from));
    with(|state| {
        let arms = state.b[state.merges[exit.0].label].op;
        state.b.switch_to(arms.regions()[usize::from(!or)]);
    });
    decided();
    close()?.num()
}

/// Replaces the innermost construct by its present region, if that is a little pure arithmetic.
fn hoist_if_harmless() -> bool {
    const MAX_HOISTED: usize = 16;
    with(|state| {
        let b = &mut state.b;
        let region = b.region();
        let harmless = |&inst: &Inst| match b[inst].op {
            Op::Math(_) => false,
            op => op.effect() == Effect::Pure || matches!(op, Op::Get(_)),
        };
        let insts = &b[region].insts;
        if insts.len() > MAX_HOISTED || !insts.iter().all(harmless) {
            return false;
        }
        let insts = std::mem::take(&mut b[region].insts);
        b.end();
        let outer = b.region();
        if b[outer].insts.last() == state.merges.pop().map(|merge| merge.label).as_ref() {
            b[outer].insts.pop();
            b[outer].insts.extend(insts);
        }
        true
    })
}

pub(crate) fn and_then(first: Num, second: impl FnOnce() -> Flow<Num>) -> Flow<Num> {
    short_circuit(first, false, second)
}

/// A loop whose body maps each turn's state to the next, and ends by taking the exit.
pub(crate) fn repeat<const N: usize>(
    initial: [Num; N],
    body: impl FnOnce(Exit, [Num; N]) -> Flow<[Num; N]>,
) -> Flow<Term> {
    let mut state = initial;
    let exit = open(|b| {
        let (label, params) = b.begin_loop(&initial.map(|num| num.value), &[]);
        state.iter_mut().zip(params).for_each(|(num, param)| num.value = param);
        label
    })?;
    with(|state| {
        let region = state.b.region();
        state.b[region].unroll = state.unroll.take();
    });
    if let Ok(next) = body(exit, state) {
        with(|state| state.b.continue_to(state.merges[exit.0].label, &next.map(|num| num.value)));
    }
    close()
}

/// `for index in 0..count`
pub(crate) fn count_up(count: Num, body: impl FnOnce(Num) -> Flow<()>) -> Flow<()> {
    let turns = repeat([count.int(0)], |exit, [index]| {
        exit.take_if(!index.lt(count), Term::unit())?;
        body(index)?;
        Ok([index + index.int(1)])
    });
    turns.map(drop)
}

/// A variable of the tracer's own, which nothing borrows.
pub(crate) fn scratch(ty: &Ty) -> Flow<Place> {
    Place::uninitialised(ty, 0)
}
