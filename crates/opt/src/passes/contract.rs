//! Fuses multiplies into the additions that use them, which only fast maths allows.

use crate::rewrite;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Function, Op};

pub fn contract_floats(function: &mut Function) {
    rewrite(function, |b, inst| {
        let (Op::Alu(alu @ (Alu::FAdd | Alu::FSub)), &[left, right]) = (inst.op, &*inst.args)
        else {
            return None;
        };
        let signed = |b: &mut warpsmith_ir::Builder, value| {
            if alu == Alu::FSub { b.alu(Alu::FNeg, &[value]) } else { value }
        };
        // In a running sum the right operand is the newer product, and the left is the chain.
        let args = match (b.operands_of(Alu::FMul, left), b.operands_of(Alu::FMul, right)) {
            _ if b.ty(left).bits() < 32 => return None,
            (_, Some([x, y])) => [signed(b, x), y, left],
            (Some([x, y]), None) => [x, y, signed(b, right)],
            (None, None) => return None,
        };
        Some(smallvec![b.alu(Alu::Fma, &args)])
    });
}
