//! Proves that the resident blocks will never end.
//!
//! Now and then a long run is probed: its state is saved and its steps are recorded. If
//! every warp comes back to where it was, the record is read backwards to find what steers it:
//! the registers and bytes on which any branch depended. If those are as they were too, the same
//! steps will follow for ever, whatever counters and sums have changed on the side.

use crate::address::space_of;
use crate::machine::{Machine, Stopped};
use crate::program::{Action, Pc, Program, Reg};
use crate::register::{LANES, Mask, first, lanes};
use crate::schedule::{Activity, Scheduler};
use crate::traffic::Touch;
use crate::warp::{Control, Wait, Warp};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use warpsmith_ir::{BarrierOp, Class, Diagnostic, MbarrierOp, Op, Space};

/// A block is probed after this many steps, and again each time it has run this many times longer.
pub(crate) const FIRST_PROBE: u64 = 1 << 18;
pub(crate) const PROBE_SPACING: u64 = 4;
/// A probe lasts for this fraction of the steps so far, up to a bound on its memory.
const PROBE_SHARE: u64 = 32;
const LONGEST_PROBE: u64 = 1 << 19;
const MAX_SAVED_REGISTERS: usize = 1 << 20;

/// A byte, as [`Touch::home`] names it.
type Byte = (u64, u64);

pub(crate) struct Probe {
    start: Vec<Snapshot>,
    saved_registers: usize,
    events: Vec<Event>,
    touches: Vec<Touch>,
    /// Each byte that has been written: what it held at the start, and holds now.
    written: FxHashMap<Byte, [u8; 2]>,
}

struct Snapshot {
    control: Control,
    calls: Vec<Pc>,
    /// Empty until the warp takes a step.
    registers: Vec<[u64; LANES]>,
}

struct Event {
    /// The index of its snapshot.
    warp: usize,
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
    /// It depends on the heap, which no probe can follow.
    is_unknown: bool,
    reads_clock: bool,
}

/// A loop that will not end by itself.
pub(crate) struct Stuck {
    /// The read that it waits on: its step, its bytes, their name and its thread's.
    awaited: Option<(Pc, Touch, String, String)>,
    /// A lane that waits for the reader's to leave the loop.
    parked: Option<String>,
    pub reads_clock: bool,
}

impl Stuck {
    pub fn awaits_memory(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn awaits_global_memory(&self) -> bool {
        self.awaited.as_ref().is_some_and(|(_, touch, ..)| space_of(touch.address) == Space::Global)
    }
}

fn bytes_of(Touch { home: (start, owner), bytes, .. }: Touch) -> impl Iterator<Item = Byte> {
    (start..start + bytes).map(move |address| (address, owner))
}

impl Probe {
    fn new<'a>(warps: impl Iterator<Item = &'a mut Warp>) -> Self {
        let snapshot = |(index, warp): (usize, &mut Warp)| {
            warp.notes.probed_as = index;
            let calls = warp.calls.iter().map(|call| call.site).collect();
            Snapshot { control: warp.control.clone(), calls, registers: Vec::new() }
        };
        let start = warps.enumerate().map(snapshot).collect();
        Self {
            start,
            saved_registers: 0,
            events: Vec::new(),
            touches: Vec::new(),
            written: FxHashMap::default(),
        }
    }

    /// Records the step that the warp is about to take.
    pub fn step(&mut self, warp: &Warp) {
        let saved = &mut self.start[warp.notes.probed_as].registers;
        if saved.is_empty() && self.saved_registers <= MAX_SAVED_REGISTERS {
            saved.extend(warp.registers.iter().map(|register| register.bits));
            self.saved_registers += saved.len();
        }
        self.events.push(Event {
            warp: warp.notes.probed_as,
            site: warp.control.pc,
            active: warp.control.active,
            call: warp.calls.last().map(|call| (call.site, !call.saved.is_empty())),
            first_touch: self.touches.len(),
        });
    }

    pub fn touch(&mut self, touches: &[Touch]) {
        self.touches.extend(touches);
    }

    pub fn write(&mut self, touch: Touch, old: u128, new: u128) {
        let changes = old.to_le_bytes().into_iter().zip(new.to_le_bytes());
        for (byte, (old, new)) in bytes_of(touch).zip(changes) {
            self.written.entry(byte).or_insert([old; 2])[1] = new;
        }
    }

    fn is_back<'a>(
        &self,
        warps: impl Iterator<Item = &'a Warp> + Clone,
        steering: &Steering,
    ) -> bool {
        let is_in_place = |(then, now): (&Snapshot, &Warp)| {
            then.control == now.control && now.calls.iter().map(|call| &call.site).eq(&then.calls)
        };
        let steers_alike = |((then, now), needed): ((&Snapshot, &Warp), &Vec<Mask>)| {
            let mut registers = then.registers.iter().zip(&now.registers).zip(needed);
            registers.all(|((then, now), &mask)| lanes(mask).all(|at| then[at] == now.bits[at]))
        };
        self.start.iter().zip(warps.clone()).all(is_in_place)
            && self.start.iter().zip(warps).zip(&steering.registers).all(steers_alike)
            && (steering.bytes.iter())
                .all(|byte| self.written.get(byte).is_none_or(|[then, now]| then == now))
    }

    /// Adds what steers the record, given that what `steering` holds is needed after it. Says
    /// whether anything was added.
    fn trace_back(&self, program: &Program, steering: &mut Steering) -> bool {
        for (needed, snapshot) in steering.registers.iter_mut().zip(&self.start) {
            needed.resize(snapshot.registers.len(), 0);
        }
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
        let Event { warp, site, active, call, .. } = self.events[index];
        let needed = &mut steering.registers[warp];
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
        steering.is_unknown |= wanted != 0 && op == Some(Op::Allocate);
        steering.reads_clock |= wanted != 0 && matches!(op, Some(Op::Clock(_)));
        let writes = match op {
            Some(Op::Mbarrier(op)) => !matches!(op, MbarrierOp::Test { .. }),
            _ => matches!(op, Some(Op::Store(_) | Op::Atomic(..) | Op::AsyncCopy { .. })),
        };
        for &touch in self.touches[touches].iter().rev() {
            let mut bytes = bytes_of(touch);
            if writes && bytes.any(|byte| steering.bytes.contains(&byte)) {
                wanted |= 1 << touch.lane;
            }
            if wanted >> touch.lane & 1 != 0 && !matches!(op, Some(Op::Store(_))) {
                steering.bytes.extend(bytes_of(touch));
                // Global memory matters most, since a block that has not started could change it.
                let is_global = |touch: Touch| space_of(touch.address) == Space::Global;
                let is_better = is_global(touch)
                    || !steering.awaited.is_some_and(|(_, known)| is_global(known));
                if space_of(touch.address) != Space::Private && is_better {
                    steering.awaited = Some((index, touch));
                }
            }
        }
        // A write whose address or predicate changes could yet hit a byte that steers.
        let deciding = match (step.action, op) {
            (Action::If { .. }, _) | (_, Some(Op::Check(..))) => 1,
            // Its votes go to other warps.
            (_, Some(Op::NamedBarrier(BarrierOp::Count))) => 1,
            _ if writes && !steering.bytes.is_empty() => 2,
            _ => 0,
        };
        for (index, &arg) in step.args.iter().enumerate() {
            needed[arg as usize] |= if index < deciding { active } else { wanted };
        }
    }
}

impl Scheduler<'_> {
    /// The warps of the resident blocks, and any that have ended.
    fn all_warps(&self) -> impl Iterator<Item = &Warp> + Clone {
        self.warps.iter().flatten()
    }

    /// Runs for a part of the time that has been `waited`, to see whether nothing can end.
    pub fn probe(&mut self, waited: u64) -> Result<Option<Stuck>, Stopped> {
        self.machine.probe = Some(Box::new(Probe::new(self.warps.iter_mut().flatten())));
        let stuck =
            self.look_for_cycle(self.machine.steps + (waited / PROBE_SHARE).min(LONGEST_PROBE));
        self.machine.probe = None;
        stuck
    }

    fn look_for_cycle(&mut self, end: u64) -> Result<Option<Stuck>, Stopped> {
        let regroupings = self.machine.regroupings;
        let mut steering = Steering {
            registers: vec![Vec::new(); self.all_warps().count()],
            ..Steering::default()
        };
        while self.machine.steps < end {
            let mut activity = Activity::Blocked;
            for slot in self.slots() {
                // A round of one turn makes it soonest that all the warps are back at once.
                activity = activity.max(self.run_round(slot, 1)?);
            }
            let Some(probe) = &self.machine.probe else { break };
            let is_spoilt = self.machine.regroupings != regroupings
                || probe.saved_registers > MAX_SAVED_REGISTERS;
            if activity == Activity::Blocked || is_spoilt {
                break;
            }
            // What steered a shorter record is a cheap first test, which honest work fails.
            let mut is_back = probe.is_back(self.all_warps(), &steering);
            if is_back && probe.events.iter().any(|event| matches!(event.call, Some((_, true)))) {
                break;
            }
            while is_back && probe.trace_back(self.machine.program, &mut steering) {
                is_back = probe.is_back(self.all_warps(), &steering);
            }
            // A loop that reads only a clock is a delay.
            if steering.is_unknown || is_back && steering.reads_clock && steering.awaited.is_none()
            {
                break;
            }
            if is_back {
                let awaited = steering.awaited.map(|(index, touch)| (&probe.events[index], touch));
                return Ok(Some(Stuck {
                    reads_clock: steering.reads_clock,
                    ..self.describe(awaited)
                }));
            }
        }
        Ok(None)
    }

    fn describe(&self, awaited: Option<(&Event, Touch)>) -> Stuck {
        let machine = &self.machine;
        let Some((event, touch, warp)) = awaited
            .and_then(|(event, touch)| Some((event, touch, self.all_warps().nth(event.warp)?)))
        else {
            return Stuck { awaited: None, parked: None, reads_clock: false };
        };
        let object = machine.object_near(warp, touch.address);
        let name = object
            .map(|object| machine.element_name(warp, &object, touch.address, touch.bytes as u32));
        let parked = lanes(warp.control.live & !warp.control.active).next();
        Stuck {
            awaited: Some((
                event.site,
                touch,
                name.unwrap_or_default(),
                machine.lane_name(warp, touch.lane),
            )),
            parked: parked.map(|lane| machine.lane_name(warp, lane)),
            reads_clock: false,
        }
    }

    /// `is_full` says that some blocks have not started, for want of room.
    pub fn report_hang(&mut self, stuck: &Stuck, is_full: bool) -> Stopped {
        let Some((site, touch, name, reader)) = &stuck.awaited else {
            let help = "nothing that decides when the loop ends changes from turn to turn";
            return self.stop("a loop never ends".into(), help);
        };
        let blocked = self.warps.iter().flatten().find(|warp| warp.control.wait.is_some());
        self.machine.report("hang", [*site; 2], |machine| {
            let program = machine.program;
            let message = format!("a loop never ends: it waits on {name}, which no running thread will change");
            let mut hang = Diagnostic::error(Class::Hang, message).note(program.locate(*site), format!("read by {reader}"));
            let updates = matches!(program.step(*site).action, Action::Op(Op::Atomic(..)));
            let has_later = is_full && stuck.awaits_global_memory();
            if let Some(warp) = blocked.filter(|_| !has_later) {
                let thread = machine.lane_name(warp, first(warp.control.active));
                hang = hang.note(program.locate(warp.site()), format!("{thread} waits here"));
            }
            hang.help = match &stuck.parked {
                _ if space_of(touch.address) == Space::Shared && let Some(lacks) = machine.describe_mbarrier(touch.home.1 as usize, touch.home.0 as usize) => Some(lacks),
                Some(parked) if updates || !has_later => Some(format!(
                    "{parked} cannot go on until the rest of its warp leaves the loop; \
                     for a lock, do the work and release it inside the loop"
                )),
                _ if has_later => {
                    let most = machine.setting.capacity * machine.setting.cluster_blocks as u64;
                    Some(format!("a card holds at most {most} of these blocks, and starts no more until one ends"))
                }
                _ => None,
            };
            hang
        });
        Stopped
    }

    /// Sees to blocks in which every thread waits at a barrier or for other lanes.
    pub fn break_deadlock(&mut self) -> Result<(), Stopped> {
        if self.slots().any(|slot| self.machine.excuse_meeting(&mut self.warps[slot])) {
            return Ok(());
        }
        let mut waiting = self
            .warps
            .iter()
            .flatten()
            .filter(|warp| warp.control.live != 0 && warp.control.wait.is_some());
        let Some(warp) = waiting.next() else { return Ok(()) };
        let other = waiting.find(|other| other.site() != warp.site());
        self.machine.report("hang", [warp.site(); 2], |machine| {
            let message = match warp.control.wait {
                Some(Wait::Products(_)) => {
                    "a warp waits for a `wgmma` that the rest of its warpgroup never starts"
                }
                Some(Wait::Cluster) => {
                    "the cluster's barrier never opens: too few threads arrive at it"
                }
                _ => "a barrier never opens: too few threads arrive at it",
            };
            [Some(warp), other].into_iter().flatten().fold(
                Diagnostic::error(Class::Hang, message),
                |hang, warp| {
                    let thread = machine.lane_name(warp, first(warp.control.active));
                    hang.note(machine.program.locate(warp.site()), format!("{thread} waits here"))
                },
            )
        });
        Err(Stopped)
    }

    /// Gives up on the launch, pointing at a loop that is still running.
    pub fn stop(&mut self, message: String, help: &str) -> Stopped {
        let running = self.warps.iter().flatten().filter(|warp| warp.control.live != 0);
        if let Some(warp) = running.min_by_key(|warp| warp.control.wait.is_some()) {
            let program = self.machine.program;
            let closes = warp.control.frames.iter().rev().map(|frame| frame.close);
            let mut loops =
                closes.filter(|&pc| matches!(program.step(pc).action, Action::Repeat { .. }));
            let site = loops.next().unwrap_or(warp.control.pc);
            self.machine.report("hang", [site; 2], |machine| {
                let thread = machine.lane_name(warp, first(warp.control.active));
                Diagnostic::error(Class::Hang, message)
                    .note(program.locate(site), format!("{thread} is still here"))
                    .help(help)
            });
        }
        Stopped
    }
}

impl Machine<'_> {
    /// For a wait that ended only because later blocks were let in.
    pub fn warn_of_overtaking(&mut self, stuck: &Stuck) {
        let Some((site, _, name, reader)) = &stuck.awaited else { return };
        self.report("overtaken", [*site; 2], |machine| {
            Diagnostic::warning(Class::Hang, format!("a block waits on {name} for a later block, which might not have started"))
                .note(machine.program.locate(*site), format!("read by {reader}"))
                .help("that works only while a card has room for both; a cooperative launch makes sure of it")
        });
    }
}
