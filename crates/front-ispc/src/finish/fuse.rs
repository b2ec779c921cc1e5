//! Fuses the multiplies that ispc does, so that results agree with its own in most last places.

use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, Function, Op, Region, SideTable, Value};
use warpsmith_opt::rewrite;

/// A product is fused into a sum that is its only use, and stands in the same region.
pub fn fuse_multiplies(function: &mut Function) {
    let uses = function.use_counts();
    let mut homes = SideTable::<Value, Option<Region>>::default();
    rewrite(function, |b, inst| {
        let (Op::Alu(alu), &[left, right]) = (inst.op, &*inst.args) else { return None };
        if alu == Alu::FMul && uses[inst.results[0]] == 1 && b.ty(left).bits() >= 32 {
            homes[inst.results[0]] = Some(b.region());
        }
        if !matches!(alu, Alu::FAdd | Alu::FSub) {
            return None;
        }
        let product =
            |value| b.operands_of(Alu::FMul, value).filter(|_| homes[value] == Some(b.region()));
        let signed = |b: &mut Builder, value| {
            if alu == Alu::FSub { b.alu(Alu::FNeg, &[value]) } else { value }
        };
        let args = match (product(left), product(right)) {
            (Some([x, y]), _) => [x, y, signed(b, right)],
            (_, Some([x, y])) => [signed(b, x), y, left],
            _ => return None,
        };
        Some(smallvec![b.alu(Alu::Fma, &args)])
    });
}
