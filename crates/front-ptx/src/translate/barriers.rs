//! `bar` and `barrier`.

use super::Translator;
use crate::Result;
use crate::syntax::Operand;
use warpsmith_ir::{Alu, BarrierOp, MemberOp, Op, Type, Values, WarpOp};

impl Translator<'_, '_> {
    pub(super) fn barrier(&mut self) -> Result<()> {
        if self.modifiers.flag("cluster") {
            return self.cluster_barrier();
        }
        self.modifiers.ignore(|word| matches!(word, "cta" | "aligned"));
        let is_warp = self.modifiers.flag("warp");
        let kinds =
            [("sync", BarrierOp::Wait), ("arrive", BarrierOp::Arrive), ("red", BarrierOp::Count)];
        match self.choice(&kinds)? {
            BarrierOp::Count => self.reduce_block(),
            BarrierOp::Wait if is_warp => {
                let [members] = self.exactly()?;
                let members = self.read(members, Type::I32)?;
                self.b.emit(Op::Warp(WarpOp::Members(MemberOp::Barrier)), &[members], &[]);
                Ok(())
            }
            op => self.block_barrier(op),
        }
    }

    fn block_barrier(&mut self, op: BarrierOp) -> Result<()> {
        let args = self.barrier_operands(self.operands)?;
        match (op, &*args) {
            (BarrierOp::Arrive, [_]) => return Err(self.miscounted(2)),
            (_, &[number]) if self.b.bits(number) == Some(0) => self.b.emit(Op::Barrier, &[], &[]),
            _ => self.b.emit(Op::NamedBarrier(op), &args, &[]),
        };
        Ok(())
    }

    /// Reads the barrier's number, and its count of threads if it has one.
    fn barrier_operands(&mut self, operands: &[Operand]) -> Result<Values> {
        if !matches!(operands.len(), 1 | 2) {
            return Err(self.malformed("takes a barrier's number, and perhaps a count"));
        }
        operands.iter().map(|operand| self.read(operand, Type::I32)).collect()
    }

    fn reduce_block(&mut self) -> Result<()> {
        let compare =
            self.choice(&[("popc", None), ("or", Some(Alu::Ne)), ("and", Some(Alu::Eq))])?;
        self.type_that(|ty| ty.element == if compare.is_some() { Type::BOOL } else { Type::I32 })?;
        let [_, barrier @ .., vote] = self.operands else { return Err(self.miscounted(3)) };
        let mut args = self.barrier_operands(barrier)?;
        let vote = self.read(vote, Type::BOOL)?;
        // All agree just when none objects.
        let counted = if compare == Some(Alu::Eq) { self.b.not(vote) } else { vote };
        args.insert(0, counted);
        let total = self.b.value(Op::NamedBarrier(BarrierOp::Count), &args, Type::I32);
        let result = compare.map_or(total, |alu| self.b.alu_with(alu, total, 0));
        self.result(result)
    }
}
