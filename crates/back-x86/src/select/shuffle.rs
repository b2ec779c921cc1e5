//! Operations across the lanes of a vector.

use super::{Parts, Selector, by_width, is_wide};
use crate::machine::{Arg, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::smallvec;
use warpsmith_ir::{Alu, InstData, LaneOp, Op, Shuffle, Type, Value};

impl Selector<'_> {
    pub(super) fn across_lanes(&mut self, op: LaneOp, data: &InstData) -> Parts {
        let (first, ty) = (data.args[0], self.source.ty(data.results[0]));
        match op {
            LaneOp::Splat => {
                smallvec![self.splat(first, self.vector_size(ty)); self.part_count(ty)]
            }
            LaneOp::MaskBits if self.level.is_avx512() => smallvec![self.masks_to_bits(first)],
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
            LaneOp::LookUp { bytes, .. } => self.look_up(data, bytes),
            LaneOp::Compress => self.compress(first, data.args[1]),
            LaneOp::Expand => self.expand(first, data.args[1]),
            LaneOp::Permute => {
                let parts: Vec<_> =
                    data.args[1..].iter().flat_map(|&arg| self.parts(arg)).collect();
                let (width, last) =
                    (by_width(ty, 1, 2), usize::from(ty.lanes) * (data.args.len() - 1) - 1);
                match self.known_lanes(first) {
                    Some(lanes) => self.pick_all(&parts, self.part_count(ty), |word| {
                        (lanes[word / width] as usize).min(last) * width + word % width
                    }),
                    None => self.shuffle(ty, &parts, first),
                }
            }
            LaneOp::Shuffle(mode) => {
                let parts = self.lanes_of(first);
                let moved = match self.known_lanes(data.args[1]) {
                    Some(selectors) => self.fixed_shuffle(ty, &parts, mode, &selectors),
                    None => self.shuffle(ty, &parts, data.args[1]),
                };
                if self.size_of(ty) == Size::Mask { self.lanes_to_masks(&moved) } else { moved }
            }
            _ => smallvec![self.bool_of(data.op, &data.args)],
        }
    }

    /// One part with a scalar in each lane.
    pub(super) fn splat(&mut self, scalar: Value, size: Size) -> VReg {
        let (ty, mut input) = (self.source.ty(scalar), self.register(scalar));
        if ty.is_bool() && self.level.is_avx512() {
            return self.splat_mask(input);
        }
        if ty.is_bool() {
            input = self.update(Neg_rm32, Size::Dword, input, &[]);
        }
        // From memory a broadcast is only a load.
        let is_loaded = self.source.source(scalar).is_some_and(|it| matches!(it.op, Op::Load(_)))
            && ty.bits() >= 32;
        if size == Size::Zmm && self.size_of(ty) != Size::Xmm && !is_loaded {
            let code = by_width(ty, EVEX_Vpbroadcastd_zmm_k1z_r32, EVEX_Vpbroadcastq_zmm_k1z_r64);
            return self.define(code, size, &[Arg::Use(input, self.size_of(ty))]);
        }
        if self.size_of(ty) != Size::Xmm {
            input = self.define(
                by_width(ty, VEX_Vmovd_xmm_rm32, VEX_Vmovq_xmm_rm64),
                Size::Xmm,
                &[Arg::Source(input, self.size_of(ty))],
            );
        }
        let code = by_width(ty, VEX_Vpbroadcastd_ymm_xmmm32, VEX_Vpbroadcastq_ymm_xmmm64);
        self.unary(code, input, Size::Xmm, size)
    }

    fn reduce(&mut self, alu: Alu, vector: Value, ty: Type) -> VReg {
        let parts = self.parts(vector);
        let mut total =
            parts[1..].iter().fold(parts[0], |total, &part| self.combine(alu, ty, total, part));
        if self.level.is_avx512() {
            let upper = self.upper_half(Size::Zmm, total);
            total = self.combine(alu, ty, total, upper);
        }
        let folds = [
            (VEX_Vpermq_ymm_ymmm256_imm8, 0b01_00_11_10),
            (VEX_Vpshufd_ymm_ymmm256_imm8, 0b01_00_11_10),
            (VEX_Vpshufd_ymm_ymmm256_imm8, 0b10_11_00_01),
        ];
        for &(code, order) in &folds[..if is_wide(ty) { 2 } else { 3 }] {
            let other = self.whole_by(code, total, order);
            total = self.combine(alu, ty, total, other);
        }
        self.first_integer(total, ty)
    }

    fn first_integer(&mut self, part: VReg, ty: Type) -> VReg {
        let code = by_width(ty, VEX_Vmovd_rm32_xmm, VEX_Vmovq_rm64_xmm);
        self.define(code, self.size_of(ty), &[Arg::Use(part, Size::Xmm)])
    }

    /// Shuffles move words of 32 bits, so a wide lane is two.
    fn fixed_shuffle(
        &mut self,
        ty: Type,
        parts: &[VReg],
        mode: Shuffle,
        selectors: &[u64],
    ) -> Parts {
        let width = by_width(ty, 1, 2);
        self.pick_all(parts, parts.len(), |word| {
            let lane = word / width;
            let from = mode.source(lane as u32, selectors[lane] as u32, selectors.len() as u32);
            from as usize * width + word % width
        })
    }

    /// This many parts, given the word of `parts` that each of their words is.
    pub(super) fn pick_all(
        &mut self,
        parts: &[VReg],
        count: usize,
        source: impl Fn(usize) -> usize,
    ) -> Parts {
        let part = |part: usize| match self.level.is_avx512() {
            true => self.pick_in_pairs(parts, std::array::from_fn(|at| source(16 * part + at))),
            false => self.pick(parts, std::array::from_fn(|at| source(8 * part + at))),
        };
        (0..count).map(part).collect()
    }

    /// AVX-512 takes each word from anywhere in two registers, where the second's are 16 to 31.
    pub(super) fn permute_pair(
        &mut self,
        pair: [VReg; 2],
        source: impl Fn(usize) -> usize,
    ) -> VReg {
        let order = self.word_table(source);
        self.permute_pair_by(pair, order)
    }

    pub(super) fn permute_pair_by(&mut self, [first, second]: [VReg; 2], order: VReg) -> VReg {
        let inputs = [Arg::Use(first, Size::Zmm), Arg::Source(second, Size::Zmm)];
        self.update(EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, Size::Zmm, order, &inputs)
    }

    /// One `zmm` register, of these words of a vector. Each step brings in another part.
    fn pick_in_pairs(&mut self, parts: &[VReg], sources: [usize; 16]) -> VReg {
        let mut wanted = (0..parts.len()).filter(|&part| sources.iter().any(|it| it / 16 == part));
        let mut picked = parts[wanted.next().expect("each word comes from some part")];
        // Where each word that has been brought in now is.
        let mut places = sources.map(|source| source % 16);
        for part in wanted {
            let is_new = |word: usize| sources[word] / 16 == part;
            picked = self.permute_pair([picked, parts[part]], |word| {
                if is_new(word) { 16 + sources[word] % 16 } else { places[word] }
            });
            places = std::array::from_fn(|word| word);
        }
        if places.iter().copied().eq(0..16) {
            return picked;
        }
        if let [first @ 0..4, ..] = places
            && (0..16).all(|word| places[word] == word ^ first)
        {
            let order = (0..4).map(|word| (word ^ first) << (2 * word)).sum::<usize>();
            return self.whole_by(VEX_Vpshufd_ymm_ymmm256_imm8, picked, order as u8);
        }
        let order = self.word_table(|word| places[word]);
        self.whole(VEX_Vpermd_ymm_ymm_ymmm256, order, picked)
    }

    /// One `ymm` register, of these words of a vector.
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
            let order = self.word_table(|word| sources[word]);
            let moved = match moved_bits {
                0 => from,
                // It is quicker to stay within each half.
                1..4 => self.whole(VEX_Vpermilps_ymm_ymm_ymmm256, from, order),
                _ => self.whole(VEX_Vpermd_ymm_ymm_ymmm256, order, from),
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
            _ => self.whole_with(VEX_Vpblendd_ymm_ymm_ymmm256_imm8, if_clear, if_set, words),
        }
    }

    /// The numbers of the two words of each wide lane.
    fn word_numbers(&mut self, lanes: &[VReg]) -> Parts {
        let both = |lanes| {
            let twice = self.whole_by(VEX_Vpshufd_ymm_ymmm256_imm8, lanes, 0b10_10_00_00);
            let low = self.whole(VEX_Vpaddd_ymm_ymm_ymmm256, twice, twice);
            let second = self.word_table(|word| word % 2);
            self.whole(VEX_Vpor_ymm_ymm_ymmm256, low, second)
        };
        lanes.iter().copied().map(both).collect()
    }

    /// Permutes every part, or every pair, then chooses among them by the higher bits of each word's number.
    pub(super) fn shuffle(&mut self, ty: Type, parts: &[VReg], lanes: Value) -> Parts {
        let mut words = self.parts(lanes);
        if is_wide(ty) {
            let lanes = self.unpack(VEX_Vpmovzxdq_ymm_xmmm128, &words);
            words = self.word_numbers(&lanes);
        }
        let (at_once, first_bit) = if self.level.is_avx512() { (2, 5) } else { (1, 3) };
        let words_ty = Type::I32.with_lanes(ty.lanes);
        let part = |order| {
            let permute = |parts: &[VReg]| match *parts {
                [first, second] => self.permute_pair_by([first, second], order),
                _ => self.whole(VEX_Vpermd_ymm_ymm_ymmm256, order, parts[0]),
            };
            let mut choices: Parts = parts.chunks(at_once).map(permute).collect();
            choices.resize(choices.len().next_power_of_two(), choices[0]);
            for bit in first_bit..first_bit + choices.len().ilog2() as u8 {
                let mut is_set = self.whole_by(VEX_Vpslld_ymm_ymm_imm8, order, 31 - bit);
                if self.level.is_avx512() {
                    is_set = self.lanes_to_masks(&[is_set])[0];
                }
                let choose = |pair: &[VReg]| self.blend(words_ty, is_set, pair[1], pair[0]);
                choices = choices.chunks(2).map(choose).collect();
            }
            choices[0]
        };
        words.into_iter().map(part).collect()
    }
}
