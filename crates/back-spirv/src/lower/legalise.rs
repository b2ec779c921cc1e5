//! Spells out what SPIR-V lacks, and what it leaves undefined where the IR does not.
//!
//! Afterwards an opcode means what the SPIR-V instruction for it does, so nothing may fold it:
//! `LeadingZeros` gives the highest set bit and `TrailingZeros` the lowest, or -1 if there is none.

use crate::{Feature, Options};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{
    Builder, Function, Kernel, Op, Shuffle, SideTable, Signature, Special, Type, Value, WarpOp,
    float,
};
use warpsmith_lower::formulas::{funnel_shift, source_lane};
use warpsmith_opt::address::{cut, join};
use warpsmith_opt::replace_values;

pub fn legalise(kernel: &mut Kernel, options: &Options) {
    let (width, is_strict) = (kernel.warp_width, !kernel.fast_math);
    let shows_bits = values_whose_bits_show(&kernel.body);
    let may_flush = |ty| {
        !options.has(if ty == Type::F64 { Feature::Subnormals64 } else { Feature::Subnormals32 })
    };
    replace_values(kernel, |b, inst| match (inst.op, &*inst.args) {
        (Op::Alu(alu @ (FNeg | FAbs)), &[x]) if shows_bits[inst.results[0]] => {
            let (ty, bits) = (b.ty(x), b.bitcast(x, b.ty(x).as_int()));
            let bits = match alu {
                FNeg => b.alu_with(Xor, bits, ty.sign_bit()),
                _ => b.alu_with(And, bits, !ty.sign_bit()),
            };
            Some(b.bitcast(bits, ty))
        }
        (Op::Alu(alu @ (FMin | FMax)), &[x, y]) if is_strict => {
            let wins = b.alu(FLt, &if alu == FMin { [x, y] } else { [y, x] });
            let is_alone = b.alu(FNe, &[y, y]);
            let is_kept = b.or(wins, is_alone);
            Some(b.select(is_kept, x, y))
        }
        (Op::Alu(FMul), &[x, y]) if is_strict && may_flush(b.ty(x)) => {
            scale_up(b, x, y).or_else(|| scale_up(b, y, x))
        }
        (Op::Alu(alu), args) => expand(b, alu, args, b.ty(inst.results[0])),
        (Op::Warp(WarpOp::Shuffle(mode)), &[value, selector]) => {
            let (mode, lane) = match mode {
                Shuffle::Xor => (mode, b.alu_with(And, selector, (width - 1).into())),
                _ => {
                    let lane = b.special(Special::LaneId);
                    (Shuffle::Index, source_lane(b, mode, lane, selector, width))
                }
            };
            Some(b.value(Op::Warp(WarpOp::Shuffle(mode)), &[value, lane], b.ty(value)))
        }
        // A vote of the whole subgroup would take in its other warps.
        (Op::Warp(vote @ (WarpOp::Any | WarpOp::All)), &[holds]) if options.subgroup > width => {
            let (asked, compare) =
                if vote == WarpOp::Any { (holds, Ne) } else { (b.not(holds), Eq) };
            let lanes = b.value(Op::Warp(WarpOp::Ballot), &[asked], Type::I32);
            Some(b.alu_with(compare, lanes, 0))
        }
        _ => None,
    });
}

/// Changing a sign is free as part of float arithmetic, but need not keep a NaN or a subnormal.
fn values_whose_bits_show(function: &Function) -> SideTable<Value, bool> {
    let mut shows = SideTable::beside(&function.values);
    function.walk(function.body, &mut |_, inst| {
        let computes = match inst.op {
            Op::Alu(FNeg | FAbs | CopySign | FMin | FMax) => false,
            Op::Alu(alu) => !matches!(alu.signature(), Signature::Select | Signature::Bitcast),
            op => matches!(op, Op::Math(_)),
        };
        inst.args.iter().for_each(|&arg| shows[arg] |= !computes);
    });
    shows
}

/// A product with a power of two that makes any subnormal normal, for a driver that may flush those.
/// Code with ordinary inputs gets here, since that is a way to count zeros and to widen small floats.
fn scale_up(b: &mut Builder, x: Value, factor: Value) -> Option<Value> {
    let (ty, power) = (b.ty(x), b.bits(factor)?);
    let least_normal: u64 = if ty == Type::F64 { 1 << 52 } else { 1 << 23 };
    let step = float::decode(ty, power) * float::decode(ty, 1);
    if !(power.is_multiple_of(least_normal) && step.is_finite())
        || step < float::decode(ty, least_normal)
    {
        return None;
    }
    let (bits, step) = (b.bitcast(x, ty.as_int()), b.float(ty, step));
    let size = b.alu_with(And, bits, !ty.sign_bit());
    let (is_small, steps) =
        (b.alu_with(LtU, size, least_normal), b.convert(UnsignedToFloat, size, ty));
    let (small, ordinary) = (b.fmul(steps, step), b.fmul(x, factor));
    let small = legal(b, CopySign, &[small, x]);
    Some(b.select(is_small, small, ordinary))
}

fn legal(b: &mut Builder, alu: Alu, args: &[Value]) -> Value {
    expand(b, alu, args, b.ty(args[0])).unwrap_or_else(|| b.alu(alu, args))
}

fn expand(b: &mut Builder, alu: Alu, args: &[Value], to: Type) -> Option<Value> {
    let (x, from) = (args[0], b.ty(args[0]));
    Some(match alu {
        DivU | RemU => {
            let divisor = b.alu_with(MaxU, args[1], 1);
            b.alu(alu, &[x, divisor])
        }
        DivS | RemS => {
            let (is_least, is_minus_one) =
                (b.alu_with(Eq, x, to.sign_bit()), b.alu_with(Eq, args[1], u64::MAX));
            let (overflows, is_zero) = (b.and(is_least, is_minus_one), b.alu_with(Eq, args[1], 0));
            let (is_undefined, one) = (b.or(overflows, is_zero), b.constant(to, 1));
            let divisor = b.select(is_undefined, one, args[1]);
            let quotient = b.alu(DivS, &[x, divisor]);
            let product = b.mul(quotient, divisor);
            if alu == DivS { quotient } else { b.sub(x, product) }
        }
        FunnelLeft | FunnelRight => funnel_shift(b, alu, args),
        LeadingZeros | TrailingZeros | CountOnes | ReverseBits | SwapBytes if to == Type::I64 => {
            by_halves(b, alu, x)
        }
        LeadingZeros => {
            let highest = b.value(Op::Alu(alu), args, to);
            let last = b.i32(31);
            b.sub(last, highest)
        }
        TrailingZeros => {
            let lowest = b.value(Op::Alu(alu), args, to);
            b.alu_with(MinU, lowest, 32)
        }
        SwapBytes => {
            let [odd, even] = [(8, 0x00ff_00ff), (24, 0xff00_ff00)].map(|(count, kept)| {
                let (left, right) = (b.alu_with(Shl, x, count), b.alu_with(ShrU, x, 32 - count));
                let rotated = b.or(left, right);
                b.alu_with(And, rotated, kept)
            });
            b.or(odd, even)
        }
        CopySign => {
            let [magnitude, sign] =
                [(x, !to.sign_bit()), (args[1], to.sign_bit())].map(|(it, kept)| {
                    let bits = b.bitcast(it, to.as_int());
                    b.alu_with(And, bits, kept)
                });
            let bits = b.or(magnitude, sign);
            b.bitcast(bits, to)
        }
        FloatToSigned | FloatToUnsigned => {
            let (least, top) = match alu {
                FloatToSigned => (to.sign_bit(), to.sign_bit() as f64),
                _ => (0, 2.0 * to.sign_bit() as f64),
            };
            let [low, high, zero] = [-(least as f64), top, 0.0].map(|it| b.float(from, it));
            let (is_below, is_above) = (b.alu(FLt, &[x, low]), b.alu(FLe, &[high, x]));
            let (reaches, stops) = (b.alu(FLe, &[low, x]), b.alu(FLt, &[x, high]));
            let fits = b.and(reaches, stops);
            let safe = b.select(fits, x, zero);
            let converted = b.convert(alu, safe, to);
            let (least, most) = (b.constant(to, least), b.constant(to, least.wrapping_sub(1)));
            let capped = b.select(is_above, most, converted);
            if alu == FloatToSigned { b.select(is_below, least, capped) } else { capped }
        }
        ZeroExtend | SignExtend if from.is_bool() => {
            let on = b.constant(to, if alu == ZeroExtend { 1 } else { u64::MAX });
            let off = b.constant(to, 0);
            b.select(x, on, off)
        }
        _ => return None,
    })
}

/// Vulkan counts and reverses bits only in 32-bit words.
fn by_halves(b: &mut Builder, alu: Alu, x: Value) -> Value {
    let halves = cut(b, x, Type::I32);
    let [low, high] = [0, 1].map(|at| legal(b, alu, &[halves[at]]));
    let (near, far) = if alu == LeadingZeros { (high, low) } else { (low, high) };
    let sum = b.add(near, far);
    let count = match alu {
        ReverseBits | SwapBytes => return join(b, &[high, low], Type::I64),
        CountOnes => sum,
        _ => {
            let runs_on = b.alu_with(Eq, near, 32);
            b.select(runs_on, sum, near)
        }
    };
    b.resize(count, Type::I64, false)
}
