//! The operations that the standard library is made of.

use super::Lowerer;
use crate::error::Result;
use crate::plan::Host;
use crate::tree::{Expr, Formula, Intrinsic};
use crate::types::Type;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Op, Order, Ordering, Scope, Space, Value, Values, WarpOp,
};
use warpsmith_lower::maths::{Number, elementary, formula, special};

const ORDERING: Ordering = Ordering { order: Order::SeqCst, scope: Scope::Device };

impl<'u> Lowerer<'u, '_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: &Intrinsic,
        operands: &'u [Expr],
        ty: Type,
    ) -> Result<Values> {
        let args = self.expressions(operands)?;
        let results: Vec<_> = self.leaves(ty)?.iter().map(|leaf| leaf.ty).collect();
        let value = match *intrinsic {
            Intrinsic::Math(math) => self.b.value(Op::Math(math), &args, results[0]),
            Intrinsic::Formula(which) => formula(&mut self.b, &args, |x, y| write_out(which, x, y)),
            Intrinsic::Mask => self.mask,
            Intrinsic::Ballot => self.ballot(args[0]),
            Intrinsic::Any => self.any(args[0]),
            Intrinsic::Reduce(alu) => {
                self.b.value(Op::Warp(WarpOp::Reduce(alu)), &args, results[0])
            }
            Intrinsic::Shuffle => self.shuffle(args[0], args[1]),
            Intrinsic::Atomic(op) => self.atomic(op, &args, ty.is_varying()),
            Intrinsic::IsNative => {
                let is_native = self.is_native();
                self.b.bool(is_native)
            }
            Intrinsic::Alloca(size) => {
                let symbol = self.gang_memory("<alloca>", size.into(), 64);
                self.gang_address(symbol)
            }
            Intrinsic::Host { symbol, feature } => {
                if self.host().is_none() {
                    return self.needs_cpu(feature);
                }
                let values = self.call_host(symbol, &args, &results);
                if self.host() == Some(Host::Remote) {
                    self.leave_if_failed();
                }
                return Ok(values);
            }
            Intrinsic::Fence => {
                self.b.emit(Op::Fence(ORDERING), &[], &[]);
                return Ok(Values::new());
            }
            Intrinsic::Assert(ref text) => {
                self.assert(text, args[0], operands[0].ty.is_varying());
                return Ok(Values::new());
            }
            Intrinsic::Sync => {
                self.sync();
                return Ok(Values::new());
            }
        };
        Ok(Values::from_slice(&[value]))
    }

    fn atomic(&mut self, op: AtomicOp, args: &[Value], is_varying: bool) -> Value {
        let ty = self.b.ty(args[1]);
        let access = Access { atomic: Some(ORDERING), ..Access::new(Space::Global, ty.bytes()) };
        let predicate = if is_varying { self.mask } else { self.b.alu_with(Alu::Eq, self.lane, 0) };
        let old =
            self.b.value(Op::Atomic(op, access), &[&[args[0], predicate], &args[1..]].concat(), ty);
        let first = self.b.i32(0);
        if is_varying { old } else { self.shuffle(old, first) }
    }
}

fn write_out<'a>(formula: Formula, x: Number<'a>, y: Number<'a>) -> Number<'a> {
    match formula {
        Formula::Erf => special::erf(x),
        Formula::Erfc => special::erfc(x),
        Formula::Ldexp => elementary::scale(x, y.convert(Alu::SignedToFloat, x.ty())),
        Formula::Fraction => elementary::split_exponent(x)[0],
        Formula::Exponent => elementary::split_exponent(x)[1],
    }
}
