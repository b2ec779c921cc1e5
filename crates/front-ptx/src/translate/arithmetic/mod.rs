//! Instructions that only compute: their results depend on their operands alone.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod minifloat;
mod video;

use super::Translator;
use crate::Result;
use crate::types::PtxType;
use warpsmith_ir::Value;
use warpsmith_lower::import::Rounding;

pub const ROUNDINGS: &[(&str, Rounding)] = &[
    ("rn", Rounding::Nearest),
    ("rz", Rounding::Zero),
    ("rm", Rounding::Down),
    ("rp", Rounding::Up),
];

impl Translator<'_, '_> {
    /// Applies `compute` to the operands, or to each half of them if the type is packed.
    pub(super) fn each_element<const N: usize>(
        &mut self,
        ty: PtxType,
        operands: [Value; N],
        compute: impl Fn(&mut Self, [Value; N]) -> Value,
    ) -> Value {
        if !ty.packed {
            return compute(self, operands);
        }
        let halves = [0, ty.element.bits()].map(|start| {
            let elements = operands.map(|operand| self.b.extract(operand, start, ty.element));
            compute(self, elements)
        });
        self.b.pack(&halves, ty.whole())
    }

    /// A whole instruction whose `N` operands and result have one type.
    fn elementwise<const N: usize>(
        &mut self,
        ty: PtxType,
        compute: impl Fn(&mut Self, [Value; N]) -> Value,
    ) -> Result<()> {
        let operands = self.sources([ty.whole(); N])?;
        let result = self.each_element(ty, operands, compute);
        self.result(result)
    }
}
