//! Loads and stores: once for the warp, as one contiguous vector, as a gather, or lane by lane.

use super::Widener;
use super::values::Wide;
use crate::pattern::Pattern;
use warpsmith_ir::{Access, Alu, InstData, LaneOp, Op, Shuffle, Type, Value};
use warpsmith_opt::address::{advance, moved};

/// No system protects memory in smaller pieces.
const PAGE_BYTES: u64 = 4096;
/// A scatter of up to this many lanes, all on, is written out and needs no loop.
const MAX_UNROLLED_LANES: u8 = 16;

impl Widener<'_> {
    pub(super) fn pattern(&self, access: &InstData) -> Pattern {
        Pattern::of(self.source, &self.divergence, access, self.unit)
    }

    /// A load or a store.
    pub(super) fn access(&mut self, access: Access, data: &InstData) {
        let is_load = !data.results.is_empty();
        let is_uniform = |values: &[Value]| values.iter().all(|&it| self.divergence.is_uniform(it));
        if is_uniform(&data.args) && is_uniform(&data.results) {
            return self.once(data);
        }
        if let Pattern::Interleaved(step) = self.pattern(data) {
            return match is_load {
                true => self.load_interleaved(access, data, step),
                false => self.store_interleaved(access, data, step),
            };
        }
        match (is_load, moved(data).len()) {
            (true, 1) => self.wide[data.results[0]] = Wide::vector(self.load(access, data)),
            (false, 1) => self.store(access, data),
            (true, _) => self.load_record(access, data),
            (false, _) => self.store_record(access, data),
        }
    }

    /// `fits`, and that the lanes of an address are as even as they are likely to be.
    pub(super) fn and_guard(&mut self, address: Value, fits: Value) -> Value {
        self.wide[address].guard.map_or(fits, |guard| self.b.and(fits, guard))
    }

    pub(super) fn is_full_and_even(&mut self, address: Value, mask: Value) -> Value {
        let is_full = self.all(mask);
        self.and_guard(address, is_full)
    }

    fn is_maskable(&self, element: Type, mask: Value) -> bool {
        element.bits() >= self.unit.narrowest_bits || self.b.bits(mask) == Some(1)
    }

    /// Whether these bytes, of which any lane of the mask reads some, are sure to lie in its page.
    pub(super) fn is_readable(&mut self, base: Value, bytes: u32, mask: Value) -> Value {
        let (is_busy, within) = (self.any(mask), self.b.alu_with(Alu::And, base, PAGE_BYTES - 1));
        let fits = self.b.alu_with(Alu::LeU, within, PAGE_BYTES - u64::from(bytes));
        self.b.and(is_busy, fits)
    }

    fn mask_for(&mut self, element: Type, mask: Value) -> Value {
        if element.bits() >= self.unit.narrowest_bits { mask } else { self.every_lane(true) }
    }

    /// Where a contiguous or reversed access starts in memory.
    fn lowest_address(&mut self, address: Value, pattern: Pattern, element: Type) -> Value {
        let first = self.base_address(address);
        let before = if pattern == Pattern::Reversed { i64::from(self.lanes) - 1 } else { 0 };
        advance(&mut self.b, first, -before * i64::from(element.bytes()))
    }

    /// From the lanes' order to memory's, or back.
    fn in_order(&mut self, vector: Value, pattern: Pattern) -> Value {
        if pattern != Pattern::Reversed || self.b.bits(vector).is_some() {
            return vector;
        }
        let last = self.b.constant(Type::I32.with_lanes(self.lanes), u64::from(self.lanes) - 1);
        let ty = self.b.ty(vector);
        self.b.value(Op::Lanes(LaneOp::Shuffle(Shuffle::Xor)), &[vector, last], ty)
    }

    fn load(&mut self, access: Access, data: &InstData) -> Value {
        let (address, predicate) = (data.args[0], data.args[1]);
        let ty = self.source.ty(data.results[0]);
        let mask = self.lanes_where(predicate, true);
        let pattern = self.pattern(data);
        let is_plain = self.source.bits(predicate) == Some(1);
        let read = if self.may_read_past && is_plain { self.every_lane(true) } else { mask };
        let fits = match pattern {
            Pattern::Same if is_plain => self.b.bool(true),
            Pattern::Same => self.any(mask),
            Pattern::Strided(_) => self.all(mask),
            Pattern::Contiguous | Pattern::Reversed if self.is_maskable(ty, read) => {
                self.b.bool(true)
            }
            Pattern::Contiguous | Pattern::Reversed => {
                let lowest = self.lowest_address(address, pattern, ty);
                self.is_readable(lowest, ty.bytes() * u32::from(self.lanes), read)
            }
            _ if let Some(places) = self.compaction(address, ty) => {
                return self.load_compacted(access, data, mask, places);
            }
            _ if self.rises_slowly(address, ty) => {
                return self.load_stretched(access, address, mask, ty);
            }
            _ => return self.load_scattered(access, address, 0, mask, ty),
        };
        let is_even = self.and_guard(address, fits);
        if self.b.bits(is_even) == Some(1) {
            return self.load_evenly(access, data, read);
        }
        let label = self.b.begin_if(is_even, &[ty.with_lanes(self.lanes)]);
        let whole = self.load_evenly(access, data, read);
        self.b.break_to(label, &[whole]);
        self.b.begin_else();
        if !matches!(pattern, Pattern::Strided(_)) || self.b.bits(fits) == Some(1) {
            self.b.mark_cold();
        }
        let gathered = self.load_scattered(access, address, 0, mask, ty);
        self.b.break_to(label, &[gathered]);
        self.b.end()[0]
    }

    /// A load that is known to have its pattern. It may touch the lanes of `read`.
    fn load_evenly(&mut self, access: Access, data: &InstData, read: Value) -> Value {
        let (address, predicate) = (data.args[0], data.args[1]);
        let ty = self.source.ty(data.results[0]);
        let wide_ty = ty.with_lanes(self.lanes);
        // An aligned element does not make an aligned vector.
        let unaligned = Access { align: 1, ..access };
        let loaded = match self.pattern(data) {
            Pattern::Strided(step) => return self.load_strided(unaligned, address, step, wide_ty),
            Pattern::Same => {
                let place = self.scalar(address);
                let one = self.b.load(ty, access, place);
                self.splat(one)
            }
            pattern => {
                let mask = self.mask_for(ty, read);
                let args =
                    [self.lowest_address(address, pattern, ty), self.in_order(mask, pattern)];
                let whole = self.b.value(Op::Load(unaligned), &args, wide_ty);
                let whole = self.in_order(whole, pattern);
                if self.is_maskable(ty, read) {
                    return whole;
                }
                whole
            }
        };
        self.zero_unless(predicate, loaded)
    }

    pub(super) fn atomic(&mut self, data: &InstData) -> Value {
        let (predicate, ty) = (data.args[1], self.source.ty(data.results[0]));
        let (mask, mut inputs) = (self.lanes_where(predicate, true), data.args.clone());
        inputs.remove(1);
        let old = self.for_each_lane(mask, &inputs, Some(ty), |b, inputs| {
            let always = b.bool(true);
            Some(b.value(data.op, &[&[inputs[0], always], &inputs[1..]].concat(), ty))
        });
        self.zero_unless(predicate, old.expect("a type was given"))
    }

    pub(super) fn zero_unless(&mut self, predicate: Value, vector: Value) -> Value {
        let (predicate, ty) = (self.vector(predicate), self.b.ty(vector));
        let zero = self.b.constant(ty, 0);
        self.b.select(predicate, vector, zero)
    }

    pub(super) fn store_by_lane(&mut self, access: Access, data: &InstData, mask: Value) {
        let inputs = [&data.args[..1], moved(data)].concat();
        self.for_each_lane(mask, &inputs, None, |b, args| {
            for (&value, index) in args[1..].iter().zip(0..) {
                let offset = index * i64::from(b.ty(value).bytes());
                let address = advance(b, args[0], offset);
                b.store(access, address, value);
            }
            None
        });
    }

    pub(super) fn store_scattered(&mut self, access: Access, data: &InstData, mask: Value) {
        let (address, value) = (data.args[0], data.args[2]);
        let is_word = self.source.ty(value).bits() >= 32;
        if self.unit.scatters && is_word && self.pattern(data) != Pattern::Same {
            return self.scatter(access, address, mask, value);
        }
        if self.lanes > MAX_UNROLLED_LANES {
            return self.store_by_lane(access, data, mask);
        }
        let is_full = self.all(mask);
        self.b.begin_if(is_full, &[]);
        self.store_each_lane(access, address, value);
        self.b.begin_else();
        self.store_by_lane(access, data, mask);
        self.b.end();
    }

    fn store(&mut self, access: Access, data: &InstData) {
        let (address, predicate, value) = (data.args[0], data.args[1], data.args[2]);
        let (mask, ty) = (self.lanes_where(predicate, true), self.source.ty(value));
        let pattern = self.pattern(data);
        if !matches!(pattern, Pattern::Contiguous | Pattern::Reversed) {
            return match self.compaction(address, ty) {
                Some(compaction) => self.store_compacted(access, data, mask, compaction),
                None => self.store_scattered(access, data, mask),
            };
        }
        let fits = if self.is_maskable(ty, mask) { self.b.bool(true) } else { self.all(mask) };
        let is_even = self.and_guard(address, fits);
        self.b.begin_if(is_even, &[]);
        let lowest = self.lowest_address(address, pattern, ty);
        let (written, vector) = (self.mask_for(ty, mask), self.vector(value));
        let args = [lowest, self.in_order(written, pattern), self.in_order(vector, pattern)];
        self.b.emit(Op::Store(Access { align: 1, ..access }), &args, &[]);
        if self.b.bits(is_even) != Some(1) {
            self.b.begin_else();
            self.b.mark_cold();
            self.store_by_lane(access, data, mask);
        }
        self.b.end();
    }
}
