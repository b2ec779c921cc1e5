//! The forms of a widened value: a scalar, a vector, or one lane at a time.

use super::Widener;
use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Access, Alu, Builder, Def, InstData, LaneOp, Op, Signature, SlotData, Space, Type, Value,
    Values,
};
use warpsmith_opt::analysis::Shape;

/// How many operations may wait to be done where their result is used.
const MAX_DEFERRED: u8 = 24;

/// Indexes and conditions are mostly used in some cheaper way than as vectors: as a base, or in a
/// scalar test. So their vectors are made only where one is needed, which is often a cold path.
#[derive(Clone, Copy, Default)]
pub(super) struct Wide {
    /// A uniform value, or the base of an affine one.
    pub scalar: Option<Value>,
    /// For a value that is only likely to be affine: whether it is.
    pub guard: Option<Value>,
    pub vector: Option<Value>,
    /// How many operations it takes to make the vector, if it has been put off.
    pub deferred: u8,
}

impl Wide {
    pub fn scalar(value: Value) -> Self {
        Self { scalar: Some(value), ..Self::default() }
    }

    pub fn vector(value: Value) -> Self {
        Self { vector: Some(value), ..Self::default() }
    }
}

impl<'a> Widener<'a> {
    /// A uniform value, or the base of an affine one.
    pub(super) fn scalar(&mut self, value: Value) -> Value {
        match self.source.values[value] {
            (ty, Def::Const(bits)) => self.b.constant(ty, bits),
            (ty, Def::Undef) => self.b.undef(ty),
            _ => self.wide[value].scalar.expect("the value is not varying"),
        }
    }

    pub(super) fn scalars(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    pub(super) fn vector(&mut self, value: Value) -> Value {
        if let Some(vector) = self.wide[value].vector {
            return vector;
        }
        if let Some((alu, data)) = self.deferred_source(value) {
            return self.on_vectors(alu, data);
        }
        let base = self.scalar(value);
        self.evenly_from(base, self.divergence.shape(value).stride().unwrap_or(0))
    }

    pub(super) fn evenly_from(&mut self, base: Value, stride: i64) -> Value {
        let splat = self.splat(base);
        if stride == 0 {
            return splat;
        }
        let ramp = self.ramp(self.b.ty(base), stride);
        self.b.add(splat, ramp)
    }

    pub(super) fn splat(&mut self, scalar: Value) -> Value {
        let ty = self.b.ty(scalar).with_lanes(self.lanes);
        match self.b.bits(scalar) {
            Some(bits) => self.b.constant(ty, bits),
            None => self.b.value(Op::Lanes(LaneOp::Splat), &[scalar], ty),
        }
    }

    pub(super) fn ramp(&mut self, ty: Type, stride: i64) -> Value {
        match stride {
            0 => self.b.constant(ty.with_lanes(self.lanes), 0),
            _ => self.b.value(Op::Lanes(LaneOp::Ramp { stride }), &[], ty.with_lanes(self.lanes)),
        }
    }

    pub(super) fn on_vectors(&mut self, alu: Alu, data: &InstData) -> Value {
        let args: Values = data.args.iter().map(|&arg| self.vector(arg)).collect();
        self.b.value(Op::Alu(alu), &args, self.source.ty(data.results[0]).with_lanes(self.lanes))
    }

    pub(super) fn deferred_source(&self, value: Value) -> Option<(Alu, &'a InstData)> {
        if self.wide[value].deferred == 0 {
            return None;
        }
        let data = self.source.source(value)?;
        let Op::Alu(alu) = data.op else { return None };
        Some((alu, data))
    }

    pub(super) fn is_worth_deferring(&self, alu: Alu, data: &InstData) -> bool {
        let ty = self.source.ty(data.results[0]);
        let is_cheap = |wide: Wide| wide.vector.is_none() || wide.scalar.is_some();
        let from_scalars = data.args.iter().all(|&arg| is_cheap(self.wide[arg]));
        match alu.signature() {
            Signature::Extend => ty == Type::I64,
            Signature::IntCompare => from_scalars,
            Signature::Logic => from_scalars && ty.is_bool(),
            _ => {
                from_scalars
                    && ty == Type::I64
                    && matches!(alu, Alu::Add | Alu::Sub | Alu::Mul | Alu::Shl)
            }
        }
    }

    pub(super) fn deferred(&mut self, alu: Alu, data: &InstData) -> Wide {
        let deferred = 1 + data.args.iter().map(|&arg| self.wide[arg].deferred).sum::<u8>();
        if deferred > MAX_DEFERRED {
            return Wide::vector(self.on_vectors(alu, data));
        }
        Wide { deferred, ..Wide::default() }
    }

    /// The scalar for a result that is uniform or affine.
    pub(super) fn base_of(&mut self, mut alu: Alu, data: &InstData) -> Value {
        let (first, result) = (data.args[0], data.results[0]);
        // The first lane may be off, with a base just below zero although no active lane is.
        if alu == Alu::ZeroExtend
            && matches!(self.divergence.shape(result), Shape::Affine { .. })
            && self
                .divergence
                .ranges()
                .get(self.source, first)
                .is_non_negative(self.source.ty(first))
        {
            alu = Alu::SignExtend;
        }
        let args = self.scalars(&data.args);
        self.b.value(Op::Alu(alu), &args, self.source.ty(result))
    }

    /// The lowest lane of a uniform or affine value, and how far the highest lies above it. A signed
    /// value is shifted, so that it compares as an unsigned one.
    pub(super) fn spread(&mut self, value: Value, signed: bool) -> Option<(Value, u64)> {
        let (stride, ty) = (self.divergence.shape(value).stride()?, self.source.ty(value));
        let span = stride.unsigned_abs().checked_mul(u64::from(self.lanes) - 1)?;
        if span >= ty.sign_bit() {
            return None;
        }
        let shift = if signed { ty.sign_bit() } else { 0 };
        let base = self.scalar(value);
        Some((
            self.b.alu_with(Alu::Add, base, shift.wrapping_sub(if stride < 0 { span } else { 0 })),
            span,
        ))
    }

    /// Runs `body` in each lane of `mask`, lowest first, on that lane's `inputs`. If `result` gives a
    /// type, this gives a vector of what `body` returned, which is unspecified in the other lanes.
    pub(super) fn for_each_lane(
        &mut self,
        mask: Value,
        inputs: &[Value],
        result: Option<Type>,
        body: impl FnOnce(&mut Builder, &[Value]) -> Option<Value>,
    ) -> Option<Value> {
        let mut spilled = FxHashMap::default();
        for &input in inputs {
            self.spill_vectors(input, &mut spilled);
        }
        let results = self.slot(spilled.len());
        let bits = self.b.value(Op::Lanes(LaneOp::MaskBits), &[mask], Type::I32);
        let (label, params) = self.b.begin_loop(&[bits], &[]);
        let done = self.b.alu_with(Alu::Eq, params[0], 0);
        self.b.when(done, |b| b.break_to(label, &[]));
        let lane = self.b.alu(Alu::TrailingZeros, &params);
        let inputs: Values =
            inputs.iter().map(|&input| self.in_lane(input, lane, &spilled)).collect();
        if let Some(value) = body(&mut self.b, &inputs) {
            let address = self.element_address(results, self.b.ty(value), lane);
            self.b.store(PRIVATE, address, value);
        }
        let below = self.b.alu_with(Alu::Sub, params[0], 1);
        let rest = self.b.and(params[0], below);
        self.b.continue_to(label, &[rest]);
        self.b.end();
        result.map(|ty| self.b.load(ty.with_lanes(self.lanes), PRIVATE, results))
    }

    /// Stores every lane, as straight code. Floats travel as integers, which are quicker to store.
    pub(super) fn store_each_lane(&mut self, access: Access, address: Value, value: Value) {
        let mut spilled = FxHashMap::default();
        [address, value].into_iter().for_each(|input| self.spill_vectors(input, &mut spilled));
        let ty = self.source.ty(value);
        for lane in 0..self.lanes {
            let lane = self.b.i32(lane.into());
            let element = match spilled.get(&value) {
                Some(&vector) if ty.bits() >= 32 => self.spilled_lane(vector, ty.as_int(), lane),
                _ => self.in_lane(value, lane, &spilled),
            };
            let address = self.in_lane(address, lane, &spilled);
            self.b.store(access, address, element);
        }
    }

    /// One lane of a value, named by a uniform number.
    pub(super) fn extract(&mut self, value: Value, lane: Value) -> Value {
        let ty = self.source.ty(value);
        if let (Some(vector), Some(0), 32..) =
            (self.wide[value].vector, self.b.bits(lane), ty.bits())
        {
            return self.b.value(Op::Lanes(LaneOp::First), &[vector], ty);
        }
        let mut spilled = FxHashMap::default();
        self.spill_vectors(value, &mut spilled);
        self.in_lane(value, lane, &spilled)
    }

    /// Stores the vectors that `value` is made from, and notes their addresses.
    fn spill_vectors(&mut self, value: Value, spilled: &mut FxHashMap<Value, Value>) {
        if let Some((_, data)) = self.deferred_source(value) {
            data.args.iter().for_each(|&arg| self.spill_vectors(arg, spilled));
        } else if let (Some(mut vector), false) =
            (self.wide[value].vector, spilled.contains_key(&value))
        {
            if self.b.ty(vector).bits() < 32 {
                vector = self.b.bitcast(vector, self.b.ty(vector).as_int());
                vector = self.b.resize(vector, Type::I32, false);
            }
            let address = self.slot(spilled.len());
            self.b.store(PRIVATE, address, vector);
            spilled.insert(value, address);
        }
    }

    fn in_lane(&mut self, value: Value, lane: Value, spilled: &FxHashMap<Value, Value>) -> Value {
        let ty = self.source.ty(value);
        if let Some(&vector) = spilled.get(&value) {
            let stored = if ty.bits() < 32 { Type::I32 } else { ty };
            let address = self.element_address(vector, stored, lane);
            let element = self.b.load(if ty.is_bool() { stored } else { ty }, PRIVATE, address);
            return if ty.is_bool() { self.b.alu_with(Alu::Ne, element, 0) } else { element };
        }
        if let Some((alu, data)) = self.deferred_source(value) {
            let args: Values =
                data.args.iter().map(|&arg| self.in_lane(arg, lane, spilled)).collect();
            return self.b.value(Op::Alu(alu), &args, ty);
        }
        let base = self.scalar(value);
        let Shape::Affine { stride, .. } = self.divergence.shape(value) else { return base };
        let lane = self.b.resize(lane, ty, false);
        let offset = self.b.alu_with(Alu::Mul, lane, stride as u64);
        self.b.add(base, offset)
    }

    fn element_address(&mut self, vector: Value, element: Type, lane: Value) -> Value {
        let offset = self.b.alu_with(Alu::Mul, lane, element.bytes().into());
        self.b.add(vector, offset)
    }

    pub(super) fn spill(&mut self, slot: Value, vector: Value) {
        self.b.store(PRIVATE, slot, vector);
    }

    pub(super) fn spilled_lane(&mut self, slot: Value, element: Type, lane: Value) -> Value {
        let address = self.element_address(slot, element, lane);
        self.b.load(element, PRIVATE, address)
    }

    pub(super) fn slot(&mut self, index: usize) -> Value {
        while self.slots.len() <= index {
            let size = 8 * u32::from(self.lanes);
            self.slots.push(self.b.slots.push(SlotData {
                name: "lanes".into(),
                size,
                align: self.unit.vector_bytes,
            }));
        }
        self.b.value(Op::SlotAddress(self.slots[index]), &[], Type::I32)
    }
}

const PRIVATE: Access = Access { space: Space::Private, align: 1, atomic: None };
