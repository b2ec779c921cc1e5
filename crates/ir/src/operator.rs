//! The operators of source languages, and the opcode that each is on a given type.

use crate::{Alu, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
}

impl Operator {
    /// The opcode for operands of this type. Only integers heed `is_signed`.
    pub const fn opcode(self, ty: Type, is_signed: bool) -> Alu {
        use Alu::*;
        let (unsigned, signed, float) = match self {
            Self::Add => (Add, Add, FAdd),
            Self::Sub => (Sub, Sub, FSub),
            Self::Mul => (Mul, Mul, FMul),
            Self::Div => (DivU, DivS, FDiv),
            Self::And => (And, And, And),
            Self::Or => (Or, Or, Or),
            Self::Xor => (Xor, Xor, Xor),
            Self::Shl => (Shl, Shl, Shl),
            Self::Shr => (ShrU, ShrS, ShrU),
            Self::Min => (MinU, MinS, FMin),
            Self::Max => (MaxU, MaxS, FMax),
            Self::Eq => (Eq, Eq, FEq),
            Self::Ne => (Ne, Ne, FNe),
            Self::Lt => (LtU, LtS, FLt),
            Self::Le => (LeU, LeS, FLe),
        };
        if ty.is_float() {
            float
        } else if is_signed {
            signed
        } else {
            unsigned
        }
    }
}

/// Gives Rust's binary operators to a handle on values that has `fn operate(self, Operator, right)`.
#[macro_export]
macro_rules! operators {
    (impl $generics:tt $handle:ty, $right:ty) => {
        $crate::operators!($generics $handle, $right; Add add Add, Sub sub Sub, Mul mul Mul, Div div Div,
            BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);
    };
    ($generics:tt $handle:ty, $right:ty; $($trait:ident $method:ident $operator:ident),*) => {
        $($crate::operators!($generics $handle, $right => $trait $method $operator);)*
    };
    ([$($generics:tt)*] $handle:ty, $right:ty => $trait:ident $method:ident $operator:ident) => {
        impl<$($generics)*> ::std::ops::$trait<$right> for $handle {
            type Output = Self;

            fn $method(self, right: $right) -> Self {
                self.operate($crate::Operator::$operator, right)
            }
        }
    };
}
