//! Register allocation, which `regalloc2` does.

use crate::machine::{Block, BlockData, Instruction};
use crate::{VectorUnit, too_large};
use regalloc2::{
    self as ra, InstRange, MachineEnv, Operand, PRegSet, RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;
use warpsmith_ir::{Class, Diagnostic, SideTable, Table};

pub const SPILL_SLOT_BYTES: usize = 8;

/// Instructions are numbered through the blocks in `order`. They use this many virtual registers.
pub fn allocate<I: Instruction>(
    blocks: &Table<Block, BlockData<I>>,
    order: &[Block],
    vregs: usize,
    unit: &VectorUnit,
) -> Result<ra::Output, Diagnostic> {
    if vregs >= VReg::MAX {
        return Err(too_large());
    }
    let classes = [RegClass::Int, RegClass::Float, RegClass::Vector];
    let environment = MachineEnv {
        preferred_regs_by_class: classes.map(unit.registers),
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options =
        RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    let view = View::of(blocks, order, vregs, unit);
    ra::run(&view, &environment, &options).map_err(|error| {
        Diagnostic::error(Class::Internal, format!("register allocation failed: {error}"))
    })
}

struct View<'a, I> {
    vregs: usize,
    vector_bytes: usize,
    blocks: Vec<BlockView<'a, I>>,
    /// Each instruction, and where its operands lie.
    insts: Vec<(&'a I, std::ops::Range<usize>)>,
    operands: Vec<Operand>,
}

struct BlockView<'a, I> {
    data: &'a BlockData<I>,
    insts: InstRange,
    successors: SmallVec<[ra::Block; 2]>,
    predecessors: SmallVec<[ra::Block; 2]>,
}

impl<'a, I: Instruction> View<'a, I> {
    fn of(
        blocks: &'a Table<Block, BlockData<I>>,
        order: &[Block],
        vregs: usize,
        unit: &VectorUnit,
    ) -> Self {
        let mut position = SideTable::<Block, usize>::beside(blocks);
        order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
        let mut view = Self {
            vregs,
            vector_bytes: unit.vector_bytes as usize,
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
        };
        for &block in order {
            let (data, start) = (&blocks[block], ra::Inst::new(view.insts.len()));
            for inst in &data.insts {
                let first = view.operands.len();
                inst.push_operands(&mut view.operands);
                view.insts.push((inst, first..view.operands.len()));
            }
            view.blocks.push(BlockView {
                data,
                insts: InstRange::new(start, ra::Inst::new(view.insts.len())),
                successors: data
                    .successors
                    .iter()
                    .map(|&next| ra::Block::new(position[next]))
                    .collect(),
                predecessors: SmallVec::new(),
            });
        }
        for index in 0..view.blocks.len() {
            for next in view.blocks[index].successors.clone() {
                view.blocks[next.index()].predecessors.push(ra::Block::new(index));
            }
        }
        view
    }
}

impl<I: Instruction> ra::Function for View<'_, I> {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }

    fn block_insns(&self, block: ra::Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: ra::Block) -> &[VReg] {
        &self.blocks[block.index()].data.params
    }

    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.blocks[block.index()].data.cold
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        self.insts[inst.index()].0.is_exit()
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        self.insts[inst.index()].0.is_branch()
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].data.passed
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].1.clone()]
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        self.insts[inst.index()].0.clobbers()
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        // The third class is for masks, which have a bit to a lane.
        if class == RegClass::Float { self.vector_bytes / SPILL_SLOT_BYTES } else { 1 }
    }
}
