//! A 64-bit division is a long subroutine, and most have operands that fit in 32 bits.

use warpsmith_ir::{Alu, Builder, Function, InstData, Kernel, Op, Type};
use warpsmith_opt::{has, replace_values};

fn short_form(function: &Function, inst: &InstData) -> Option<Alu> {
    let short = match inst.op {
        Op::Alu(Alu::DivS | Alu::DivU) => Alu::DivU,
        Op::Alu(Alu::RemS | Alu::RemU) => Alu::RemU,
        _ => return None,
    };
    (function.ty(inst.args[0]) == Type::I64).then_some(short)
}

pub fn shorten_long_division(kernel: &mut Kernel) {
    if !has(kernel, |inst| short_form(&kernel.body, inst).is_some()) {
        return;
    }
    replace_values(kernel, |b, inst| {
        let short = short_form(b, inst)?;
        let both = b.or(inst.args[0], inst.args[1]);
        let fit = b.alu_with(Alu::LeU, both, u32::MAX.into());
        let divide_words = |b: &mut Builder| {
            let words = [0, 1].map(|at| b.resize(inst.args[at], Type::I32, false));
            let result = b.alu(short, &words);
            b.resize(result, Type::I64, false)
        };
        Some(b.choose(fit, Type::I64, divide_words, |b| b.value(inst.op, &inst.args, Type::I64)))
    });
}
