//! Fields of bits within integers.

use super::Builder;
use crate::{Alu, Type, Value};

impl Builder {
    /// The `ty` that starts at bit `start` of `whole`.
    pub fn extract(&mut self, whole: Value, start: u32, ty: Type) -> Value {
        if self.ty(whole).bits() == ty.bits() {
            return self.bitcast(whole, ty);
        }
        let whole = self.as_int(whole);
        let shifted = self.alu_with(Alu::ShrU, whole, start.into());
        self.resize(shifted, ty, false)
    }

    /// The `width` bits from bit `start` of an integer, extended to its type.
    pub fn field(&mut self, whole: Value, start: u32, width: u32, signed: bool) -> Value {
        let bits = self.ty(whole).bits();
        if signed {
            let top = self.alu_with(Alu::Shl, whole, (bits - start - width).into());
            return self.alu_with(Alu::ShrS, top, (bits - width).into());
        }
        let low = self.alu_with(Alu::ShrU, whole, start.into());
        self.alu_with(Alu::And, low, u64::MAX >> (64 - width))
    }

    /// The bits of `inner` where `mask` has ones, and those of `outer` elsewhere.
    pub fn blend(&mut self, mask: Value, inner: Value, outer: Value) -> Value {
        let others = self.not(mask);
        let parts = [self.alu(Alu::And, &[inner, mask]), self.alu(Alu::And, &[outer, others])];
        self.alu(Alu::Or, &parts)
    }

    /// The integer `whole`, with `part` in place of its bits from `start` on.
    pub fn insert(&mut self, whole: Value, start: u32, part: Value) -> Value {
        let kept = self.alu_with(Alu::And, whole, !(self.ty(part).mask() << start));
        let wide = self.resize(part, self.ty(whole), false);
        let placed = self.alu_with(Alu::Shl, wide, start.into());
        self.alu(Alu::Or, &[kept, placed])
    }

    /// `parts` side by side in an integer of type `ty`, the first lowest.
    pub fn pack(&mut self, parts: &[Value], ty: Type) -> Value {
        let mut whole = self.constant(ty, 0);
        for (index, &part) in parts.iter().enumerate() {
            let wide = self.resize(part, ty, false);
            let placed =
                self.alu_with(Alu::Shl, wide, index as u64 * u64::from(self.ty(part).bits()));
            whole = self.alu(Alu::Or, &[whole, placed]);
        }
        whole
    }

    /// Clamps a signed integer to the range of one with `bits` bits, which are fewer.
    pub fn saturate(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let largest = u64::MAX >> (64 - bits + u32::from(signed));
        let raised = self.alu_with(Alu::MaxS, value, if signed { !largest } else { 0 });
        self.alu_with(Alu::MinS, raised, largest)
    }
}
