//! `mma.sync` and `mma.sp`, and the modifiers that all products share.

use super::Translator;
use super::arithmetic::ROUNDINGS;
use crate::Result;
use warpsmith_ir::{Alu, Diagnostic, Factor, Type, Value, Values, sum_register};
use warpsmith_lower::fragments::{Product, expand_sparse};
use warpsmith_lower::import::{Rounding, rounded_fma};

pub const SUMS: &[(&str, Type)] = &[("f16", Type::F16), ("f32", Type::F32), ("s32", Type::I32)];
pub const LAYOUTS: &[(&str, bool)] = &[("row", true), ("col", false)];

/// `m×k` by `k×n`, as in `.m16n8k16`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

impl Size {
    fn named(name: &str) -> Option<Self> {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(Self { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    }
}

pub fn factor_named(name: &str) -> Option<Factor> {
    Factor::ALL.into_iter().find(|factor| factor.name() == name)
}

/// How many tiles of 16 bytes the lanes hold of `a` along `k`, if `mma` has this product.
fn depth_of(size: Size, product: Product, is_sparse: bool) -> Option<usize> {
    let is_minifloat = matches!(product.a, Factor::E4M3 | Factor::E5M2);
    let row_bits = u32::from(size.k) * product.a.bits();
    let depth = match (size.m, row_bits, is_sparse) {
        (8, 128, false) if !product.a.is_float() => 1,
        (16, 128, false) => 1,
        (16, 256, false) => 2,
        (_, _, true) if product.a == Factor::B1 || is_minifloat && product.d == Type::F16 => {
            return None;
        }
        (16, 256, true) if !is_minifloat => 1,
        (16, 512, true) => 2,
        _ => return None,
    };
    (size.n == 8 && product.c == product.d).then_some(depth)
}

impl Translator<'_, '_> {
    pub(super) fn no_such_product(&self) -> Diagnostic {
        self.malformed("has a shape, layouts and types that do not go together")
    }

    pub(super) fn size(&mut self) -> Result<Size> {
        self.modifiers.take(Size::named).ok_or_else(|| self.malformed("needs a shape"))
    }

    pub(super) fn factor(&mut self) -> Result<Factor> {
        let factor = self.modifiers.take(factor_named);
        factor.ok_or_else(|| self.malformed("needs the types of its factors"))
    }

    /// Takes the types of `d`, `a`, `b` and `c`, and the modifiers of their arithmetic. `wmma` does not
    /// name its factors where they are `implied`.
    pub(super) fn matrix_product(&mut self, implied: Option<Factor>) -> Result<Product> {
        let d = self.one_needed(SUMS, "the type of its result")?;
        let (a, b) = match implied {
            Some(factor) => (factor, factor),
            None => (self.factor()?, self.factor()?),
        };
        let c = self.one_needed(SUMS, "the type of its addend")?;
        let mut counts_differences = false;
        if a == Factor::B1 {
            self.require_flags(&["popc"])?;
            counts_differences =
                self.one_needed(&[("xor", true), ("and", false)], "`.xor` or `.and`")?;
        }
        let saturates = self.modifiers.flag("satfinite");
        let may_saturate = !a.is_float() && a != Factor::B1;
        if !a.pairs_with(b, c) || !a.pairs_with(b, d) || saturates && !may_saturate {
            return Err(self.no_such_product());
        }
        Ok(Product { a, b, c, d, saturates, counts_differences })
    }

    pub(super) fn multiply_matrices(&mut self) -> Result<()> {
        let is_sparse = self.modifiers.one_of(&["sp", "sp::ordered_metadata"]).is_some();
        self.require_flags(&["sync", "aligned"])?;
        let size = self.size()?;
        let by_rows = self.layouts()?;
        if self.opcode.contains(".f64") {
            let exists = matches!((size.m, size.n, size.k), (8, 8, 4) | (16, 8, 4 | 8 | 16));
            if !exists || is_sparse || by_rows != [true, false] {
                return Err(self.no_such_product());
            }
            return self.multiply_doubles(size);
        }
        let product = self.matrix_product(None)?;
        if (size, product.a, is_sparse) == (Size { m: 8, n: 8, k: 4 }, Factor::F16, false) {
            return self.multiply_in_quads(product, by_rows);
        }
        let depth = depth_of(size, product, is_sparse).filter(|_| by_rows == [true, false]);
        let depth = depth.ok_or_else(|| self.no_such_product())?;
        if is_sparse {
            return self.multiply_sparse(product, depth);
        }
        let [to, a, b, c] = self.exactly()?;
        let sides = usize::from(size.m / 8);
        let a = self.read_each(self.elements(a, sides * depth)?, Type::I32)?;
        let b = self.read_each(self.elements(b, depth)?, Type::I32)?;
        let c = self.elements(c, sides * product.c.bytes() as usize / 2)?;
        let c = self.read_each(c, sum_register(product.c))?;
        let sums = self.multiply_fragments(product, sides, &a, &b, &c);
        self.write_each(self.elements(to, sums.len())?, &sums)
    }

    /// Whether `a` and `b` are by rows.
    pub(super) fn layouts(&mut self) -> Result<[bool; 2]> {
        Ok([self.one_needed(LAYOUTS, "two layouts")?, self.one_needed(LAYOUTS, "two layouts")?])
    }

    /// A product of 8 columns, and of 8 rows for each of its `sides`.
    pub(super) fn multiply_fragments(
        &mut self,
        product: Product,
        sides: usize,
        a: &[Value],
        b: &[Value],
        c: &[Value],
    ) -> Values {
        if sides == 2 {
            let left = product.left(&mut self.b, a);
            return product.multiply(&mut self.b, &left, b, c);
        }
        // Eight rows, which only integers have, are the top half of sixteen.
        let zero = self.b.i32(0);
        let mut sums =
            self.multiply_fragments(product, 2, &[a[0], zero], b, &[c[0], c[1], zero, zero]);
        sums.truncate(2);
        sums
    }

    fn multiply_sparse(&mut self, product: Product, depth: usize) -> Result<()> {
        let [to, a, b, c, metadata, selector] = self.exactly()?;
        let a = self.read_each(self.elements(a, 2 * depth)?, Type::I32)?;
        let b = self.read_each(self.elements(b, 2 * depth)?, Type::I32)?;
        let c = self.elements(c, product.c.bytes() as usize)?;
        let c = self.read_each(c, sum_register(product.c))?;
        let (metadata, selector) = (self.read(metadata, Type::I32)?, self.constant(selector)?);
        let describers = if product.a.bits() <= 8 { 2 * depth } else { depth };
        if selector >= 4 / describers as u64 {
            return Err(self.malformed(&format!("cannot take the selector {selector}")));
        }
        let a = expand_sparse(&mut self.b, product.a, &a, metadata, selector);
        let sums = self.multiply_fragments(product, 2, &a, &b, &c);
        self.write_each(self.elements(to, sums.len())?, &sums)
    }

    /// A register holds 8 rows of `a` or columns of `b`, by 4 along `k`: lane `4r + k` has one element.
    pub(super) fn multiply_doubles(&mut self, size: Size) -> Result<()> {
        self.require_flags(&["f64"; 4])?;
        let rounding = self.modifiers.pick(ROUNDINGS).unwrap_or(Rounding::Nearest);
        let [to, a, b, c] = self.exactly()?;
        let (sides, depth) = (usize::from(size.m / 8), usize::from(size.k / 4));
        let a = self.read_each(self.elements(a, sides * depth)?, Type::F64)?;
        let b = self.read_each(self.elements(b, depth)?, Type::F64)?;
        let mut sums = self.read_each(self.elements(c, 2 * sides)?, Type::F64)?;
        let [row, pair] = self.fragment_position();
        let (row_start, column_start) =
            (self.b.alu_with(Alu::Shl, row, 2), self.b.alu_with(Alu::Shl, pair, 3));
        for k in 0..usize::from(size.k) {
            let mut fetch = |tile, start, step: usize| {
                let holder = self.b.alu_with(Alu::Add, start, (step + k % 4) as u64);
                self.b.read_lane(tile, holder)
            };
            let columns = [0, 4].map(|step| fetch(b[k / 4], column_start, step));
            let tiles = &a[k / 4 * sides..][..sides];
            let rows: Vec<_> = tiles.iter().map(|&tile| fetch(tile, row_start, 0)).collect();
            for (index, sum) in sums.iter_mut().enumerate() {
                let operands = [rows[index / 2], columns[index % 2], *sum];
                *sum = rounded_fma(&mut self.b, rounding, operands);
            }
        }
        self.write_each(self.elements(to, sums.len())?, &sums)
    }
}
