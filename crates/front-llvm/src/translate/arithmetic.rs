//! Instructions that need nothing but their operands, which constant expressions share.

use super::{Translator, Typed, integers, mistyped};
use crate::Result;
use crate::model::{Binary, Flags, Instruction, Opcode, Shape, TypeId};
use smallvec::smallvec;
use warpsmith_ir::Alu::*;
use warpsmith_ir::{Math, Op, Value, Values};

impl Translator<'_> {
    pub(super) fn compute(&mut self, instruction: &Instruction, args: &[Typed]) -> Result<Values> {
        let (ty, flags) = (instruction.ty, instruction.flags);
        match (&instruction.opcode, args) {
            (&Opcode::Binary(op), [x, y]) => {
                self.pairwise(x, y, |t, shape, x, y| t.binary(op, flags, shape, x, y))
            }
            (&Opcode::Compare(predicate), [x, y]) => self.pairwise(x, y, |t, shape, x, y| {
                t.compare(predicate, shape, x, y).map(|it| smallvec![it])
            }),
            (Opcode::Negate, [x]) => Ok(x.parts.iter().map(|&x| self.b.alu(FNeg, &[x])).collect()),
            (Opcode::Freeze, [x]) => Ok(x
                .parts
                .iter()
                .map(|&x| if self.is_undefined(x) { self.b.like(x, 0) } else { x })
                .collect()),
            (Opcode::Select, [condition, x, y]) if x.ty == y.ty => self.select(condition, x, y),
            (&Opcode::Cast(cast, _), [x]) => self.cast(cast, x, ty),
            (&Opcode::ElementPointer(element), [base, indexes @ ..]) => {
                self.element_pointer(element, base, indexes, ty)
            }
            (Opcode::ExtractElement, [vector, index]) => self.extract_element(vector, index),
            (Opcode::InsertElement, [vector, element, index]) => {
                self.insert_element(vector, element, index)
            }
            (Opcode::ShuffleVector, [x, y, mask]) if x.ty == y.ty => {
                self.shuffle_vector(x, y, mask, ty)
            }
            (Opcode::ExtractValue(path), [whole]) => {
                Ok(whole.parts[self.member_parts(whole.ty, path)?.1].into())
            }
            (Opcode::InsertValue(path), [whole, member]) => self.insert_value(whole, path, member),
            (&Opcode::Alloca { element, align, .. }, [count]) => {
                Ok(smallvec![self.alloca(element, count, align, ty)?])
            }
            (&Opcode::Load(_, memory), [pointer]) => self.load(pointer, ty, memory),
            (&Opcode::Store(memory), [pointer, value]) => {
                self.store(pointer, value, memory).map(|()| Values::new())
            }
            (&Opcode::Update(update, memory), [pointer, value]) => {
                self.update_instruction(update, pointer, value, memory)
            }
            (&Opcode::CompareExchange(memory), [pointer, expected, new]) => {
                self.swap_instruction(pointer, expected, new, memory)
            }
            (&Opcode::Fence(memory), []) => Ok(self.fence(self.ordering(memory))),
            _ => Err(mistyped()),
        }
    }

    /// The parts of each element of a number or a vector, and the elements' type.
    pub fn elements<'v>(
        &self,
        value: &'v Typed,
    ) -> Result<(TypeId, std::slice::Chunks<'v, Value>)> {
        let element = self.module.types.element(value.ty);
        let limbs = self.module.types.bits(element).ok_or_else(mistyped)?.div_ceil(64);
        Ok((element, value.parts.chunks(limbs as usize)))
    }

    fn pairwise(
        &mut self,
        x: &Typed,
        y: &Typed,
        each: impl Fn(&mut Self, &Shape, &[Value], &[Value]) -> Result<Values>,
    ) -> Result<Values> {
        let ((element, xs), (_, ys)) = (self.elements(x)?, self.elements(y)?);
        if x.ty != y.ty {
            return Err(mistyped());
        }
        let mut parts = Values::new();
        for (x, y) in xs.zip(ys) {
            parts.extend(each(self, &self.module.types[element].shape, x, y)?);
            self.spend(0)?;
        }
        Ok(parts)
    }

    fn binary(
        &mut self,
        op: Binary,
        flags: Flags,
        shape: &Shape,
        x: &[Value],
        y: &[Value],
    ) -> Result<Values> {
        let first_new = self.b.values.next_key();
        let result = match (shape, op) {
            (&Shape::Int(bits), _) => integers::binary(&mut self.b, op, bits, x, y),
            (Shape::Float(_), Binary::Add | Binary::Sub) => {
                smallvec![self.float_sum(op, flags, x[0], y[0])]
            }
            (Shape::Float(_), Binary::Mul) => smallvec![self.b.alu(FMul, &[x[0], y[0]])],
            (Shape::Float(_), Binary::Div) => smallvec![self.b.alu(FDiv, &[x[0], y[0]])],
            (&Shape::Float(ty), Binary::Rem) => {
                smallvec![self.b.value(Op::Math(Math::Rem), &[x[0], y[0]], ty)]
            }
            _ => return Err(mistyped()),
        };
        if result[0] >= first_new {
            let is_counted = self.will_be_constant(x[0]) && self.will_be_constant(y[0]);
            let note = &mut self.notes.of[result[0]];
            note.is_counted = is_counted;
            (note.may_fuse, note.never_wraps) = (flags.contract, flags.no_signed_wrap);
        }
        Ok(result)
    }

    /// Fusing here, and not in a back end, gives every device the same bits.
    fn float_sum(&mut self, op: Binary, flags: Flags, x: Value, y: Value) -> Value {
        let factors = |value| {
            self.b
                .operands_of(FMul, value)
                .filter(|_| flags.contract && self.notes.of[value].may_fuse)
        };
        let (left, right) = (factors(x), factors(y));
        let mut signed = |value| if op == Binary::Sub { self.b.alu(FNeg, &[value]) } else { value };
        let args = match (left, right) {
            (Some([a, b]), _) => [a, b, signed(y)],
            (_, Some([a, b])) => [signed(a), b, x],
            _ => return self.b.alu(if op == Binary::Sub { FSub } else { FAdd }, &[x, y]),
        };
        self.b.alu(Fma, &args)
    }

    fn compare(&mut self, predicate: u8, shape: &Shape, x: &[Value], y: &[Value]) -> Result<Value> {
        let bits = match *shape {
            Shape::Float(_) if predicate < 16 => {
                return Ok(self.compare_floats(predicate, x[0], y[0]));
            }
            Shape::Int(bits) => bits,
            _ => self.b.ty(x[0]).bits(),
        };
        let (alu, swaps) = *[
            (Eq, false),
            (Ne, false),
            (LtU, true),
            (LeU, true),
            (LtU, false),
            (LeU, false),
            (LtS, true),
            (LeS, true),
            (LtS, false),
            (LeS, false),
        ]
        .get(usize::from(predicate).wrapping_sub(32))
        .ok_or_else(mistyped)?;
        let (x, y) = if swaps { (y, x) } else { (x, y) };
        Ok(integers::compare(&mut self.b, alu, bits, x, y))
    }

    /// The predicate's bits stand for equal, greater, less and unordered.
    pub fn compare_floats(&mut self, predicate: u8, x: Value, y: Value) -> Value {
        let b = &mut self.b;
        match predicate {
            0 => b.bool(false),
            1 => b.alu(FEq, &[x, y]),
            2 => b.alu(FLt, &[y, x]),
            3 => b.alu(FLe, &[y, x]),
            4 => b.alu(FLt, &[x, y]),
            5 => b.alu(FLe, &[x, y]),
            6 => {
                let ways = [b.alu(FLt, &[x, y]), b.alu(FLt, &[y, x])];
                b.alu(Or, &ways)
            }
            7 => {
                let numbers = [b.alu(FEq, &[x, x]), b.alu(FEq, &[y, y])];
                b.alu(And, &numbers)
            }
            14 => b.alu(FNe, &[x, y]),
            _ => {
                let opposite = self.compare_floats(!predicate & 7, x, y);
                self.b.not(opposite)
            }
        }
    }

    fn select(&mut self, condition: &Typed, x: &Typed, y: &Typed) -> Result<Values> {
        let lanes = condition.parts.len();
        if lanes != 1 && lanes != self.lanes(x.ty) {
            return Err(mistyped());
        }
        let each = x.parts.len() / lanes;
        let choose = |(at, (&x, &y)): (usize, (&Value, &Value))| {
            self.b.select(condition.parts[at / each], x, y)
        };
        Ok(x.parts.iter().zip(&y.parts).enumerate().map(choose).collect())
    }
}
