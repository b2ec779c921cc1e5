//! Ways around the faults and limits of Mesa's software driver, which nothing else gets.

pub use super::nesting::keep_nesting_shallow;

use super::{hidden_zero, own_shared_memory};
use smallvec::smallvec;
use warpsmith_ir::Alu::{Ceil, Floor, RoundToEven, RoundToZero};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, Function, InstData, Kernel, Label, Op, Order, Scope, Space,
    Type, Value, Values,
};
use warpsmith_lower::maths::{Number, formula};
use warpsmith_opt::{edit, gather_ends, replace_values, rewrite};

/// Where a vector is wider than the processor's registers, the driver rounds 3.5 to 3, and takes any
/// `f64` over 2²⁴ to be whole.
pub fn round_to_whole_numbers(kernel: &mut Kernel, types: &[Type]) {
    replace_values(kernel, |b, inst| {
        let Op::Alu(alu @ (Floor | Ceil | RoundToZero | RoundToEven)) = inst.op else {
            return None;
        };
        let is_chosen = types.contains(&b.ty(inst.args[0]));
        is_chosen.then(|| formula(b, &inst.args, |x, _| round_by_bits(alu, x)))
    });
}

fn round_by_bits(alu: Alu, x: Number<'_>) -> Number<'_> {
    let (size, places) = (x.abs(), x.fraction_bits());
    let exponent = (size.bits() >> places) - x.exponent_bias() as u64;
    let fraction = size.bits().literal((1 << places) - 1) >> exponent.binary(Alu::MinU, places);
    let whole = (size.bits() & !fraction).float().unless(size.lt(1.0), 0.0);
    let (excess, is_odd) = (size - whole, !(whole.bits() & (fraction + 1)).eq(0));
    let rounded = match alu {
        Floor => whole.unless(excess.gt(0.0) & x.lt(0.0), whole + 1.0),
        Ceil => whole.unless(excess.gt(0.0) & x.gt(0.0), whole + 1.0),
        RoundToEven => whole.unless(excess.gt(0.5) | excess.eq(0.5) & is_odd, whole + 1.0),
        _ => whole,
    };
    rounded.copy_sign(x)
}

/// The driver takes a constant zero on either side of a division to give zero.
pub fn avoid_division_with_zero(kernel: &mut Kernel) {
    replace_values(kernel, |b, inst| {
        let (Op::Alu(Alu::FDiv), &[dividend, divisor]) = (inst.op, &*inst.args) else {
            return None;
        };
        if b.bits(divisor) == Some(0) {
            return Some(formula(b, &[dividend], |x, _| x * f64::INFINITY));
        }
        if b.bits(dividend) != Some(0) {
            return None;
        }
        Some(formula(b, &[divisor], |x, _| {
            let quotient = x.literal(0.0).copy_sign(x);
            x.literal(f64::NAN).unless(x.abs().gt(0.0), quotient)
        }))
    });
}

/// The driver does a 64-bit operation on some constants in halves, and with over 8 lanes it
/// overruns its stack when it joins them. So this adds a zero that it cannot see to each.
pub fn hide_wide_constants(kernel: &mut Kernel) {
    replace_values(kernel, |b, inst| {
        let is_wide = |b: &Builder, value| b.ty(value) == Type::I64;
        let Op::Alu(_) = inst.op else { return None };
        if !inst.args.iter().any(|&arg| is_wide(b, arg)) {
            return None;
        }
        let zero = hidden_zero(b);
        let hide = |&arg: &Value| match b.bits(arg) {
            Some(_) if is_wide(b, arg) => {
                let zero = b.resize(zero, Type::I64, false);
                b.add(zero, arg)
            }
            _ => arg,
        };
        let args: Values = inst.args.iter().map(hide).collect();
        Some(b.value(inst.op, &args, b.ty(inst.results[0])))
    });
}

/// Lets one warp wait for another through shared memory. Tells whether it changed anything, and
/// then the result uses locals.
///
/// The driver runs a workgroup's subgroups in turn, and all that its barrier does is pass on the
/// turn. So a loop that watches shared memory gets a barrier, and a true barrier counts arrivals
/// instead. A subgroup that ends stops the others, so they all meet at the end.
pub fn let_warps_take_turns(kernel: &mut Kernel) -> bool {
    let loops = watching_loops(&kernel.body);
    let Some(block) = kernel.block.filter(|_| !loops.is_empty()) else { return false };
    let counter = own_shared_memory(kernel, 4);
    let access = Access::new(Space::Shared, 4).ordered(Order::AcqRel, Scope::Block);
    let expected = edit(&mut kernel.body, |b| {
        gather_ends(b);
        b.emit(Op::Barrier, &[], &[]);
        b.local(Type::I32)
    });
    rewrite(&mut kernel.body, |b, inst| {
        let Op::Barrier = inst.op else { return None };
        let (address, before) = (counter.address(b), b.get(expected));
        let all = b.alu_with(Alu::Add, before, block.iter().product::<u32>().into());
        b.set(expected, all);
        let args: Values = smallvec![address, b.bool(true), b.i32(1)];
        b.value(Op::Atomic(AtomicOp::Update(Alu::Add), access), &args, Type::I32);
        let (label, _) = b.begin_loop(&[], &[]);
        b.emit(Op::Barrier, &[], &[]);
        let arrived = b.load(Type::I32, access.ordered(Order::Acquire, Scope::Block), address);
        let surplus = b.sub(arrived, all);
        let is_short = b.alu_with(Alu::LtS, surplus, 0);
        b.when(is_short, |b| b.continue_to(label, &[]));
        b.break_to(label, &[]);
        b.end();
        Some(Values::new())
    });
    edit(&mut kernel.body, |b| {
        for label in loops {
            b.prepend(b[label].op.regions()[0], |b| b.emit(Op::Barrier, &[], &[]));
        }
        b.prepend(b.body, |b| {
            let (address, zero) = (counter.address(b), b.i32(0));
            b.set(expected, zero);
            b.store(access.ordered(Order::Relaxed, Scope::Block), address, zero);
            b.emit(Op::Barrier, &[], &[]);
        });
    });
    true
}

/// The loops that read atomics in shared memory, and neither write one nor hold a barrier.
fn watching_loops(function: &Function) -> Vec<Label> {
    let is_watched = |access: Access| access.space == Space::Shared && access.atomic.is_some();
    let mut watches = |inst: &InstData| matches!(inst.op, Op::Load(it) if is_watched(it));
    let mut acts = |inst: &InstData| match inst.op {
        Op::Store(access) | Op::Atomic(_, access) => is_watched(access),
        op => op == Op::Barrier,
    };
    let mut loops = Vec::new();
    function.walk(function.body, &mut |label, inst| {
        if let Op::Loop(body) = inst.op
            && function.any(body, &mut watches)
            && !function.any(body, &mut acts)
        {
            loops.push(label);
        }
    });
    loops
}
