//! Finds where lanes of one warp may wait for each other, though they are in different places.

use super::super::pairing::{could_cross, could_cross_at};
use super::plan::is_barrier;
use warpsmith_ir::{Function, InstData, Kernel, Label, MemberOp, Op, Region, SideTable, WarpOp};
use warpsmith_opt::analysis::{Divergence, Target, takes_lock, waits_for_others};

pub struct Need {
    /// Whether a member of a warp operation may be at another.
    pub pairs: bool,
    /// The loops that wait, unless lanes never need to part. Once they have, any may wait for another.
    pub waits: Vec<Label>,
}

/// What matters in a function, in program order.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Signal,
    /// No lane passes until the whole warp has come.
    Gathering,
    LoopStart,
    LoopEnd {
        start: usize,
    },
}

struct Survey<'a> {
    function: &'a Function,
    divergence: Divergence,
    is_waiting: SideTable<Label, bool>,
    events: Vec<Event>,
    /// Each loop that waits, with the event from which the nearest lanes that it holds up would go on.
    waits: Vec<(Label, Option<usize>)>,
    has_partial_members: bool,
    has_partial_barrier: bool,
}

impl Need {
    /// The kernel must have no locals.
    pub fn of(kernel: &Kernel) -> Self {
        // A processor reads one address once for a whole warp, even atomically.
        let mut plain = kernel.clone();
        for inst in plain.body.insts.values_mut() {
            if let Op::Load(access) = &mut inst.op {
                access.atomic = None;
            }
        }
        let function = &kernel.body;
        let mut survey = Survey {
            function,
            divergence: Divergence::of(&plain),
            is_waiting: SideTable::default(),
            events: Vec::new(),
            waits: Vec::new(),
            has_partial_members: false,
            has_partial_barrier: false,
        };
        let loops = waits_for_others(function);
        loops.iter().for_each(|&label| survey.is_waiting[label] = true);
        survey.region(function.body, false);

        // Such a kernel runs one lane at a time.
        let is_scalar = loops.iter().any(|&label| takes_lock(function, label))
            && !function.has(|inst| inst.op.sees_warp());
        let blocks_signal = |&(_, start): &(Label, Option<usize>)| {
            !is_scalar && start.is_some_and(|start| survey.may_signal(start))
        };
        let pairs = survey.has_partial_members && could_cross(function)
            || survey.has_partial_barrier
                && could_cross_at(function, &|inst| is_barrier(function[inst].op));
        let may_part = pairs || survey.waits.iter().any(blocks_signal);
        Self { pairs, waits: if may_part { loops } else { Vec::new() } }
    }
}

impl Survey<'_> {
    fn region(&mut self, region: Region, is_partial: bool) {
        for &inst in &self.function[region].insts {
            let data = &self.function[inst];
            let parts = self.parts_lanes(inst, data);
            let (start, first_wait) = (self.events.len(), self.waits.len());
            self.events.extend(self.event(data, is_partial));
            self.has_partial_members |=
                is_partial && matches!(data.op, Op::Warp(WarpOp::Members(_)));
            self.has_partial_barrier |= is_partial && is_barrier(data.op);
            if self.is_waiting[inst] {
                self.waits.push((inst, None));
            }
            for &inner in data.op.regions() {
                self.region(inner, is_partial || parts);
                // Lanes that go round the loop again are held up at its start.
                let repeats = matches!(data.op, Op::Loop(_));
                let is_lapped = repeats
                    && !self.is_waiting[inst]
                    && self.divergence.is_divergent(Target::Head(inst));
                self.events.extend(repeats.then_some(Event::LoopEnd { start }));
                let resumption = if is_lapped { start } else { self.events.len() };
                for (_, held_up) in self.waits[first_wait..].iter_mut().filter(|_| parts) {
                    held_up.get_or_insert(resumption);
                }
            }
        }
    }

    fn parts_lanes(&self, label: Label, data: &InstData) -> bool {
        let splits = matches!(data.op, Op::If(_)) && !self.divergence.is_uniform(data.args[0]);
        let targets = [Target::End(label), Target::Head(label)];
        splits
            || !data.op.regions().is_empty()
                && targets.iter().any(|&target| self.divergence.is_divergent(target))
    }

    fn event(&self, data: &InstData, is_partial: bool) -> Option<Event> {
        match data.op {
            Op::Loop(_) => Some(Event::LoopStart),
            Op::Atomic(..) => Some(Event::Signal),
            Op::Store(access) if access.atomic.is_some() => Some(Event::Signal),
            _ if is_partial => None,
            Op::Barrier => Some(Event::Gathering),
            Op::Warp(WarpOp::Members(MemberOp::Barrier | MemberOp::Shuffle(_))) => {
                (self.function.bits(data.args[0]) == Some(u32::MAX.into()))
                    .then_some(Event::Gathering)
            }
            _ => None,
        }
    }

    /// Whether lanes that go on from this event may signal before they must wait for the rest.
    fn may_signal(&self, start: usize) -> bool {
        let first_of = |events: &[Event]| {
            events.iter().copied().find(|event| matches!(event, Event::Signal | Event::Gathering))
        };
        // What lies in a later loop may be passed by, or follow a turn of an enclosing one.
        let mut depth = 0;
        for (index, &event) in self.events.iter().enumerate().skip(start) {
            match event {
                Event::Signal => return true,
                Event::Gathering if depth == 0 => return false,
                Event::Gathering => {}
                Event::LoopStart => depth += 1,
                Event::LoopEnd { .. } if depth > 0 => depth -= 1,
                Event::LoopEnd { start }
                    if first_of(&self.events[start..index]) == Some(Event::Signal) =>
                {
                    return true;
                }
                Event::LoopEnd { .. } => {}
            }
        }
        false
    }
}
