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
        if bytes(ty) == 16 {
            return self.load_vector(Size::Xmm, address);
        }
        let pair = self.define(VEX_Vmovsd_xmm_m64, Size::Xmm, &[Arg::Memory(address)]);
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
            let pair =
                |it: &[VReg]| self.binary(VEX_Vunpcklpd_ymm_ymm_ymmm256, Size::Ymm, it[0], it[1]);
            let halves: Parts = registers.chunks(2).map(pair).collect();
            return if halves.len() == 1 {
                halves[0]
            } else {
                self.join_halves(Size::Ymm, &halves)[0]
            };
        }
        let mut joined = registers[0];
        for (lane, &scalar) in registers.iter().enumerate().skip(1) {
            let inputs = [Arg::Use(joined, Size::Xmm), Arg::Use(scalar, Size::Xmm), to_lane(lane)];
            joined = self.define(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, Size::Xmm, &inputs);
        }
        joined
    }

    /// Shuffles are quick within a *section* of 128 bits. So the first section of each row takes the
    /// first of the records, as many as a section has lanes, and so on.
    pub(super) fn transpose(&mut self, data: &InstData) {
        let ty = self.source.ty(data.args[0]);
        let inputs: Vec<_> = data.args.iter().map(|&arg| self.register(arg)).collect();
        let sections = self.full.bytes() / 16;
        let outputs = if is_short(ty) {
            let count = inputs.len() / sections;
            let row = |row: usize| {
                (1..sections).fold(inputs[row], |joined, at| {
                    self.with_section(joined, at, inputs[at * count + row])
                })
            };
            let rows: Parts = (0..count).map(row).collect();
            self.transpose_sections(ty, &rows).into_vec()
        } else {
            let rows = self.transpose_sections(ty, &inputs);
            let places = (0..sections).flat_map(|at| rows.iter().map(move |&row| (row, at)));
            places.map(|(row, at)| self.section(row, at)).collect()
        };
        for (&result, part) in data.results.iter().zip(outputs) {
            self.assign(result, smallvec![part]);
        }
    }

    fn section(&mut self, part: VReg, at: usize) -> VReg {
        let inputs = [Arg::Use(part, self.full), Arg::byte(at as u8)];
        if at == 0 {
            part
        } else {
            self.define(VEX_Vextracti128_xmmm128_ymm_imm8, Size::Xmm, &inputs)
        }
    }

    fn with_section(&mut self, part: VReg, at: usize, section: VReg) -> VReg {
        let inputs =
            [Arg::Use(part, self.full), Arg::Source(section, Size::Xmm), Arg::byte(at as u8)];
        self.define(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, self.full, &inputs)
    }

    /// Transposes the square in each section. The last row may be missing.
    fn transpose_sections(&mut self, ty: Type, rows: &[VReg]) -> Parts {
        let pairs = |this: &mut Self, a, b| {
            [VEX_Vunpcklpd_ymm_ymm_ymmm256, VEX_Vunpckhpd_ymm_ymm_ymmm256]
                .map(|code| this.whole(code, a, b))
        };
        if is_wide(ty) {
            return Parts::from_slice(&pairs(self, rows[0], rows[1]));
        }
        let top = self.interleave(rows[0], rows[1]);
        let bottom = self.interleave(rows[2], rows[rows.len() - 1]);
        (0..2).flat_map(|side| pairs(self, top[side], bottom[side])).collect()
    }

    /// The first two words of each section of both, in turn, and then the last two.
    fn interleave(&mut self, a: VReg, b: VReg) -> [VReg; 2] {
        [VEX_Vunpcklps_ymm_ymm_ymmm256, VEX_Vunpckhps_ymm_ymm_ymmm256]
            .map(|code| self.whole(code, a, b))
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
            if self.level.is_avx512() {
                joined.extend(self.pick_all(&[low, high], 2, |word| word / 2 + 16 * (word % 2)));
                continue;
            }
            let [first, second] = self.interleave(low, high);
            for halves in [0x20, 0x31] {
                joined.push(self.whole_with(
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
