//! Sends each break straight to where its result would have led.
//!
//! An inlined function that gives an `Option` or a `Result` sets a flag, which its caller tests at
//! once. Where each break passes a constant flag, the test goes:
//!
//! ```text
//! flag = block a { .. break a(0) .. break a(1) }     block b {
//! if !flag { leave }                            ->       block a { .. break a .. break b }
//!                                                        leave
//!                                                    }
//! ```
//!
//! The lanes that meet at each end are those that the test would have kept together.

use super::copy::{Copier, Own};
use crate::analysis::{Guard, Incoming};
use crate::edit;
use crate::rewrite::Renaming;
use warpsmith_ir::{Alu, Builder, Def, Effect, Function, Inst, Label, Op, Region};

/// How many pure instructions may stand before the test. They are copied.
const BETWEEN: usize = 4;

/// Says whether anything changed, in which case there are constants to fold.
pub fn thread_jumps(function: &mut Function) -> bool {
    let incoming = Incoming::of(function);
    edit(function, |b| {
        let mut threader = Threader { b, incoming, renamed: Renaming::default(), changed: false };
        threader.region(threader.b.body);
        threader.changed
    })
}

struct Threader<'a> {
    b: &'a mut Builder,
    incoming: Incoming,
    renamed: Renaming,
    changed: bool,
}

impl Threader<'_> {
    fn region(&mut self, region: Region) {
        let insts = std::mem::take(&mut self.b[region].insts);
        let outer = self.b.switch_to(region);
        for inst in insts {
            self.renamed.apply(&mut self.b[inst].args);
            let op = self.b[inst].op;
            op.regions().iter().for_each(|&inner| self.region(inner));
            if self.thread(inst).is_none() {
                self.b.append(inst);
            }
        }
        self.b.switch_to(outer);
    }

    /// Absorbs `test` into the construct just before it, if that decides it.
    fn thread(&mut self, test: Inst) -> Option<()> {
        let guard = Guard::of(self.b, test).filter(|guard| !self.b[guard.exit].cold)?;
        let here = self.b.region();
        let mut before = self.b[here].insts.iter().rev().take(BETWEEN + 1);
        let between = before.position(|&inst| self.b[inst].op.effect() != Effect::Pure)?;
        let start = self.b[here].insts.len() - 1 - between;
        let label = self.b[here].insts[start];
        let staying = self.staying_breaks(label, guard)?;

        let moved = self.b[here].insts.split_off(start);
        let results = self.b[label].results.clone();
        self.b.span = self.b[label].span;
        let end = self.b.begin_block(&self.b.types(&results));
        staying.into_iter().for_each(|jump| self.b[jump].op = Op::Break(end));
        let exit = std::mem::take(&mut self.b[guard.exit].insts);
        moved.iter().chain(&exit).for_each(|&inst| self.b.append(inst));
        let stayed = self.b.end();

        let mut copier = Copier::default();
        copier.bind(&results, &stayed);
        copier.copy(self.b, &mut Own, &moved[1..]);
        for inst in moved {
            let originals = self.b[inst].results.clone();
            self.renamed.insert_all(&originals, &copier.values(self.b, &Own, &originals));
        }
        self.changed = true;
        Some(())
    }

    /// The breaks to `label` that do not take the guard's exit, if that is known of every break.
    fn staying_breaks(&self, label: Label, guard: Guard) -> Option<Vec<Inst>> {
        let compared =
            |alu| self.b.with_constant(alu, guard.condition).map(|(flag, with)| (flag, alu, with));
        let (flag, alu, with) =
            compared(Alu::Eq).or(compared(Alu::Ne)).unwrap_or((guard.condition, Alu::Eq, 1));
        let breaks = self.incoming.breaks(label);
        if self.b.def(flag) != Def::Result(label) || breaks.is_empty() {
            return None;
        }
        let mut staying = Vec::new();
        for (&jump, passed) in breaks.iter().zip(self.incoming.values(self.b, flag)) {
            let condition = (self.b.bits(passed)? == with) == (alu == Alu::Eq);
            if condition != guard.leaves_when {
                staying.push(jump);
            }
        }
        Some(staying)
    }
}
