//! `wgmma` and `setmaxnreg`, which the four warps of a warpgroup run together.

use super::Translator;
use super::mma::{SUMS, Size};
use crate::syntax::Operand;
use crate::{Result, unsupported};
use warpsmith_ir::{Factor, Op, Type, WarpOp, WarpgroupOp, WarpgroupShape, sum_register};

/// The registers that the blocks on one multiprocessor share.
const REGISTER_FILE: u32 = 64 << 10;
/// Threads get registers in eights, and at most 255.
const MAX_INITIAL_REGISTERS: u32 = 248;

impl Translator<'_, '_> {
    pub(super) fn warpgroup(&mut self) -> Result<()> {
        self.require_flags(&["sync", "aligned"])?;
        let actions = ["mma_async", "fence", "commit_group", "wait_group"];
        let op = match self.choice(&actions.map(|name| (name, name)))? {
            "mma_async" => return self.start_product(),
            "fence" => self.exactly::<0>().map(|_| WarpgroupOp::Fence)?,
            "commit_group" => self.exactly::<0>().map(|_| WarpgroupOp::Commit)?,
            _ => {
                let [pending] = self.exactly()?;
                // To leave fewer groups in flight is only to wait for longer.
                let pending = u8::try_from(self.constant(pending)?).unwrap_or(u8::MAX);
                WarpgroupOp::Wait { pending }
            }
        };
        self.b.emit(Op::Warp(WarpOp::Warpgroup(op)), &[], &[]);
        Ok(())
    }

    pub(super) fn set_register_count(&mut self) -> Result<()> {
        self.require_flags(&["sync", "aligned", "u32"])?;
        let raises = self.choice(&[("inc", true), ("dec", false)])?;
        let [count] = self.exactly()?;
        let count = self.constant(count)?;
        if !(24..=256).contains(&count) || !count.is_multiple_of(8) {
            return Err(self.malformed("needs a multiple of 8 from 24 to 256"));
        }
        // Like ptxas, we ignore the hint where nothing says how many registers a thread begins with.
        if let Some(initial) = self.initial_registers() {
            let op = WarpgroupOp::SetRegisters { initial, count: count as u16, raises };
            self.b.emit(Op::Warp(WarpOp::Warpgroup(op)), &[], &[]);
        }
        Ok(())
    }

    fn initial_registers(&self) -> Option<u16> {
        let entry = &self.tree.functions[self.tree.function(&self.unit.kernel.name)?];
        let share = |threads: u32| {
            let threads = threads.next_multiple_of(128);
            REGISTER_FILE / threads / entry.min_blocks.unwrap_or(1).max(1) / 8 * 8
        };
        let fitting = entry.max_threads.map(|threads| share(threads).min(MAX_INITIAL_REGISTERS));
        let initial = entry.max_registers.or(fitting)?;
        (24..=256).contains(&initial).then_some(initial as u16)
    }

    /// The bits of an operand that must be a constant `i32`.
    pub(super) fn constant(&mut self, operand: &Operand) -> Result<u64> {
        let value = self.read(operand, Type::I32)?;
        self.immediate(value)
    }

    /// Whether a constant operand is the second of its two choices.
    fn is_second(&mut self, operand: &Operand, choices: [i32; 2]) -> Result<bool> {
        let found = self.constant(operand)? as i32;
        if !choices.contains(&found) {
            let [first, second] = choices;
            return Err(self.malformed(&format!("has {found} where it needs {first} or {second}")));
        }
        Ok(found == choices[1])
    }

    fn start_product(&mut self) -> Result<()> {
        if self.modifiers.flag("sp") {
            return Err(unsupported(format!("the sparse `{}` is not supported", self.opcode)));
        }
        let [sums, a, b, adds, options @ ..] = self.operands else {
            return Err(self.miscounted(4));
        };
        let shape = self.product_shape(matches!(a, Operand::Vector(_)), options)?;
        let mut args = match shape.a_in_registers {
            true => self.read_each(self.elements(a, 4)?, Type::I32)?,
            false => vec![self.read(a, Type::I64)?],
        };
        args.push(self.read(b, Type::I64)?);
        args.push(self.read(adds, Type::BOOL)?);
        let (sums, ty) = (self.elements(sums, shape.sums())?, sum_register(shape.accumulator));
        args.extend(self.read_each(sums, ty)?);
        let op = Op::Warp(WarpOp::Warpgroup(WarpgroupOp::Multiply(shape)));
        let results = self.b.results_of(op, &args, &vec![ty; sums.len()]);
        self.write_each(sums, &results)
    }

    /// Takes the modifiers, and reads the constants that end the instruction.
    fn product_shape(
        &mut self,
        a_in_registers: bool,
        options: &[Operand],
    ) -> Result<WarpgroupShape> {
        let Size { m, n, k } = self.size()?;
        let accumulator = self.one_needed(SUMS, "the type of its sums")?;
        let (a, b) = (self.factor()?, self.factor()?);
        if a == Factor::B1 {
            self.require_flags(&["and", "popc"])?;
        }
        let scales = if a.is_float() { 2 } else { 0 };
        let layouts = if a.bits() == 16 { 2 - usize::from(a_in_registers) } else { 0 };
        if options.len() != scales + layouts {
            return Err(self.miscounted(4 + scales + layouts));
        }
        let (mut negated, mut transposed) = (false, [false; 2]);
        for scale in &options[..scales] {
            negated ^= self.is_second(scale, [1, -1])?;
        }
        for (is_transposed, layout) in transposed[2 - layouts..].iter_mut().zip(&options[scales..])
        {
            *is_transposed = self.is_second(layout, [0, 1])?;
        }
        let saturates = self.modifiers.flag("satfinite");
        let shape =
            WarpgroupShape { n, a, b, accumulator, a_in_registers, transposed, negated, saturates };
        if m != 64 || u32::from(k) != shape.k() || !shape.exists() {
            return Err(self.no_such_product());
        }
        Ok(shape)
    }
}
