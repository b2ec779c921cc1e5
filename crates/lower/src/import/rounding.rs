//! Directed rounding, built exactly from rounding to nearest.
//!
//! Each operation is rounded to nearest, and then moved to its neighbour if the exact result lies
//! on the wanted side. A fused multiply-add finds that side: it rounds once, and keeps the sign of
//! a residue even when that underflows to zero, while an exact cancellation gives `+0`.

use super::Folder;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// Which side of the nearest float the exact result is asked to lie on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Below,
    Above,
}

impl Side {
    fn opposite(self) -> Self {
        if self == Self::Above { Self::Below } else { Self::Above }
    }
}

impl Folder {
    /// Moves `nearest` as `mode` asks, given a test of where the exact result lies.
    fn redirect(
        &mut self,
        mode: Rounding,
        nearest: Value,
        lies: impl Fn(&mut Self, Side) -> Value,
    ) -> Value {
        if mode == Rounding::Nearest {
            return nearest;
        }
        let negative = self.is_negative(nearest);
        let (moves, shrinks) = match mode {
            Rounding::Up => (lies(self, Side::Above), negative),
            Rounding::Down => (lies(self, Side::Below), self.not(negative)),
            _ => {
                let [above, below] = [Side::Above, Side::Below].map(|side| lies(self, side));
                (self.select(negative, above, below), self.bool(true))
            }
        };
        let bits = self.as_int(nearest);
        let one = self.like(bits, 1);
        let step = self.replace_if(shrinks, one, u64::MAX);
        let neighbour = self.op(Add, [bits, step]);
        let neighbour = self.bitcast(neighbour, self.ty(nearest));
        self.select(moves, neighbour, nearest)
    }

    /// Negates `value` when asking about the side above, which turns that into the side below.
    fn facing(&mut self, side: Side, value: Value) -> Value {
        if side == Side::Above { self.op(FNeg, [value]) } else { value }
    }

    fn ordered(&mut self, side: Side, less: Alu, exact: Value, nearest: Value) -> Value {
        self.op(less, if side == Side::Below { [exact, nearest] } else { [nearest, exact] })
    }

    /// Whether `a * b` is less than `c`, exactly. Two zeros must have the same sign.
    fn product_is_less(&mut self, a: Value, b: Value, c: Value) -> Value {
        let minus_c = self.op(FNeg, [c]);
        let residue = self.op(Fma, [a, b, minus_c]);
        let tests = [self.is_negative(residue), self.op(FEq, [residue, residue])];
        self.op(And, tests)
    }

    /// The rounded sum, and what it lacks. The latter is infinite if the sum overflows.
    fn sum_and_error(&mut self, a: Value, b: Value) -> [Value; 2] {
        let sizes = [a, b].map(|term| self.op(FAbs, [term]));
        let swap = self.op(FLt, sizes);
        let (large, small) = (self.select(swap, b, a), self.select(swap, a, b));
        let sum = self.op(FAdd, [a, b]);
        let from_small = self.op(FSub, [sum, large]);
        [sum, self.op(FSub, [small, from_small])]
    }

    /// Rounding down gives `-0` for a sum that cancels, so it is done as `-up(-x)`.
    fn mirrored<const N: usize>(
        &mut self,
        negated: [Value; N],
        up: impl FnOnce(&mut Self, [Value; N]) -> Value,
    ) -> Value {
        let negated = negated.map(|value| self.op(FNeg, [value]));
        let result = up(self, negated);
        self.op(FNeg, [result])
    }

    pub fn rounded_sum(&mut self, mode: Rounding, [a, b]: [Value; 2]) -> Value {
        match mode {
            Rounding::Nearest => self.op(FAdd, [a, b]),
            Rounding::Down => self.mirrored([a, b], |f, terms| f.rounded_sum(Rounding::Up, terms)),
            _ => {
                let [sum, error] = self.sum_and_error(a, b);
                let zero = self.like(sum, 0);
                self.redirect(mode, sum, |f, side| f.ordered(side, FLt, error, zero))
            }
        }
    }

    pub fn rounded_product(&mut self, mode: Rounding, [a, b]: [Value; 2]) -> Value {
        let product = self.op(FMul, [a, b]);
        self.redirect(mode, product, |f, side| {
            let [a, product] = [a, product].map(|value| f.facing(side, value));
            f.product_is_less(a, b, product)
        })
    }

    pub fn rounded_quotient(&mut self, mode: Rounding, [a, b]: [Value; 2]) -> Value {
        let quotient = self.op(FDiv, [a, b]);
        self.redirect(mode, quotient, |f, side| {
            // With a positive divisor, `a / b > q` just when `q * b < a`.
            let (a, b) = (f.op(CopySign, [a, quotient]), f.op(FAbs, [b]));
            let [quotient, a] = [quotient, a].map(|value| f.facing(side.opposite(), value));
            f.product_is_less(quotient, b, a)
        })
    }

    pub fn rounded_root(&mut self, mode: Rounding, square: Value) -> Value {
        let root = self.op(Sqrt, [square]);
        self.redirect(mode, root, |f, side| {
            let size = f.op(FAbs, [root]);
            let [root, square] = [root, square].map(|value| f.facing(side.opposite(), value));
            f.product_is_less(root, size, square)
        })
    }

    pub fn rounded_fma(&mut self, mode: Rounding, [a, b, c]: [Value; 3]) -> Value {
        match mode {
            Rounding::Nearest => return self.op(Fma, [a, b, c]),
            Rounding::Down => {
                return self.mirrored([a, c], |f, [a, c]| f.rounded_fma(Rounding::Up, [a, b, c]));
            }
            _ => {}
        }
        let nearest = self.op(Fma, [a, b, c]);
        let [a, b, c, scaled] = self.away_from_the_ends([a, b, c, nearest]);
        self.redirect(mode, nearest, |f, side| {
            // The error is `a * b + gap + rest`. The first two round monotonically, and can come to
            // a `-rest` other than zero only by a cancellation so deep that it is exact.
            let [a, c, scaled] = [a, c, scaled].map(|value| f.facing(side, value));
            let minus_nearest = f.op(FNeg, [scaled]);
            let [gap, rest] = f.sum_and_error(c, minus_nearest);
            let most = f.op(Fma, [a, b, gap]);
            let minus_rest = f.op(FNeg, [rest]);
            let plainly = f.op(FLt, [most, minus_rest]);
            let tests = [f.is_negative(most), f.op(FEq, [most, most])];
            let by_sign = f.op(And, tests);
            let (zero, size) = (f.like(rest, 0), f.op(FAbs, [rest]));
            let has_rest = f.op(FLt, [zero, size]);
            f.select(has_rest, plainly, by_sign)
        })
    }

    /// Scales the operands and result of a fused multiply-add, exactly, so that their residues
    /// neither underflow nor overflow.
    fn away_from_the_ends(&mut self, [a, b, c, result]: [Value; 4]) -> [Value; 4] {
        let ty = self.ty(result);
        let (tiny, lift) = if ty == Type::F64 { (-800, 200) } else { (-80, 48) };
        let sizes = [c, result].map(|value| self.op(FAbs, [value]));
        let largest = self.op(FMax, sizes);
        let is_tiny = self.with_float(FLt, largest, 2f64.powi(tiny));
        let gap = self.op(FSub, [c, result]);
        let gap = self.op(FAbs, [gap]);
        let overflows = self.with_float(FEq, gap, f64::INFINITY);
        let [up, down, one] = [2f64.powi(lift), 0.25, 1.0].map(|scale| self.float(ty, scale));
        let unless_tiny = self.select(overflows, down, one);
        let scale = self.select(is_tiny, up, unless_tiny);

        // The smaller factor has room to grow, and the larger to shrink.
        let sizes = [a, b].map(|factor| self.op(FAbs, [factor]));
        let a_is_smaller = self.op(FLt, sizes);
        let scales_b = self.op(Xor, [a_is_smaller, is_tiny]);
        let (scaled, other) = (self.select(scales_b, b, a), self.select(scales_b, a, b));
        let [scaled, c, result] = [scaled, c, result].map(|value| self.op(FMul, [value, scale]));
        [scaled, other, c, result]
    }

    /// Converts between any two float types.
    pub fn rounded_float(&mut self, mode: Rounding, value: Value, to: Type) -> Value {
        let from = self.ty(value);
        if from == to || from.bits() < to.bits() {
            return self.convert(FloatToFloat, value, to);
        }
        let exact = self.at_least_single(value);
        let nearest = self.convert(FloatToFloat, exact, to);
        self.redirect(mode, nearest, |f, side| {
            let back = f.convert(FloatToFloat, nearest, f.ty(exact));
            f.ordered(side, FLt, exact, back)
        })
    }

    pub fn at_least_single(&mut self, value: Value) -> Value {
        if self.ty(value).bits() < 32 {
            self.convert(FloatToFloat, value, Type::F32)
        } else {
            value
        }
    }

    pub fn rounded_integer(
        &mut self,
        mode: Rounding,
        value: Value,
        signed: bool,
        to: Type,
    ) -> Value {
        let ty = self.ty(value);
        let (to_float, to_int, less) = if signed {
            (SignedToFloat, FloatToSigned, LtS)
        } else {
            (UnsignedToFloat, FloatToUnsigned, LtU)
        };
        let nearest = self.convert(to_float, value, to);
        self.redirect(mode, nearest, |f, side| {
            let wide = f.at_least_single(nearest);
            let back = f.convert(to_int, wide, ty);
            let inside = f.ordered(side, less, value, back);
            // The way back saturates, which hides a float that is out of the integer's range.
            let end = 2f64.powi((ty.bits() - u32::from(signed)) as i32);
            let outside = if side == Side::Below {
                let end = f.float_like(wide, end);
                f.op(FLe, [end, wide])
            } else {
                f.with_float(FLt, wide, -end)
            };
            f.op(Or, [inside, outside])
        })
    }
}
