//! The arithmetic of `mma.sync`, on fragments that are unpacked into plain matrices.
//!
//! One register holds a tile of 8 rows by 16 bytes: lane `l` has word `l % 4` of row `l / 4`.

use crate::program::{Reg, Step};
use crate::register::{Register, lanes};
use crate::unwritten::Unwritten;
use crate::warp::Warp;
use warpsmith_ir::{MmaShape, Type, float};

/// The bits of an `f32` that tf32 keeps.
const TF32: u64 = 0xffff_e000;
const MAX_K: usize = 32;

/// `a × b + c`. Floats are summed in `f32`, in order of `k`, with each product kept exact.
pub(crate) fn multiply(warp: &mut Warp, step: &Step, shape: MmaShape) {
    let [a_count, b_count, _] = shape.registers();
    let (a, rest) = step.args.split_at(a_count);
    let (b, c) = rest.split_at(b_count);
    let product = Product { warp, shape, a, b, c };
    let sums = product.sums();
    let doubts = step.args.iter().any(|&arg| warp[arg].doubtful != 0).then(|| product.doubts());

    let mut results: [Register; 4] = Default::default();
    for (row, column) in cells() {
        let (register, lane, shift) = place_of_sum(shape, row, column);
        let result = &mut results[register];
        result.bits[lane] |= sums[row][column] << shift;
        if let Some(doubts) = &doubts {
            let own = doubts[row][column].spread(shape.accumulator.mask() << shift);
            let other = result.unwritten(lane);
            result.set_unwritten(lane, own.or(other).spread(own.bits | other.bits));
        }
    }
    for (&result, value) in step.results.iter().zip(results) {
        warp[result] = value;
    }
}

fn cells() -> impl Iterator<Item = (usize, usize)> {
    (0..16 * 8).map(|cell| (cell / 8, cell % 8))
}

/// The register, lane and lowest bit of an element of `c` or of the result.
fn place_of_sum(shape: MmaShape, row: usize, column: usize) -> (usize, usize, usize) {
    let (lane, index) = (row % 8 * 4 + column / 2, row / 8 * 2 + column % 2);
    match shape.accumulator {
        Type::F16 => (index / 2, lane, index % 2 * 16),
        _ => (index, lane, 0),
    }
}

struct Product<'a> {
    warp: &'a Warp,
    shape: MmaShape,
    a: &'a [Reg],
    b: &'a [Reg],
    c: &'a [Reg],
}

impl Product<'_> {
    /// The bits of each element of the result.
    fn sums(&self) -> [[u64; 8]; 16] {
        let MmaShape { input, accumulator, signed, .. } = self.shape;
        if input.is_int() {
            let read = |side: usize, bits| match signed[side] {
                true => input.signed(bits) as u32,
                false => bits as u32,
            };
            let add = |sum: u32, x: u32, y: u32| sum.wrapping_add(x.wrapping_mul(y));
            return self.compute(read, |bits| bits as u32, add).map(|row| row.map(u64::from));
        }
        let start = |bits| float::decode(accumulator, bits) as f32;
        let sums = match input {
            // Products of halves are exact in `f32`, and a fused operation is a call on many hosts.
            Type::F16 => {
                let read = |_, bits| float::decode(Type::F16, bits) as f32;
                self.compute(read, start, |sum, x, y| sum + x * y)
            }
            _ => {
                let shift = 32 - input.bits();
                let read = |_, bits: u64| f32::from_bits((bits << shift & TF32) as u32);
                // With so few bits in a product, rounding twice gives what rounding once would.
                let add = |sum, x, y| (f64::from(sum) + f64::from(x) * f64::from(y)) as f32;
                self.compute(read, start, add)
            }
        };
        sums.map(|row| row.map(|sum| float::encode(accumulator, sum.into())))
    }

    fn compute<T: Copy + Default>(
        &self,
        read: impl Fn(usize, u64) -> T,
        start: impl Fn(u64) -> T,
        add: impl Fn(T, T, T) -> T,
    ) -> [[T; 8]; 16] {
        let left = self.unpack::<T, 16>(self.a, |bits| read(0, bits));
        let right = self.unpack::<T, 8>(self.b, |bits| read(1, bits));
        let mut sums = [[T::default(); 8]; 16];
        for (row, column) in cells() {
            let (register, lane, shift) = place_of_sum(self.shape, row, column);
            let bits = self.warp[self.c[register]].bits[lane] >> shift;
            sums[row][column] = start(bits & self.shape.accumulator.mask());
        }
        for (left, right) in left.iter().zip(&right).take(self.shape.k.into()) {
            for (row, &x) in sums.iter_mut().zip(left) {
                *row = std::array::from_fn(|column| add(row[column], x, right[column]));
            }
        }
        sums
    }

    /// A factor by `k`, and then by its `N` rows or columns.
    fn unpack<T: Copy + Default, const N: usize>(
        &self,
        tiles: &[Reg],
        read: impl Fn(u64) -> T,
    ) -> [[T; N]; MAX_K] {
        let (width, mask) = (self.shape.input.bits() as usize, self.shape.input.mask());
        let per_word = 32 / width;
        let mut matrix = [[T::default(); N]; MAX_K];
        for (index, &tile) in tiles.iter().enumerate() {
            let (depth, side) = (index / (N / 8), index % (N / 8));
            let words = &self.warp[tile].bits;
            for (lane, &word) in words.iter().enumerate() {
                let first = (4 * depth + lane % 4) * per_word;
                for part in 0..per_word {
                    matrix[first + part][8 * side + lane / 4] = read(word >> (part * width) & mask);
                }
            }
        }
        matrix
    }

    /// For each element of the result, something unwritten that went into it.
    fn doubts(&self) -> [[Unwritten; 8]; 16] {
        let lines = |tiles: &[Reg], sides: usize| {
            let mut lines = [Unwritten::NOTHING; 16];
            for (index, &tile) in tiles.iter().enumerate() {
                for lane in lanes(self.warp[tile].doubtful) {
                    let line = &mut lines[8 * (index % sides) + lane / 4];
                    *line = line.or(self.warp[tile].unwritten(lane));
                }
            }
            lines
        };
        let (rows, columns) = (lines(self.a, 2), lines(self.b, 1));
        let mut doubts = [[Unwritten::NOTHING; 8]; 16];
        for (row, column) in cells() {
            let (register, lane, shift) = place_of_sum(self.shape, row, column);
            let word = self.warp[self.c[register]].unwritten(lane);
            let start = word.spread(word.bits >> shift & self.shape.accumulator.mask());
            doubts[row][column] = start.or(rows[row]).or(columns[column]);
        }
        doubts
    }
}
