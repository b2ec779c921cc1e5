//! Keeps the warps of a warpgroup together where its products are emulated.
//!
//! On a card a product is over for all four warps at once, so one thread may then tell a producer to overwrite
//! its operands. Here each warp makes its own part, and so must wait until the others have made theirs.

use super::scratch::add_scratch;
use warpsmith_ir::{
    Access, Alu, Builder, Claim, Kernel, Op, Order, Queue, Scope, Space, Symbol, Type, Value,
    Values, WarpOp,
};
use warpsmith_opt::{edit, has, rewrite};

const WARPGROUP: u64 = 4;
/// A count of closed groups for each warp of the largest block.
const COUNTS_BYTES: u32 = 4 * 32;

pub fn wait_for_warpgroups(kernel: &mut Kernel) {
    // A barrier needs every warp of the group anyway.
    let has_signals = has(kernel, |inst| matches!(inst.op, Op::Mbarrier(_) | Op::Fence(_)));
    let has_products = has(kernel, |inst| inst.op == Op::Claim(Claim::Commit(Queue::Products)));
    if !has_signals || !has_products || kernel.has_fixed_shared_layout {
        return;
    }
    let counts = add_scratch(kernel, "<products>", COUNTS_BYTES);
    for function in kernel.functions_mut() {
        rewrite(function, |b, inst| {
            match inst.op {
                Op::Claim(Claim::Commit(Queue::Products)) => commit(b, counts),
                Op::Claim(Claim::Wait { queue: Queue::Products, pending, .. }) => {
                    wait(b, counts, pending)
                }
                _ => return None,
            }
            Some(Values::new())
        });
    }
    let clear = |b: &mut Builder| {
        let (warp, zero) = (b.warp_number(), b.i32(0));
        let address = count_of(b, counts, warp);
        b.store(access(Order::Relaxed), address, zero);
        b.emit(Op::Barrier, &[], &[]);
    };
    edit(&mut kernel.body, |b| b.prepend(b.body, clear));
}

fn access(order: Order) -> Access {
    Access::new(Space::Shared, 4).ordered(order, Scope::Block)
}

fn count_of(b: &mut Builder, counts: Symbol, warp: Value) -> Value {
    let start = b.value(Op::SymbolAddress(counts), &[], Type::I32);
    let offset = b.alu_with(Alu::Shl, warp, 2);
    b.add(start, offset)
}

fn commit(b: &mut Builder, counts: Symbol) {
    let warp = b.warp_number();
    let address = count_of(b, counts, warp);
    let count = b.load(Type::I32, access(Order::Relaxed), address);
    let more = b.alu_with(Alu::Add, count, 1);
    b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
    b.store(access(Order::Release), address, more);
}

fn wait(b: &mut Builder, counts: Symbol, pending: u8) {
    let warp = b.warp_number();
    let (own, first) = (count_of(b, counts, warp), b.alu_with(Alu::And, warp, !(WARPGROUP - 1)));
    let own = b.load(Type::I32, access(Order::Relaxed), own);
    let needed = b.alu_with(Alu::Sub, own, pending.into());
    let (label, _) = b.begin_loop(&[], &[]);
    let mut are_done = b.bool(true);
    for index in 0..WARPGROUP {
        let fellow = b.alu_with(Alu::Add, first, index);
        let address = count_of(b, counts, fellow);
        let count = b.load(Type::I32, access(Order::Acquire), address);
        let is_done = b.alu(Alu::LeS, &[needed, count]);
        are_done = b.and(are_done, is_done);
    }
    b.when(are_done, |b| b.break_to(label, &[]));
    b.end();
}
