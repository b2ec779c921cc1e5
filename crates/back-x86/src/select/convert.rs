//! Conversions between types.

use super::float::Predicate;
use super::{Parts, Selector, by_width, is_wide, size_of};
use crate::machine::{Arg, Size};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Scalar, Type, Value, float};

/// The rounding of `vcvtps2ph` that goes to the nearest even.
const TO_NEAREST: u8 = 0;

impl Selector<'_> {
    pub(super) fn convert_scalar(&mut self, alu: Alu, value: Value, from: Type, to: Type) -> VReg {
        let input = self.register(value);
        let (used, size) = (Arg::Use(input, size_of(from)), size_of(to));
        match (alu, from.scalar, to.scalar) {
            (ZeroExtend, ..) => input,
            (Truncate, ..) => self.clear_above(to, input),
            (SignExtend, ..) => {
                let wide = match from.scalar {
                    Scalar::Bool => self.update(Neg_rm64, Size::Qword, input, &[]),
                    Scalar::I8 => {
                        self.define(Movsx_r64_rm8, Size::Qword, &[Arg::Source(input, Size::Byte)])
                    }
                    Scalar::I16 => {
                        self.define(Movsx_r64_rm16, Size::Qword, &[Arg::Source(input, Size::Word)])
                    }
                    _ => self.define(
                        Movsxd_r64_rm32,
                        Size::Qword,
                        &[Arg::Source(input, Size::Dword)],
                    ),
                };
                self.clear_above(to, wide)
            }
            (Bitcast, ..) if to.bits() == 16 => input,
            (Bitcast, ..) if to.is_float() => {
                self.define(by_width(to, VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64), size, &[used])
            }
            (Bitcast, ..) => {
                self.define(by_width(to, VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm), size, &[used])
            }
            (SignedToFloat | UnsignedToFloat, ..) => {
                // Only 32-bit unsigned values are left, and they are non-negative in 64 bits.
                let (code, width) = if alu == UnsignedToFloat || is_wide(from) {
                    (
                        by_width(to, VEX_Vcvtsi2ss_xmm_xmm_rm64, VEX_Vcvtsi2sd_xmm_xmm_rm64),
                        Size::Qword,
                    )
                } else {
                    (
                        by_width(to, VEX_Vcvtsi2ss_xmm_xmm_rm32, VEX_Vcvtsi2sd_xmm_xmm_rm32),
                        Size::Dword,
                    )
                };
                let upper_lanes = Arg::Use(self.repeated(to, 0), size);
                self.define(code, size, &[upper_lanes, Arg::Source(input, width)])
            }
            (FloatToSigned, ..) => {
                let code = by_width(
                    from,
                    by_width(to, VEX_Vcvttss2si_r32_xmmm32, VEX_Vcvttss2si_r64_xmmm32),
                    by_width(to, VEX_Vcvttsd2si_r32_xmmm64, VEX_Vcvttsd2si_r64_xmmm64),
                );
                let raw = self.define(code, size, &[used]);
                if self.kernel.floats_fit_integers {
                    return raw;
                }
                // Whatever does not fit gives the least integer, which is right only below the range.
                let (greatest, zero) = (self.immediate(to.mask() >> 1), self.immediate(0));
                let too_large = self.repeated(from, float::encode(from, to.sign_bit() as f64));
                self.compare_floats(from, input, too_large);
                let saturated = self.move_if(Cmovae_r64_rm64, greatest, raw);
                self.move_if(Cmovp_r64_rm64, zero, saturated)
            }
            (_, Scalar::F16, _) => {
                let bits = self.define(VEX_Vmovd_xmm_rm32, size, &[used]);
                self.define(VEX_Vcvtph2ps_xmm_xmmm64, size, &[Arg::Use(bits, size)])
            }
            (_, _, Scalar::F16) => {
                let halves = self.define(
                    VEX_Vcvtps2ph_xmmm64_xmm_imm8,
                    Size::Xmm,
                    &[used, Arg::byte(TO_NEAREST)],
                );
                self.define(
                    VEX_Vpextrw_r32_xmm_imm8,
                    size,
                    &[Arg::Use(halves, Size::Xmm), Arg::byte(0)],
                )
            }
            _ => self.define(
                by_width(to, VEX_Vcvtsd2ss_xmm_xmm_xmmm64, VEX_Vcvtss2sd_xmm_xmm_xmmm32),
                size,
                &[used, used],
            ),
        }
    }

    pub(super) fn clear_above(&mut self, ty: Type, input: VReg) -> VReg {
        let (code, size) = match ty.bits() {
            8 => (Movzx_r32_rm8, Size::Byte),
            16 => (Movzx_r32_rm16, Size::Word),
            32 => (Mov_r32_rm32, Size::Dword),
            _ => return input,
        };
        self.define(code, Size::Dword, &[Arg::Source(input, size)])
    }

    pub(super) fn convert_vector(&mut self, alu: Alu, value: Value, from: Type, to: Type) -> Parts {
        if alu == SignExtend && from.is_bool() {
            let mask = self.mask_for(value, to);
            return self.clear_lanes_above(to, mask);
        }
        if let (Truncate, Some((whole, 32))) = (alu, self.source.with_constant(ShrU, value))
            && is_wide(from)
            && self.is_near(whole)
        {
            let parts = self.parts(whole);
            let upper = self.pick_words(&parts, 0b11_01_11_01);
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
                        *part = self.ymm_by(VEX_Vpsrld_ymm_ymm_imm8, *part, spare);
                    } else if alu == SignExtend && spare > 0 {
                        let raised = self.ymm_by(VEX_Vpslld_ymm_ymm_imm8, *part, spare);
                        *part = self.ymm_by(VEX_Vpsrad_ymm_ymm_imm8, raised, spare);
                    }
                }
                match (alu, is_wide(to)) {
                    (ZeroExtend, false) => parts,
                    (_, false) => self.clear_lanes_above(to, parts),
                    (ZeroExtend, true) => self.unpack(VEX_Vpmovzxdq_ymm_xmmm128, &parts),
                    (_, true) => self.unpack(VEX_Vpmovsxdq_ymm_xmmm128, &parts),
                }
            }
            (SignedToFloat, _, Scalar::F64) => self.unpack(VEX_Vcvtdq2pd_ymm_xmmm128, &parts),
            (SignedToFloat, ..) => parts
                .iter()
                .map(|&part| self.unary(VEX_Vcvtdq2ps_ymm_ymmm256, part, Size::Ymm, Size::Ymm))
                .collect(),
            (FloatToSigned, ..) if !self.kernel.floats_fit_integers => {
                self.saturate_to_ints(from, parts)
            }
            (FloatToSigned, Scalar::F64, _) => self.narrow_each(VEX_Vcvttpd2dq_xmm_ymmm256, &parts),
            (FloatToSigned, ..) => parts
                .iter()
                .map(|&part| self.unary(VEX_Vcvttps2dq_ymm_ymmm256, part, Size::Ymm, Size::Ymm))
                .collect(),
            (FloatToFloat, Scalar::F64, _) => self.narrow_each(VEX_Vcvtpd2ps_xmm_ymmm256, &parts),
            (FloatToFloat, _, Scalar::F64) => self.unpack(VEX_Vcvtps2pd_ymm_xmmm128, &parts),
            (FloatToFloat, Scalar::F16, _) => self.map([value], |this, [part]| {
                let halves = this.pack_words(part);
                this.unary(VEX_Vcvtph2ps_ymm_xmmm128, halves, Size::Xmm, Size::Ymm)
            }),
            (FloatToFloat, ..) => self.map([value], |this, [part]| {
                let halves = this.define(
                    VEX_Vcvtps2ph_xmmm128_ymm_imm8,
                    Size::Xmm,
                    &[Arg::Use(part, Size::Ymm), Arg::byte(TO_NEAREST)],
                );
                this.unary(VEX_Vpmovzxwd_ymm_xmmm128, halves, Size::Xmm, Size::Ymm)
            }),
            _ => unreachable!("{alu:?} on vectors is legalised before selection"),
        }
    }

    fn unary(&mut self, code: Code, input: VReg, from: Size, to: Size) -> VReg {
        self.define(code, to, &[Arg::Source(input, from)])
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
            let number = self.ymm(VEX_Vandps_ymm_ymm_ymmm256, *part, is_number);
            // As an `f32` this rounds up to 2^31.
            let greatest = self.repeated(from, float::encode(from, i32::MAX.into()));
            *part = if is_wide(from) {
                self.ymm(VEX_Vminpd_ymm_ymm_ymmm256, number, greatest)
            } else {
                let too_large = self.compare_part(Predicate::GreaterOrEqual, from, *part, greatest);
                let raw = self.unary(VEX_Vcvttps2dq_ymm_ymmm256, number, Size::Ymm, Size::Ymm);
                self.ymm(VEX_Vpxor_ymm_ymm_ymmm256, raw, too_large)
            };
        }
        if is_wide(from) { self.narrow_each(VEX_Vcvttpd2dq_xmm_ymmm256, &parts) } else { parts }
    }

    pub(super) fn upper_half(&mut self, part: VReg) -> VReg {
        self.define(
            VEX_Vextracti128_xmmm128_ymm_imm8,
            Size::Xmm,
            &[Arg::Use(part, Size::Ymm), Arg::byte(1)],
        )
    }

    /// The lower and the upper 128 bits of each part.
    pub(super) fn halves(&mut self, parts: &[VReg]) -> Parts {
        parts.iter().flat_map(|&part| [part, self.upper_half(part)]).collect()
    }

    pub(super) fn join_halves(&mut self, halves: &[VReg]) -> Parts {
        let join = |pair: &[VReg]| {
            let inputs =
                [Arg::Use(pair[0], Size::Ymm), Arg::Source(pair[1], Size::Xmm), Arg::byte(1)];
            self.define(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, Size::Ymm, &inputs)
        };
        halves.chunks(2).map(join).collect()
    }

    /// Lanes of 32 bits to lanes of 64, by an instruction that widens 128 bits.
    pub(super) fn unpack(&mut self, code: Code, parts: &[VReg]) -> Parts {
        self.halves(parts)
            .into_iter()
            .map(|half| self.unary(code, half, Size::Xmm, Size::Ymm))
            .collect()
    }

    fn narrow_each(&mut self, code: Code, parts: &[VReg]) -> Parts {
        let halves: Parts =
            parts.iter().map(|&part| self.unary(code, part, Size::Ymm, Size::Xmm)).collect();
        self.join_halves(&halves)
    }

    /// The low 32 bits of each 64-bit lane.
    pub(super) fn pack(&mut self, parts: &[VReg]) -> Parts {
        self.pick_words(parts, 0b10_00_10_00)
    }

    /// One word of each 64-bit lane, as `vshufps` names them.
    fn pick_words(&mut self, parts: &[VReg], words: u8) -> Parts {
        let pack = |pair: &[VReg]| {
            let interleaved =
                self.ymm_with(VEX_Vshufps_ymm_ymm_ymmm256_imm8, pair[0], pair[1], words);
            self.ymm_by(VEX_Vpermq_ymm_ymmm256_imm8, interleaved, 0b11_01_10_00)
        };
        parts.chunks(2).map(pack).collect()
    }

    /// Eight lanes of 16 bits at most, side by side in 128 bits.
    pub(super) fn pack_words(&mut self, part: VReg) -> VReg {
        let upper = self.upper_half(part);
        self.define(
            VEX_Vpackusdw_xmm_xmm_xmmm128,
            Size::Xmm,
            &[Arg::Use(part, Size::Xmm), Arg::Use(upper, Size::Xmm)],
        )
    }
}
