//! Machine instructions on virtual registers, in basic blocks. What an instruction is, a back end says.

use regalloc2::{Operand, PRegSet, VReg};
use smallvec::SmallVec;
use warpsmith_ir::entity;

entity!(pub struct Block = "block");

/// What the register allocator must know of an instruction.
pub trait Instruction {
    /// Appends its operands, whose allocations come back in this order.
    fn push_operands(&self, operands: &mut Vec<Operand>);
    /// The registers that it spoils, besides those that it defines.
    fn clobbers(&self) -> PRegSet;
    /// Whether it ends a block that has successors.
    fn is_branch(&self) -> bool;
    /// Whether it ends one that has none.
    fn is_exit(&self) -> bool;
}

#[derive(Debug)]
pub struct BlockData<I> {
    pub params: Vec<VReg>,
    pub insts: Vec<I>,
    pub successors: SmallVec<[Block; 2]>,
    /// What a jump passes to its successor's parameters.
    pub passed: Vec<VReg>,
    pub cold: bool,
    pub is_loop_head: bool,
    /// It leaves a loop, so the loop's other blocks should not have to jump over it.
    pub out_of_line: bool,
}

impl<I> Default for BlockData<I> {
    fn default() -> Self {
        let (params, insts, successors, passed) = Default::default();
        Self {
            params,
            insts,
            successors,
            passed,
            cold: false,
            is_loop_head: false,
            out_of_line: false,
        }
    }
}
