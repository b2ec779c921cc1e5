//! Mbarriers, for devices that lack them. Each is one atomic word, and a state is a copy of that.
//!
//! From the lowest bit up, the word has the phase's parity, the arrivals that a phase expects, those
//! that are pending, and the signed count of bytes that are. Every change is an addition. The thread whose
//! own leaves nothing pending starts the next phase with another.

use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, Arrival, AtomicOp, Builder, Kernel, MbarrierOp, Op, Order, Scope, Space, Type,
    Value, Values,
};
use warpsmith_opt::rewrite;

const COUNT_BITS: u32 = 20;
const EXPECTED: u32 = 1;
const PENDING: u32 = EXPECTED + COUNT_BITS;
const BYTES: u32 = PENDING + COUNT_BITS;

pub fn lower_mbarriers(kernel: &mut Kernel) {
    for function in kernel.functions_mut() {
        if !function.has(|inst| matches!(inst.op, Op::Mbarrier(_))) {
            continue;
        }
        rewrite(function, |b, inst| {
            let Op::Mbarrier(op) = inst.op else { return None };
            let mut results = lower(b, op, &inst.args);
            results.truncate(inst.results.len());
            Some(results)
        });
    }
}

fn lower(b: &mut Builder, op: MbarrierOp, args: &[Value]) -> Values {
    let address = args[0];
    match op {
        MbarrierOp::Init => {
            let word = times(b, args[1], 1 << EXPECTED | 1 << PENDING);
            b.store(Access::new(Space::Shared, 8), address, word);
        }
        MbarrierOp::Invalidate => {}
        MbarrierOp::Expect { .. } => {
            let change = times(b, args[1], 1 << BYTES);
            advance(b, address, change, Order::Relaxed);
        }
        MbarrierOp::Complete { of_copy, .. } => {
            let change = times(b, args[1], -1 << BYTES);
            advance(b, address, change, if of_copy { Order::Release } else { Order::Relaxed });
        }
        MbarrierOp::Arrive(arrival) => return smallvec![arrive(b, arrival, address, args[1])],
        MbarrierOp::AwaitCopies { counts } => {
            // A group more does not mislead later waits, since all before it is then over.
            b.emit(Op::AsyncCommit, &[], &[]);
            b.emit(Op::AsyncWait { pending: 0 }, &[], &[]);
            if counts {
                let one = b.i32(1);
                arrive(b, Arrival { releases: true, ..Arrival::default() }, address, one);
            } else {
                // The thread's own arrival, which is still to come, need not release.
                let nothing = b.i64(0);
                add(b, address, nothing, Order::Release);
            }
        }
        MbarrierOp::Test { acquires, .. } => {
            let order = if acquires { Order::Acquire } else { Order::Relaxed };
            let word = b.load(Type::I64, access(order), address);
            // A state has its parity where the word does.
            let [now, asked] = [word, args[1]].map(|it| b.resize(it, Type::I32, false));
            let difference = b.xor(now, asked);
            let parity = b.alu_with(Alu::And, difference, 1);
            return smallvec![b.alu_with(Alu::Ne, parity, 0)];
        }
        MbarrierOp::PendingCount => {
            let count = b.field(args[0], PENDING, COUNT_BITS, false);
            return smallvec![b.resize(count, Type::I32, false)];
        }
    }
    Values::new()
}

fn arrive(b: &mut Builder, arrival: Arrival, address: Value, operand: Value) -> Value {
    let each = (-1 << PENDING) - (i64::from(arrival.drops) << EXPECTED);
    let change = if arrival.expects {
        let bytes = times(b, operand, 1 << BYTES);
        b.alu_with(Alu::Add, bytes, each as u64)
    } else {
        times(b, operand, each)
    };
    let order = if arrival.releases { Order::Release } else { Order::Relaxed };
    if arrival.is_not_last {
        add(b, address, change, order)
    } else {
        advance(b, address, change, order)
    }
}

/// Changes the word, and ends the phase if that was all that it waited for. Gives the old word.
fn advance(b: &mut Builder, address: Value, change: Value, order: Order) -> Value {
    let old = add(b, address, change, order);
    let new = b.add(old, change);
    let is_over = b.alu_with(Alu::LtU, new, 1 << PENDING);
    b.when(is_over, |b| {
        let expected = b.alu_with(Alu::ShrU, new, EXPECTED.into());
        let refill = b.alu_with(Alu::Shl, expected, PENDING.into());
        let flipped = b.alu_with(Alu::Xor, new, 1);
        let flip = b.sub(flipped, new);
        let change = b.add(refill, flip);
        add(b, address, change, Order::Relaxed);
    });
    old
}

fn add(b: &mut Builder, address: Value, change: Value, order: Order) -> Value {
    let always = b.bool(true);
    let op = Op::Atomic(AtomicOp::Update(Alu::Add), access(order));
    b.value(op, &[address, always, change], Type::I64)
}

fn access(order: Order) -> Access {
    Access::new(Space::Shared, 8).ordered(order, Scope::Cluster)
}

fn times(b: &mut Builder, count: Value, factor: i64) -> Value {
    let count = b.resize(count, Type::I64, false);
    b.alu_with(Alu::Mul, count, factor as u64)
}
