//! The copies that closures have of variables in locals.
//!
//! The tracer cannot see whether rustc has a closure borrow a variable or move it. So the closure
//! gets a copy, and its writes are passed on to the original. If anything else writes the original
//! while the closure lives, it cannot have been borrowed, and from then on the two are apart.

use super::num::Num;
use super::{emit, with};
use crate::types::Prim;
use rustc_hash::FxHashMap;
use std::rc::{Rc, Weak};
use warpsmith_ir::{Local, Op};

/// A copy's flag, and the copies of its closure.
type Flag = (Local, Weak<[Local]>);

#[derive(Default)]
pub(crate) struct Copies {
    /// For each copy, its original and the flag that tells whether they are still one.
    originals: FxHashMap<Local, (Local, Local)>,
    /// For each original, the flags of its copies, for as long as the closures live.
    flags: FxHashMap<Local, Vec<Flag>>,
}

pub(super) fn link(copies: &Rc<[Local]>, originals: &[Local]) {
    for (&copy, &original) in copies.iter().zip(originals) {
        let flag = with(|state| {
            let flag = state.b.local(Prim::Bool.ir());
            state.copies.originals.insert(copy, (original, flag));
            let flags = state.copies.flags.entry(original).or_default();
            flags.retain(|(_, closure)| closure.strong_count() > 0);
            flags.push((flag, Rc::downgrade(copies)));
            flag
        });
        emit(Op::Set(flag), &[Num::bool(true)]);
    }
}

/// Writes a local, and each original that it is still one with.
pub(super) fn set(mut local: Local, value: Num) {
    emit(Op::Set(local), &[value]);
    let (mut reaches, mut through) = (Num::bool(true), None);
    loop {
        for flag in live_flags(local).into_iter().filter(|&flag| Some(flag) != through) {
            emit(Op::Set(flag), &[get_flag(flag) & !reaches]);
        }
        let Some((original, flag)) = with(|state| state.copies.originals.get(&local).copied())
        else {
            return;
        };
        reaches = reaches & get_flag(flag);
        let old = Num::of(Op::Get(original), &[], value.prim);
        emit(Op::Set(original), &[reaches.select(value, old)]);
        (local, through) = (original, Some(flag));
    }
}

fn get_flag(flag: Local) -> Num {
    Num::of(Op::Get(flag), &[], Prim::Bool)
}

fn live_flags(original: Local) -> Vec<Local> {
    with(|state| {
        let flags = state.copies.flags.get(&original).into_iter().flatten();
        flags.filter(|(_, closure)| closure.strong_count() > 0).map(|&(flag, _)| flag).collect()
    })
}
