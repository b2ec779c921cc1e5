//! Accesses that pack a gang's values together: each lane's place is the count of the lanes before it
//! in a ballot. If the ballot is of just the lanes that take part, they need only the front of a vector.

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
        let [base, start, rank] = self.split_element_address(address, element)?;
        let [counted] = self.source.operands_of(Alu::CountOnes, rank)?;
        let [a, b] = self.source.operands_of(Alu::And, counted)?;
        let (ballot, before) = if self.divergence.is_uniform(a) { (a, b) } else { (b, a) };
        let is_rank = self.divergence.is_uniform(ballot)
            && (0..self.lanes.into())
                .all(|lane| self.in_lane_alone(before, lane, DEPTH) == Some((1 << lane) - 1));
        is_rank.then(|| Compaction { base, start, ballot: self.scalar(ballot) })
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

    /// Whether the lanes of the mask are those of the ballot, and if so their first address and the
    /// lanes of a vector from there that they fill.
    fn front(&mut self, places: &Compaction, element: Type, mask: Value) -> (Value, [Value; 2]) {
        let bits = self.b.value(Op::Lanes(LaneOp::MaskBits), &[mask], Type::I32);
        let is_of_these = self.b.alu(Alu::Eq, &[bits, places.ballot]);
        // No lane's index may wrap, or depend on its sign.
        let is_plain =
            self.b.alu_with(Alu::LeU, places.start, i32::MAX as u64 - u64::from(self.lanes));
        let start = self.b.resize(places.start, Type::I64, false);
        let offset = self.b.alu_with(Alu::Mul, start, element.bytes().into());
        let count = self.b.alu(Alu::CountOnes, &[bits]);
        let (lane, count) = (self.ramp(Type::I32, 1), self.splat(count));
        let front = [self.b.add(places.base, offset), self.b.alu(Alu::LtU, &[lane, count])];
        (self.b.and(is_of_these, is_plain), front)
    }

    pub(super) fn load_compacted(
        &mut self,
        access: Access,
        data: &InstData,
        mask: Value,
        places: Compaction,
    ) -> Value {
        let ty = self.source.ty(data.results[0]).with_lanes(self.lanes);
        let (is_packed, front) = self.front(&places, ty, mask);
        let label = self.b.begin_if(is_packed, &[ty]);
        let packed = self.b.value(Op::Load(Access { align: 1, ..access }), &front, ty);
        let spread = self.move_lanes(LaneOp::Expand, mask, packed);
        let spread = self.zero_unless(data.args[1], spread);
        self.b.break_to(label, &[spread]);
        self.b.begin_else();
        let gathered = self.load_scattered(access, data.args[0], 0, mask, ty.element());
        self.b.break_to(label, &[gathered]);
        self.b.end()[0]
    }

    pub(super) fn store_compacted(
        &mut self,
        access: Access,
        data: &InstData,
        mask: Value,
        places: Compaction,
    ) {
        let (is_packed, [first, front]) = self.front(&places, self.source.ty(data.args[2]), mask);
        self.b.begin_if(is_packed, &[]);
        let vector = self.vector(data.args[2]);
        let packed = self.move_lanes(LaneOp::Compress, mask, vector);
        self.b.emit(Op::Store(Access { align: 1, ..access }), &[first, front, packed], &[]);
        self.b.begin_else();
        self.store_scattered(access, data, mask);
        self.b.end();
    }

    /// Elements of other widths follow their lanes' numbers.
    fn move_lanes(&mut self, op: LaneOp, mask: Value, vector: Value) -> Value {
        let ty = self.b.ty(vector);
        if ty.bits() == 32 {
            return self.b.value(Op::Lanes(op), &[mask, vector], ty);
        }
        let lanes = self.ramp(Type::I32, 1);
        let order = self.b.value(Op::Lanes(op), &[mask, lanes], self.b.ty(lanes));
        self.b.value(Op::Lanes(LaneOp::Permute), &[order, vector], ty)
    }
}
