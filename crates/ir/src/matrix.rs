//! The shapes of matrix products.

use crate::Type;

/// A 16×k by k×8 matrix product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MmaShape {
    pub k: u8,
    /// The elements of `a` and `b`: `F16`, `BF16`, `F32` for tf32, or `I8`.
    pub input: Type,
    /// Whether integer elements of `a` and of `b` are signed.
    pub signed: [bool; 2],
    /// The elements of `c` and `d`: `F32`, `F16` or `I32`.
    pub accumulator: Type,
}

impl MmaShape {
    /// How many 32-bit operands each lane gives for `a`, `b` and `c`.
    pub const fn registers(self) -> [usize; 3] {
        let b = self.k as usize * self.input.bytes() as usize / 16;
        [2 * b, b, self.accumulator.bytes() as usize]
    }
}
