//! Rules for conversions, and for doing 64-bit arithmetic in 32 bits, which halves it on a GPU and
//! in a vector. They make no arithmetic narrower than 32 bits, so they undo no lowering.

use super::Simplifier;
use crate::analysis::Range;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Scalar, Type, Value};

/// How many operations deep a truncation is pushed.
const DEPTH: u32 = 4;

impl Simplifier<'_> {
    pub(super) fn fold_conversion(&mut self, alu: Alu, a: Value, ty: Type) -> Option<Value> {
        let from = self.b.ty(a);
        if alu == Truncate && ty.scalar == Scalar::I32 && self.is_narrow_underneath(a, DEPTH) {
            let (inner, args) = self.b.as_alu(a)?;
            if let [x, y] = *args {
                let args = [x, y].map(|arg| self.resize(arg, ty, false));
                return Some(self.make(inner, &args, ty));
            }
        }
        let (inner, args) = self.b.as_alu(a)?;
        let x = args[0];
        let source = self.b.ty(x);
        Some(match (alu, inner) {
            (Bitcast, Bitcast) if source == ty => x,
            (Bitcast, Bitcast)
            | (Truncate, Truncate)
            | (ZeroExtend, ZeroExtend)
            | (SignExtend, SignExtend) => self.make(alu, &[x], ty),
            (Truncate, ZeroExtend | SignExtend) => self.resize(x, ty, inner == SignExtend),
            // No copy of the sign is kept, and vectors have no such shift of 64 bits.
            (Truncate, ShrS) if self.range(args[1]).high <= (from.bits() - ty.bits()).into() => {
                let shifted = self.make(ShrU, &[x, args[1]], from);
                self.make(Truncate, &[shifted], ty)
            }
            (ZeroExtend, Truncate) if self.range(x).high <= from.mask() => {
                self.resize(x, ty, false)
            }
            (ZeroExtend, Truncate) if from.bits() < 32 && source.bits() >= 32 => {
                let word = self.resize(x, ty.with_scalar(Scalar::I32), false);
                let low = self.make_with(And, word, from.mask());
                self.resize(low, ty, false)
            }
            (ZeroExtend | SignExtend, Add) if let Some(field) = self.field_of_record(a) => {
                let record = self.make_with(Add, a, field.wrapping_neg());
                let wide = self.make(alu, &[record], ty);
                self.make_with(Add, wide, field)
            }
            (ZeroExtend, Add) if from.bits() == 32 => {
                let offset = from.signed(self.b.bits(args[1])?);
                let Range { low, high, .. } = self.range(x);
                if low as i64 + offset < 0 || high as i64 + offset > from.mask() as i64 {
                    return None;
                }
                let wide = self.make(ZeroExtend, &[x], ty);
                self.make_with(Add, wide, offset as u64)
            }
            _ => return None,
        })
    }

    /// The low bits of a sum's constant that fall where the other term has none, and so never carry.
    fn field_of_record(&self, sum: Value) -> Option<u64> {
        let (term, constant) = self.b.with_constant(Add, sum)?;
        let field = constant & ((1 << self.range(term).zeros.min(16)) - 1);
        (self.b.ty(sum).bits() == 32 && field != 0).then_some(field)
    }

    /// LLVM extends the sign of a truncated index by moving it to the top of 64 bits and back.
    pub(super) fn fold_sign_extension(&mut self, raised: Value, count: u64) -> Option<Value> {
        let ty = self.b.ty(raised);
        if ty.scalar != Scalar::I64 || count > 32 || self.range(raised).zeros < 32 {
            return None;
        }
        let word = self.upper_half(raised, DEPTH)?;
        let wide = self.make(SignExtend, &[word], ty);
        Some(self.make_with(Shl, wide, 32 - count))
    }

    /// The upper half of a value whose lower half is plainly zero.
    fn upper_half(&mut self, value: Value, depth: u32) -> Option<Value> {
        let word = self.b.ty(value).with_scalar(Scalar::I32);
        let (alu, &[x, y]) = self.b.as_alu(value)? else { return None };
        let (operand, constant) = match (alu, self.b.bits(y)?) {
            (Shl, count @ 32..64) => (self.resize(x, word, false), count - 32),
            (_, bits) if bits.trailing_zeros() < 32 => return None,
            (Mul, factor) => (self.resize(x, word, false), factor >> 32),
            (Add, term) if depth > 0 => (self.upper_half(x, depth - 1)?, term >> 32),
            _ => return None,
        };
        Some(self.make_with(alu, operand, constant))
    }

    fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        match self.b.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => {
                self.make(if signed { SignExtend } else { ZeroExtend }, &[value], ty)
            }
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.make(Truncate, &[value], ty),
        }
    }

    /// Whether the low half of a 64-bit value can be made from 32-bit values alone.
    fn is_narrow_underneath(&self, value: Value, depth: u32) -> bool {
        match self.b.as_alu(value) {
            _ if self.b.bits(value).is_some() => true,
            Some((ZeroExtend | SignExtend, _)) => true,
            Some((Add | Sub | Mul | And | Or | Xor, &[a, b])) if depth > 0 => {
                self.is_narrow_underneath(a, depth - 1) && self.is_narrow_underneath(b, depth - 1)
            }
            Some((Shl, &[a, count])) if depth > 0 => {
                self.range(count).high < 32 && self.is_narrow_underneath(a, depth - 1)
            }
            _ => false,
        }
    }

    /// Does a 64-bit operation in 32 bits, if its operands and its result fit.
    pub(super) fn narrow(
        &mut self,
        alu: Alu,
        args: &[Value],
        ty: Type,
        range: Range,
    ) -> Option<Value> {
        let word = ty.with_scalar(Scalar::I32);
        let fits =
            |arg| self.b.ty(arg).scalar == Scalar::I64 && self.range(arg).high <= word.mask();
        if !args.iter().all(|&arg| fits(arg)) {
            return None;
        }
        let free = args.iter().all(|&arg| self.is_narrow_underneath(arg, DEPTH));
        let by_constant = self.b.bits(args[args.len() - 1]).is_some();
        let is_narrow_variable =
            |&arg: &Value| self.b.bits(arg).is_none() && self.is_narrow_underneath(arg, DEPTH);
        let pays = match alu {
            DivU | RemU => true,
            SignedToFloat | UnsignedToFloat => {
                let narrow = self.resize(args[0], word, false);
                return Some(self.make(UnsignedToFloat, &[narrow], ty));
            }
            // An index meets a length, whose low half is there for the taking.
            LtU | LeU => free || args.iter().any(is_narrow_variable),
            Eq | Ne | And | Or | Xor | MinU | MaxU => free,
            ShrU => free && self.range(args[1]).high < 32,
            // Constant offsets and scales stay wide, where an access can absorb them.
            Add | Sub | Mul => free && !by_constant && range.high <= word.mask(),
            _ => false,
        };
        if !pays {
            return None;
        }
        let args = [args[0], args[1]].map(|arg| self.resize(arg, word, false));
        if ty.is_bool() {
            return Some(self.make(alu, &args, ty));
        }
        let result = self.make(alu, &args, word);
        Some(self.resize(result, ty, false))
    }
}
