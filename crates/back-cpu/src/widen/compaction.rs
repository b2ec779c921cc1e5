//! Stores that pack a gang's values together: each lane's place is the count of the lanes before it
//! in a ballot. If the ballot is of just the lanes that store, that is one compressed vector.

use super::Widener;
use warpsmith_ir::{Access, Alu, Def, InstData, LaneOp, Op, Special, Type, Value};

/// How many operations may lie between a lane's number and its mask of the lanes before.
const DEPTH: u32 = 4;

/// The parts of an address `base + (start + count_ones(ballot & lanes before)) * size`.
pub(super) struct Compaction {
    base: Value,
    /// The sum has 32 bits.
    start: Value,
    ballot: Value,
}

impl Widener<'_> {
    pub(super) fn compaction(&mut self, address: Value, element: Type) -> Option<Compaction> {
        if !self.unit.compresses {
            return None;
        }
        let is_uniform = |this: &Self, term| this.divergence.is_uniform(term);
        let outer = self.split(address, is_uniform);
        let (Alu::ZeroExtend | Alu::SignExtend, &[index]) = self.source.as_alu(outer.rest)? else {
            return None;
        };
        let inner = self.split(index, is_uniform);
        let [counted] = self.source.operands_of(Alu::CountOnes, inner.rest)?;
        let [a, b] = self.source.operands_of(Alu::And, counted)?;
        let (ballot, before) = if self.divergence.is_uniform(a) { (a, b) } else { (b, a) };
        let is_rank = self.divergence.is_uniform(ballot)
            && self.source.ty(index) == Type::I32
            && (0..self.lanes.into())
                .all(|lane| self.in_lane_alone(before, lane, DEPTH) == Some((1 << lane) - 1));
        let is_dense = outer.scale == element.bytes().into() && inner.scale == 1;
        let (base, start) = (outer.offset, inner.offset);
        (is_rank && is_dense).then(|| Compaction { base, start, ballot: self.scalar(ballot) })
    }

    /// What a value is in one lane, if it follows from the lane's number alone.
    fn in_lane_alone(&self, value: Value, lane: u64, depth: u32) -> Option<u64> {
        if let Def::Const(bits) = self.source.def(value) {
            return Some(bits);
        }
        let data = self.source.source(value)?;
        let alu = match data.op {
            Op::Special(Special::LaneId) => return Some(lane),
            Op::Alu(alu) if depth > 0 => alu,
            _ => return None,
        };
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(&data.args) {
            *operand = self.in_lane_alone(arg, lane, depth - 1)?;
        }
        Some(alu.evaluate(self.source.ty(data.args[0]), self.source.ty(value), operands))
    }

    pub(super) fn store_compacted(
        &mut self,
        access: Access,
        data: &InstData,
        mask: Value,
        places: Compaction,
    ) {
        let bits = self.b.value(Op::Lanes(LaneOp::MaskBits), &[mask], Type::I32);
        let is_of_these = self.b.alu(Alu::Eq, &[bits, places.ballot]);
        // No lane's index may wrap, or depend on its sign.
        let is_plain =
            self.b.alu_with(Alu::LeU, places.start, i32::MAX as u64 - u64::from(self.lanes));
        let is_packed = self.b.and(is_of_these, is_plain);
        let start = self.b.resize(places.start, Type::I64, false);
        let offset = self.b.alu_with(Alu::Mul, start, self.source.ty(data.args[2]).bytes().into());
        let first = self.b.add(places.base, offset);
        self.b.begin_if(is_packed, &[]);
        let packed = self.compressed(mask, data.args[2]);
        let count = self.b.alu(Alu::CountOnes, &[bits]);
        let (lane, count) = (self.ramp(Type::I32, 1), self.splat(count));
        let front = self.b.alu(Alu::LtU, &[lane, count]);
        self.b.emit(Op::Store(Access { align: 1, ..access }), &[first, front, packed], &[]);
        self.b.begin_else();
        self.b.mark_cold();
        self.store_by_lane(access, data, mask);
        self.b.end();
    }

    /// Elements of other widths follow their lanes' numbers.
    fn compressed(&mut self, mask: Value, value: Value) -> Value {
        let vector = self.vector(value);
        let ty = self.b.ty(vector);
        if ty.bits() == 32 {
            return self.b.value(Op::Lanes(LaneOp::Compress), &[mask, vector], ty);
        }
        let lanes = self.ramp(Type::I32, 1);
        let order = self.b.value(Op::Lanes(LaneOp::Compress), &[mask, lanes], self.b.ty(lanes));
        self.b.value(Op::Lanes(LaneOp::Permute), &[order, vector], ty)
    }
}
