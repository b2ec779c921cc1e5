//! Gives each recursive call of a warp its own copy of the variables that are in memory.

use smallvec::smallvec;
use warpsmith_ir::{
    Alu, Builder, Class, Function, Kernel, MessageData, Op, SideTable, Space, Symbol, SymbolData,
    Type,
};
use warpsmith_opt::{edit, rewrite};

/// Only the checker runs this, and the rest of its shared memory is for the export's own variables.
const STACK_BYTES: u32 = 128 << 10;

/// Where one function's variables lie, from the start of its frame.
#[derive(Default)]
struct Frame {
    offsets: SideTable<Symbol, Option<u32>>,
    bytes: u32,
}

impl Frame {
    fn of(function: &Function, kernel: &Kernel, align: u32) -> Self {
        let mut frame = Self::default();
        function.walk(function.body, &mut |_, inst| {
            let Op::SymbolAddress(symbol) = inst.op else { return };
            let data = &kernel.symbols[symbol];
            if function.is_callee()
                && data.space == Space::Shared
                && frame.offsets[symbol].is_none()
            {
                frame.offsets[symbol] = Some(frame.bytes);
                // A frame past the stack faults, so its exact size does not matter.
                let size = data.size.unwrap_or(0).min(STACK_BYTES + 1).next_multiple_of(align);
                frame.bytes = (frame.bytes + size).min(2 * STACK_BYTES);
            }
        });
        frame
    }
}

/// Each callee gets a last parameter: how much of the stack its callers use.
pub fn put_variables_on_a_stack(kernel: &mut Kernel) {
    let align = kernel.symbols.values().map(|symbol| symbol.align).fold(16, u32::max);
    let frames: Vec<_> = kernel.functions().map(|it| Frame::of(it, kernel, align)).collect();
    if frames.iter().all(|frame| frame.bytes == 0) {
        return;
    }
    let stack = kernel.symbols.push(SymbolData::shared("<stack>", Some(STACK_BYTES), align));
    let text =
        format!("recursion uses up the {STACK_BYTES} bytes that a gang has for its variables");
    let overflow = kernel.messages.push(MessageData::text(text));
    for (function, frame) in kernel.functions_mut().zip(&frames) {
        let enter = |b: &mut Builder| {
            let used = if b.is_callee() { b.param(Type::I32) } else { b.i32(0) };
            let end = b.alu_with(Alu::Add, used, frame.bytes.into());
            if frame.bytes > 0 {
                let fits = b.alu_with(Alu::LeU, end, STACK_BYTES.into());
                b.emit(Op::Check(Class::Limit, overflow), &[fits], &[]);
            }
            (used, end)
        };
        let (used, end) = edit(function, |b| b.prepend(b.body, enter));
        rewrite(function, |b, inst| match inst.op {
            Op::SymbolAddress(symbol) => {
                let offset = b.alu_with(Alu::Add, used, frame.offsets[symbol]?.into());
                let start = b.value(Op::SymbolAddress(stack), &[], Type::I32);
                Some(smallvec![b.add(start, offset)])
            }
            Op::Call(_) => {
                let types = b.types(&inst.results);
                Some(b.results_of(inst.op, &[&inst.args[..], &[end]].concat(), &types))
            }
            _ => None,
        });
    }
}
