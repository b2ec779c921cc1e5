//! Integer arithmetic.

use super::Translator;
use crate::Result;
use crate::types::{PtxType, doubled};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Low,
    High,
    Wide,
}

impl Translator<'_, '_> {
    /// Takes `.sat`, which only `.s32` has.
    fn saturates(&mut self, ty: PtxType) -> bool {
        ty.is_signed() && ty.element == Type::I32 && self.modifiers.flag("sat")
    }

    /// `Add` or `Sub` on `i32`s, clamped.
    fn saturating(&mut self, alu: Alu, operands: [Value; 2]) -> Value {
        let wide = operands.map(|operand| self.b.resize(operand, Type::I64, true));
        let exact = self.b.alu(alu, &wide);
        let clamped = self.b.saturate(exact, 32, true);
        self.b.resize(clamped, Type::I32, true)
    }

    /// `Add` or `Sub`, with the carry or the borrow that the instruction takes and gives.
    ///
    /// On a card the flag is clear after a borrow. The ISA does not say so, but nvcc's division of
    /// 128-bit integers reads it with `addc`.
    fn carrying(&mut self, alu: Alu, [left, right]: [Value; 2], takes_carry: bool) -> Value {
        let flag = self.registers.carry;
        let partial = self.b.alu(alu, &[left, right]);
        let inverts = u64::from(alu == Sub);
        let given = if takes_carry { self.get(flag) } else { self.b.constant(Type::BOOL, inverts) };
        let carry = self.b.alu_with(Xor, given, inverts);
        let carry = self.b.resize(carry, self.b.ty(left), false);
        let total = self.b.alu(alu, &[partial, carry]);
        if self.modifiers.flag("cc") {
            let mut wrapped = |before, after| {
                self.b.alu(LtU, &if alu == Add { [after, before] } else { [before, after] })
            };
            let first = wrapped(left, partial);
            let second = takes_carry.then(|| wrapped(partial, total));
            let either = second.map_or(first, |second| self.b.alu(Or, &[first, second]));
            let given = self.b.alu_with(Xor, either, inverts);
            self.set(flag, given);
        }
        total
    }

    pub fn add_or_subtract(&mut self, alu: Alu, takes_carry: bool) -> Result<()> {
        let ty = self.type_that(|ty| ty.element.is_int() && !(ty.packed && takes_carry))?;
        if ty.packed {
            return self.elementwise(ty, |t, pair: [_; 2]| t.b.alu(alu, &pair));
        }
        let operands = self.sources([ty.element; 2])?;
        let total = if !takes_carry && self.saturates(ty) {
            self.saturating(alu, operands)
        } else {
            self.carrying(alu, operands, takes_carry)
        };
        self.result(total)
    }

    /// Takes the modifiers of a product, and gives its part, its operands' type and its own.
    fn product_form(&mut self, of_24_bits: bool) -> Result<(Part, PtxType, Type)> {
        let part = self.choice(&[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)])?;
        let ty = if of_24_bits { self.word_type()? } else { self.int_type()? };
        if part == Part::Wide && (of_24_bits || ty.element == Type::I64) {
            return Err(self.malformed("has no `.wide` form"));
        }
        Ok((part, ty, if part == Part::Wide { doubled(ty.element) } else { ty.element }))
    }

    fn product(
        &mut self,
        part: Part,
        ty: PtxType,
        mut factors: [Value; 2],
        of_24_bits: bool,
    ) -> Value {
        let signed = ty.is_signed();
        if of_24_bits {
            factors = factors.map(|factor| self.b.field(factor, 0, 24, signed));
        }
        match part {
            Part::Low => self.b.alu(Mul, &factors),
            Part::High if of_24_bits => {
                let whole = self.product(Part::Wide, ty, factors, false);
                self.b.extract(whole, 16, Type::I32)
            }
            Part::High => self.b.alu(ty.by_sign(MulHighS, MulHighU), &factors),
            Part::Wide => {
                let wide = factors.map(|factor| self.b.resize(factor, doubled(ty.element), signed));
                self.b.alu(Mul, &wide)
            }
        }
    }

    pub fn multiply(&mut self, of_24_bits: bool) -> Result<()> {
        let (part, ty, _) = self.product_form(of_24_bits)?;
        let factors = self.sources([ty.element; 2])?;
        let product = self.product(part, ty, factors, of_24_bits);
        self.result(product)
    }

    pub fn multiply_add(&mut self, mnemonic: &str) -> Result<()> {
        let (of_24_bits, takes_carry) = (mnemonic == "mad24", mnemonic == "madc");
        let (part, ty, sum) = self.product_form(of_24_bits)?;
        let [a, b, addend] = self.sources([ty.element, ty.element, sum])?;
        let product = self.product(part, ty, [a, b], of_24_bits);
        let total = if part == Part::High && !takes_carry && self.saturates(ty) {
            self.saturating(Add, [product, addend])
        } else {
            self.carrying(Add, [product, addend], takes_carry)
        };
        self.result(total)
    }

    pub fn divide(&mut self, signed: Alu, unsigned: Alu) -> Result<()> {
        let ty = self.int_type()?;
        self.elementwise(ty, |t, pair: [_; 2]| t.b.alu(ty.by_sign(signed, unsigned), &pair))
    }

    pub fn extreme(&mut self, signed: Alu, unsigned: Alu) -> Result<()> {
        let ty = self.type_that(|ty| ty.element.is_int())?;
        let rectifies = ty.is_signed() && self.modifiers.flag("relu");
        self.elementwise(ty, |t, pair: [_; 2]| {
            let extreme = t.b.alu(ty.by_sign(signed, unsigned), &pair);
            if rectifies { t.b.alu_with(MaxS, extreme, 0) } else { extreme }
        })
    }

    pub fn negate(&mut self, only_if_negative: bool) -> Result<()> {
        let ty = self.int_type()?;
        self.elementwise(ty, |t, [value]| {
            let negated = t.b.negate(value);
            if only_if_negative { t.b.alu(MaxS, &[value, negated]) } else { negated }
        })
    }

    pub(super) fn distance(&mut self, pair: [Value; 2], signed: bool) -> Value {
        let ends =
            if signed { [MaxS, MinS] } else { [MaxU, MinU] }.map(|alu| self.b.alu(alu, &pair));
        self.b.alu(Sub, &ends)
    }

    pub fn add_distance(&mut self) -> Result<()> {
        let ty = self.int_type()?;
        self.elementwise(ty, |t, [a, b, addend]| {
            let distance = t.distance([a, b], ty.is_signed());
            t.b.alu(Add, &[distance, addend])
        })
    }

    /// `dp4a` and `dp2a`: `count` elements of the first operand, times as many bytes of the second.
    pub fn dot_product(&mut self, count: u32) -> Result<()> {
        let first_byte = if count == 2 { self.choice(&[("lo", 0), ("hi", 2)])? } else { 0 };
        let signs = [self.word_type()?.is_signed(), self.word_type()?.is_signed()];
        let [a, b, mut total] = self.sources([Type::I32; 3])?;
        let width = 32 / count;
        for index in 0..count {
            let left = self.b.field(a, index * width, width, signs[0]);
            let right = self.b.field(b, (first_byte + index) * 8, 8, signs[1]);
            let product = self.b.alu(Mul, &[left, right]);
            total = self.b.alu(Add, &[total, product]);
        }
        self.result(total)
    }
}
