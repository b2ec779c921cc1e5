//! Masks, and cheap ways to tell that all lanes agree.

use super::Widener;
use warpsmith_ir::{Alu, InstData, LaneOp, Op, Type, Value};

impl Widener<'_> {
    pub(super) fn every_lane(&mut self, on: bool) -> Value {
        self.b.constant(Type::BOOL.with_lanes(self.lanes), on.into())
    }

    pub(super) fn any(&mut self, mask: Value) -> Value {
        match self.b.bits(mask) {
            Some(on) => self.b.bool(on != 0),
            None => self.b.value(Op::Lanes(LaneOp::Any), &[mask], Type::BOOL),
        }
    }

    pub(super) fn all(&mut self, mask: Value) -> Value {
        let off = self.b.not(mask);
        let some_off = self.any(off);
        self.b.not(some_off)
    }

    /// The active lanes in which a condition of the source has this value.
    pub(super) fn lanes_where(&mut self, condition: Value, holds: bool) -> Value {
        if self.source.bits(condition) == Some(holds.into()) {
            return self.mask;
        }
        let vector = self.vector(condition);
        let wanted = if holds { vector } else { self.b.not(vector) };
        self.b.and(self.mask, wanted)
    }

    /// A uniform test that passes only if the condition has this value in every active lane. It may
    /// fail although that is so, for instance because of a lane that is off.
    pub(super) fn surely(&mut self, condition: Value, holds: bool) -> Value {
        if self.divergence.is_uniform(condition) {
            let scalar = self.scalar(condition);
            return if holds { scalar } else { self.b.not(scalar) };
        }
        let shortcut = self.deferred_source(condition);
        let shortcut = shortcut.and_then(|(alu, InstData { args, .. })| match (alu, holds) {
            (Alu::And, true) | (Alu::Or, false) => {
                let (left, right) = (self.surely(args[0], holds), self.surely(args[1], holds));
                Some(self.b.and(left, right))
            }
            (Alu::Xor, _) if self.source.bits(args[1]) == Some(1) => {
                Some(self.surely(args[0], !holds))
            }
            (_, true) => self.surely_below(alu, args[0], args[1]),
            (_, false) => self.surely_below(alu.negated()?, args[1], args[0]),
        });
        shortcut.unwrap_or_else(|| {
            let others = self.lanes_where(condition, !holds);
            let some_other = self.any(others);
            self.b.not(some_other)
        })
    }

    pub(super) fn surely_below(&mut self, alu: Alu, left: Value, right: Value) -> Option<Value> {
        let (signed, strict) = match alu {
            Alu::LtU => (false, true),
            Alu::LeU => (false, false),
            Alu::LtS => (true, true),
            Alu::LeS => (true, false),
            _ => return None,
        };
        let (bound, bound_span) = self.spread(right, signed)?;
        let Some((lowest, span)) = self.spread(left, signed) else {
            let is_length = alu == Alu::LtU && self.divergence.is_uniform(right);
            return if is_length { self.narrow_index_below(left, bound) } else { None };
        };
        // Taking the span from the bound, rather than adding it to the value, cannot wrap, and is
        // done once outside a loop.
        let mut holds = match (span + u64::from(strict)).checked_sub(1) {
            Some(margin) => {
                let margin = self.b.constant(self.source.ty(right), margin);
                let bound = self.less_or_zero(bound, margin);
                self.b.alu(Alu::LtU, &[lowest, bound])
            }
            None => self.b.alu(Alu::LeU, &[lowest, bound]),
        };
        let unwrapped = self.b.alu_with(Alu::LeU, bound, !bound_span);
        for guard in
            [Some(unwrapped), self.wide[left].guard, self.wide[right].guard].into_iter().flatten()
        {
            holds = self.b.and(holds, guard);
        }
        Some(holds)
    }

    /// Compares an index that was extended from 32 bits without extending it.
    fn narrow_index_below(&mut self, index: Value, bound: Value) -> Option<Value> {
        let (alu @ (Alu::ZeroExtend | Alu::SignExtend), &[narrow]) = self.source.as_alu(index)?
        else {
            return None;
        };
        let ty = self.source.ty(narrow);
        if ty.bits() > 32 || ty.is_bool() || self.b.ty(bound) != Type::I64 {
            return None;
        }
        let narrow = self.vector(narrow);
        let narrow = self.b.resize(narrow, Type::I32, alu == Alu::SignExtend);
        let bound = self.b.alu_with(Alu::MinU, bound, Type::I32.sign_bit());
        let bound = self.b.resize(bound, Type::I32, false);
        let bound = self.splat(bound);
        let outside = self.b.alu(Alu::LeU, &[bound, narrow]);
        let outside = self.b.and(self.mask, outside);
        let some_outside = self.any(outside);
        Some(self.b.not(some_outside))
    }
}
