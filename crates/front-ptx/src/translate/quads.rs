//! `mma.m8n8k4` on halves, in which a warp makes four products.
//!
//! Lanes `4q..4q + 4` and the four that lie 16 above make product `q`. Each has a line of four halves
//! of either factor: a row of `a` or column of `b`, or if that is transposed, half a line across `k`.

use super::Translator;
use crate::Result;
use crate::syntax::Operand;
use warpsmith_ir::{Alu, Builder, Type, Value, Values};
use warpsmith_lower::fragments::{Product, convert_sums};

impl<'a> Translator<'_, 'a> {
    pub(super) fn multiply_in_quads(&mut self, product: Product, by_rows: [bool; 2]) -> Result<()> {
        let [to, a, b, c] = self.exactly()?;
        let (left, right) = (self.lines_of_halves(a, 1)?[0], self.lines_of_halves(b, 1)?[0]);
        let (rows, columns) = cells(&mut self.b, product.d);
        let mut sums = match (product.c, product.d) {
            (Type::F32, Type::F32) => self.read_each(self.elements(c, 8)?, Type::F32)?,
            (Type::F32, _) => return Err(self.no_such_product()),
            _ => {
                let lines = self.lines_of_halves(c, 2)?;
                let addend = |index: usize| {
                    let place = self.b.alu_with(Alu::And, columns[index], 3);
                    element(&mut self.b, lines[index / 4], rows[index], place)
                };
                (0..8).map(addend).collect()
            }
        };
        for k in 0..4 {
            let xs = factors(&mut self.b, left, by_rows[0], &rows, k);
            let ys = factors(&mut self.b, right, !by_rows[1], &columns, k);
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = self.b.alu(Alu::Fma, &[xs[index], ys[index], *sum]);
            }
        }
        let sums = convert_sums(&mut self.b, &sums, Type::F32, product.d);
        self.write_each(self.elements(to, sums.len())?, &sums)
    }

    /// A fragment of halves, with four in each `i64`.
    fn lines_of_halves(&mut self, operand: &'a Operand, count: usize) -> Result<Vec<Value>> {
        let words = self.read_each(self.elements(operand, 2 * count)?, Type::I32)?;
        Ok(words.chunks(2).map(|pair| self.b.pack(pair, Type::I64)).collect())
    }
}

/// The row and the column of each of this lane's eight sums.
fn cells(b: &mut Builder, sum: Type) -> ([Value; 8], [Value; 8]) {
    let lane = b.lane();
    let shifted = b.alu_with(Alu::ShrU, lane, 2);
    let bottom = b.alu_with(Alu::And, shifted, 4);
    if sum == Type::F16 {
        let within = b.alu_with(Alu::And, lane, 3);
        let row = b.or(bottom, within);
        return ([row; 8], std::array::from_fn(|index| b.i32(index as u32)));
    }
    let (odd, first_column) = (b.alu_with(Alu::And, lane, 1), b.alu_with(Alu::And, lane, 2));
    let first_row = b.or(bottom, odd);
    let rows = [0, 2].map(|step| b.alu_with(Alu::Or, first_row, step));
    let columns = [0, 1, 4, 5].map(|step| b.alu_with(Alu::Or, first_column, step));
    ([0, 0, 1, 1, 0, 0, 1, 1].map(|at| rows[at]), [0, 1, 0, 1, 2, 3, 2, 3].map(|at| columns[at]))
}

/// Element `k` of each of these rows of `a` or columns of `b`.
fn factors(b: &mut Builder, line: Value, runs_along_k: bool, places: &[Value], k: u64) -> Values {
    let mut found = Values::new();
    for (index, &place) in places.iter().enumerate() {
        let earlier = places[..index].iter().position(|&other| other == place);
        found.push(match earlier {
            Some(earlier) => found[earlier],
            None if runs_along_k => {
                let k = b.i32(k as u32);
                element(b, line, place, k)
            }
            None => {
                let (half, within) =
                    (b.alu_with(Alu::And, place, 4), b.alu_with(Alu::And, place, 3));
                let member = b.alu_with(Alu::Or, half, k);
                element(b, line, member, within)
            }
        });
    }
    found
}

/// As an `f32`, a half of the `line` that one of this product's eight lanes has.
fn element(b: &mut Builder, line: Value, member: Value, index: Value) -> Value {
    let lane = b.lane();
    let (quad, within) = (b.alu_with(Alu::And, lane, 12), b.alu_with(Alu::And, member, 3));
    let is_high = b.alu_with(Alu::And, member, 4);
    let (low_holder, above) = (b.or(quad, within), b.alu_with(Alu::Shl, is_high, 2));
    let holder = b.or(low_holder, above);
    let (line, start) = (b.read_lane(line, holder), b.alu_with(Alu::Shl, index, 4));
    let start = b.resize(start, Type::I64, false);
    let shifted = b.alu(Alu::ShrU, &[line, start]);
    let half = b.resize(shifted, Type::F16, false);
    b.convert(Alu::FloatToFloat, half, Type::F32)
}
