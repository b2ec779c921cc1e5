//! Rules for values. The normal form has constants on the right and outermost, so that they meet
//! each other and end up as the offsets of accesses.

use super::Simplifier;
use crate::analysis::Range;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Def, InstData, LaneOp, Op, Signature, Type, Value, WarpOp, float};

/// How far back masks and masked values are followed.
const MASK_DEPTH: u32 = 4;

impl Simplifier<'_> {
    /// Something simpler than `op(args)`, whose result has this type and range.
    pub(super) fn fold(&mut self, op: Op, args: &[Value], ty: Type, range: Range) -> Option<Value> {
        let inner = args.first().and_then(|&arg| self.b.source(arg));
        match op {
            Op::Alu(alu) => self.fold_alu(alu, args, ty, range),
            Op::FromGeneric(space) => {
                inner.filter(|it| it.op == Op::ToGeneric(space)).map(|it| it.args[0])
            }
            Op::Lanes(LaneOp::Splat | LaneOp::Any) => match self.b.def(args[0]) {
                Def::Const(bits) => Some(self.b.constant(ty, bits)),
                Def::Undef => Some(self.b.undef(ty)),
                _ => None,
            },
            Op::Lanes(LaneOp::MaskBits) => {
                let all = u64::MAX >> (64 - self.b.ty(args[0]).lanes);
                self.b.bits(args[0]).map(|on| self.b.constant(ty, on * all))
            }
            _ => None,
        }
    }

    fn fold_alu(&mut self, alu: Alu, args: &[Value], ty: Type, range: Range) -> Option<Value> {
        if let Some(value) = self.b.fold(alu, args, ty) {
            return Some(value);
        }
        let simpler = match (alu.signature(), args) {
            (Signature::Select, &[condition, a, b]) => self.fold_select(condition, a, b, ty),
            (Signature::IntCompare, &[a, b]) => self.fold_compare(alu, a, b, ty),
            (Signature::Int(_) | Signature::Logic, &[a, b]) => match self.b.bits(b) {
                Some(constant) => self.fold_with_constant(alu, a, constant, ty),
                None => self.fold_binary(alu, a, b, ty),
            },
            (Signature::Float(_), _) => self.fold_float(alu, args, ty),
            (Signature::Int(_), &[high, low, count]) => {
                let whole_turn =
                    self.b.bits(count).is_some_and(|count| count % u64::from(ty.bits()) == 0);
                whole_turn.then_some(if alu == FunnelLeft { high } else { low })
            }
            (_, &[a]) => self.fold_conversion(alu, a, ty),
            _ => None,
        };
        simpler
            .or_else(|| self.fold_into_choice(alu, args, ty))
            .or_else(|| self.drop_sign(alu, args, ty))
            .or_else(|| self.narrow(alu, args, ty, range))
    }

    /// Scaling or resizing a choice of two constants gives another.
    fn fold_into_choice(&mut self, alu: Alu, args: &[Value], ty: Type) -> Option<Value> {
        let (Truncate | ZeroExtend | SignExtend | Shl | Mul | MinU) = alu else { return None };
        let [flag, x, y] = self.b.operands_of(Select, args[0])?;
        let (from, other) = (self.b.ty(x), args.get(1).map_or(Some(0), |&it| self.b.bits(it))?);
        let [x, y] = [self.b.bits(x)?, self.b.bits(y)?]
            .map(|bits| self.b.constant(ty, alu.evaluate(from, ty, [bits, other, 0])));
        Some(self.make(Select, &[flag, x, y], ty))
    }

    fn fold_with_constant(&mut self, alu: Alu, a: Value, c: u64, ty: Type) -> Option<Value> {
        let range = self.range(a);
        let inner =
            self.b.as_alu(a).and_then(|(inner, _)| Some((inner, self.b.with_constant(inner, a)?)));
        let width = u64::from(ty.bits());
        Some(match (alu, inner) {
            (And, _) if range.possible_bits() & !c == 0 => a,
            (MinU, _) if range.high <= c => a,
            (MaxU, _) if range.low >= c => a,
            (RemU, _) if range.high < c => a,
            (Sub, _) => self.make_with(Add, a, c.wrapping_neg()),
            (_, Some((inner, (x, k)))) if inner == alu && alu.is_associative() => {
                self.make_with(alu, x, alu.evaluate(ty, ty, [k, c, 0]))
            }
            (Shl | ShrS | ShrU, Some((inner, (x, k))))
                if inner == alu && k.saturating_add(c) < width =>
            {
                self.make_with(alu, x, k + c)
            }
            (ShrS, _) => self.fold_sign_extension(a, c)?,
            (Mul | Shl, Some((Add, (x, k)))) if alu == Mul || c < width => {
                let scaled = self.make_with(alu, x, c);
                self.make_with(Add, scaled, alu.evaluate(ty, ty, [k, c, 0]))
            }
            (Shl, Some((Mul, (x, k)))) if c < width => self.make_with(Mul, x, k << c),
            (Mul, Some((Shl, (x, k)))) if k < width => self.make_with(Mul, x, c << k),
            (Mul, _) if c.is_power_of_two() => self.make_with(Shl, a, c.ilog2().into()),
            (DivU, _) if c.is_power_of_two() => self.make_with(ShrU, a, c.ilog2().into()),
            (RemU, _) if c.is_power_of_two() => self.make_with(And, a, c - 1),
            // Compilers write `|` for a sum that cannot carry, which hides it from addressing.
            (Or, _) if ty.is_int() && u64::BITS - c.leading_zeros() <= range.zeros => {
                self.make_with(Add, a, c)
            }
            (Xor, _) if ty.is_bool() => {
                let (compare, &[left, right]) = self.b.as_alu(a)? else { return None };
                self.make(compare.negated()?, &[right, left], ty)
            }
            _ => return None,
        })
    }

    fn fold_binary(&mut self, alu: Alu, a: Value, b: Value, ty: Type) -> Option<Value> {
        let (left, right) = (self.b.with_constant(Add, a), self.b.with_constant(Add, b));
        let other_term = |sum, term| match self.b.operands_of(Add, sum)? {
            [x, rest] | [rest, x] if x == term => Some(rest),
            _ => None,
        };
        Some(match alu {
            Sub | Xor if a == b => self.b.constant(ty, 0),
            And | Or | MinS | MinU | MaxS | MaxU if a == b => a,
            MinU | MaxU if self.is_known(LeU, a, b) => [a, b][usize::from(alu == MaxU)],
            MinU | MaxU if self.is_known(LeU, b, a) => [b, a][usize::from(alu == MaxU)],
            And | Or | Xor if let Some(flags) = self.widened_flags(a, b) => {
                let flag = self.make(alu, &flags, self.b.ty(flags[0]));
                self.make(ZeroExtend, &[flag], ty)
            }
            // Rounding down to a multiple, in the form whose zeros the ranges see.
            Sub if let Some((whole, low)) = self.b.with_constant(And, b)
                && whole == a =>
            {
                self.make_with(And, a, !low)
            }
            Sub if other_term(a, b).is_some() => other_term(a, b)?,
            Add | Sub if left.is_some() || right.is_some() => {
                let ((x, j), (y, k)) = (left.unwrap_or((a, 0)), right.unwrap_or((b, 0)));
                let variable = self.make(alu, &[x, y], ty);
                self.make_with(Add, variable, alu.evaluate(ty, ty, [j, k, 0]))
            }
            _ => return None,
        })
    }

    fn fold_compare(&mut self, alu: Alu, a: Value, b: Value, ty: Type) -> Option<Value> {
        if a == b {
            return Some(self.b.constant(ty, matches!(alu, Eq | LeS | LeU).into()));
        }
        if matches!(alu, LtU | LeU)
            && (self.follows_from_smaller(alu, a, b) || self.has_headroom(alu, a, b))
        {
            return Some(self.b.constant(ty, 1));
        }
        if let (Eq | Ne, Some(flags)) = (alu, self.widened_flags(a, b)) {
            let differ = self.make(Xor, &flags, ty);
            return Some(self.make_with(Xor, differ, (alu == Eq).into()));
        }
        let (Eq | Ne, Some(c)) = (alu, self.b.bits(b)) else { return None };
        // Whether a power of two divides a number does not depend on its sign.
        if let (Some((x, divisor)), 0) = (self.b.with_constant(RemS, a), c)
            && divisor.is_power_of_two()
        {
            let low = self.make_with(And, x, divisor - 1);
            return Some(self.make(alu, &[low, b], ty));
        }
        // A bool that went through memory or a register comes back as a comparison.
        let (flag, [if_true, if_false]) = match self.b.as_alu(a)? {
            (ZeroExtend, &[flag]) if self.b.ty(flag).is_bool() => (flag, [1, 0]),
            (Select, &[flag, x, y]) => (flag, [self.b.bits(x)?, self.b.bits(y)?]),
            _ => return None,
        };
        let [if_true, if_false] =
            [if_true, if_false].map(|x| self.b.constant(ty, ((x == c) == (alu == Eq)).into()));
        Some(self.make(Select, &[flag, if_true, if_false], ty))
    }

    /// C widens its bools before it combines or compares them.
    fn widened_flags(&self, a: Value, b: Value) -> Option<[Value; 2]> {
        let flag =
            |wide| self.b.operands_of(ZeroExtend, wide).filter(|&[it]| self.b.ty(it).is_bool());
        Some([flag(a)?[0], flag(b)?[0]])
    }

    /// Whether `a` is below `b` because it was made by shrinking something that is.
    fn follows_from_smaller(&self, alu: Alu, a: Value, b: Value) -> bool {
        let below = |x| self.is_known(alu, x, b) || alu == LeU && x == b;
        match self.b.as_alu(a) {
            Some((RemU, &[_, divisor])) => divisor == b,
            Some((ShrU | DivU, &[x, _])) => below(x),
            Some((And | MinU, &[x, y])) => below(x) || below(y),
            Some((Sub, &[x, y])) => below(x) && self.is_known(LeU, y, x),
            Some((Add, &[x, y])) => self.b.bits(y).is_some_and(|c| {
                let less = c.wrapping_neg() & self.b.ty(x).mask();
                less <= self.range(x).low && (x == b || self.is_known(LeU, x, b))
                    || c == 1 && alu == LeU && self.is_known(LtU, x, b)
            }),
            _ => false,
        }
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value, ty: Type) -> Option<Value> {
        if let Some((negated, 1)) = self.b.with_constant(Xor, condition) {
            return Some(self.make(Select, &[negated, b, a], ty));
        }
        // What is left of a branch that was skipped when no lane had work there.
        if let Some(InstData { op: Op::Warp(WarpOp::Any), args, .. }) = self.b.source(condition)
            && self.differs_only_where(args[0], a, b)
        {
            return Some(a);
        }
        if let Some(extreme) = self.as_extreme(condition, a, b) {
            return Some(self.make(extreme, &[a, b], ty));
        }
        Some(match (self.b.def(a), self.b.def(b)) {
            (_, Def::Undef) => a,
            (Def::Undef, _) => b,
            (Def::Const(1), Def::Const(0)) if ty.is_int() => {
                self.make(ZeroExtend, &[condition], ty)
            }
            (_, Def::Const(0)) if ty.is_bool() => self.make(And, &[condition, a], ty),
            (Def::Const(1), _) if ty.is_bool() => self.make(Or, &[condition, b], ty),
            (Def::Const(_), _) if ty.is_bool() => {
                let negated = self.make_with(Xor, condition, 1);
                self.make(And, &[negated, b], ty)
            }
            (_, Def::Const(_)) if ty.is_bool() => {
                let negated = self.make_with(Xor, condition, 1);
                self.make(Or, &[negated, a], ty)
            }
            _ => match (self.b.operands_of(Select, a), self.b.operands_of(Select, b)) {
                (Some([same, a, _]), _) if same == condition => {
                    self.make(Select, &[condition, a, b], ty)
                }
                (_, Some([same, _, b])) if same == condition => {
                    self.make(Select, &[condition, a, b], ty)
                }
                _ => return None,
            },
        })
    }

    /// Whether `new` is plain to be `old` in the lanes that a mask leaves out.
    fn differs_only_where(&self, mask: Value, new: Value, old: Value) -> bool {
        let earlier = |&value: &Value| {
            let [condition, _, otherwise] = self.b.operands_of(Select, value)?;
            self.implies(condition, mask, MASK_DEPTH).then_some(otherwise)
        };
        let mut history = std::iter::successors(Some(new), earlier).take(MASK_DEPTH as usize);
        history.any(|it| it == old)
            || self.b.bits(old) == Some(0) && self.implies(new, mask, MASK_DEPTH)
    }

    fn implies(&self, condition: Value, mask: Value, depth: u32) -> bool {
        match self.b.operands_of::<2>(And, condition) {
            _ if condition == mask => true,
            Some(parts) if depth > 0 => parts.iter().any(|&it| self.implies(it, mask, depth - 1)),
            _ => false,
        }
    }

    /// The minimum or the maximum that a select of two integers is, if it compares just those.
    fn as_extreme(&self, condition: Value, a: Value, b: Value) -> Option<Alu> {
        let (compare, operands) = self.b.as_alu(condition)?;
        let [least, greatest] = match compare {
            LtS | LeS => [MinS, MaxS],
            LtU | LeU => [MinU, MaxU],
            _ => return None,
        };
        (operands == [a, b]).then_some(least).or((operands == [b, a]).then_some(greatest))
    }

    /// Only rules that change no result but a NaN's bits.
    fn fold_float(&mut self, alu: Alu, args: &[Value], ty: Type) -> Option<Value> {
        let constant =
            args.get(1).and_then(|&arg| self.b.bits(arg)).map(|bits| float::decode(ty, bits));
        match (alu, constant) {
            (FNeg, _) => self.b.operands_of(FNeg, args[0]).map(|[x]| x),
            (FMul | FDiv, Some(1.0)) => Some(args[0]),
            (FDiv, Some(divisor)) => {
                let inverse = float::encode(ty, divisor.recip());
                let is_power_of_two = divisor.is_normal() && divisor.to_bits() << 12 == 0;
                let exact = is_power_of_two && float::decode(ty, inverse) * divisor == 1.0;
                // A device that flushes subnormals would multiply by zero.
                let has_exponent = inverse & float::encode(ty, f64::INFINITY) != 0;
                (exact && has_exponent).then(|| self.make_with(FMul, args[0], inverse))
            }
            _ => None,
        }
    }

    /// Signed arithmetic on values that cannot be negative is unsigned, for which there are more
    /// rules. Conversions to floats go the other way, since the signed ones are faster.
    fn drop_sign(&mut self, alu: Alu, args: &[Value], ty: Type) -> Option<Value> {
        let other = if alu == UnsignedToFloat { SignedToFloat } else { alu.unsigned()? };
        let non_negative = args.iter().all(|&arg| self.range(arg).is_non_negative(self.b.ty(arg)));
        non_negative.then(|| self.make(other, args, ty))
    }
}
