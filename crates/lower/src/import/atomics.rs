//! Atomic updates that the IR has no instruction for.

use super::Folder;
use warpsmith_ir::{Access, Alu, AtomicOp, Op, Order, Type, Value};

impl Folder {
    /// Replaces the `ty` at `address` by `update` of it, in a compare-and-swap loop. Gives the old value.
    pub fn update_by_swapping(
        &mut self,
        access: Access,
        address: Value,
        ty: Type,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let always = self.bool(true);
        // A narrow value shares its word with its neighbours.
        let word = if ty.bits() == 64 { Type::I64 } else { Type::I32 };
        let spare = u64::from(word.bytes() - ty.bytes());
        let scope = access.atomic.expect("the access is atomic").scope;
        let own = Access::new(access.space, ty.bytes()).ordered(Order::Relaxed, scope);
        // The first guess reads no neighbour, since a buffer's last value may have none.
        let first = self.load(ty.as_int(), own, address);
        let byte = self.with(Alu::And, address, spare);
        let address = self.with(Alu::And, address, !spare);
        let byte = self.resize(byte, word, false);
        let shift = self.with(Alu::Shl, byte, 3);
        let mask = self.constant(word, ty.mask());
        let mask = self.op(Alu::Shl, [mask, shift]);

        let first = self.resize(first, word, false);
        let first = self.op(Alu::Shl, [first, shift]);
        let (label, params) = self.begin_loop(&[first], &[ty]);
        let expected = params[0];
        let old = self.op(Alu::ShrU, [expected, shift]);
        let old = self.resize(old, ty, false);
        let new = update(self, old);
        let new = self.resize(new, word, false);
        let new = self.op(Alu::Shl, [new, shift]);
        let new = self.blend(mask, new, expected);
        let swap = Op::Atomic(AtomicOp::CompareExchange, access);
        let found = self.value(swap, &[address, always, expected, new], word);
        let swapped = self.op(Alu::Eq, [found, expected]);
        self.when(swapped, |b| b.break_to(label, &[old]));
        self.continue_to(label, &[found]);
        self.end()[0]
    }

    /// CUDA's `atomicInc`: counts up to `limit`, and then from zero.
    pub fn wrapping_increment(&mut self, old: Value, limit: Value) -> Value {
        let wraps = self.op(Alu::LeU, [limit, old]);
        let next = self.with(Alu::Add, old, 1);
        self.replace_if(wraps, next, 0)
    }

    /// CUDA's `atomicDec`. Zero wraps round to the largest value, which the minimum then brings down.
    pub fn wrapping_decrement(&mut self, old: Value, limit: Value) -> Value {
        let previous = self.with(Alu::Sub, old, 1);
        self.op(Alu::MinU, [previous, limit])
    }
}
