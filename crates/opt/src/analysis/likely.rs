//! Indexes that are even across a warp, except at the edge of an array or the end of a row.
//!
//! A clamped neighbour follows its lane unless the warp is at the border, and `i / width` is the same
//! in every lane unless a row ends inside the warp. These rules only guess. Whoever relies on a guess
//! tests it when the code runs, so a bad one costs time and nothing else.

use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Function, Value};

/// Lanes that lie further apart than this are seldom on one side of an edge.
const MAX_STRIDE: u64 = 1 << 12;

pub(super) struct Guesser<'a> {
    pub function: &'a Function,
    pub lanes: u32,
    pub stride: &'a dyn Fn(Value) -> Option<i64>,
}

impl Guesser<'_> {
    /// The likely stride of integer arithmetic.
    pub fn guess(&self, alu: Alu, args: &[Value]) -> Option<i64> {
        match (alu, args) {
            (Select, &[condition, a, b]) => self.of_choice(condition, a, b),
            _ if args.iter().all(|&arg| (self.stride)(arg) == Some(0)) => Some(0),
            (_, &[a, b]) if alu.is_commutative() && (self.stride)(a) == Some(0) => {
                self.beside_uniform(alu, b, a)
            }
            (_, &[a, b]) => self.beside_uniform(alu, a, b),
            _ => None,
        }
    }

    fn small_stride(&self, value: Value) -> Option<i64> {
        (self.stride)(value).filter(|stride| stride.unsigned_abs() <= MAX_STRIDE)
    }

    fn beside_uniform(&self, alu: Alu, even: Value, uniform: Value) -> Option<i64> {
        let stride = self.small_stride(even)?;
        if (self.stride)(uniform) != Some(0) {
            return None;
        }
        let ty = self.function.ty(uniform);
        let constant = self.function.bits(uniform);
        let power = |bits: u32| 1u64.checked_shl(bits).unwrap_or(u64::MAX);
        // The result's pattern breaks once in each period of the operand.
        let (period, result) = match alu {
            MinS | MinU | MaxS | MaxU => return Some(stride),
            DivS | RemS if constant.is_some_and(|bits| ty.signed(bits) < 0) => return None,
            DivS | DivU => (constant, 0),
            RemS | RemU => (constant, stride),
            ShrS | ShrU => (constant.map(|count| power(count as u32)), 0),
            And if self.clears_low_bits(uniform) => {
                (constant.map(|mask| power(mask.trailing_zeros())), 0)
            }
            And => (constant.map(|mask| power(mask.trailing_ones())), stride),
            Or | Xor => (constant.map(|bits| power(bits.trailing_zeros())), stride),
            _ => return None,
        };
        let reach = u64::try_from(stride).ok()? * u64::from(self.lanes);
        period.is_none_or(|period| period >= reach).then_some(result)
    }

    /// Whether a mask looks like `!(n - 1)` or `-n`.
    fn clears_low_bits(&self, mask: Value) -> bool {
        match self.function.as_alu(mask) {
            Some((Xor | Shl, _)) => true,
            Some((Sub, &[zero, _])) => self.function.bits(zero) == Some(0),
            _ => self.function.bits(mask).is_some_and(|bits| bits & 1 == 0),
        }
    }

    /// A choice by a lane's place takes one side in most warps: the side that follows the lanes.
    fn of_choice(&self, condition: Value, a: Value, b: Value) -> Option<i64> {
        let stride = match (self.small_stride(a)?, self.small_stride(b)?) {
            (0, 0) => return None,
            (stride, 0) | (0, stride) => stride,
            (first, second) if first == second => first,
            _ => return None,
        };
        let (_, compared) = self.function.as_alu(condition)?;
        compared.iter().all(|&it| (self.stride)(it).is_some()).then_some(stride)
    }
}
