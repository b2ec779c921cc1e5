//! The video instructions, which CUDA's SIMD intrinsics and CUB use: arithmetic on bytes and
//! half-words picked out of registers.

use super::Translator;
use crate::Result;
use crate::syntax::Operand;
use warpsmith_ir::Alu::*;
use warpsmith_ir::{Type, Value};

const OPERATIONS: &[&str] = &["add", "sub", "absdiff", "min", "max", "avrg", "set", "shl", "shr"];

/// The width of the parts that a selector names, and their numbers, lowest first.
type Parts = (u32, Vec<u32>);

/// What one instruction computes, before its result is merged or accumulated.
#[derive(Clone, Copy)]
struct Form<'a> {
    /// One of `OPERATIONS`, or the relation of a `vset`.
    operation: &'a str,
    /// Whether the result, and each source, is signed.
    signed: [bool; 3],
    saturates: bool,
    clamps_count: bool,
}

impl<'a> Translator<'_, 'a> {
    /// Translates the instruction, if it is one of these.
    pub fn video(&mut self, mnemonic: &str) -> Option<Result<()>> {
        let name = mnemonic.strip_prefix('v')?;
        let stem = name.strip_suffix(['2', '4']).unwrap_or(name);
        let operation = *OPERATIONS.iter().find(|&&operation| operation == stem)?;
        Some(self.video_form(operation).and_then(|form| match &name[stem.len()..] {
            "2" => self.video_lanes(form, 16),
            "4" => self.video_lanes(form, 8),
            _ => self.video_scalar(form),
        }))
    }

    fn video_form(&mut self, operation: &'a str) -> Result<Form<'a>> {
        let compares = operation == "set";
        let result = !compares && self.word_type()?.is_signed();
        Ok(Form {
            signed: [result, self.word_type()?.is_signed(), self.word_type()?.is_signed()],
            saturates: self.modifiers.flag("sat"),
            clamps_count: operation.starts_with("sh") && self.clamps()?,
            operation: if compares { self.take_relation(false)? } else { operation },
        })
    }

    /// The operation on two values that have room to spare, clamped to `width` bits if asked.
    fn video_operation(&mut self, form: Form, pair: [Value; 2], width: u32) -> Value {
        let b = &mut self.b;
        let exact = match form.operation {
            "add" => b.alu(Add, &pair),
            "sub" => b.alu(Sub, &pair),
            "min" => b.alu(MinS, &pair),
            "max" => b.alu(MaxS, &pair),
            "absdiff" => self.distance(pair, true),
            "avrg" => {
                let sum = b.alu(Add, &pair);
                let (negative, raised) = (b.is_negative(sum), b.alu_with(Add, sum, 1));
                let away = b.select(negative, sum, raised);
                b.alu_with(ShrS, away, 1)
            }
            "shl" | "shr" => {
                let count = if form.clamps_count {
                    b.alu_with(MinU, pair[1], 32)
                } else {
                    b.alu_with(And, pair[1], 31)
                };
                let shifted =
                    b.alu(if form.operation == "shl" { Shl } else { ShrS }, &[pair[0], count]);
                // The ISA's intermediate result has 34 bits.
                b.field(shifted, 0, b.ty(shifted).bits().min(34), true)
            }
            relation => {
                let holds = self.compare_integers(relation, pair, true);
                self.b.resize(holds, self.b.ty(pair[0]), false)
            }
        };
        if form.saturates { self.b.saturate(exact, width, form.signed[0]) } else { exact }
    }

    /// An operand with no selector, and the parts that it selects out of this many words.
    fn selection(&self, operand: &Operand, words: u32) -> Result<(Operand, Option<Parts>)> {
        let Operand::Part(register, selector) = operand else { return Ok((operand.clone(), None)) };
        let width = if selector.starts_with('b') { 8 } else { 16 };
        let digits = selector.strip_prefix(['b', 'h']).filter(|digits| !digits.is_empty());
        let parts = digits.and_then(|digits| {
            digits.chars().rev().map(|c| c.to_digit(words * 32 / width)).collect()
        });
        match parts {
            Some(parts) => Ok((Operand::Register(*register), Some((width, parts)))),
            None => Err(self.malformed(&format!("has no selector `.{selector}`"))),
        }
    }

    /// An operand with no selector, and the start and width of the one part that it selects.
    fn one_part(&self, operand: &Operand) -> Result<(Operand, u32, u32)> {
        match self.selection(operand, 1)? {
            (whole, None) => Ok((whole, 0, 32)),
            (whole, Some((width, parts))) if parts.len() == 1 => {
                Ok((whole, parts[0] * width, width))
            }
            _ => Err(self.malformed("selects one part of each operand")),
        }
    }

    fn widened_part(&mut self, operand: &Operand, signed: bool) -> Result<Value> {
        let (whole, start, width) = self.one_part(operand)?;
        let whole = self.read(&whole, Type::I32)?;
        let part = self.b.field(whole, start, width, signed);
        Ok(self.b.resize(part, Type::I64, signed))
    }

    fn video_scalar(&mut self, form: Form) -> Result<()> {
        let [to, a, b, rest @ ..] = self.operands else { return Err(self.miscounted(3)) };
        let pair = [self.widened_part(a, form.signed[1])?, self.widened_part(b, form.signed[2])?];
        let (to, start, width) = self.one_part(to)?;
        let value = self.video_operation(form, pair, width);
        let value = match (self.modifiers.pick(&[("add", Add), ("min", MinS), ("max", MaxS)]), rest)
        {
            (None, []) if width == 32 => value,
            (second, [other]) => {
                let other = self.widened_part(other, form.signed[0])?;
                let value = second.map_or(value, |alu| self.b.alu(alu, &[value, other]));
                let part =
                    self.b.resize(value, Type::int(width).expect("it is 8, 16 or 32"), false);
                self.b.insert(other, start, part)
            }
            _ => return Err(self.miscounted(4)),
        };
        let value = self.b.resize(value, Type::I32, false);
        self.write(&to, value, false)
    }

    fn video_lanes(&mut self, form: Form, width: u32) -> Result<()> {
        let [to, a, b, other] = self.exactly()?;
        let count = 32 / width;
        let selected = |operand, words, first: u32| match self.selection(operand, words)? {
            (whole, None) => Ok((whole, (first..first + count).collect::<Vec<_>>())),
            (whole, Some((found, parts)))
                if found == width && (words == 1 || parts.len() == count as usize) =>
            {
                Ok((whole, parts))
            }
            _ => Err(self.malformed("has a selector of the wrong size")),
        };
        let [(to, lanes), (a, a_parts), (b, b_parts)] =
            [selected(to, 1, 0)?, selected(a, 2, 0)?, selected(b, 2, count)?];
        let words = [self.read(&a, Type::I32)?, self.read(&b, Type::I32)?];
        let (mut result, accumulates) = (self.read(other, Type::I32)?, self.modifiers.flag("add"));
        for lane in (0..count).filter(|lane| lanes.contains(lane)) {
            let pair =
                [(&a_parts, form.signed[1]), (&b_parts, form.signed[2])].map(|(parts, signed)| {
                    let part = parts[lane as usize];
                    self.b.field(
                        words[(part / count) as usize],
                        part % count * width,
                        width,
                        signed,
                    )
                });
            let value = self.video_operation(form, pair, width);
            result = if accumulates {
                self.b.alu(Add, &[result, value])
            } else {
                let part = self.b.resize(value, Type::int(width).expect("it is 8 or 16"), false);
                self.b.insert(result, lane * width, part)
            };
        }
        self.write(&to, result, false)
    }
}
