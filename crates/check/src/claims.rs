//! Acts on what a kernel claims of its work in the background.

use crate::execute::convert;
use crate::machine::Machine;
use crate::program::{Pc, Step};
use crate::register::{LANES, first, lanes};
use crate::thread::ThreadId;
use crate::unwritten::{Origin, Sink, Unwritten};
use crate::warp::{Wait, Warp};
use smallvec::SmallVec;
use warpsmith_ir::{Claim, Class, Diagnostic, Queue};

/// The copies that a whole block has started together, in order.
#[derive(Default)]
pub(crate) struct BlockCopies {
    copies: Vec<BlockCopy>,
    /// How many each thread has come to, by [`ThreadId::index`].
    reached: Vec<usize>,
    /// All before this one have been waited for.
    oldest: usize,
}

struct BlockCopy {
    site: Pc,
    thread: ThreadId,
    /// The first is its event.
    operands: SmallVec<[u64; 6]>,
    arrivals: u32,
    is_awaited: bool,
}

impl Machine<'_> {
    pub fn claim(&mut self, warp: &mut Warp, step: &Step, claim: Claim) {
        match claim {
            Claim::Begin(queue) => {
                let now = self.races.history.tick(warp.slot);
                self.races.background.begin(warp.team(), queue, now, warp.site());
            }
            Claim::End => self.commit(warp, Queue::BlockCopies),
            Claim::Commit(queue) => self.commit(warp, queue),
            Claim::Wait { queue, pending, reads_only } => {
                self.wait_for_groups(warp, queue, pending, reads_only)
            }
            Claim::InFlight => {
                convert(warp, step, |bits| bits);
                let group = self.races.background.committed(warp.id, Queue::Products) as u32;
                let in_flight =
                    Unwritten::new(step.ty.mask(), Origin::Product { site: warp.site(), group });
                let (active, out) = (warp.control.active, &mut warp[step.results[0]]);
                lanes(active & !out.doubtful).for_each(|lane| out.set_unwritten(lane, in_flight));
            }
            Claim::Chained => {
                let (out, [value]) = warp.split(step.results[0], [step.args[0]]);
                (out.bits, out.doubtful) = (value.bits, 0);
                for lane in
                    lanes(value.doubtful).filter(|&lane| !value.unwritten(lane).is_in_flight())
                {
                    out.set_unwritten(lane, value.unwritten(lane));
                }
            }
            Claim::BarrierFlags => {
                let flags = warp[step.args[0]].bits[first(warp.control.active)];
                warp.notes.unordered = [flags & 2 == 0, flags & 1 == 0];
            }
            Claim::BlockCopy => self.join_block_copy(warp, step),
            Claim::AwaitBlockCopies => self.await_block_copies(warp, step),
            Claim::NoPadding => {
                for &value in &step.args {
                    self.require_written(warp, value, warp.control.active, Sink::Global);
                }
            }
        }
    }

    pub fn commit(&mut self, warp: &Warp, queue: Queue) {
        let now = self.races.history.tick(warp.slot);
        self.races.background.commit(warp.team(), queue, now);
    }

    pub fn wait_for_groups(
        &mut self,
        warp: &mut Warp,
        queue: Queue,
        pending: u8,
        reads_only: bool,
    ) {
        let now = self.races.history.now(warp.slot);
        self.races.background.wait(warp.team(), queue, pending.into(), reads_only, now);
        if queue != Queue::Products {
            return;
        }
        let ended = self.races.background.committed(warp.id, queue).saturating_sub(pending.into());
        for register in warp.registers.iter_mut().filter(|register| register.doubtful != 0) {
            for lane in lanes(register.doubtful) {
                if matches!(register.unwritten(lane).origin, Origin::Product { group, .. } if (group as usize) < ended)
                {
                    register.set_unwritten(lane, Unwritten::NOTHING);
                }
            }
        }
        // A product is over only once all four warps have read their parts.
        if !self.has_warpgroup_committed(warp, ended) {
            warp.control.wait = Some(Wait::Products(ended));
        }
    }

    fn join_block_copy(&mut self, warp: &Warp, step: &Step) {
        step.args
            .iter()
            .for_each(|&arg| self.require_written(warp, arg, warp.control.active, Sink::Address));
        for lane in lanes(warp.control.active) {
            let block = &mut self.blocks[warp.slot];
            let BlockCopies { copies, reached, .. } = &mut block.copies;
            let (thread, site) = (warp.id.with_lane(lane), warp.site());
            let operands: SmallVec<_> = step.args.iter().map(|&arg| warp[arg].bits[lane]).collect();
            reached.resize(block.live.len() * LANES, 0);
            let index = reached[thread.index()];
            reached[thread.index()] += 1;
            if index == copies.len() {
                copies.push(BlockCopy {
                    site,
                    thread,
                    operands: operands.clone(),
                    arrivals: 0,
                    is_awaited: false,
                });
            }
            let copy = &mut copies[index];
            copy.arrivals += 1;
            if (copy.site, &copy.operands) != (site, &operands) {
                let (first_site, first_thread) = (copy.site, copy.thread);
                self.report("block copy", [first_site, site], |machine| {
                    let note = |thread| format!("started by {}", machine.thread_name(thread));
                    Diagnostic::error(
                        Class::Barrier,
                        "the work-items of a group start different copies",
                    )
                    .note(machine.program.locate(site), note(thread))
                    .note(machine.program.locate(first_site), note(first_thread))
                    .help("all of them must make the same call, with the same arguments")
                });
            }
        }
    }

    fn await_block_copies(&mut self, warp: &Warp, step: &Step) {
        let (events, leader) = (&warp[step.args[0]].bits, first(warp.control.active));
        let (event, now) = (events[leader], self.races.history.now(warp.slot));
        let block = &mut self.blocks[warp.slot];
        let BlockCopies { copies, reached, oldest, .. } = &mut block.copies;
        let started = reached.get(warp.id.with_lane(leader).index()).copied().unwrap_or(0);
        let is_known =
            event == 0 || copies[..started].iter().rev().any(|copy| copy.operands[0] == event);
        for (index, copy) in copies.iter_mut().enumerate().take(started).skip(*oldest) {
            if copy.operands[0] == event && !std::mem::replace(&mut copy.is_awaited, true) {
                for thread in (0..reached.len())
                    .map(|at| ThreadId::new(block.number, at / LANES).with_lane(at % LANES))
                {
                    self.races.background.end_group(thread, Queue::BlockCopies, index, now);
                }
            }
        }
        *oldest += copies[*oldest..].iter().take_while(|copy| copy.is_awaited).count();
        let fault = match lanes(warp.control.active).all(|lane| events[lane] == event) {
            false => "the work-items of a group wait for different events",
            true if !is_known => "a work-item waits for an event that no copy has given",
            true => return,
        };
        self.report(fault, [warp.site(); 2], |machine| {
            Diagnostic::error(Class::Barrier, fault).note(
                machine.program.locate(warp.site()),
                format!("{} waits here", machine.lane_name(warp, leader)),
            )
        });
    }

    /// At the end of a block.
    pub fn check_block_copies(&mut self, slot: usize) {
        for copy in std::mem::take(&mut self.blocks[slot].copies.copies) {
            let (class, fault, help) = if copy.arrivals != self.setting.threads {
                (
                    Class::Barrier,
                    "only some work-items of a group start a copy",
                    "all of them must make the same call",
                )
            } else if !copy.is_awaited {
                (
                    Class::Race,
                    "a group ends while its copy is still in flight",
                    "call `wait_group_events()` first",
                )
            } else {
                continue;
            };
            self.report(fault, [copy.site; 2], |machine| {
                Diagnostic::error(class, fault)
                    .note(
                        machine.program.locate(copy.site),
                        format!("started by {}", machine.thread_name(copy.thread)),
                    )
                    .help(help)
            });
        }
    }
}
