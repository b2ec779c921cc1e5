//! Bools under AVX-512, where each part of a mask has a bit for each lane of a `zmm` register.
//!
//! A part for lanes of 64 bits has eight that count, and anything above them.

use super::control::Flag;
use super::{Parts, Selector, by_width, is_wide};
use crate::machine::{Arg, Kind, Size};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{InstData, Signature, Type, Value};

fn used(mask: VReg) -> Arg {
    Arg::Use(mask, Size::Mask)
}

impl Selector<'_> {
    fn on_masks(&mut self, code: Code, left: VReg, right: VReg) -> VReg {
        self.define(code, Size::Mask, &[used(left), used(right)])
    }

    pub(super) fn mask_of_bits(&mut self, bits: u16) -> VReg {
        let address = self.constants.pool.vector(SmallVec::from_slice(&bits.to_le_bytes()));
        self.load_vector(Size::Mask, address)
    }

    /// Takes 0 or 1.
    pub(super) fn splat_mask(&mut self, bool: VReg) -> VReg {
        let bits = self.update(Neg_rm32, Size::Dword, bool, &[]);
        self.define(VEX_Kmovw_kr_r32, Size::Mask, &[Arg::Use(bits, Size::Dword)])
    }

    /// The parts of a mask for lanes of 64 bits.
    pub(super) fn split_masks(&mut self, parts: &[VReg]) -> Parts {
        let halves = |&part: &VReg| {
            [part, self.define(VEX_Kshiftrw_kr_kr_imm8, Size::Mask, &[used(part), Arg::byte(8)])]
        };
        parts.iter().flat_map(halves).collect()
    }

    fn join_masks(&mut self, wide: &[VReg]) -> Parts {
        wide.chunks(2).map(|pair| self.on_masks(VEX_Kunpckbw_kr_kr_kr, pair[1], pair[0])).collect()
    }

    /// One register with a bit for each lane of a gang.
    pub(super) fn whole_mask(&mut self, mask: Value) -> VReg {
        match *self.parts(mask) {
            [low, high] => self.on_masks(VEX_Kunpckwd_kr_kr_kr, high, low),
            ref parts => parts[0],
        }
    }

    pub(super) fn masks_to_bits(&mut self, mask: Value) -> VReg {
        let code =
            if self.source.ty(mask).lanes > 16 { VEX_Kmovd_r32_kr } else { VEX_Kmovw_r32_kr };
        let whole = self.whole_mask(mask);
        self.define(code, Size::Dword, &[used(whole)])
    }

    /// A vector of this type whose lanes are all ones or all zeros.
    pub(super) fn masks_to_lanes(&mut self, mask: Value, ty: Type) -> Parts {
        let code = by_width(ty, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr);
        let parts = self.mask_for(mask, ty);
        parts.into_iter().map(|part| self.define(code, Size::Zmm, &[used(part)])).collect()
    }

    pub(super) fn lanes_to_masks(&mut self, parts: &[VReg]) -> Parts {
        let signs =
            |&part| self.define(EVEX_Vpmovd2m_kr_zmm, Size::Mask, &[Arg::Use(part, Size::Zmm)]);
        parts.iter().map(signs).collect()
    }

    /// A vector's parts, with a lane of its own for each bool.
    pub(super) fn lanes_of(&mut self, vector: Value) -> Parts {
        let ty = self.source.ty(vector);
        if self.size_of(ty) == Size::Mask {
            self.masks_to_lanes(vector, ty)
        } else {
            self.parts(vector)
        }
    }

    pub(super) fn compare_into_masks(
        &mut self,
        alu: Alu,
        a: Value,
        b: Value,
        result: Value,
    ) -> Parts {
        let mask = match alu.signature() {
            Signature::FloatCompare => self.compare_lanes(alu, a, b),
            _ if matches!(alu, Eq | Ne) && self.source.bits(b) == Some(0) => self.test_bits(alu, a),
            _ => self.compare_int_lanes(alu, a, b),
        };
        if !is_wide(self.source.ty(a)) {
            return mask;
        }
        let joined = self.join_masks(&mask);
        if !self.uses[result].is_distant {
            self.wide_masks.insert(result, mask);
        }
        joined
    }

    /// Compares with zero, and does a conjunction on the way.
    fn test_bits(&mut self, alu: Alu, value: Value) -> Parts {
        let ty = self.source.ty(value);
        let code = match alu {
            Ne => {
                by_width(ty, EVEX_Vptestmd_kr_k1_zmm_zmmm512b32, EVEX_Vptestmq_kr_k1_zmm_zmmm512b64)
            }
            _ => by_width(
                ty,
                EVEX_Vptestnmd_kr_k1_zmm_zmmm512b32,
                EVEX_Vptestnmq_kr_k1_zmm_zmmm512b64,
            ),
        };
        let test =
            |this: &mut Self, a, b| this.define(code, Size::Mask, &[Arg::Use(a, Size::Zmm), b]);
        match self.source.operands_of(And, value) {
            Some(both) if self.is_near(value) && self.uses[value].count == 1 && !ty.is_bool() => {
                self.map(both, |this, [a, b]| test(this, a, Arg::Source(b, Size::Zmm)))
            }
            _ => self
                .lanes_of(value)
                .into_iter()
                .map(|a| test(self, a, Arg::Use(a, Size::Zmm)))
                .collect(),
        }
    }

    fn compare_int_lanes(&mut self, alu: Alu, a: Value, b: Value) -> Parts {
        let (ty, (left, right)) = (self.source.ty(a), self.memory_last(a, b));
        let code = match alu {
            LtU | LeU => by_width(
                ty,
                EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
                EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8,
            ),
            _ => by_width(
                ty,
                EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
                EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
            ),
        };
        // The predicates of `vpcmpd`.
        let predicate = match (alu, left == a) {
            (Eq, _) => 0,
            (LtS | LtU, true) => 1,
            (LeS | LeU, true) => 2,
            (Ne, _) => 4,
            (LeS | LeU, false) => 5,
            _ => 6,
        };
        let pairs = self.lanes_of(left).into_iter().zip(self.lanes_of(right));
        let compare = |(left, right)| {
            let inputs =
                [Arg::Use(left, Size::Zmm), Arg::Source(right, Size::Zmm), Arg::byte(predicate)];
            self.define(code, Size::Mask, &inputs)
        };
        pairs.map(compare).collect()
    }

    /// Masks of doubles are also combined as they are, in case they need never be joined.
    pub(super) fn mask_logic(&mut self, alu: Alu, data: &InstData) -> Parts {
        let (result, ty) = (data.results[0], self.source.ty(data.results[0]));
        let is_wide =
            |&mask: &Value| self.wide_masks.contains_key(&mask) || self.source.bits(mask).is_some();
        if data.args.iter().all(is_wide) && !self.uses[result].is_distant {
            let wide = self.logic_for(alu, &data.args, Type::I64.with_lanes(ty.lanes));
            self.wide_masks.insert(result, wide);
        }
        self.logic_for(alu, &data.args, ty)
    }

    /// Gives a mask for values of this type.
    fn logic_for(&mut self, alu: Alu, args: &[Value], ty: Type) -> Parts {
        let (a, b) = (args[0], args[1]);
        let (code, a, b) = match (alu, self.negated(a), self.negated(b)) {
            (Select, ..) => {
                let [condition, if_true, if_false] =
                    [a, b, args[2]].map(|it| self.mask_for(it, ty));
                let part = |index: usize| {
                    let taken = self.on_masks(VEX_Kandw_kr_kr_kr, condition[index], if_true[index]);
                    let left =
                        self.on_masks(VEX_Kandnw_kr_kr_kr, condition[index], if_false[index]);
                    self.on_masks(VEX_Korw_kr_kr_kr, taken, left)
                };
                return (0..condition.len()).map(part).collect();
            }
            (Xor, ..) if self.source.bits(b) == Some(1) => {
                let parts = self.mask_for(a, ty).into_iter();
                return parts
                    .map(|it| self.define(VEX_Knotw_kr_kr, Size::Mask, &[used(it)]))
                    .collect();
            }
            (And, Some(negated), _) => (VEX_Kandnw_kr_kr_kr, negated, b),
            (And, _, Some(negated)) => (VEX_Kandnw_kr_kr_kr, negated, a),
            (And, ..) => (VEX_Kandw_kr_kr_kr, a, b),
            (Or, ..) => (VEX_Korw_kr_kr_kr, a, b),
            (Xor, ..) => (VEX_Kxorw_kr_kr_kr, a, b),
            _ => unreachable!("{alu:?} takes no bools"),
        };
        let pairs = self.mask_for(a, ty).into_iter().zip(self.mask_for(b, ty));
        pairs.map(|(a, b)| self.on_masks(code, a, b)).collect()
    }

    /// What a mask is the opposite of, if that is at hand.
    fn negated(&self, mask: Value) -> Option<Value> {
        let (negated, 1) = self.source.with_constant(Xor, mask)? else { return None };
        self.is_near(mask).then_some(negated)
    }

    pub(super) fn select_by_masks(
        &mut self,
        mut condition: Value,
        mut a: Value,
        mut b: Value,
    ) -> Parts {
        let ty = self.source.ty(a);
        if let Some(negated) = self.negated(condition)
            && self.source.bits(b) != Some(0)
        {
            (condition, a, b) = (negated, b, a);
        }
        let (mask, if_true) = (self.mask_for(condition, ty), self.parts(a));
        if self.source.bits(b) == Some(0) {
            return if_true
                .into_iter()
                .zip(mask)
                .map(|(part, mask)| self.zero_unless(ty, mask, part))
                .collect();
        }
        let (if_false, known) = (self.parts(b), self.known_lanes(condition));
        let count = self.lanes_per_part(ty);
        let part = |part: usize| match known.as_ref().map(|lanes| &lanes[part * count..][..count]) {
            Some(lanes) if !lanes.contains(&0) => if_true[part],
            Some(lanes) if !lanes.contains(&1) => if_false[part],
            _ => self.blend(ty, mask[part], if_true[part], if_false[part]),
        };
        (0..mask.len()).map(part).collect()
    }

    pub(super) fn zero_unless(&mut self, ty: Type, mask: VReg, part: VReg) -> VReg {
        let code = by_width(ty, EVEX_Vmovdqu32_zmm_k1z_zmmm512, EVEX_Vmovdqu64_zmm_k1z_zmmm512);
        self.define(code, Size::Zmm, &[Arg::Source(part, Size::Zmm), Arg::clearing(mask)])
    }

    /// How many lanes of a part are on, in every lane.
    fn count_on(&mut self, mask: VReg) -> VReg {
        let bits = self.define(VEX_Kmovw_r32_kr, Size::Dword, &[used(mask)]);
        let count = self.unary(Popcnt_r32_rm32, bits, Size::Dword, Size::Dword);
        self.define(EVEX_Vpbroadcastd_zmm_k1z_r32, Size::Zmm, &[Arg::Use(count, Size::Dword)])
    }

    fn under_masks(&mut self, code: Code, masks: &[VReg], parts: &[VReg]) -> Parts {
        let each = |(&part, &mask)| {
            self.define(code, Size::Zmm, &[Arg::Use(part, Size::Zmm), Arg::clearing(mask)])
        };
        parts.iter().zip(masks).map(each).collect()
    }

    pub(super) fn compress(&mut self, mask: Value, vector: Value) -> Parts {
        let (masks, parts) = (self.parts(mask), self.parts(vector));
        let parts = self.under_masks(EVEX_Vpcompressd_zmmm512_k1z_zmm, &masks, &parts);
        let [low, high] = *parts else { return parts };
        // The second part turns until it starts where the first ends.
        let (lanes, count) = (self.word_table(|lane| lane), self.count_on(masks[0]));
        let order = self.whole(VEX_Vpsubd_ymm_ymm_ymmm256, lanes, count);
        let turned = self.whole(VEX_Vpermd_ymm_ymm_ymmm256, order, high);
        let is_low = self.lanes_to_masks(&[order])[0];
        smallvec![self.blend(self.source.ty(vector), is_low, low, turned), turned]
    }

    pub(super) fn expand(&mut self, mask: Value, vector: Value) -> Parts {
        let (masks, mut parts) = (self.parts(mask), self.parts(vector));
        if let [low, high] = *parts {
            let (lanes, count) = (self.word_table(|lane| lane), self.count_on(masks[0]));
            let order = self.whole(VEX_Vpaddd_ymm_ymm_ymmm256, lanes, count);
            parts[1] = self.permute_pair_by([low, high], order);
        }
        self.under_masks(EVEX_Vpexpandd_zmm_k1z_zmmm512, &masks, &parts)
    }

    /// Sets the flags by whether any lane is on.
    pub(super) fn test_masks(&mut self, mask: Value) -> Flag {
        let negated = self.negated(mask);
        let tested = negated.unwrap_or(mask);
        let (code, mut parts) = match self.wide_masks.get(&tested) {
            Some(wide) => (VEX_Kortestb_kr_kr, wide.clone()),
            None => (VEX_Kortestw_kr_kr, self.parts(tested)),
        };
        // The test takes the union of two. It sets the carry if that is full.
        let (join, most, flag) = match negated {
            Some(_) => (VEX_Kandw_kr_kr_kr, 1, Flag::AboveOrEqual),
            None => (VEX_Korw_kr_kr_kr, 2, Flag::NotEqual),
        };
        while parts.len() > most {
            parts = parts.chunks(2).map(|pair| self.on_masks(join, pair[0], pair[1])).collect();
        }
        self.push(Kind::Compare, code, &[used(parts[0]), used(parts[parts.len() - 1])]);
        flag
    }
}
