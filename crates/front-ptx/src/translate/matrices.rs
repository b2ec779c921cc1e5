//! Matrix fragments: `ldmatrix`, `stmatrix`, `movmatrix` and `mma.sync`.
//!
//! In a fragment of an 8×8 matrix of 16-bit elements, lane `4r + c` holds columns `2c` and `2c + 1`
//! of row `r`.

use super::Translator;
use crate::syntax::StateSpace;
use crate::{Result, unsupported};
use warpsmith_ir::{Access, Alu, Diagnostic, MmaShape, Op, Space, Type, Value, WarpOp};

impl Translator<'_, '_> {
    /// Takes the modifiers of a move of 8×8 matrices, and gives their number and `.trans`.
    fn matrix_move(&mut self) -> Result<(usize, bool)> {
        self.modifiers.ignore(|word| matches!(word, "sync" | "aligned"));
        self.choice(&[("m8n8", ())])?;
        self.choice(&[("b16", ())])?;
        let count = self.modifiers.pick(&[("x1", 1), ("x2", 2), ("x4", 4)]).unwrap_or(1);
        Ok((count, self.modifiers.flag("trans")))
    }

    pub(super) fn load_matrix(&mut self) -> Result<()> {
        let (count, transposed) = self.matrix_move()?;
        let [registers, row] = self.exactly()?;
        let space = self.modifiers.take(StateSpace::named);
        let row = self.place_in(row, space, Space::Shared)?;
        let op = Op::Warp(WarpOp::LoadMatrix { transposed });
        let load = self.b.emit(op, &[row], &[Type::I32; 4][..count]);
        self.write_each(self.elements(registers, count)?, &self.b[load].results.clone())
    }

    pub(super) fn store_matrix(&mut self) -> Result<()> {
        let (count, transposed) = self.matrix_move()?;
        let [row, registers] = self.exactly()?;
        let space = self.modifiers.take(StateSpace::named);
        let row = self.place_in(row, space, Space::Shared)?;
        let fragments = self.read_each(self.elements(registers, count)?, Type::I32)?;
        let [own_row, pair] = self.fragment_position();
        let offset = self.b.alu_with(Alu::Shl, pair, 2);
        for (index, fragment) in (0..).zip(fragments) {
            let fragment = if transposed { self.transpose(fragment) } else { fragment };
            let holder = self.b.alu_with(Alu::Add, own_row, 8 * index);
            let start = self.b.read_lane(row, holder);
            let address = self.b.alu(Alu::Add, &[start, offset]);
            self.b.store(Access::new(Space::Shared, 4), address, fragment);
        }
        Ok(())
    }

    pub(super) fn move_matrix(&mut self) -> Result<()> {
        let (1, true) = self.matrix_move()? else {
            return Err(self.malformed("transposes one matrix"));
        };
        let [fragment] = self.sources([Type::I32])?;
        let transposed = self.transpose(fragment);
        self.result(transposed)
    }

    /// This lane's row, and which pair of columns it holds.
    pub(super) fn fragment_position(&mut self) -> [Value; 2] {
        let lane = self.b.lane();
        [self.b.alu_with(Alu::ShrU, lane, 2), self.b.alu_with(Alu::And, lane, 3)]
    }

    fn transpose(&mut self, fragment: Value) -> Value {
        let [row, pair] = self.fragment_position();
        let b = &mut self.b;
        let parts = [b.alu_with(Alu::Shl, pair, 3), b.alu_with(Alu::ShrU, row, 1)];
        let first = b.alu(Alu::Or, &parts);
        let odd = b.alu_with(Alu::And, row, 1);
        let shift = b.alu_with(Alu::Shl, odd, 4);
        let elements = [0, 4].map(|step| {
            let holder = b.alu_with(Alu::Add, first, step);
            let both = b.read_lane(fragment, holder);
            let wanted = b.alu(Alu::ShrU, &[both, shift]);
            b.resize(wanted, Type::I16, false)
        });
        b.pack(&elements, Type::I32)
    }

    fn refuse_product(&self) -> Diagnostic {
        unsupported(format!("`{}` is not supported", self.opcode))
            .help("`.row.col` products of f16, bf16, tf32, f64 and 8-bit integers are")
    }

    pub(super) fn multiply_matrices(&mut self) -> Result<()> {
        let words: Vec<_> = std::iter::from_fn(|| self.modifiers.take(Some)).collect();
        let ["sync", "aligned", size, "row", "col", ref types @ ..] = *words else {
            return Err(self.refuse_product());
        };
        let (rows, k) = match size.split_once("n8k") {
            Some(("m8", k)) => (8, k),
            Some(("m16", k)) => (16, k),
            _ => return Err(self.refuse_product()),
        };
        let float = |input, accumulator| (input, [false; 2], accumulator);
        let (input, signed, accumulator) = match (rows, k, types) {
            (
                8,
                "4",
                ["f64", "f64", "f64", "f64"]
                | ["rn", "f64", "f64", "f64", "f64"]
                | ["f64", "f64", "f64", "f64", "rn"],
            ) => {
                return self.multiply_doubles();
            }
            (16, "8" | "16", ["f32", "f16", "f16", "f32"]) => float(Type::F16, Type::F32),
            (16, "8" | "16", ["f16", "f16", "f16", "f16"]) => float(Type::F16, Type::F16),
            (16, "8" | "16", ["f32", "bf16", "bf16", "f32"]) => float(Type::BF16, Type::F32),
            (16, "4" | "8", ["f32", "tf32", "tf32", "f32"]) => float(Type::F32, Type::F32),
            (_, "16", _) | (16, "32", _) => match *types {
                ["s32", a @ ("s8" | "u8"), b @ ("s8" | "u8"), "s32"]
                | ["satfinite", "s32", a @ ("s8" | "u8"), b @ ("s8" | "u8"), "s32"]
                | ["s32", a @ ("s8" | "u8"), b @ ("s8" | "u8"), "s32", "satfinite"] => {
                    (Type::I8, [a == "s8", b == "s8"], Type::I32)
                }
                _ => return Err(self.refuse_product()),
            },
            _ => return Err(self.refuse_product()),
        };
        let k = k.parse().expect("it is one of the numbers above");
        self.multiply_fragments(
            MmaShape { k, input, signed, accumulator },
            rows,
            types.contains(&"satfinite"),
        )
    }

    fn multiply_fragments(&mut self, shape: MmaShape, rows: usize, saturates: bool) -> Result<()> {
        let [to, a, b, c] = self.exactly()?;
        let [a_count, b_count, c_count] = shape.registers();
        let sum = if shape.accumulator == Type::F32 { Type::F32 } else { Type::I32 };
        let mut a = self.read_each(self.elements(a, a_count * rows / 16)?, Type::I32)?;
        let b = self.read_each(self.elements(b, b_count)?, Type::I32)?;
        let c = self.read_each(self.elements(c, c_count * rows / 16)?, sum)?;
        // Eight rows are the top half of sixteen, and a sum that saturates is added afterwards.
        let mut start = if saturates { Vec::new() } else { c.clone() };
        a.resize(a_count, self.b.i32(0));
        start.resize(c_count, self.b.constant(sum, 0));
        let op = Op::Warp(WarpOp::Mma(shape));
        let product = self.b.emit(op, &[a, b, start].concat(), &[sum; 4][..c_count]);
        let mut sums = self.b[product].results.clone();
        if saturates {
            for (sum, &addend) in sums.iter_mut().zip(&c) {
                *sum = self.saturating(Alu::Add, [*sum, addend]);
            }
        }
        self.write_each(self.elements(to, c.len())?, &sums)
    }

    /// `m8n8k4`: lane `4r + k` holds `a[r][k]` and `b[k][r]`.
    fn multiply_doubles(&mut self) -> Result<()> {
        let [to, a, b, c] = self.exactly()?;
        let a = self.read(&self.elements(a, 1)?[0], Type::F64)?;
        let b = self.read(&self.elements(b, 1)?[0], Type::F64)?;
        let mut sums = self.read_each(self.elements(c, 2)?, Type::F64)?;
        let [row, pair] = self.fragment_position();
        let (row_start, column_start) =
            (self.b.alu_with(Alu::Shl, row, 2), self.b.alu_with(Alu::Shl, pair, 3));
        for k in 0..4 {
            let holder = self.b.alu_with(Alu::Add, row_start, k);
            let left = self.b.read_lane(a, holder);
            for (column, sum) in (0..).zip(&mut sums) {
                let holder = self.b.alu_with(Alu::Add, column_start, 4 * column + k);
                let right = self.b.read_lane(b, holder);
                *sum = self.b.alu(Alu::Fma, &[left, right, *sum]);
            }
        }
        self.write_each(self.elements(to, 2)?, &sums)
    }
}
