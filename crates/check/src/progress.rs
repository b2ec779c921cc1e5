//! Proves that a block will never end.
//!
//! Now and then a long-running block is probed: its state is saved and its steps are recorded. If
//! every warp comes back to where it was, the record is read backwards to find what steers it:
//! the registers and bytes on which any branch depended. If those are as they were too, the same
//! steps will follow for ever, whatever counters and sums have changed on the side.

use crate::address::space_of;
use crate::launch::{Machine, Stopped};
use crate::program::{Action, Pc, Program, Reg};
use crate::register::{LANES, Mask, first, lanes};
use crate::traffic::Touch;
use crate::warp::{Control, Warp};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use warpsmith_ir::{Class, Diagnostic, Op, Space};

/// A block is probed after this many steps, and again each time it has run this many times longer.
pub(crate) const FIRST_PROBE: u64 = 1 << 18;
pub(crate) const PROBE_SPACING: u64 = 4;
/// A probe lasts for this fraction of the steps so far, up to a bound on its memory.
const PROBE_SHARE: u64 = 32;
const LONGEST_PROBE: u64 = 1 << 19;

/// A byte's generic address, and its thread if it is private.
type Byte = (u64, u32);

pub(crate) struct Probe {
    start: Vec<Snapshot>,
    events: Vec<Event>,
    touches: Vec<Touch>,
    /// Each byte that has been written: what it held at the start, and holds now.
    written: FxHashMap<Byte, [u8; 2]>,
}

struct Snapshot {
    control: Control,
    calls: Vec<Pc>,
    registers: Vec<[u64; LANES]>,
}

struct Event {
    first_thread: u32,
    site: Pc,
    active: Mask,
    /// The innermost call, and whether it is a recursive one.
    call: Option<(Pc, bool)>,
    first_touch: usize,
}

/// What the recorded branches depended on.
#[derive(Default)]
struct Steering {
    /// The lanes of each register, for each warp.
    registers: Vec<Vec<Mask>>,
    bytes: FxHashSet<Byte>,
    /// An event that read such bytes from memory that other threads could write, and its touch.
    awaited: Option<(usize, Touch)>,
}

fn bytes_of(first_thread: u32, touch: Touch) -> impl Iterator<Item = Byte> {
    let is_private = space_of(touch.address) == Space::Private;
    let owner = if is_private { first_thread + touch.lane as u32 } else { 0 };
    (touch.address..touch.address + touch.bytes).map(move |address| (address, owner))
}

impl Probe {
    fn new(warps: &[Warp]) -> Self {
        let snapshot = |warp: &Warp| Snapshot {
            control: warp.control.clone(),
            calls: warp.calls.iter().map(|call| call.site).collect(),
            registers: warp.registers.iter().map(|register| register.bits).collect(),
        };
        let start = warps.iter().map(snapshot).collect();
        Self { start, events: Vec::new(), touches: Vec::new(), written: FxHashMap::default() }
    }

    /// Records the step that the warp is about to take.
    pub fn step(&mut self, warp: &Warp) {
        self.events.push(Event {
            first_thread: warp.first_thread,
            site: warp.control.pc,
            active: warp.control.active,
            call: warp.calls.last().map(|call| (call.site, !call.saved.is_empty())),
            first_touch: self.touches.len(),
        });
    }

    pub fn touch(&mut self, touches: &[Touch]) {
        self.touches.extend(touches);
    }

    pub fn write(&mut self, first_thread: u32, touch: Touch, old: u128, new: u128) {
        let changes = old.to_le_bytes().into_iter().zip(new.to_le_bytes());
        for (byte, (old, new)) in bytes_of(first_thread, touch).zip(changes) {
            self.written.entry(byte).or_insert([old; 2])[1] = new;
        }
    }

    fn is_back(&self, warps: &[Warp], steering: &Steering) -> bool {
        let is_in_place = |(then, now): (&Snapshot, &Warp)| {
            then.control == now.control && now.calls.iter().map(|call| &call.site).eq(&then.calls)
        };
        let steers_alike = |((then, now), needed): ((&Snapshot, &Warp), &Vec<Mask>)| {
            let mut registers = then.registers.iter().zip(&now.registers).zip(needed);
            registers.all(|((then, now), &mask)| lanes(mask).all(|at| then[at] == now.bits[at]))
        };
        self.start.iter().zip(warps).all(is_in_place)
            && self.start.iter().zip(warps).zip(&steering.registers).all(steers_alike)
            && (steering.bytes.iter())
                .all(|byte| self.written.get(byte).is_none_or(|[then, now]| then == now))
    }

    /// Adds what steers the record, given that what `steering` holds is needed after it. Says
    /// whether anything was added.
    fn trace_back(&self, program: &Program, steering: &mut Steering) -> bool {
        let before = (steering.registers.clone(), steering.bytes.len());
        let mut end = self.touches.len();
        for (index, event) in self.events.iter().enumerate().rev() {
            self.undo(program, index, event.first_touch..end, steering);
            end = event.first_touch;
        }
        let needed = steering.registers.iter_mut().flatten();
        needed.zip(before.0.iter().flatten()).for_each(|(now, before)| *now |= before);
        steering.registers != before.0 || steering.bytes.len() != before.1
    }

    /// Turns what is needed after one event into what is needed before it.
    fn undo(
        &self,
        program: &Program,
        index: usize,
        touches: Range<usize>,
        steering: &mut Steering,
    ) {
        let Event { first_thread, site, active, call, .. } = self.events[index];
        let needed = &mut steering.registers[(first_thread / program.kernel.warp_width) as usize];
        let mut pass = |from: &[Reg], to: &[Reg]| {
            let masks: Vec<_> =
                to.iter().map(|&to| std::mem::take(&mut needed[to as usize])).collect();
            from.iter().zip(masks).for_each(|(&from, mask)| needed[from as usize] |= mask);
        };
        let step = program.step(site);
        match (step.action, call.map(|(site, _)| program.step(site))) {
            (Action::Call(routine), _) => {
                return pass(&step.args, &program.code.routines[routine].params);
            }
            (Action::Leave, Some(call)) => {
                if let Action::Call(routine) = call.action {
                    pass(&program.code.routines[routine].results, &call.results);
                }
                return;
            }
            _ => {}
        }

        let mut wanted = 0;
        for &result in &step.results {
            wanted |= needed[result as usize] & active;
            needed[result as usize] &= !active;
        }
        let op = if let Action::Op(op) = step.action { Some(op) } else { None };
        if wanted != 0 && matches!(op, Some(Op::Warp(_))) {
            wanted = active;
        }
        let writes = matches!(op, Some(Op::Store(_) | Op::Atomic(..) | Op::AsyncCopy { .. }));
        for &touch in self.touches[touches].iter().rev() {
            let mut bytes = bytes_of(first_thread, touch);
            if writes && bytes.any(|byte| steering.bytes.contains(&byte)) {
                wanted |= 1 << touch.lane;
            }
            if wanted >> touch.lane & 1 != 0 && !matches!(op, Some(Op::Store(_))) {
                steering.bytes.extend(bytes_of(first_thread, touch));
                if space_of(touch.address) != Space::Private {
                    steering.awaited = Some((index, touch));
                }
            }
        }
        // A write whose address or predicate changes could yet hit a byte that steers.
        let deciding = match (step.action, op) {
            (Action::If { .. }, _) | (_, Some(Op::Check(..))) => 1,
            _ if writes && !steering.bytes.is_empty() => 2,
            _ => 0,
        };
        for (index, &arg) in step.args.iter().enumerate() {
            needed[arg as usize] |= if index < deciding { active } else { wanted };
        }
    }
}

impl Machine<'_> {
    /// Runs the block for a while, and stops the launch if it proves that the block cannot end.
    pub fn probe(&mut self, warps: &mut [Warp]) -> Result<(), Stopped> {
        let end = self.block.steps + (self.block.steps / PROBE_SHARE).min(LONGEST_PROBE);
        let registers = vec![vec![0; self.program.code.registers as usize]; warps.len()];
        let mut steering = Steering { registers, ..Steering::default() };
        self.probe = Some(Box::new(Probe::new(warps)));
        // A round of one turn makes it soonest that all the warps are back at once.
        while self.block.steps < end && self.run_round(warps, 1)? {
            let Some(probe) = &self.probe else { break };
            // What steered a shorter record is a cheap first test, which honest work fails.
            let mut is_back = probe.is_back(warps, &steering);
            if is_back && probe.events.iter().any(|event| matches!(event.call, Some((_, true)))) {
                break;
            }
            while is_back && probe.trace_back(self.program, &mut steering) {
                is_back = probe.is_back(warps, &steering);
            }
            if is_back {
                let awaited = steering.awaited.map(|(index, touch)| {
                    (probe.events[index].first_thread, probe.events[index].site, touch)
                });
                return Err(self.report_hang(warps, awaited));
            }
        }
        self.probe = None;
        Ok(())
    }

    fn report_hang(&mut self, warps: &[Warp], awaited: Option<(u32, Pc, Touch)>) -> Stopped {
        let Some((first_thread, site, Touch { lane, address, bytes })) = awaited else {
            let help = "nothing that decides when the loop ends changes from turn to turn";
            return self.stop(warps, "a loop never ends".into(), help);
        };
        let warp = &warps[(first_thread / self.program.kernel.warp_width) as usize];
        self.report("hang", [site; 2], |machine| {
            let object = machine.object_near(warp, address);
            let name = object.map(|object| machine.element_name(warp, &object, address, bytes as u32));
            let name = name.unwrap_or_default();
            let message = format!("a loop never ends: it waits on {name}, which no running thread will change");
            let parked = warp.control.live & !warp.control.active;
            let blocked = warps.iter().find_map(|warp| Some((warp, warp.control.barrier?)));
            let hang = Diagnostic::error(Class::Hang, message)
                .note(machine.program.locate(site), format!("read by {}", machine.lane_name(warp, lane)));
            let updates = matches!(machine.program.step(site).action, Action::Op(Op::Atomic(..)));
let has_later = space_of(address) == Space::Global && machine.block.index + 1 < machine.blocks();
if parked != 0 && (updates || !has_later) {
                hang.help(format!(
                    "{} cannot go on until the rest of its warp leaves the loop; \
                     for a lock, do the work and release it inside the loop",
                    machine.lane_name(warp, first(parked))
                ))
            } else if let Some((other, barrier)) = blocked && !has_later {
                let thread = machine.lane_name(other, first(other.control.active));
                hang.note(machine.program.locate(barrier), format!("{thread} waits here"))
            } else if has_later {
                hang.help("blocks may run one at a time, so one may wait only for a block that has started")
            } else {
                hang
            }
        });
        Stopped
    }

    /// Gives up on the block, pointing at a loop that is still running.
    pub fn stop(&mut self, warps: &[Warp], message: String, help: &str) -> Stopped {
        let running = warps.iter().filter(|warp| warp.control.live != 0);
        if let Some(warp) = running.min_by_key(|warp| warp.control.barrier) {
            let program = self.program;
            let closes = warp.control.frames.iter().rev().map(|frame| frame.close);
            let mut loops =
                closes.filter(|&pc| matches!(program.step(pc).action, Action::Repeat { .. }));
            let site = loops.next().unwrap_or(warp.control.pc);
            self.report("hang", [site; 2], |machine| {
                let thread = machine.lane_name(warp, first(warp.control.active));
                Diagnostic::error(Class::Hang, message)
                    .note(program.locate(site), format!("{thread} is still here"))
                    .help(help)
            });
        }
        Stopped
    }
}
