//! Unsigned intervals with a known number of trailing zeros, and arithmetic on them.

use warpsmith_ir::{Alu, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: u64,
    pub high: u64,
    /// The value is a multiple of two to this power.
    pub zeros: u32,
}

impl Range {
    pub const fn between(low: u64, high: u64) -> Self {
        Self { low, high, zeros: 0 }
    }

    pub const fn full(ty: Type) -> Self {
        Self::between(0, ty.mask())
    }

    pub const fn exactly(bits: u64) -> Self {
        Self { low: bits, high: bits, zeros: bits.trailing_zeros() }
    }

    /// Also a multiple of two to the power `zeros`.
    pub fn aligned(self, zeros: u32) -> Self {
        let zeros = zeros.max(self.zeros).min(64);
        let high = self.high & u64::MAX.checked_shl(zeros).unwrap_or(0);
        Self { low: self.low.min(high), high, zeros }
    }

    pub fn constant(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_non_negative(self, ty: Type) -> bool {
        self.high < ty.sign_bit()
    }

    /// The bits below those that the two ends share.
    fn varying_bits(self) -> u64 {
        u64::MAX.checked_shr((self.low ^ self.high).leading_zeros()).unwrap_or(0)
    }

    /// The bits that may be set.
    pub fn possible_bits(self) -> u64 {
        (self.high | self.varying_bits()) & u64::MAX.checked_shl(self.zeros).unwrap_or(0)
    }

    /// The bits that must be set.
    fn certain_bits(self) -> u64 {
        self.possible_bits() & !self.varying_bits()
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            zeros: self.zeros.min(other.zeros),
        }
    }

    /// The part between `low` and `high`. If there is none the code cannot run, and any answer does.
    pub fn clamped(self, low: u64, high: u64) -> Self {
        let (low, high) = (self.low.max(low), self.high.min(high));
        if low <= high { Self::between(low, high).aligned(self.zeros) } else { self }
    }

    /// The true numbers from `low` to `high`, wrapped to the type's width.
    fn wrapped(ty: Type, low: i128, high: i128) -> Self {
        if low >> ty.bits() == high >> ty.bits() {
            Self::between(low as u64 & ty.mask(), high as u64 & ty.mask())
        } else {
            Self::full(ty)
        }
    }

    fn scaled(self, ty: Type, low: u64, high: u64) -> Self {
        match self.high.checked_mul(high) {
            Some(top) if top <= ty.mask() => Self::between(self.low * low, top),
            _ => Self::full(ty),
        }
    }

    /// The range of `alu(a, b, c)`, where `from` is the type of `a` and `to` that of the result.
    pub(crate) fn of(alu: Alu, from: Type, to: Type, [a, b, c]: [Self; 3]) -> Self {
        use Alu::*;
        let wide = i128::from;
        let shared_zeros = a.zeros.min(b.zeros);
        let as_unsigned = alu.unsigned().filter(|_| a.union(b).is_non_negative(from));
        let count_fits = b.high < from.bits().into();
        let verdict = |always: bool, never: bool| Self::between(always.into(), (!never).into());
        let apart = a.high < b.low || b.high < a.low;
        match as_unsigned.unwrap_or(alu) {
            Add => Self::wrapped(to, wide(a.low) + wide(b.low), wide(a.high) + wide(b.high))
                .aligned(shared_zeros),
            Sub => Self::wrapped(to, wide(a.low) - wide(b.high), wide(a.high) - wide(b.low))
                .aligned(shared_zeros),
            Mul => a.scaled(to, b.low, b.high).aligned(a.zeros + b.zeros),
            MulHighU => Self::between(0, alu.evaluate(from, to, [a.high, b.high, 0])),
            DivU => Self::between(a.low / b.high.max(1), a.high / b.low.max(1)),
            RemU => Self::between(0, a.high.min(b.high.saturating_sub(1))).aligned(shared_zeros),
            MinU => Self::between(a.low.min(b.low), a.high.min(b.high)).aligned(shared_zeros),
            MaxU => Self::between(a.low.max(b.low), a.high.max(b.high)).aligned(shared_zeros),
            MaxS if a.is_non_negative(to) => Self::between(a.low, to.mask() >> 1),
            MaxS if b.is_non_negative(to) => Self::between(b.low, to.mask() >> 1),
            And if to.is_bool() => Self::between(a.low & b.low, a.high & b.high),
            And => {
                let most = a.high.min(b.high).min(a.possible_bits() & b.possible_bits());
                Self::between(a.certain_bits() & b.certain_bits(), most)
                    .aligned(a.zeros.max(b.zeros))
            }
            Or => {
                let least = a.low.max(b.low).max(a.certain_bits() | b.certain_bits());
                Self::between(least, a.possible_bits() | b.possible_bits()).aligned(shared_zeros)
            }
            Xor => Self::between(0, a.possible_bits() | b.possible_bits()).aligned(shared_zeros),
            Shl if count_fits => {
                a.scaled(to, 1 << b.low, 1 << b.high).aligned(a.zeros + b.low as u32)
            }
            ShrU if count_fits => Self::between(a.low >> b.high, a.high >> b.low)
                .aligned(a.zeros.saturating_sub(b.high as u32)),
            LeadingZeros | TrailingZeros | CountOnes => Self::between(0, from.bits().into()),
            Eq => verdict(a.constant().is_some() && a.constant() == b.constant(), apart),
            Ne => verdict(apart, false),
            LtU => verdict(a.high < b.low, a.low >= b.high),
            LeU => verdict(a.high <= b.low, a.low > b.high),
            Select if to.is_int() => b.union(c),
            ZeroExtend => a,
            SignExtend => Self::full(to).aligned(a.zeros),
            Truncate => Self::wrapped(to, wide(a.low), wide(a.high)).aligned(a.zeros),
            _ => Self::full(to),
        }
    }
}
