//! Does `f16` and `bf16` arithmetic in wider floats, with the results that one rounding gives.
//!
//! An `f32` has at least `2p + 2` bits for both kinds of half, so `+ - * /` and `sqrt` may round
//! twice. Everything else that is inexact rounds to odd on the way.

use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Kernel, Op, Signature, Type, Value, Values, float};
use warpsmith_opt::rewrite;

/// Leaves halves only in accesses, selects, shuffles, the operands and results of constructs and
/// reports, bitcasts, conversions between `f16` and `f32`, and the instructions for which
/// `native(opcode, first operand's type, result's type)` holds.
///
/// It runs after `lower_maths` and before widening, on either side of `lower_narrow_ints`.
pub fn lower_halves(kernel: &mut Kernel, native: impl Fn(Alu, Type, Type) -> bool) {
    for function in kernel.functions_mut() {
        if !function.values.values().any(|&(ty, _)| is_half(ty)) {
            continue;
        }
        rewrite(function, |b, inst| {
            let Op::Alu(alu) = inst.op else { return None };
            let (from, to) = (b.ty(inst.args[0]), b.ty(inst.results[0]));
            let mut halves = Halves { b, native: &native };
            (!halves.keeps(alu, from, to)).then(|| smallvec![halves.lower(alu, &inst.args, to)])
        });
    }
}

fn is_half(ty: Type) -> bool {
    ty == Type::F16 || ty == Type::BF16
}

struct Halves<'a> {
    b: &'a mut Builder,
    native: &'a dyn Fn(Alu, Type, Type) -> bool,
}

impl Halves<'_> {
    fn keeps(&self, alu: Alu, from: Type, to: Type) -> bool {
        !is_half(from) && !is_half(to)
            || matches!(alu, Alu::Select | Alu::Bitcast)
            || matches!((from, to), (Type::F16, Type::F32) | (Type::F32, Type::F16))
            || (self.native)(alu, from, to)
    }

    fn lower(&mut self, alu: Alu, args: &[Value], to: Type) -> Value {
        if let Alu::FNeg | Alu::FAbs | Alu::CopySign = alu {
            return self.change_sign(alu, args, to);
        }
        let args: Values = args.iter().map(|&arg| self.widen(arg)).collect();
        let wide = match alu.signature() {
            Signature::FloatCompare | Signature::FloatToInt => {
                return self.b.value(Op::Alu(alu), &args, to);
            }
            Signature::FloatToFloat if !is_half(to) => return self.b.convert(alu, args[0], to),
            Signature::FloatToFloat => args[0],
            // An integer that an f32 cannot hold is far too large for an f16.
            Signature::IntToFloat if to == Type::F16 || self.b.ty(args[0]).bits() <= 16 => {
                self.b.convert(alu, args[0], Type::F32)
            }
            Signature::IntToFloat => integer_to_odd(self.b, alu, args[0]),
            _ if alu == Alu::Fma => {
                // The product must be exact, and that of two bf16s can leave the range of f32.
                let ty = if to == Type::F16 { Type::F32 } else { Type::F64 };
                let [x, y, z] = [0, 1, 2].map(|at| self.b.convert(Alu::FloatToFloat, args[at], ty));
                let product = self.b.fmul(x, y);
                sum_to_odd(self.b, product, z)
            }
            _ => self.b.alu(alu, &args),
        };
        self.narrow(wide, to)
    }

    fn change_sign(&mut self, alu: Alu, args: &[Value], ty: Type) -> Value {
        let bits = self.bits(args[0]);
        let mut bits = match alu {
            Alu::FNeg => self.b.alu_with(Alu::Xor, bits, 0x8000),
            _ => self.b.alu_with(Alu::And, bits, 0x7fff),
        };
        if let &[_, sign] = args {
            let sign = self.bits(sign);
            let sign = self.b.alu_with(Alu::And, sign, 0x8000);
            bits = self.b.or(bits, sign);
        }
        self.with_bits(bits, ty)
    }

    fn bits(&mut self, half: Value) -> Value {
        let bits = self.b.bitcast(half, Type::I16);
        self.b.resize(bits, Type::I32, false)
    }

    fn with_bits(&mut self, bits: Value, ty: Type) -> Value {
        let bits = self.b.resize(bits, Type::I16, false);
        self.b.bitcast(bits, ty)
    }

    /// A half as an `f32`, and anything else as it is.
    fn widen(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        if !is_half(ty) {
            value
        } else if let Some(bits) = self.b.bits(value) {
            self.b.float(Type::F32, float::decode(ty, bits))
        } else if self.keeps(Alu::FloatToFloat, ty, Type::F32) {
            self.b.convert(Alu::FloatToFloat, value, Type::F32)
        } else {
            let bits = self.bits(value);
            let bits = self.b.alu_with(Alu::Shl, bits, 16);
            self.b.bitcast(bits, Type::F32)
        }
    }

    /// The half nearest to an `f32` or an `f64`.
    fn narrow(&mut self, value: Value, to: Type) -> Value {
        let from = self.b.ty(value);
        if self.keeps(Alu::FloatToFloat, from, to) {
            return self.b.convert(Alu::FloatToFloat, value, to);
        }
        let b = &mut *self.b;
        if from == Type::F64 {
            let nearest = b.convert(Alu::FloatToFloat, value, Type::F32);
            let back = b.convert(Alu::FloatToFloat, nearest, Type::F64);
            let error = b.fsub(value, back);
            let odd = to_odd(b, nearest, error);
            return self.narrow(odd, to);
        }
        // Just under half a unit is added, and the last kept bit decides a tie.
        let bits = b.bitcast(value, Type::I32);
        let kept = b.alu_with(Alu::ShrU, bits, 16);
        let last = b.alu_with(Alu::And, kept, 1);
        let nudge = b.alu_with(Alu::Add, last, 0x7fff);
        let nudged = b.add(bits, nudge);
        let rounded = b.alu_with(Alu::ShrU, nudged, 16);
        let (is_nan, nan) = (b.alu(Alu::FNe, &[value, value]), b.i32(0x7fff));
        let bits = b.select(is_nan, nan, rounded);
        self.with_bits(bits, to)
    }
}

/// Rounds `nearest + error` to the neighbour whose last bit is set, so that a second rounding to a
/// narrower type gives what one would have. An error that is NaN counts as none.
fn to_odd(b: &mut Builder, nearest: Value, error: Value) -> Value {
    let ty = b.ty(nearest);
    let zero = b.float(b.ty(error), 0.0);
    let (above, below) = (b.alu(Alu::FLt, &[zero, error]), b.alu(Alu::FLt, &[error, zero]));
    let bits = b.bitcast(nearest, ty.as_int());
    let negative = b.alu_with(Alu::LtS, bits, 0);
    let (overshot, inexact) = (b.select(negative, above, below), b.or(above, below));
    let [overshot, inexact] = [overshot, inexact].map(|flag| b.resize(flag, ty.as_int(), false));
    let truncated = b.sub(bits, overshot);
    let odd = b.or(truncated, inexact);
    b.bitcast(odd, ty)
}

/// `x + y` rounded to odd, by Knuth's two-sum.
pub fn sum_to_odd(b: &mut Builder, x: Value, y: Value) -> Value {
    let sum = b.fadd(x, y);
    let from_y = b.fsub(sum, x);
    let from_x = b.fsub(sum, from_y);
    let (lost_x, lost_y) = (b.fsub(x, from_x), b.fsub(y, from_y));
    let error = b.fadd(lost_x, lost_y);
    to_odd(b, sum, error)
}

/// An `f64` that rounds to a half as the integer does.
fn integer_to_odd(b: &mut Builder, alu: Alu, mut integer: Value) -> Value {
    if b.ty(integer) == Type::I64 {
        // Past 2^53, the low 11 bits are folded into the twelfth, which makes the conversion exact.
        let low = b.alu_with(Alu::And, integer, 0x7ff);
        let carry = b.alu_with(Alu::Add, low, 0x7ff);
        let sticky = b.or(integer, carry);
        let odd = b.alu_with(Alu::And, sticky, !0x7ff);
        let bias = if alu == Alu::SignedToFloat { 1 << 52 } else { 0 };
        let biased = b.alu_with(Alu::Add, integer, bias);
        let fits = b.alu_with(Alu::LtU, biased, 1 << 53);
        integer = b.select(fits, integer, odd);
    }
    b.convert(alu, integer, Type::F64)
}
