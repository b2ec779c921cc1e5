//! `wmma`, for 16×16 results. The ISA leaves the layout of its fragments open, so ours are those of
//! two `mma` products side by side.

use super::Translator;
use crate::syntax::StateSpace;
use crate::{Result, unsupported};
use warpsmith_ir::{Access, Alu, Diagnostic, MmaShape, Op, Space, Type, Value, WarpOp};

const ELEMENTS: &[(&str, (Type, bool))] = &[
    ("f16", (Type::F16, false)),
    ("bf16", (Type::BF16, false)),
    ("tf32", (Type::F32, false)),
    ("f32", (Type::F32, false)),
    ("s8", (Type::I8, true)),
    ("u8", (Type::I8, false)),
    ("s32", (Type::I32, true)),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Matrix {
    Left,
    Right,
    Sum,
}

/// One of a product's matrices, in memory.
struct Tile {
    matrix: Matrix,
    element: Type,
    depth: u32,
    by_rows: bool,
}

impl Tile {
    fn per_register(&self) -> u32 {
        4 / self.element.bytes()
    }

    /// How many registers hold different elements.
    fn registers(&self) -> usize {
        let elements = if self.matrix == Matrix::Sum { 8 } else { self.depth / 2 };
        (elements / self.per_register()) as usize
    }

    /// How many the instruction has. An f16 factor has each element twice.
    fn operands(&self) -> usize {
        self.registers() << usize::from(self.element == Type::F16 && self.matrix != Matrix::Sum)
    }

    /// The row and column of lane 0's element with this index, and how many elements a lane holds
    /// side by side. For the right factor, it is the column and row.
    fn position(&self, index: u32) -> ([u32; 2], u32) {
        let run = if self.matrix == Matrix::Sum { 2 } else { self.per_register() };
        let (piece, within) = (index / run, index % run);
        let pieces_deep = self.depth / (4 * run);
        let (half, step) = match self.matrix {
            Matrix::Right => (piece / pieces_deep, piece % pieces_deep),
            _ => (piece % 2, piece / 2),
        };
        ([8 * half, 4 * run * step + within], run)
    }
}

impl Translator<'_, '_> {
    fn refuse_fragments(&self) -> Diagnostic {
        unsupported(format!("`{}` is not supported", self.opcode))
            .help("`wmma` is supported in the shapes `.m16n16k16` and `.m16n16k8`")
    }

    pub(super) fn warp_matrix(&mut self) -> Result<()> {
        self.modifiers.ignore(|word| matches!(word, "sync" | "aligned"));
        let depth = self.modifiers.pick(&[("m16n16k16", 16), ("m16n16k8", 8)]);
        let depth = depth.ok_or_else(|| self.refuse_fragments())?;
        let action = self.choice(&["load", "store", "mma"].map(|name| (name, name)))?;
        if action == "mma" {
            return self.multiply_tiles(depth);
        }
        let matrix = match action {
            "load" => self.choice(&[("a", Matrix::Left), ("b", Matrix::Right), ("c", Matrix::Sum)]),
            _ => self.choice(&[("d", Matrix::Sum)]),
        }?;
        let (by_rows, (element, _)) =
            (self.choice(&[("row", true), ("col", false)])?, self.choice(ELEMENTS)?);
        let suits = if matrix == Matrix::Sum {
            element.bits() > 8
        } else {
            (element.bits() == 32) == (depth == 8)
        };
        if !suits {
            return Err(self.refuse_fragments());
        }
        let tile = Tile { matrix, element, depth, by_rows };
        // A whole warp moves the matrix, so any of its lanes may use it before and afterwards.
        self.b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        if action == "load" { self.load_tile(&tile) } else { self.store_tile(&tile) }?;
        self.b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        Ok(())
    }

    /// The address of each of this lane's elements.
    fn tile_addresses(&mut self, tile: &Tile, start: Value) -> Result<Vec<Value>> {
        let along_lines = tile.by_rows != (tile.matrix == Matrix::Right);
        let usual = if along_lines && tile.matrix != Matrix::Sum { tile.depth } else { 16 };
        let stride = match self.operands {
            [_, _] => self.b.i32(usual),
            [_, _, stride] => self.read(stride, Type::I32)?,
            _ => return Err(self.miscounted(3)),
        };
        let [group, place] = self.fragment_position();
        let address = |index| {
            let b = &mut self.b;
            let ([line, along], run) = tile.position(index);
            let first = b.alu_with(Alu::Mul, place, run.into());
            let (line, along) = (
                b.alu_with(Alu::Add, group, line.into()),
                b.alu_with(Alu::Add, first, along.into()),
            );
            let (outer, inner) = if along_lines { (line, along) } else { (along, line) };
            let [outer, inner, stride] =
                [outer, inner, stride].map(|n| b.resize(n, b.ty(start), false));
            let skipped = b.alu(Alu::Mul, &[outer, stride]);
            let elements = b.alu(Alu::Add, &[skipped, inner]);
            let bytes = b.alu_with(Alu::Mul, elements, tile.element.bytes().into());
            b.alu(Alu::Add, &[start, bytes])
        };
        Ok((0..tile.registers() as u32 * tile.per_register()).map(address).collect())
    }

    fn tile_access(tile: &Tile, space: Space) -> Access {
        Access::new(space, tile.element.bytes())
    }

    fn load_tile(&mut self, tile: &Tile) -> Result<()> {
        let [registers, address, ..] = self.operands else { return Err(self.miscounted(3)) };
        let space = self.modifiers.take(StateSpace::named);
        let (space, start) = self.place(address, space)?;
        let access = Self::tile_access(tile, space);
        let addresses = self.tile_addresses(tile, start)?;
        let elements: Vec<_> =
            addresses.iter().map(|&at| self.b.load(tile.element, access, at)).collect();
        let words = elements.chunks(tile.per_register() as usize);
        let words: Vec<_> = words.map(|parts| self.b.pack(parts, Type::I32)).collect();
        self.write_each(self.elements(registers, tile.operands())?, &words.repeat(2))
    }

    fn store_tile(&mut self, tile: &Tile) -> Result<()> {
        let [address, registers, ..] = self.operands else { return Err(self.miscounted(3)) };
        let space = self.modifiers.take(StateSpace::named);
        let (space, start) = self.writable_place(address, space)?;
        let words = self.read_each(self.elements(registers, tile.operands())?, Type::I32)?;
        for (index, at) in (0..).zip(self.tile_addresses(tile, start)?) {
            let word = words[(index / tile.per_register()) as usize];
            let element = self.b.extract(word, index * tile.element.bits() % 32, tile.element);
            self.b.store(Self::tile_access(tile, space), at, element);
        }
        Ok(())
    }

    fn multiply_tiles(&mut self, depth: u32) -> Result<()> {
        // Loading has dealt with the layouts.
        self.modifiers.ignore(|word| matches!(word, "row" | "col"));
        let types: Vec<_> = std::iter::from_fn(|| self.modifiers.pick(ELEMENTS)).collect();
        let half = (Type::F16, false);
        let (accumulator, left, right) = match *types {
            [(d @ (Type::F16 | Type::F32), _), (c, _)] if d == c && depth == 16 => (d, half, half),
            [(d, _), a, b, (c, _)] if d == c && a.0 == b.0 => match (d, a.0, depth) {
                (Type::F32, Type::BF16, 16)
                | (Type::F32, Type::F32, 8)
                | (Type::I32, Type::I8, 16) => (d, a, b),
                _ => return Err(self.refuse_fragments()),
            },
            _ => return Err(self.refuse_fragments()),
        };
        let shape =
            MmaShape { k: depth as u8, input: left.0, signed: [left.1, right.1], accumulator };
        let [a_count, b_count, c_count] = shape.registers();
        let given =
            Tile { matrix: Matrix::Left, element: shape.input, depth, by_rows: true }.operands();
        let sum = if accumulator == Type::F32 { Type::F32 } else { Type::I32 };
        let [to, a, b, c] = self.exactly()?;
        let a = self.read_each(&self.elements(a, given)?[..a_count], Type::I32)?;
        let b = self.read_each(&self.elements(b, given)?[..2 * b_count], Type::I32)?;
        let c = self.read_each(self.elements(c, 2 * c_count)?, sum)?;
        let mut sums = Vec::new();
        for (b, c) in b.chunks(b_count).zip(c.chunks(c_count)) {
            let product = self.b.emit(
                Op::Warp(WarpOp::Mma(shape)),
                &[&*a, b, c].concat(),
                &[sum; 4][..c_count],
            );
            sums.extend_from_slice(&self.b[product].results);
        }
        self.write_each(self.elements(to, sums.len())?, &sums)
    }
}
