//! Atomic updates and fences. What the IR has no atomic for becomes a compare-and-swap loop.

use super::{Place, Translator, Typed, mistyped};
use crate::builtins::of_floats;
use crate::model::{Memory, Update};
use crate::{Dialect, Result, invalid, unsupported};
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Op, Order, Ordering, Scope, Space, Type, Value, Values,
};
use warpsmith_lower::atomics::update_by_swapping;
use warpsmith_lower::atomics::wrapping_decrement;
use warpsmith_lower::atomics::wrapping_increment;

impl Translator<'_> {
    pub(super) fn ordering(&self, memory: Memory) -> Ordering {
        Ordering {
            order: memory.order.unwrap_or(Order::Relaxed),
            scope: memory.scope.unwrap_or(Scope::System),
        }
    }

    /// clang writes CUDA's relaxed `atomicAdd` and its like as `seq_cst` with no scope, and they
    /// reach a card as a plain `atom`. Taking them at their word would hide a missing fence.
    fn update_ordering(&self, memory: Memory) -> Ordering {
        match (self.dialect, memory.order, memory.scope) {
            (Dialect::Nvvm, Some(Order::SeqCst), None) => {
                Ordering { order: Order::Relaxed, scope: Scope::Device }
            }
            _ => self.ordering(memory),
        }
    }

    pub fn fence(&mut self, ordering: Ordering) -> Values {
        if ordering.order != Order::Relaxed {
            self.b.emit(Op::Fence(ordering), &[], &[]);
        }
        Values::new()
    }

    /// The one integer or float that an atomic moves, and what it points into if it was a pointer.
    fn word_of(&mut self, value: &Typed) -> Result<(Value, Option<Space>)> {
        match *self.parts(value.ty)? {
            [part] if let Some(space) = part.space => {
                Ok((self.pointer_bits(value.parts[0], space), Some(space)))
            }
            [part] if part.bits == part.ty.bits() && part.bits >= 8 => Ok((value.parts[0], None)),
            _ => Err(unsupported(format!(
                "an atomic on `{}` is not supported",
                self.module.types.name(value.ty)
            ))),
        }
    }

    pub(super) fn update_instruction(
        &mut self,
        update: Update,
        pointer: &Typed,
        value: &Typed,
        memory: Memory,
    ) -> Result<Values> {
        let (place, ordering) =
            (self.place_for(pointer, value.ty, memory)?, self.update_ordering(memory));
        if self.module.types.lanes(value.ty).is_some() {
            // Each element is an atomic of its own.
            let each = |(index, &part): (u32, &Value)| {
                let (index, size) = (self.b.i32(index), self.b.ty(part).bytes());
                let place = self.step(place, index, size.into());
                self.update(update, place, part, ordering)
            };
            return (0..).zip(&value.parts).map(each).collect();
        }
        let (operand, space) = self.word_of(value)?;
        let old = self.update(update, place, operand, ordering)?;
        Ok(smallvec![space.map_or(old, |space| self.pointer_from_bits(old, space))])
    }

    pub(super) fn swap_instruction(
        &mut self,
        pointer: &Typed,
        expected: &Typed,
        new: &Typed,
        memory: Memory,
    ) -> Result<Values> {
        let place = self.place_for(pointer, new.ty, memory)?;
        let ((expected, space), (new, _)) = (self.word_of(expected)?, self.word_of(new)?);
        let (old, swapped) =
            self.compare_exchange(place, expected, new, self.update_ordering(memory))?;
        Ok(smallvec![space.map_or(old, |space| self.pointer_from_bits(old, space)), swapped])
    }

    /// Gives the old value.
    pub fn update(
        &mut self,
        update: Update,
        place: Place,
        operand: Value,
        ordering: Ordering,
    ) -> Result<Value> {
        use Update::*;
        let b = &mut self.b;
        let on_floats = matches!(update, FAdd | FSub | FMax | FMin | FMaximum | FMinimum);
        if update != Exchange && on_floats != b.ty(operand).is_float() {
            return Err(mistyped());
        }
        let (update, operand) = match update {
            Sub => (Add, b.negate(operand)),
            FSub => (FAdd, b.alu(Alu::FNeg, &[operand])),
            _ => (update, operand),
        };
        let native = match update {
            Exchange => Some(AtomicOp::Exchange),
            FMax | FMin => None,
            _ => combiner(update).map(AtomicOp::Update),
        };
        self.atomic(place, native, &[operand], ordering, |b, old| updated(b, update, old, operand))
    }

    /// Gives the old value, and whether it had the expected bits.
    pub fn compare_exchange(
        &mut self,
        place: Place,
        expected: Value,
        new: Value,
        ordering: Ordering,
    ) -> Result<(Value, Value)> {
        let (ty, [expected, new]) =
            (self.b.ty(new), [expected, new].map(|value| self.b.as_int(value)));
        self.guesses.push(expected);
        let old = self.atomic(
            place,
            Some(AtomicOp::CompareExchange),
            &[expected, new],
            ordering,
            |b, old| {
                let matches = b.alu(Alu::Eq, &[old, expected]);
                b.select(matches, new, old)
            },
        )?;
        Ok((self.b.bitcast(old, ty), self.b.alu(Alu::Eq, &[old, expected])))
    }

    fn atomic(
        &mut self,
        place: Place,
        native: Option<AtomicOp>,
        operands: &[Value],
        ordering: Ordering,
        update: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Result<Value> {
        let ty = self.b.ty(operands[0]);
        if ty == Type::BOOL || place.space == Space::Constant {
            return Err(invalid("an atomic needs a number in memory that can be written"));
        }
        if place.space == Space::Private {
            let old = self.load_cells(place, &[(0, ty)], None)[0];
            let new = update(&mut self.b, old);
            return self.store_cells(place, &[(0, ty)], &[new], None).map(|()| old);
        }
        let access =
            Access { atomic: Some(ordering), ..Access::new(place.space, ty.bytes().max(4)) };
        let Some(op) = native.filter(|_| ty.bits() >= 32) else {
            return Ok(update_by_swapping(&mut self.b, access, place.address, ty, update));
        };
        let args = [&[place.address, self.b.bool(true)], operands].concat();
        Ok(self.b.value(Op::Atomic(op, access), &args, ty))
    }
}

fn combiner(update: Update) -> Option<Alu> {
    Some(match update {
        Update::Add => Alu::Add,
        Update::And => Alu::And,
        Update::Or => Alu::Or,
        Update::Xor => Alu::Xor,
        Update::MaxS => Alu::MaxS,
        Update::MinS => Alu::MinS,
        Update::MaxU => Alu::MaxU,
        Update::MinU => Alu::MinU,
        Update::FAdd => Alu::FAdd,
        Update::FMax => Alu::FMax,
        Update::FMin => Alu::FMin,
        _ => return None,
    })
}

fn updated(b: &mut Builder, update: Update, old: Value, operand: Value) -> Value {
    match update {
        _ if let Some(alu) = combiner(update) => b.alu(alu, &[old, operand]),
        Update::Nand => {
            let both = b.alu(Alu::And, &[old, operand]);
            b.not(both)
        }
        Update::FMaximum | Update::FMinimum => {
            let name = if update == Update::FMaximum { "maximum" } else { "minimum" };
            of_floats(b, name, &[old, operand]).expect("both are floats of one type")
        }
        Update::Increment => wrapping_increment(b, old, operand),
        Update::Decrement => wrapping_decrement(b, old, operand),
        Update::SubIfLess | Update::SubSaturating => {
            let (fits, less) = (b.alu(Alu::LeU, &[operand, old]), b.alu(Alu::Sub, &[old, operand]));
            let otherwise = if update == Update::SubIfLess { old } else { b.like(old, 0) };
            b.select(fits, less, otherwise)
        }
        _ => operand,
    }
}
