//! Leading threads that would end to a place where they can do more.

use warpsmith_ir::{Builder, Function, Label, Op};

/// Makes the threads that would end in a construct's first region leave the construct instead.
pub fn break_in_place_of_ending(function: &mut Function, label: Label) {
    let mut ends = Vec::new();
    function.walk(function[label].op.regions()[0], &mut |inst, data| {
        if matches!(data.op, Op::Return | Op::Exit) {
            ends.push(inst);
        }
    });
    ends.into_iter().for_each(|inst| function[inst].op = Op::Break(label));
}

/// Makes every way out of a kernel's body lead to what is built next.
pub fn gather_ends(b: &mut Builder) {
    let body = b.body;
    let thread = std::mem::take(&mut b[body].insts);
    let whole = b.begin_block(&[]);
    thread.into_iter().for_each(|inst| b.append(inst));
    b.end();
    break_in_place_of_ending(b, whole);
}
