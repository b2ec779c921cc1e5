//! Accesses whose lanes lie a few elements apart. All that lies between the first and the last moves
//! as whole vectors, under masks that leave the gaps alone, and permutations sort out the fields.

use super::Widener;
use super::values::Wide;
use warpsmith_ir::{Access, Alu, InstData, LaneOp, Op, Shuffle, Type, Value, Values};
use warpsmith_opt::address::{advance, moved};

/// One vector's worth of the memory.
struct Piece {
    address: Value,
    /// For each element, the lane whose record holds it, and its place in that.
    lane: Value,
    field: Value,
    /// The elements that the access touches.
    mask: Value,
}

impl Widener<'_> {
    pub(super) fn load_interleaved(&mut self, access: Access, data: &InstData, step: i64) {
        let ty = self.source.ty(data.results[0]);
        let types = vec![ty.with_lanes(self.lanes); data.results.len()];
        let mask = self.lanes_where(data.args[1], true);
        let (is_worth_it, active) = self.worth_interleaving(data, step, mask);
        let label = self.b.begin_if(is_worth_it, &types);
        let (load, pieces) =
            (Op::Load(Access { align: 1, ..access }), self.pieces(data, step, active));
        let loaded = |piece: &Piece| self.b.value(load, &[piece.address, piece.mask], types[0]);
        let loaded: Values = pieces.iter().map(loaded).collect();
        let mut fields = self.deinterleave(&loaded);
        fields.truncate(types.len());
        self.b.break_to(label, &fields);
        self.b.begin_else();
        if active == mask {
            self.b.mark_cold();
        }
        let fields = self.load_fields(access, data, mask);
        self.b.break_to(label, &fields);
        for (&result, field) in data.results.iter().zip(self.b.end()) {
            self.wide[result] = Wide::vector(field);
        }
    }

    /// As many vectors again, each with every so many elements of these. To take them apart in halves
    /// shares work between the fields.
    fn deinterleave(&mut self, vectors: &[Value]) -> Values {
        let count = vectors.len();
        if count > 2 && count.is_multiple_of(2) {
            let pairs: Vec<_> = vectors.chunks(2).map(|pair| self.deinterleave(pair)).collect();
            let [evens, odds] =
                [0, 1].map(|side| Values::from_iter(pairs.iter().map(|it| it[side])));
            let [evens, odds] = [evens, odds].map(|half| self.deinterleave(&half));
            return evens.into_iter().zip(odds).flat_map(<[_; 2]>::from).collect();
        }
        let field = |first: usize| {
            let starts = self.ramp(Type::I32, count as i64);
            let selector = self.b.alu_with(Alu::Add, starts, first as u64);
            let operands = [&[selector], vectors].concat();
            self.b.value(Op::Lanes(LaneOp::Permute), &operands, self.b.ty(vectors[0]))
        };
        (0..count).map(field).collect()
    }

    pub(super) fn store_interleaved(&mut self, access: Access, data: &InstData, step: i64) {
        let mask = self.lanes_where(data.args[1], true);
        let (is_worth_it, active) = self.worth_interleaving(data, step, mask);
        self.b.begin_if(is_worth_it, &[]);
        let fields: Values = moved(data).iter().map(|&value| self.vector(value)).collect();
        for piece in self.pieces(data, step, active) {
            let field = self.b.alu_with(Alu::MinU, piece.field, fields.len() as u64 - 1);
            let first = self.b.alu_with(Alu::Mul, field, self.lanes.into());
            let operands = [&[self.b.add(first, piece.lane)], &fields[..]].concat();
            let mixed = self.b.value(Op::Lanes(LaneOp::Permute), &operands, self.b.ty(fields[0]));
            let store = Op::Store(Access { align: 1, ..access });
            self.b.emit(store, &[piece.address, piece.mask, mixed], &[]);
        }
        self.b.begin_else();
        if active == mask {
            self.b.mark_cold();
        }
        match fields.len() {
            1 => self.store_scattered(access, data, mask),
            _ => self.store_by_lane(access, data, mask),
        }
        self.b.end();
    }

    /// Whether to move whole vectors, and the lanes that are then on. Where they would be mostly gaps,
    /// that takes a full gang: a few lanes go quicker one by one.
    fn worth_interleaving(&mut self, data: &InstData, step: i64, mask: Value) -> (Value, Value) {
        if step <= 2 * moved(data).len() as i64 {
            let always = self.b.bool(true);
            return (self.and_guard(data.args[0], always), mask);
        }
        (self.is_full_and_even(data.args[0], mask), self.every_lane(true))
    }

    fn pieces(&mut self, data: &InstData, step: i64, active: Value) -> Vec<Piece> {
        let (base, lanes) = (self.base_address(data.args[0]), i64::from(self.lanes));
        let (fields, bytes) = (moved(data).len() as u64, self.source.ty(moved(data)[0]).bytes());
        let is_full = self.b.bits(active) == Some(1);
        let piece = |index: i64| {
            let element = self.ramp(Type::I32, 1);
            let element = self.b.alu_with(Alu::Add, element, (index * lanes) as u64);
            let lane = self.b.alu_with(Alu::DivU, element, step as u64);
            let field = self.b.alu_with(Alu::RemU, element, step as u64);
            // To read a gap does no harm, but past the last record the memory may end.
            let mut mask = match is_full && !data.results.is_empty() {
                true => self.b.alu_with(Alu::LtU, element, (step * (lanes - 1)) as u64 + fields),
                false => self.b.alu_with(Alu::LtU, field, fields),
            };
            if !is_full {
                let shuffle = Op::Lanes(LaneOp::Shuffle(Shuffle::Index));
                let is_active = self.b.value(shuffle, &[active, lane], self.b.ty(active));
                mask = self.b.and(mask, is_active);
            }
            let address = advance(&mut self.b, base, index * lanes * i64::from(bytes));
            Piece { address, lane, field, mask }
        };
        (0..step).map(piece).collect()
    }
}
