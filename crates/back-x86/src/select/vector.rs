//! Integer arithmetic on vectors.

use super::{Parts, Selector, by_width, is_wide};
use crate::Level;
use crate::machine::Arg;
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{InstData, LaneOp, Op, Type, Value};

impl Selector<'_> {
    pub(super) fn vector(&mut self, alu: Alu, data: &InstData) -> Parts {
        let (a, b, result) = (data.args[0], data.args[data.args.len() - 1], data.results[0]);
        let ty = self.source.ty(b);
        match self.level.is_avx512() {
            true if alu.signature().is_compare() => {
                return self.compare_into_masks(alu, a, b, result);
            }
            true if ty.is_bool() => return self.mask_logic(alu, data),
            true if alu == Select => return self.select_by_masks(a, data.args[1], b),
            false if alu.signature().is_compare() => {
                return self.compare_vectors(alu, a, b, result);
            }
            false if alu == Select => return self.select(a, data.args[1], b, ty),
            false if ty.is_bool() => self.combine_wide_masks(alu, a, b, result),
            _ => {}
        }
        if alu == And
            && let Some((inverse, other)) =
                [(a, b), (b, a)].into_iter().find_map(|(x, other)| Some((self.inverse(x)?, other)))
        {
            let pairs = inverse.into_iter().zip(self.parts(other));
            return pairs
                .map(|(x, other)| self.whole(VEX_Vpandn_ymm_ymm_ymmm256, x, other))
                .collect();
        }
        if alu == Or
            && is_wide(ty)
            && let Some(parts) = self.join_words(a, b)
        {
            return parts;
        }
        if alu == Add
            && let Some(parts) = self.dot_product(result)
        {
            return parts;
        }
        if self.level.is_avx512()
            && let Some((turned, count)) = self.as_rotation(result)
        {
            let code = by_width(
                ty,
                EVEX_Vprord_zmm_k1z_zmmm512b32_imm8,
                EVEX_Vprorq_zmm_k1z_zmmm512b64_imm8,
            );
            return self.map([turned], |this, [part]| this.whole_by(code, part, count));
        }
        if alu == MaxS
            && let Some(signed) = self.as_magnitude(a, b)
        {
            let code = by_width(ty, VEX_Vpabsd_ymm_ymmm256, EVEX_Vpabsq_zmm_k1z_zmmm512b64);
            return self.map([signed], |this, [part]| this.unary(code, part, this.full, this.full));
        }
        let fits_32_bits = |value| self.ranges.get(self.source, value).high <= Type::I32.mask();
        match alu {
            FunnelLeft | FunnelRight => self.funnel(alu, &data.args, ty),
            LeadingZeros | CountOnes => {
                let code = match alu {
                    LeadingZeros => by_width(
                        ty,
                        EVEX_Vplzcntd_zmm_k1z_zmmm512b32,
                        EVEX_Vplzcntq_zmm_k1z_zmmm512b64,
                    ),
                    _ => by_width(
                        ty,
                        EVEX_Vpopcntd_zmm_k1z_zmmm512b32,
                        EVEX_Vpopcntq_zmm_k1z_zmmm512b64,
                    ),
                };
                self.map([a], |this, [a]| this.unary(code, a, this.full, this.full))
            }
            SwapBytes => self.map([a], |this, [a]| this.swap_bytes(ty, a)),
            Shl | ShrU | ShrS => self.shift_lanes(alu, a, b, ty),
            Mul if is_wide(ty) && fits_32_bits(a) && fits_32_bits(b) => {
                self.map([a, b], |this, [a, b]| this.whole(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b))
            }
            Mul if is_wide(ty) && self.is_extended(a) && self.is_extended(b) => {
                self.map([a, b], |this, [a, b]| this.whole(VEX_Vpmuldq_ymm_ymm_ymmm256, a, b))
            }
            _ => {
                let (a, b) = if alu.is_commutative() { self.memory_last(a, b) } else { (a, b) };
                self.map([a, b], |this, [a, b]| this.combine(alu, ty, a, b))
            }
        }
    }

    /// The one of which the other is the negation, if an instruction gives its magnitude.
    fn as_magnitude(&self, a: Value, b: Value) -> Option<Value> {
        let negates = |&(value, negated): &(Value, Value)| {
            let difference = self.source.operands_of(Sub, negated);
            difference
                .is_some_and(|[zero, taken]| taken == value && self.source.bits(zero) == Some(0))
        };
        let (value, _) = [(a, b), (b, a)].into_iter().find(negates)?;
        (self.level.is_avx512() || !is_wide(self.source.ty(a))).then_some(value)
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
            (Mul, true) if self.level.is_avx512() => EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64,
            (MinS, true) if self.level.is_avx512() => EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64,
            (MinU, true) if self.level.is_avx512() => EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64,
            (MaxS, true) if self.level.is_avx512() => EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64,
            (MaxU, true) if self.level.is_avx512() => EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64,
            (Mul, true) => return self.multiply_wide(a, b),
            (MinS | MinU | MaxS | MaxU, true) => {
                let a_is_greater = self.greater(ty, matches!(alu, MinS | MaxS), a, b);
                let (greater, lesser) = if matches!(alu, MaxS | MaxU) { (a, b) } else { (b, a) };
                return self.blend(ty, a_is_greater, greater, lesser);
            }
            _ => unreachable!("{alu:?} on vectors is legalised before selection"),
        };
        self.whole(code, a, b)
    }

    /// `code` multiplies the even lanes into 64 bits.
    fn multiply_high(&mut self, code: Code, a: VReg, b: VReg) -> VReg {
        let [odd_a, odd_b] = [a, b].map(|part| self.whole_by(VEX_Vpsrlq_ymm_ymm_imm8, part, 32));
        let (even, odd) = (self.whole(code, a, b), self.whole(code, odd_a, odd_b));
        if self.level.is_avx512() {
            return self.permute_pair([even, odd], |word| (word | 1) + 16 * (word % 2));
        }
        let even = self.whole_by(VEX_Vpsrlq_ymm_ymm_imm8, even, 32);
        self.whole_with(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, even, odd, 0b1010_1010)
    }

    fn multiply_wide(&mut self, a: VReg, b: VReg) -> VReg {
        let [first, second] = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.whole_by(VEX_Vpsrlq_ymm_ymm_imm8, high, 32);
            self.whole(VEX_Vpmuludq_ymm_ymm_ymmm256, high, low)
        });
        let middle = self.whole(VEX_Vpaddq_ymm_ymm_ymmm256, first, second);
        let (high, low) = (
            self.whole_by(VEX_Vpsllq_ymm_ymm_imm8, middle, 32),
            self.whole(VEX_Vpmuludq_ymm_ymm_ymmm256, a, b),
        );
        self.whole(VEX_Vpaddq_ymm_ymm_ymmm256, high, low)
    }

    fn shift_lanes(&mut self, alu: Alu, a: Value, count: Value, ty: Type) -> Parts {
        let (by_constant, by_lane) = match (alu, is_wide(ty)) {
            (Shl, false) => (VEX_Vpslld_ymm_ymm_imm8, VEX_Vpsllvd_ymm_ymm_ymmm256),
            (Shl, true) => (VEX_Vpsllq_ymm_ymm_imm8, VEX_Vpsllvq_ymm_ymm_ymmm256),
            (ShrU, false) => (VEX_Vpsrld_ymm_ymm_imm8, VEX_Vpsrlvd_ymm_ymm_ymmm256),
            (ShrU, true) => (VEX_Vpsrlq_ymm_ymm_imm8, VEX_Vpsrlvq_ymm_ymm_ymmm256),
            (_, false) => (VEX_Vpsrad_ymm_ymm_imm8, VEX_Vpsravd_ymm_ymm_ymmm256),
            (_, true) => (EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64),
        };
        self.by_count([by_constant, by_lane], a, count)
    }

    /// A rotation, or from Ice Lake on any funnel shift.
    fn funnel(&mut self, alu: Alu, args: &[Value], ty: Type) -> Parts {
        let (high, low, count) = (args[0], args[1], args[2]);
        if high == low {
            let (by_constant, by_lane) = match (alu, is_wide(ty)) {
                (FunnelLeft, false) => {
                    (EVEX_Vprold_zmm_k1z_zmmm512b32_imm8, EVEX_Vprolvd_zmm_k1z_zmm_zmmm512b32)
                }
                (FunnelLeft, true) => {
                    (EVEX_Vprolq_zmm_k1z_zmmm512b64_imm8, EVEX_Vprolvq_zmm_k1z_zmm_zmmm512b64)
                }
                (_, false) => {
                    (EVEX_Vprord_zmm_k1z_zmmm512b32_imm8, EVEX_Vprorvd_zmm_k1z_zmm_zmmm512b32)
                }
                (_, true) => {
                    (EVEX_Vprorq_zmm_k1z_zmmm512b64_imm8, EVEX_Vprorvq_zmm_k1z_zmm_zmmm512b64)
                }
            };
            return self.by_count([by_constant, by_lane], high, count);
        }
        debug_assert!(self.level >= Level::Avx512Icl);
        let (code, operands) = match alu {
            FunnelLeft => (
                by_width(
                    ty,
                    EVEX_Vpshldvd_zmm_k1z_zmm_zmmm512b32,
                    EVEX_Vpshldvq_zmm_k1z_zmm_zmmm512b64,
                ),
                [high, low, count],
            ),
            _ => (
                by_width(
                    ty,
                    EVEX_Vpshrdvd_zmm_k1z_zmm_zmmm512b32,
                    EVEX_Vpshrdvq_zmm_k1z_zmm_zmmm512b64,
                ),
                [low, high, count],
            ),
        };
        let size = self.full;
        self.map(operands, |this, [shifted, filler, count]| {
            this.update(code, size, shifted, &[Arg::Use(filler, size), Arg::Source(count, size)])
        })
    }

    fn by_count(&mut self, [by_constant, by_lane]: [Code; 2], a: Value, count: Value) -> Parts {
        match self.source.bits(count) {
            Some(count) => self.map([a], |this, [a]| this.whole_by(by_constant, a, count as u8)),
            None => self.map([a, count], |this, [a, count]| this.whole(by_lane, a, count)),
        }
    }

    fn swap_bytes(&mut self, ty: Type, part: VReg) -> VReg {
        let last = ty.bytes() as usize - 1;
        let order = self.byte_table(|byte| (byte % 16) ^ last);
        self.whole(VEX_Vpshufb_ymm_ymm_ymmm256, part, order)
    }

    /// A mask for the parts of a value of this type.
    pub(super) fn mask_for(&mut self, mask: Value, ty: Type) -> Parts {
        if !is_wide(ty) {
            return self.parts(mask);
        }
        if let Some(lanes) = self.known_lanes(mask) {
            return self.known_mask(ty, &lanes);
        }
        if let Some(known) = self.wide_masks.get(&mask).or(self.expanded_masks.get(&mask)) {
            return known.clone();
        }
        let narrow = self.parts(mask);
        let wide = match self.level.is_avx512() {
            true => self.split_masks(&narrow),
            false => self.unpack(VEX_Vpmovsxdq_ymm_xmmm128, &narrow),
        };
        self.expanded_masks.insert(mask, wide.clone());
        wide
    }
}
