//! Does 8- and 16-bit integer arithmetic in 32 bits.

use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, InstData, Kernel, Op, Signature, Type, Value, Values, WarpOp};
use warpsmith_opt::rewrite;

/// Leaves `i8` and `i16` only in accesses, selects, shuffles, the operands and results of
/// constructs and reports, bitcasts, extensions and truncations. It runs before widening.
pub fn lower_narrow_ints(kernel: &mut Kernel) {
    for function in kernel.functions_mut() {
        if function.values.values().any(|&(ty, _)| is_narrow(ty)) {
            rewrite(function, |b, inst| lower(b, inst).map(|value| smallvec![value]));
        }
    }
}

fn is_narrow(ty: Type) -> bool {
    ty == Type::I8 || ty == Type::I16
}

fn lower(b: &mut Builder, inst: &InstData) -> Option<Value> {
    let (Op::Alu(alu) | Op::Warp(WarpOp::Reduce(alu))) = inst.op else { return None };
    let (from, to) = (b.ty(inst.args[0]), b.ty(inst.results[0]));
    let wide = match alu.signature() {
        Signature::FloatToInt if is_narrow(to) => saturate(b, alu, inst.args[0], to),
        _ if !is_narrow(from) => return None,
        Signature::Extend | Signature::Truncate | Signature::Bitcast => return None,
        signature => {
            let args = inst.args.iter().enumerate();
            let args: Values = args.map(|(at, &arg)| widen(b, arg, high_bits(alu, at))).collect();
            match signature {
                Signature::IntCompare | Signature::IntToFloat => {
                    return Some(b.value(inst.op, &args, to));
                }
                _ if inst.op != Op::Alu(alu) => b.value(inst.op, &args, Type::I32),
                _ => compute(b, alu, &args, from.bits().into()),
            }
        }
    };
    Some(b.convert(Alu::Truncate, wide, to))
}

/// What an opcode needs above a narrow operand's own bits.
#[derive(Clone, Copy, PartialEq)]
enum HighBits {
    Anything,
    Zeros,
    Sign,
}

fn high_bits(alu: Alu, operand: usize) -> HighBits {
    use Alu::*;
    match (alu, operand) {
        (Add | Sub | Mul | And | Or | Xor | TrailingZeros | ReverseBits | SwapBytes, _)
        | (Shl, 0)
        | (FunnelLeft | FunnelRight, 0 | 2) => HighBits::Anything,
        (MulHighS | DivS | RemS | MinS | MaxS | LtS | LeS | SignedToFloat, _) | (ShrS, 0) => {
            HighBits::Sign
        }
        _ => HighBits::Zeros,
    }
}

fn widen(b: &mut Builder, value: Value, high: HighBits) -> Value {
    if let Some(bits) = b.bits(value) {
        let bits = if high == HighBits::Sign { b.ty(value).signed(bits) as u64 } else { bits };
        return b.constant(Type::I32, bits);
    }
    // A chain of narrow operations stays in 32 bits until something looks at the high ones.
    match b.operands_of(Alu::Truncate, value) {
        Some([wide]) if high == HighBits::Anything && b.ty(wide) == Type::I32 => wide,
        _ => b.resize(value, Type::I32, high == HighBits::Sign),
    }
}

/// An `i32` whose low `width` bits are the result.
fn compute(b: &mut Builder, alu: Alu, args: &[Value], width: u64) -> Value {
    match alu {
        Alu::MulHighS | Alu::MulHighU => {
            let product = b.mul(args[0], args[1]);
            b.alu_with(Alu::ShrU, product, width)
        }
        Alu::FunnelLeft | Alu::FunnelRight => {
            let high = b.alu_with(Alu::Shl, args[0], width);
            let joined = b.or(high, args[1]);
            let count = b.alu_with(Alu::And, args[2], width - 1);
            if alu == Alu::FunnelRight {
                return b.alu(Alu::ShrU, &[joined, count]);
            }
            let shifted = b.alu(Alu::Shl, &[joined, count]);
            b.alu_with(Alu::ShrU, shifted, width)
        }
        Alu::LeadingZeros => {
            let zeros = b.alu(alu, args);
            b.alu_with(Alu::Sub, zeros, 32 - width)
        }
        Alu::TrailingZeros => {
            let stopped = b.alu_with(Alu::Or, args[0], 1 << width);
            b.alu(alu, &[stopped])
        }
        Alu::ReverseBits | Alu::SwapBytes => {
            let at_top = b.alu(alu, args);
            b.alu_with(Alu::ShrU, at_top, 32 - width)
        }
        _ => b.alu(alu, args),
    }
}

fn saturate(b: &mut Builder, alu: Alu, float: Value, to: Type) -> Value {
    let wide = b.convert(alu, float, Type::I32);
    if alu == Alu::FloatToUnsigned {
        return b.alu_with(Alu::MinU, wide, to.mask());
    }
    let largest = to.mask() >> 1;
    let capped = b.alu_with(Alu::MinS, wide, largest);
    b.alu_with(Alu::MaxS, capped, !largest)
}
