//! The parts of an access: a base and a constant offset, and the values moved, whole or in pieces.

use warpsmith_ir::{Alu, Builder, Function, InstData, Op, Type, Value};

/// The base, and the offset that an instruction can hold.
pub fn split(function: &Function, address: Value) -> (Value, i32) {
    let (mut base, mut offset) = (address, 0i32);
    while let Some((inner, bits)) = function.with_constant(Alu::Add, base)
        && let Ok(step) = i32::try_from(function.ty(base).signed(bits))
        && let Some(sum) = offset.checked_add(step)
    {
        (base, offset) = (inner, sum);
    }
    (base, offset)
}

pub fn advance(b: &mut Builder, address: Value, bytes: i64) -> Value {
    if bytes == 0 { address } else { b.alu_with(Alu::Add, address, bytes as u64) }
}

/// The pieces of type `piece` that make up `value` in memory.
pub fn cut(b: &mut Builder, value: Value, piece: Type) -> Vec<Value> {
    let whole = b.bitcast(value, b.ty(value).as_int());
    let positions = (0..b.ty(value).bits()).step_by(piece.bits() as usize);
    let each = positions.map(|position| {
        let shifted =
            if position == 0 { whole } else { b.alu_with(Alu::ShrU, whole, position.into()) };
        let bits = b.resize(shifted, piece.as_int(), false);
        b.bitcast(bits, piece)
    });
    each.collect()
}

/// The value of type `ty` that `pieces` make up in memory.
pub fn join(b: &mut Builder, pieces: &[Value], ty: Type) -> Value {
    let mut whole = None;
    for (index, &piece) in (0..).zip(pieces) {
        let bits = b.bitcast(piece, b.ty(piece).as_int());
        let wide = b.resize(bits, ty.as_int(), false);
        whole = Some(whole.map_or(wide, |below| {
            let placed = b.alu_with(Alu::Shl, wide, index * u64::from(b.ty(piece).bits()));
            b.or(below, placed)
        }));
    }
    b.bitcast(whole.expect("a value has at least one piece"), ty)
}

/// The values that a load or a store moves.
pub fn moved(inst: &InstData) -> &[Value] {
    if let Op::Store(_) = inst.op { &inst.args[2..] } else { &inst.results }
}

pub fn size(function: &Function, inst: &InstData) -> u32 {
    moved(inst).iter().map(|&value| function.ty(value).bytes()).sum()
}
