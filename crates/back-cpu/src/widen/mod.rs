//! Turns the program of one thread into that of a whole warp, with a lane for each thread.
//!
//! The result has only uniform control flow, and a mask stands for the lanes that are active. A
//! value that is the same in every lane stays a scalar, and so does the base of one that grows
//! evenly from lane to lane, so that neighbouring lanes make one vector access.
//!
//! Invariant: an instruction that is not pure runs only while some lane is active.

mod calls;
mod compaction;
mod conditions;
mod control;
mod gather;
mod guesses;
mod interleaved;
mod linear;
mod memory;
mod records;
mod values;
mod warp;

use crate::VectorUnit;
use control::Flow;
use linear::Steady;
use values::Wide;
use warpsmith_ir::{
    Alu, Builder, Callee, Function, Inst, InstData, Kernel, Op, SideTable, Slot, Special, Table,
    Type, Value, Values,
};
use warpsmith_opt::analysis::{Divergence, Shape, Signatures};

/// Widens each function to `kernel.warp_width` lanes. The result uses locals, so tidy it afterwards.
/// A callee gets its caller's mask as a last parameter.
///
/// A function has no locals, returns only with every lane that entered it, and accesses memory
/// by 64-bit addresses. With `may_read_past`, a vector or a small table may be read whole
/// if any lane reads a part of it.
pub fn widen(kernel: &mut Kernel, unit: &VectorUnit, may_read_past: bool) {
    let signatures = Signatures::of(kernel);
    let widened = |source: &Function, callee| {
        let divergence = Divergence::with_signatures(source, kernel, callee, &signatures);
        let lanes = kernel.warp_width as u8;
        let mut b = Builder::default();
        let mut widener = Widener {
            flow: Flow::new(source, &divergence),
            steady: Steady::of(source, &divergence),
            source,
            signatures: &signatures,
            callee,
            divergence,
            unit,
            may_read_past,
            lanes,
            mask: b.constant(Type::BOOL.with_lanes(lanes), 1),
            wide: SideTable::beside(&source.values),
            slots: Vec::new(),
            b,
        };
        widener.enter();
        widener.run(&source[source.body].insts);
        widener.b.finish()
    };
    let body = widened(&kernel.body, None);
    let mut callees = Table::default();
    for (callee, function) in kernel.callees.iter() {
        callees.push(widened(function, Some(callee)));
    }
    (kernel.body, kernel.callees) = (body, callees);
}

struct Widener<'a> {
    source: &'a Function,
    divergence: Divergence,
    steady: Steady,
    signatures: &'a Signatures,
    /// Which function the source is, unless it is the body.
    callee: Option<Callee>,
    unit: &'a VectorUnit,
    may_read_past: bool,
    lanes: u8,
    b: Builder,
    /// The lanes that are active here.
    mask: Value,
    /// What stands for each value of the source, in the copy of its region that is being made.
    wide: SideTable<Value, Wide>,
    flow: Flow,
    /// Room to take vectors apart. Nothing stays there, so every use starts again from the first.
    slots: Vec<Slot>,
}

impl Widener<'_> {
    /// Widens instructions up to the end of their region.
    fn run(&mut self, mut insts: &[Inst]) {
        let source = self.source;
        while let Some(&inst) = insts.first() {
            let data = &source[inst];
            self.b.span = data.span;
            let mut taken = 1;
            match data.op {
                Op::Check(..) => {
                    taken = insts
                        .iter()
                        .take_while(|&&inst| matches!(source[inst].op, Op::Check(..)))
                        .count();
                    self.checks(&insts[..taken]);
                }
                Op::If(_) if self.try_full_path_after_guard(insts) => return,
                Op::Block(_) | Op::If(_) | Op::Loop(_) => self.construct(inst),
                Op::Break(_) | Op::Continue(_) => self.jump(data),
                _ => self.instruction(data),
            }
            insts = &insts[taken..];
        }
    }

    fn instruction(&mut self, data: &InstData) {
        let wide = match data.op {
            Op::Special(Special::LaneId) => Wide::scalar(self.b.i32(0)),
            Op::Alu(alu) => self.arithmetic(alu, data),
            Op::Math(_) if !self.divergence.is_uniform(data.results[0]) => {
                let (argument, ty) = (self.vector(data.args[0]), self.source.ty(data.args[0]));
                Wide::vector(self.b.value(data.op, &[argument], ty.with_lanes(self.lanes)))
            }
            Op::Load(access) | Op::Store(access) => return self.access(access, data),
            Op::Atomic(..) => Wide::vector(self.atomic(data)),
            Op::Warp(op) => return self.warp(op, data),
            Op::Call(callee) => return self.call(callee, data),
            Op::Return if let Some(callee) = self.callee => return self.leave(callee, data),
            _ => return self.once(data),
        };
        self.wide[data.results[0]] = wide;
    }

    /// Copies an instruction whose operands are uniform.
    fn once(&mut self, data: &InstData) {
        let args = self.scalars(&data.args);
        let copy = self.b.emit(data.op, &args, &self.source.types(&data.results));
        for (&result, &copy) in data.results.iter().zip(&self.b[copy].results) {
            self.wide[result] = Wide::scalar(copy);
        }
    }

    fn arithmetic(&mut self, alu: Alu, data: &InstData) -> Wide {
        match self.divergence.shape(data.results[0]) {
            Shape::Uniform | Shape::Affine { .. } => Wide::scalar(self.base_of(alu, data)),
            Shape::LikelyAffine { .. } => self.guessed(alu, data),
            Shape::Varying if !self.has_vector_form(alu, data) => {
                Wide::vector(self.in_each_lane(data))
            }
            Shape::Varying if self.is_worth_deferring(alu, data) => self.deferred(alu, data),
            Shape::Varying => Wide::vector(self.on_vectors(alu, data)),
        }
    }

    fn has_vector_form(&self, alu: Alu, data: &InstData) -> bool {
        self.unit.runs_on_vectors(self.source, alu, data)
    }

    /// Tests a run of checks at once. Only if one may fail does each lane go through them in turn.
    fn checks(&mut self, checks: &[Inst]) {
        let source = self.source;
        let operands: Values =
            checks.iter().flat_map(|&check| source[check].args.iter().copied()).collect();
        if operands.iter().all(|&operand| self.divergence.is_uniform(operand)) {
            return checks.iter().for_each(|&check| self.once(&source[check]));
        }
        let all_pass = self.surely_all(checks.iter().map(|&check| source[check].args[0]));
        self.b.begin_if(all_pass, &[]);
        self.b.begin_else();
        self.b.mark_cold();
        // That test also fails for lanes that are off, and for indexes that are only uneven.
        let mut failing = self.every_lane(false);
        for &check in checks {
            let lanes = self.lanes_where(source[check].args[0], false);
            failing = self.b.or(failing, lanes);
        }
        self.for_each_lane(failing, &operands, None, |b, mut operands| {
            for &check in checks {
                let (own, rest) = operands.split_at(source[check].args.len());
                b.span = source[check].span;
                b.emit(source[check].op, own, &[]);
                operands = rest;
            }
            None
        });
        self.b.end();
    }

    /// Runs an instruction with one result in each active lane, in order.
    fn in_each_lane(&mut self, data: &InstData) -> Value {
        let ty = self.source.ty(data.results[0]);
        let vector = self.for_each_lane(self.mask, &data.args, Some(ty), |b, args| {
            Some(b.value(data.op, args, ty))
        });
        vector.expect("a type was given")
    }
}
