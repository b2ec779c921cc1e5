//! Scalars with their Rust types. These operations wrap and check nothing, and fold constants.

use super::with;
use crate::types::Prim;
use std::ops;
use warpsmith_ir::{Alu, Math, Op, Operator, Value, Values, float};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Num {
    pub prim: Prim,
    pub value: Value,
}

impl Num {
    pub fn from_bits(prim: Prim, bits: u64) -> Self {
        Self { prim, value: with(|state| state.b.constant(prim.ir(), bits)) }
    }

    pub fn bool(value: bool) -> Self {
        Self::from_bits(Prim::Bool, value.into())
    }

    pub fn u32(value: u32) -> Self {
        Self::from_bits(Prim::U32, value.into())
    }

    pub fn usize(value: u64) -> Self {
        Self::from_bits(Prim::U64, value)
    }

    /// The result of any instruction.
    pub fn of(op: Op, args: &[Self], prim: Prim) -> Self {
        let args: Values = args.iter().map(|arg| arg.value).collect();
        Self { prim, value: with(|state| state.b.value(op, &args, prim.ir())) }
    }

    /// A constant of the type of `self`.
    pub fn int(self, value: impl Into<i128>) -> Self {
        Self::from_bits(self.prim, value.into() as u64)
    }

    pub fn float(self, value: f64) -> Self {
        Self::from_bits(self.prim, float::encode(self.prim.ir(), value))
    }

    pub fn least(self) -> Self {
        self.int(self.prim.range().0)
    }

    pub fn greatest(self) -> Self {
        self.int(self.prim.range().1)
    }

    /// The bits of a constant.
    pub fn bits(self) -> Option<u64> {
        with(|state| state.b.bits(self.value))
    }

    pub fn alu(alu: Alu, args: &[Self], prim: Prim) -> Self {
        let args: Values = args.iter().map(|arg| arg.value).collect();
        Self { prim, value: with(|state| state.b.arithmetic(alu, &args, prim.ir())) }
    }

    pub fn unary(self, alu: Alu) -> Self {
        Self::alu(alu, &[self], self.prim)
    }

    pub fn binary(self, alu: Alu, other: Self) -> Self {
        Self::alu(alu, &[self, other], self.prim)
    }

    pub fn math(math: Math, args: &[Self]) -> Self {
        Self::of(Op::Math(math), args, args[0].prim)
    }

    fn opcode(self, operator: Operator) -> Alu {
        operator.opcode(self.prim.ir(), self.prim.is_signed())
    }

    fn operate(self, operator: Operator, other: Self) -> Self {
        self.binary(self.opcode(operator), other)
    }

    fn compare(self, operator: Operator, other: Self) -> Self {
        let wide = |num: Self| if num.prim == Prim::Bool { num.cast(Prim::U32) } else { num };
        Self::alu(self.opcode(operator), &[wide(self), wide(other)], Prim::Bool)
    }

    pub fn eq(self, other: Self) -> Self {
        match self.prim {
            Prim::Bool => self ^ !other,
            _ => self.compare(Operator::Eq, other),
        }
    }

    pub fn ne(self, other: Self) -> Self {
        match self.prim {
            Prim::Bool => self ^ other,
            _ => self.compare(Operator::Ne, other),
        }
    }

    pub fn lt(self, other: Self) -> Self {
        self.compare(Operator::Lt, other)
    }

    pub fn le(self, other: Self) -> Self {
        self.compare(Operator::Le, other)
    }

    pub fn is_zero(self) -> Self {
        self.eq(self.int(0))
    }

    /// Whether an integer is below zero.
    pub fn is_negative(self) -> Self {
        if self.prim.is_signed() { self.lt(self.int(0)) } else { Self::bool(false) }
    }

    pub fn min(self, other: Self) -> Self {
        match self.prim {
            Prim::Bool => self & other,
            _ => self.operate(Operator::Min, other),
        }
    }

    pub fn max(self, other: Self) -> Self {
        match self.prim {
            Prim::Bool => self | other,
            _ => self.operate(Operator::Max, other),
        }
    }

    pub fn select(self, if_true: Self, if_false: Self) -> Self {
        Self::alu(Alu::Select, &[self, if_true, if_false], if_true.prim)
    }

    /// `self as to`
    pub fn cast(self, to: Prim) -> Self {
        let from = self.prim;
        let alu = match (from.is_float(), to.is_float()) {
            _ if from.ir() == to.ir() => return Self { prim: to, ..self },
            (true, true) => Alu::FloatToFloat,
            (true, false) if to.is_signed() => Alu::FloatToSigned,
            (true, false) => Alu::FloatToUnsigned,
            (false, true) if from == Prim::Bool => return self.cast(Prim::U32).cast(to),
            (false, true) if from.is_signed() => Alu::SignedToFloat,
            (false, true) => Alu::UnsignedToFloat,
            (false, false) if from.bits() > to.bits() => Alu::Truncate,
            (false, false) if from.is_signed() => Alu::SignExtend,
            (false, false) => Alu::ZeroExtend,
        };
        Self::alu(alu, &[self], to)
    }

    /// The same bits as another type of the same size.
    pub fn bitcast(self, to: Prim) -> Self {
        if self.prim.ir() == to.ir() { self.cast(to) } else { Self::alu(Alu::Bitcast, &[self], to) }
    }

    pub fn unsigned(self) -> Self {
        self.bitcast(self.prim.unsigned())
    }

    pub fn signed(self) -> Self {
        self.bitcast(self.prim.signed())
    }
}

warpsmith_ir::operators!(impl [] Num, Num);

impl ops::Rem for Num {
    type Output = Self;

    fn rem(self, other: Self) -> Self {
        match self.prim {
            prim if prim.is_float() => match (self.bits(), other.bits()) {
                // Rust promotes a borrow of this to a constant, so it must be one here too.
                (Some(x), Some(y)) => {
                    self.float(float::decode(prim.ir(), x) % float::decode(prim.ir(), y))
                }
                _ => Self::math(Math::Rem, &[self, other]),
            },
            prim => self.binary(if prim.is_signed() { Alu::RemS } else { Alu::RemU }, other),
        }
    }
}

impl ops::Not for Num {
    type Output = Self;

    fn not(self) -> Self {
        self ^ self.int(-1)
    }
}

impl ops::Neg for Num {
    type Output = Self;

    fn neg(self) -> Self {
        if self.prim.is_float() { self.unary(Alu::FNeg) } else { self.int(0) - self }
    }
}
