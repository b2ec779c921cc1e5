//! Accesses to several fields of a record in each lane. Each lane's record moves as one short
//! vector, and a register's worth of those is transposed.

use super::Widener;
use super::values::Wide;
use crate::pattern::Pattern;
use crate::records::RECORD_BYTES;
use warpsmith_ir::{Access, Alu, InstData, LaneOp, Op, Shuffle, Type, Value, Values};
use warpsmith_opt::address::{advance, moved};

/// Where each lane's record is.
#[derive(Clone, Copy)]
enum Places {
    Even {
        first: Value,
        stride: i64,
    },
    /// `base + index * scale`, with the indexes in the frame at `indexes`.
    Indexed {
        base: Value,
        indexes: Value,
        index: Type,
        scale: u64,
    },
}

impl Widener<'_> {
    pub(super) fn load_record(&mut self, access: Access, data: &InstData) {
        let (address, predicate) = (data.args[0], data.args[1]);
        let ty = self.source.ty(data.results[0]);
        let types = vec![ty.with_lanes(self.lanes); data.results.len()];
        let mask = self.lanes_where(predicate, true);
        let pattern = self.pattern(data);
        let is_whole = match pattern {
            Pattern::Records(_) | Pattern::Pixels => self.is_full_and_even(address, mask),
            _ => self.any(mask),
        };
        let label = self.b.begin_if(is_whole, &types);
        let fields = match pattern {
            Pattern::Pixels => self.load_pixels(access, address),
            Pattern::Records(stride) => {
                let first = self.base_address(address);
                self.load_transposed(access, Places::Even { first, stride }, ty, types.len())
            }
            _ => {
                let places = self.places_within(address, mask);
                let fields = self.load_transposed(access, places, ty, types.len());
                fields.into_iter().map(|field| self.zero_unless(predicate, field)).collect()
            }
        };
        self.b.break_to(label, &fields);
        self.b.begin_else();
        self.b.mark_cold();
        let fields = match pattern {
            Pattern::Records(_) | Pattern::Pixels => self.load_fields(access, data, mask),
            _ => types.iter().map(|&ty| self.b.constant(ty, 0)).collect(),
        };
        self.b.break_to(label, &fields);
        for (&result, field) in data.results.iter().zip(self.b.end()) {
            self.wide[result] = Wide::vector(field);
        }
    }

    pub(super) fn store_record(&mut self, access: Access, data: &InstData) {
        let (address, values) = (data.args[0], moved(data));
        let mask = self.lanes_where(data.args[1], true);
        let pattern = self.pattern(data);
        let is_whole = match pattern {
            Pattern::Records(_) | Pattern::Pixels => self.is_full_and_even(address, mask),
            _ => self.all(mask),
        };
        self.b.begin_if(is_whole, &[]);
        let fields: Values = values.iter().map(|&value| self.vector(value)).collect();
        match pattern {
            Pattern::Pixels => self.store_pixels(access, address, &fields),
            Pattern::Records(stride) => {
                let first = self.base_address(address);
                self.store_transposed(access, Places::Even { first, stride }, &fields);
            }
            _ => {
                let everyone = self.every_lane(true);
                let places = self.places_within(address, everyone);
                self.store_transposed(access, places, &fields);
            }
        }
        self.b.begin_else();
        self.store_by_lane(access, data, mask);
        self.b.end();
    }

    /// The lanes outside the mask, which is not empty, get the place of one that is inside.
    fn places_within(&mut self, address: Value, mask: Value) -> Places {
        let indexed = self.indexed(address);
        let (indexes, index) = (self.slot(0), self.b.ty(indexed.index).element());
        self.spill(indexes, indexed.index);
        if self.b.bits(mask) != Some(1) {
            let bits = self.b.value(Op::Lanes(LaneOp::MaskBits), &[mask], Type::I32);
            let lane = self.b.alu(Alu::TrailingZeros, &[bits]);
            let valid = self.spilled_lane(indexes, index, lane);
            let valid = self.splat(valid);
            let all_valid = self.b.select(mask, indexed.index, valid);
            self.spill(indexes, all_valid);
        }
        Places::Indexed { base: indexed.base, indexes, index, scale: indexed.scale }
    }

    fn place_of_lane(&mut self, places: Places, lane: u8) -> Value {
        match places {
            Places::Even { first, stride } => {
                advance(&mut self.b, first, stride.wrapping_mul(lane.into()))
            }
            Places::Indexed { base, indexes, index, scale } => {
                let lane = self.b.i32(lane.into());
                let index = self.spilled_lane(indexes, index, lane);
                let index = self.b.resize(index, Type::I64, true);
                let offset = self.b.alu_with(Alu::Mul, index, scale);
                self.b.add(base, offset)
            }
        }
    }

    /// A record of three words moves quicker as four, if the next lane's record follows it at once.
    fn record_type(&self, places: Places, lane: u8, field: Type, count: usize) -> Type {
        let bytes = i64::from(field.bytes()) * count as i64;
        let is_followed = matches!(places, Places::Even { stride, .. } if stride == bytes)
            && lane + 1 < self.lanes;
        field.with_lanes(if is_followed {
            (RECORD_BYTES / field.bytes()) as u8
        } else {
            count as u8
        })
    }

    /// The type of one register of a field.
    fn part_type(&self, field: Type) -> Type {
        field.with_lanes((self.unit.vector_bytes / field.bytes()) as u8)
    }

    fn load_transposed(
        &mut self,
        access: Access,
        places: Places,
        ty: Type,
        count: usize,
    ) -> Values {
        let part = self.part_type(ty);
        let mut fields = vec![Values::new(); count];
        for first in (0..self.lanes).step_by(part.lanes.into()) {
            let mut records = Values::new();
            for lane in first..first + part.lanes {
                let address = self.place_of_lane(places, lane);
                let record = self.record_type(places, lane, ty, count);
                records.push(self.b.load(record, access, address));
            }
            let parts =
                self.b.results_of(Op::Lanes(LaneOp::Transpose), &records, &vec![part; count]);
            fields.iter_mut().zip(parts).for_each(|(field, part)| field.push(part));
        }
        let whole = ty.with_lanes(self.lanes);
        fields.iter().map(|parts| self.b.value(Op::Lanes(LaneOp::Join), parts, whole)).collect()
    }

    /// Lanes go in order, so that each covers whatever the last wrote past its own record.
    fn store_transposed(&mut self, access: Access, places: Places, fields: &[Value]) {
        let ty = self.b.ty(fields[0]).element();
        let part = self.part_type(ty);
        for index in 0..self.lanes / part.lanes {
            let take =
                |&field: &Value| self.b.value(Op::Lanes(LaneOp::Part(index)), &[field], part);
            let parts: Values = fields.iter().map(take).collect();
            let lanes = index * part.lanes..(index + 1) * part.lanes;
            let record_type = |lane| self.record_type(places, lane, ty, fields.len());
            let types: Vec<_> = lanes.clone().map(record_type).collect();
            let records = self.b.results_of(Op::Lanes(LaneOp::Transpose), &parts, &types);
            for (lane, record) in lanes.zip(records) {
                let address = self.place_of_lane(places, lane);
                self.b.store(access, address, record);
            }
        }
    }

    /// The lanes of a vector of words that a gang's pixels of three bytes fill.
    fn words_of_pixels(&mut self) -> Value {
        let lane = self.ramp(Type::I32, 1);
        self.b.alu_with(Alu::LtU, lane, u64::from(self.lanes) * 3 / 4)
    }

    /// The word that starts at byte `start` of a row of items, each `size` bytes of a lane of `items`.
    fn word_from(&mut self, items: Value, size: u64, start: Value) -> Value {
        let ty = self.b.ty(items);
        let item = self.b.alu_with(Alu::DivU, start, size);
        let next = self.b.alu_with(Alu::Add, item, 1);
        let [low, high] = [item, next].map(|lane| {
            let lane = self.b.alu_with(Alu::MinU, lane, u64::from(self.lanes) - 1);
            self.b.value(Op::Lanes(LaneOp::Shuffle(Shuffle::Index)), &[items, lane], ty)
        });
        let skipped = self.b.alu_with(Alu::RemU, start, size);
        let skipped = self.b.alu_with(Alu::Shl, skipped, 3);
        let low = self.b.alu(Alu::ShrU, &[low, skipped]);
        // In two steps, since a shift by the whole width is unspecified.
        let all_but_a_byte = self.b.like(skipped, 8 * (size - 1));
        let gap = self.b.sub(all_but_a_byte, skipped);
        let high = self.b.alu(Alu::Shl, &[high, gap]);
        let high = self.b.alu_with(Alu::Shl, high, 8);
        self.b.or(low, high)
    }

    fn load_pixels(&mut self, access: Access, address: Value) -> Values {
        let args = [self.base_address(address), self.words_of_pixels()];
        let words = self.b.value(Op::Load(access), &args, Type::I32.with_lanes(self.lanes));
        let starts = self.ramp(Type::I32, 3);
        let pixels = self.word_from(words, 4, starts);
        let channel = |index: u64| {
            let lowered = self.b.alu_with(Alu::ShrU, pixels, 8 * index);
            self.b.resize(lowered, Type::I8, false)
        };
        (0..3).map(channel).collect()
    }

    fn store_pixels(&mut self, access: Access, address: Value, channels: &[Value]) {
        let mut pixels = self.b.constant(Type::I32.with_lanes(self.lanes), 0);
        for (&channel, index) in channels.iter().zip(0..) {
            let wide = self.b.resize(channel, Type::I32, false);
            let placed = self.b.alu_with(Alu::Shl, wide, 8 * index);
            pixels = self.b.or(pixels, placed);
        }
        let starts = self.ramp(Type::I32, 4);
        let words = self.word_from(pixels, 3, starts);
        let args = [self.base_address(address), self.words_of_pixels(), words];
        self.b.emit(Op::Store(access), &args, &[]);
    }
}
