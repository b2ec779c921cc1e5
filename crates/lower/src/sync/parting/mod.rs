//! Lets the lanes of a warp wait for each other anywhere, on a device whose lanes run in step.
//!
//! The kernel stays as it is, and as quick, for as long as no lane needs one that is elsewhere. A lane that
//! does *parks*: it saves its values and leaves. The rest then park too, or end. All go on in a second copy
//! of the kernel, in which each has its own program counter.

mod machine;
mod need;
mod plan;

use super::pairing::{could_cross, could_cross_at, missing_lanes};
use crate::turns::{now_and_then, start_each_turn};
use machine::Machine;
use need::Need;
use plan::{Pc, Plan, is_barrier, is_meeting};
use warpsmith_ir::limits::MAX_INSTRUCTIONS;
use warpsmith_ir::{
    Alu, Builder, Diagnostic, Function, Inst, InstData, Kernel, Label, MessageData, Op, Region,
    Value, WarpOp,
};
use warpsmith_opt::analysis::{Incoming, reads_atomic};
use warpsmith_opt::{edit, expose_addresses, has};

const DEADLOCK: &str =
    "lanes of one warp wait for each other at different operations, so none can go on";
const HANG: &str = "a wait never ended, though all the lanes of its warp could run";
/// A wait is for another warp as a rule, so lanes part only after this many turns of it.
const PATIENCE: u64 = 1 << 12;

/// Says whether lanes can now meet wherever they need to.
pub fn part_lanes(kernel: &mut Kernel) -> Result<bool, Diagnostic> {
    let is_members = |inst: &InstData| matches!(inst.op, Op::Warp(WarpOp::Members(_)));
    let barriers_cross = |function: &Function| {
        could_cross_at(function, &|inst| {
            is_barrier(function[inst].op) || matches!(function[inst].op, Op::Call(_))
        })
    };
    let may_pair = has(kernel, is_members) && kernel.functions().any(could_cross)
        || has(kernel, |inst| is_barrier(inst.op)) && kernel.functions().any(barriers_cross);
    let may_poll = has(kernel, reads_atomic) && has(kernel, |inst| matches!(inst.op, Op::Loop(_)));
    if !may_pair && !may_poll {
        return Ok(true);
    }
    // Most kernels that get this far need nothing, and should stay just as they are.
    let mut flat = kernel.clone();
    expose_addresses(&mut flat)?;
    if flat.callees.values().any(|callee| callee.has(is_members)) {
        return Ok(false);
    }
    let Need { pairs, waits } = Need::of(&flat);
    if !pairs && waits.is_empty() {
        return Ok(true);
    }
    let plan = Plan::of(&flat.body, &waits);
    let mut stops = Vec::new();
    Stops {
        function: &flat.body,
        plan: &plan,
        waits: &waits,
        scope: Vec::new(),
        found: &mut stops,
    }
    .region(flat.body.body);
    let saves: usize = stops.iter().map(|stop| stop.live.len()).sum();
    if 3 * (flat.body.insts.len() + saves) > MAX_INSTRUCTIONS {
        return Ok(false);
    }
    let messages = [DEADLOCK, HANG].map(|text| flat.messages.push(MessageData::text(text)));
    edit(&mut flat.body, |b| {
        let machine = Machine::new(b, &plan);
        let incoming = Incoming::of(b);
        let body = b.body;
        let original = std::mem::take(&mut b[body].insts);
        let parked = b.begin_block(&[]);
        original.iter().for_each(|&inst| b.append(inst));
        b.end();
        b.span = stops.first().map_or(b.span, |stop| b[stop.inst].span);
        machine.run(b, messages);
        b.emit(Op::Unreachable, &[], &[]);
        for stop in stops.iter().rev() {
            stop.add(b, &machine, &incoming, parked);
        }
    });
    *kernel = flat;
    Ok(true)
}

/// A place in the first copy at which lanes may park.
struct Stop {
    region: Region,
    inst: Inst,
    pc: Pc,
    live: Vec<Value>,
}

struct Stops<'a> {
    function: &'a Function,
    plan: &'a Plan,
    waits: &'a [Label],
    /// The kept values that are visible.
    scope: Vec<Value>,
    found: &'a mut Vec<Stop>,
}

impl Stops<'_> {
    fn region(&mut self, region: Region) {
        let (function, outer) = (self.function, self.scope.len());
        self.show(&function[region].params);
        for &inst in &function[region].insts {
            let data = &function[inst];
            if is_meeting(data.op) {
                self.stop(region, inst, &[]);
            } else if self.waits.contains(&inst) {
                self.stop(region, inst, &function[data.op.regions()[0]].params);
            }
            if self.plan.is_open[inst] {
                data.op.regions().iter().for_each(|&inner| self.region(inner));
            }
            self.show(&data.results);
        }
        self.scope.truncate(outer);
    }

    fn show(&mut self, values: &[Value]) {
        self.scope.extend(values.iter().filter(|&&value| self.plan.kept[value].is_some()));
    }

    fn stop(&mut self, region: Region, inst: Inst, params: &[Value]) {
        let pc = self.plan.entry[inst].expect("the plan cuts there");
        let is_needed = |value: &Value| self.plan.kept[*value].is_some_and(|(_, last)| last >= pc);
        let live = self.scope.iter().chain(params).copied().filter(is_needed).collect();
        self.found.push(Stop { region, inst, pc, live });
    }
}

impl Stop {
    fn add(&self, b: &mut Builder, machine: &Machine, incoming: &Incoming, parked: Label) {
        let park_if_short = |b: &mut Builder, members| {
            let missing = missing_lanes(b, members);
            let is_short = b.alu_with(Alu::Ne, missing, 0);
            b.when(is_short, |b| {
                b.mark_cold();
                machine.keep(b, &self.live, &self.live);
                let pc = b.i32(self.pc);
                b.set(machine.pc, pc);
                b.break_to(parked, &[]);
            });
        };
        let all = b.i32(u32::MAX);
        let members = match b[self.inst].op {
            Op::Loop(body) => {
                let wait = |b: &mut Builder, turn| {
                    now_and_then(b, turn, PATIENCE, |b| park_if_short(b, all))
                };
                return start_each_turn(b, self.inst, incoming.continues(body), wait);
            }
            Op::Warp(WarpOp::Members(_)) => b[self.inst].args[0],
            _ => all,
        };
        // The function's own region has become that of the block.
        let region = if self.region == b.body { b[parked].op.regions()[0] } else { self.region };
        let place = b[region].insts.iter().position(|&other| other == self.inst);
        let rest = b[region].insts.split_off(place.expect("it was found in this region"));
        b.span = b[self.inst].span;
        b.within(region, |b| park_if_short(b, members));
        b[region].insts.extend(rest);
    }
}
