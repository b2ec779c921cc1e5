//! Spells out, in instructions that x86 has, the arithmetic and the atomics that it lacks.

use crate::Level;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{
    Access, AtomicOp, Builder, Function, InstData, LaneOp, Op, Scalar, Scope, Type, Value, Values,
};
use warpsmith_lower::atomics::{update_by_swapping, update_in_place};
use warpsmith_lower::formulas::funnel_shift;
use warpsmith_opt::rewrite;

/// Whether AVX2 can do this on vectors, perhaps with the help of [`legalise`].
pub fn has_vector_form(alu: Alu, from: Type, to: Type) -> bool {
    match alu {
        DivS | DivU | RemS | RemU => to.bits() < 64,
        FloatToSigned | FloatToUnsigned => to.bits() < 64,
        SignedToFloat | UnsignedToFloat => from.bits() <= to.bits(),
        _ => true,
    }
}

pub fn legalise(function: &mut Function, level: Level) {
    rewrite(function, |b, inst| match inst.op {
        Op::Alu(alu) => {
            let to = b.ty(inst.results[0]);
            expand(b, level, alu, &inst.args, to).map(|value| Values::from_slice(&[value]))
        }
        // With no report buffer to tell, a failed check stops the program.
        Op::Check(..) => {
            let failed = b.not(inst.args[0]);
            b.when(failed, |b| _ = b.emit(Op::Unreachable, &[], &[]));
            Some(Values::new())
        }
        Op::Print(_) => Some(Values::new()),
        Op::Store(access)
            if !level.is_avx512()
                && b.ty(inst.args[1]).is_vector()
                && b.bits(inst.args[1]).is_none() =>
        {
            store_whole_if_full(b, access, inst);
            Some(Values::new())
        }
        op => {
            let (access, predicate) = (op.access()?, inst.args[1]);
            let is_plain = b.ty(predicate).is_vector() || b.bits(predicate) == Some(1);
            (!is_plain || access.atomic.is_some()).then(|| branch_on_predicate(b, access, inst))
        }
    });
}

/// AVX2's masked store takes ten times as long as a plain one on AMD's processors.
fn store_whole_if_full(b: &mut Builder, access: Access, inst: &InstData) {
    let off = b.not(inst.args[1]);
    let some_off = b.value(Op::Lanes(LaneOp::Any), &[off], Type::BOOL);
    b.begin_if(some_off, &[]);
    b.emit(inst.op, &inst.args, &[]);
    b.begin_else();
    b.store(access, inst.args[0], inst.args[2]);
    b.end();
}

fn branch_on_predicate(b: &mut Builder, access: Access, inst: &InstData) -> Values {
    let (types, mut args) = (b.types(&inst.results), inst.args.clone());
    let predicate = std::mem::replace(&mut args[1], b.bool(true));
    let run = |b: &mut Builder| match inst.op {
        Op::Atomic(op, _) => Values::from_slice(&[atomic(b, op, access, &args)]),
        op => b.results_of(op, &args, &types),
    };
    b.choose_each(predicate, &types, run, |b| types.iter().map(|&ty| b.constant(ty, 0)).collect())
}

/// Leaves only integer adds, exchanges and compare-exchanges, on memory that other processors share.
fn atomic(b: &mut Builder, op: AtomicOp, access: Access, args: &[Value]) -> Value {
    match op {
        _ if access.atomic.is_some_and(|ordering| ordering.scope == Scope::Block) => {
            update_in_place(b, op, access, args)
        }
        AtomicOp::Update(alu) if alu != Add => {
            update_by_swapping(b, access, args[0], b.ty(args[2]), |b, old| {
                b.alu(alu, &[old, args[2]])
            })
        }
        _ => {
            let ty = b.ty(args[2]);
            let mut args = Values::from_slice(args);
            args[2..].iter_mut().for_each(|operand| *operand = b.bitcast(*operand, ty.as_int()));
            let old = b.value(Op::Atomic(op, access), &args, ty.as_int());
            b.bitcast(old, ty)
        }
    }
}

/// Emits `alu`, spelt out if need be.
fn legal(b: &mut Builder, level: Level, alu: Alu, args: &[Value], to: Type) -> Value {
    expand(b, level, alu, args, to).unwrap_or_else(|| b.value(Op::Alu(alu), args, to))
}

/// Whether one instruction does this to vectors.
fn is_native(level: Level, alu: Alu, args: &[Value]) -> bool {
    match alu {
        FloatToUnsigned | UnsignedToFloat | SignedToFloat | ShrS | LeadingZeros => {
            level.is_avx512()
        }
        FunnelLeft | FunnelRight if args[0] == args[1] => level.is_avx512(),
        FunnelLeft | FunnelRight | CountOnes => level >= Level::Avx512Icl,
        _ => alu == SwapBytes,
    }
}

fn expand(b: &mut Builder, level: Level, alu: Alu, args: &[Value], to: Type) -> Option<Value> {
    let (x, from, vector) = (args[0], b.ty(args[0]), to.is_vector());
    let width = u64::from(from.bits());
    Some(match alu {
        _ if vector && is_native(level, alu, args) => return None,
        FunnelLeft | FunnelRight => funnel_shift(b, alu, args),
        FloatToUnsigned => {
            let half_way = b.float(from, to.sign_bit() as f64);
            let is_high = b.alu(FLe, &[half_way, x]);
            let lowered = b.fsub(x, half_way);
            let in_range = b.select(is_high, lowered, x);
            let signed = b.convert(FloatToSigned, in_range, to);
            let (low, high) = (b.alu_with(MaxS, signed, 0), b.alu_with(Xor, signed, to.sign_bit()));
            b.select(is_high, high, low)
        }
        UnsignedToFloat if !vector && width == 64 => {
            // Halved with its last bit kept, it rounds the same way.
            let (half, odd) = (b.alu_with(ShrU, x, 1), b.alu_with(And, x, 1));
            let (half, is_high) = (b.or(half, odd), b.alu_with(LtS, x, 0));
            let in_range = b.select(is_high, half, x);
            let float = b.convert(SignedToFloat, in_range, to);
            let doubled = b.fadd(float, float);
            b.select(is_high, doubled, float)
        }
        ReverseBits => {
            let bytes = legal(b, level, SwapBytes, args, to);
            [4, 2, 1].into_iter().fold(bytes, |value, size| swap_neighbours(b, value, size))
        }
        _ if !vector => return None,

        UnsignedToFloat if to.bits() > from.bits() => {
            let shifted = b.alu_with(Xor, x, from.sign_bit());
            let (float, shift) =
                (b.convert(SignedToFloat, shifted, to), b.float(to, from.sign_bit() as f64));
            b.fadd(float, shift)
        }
        UnsignedToFloat | SignedToFloat if alu == UnsignedToFloat || width == 64 => {
            // Each half converts exactly, so only their sum rounds.
            let word = from.with_scalar(Scalar::I32);
            let (high, low) =
                (b.alu_with(ShrU, x, width / 2), b.alu_with(And, x, from.mask() >> (width / 2)));
            let [high, low] = [(high, alu), (low, UnsignedToFloat)].map(|(half, alu)| {
                let half = b.resize(half, word, false);
                legal(b, level, if width == 64 { alu } else { SignedToFloat }, &[half], to)
            });
            let scale = b.float(to, (1u64 << (width / 2)) as f64);
            b.alu(Fma, &[high, scale, low])
        }
        DivS | DivU | RemS | RemU => {
            // An f64 quotient of 32-bit integers never rounds up to the next integer.
            let (up, down) = match alu {
                DivS | RemS => (SignedToFloat, FloatToSigned),
                _ => (UnsignedToFloat, FloatToUnsigned),
            };
            let [dividend, divisor] =
                [x, args[1]].map(|arg| legal(b, level, up, &[arg], to.with_scalar(Scalar::F64)));
            let quotient = b.fdiv(dividend, divisor);
            let quotient = legal(b, level, down, &[quotient], to);
            let product = b.mul(quotient, args[1]);
            if matches!(alu, DivS | DivU) { quotient } else { b.sub(x, product) }
        }
        MulHighS | MulHighU if width == 64 => multiply_high(b, alu, x, args[1]),
        ShrS if width == 64 => {
            let sign = sign_fill(b, x);
            let magnitude = b.xor(x, sign);
            let shifted = b.alu(ShrU, &[magnitude, args[1]]);
            b.xor(shifted, sign)
        }
        CountOnes => {
            let pairs = (0..3).fold(x, |value, power| {
                let (high, low) = neighbours(b, value, 1 << power);
                b.add(high, low)
            });
            let sums = b.alu_with(Mul, pairs, u64::MAX / 255);
            b.alu_with(ShrU, sums, width - 8)
        }
        TrailingZeros => {
            let (below, clear) = (b.alu_with(Sub, x, 1), b.not(x));
            let trailing = b.and(below, clear);
            // Skylake counts leading zeros, but not ones.
            if level != Level::Avx512 {
                return Some(legal(b, level, CountOnes, &[trailing], to));
            }
            let (leading, all) = (b.alu(LeadingZeros, &[trailing]), b.like(x, width));
            b.sub(all, leading)
        }
        LeadingZeros => {
            let smeared = (0..width.ilog2()).fold(x, |value, power| {
                let shifted = b.alu_with(ShrU, value, 1 << power);
                b.or(value, shifted)
            });
            let leading = b.not(smeared);
            legal(b, level, CountOnes, &[leading], to)
        }
        _ => return None,
    })
}

/// The upper and the lower of each pair of `size`-bit fields, both in the lower's place.
fn neighbours(b: &mut Builder, value: Value, size: u64) -> (Value, Value) {
    let lower = u64::MAX / ((1 << size) + 1);
    let shifted = b.alu_with(ShrU, value, size);
    (b.alu_with(And, shifted, lower), b.alu_with(And, value, lower))
}

fn swap_neighbours(b: &mut Builder, value: Value, size: u64) -> Value {
    let (high, low) = neighbours(b, value, size);
    let raised = b.alu_with(Shl, low, size);
    b.or(high, raised)
}

fn sign_fill(b: &mut Builder, value: Value) -> Value {
    let negative = b.alu_with(LtS, value, 0);
    b.resize(negative, Type::I64, true)
}

fn multiply_high(b: &mut Builder, alu: Alu, x: Value, y: Value) -> Value {
    let ((x_high, x_low), (y_high, y_low)) = (neighbours(b, x, 32), neighbours(b, y, 32));
    let multiply_add = |b: &mut Builder, left, right, addend| {
        let product = b.mul(left, right);
        let sum = b.add(product, addend);
        (sum, neighbours(b, sum, 32))
    };
    let lowest = b.mul(x_low, y_low);
    let carry = b.alu_with(ShrU, lowest, 32);
    let (_, (first_carry, middle)) = multiply_add(b, x_high, y_low, carry);
    let (_, (second_carry, _)) = multiply_add(b, x_low, y_high, middle);
    let (high, _) = multiply_add(b, x_high, y_high, first_carry);
    let unsigned = b.add(high, second_carry);
    if alu == MulHighU {
        return unsigned;
    }
    [(x, y), (y, x)].into_iter().fold(unsigned, |high, (signed, other)| {
        let sign = sign_fill(b, signed);
        let excess = b.and(sign, other);
        b.sub(high, excess)
    })
}
