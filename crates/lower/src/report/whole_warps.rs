//! Ends a warp that has lost a lane to a fault, before its next matrix operation.
//!
//! PTX leaves `ldmatrix` and `mma` undefined if any thread of the warp has exited. A ballot is
//! defined then: it waits for the lanes that have not exited, and has a zero for each that has.

use super::Attachment;
use super::recording::record_last_resort;
use warpsmith_ir::{
    Alu, Builder, Function, Inst, Kernel, Label, Message, Op, Region, SideTable, Type, WarpOp,
};
use warpsmith_ir::{MemberOp, Purpose};
use warpsmith_opt::analysis::{Divergence, Target};
use warpsmith_opt::edit;

/// Takes a roll call before each matrix operation that may follow a check which only some of the
/// warp's lanes fail. Polls are such checks, so this comes after
/// [`leave_loops_after_fault`](super::leave_loops_after_fault).
pub fn end_short_warps(kernel: &mut Kernel) {
    let Some(report) = Attachment::of(kernel) else { return };
    let Some(short_warp) = kernel.message_for(Purpose::ShortWarp) else { return };
    let (function, divergence) = (&kernel.body, Divergence::of(kernel));
    let mut survey = Survey { function, divergence, thins: SideTable::beside(&function.insts) };
    survey.mark(function.body, true);
    let mut exposed = Vec::new();
    survey.find_exposed(function.body, false, &mut exposed);
    edit(&mut kernel.body, |b| {
        for (region, inst) in exposed {
            let place = b[region].insts.iter().position(|&other| other == inst);
            let rest = b[region].insts.split_off(place.expect("it was found in this region"));
            b.span = b[inst].span;
            b.within(region, |b| call_the_roll(b, report, short_warp));
            b[region].insts.extend(rest);
        }
    });
}

fn call_the_roll(b: &mut Builder, report: Attachment, short_warp: Message) {
    let (everyone, present) = (b.i32(u32::MAX), b.bool(true));
    let lanes =
        b.value(Op::Warp(WarpOp::Members(MemberOp::Ballot)), &[everyone, present], Type::I32);
    let is_short = b.alu(Alu::Ne, &[lanes, everyone]);
    b.when(is_short, |b| {
        b.mark_cold();
        // The missing lanes may have returned with no fault. The warp must not end in silence.
        record_last_resort(b, report, short_warp);
        b.emit(Op::Return, &[], &[]);
    });
}

pub(super) fn needs_whole_warp(op: Op) -> bool {
    use WarpOp::*;
    matches!(op, Op::Warp(LoadMatrix { .. } | Mma(_) | Tile(_) | Warpgroup(_)))
}

struct Survey<'a> {
    function: &'a Function,
    divergence: Divergence,
    /// The checks that may end only part of a warp, and the constructs that hold one.
    thins: SideTable<Inst, bool>,
}

impl Survey<'_> {
    /// Fills in `thins` under `region`, and tells whether anything there thins.
    fn mark(&mut self, region: Region, are_together: bool) -> bool {
        let (function, mut any_thins) = (self.function, false);
        for &inst in &function[region].insts {
            let data = &function[inst];
            if let Op::Check(..) = data.op {
                self.thins[inst] = !(are_together && self.divergence.is_uniform(data.args[0]));
            }
            for &inner in data.op.regions() {
                let inner_thins = self.mark(inner, are_together && !self.parts_lanes(inst));
                self.thins[inst] |= inner_thins;
            }
            any_thins |= self.thins[inst];
        }
        any_thins
    }

    fn parts_lanes(&self, label: Label) -> bool {
        let data = &self.function[label];
        let splits = matches!(data.op, Op::If(_)) && !self.divergence.is_uniform(data.args[0]);
        let targets = [Target::End(label), Target::Head(label)];
        splits || targets.iter().any(|&target| self.divergence.is_divergent(target))
    }

    /// Adds the matrix operations under `region` that a short warp could be the first to reach.
    fn find_exposed(
        &self,
        region: Region,
        mut may_be_short: bool,
        found: &mut Vec<(Region, Inst)>,
    ) {
        for &inst in &self.function[region].insts {
            let op = self.function[inst].op;
            if may_be_short && needs_whole_warp(op) {
                found.push((region, inst));
                may_be_short = false;
            }
            let follows_own_checks = matches!(op, Op::Loop(_)) && self.thins[inst];
            for &inner in op.regions() {
                self.find_exposed(inner, may_be_short || follows_own_checks, found);
            }
            may_be_short |= self.thins[inst];
        }
    }
}
