//! Constants and arithmetic. All of it folds, so one general formula comes out short where its
//! counts and masks are constants.

use super::Builder;
use crate::{Alu, Op, Type, Value, float};
use std::cmp::Ordering;

macro_rules! binary_shorthands {
    ($($name:ident => $alu:ident),* $(,)?) => {$(
        pub fn $name(&mut self, left: Value, right: Value) -> Value {
            self.alu(Alu::$alu, &[left, right])
        }
    )*};
}

impl Builder {
    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Type::BOOL, value.into())
    }

    pub fn i32(&mut self, value: u32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn i64(&mut self, value: u64) -> Value {
        self.constant(Type::I64, value)
    }

    /// The constant of type `ty` nearest to `value`.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(ty, float::encode(ty, value))
    }

    /// A constant of the same type as `model`.
    pub fn like(&mut self, model: Value, bits: u64) -> Value {
        let ty = self.ty(model);
        self.constant(ty, bits)
    }

    pub fn float_like(&mut self, model: Value, number: f64) -> Value {
        self.float(self.ty(model), number)
    }

    /// Any arithmetic, with a result of type `to`.
    pub fn arithmetic(&mut self, alu: Alu, args: &[Value], to: Type) -> Value {
        match self.fold(alu, args, to) {
            Some(value) => value,
            None => self.value(Op::Alu(alu), args, to),
        }
    }

    /// Arithmetic whose result type follows from its operands: all but the conversions.
    pub fn alu(&mut self, alu: Alu, args: &[Value]) -> Value {
        let last = self.ty(args[args.len() - 1]);
        let is_compare = alu.signature().is_compare();
        let to = if is_compare { Type::BOOL.with_lanes(last.lanes) } else { last };
        self.arithmetic(alu, args, to)
    }

    /// `alu(left, bits)`, for a constant of the type of `left`.
    pub fn alu_with(&mut self, alu: Alu, left: Value, bits: u64) -> Value {
        let right = self.like(left, bits);
        self.alu(alu, &[left, right])
    }

    /// `alu(left, number)`, on floats.
    pub fn alu_with_float(&mut self, alu: Alu, left: Value, number: f64) -> Value {
        let right = self.float_like(left, number);
        self.alu(alu, &[left, right])
    }

    binary_shorthands! {
        add => Add, sub => Sub, mul => Mul, and => And, or => Or, xor => Xor,
        fadd => FAdd, fsub => FSub, fmul => FMul, fdiv => FDiv,
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.alu_with(Alu::Xor, value, u64::MAX)
    }

    /// The negation of an integer.
    pub fn negate(&mut self, value: Value) -> Value {
        let zero = self.like(value, 0);
        self.sub(zero, value)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.alu(Alu::Select, &[condition, if_true, if_false])
    }

    /// `value`, or `bits` where the condition holds.
    pub fn replace_if(&mut self, condition: Value, value: Value, bits: u64) -> Value {
        let replacement = self.like(value, bits);
        self.select(condition, replacement, value)
    }

    pub fn is_nan(&mut self, value: Value) -> Value {
        self.alu(Alu::FNe, &[value, value])
    }

    /// Whether the top bit is set, as it is in a negative zero.
    pub fn is_negative(&mut self, value: Value) -> Value {
        let bits = self.as_int(value);
        self.alu_with(Alu::LtS, bits, 0)
    }

    /// Converts to `to`, keeping the number of lanes. A value of that type stays as it is.
    pub fn convert(&mut self, alu: Alu, value: Value, to: Type) -> Value {
        let to = to.with_lanes(self.ty(value).lanes);
        if self.ty(value) == to { value } else { self.arithmetic(alu, &[value], to) }
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        let [original] = self.operands_of(Alu::Bitcast, value).unwrap_or([value]);
        if self.ty(value).scalar == to.scalar {
            return value;
        }
        self.convert(Alu::Bitcast, original, to)
    }

    pub fn as_int(&mut self, value: Value) -> Value {
        self.bitcast(value, self.ty(value).as_int())
    }

    /// Widens a half to `f32`, and leaves any other float as it is.
    pub fn at_least_single(&mut self, value: Value) -> Value {
        if self.ty(value).bits() >= 32 {
            return value;
        }
        self.convert(Alu::FloatToFloat, value, Type::F32)
    }

    /// Cuts or extends the bits of `value` to make a `to`.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let alu = match self.ty(value).bits().cmp(&to.bits()) {
            Ordering::Equal => return self.bitcast(value, to),
            Ordering::Greater => Alu::Truncate,
            Ordering::Less if signed => Alu::SignExtend,
            Ordering::Less => Alu::ZeroExtend,
        };
        let bits = self.as_int(value);
        let resized = self.convert(alu, bits, to.as_int());
        self.bitcast(resized, to)
    }
}
