//! Arithmetic on a whole warp. All of it is the IR's own evaluation.

use crate::program::Step;
use crate::register::{LANES, first, lanes};
use crate::unwritten::{Origin, Unwritten, propagate};
use crate::warp::Warp;
use warpsmith_ir::{Alu, Type};

/// One opcode on one pair of types, in every lane.
pub(crate) type Specialised = fn([&[u64; LANES]; 3], &mut [u64; LANES]);

/// Fewer neighbouring lanes than this are cheaper to compute alone than with the rest of the warp.
const FEW_LANES: usize = 4;

/// With the opcode and the types fixed, rustc turns the evaluation into a few vector instructions.
macro_rules! specialise {
    ($wanted:expr; $($alus:tt for $($from:ident -> $to:ident),+;)*) => {
        $($(specialise!(@each $wanted, $alus, $from, $to);)+)*
    };
    (@each $wanted:expr, [$($alu:ident),+], $from:ident, $to:ident) => {$(
        if $wanted == (Alu::$alu, Type::$from, Type::$to) {
            return Some(|[a, b, c], out| {
                for (lane, out) in out.iter_mut().enumerate() {
                    *out = Alu::$alu.evaluate(Type::$from, Type::$to, [a[lane], b[lane], c[lane]]);
                }
            });
        }
    )+};
}

/// The fast form of the commonest operations.
pub(crate) fn specialised(alu: Alu, from: Type, to: Type) -> Option<Specialised> {
    specialise! { (alu, from, to);
        [Add, Sub, Mul, And, Or, Xor, Shl, ShrU] for I32 -> I32, I64 -> I64;
        [Eq, Ne, LtU, LtS, LeU, LeS] for I32 -> BOOL, I64 -> BOOL;
        [And, Or, Xor] for BOOL -> BOOL;
        [FAdd, FSub, FMul, FDiv] for F32 -> F32, F64 -> F64;
        [ZeroExtend, SignExtend] for I32 -> I64;
        [Truncate] for I64 -> I32;
        [Bitcast] for I32 -> F32, F32 -> I32;
    }
    None
}

#[inline]
pub(crate) fn compute(
    warp: &mut Warp,
    step: &Step,
    alu: Alu,
    from: Type,
    fast: Option<Specialised>,
) {
    let (active, site) = (warp.control.active, warp.site());
    let range = first(active)..LANES - active.leading_zeros() as usize;
    let (out, [a, b, c]) = warp.split(step.results[0], [step.args[0], step.args[1], step.args[2]]);
    match fast {
        Some(fast) if range.len() >= FEW_LANES => fast([&a.bits, &b.bits, &c.bits], &mut out.bits),
        _ => {
            let args = [&a.bits[range.clone()], &b.bits[range.clone()], &c.bits[range.clone()]];
            alu.evaluate_lanes(from, step.ty, args, &mut out.bits[range]);
        }
    }
    out.doubtful = 0;
    for lane in lanes((a.doubtful | b.doubtful | c.doubtful) & active) {
        let values = [a, b, c].map(|arg| arg.bits[lane]);
        let operands = [a, b, c].map(|arg| arg.unwritten(lane));
        let unwritten = propagate(alu, [from, step.ty], values, operands);
        let is_copy = matches!(alu, Alu::Bitcast | Alu::Select);
        out.set_unwritten(lane, if is_copy { unwritten } else { unwritten.used_at(site) });
    }
    if matches!(alu, Alu::DivS | Alu::DivU | Alu::RemS | Alu::RemU) {
        let undefined = Unwritten::new(step.ty.mask(), Origin::Division { site });
        for lane in lanes(active & !b.doubtful).filter(|&lane| b.bits[lane] == 0) {
            out.set_unwritten(lane, undefined);
        }
    }
}
