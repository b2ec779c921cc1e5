//! IR values with operators, so that formulas read as formulas. One formula serves `f32` and `f64`.

use std::cell::RefCell;
use std::ops::{Neg, Not};
use warpsmith_ir::{Alu, Builder, Math, Op, Operator, Type, Value, float};

/// Numbers that differ between `f32` and `f64`.
pub struct Terms {
    pub single: &'static [f32],
    pub double: &'static [f64],
}

/// A float, an integer or a bool of the function being built.
#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub builder: &'a RefCell<Builder>,
    pub value: Value,
}

/// Writes a formula in the first and the last of `args`, which may be one value.
pub fn formula(
    b: &mut Builder,
    args: &[Value],
    write: impl for<'a> FnOnce(Number<'a>, Number<'a>) -> Number<'a>,
) -> Value {
    let builder = RefCell::new(std::mem::take(b));
    let [x, y] = [0, args.len() - 1].map(|at| Number { builder: &builder, value: args[at] });
    let result = write(x, y).value;
    *b = builder.into_inner();
    result
}

/// A number, or a literal that takes the type of the number beside it.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Number<'a>) -> Number<'a>;
}

impl<'a> Operand<'a> for Number<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Number<'a>) -> Number<'a> {
        other.build(|b| b.float(b.ty(other.value), self))
    }
}

impl<'a> Operand<'a> for u64 {
    fn beside(self, other: Number<'a>) -> Number<'a> {
        let ty = other.ty();
        other.build(|b| b.constant(ty, self))
    }
}

warpsmith_ir::operators!(impl ['a, T: Operand<'a>] Number<'a>, T);

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Alu::FNeg)
    }
}

impl Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

impl<'a> Number<'a> {
    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn build(self, emit: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.with(emit(&mut self.builder.borrow_mut()))
    }

    pub fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    /// Integers are unsigned.
    fn operate(self, operator: Operator, right: impl Operand<'a>) -> Self {
        self.binary(operator.opcode(self.ty(), false), right)
    }

    /// The first for a 32-bit number, and the second for a 64-bit one.
    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.ty().bits() == 32 { single } else { double }
    }

    /// How many bits of the significand are stored.
    pub fn fraction_bits(self) -> u64 {
        self.by_width(23, 52)
    }

    pub fn exponent_bias(self) -> f64 {
        self.by_width(127.0, 1023.0)
    }

    /// `2^fraction_bits`, from which on every float is an integer.
    pub fn first_without_fraction(self) -> f64 {
        (1u64 << self.fraction_bits()) as f64
    }

    pub fn literal(self, literal: impl Operand<'a>) -> Self {
        literal.beside(self)
    }

    pub fn unary(self, alu: Alu) -> Self {
        self.build(|b| b.alu(alu, &[self.value]))
    }

    pub fn binary(self, alu: Alu, right: impl Operand<'a>) -> Self {
        let right = right.beside(self);
        self.build(|b| b.alu(alu, &[self.value, right.value]))
    }

    pub fn ternary(self, alu: Alu, second: impl Operand<'a>, third: impl Operand<'a>) -> Self {
        let (second, third) = (second.beside(self), third.beside(self));
        self.build(|b| b.alu(alu, &[self.value, second.value, third.value]))
    }

    pub fn convert(self, alu: Alu, to: Type) -> Self {
        self.build(|b| b.convert(alu, self.value, to))
    }

    pub fn bits(self) -> Self {
        self.convert(Alu::Bitcast, self.ty().as_int())
    }

    /// The float that has these bits.
    pub fn float(self) -> Self {
        self.convert(Alu::Bitcast, self.by_width(Type::F32, Type::F64))
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.ternary(Alu::Fma, factor, addend)
    }

    pub fn abs(self) -> Self {
        self.unary(Alu::FAbs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Alu::Sqrt)
    }

    pub fn copy_sign(self, sign: Self) -> Self {
        self.binary(Alu::CopySign, sign)
    }

    /// The negation, where the top bit of the integer `sign` is set.
    pub fn flip_sign(self, sign: Self) -> Self {
        (self.bits() ^ (sign & self.ty().sign_bit())).float()
    }

    pub fn has_sign_bit(self) -> Self {
        self.bits().binary(Alu::LtS, 0)
    }

    pub fn eq(self, right: impl Operand<'a>) -> Self {
        self.operate(Operator::Eq, right)
    }

    pub fn lt(self, right: impl Operand<'a>) -> Self {
        self.operate(Operator::Lt, right)
    }

    pub fn gt(self, right: impl Operand<'a>) -> Self {
        right.beside(self).lt(self)
    }

    pub fn ge(self, right: impl Operand<'a>) -> Self {
        right.beside(self).binary(Alu::FLe, self)
    }

    pub fn math(self, math: Math) -> Self {
        self.math_with(math, self)
    }

    pub fn math_with(self, math: Math, other: Self) -> Self {
        let (args, ty) = ([self.value, other.value], self.ty());
        self.build(|b| b.value(Op::Math(math), &args[..math.arity()], ty))
    }

    pub fn is_nan(self) -> Self {
        self.operate(Operator::Ne, self)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(f64::INFINITY)
    }

    /// Whether a float that is an integer is an odd one.
    pub fn is_odd(self) -> Self {
        let half = self * 0.5;
        !half.unary(Alu::Floor).eq(half)
    }

    pub fn is_positive_and_finite(self) -> Self {
        self.gt(0.0) & self.lt(f64::INFINITY)
    }

    pub fn is_positive_and_normal(self) -> Self {
        let (least, end) = (1 << self.fraction_bits(), float::encode(self.ty(), f64::INFINITY));
        (self.bits() - least).lt(end - least)
    }

    /// This number, but `instead` where the condition holds.
    pub fn unless(self, condition: Self, instead: impl Operand<'a>) -> Self {
        condition.ternary(Alu::Select, instead.beside(self), self)
    }

    /// This number where the condition holds, and `otherwise` elsewhere.
    pub fn only_if(self, condition: Self, otherwise: impl Operand<'a>) -> Self {
        otherwise.beside(self).unless(condition, self)
    }

    /// A NaN stays a NaN.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        let raised = self.unless(self.lt(low), low);
        raised.unless(raised.gt(high), high)
    }

    /// `self * factor` rounded to an integer: as a float, and plus `bias` in the low bits of an
    /// integer. Adding a number too large to keep a fraction does both with no conversion.
    pub fn round_product(self, factor: f64, bias: f64) -> (Self, Self) {
        let shifter = 1.5 * self.first_without_fraction() + bias;
        let shifted = self.fma(factor, shifter);
        (shifted - shifter, shifted.bits())
    }

    /// The power of two whose exponent field is the low bits of this integer.
    pub fn as_exponent(self) -> Self {
        (self << self.fraction_bits()).float()
    }

    pub fn terms(self, terms: &Terms) -> Vec<f64> {
        self.by_width(terms.single.iter().map(|&term| term.into()).collect(), terms.double.into())
    }

    pub fn constant(self, parts: &Terms) -> Pair<'a> {
        let parts = self.terms(parts);
        Pair { high: self.literal(parts[0]), low: self.literal(parts[1]) }
    }

    /// The polynomial at this number.
    pub fn polynomial(self, terms: &Terms) -> Self {
        let terms = self.terms(terms);
        let horner = |x: Self, terms: &[f64], step| {
            let mut terms = terms.iter().step_by(step).rev();
            let highest = x.literal(*terms.next().expect("a polynomial has terms"));
            terms.fold(highest, |sum, &term| sum.fma(x, term))
        };
        if terms.len() < 8 {
            return horner(self, &terms, 1);
        }
        // Odd and even powers make two chains of half the latency. The last step, whose rounding
        // matters most, stays as it is.
        let square = self * self;
        horner(square, &terms[2..], 2).fma(self, horner(square, &terms[1..], 2)).fma(self, terms[0])
    }

    /// `x³ P(x²)`: what an odd function adds to its argument.
    pub fn odd_tail(self, terms: &Terms) -> Self {
        let square = self * self;
        square * self * square.polynomial(terms)
    }

    /// `x + x³ P(x²)`
    pub fn odd_polynomial(self, terms: &Terms) -> Self {
        let square = self * self;
        (square * square.polynomial(terms)).fma(self, self)
    }

    /// `usual`, but where this seldom-true condition holds, what `rare` computes.
    pub fn rarely<const N: usize>(
        self,
        rare: impl FnOnce() -> [Self; N],
        usual: [Self; N],
    ) -> [Self; N] {
        let types = usual.map(Self::ty);
        let label = self.builder.borrow_mut().begin_if(self.value, &types);
        let rare = rare();
        let b = &mut self.builder.borrow_mut();
        b.mark_cold();
        b.break_to(label, &rare.map(|number| number.value));
        b.begin_else();
        b.break_to(label, &usual.map(|number| number.value));
        let results = b.end();
        std::array::from_fn(|at| self.with(results[at]))
    }

    /// Applies `step` for as long as `more` holds.
    pub fn repeat_while(self, more: impl Fn(Self) -> Self, step: impl Fn(Self) -> Self) -> Self {
        let types = [self.ty()];
        let (label, params) = self.builder.borrow_mut().begin_loop(&[self.value], &types);
        let current = self.with(params[0]);
        let done = !more(current);
        self.builder.borrow_mut().when(done.value, |b| b.break_to(label, &params));
        let next = step(current);
        self.build(|b| {
            b.continue_to(label, &[next.value]);
            b.end()[0]
        })
    }
}

/// The unrounded sum of two floats, which has nearly twice their precision.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub high: Number<'a>,
    pub low: Number<'a>,
}

impl<'a> Pair<'a> {
    /// The exact sum, if `large` is zero or its exponent is no less than that of `small`.
    pub fn sum(large: Number<'a>, small: Number<'a>) -> Self {
        let high = large + small;
        Self { high, low: small - (high - large) }
    }

    pub fn plus_low(self, more: Number<'a>) -> Self {
        Self { low: self.low + more, ..self }
    }

    /// The sum with a pair that is smaller, as for [`Pair::sum`].
    pub fn plus_smaller(self, small: Self) -> Self {
        Self::sum(self.high, small.high).plus_low(self.low + small.low)
    }

    pub fn scaled(self, factor: Number<'a>) -> Self {
        let high = self.high * factor;
        Self { high, low: self.low.fma(factor, self.high.fma(factor, -high)) }
    }

    pub fn times(self, other: Self) -> Self {
        let Self { high, low } = self.scaled(other.high);
        Self { high, low: self.high.fma(other.low, low) }
    }
}
