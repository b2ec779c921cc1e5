//! `cvt`.

use super::ROUNDINGS;
use super::Translator;
use super::float::{Finish, canonical_nan};
use super::minifloat::Minifloat;
use crate::Result;
use crate::types::PtxType;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Type, Value};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;
use warpsmith_lower::import::rounded_integer;

const TO_WHOLE: &[(&str, Alu)] =
    &[("rni", RoundToEven), ("rzi", RoundToZero), ("rmi", Floor), ("rpi", Ceil)];

impl Translator<'_, '_> {
    pub fn convert(&mut self) -> Result<()> {
        if self.modifiers.flag("pack") {
            return self.convert_and_pack();
        }
        if self.modifiers.flag("tf32") {
            return self.convert_to_tf32();
        }
        if let Some(format) = self.modifiers.take(Minifloat::named) {
            return self.convert_minifloats(format);
        }
        let (to, from) =
            (self.data_type()?, self.type_that(|ty| !ty.element.is_bool() && !ty.packed)?);
        let converted = match (to.is_float(), from.is_float()) {
            (true, _) => self.convert_to_float(to, from)?,
            _ if to.packed => return Err(self.malformed("cannot give packed integers")),
            (false, true) => self.float_to_integer(to, from.element)?,
            (false, false) => self.resize_integer(to, from)?,
        };
        self.write(&self.operands[0], converted, to.is_signed())
    }

    fn resize_integer(&mut self, to: PtxType, from: PtxType) -> Result<Value> {
        let [mut value] = self.sources([from.element])?;
        if self.modifiers.flag("sat") {
            let largest = |ty: PtxType| ty.element.mask() >> u32::from(ty.is_signed());
            if from.is_signed() && !to.is_signed() {
                value = self.b.alu_with(MaxS, value, 0);
            } else if from.is_signed() && largest(to) < largest(from) {
                value = self.b.alu_with(MaxS, value, !largest(to));
            }
            if largest(to) < largest(from) {
                value = self.b.alu_with(from.by_sign(MinS, MinU), value, largest(to));
            }
        }
        Ok(self.b.resize(value, to.element, from.is_signed()))
    }

    fn float_to_integer(&mut self, to: PtxType, from: Type) -> Result<Value> {
        let rounding = self.choice(TO_WHOLE)?;
        self.modifiers.flag("sat");
        let flushes = self.modifiers.flag("ftz") && from == Type::F32;
        let [value] = self.sources([from])?;
        // A subnormal reaches an integer other than zero only by rounding away from it.
        let value = self.flush_if(flushes && matches!(rounding, Floor | Ceil), value);
        let value = self.b.at_least_single(value);
        let whole = if rounding == RoundToZero { value } else { self.b.alu(rounding, &[value]) };
        let result = self.b.convert(to.by_sign(FloatToSigned, FloatToUnsigned), whole, to.element);
        if from != Type::F64 && to.element != Type::I64 {
            return Ok(result);
        }
        let is_nan = self.b.is_nan(value);
        Ok(self.b.replace_if(is_nan, result, to.element.sign_bit()))
    }

    fn convert_to_float(&mut self, to: PtxType, from: PtxType) -> Result<Value> {
        let finish = self.take_finish(ROUNDINGS);
        let stays_finite = to.element.bits() == 16 && self.modifiers.flag("satfinite");
        let to_whole = from.is_float().then(|| self.modifiers.pick(TO_WHOLE)).flatten();
        let convert = |t: &mut Self, value| {
            let mut result = if from.is_float() {
                let value = t.flush_if(finish.flushes && from.element == Type::F32, value);
                let value = to_whole.map_or(value, |alu| t.b.alu(alu, &[value]));
                rounded_float(&mut t.b, finish.rounding, value, to.element)
            } else {
                rounded_integer(&mut t.b, finish.rounding, value, from.is_signed(), to.element)
            };
            if stays_finite {
                result = t.keep_finite(result, 1);
            }
            let flushes = finish.flushes && to.element == Type::F32 && from.is_float();
            t.finish_float(Finish { flushes, ..finish }, result)
        };
        if !to.packed {
            let [value] = self.sources([from.element])?;
            return Ok(convert(self, value));
        }
        let [high, low] = self.sources([from.element; 2])?;
        let halves = [low, high].map(|value| convert(self, value));
        Ok(self.b.pack(&halves, to.whole()))
    }

    /// Turns an infinity into the float that is `step` below it.
    fn keep_finite(&mut self, value: Value, step: u64) -> Value {
        let b = &mut self.b;
        let size = b.alu(FAbs, &[value]);
        let is_infinite = b.alu_with_float(FEq, size, f64::INFINITY);
        let bits = b.as_int(value);
        let largest = b.alu_with(Sub, bits, step);
        let largest = b.bitcast(largest, b.ty(value));
        b.select(is_infinite, largest, value)
    }

    fn convert_to_tf32(&mut self) -> Result<()> {
        const UNIT: u64 = 1 << 13;
        self.type_that(|ty| ty.whole() == Type::F32)?;
        let (bias, to_even) =
            self.choice(&[("rna", (UNIT / 2, 0)), ("rn", (UNIT / 2 - 1, 1)), ("rz", (0, 0))])?;
        let (finish, stays_finite) = (self.take_finish(&[]), self.modifiers.flag("satfinite"));
        let [value] = self.sources([Type::F32])?;
        let b = &mut self.b;
        let bits = b.as_int(value);
        let last = b.alu_with(ShrU, bits, 13);
        let nudges = [b.alu_with(Add, bits, bias), b.alu_with(And, last, to_even)];
        let nudged = b.alu(Add, &nudges);
        let is_nan = b.is_nan(value);
        let nudged = b.replace_if(is_nan, nudged, canonical_nan(Type::F32));
        let rounded = b.alu_with(And, nudged, !(UNIT - 1));
        let rounded = b.bitcast(rounded, Type::F32);
        let rounded = if stays_finite { self.keep_finite(rounded, UNIT) } else { rounded };
        let result = self.finish_float(finish, rounded);
        self.result(result)
    }

    fn convert_minifloats(&mut self, format: Minifloat) -> Result<()> {
        self.choice(&[("rn", ())])?;
        let finish = self.take_finish(&[("rn", Rounding::Nearest)]);
        let other = self.type_that(|ty| ty.is_float() && ty.whole().bits() == 32)?;
        let (lane, pair) =
            (format.lane_bits(), Type::int(2 * format.lane_bits()).expect("8 or 16 bits"));
        // Only the narrowing forms have `.satfinite`, and they must.
        let result = if self.modifiers.flag("satfinite") {
            let values = if other.packed {
                let [both] = self.sources([Type::I32])?;
                [0, 16].map(|start| self.b.extract(both, start, other.element))
            } else {
                let [high, low] = self.sources([Type::F32; 2])?;
                [low, high]
            };
            let [low, high] = values.map(|value| {
                let value = self.b.at_least_single(value);
                let value = self.finish_float(finish, value);
                format.encode(&mut self.b, value)
            });
            let high = self.b.alu_with(Shl, high, lane.into());
            let both = self.b.alu(Or, &[low, high]);
            self.b.resize(both, pair, false)
        } else if other.packed && self.opcode.ends_with(format.name) {
            let [both] = self.sources([pair])?;
            let both = self.b.resize(both, Type::I32, false);
            let halves = [0, lane].map(|start| {
                let code = self.b.alu_with(ShrU, both, start.into());
                let value = format.decode(&mut self.b, code);
                let value = self.b.convert(FloatToFloat, value, other.element);
                self.finish_float(finish, value)
            });
            self.b.pack(&halves, Type::I32)
        } else {
            return Err(self.malformed("needs `.satfinite`"));
        };
        self.result(result)
    }

    fn convert_and_pack(&mut self) -> Result<()> {
        self.choice(&[("sat", ())])?;
        let to = self
            .choice(&["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"].map(|name| (name, name)))?;
        let (width, signed): (u32, _) =
            (to[1..].parse().expect("it ends in digits"), to.starts_with('s'));
        self.word_type()?;
        let (pair, mut packed) = if width == 16 {
            (self.sources([Type::I32; 2])?, self.b.i32(0))
        } else {
            self.word_type()?;
            let [high, low, rest] = self.sources([Type::I32; 3])?;
            ([high, low], rest)
        };
        for value in pair {
            let clamped = self.b.saturate(value, width, signed);
            let parts = [
                self.b.alu_with(Shl, packed, width.into()),
                self.b.field(clamped, 0, width, false),
            ];
            packed = self.b.alu(Or, &parts);
        }
        self.result(packed)
    }
}
