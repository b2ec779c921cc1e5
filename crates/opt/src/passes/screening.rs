//! Replaces a run of checks by one cheap test that is enough to show that all pass. Where it fails,
//! a cold region makes every check as it was written, so the same faults are reported.
//!
//! A 64-bit bounds check is about five instructions, which is more than the load that it guards. Of
//! indexes that lie on a line, as those of a stencil do, only the outermost are tested. The cold
//! region takes its checks one at a time, since its registers count against the whole kernel.

use super::checks::MAX_RUN;
use super::drop_dead_code;
use crate::edit;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpsmith_ir::{Alu, Builder, Effect, Function, Inst, Op, Region, Type, Value};

/// How many operations deep an index is taken apart.
const DEPTH: u32 = 6;

pub fn screen_checks(function: &mut Function) {
    if function.has(|inst| matches!(inst.op, Op::Check(..)))
        && edit(function, |b| screen(b, b.body))
    {
        drop_dead_code(function);
    }
}

/// Screens each run of checks under `region`, and tells whether any changed.
fn screen(b: &mut Builder, region: Region) -> bool {
    let (insts, outer) = (std::mem::take(&mut b[region].insts), b.switch_to(region));
    let (mut rest, mut changed) = (&insts[..], false);
    while let Some(&first) = rest.first() {
        let is_check = |&&inst: &&Inst| matches!(b[inst].op, Op::Check(..));
        let length = rest.iter().take(MAX_RUN).take_while(is_check).count().max(1);
        let (run, after) = rest.split_at(length);
        if length > 3 {
            screen_run(b, run);
            changed = true;
        } else {
            run.iter().for_each(|&inst| b.append(inst));
            let op = b[first].op;
            op.regions().iter().for_each(|&inner| changed |= screen(b, inner));
        }
        rest = after;
    }
    b.switch_to(outer);
    changed
}

/// A sum of multiples of values, which wraps. `None` stands for the number 1.
#[derive(Clone, Default)]
struct Sum(SmallVec<[(Option<Value>, u64); 6]>);

impl Sum {
    fn add(&mut self, term: Option<Value>, times: u64) {
        match self.0.iter_mut().find(|known| known.0 == term) {
            Some(known) => known.1 = known.1.wrapping_add(times),
            None => self.0.push((term, times)),
        }
    }

    fn expand(&mut self, function: &Function, value: Value, times: u64, depth: u32) {
        if let Some(bits) = function.bits(value) {
            return self.add(None, bits.wrapping_mul(times));
        }
        let Some((alu, &[left, right])) = function.as_alu(value).filter(|_| depth > 0) else {
            return self.add(Some(value), times);
        };
        let mut expand = |value, factor: u64| {
            self.expand(function, value, times.wrapping_mul(factor), depth - 1)
        };
        match (alu, function.bits(right)) {
            (Alu::Add | Alu::Sub, _) => {
                expand(left, 1);
                expand(right, if alu == Alu::Add { 1 } else { u64::MAX });
            }
            (Alu::Mul, Some(factor)) => expand(left, factor),
            (Alu::Shl, Some(count @ ..32)) => expand(left, 1 << count),
            _ => self.add(Some(value), times),
        }
    }
}

/// A check that `index < length`.
struct Point {
    holds: Value,
    /// Before any extension.
    index: Value,
    length: Value,
    sum: Sum,
}

impl Point {
    fn of(function: &Function, holds: Value) -> Option<Self> {
        let [index, length] = function.operands_of(Alu::LtU, holds)?;
        let index = function.operands_of(Alu::ZeroExtend, index).map_or(index, |[narrow]| narrow);
        let mut sum = Sum::default();
        sum.expand(function, index, 1, DEPTH);
        (function.ty(index).bits() >= 32).then_some(Self { holds, index, length, sum })
    }

    /// The stride and the number of strides, if the way from `origin` is a multiple of one value.
    fn seen_from(&self, origin: &Self, function: &Function) -> Option<(Option<Value>, i32)> {
        let ty = function.ty(self.index);
        if (self.length, ty) != (origin.length, function.ty(origin.index)) {
            return None;
        }
        let mut way = self.sum.clone();
        origin.sum.0.iter().for_each(|&(term, times)| way.add(term, times.wrapping_neg()));
        way.0.retain(|term| term.1 & ty.mask() != 0);
        let [(stride, times)] = way.0[..] else { return None };
        Some((stride, ty.signed(times).try_into().ok()?))
    }
}

/// Points that are a whole number of strides apart, each with that number.
struct Line {
    stride: Option<Value>,
    points: Vec<(i32, usize)>,
}

/// Lines of three points or more, no two of which share any but the point that they were found from.
fn find_lines(function: &Function, points: &[Point]) -> Vec<Line> {
    let (mut lines, mut taken) = (Vec::new(), vec![false; points.len()]);
    for origin in 0..points.len() {
        if taken[origin] {
            continue;
        }
        let mut found: Vec<Line> = Vec::new();
        for other in (origin + 1..points.len()).filter(|&other| !taken[other]) {
            let Some((stride, steps)) = points[other].seen_from(&points[origin], function) else {
                continue;
            };
            match found.iter_mut().find(|line| line.stride == stride) {
                Some(line) => line.points.push((steps, other)),
                None => found.push(Line { stride, points: vec![(0, origin), (steps, other)] }),
            }
        }
        for mut line in found.into_iter().filter(|line| line.points.len() > 2) {
            line.points.iter().for_each(|&(_, point)| taken[point] = true);
            line.points.sort_unstable();
            lines.push(line);
        }
    }
    lines
}

fn screen_run(b: &mut Builder, checks: &[Inst]) {
    let mut conditions: Vec<_> = checks.iter().map(|&check| b[check].args[0]).collect();
    let points: Vec<_> = conditions.iter().filter_map(|&holds| Point::of(b, holds)).collect();
    let lines = find_lines(b, &points);
    let region = b.region();
    let is_pure = |&&inst: &&Inst| b[inst].op.effect() == Effect::Pure;
    let start = b[region].insts.len() - b[region].insts.iter().rev().take_while(is_pure).count();
    let operands = b[region].insts.split_off(start);
    b.span = b[checks[0]].span;
    let on_lines = lines.iter().flat_map(|line| &line.points);
    on_lines.for_each(|&(_, point)| conditions.retain(|&holds| holds != points[point].holds));
    for Line { stride, points: on_line } in &lines {
        // If the way from first to last neither overflows nor wraps, the rest lie between them.
        let [(from, first), (to, last)] = [on_line[0], on_line[on_line.len() - 1]];
        let (first, last) = (&points[first], &points[last]);
        conditions.extend([last.holds, b.alu(Alu::LeU, &[first.index, last.index])]);
        if let Some(stride) = *stride {
            let ty = b.ty(stride);
            let steps = u64::from(to.abs_diff(from));
            let longest = ty.mask() >> steps.next_power_of_two().ilog2();
            let is_word = ty == Type::I64 && b.operands_of::<1>(Alu::ZeroExtend, stride).is_some();
            // stride × steps must not overflow. It cannot if both are under 2³².
            if !is_word {
                conditions.push(b.alu_with(Alu::LeU, stride, longest));
            }
        }
    }
    let all_hold = conditions[1..].iter().fold(conditions[0], |all, &next| b.and(all, next));
    b.begin_if(all_hold, &[]);
    b.begin_else();
    b.mark_cold();
    for &check in checks {
        let (args, mut copies) = (b[check].args.clone(), Vec::new());
        b[check].args = args.iter().map(|&arg| recompute(b, arg, &mut copies)).collect();
        b.append(check);
    }
    b.end();
    restore(b, start, operands);
}

/// Computes a comparison and its index again, so that neither need be kept for the cold region.
fn recompute(b: &mut Builder, value: Value, copies: &mut Vec<(Value, Value)>) -> Value {
    if let Some(&(_, copy)) = copies.iter().find(|known| known.0 == value) {
        return copy;
    }
    let Some((alu @ (Alu::LtU | Alu::ZeroExtend | Alu::Add | Alu::Sub), args)) = b.as_alu(value)
    else {
        return value;
    };
    let (mut args, ty) = (args.to_vec(), b.ty(value));
    if let Alu::LtU | Alu::ZeroExtend = alu {
        args[0] = recompute(b, args[0], copies);
    }
    let copy = b.value(Op::Alu(alu), &args, ty);
    copies.push((value, copy));
    copy
}

/// Puts back the pure instructions that stood at `start`: there if what now follows needs them, and
/// otherwise after it.
fn restore(b: &mut Builder, start: usize, operands: Vec<Inst>) {
    let (region, mut needed) = (b.region(), FxHashSet::<Value>::default());
    for &inst in &b[region].insts[start..] {
        needed.extend(&b[inst].args);
        for &arm in b[inst].op.regions() {
            b.walk(arm, &mut |_, inner| needed.extend(&inner.args));
        }
    }
    let (before, after): (Vec<_>, Vec<_>) = operands.into_iter().rev().partition(|&inst| {
        let is_needed = needed.contains(&b[inst].results[0]);
        if is_needed {
            needed.extend(&b[inst].args);
        }
        is_needed
    });
    b[region].insts.splice(start..start, before.into_iter().rev());
    b[region].insts.extend(after.into_iter().rev());
}
