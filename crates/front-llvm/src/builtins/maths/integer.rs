//! Functions of integers, by the names that OpenCL and Metal share.

use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Type, Value};

pub fn of_integers(b: &mut Builder, name: &str, signed: bool, args: &[Value]) -> Option<Value> {
    let ty = b.ty(*args.first()?);
    if !ty.is_int() || args.iter().any(|&arg| !b.ty(arg).is_int()) {
        return None;
    }
    let by_sign = |alu: Alu| if signed { alu } else { alu.unsigned().unwrap_or(alu) };
    let [min, max, shift_right, high] = [MinS, MaxS, ShrS, MulHighS].map(by_sign);
    let args: Vec<_> = args.iter().map(|&arg| b.resize(arg, ty, false)).collect();
    Some(match (name, &*args) {
        ("min", &[x, y]) => b.alu(min, &[x, y]),
        ("max", &[x, y]) => b.alu(max, &[x, y]),
        ("min3", &[x, y, z]) => chain(b, x, [(min, y), (min, z)]),
        ("max3", &[x, y, z]) => chain(b, x, [(max, y), (max, z)]),
        ("clamp", &[x, low, top]) => chain(b, x, [(max, low), (min, top)]),
        ("median3", &[x, y, z]) => {
            let less = b.alu(min, &[x, y]);
            chain(b, x, [(max, y), (min, z), (max, less)])
        }
        ("abs", &[x]) if !signed => x,
        ("abs", &[x]) => {
            let negated = b.negate(x);
            b.alu(MaxS, &[x, negated])
        }
        ("abs_diff", &[x, y]) => {
            let less = b.alu(min, &[x, y]);
            chain(b, x, [(max, y), (Sub, less)])
        }
        ("hadd" | "rhadd", &[x, y]) => {
            let one = b.like(x, 1);
            let half = chain(b, x, [(Xor, y), (shift_right, one)]);
            chain(
                b,
                x,
                if name == "hadd" { [(And, y), (Add, half)] } else { [(Or, y), (Sub, half)] },
            )
        }
        ("add_sat" | "sub_sat", &[x, y]) => {
            let alu = if name == "add_sat" { Add } else { Sub };
            let (result, overflowed) = (b.alu(alu, &[x, y]), overflows(b, alu, signed, x, y));
            let limit = if signed {
                signed_limit(b, x)
            } else {
                b.like(x, if alu == Add { u64::MAX } else { 0 })
            };
            b.select(overflowed, limit, result)
        }
        ("mul_hi", &[x, y]) => b.alu(high, &[x, y]),
        ("mad_hi", &[x, y, z]) => chain(b, x, [(high, y), (Add, z)]),
        ("mad_sat", &[x, y, z]) => saturated_multiply_add(b, signed, [x, y, z]),
        ("mul24", &[x, y]) if ty == Type::I32 => {
            let factors = [x, y].map(|it| b.field(it, 0, 24, signed));
            b.alu(Mul, &factors)
        }
        ("mad24", &[x, y, z]) => {
            let product = of_integers(b, "mul24", signed, &[x, y])?;
            b.alu(Add, &[product, z])
        }
        ("clz", &[x]) => b.alu(LeadingZeros, &[x]),
        ("ctz", &[x]) => b.alu(TrailingZeros, &[x]),
        ("popcount", &[x]) => b.alu(CountOnes, &[x]),
        ("reverse_bits" | "bit_reverse", &[x]) => b.alu(ReverseBits, &[x]),
        ("bswap", &[x]) => b.alu(SwapBytes, &[x]),
        ("rotate", &[x, count]) => b.alu(FunnelLeft, &[x, x, count]),
        ("extract_bits", &[x, start, count]) => {
            let width = b.like(x, ty.bits().into());
            let spare = b.alu(Sub, &[width, count]);
            let above = b.alu(Sub, &[spare, start]);
            let (field, is_empty) =
                (chain(b, x, [(Shl, above), (shift_right, spare)]), b.alu_with(Eq, count, 0));
            b.replace_if(is_empty, field, 0)
        }
        ("insert_bits", &[whole, part, start, count]) => {
            let (width, ones) = (b.like(whole, ty.bits().into()), b.like(whole, u64::MAX));
            let spare = b.alu(Sub, &[width, count]);
            let (mask, is_empty) =
                (chain(b, ones, [(ShrU, spare), (Shl, start)]), b.alu_with(Eq, count, 0));
            let (mask, placed) = (b.replace_if(is_empty, mask, 0), b.alu(Shl, &[part, start]));
            b.blend(mask, placed, whole)
        }
        _ => return None,
    })
}

fn chain<const N: usize>(b: &mut Builder, start: Value, steps: [(Alu, Value); N]) -> Value {
    steps.into_iter().fold(start, |value, (alu, operand)| b.alu(alu, &[value, operand]))
}

/// The end of the signed range on the side that `value` is on.
fn signed_limit(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let sign = b.alu_with(ShrS, value, u64::from(ty.bits() - 1));
    b.alu_with(Xor, sign, ty.mask() >> 1)
}

/// Whether `Add`, `Sub` or `Mul` of two integers wraps.
pub fn overflows(b: &mut Builder, alu: Alu, signed: bool, x: Value, y: Value) -> Value {
    let result = b.alu(alu, &[x, y]);
    match (alu, signed) {
        (Add, false) => b.alu(LtU, &[result, x]),
        (Sub, false) => b.alu(LtU, &[x, y]),
        (Add | Sub, true) => {
            let (fell, negative) =
                (b.alu(LtS, &if alu == Add { [result, x] } else { [x, result] }), b.is_negative(y));
            b.alu(Xor, &[fell, negative])
        }
        _ => {
            let high = b.alu(if signed { MulHighS } else { MulHighU }, &[x, y]);
            let fitting = extension(b, signed, result);
            b.alu(Ne, &[high, fitting])
        }
    }
}

/// The high half of `value` at twice its width.
fn extension(b: &mut Builder, signed: bool, value: Value) -> Value {
    let last = u64::from(b.ty(value).bits() - 1);
    if signed { b.alu_with(ShrS, value, last) } else { b.like(value, 0) }
}

fn saturated_multiply_add(b: &mut Builder, signed: bool, [x, y, z]: [Value; 3]) -> Value {
    let (ty, low) = (b.ty(x), chain(b, x, [(Mul, y), (Add, z)]));
    let (carried, z_high) = (b.alu(LtU, &[low, z]), extension(b, signed, z));
    let carry = b.resize(carried, ty, false);
    let high =
        chain(b, x, [(if signed { MulHighS } else { MulHighU }, y), (Add, z_high), (Add, carry)]);
    let fitting = extension(b, signed, low);
    let limit = if signed { signed_limit(b, high) } else { b.like(x, u64::MAX) };
    let fits = b.alu(Eq, &[high, fitting]);
    b.select(fits, low, limit)
}
