//! Barriers and warp masks, and the threads that fail to turn up for them.

use crate::machine::Machine;
use crate::program::{Action, Pc, Step};
use crate::register::{Mask, first, lanes, lanes_where};
use crate::thread::ThreadId;
use crate::unwritten::Sink;
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic, Op, Severity};

/// Lanes that were elsewhere when their warp waited for them. If they go their own way and end,
/// they count as having arrived.
#[derive(Clone, Copy, Default)]
pub(crate) struct Absence {
    lanes: Mask,
    site: Pc,
    /// A lane that was there.
    witness: usize,
    /// They have met that lane's fellows again, but only in a shared way out.
    is_in_tail: bool,
}

impl Machine<'_> {
    /// At a barrier for the whole block.
    pub fn note_absent_lanes(&mut self, warp: &mut Warp) {
        self.require_present(warp, Severity::Error);
        expect(warp, Mask::MAX, first(warp.control.active));
    }

    /// Reports the warps that ended with work after the barrier which has just opened without them.
    pub fn check_skipped_barrier(&mut self, slot: usize, waiter: ThreadId, barrier: Pc) {
        // Work that follows a loop may lie before its barrier in the code.
        let is_repeat = self.blocks[slot].last_barrier.replace(barrier) == Some(barrier);
        for index in 0..self.blocks[slot].live.len() {
            let block = &mut self.blocks[slot];
            let Some((site, lane)) = block.last_writes[index].take() else { continue };
            if block.live[index] >> lane & 1 == 0 && (site > barrier || is_repeat) {
                let absent = ThreadId::new(block.number, index).with_lane(lane);
                self.report("absence", [barrier; 2], |machine| {
                    Diagnostic::error(Class::Barrier, "a work-item skips a barrier and works on")
                        .note(
                            machine.program.locate(barrier),
                            format!("{} waits here", machine.thread_name(waiter)),
                        )
                        .note(
                            machine.program.locate(site),
                            format!("{} comes here instead", machine.thread_name(absent)),
                        )
                        .help("every work-item of the group must reach the same barrier")
                });
            }
        }
    }

    /// Called before a write to memory that threads share.
    #[inline]
    pub fn note_work(&mut self, warp: &mut Warp) {
        if self.program.kernel.has_strict_barriers {
            self.blocks[warp.slot].last_writes[warp.id.warp()] =
                Some((warp.site(), first(warp.control.active)));
            if self.missed_a_barrier(warp) {
                self.require_present(warp, Severity::Error);
            }
        }
        self.require_apart(warp, 0);
    }

    /// For a kernel whose lanes never part: those that a mask names must be here, or go on to end.
    pub fn expect_lanes(&mut self, warp: &mut Warp, step: &Step) {
        self.require_written(warp, step.args[0], warp.control.active, Sink::Branch);
        for lane in lanes(warp.control.active) {
            let named = warp[step.args[0]].bits[lane] as Mask;
            self.require_apart(warp, named & !warp.control.active);
            // The lane that waited may be here, or may have run on to its end by now.
            let waits_in_turn = named >> warp.notes.absence.witness & 1 != 0;
            if waits_in_turn
                && warp.notes.absence.lanes >> lane & 1 != 0
                && !self.missed_a_barrier(warp)
            {
                self.require_present(warp, Severity::Error);
            }
            expect(warp, named, lane);
        }
        self.require_named(warp, step);
    }

    /// Each lane must be in its own mask.
    pub fn require_named(&mut self, warp: &Warp, step: &Step) {
        let masks = &warp[step.args[0]].bits;
        for lane in lanes(warp.control.active & lanes_where(|lane| masks[lane] >> lane & 1 == 0)) {
            self.report("mask", [warp.site(); 2], |machine| {
                let message = format!(
                    "lane {lane} runs a warp operation whose mask, {:#010x}, leaves it out",
                    masks[lane]
                );
                let note = format!("run by {}", machine.lane_name(warp, lane));
                Diagnostic::error(Class::Barrier, message)
                    .note(machine.program.locate(warp.site()), note)
                    .help("the mask must name every lane that takes part")
            });
        }
    }

    /// Called before a write or a warp operation. Absent lanes may take such a step on their way
    /// out, but not together with the others, nor wait for those among `partners`.
    #[inline]
    pub fn require_apart(&mut self, warp: &mut Warp, partners: Mask) {
        let present = !warp.notes.absence.lanes;
        if partners & warp.control.live & present != 0 {
            self.require_present(warp, Severity::Error);
        } else if warp.control.active & present != 0 && warp.control.active & !present != 0 {
            // Compilers merge the last stores of an early return with those of the main path, or
            // of a later return. So lanes that skip a barrier may have done nothing wrong.
            let absence = &mut warp.notes.absence;
            absence.is_in_tail = absence.is_in_tail
                || self.program.can_bypass_join(absence.site, warp.control.pc - 1);
            let is_excused = absence.is_in_tail || self.missed_a_barrier(warp);
            self.require_present(
                warp,
                if is_excused { Severity::Warning } else { Severity::Error },
            );
        }
    }

    fn missed_a_barrier(&self, warp: &Warp) -> bool {
        matches!(self.program.step(warp.notes.absence.site).action, Action::Op(Op::Barrier))
    }

    #[inline]
    fn require_present(&mut self, warp: &mut Warp, severity: Severity) {
        if warp.notes.absence.lanes & warp.control.active != 0 {
            self.report_absence(warp, severity);
            if severity == Severity::Error {
                warp.notes.absence.lanes = 0;
            }
        }
    }

    #[cold]
    fn report_absence(&mut self, warp: &Warp, severity: Severity) {
        let Absence { lanes, site, witness, .. } = warp.notes.absence;
        let absent = warp.id.with_lane(first(lanes & warp.control.active));
        self.report_absent([(site, warp.id.with_lane(witness)), (warp.site(), absent)], severity);
    }

    /// Takes a thread that waits and one that does not come, each with its step.
    pub fn report_absent(
        &mut self,
        [(site, waiter), (elsewhere, absent)]: [(Pc, ThreadId); 2],
        severity: Severity,
    ) {
        let kind = if severity == Severity::Error { "absence" } else { "skipped barrier" };
        self.report(kind, [site; 2], |machine| {
            let program = machine.program;
            let (message, help) = match program.step(site).action {
                Action::Op(Op::Barrier) => (
                    "only some lanes of a warp reach a barrier",
                    "every thread that has not ended must reach the same barrier",
                ),
                _ => (
                    "a warp operation waits for lanes that do not reach it",
                    "let all those lanes reach it, or name only the lanes that do",
                ),
            };
            Diagnostic { severity, ..Diagnostic::error(Class::Barrier, message) }
                .note(program.locate(site), format!("{} waits here", machine.thread_name(waiter)))
                .note(
                    program.locate(elsewhere),
                    format!("{} comes here instead", machine.thread_name(absent)),
                )
                .help(help)
        });
    }
}

/// Notes those of these lanes that have neither come to this step nor ended.
pub(crate) fn expect(warp: &mut Warp, expected: Mask, witness: usize) {
    let absent = expected & warp.control.live & !warp.control.active;
    if absent != 0 && warp.notes.absence.lanes & warp.control.live == 0 {
        warp.notes.absence = Absence { lanes: 0, site: warp.site(), witness, is_in_tail: false };
    }
    warp.notes.absence.lanes |= absent;
}
