//! Checks and prints in a module that stands alone, and so has no report buffer.

use warpsmith_ir::{
    Access, Alu, Class, Diagnostic, Hidden, Kernel, Op, Order, Scope, Space, Values,
};
use warpsmith_opt::{has, rewrite};

/// A thread that fails a check ends, after writing the source line to a word, if it is given one.
pub fn lower_reports_with_no_buffer(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    let mut print = None;
    kernel.body.walk(kernel.body.body, &mut |_, inst| {
        print = print.or(matches!(inst.op, Op::Print(_)).then_some(inst.span));
    });
    if let Some(span) = print {
        let why = "prints, which a SPIR-V module that stands alone cannot";
        let error = kernel.refusal(Class::Unsupported, why).at(kernel.locate(span));
        return Err(error.help("run it on the `vulkan` device, where it can"));
    }
    if !has(kernel, |inst| matches!(inst.op, Op::Check(..))) {
        return Ok(());
    }
    let word = kernel.add_hidden(Hidden::Fault);
    rewrite(&mut kernel.body, |b, inst| {
        let Op::Check(..) = inst.op else { return None };
        b.begin_if(inst.args[0], &[]);
        b.begin_else();
        b.mark_cold();
        let access = Access::new(Space::Global, 4).ordered(Order::Relaxed, Scope::Device);
        let (is_given, line) = (b.alu_with(Alu::Ne, word, 0), b.i32(inst.span.line.max(1)));
        b.emit(Op::Store(access), &[word, is_given, line], &[]);
        b.emit(Op::Return, &[], &[]);
        b.end();
        Some(Values::new())
    });
    Ok(())
}
