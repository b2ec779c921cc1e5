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

/// The elements of a matrix that is multiplied. They travel packed in `i32`s, the first lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factor {
    F16,
    BF16,
    TF32,
    E4M3,
    E5M2,
    S8,
    U8,
    S4,
    U4,
    B1,
}

impl Factor {
    #[rustfmt::skip]
    pub const ALL: [Self; 10] = {
        use Factor::*;
        [F16, BF16, TF32, E4M3, E5M2, S8, U8, S4, U4, B1]
    };

    /// PTX's name for it.
    pub const fn name(self) -> &'static str {
        ["f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "s4", "u4", "b1"][self as usize]
    }

    pub const fn bits(self) -> u32 {
        [16, 16, 32, 8, 8, 8, 8, 4, 4, 1][self as usize]
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::TF32 | Self::E4M3 | Self::E5M2)
    }

    /// Whether PTX multiplies it by `other`, into elements of type `sum`.
    pub fn pairs_with(self, other: Self, sum: Type) -> bool {
        match self {
            Self::F16 => other == self && matches!(sum, Type::F16 | Type::F32),
            Self::BF16 | Self::TF32 => other == self && sum == Type::F32,
            Self::E4M3 | Self::E5M2 => {
                matches!(other, Self::E4M3 | Self::E5M2) && matches!(sum, Type::F16 | Type::F32)
            }
            _ => !other.is_float() && other.bits() == self.bits() && sum == Type::I32,
        }
    }
}

/// The type of the registers that hold sums of this type. Halves travel in pairs.
pub fn sum_register(sum: Type) -> Type {
    if sum == Type::F16 { Type::I32 } else { sum }
}

/// What four neighbouring warps do together, as PTX's `wgmma` does. All their lanes take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpgroupOp {
    /// `(a..., b: i64, adds: bool, c...) -> d...`: starts `a × b`, plus `c` if it `adds`. `a` is four
    /// registers or, like `b`, a descriptor of shared memory. Until a wait has covered the product, its
    /// results may only be copied, or be the `c` of another.
    Multiply(WarpgroupShape),
    /// Stands between the making of a product's registers and the product.
    Fence,
    /// Closes a group of products.
    Commit,
    /// Waits until only this many of the latest groups are in flight.
    Wait { pending: u8 },
    /// A hint to a card: each thread, which began with `initial` registers, now wants `count`.
    SetRegisters { initial: u16, count: u16, raises: bool },
}

/// A product of 64 rows by `n` columns, whose factors are 32 bytes deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpgroupShape {
    pub n: u16,
    pub a: Factor,
    pub b: Factor,
    /// `F32`, `F16` or `I32`.
    pub accumulator: Type,
    pub a_in_registers: bool,
    /// For `a` and `b`: whether neighbours in memory lie across `k`, and not along it.
    pub transposed: [bool; 2],
    pub negated: bool,
    pub saturates: bool,
}

impl WarpgroupShape {
    pub const fn k(self) -> u32 {
        256 / self.a.bits()
    }

    /// How many operands `a` is.
    pub const fn a_operands(self) -> usize {
        if self.a_in_registers { 4 } else { 1 }
    }

    /// How many registers of each lane hold sums.
    pub const fn sums(self) -> usize {
        self.n as usize * self.accumulator.bytes() as usize / 8
    }

    /// Whether PTX has this product.
    pub fn exists(self) -> bool {
        let step = if self.a.is_float() || self.n <= 32 { 8 } else { 16 };
        let has_width = (8..=256).contains(&self.n) && self.n.is_multiple_of(step);
        let has_types = self.a.pairs_with(self.b, self.accumulator) && self.a.bits() != 4;
        let has_layouts = match self.a.bits() {
            16 => !(self.a_in_registers && self.transposed[0]),
            _ => self.transposed == [false; 2],
        };
        let may_saturate = matches!(self.a, Factor::S8 | Factor::U8);
        let has_options = (self.a.is_float() || !self.negated) && (may_saturate || !self.saturates);
        has_width && has_types && has_layouts && has_options
    }
}

impl WarpgroupOp {
    pub(crate) fn accepts(self, args: &[Type], results: &[Type]) -> bool {
        let Self::Multiply(shape) = self else { return args.is_empty() && results.is_empty() };
        let a: &[Type] = if shape.a_in_registers { &[Type::I32; 4] } else { &[Type::I64] };
        let sums = vec![sum_register(shape.accumulator); shape.sums()];
        shape.exists() && results == sums && args == [a, &[Type::I64, Type::BOOL], &sums].concat()
    }
}
