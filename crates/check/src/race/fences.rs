//! Finds the fence that would have made a signal order two accesses.

use super::history::Asker;
use super::judge::Conflict;
use super::kind::Kinds;
use super::knowledge::Moment;
use super::record::{LINE_BYTES, bytes_at, first_byte};
use super::shadow::Cell;
use crate::machine::Machine;
use crate::program::{Action, Pc};
use crate::warp::Warp;
use std::collections::VecDeque;
use warpsmith_ir::{Diagnostic, Op, Order, Scope};

const KEPT_LOOKS: usize = 64;

/// The latest places that a block has read with atomic or volatile accesses.
#[derive(Default)]
pub(super) struct Looks(VecDeque<(Pc, Cell)>);

impl Looks {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn note(&mut self, site: Pc, cells: impl Iterator<Item = Cell>) {
        for look in cells.map(|cell| (site, cell)) {
            if self.0.front() != Some(&look) {
                self.0.truncate(KEPT_LOOKS - 1);
                self.0.push_front(look);
            }
        }
    }
}

/// One thread wrote a flag after the earlier access, and the later one's block has read that flag.
pub(super) struct Signal {
    sent: Pc,
    received: Pc,
    /// Whether the sender released the earlier access to the receiver.
    was_released: bool,
    /// The scope that holds both threads.
    scope: Scope,
}

impl Machine<'_> {
    pub(super) fn find_signal(
        &mut self,
        warp: &Warp,
        conflict: &Conflict,
        is_shared: bool,
    ) -> Option<Signal> {
        let Conflict { earlier, thread, lane, .. } = *conflict;
        let (sent, received) =
            self.races.looks[warp.slot].0.iter().find_map(|&(received, cell)| {
                let byte = bytes_at(cell.address as usize % LINE_BYTES, 1);
                let mut sent = None;
                self.races.shadow.peek(cell)?.visit(Kinds::STRONG_WRITES, byte, |write| {
                    let writer = write.threads_at(first_byte(byte)).0;
                    let is_later = write.time > earlier.time
                        || write.time == earlier.time && write.site > earlier.site;
                    let is_ours = writer == warp.id && writer != thread.with_lane(0);
                    if writer.block() == thread.block() && is_later && !is_ours {
                        sent = Some(write.site);
                    }
                });
                Some((sent?, received))
            })?;
        let moment =
            Moment { warp: thread.with_lane(0), lanes: 1 << thread.lane(), time: earlier.time };
        let asker = Asker {
            slot: warp.slot,
            thread: warp.id.with_lane(lane),
            is_shared,
            is_strong: true,
            is_impersonal: false,
        };
        let was_released = self.races.history.precedes(moment, asker) & moment.lanes != 0;
        let scope = if thread.block() == warp.id.block() { Scope::Block } else { Scope::Device };
        Some(Signal { sent, received, was_released, scope })
    }

    /// Adds the signal's two ends to a report of a race at `site`, and says which lacks its fence.
    pub(super) fn explain_signal(&self, race: Diagnostic, signal: &Signal, site: Pc) -> Diagnostic {
        let Signal { sent, received, was_released, scope } = *signal;
        let program = self.program;
        let fence = match (scope, program.kernel.lanes_may_part) {
            (Scope::Block, true) => "`__threadfence_block()`",
            (Scope::Block, false) => "a fence",
            (_, true) => "`__threadfence()`",
            (_, false) => "a fence for the device",
        };
        let acquires = |pc| {
            let ordering = match program.step(pc).action {
                Action::Op(Op::Fence(ordering)) => Some(ordering),
                Action::Op(op) if pc == received => op.access().and_then(|access| access.atomic),
                _ => None,
            };
            ordering.is_some_and(|it| {
                it.scope >= scope && !matches!(it.order, Order::Relaxed | Order::Release)
            })
        };
        let release = format!(
            "put {fence} before the signal is sent, or the earlier access may land after it"
        );
        let acquire = format!(
            "put {fence} after the signal is received, or the later access may start before that"
        );
        let mut help = match (was_released, (received..site).any(acquires)) {
            (true, _) => acquire,
            (false, true) => release,
            (false, false) => format!("{release}; and {acquire}"),
        };
        if scope > Scope::Block && program.traits.scopes.contains(&Scope::Block) {
            help += ". A fence or an atomic for the block alone does not reach another block";
        }
        race.note(program.locate(sent), "the signal is sent here")
            .note(program.locate(received), "and received here")
            .help(help)
    }
}
