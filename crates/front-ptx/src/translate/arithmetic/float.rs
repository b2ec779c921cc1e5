//! Float arithmetic. An approximate form gets a result at least as good as the hardware's.

use super::ROUNDINGS;
use super::Translator;
use crate::Result;
use crate::types::PtxType;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Math, Op, Scalar, Type, Value};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_fma;
use warpsmith_lower::import::rounded_product;
use warpsmith_lower::import::rounded_quotient;
use warpsmith_lower::import::rounded_root;
use warpsmith_lower::import::rounded_sum;

/// The modifiers that shape a float result.
#[derive(Clone, Copy)]
pub struct Finish {
    pub rounding: Rounding,
    pub flushes: bool,
    /// Clamps to `[0, 1]`.
    pub saturates: bool,
    /// Clamps a negative result to zero.
    pub rectifies: bool,
}

fn smallest_normal(ty: Type) -> f64 {
    match ty.scalar {
        Scalar::F16 => 2f64.powi(-14),
        Scalar::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

/// The NaN that PTX calls canonical.
pub fn canonical_nan(ty: Type) -> u64 {
    ty.mask() >> 1
}

impl Translator<'_, '_> {
    pub(super) fn take_finish(&mut self, roundings: &[(&str, Rounding)]) -> Finish {
        Finish {
            rounding: self.modifiers.pick(roundings).unwrap_or(Rounding::Nearest),
            flushes: self.modifiers.flag("ftz"),
            saturates: self.modifiers.flag("sat"),
            rectifies: self.modifiers.flag("relu"),
        }
    }

    /// Turns a subnormal into a zero of its sign, if asked.
    pub(super) fn flush_if(&mut self, flushes: bool, value: Value) -> Value {
        if !flushes || self.flushed.contains(&value) {
            return value;
        }
        let b = &mut self.b;
        let size = b.alu(FAbs, &[value]);
        let is_small = b.alu_with_float(FLt, size, smallest_normal(b.ty(value)));
        let zero = b.like(value, 0);
        let signed_zero = b.alu(CopySign, &[zero, value]);
        let flushed = b.select(is_small, signed_zero, value);
        self.flushed.insert(flushed);
        flushed
    }

    pub(super) fn finish_float(&mut self, finish: Finish, value: Value) -> Value {
        let mut value = self.flush_if(finish.flushes, value);
        let b = &mut self.b;
        let zero = b.like(value, 0);
        if finish.saturates {
            let is_positive = b.alu(FLt, &[zero, value]);
            let capped = b.alu_with_float(FMin, value, 1.0);
            value = b.select(is_positive, capped, zero);
        }
        if finish.rectifies {
            let (is_low, is_nan) = (b.alu(FLe, &[value, zero]), b.is_nan(value));
            value = b.select(is_low, zero, value);
            value = b.replace_if(is_nan, value, canonical_nan(b.ty(value)));
        }
        value
    }

    /// A whole instruction, with the flushes and clamps that its modifiers ask for.
    fn float_op<const N: usize>(
        &mut self,
        ty: PtxType,
        compute: impl Fn(&mut Self, Rounding, [Value; N]) -> Value,
    ) -> Result<()> {
        let finish =
            self.take_finish(if ty.element.bits() < 32 { &ROUNDINGS[..1] } else { ROUNDINGS });
        // In the mixed forms, all but the last operand are halves.
        let mut types = [ty.whole(); N];
        if ty.whole() == Type::F32
            && let Some(half) = self.modifiers.pick(&[("f16", Type::F16), ("bf16", Type::BF16)])
        {
            types[..N - 1].fill(half);
        }
        let operands =
            self.sources(types)?.map(|operand| self.b.convert(FloatToFloat, operand, ty.whole()));
        let result = self.each_element(ty, operands, |t, operands| {
            let operands = operands.map(|operand| t.flush_if(finish.flushes, operand));
            let result = compute(t, finish.rounding, operands);
            t.finish_float(finish, result)
        });
        self.result(result)
    }

    pub fn float_arithmetic(&mut self, mnemonic: &str) -> Result<()> {
        let ty = self.float_type()?;
        match mnemonic {
            "add" => self.float_op(ty, |t, mode, terms| rounded_sum(&mut t.b, mode, terms)),
            "sub" => self.float_op(ty, |t, mode, [a, b]| match mode {
                Rounding::Nearest => t.b.alu(FSub, &[a, b]),
                _ => {
                    let negated = t.b.alu(FNeg, &[b]);
                    rounded_sum(&mut t.b, mode, [a, negated])
                }
            }),
            "mul" => self.float_op(ty, |t, mode, factors| rounded_product(&mut t.b, mode, factors)),
            _ => self.float_op(ty, |t, mode, operands| rounded_fma(&mut t.b, mode, operands)),
        }
    }

    pub fn change_sign(&mut self, alu: Alu) -> Result<()> {
        let ty = self.float_type()?;
        self.float_op(ty, |t, _, [value]| t.b.alu(alu, &[value]))
    }

    pub fn copy_sign(&mut self) -> Result<()> {
        let ty = self.float_type()?;
        self.elementwise(ty, |t, [sign, size]| t.b.alu(CopySign, &[size, sign]))
    }

    pub fn float_divide(&mut self) -> Result<()> {
        let ty = self.float_type()?;
        let is_fast = self.modifiers.one_of(&["approx", "full"]) == Some("approx");
        self.float_op(ty, |t, mode, [dividend, mut divisor]| {
            // The fast form multiplies by a reciprocal, which is zero for the largest divisors.
            if is_fast {
                let size = t.b.alu(FAbs, &[divisor]);
                let in_range = t.b.alu_with_float(FLe, size, 2f64.powi(126));
                let infinite = t.b.alu_with_float(FMul, divisor, f64::INFINITY);
                divisor = t.b.select(in_range, divisor, infinite);
            }
            rounded_quotient(&mut t.b, mode, [dividend, divisor])
        })
    }

    /// Whether this is `.approx.ftz.f64`, whose operand and result have only their high words.
    fn is_coarse(&self, ty: PtxType) -> bool {
        ty.element == Type::F64 && self.opcode.contains(".approx") && self.opcode.contains(".ftz")
    }

    fn high_word_if(&mut self, is_coarse: bool, value: Value) -> Value {
        if !is_coarse {
            return value;
        }
        let bits = self.b.as_int(value);
        let high = self.b.alu_with(And, bits, u64::MAX << 32);
        self.b.bitcast(high, Type::F64)
    }

    pub fn reciprocal(&mut self) -> Result<()> {
        let ty = self.float_type()?;
        self.modifiers.flag("approx");
        let is_coarse = self.is_coarse(ty);
        self.float_op(ty, |t, mode, [value]| {
            let operands = [t.b.float_like(value, 1.0), t.high_word_if(is_coarse, value)];
            let quotient = rounded_quotient(&mut t.b, mode, operands);
            t.high_word_if(is_coarse, quotient)
        })
    }

    pub fn square_root(&mut self) -> Result<()> {
        let ty = self.float_type()?;
        self.modifiers.flag("approx");
        self.float_op(ty, |t, mode, [value]| rounded_root(&mut t.b, mode, value))
    }

    pub fn approximate(&mut self, math: Math) -> Result<()> {
        let ty = self.float_type()?;
        self.choice(&[("approx", ())])?;
        let is_coarse = self.is_coarse(ty);
        self.float_op(ty, |t, _, [value]| {
            let value = t.high_word_if(is_coarse, value);
            let value = t.b.at_least_single(value);
            let wide = t.b.ty(value);
            let result = t.b.value(Op::Math(math.fast()), &[value], wide);
            let result = t.b.convert(FloatToFloat, result, ty.element);
            t.high_word_if(is_coarse, result)
        })
    }

    pub fn float_extreme(&mut self, is_min: bool) -> Result<()> {
        let ty = self.float_type()?;
        let [keeps_nan, of_sizes, xors_signs] =
            ["NaN", "abs", "xorsign"].map(|name| self.modifiers.flag(name));
        let extreme = |t: &mut Self, operands: &[Value]| {
            let b = &mut t.b;
            let mut size = |operand| if of_sizes { b.alu(FAbs, &[operand]) } else { operand };
            let compared: Vec<_> = operands.iter().copied().map(&mut size).collect();
            let pair = |left, right| t.extreme_of_two(is_min, keeps_nan, [left, right]);
            let result = compared.into_iter().reduce(pair).expect("there are operands");
            if !xors_signs {
                return result;
            }
            let signs = [0, 1].map(|index| t.b.as_int(operands[index]));
            let sign = t.b.alu(Xor, &signs);
            let sign = t.b.bitcast(sign, ty.element);
            let (signed, is_nan) = (t.b.alu(CopySign, &[result, sign]), t.b.is_nan(result));
            t.b.select(is_nan, result, signed)
        };
        if self.operands.len() == 4 {
            self.float_op(ty, |t, _, operands: [_; 3]| extreme(t, &operands))
        } else {
            self.float_op(ty, |t, _, operands: [_; 2]| extreme(t, &operands))
        }
    }

    fn extreme_of_two(&mut self, is_min: bool, keeps_nan: bool, pair: [Value; 2]) -> Value {
        let b = &mut self.b;
        let ty = b.ty(pair[0]);
        let mut result = b.alu(if is_min { FMin } else { FMax }, &pair);
        // PTX puts -0 below +0, where the IR gives either.
        if pair.iter().all(|&value| b.bits(value).is_none_or(|bits| bits & !ty.sign_bit() == 0)) {
            let (equal, bits) = (b.alu(FEq, &pair), pair.map(|value| b.as_int(value)));
            let merged = b.alu(if is_min { Or } else { And }, &bits);
            let merged = b.bitcast(merged, ty);
            result = b.select(equal, merged, result);
        }
        if keeps_nan {
            let nans = pair.map(|value| b.is_nan(value));
            let either = b.alu(Or, &nans);
            result = b.replace_if(either, result, canonical_nan(ty));
        }
        result
    }

    pub fn classify(&mut self) -> Result<()> {
        let classes = ["finite", "infinite", "number", "notanumber", "normal", "subnormal"];
        let class = self.choice(&classes.map(|name| (name, name)))?;
        let ty = self.type_that(|ty| ty.is_float() && !ty.packed)?;
        self.elementwise(ty, |t, [value]| {
            let b = &mut t.b;
            let size = b.alu(FAbs, &[value]);
            match class {
                "finite" => b.alu_with_float(FLt, size, f64::INFINITY),
                "infinite" => b.alu_with_float(FEq, size, f64::INFINITY),
                "number" => b.alu(FEq, &[value, value]),
                "notanumber" => b.is_nan(value),
                // Zero counts as normal.
                _ => {
                    let tests = [
                        b.alu_with_float(FLt, size, smallest_normal(ty.element)),
                        b.alu_with(FNe, size, 0),
                    ];
                    let subnormal = b.alu(And, &tests);
                    let finite = if class == "normal" {
                        b.alu_with_float(FLt, size, f64::INFINITY)
                    } else {
                        b.bool(false)
                    };
                    b.alu(Xor, &[subnormal, finite])
                }
            }
        })
    }
}
