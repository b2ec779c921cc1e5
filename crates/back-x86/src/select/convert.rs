//! Conversions between the types of scalars.

use super::{Selector, by_width, is_wide};
use crate::machine::{Arg, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Scalar, Type, Value, float};

/// The rounding of `vcvtps2ph` that goes to the nearest even.
pub(super) const TO_NEAREST: u8 = 0;

impl Selector<'_> {
    pub(super) fn convert_scalar(&mut self, alu: Alu, value: Value, from: Type, to: Type) -> VReg {
        let input = self.register(value);
        let (used, size) = (Arg::Use(input, self.size_of(from)), self.size_of(to));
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
}
