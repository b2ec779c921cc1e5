//! Loads and stores: once for the warp, as one contiguous vector, as a gather, or lane by lane.

use super::Widener;
use super::values::Wide;
use warpsmith_ir::{Access, Alu, InstData, Op, Type, Value};

/// No system protects memory in smaller pieces.
const PAGE_BYTES: u64 = 4096;
/// A scatter of up to this many lanes, all on, is written out and needs no loop.
const MAX_UNROLLED_LANES: u8 = 16;

impl Widener<'_> {
    /// Whether this is a load or a store in which each lane's value follows that of the lane before.
    pub(super) fn is_contiguous(&self, data: &InstData) -> bool {
        let value = match data.op {
            Op::Load(_) => data.results[0],
            Op::Store(_) => data.args[2],
            _ => return false,
        };
        self.divergence.shape(data.args[0]).stride() == Some(self.source.ty(value).bytes().into())
    }

    /// `fits`, and that the lanes of a contiguous access are as close as they are likely to be.
    fn and_guard(&mut self, address: Value, fits: Value) -> Value {
        self.wide[address].guard.map_or(fits, |guard| self.b.and(fits, guard))
    }

    fn is_maskable(&self, element: Type, mask: Value) -> bool {
        element.bits() >= self.unit.least_masked_bits || self.b.bits(mask) == Some(1)
    }

    /// Whether a whole vector lies in a page that an active lane reads.
    fn is_readable(&mut self, base: Value, element: Type, mask: Value) -> Value {
        let (is_busy, within) = (self.any(mask), self.b.alu_with(Alu::And, base, PAGE_BYTES - 1));
        let last_start = PAGE_BYTES - u64::from(element.bytes()) * u64::from(self.lanes);
        let fits = self.b.alu_with(Alu::LeU, within, last_start);
        self.b.and(is_busy, fits)
    }

    fn mask_for(&mut self, element: Type, mask: Value) -> Value {
        if element.bits() >= self.unit.least_masked_bits { mask } else { self.every_lane(true) }
    }

    pub(super) fn load(&mut self, access: Access, data: &InstData) -> Wide {
        let (address, predicate, ty) =
            (data.args[0], data.args[1], self.source.ty(data.results[0]));
        if self.divergence.is_uniform(data.results[0]) {
            let args = self.scalars(&data.args);
            return Wide::scalar(self.b.value(data.op, &args, ty));
        }
        let (mask, wide_ty) = (self.lanes_where(predicate, true), ty.with_lanes(self.lanes));
        if !self.is_contiguous(data) {
            return Wide::vector(self.load_scattered(access, data, mask));
        }
        let reads_all = self.may_read_past && self.source.bits(predicate) == Some(1);
        let read = if reads_all { self.every_lane(true) } else { mask };
        let (base, is_maskable) = (self.base_address(address), self.is_maskable(ty, read));
        let fits = if is_maskable { self.b.bool(true) } else { self.is_readable(base, ty, read) };
        let fits = self.and_guard(address, fits);
        let label = self.b.begin_if(fits, &[wide_ty]);
        let args = [base, self.mask_for(ty, read)];
        // An aligned element does not make an aligned vector.
        let mut whole = self.b.value(Op::Load(Access { align: 1, ..access }), &args, wide_ty);
        if !is_maskable {
            whole = self.zero_unless(predicate, whole);
        }
        self.b.break_to(label, &[whole]);
        self.b.begin_else();
        if !is_maskable || self.wide[address].guard.is_some() {
            self.b.mark_cold();
            let pieces = self.load_by_lane(data, mask);
            self.b.break_to(label, &[pieces]);
        }
        self.b.emit(Op::Unreachable, &[], &[]);
        Wide::vector(self.b.end()[0])
    }

    pub(super) fn load_by_lane(&mut self, data: &InstData, mask: Value) -> Value {
        let ty = self.source.ty(data.results[0]);
        let loaded = self.for_each_lane(mask, &data.args[..1], Some(ty), |b, address| {
            let always = b.bool(true);
            Some(b.value(data.op, &[address[0], always], ty))
        });
        self.zero_unless(data.args[1], loaded.expect("a type was given"))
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

    fn zero_unless(&mut self, predicate: Value, vector: Value) -> Value {
        let (predicate, ty) = (self.vector(predicate), self.b.ty(vector));
        let zero = self.b.constant(ty, 0);
        self.b.select(predicate, vector, zero)
    }

    pub(super) fn store(&mut self, access: Access, data: &InstData) {
        let (address, predicate, value) = (data.args[0], data.args[1], data.args[2]);
        if data.args.iter().all(|&arg| self.divergence.is_uniform(arg)) {
            return self.once(data);
        }
        let (mask, ty) = (self.lanes_where(predicate, true), self.source.ty(value));
        let by_lane = |this: &mut Self| {
            this.for_each_lane(mask, &[address, value], None, |b, args| {
                b.store(access, args[0], args[1]);
                None
            });
        };
        if !self.is_contiguous(data) {
            if self.lanes > MAX_UNROLLED_LANES {
                return by_lane(self);
            }
            let is_full = self.all(mask);
            self.b.begin_if(is_full, &[]);
            self.scatter(access, address, value);
            self.b.begin_else();
            by_lane(self);
            self.b.end();
            return;
        }
        let is_maskable = self.is_maskable(ty, mask);
        let fits = if is_maskable { self.b.bool(true) } else { self.all(mask) };
        let fits = self.and_guard(address, fits);
        self.b.begin_if(fits, &[]);
        let args = [self.base_address(address), self.mask_for(ty, mask), self.vector(value)];
        self.b.emit(Op::Store(Access { align: 1, ..access }), &args, &[]);
        if !is_maskable || self.wide[address].guard.is_some() {
            self.b.begin_else();
            self.b.mark_cold();
            by_lane(self);
        }
        self.b.end();
    }
}
