//! Asynchronous copies, for devices that lack them: each copy is done at once.

use warpsmith_ir::{Access, Alu, Builder, Kernel, Op, Space, Type, Value, Values};
use warpsmith_opt::rewrite;

pub fn lower_async_copies(kernel: &mut Kernel) {
    let is_async = |op| matches!(op, Op::AsyncCopy { .. } | Op::AsyncCommit | Op::AsyncWait { .. });
    for function in kernel.functions_mut() {
        if !function.any(function.body, &mut |inst| is_async(inst.op)) {
            continue;
        }
        rewrite(function, |b, inst| {
            if let (Op::AsyncCopy { bytes }, &[to, from, to_read]) = (inst.op, &*inst.args) {
                copy(b, bytes.into(), to, from, to_read);
            }
            is_async(inst.op).then(Values::new)
        });
    }
}

fn copy(b: &mut Builder, bytes: u32, to: Value, from: Value, to_read: Value) {
    let (size, always) = (b.i32(bytes), b.bool(true));
    let is_whole = if to_read == size { always } else { b.alu(Alu::LeU, &[size, to_read]) };
    let words = &[Type::I32; 4][..bytes as usize / 4];
    let words = b.results_of(Op::Load(Access::new(Space::Global, bytes)), &[from, is_whole], words);
    let args = [&[to, always], &*words].concat();
    b.emit(Op::Store(Access::new(Space::Shared, bytes)), &args, &[]);
    if to_read == size {
        return;
    }

    // A partial copy has stored zeros, and now puts its few bytes over them.
    let last = b.alu_with(Alu::Sub, to_read, 1);
    let is_partial = b.alu_with(Alu::LtU, last, u64::from(bytes) - 1);
    b.when(is_partial, |b| {
        b.mark_cold();
        let (label, params) = b.begin_loop(&[last], &[]);
        let index = params[0];
        let wide = b.resize(index, Type::I64, false);
        let (source, target) = (b.add(from, wide), b.add(to, index));
        let byte = b.load(Type::I8, Access::new(Space::Global, 1), source);
        b.store(Access::new(Space::Shared, 1), target, byte);
        let is_first = b.alu_with(Alu::Eq, index, 0);
        b.when(is_first, |b| b.break_to(label, &[]));
        let previous = b.alu_with(Alu::Sub, index, 1);
        b.continue_to(label, &[previous]);
        b.end();
    });
}
