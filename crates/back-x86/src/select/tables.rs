//! Vectors that follow from the lanes' numbers alone. Each is read from the pool where it is used, and
//! a shuffle or a select by one needs no such vector at all.

use super::{Parts, Selector};
use crate::machine::Size;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Def, InstData, LaneOp, Op, Type, Value};

/// The bits of each lane.
pub(super) type Lanes = SmallVec<[u64; 16]>;

impl Selector<'_> {
    pub(super) fn known_lanes(&self, vector: Value) -> Option<Lanes> {
        let count = self.source.ty(vector).lanes.into();
        match self.source.def(vector) {
            Def::Const(bits) => Some(smallvec![bits; count]),
            Def::Undef => Some(smallvec![0; count]),
            _ => self.tables.get(&vector).cloned(),
        }
    }

    /// The result of an instruction, if it is a vector that is known now.
    pub(super) fn evaluate_lanes(&self, data: &InstData) -> Option<Lanes> {
        let ty = Some(self.source.ty(*data.results.first()?)).filter(|ty| ty.is_vector())?;
        let lanes = 0..usize::from(ty.lanes);
        match data.op {
            Op::Lanes(LaneOp::Ramp { stride }) => Some(
                lanes.map(|lane| (stride as u64).wrapping_mul(lane as u64) & ty.mask()).collect(),
            ),
            Op::Lanes(LaneOp::Join) if !self.source.ty(data.args[0]).is_vector() => {
                data.args.iter().map(|&arg| self.source.bits(arg)).collect()
            }
            Op::Alu(alu) => {
                let args = data.args.iter().map(|&arg| self.known_lanes(arg));
                let (args, from) =
                    (args.collect::<Option<Vec<_>>>()?, self.source.ty(data.args[0]));
                let operands =
                    |lane| [0, 1, 2].map(|at| args.get(at).map_or(0, |arg: &Lanes| arg[lane]));
                Some(lanes.map(|lane| alu.evaluate(from, ty, operands(lane))).collect())
            }
            _ => None,
        }
    }

    pub(super) fn load_lanes(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        if ty.is_bool() {
            return self.known_mask(ty, lanes);
        }
        let (size, count) = (self.vector_size(ty), self.lanes_per_part(ty));
        let part = |part: &[u64]| self.table_in(size, ty, |lane| part[lane % part.len()]);
        lanes.chunks(count).map(part).collect()
    }

    /// A mask for the parts of a value of this type.
    pub(super) fn known_mask(&mut self, ty: Type, lanes: &[u64]) -> Parts {
        let count = self.lanes_per_part(ty);
        let part = |part: &[u64]| match self.level.is_avx512() {
            true => {
                self.mask_of_bits(part.iter().rev().fold(0, |bits, &lane| bits << 1 | lane as u16))
            }
            false => self.table_in(Size::Ymm, ty, |lane| part[lane % part.len()].wrapping_neg()),
        };
        lanes.chunks(count).map(part).collect()
    }
}
