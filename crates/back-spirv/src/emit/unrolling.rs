//! The loops that a driver must not unroll.
//!
//! Where `counter + step` is tested against a bound without sign, Mesa's drivers count on no more
//! turns than a start at zero gives. But a start just below zero wraps, and gives one more.

use rustc_hash::FxHashSet;
use warpsmith_ir::{Alu, Function, InstData, Op, Value};

/// The parameters of loops that have such a test.
pub fn miscounted_counters(function: &Function) -> FxHashSet<Value> {
    let (mut start_unknown, mut counters) = (FxHashSet::default(), FxHashSet::default());
    let is_known = |bound| {
        function.bits(bound).is_some() || function.operands_of::<2>(Alu::MinU, bound).is_some()
    };
    function.walk(function.body, &mut |_, inst: &InstData| match inst.op {
        Op::Loop(body) => {
            let starts = function[body].params.iter().zip(&inst.args);
            start_unknown.extend(
                starts.filter(|&(_, &start)| function.bits(start).is_none()).map(|it| *it.0),
            );
        }
        Op::Alu(Alu::LtU | Alu::LeU) => {
            for [sum, bound] in [[inst.args[0], inst.args[1]], [inst.args[1], inst.args[0]]] {
                let addends = function.operands_of::<2>(Alu::Add, sum).filter(|_| is_known(bound));
                counters.extend(addends.into_iter().flatten());
            }
        }
        _ => {}
    });
    &start_unknown & &counters
}
