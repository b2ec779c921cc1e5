//! Register allocation, which `regalloc2` does.

use crate::machine::{
    Arg, Block, BlockData, Function, Kind, R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI,
};
use crate::too_large;
use regalloc2::{
    self as ra, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, PReg, PRegSet,
    RegClass, RegallocOptions, VReg,
};
use smallvec::SmallVec;
use warpsmith_ir::{Class, Diagnostic, SideTable};

pub const SPILL_SLOT_BYTES: usize = 8;
const RSP: usize = 4;
const RBP: usize = 5;

/// Instructions are numbered through the blocks in program order.
pub fn allocate(function: &Function) -> Result<ra::Output, Diagnostic> {
    let environment = MachineEnv {
        preferred_regs_by_class: [
            registers(RegClass::Int),
            registers(RegClass::Float),
            PRegSet::empty(),
        ],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options =
        RegallocOptions { validate_ssa: cfg!(debug_assertions), ..RegallocOptions::default() };
    let view = View::of(function);
    if function.vregs >= VReg::MAX {
        return Err(too_large());
    }
    ra::run(&view, &environment, &options).map_err(|error| {
        Diagnostic::error(Class::Internal, format!("register allocation failed: {error}"))
    })
}

fn registers(class: RegClass) -> PRegSet {
    let is_free = |&number: &usize| class == RegClass::Float || number != RSP && number != RBP;
    (0..16).filter(is_free).map(|number| PReg::new(number, class)).collect()
}

/// The allocator's operands for one argument. `emit` reads their allocations back in this order.
fn push_operands(arg: Arg, operands: &mut Vec<Operand>, first: usize) {
    match arg {
        Arg::Def(to, _) => operands.push(Operand::reg_def(to)),
        Arg::EarlyDef(to, _) => operands.push(Operand::reg_def_at_start(to)),
        Arg::Use(from, _) => operands.push(Operand::reg_use(from)),
        Arg::Source(from, _) => operands.push(Operand::any_use(from)),
        Arg::Update { from, to, .. } => {
            let reused = operands.len() - first;
            operands.extend([Operand::reg_use(from), Operand::reg_reuse_def(to, reused)]);
        }
        Arg::ImpliedUse(from, register) => operands.push(Operand::reg_fixed_use(from, register)),
        Arg::ImpliedDef(to, register) => operands.push(Operand::reg_fixed_def(to, register)),
        Arg::Memory(address) => operands.extend(address.registers().map(Operand::reg_use)),
        Arg::Immediate(..) => {}
    }
}

struct View<'a> {
    vregs: usize,
    blocks: Vec<BlockView<'a>>,
    /// Each instruction's kind, and where its operands lie.
    insts: Vec<(Kind, std::ops::Range<usize>)>,
    operands: Vec<Operand>,
}

struct BlockView<'a> {
    data: &'a BlockData,
    insts: InstRange,
    successors: SmallVec<[ra::Block; 2]>,
    predecessors: SmallVec<[ra::Block; 2]>,
}

impl<'a> View<'a> {
    fn of(function: &'a Function) -> Self {
        let mut position = SideTable::<Block, usize>::beside(&function.blocks);
        function.order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
        let mut view = Self {
            vregs: function.vregs,
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
        };
        for &block in &function.order {
            let (data, start) = (&function.blocks[block], ra::Inst::new(view.insts.len()));
            for inst in &data.insts {
                let first = view.operands.len();
                inst.args.iter().for_each(|&arg| push_operands(arg, &mut view.operands, first));
                view.insts.push((inst.kind, first..view.operands.len()));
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

impl ra::Function for View<'_> {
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
        matches!(self.insts[inst.index()].0, Kind::Return | Kind::Trap)
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        matches!(self.insts[inst.index()].0, Kind::Jump | Kind::Branch)
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].data.passed
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].1.clone()]
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        match self.insts[inst.index()].0 {
            Kind::Yield => registers(RegClass::Int) | registers(RegClass::Float),
            Kind::Call => {
                let scratch = [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11].into_iter();
                let mut lost = scratch.collect::<PRegSet>() | registers(RegClass::Float);
                for operand in self.inst_operands(inst) {
                    if let (OperandKind::Def, OperandConstraint::FixedReg(result)) =
                        (operand.kind(), operand.constraint())
                    {
                        lost.remove(result);
                    }
                }
                lost
            }
            _ => PRegSet::empty(),
        }
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == RegClass::Int { 1 } else { 32 / SPILL_SLOT_BYTES }
    }
}
