//! `wmma`. The ISA leaves the layout of its fragments open, so ours are those of the `mma` products
//! that cover the result. `.m8n32k16` is `.m32n8k16` transposed, with its factors exchanged.

use super::Translator;
use super::mma::{LAYOUTS, SUMS, Size, factor_named};
use crate::Result;
use crate::syntax::{Operand, StateSpace};
use warpsmith_ir::{Access, Alu, Factor, Op, Type, Value, WarpOp, sum_register};
use warpsmith_lower::fragments::Product;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matrix {
    Left,
    Right,
    Sum,
}

/// One of a product's matrices, after any exchange. Its lines are rows, or for the right factor columns.
struct Fragment {
    matrix: Matrix,
    size: Size,
    /// The bits of an element.
    bits: u32,
}

/// The shape with its longer side as the rows, and whether that took an exchange.
fn upright(size: Size) -> (Size, bool) {
    (Size { m: size.m.max(size.n), n: size.m.min(size.n), k: size.k }, size.m < size.n)
}

/// Whether `wmma` has this shape for factors with so many bits.
fn has_shape(Size { m, n, k }: Size, bits: u32) -> bool {
    match bits {
        8 | 16 => matches!((m, n, k), (16, 16, 16) | (32, 8, 16)),
        32 => (m, n, k) == (16, 16, 8),
        64 => (m, n, k) == (8, 8, 4),
        _ => (m, n) == (8, 8) && u32::from(k) * bits == 128,
    }
}

impl Fragment {
    /// How many lines it has, and how long each is.
    fn extent(&self) -> [u32; 2] {
        let Size { m, n, k } = self.size;
        let extent = match self.matrix {
            Matrix::Left => [m, k],
            Matrix::Right => [n, k],
            Matrix::Sum => [m, n],
        };
        extent.map(u32::from)
    }

    fn register(&self) -> Type {
        if self.bits == 64 { Type::I64 } else { Type::I32 }
    }

    /// What one access moves: an element, or a word of those smaller than a byte.
    fn piece(&self) -> Type {
        Type::int(self.bits).filter(|_| self.bits >= 8).unwrap_or(Type::I32)
    }

    /// How many elements a lane holds side by side.
    fn run(&self) -> u32 {
        if self.matrix == Matrix::Sum { 2 } else { self.register().bits() / self.bits }
    }

    /// How many registers hold different elements.
    fn registers(&self) -> usize {
        let [lines, length] = self.extent();
        (lines * length * self.bits / 32 / self.register().bits()) as usize
    }

    /// The line of each piece that lane 0 holds, and its place along that, in the order of the registers.
    fn pieces(&self) -> Vec<[u32; 2]> {
        let ([lines, length], run) = (self.extent(), self.run());
        let height = if self.matrix == Matrix::Right { 8 } else { lines.min(16) };
        let per_piece = (self.piece().bits() / self.bits) as usize;
        let mut pieces = Vec::new();
        for top in (0..lines).step_by(height as usize) {
            for along in (0..length).step_by(4 * run as usize) {
                for line in (top..top + height).step_by(8) {
                    pieces.extend((along..along + run).step_by(per_piece).map(|at| [line, at]));
                }
            }
        }
        pieces
    }
}

/// A fragment's matrix in memory.
struct Stored {
    fragment: Fragment,
    /// Whether the elements of a line are neighbours.
    by_lines: bool,
    /// How many registers the instruction names. A factor of halves has eight, and repeats itself.
    operands: usize,
}

impl<'a> Translator<'_, 'a> {
    pub(super) fn warp_matrix(&mut self) -> Result<()> {
        // Before ISA 6.3 there was no `.aligned`.
        self.modifiers.ignore(|word| matches!(word, "sync" | "aligned"));
        let (size, is_exchanged) = upright(self.size()?);
        let action = self.choice(&["load", "store", "mma"].map(|name| (name, name)))?;
        if action == "mma" {
            return self.multiply_tiles(size, is_exchanged);
        }
        let [a, b] = match is_exchanged {
            true => [Matrix::Right, Matrix::Left],
            false => [Matrix::Left, Matrix::Right],
        };
        let matrix = match action {
            "load" => self.choice(&[("a", a), ("b", b), ("c", Matrix::Sum)]),
            _ => self.choice(&[("d", Matrix::Sum)]),
        }?;
        let by_rows = self.one_needed(LAYOUTS, "a layout")?;
        let by_lines = by_rows ^ is_exchanged ^ (matrix == Matrix::Right);
        let stored =
            self.stored_matrix(matrix, size, by_lines).ok_or_else(|| self.no_such_product())?;
        // A whole warp moves the matrix, so any of its lanes may use it before and afterwards.
        self.b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        if action == "load" { self.load_tile(&stored) } else { self.store_tile(&stored) }?;
        self.b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        Ok(())
    }

    /// Takes the type, if the shape has such a matrix.
    fn stored_matrix(&mut self, matrix: Matrix, size: Size, by_lines: bool) -> Option<Stored> {
        let mut repeats = false;
        let (bits, factor_bits): (u32, &[u32]) = if self.modifiers.flag("f64") {
            (64, &[64])
        } else if matrix == Matrix::Sum {
            match self.modifiers.pick(SUMS)? {
                Type::F16 => (16, &[16]),
                Type::F32 => (32, &[16, 32]),
                _ => (32, &[8, 4, 1]),
            }
        } else {
            let factor = self.modifiers.take(factor_named).filter(|&it| is_for_wmma(it))?;
            repeats = factor == Factor::F16;
            (factor.bits(), &[factor.bits()])
        };
        let exists =
            factor_bits.iter().any(|&bits| has_shape(size, bits)) && (by_lines || bits >= 8);
        let fragment = exists.then_some(Fragment { matrix, size, bits })?;
        Some(Stored {
            operands: if repeats { 8 } else { fragment.registers() },
            fragment,
            by_lines,
        })
    }

    /// The address of each of this lane's pieces.
    fn tile_addresses(&mut self, stored: &Stored, start: Value) -> Result<Vec<Value>> {
        let Stored { fragment, by_lines, .. } = stored;
        let stride = match self.operands {
            [_, _] => self.b.i32(fragment.extent()[usize::from(*by_lines)]),
            [_, _, stride] => self.read(stride, Type::I32)?,
            _ => return Err(self.miscounted(3)),
        };
        let [group, place] = self.fragment_position();
        let b = &mut self.b;
        let first = b.alu_with(Alu::Mul, place, fragment.run().into());
        let address = |[line, along]: [u32; 2]| {
            let line = b.alu_with(Alu::Add, group, line.into());
            let along = b.alu_with(Alu::Add, first, along.into());
            let (outer, inner) = if *by_lines { (line, along) } else { (along, line) };
            let [outer, inner, stride] =
                [outer, inner, stride].map(|n| b.resize(n, b.ty(start), false));
            let skipped = b.mul(outer, stride);
            let elements = b.add(skipped, inner);
            let bytes = match fragment.bits {
                ..8 => b.alu_with(Alu::ShrU, elements, (8 / fragment.bits).ilog2().into()),
                bits => b.alu_with(Alu::Mul, elements, (bits / 8).into()),
            };
            b.add(start, bytes)
        };
        Ok(fragment.pieces().into_iter().map(address).collect())
    }

    fn load_tile(&mut self, stored: &Stored) -> Result<()> {
        let [registers, address, ..] = self.operands else { return Err(self.miscounted(3)) };
        let space = self.modifiers.take(StateSpace::named);
        let (space, start) = self.place(address, space)?;
        let (piece, register) = (stored.fragment.piece(), stored.fragment.register());
        let access = Access::new(space, piece.bytes());
        let addresses = self.tile_addresses(stored, start)?;
        let pieces: Vec<_> = addresses.iter().map(|&at| self.b.load(piece, access, at)).collect();
        let words = pieces.chunks((register.bits() / piece.bits()) as usize);
        let words: Vec<_> = words.map(|parts| self.b.pack(parts, register)).collect();
        let repeated = words.repeat(stored.operands / words.len());
        self.write_each(self.elements(registers, stored.operands)?, &repeated)
    }

    fn store_tile(&mut self, stored: &Stored) -> Result<()> {
        let [address, registers, ..] = self.operands else { return Err(self.miscounted(3)) };
        let space = self.modifiers.take(StateSpace::named);
        let (space, start) = self.writable_place(address, space)?;
        let (piece, register) = (stored.fragment.piece(), stored.fragment.register());
        let words = self.read_each(self.elements(registers, stored.operands)?, register)?;
        for (index, at) in (0..).zip(self.tile_addresses(stored, start)?) {
            let bit = index * piece.bits();
            let word = words[(bit / register.bits()) as usize];
            let element = self.b.extract(word, bit % register.bits(), piece);
            self.b.store(Access::new(space, piece.bytes()), at, element);
        }
        Ok(())
    }

    fn multiply_tiles(&mut self, size: Size, is_exchanged: bool) -> Result<()> {
        // Loading has dealt with the layouts.
        let by_rows = self.layouts()?;
        if self.opcode.contains(".f64") && has_shape(size, 64) {
            return self.multiply_doubles(size);
        }
        let names_factors =
            self.opcode.split('.').filter_map(factor_named).any(|it| it != Factor::F16);
        let product = self.matrix_product((!names_factors).then_some(Factor::F16))?;
        let bits = product.a.bits();
        let has_layouts = bits >= 8 || by_rows == [true, false];
        if !has_shape(size, bits)
            || !is_for_wmma(product.a)
            || product.a != product.b
            || !has_layouts
        {
            return Err(self.no_such_product());
        }
        let [to, a, b, c] = self.exactly()?;
        let (a, b) = if is_exchanged { (b, a) } else { (a, b) };
        let left = self.read_factor(a, product, Fragment { matrix: Matrix::Left, size, bits })?;
        let right = self.read_factor(b, product, Fragment { matrix: Matrix::Right, size, bits })?;
        let addends = Fragment { matrix: Matrix::Sum, size, bits: product.c.bits() }.registers();
        let addends = self.read_each(self.elements(c, addends)?, sum_register(product.c))?;

        let (down, across) = (usize::from(size.m.div_ceil(16)), usize::from(size.n / 8));
        let sides = usize::from(size.m.min(16) / 8);
        let mut sums = Vec::new();
        for (index, addends) in addends.chunks(addends.len() / (down * across)).enumerate() {
            let left = share(&left, index / across, down);
            let right = share(&right, index % across, across);
            sums.extend(self.multiply_fragments(product, sides, left, right, addends));
        }
        self.write_each(self.elements(to, sums.len())?, &sums)
    }

    fn read_factor(
        &mut self,
        operand: &'a Operand,
        product: Product,
        fragment: Fragment,
    ) -> Result<Vec<Value>> {
        let given = if product.a == Factor::F16 { 8 } else { fragment.registers() };
        self.read_each(&self.elements(operand, given)?[..fragment.registers()], Type::I32)
    }
}

fn is_for_wmma(factor: Factor) -> bool {
    !matches!(factor, Factor::E4M3 | Factor::E5M2)
}

/// One of `count` equal parts.
fn share(registers: &[Value], index: usize, count: usize) -> &[Value] {
    let length = registers.len() / count;
    &registers[index * length..][..length]
}
