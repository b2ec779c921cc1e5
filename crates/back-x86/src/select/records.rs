//! Short vectors, which hold one record of 16 bytes at most, and the way between them and whole ones.

use super::{Parts, Selector, is_short, is_wide};
use crate::machine::{Address, Arg, Kind, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::smallvec;
use warpsmith_ir::{Alu, InstData, Type, Value};

/// The operand of `vinsertps` that puts a float in this lane.
fn to_lane(lane: usize) -> Arg {
    Arg::byte((lane as u8) << 4)
}

fn bytes(ty: Type) -> u32 {
    u32::from(ty.lanes) * ty.bytes()
}

impl Selector<'_> {
    pub(super) fn load_short(&mut self, ty: Type, address: Address) -> VReg {
        let memory = [Arg::Memory(address)];
        if bytes(ty) == 16 {
            return self.define_as(Kind::Load, VEX_Vmovups_xmm_xmmm128, Size::Xmm, &memory);
        }
        let pair = self.define(VEX_Vmovsd_xmm_m64, Size::Xmm, &memory);
        if bytes(ty) == 8 {
            return pair;
        }
        let inputs = [Arg::Use(pair, Size::Xmm), Arg::Memory(address.plus(8)), to_lane(2)];
        self.define(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, Size::Xmm, &inputs)
    }

    pub(super) fn store_short(&mut self, ty: Type, address: Address, part: VReg) {
        let value = Arg::Use(part, Size::Xmm);
        let code = if bytes(ty) == 16 { VEX_Vmovups_xmmm128_xmm } else { VEX_Vmovsd_m64_xmm };
        self.push(Kind::Store, code, &[Arg::Memory(address), value]);
        if bytes(ty) == 12 {
            let args = [Arg::Memory(address.plus(8)), value, Arg::byte(2)];
            self.push(Kind::Store, VEX_Vextractps_rm32_xmm_imm8, &args);
        }
    }

    /// One part, of up to four floats.
    pub(super) fn join_scalars(&mut self, scalars: &[Value]) -> VReg {
        let registers: Parts = scalars.iter().map(|&scalar| self.register(scalar)).collect();
        if is_wide(self.source.ty(scalars[0])) {
            let pair = |it: &[VReg]| self.ymm(VEX_Vunpcklpd_ymm_ymm_ymmm256, it[0], it[1]);
            let halves: Parts = registers.chunks(2).map(pair).collect();
            return if halves.len() == 1 { halves[0] } else { self.join_halves(&halves)[0] };
        }
        let mut joined = registers[0];
        for (lane, &scalar) in registers.iter().enumerate().skip(1) {
            let inputs = [Arg::Use(joined, Size::Xmm), Arg::Use(scalar, Size::Xmm), to_lane(lane)];
            joined = self.define(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, Size::Xmm, &inputs);
        }
        joined
    }

    /// Shuffles are quick within a half of a register, so the lower halves take the first half of
    /// the records, and the upper ones the second.
    pub(super) fn transpose(&mut self, data: &InstData) {
        let ty = self.source.ty(data.args[0]);
        let inputs: Vec<_> = data.args.iter().map(|&arg| self.register(arg)).collect();
        let outputs = if is_short(ty) {
            let (lower, upper) = inputs.split_at(inputs.len() / 2);
            let halves: Vec<_> = lower.iter().zip(upper).flat_map(|(&a, &b)| [a, b]).collect();
            let rows = self.join_halves(&halves);
            self.transpose_halves(ty, &rows).into_vec()
        } else {
            let rows = self.transpose_halves(ty, &inputs);
            let upper: Parts = rows.iter().map(|&row| self.upper_half(row)).collect();
            [rows, upper].concat()
        };
        for (&result, part) in data.results.iter().zip(outputs) {
            self.assign(result, smallvec![part]);
        }
    }

    /// Transposes the square in the lower halves, and that in the upper. The last row may be missing.
    fn transpose_halves(&mut self, ty: Type, rows: &[VReg]) -> Parts {
        let pairs = |this: &mut Self, a, b| {
            [VEX_Vunpcklpd_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256]
                .map(|code| this.ymm(code, a, b))
        };
        if is_wide(ty) {
            return Parts::from_slice(&pairs(self, rows[0], rows[1]));
        }
        let top = self.interleave(rows[0], rows[1]);
        let bottom = self.interleave(rows[2], rows[rows.len() - 1]);
        (0..2).flat_map(|side| pairs(self, top[side], bottom[side])).collect()
    }

    /// The first two words of each half of both, in turn, and then the last two.
    fn interleave(&mut self, a: VReg, b: VReg) -> [VReg; 2] {
        [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256]
            .map(|code| self.ymm(code, a, b))
    }

    /// `low | high << 32`, where both were extended from 32 bits, as a record of two words is made.
    pub(super) fn join_words(&mut self, low: Value, high: Value) -> Option<Parts> {
        let (high, 32) = self.source.with_constant(Alu::Shl, high)? else { return None };
        let word = |wide| {
            let [word] = self.source.operands_of(Alu::ZeroExtend, wide)?;
            (self.source.ty(word).bits() == 32 && self.is_near(word)).then_some(word)
        };
        let (low, high) = (word(low)?, word(high)?);
        let mut joined = Parts::new();
        for (low, high) in self.parts(low).into_iter().zip(self.parts(high)) {
            let [first, second] = self.interleave(low, high);
            for halves in [0x20, 0x31] {
                joined.push(self.ymm_with(
                    VEX_Vperm2f128_ymm_ymm_ymmm256_imm8,
                    first,
                    second,
                    halves,
                ));
            }
        }
        Some(joined)
    }
}
