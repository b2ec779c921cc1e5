//! `atom` and `red`. What the IR has no atomic for becomes a compare-and-swap loop.

use super::Translator;
use crate::Result;
use crate::types::PtxType;
use warpsmith_ir::{Access, Alu, AtomicOp, Builder, Op, Order, Value};
use warpsmith_lower::atomics::update_by_swapping;
use warpsmith_lower::atomics::wrapping_decrement;
use warpsmith_lower::atomics::wrapping_increment;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Update {
    Combine(Alu),
    Exchange,
    CompareExchange,
    Increment,
    Decrement,
}

impl Translator<'_, '_> {
    fn update_for(&mut self, ty: PtxType) -> Result<Update> {
        use Update::*;
        if ty.is_float() {
            let [add, min, max] = [Alu::FAdd, Alu::FMin, Alu::FMax].map(Combine);
            self.modifiers.flag("noftz");
            return self.choice(&[("add", add), ("min", min), ("max", max), ("exch", Exchange)]);
        }
        self.choice(&[
            ("add", Combine(Alu::Add)),
            ("and", Combine(Alu::And)),
            ("or", Combine(Alu::Or)),
            ("xor", Combine(Alu::Xor)),
            ("min", Combine(ty.by_sign(Alu::MinS, Alu::MinU))),
            ("max", Combine(ty.by_sign(Alu::MaxS, Alu::MaxU))),
            ("exch", Exchange),
            ("cas", CompareExchange),
            ("inc", Increment),
            ("dec", Decrement),
        ])
    }

    pub(super) fn atomic(&mut self, has_result: bool) -> Result<()> {
        if self.modifiers.flag("b128") {
            return Err(self.refuse_modifier("b128"));
        }
        self.ignore_cache_hints();
        let (ty, count) = self.vector_type()?;
        let (update, ordering) = (self.update_for(ty)?, self.ordering(Order::Relaxed));
        let wanted = 2 + usize::from(has_result) + usize::from(update == Update::CompareExchange);
        if self.operands.len() != wanted {
            return Err(self.miscounted(wanted));
        }
        let (result, rest) = self.operands.split_at(has_result.into());
        let space = self.state_space();
        let (space, start) = self.writable_place(&rest[0], space)?;
        let size = ty.whole().bytes();
        let access = Access { atomic: Some(ordering), ..Access::new(space, size.max(4)) };
        let mut olds = Vec::new();
        for index in 0..count {
            let mut operands = Vec::new();
            for operand in &rest[1..] {
                operands.push(self.read(&self.elements(operand, count)?[index], ty.whole())?);
            }
            let address = self.b.alu_with(Alu::Add, start, index as u64 * u64::from(size));
            olds.push(self.update(update, ty, access, address, &operands));
        }
        self.signalled = true;
        result.iter().try_for_each(|result| self.write_each(self.elements(result, count)?, &olds))
    }

    /// Gives the old value.
    fn update(
        &mut self,
        update: Update,
        ty: PtxType,
        access: Access,
        address: Value,
        operands: &[Value],
    ) -> Value {
        let native = match update {
            _ if ty.element.bits() < 32 || ty.packed => None,
            Update::Combine(Alu::FMin | Alu::FMax) | Update::Increment | Update::Decrement => None,
            Update::Combine(alu) => Some(AtomicOp::Update(alu)),
            Update::Exchange => Some(AtomicOp::Exchange),
            Update::CompareExchange => Some(AtomicOp::CompareExchange),
        };
        let always = self.b.bool(true);
        if let Some(op) = native {
            let args = [&[address, always], operands].concat();
            return self.b.value(Op::Atomic(op, access), &args, ty.whole());
        }
        if update == Update::CompareExchange {
            self.guesses.push(operands[0]);
        }
        update_by_swapping(&mut self.b, access, address, ty.whole(), |b, old| {
            updated(b, update, ty, old, operands)
        })
    }
}

fn updated(b: &mut Builder, update: Update, ty: PtxType, old: Value, operands: &[Value]) -> Value {
    let operand = operands[0];
    match update {
        Update::Combine(alu) if ty.packed => {
            let halves = [0, ty.element.bits()].map(|start| {
                let pair = [old, operand].map(|whole| b.extract(whole, start, ty.element));
                b.alu(alu, &pair)
            });
            b.pack(&halves, ty.whole())
        }
        Update::Combine(alu) => b.alu(alu, &[old, operand]),
        Update::Exchange => operand,
        Update::CompareExchange => {
            let matches = b.alu(Alu::Eq, &[old, operand]);
            b.select(matches, operands[1], old)
        }
        Update::Increment => wrapping_increment(b, old, operand),
        Update::Decrement => wrapping_decrement(b, old, operand),
    }
}
