//! `vprintf`, and the strings that the driver's functions take.

use super::Translator;
use crate::Result;
use warpsmith_ir::{Alu, Op, Value};
use warpsmith_lower::import::{Printer, string_in};

/// How far back to look for where a pointer comes from.
const MAX_STEPS: usize = 32;

impl Translator<'_, '_> {
    /// The text that `pointer` is known to point at.
    pub(super) fn string_at(&self, mut pointer: Value) -> Option<String> {
        let mut offset = 0u64;
        for _ in 0..MAX_STEPS {
            let source = self.b.source(pointer)?;
            pointer = match source.op {
                Op::SymbolAddress(symbol) => {
                    return string_in(&self.unit.kernel.symbols[symbol], offset as usize);
                }
                Op::ToGeneric(_) => source.args[0],
                Op::Get(local) => self.registers.only_value(local)?,
                Op::Alu(Alu::Add) => {
                    offset = offset.wrapping_add(self.b.bits(source.args[1])?);
                    source.args[0]
                }
                _ => return None,
            };
        }
        None
    }

    pub(super) fn printf(&mut self, format: Value, args: Value) -> Result<Value> {
        let text = self.string_at(format);
        let (kernel, messages) = (&mut self.unit.kernel, &mut self.unit.messages);
        let mut printer = Printer { b: &mut self.b, kernel, messages, work: 0 };
        let (count, work) = (printer.vprintf(text, format, args)?, printer.work);
        self.spend(work).map(|()| count)
    }
}
