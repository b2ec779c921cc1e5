//! The interpreter's loop: control flow under masks, and calls.

use crate::address::{space_of, split_rank, to_generic};
use crate::arithmetic;
use crate::machine::{Machine, Stopped};
use crate::program::{Action, Pc, Reg, Step};
use crate::register::{Mask, Register, first, lanes};
use crate::unwritten::Sink;
use crate::warp::{Call, Warp};
use warpsmith_ir::limits::{MAX_CALL_DEPTH, MAX_PRIVATE_BYTES};
use warpsmith_ir::{Class, Diagnostic, Message, Op, Queue, Space};

pub(crate) const MAX_PRINTED_BYTES: usize = 64 << 20;
/// A loop that polls in vain uses up its warp's go this many times as fast.
const IDLE_TURNS: u32 = 32;
/// About what a step takes on a card.
const CYCLES_PER_STEP: u64 = 8;

impl Machine<'_> {
    /// Runs until the warp ends, must wait, or has gone round loops this many times.
    pub fn run_warp(&mut self, warp: &mut Warp, mut turns: u32) -> Result<(), Stopped> {
        let (program, start) = (self.program, self.steps);
        let has_views = !self.setting.views.is_empty();
        self.caller = warp.caller();
        while warp.control.live != 0 && warp.control.wait.is_none() && turns != 0 {
            if let Some(probe) = &mut self.probe {
                probe.step(warp);
            }
            let (step, active) = (program.step(warp.control.pc), warp.control.active);
            warp.control.pc += 1;
            self.steps += 1;
            if self.has_spinners && self.gives_way(warp, step) {
                warp.control.pc -= 1;
                self.has_given_way = true;
                break;
            }
            let control = &mut warp.control;
            match step.action {
                Action::Alu(alu, from, fast) => {
                    self.counts.thread_instructions += u64::from(active.count_ones());
                    arithmetic::compute(warp, step, alu, from, fast);
                }
                Action::Move => {
                    let (to, [from]) = warp.split(step.results[0], [step.args[0]]);
                    to.copy_lanes(from, active);
                }
                Action::Op(op) => {
                    self.counts.thread_instructions += u64::from(active.count_ones());
                    self.operation(warp, step, op);
                    if !self.touches.is_empty() {
                        self.record_touches(warp);
                    }
                }
                Action::Enter { close } => control.open(close, 0),
                Action::If { first, close } => {
                    self.counts.thread_instructions += u64::from(active.count_ones());
                    self.require_written(warp, step.args[0], active, Sink::Branch);
                    let truth = warp[step.args[0]].truth();
                    let taken = active & if first { truth } else { !truth };
                    warp.control.open(close, active & !taken);
                    warp.control.activate(taken);
                }
                Action::Else { close } => {
                    let frame = control.frame(0);
                    frame.close = close;
                    let waiting = std::mem::take(&mut frame.waiting);
                    control.activate(waiting);
                }
                Action::End => control.close(),
                Action::Repeat { start } => match std::mem::take(&mut control.frame(0).waiting) {
                    0 => control.close(),
                    waiting => {
                        (control.pc, control.active) = (start, waiting);
                        let is_idle =
                            warp.notes.poll.is_some_and(|(_, changes)| changes == self.changes);
                        turns = turns.saturating_sub(if is_idle { IDLE_TURNS } else { 1 });
                    }
                },
                Action::Break(levels_out) => control.frame(levels_out).leaving |= active,
                Action::Continue(levels_out) => control.frame(levels_out).waiting |= active,
                Action::Call(routine) => {
                    self.call(warp, step, routine)?;
                    turns -= 1;
                }
                Action::Leave => self.leave(warp),
            }
            if has_views {
                pass_views(warp, step, active);
            }
        }
        self.blocks[warp.slot].clock += (self.steps - start) * CYCLES_PER_STEP;
        self.caller = None;
        Ok(())
    }

    fn record_touches(&mut self, warp: &Warp) {
        if self.setting.launch.count_accesses {
            self.traffic.count(self.program, warp.site(), &self.touches);
        }
        if let Some(probe) = &mut self.probe {
            probe.touch(&self.touches);
        }
        self.touches.clear();
    }

    fn operation(&mut self, warp: &mut Warp, step: &Step, op: Op) {
        if matches!(op, Op::Store(access) | Op::Atomic(_, access) if access.space != Space::Private)
        {
            self.note_work(warp);
        }
        match op {
            Op::SlotAddress(slot) => {
                let address = warp.stack.address_of(slot);
                warp[step.results[0]].fill(address);
            }
            Op::ToGeneric(space) => convert(warp, step, |address| to_generic(space, address)),
            Op::FromGeneric(_) => convert(warp, step, |address| address & step.ty.mask()),
            Op::IsInSpace(space) => {
                let is_own = |address| space != Space::Shared || split_rank(address).0.is_none();
                convert(warp, step, |address| {
                    (space_of(address) == space && is_own(address)).into()
                })
            }
            Op::Load(access) => self.load(warp, step, access),
            Op::Store(access) => self.store(warp, step, access),
            Op::Atomic(op, access) => self.atomic(warp, step, op, access),
            Op::AsyncCopy { bytes } => self.start_copy(warp, step, bytes),
            Op::AsyncCommit => self.commit(warp, Queue::Copies),
            Op::AsyncWait { pending } => self.wait_for_groups(warp, Queue::Copies, pending, false),
            Op::Fence(ordering) => {
                self.races.history.note_flags(
                    warp.slot,
                    true,
                    std::mem::take(&mut warp.notes.unordered),
                );
                self.races.history.fence(warp.team(), ordering);
            }
            Op::ProxyFence(fence) => {
                self.races.background.fence(fence, self.races.history.vantage(warp.team()))
            }
            Op::Barrier => self.wait_for_block(warp),
            Op::NamedBarrier(op) => self.named_barrier(warp, step, op),
            Op::Mbarrier(op) => self.mbarrier(warp, step, op),
            Op::Cluster(op) => self.cluster_operation(warp, step, op),
            Op::Claim(claim) => self.claim(warp, step, claim),
            Op::Allocate => self.allocate(warp, step),
            Op::Free => self.free(warp, step),
            Op::Clock(_) => self.read_clock(warp, step),
            Op::Warp(op) => self.collective(warp, step, op),
            Op::Check(class, message) => self.check(warp, step, class, message),
            Op::Print(message) => self.print(warp, step, message),
            Op::Exit => self.end_lanes(warp, warp.control.active),
            _ => {
                self.report("unreachable", [warp.site(); 2], |machine| {
                    let thread = machine.lane_name(warp, first(warp.control.active));
                    Diagnostic::error(Class::Assert, "a thread reached code that must never run")
                        .note(machine.program.locate(warp.site()), format!("reached by {thread}"))
                });
                self.end_lanes(warp, warp.control.active);
            }
        }
    }

    fn end_lanes(&mut self, warp: &mut Warp, lanes: Mask) {
        self.blocks[warp.slot].live[warp.id.warp()] &= !lanes;
        warp.control.end(lanes);
    }

    /// The clock runs faster the more it is read, so that a delay of seconds takes few steps.
    fn read_clock(&mut self, warp: &mut Warp, step: &Step) {
        let block = &mut self.blocks[warp.slot];
        block.clock_reads += 1;
        block.clock += CYCLES_PER_STEP + block.clock_reads / 8;
        warp[step.results[0]].fill(block.clock);
    }

    fn print(&mut self, warp: &Warp, step: &Step, message: Message) {
        for &field in &step.args {
            self.require_written(warp, field, warp.control.active, Sink::Print);
        }
        let mut text = Vec::new();
        for lane in lanes(warp.control.active) {
            if self.printed_bytes <= MAX_PRINTED_BYTES {
                let piece = self.render(warp, message, &step.args, lane);
                self.printed_bytes += piece.len();
                text.extend(piece);
            }
        }
        match self.printed.last_mut() {
            Some((turn, earlier)) if *turn == self.findings.turn => earlier.extend(text),
            _ if text.is_empty() => {}
            _ => self.printed.push((self.findings.turn, text)),
        }
    }

    fn check(&mut self, warp: &mut Warp, step: &Step, class: Class, message: Message) {
        self.require_written(warp, step.args[0], warp.control.active, Sink::Branch);
        let failed = warp.control.active & !warp[step.args[0]].truth();
        for lane in lanes(failed) {
            self.report(class.name(), [warp.site(); 2], |machine| {
                let thread = machine.lane_name(warp, lane);
                let text = machine.render(warp, message, &step.args[1..], lane);
                Diagnostic::error(class, String::from_utf8_lossy(&text))
                    .note(machine.program.locate(warp.site()), format!("in {thread}"))
            });
        }
        warp.notes.faulted |= failed;
        self.end_lanes(warp, failed);
    }

    fn render(&self, warp: &Warp, message: Message, fields: &[Reg], lane: usize) -> Vec<u8> {
        let fields: Vec<u64> = fields.iter().map(|&field| warp[field].bits[lane]).collect();
        self.program.kernel.messages[message].render_bytes(&fields)
    }

    fn call(&mut self, warp: &mut Warp, step: &Step, index: usize) -> Result<(), Stopped> {
        let routine = &self.program.code.routines[index];
        let args: Vec<Register> = step.args.iter().map(|&arg| warp[arg].clone()).collect();
        let is_running = warp.calls.iter().rev().any(|call| call.routine == index);
        let saved = routine.registers.clone().take_while(|_| is_running);
        let saved = saved.map(|register| warp[register].clone()).collect();
        let is_elsewhere = |&outer: &Pc| self.program.step(outer).span.file != step.span.file;
        let users_site = warp.caller().filter(is_elsewhere).unwrap_or(warp.site());
        warp.calls.push(Call { site: warp.site(), users_site, routine: index, saved });
        self.caller = Some(users_site);
        for (&param, arg) in routine.params.iter().zip(args) {
            warp[param] = arg;
        }
        self.enter(warp, index)
    }

    /// Starts the kernel's body or a callee.
    pub fn enter(&mut self, warp: &mut Warp, index: usize) -> Result<(), Stopped> {
        let (kernel, routine) = (&self.program.kernel, &self.program.code.routines[index]);
        let function = kernel.functions().nth(index).unwrap_or(&kernel.body);
        let excess = if warp.calls.len() > MAX_CALL_DEPTH {
            format!("calls nest more than {MAX_CALL_DEPTH} deep")
        } else if warp.stack.push(index, function).is_none() {
            format!("a thread needs more than {MAX_PRIVATE_BYTES} bytes of private memory")
        } else {
            for local in routine.locals.clone() {
                warp[local].unset();
            }
            warp.control.open(routine.steps.end - 1, 0);
            warp.control.pc = routine.steps.start;
            return Ok(());
        };
        let site = warp.calls.last().map_or(0, |call| call.site);
        self.report("stack", [site; 2], |machine| {
            Diagnostic::error(Class::Limit, excess).at(machine.program.locate(site))
        });
        Err(Stopped)
    }

    fn leave(&mut self, warp: &mut Warp) {
        let Some(Call { site, routine, saved, .. }) = warp.calls.pop() else { return };
        self.caller = warp.caller();
        let routine = &self.program.code.routines[routine];
        let results: Vec<_> = routine.results.iter().map(|&result| warp[result].clone()).collect();
        let restored = routine.registers.clone().zip(saved);
        let returned = self.program.step(site).results.iter().copied().zip(results);
        for (register, value) in restored.chain(returned) {
            warp[register] = value;
        }
        warp.stack.pop();
        warp.control.pc = site + 1;
        warp.control.close();
    }
}

/// Notes which views a step's results were computed from.
#[cold]
fn pass_views(warp: &mut Warp, step: &Step, active: Mask) {
    let passed = step.args.iter().fold(0, |all, &arg| all | warp[arg].views);
    for &result in &step.results {
        warp[result].views = match step.action {
            // The other lanes keep their values.
            Action::Move if active != warp.control.live => warp[result].views | passed,
            Action::Move | Action::Alu(..) | Action::Op(Op::ToGeneric(_) | Op::FromGeneric(_)) => {
                passed
            }
            // It may be any pointer, or an offset to one. A narrower value is only ever an index.
            _ if step.ty.bits() == 64 && warp[result].bits[first(active)] >> 32 != 0 => u32::MAX,
            _ => 0,
        };
    }
}

pub(crate) fn convert(warp: &mut Warp, step: &Step, change: impl Fn(u64) -> u64) {
    convert_each(warp, step, |bits, _| change(bits));
}

/// `change` takes the first operand, and the number of the lane.
pub(crate) fn convert_each(warp: &mut Warp, step: &Step, change: impl Fn(u64, usize) -> u64) {
    let active = warp.control.active;
    let (out, [arg]) = warp.split(step.results[0], [step.args[0]]);
    (out.bits, out.doubtful) = (std::array::from_fn(|lane| change(arg.bits[lane], lane)), 0);
    for lane in lanes(arg.doubtful & active) {
        out.set_unwritten(lane, arg.unwritten(lane).spread(step.ty.mask()));
    }
}
