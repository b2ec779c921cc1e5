//! Values that are only likely to be affine or uniform. Each has the base that it would then have,
//! and a scalar guard that holds only if it does.

use super::Widener;
use super::values::Wide;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{InstData, Value};

impl Widener<'_> {
    pub(super) fn guessed(&mut self, alu: Alu, data: &InstData) -> Wide {
        let (base, mut guard) = self.base_and_guard(alu, data);
        for &arg in &data.args {
            if let Some(inherited) = self.wide[arg].guard {
                guard = self.b.and(guard, inherited);
            }
        }
        let divides = matches!(alu, DivS | DivU | RemS | RemU);
        let is_slow = divides && self.source.bits(data.args[1]).is_none();
        let vector = if is_slow || !self.has_vector_form(alu, data) {
            Wide::vector(self.spread_if(guard, base, alu, data))
        } else {
            self.deferred(alu, data)
        };
        Wide { scalar: Some(base), guard: Some(guard), ..vector }
    }

    /// The vector, from the base where the guard holds.
    fn spread_if(&mut self, guard: Value, base: Value, alu: Alu, data: &InstData) -> Value {
        let ty = self.source.ty(data.results[0]);
        let label = self.b.begin_if(guard, &[ty.with_lanes(self.lanes)]);
        let even = self.evenly_from(base, self.stride(data.results[0]));
        self.b.break_to(label, &[even]);
        self.b.begin_else();
        self.b.mark_cold();
        let computed = match self.has_vector_form(alu, data) {
            true => self.on_vectors(alu, data),
            false => self.in_each_lane(data),
        };
        self.b.break_to(label, &[computed]);
        self.b.end()[0]
    }

    fn stride(&self, value: Value) -> i64 {
        self.divergence.shape(value).stride().expect("the value is not varying")
    }

    /// How far the last lane of a rising value lies above the first.
    fn span(&self, value: Value) -> u64 {
        self.stride(value) as u64 * (u64::from(self.lanes) - 1)
    }

    /// The guard is the instruction's own, without those of its operands.
    fn base_and_guard(&mut self, alu: Alu, data: &InstData) -> (Value, Value) {
        let always = self.b.bool(true);
        if alu == Select {
            return self.of_choice(data);
        }
        let (first, last) = (data.args[0], data.args[data.args.len() - 1]);
        let (even, uniform) = if self.stride(first) == 0 { (last, first) } else { (first, last) };
        let guard = match alu {
            _ if data.args.iter().all(|&arg| self.stride(arg) == 0) => always,
            ZeroExtend | SignExtend => {
                let spread = self.spread(first, alu == SignExtend);
                let (lowest, span) = spread.expect("the analysis takes only short strides");
                self.b.alu_with(LeU, lowest, !span)
            }
            MinS | MinU | MaxS | MaxU => {
                let compare = if matches!(alu, MinS | MaxS) { LeS } else { LeU };
                let [low, high] =
                    if matches!(alu, MinS | MinU) { [even, uniform] } else { [uniform, even] };
                let is_inside = self.surely_below(compare, low, high);
                return (
                    self.scalar(even),
                    is_inside.expect("the analysis takes only short strides"),
                );
            }
            DivS | DivU | RemS | RemU => return self.of_division(alu, even, uniform),
            Xor if self.source.bits(last) == Some(self.source.ty(last).mask()) => always,
            And | Or | Xor | ShrS | ShrU => {
                self.stays_in_low_bits(alu, even, uniform, data.results[0])
            }
            _ => always,
        };
        (self.base_of(alu, data), guard)
    }

    fn of_choice(&mut self, data: &InstData) -> (Value, Value) {
        let [condition, a, b] = [0, 1, 2].map(|index| data.args[index]);
        let stride = self.stride(data.results[0]);
        if self.stride(a) != self.stride(b) {
            let holds = self.stride(a) == stride;
            return (self.scalar(if holds { a } else { b }), self.surely(condition, holds));
        }
        let (all, none) = (self.surely(condition, true), self.surely(condition, false));
        let (a, b) = (self.scalar(a), self.scalar(b));
        (self.b.select(all, a, b), self.b.or(all, none))
    }

    /// Every lane has the first one's quotient, if no multiple of the divisor lies between them.
    fn of_division(&mut self, alu: Alu, dividend: Value, divisor: Value) -> (Value, Value) {
        let (ty, span) = (self.source.ty(dividend), self.span(dividend));
        let (first, divisor) = (self.scalar(dividend), self.scalar(divisor));
        let greatest = if matches!(alu, DivS | RemS) { ty.mask() >> 1 } else { ty.mask() };
        let quotient = self.b.alu(DivU, &[first, divisor]);
        let whole = self.b.mul(quotient, divisor);
        let remainder = self.b.sub(first, whole);
        let last_remainder = self.b.alu_with(Add, remainder, span);
        let in_one_row = self.b.alu(LtU, &[last_remainder, divisor]);
        // Past these bounds a lane wraps, or an operand is negative.
        let is_plain = self.b.alu_with(LeU, first, greatest - span);
        let is_positive = self.b.alu_with(LeU, divisor, greatest);
        let are_plain = self.b.and(is_plain, is_positive);
        let guard = self.b.and(are_plain, in_one_row);
        (if matches!(alu, DivS | DivU) { quotient } else { remainder }, guard)
    }

    /// Whether the lanes differ only in low bits, all of which the operation keeps or drops.
    fn stays_in_low_bits(&mut self, alu: Alu, even: Value, uniform: Value, result: Value) -> Value {
        let operand = self.scalar(uniform);
        let lowest_other = match alu {
            ShrS | ShrU => {
                let one = self.b.like(operand, 1);
                self.b.alu(Shl, &[one, operand])
            }
            And if self.stride(result) != 0 => self.b.not(operand),
            _ => operand,
        };
        let below = self.b.alu_with(Sub, lowest_other, 1);
        let clear = self.b.not(lowest_other);
        let low_bits = self.b.and(below, clear);
        let margin = self.b.like(operand, self.span(even) - 1);
        let room = self.less_or_zero(low_bits, margin);
        let first = self.scalar(even);
        let start = self.b.and(first, low_bits);
        self.b.alu(LtU, &[start, room])
    }
}
