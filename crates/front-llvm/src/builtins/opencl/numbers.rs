//! Conversions, and the functions of numbers that only OpenCL has or spells its own way.

use super::{Mangled, rounding};
use crate::Result;
use crate::builtins::{Call, maths};
use crate::translate::Translator;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Type, Value, Values};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;
use warpsmith_lower::import::rounded_integer;

impl Translator<'_> {
    /// `name` is such as `uchar4_sat_rte`.
    pub(super) fn opencl_convert(
        &mut self,
        call: &Call,
        name: &str,
        from_signed: bool,
    ) -> Result<Values> {
        let (to, to_signed, mode) =
            (self.result_scalar(call)?, !name.starts_with('u'), rounding(name));
        let from = self.b.ty(*call.arg(0)?.parts.first().ok_or_else(|| call.unknown())?);
        if from.is_float() && !to.is_float() {
            let functions =
                [(Rounding::Nearest, "rint"), (Rounding::Up, "ceil"), (Rounding::Down, "floor")];
            return self.whole_number(
                call,
                functions.iter().find(|it| Some(it.0) == mode).map_or("trunc", |it| it.1),
                to_signed,
            );
        }
        let mode = mode.unwrap_or(Rounding::Nearest);
        self.each(call, 1, |b, args| {
            let mut x = args[0];
            if to.is_float() {
                return Some(if from.is_float() {
                    rounded_float(b, mode, x, to)
                } else {
                    rounded_integer(b, mode, x, from_signed, to)
                });
            }
            if name.contains("_sat") {
                let (largest, own) =
                    (to.mask() >> u32::from(to_signed), from.mask() >> u32::from(from_signed));
                if from_signed {
                    x = b.alu_with(Alu::MaxS, x, if to_signed { !largest.min(own) } else { 0 });
                }
                x = b.alu_with(
                    if from_signed { Alu::MinS } else { Alu::MinU },
                    x,
                    largest.min(own),
                );
            }
            Some(b.resize(x, to, from_signed))
        })
    }

    pub(super) fn opencl_maths(&mut self, call: &Call, name: &str, signed: bool) -> Result<Values> {
        let (first, arity, ty) = (call.arg(0)?, call.args.len(), self.result_scalar(call)?);
        // A test gives 1 for a number, and all ones in each element of a vector.
        let is_vector = self.module.types.lanes(call.result).is_some();
        let comparisons = [
            ("isequal", 1),
            ("isgreater", 2),
            ("isgreaterequal", 3),
            ("isless", 4),
            ("islessequal", 5),
            ("islessgreater", 6),
            ("isordered", 7),
            ("isunordered", 8),
            ("isnotequal", 14),
        ];
        let values = match name {
            "dot" | "cross" | "length" | "distance" | "normalize" => {
                maths::geometric(&mut self.b, name, &call.args).ok_or_else(|| call.unknown())?
            }
            "sincos" | "modf" | "frexp" | "fract" | "lgamma_r" | "remquo" => {
                self.with_second_result(call, name, arity - 1)?
            }
            _ if let Some(&(_, predicate)) = comparisons.iter().find(|it| it.0 == name) => first
                .parts
                .iter()
                .zip(&call.arg(1)?.parts)
                .map(|(&x, &y)| self.compare_floats(predicate, x, y))
                .collect(),
            "any" | "all" => {
                let (alu, mut total) =
                    (if name == "any" { Alu::Or } else { Alu::And }, self.b.bool(name == "all"));
                for &part in &first.parts {
                    let is_set = self.b.is_negative(part);
                    total = self.b.alu(alu, &[total, is_set]);
                }
                smallvec![total]
            }
            "shuffle" | "shuffle2" => self.opencl_shuffle(call)?,
            _ => {
                self.each(call, arity, |b, args| elementwise(b, name, signed, is_vector, ty, args))?
            }
        };
        self.resized(call, &values, is_vector)
    }

    /// `dot` and `dot_acc_sat` of four bytes, as vectors or `4x8packed`.
    pub(super) fn integer_dot(&mut self, call: &Call, mangled: Mangled) -> Result<Values> {
        let signs = match mangled.name.split_once("packed_") {
            Some((_, signs)) => [signs.starts_with('s'), signs.get(1..2) == Some("s")],
            None => [
                mangled.signed,
                call.name.rsplit("Dv4_").next().is_some_and(|it| it.starts_with('c')),
            ],
        };
        let mut total = self.b.i32(0);
        for at in 0..4 {
            let mut factors = [total; 2];
            for (index, signed) in signs.into_iter().enumerate() {
                let byte = match *call.arg(index)?.parts {
                    [word] if self.b.ty(word) == Type::I32 => {
                        self.b.extract(word, 8 * at, Type::I8)
                    }
                    ref bytes => *bytes.get(at as usize).ok_or_else(|| call.unknown())?,
                };
                factors[index] = self.b.resize(byte, Type::I32, signed);
            }
            let product = self.b.alu(Alu::Mul, &factors);
            total = self.b.alu(Alu::Add, &[total, product]);
        }
        if call.args.len() > 2 {
            let terms = [total, call.scalar(2)?];
            let sum = maths::of_integers(&mut self.b, "add_sat", signs.contains(&true), &terms);
            total = sum.ok_or_else(|| call.unknown())?;
        }
        Ok(smallvec![total])
    }

    fn opencl_shuffle(&mut self, call: &Call) -> Result<Values> {
        let (mask, sources) = call.args.split_last().ok_or_else(|| call.unknown())?;
        let all: Values = sources.iter().flat_map(|source| source.parts.iter().copied()).collect();
        if !(1..=32).contains(&all.len()) || mask.parts.len() > 16 {
            return Err(call.unknown());
        }
        let element = |&choice: &Value| {
            let choice =
                self.b.alu_with(Alu::And, choice, all.len().next_power_of_two() as u64 - 1);
            (1..).zip(&all[1..]).fold(all[0], |found, (at, &other)| {
                let is_chosen = self.b.alu_with(Alu::Eq, choice, at);
                self.b.select(is_chosen, other, found)
            })
        };
        Ok(mask.parts.iter().map(element).collect())
    }
}

fn elementwise(
    b: &mut Builder,
    name: &str,
    signed: bool,
    is_vector: bool,
    ty: Type,
    args: &[Value],
) -> Option<Value> {
    Some(match (name, args) {
        ("select", &[x, y, choice]) => {
            let chooses =
                if is_vector { b.is_negative(choice) } else { b.alu_with(Alu::Ne, choice, 0) };
            b.select(chooses, y, x)
        }
        ("bitselect", &[x, y, mask]) => {
            let [x, y, mask] = [x, y, mask].map(|it| b.as_int(it));
            let blend = b.blend(mask, y, x);
            b.bitcast(blend, ty)
        }
        ("upsample", &[high, low]) if ty.bits() == 2 * b.ty(low).bits() => b.pack(&[low, high], ty),
        ("nan", [_]) => b.float(ty, f64::NAN),
        // clang's headers make `FP_ILOGBNAN` the largest `int`.
        ("ilogb", &[x]) => {
            let (exponent, is_nan) = (maths::of_floats(b, name, args)?, b.is_nan(x));
            b.replace_if(is_nan, exponent, i32::MAX as u64)
        }
        ("bitfield_insert", _) => maths::of_integers(b, "insert_bits", false, args)?,
        ("bitfield_extract_signed" | "bitfield_extract_unsigned", _) => {
            maths::of_integers(b, "extract_bits", !name.contains("unsigned"), args)?
        }
        _ => {
            maths::of_floats(b, name, args).or_else(|| maths::of_integers(b, name, signed, args))?
        }
    })
}
