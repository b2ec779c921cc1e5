//! Unrolls short loops whose number of turns is a constant, and those that ask for it.

use super::copy::{Copier, Own};
use crate::analysis::{Guard, Incoming};
use crate::edit;
use rustc_hash::FxHashMap;
use warpsmith_ir::limits::MAX_INSTRUCTIONS;
use warpsmith_ir::{Builder, Function, Inst, Label, Op, Region, RegionData, Space, Value, Values};

/// How many instructions an unrolled loop may have.
const BUDGET: usize = 320;
/// The same for a loop that may index a private array, which can then live in registers.
const ARRAY_BUDGET: usize = 4096;
const MAX_TURNS: usize = 64;

/// Says whether it unrolled any. A loop around one that it unrolls waits for the next run.
pub fn unroll_loops(function: &mut Function) -> bool {
    let incoming = Incoming::of(function);
    let mut room = (MAX_INSTRUCTIONS / 8).saturating_sub(function.size(function.body));
    edit(function, |b| unroll_in(b, &incoming, b.body, &mut room))
}

fn unroll_in(b: &mut Builder, incoming: &Incoming, region: Region, room: &mut usize) -> bool {
    let mut any = false;
    for index in 0..b[region].insts.len() {
        let inst = b[region].insts[index];
        let op = b[inst].op;
        let mut inside = false;
        for &inner in op.regions() {
            inside |= unroll_in(b, incoming, inner, room);
        }
        any |= inside;
        if let Op::Loop(body) = op
            && !inside
            && incoming.continues_only_at_end(b, inst)
        {
            let size = b.size(body);
            let budget = if indexes_array(b, body) { ARRAY_BUDGET } else { BUDGET };
            let turns = b[body].unroll.map_or(MAX_TURNS.min(budget / size), usize::from);
            if let Some(passes) = count_passes(b, inst, body, turns.min(*room / size) + 1) {
                *room = room.saturating_sub(passes * size);
                unroll(b, inst, body, passes);
                any = true;
            }
        }
    }
    any
}

/// Copies the bodies of the loops that ask for it and are left. Each copy keeps its tests.
pub fn repeat_loop_bodies(function: &mut Function) {
    let mut loops = Vec::new();
    function.walk(function.body, &mut |label, inst| {
        if let Op::Loop(body) = inst.op {
            loops.extend(function[body].unroll.map(|copies| (label, body, usize::from(copies))));
        }
    });
    if loops.is_empty() {
        return;
    }
    let incoming = Incoming::of(function);
    loops.retain(|&(label, ..)| incoming.continues_only_at_end(function, label));
    let mut room = (MAX_INSTRUCTIONS / 8).saturating_sub(function.size(function.body));
    edit(function, |b| {
        for (label, body, copies) in loops.into_iter().rev() {
            let (size, original) = (b.size(body), Body::of(b, body));
            let added = copies.saturating_sub(1).min(room / size);
            room -= added * size;
            b[body].insts.pop();
            b.within(body, |b| {
                let values = original.repeat(b, added, original.next.clone());
                b.continue_to(label, &values);
            });
        }
    });
}

fn indexes_array(function: &Function, body: Region) -> bool {
    let in_slot = |address| {
        let mut pending = vec![address];
        (0..16).any(|_| {
            let source = pending.pop().and_then(|value| function.source(value));
            source.is_some_and(|inst| {
                if let Op::Alu(warpsmith_ir::Alu::Add) | Op::FromGeneric(_) = inst.op {
                    pending.extend_from_slice(&inst.args);
                }
                inst.op == Op::ToGeneric(Space::Private)
            })
        })
    };
    function.any(body, &mut |inst| match inst.op.access().map(|access| access.space) {
        Some(Space::Private) => true,
        Some(Space::Generic) => in_slot(inst.args[0]),
        _ => false,
    })
}

/// Runs the loop on its constants, and counts how often the body starts before a guard must leave it.
fn count_passes(function: &Function, label: Label, body: Region, most: usize) -> Option<usize> {
    let mut known = FxHashMap::<Value, u64>::default();
    let mut args = &function[label].args;
    let guards: FxHashMap<Inst, Guard> = function[body]
        .insts
        .iter()
        .filter_map(|&inst| Some((inst, Guard::of(function, inst)?)))
        .collect();
    for pass in 1..=most {
        let bits =
            |known: &FxHashMap<_, _>, value| function.bits(value).or(known.get(&value).copied());
        let params = function[body].params.iter().zip(args);
        known = params.filter_map(|(&param, &arg)| Some((param, bits(&known, arg)?))).collect();
        if known.is_empty() {
            return None;
        }
        for &inst in &function[body].insts {
            let data = &function[inst];
            if let Op::Alu(alu) = data.op {
                let operand =
                    |index: usize| data.args.get(index).map_or(Some(0), |&arg| bits(&known, arg));
                if let (Some(a), Some(b), Some(c)) = (operand(0), operand(1), operand(2)) {
                    let (from, to) = (function.ty(data.args[0]), function.ty(data.results[0]));
                    known.insert(data.results[0], alu.evaluate(from, to, [a, b, c]));
                }
            } else if let Some(guard) = guards.get(&inst)
                && bits(&known, guard.condition) == Some(guard.leaves_when.into())
            {
                return Some(pass);
            }
        }
        args = &function.terminator(body).args;
    }
    None
}

/// Turns the loop into a block of copies, so that its breaks keep their label.
fn unroll(b: &mut Builder, label: Label, body: Region, passes: usize) {
    let (original, values) = (Body::of(b, body), std::mem::take(&mut b[label].args));
    let unrolled = b.new_region();
    b[label].op = Op::Block(unrolled);
    b.within(unrolled, |b| {
        original.repeat(b, passes, values);
        b.emit(Op::Unreachable, &[], &[]);
    });
}

/// A loop's body without its last jump, which passes `next`.
struct Body {
    params: Values,
    insts: Vec<Inst>,
    next: Values,
}

impl Body {
    fn of(function: &Function, body: Region) -> Self {
        let RegionData { params, mut insts, .. } = function[body].clone();
        insts.pop();
        Self { params, insts, next: function.terminator(body).args.clone() }
    }

    /// Appends copies, of which the first starts from `values`, and gives what the last passes on.
    fn repeat(&self, b: &mut Builder, copies: usize, values: Values) -> Values {
        (0..copies).fold(values, |values, _| {
            let mut copier = Copier::default();
            copier.bind(&self.params, &values);
            copier.copy(b, &mut Own, &self.insts);
            copier.values(b, &Own, &self.next)
        })
    }
}
