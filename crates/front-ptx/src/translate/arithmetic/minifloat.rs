//! Floats of 8, 6 and 4 bits, which PTX only converts.

use warpsmith_ir::Alu::*;
use warpsmith_ir::{Builder, Type, Value};

#[derive(Clone, Copy)]
pub struct Minifloat {
    pub name: &'static str,
    exponent_bits: u32,
    fraction_bits: u32,
    /// The code of the largest finite value. Those above it are an infinity or NaNs.
    largest: u64,
}

const FORMATS: [Minifloat; 5] = [
    Minifloat { name: "e4m3x2", exponent_bits: 4, fraction_bits: 3, largest: 0x7e },
    Minifloat { name: "e5m2x2", exponent_bits: 5, fraction_bits: 2, largest: 0x7b },
    Minifloat { name: "e2m3x2", exponent_bits: 2, fraction_bits: 3, largest: 0x1f },
    Minifloat { name: "e3m2x2", exponent_bits: 3, fraction_bits: 2, largest: 0x1f },
    Minifloat { name: "e2m1x2", exponent_bits: 2, fraction_bits: 1, largest: 0x07 },
];

impl Minifloat {
    pub fn named(name: &str) -> Option<Self> {
        FORMATS.into_iter().find(|format| format.name == name)
    }

    /// The room that one takes in a packed pair.
    pub fn lane_bits(self) -> u32 {
        (self.size_bits() + 1).next_power_of_two()
    }

    fn size_bits(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// How many of an `f32`'s fraction bits it lacks.
    fn dropped(self) -> u64 {
        (23 - self.fraction_bits).into()
    }

    /// The code nearest to an `f32`, in an `i32`. It saturates, and a NaN sets every bit but the sign.
    pub fn encode(self, b: &mut Builder, value: Value) -> Value {
        let size = b.alu(FAbs, &[value]);
        let bits = b.as_int(size);
        let odd = b.field(bits, self.dropped() as u32, 1, false);
        let rebias = ((127 - self.bias()) as u64) << 23;
        let nudged =
            b.alu_with(Add, bits, ((1u64 << (self.dropped() - 1)) - 1).wrapping_sub(rebias));
        let nudged = b.alu(Add, &[nudged, odd]);
        let normal = b.alu_with(ShrU, nudged, self.dropped());
        let normal = b.alu_with(MinU, normal, self.largest);

        let steps =
            b.alu_with_float(FMul, size, 2f64.powi(self.bias() - 1 + self.fraction_bits as i32));
        let steps = b.alu(RoundToEven, &[steps]);
        let subnormal = b.convert(FloatToUnsigned, steps, Type::I32);
        let is_subnormal = b.alu_with_float(FLt, size, 2f64.powi(1 - self.bias()));
        let code = b.select(is_subnormal, subnormal, normal);

        let negative = b.is_negative(value);
        let negated = b.alu_with(Or, code, 1 << self.size_bits());
        let (code, is_nan) = (b.select(negative, negated, code), b.is_nan(value));
        b.replace_if(is_nan, code, (1 << self.size_bits()) - 1)
    }

    /// The `f32` whose code is in the low bits of an `i32`.
    pub fn decode(self, b: &mut Builder, code: Value) -> Value {
        let size = b.field(code, 0, self.size_bits(), false);
        let placed = b.alu_with(Shl, size, self.dropped());
        let tiny = b.bitcast(placed, Type::F32);
        let finite = b.alu_with_float(FMul, tiny, 2f64.powi(127 - self.bias()));
        let special = b.alu_with(Or, placed, f32::INFINITY.to_bits().into());
        let special = b.bitcast(special, Type::F32);
        let is_finite = b.alu_with(LeU, size, self.largest);
        let size = b.select(is_finite, finite, special);
        let sign = b.alu_with(Shl, code, (31 - self.size_bits()).into());
        let sign = b.bitcast(sign, Type::F32);
        b.alu(CopySign, &[size, sign])
    }
}
