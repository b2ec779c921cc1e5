//! Warp operations, on subgroups that hold one warp or several.

use super::Emitter;
use super::module::Id;
use crate::Feature;
use spirv::{BuiltIn, Capability, GroupOperation, Op as S, Scope, Word};
use warpsmith_ir::{Alu, InstData, Shuffle, Type, WarpOp};

impl Emitter<'_> {
    pub(super) fn warp(&mut self, op: WarpOp, data: &InstData) {
        // Without it, lanes that have parted at a branch may come here one group after another.
        self.need(Feature::MaximalReconvergence);
        let Some(&result) = data.results.first() else { return self.barrier(Scope::Subgroup) };
        let (ty, scope) = (self.function.ty(result), self.module.word(Scope::Subgroup as Word));
        let mut args = [vec![scope], self.operands(&data.args)].concat();
        let shares_subgroup = self.options.subgroup > self.kernel.warp_width;
        let (capability, op) = match op {
            WarpOp::Ballot => return self.ids[result] = self.ballot(&args),
            WarpOp::Any => (Capability::GroupNonUniformVote, S::GroupNonUniformAny),
            WarpOp::All => (Capability::GroupNonUniformVote, S::GroupNonUniformAll),
            WarpOp::Shuffle(Shuffle::Xor) => {
                (Capability::GroupNonUniformShuffle, S::GroupNonUniformShuffleXor)
            }
            WarpOp::Shuffle(_) => {
                if shares_subgroup {
                    let first = self.subgroup_lane_bits(!(self.kernel.warp_width - 1));
                    args[2] = self.compute(S::BitwiseOr, Type::I32, &[first, args[2]]);
                }
                (Capability::GroupNonUniformShuffle, S::GroupNonUniformShuffle)
            }
            WarpOp::Reduce(alu) if shares_subgroup => {
                args.insert(1, GroupOperation::ClusteredReduce as Word);
                args.push(self.module.word(self.kernel.warp_width));
                (Capability::GroupNonUniformClustered, reduction(alu))
            }
            WarpOp::Reduce(alu) => {
                args.insert(1, GroupOperation::Reduce as Word);
                (Capability::GroupNonUniformArithmetic, reduction(alu))
            }
            _ => unreachable!("{op:?} is lowered before it is written"),
        };
        self.require(capability);
        self.ids[result] = self.compute(op, ty, &args);
    }

    /// Some bits of the invocation's place in its subgroup.
    pub(super) fn subgroup_lane_bits(&mut self, mask: u32) -> Id {
        let (lane, mask) =
            (self.built_in(BuiltIn::SubgroupLocalInvocationId, None), self.module.word(mask));
        self.compute(S::BitwiseAnd, Type::I32, &[lane, mask])
    }

    fn ballot(&mut self, args: &[Id]) -> Id {
        self.require(Capability::GroupNonUniformBallot);
        let (ty, width) = (self.vector_type(Type::I32, 4), self.kernel.warp_width);
        let words = self.put(S::GroupNonUniformBallot, ty, args);
        let word = if self.options.subgroup > 32 {
            let (first, shift) = (self.subgroup_lane_bits(!31), self.module.word(5));
            let index = self.compute(S::ShiftRightLogical, Type::I32, &[first, shift]);
            self.compute(S::VectorExtractDynamic, Type::I32, &[words, index])
        } else {
            self.compute(S::CompositeExtract, Type::I32, &[words, 0])
        };
        if width >= self.options.subgroup.min(32) {
            return word;
        }
        let (first, count) = (self.subgroup_lane_bits(32 - width), self.module.word(width));
        self.compute(S::BitFieldUExtract, Type::I32, &[word, first, count])
    }
}

fn reduction(alu: Alu) -> S {
    match alu {
        Alu::Add => S::GroupNonUniformIAdd,
        Alu::Mul => S::GroupNonUniformIMul,
        Alu::MinS => S::GroupNonUniformSMin,
        Alu::MinU => S::GroupNonUniformUMin,
        Alu::MaxS => S::GroupNonUniformSMax,
        Alu::MaxU => S::GroupNonUniformUMax,
        Alu::And => S::GroupNonUniformBitwiseAnd,
        Alu::Or => S::GroupNonUniformBitwiseOr,
        Alu::Xor => S::GroupNonUniformBitwiseXor,
        _ => unreachable!("{alu:?} is not associative"),
    }
}
