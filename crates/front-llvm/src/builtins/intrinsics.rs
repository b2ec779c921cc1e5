//! `llvm.*`, apart from NVVM's.

use super::{Call, maths};
use crate::Result;
use crate::model::{Binary, Shape};
use crate::translate::{Translator, integers};
use smallvec::smallvec;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Class, Type, Value, Values};

impl Translator<'_> {
    pub(super) fn intrinsic(&mut self, call: &Call, name: &str) -> Result<Values> {
        let words: Vec<_> = name.split('.').collect();
        match words[..] {
            ["memcpy" | "memmove" | "memset", ..] => {
                self.memory_intrinsic(call, words[0]).map(|()| Values::new())
            }
            ["trap" | "debugtrap" | "ubsantrap"] => {
                self.fault(Class::Assert, "the kernel trapped");
                Ok(Values::new())
            }
            [
                "expect" | "annotation" | "canonicalize" | "arithmetic" | "launder" | "strip"
                | "ssa",
                ..,
            ]
            | ["ptr", "annotation", ..] => Ok(call.arg(0)?.parts.clone()),
            ["invariant", "start", ..] | ["stacksave", ..] => self.undefined(call.result),
            ["is", "constant", ..] => Ok(smallvec![self.b.bool(false)]),
            ["objectsize", ..] => {
                let (ty, is_least) = (self.result_scalar(call)?, self.known(call, 1) == Some(1));
                Ok(smallvec![self.b.constant(ty, if is_least { 0 } else { u64::MAX })])
            }
            ["ptrmask", ..] => {
                let address = self.pointer(call, 0, 1)?.address;
                let mask = self.int(call, 1, self.b.ty(address))?;
                Ok(smallvec![self.b.alu(And, &[address, mask])])
            }
            ["is", "fpclass", ..] => {
                let classes = self.known(call, 1).ok_or_else(|| call.unknown())?;
                self.each(call, 1, |b, args| is_in_classes(b, args[0], classes))
            }
            ["convert", "to" | "from", "fp16", ..] => {
                let (value, ty) = (call.scalar(0)?, self.result_scalar(call)?);
                let half = if ty.is_float() {
                    self.b.bitcast(value, Type::F16)
                } else {
                    self.b.convert(FloatToFloat, value, Type::F16)
                };
                Ok(smallvec![if ty.is_float() {
                    self.b.convert(FloatToFloat, half, ty)
                } else {
                    self.b.as_int(half)
                }])
            }
            [conversion @ ("fptosi" | "fptoui"), "sat", ..] => {
                self.whole_number(call, "trunc", conversion == "fptosi")
            }
            ["lround" | "llround", ..] => self.whole_number(call, "round", true),
            ["lrint" | "llrint", ..] => self.whole_number(call, "rint", true),
            ["frexp" | "modf" | "sincos" | "sincospi", ..] => {
                Ok(self.both_results(call, words[0], 1)?.concat().into())
            }
            ["vector", "reduce", operation, ..] => self.reduce_vector(call, operation),
            _ => match self.module.types[self.module.types.element(call.arg(0)?.ty)].shape {
                Shape::Int(bits) => self.integer_intrinsic(call, &words, bits),
                _ => {
                    self.each(call, call.args.len(), |b, args| maths::of_floats(b, words[0], args))
                }
            },
        }
    }

    fn memory_intrinsic(&mut self, call: &Call, name: &str) -> Result<()> {
        let (to, size) =
            (self.pointer(call, 0, call.alignments[0])?, self.int(call, 2, Type::I64)?);
        if name == "memset" {
            let byte = self.int(call, 1, Type::I8)?;
            return self.fill(to, byte, size);
        }
        self.copy(to, self.pointer(call, 1, call.alignments[1])?, size, name == "memmove")
    }

    /// Rounds floats by the function of this name, and converts them with saturation.
    pub(super) fn whole_number(
        &mut self,
        call: &Call,
        rounding: &str,
        signed: bool,
    ) -> Result<Values> {
        let part = *self
            .parts(call.result)?
            .first()
            .filter(|part| part.ty.is_int())
            .ok_or_else(|| call.unknown())?;
        self.each(call, 1, |b, args| {
            let rounded =
                if rounding == "trunc" { args[0] } else { maths::of_floats(b, rounding, args)? };
            let whole =
                b.convert(if signed { FloatToSigned } else { FloatToUnsigned }, rounded, part.ty);
            let mask = u64::MAX >> (64 - part.bits);
            let clamped = if signed {
                b.saturate(whole, part.bits, true)
            } else {
                b.alu_with(MinU, whole, mask)
            };
            Some(b.alu_with(And, clamped, mask))
        })
    }

    fn reduce_vector(&mut self, call: &Call, operation: &str) -> Result<Values> {
        let (element, _) = self.elements(call.args.last().ok_or_else(|| call.unknown())?)?;
        let bits = self
            .module
            .types
            .bits(element)
            .filter(|&bits| bits <= 64)
            .filter(|_| call.args.iter().all(|arg| self.module.types.element(arg.ty) == element))
            .ok_or_else(|| call.unknown())?;
        // Sums and products of floats take a first value too.
        let mut values = call.args.iter().flat_map(|arg| arg.parts.iter().copied());
        let first = values.next().ok_or_else(|| call.unknown())?;
        let b = &mut self.b;
        let combine = |total: Value, next: Value| match (operation, Binary::named(operation)) {
            ("fadd", _) => Some(b.alu(FAdd, &[total, next])),
            ("fmul", _) => Some(b.alu(FMul, &[total, next])),
            (_, Some(binary)) => Some(integers::binary(b, binary, bits, &[total], &[next])[0]),
            ("fminimum" | "fmaximum", _) => maths::of_floats(b, &operation[1..], &[total, next]),
            ("fmin" | "fmax", _) => maths::of_floats(b, operation, &[total, next]),
            _ => Some(extreme(b, operation, bits, &[total], &[next])?[0]),
        };
        Ok(smallvec![values.try_fold(first, combine).ok_or_else(|| call.unknown())?])
    }

    fn integer_intrinsic(&mut self, call: &Call, words: &[&str], bits: u32) -> Result<Values> {
        let ty = call.arg(0)?.ty;
        let arity = if matches!(words[0], "abs" | "ctlz" | "cttz") { 1 } else { call.args.len() };
        if call.args[..arity].iter().any(|arg| arg.ty != ty) {
            return Err(call.unknown());
        }
        let (limbs, result_bits) = (
            bits.div_ceil(64) as usize,
            self.module.types.bits(self.module.types.element(call.result)),
        );
        let (mut values, mut flags) = (Values::new(), Values::new());
        for lane in 0..self.lanes(ty) {
            let args: Vec<_> =
                call.args[..arity].iter().map(|arg| &arg.parts[lane * limbs..][..limbs]).collect();
            let b = &mut self.b;
            let value = match (words, &*args) {
                ([name, "with", "overflow", ..], &[x, y]) => with_overflow(b, name, bits, x, y)
                    .map(|(value, flag)| {
                        flags.push(flag);
                        value
                    }),
                ([name @ ("scmp" | "ucmp"), ..], &[x, y]) => result_bits.map(|to| {
                    let less = if *name == "scmp" { LtS } else { LtU };
                    let [above, below] = [(y, x), (x, y)].map(|(x, y)| {
                        let holds = integers::compare(b, less, bits, x, y);
                        integers::resize(b, &[holds], 1, to, false)
                    });
                    integers::binary(b, Binary::Sub, to, &above, &below)
                }),
                _ => of_any_width(b, words, bits, &args),
            };
            values.extend(value.ok_or_else(|| call.unknown())?);
            self.spend(1)?;
        }
        Ok(values.into_iter().chain(flags).collect())
    }
}

fn choose(b: &mut Builder, condition: Value, x: &[Value], y: &[Value]) -> Values {
    x.iter().zip(y).map(|(&x, &y)| b.select(condition, x, y)).collect()
}

/// An integer of this width, from a small number.
fn number(b: &mut Builder, bits: u32, value: u32) -> Values {
    let value = b.i32(value);
    integers::resize(b, &[value], 32, bits, false)
}

/// Whether the IR has a type of just this width.
fn is_native(bits: u32) -> bool {
    Type::int(bits).is_some()
}

/// `smin`, `smax`, `umin` or `umax`.
fn extreme(b: &mut Builder, name: &str, bits: u32, x: &[Value], y: &[Value]) -> Option<Values> {
    let (sign, kind) =
        name.split_at_checked(1).filter(|(_, kind)| matches!(*kind, "min" | "max"))?;
    if is_native(bits) {
        return Some(smallvec![maths::of_integers(b, kind, sign == "s", &[x[0], y[0]])?]);
    }
    let is_less = integers::compare(b, if sign == "s" { LtS } else { LtU }, bits, x, y);
    Some(if kind == "min" { choose(b, is_less, x, y) } else { choose(b, is_less, y, x) })
}

fn with_overflow(
    b: &mut Builder,
    name: &str,
    bits: u32,
    x: &[Value],
    y: &[Value],
) -> Option<(Values, Value)> {
    let (sign, operation) = name.split_at_checked(1)?;
    let known = [("add", Binary::Add, Add), ("sub", Binary::Sub, Sub), ("mul", Binary::Mul, Mul)];
    let (signed, (_, binary, alu)) = (sign == "s", known.into_iter().find(|it| it.0 == operation)?);
    let value = integers::binary(b, binary, bits, x, y);
    if is_native(bits) {
        return Some((value, maths::overflows(b, alu, signed, x[0], y[0])));
    }
    let [x, y, wrapped] = [x, y, &value].map(|it| integers::resize(b, it, bits, 2 * bits, signed));
    let exact = integers::binary(b, binary, 2 * bits, &x, &y);
    Some((value, integers::compare(b, Ne, 2 * bits, &exact, &wrapped)))
}

fn of_any_width(b: &mut Builder, words: &[&str], bits: u32, args: &[&[Value]]) -> Option<Values> {
    let zero = number(b, bits, 0);
    Some(match (words, args) {
        ([name @ ("sadd" | "uadd" | "ssub" | "usub"), "sat", ..], &[x, y]) => {
            let (value, overflowed) = with_overflow(b, name, bits, x, y)?;
            let one = number(b, bits, 1);
            let ones = integers::binary(b, Binary::Sub, bits, &zero, &one);
            let limit = match *name {
                "uadd" => ones,
                "usub" => zero,
                _ => {
                    let last = number(b, bits, bits - 1);
                    let sign = integers::binary(b, Binary::ShrS, bits, x, &last);
                    let largest = integers::binary(b, Binary::ShrU, bits, &ones, &one);
                    integers::binary(b, Binary::Xor, bits, &sign, &largest)
                }
            };
            choose(b, overflowed, &limit, &value)
        }
        (["abs", ..], &[x]) => {
            let negated = integers::binary(b, Binary::Sub, bits, &zero, x);
            extreme(b, "smax", bits, x, &negated)?
        }
        ([name @ ("fshl" | "fshr"), ..], &[high, low, count]) if is_native(bits) => {
            smallvec![b.alu(
                if *name == "fshl" { FunnelLeft } else { FunnelRight },
                &[high[0], low[0], count[0]]
            )]
        }
        ([name @ ("fshl" | "fshr"), ..], &[high, low, count]) => {
            let (wide, width) = (2 * bits, number(b, 2 * bits, bits));
            let [high, low, count] =
                [high, low, count].map(|it| integers::resize(b, it, bits, wide, false));
            let mut count = integers::binary(b, Binary::RemU, wide, &count, &width);
            if *name == "fshl" {
                count = integers::binary(b, Binary::Sub, wide, &width, &count);
            }
            let high = integers::binary(b, Binary::Shl, wide, &high, &width);
            let both = integers::binary(b, Binary::Or, wide, &high, &low);
            let shifted = integers::binary(b, Binary::ShrU, wide, &both, &count);
            integers::resize(b, &shifted, wide, bits, false)
        }
        ([name, ..], &[x]) => bit_function(b, name, bits, x)?,
        ([name, ..], &[x, y]) => extreme(b, name, bits, x, y)?,
        _ => return None,
    })
}

/// Works at the width of the whole limbs, and then makes up for the spare bits.
fn bit_function(b: &mut Builder, name: &str, bits: u32, x: &[Value]) -> Option<Values> {
    let whole = if bits > 64 { bits.next_multiple_of(64) } else { bits.next_power_of_two().max(8) };
    let (mut limbs, spare) = (integers::resize(b, x, bits, whole, false), whole - bits);
    let alu: Alu = match name {
        "ctpop" => CountOnes,
        "ctlz" => LeadingZeros,
        "cttz" => TrailingZeros,
        "bitreverse" => ReverseBits,
        "bswap" => SwapBytes,
        _ => return None,
    };
    if alu != LeadingZeros {
        limbs.reverse();
    }
    let each: Values = limbs.iter().map(|&limb| b.alu(alu, &[limb])).collect();
    if matches!(alu, ReverseBits | SwapBytes) {
        let spare = number(b, whole, spare);
        let shifted = integers::binary(b, Binary::ShrU, whole, &each, &spare);
        return Some(integers::resize(b, &shifted, whole, bits, false));
    }
    let mut count = each[0];
    for (&limb, &own) in limbs.iter().zip(&each).skip(1) {
        let goes_on = if alu == CountOnes { b.bool(true) } else { b.alu_with(Eq, limb, 0) };
        let sum = b.alu(Add, &[own, count]);
        count = b.select(goes_on, sum, own);
    }
    let count = if alu == LeadingZeros {
        b.alu_with(Sub, count, spare.into())
    } else {
        b.alu_with(MinU, count, bits.into())
    };
    Some(integers::resize(b, &[count], whole.min(64), bits, false))
}

/// `llvm.is.fpclass`. From bit 2 on, the classes rise from minus infinity to plus infinity.
fn is_in_classes(b: &mut Builder, value: Value, classes: u64) -> Option<Value> {
    let ty = Some(b.ty(value)).filter(|ty| ty.is_float())?;
    let infinity = warpsmith_ir::float::encode(ty, f64::INFINITY);
    let normal = 1 << infinity.trailing_zeros();
    let quiet = infinity + normal / 2;
    let sizes = [0..1, 1..normal, normal..infinity, infinity..infinity + 1];
    let negative = sizes.iter().rev().map(|size| (size.clone(), ty.sign_bit(), u64::MAX));
    let nans = [infinity + 1..quiet, quiet..ty.sign_bit()].map(|size| (size, 0, !ty.sign_bit()));
    let all = nans
        .into_iter()
        .chain(negative)
        .chain(sizes.iter().map(|size| (size.clone(), 0, u64::MAX)));
    let (bits, mut found) = (b.as_int(value), b.bool(false));
    for (_, (size, sign, mask)) in all.enumerate().filter(|(class, _)| classes >> class & 1 == 1) {
        let kept = b.alu_with(And, bits, mask);
        let above = b.alu_with(Sub, kept, size.start | sign);
        let is_in = b.alu_with(LtU, above, size.end - size.start);
        found = b.alu(Or, &[found, is_in]);
    }
    Some(found)
}
