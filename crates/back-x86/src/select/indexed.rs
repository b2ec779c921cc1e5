//! Gathers, scatters, and look-ups in small tables.

use super::memory::displaced;
use super::{Parts, Selector, is_wide};
use crate::Level;
use crate::machine::{Address, Arg, Kind, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use warpsmith_ir::{InstData, Scalar, Type};

/// What one instruction does. Where the widths of elements and indexes differ, the narrower side
/// takes half a register at a time.
struct Piece {
    address: Address,
    mask: VReg,
}

impl Selector<'_> {
    /// The address that the indexes count from.
    fn base_of(&mut self, data: &InstData) -> Address {
        let (base, offset) = displaced(self.source, data.args[0]);
        let base = self.based_on(base);
        Address { offset: base.offset + offset, ..base }
    }

    /// The pieces of an access to elements of this type, and the size of the elements of each.
    fn pieces(&mut self, data: &InstData, scale: u8, ty: Type) -> (Vec<Piece>, Size) {
        let (predicate, index_ty) = (data.args[1], self.source.ty(data.args[2]));
        let base = self.base_of(data);
        let (mut masks, mut indexes) = (self.mask_for(predicate, ty), self.parts(data.args[2]));
        let (mut size, mut index_size) = (self.full, self.full);
        match (is_wide(ty), is_wide(index_ty)) {
            (true, false) => (indexes, index_size) = (self.halves(&indexes), size.half()),
            (false, true) if self.level.is_avx512() => {
                (masks, size) = (self.mask_for(predicate, index_ty), size.half())
            }
            (false, true) => (masks, size) = (self.halves(&masks), size.half()),
            _ => {}
        }
        let piece = |(mask, index)| {
            let index = Some((index, index_size, scale));
            Piece { address: Address { index, ..base }, mask }
        };
        (masks.into_iter().zip(indexes).map(piece).collect(), size)
    }

    pub(super) fn gather(&mut self, data: &InstData, scale: u8) -> Parts {
        let (ty, index_ty) = (self.source.ty(data.results[0]), self.source.ty(data.args[2]));
        let (pieces, size) = self.pieces(data, scale, ty);
        let (narrow, wide) = match (is_wide(ty), is_wide(index_ty)) {
            (false, false) => (VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z),
            (false, true) => (VEX_Vpgatherqd_xmm_vm64y_xmm, EVEX_Vpgatherqd_ymm_k1_vm64z),
            (true, false) => (VEX_Vpgatherdq_ymm_vm32x_ymm, EVEX_Vpgatherdq_zmm_k1_vm32y),
            (true, true) => (VEX_Vpgatherqq_ymm_vm64y_ymm, EVEX_Vpgatherqq_zmm_k1_vm64z),
        };
        let (code, mask_size) =
            if self.level.is_avx512() { (wide, Size::Mask) } else { (narrow, size) };
        let gather = |Piece { address, mask }| {
            let (result, spare) = (self.fresh(size), self.fresh(mask_size));
            let args = [
                Arg::EarlyDef(result, size),
                Arg::Memory(address),
                Arg::EarlyDef(spare, mask_size),
                Arg::Use(mask, mask_size),
            ];
            self.push(Kind::Gather, code, &args);
            result
        };
        let results: Parts = pieces.into_iter().map(gather).collect();
        if size == self.full { results } else { self.join_halves(self.full, &results) }
    }

    pub(super) fn look_up(&mut self, data: &InstData, bytes: u32) -> Parts {
        let (ty, size) = (self.source.ty(data.results[0]), self.full);
        let base = self.base_of(data);
        let starts = (0..bytes as usize).step_by(size.bytes());
        let table: Parts = starts.map(|start| self.load_vector(size, base.plus(start))).collect();
        if ty.bits() >= 32 {
            return self.shuffle(ty, &table, data.args[1]);
        }
        self.map([data.args[1]], |this, [index]| {
            let found = match ty.bits() {
                8 if this.level >= Level::Avx512Icl => this.pick_narrow(ty, &table, index),
                8 => {
                    let pair = this.whole_by(VEX_Vpsrld_ymm_ymm_imm8, index, 1);
                    let pair = this.pick_narrow(ty.with_scalar(Scalar::I16), &table, pair);
                    let bits = this.whole_by(VEX_Vpslld_ymm_ymm_imm8, index, 3);
                    let bits = this.mask_bits(VEX_Vpand_ymm_ymm_ymmm256, ty, bits, 8);
                    this.whole(VEX_Vpsrlvd_ymm_ymm_ymmm256, pair, bits)
                }
                _ => this.pick_narrow(ty, &table, index),
            };
            this.mask_bits(VEX_Vpand_ymm_ymm_ymmm256, ty, found, ty.mask())
        })
    }

    /// Puts an element of up to four `zmm` registers at the bottom of each lane, and anything above.
    fn pick_narrow(&mut self, ty: Type, table: &[VReg], index: VReg) -> VReg {
        let (code, pair_bit) = match ty.bits() {
            8 => (EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512, 7),
            _ => (EVEX_Vpermi2w_zmm_k1z_zmm_zmmm512, 6),
        };
        let pick = |pair: &[VReg]| {
            let inputs =
                [Arg::Use(pair[0], Size::Zmm), Arg::Source(pair[pair.len() - 1], Size::Zmm)];
            self.update(code, Size::Zmm, index, &inputs)
        };
        let picked: Parts = table.chunks(2).map(pick).collect();
        let [low, high] = *picked else { return picked[0] };
        let raised = self.whole_by(VEX_Vpslld_ymm_ymm_imm8, index, 31 - pair_bit);
        let is_high = self.lanes_to_masks(&[raised])[0];
        self.blend(ty, is_high, high, low)
    }

    pub(super) fn scatter(&mut self, data: &InstData, scale: u8) {
        let (ty, index_ty) = (self.source.ty(data.args[3]), self.source.ty(data.args[2]));
        let (pieces, size) = self.pieces(data, scale, ty);
        let code = match (is_wide(ty), is_wide(index_ty)) {
            (false, false) => EVEX_Vpscatterdd_vm32z_k1_zmm,
            (false, true) => EVEX_Vpscatterqd_vm64z_k1_ymm,
            (true, false) => EVEX_Vpscatterdq_vm32y_k1_zmm,
            (true, true) => EVEX_Vpscatterqq_vm64z_k1_zmm,
        };
        let parts = self.parts(data.args[3]);
        let stored = if size == self.full { parts } else { self.halves(&parts) };
        for (Piece { address, mask }, part) in pieces.into_iter().zip(stored) {
            let spare = Arg::EarlyDef(self.fresh(Size::Mask), Size::Mask);
            let args =
                [Arg::Memory(address), Arg::Use(part, size), spare, Arg::Use(mask, Size::Mask)];
            self.push(Kind::Scatter, code, &args);
        }
    }
}
