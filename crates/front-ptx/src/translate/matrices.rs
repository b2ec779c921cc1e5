//! Matrix fragments: `ldmatrix`, `stmatrix` and `movmatrix`.
//!
//! In a fragment of an 8×8 matrix of 16-bit elements, lane `4r + c` holds columns `2c` and `2c + 1`
//! of row `r`.

use super::Translator;
use crate::Result;
use crate::syntax::StateSpace;
use warpsmith_ir::{Access, Alu, Op, Space, Type, Value, WarpOp};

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
}
