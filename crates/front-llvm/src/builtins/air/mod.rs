//! `air.*`: Metal's standard library. A name ends in the types of its arguments, with `s` or `u`
//! before a type of integers.

mod matrices;
mod packing;
mod simd;

use super::{Call, Position, maths};
use crate::Result;
use crate::translate::{Translator, function_constant_index};
use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Op, Ordering, Scope, Space, Type, Value, Values, WarpOp};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;
use warpsmith_lower::import::rounded_integer;

#[rustfmt::skip]
const ALWAYS_EXACT: &[&str] = &[
    "fma", "dot", "fabs", "fmin", "fmax", "floor", "ceil", "trunc", "rint", "clamp", "saturate", "mix", "sign",
];

impl Translator<'_> {
    pub(super) fn air(&mut self, call: &Call, name: &str) -> Result<Values> {
        let words: Vec<_> = name.split('.').collect();
        let signed = words.contains(&"s");
        match words[..] {
            ["wg", "barrier"] => Ok(self.effect(Op::Barrier)),
            ["simdgroup", "barrier"] => Ok(self.effect(Op::Warp(WarpOp::Barrier))),
            ["atomic", "fence"] => {
                let scope = if matches!(self.known(call, 2), Some(0 | 1 | 4)) {
                    Scope::Block
                } else {
                    Scope::Device
                };
                Ok(self.fence(Ordering { order: self.memory_order(call, 1), scope }))
            }
            ["atomic", "global" | "local" | "private", operation, ..] => {
                self.air_atomic(call, operation, signed)
            }
            ["convert", to, _, from, _] => {
                let ty = self.result_scalar(call)?;
                // Formats of 8 bits and fewer travel as integers.
                self.each(call, 1, |b, args| {
                    let is_plain =
                        (to == "f") == ty.is_float() && (from == "f") == b.ty(args[0]).is_float();
                    is_plain.then(|| convert(b, args[0], from == "s", ty, to == "s"))
                })
            }
            ["pack", ref format @ .., _] => self.pack(call, format),
            ["unpack", ref format @ .., _] => self.unpack(call, format),
            ["is_uniform", ..] => Ok(smallvec![self.b.bool(true)]),
            ["normalize_function_constant_predicate", ..] => {
                let is_set = self.b.alu_with(Alu::Ne, call.scalar(0)?, 0);
                self.resized(call, &[is_set], false)
            }
            ["is_function_constant_defined", ..] => {
                let (symbol, _) = self.symbol_at(call.scalar(0)?).ok_or_else(|| call.unknown())?;
                let (index, _) = function_constant_index(&self.kernel.symbols[symbol].name)
                    .ok_or_else(|| call.unknown())?;
                Ok(smallvec![self.b.bool(self.constants.contains_key(&index))])
            }
            [kind @ ("any" | "all"), ..] => {
                let (alu, start) =
                    (if kind == "any" { Alu::Or } else { Alu::And }, self.b.bool(kind == "all"));
                Ok(smallvec![
                    call.arg(0)?
                        .parts
                        .iter()
                        .fold(start, |total, &next| self.b.alu(alu, &[total, next]))
                ])
            }
            ["load", "device_coherent" | "system_coherent", ..] => {
                self.load(call.arg(0)?, call.result, COHERENT)
            }
            ["store", "device_coherent" | "system_coherent", ..] => {
                let pointer = usize::from(self.space_of(call.arg(1)?.ty).is_ok());
                self.store(call.arg(pointer)?, call.arg(1 - pointer)?, COHERENT)
                    .map(|()| Values::new())
            }
            [stem, ..] if let Some(name) = stem.strip_prefix("simdgroup_matrix_8x8_") => {
                self.matrix(call, name)
            }
            [stem, ..] if let Some(name) = stem.strip_prefix("simd_") => {
                self.simd(call, name, 32, signed)
            }
            [stem, ..] if let Some(name) = stem.strip_prefix("quad_") => {
                self.simd(call, name, 4, signed)
            }
            [stem, ..] if let Some(position) = Position::of_metal(stem) => {
                if call.args.is_empty() {
                    return self.position_as(position, call.result);
                }
                let (axis, ty) = (self.int(call, 0, Type::I32)?, self.result_scalar(call)?);
                Ok(smallvec![self.position_along(position, axis, ty)])
            }
            _ => {
                let fast = words[0].strip_prefix("fast_").or(words[0].strip_prefix("native_"));
                self.air_maths(
                    call,
                    fast.unwrap_or(words[0]),
                    call.args.len(),
                    signed,
                    fast.is_some(),
                )
            }
        }
    }

    /// A library's own copies of these are linked in, but not those of a lone `.air` file. Such a
    /// name is `fract_v2float`, and the last argument says whether fast maths is allowed.
    pub(super) fn metal_library(&mut self, call: &Call, name: &str) -> Result<Values> {
        let (name, _) = name.split_once('_').ok_or_else(|| call.unknown())?;
        let arity = match name {
            "fract" | "ilogb" => 1,
            "frexp" | "ldexp" | "nextafter" | "fdim" | "copysign" => 2,
            _ => return Err(call.unknown()),
        };
        self.air_maths(call, name, arity, true, false)
    }

    fn air_maths(
        &mut self,
        call: &Call,
        name: &str,
        arity: usize,
        signed: bool,
        is_fast: bool,
    ) -> Result<Values> {
        // With fast maths on, `precise::` functions differ from the others only by their names.
        self.needs_exact_floats |=
            !is_fast && !ALWAYS_EXACT.contains(&name) && call.name.contains("f32");
        match name {
            "dot" | "cross" | "length" | "distance" | "normalize" => {
                maths::geometric(&mut self.b, name, &call.args).ok_or_else(|| call.unknown())
            }
            "sincos" | "modf" | "frexp" => self.with_second_result(call, name, 1),
            // These two have a flag that lets the result for zero be anything.
            "clz" | "ctz" => {
                self.each(call, 1, |b, args| maths::of_integers(b, name, signed, args))
            }
            _ if is_fast => self.each(call, arity, |b, args| maths::roughly(b, name, args)),
            _ => self.each(call, arity, |b, args| {
                maths::of_floats(b, name, args)
                    .or_else(|| maths::of_integers(b, name, signed, args))
            }),
        }
    }

    /// The order follows the operands.
    fn air_atomic(&mut self, call: &Call, operation: &str, signed: bool) -> Result<Values> {
        let place = self.pointer(call, 0, 1)?;
        let scope = if place.space == Space::Shared { Scope::Block } else { Scope::Device };
        let [first, second, third] =
            [1, 2, 3].map(|index| Ordering { order: self.memory_order(call, index), scope });
        let old = match operation {
            "load" => return self.result_scalar(call).map(|ty| self.atomic_load(place, ty, first)),
            "store" => return self.atomic_store(place, call.scalar(1)?, second),
            "cmpxchg" => self.swap_through_pointer(call, third)?.0,
            _ => self.named_update(call, operation, signed, second)?,
        };
        self.resized(call, &[old], false)
    }
}

/// An access that sees other threadgroups' writes.
const COHERENT: crate::model::Memory =
    crate::model::Memory { align: 0, volatile: true, order: None, scope: None };

fn convert(b: &mut Builder, value: Value, from_signed: bool, to: Type, to_signed: bool) -> Value {
    let from = b.ty(value);
    let value = if from.is_bool() { b.resize(value, Type::I32, false) } else { value };
    match (from.is_float(), to.is_float()) {
        (is_float, _) if to.is_bool() => {
            b.alu_with(if is_float { Alu::FNe } else { Alu::Ne }, value, 0)
        }
        (true, true) => rounded_float(b, Rounding::Nearest, value, to),
        (true, false) => {
            b.convert(if to_signed { Alu::FloatToSigned } else { Alu::FloatToUnsigned }, value, to)
        }
        (false, true) => rounded_integer(b, Rounding::Nearest, value, from_signed, to),
        (false, false) => b.resize(value, to, from_signed),
    }
}
