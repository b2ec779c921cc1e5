//! What the files of `crates/filetests` cannot say: the findings of analyses, and huge kernels.

mod divergence;
mod structure;

use warpsmith_ir::{
    Access, Alu, Axis, Builder, Kernel, Param, ParamKind, Space, Special, Type, Value,
};

const THREADS: u32 = 64;
const GLOBAL: Access = Access { space: Space::Global, align: 4, atomic: None };

/// What a test's kernel starts from.
struct Start<'a> {
    kernel: &'a mut Kernel,
    thread: Value,
    /// A word of noise that is this thread's own.
    x: Value,
    /// Where that word is.
    address: Value,
}

/// A kernel that replaces each thread's word with what `body` gives.
fn kernel(body: impl FnOnce(&mut Builder, Start) -> Value) -> Kernel {
    let (mut kernel, mut b) = (Kernel::new("test"), Builder::default());
    kernel.params.push(Param::new("words", ParamKind::Buffer { align: 4, writable: true }));
    kernel.block = Some([THREADS, 1, 1]);
    let (words, thread) = (b.param(Type::I64), b.special(Special::ThreadIdx(Axis::X)));
    let index = b.resize(thread, Type::I64, false);
    let offset = b.alu_with(Alu::Mul, index, 4);
    let address = b.add(words, offset);
    let x = b.load(Type::I32, GLOBAL, address);
    let result = body(&mut b, Start { kernel: &mut kernel, thread, x, address });
    b.store(GLOBAL, address, result);
    Kernel { body: b.finish(), ..kernel }
}

/// `for i in 0..end { state = body(i, state) }`
fn repeat(
    b: &mut Builder,
    end: Value,
    state: Value,
    body: impl FnOnce(&mut Builder, Value, Value) -> Value,
) -> Value {
    let zero = b.i32(0);
    let (label, params) = b.begin_loop(&[zero, state], &[Type::I32]);
    let is_done = b.alu(Alu::LeU, &[end, params[0]]);
    b.when(is_done, |b| b.break_to(label, &params[1..]));
    let next = [b.alu_with(Alu::Add, params[0], 1), body(b, params[0], params[1])];
    b.continue_to(label, &next);
    b.end()[0]
}
