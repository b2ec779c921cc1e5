//! Folds a warp onto a narrower subgroup. Copy `c` of invocation `i` is lane `c * subgroup + i`.

use super::plan::Team;
use super::{Collectives, start_like, walk_together};
use crate::lower::Workgroup;
use warpsmith_ir::{
    Alu, Axis, Builder, Entity, Kernel, Label, Op, Shuffle, Slot, Special, Type, Value, Values,
    WarpOp,
};
use warpsmith_lower::formulas::source_lane;

/// Makes the kernel one whose warps are as wide as the subgroup, if they are wider. Tells whether
/// it did, and then the result uses locals.
pub fn fold_warps(kernel: &mut Kernel, workgroup: Workgroup) -> bool {
    let Workgroup::Subgroups { width, copies: copies @ 2.., .. } = workgroup else { return false };
    let source = &kernel.body;
    let mut b = start_like(source, copies as usize);
    let (invocation, lane) = (b.special(Special::ThreadIdx(Axis::X)), b.special(Special::LaneId));
    let subgroup = b.alu_with(Alu::ShrU, invocation, width.ilog2().into());
    let warp_start = b.alu_with(Alu::Mul, subgroup, kernel.warp_width.into());
    let warp = Warp { width, copies, slots: source.slots.len(), lane, warp_start };
    kernel.body = walk_together(source, b, warp);
    kernel.warp_width = width;
    kernel.block = kernel.block.map(|[threads, ..]| [threads / copies, 1, 1]);
    true
}

struct Warp {
    /// Of the subgroup.
    width: u32,
    copies: u32,
    /// How many slots a copy has.
    slots: usize,
    /// The invocation's place in its subgroup.
    lane: Value,
    /// The number of the warp's first thread.
    warp_start: Value,
}

fn combined(b: &mut Builder, alu: Alu, values: &[Value]) -> Value {
    values[1..].iter().fold(values[0], |all, &next| b.alu(alu, &[all, next]))
}

fn across(b: &mut Builder, op: WarpOp, args: &[Value]) -> Value {
    let ty = if op == WarpOp::Ballot { Type::I32 } else { b.ty(args[0]) };
    b.value(Op::Warp(op), args, ty)
}

fn any(b: &mut Builder, conditions: &[Value]) -> Value {
    let own = combined(b, Alu::Or, conditions);
    across(b, WarpOp::Any, &[own])
}

impl Warp {
    fn lane_of(&self, b: &mut Builder, copy: usize) -> Value {
        b.alu_with(Alu::Add, self.lane, copy as u64 * u64::from(self.width))
    }

    /// The one of `values`, which has one for each copy, that belongs to the copy that holds `lane`.
    fn pick(&self, b: &mut Builder, lane: Value, values: &[Value]) -> Value {
        (1..).zip(&values[1..]).fold(values[0], |below, (copy, &value)| {
            let is_below = b.alu_with(Alu::LtU, lane, copy * u64::from(self.width));
            b.select(is_below, below, value)
        })
    }

    fn shuffle(
        &self,
        b: &mut Builder,
        mode: Shuffle,
        values: &[Value],
        selectors: &[Value],
    ) -> Values {
        let (lanes, op) = (self.width * self.copies, WarpOp::Shuffle(Shuffle::Index));
        if let (Shuffle::Xor, Some(bits)) = (mode, b.bits(selectors[0])) {
            let (partner, within) = (bits as u32 % lanes / self.width, bits as u32 % self.width);
            let selector = b.i32(within);
            let each = (0..self.copies).map(|copy| match values[(copy ^ partner) as usize] {
                value if within == 0 => value,
                value => across(b, WarpOp::Shuffle(mode), &[value, selector]),
            });
            return each.collect();
        }
        // With a constant distance, ranges rule out all but two copies, and those shuffles go.
        let each = selectors.iter().enumerate().map(|(copy, &selector)| {
            let lane = self.lane_of(b, copy);
            let source = source_lane(b, mode, lane, selector, lanes);
            let offered: Values = values.iter().map(|&it| across(b, op, &[it, source])).collect();
            self.pick(b, source, &offered)
        });
        each.collect()
    }

    fn broadcast(&self, b: &mut Builder, values: &[Value], selector: Value) -> Value {
        let source = b.alu_with(Alu::And, selector, (self.width * self.copies - 1).into());
        let offered = self.pick(b, source, values);
        across(b, WarpOp::Shuffle(Shuffle::Index), &[offered, source])
    }
}

impl Collectives for Warp {
    const TEAM: Team = Team::Warp;

    fn copies(&self) -> usize {
        self.copies as usize
    }

    fn leave_if_idle(&mut self, b: &mut Builder, active: &[Value], label: Label, _: bool) {
        let is_busy = any(b, active);
        let is_idle = b.not(is_busy);
        b.when(is_idle, |b| b.break_to(label, &[]));
    }

    fn may_be_busy(&mut self, b: &mut Builder, active: &[Value]) -> Value {
        any(b, active)
    }

    fn run(
        &mut self,
        b: &mut Builder,
        op: Op,
        active: &[Value],
        args: &[Values],
        is_uniform: bool,
    ) -> Values {
        let operand = |index: usize| args.iter().map(|args| args[index]).collect::<Values>();
        // Each copy's operand, with one that changes nothing in place of an inactive lane's.
        let masked = |b: &mut Builder, alu: Alu| -> Values {
            let ty = b.ty(args[0][0]);
            let identity = b.constant(ty, alu.identity(ty).unwrap_or(0));
            active.iter().zip(operand(0)).map(|(&on, it)| b.select(on, it, identity)).collect()
        };
        let reduce = |b: &mut Builder, op, alu| {
            let operands = masked(b, alu);
            let own = combined(b, alu, &operands);
            across(b, op, &[own])
        };
        let result = match op {
            Op::Warp(op @ WarpOp::Any) => reduce(b, op, Alu::Or),
            Op::Warp(op @ WarpOp::All) => reduce(b, op, Alu::And),
            Op::Warp(op @ WarpOp::Reduce(alu)) => reduce(b, op, alu),
            Op::Warp(op @ WarpOp::Ballot) => {
                let parts = (0..).zip(masked(b, Alu::Or)).map(|(copy, holds)| {
                    let bits = across(b, op, &[holds]);
                    b.alu_with(Alu::Shl, bits, copy * u64::from(self.width))
                });
                let parts: Values = parts.collect();
                combined(b, Alu::Or, &parts)
            }
            Op::Warp(WarpOp::Shuffle(_)) if is_uniform => {
                self.broadcast(b, &operand(0), args[0][1])
            }
            Op::Warp(WarpOp::Shuffle(mode)) => {
                return self.shuffle(b, mode, &operand(0), &operand(1));
            }
            _ => {
                // The rest of the block does not come to a barrier that this warp idles through.
                let is_harmless = op == Op::Warp(WarpOp::Barrier);
                let is_due = if is_harmless { b.bool(true) } else { any(b, active) };
                b.when(is_due, |b| _ = b.emit(op, &args[0], &[]));
                return Values::new();
            }
        };
        Values::from_slice(&[result])
    }

    fn own_value(&mut self, b: &mut Builder, op: Op, copy: usize) -> Option<Value> {
        match op {
            Op::Special(Special::LaneId) => Some(self.lane_of(b, copy)),
            Op::Special(Special::ThreadIdx(_)) => {
                let lane = self.lane_of(b, copy);
                Some(b.add(self.warp_start, lane))
            }
            Op::SlotAddress(slot) => {
                let own = Slot::new(copy * self.slots + slot.index());
                Some(b.value(Op::SlotAddress(own), &[], Type::I32))
            }
            _ => None,
        }
    }
}
