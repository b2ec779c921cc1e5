//! Bools under AVX2, where a mask is a vector whose lanes are all ones or all zeros.

use super::control::Flag;
use super::{Parts, Selector, by_width, is_wide};
use crate::machine::{Arg, Kind, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Signature, Type, Value};

impl Selector<'_> {
    /// Beside the usual form, so that masks of doubles need not be packed and unpacked again.
    pub(super) fn combine_wide_masks(&mut self, alu: Alu, a: Value, b: Value, result: Value) {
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

    pub(super) fn compare_vectors(&mut self, alu: Alu, a: Value, b: Value, result: Value) -> Parts {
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

    pub(super) fn greater(&mut self, ty: Type, signed: bool, a: VReg, b: VReg) -> VReg {
        let [a, b] = [a, b].map(|part| {
            if signed {
                part
            } else {
                self.mask_bits(VEX_Vpxor_ymm_ymm_ymmm256, ty, part, ty.sign_bit())
            }
        });
        self.whole(by_width(ty, VEX_Vpcmpgtd_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256), a, b)
    }

    /// A mask, and whether it is the opposite of what was asked for.
    fn compare_ints(&mut self, alu: Alu, a: Value, b: Value) -> (Parts, bool) {
        let ty = self.source.ty(a);
        let is_small = |value| self.ranges.get(self.source, value).is_non_negative(ty);
        let signed = matches!(alu, LtS | LeS) || is_small(a) && is_small(b);
        let equal = by_width(ty, VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpeqq_ymm_ymm_ymmm256);
        let by_minimum = !signed && !is_wide(ty);
        let mask = self.map([a, b], |this, [a, b]| match alu {
            Eq | Ne => this.whole(equal, a, b),
            _ if by_minimum => {
                let least = this.combine(MinU, ty, a, b);
                this.whole(equal, least, if alu == LeU { a } else { b })
            }
            LtS | LtU => this.greater(ty, signed, b, a),
            _ => this.greater(ty, signed, a, b),
        });
        (mask, alu == Ne || if by_minimum { alu == LtU } else { matches!(alu, LeS | LeU) })
    }

    pub(super) fn select(
        &mut self,
        condition: Value,
        mut a: Value,
        mut b: Value,
        ty: Type,
    ) -> Parts {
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
            (_, Some(0)) => self.whole(VEX_Vpand_ymm_ymm_ymmm256, mask[index], if_true[index]),
            (Some(0), _) => self.whole(VEX_Vpandn_ymm_ymm_ymmm256, mask[index], if_false[index]),
            _ => self.blend(ty, mask[index], if_true[index], if_false[index]),
        };
        (0..mask.len()).map(part).collect()
    }

    pub(super) fn mask_to_bits(&mut self, mask: Value) -> VReg {
        let each = self.map([mask], |this, [part]| {
            this.define(VEX_Vmovmskps_r32_ymm, Size::Dword, &[Arg::Use(part, Size::Ymm)])
        });
        let joined = each.into_iter().rev().reduce(|above, bits| {
            let above = self.update(Shl_rm32_imm8, Size::Dword, above, &[Arg::byte(8)]);
            self.update(Or_r32_rm32, Size::Dword, above, &[Arg::Source(bits, Size::Dword)])
        });
        joined.expect("a vector has a part")
    }

    pub(super) fn test_any(&mut self, mask: Value) -> Flag {
        let wide = self.wide_masks.get(&mask).cloned();
        let negated = if wide.is_some() { None } else { self.inverse(mask) };
        let parts = wide.or(negated.clone()).unwrap_or_else(|| self.parts(mask));
        let join =
            if negated.is_some() { VEX_Vpand_ymm_ymm_ymmm256 } else { VEX_Vpor_ymm_ymm_ymmm256 };
        let joined =
            parts[1..].iter().fold(parts[0], |joined, &part| self.whole(join, joined, part));
        let (against, flag) = match negated {
            // The carry is clear if the second operand has a lane that the first lacks.
            Some(_) => (
                Arg::Source(self.repeated(self.source.ty(mask), u64::MAX), Size::Ymm),
                Flag::AboveOrEqual,
            ),
            None => (Arg::Use(joined, Size::Ymm), Flag::NotEqual),
        };
        self.push(Kind::Compare, VEX_Vtestps_ymm_ymmm256, &[Arg::Use(joined, Size::Ymm), against]);
        flag
    }
}
