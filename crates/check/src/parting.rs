//! Lets the lanes of a warp go their own ways, as a card does from sm_70 on.
//!
//! Lanes that must wait take a copy of the warp with them, and the rest go on in another. The copies meet
//! by their masks, and become one again when they wait at the same step.

use crate::machine::Machine;
use crate::members::{Operands, evaluate};
use crate::program::{Action, Pc, Step};
use crate::register::{Mask, first, lanes, lanes_where};
use crate::warp::{Wait, Warp};
use smallvec::SmallVec;
use std::ops::Range;
use warpsmith_ir::{Class, Diagnostic, MemberOp, Op, Severity, WarpOp};

impl Warp {
    /// Keeps these lanes, and gives the others.
    fn part(&mut self, kept: Mask) -> Self {
        let mut rest = self.clone();
        self.keep(kept);
        rest.keep(!kept);
        if rest.control.active == 0 {
            rest.control.wait = None;
            rest.control.activate(0);
        }
        rest
    }

    fn keep(&mut self, lanes: Mask) {
        let control = &mut self.control;
        control.live &= lanes;
        control.active &= lanes;
        for frame in &mut control.frames {
            frame.leaving &= lanes;
            frame.waiting &= lanes;
        }
    }

    fn is_beside(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.control, &other.control);
        ours.wait.is_some()
            && (ours.wait, ours.pc) == (theirs.wait, theirs.pc)
            && self.notes.cluster_phase == other.notes.cluster_phase
            && self.sites().eq(other.sites())
    }

    /// Takes in lanes that are at the same step, by the same calls.
    fn absorb(&mut self, other: &Self) {
        let lanes = other.control.live;
        self.control.live |= lanes;
        self.control.active |= other.control.active;
        for (ours, theirs) in self.control.frames.iter_mut().zip(&other.control.frames) {
            ours.leaving |= theirs.leaving;
            ours.waiting |= theirs.waiting;
        }
        let saved = self
            .calls
            .iter_mut()
            .zip(&other.calls)
            .flat_map(|(ours, theirs)| ours.saved.iter_mut().zip(&theirs.saved));
        for (ours, theirs) in self.registers.iter_mut().zip(&other.registers).chain(saved) {
            ours.copy_lanes(theirs, lanes);
            ours.views |= theirs.views;
        }
        self.stack.copy_lanes(&other.stack, lanes);
        self.notes.faulted |= other.notes.faulted;
        self.notes.stand_in = None;
    }
}

fn member_op(step: &Step) -> Option<MemberOp> {
    match step.action {
        Action::Op(Op::Warp(WarpOp::Members(op))) => Some(op),
        _ => None,
    }
}

impl Machine<'_> {
    /// The lanes that a warp operation needs, and that have neither come to it nor ended.
    #[inline]
    fn missing_lanes(&self, warp: &Warp, step: &Step) -> Mask {
        let others = self.blocks[warp.slot].live[warp.id.warp()] & !warp.control.active;
        if others == 0 {
            return 0;
        }
        match member_op(step) {
            Some(_) => {
                others
                    & lanes(warp.control.active)
                        .fold(0, |all, lane| all | warp[step.args[0]].bits[lane] as Mask)
            }
            // A matrix operation must be reached together, so it waits only for lanes that had to part.
            None => others & !warp.control.live,
        }
    }

    /// Makes the warp take this step again later, if it needs lanes that are not here. Says whether it did.
    #[inline]
    pub fn wait_for_lanes(&mut self, warp: &mut Warp, step: &Step) -> bool {
        let must_wait =
            self.missing_lanes(warp, step) != 0 && !std::mem::take(&mut warp.notes.is_excused);
        if must_wait {
            warp.control.wait = Some(Wait::Meeting);
        }
        must_wait
    }

    /// Readies a warp to take its step again, if the lanes that it lacked have ended or have joined it.
    pub fn is_meeting_ready(&mut self, warp: &mut Warp) -> bool {
        let is_ready =
            warp.notes.is_excused || self.missing_lanes(warp, self.program.step(warp.site())) == 0;
        warp.control.pc -= Pc::from(is_ready);
        is_ready
    }

    /// If the active lanes have begun a wait that the others need not share, gives those others.
    #[inline]
    pub fn leave_waiting_lanes(&mut self, warp: &mut Warp) -> Option<Warp> {
        let (wait, active) = (warp.control.wait?, warp.control.active);
        let is_for_all = || match self.program.step(warp.site()).action {
            Action::Op(Op::Barrier) => true,
            _ => matches!(wait, Wait::Products(_)),
        };
        if warp.control.live == active || is_for_all() {
            return None;
        }
        self.regroupings += 1;
        Some(warp.part(active))
    }

    pub fn part_pollers(&mut self, warps: &mut Vec<Warp>) {
        if !self.program.kernel.lanes_may_part {
            return;
        }
        for index in (0..warps.len()).rev() {
            let warp = &mut warps[index];
            let active = warp.control.active;
            if warp.control.wait.is_none() && warp.control.live != active {
                self.regroupings += 1;
                let rest = warp.part(active);
                warps.insert(index + 1, rest);
            }
        }
    }

    /// Merges the parts of warps that wait at one step, and lets others meet. Says whether any can now go on.
    pub fn regroup(&mut self, warps: &mut Vec<Warp>) -> bool {
        let before = self.regroupings;
        let mut start = 0;
        while let Some(id) = warps.get(start).map(|warp| warp.id) {
            let parts = |warps: &[Warp]| {
                start..start + warps[start..].iter().take_while(|warp| warp.id == id).count()
            };
            self.merge(warps, parts(warps));
            while self.hold_meeting(warps, parts(warps)) {}
            start = parts(warps).end;
        }
        self.regroupings != before
    }

    fn merge(&mut self, warps: &mut Vec<Warp>, parts: Range<usize>) {
        let mut count = parts.len();
        for index in parts.clone().rev() {
            let host = (parts.start..index).find(|&other| warps[other].is_beside(&warps[index]));
            if count > 1 && (warps[index].control.live == 0 || host.is_some()) {
                let guest = warps.remove(index);
                match host {
                    Some(host) => warps[host].absorb(&guest),
                    None => warps[parts.start].notes.faulted |= guest.notes.faulted,
                }
                count -= 1;
                self.regroupings += 1;
            }
        }
    }

    /// The active lanes of a part that wait in an operation like this one, with this mask.
    fn lanes_in(&self, warp: &Warp, op: MemberOp, mask: Mask) -> Mask {
        let waits = warp.control.wait == Some(Wait::Meeting);
        let step = waits
            .then(|| self.program.step(warp.site()))
            .filter(|step| member_op(step) == Some(op));
        step.map_or(0, |step| {
            warp.control.active & lanes_where(|lane| warp[step.args[0]].bits[lane] as Mask == mask)
        })
    }

    /// Carries out one operation for which all the members wait, in whichever parts. Says whether there was one.
    fn hold_meeting(&mut self, warps: &mut Vec<Warp>, mut parts: Range<usize>) -> bool {
        let all = &warps[parts.clone()];
        let live = self.blocks[all[0].slot].live[all[0].id.warp()];
        let waiting = all.iter().filter(|warp| warp.control.wait == Some(Wait::Meeting));
        let mut wanted = waiting.flat_map(|warp| {
            let step = self.program.step(warp.site());
            lanes(warp.control.active).filter_map(move |lane| {
                Some((member_op(step)?, warp[step.args[0]].bits[lane] as Mask))
            })
        });
        let present =
            |op, mask| all.iter().fold(0, |lanes, warp| lanes | self.lanes_in(warp, op, mask));
        let Some((op, mask)) = wanted.find(|&(op, mask)| mask & live & !present(op, mask) == 0)
        else {
            return false;
        };

        let mut guests = SmallVec::<[usize; 4]>::new();
        let mut index = parts.start;
        while index < parts.end {
            let lanes = self.lanes_in(&warps[index], op, mask);
            if lanes != 0 && lanes != warps[index].control.active {
                let rest = warps[index].part(lanes);
                warps.insert(index + 1, rest);
                parts.end += 1;
            }
            if lanes != 0 {
                guests.push(index);
            }
            index += 1;
        }
        self.meet(warps, &guests, op);
        self.regroupings += 1;
        true
    }

    fn meet(&mut self, warps: &mut [Warp], guests: &[usize], op: MemberOp) {
        let mut operands = Operands::default();
        let mut present = 0;
        for warp in guests.iter().map(|&index| &warps[index]) {
            let step = self.program.step(warp.site());
            self.require_named(warp, step);
            present |= warp.control.active;
            for (operand, &arg) in operands.iter_mut().zip(&step.args) {
                operand.copy_lanes(&warp[arg], warp.control.active);
            }
        }
        let host = &warps[guests[0]];
        self.order_members(host, op, present, &operands[0]);
        let places: SmallVec<[_; 4]> = guests
            .iter()
            .map(|&index| (warps[index].site(), warps[index].control.active))
            .collect();
        for &index in guests {
            let warp = &mut warps[index];
            let step = self.program.step(warp.site());
            let results = evaluate(op, warp, step, present, operands.each_ref());
            step.results.iter().zip(results).for_each(|(&home, result)| warp[home] = result);
            warp.control.wait = None;
            let other = places.iter().find(|place| place.0 != warp.site());
            warp.notes.stand_in = other.copied().filter(|_| op != MemberOp::Barrier);
        }
    }

    /// Reports lanes that come to an operation which others have run in place of an earlier one, and then ended.
    #[inline]
    pub fn require_in_step(&mut self, warp: &mut Warp, step: &Step) {
        let Some((site, partners)) = warp.notes.stand_in.filter(|it| it.0 == warp.site()) else {
            return;
        };
        let lane = first(warp.control.active);
        let gone = partners
            & warp[step.args[0]].bits[lane] as Mask
            & !self.blocks[warp.slot].live[warp.id.warp()];
        warp.notes.stand_in = None;
        if gone != 0 {
            self.report_out_of_step(warp, site, first(gone));
        }
    }

    #[cold]
    fn report_out_of_step(&mut self, warp: &Warp, site: Pc, early: usize) {
        self.report("out of step", [site; 2], |machine| {
            let (early, late) = (
                machine.lane_name(warp, early),
                machine.lane_name(warp, first(warp.control.active)),
            );
            Diagnostic::error(
                Class::Barrier,
                "the lanes of a warp are out of step: some have skipped a warp operation",
            )
            .note(
                machine.program.locate(site),
                format!("{early} ran this while {late} was at an earlier one"),
            )
            .help("let all those lanes reach each operation, or name only the lanes that do")
        });
    }

    /// Reports a part that waits for lanes which wait elsewhere, and lets it go on. Says whether there was one.
    pub fn excuse_meeting(&mut self, warps: &mut [Warp]) -> bool {
        let Some(index) = warps.iter().position(|warp| warp.control.wait == Some(Wait::Meeting))
        else {
            return false;
        };
        let warp = &warps[index];
        let missing = self.missing_lanes(warp, self.program.step(warp.site()));
        let other = warps
            .iter()
            .find(|other| other.id == warp.id && other.control.live & missing != 0)
            .unwrap_or(warp);
        let waiter = warp.id.with_lane(first(warp.control.active));
        let absent = warp.id.with_lane(first(other.control.live & missing));
        self.report_absent([(warp.site(), waiter), (other.site(), absent)], Severity::Error);
        warps[index].notes.is_excused = true;
        true
    }
}
