//! Makes one AVX-512 instruction of two, where the first's result has no other use.
//!
//! A select becomes the mask of the arithmetic that it selects, a conjunction that of a comparison,
//! a negation the opposite comparison, and bitwise logic on up to three vectors a `vpternlog`.

use crate::machine::{Arg, BlockData, Inst, Kind, Size};
use iced_x86::Code::*;
use iced_x86::Mnemonic::{self, *};
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The truth table of each operand of `vpternlog`.
const TRUTH_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

pub fn fuse(block: &mut BlockData, uses: &mut [u32]) {
    let mut fuser = Fuser { insts: Vec::new(), makers: FxHashMap::default(), uses };
    for inst in std::mem::take(&mut block.insts) {
        let fused = fuser.masked(&inst).or_else(|| fuser.ternary(&inst));
        fuser.add(fused.unwrap_or(inst));
    }
    block.insts = fuser.insts.into_iter().flatten().collect();
}

struct Fuser<'a> {
    /// Those that have gone into a later one leave a gap.
    insts: Vec<Option<Inst>>,
    /// Where each register is defined, since the last call.
    makers: FxHashMap<VReg, usize>,
    uses: &'a mut [u32],
}

impl Fuser<'_> {
    fn add(&mut self, inst: Inst) {
        if inst.kind.is_call() {
            self.makers.clear();
        }
        if let Some(result) = inst.args.first().and_then(|arg| arg.def()) {
            self.makers.insert(result, self.insts.len());
        }
        self.insts.push(Some(inst));
    }

    fn maker(&self, register: VReg) -> Option<&Inst> {
        self.insts[*self.makers.get(&register)?].as_ref()
    }

    /// The instruction that makes a register, if it could as well run where that has its one use.
    fn movable(&self, register: VReg) -> Option<&Inst> {
        let maker = self.maker(register).filter(|_| self.uses[register.vreg()] == 1)?;
        let is_tied = |arg: &Arg| matches!(arg, Arg::Memory(_) | Arg::Mask { .. });
        (maker.kind == Kind::Pure && !maker.args.iter().any(is_tied)).then_some(maker)
    }

    fn remove_maker(&mut self, register: VReg) {
        self.insts[self.makers[&register]] = None;
    }

    fn masked(&mut self, inst: &Inst) -> Option<Inst> {
        let (result, chosen, kept, mask) = match (inst.code.mnemonic(), &*inst.args) {
            (
                Vblendmps | Vblendmpd,
                &[Arg::Def(result, Size::Zmm), Arg::Use(kept, _), Arg::Source(chosen, _), mask],
            ) => (result, chosen, Some(kept), mask),
            (Vmovdqu32 | Vmovdqu64, &[Arg::Def(result, _), Arg::Source(chosen, _), mask]) => {
                (result, chosen, None, mask)
            }
            (Knotw, &[Arg::Def(result, _), Arg::Use(negated, _)]) => {
                return self.opposite(result, negated);
            }
            (Kandw, &[Arg::Def(result, _), Arg::Use(a, _), Arg::Use(b, _)]) => {
                return self.masked_comparison(result, a, b);
            }
            _ => return None,
        };
        let mut fused = self.movable(chosen)?.clone();
        if lane_bits(fused.code.mnemonic())? != lane_bits(inst.code.mnemonic())? {
            return None;
        }
        let size = Size::Zmm;
        fused.args[0] = match (fused.args[0], kept) {
            (Arg::Def(_, Size::Zmm), None) => Arg::Def(result, size),
            (Arg::Def(_, Size::Zmm), Some(from)) => Arg::Update { from, to: result, size },
            (Arg::Update { from, size: Size::Zmm, .. }, _)
                if kept.is_none_or(|kept| kept == from) =>
            {
                Arg::Update { from, to: result, size }
            }
            _ => return None,
        };
        fused.args.push(mask);
        self.remove_maker(chosen);
        Some(fused)
    }

    /// Bit 2 of a comparison's predicate negates it, for floats and integers alike.
    fn opposite(&mut self, result: VReg, negated: VReg) -> Option<Inst> {
        let mut fused =
            self.movable(negated).filter(|it| is_comparison(it.code.mnemonic()))?.clone();
        let [Arg::Def(compared, _), _, _, Arg::Immediate(_, predicate)] = &mut *fused.args else {
            return None;
        };
        (*compared, *predicate) = (result, *predicate ^ 4);
        self.remove_maker(negated);
        Some(fused)
    }

    /// The later comparison takes the mask, which is then the likelier to be ready.
    fn masked_comparison(&mut self, result: VReg, a: VReg, b: VReg) -> Option<Inst> {
        let compares = |&(compared, _): &(VReg, VReg)| {
            self.movable(compared).is_some_and(|maker| is_comparison(maker.code.mnemonic()))
        };
        let choices = [(a, b), (b, a)].into_iter().filter(compares);
        let (compared, mask) = choices.max_by_key(|(compared, _)| self.makers[compared])?;
        let mut fused = self.movable(compared)?.clone();
        fused.args[0] = Arg::Def(result, Size::Mask);
        fused.args.push(Arg::keeping(mask));
        self.remove_maker(compared);
        Some(fused)
    }

    fn ternary(&mut self, inst: &Inst) -> Option<Inst> {
        let outer = Logic::of(inst)?;
        let (inner_result, inner, mut leaves) = outer.inputs.iter().find_map(|&input| {
            let inner = Logic::of(self.movable(input)?)?;
            let others = outer.inputs.iter().filter(|&&other| other != input);
            let mut leaves: SmallVec<[VReg; 5]> = others.chain(&inner.inputs).copied().collect();
            leaves.sort();
            leaves.dedup();
            (leaves.len() <= 3).then_some((input, inner, leaves))
        })?;
        // The first is overwritten, so it had better be spent, and only the last can be in memory.
        leaves.sort_by_key(|&leaf| {
            let is_load = self.maker(leaf).is_some_and(|maker| maker.kind == Kind::Load);
            match (self.uses[leaf.vreg()], is_load) {
                (1, false) => 0,
                (1, true) => 2,
                _ => 1,
            }
        });
        while leaves.len() < 3 {
            self.uses[leaves[0].vreg()] += 1;
            leaves.insert(0, leaves[0]);
        }
        let table_of =
            |input| leaves.iter().position(|&leaf| leaf == input).map_or(0, |at| TRUTH_TABLES[at]);
        let table = outer.apply(|input| {
            if input == inner_result { inner.apply(table_of) } else { table_of(input) }
        });
        let size = Size::Zmm;
        let result = Arg::Update { from: leaves[0], to: inst.args[0].def()?, size };
        let args = smallvec![
            result,
            Arg::Use(leaves[1], size),
            Arg::Source(leaves[2], size),
            Arg::byte(table)
        ];
        self.remove_maker(inner_result);
        Some(Inst { kind: Kind::Pure, code: EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8, args })
    }
}

/// A function of the bits of three registers, which need not differ.
struct Logic {
    inputs: [VReg; 3],
    table: u8,
}

impl Logic {
    fn of(inst: &Inst) -> Option<Self> {
        let [first, second, _] = TRUTH_TABLES;
        match *inst.args {
            [Arg::Def(_, Size::Zmm), Arg::Use(a, _), Arg::Source(b, _)] => {
                let table = match inst.code.mnemonic() {
                    Vpand | Vandps => first & second,
                    Vpandn => !first & second,
                    Vpor | Vorps => first | second,
                    Vpxor | Vxorps => first ^ second,
                    _ => return None,
                };
                Some(Self { inputs: [a, b, b], table })
            }
            [
                Arg::Update { from, .. },
                Arg::Use(b, _),
                Arg::Source(c, _),
                Arg::Immediate(_, table),
            ] if inst.code.mnemonic() == Vpternlogd => {
                Some(Self { inputs: [from, b, c], table: table as u8 })
            }
            _ => None,
        }
    }

    /// Its truth table, given those of its inputs.
    fn apply(&self, table_of: impl Fn(VReg) -> u8) -> u8 {
        let tables = self.inputs.map(table_of);
        let row = |bit: u8| tables.iter().fold(0, |row, table| row << 1 | table >> bit & 1);
        (0..8).map(|bit| (self.table >> row(bit) & 1) << bit).sum()
    }
}

fn is_comparison(mnemonic: Mnemonic) -> bool {
    matches!(
        mnemonic,
        Vcmpps
            | Vcmppd
            | Vpcmpd
            | Vpcmpq
            | Vpcmpud
            | Vpcmpuq
            | Vptestmd
            | Vptestmq
            | Vptestnmd
            | Vptestnmq
    )
}

/// How much of its result one bit of a mask stands for, where that is worth knowing.
#[rustfmt::skip]
fn lane_bits(mnemonic: Mnemonic) -> Option<u32> {
    match mnemonic {
        Vblendmps | Vmovdqu32 | Vaddps | Vsubps | Vmulps | Vdivps | Vminps | Vmaxps | Vsqrtps
        | Vfmadd231ps | Vfmsub231ps | Vfnmadd231ps | Vfnmsub231ps | Vfmadd213ps | Vfmsub213ps
        | Vfnmadd213ps | Vfnmsub213ps | Vandps | Vorps | Vxorps | Vroundps | Vcvtdq2ps | Vcvttps2dq
        | Vpaddd | Vpsubd | Vpmulld | Vpand | Vpandn | Vpor | Vpxor | Vpternlogd | Vpminsd | Vpminud
        | Vpmaxsd | Vpmaxud | Vpslld | Vpsrld | Vpsrad | Vpsllvd | Vpsrlvd | Vpsravd | Vpermd
        | Vpshufd | Vpbroadcastd => Some(32),
        Vblendmpd | Vmovdqu64 | Vaddpd | Vsubpd | Vmulpd | Vdivpd | Vminpd | Vmaxpd | Vsqrtpd
        | Vfmadd231pd | Vfmsub231pd | Vfnmadd231pd | Vfnmsub231pd | Vfmadd213pd | Vfmsub213pd
        | Vfnmadd213pd | Vfnmsub213pd | Vpaddq | Vpsubq | Vpsllq | Vpsrlq | Vpsraq
        | Vpbroadcastq => Some(64),
        _ => None,
    }
}
