//! Dot products of the bytes, or of the 16-bit halves, of two words: `dp4a` and its kind.
//!
//! The IR spells them out, so they are found in a sum however it was written.

use super::{Parts, Selector};
use crate::Level;
use crate::machine::Arg;
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::SmallVec;
use warpsmith_ir::Alu::*;
use warpsmith_ir::{Type, Value};

/// How many terms of a sum are looked at.
const MAX_TERMS: usize = 8;

/// A word that holds numbers of one kind.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Word {
    value: Value,
    bits: u64,
    is_signed: bool,
}

impl Selector<'_> {
    /// A sum, if some of its terms make up a dot product.
    pub(super) fn dot_product(&mut self, sum: Value) -> Option<Parts> {
        let ty = self.source.ty(sum);
        if ty.bits() != 32 {
            return None;
        }
        let (words, others) = self.find_dot_product(sum)?;
        let mut totals = self.parts(others.first().copied().unwrap_or(words[0].value));
        for &other in others.iter().skip(1) {
            let pairs = totals.into_iter().zip(self.parts(other));
            totals = pairs.map(|(total, other)| self.combine(Add, ty, total, other)).collect();
        }
        let [a, b] = words.map(|word| self.parts(word.value));
        let part = |index: usize| {
            let total = if others.is_empty() { self.repeated(ty, 0) } else { totals[index] };
            self.add_dot_product(ty, total, [(words[0], a[index]), (words[1], b[index])])
        };
        Some((0..a.len()).map(part).collect())
    }

    /// The two words, the unsigned one first, and the sum's other terms. It takes apart no more of the
    /// sum than it must, since the rest may be a dot product too.
    fn find_dot_product(&self, sum: Value) -> Option<([Word; 2], SmallVec<[Value; MAX_TERMS]>)> {
        let mut terms =
            SmallVec::<[Value; MAX_TERMS]>::from_slice(&self.source.operands_of::<2>(Add, sum)?);
        loop {
            let products: SmallVec<[_; MAX_TERMS]> =
                terms.iter().map(|&term| self.as_product(term)).collect();
            for &(words, _) in products.iter().flatten() {
                let starts = (0..32).step_by(words[0].bits as usize);
                let places =
                    starts.map(|start| products.iter().position(|&it| it == Some((words, start))));
                if let Some(places) = places.collect::<Option<SmallVec<[_; 4]>>>() {
                    let others = (0..terms.len()).filter(|at| !places.contains(at));
                    return Some((words, others.map(|at| terms[at]).collect()));
                }
            }
            let is_own = |term| self.uses[term].count == 1 && self.is_near(term);
            let inner = |(at, &term): (usize, &Value)| {
                Some((at, self.source.operands_of::<2>(Add, term).filter(|_| is_own(term))?))
            };
            let (at, [left, right]) = terms
                .iter()
                .enumerate()
                .rev()
                .find_map(inner)
                .filter(|_| terms.len() < MAX_TERMS)?;
            terms[at] = left;
            terms.push(right);
        }
    }

    /// A product of the numbers that start at one bit of two words.
    fn as_product(&self, term: Value) -> Option<([Word; 2], u64)> {
        let [a, b] = self.source.operands_of(Mul, term)?;
        let ((a, start), (b, other_start)) = (self.as_field(a)?, self.as_field(b)?);
        let has_instruction = a.bits == 8 || a.bits == 16 && a.is_signed && b.is_signed;
        let mut words = [a, b];
        words.sort_by_key(|word| (word.is_signed, word.value));
        (has_instruction && a.bits == b.bits && start == other_start).then_some((words, start))
    }

    /// The word of which a value is some bits, extended, and where they start.
    fn as_field(&self, value: Value) -> Option<(Word, u64)> {
        let source = self.source;
        let lowered = |value| {
            let shifted = source.with_constant(ShrU, value).or(source.with_constant(ShrS, value));
            shifted.unwrap_or((value, 0))
        };
        let (alu, args) = source.as_alu(value)?;
        let ((value, start), bits, is_signed) = match (alu, source.bits(args[args.len() - 1])) {
            (And, Some(mask @ (0xff | 0xffff))) => {
                (lowered(args[0]), mask.count_ones().into(), false)
            }
            (ShrU | ShrS, Some(count @ (16 | 24))) => {
                let (word, raised) = source.with_constant(Shl, args[0]).unwrap_or((args[0], 0));
                ((word, count.checked_sub(raised)?), 32 - count, alu == ShrS)
            }
            (ZeroExtend | SignExtend, _) => {
                let [whole] = source.operands_of(Truncate, args[0])?;
                (lowered(whole), source.ty(args[0]).bits().into(), alu == SignExtend)
            }
            _ => return None,
        };
        let is_word = source.ty(value).bits() == 32;
        is_word.then_some((Word { value, bits, is_signed }, start))
    }

    fn add_dot_product(
        &mut self,
        ty: Type,
        total: VReg,
        [(first, a), (second, b)]: [(Word, VReg); 2],
    ) -> VReg {
        if first.bits == 16 {
            return self.add_half_products(ty, total, a, b);
        }
        if self.level < Level::Avx512Icl {
            let [a, b] =
                [(first, a), (second, b)].map(|(word, part)| self.bytes_as_halves(ty, word, part));
            let total = self.add_half_products(ty, total, a[0], b[0]);
            return self.add_half_products(ty, total, a[1], b[1]);
        }
        // The instruction takes one word unsigned and one signed. To change a byte's kind adds 128 to
        // it or takes 128 off, and the product with those bytes alone is what that changes.
        let signs = self.repeated(ty, 0x8080_8080);
        let (a, b, excess) = match (first.is_signed, second.is_signed) {
            (false, true) => return self.add_byte_products(total, a, b),
            (true, _) => (self.combine(Xor, ty, a, signs), b, [signs, b]),
            (false, false) => (a, self.combine(Xor, ty, b, signs), [a, signs]),
        };
        let zero = self.repeated(ty, 0);
        let excess = self.add_byte_products(zero, excess[0], excess[1]);
        let total = self.add_byte_products(total, a, b);
        self.combine(Sub, ty, total, excess)
    }

    fn add_byte_products(&mut self, total: VReg, unsigned: VReg, signed: VReg) -> VReg {
        let inputs = [Arg::Use(unsigned, self.full), Arg::Source(signed, self.full)];
        self.update(EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32, self.full, total, &inputs)
    }

    fn add_half_products(&mut self, ty: Type, total: VReg, a: VReg, b: VReg) -> VReg {
        let products = self.whole(VEX_Vpmaddwd_ymm_ymm_ymmm256, a, b);
        self.combine(Add, ty, total, products)
    }

    /// The even bytes and the odd ones, each extended to 16 bits.
    fn bytes_as_halves(&mut self, ty: Type, word: Word, part: VReg) -> [VReg; 2] {
        if !word.is_signed {
            let even = self.mask_bits(VEX_Vpand_ymm_ymm_ymmm256, ty, part, 0x00ff_00ff);
            return [even, self.whole_by(VEX_Vpsrlw_ymm_ymm_imm8, part, 8)];
        }
        let raised = self.whole_by(VEX_Vpsllw_ymm_ymm_imm8, part, 8);
        [raised, part].map(|part| self.whole_by(VEX_Vpsraw_ymm_ymm_imm8, part, 8))
    }
}
