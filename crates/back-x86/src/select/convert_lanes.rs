//! Conversions between the types of vectors, and between the widths of their lanes.

use super::convert::TO_NEAREST;
use super::float::Predicate;
use super::{Parts, Selector, is_wide};
use crate::machine::{Arg, Size};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Scalar, Type, Value, float};

/// The instruction between integers and floats. AVX2 has only the signed ones of 32 bits.
fn conversion(alu: Alu, from: Type, to: Type) -> Code {
    match (alu, is_wide(from), is_wide(to)) {
        (SignedToFloat, false, false) => VEX_Vcvtdq2ps_ymm_ymmm256,
        (SignedToFloat, false, true) => VEX_Vcvtdq2pd_ymm_xmmm128,
        (SignedToFloat, true, false) => EVEX_Vcvtqq2ps_ymm_k1z_zmmm512b64_er,
        (SignedToFloat, true, true) => EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er,
        (UnsignedToFloat, false, false) => EVEX_Vcvtudq2ps_zmm_k1z_zmmm512b32_er,
        (UnsignedToFloat, false, true) => EVEX_Vcvtudq2pd_zmm_k1z_ymmm256b32_er,
        (UnsignedToFloat, true, false) => EVEX_Vcvtuqq2ps_ymm_k1z_zmmm512b64_er,
        (UnsignedToFloat, true, true) => EVEX_Vcvtuqq2pd_zmm_k1z_zmmm512b64_er,
        (FloatToSigned, false, false) => VEX_Vcvttps2dq_ymm_ymmm256,
        (FloatToSigned, false, true) => EVEX_Vcvttps2qq_zmm_k1z_ymmm256b32_sae,
        (FloatToSigned, true, false) => VEX_Vcvttpd2dq_xmm_ymmm256,
        (FloatToSigned, true, true) => EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae,
        (_, false, false) => EVEX_Vcvttps2udq_zmm_k1z_zmmm512b32_sae,
        (_, false, true) => EVEX_Vcvttps2uqq_zmm_k1z_ymmm256b32_sae,
        (_, true, false) => EVEX_Vcvttpd2udq_ymm_k1z_zmmm512b64_sae,
        (_, true, true) => EVEX_Vcvttpd2uqq_zmm_k1z_zmmm512b64_sae,
    }
}

impl Selector<'_> {
    pub(super) fn convert_vector(&mut self, alu: Alu, value: Value, from: Type, to: Type) -> Parts {
        if from.is_bool() && self.level.is_avx512() {
            let bits = if alu == SignExtend { to.mask() } else { 1 };
            let masks = self.mask_for(value, to);
            let extend = |mask| {
                let ones = self.repeated(to, bits);
                self.zero_unless(to, mask, ones)
            };
            return masks.into_iter().map(extend).collect();
        }
        if alu == SignExtend && from.is_bool() {
            let mask = self.mask_for(value, to);
            return self.clear_lanes_above(to, mask);
        }
        if let (Truncate, Some((whole, 32))) = (alu, self.source.with_constant(ShrU, value))
            && is_wide(from)
            && self.is_near(whole)
        {
            let parts = self.parts(whole);
            let upper = self.pick_words(&parts, 1);
            return self.clear_lanes_above(to, upper);
        }
        let mut parts = self.parts(value);
        match (alu, from.scalar, to.scalar) {
            (Bitcast, ..) => parts,
            (Truncate, ..) => {
                let words = if is_wide(from) { self.pack(&parts) } else { parts };
                self.clear_lanes_above(to, words)
            }
            (ZeroExtend | SignExtend, ..) => {
                let spare = 32 - from.bits() as u8;
                for part in &mut parts {
                    if from.is_bool() {
                        *part = self.whole_by(VEX_Vpsrld_ymm_ymm_imm8, *part, spare);
                    } else if alu == SignExtend && spare > 0 {
                        let raised = self.whole_by(VEX_Vpslld_ymm_ymm_imm8, *part, spare);
                        *part = self.whole_by(VEX_Vpsrad_ymm_ymm_imm8, raised, spare);
                    }
                }
                match (alu, is_wide(to)) {
                    (ZeroExtend, false) => parts,
                    (_, false) => self.clear_lanes_above(to, parts),
                    (ZeroExtend, true) => self.unpack(VEX_Vpmovzxdq_ymm_xmmm128, &parts),
                    (_, true) => self.unpack(VEX_Vpmovsxdq_ymm_xmmm128, &parts),
                }
            }
            (FloatToSigned, ..) if !self.kernel.floats_fit_integers => match self.level.is_avx512()
            {
                true => self.saturate_by_masks(from, to, parts),
                false => self.saturate_to_ints(from, parts),
            },
            (FloatToUnsigned, ..) => {
                // What does not fit gives the greatest integer. The maximum makes a NaN zero too.
                let code = if is_wide(from) {
                    VEX_Vmaxpd_ymm_ymm_ymmm256
                } else {
                    VEX_Vmaxps_ymm_ymm_ymmm256
                };
                let raised: Parts =
                    parts.iter().map(|&part| self.mask_bits(code, from, part, 0)).collect();
                self.convert_parts(conversion(alu, from, to), from, to, &raised)
            }
            (SignedToFloat | UnsignedToFloat | FloatToSigned, ..) => {
                self.convert_parts(conversion(alu, from, to), from, to, &parts)
            }
            (FloatToFloat, Scalar::F64, _) => self.narrow_each(VEX_Vcvtpd2ps_xmm_ymmm256, &parts),
            (FloatToFloat, _, Scalar::F64) => self.unpack(VEX_Vcvtps2pd_ymm_xmmm128, &parts),
            (FloatToFloat, Scalar::F16, _) => self.map([value], |this, [part]| {
                let halves = this.pack_words(part);
                this.unary(VEX_Vcvtph2ps_ymm_xmmm128, halves, this.full.half(), this.full)
            }),
            (FloatToFloat, ..) => self.map([value], |this, [part]| {
                let halves = this.define(
                    VEX_Vcvtps2ph_xmmm128_ymm_imm8,
                    this.full.half(),
                    &[Arg::Use(part, this.full), Arg::byte(TO_NEAREST)],
                );
                this.unary(VEX_Vpmovzxwd_ymm_xmmm128, halves, this.full.half(), this.full)
            }),
            _ => unreachable!("{alu:?} on vectors is legalised before selection"),
        }
    }

    fn convert_parts(&mut self, code: Code, from: Type, to: Type, parts: &[VReg]) -> Parts {
        match (is_wide(from), is_wide(to)) {
            (false, true) => self.unpack(code, parts),
            (true, false) => self.narrow_each(code, parts),
            _ => parts.iter().map(|&part| self.unary(code, part, self.full, self.full)).collect(),
        }
    }

    fn clear_lanes_above(&mut self, ty: Type, parts: Parts) -> Parts {
        let clear = |part| {
            if ty.bits() < 32 {
                self.mask_bits(VEX_Vpand_ymm_ymm_ymmm256, ty, part, ty.mask())
            } else {
                part
            }
        };
        parts.into_iter().map(clear).collect()
    }

    /// Whatever does not fit converts to the least integer, which is right only below the range.
    fn saturate_to_ints(&mut self, from: Type, mut parts: Parts) -> Parts {
        for part in &mut parts {
            let is_number = self.compare_part(Predicate::Ordered, from, *part, *part);
            let number = self.whole(VEX_Vandps_ymm_ymm_ymmm256, *part, is_number);
            // As an `f32` this rounds up to 2^31.
            let greatest = self.repeated(from, float::encode(from, i32::MAX.into()));
            *part = if is_wide(from) {
                self.whole(VEX_Vminpd_ymm_ymm_ymmm256, number, greatest)
            } else {
                let too_large = self.compare_part(Predicate::GreaterOrEqual, from, *part, greatest);
                let raw = self.unary(VEX_Vcvttps2dq_ymm_ymmm256, number, Size::Ymm, Size::Ymm);
                self.whole(VEX_Vpxor_ymm_ymm_ymmm256, raw, too_large)
            };
        }
        if is_wide(from) { self.narrow_each(VEX_Vcvttpd2dq_xmm_ymmm256, &parts) } else { parts }
    }

    /// The same under AVX-512, for integers of either width.
    fn saturate_by_masks(&mut self, mut from: Type, to: Type, mut parts: Parts) -> Parts {
        if is_wide(to) && !is_wide(from) {
            (from, parts) =
                (from.with_scalar(Scalar::F64), self.unpack(VEX_Vcvtps2pd_ymm_xmmm128, &parts));
        }
        let (code, narrows) = (conversion(FloatToSigned, from, to), from.bits() > to.bits());
        for part in &mut parts {
            let is_number = self.compare_part(Predicate::Ordered, from, *part, *part);
            // Unless the float is the wider, this rounds up to the first that does not fit.
            let greatest = self.repeated(from, float::encode(from, (to.mask() >> 1) as f64));
            *part = if narrows {
                let clamped = self.whole(VEX_Vminpd_ymm_ymm_ymmm256, *part, greatest);
                self.zero_unless(from, is_number, clamped)
            } else {
                let too_large = self.compare_part(Predicate::GreaterOrEqual, from, *part, greatest);
                let raw = self.define(
                    code,
                    self.full,
                    &[Arg::Use(*part, self.full), Arg::clearing(is_number)],
                );
                let greatest = self.repeated(to, to.mask() >> 1);
                self.blend(to, too_large, greatest, raw)
            };
        }
        if narrows { self.narrow_each(code, &parts) } else { parts }
    }

    pub(super) fn upper_half(&mut self, size: Size, part: VReg) -> VReg {
        let code = match size {
            Size::Zmm => EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8,
            _ => VEX_Vextracti128_xmmm128_ymm_imm8,
        };
        self.define(code, size.half(), &[Arg::Use(part, size), Arg::byte(1)])
    }

    /// The lower and the upper half of each part.
    pub(super) fn halves(&mut self, parts: &[VReg]) -> Parts {
        parts.iter().flat_map(|&part| [part, self.upper_half(self.full, part)]).collect()
    }

    /// Makes a register of this size of each pair.
    pub(super) fn join_halves(&mut self, size: Size, halves: &[VReg]) -> Parts {
        let code = match size {
            Size::Zmm => EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8,
            _ => VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
        };
        let join = |pair: &[VReg]| {
            let inputs = [Arg::Use(pair[0], size), Arg::Source(pair[1], size.half()), Arg::byte(1)];
            self.define(code, size, &inputs)
        };
        halves.chunks(2).map(join).collect()
    }

    /// Lanes of 32 bits to lanes of 64, by an instruction that widens half a register.
    pub(super) fn unpack(&mut self, code: Code, parts: &[VReg]) -> Parts {
        let halves = self.halves(parts).into_iter();
        halves.map(|half| self.unary(code, half, self.full.half(), self.full)).collect()
    }

    fn narrow_each(&mut self, code: Code, parts: &[VReg]) -> Parts {
        // The operand stays in a register, since only that tells the encoder how long it is.
        let narrow = |&part| self.define(code, self.full.half(), &[Arg::Use(part, self.full)]);
        let halves: Parts = parts.iter().map(narrow).collect();
        self.join_halves(self.full, &halves)
    }

    /// The low 32 bits of each 64-bit lane.
    pub(super) fn pack(&mut self, parts: &[VReg]) -> Parts {
        self.pick_words(parts, 0)
    }

    /// The first or the second word of each 64-bit lane.
    fn pick_words(&mut self, parts: &[VReg], which: u8) -> Parts {
        let pack = |pair: &[VReg]| {
            if self.level.is_avx512() {
                return self.permute_pair([pair[0], pair[1]], |word| 2 * word + usize::from(which));
            }
            let words = 0b10_00_10_00 + which * 0b01_01_01_01;
            let interleaved =
                self.whole_with(VEX_Vshufps_ymm_ymm_ymmm256_imm8, pair[0], pair[1], words);
            self.whole_by(VEX_Vpermq_ymm_ymmm256_imm8, interleaved, 0b11_01_10_00)
        };
        parts.chunks(2).map(pack).collect()
    }

    /// A part's lanes of 16 bits at most, side by side in half a register.
    pub(super) fn pack_words(&mut self, part: VReg) -> VReg {
        if self.level.is_avx512() {
            return self.define(
                EVEX_Vpmovdw_ymmm256_k1z_zmm,
                Size::Ymm,
                &[Arg::Use(part, Size::Zmm)],
            );
        }
        let upper = self.upper_half(Size::Ymm, part);
        self.binary(VEX_Vpackusdw_xmm_xmm_xmmm128, Size::Xmm, part, upper)
    }
}
