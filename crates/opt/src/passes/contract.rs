//! Fuses multiplies into the additions that use them, where the source allows that.

use crate::rewrite;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Function, Op, Region, SideTable, Value};

/// Which products are fused. Following the source's own compiler keeps most last places the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contraction {
    /// As nvcc does. Of two, the right is taken: in a running sum the left is the chain.
    Every,
    /// As ispc does: one whose only use is a sum in its own region. Of two, the left is taken.
    SoleUse,
}

pub fn contract_floats(function: &mut Function, contraction: Contraction) {
    let uses = function.use_counts();
    let mut sole_use_in = SideTable::<Value, Option<Region>>::default();
    rewrite(function, |b, inst| {
        let (Op::Alu(alu), &[left, right]) = (inst.op, &*inst.args) else { return None };
        if alu == Alu::FMul && uses[inst.results[0]] == 1 {
            sole_use_in[inst.results[0]] = Some(b.region());
        }
        if !matches!(alu, Alu::FAdd | Alu::FSub) || b.ty(left).bits() < 32 {
            return None;
        }
        let factors = |product| {
            let may_fuse =
                contraction == Contraction::Every || sole_use_in[product] == Some(b.region());
            if may_fuse { b.operands_of(Alu::FMul, product) } else { None }
        };
        let signed = |b: &mut Builder, value| {
            if alu == Alu::FSub { b.alu(Alu::FNeg, &[value]) } else { value }
        };
        let args = match (factors(left), factors(right), contraction) {
            (Some([x, y]), None, _) | (Some([x, y]), _, Contraction::SoleUse) => {
                [x, y, signed(b, right)]
            }
            (_, Some([x, y]), _) => [signed(b, x), y, left],
            (None, None, _) => return None,
        };
        Some(smallvec![b.alu(Alu::Fma, &args)])
    });
}
