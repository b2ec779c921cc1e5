//! Operations across the lanes of a vector.

use super::{Parts, Selector, by_width, is_wide, part_count, size_of};
use crate::machine::{Arg, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::smallvec;
use warpsmith_ir::{Alu, InstData, LaneOp, Shuffle, Type, Value};

impl Selector<'_> {
    pub(super) fn across_lanes(&mut self, op: LaneOp, data: &InstData) -> Parts {
        let (first, ty) = (data.args[0], self.source.ty(data.results[0]));
        match op {
            LaneOp::Splat => smallvec![self.splat(first); part_count(ty)],
            LaneOp::MaskBits => smallvec![self.mask_to_bits(first)],
            LaneOp::First => {
                let part = self.register(first);
                smallvec![if ty.is_float() { part } else { self.first_integer(part, ty) }]
            }
            LaneOp::Join if self.source.ty(first).is_vector() => {
                data.args.iter().flat_map(|&part| self.parts(part)).collect()
            }
            LaneOp::Join => smallvec![self.join_scalars(&data.args)],
            LaneOp::Part(index) => smallvec![self.parts(first)[usize::from(index)]],
            LaneOp::Reduce(alu) => smallvec![self.reduce(alu, first, ty)],
            LaneOp::Gather { scale, .. } => self.gather(data, scale),
            LaneOp::Shuffle(mode) => match self.known_lanes(data.args[1]) {
                Some(selectors) => self.fixed_shuffle(first, mode, &selectors),
                None => self.shuffle(first, data.args[1]),
            },
            _ => smallvec![self.bool_of(data.op, &data.args)],
        }
    }

    /// One part with a scalar in each lane.
    pub(super) fn splat(&mut self, scalar: Value) -> VReg {
        let (ty, mut input) = (self.source.ty(scalar), self.register(scalar));
        if ty.is_bool() {
            input = self.update(Neg_rm32, Size::Dword, input, &[]);
        }
        if size_of(ty) != Size::Xmm {
            input = self.define(
                by_width(ty, VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64),
                Size::Xmm,
                &[Arg::Source(input, size_of(ty))],
            );
        }
        let code = by_width(ty, VEX_Vpbroadcastd_ymm_xmmm32, VEX_Vpbroadcastq_ymm_xmmm64);
        self.define(code, Size::Ymm, &[Arg::Source(input, Size::Xmm)])
    }

    fn mask_to_bits(&mut self, mask: Value) -> VReg {
        let each = self.map([mask], |this, [part]| {
            this.define(VEX_Vmovmskps_r32_ymm, Size::Dword, &[Arg::Use(part, Size::Ymm)])
        });
        let joined = each.into_iter().rev().reduce(|above, bits| {
            let above = self.update(Shl_rm32_imm8, Size::Dword, above, &[Arg::byte(8)]);
            self.update(Or_r32_rm32, Size::Dword, above, &[Arg::Source(bits, Size::Dword)])
        });
        joined.expect("a vector has a part")
    }

    fn reduce(&mut self, alu: Alu, vector: Value, ty: Type) -> VReg {
        let parts = self.parts(vector);
        let mut total =
            parts[1..].iter().fold(parts[0], |total, &part| self.combine(alu, ty, total, part));
        let folds = [
            (VEX_Vpermq_ymm_ymmm256_imm8, 0b01_00_11_10),
            (VEX_Vpshufd_ymm_ymmm256_imm8, 0b01_00_11_10),
            (VEX_Vpshufd_ymm_ymmm256_imm8, 0b10_11_00_01),
        ];
        for &(code, order) in &folds[..if is_wide(ty) { 2 } else { 3 }] {
            let other = self.ymm_by(code, total, order);
            total = self.combine(alu, ty, total, other);
        }
        self.first_integer(total, ty)
    }

    fn first_integer(&mut self, part: VReg, ty: Type) -> VReg {
        let code = by_width(ty, VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm);
        self.define(code, size_of(ty), &[Arg::Use(part, Size::Xmm)])
    }

    /// Shuffles move words of 32 bits, so a wide lane is two.
    fn fixed_shuffle(&mut self, vector: Value, mode: Shuffle, selectors: &[u64]) -> Parts {
        let (parts, width) = (self.parts(vector), by_width(self.source.ty(vector), 1, 2));
        let source = |word: usize| {
            let lane = word / width;
            let from = mode.source(lane as u32, selectors[lane] as u32, selectors.len() as u32);
            from as usize * width + word % width
        };
        let part = |part: usize| self.pick(&parts, std::array::from_fn(|at| source(8 * part + at)));
        (0..parts.len()).map(part).collect()
    }

    /// One part, of these words of a vector.
    fn pick(&mut self, parts: &[VReg], sources: [usize; 8]) -> VReg {
        let mut picked = None;
        for (index, &from) in parts.iter().enumerate() {
            let wanted = (0..8).filter(|&word| sources[word] / 8 == index);
            let (words, moved_bits) = wanted.fold((0, 0), |(words, bits), word| {
                (words | 1 << word, bits | (sources[word] % 8) ^ word)
            });
            if words == 0 {
                continue;
            }
            let order = self.table(Type::I32, |word| sources[word] as u64);
            let moved = match moved_bits {
                0 => from,
                // It is quicker to stay within each half.
                1..4 => self.ymm(VEX_Vpermilps_ymm_ymm_ymmm256, from, order),
                _ => self.ymm(VEX_Vpermd_ymm_ymm_ymmm256, order, from),
            };
            picked = Some(picked.map_or(moved, |so_far| self.blend_words(words, moved, so_far)));
        }
        picked.expect("each word comes from some part")
    }

    /// Takes from `if_set` the words whose bits are set.
    pub(super) fn blend_words(&mut self, words: u8, if_set: VReg, if_clear: VReg) -> VReg {
        match words {
            0 => if_clear,
            u8::MAX => if_set,
            _ => self.ymm_with(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, if_clear, if_set, words),
        }
    }

    /// The numbers of the two words of each wide lane.
    fn word_numbers(&mut self, lanes: &[VReg]) -> Parts {
        let both = |lanes| {
            let twice = self.ymm_by(VEX_Vpshufd_ymm_ymmm256_imm8, lanes, 0b10_10_00_00);
            let low = self.ymm(VEX_Vpaddd_ymm_ymm_ymmm256, twice, twice);
            self.mask_bits(VEX_Vpor_ymm_ymm_ymmm256, Type::I64, low, 1 << 32)
        };
        lanes.iter().copied().map(both).collect()
    }

    /// Permutes every part, then chooses among them by the higher bits of each word's number.
    fn shuffle(&mut self, vector: Value, lanes: Value) -> Parts {
        let (parts, mut words) = (self.parts(vector), self.parts(lanes));
        if is_wide(self.source.ty(vector)) {
            let lanes = self.unpack(VEX_Vpmovzxdq_ymm_xmmm128, &words);
            words = self.word_numbers(&lanes);
        }
        let part = |lanes| {
            let mut choices: Parts = parts
                .iter()
                .map(|&part| self.ymm(VEX_Vpermd_ymm_ymm_ymmm256, lanes, part))
                .collect();
            for bit in 3..3 + parts.len().ilog2() as u8 {
                let is_set = self.ymm_by(VEX_Vpslld_ymm_ymm_imm8, lanes, 31 - bit);
                choices = choices
                    .chunks(2)
                    .map(|pair| self.blend(Type::I32, is_set, pair[1], pair[0]))
                    .collect();
            }
            choices[0]
        };
        words.into_iter().map(part).collect()
    }
}
