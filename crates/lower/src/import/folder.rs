//! A builder that folds constants, so that one general formula for an instruction comes out short
//! when its counts and masks are immediates.

use std::ops::{Deref, DerefMut};
use warpsmith_ir::{Alu, Builder, Function, Op, Shuffle, Special, Type, Value, WarpOp};

#[derive(Default)]
pub struct Folder(Builder);

impl Deref for Folder {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.0
    }
}

impl DerefMut for Folder {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.0
    }
}

impl Folder {
    pub fn finish(self) -> Function {
        self.0.finish()
    }

    pub fn op<const N: usize>(&mut self, alu: Alu, args: [Value; N]) -> Value {
        let to = if alu.signature().is_compare() { Type::BOOL } else { self.ty(args[N - 1]) };
        self.folded(alu, &args, to).unwrap_or_else(|| self.0.alu(alu, &args))
    }

    /// `alu(left, bits)`
    pub fn with(&mut self, alu: Alu, left: Value, bits: u64) -> Value {
        let right = self.like(left, bits);
        self.op(alu, [left, right])
    }

    /// `alu(left, number)`, on floats.
    pub fn with_float(&mut self, alu: Alu, left: Value, number: f64) -> Value {
        let right = self.float_like(left, number);
        self.op(alu, [left, right])
    }

    pub fn float_like(&mut self, model: Value, number: f64) -> Value {
        self.0.float(self.0.ty(model), number)
    }

    /// A constant of the same type as `model`.
    pub fn like(&mut self, model: Value, bits: u64) -> Value {
        let ty = self.ty(model);
        self.constant(ty, bits)
    }

    fn folded(&mut self, alu: Alu, args: &[Value], to: Type) -> Option<Value> {
        let known = [0, 1, 2].map(|index| args.get(index).map_or(Some(0), |&arg| self.bits(arg)));
        let neutral = |bits| Some(bits) == alu.identity(to);
        match (alu, known) {
            (_, [Some(a), Some(b), Some(c)]) => {
                let bits = alu.evaluate(self.ty(args[0]), to, [a, b, c]);
                Some(self.constant(to, bits))
            }
            (Alu::Select, [Some(holds), ..]) => Some(args[if holds != 0 { 1 } else { 2 }]),
            (Alu::Shl | Alu::ShrS | Alu::ShrU | Alu::Sub, [_, Some(0), _]) => Some(args[0]),
            (Alu::And, [Some(0), ..] | [_, Some(0), _]) => Some(self.constant(to, 0)),
            (_, [_, Some(right), _]) if neutral(right) => Some(args[0]),
            (_, [Some(left), ..]) if neutral(left) => Some(args[1]),
            _ => None,
        }
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.with(Alu::Xor, value, u64::MAX)
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0);
        self.op(Alu::Sub, [zero, value])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Alu::Select, [condition, if_true, if_false])
    }

    /// `value`, or `bits` where the condition holds.
    pub fn replace_if(&mut self, condition: Value, value: Value, bits: u64) -> Value {
        let replacement = self.like(value, bits);
        self.select(condition, replacement, value)
    }

    pub fn convert(&mut self, alu: Alu, value: Value, to: Type) -> Value {
        if self.ty(value) == to {
            return value;
        }
        self.folded(alu, &[value], to).unwrap_or_else(|| self.0.convert(alu, value, to))
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        match self.operands_of(Alu::Bitcast, value) {
            Some([original]) => self.convert(Alu::Bitcast, original, to),
            None => self.convert(Alu::Bitcast, value, to),
        }
    }

    pub fn as_int(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).as_int())
    }

    /// Cuts or extends the bits of `value` to make a `to`.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let alu = match self.ty(value).bits() {
            bits if bits == to.bits() => return self.bitcast(value, to),
            bits if bits > to.bits() => Alu::Truncate,
            _ if signed => Alu::SignExtend,
            _ => Alu::ZeroExtend,
        };
        let bits = self.as_int(value);
        let resized = self.convert(alu, bits, to.as_int());
        self.bitcast(resized, to)
    }

    /// The `ty` that starts at bit `start` of `whole`.
    pub fn extract(&mut self, whole: Value, start: u32, ty: Type) -> Value {
        if self.ty(whole).bits() == ty.bits() {
            return self.bitcast(whole, ty);
        }
        let whole = self.as_int(whole);
        let shifted = self.with(Alu::ShrU, whole, start.into());
        self.resize(shifted, ty, false)
    }

    /// The `width` bits from bit `start` of an integer, extended to its type.
    pub fn field(&mut self, whole: Value, start: u32, width: u32, signed: bool) -> Value {
        let bits = self.ty(whole).bits();
        if signed {
            let top = self.with(Alu::Shl, whole, (bits - start - width).into());
            return self.with(Alu::ShrS, top, (bits - width).into());
        }
        let low = self.with(Alu::ShrU, whole, start.into());
        self.with(Alu::And, low, u64::MAX >> (64 - width))
    }

    /// The bits of `inner` where `mask` has ones, and those of `outer` elsewhere.
    pub fn blend(&mut self, mask: Value, inner: Value, outer: Value) -> Value {
        let others = self.not(mask);
        let parts = [self.op(Alu::And, [inner, mask]), self.op(Alu::And, [outer, others])];
        self.op(Alu::Or, parts)
    }

    /// The integer `whole`, with `part` in place of its bits from `start` on.
    pub fn insert(&mut self, whole: Value, start: u32, part: Value) -> Value {
        let kept = self.with(Alu::And, whole, !(self.ty(part).mask() << start));
        let wide = self.resize(part, self.ty(whole), false);
        let placed = self.with(Alu::Shl, wide, start.into());
        self.op(Alu::Or, [kept, placed])
    }

    /// `parts` side by side in an integer of type `ty`, the first lowest.
    pub fn pack(&mut self, parts: &[Value], ty: Type) -> Value {
        let mut whole = self.constant(ty, 0);
        for (index, &part) in parts.iter().enumerate() {
            let wide = self.resize(part, ty, false);
            let placed = self.with(Alu::Shl, wide, index as u64 * u64::from(self.ty(part).bits()));
            whole = self.op(Alu::Or, [whole, placed]);
        }
        whole
    }

    /// Clamps a signed integer to the range of one with `bits` bits, which are fewer.
    pub fn saturate(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let largest = u64::MAX >> (64 - bits + u32::from(signed));
        let raised = self.with(Alu::MaxS, value, if signed { !largest } else { 0 });
        self.with(Alu::MinS, raised, largest)
    }

    pub fn is_nan(&mut self, value: Value) -> Value {
        self.op(Alu::FNe, [value, value])
    }

    /// Whether the top bit is set, as it is in a negative zero.
    pub fn is_negative(&mut self, value: Value) -> Value {
        let bits = self.as_int(value);
        self.with(Alu::LtS, bits, 0)
    }

    pub fn lane(&mut self) -> Value {
        self.special(Special::LaneId)
    }

    pub fn ballot(&mut self, vote: Value) -> Value {
        self.value(Op::Warp(WarpOp::Ballot), &[vote], Type::I32)
    }

    pub fn active_lanes(&mut self) -> Value {
        let always = self.bool(true);
        self.ballot(always)
    }

    /// The `value` of another lane.
    pub fn read_lane(&mut self, value: Value, lane: Value) -> Value {
        let ty = self.ty(value);
        self.value(Op::Warp(WarpOp::Shuffle(Shuffle::Index)), &[value, lane], ty)
    }
}
