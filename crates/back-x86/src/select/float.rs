//! Float arithmetic and comparisons, on scalars and vectors alike.

use super::{Parts, Selector, by_width, is_wide};
use crate::machine::{Arg, Kind, Size};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Def, Math, Type, Value, float};

/// An instruction for scalars of 32 and 64 bits, then for vectors of each.
type Forms = [Code; 4];

const ADD: Forms = [
    VEX_Vaddss_xmm_xmm_xmmm32,
    VEX_Vaddsd_xmm_xmm_xmmm64,
    VEX_Vaddps_ymm_ymm_ymmm256,
    VEX_Vaddpd_ymm_ymm_ymmm256,
];
const SUB: Forms = [
    VEX_Vsubss_xmm_xmm_xmmm32,
    VEX_Vsubsd_xmm_xmm_xmmm64,
    VEX_Vsubps_ymm_ymm_ymmm256,
    VEX_Vsubpd_ymm_ymm_ymmm256,
];
const MUL: Forms = [
    VEX_Vmulss_xmm_xmm_xmmm32,
    VEX_Vmulsd_xmm_xmm_xmmm64,
    VEX_Vmulps_ymm_ymm_ymmm256,
    VEX_Vmulpd_ymm_ymm_ymmm256,
];
const DIV: Forms = [
    VEX_Vdivss_xmm_xmm_xmmm32,
    VEX_Vdivsd_xmm_xmm_xmmm64,
    VEX_Vdivps_ymm_ymm_ymmm256,
    VEX_Vdivpd_ymm_ymm_ymmm256,
];
const MIN: Forms = [
    VEX_Vminss_xmm_xmm_xmmm32,
    VEX_Vminsd_xmm_xmm_xmmm64,
    VEX_Vminps_ymm_ymm_ymmm256,
    VEX_Vminpd_ymm_ymm_ymmm256,
];
const MAX: Forms = [
    VEX_Vmaxss_xmm_xmm_xmmm32,
    VEX_Vmaxsd_xmm_xmm_xmmm64,
    VEX_Vmaxps_ymm_ymm_ymmm256,
    VEX_Vmaxpd_ymm_ymm_ymmm256,
];
const SQRT: Forms = [
    VEX_Vsqrtss_xmm_xmm_xmmm32,
    VEX_Vsqrtsd_xmm_xmm_xmmm64,
    VEX_Vsqrtps_ymm_ymmm256,
    VEX_Vsqrtpd_ymm_ymmm256,
];
const ROUND: Forms = [
    VEX_Vroundss_xmm_xmm_xmmm32_imm8,
    VEX_Vroundsd_xmm_xmm_xmmm64_imm8,
    VEX_Vroundps_ymm_ymmm256_imm8,
    VEX_Vroundpd_ymm_ymmm256_imm8,
];
const COMPARE: Forms = [
    VEX_Vcmpss_xmm_xmm_xmmm32_imm8,
    VEX_Vcmpsd_xmm_xmm_xmmm64_imm8,
    VEX_Vcmpps_ymm_ymm_ymmm256_imm8,
    VEX_Vcmppd_ymm_ymm_ymmm256_imm8,
];

const COMPARE_INTO_MASK: Forms = [
    EVEX_Vcmpss_kr_k1_xmm_xmmm32_imm8_sae,
    EVEX_Vcmpsd_kr_k1_xmm_xmmm64_imm8_sae,
    EVEX_Vcmpps_kr_k1_ymm_ymmm256b32_imm8,
    EVEX_Vcmppd_kr_k1_ymm_ymmm256b64_imm8,
];

/// `a * b + c`, `a * b - c`, `c - a * b` and `-c - a * b`, each of which overwrites `c`.
const FUSED: [Forms; 4] = [
    [
        VEX_Vfmadd231ss_xmm_xmm_xmmm32,
        VEX_Vfmadd231sd_xmm_xmm_xmmm64,
        VEX_Vfmadd231ps_ymm_ymm_ymmm256,
        VEX_Vfmadd231pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfmsub231ss_xmm_xmm_xmmm32,
        VEX_Vfmsub231sd_xmm_xmm_xmmm64,
        VEX_Vfmsub231ps_ymm_ymm_ymmm256,
        VEX_Vfmsub231pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfnmadd231ss_xmm_xmm_xmmm32,
        VEX_Vfnmadd231sd_xmm_xmm_xmmm64,
        VEX_Vfnmadd231ps_ymm_ymm_ymmm256,
        VEX_Vfnmadd231pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfnmsub231ss_xmm_xmm_xmmm32,
        VEX_Vfnmsub231sd_xmm_xmm_xmmm64,
        VEX_Vfnmsub231ps_ymm_ymm_ymmm256,
        VEX_Vfnmsub231pd_ymm_ymm_ymmm256,
    ],
];

/// The same, each of which overwrites `a`.
const FUSED_IN_FACTOR: [Forms; 4] = [
    [
        VEX_Vfmadd213ss_xmm_xmm_xmmm32,
        VEX_Vfmadd213sd_xmm_xmm_xmmm64,
        VEX_Vfmadd213ps_ymm_ymm_ymmm256,
        VEX_Vfmadd213pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfmsub213ss_xmm_xmm_xmmm32,
        VEX_Vfmsub213sd_xmm_xmm_xmmm64,
        VEX_Vfmsub213ps_ymm_ymm_ymmm256,
        VEX_Vfmsub213pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfnmadd213ss_xmm_xmm_xmmm32,
        VEX_Vfnmadd213sd_xmm_xmm_xmmm64,
        VEX_Vfnmadd213ps_ymm_ymm_ymmm256,
        VEX_Vfnmadd213pd_ymm_ymm_ymmm256,
    ],
    [
        VEX_Vfnmsub213ss_xmm_xmm_xmmm32,
        VEX_Vfnmsub213sd_xmm_xmm_xmmm64,
        VEX_Vfnmsub213ps_ymm_ymm_ymmm256,
        VEX_Vfnmsub213pd_ymm_ymm_ymmm256,
    ],
];

/// The predicates of `vcmpps`.
#[derive(Clone, Copy)]
pub(super) enum Predicate {
    Equal = 0,
    Less = 1,
    LessOrEqual = 2,
    NotEqual = 4,
    Ordered = 7,
    GreaterOrEqual = 13,
    Greater = 14,
}

fn form(forms: Forms, ty: Type) -> Code {
    forms[2 * usize::from(ty.is_vector()) + usize::from(is_wide(ty))]
}

impl Selector<'_> {
    pub(super) fn float(&mut self, alu: Alu, args: &[Value], ty: Type) -> Parts {
        let (a, b) = (args[0], args[args.len() - 1]);
        match alu {
            FAdd | FMul => {
                let (a, b) = self.memory_last(a, b);
                self.map([a, b], |this, [a, b]| {
                    this.on_floats(if alu == FAdd { ADD } else { MUL }, ty, a, b)
                })
            }
            FSub | FDiv => self.map([a, b], |this, [a, b]| {
                this.on_floats(if alu == FSub { SUB } else { DIV }, ty, a, b)
            }),
            Fma => self.fused(args, ty),
            FMin | FMax => self.extreme(if alu == FMin { MIN } else { MAX }, a, b, ty),
            FNeg => self.map([a], |this, [a]| {
                this.mask_bits(VEX_Vxorps_ymm_ymm_ymmm256, ty, a, ty.sign_bit())
            }),
            FAbs => self.map([a], |this, [a]| {
                this.mask_bits(VEX_Vandps_ymm_ymm_ymmm256, ty, a, !ty.sign_bit())
            }),
            CopySign => self.map([a, b], |this, [a, b]| {
                let magnitude = this.mask_bits(VEX_Vandps_ymm_ymm_ymmm256, ty, a, !ty.sign_bit());
                let sign = this.mask_bits(VEX_Vandps_ymm_ymm_ymmm256, ty, b, ty.sign_bit());
                this.binary(VEX_Vorps_ymm_ymm_ymmm256, this.vector_size(ty), magnitude, sign)
            }),
            _ => {
                let mode = [RoundToEven, Floor, Ceil, RoundToZero]
                    .iter()
                    .position(|&rounding| rounding == alu);
                self.map([a], |this, [a]| {
                    // A scalar form takes the upper lanes from an extra operand.
                    let input = Arg::Use(a, this.size_of(ty));
                    let mut inputs = vec![input; if ty.is_vector() { 1 } else { 2 }];
                    inputs.extend(mode.map(|mode| Arg::byte(mode as u8)));
                    this.define(
                        form(if mode.is_some() { ROUND } else { SQRT }, ty),
                        this.size_of(ty),
                        &inputs,
                    )
                })
            }
        }
    }

    pub(super) fn estimate(&mut self, math: Math, value: Value) -> Parts {
        let code = match math {
            Math::RecipEstimate => VEX_Vrcpps_ymm_ymmm256,
            _ => VEX_Vrsqrtps_ymm_ymmm256,
        };
        let size = self.vector_size(self.source.ty(value));
        self.map([value], |this, [part]| this.define(code, size, &[Arg::Use(part, size)]))
    }

    fn on_floats(&mut self, forms: Forms, ty: Type, left: VReg, right: VReg) -> VReg {
        self.binary(form(forms, ty), self.size_of(ty), left, right)
    }

    pub(super) fn mask_bits(&mut self, code: Code, ty: Type, input: VReg, bits: u64) -> VReg {
        let bits = self.repeated(ty, bits);
        self.binary(code, self.vector_size(ty), input, bits)
    }

    fn fused(&mut self, args: &[Value], ty: Type) -> Parts {
        let [(a, minus_a), (b, minus_b), (c, minus_c)] =
            [0, 1, 2].map(|index| match self.source.operands_of(FNeg, args[index]) {
                Some([negated]) => (negated, true),
                None => (args[index], false),
            });
        let signs = 2 * usize::from(minus_a != minus_b) + usize::from(minus_c);
        let ((a, b), size) = (self.memory_last(a, b), self.size_of(ty));
        let (forms, operands) = match [a, b, c].map(|value| self.is_spent(value)) {
            // A loop's running sum stays in its register.
            _ if matches!(self.source.def(c), Def::Param(_)) => (FUSED, [c, a, b]),
            [true, _, false] => (FUSED_IN_FACTOR, [a, b, c]),
            [_, true, false] => (FUSED_IN_FACTOR, [b, a, c]),
            _ => (FUSED, [c, a, b]),
        };
        self.map(operands, |this, [lost, kept, last]| {
            let inputs = [Arg::Use(kept, size), Arg::Source(last, size)];
            this.update(form(forms[signs], ty), size, lost, &inputs)
        })
    }

    /// `a < b ? a : b` and `b < a ? a : b` are just what the instructions compute.
    pub(super) fn select_extreme(&mut self, args: &[Value]) -> Option<Parts> {
        let (compared, chosen) = (self.source.operands_of(FLt, args[0])?, [args[1], args[2]]);
        let forms = (compared == chosen)
            .then_some(MIN)
            .or((compared == [args[2], args[1]]).then_some(MAX))?;
        let ty = self.source.ty(args[1]);
        Some(self.map(chosen, |this, [a, b]| this.on_floats(forms, ty, a, b)))
    }

    /// The instruction gives its second operand if either is a NaN.
    fn extreme(&mut self, forms: Forms, a: Value, b: Value, ty: Type) -> Parts {
        let (a, b) = self.memory_last(a, b);
        let is_number = self.source.bits(b).is_some_and(|bits| !float::decode(ty, bits).is_nan());
        self.map([a, b], |this, [a, b]| {
            let extreme = this.on_floats(forms, ty, a, b);
            if is_number {
                return extreme;
            }
            let b_is_number = this.compare_part(Predicate::Ordered, ty, b, b);
            this.blend(ty, b_is_number, extreme, a)
        })
    }

    pub(super) fn compare_part(
        &mut self,
        predicate: Predicate,
        ty: Type,
        left: VReg,
        right: VReg,
    ) -> VReg {
        let size = self.size_of(ty);
        let (forms, mask) =
            if self.level.is_avx512() { (COMPARE_INTO_MASK, Size::Mask) } else { (COMPARE, size) };
        self.define(
            form(forms, ty),
            mask,
            &[Arg::Use(left, size), Arg::Source(right, size), Arg::byte(predicate as u8)],
        )
    }

    /// A mask with lanes as wide as the operands'.
    pub(super) fn compare_lanes(&mut self, alu: Alu, a: Value, b: Value) -> Parts {
        let (left, right) = self.memory_last(a, b);
        let predicate = match (alu, left == a) {
            (FEq, _) => Predicate::Equal,
            (FNe, _) => Predicate::NotEqual,
            (FLt, true) => Predicate::Less,
            (FLt, false) => Predicate::Greater,
            (_, true) => Predicate::LessOrEqual,
            (_, false) => Predicate::GreaterOrEqual,
        };
        let ty = self.source.ty(a);
        self.map([left, right], |this, [a, b]| this.compare_part(predicate, ty, a, b))
    }

    pub(super) fn compare_floats(&mut self, ty: Type, left: VReg, right: VReg) {
        let code = by_width(ty, VEX_Vucomiss_xmm_xmmm32, VEX_Vucomisd_xmm_xmmm64);
        self.push(Kind::Compare, code, &[Arg::Use(left, Size::Xmm), Arg::Source(right, Size::Xmm)]);
    }
}
