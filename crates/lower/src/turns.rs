//! Work that a back end adds to the turns of a loop, such as looking whether to give up.

use warpsmith_ir::{Alu, Builder, Inst, Label, Type, Value};

/// Puts what `emit` appends at the start of a loop's body, and gives it the turn's number, which
/// counts from 1 and wraps. `continues` are all the loop's own.
pub fn start_each_turn(
    b: &mut Builder,
    label: Label,
    continues: &[Inst],
    emit: impl FnOnce(&mut Builder, Value),
) {
    let body = b[label].op.regions()[0];
    let (zero, before) = (b.i32(0), b.add_param(body, Type::I32));
    b[label].args.push(zero);
    b.span = b[label].span;
    b.prepend(body, |b| {
        let turn = b.alu_with(Alu::Add, before, 1);
        continues.iter().for_each(|&jump| b[jump].args.push(turn));
        emit(b, turn);
    });
}

/// Runs cold code once in each `period` turns, which is a power of two.
pub fn now_and_then(b: &mut Builder, turn: Value, period: u64, emit: impl FnOnce(&mut Builder)) {
    let phase = b.alu_with(Alu::And, turn, period - 1);
    let is_due = b.alu_with(Alu::Eq, phase, 0);
    b.when(is_due, |b| {
        b.mark_cold();
        emit(b);
    });
}
