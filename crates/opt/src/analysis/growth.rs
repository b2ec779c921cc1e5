//! What each iteration of a loop adds to a value, such as an address.

use super::{Incoming, Induction};
use rustc_hash::FxHashSet;
use warpsmith_ir::{Alu, Def, Function, Region, Value};

/// How many operations deep a value is followed.
const DEPTH: u32 = 8;

pub struct Growth<'a> {
    function: &'a Function,
    incoming: &'a Incoming,
    body: Region,
    /// The values that the body defines, outside its constructs.
    own: FxHashSet<Value>,
}

/// Takes an extension, its operand and that one's growth. Says whether the result grows the same.
pub type NeverWraps<'a> = dyn FnMut(Alu, Value, u64) -> bool + 'a;

impl<'a> Growth<'a> {
    pub fn in_loop(function: &'a Function, incoming: &'a Incoming, body: Region) -> Self {
        let results = function[body].insts.iter().flat_map(|&inst| &function[inst].results);
        let own = results.chain(&function[body].params).copied().collect();
        Self { function, incoming, body, own }
    }

    /// Whether a value is defined in the loop, and so may change.
    pub fn is_own(&self, value: Value) -> bool {
        self.own.contains(&value)
    }

    /// If it is a constant.
    pub fn of(&self, value: Value, never_wraps: &mut NeverWraps<'_>) -> Option<u64> {
        self.within(value, DEPTH, never_wraps)
    }

    fn within(&self, value: Value, depth: u32, never_wraps: &mut NeverWraps<'_>) -> Option<u64> {
        let function = self.function;
        if !self.is_own(value) {
            return Some(0);
        }
        if let Def::Param(_) = function.def(value) {
            let step = Induction::of(function, self.incoming, self.body, value)?.step;
            return Some(function.ty(step).signed(function.bits(step)?) as u64);
        }
        let (alu, args) = function.as_alu(value)?;
        let mut of = |arg: Value| self.within(arg, depth.checked_sub(1)?, never_wraps);
        match (alu, args) {
            (Alu::Add, &[a, b]) => Some(of(a)?.wrapping_add(of(b)?)),
            (Alu::Shl, &[a, by]) => of(a)?.checked_shl(function.bits(by)?.try_into().ok()?),
            (Alu::Mul, &[a, by]) => Some(of(a)?.wrapping_mul(function.bits(by)?)),
            (Alu::SignExtend | Alu::ZeroExtend, &[a]) if function.ty(a).bits() == 32 => {
                let growth = of(a)?;
                never_wraps(alu, a, growth).then_some(growth)
            }
            _ => None,
        }
    }
}
