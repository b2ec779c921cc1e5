//! How far a value is known to lie below a bound. After `at + 48 <= len`, neither `at + 8` nor
//! `at + (byte & 15) + 16` needs a check against `len`.
//!
//! Facts are about true numbers, whatever their width. A sum that wraps is only smaller for it, so
//! using a fact needs no proof that nothing wraps. Learning one does.

use super::{Key, Simplifier};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Op, Type, Value};

/// How many operations deep a value is followed.
const DEPTH: u32 = 5;
/// More than this is of no use, and it keeps the sums here from overflowing.
const MOST: u64 = 1 << 32;

impl Simplifier<'_> {
    /// No instruction has this key, whose value is the headroom as a constant.
    fn headroom_key(&self, value: Value, bound: Value) -> Key {
        let pair = [value, bound].map(|it| self.as_number(it));
        Key::new(Op::Alu(LeU), &pair, Type::I64)
    }

    /// One name for all the widths in which a number appears.
    fn as_number(&self, value: Value) -> Value {
        match self.b.as_alu(value) {
            Some((ZeroExtend, &[narrow])) => self.as_number(narrow),
            Some((Truncate, &[wide])) if self.range(wide).high <= self.b.ty(value).mask() => {
                self.as_number(wide)
            }
            _ => value,
        }
    }

    /// Takes in `LtU` or `LeU` of two values.
    pub(super) fn learn_headroom(&mut self, alu: Alu, left: Value, right: Value) {
        let mut room = u64::from(alu == LtU);
        let (mut value, mut bound) = (self.as_number(left), self.as_number(right));
        if let Some((base, offset)) = self.b.with_constant(Add, value)
            && self.range(base).high <= self.b.ty(base).mask() - offset
        {
            value = base;
            room += offset.min(MOST);
        }
        if let Some((base, less)) = self.without_wrapping_less(bound) {
            bound = base;
            room += less.min(MOST);
        }
        if self.b.bits(bound).is_none()
            && self.known_headroom(value, bound).is_none_or(|it| it < room)
        {
            let (key, room) = (self.headroom_key(value, bound), self.b.i64(room));
            self.learn(key, room);
        }
    }

    /// A value as `base - less`, if that does not wrap.
    fn without_wrapping_less(&self, value: Value) -> Option<(Value, u64)> {
        let (base, offset) = self.b.with_constant(Add, value)?;
        let less = offset.wrapping_neg() & self.b.ty(base).mask();
        (less <= self.range(base).low).then_some((base, less))
    }

    fn known_headroom(&self, value: Value, bound: Value) -> Option<u64> {
        self.b.bits(*self.available.get(&self.headroom_key(value, bound))?)
    }

    /// Whether `LtU` or `LeU` of two values follows from what is known.
    pub(super) fn has_headroom(&self, alu: Alu, value: Value, bound: Value) -> bool {
        let needed = u64::from(alu == LtU);
        self.b.bits(bound).is_none() && self.lies_below(value, bound, needed, DEPTH)
    }

    /// Whether `value + needed <= bound`.
    fn lies_below(&self, value: Value, bound: Value, needed: u64, depth: u32) -> bool {
        if self.known_headroom(value, bound).is_some_and(|room| room >= needed) {
            return true;
        }
        let below = |value, more: u64| {
            depth > 0 && more < MOST && self.lies_below(value, bound, needed + more, depth - 1)
        };
        if let Some((base, _)) = self.without_wrapping_less(value) {
            return below(base, 0);
        }
        match self.b.as_alu(value) {
            Some((ZeroExtend | Truncate, &[x])) => below(x, 0),
            Some((Add, &[x, y])) => below(x, self.range(y).high) || below(y, self.range(x).high),
            Some((Sub, &[x, y])) => self.known_headroom(y, x).is_some() && below(x, 0),
            _ => false,
        }
    }
}
