//! `pack` and `unpack`: floats from 0 or -1 to 1, as the fields of one integer, first lowest.

use crate::Result;
use crate::builtins::Call;
use crate::builtins::maths::formula;
use crate::translate::Translator;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Math, Type, Values};
use warpsmith_lower::maths::Number;

#[derive(Clone, Copy)]
struct Field {
    start: u32,
    width: u32,
    signed: bool,
    /// It is stored on sRGB's curve.
    is_curved: bool,
}

/// From the words of a name, such as `snorm2x16`, `unorm4x8.srgb` or `unorm.rgb565`.
fn fields(format: &[&str]) -> Option<Vec<Field>> {
    let (sign, shape) = format.first()?.split_once("norm")?;
    let widths: &[u32] = match (shape, &format[1..]) {
        ("1x8", []) => &[8],
        ("2x8", []) => &[8; 2],
        ("4x8", [] | ["srgb"]) => &[8; 4],
        ("1x16", []) => &[16],
        ("2x16", []) => &[16; 2],
        ("4x16", []) => &[16; 4],
        ("", ["rgb10a2"]) => &[10, 10, 10, 2],
        ("", ["rgb565"]) => &[5, 6, 5],
        _ => return None,
    };
    let field = |at: usize| Field {
        start: widths[..at].iter().sum(),
        width: widths[at],
        signed: sign == "s",
        is_curved: at < 3 && format.ends_with(&["srgb"]),
    };
    Some((0..widths.len()).map(field).collect())
}

impl Field {
    fn least(self) -> f64 {
        if self.signed { -1.0 } else { 0.0 }
    }

    /// The integer that stands for 1.
    fn largest(self) -> f64 {
        f64::from((1 << (self.width - u32::from(self.signed))) - 1)
    }

    fn encode(self, x: Number) -> Number {
        let mut x = x.unless(x.is_nan(), 0.0).clamp(self.least(), 1.0);
        if self.is_curved {
            let curve = x.math_with(Math::Pow, x.literal(1.0 / 2.4)).fma(1.055, -0.055);
            x = curve.unless(x.lt(0.0031308), x * 12.92);
        }
        (x * self.largest()).unary(Alu::RoundToEven).convert(Alu::FloatToSigned, Type::I32)
    }

    fn decode(self, number: Number) -> Number {
        let x = (number / self.largest()).binary(Alu::FMax, self.least());
        if !self.is_curved {
            return x;
        }
        let curve = ((x + 0.055) / 1.055).math_with(Math::Pow, x.literal(2.4));
        curve.only_if(x.gt(0.04045), x / 12.92)
    }
}

impl Translator<'_> {
    pub(super) fn pack(&mut self, call: &Call, format: &[&str]) -> Result<Values> {
        let (values, ty) = (&call.arg(0)?.parts, self.result_scalar(call)?);
        let fields = fields(format).filter(|fields| fields.len() == values.len() && ty.is_int());
        let (mut whole, b) = (self.b.i64(0), &mut self.b);
        for (field, &value) in fields.ok_or_else(|| call.unknown())?.into_iter().zip(values) {
            let number = formula(b, &[value], |args| {
                args[0].ty().is_float().then(|| [field.encode(args[0])])
            });
            let bits = b.field(number.ok_or_else(|| call.unknown())?[0], 0, field.width, false);
            let wide = b.resize(bits, Type::I64, false);
            let placed = b.alu_with(Alu::Shl, wide, field.start.into());
            whole = b.alu(Alu::Or, &[whole, placed]);
        }
        Ok(smallvec![b.resize(whole, ty, false)])
    }

    pub(super) fn unpack(&mut self, call: &Call, format: &[&str]) -> Result<Values> {
        let (whole, ty) = (self.int(call, 0, Type::I64)?, self.result_scalar(call)?);
        let b = &mut self.b;
        let element = |field: Field| {
            let word = b.extract(whole, field.start / 32 * 32, Type::I32);
            let bits = b.field(word, field.start % 32, field.width, field.signed);
            let number = b.convert(Alu::SignedToFloat, bits, Type::F32);
            let [value] = formula(b, &[number], |args| Some([field.decode(args[0])]))?;
            Some(b.convert(Alu::FloatToFloat, value, ty))
        };
        let values = fields(format).and_then(|fields| fields.into_iter().map(element).collect());
        values.ok_or_else(|| call.unknown())
    }
}
