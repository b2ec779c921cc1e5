//! Comparisons and selections.

use super::Translator;
use crate::Result;
use crate::types::PtxType;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Type, Value};

const ORDERED: [&str; 6] = ["eq", "ne", "lt", "le", "gt", "ge"];
const UNSIGNED: [&str; 4] = ["lo", "ls", "hi", "hs"];
const UNORDERED: [&str; 8] = ["equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"];

impl<'a> Translator<'_, 'a> {
    /// Takes `.and`, `.or` or `.xor`, with the predicate that is then the last operand.
    pub(super) fn take_combination(&mut self) -> Result<Option<(Alu, Value)>> {
        let Some(alu) = self.modifiers.pick(&[("and", And), ("or", Or), ("xor", Xor)]) else {
            return Ok(None);
        };
        let (last, others) = self.operands.split_last().ok_or_else(|| self.miscounted(4))?;
        self.operands = others;
        Ok(Some((alu, self.read(last, Type::BOOL)?)))
    }

    pub(super) fn take_relation(&mut self, on_floats: bool) -> Result<&'a str> {
        let others: &[_] = if on_floats { &UNORDERED } else { &UNSIGNED };
        let relation = self.modifiers.one_of(&ORDERED).or_else(|| self.modifiers.one_of(others));
        relation.ok_or_else(|| self.malformed("needs a comparison that suits its type"))
    }

    pub(super) fn compare_integers(
        &mut self,
        relation: &str,
        [a, b]: [Value; 2],
        signed: bool,
    ) -> Value {
        let signed = signed && ORDERED.contains(&relation);
        let [less, at_most] = if signed { [LtS, LeS] } else { [LtU, LeU] };
        match relation {
            "eq" => self.b.alu(Eq, &[a, b]),
            "ne" => self.b.alu(Ne, &[a, b]),
            "lt" | "lo" => self.b.alu(less, &[a, b]),
            "le" | "ls" => self.b.alu(at_most, &[a, b]),
            "gt" | "hi" => self.b.alu(less, &[b, a]),
            _ => self.b.alu(at_most, &[b, a]),
        }
    }

    fn compare_floats(&mut self, relation: &str, [a, b]: [Value; 2]) -> Value {
        let opposite = match relation {
            "eq" => return self.b.alu(FEq, &[a, b]),
            "neu" => return self.b.alu(FNe, &[a, b]),
            "lt" => return self.b.alu(FLt, &[a, b]),
            "le" => return self.b.alu(FLe, &[a, b]),
            "gt" => return self.b.alu(FLt, &[b, a]),
            "ge" => return self.b.alu(FLe, &[b, a]),
            "ne" | "nan" => {
                let sides = [[a, b], [b, a]].map(|pair| match relation {
                    "ne" => self.b.alu(FLt, &pair),
                    _ => self.b.is_nan(pair[0]),
                });
                return self.b.alu(Or, &sides);
            }
            "equ" => "ne",
            "ltu" => "ge",
            "leu" => "gt",
            "gtu" => "le",
            "geu" => "lt",
            _ => "nan",
        };
        let fails = self.compare_floats(opposite, [a, b]);
        self.b.not(fails)
    }

    /// Compares the operands of `set` or `setp`: once, or once for each half.
    fn comparisons(&mut self, ty: PtxType) -> Result<Vec<Value>> {
        let relation = self.take_relation(ty.is_float())?;
        let flushes = self.modifiers.flag("ftz") && ty.is_float() && ty.element != Type::F64;
        let operands = self.sources([ty.whole(); 2])?;
        let compare = |start| {
            let pair = operands.map(|operand| self.b.extract(operand, start, ty.element));
            if !ty.is_float() {
                return self.compare_integers(relation, pair, ty.is_signed());
            }
            let pair = pair.map(|operand| self.flush_if(flushes, operand));
            self.compare_floats(relation, pair)
        };
        Ok((0..ty.whole().bits()).step_by(ty.element.bits() as usize).map(compare).collect())
    }

    fn combined(&mut self, outcome: Value, combination: Option<(Alu, Value)>) -> Value {
        combination.map_or(outcome, |(alu, other)| self.b.alu(alu, &[outcome, other]))
    }

    pub fn set_predicate(&mut self) -> Result<()> {
        let (combination, ty) = (self.take_combination()?, self.data_type()?);
        let outcomes = self.comparisons(ty)?;
        let first = self.combined(outcomes[0], combination);
        if self.results().1.is_none() {
            return self.result(first);
        }
        let second = outcomes.get(1).copied().unwrap_or_else(|| self.b.not(outcomes[0]));
        let second = self.combined(second, combination);
        self.write_pair(first, second)
    }

    pub fn set_number(&mut self) -> Result<()> {
        let combination = self.take_combination()?;
        let (to, from) = (self.data_type()?, self.data_type()?);
        if (to.packed || from.packed)
            && (to.whole().bits() != 32
                || from.whole().bits() != 32
                || !from.packed
                || to.element == Type::F32)
        {
            return Err(self.malformed("mixes packed and single types"));
        }
        let element = if from.packed && !to.packed { Type::I16 } else { to.element };
        let yes = if to.is_float() {
            self.b.float(element, 1.0)
        } else {
            self.b.constant(element, u64::MAX)
        };
        let no = self.b.constant(element, 0);
        let mut numbers = self.comparisons(from)?;
        for outcome in &mut numbers {
            let holds = self.combined(*outcome, combination);
            *outcome = self.b.select(holds, yes, no);
        }
        let result = if from.packed { self.b.pack(&numbers, Type::I32) } else { numbers[0] };
        self.result(result)
    }

    pub fn select_by_predicate(&mut self) -> Result<()> {
        let ty = self.type_that(|_| true)?.whole();
        let [a, b, condition] = self.sources([ty, ty, Type::BOOL])?;
        let chosen = self.b.select(condition, a, b);
        self.result(chosen)
    }

    pub fn select_by_sign(&mut self) -> Result<()> {
        let ty = self.data_type()?.whole();
        let test = self.type_that(|ty| ty.element.bits() == 32 && !ty.packed)?;
        let flushes = test.is_float() && self.modifiers.flag("ftz");
        let [a, b, number] = self.sources([ty, ty, test.element])?;
        let pair = [self.b.like(number, 0), self.flush_if(flushes, number)];
        let not_negative = self.b.alu(if test.is_float() { FLe } else { LeS }, &pair);
        let chosen = self.b.select(not_negative, a, b);
        self.result(chosen)
    }
}
