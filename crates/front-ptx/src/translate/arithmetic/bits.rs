//! Logic, shifts and bit fields. PTX defines each for any count, and the IR does not.

use super::Translator;
use crate::Result;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Builder, Type, Value};

/// For each mode of `prmt`, the selectors that the low two bits of its operand choose among.
const PERMUTATIONS: &[(&str, u64)] = &[
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

/// A shift by an `i32` count, which is clamped to the width.
fn shift(b: &mut Builder, alu: Alu, value: Value, count: Value) -> Value {
    let ty = b.ty(value);
    let last = u64::from(ty.bits() - 1);
    // Compilers mask the counts of languages that define them so.
    let masked = b.with_constant(And, count).is_some_and(|(_, mask)| mask <= last);
    let clamped = if alu == ShrS && !masked { b.alu_with(MinU, count, last) } else { count };
    let fits = if alu == ShrS || masked { b.bool(true) } else { b.alu_with(LeU, count, last) };
    let zero = b.like(value, 0);
    if b.bits(fits) == Some(0) {
        return zero;
    }
    let clamped = b.resize(clamped, ty, false);
    let shifted = b.alu(alu, &[value, clamped]);
    b.select(fits, shifted, zero)
}

/// A `ty` with its lowest `count` bits set.
fn low_bits(b: &mut Builder, ty: Type, count: Value) -> Value {
    let ones = b.constant(ty, u64::MAX);
    let high = shift(b, Shl, ones, count);
    b.not(high)
}

/// The lowest `length` bits of `value`, extended.
fn low_field(b: &mut Builder, value: Value, length: Value, signed: bool) -> Value {
    let ty = b.ty(value);
    if !signed {
        let mask = low_bits(b, ty, length);
        return b.alu(And, &[value, mask]);
    }
    let width = b.i32(ty.bits());
    let length = b.alu(MinU, &[length, width]);
    let spare = b.alu(Sub, &[width, length]);
    let top = shift(b, Shl, value, spare);
    shift(b, ShrS, top, spare)
}

/// The function of `inputs` whose truth table is `table`. The first input picks the half.
fn look_up(b: &mut Builder, table: u64, inputs: &[Value]) -> Value {
    let Some((&input, others)) = inputs.split_first() else {
        return b.i32(if table == 0 { 0 } else { u32::MAX });
    };
    let half = 1 << others.len();
    let all = (1 << half) - 1;
    let (if_set, if_clear) = (table >> half, table & all);
    if if_set == all && if_clear != all {
        let rest = look_up(b, if_clear, others);
        return b.alu(Or, &[input, rest]);
    }
    let (rest, change) = (look_up(b, if_clear, others), look_up(b, if_set ^ if_clear, others));
    let change = b.alu(And, &[input, change]);
    b.alu(Xor, &[rest, change])
}

impl Translator<'_, '_> {
    pub fn logic(&mut self, alu: Alu) -> Result<()> {
        let ty = self.type_that(|ty| !ty.is_float() && !ty.packed)?;
        self.elementwise(ty, |t, pair: [_; 2]| t.b.alu(alu, &pair))
    }

    /// `not`, or `cnot`, which is C's `!`.
    pub fn invert(&mut self, as_in_c: bool) -> Result<()> {
        let ty = if as_in_c { self.int_type()? } else { self.type_that(|ty| !ty.is_float())? };
        self.elementwise(ty, |t, [value]| {
            if !as_in_c {
                return t.b.not(value);
            }
            let is_zero = t.b.alu_with(Eq, value, 0);
            t.b.resize(is_zero, ty.element, false)
        })
    }

    pub fn truth_table(&mut self) -> Result<()> {
        self.word_type()?;
        let combine = self.take_combination()?;
        let [a, b, c, table] = self.sources([Type::I32; 4])?;
        let table = self.immediate(table)? & 0xff;
        let result = look_up(&mut self.b, table, &[a, b, c]);
        let Some((alu, other)) = combine else { return self.result(result) };
        let is_set = self.b.alu_with(Ne, result, 0);
        let predicate = self.b.alu(alu, &[is_set, other]);
        self.write_pair(result, predicate)
    }

    pub fn shift(&mut self, left: bool) -> Result<()> {
        let ty = self.int_type()?;
        let [value, count] = self.sources([ty.element, Type::I32])?;
        let shifted =
            shift(&mut self.b, if left { Shl } else { ty.by_sign(ShrS, ShrU) }, value, count);
        self.result(shifted)
    }

    /// Takes `.clamp` or `.wrap`, and says whether it was the first.
    pub(super) fn clamps(&mut self) -> Result<bool> {
        self.choice(&[("clamp", true), ("wrap", false)])
    }

    pub fn funnel_shift(&mut self) -> Result<()> {
        let alu = self.choice(&[("l", FunnelLeft), ("r", FunnelRight)])?;
        let (clamps, ty) = (self.clamps()?, self.word_type()?);
        self.elementwise(ty, |t, [low, high, count]| {
            let shifted = t.b.alu(alu, &[high, low, count]);
            let fits = if clamps { t.b.alu_with(LtU, count, 32) } else { t.b.bool(true) };
            t.b.select(fits, shifted, if alu == FunnelLeft { low } else { high })
        })
    }

    pub fn count_bits(&mut self, alu: Alu) -> Result<()> {
        let ty = self.int_type()?;
        self.elementwise(ty, |t, [value]| {
            let count = t.b.alu(alu, &[value]);
            t.b.resize(count, Type::I32, false)
        })
    }

    pub fn reverse_bits(&mut self) -> Result<()> {
        let ty = self.int_type()?;
        self.elementwise(ty, |t, [value]| t.b.alu(ReverseBits, &[value]))
    }

    pub fn find_top_bit(&mut self) -> Result<()> {
        let (as_shift, ty) = (self.modifiers.flag("shiftamt"), self.int_type()?);
        let last = ty.element.bits() - 1;
        self.elementwise(ty, |t, [mut value]| {
            if ty.is_signed() {
                let sign = t.b.alu_with(ShrS, value, last.into());
                value = t.b.alu(Xor, &[value, sign]);
            }
            let zeros = t.b.alu(LeadingZeros, &[value]);
            let zeros = t.b.resize(zeros, Type::I32, false);
            if as_shift {
                let is_zero = t.b.alu_with(Eq, value, 0);
                return t.b.replace_if(is_zero, zeros, u64::MAX);
            }
            let last = t.b.i32(last);
            t.b.alu(Sub, &[last, zeros])
        })
    }

    pub fn find_nth_bit(&mut self) -> Result<()> {
        let ty = self.word_type()?;
        self.elementwise(ty, |t, [mask, base, offset]| {
            let b = &mut t.b;
            // A search downwards is one upwards in the mirror image.
            let downwards = b.is_negative(offset);
            let (reversed, negated) = (b.alu(ReverseBits, &[mask]), b.negate(offset));
            let mask = b.select(downwards, reversed, mask);
            let wanted = b.select(downwards, negated, offset);
            let mirror = b.field(offset, 31, 1, true);
            let mirror = b.alu_with(And, mirror, 31);
            let start = b.alu(Xor, &[base, mirror]);
            let ahead = shift(b, ShrU, mask, start);

            // The longest run of bits that holds fewer ones than are wanted.
            let mut run = b.i32(0);
            for step in [16, 8, 4, 2, 1] {
                let longer = b.alu_with(Add, run, step);
                let within = low_field(b, ahead, longer, false);
                let ones = b.alu(CountOnes, &[within]);
                let too_few = b.alu(LtU, &[ones, wanted]);
                run = b.select(too_few, longer, run);
            }
            let at_run = b.alu(ShrU, &[ahead, run]);
            let ones = b.alu(CountOnes, &[ahead]);
            let bit = b.alu_with(And, at_run, 1);
            let failures = [b.alu_with(Eq, bit, 0), b.alu(LtU, &[ones, wanted])];
            let missing = b.alu(Or, &failures);
            let position = b.alu(Add, &[start, run]);
            let position = b.alu(Xor, &[position, mirror]);
            b.replace_if(missing, position, u64::MAX)
        })
    }

    pub fn extract_field(&mut self) -> Result<()> {
        let ty = self.int_type()?;
        let [value, start, length] = self.sources([ty.element, Type::I32, Type::I32])?;
        let [start, length] = [start, length].map(|count| self.b.alu_with(And, count, 0xff));
        let shifted = shift(&mut self.b, ty.by_sign(ShrS, ShrU), value, start);
        let field = low_field(&mut self.b, shifted, length, ty.is_signed());
        self.result(field)
    }

    pub fn insert_field(&mut self) -> Result<()> {
        let ty = self.int_type()?.element;
        let [field, whole, start, length] = self.sources([ty, ty, Type::I32, Type::I32])?;
        let [start, length] = [start, length].map(|count| self.b.alu_with(And, count, 0xff));
        let mask = low_bits(&mut self.b, ty, length);
        let [mask, field] = [mask, field].map(|bits| shift(&mut self.b, Shl, bits, start));
        let merged = self.b.blend(mask, field, whole);
        self.result(merged)
    }

    /// Takes `.clamp` or `.wrap`, and gives the bits of a count that matter.
    fn count_mask(&mut self) -> Result<u64> {
        Ok(if self.clamps()? { u64::MAX } else { 31 })
    }

    pub fn field_mask(&mut self) -> Result<()> {
        let (kept, ty) = (self.count_mask()?, self.word_type()?);
        self.elementwise(ty, |t, counts: [_; 2]| {
            let [start, length] = counts.map(|count| t.b.alu_with(And, count, kept));
            let mask = low_bits(&mut t.b, Type::I32, length);
            shift(&mut t.b, Shl, mask, start)
        })
    }

    pub fn extend_field(&mut self) -> Result<()> {
        let (kept, ty) = (self.count_mask()?, self.word_type()?);
        self.elementwise(ty, |t, [value, length]| {
            let length = t.b.alu_with(And, length, kept);
            low_field(&mut t.b, value, length, ty.is_signed())
        })
    }

    pub fn permute_bytes(&mut self) -> Result<()> {
        let (mode, ty) = (self.modifiers.pick(PERMUTATIONS), self.word_type()?);
        self.elementwise(ty, |t, [low, high, mut selectors]| {
            let b = &mut t.b;
            if let Some(table) = mode {
                let row = b.alu_with(And, selectors, 3);
                let (table, start) = (b.i64(table), b.alu_with(Shl, row, 4));
                let chosen = shift(b, ShrU, table, start);
                selectors = b.resize(chosen, Type::I32, false);
            }
            if b.bits(selectors).is_some_and(|bits| bits & 0xffff == 0x0123) {
                return b.alu(SwapBytes, &[low]);
            }
            let mut result = b.i32(0);
            for place in 0..4 {
                let [byte, in_high, spreads] = [(0, 2), (2, 1), (3, 1)]
                    .map(|(at, bits)| b.field(selectors, 4 * place + at, bits, false));
                let [in_high, spreads] = [in_high, spreads].map(|flag| b.alu_with(Ne, flag, 0));
                let (word, start) = (b.select(in_high, high, low), b.alu_with(Shl, byte, 3));
                let mut picked = b.alu(ShrU, &[word, start]);
                if b.bits(spreads) != Some(0) {
                    let sign = b.field(picked, 7, 1, true);
                    picked = b.select(spreads, sign, picked);
                }
                let picked = b.alu_with(And, picked, 0xff);
                let placed = b.alu_with(Shl, picked, (8 * place).into());
                result = b.alu(Or, &[result, placed]);
            }
            result
        })
    }
}
