//! Integer arithmetic, comparisons and selects on vectors.

use super::{Parts, Selector, by_width, is_wide};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{InstData, LaneOp, Op, Signature, Type, Value};

impl Selector<'_> {
    pub(super) fn vector(&mut self, alu: Alu, data: &InstData) -> Parts {
        let (a, b, result) = (data.args[0], data.args[data.args.len() - 1], data.results[0]);
        let ty = self.source.ty(b);
        if alu.signature().is_compare() {
            return self.compare_vectors(alu, a, b, result);
        }
        if ty.is_bool() && alu != Select {
            self.combine_wide_masks(alu, a, b, result);
        }
        if alu == And
            && let Some((inverse, other)) =
                [(a, b), (b, a)].into_iter().find_map(|(x, other)| Some((self.inverse(x)?, other)))
        {
            let pairs = inverse.into_iter().zip(self.parts(other));
            return pairs
                .map(|(x, other)| self.ymm(VEX_Vpandn_ymm_ymm_ymmm256, x, other))
                .collect();
        }
        if alu == Or
            && is_wide(ty)
            && let Some(parts) = self.join_words(a, b)
        {
            return parts;
        }
        let fits_32_bits = |value| self.ranges.get(self.source, value).high <= Type::I32.mask();
        match alu {
            Select => self.select(a, data.args[1], b, ty),
            Shl | ShrU | ShrS => self.shift_lanes(alu, a, b, ty),
            Mul if is_wide(ty) && fits_32_bits(a) && fits_32_bits(b) => {
                self.map([a, b], |this, [a, b]| this.ymm(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b))
            }
            Mul if is_wide(ty) && self.is_extended(a) && self.is_extended(b) => {
                self.map([a, b], |this, [a, b]| this.ymm(VEX_Vpmuldq_ymm_ymm_ymmm256, a, b))
            }
            _ => {
                let (a, b) = if alu.is_commutative() { self.memory_last(a, b) } else { (a, b) };
                self.map([a, b], |this, [a, b]| this.combine(alu, ty, a, b))
            }
        }
    }

    /// Beside the usual form, so that masks of doubles need not be packed and unpacked again.
    fn combine_wide_masks(&mut self, alu: Alu, a: Value, b: Value, result: Value) {
        let is_wide = |mask| self.wide_masks.contains_key(&mask);
        if !is_wide(a)
            || !is_wide(b) && self.source.bits(b).is_none()
            || self.uses[result].is_distant
        {
            return;
        }
        let ty = Type::I64.with_lanes(self.source.ty(a).lanes);
        let pairs = self.mask_for(a, ty).into_iter().zip(self.mask_for(b, ty));
        let combined = pairs.map(|(a, b)| self.combine(alu, ty, a, b)).collect();
        self.wide_masks.insert(result, combined);
    }

    /// Whether 64 bits hold no more than a signed number of 32.
    fn is_extended(&self, vector: Value) -> bool {
        let value = match self.source.source(vector) {
            Some(InstData { op: Op::Lanes(LaneOp::Splat), args, .. }) => args[0],
            _ => vector,
        };
        self.source.operands_of::<1>(SignExtend, value).is_some()
            || self.source.bits(value).is_some_and(|bits| i32::try_from(bits as i64).is_ok())
            || self.ranges.get(self.source, value).is_non_negative(Type::I32)
    }

    /// The parts of a vector's complement, if they are at hand.
    pub(super) fn inverse(&mut self, vector: Value) -> Option<Parts> {
        match self.source.with_constant(Xor, vector) {
            Some((inverse, ones)) if ones == self.source.ty(vector).mask() => {
                Some(self.parts(inverse))
            }
            _ if self.is_near(vector) => self.inverses.get(&vector).cloned(),
            _ => None,
        }
    }

    fn compare_vectors(&mut self, alu: Alu, a: Value, b: Value, result: Value) -> Parts {
        let ty = self.source.ty(a);
        let (mut mask, is_inverted) = match alu.signature() {
            Signature::FloatCompare => (self.compare_lanes(alu, a, b), false),
            _ => self.compare_ints(alu, a, b),
        };
        if is_inverted {
            let inverse = if is_wide(ty) { self.pack(&mask) } else { mask.clone() };
            self.inverses.insert(result, inverse);
            for part in &mut mask {
                *part = self.mask_bits(VEX_Vpxor_ymm_ymm_ymmm256, ty, *part, u64::MAX);
            }
        }
        if !is_wide(ty) {
            return mask;
        }
        let packed = self.pack(&mask);
        if !self.uses[result].is_distant {
            self.wide_masks.insert(result, mask);
        }
        packed
    }

    /// Arithmetic on one part of each operand.
    pub(super) fn combine(&mut self, alu: Alu, ty: Type, a: VReg, b: VReg) -> VReg {
        let code = match (alu, is_wide(ty)) {
            (Add, _) => by_width(ty, VEX_Vpaddd_ymm_ymm_ymmm256, VEX_Vpaddq_ymm_ymm_ymmm256),
            (Sub, _) => by_width(ty, VEX_Vpsubd_ymm_ymm_ymmm256, VEX_Vpsubq_ymm_ymm_ymmm256),
            (And, _) => VEX_Vpand_ymm_ymm_ymmm256,
            (Or, _) => VEX_Vpor_ymm_ymm_ymmm256,
            (Xor, _) => VEX_Vpxor_ymm_ymm_ymmm256,
            (Mul, false) => VEX_Vpmulld_ymm_ymm_ymmm256,
            (MinS, false) => VEX_Vpminsd_ymm_ymm_ymmm256,
            (MinU, false) => VEX_Vpminud_ymm_ymm_ymmm256,
            (MaxS, false) => VEX_Vpmaxsd_ymm_ymm_ymmm256,
            (MaxU, false) => VEX_Vpmaxud_ymm_ymm_ymmm256,
            (MulHighS, false) => return self.multiply_high(VEX_Vpmuldq_ymm_ymm_ymmm256, a, b),
            (MulHighU, false) => return self.multiply_high(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b),
            (Mul, true) => return self.multiply_wide(a, b),
            (MinS | MinU | MaxS | MaxU, true) => {
                let a_is_greater = self.greater(ty, matches!(alu, MinS | MaxS), a, b);
                let (greater, lesser) = if matches!(alu, MaxS | MaxU) { (a, b) } else { (b, a) };
                return self.blend(ty, a_is_greater, greater, lesser);
            }
            _ => unreachable!("{alu:?} on vectors is legalised before selection"),
        };
        self.ymm(code, a, b)
    }

    /// `code` multiplies the even lanes into 64 bits.
    fn multiply_high(&mut self, code: Code, a: VReg, b: VReg) -> VReg {
        let [odd_a, odd_b] = [a, b].map(|part| self.ymm_by(VEX_Vpsrlq_ymm_ymm_imm8, part, 32));
        let (even, odd) = (self.ymm(code, a, b), self.ymm(code, odd_a, odd_b));
        let even = self.ymm_by(VEX_Vpsrlq_ymm_ymm_imm8, even, 32);
        self.ymm_with(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, even, odd, 0b1010_1010)
    }

    fn multiply_wide(&mut self, a: VReg, b: VReg) -> VReg {
        let [first, second] = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.ymm_by(VEX_Vpsrlq_ymm_ymm_imm8, high, 32);
            self.ymm(VEX_Vpmuludq_ymm_ymm_ymmm256, high, low)
        });
        let middle = self.ymm(VEX_Vpaddq_ymm_ymm_ymmm256, first, second);
        let (high, low) = (
            self.ymm_by(VEX_Vpsllq_ymm_ymm_imm8, middle, 32),
            self.ymm(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b),
        );
        self.ymm(VEX_Vpaddq_ymm_ymm_ymmm256, high, low)
    }

    fn shift_lanes(&mut self, alu: Alu, a: Value, count: Value, ty: Type) -> Parts {
        let (by_constant, by_lane) = match (alu, is_wide(ty)) {
            (Shl, false) => (VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllvd_ymm_ymm_ymmm256),
            (Shl, true) => (VEX_Vpsllq_ymm_ymm_imm8, VEX_Vpsllvq_ymm_ymm_ymmm256),
            (ShrU, false) => (VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlvd_ymm_ymm_ymmm256),
            (ShrU, true) => (VEX_Vpsrlq_ymm_ymm_imm8, VEX_Vpsrlvq_ymm_ymm_ymmm256),
            _ => (VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256),
        };
        match self.source.bits(count) {
            Some(count) => self.map([a], |this, [a]| this.ymm_by(by_constant, a, count as u8)),
            None => self.map([a, count], |this, [a, count]| this.ymm(by_lane, a, count)),
        }
    }

    fn greater(&mut self, ty: Type, signed: bool, a: VReg, b: VReg) -> VReg {
        let [a, b] = [a, b].map(|part| {
            if signed {
                part
            } else {
                self.mask_bits(VEX_Vpxor_ymm_ymm_ymmm256, ty, part, ty.sign_bit())
            }
        });
        self.ymm(by_width(ty, VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256), a, b)
    }

    /// A mask, and whether it is the opposite of what was asked for.
    fn compare_ints(&mut self, alu: Alu, a: Value, b: Value) -> (Parts, bool) {
        let ty = self.source.ty(a);
        let is_small = |value| self.ranges.get(self.source, value).is_non_negative(ty);
        let signed = matches!(alu, LtS | LeS) || is_small(a) && is_small(b);
        let equal = by_width(ty, VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256);
        let by_minimum = !signed && !is_wide(ty);
        let mask = self.map([a, b], |this, [a, b]| match alu {
            Eq | Ne => this.ymm(equal, a, b),
            _ if by_minimum => {
                let least = this.combine(MinU, ty, a, b);
                this.ymm(equal, least, if alu == LeU { a } else { b })
            }
            LtS | LtU => this.greater(ty, signed, b, a),
            _ => this.greater(ty, signed, a, b),
        });
        (mask, alu == Ne || if by_minimum { alu == LtU } else { matches!(alu, LeS | LeU) })
    }

    fn select(&mut self, condition: Value, mut a: Value, mut b: Value, ty: Type) -> Parts {
        if let Some(lanes) = self.known_lanes(condition) {
            let (if_true, if_false, width) = (self.parts(a), self.parts(b), by_width(ty, 1, 2));
            let part = |part: usize| {
                let bit = |word: usize| (lanes[(8 * part + word) / width] as u8) << word;
                self.blend_words((0..8).map(bit).sum(), if_true[part], if_false[part])
            };
            return (0..if_true.len()).map(part).collect();
        }
        if self.source.with_constant(Add, a) == Some((b, 1)) && ty.bits() == 32 {
            // A lane of a mask is -1.
            return self
                .map([b, condition], |this, [count, mask]| this.combine(Sub, ty, count, mask));
        }
        let inverse = if is_wide(ty) { None } else { self.inverse(condition) };
        if inverse.is_some() {
            std::mem::swap(&mut a, &mut b);
        }
        let mask = inverse.unwrap_or_else(|| self.mask_for(condition, ty));
        let (if_true, if_false) = (self.parts(a), self.parts(b));
        let part = |index: usize| match (self.source.bits(a), self.source.bits(b)) {
            (_, Some(0)) => self.ymm(VEX_Vpand_ymm_ymm_ymmm256, mask[index], if_true[index]),
            (Some(0), _) => self.ymm(VEX_Vpandn_ymm_ymm_ymmm256, mask[index], if_false[index]),
            _ => self.blend(ty, mask[index], if_true[index], if_false[index]),
        };
        (0..mask.len()).map(part).collect()
    }

    /// A mask whose lanes are as wide as those of `ty`.
    pub(super) fn mask_for(&mut self, mask: Value, ty: Type) -> Parts {
        if !is_wide(ty) {
            return self.parts(mask);
        }
        if let Some(mut lanes) = self.known_lanes(mask) {
            lanes.iter_mut().for_each(|lane| *lane = lane.wrapping_neg());
            return self.load_lanes(ty, &lanes);
        }
        if let Some(known) = self.wide_masks.get(&mask).or(self.expanded_masks.get(&mask)) {
            return known.clone();
        }
        let narrow = self.parts(mask);
        let wide = self.unpack(VEX_Vpmovsxdq_ymm_xmmm128, &narrow);
        self.expanded_masks.insert(mask, wide.clone());
        wide
    }
}
