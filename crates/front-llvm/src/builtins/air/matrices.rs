//! 8×8 simdgroup matrices.
//!
//! Each lane holds two neighbours in a row. Bits 1, 2 and 4 of its number are the row's, and bits
//! 0 and 3 are the upper two of the column.

use crate::Result;
use crate::builtins::Call;
use crate::translate::{Place, Translator};
use warpsmith_ir::{Alu, Builder, Op, Type, Value, Values, WarpOp};

const ROW_BITS: u64 = 0b10110;
const COLUMN_BITS: u64 = 0b01001;

/// This lane's row, and the columns of its two elements.
fn coordinates(b: &mut Builder) -> (Value, [Value; 2]) {
    let lane = b.lane();
    let mut gather = |fields: [(u32, u32, u64); 2]| {
        let [low, high] = fields.map(|(start, width, place)| {
            let field = b.field(lane, start, width, false);
            b.alu_with(Alu::Shl, field, place)
        });
        b.alu(Alu::Or, &[low, high])
    };
    let (row, column) = (gather([(1, 2, 0), (4, 1, 2)]), gather([(0, 1, 1), (3, 1, 2)]));
    (row, [column, b.alu_with(Alu::Add, column, 1)])
}

/// Both elements of another lane, as `f32`. Two halves go in one shuffle.
fn elements_of(b: &mut Builder, pair: [Value; 2], kept: u64, others: u64) -> [Value; 2] {
    let (lane, ty) = (b.lane(), b.ty(pair[0]));
    let own = b.alu_with(Alu::And, lane, kept);
    let source = b.alu_with(Alu::Or, own, others);
    if ty.bits() != 16 {
        return pair.map(|element| b.read_lane(element, source));
    }
    let packed = b.pack(&pair, Type::I32);
    let packed = b.read_lane(packed, source);
    [0, 16].map(|start| {
        let half = b.extract(packed, start, ty);
        b.at_least_single(half)
    })
}

impl Translator<'_> {
    pub(super) fn matrix(&mut self, call: &Call, name: &str) -> Result<Values> {
        match name {
            "init_filled" => Ok([call.scalar(0)?; 2][..].into()),
            "init_diag" => {
                let (value, (row, columns)) = (call.scalar(0)?, coordinates(&mut self.b));
                let element = |column| {
                    let is_off = self.b.alu(Alu::Ne, &[row, column]);
                    self.b.replace_if(is_off, value, 0)
                };
                Ok(columns.into_iter().map(element).collect())
            }
            "multiply" | "multiply_accumulate" => self.matrix_product(call),
            // The lanes of a simdgroup move a matrix together, so each sees what the others wrote.
            "load" => {
                let ty = self.result_scalar(call)?;
                let places = self.matrix_places(call, 0, ty)?;
                self.effect(Op::Warp(WarpOp::Barrier));
                let values = places
                    .into_iter()
                    .map(|place| self.load_cells(place, &[(0, ty)], None)[0])
                    .collect();
                self.effect(Op::Warp(WarpOp::Barrier));
                Ok(values)
            }
            "store" => {
                let pair = self.matrix_arg(call, 0)?;
                let ty = self.b.ty(pair[0]);
                self.effect(Op::Warp(WarpOp::Barrier));
                for (place, value) in self.matrix_places(call, 1, ty)?.into_iter().zip(pair) {
                    self.store_cells(place, &[(0, ty)], &[value], None)?;
                }
                Ok(self.effect(Op::Warp(WarpOp::Barrier)))
            }
            _ => Err(call.unknown()),
        }
    }

    fn matrix_arg(&self, call: &Call, index: usize) -> Result<[Value; 2]> {
        let pair = <[Value; 2]>::try_from(&*call.arg(index)?.parts).ok();
        pair.filter(|pair| {
            self.b.ty(pair[0]).is_float() && self.b.ty(pair[0]) == self.b.ty(pair[1])
        })
        .ok_or_else(|| call.unknown())
    }

    /// Sums in `f32`, and rounds once.
    fn matrix_product(&mut self, call: &Call) -> Result<Values> {
        let (left, right, ty) =
            (self.matrix_arg(call, 0)?, self.matrix_arg(call, 1)?, self.result_scalar(call)?);
        let start = if call.args.len() > 2 {
            self.matrix_arg(call, 2)?
        } else {
            [self.b.float(Type::F32, 0.0); 2]
        };
        let b = &mut self.b;
        let mut sums = start.map(|value| b.at_least_single(value));
        for first in (0..8).step_by(2) {
            let factors = elements_of(b, left, ROW_BITS, (first & 4) << 1 | first >> 1 & 1);
            for (row, factor) in (first..).zip(factors) {
                let others = elements_of(b, right, COLUMN_BITS, (row & 4) << 2 | (row & 3) << 1);
                sums = [0, 1].map(|at| b.alu(Alu::Fma, &[factor, others[at], sums[at]]));
            }
        }
        Ok(sums.iter().map(|&sum| b.convert(Alu::FloatToFloat, sum, ty)).collect())
    }

    /// Where this lane's elements lie. After the pointer come a row's length, an origin and whether
    /// to transpose; or since AIR 2.8 the extents, the strides and an origin. Each pair is (x, y).
    fn matrix_places(&mut self, call: &Call, pointer: usize, ty: Type) -> Result<[Place; 2]> {
        let (start, (row, columns)) =
            (self.pointer(call, pointer, ty.bytes())?, coordinates(&mut self.b));
        let rest = [call.arg(pointer + 1)?, call.arg(pointer + 2)?, call.arg(pointer + 3)?]
            .map(|arg| &*arg.parts);
        let (strides, origin, transposes) = match rest {
            [&[length], &[x, y], &[transposes]] => ([self.b.i64(1), length], [x, y], transposes),
            [[_, _], &[across, down], &[x, y]] => ([across, down], [x, y], self.b.bool(false)),
            _ => return Err(call.unknown()),
        };
        let word = start.space.address_type();
        Ok(columns.map(|column| {
            let b = &mut self.b;
            let within = [b.select(transposes, row, column), b.select(transposes, column, row)];
            let distances = [0, 1].map(|axis| {
                let [within, origin, stride] =
                    [within, origin, strides].map(|pair| b.resize(pair[axis], word, false));
                let index = b.alu(Alu::Add, &[origin, within]);
                b.alu(Alu::Mul, &[index, stride])
            });
            let index = b.alu(Alu::Add, &distances);
            self.step(start, index, ty.bytes().into())
        }))
    }
}
