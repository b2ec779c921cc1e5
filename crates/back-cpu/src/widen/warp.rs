//! Operations across the warp, which become operations across a vector.

use super::Widener;
use super::values::Wide;
use warpsmith_ir::{Alu, InstData, LaneOp, Op, Shuffle, Type, Value, WarpOp};
use warpsmith_lower::formulas::source_lane;

impl Widener<'_> {
    pub(super) fn warp(&mut self, op: WarpOp, data: &InstData) {
        let result = match op {
            // The lanes run in step already.
            WarpOp::Barrier | WarpOp::ExpectLanes => return,
            WarpOp::Ballot => {
                let lanes = self.lanes_where(data.args[0], true);
                self.b.value(Op::Lanes(LaneOp::MaskBits), &[lanes], Type::I32)
            }
            WarpOp::Any => {
                let lanes = self.lanes_where(data.args[0], true);
                self.any(lanes)
            }
            WarpOp::All => {
                let lanes = self.lanes_where(data.args[0], false);
                let some_fail = self.any(lanes);
                self.b.not(some_fail)
            }
            WarpOp::Reduce(alu) => {
                let (vector, ty) = (self.vector(data.args[0]), self.source.ty(data.args[0]));
                let identity =
                    self.b.constant(ty.with_lanes(self.lanes), alu.identity(ty).unwrap_or(0));
                let active = self.b.select(self.mask, vector, identity);
                self.b.value(Op::Lanes(LaneOp::Reduce(alu)), &[active], ty)
            }
            WarpOp::Shuffle(mode) => self.shuffle(mode, data),
            _ => unreachable!("{op:?} is lowered before widening"),
        };
        let is_vector = self.b.ty(result).is_vector();
        self.wide[data.results[0]] =
            if is_vector { Wide::vector(result) } else { Wide::scalar(result) };
    }

    /// Leaves vector shuffles whose selector is a constant or a lane's number.
    fn shuffle(&mut self, mut mode: Shuffle, data: &InstData) -> Value {
        let (value, last_lane) = (data.args[0], u64::from(self.lanes) - 1);
        if self.divergence.is_uniform(value) {
            return self.scalar(value);
        }
        if self.divergence.is_uniform(data.results[0]) {
            let selector = self.scalar(data.args[1]);
            let is_lane = self.b.bits(selector).is_some_and(|lane| lane <= last_lane);
            let lane =
                if is_lane { selector } else { self.b.alu_with(Alu::And, selector, last_lane) };
            return self.extract(value, lane);
        }
        let (vector, mut selector) = (self.vector(value), self.vector(data.args[1]));
        if self.b.bits(selector).is_none() && mode != Shuffle::Index {
            let lane = self.ramp(Type::I32, 1);
            selector = source_lane(&mut self.b, mode, lane, selector, self.lanes.into());
            mode = Shuffle::Index;
        }
        let ty = self.b.ty(vector);
        self.b.value(Op::Lanes(LaneOp::Shuffle(mode)), &[vector, selector], ty)
    }
}
