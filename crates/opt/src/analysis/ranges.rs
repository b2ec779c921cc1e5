//! The range of each integer, from the launch's limits and from the branches and checks before it.

use super::{Guard, Incoming, Induction, Range};
use warpsmith_ir::limits::{
    MAX_BLOCK, MAX_BLOCK_THREADS, MAX_BUFFER_BYTES, MAX_CLUSTER_BLOCKS, MAX_GRID,
};
use warpsmith_ir::{
    Alu, Def, Function, Inst, Kernel, LaneOp, Op, ParamKind, Region, SideTable, Special, Value,
};

/// How far into `a && b && ...` an assumption reaches.
const ASSUMPTION_DEPTH: u32 = 12;

pub struct Ranges {
    known: SideTable<Value, Option<Range>>,
    /// What assumptions have overwritten.
    undo: Vec<(Value, Option<Range>)>,
}

impl Ranges {
    /// What holds of each value of one of a kernel's functions, in the threads that compute it.
    pub fn of(function: &Function, kernel: &Kernel) -> Self {
        let mut ranges = Self::of_params(kernel, function);
        ranges.visit(function, kernel, &Incoming::of(function), function.body);
        ranges
    }

    /// The start of a walk. `body` is apart from `kernel` so that a pass can change it on the way.
    pub(crate) fn of_params(kernel: &Kernel, body: &Function) -> Self {
        let mut known = SideTable::beside(&body.values);
        for (param, &value) in kernel.params_of(body).iter().zip(body.params()) {
            known[value] = match param.kind {
                ParamKind::Buffer { align, .. } | ParamKind::Bytes { align, .. } => {
                    Some(Range::full(body.ty(value)).aligned(align.trailing_zeros()))
                }
                ParamKind::Length => Some(Range::between(0, MAX_BUFFER_BYTES)),
                _ => None,
            };
        }
        Self { known, undo: Vec::new() }
    }

    #[inline]
    pub fn get(&self, function: &Function, value: Value) -> Range {
        match function.values[value] {
            (_, Def::Const(bits)) => Range::exactly(bits),
            (ty, _) => self.known[value].unwrap_or(Range::full(ty)),
        }
    }

    pub(crate) fn set(&mut self, value: Value, range: Range) {
        self.known[value] = Some(range);
    }

    fn visit(&mut self, function: &Function, kernel: &Kernel, incoming: &Incoming, region: Region) {
        let mark = self.mark();
        for &inst in &function[region].insts {
            let data = &function[inst];
            match data.op {
                Op::Check(..) => self.assume(function, data.args[0], true),
                Op::If(arms) => {
                    for (arm, holds) in arms.into_iter().zip([true, false]) {
                        let mark = self.mark();
                        self.assume(function, data.args[0], holds);
                        self.visit(function, kernel, incoming, arm);
                        self.forget(mark);
                    }
                    if let Some(guard) = Guard::of(function, inst) {
                        self.assume(function, guard.condition, !guard.leaves_when);
                    }
                }
                Op::Block(body) => self.visit(function, kernel, incoming, body),
                Op::Loop(body) => {
                    self.enter_loop(function, incoming, inst, |value| value);
                    self.visit(function, kernel, incoming, body);
                }
                op => {
                    if let [result] = *data.results {
                        self.set(result, self.of_result(kernel, function, op, &data.args, result));
                    }
                }
            }
        }
        self.forget(mark);
    }

    /// The range of the only result of an instruction.
    pub(crate) fn of_result(
        &self,
        kernel: &Kernel,
        function: &Function,
        op: Op,
        args: &[Value],
        result: Value,
    ) -> Range {
        let ty = function.ty(result);
        let aligned = |align: u32| Range::full(ty).aligned(align.trailing_zeros());
        let arg = |index: usize| self.get(function, args[index.min(args.len() - 1)]);
        match op {
            _ if ty.is_float() => Range::full(ty),
            Op::Alu(alu) => Range::of(alu, function.ty(args[0]), ty, [arg(0), arg(1), arg(2)]),
            Op::Special(special) => of_special(kernel, special),
            Op::SlotAddress(slot) => aligned(function.slots[slot].align),
            Op::SymbolAddress(symbol) => aligned(kernel.symbols[symbol].align),
            Op::Lanes(LaneOp::Splat) => arg(0),
            Op::Lanes(LaneOp::Ramp { stride: stride @ 0..0x100_0000 }) if ty.bits() >= 32 => {
                Range::between(0, stride as u64 * u64::from(ty.lanes - 1))
            }
            _ => Range::full(ty),
        }
    }

    /// Bounds a loop's counters. `current` gives the value that now stands for one in the body.
    pub(crate) fn enter_loop(
        &mut self,
        function: &Function,
        incoming: &Incoming,
        label: Inst,
        current: impl Fn(Value) -> Value,
    ) {
        let body = function[label].op.regions()[0];
        for (&param, &initial) in function[body].params.iter().zip(&function[label].args) {
            let Some(Induction { step, test }) = Induction::of(function, incoming, body, param)
            else {
                continue;
            };
            // The body has not been visited, so a step or a bound from there has the full range.
            let (ty, first) = (function.ty(param), self.get(function, initial));
            let step = self.get(function, current(step));
            let bounded = test.and_then(|(alu, bound)| {
                let top = match alu {
                    Alu::LtU | Alu::LeU => ty.mask(),
                    Alu::LtS | Alu::LeS => ty.mask() >> 1,
                    _ => return None,
                };
                let strict = matches!(alu, Alu::LtU | Alu::LtS);
                let bound = self.get(function, current(bound)).high.min(top);
                let passing = Range::between(0, bound.saturating_sub(strict.into()));
                let last =
                    passing.aligned(first.zeros.min(step.zeros)).high.checked_add(step.high)?;
                (last.max(first.high) <= top)
                    .then(|| Range::between(first.low, last.max(first.high)))
            });
            self.set(
                param,
                bounded.unwrap_or(Range::full(ty)).aligned(first.zeros.min(step.zeros)),
            );
        }
    }

    pub(crate) fn mark(&self) -> usize {
        self.undo.len()
    }

    /// Drops the assumptions made since `mark`.
    pub(crate) fn forget(&mut self, mark: usize) {
        for (value, range) in self.undo.drain(mark..).rev() {
            self.known[value] = range;
        }
    }

    pub(crate) fn assume(&mut self, function: &Function, condition: Value, holds: bool) {
        self.assume_each(function, condition, holds, ASSUMPTION_DEPTH, &mut |_, _, _| {});
    }

    /// Assumes a condition, and tells `learn` each integer comparison that then holds.
    pub(crate) fn assume_and_tell(
        &mut self,
        function: &Function,
        condition: Value,
        holds: bool,
        learn: &mut impl FnMut(Alu, Value, Value),
    ) {
        self.assume_each(function, condition, holds, ASSUMPTION_DEPTH, learn);
    }

    fn assume_each(
        &mut self,
        function: &Function,
        condition: Value,
        holds: bool,
        depth: u32,
        learn: &mut impl FnMut(Alu, Value, Value),
    ) {
        if depth == 0 || self.get(function, condition).constant().is_some() {
            return;
        }
        self.narrow(function, condition, holds.into(), holds.into());
        let Some((alu, &[left, right])) = function.as_alu(condition) else { return };
        match (alu, holds) {
            (Alu::And, true) | (Alu::Or, false) => {
                self.assume_each(function, left, holds, depth - 1, learn);
                self.assume_each(function, right, holds, depth - 1, learn);
            }
            (Alu::Xor, _) if function.bits(right) == Some(1) => {
                self.assume_each(function, left, !holds, depth - 1, learn);
            }
            _ => {
                let Some(negated) = alu.negated().filter(|_| function.ty(left).is_int()) else {
                    return;
                };
                let (alu, left, right) =
                    if holds { (alu, left, right) } else { (negated, right, left) };
                self.compare(function, alu, left, right);
                learn(alu, left, right);
            }
        }
    }

    fn compare(&mut self, function: &Function, alu: Alu, left: Value, right: Value) {
        let (a, b) = (self.get(function, left), self.get(function, right));
        let ty = function.ty(left);
        // What is at least a non-negative number is non-negative too.
        let top = if alu.unsigned().is_some() { ty.mask() >> 1 } else { ty.mask() };
        match alu {
            Alu::Eq => {
                self.narrow(function, left, b.low, b.high);
                self.narrow(function, right, a.low, a.high);
            }
            Alu::Ne => {
                for (value, other) in [(left, b), (right, a)] {
                    if other.constant() == Some(0) {
                        self.narrow(function, value, 1, top);
                    }
                }
            }
            _ if a.high <= top => {
                let gap = matches!(alu, Alu::LtU | Alu::LtS).into();
                self.narrow(function, left, 0, b.high.min(top).saturating_sub(gap));
                self.narrow(function, right, a.low.saturating_add(gap), top);
            }
            _ => {}
        }
    }

    fn narrow(&mut self, function: &Function, value: Value, low: u64, high: u64) {
        if matches!(function.def(value), Def::Result(_) | Def::Param(_)) {
            self.undo.push((value, self.known[value]));
            self.set(value, self.get(function, value).clamped(low, high));
        }
    }
}

fn of_special(kernel: &Kernel, special: Special) -> Range {
    let threads = kernel.max_threads.unwrap_or(MAX_BLOCK_THREADS).max(1);
    let block_dim = |axis: usize| match kernel.block {
        Some(block) => Range::exactly(block[axis].into()),
        None => Range::between(1, MAX_BLOCK[axis].min(threads).into()),
    };
    match special {
        Special::ThreadIdx(axis) => {
            Range::between(0, block_dim(axis as usize).high.saturating_sub(1))
        }
        Special::BlockDim(axis) => block_dim(axis as usize),
        Special::BlockIdx(axis) => Range::between(0, u64::from(MAX_GRID[axis as usize]) - 1),
        Special::GridDim(axis) => Range::between(1, MAX_GRID[axis as usize].into()),
        Special::LaneId => Range::between(0, u64::from(kernel.warp_width) - 1),
        Special::DynamicSharedBytes => Range::between(0, i32::MAX as u64),
        Special::ClusterDim(axis) => match kernel.cluster {
            Some(cluster) => Range::exactly(cluster[axis as usize].into()),
            None => Range::between(1, MAX_CLUSTER_BLOCKS.into()),
        },
        Special::HasClusters => Range::between(kernel.cluster.is_some().into(), 1),
        Special::GridWorkspace { .. } => Range::between(0, u32::MAX.into()),
    }
}
