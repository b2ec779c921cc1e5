//! Atomic updates that a device, or the IR itself, has no instruction for.

use warpsmith_ir::{Access, Alu, AtomicOp, Builder, Op, Order, Type, Value};

/// Replaces the `ty` at `address` by `update` of it, in a compare-and-swap loop. Gives the old value.
pub fn update_by_swapping(
    b: &mut Builder,
    access: Access,
    address: Value,
    ty: Type,
    update: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    // The first guess reads no neighbour, since a buffer's last value may have none.
    let scope = access.atomic.expect("the access is atomic").scope;
    let peek = Access::new(access.space, ty.bytes()).ordered(Order::Relaxed, scope);
    let first = b.load(ty.as_int(), peek, address);

    // A narrow value shares its word with its neighbours. For a whole word, all this folds away.
    let word = if ty.bits() == 64 { Type::I64 } else { Type::I32 };
    let spare = u64::from(word.bytes() - ty.bytes());
    let byte = b.alu_with(Alu::And, address, spare);
    let address = b.alu_with(Alu::And, address, !spare);
    let byte = b.resize(byte, word, false);
    let shift = b.alu_with(Alu::Shl, byte, 3);
    let place = |b: &mut Builder, value| {
        let wide = b.resize(value, word, false);
        b.alu(Alu::Shl, &[wide, shift])
    };
    let ones = b.constant(word, ty.mask());
    let mask = place(b, ones);

    let first = place(b, first);
    let (label, params) = b.begin_loop(&[first], &[ty]);
    let expected = params[0];
    let old = b.alu(Alu::ShrU, &[expected, shift]);
    let old = b.resize(old, ty, false);
    let new = update(b, old);
    let new = place(b, new);
    let new = b.blend(mask, new, expected);
    let always = b.bool(true);
    let swap = Op::Atomic(AtomicOp::CompareExchange, access);
    let found = b.value(swap, &[address, always, expected, new], word);
    let has_swapped = b.alu(Alu::Eq, &[found, expected]);
    b.when(has_swapped, |b| b.break_to(label, &[old]));
    b.continue_to(label, &[found]);
    b.end()[0]
}

/// An atomic on memory that no other thread can reach meanwhile. Takes its operands, and gives the
/// old value.
pub fn update_in_place(b: &mut Builder, op: AtomicOp, access: Access, args: &[Value]) -> Value {
    let plain = Access { atomic: None, ..access };
    let (address, predicate, operand) = (args[0], args[1], args[2]);
    let old = b.value(Op::Load(plain), &[address, predicate], b.ty(operand));
    let new = match op {
        AtomicOp::Update(alu) => b.alu(alu, &[old, operand]),
        AtomicOp::Exchange => operand,
        AtomicOp::CompareExchange => {
            let is_expected = b.alu(Alu::Eq, &[old, operand]);
            b.select(is_expected, args[3], old)
        }
    };
    b.emit(Op::Store(plain), &[address, predicate, new], &[]);
    old
}

/// CUDA's `atomicInc`: counts up to `limit`, and then from zero.
pub fn wrapping_increment(b: &mut Builder, old: Value, limit: Value) -> Value {
    let wraps = b.alu(Alu::LeU, &[limit, old]);
    let next = b.alu_with(Alu::Add, old, 1);
    b.replace_if(wraps, next, 0)
}

/// CUDA's `atomicDec`. Zero wraps round to the largest value, which the minimum then brings down.
pub fn wrapping_decrement(b: &mut Builder, old: Value, limit: Value) -> Value {
    let previous = b.alu_with(Alu::Sub, old, 1);
    b.alu(Alu::MinU, &[previous, limit])
}
