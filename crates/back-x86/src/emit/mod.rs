//! Lays out the blocks and encodes them.

mod alignment;
mod evex;
mod frame;

use crate::machine::{Address, Arg, Base, Block, Function, Inst, Kind, Module, Pool, Size};
use crate::{Level, PADDING, Program};
use iced_x86::Code::{self, *};
use iced_x86::Register::{self, *};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, OpKind};
use regalloc2::{self as ra, Allocation, Edit, PReg, ProgPoint, RegClass};
use warpsmith_back_cpu::{Needs, SPILL_SLOT_BYTES, too_large};
use warpsmith_ir::limits::MAX_CALL_DEPTH;
use warpsmith_ir::{Callee, Class, Diagnostic, Entity, SideTable, Symbol};

/// A loop's first block is repeated at its end, in place of a jump, if it is a test this short.
const SHORT_TEST: usize = 6;

type Encoded = Result<(), IcedError>;

pub fn emit(
    module: &Module,
    allocations: &[ra::Output],
    needs: Needs,
) -> Result<Program, Diagnostic> {
    let frames: Vec<_> = module
        .functions
        .iter()
        .zip(allocations)
        .map(|(function, allocation)| {
            let spills = allocation.num_spillslots * SPILL_SLOT_BYTES;
            (function.frame_bytes as usize + spills).next_multiple_of(64)
        })
        .collect();
    let frames_bytes = frames[0] * needs.fibers as usize;
    let largest = frames.iter().copied().fold(frames_bytes, usize::max);
    if largest > i32::MAX as usize || module.pool.bytes.len() > 1 << 30 {
        return Err(too_large());
    }
    let stack_bytes = stack_bytes(&frames[1..], needs.recurses);

    let (mut encoder, mut length) = (Encoder::new(64), 0);
    let (mut patches, mut links, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for ((function, allocation), &frame_bytes) in
        module.functions.iter().zip(allocations).zip(&frames)
    {
        let mut emitter = Emitter {
            function,
            allocation,
            level: module.level,
            frame_bytes: frame_bytes as i32,
            first_inst: first_instructions(function),
            encoder: &mut encoder,
            length,
            starts: SideTable::beside(&function.blocks),
            patches: Vec::new(),
            links: &mut links,
        };
        entries.push(length);
        emitter
            .prologue(needs.fibers as i32, stack_bytes)
            .and_then(|()| emitter.blocks())
            .map_err(|error| {
                Diagnostic::error(Class::Internal, format!("cannot encode x86 code: {error}"))
            })?;
        length = emitter.length;
        patches.extend(emitter.patches.into_iter().map(|(at, target)| match target {
            Target::Block(block) => (at, Target::Offset(emitter.starts[block])),
            _ => (at, target),
        }));
    }

    let (mut code, text_bytes) = (encoder.take_buffer(), length);
    let pool = text_bytes.max(PADDING).next_multiple_of(Pool::ALIGN);
    for (at, target) in patches {
        let distance = match target {
            Target::Block(_) => unreachable!("its function has placed it"),
            Target::Callee(callee) => entries[1 + callee.index()],
            Target::Pool => pool,
            Target::Offset(offset) => offset,
        };
        let field = code[at..].first_chunk_mut().expect("a patch lies in the code");
        *field = i32::from_le_bytes(*field).wrapping_add(distance as i32).to_le_bytes();
    }
    code.resize(pool, 0xcc);
    code.extend_from_slice(&module.pool.bytes);
    code.resize(code.len() + PADDING, 0);
    let scratch_bytes = frames_bytes + stack_bytes + needs.data_bytes;
    Ok(Program { code, scratch_bytes, text_bytes, links, ..Program::default() })
}

/// Room for the frames of callees. The call that is too deep has a frame too, in which it faults.
fn stack_bytes(frames: &[usize], recurses: bool) -> usize {
    match frames.iter().max() {
        Some(largest) if recurses => largest * (MAX_CALL_DEPTH + 1),
        _ => frames.iter().sum(),
    }
}

/// The allocator's number for the first instruction of each block.
fn first_instructions(function: &Function) -> SideTable<Block, usize> {
    let (mut firsts, mut next) = (SideTable::beside(&function.blocks), 0);
    for &block in &function.order {
        firsts[block] = next;
        next += function.blocks[block].insts.len();
    }
    firsts
}

/// What a 32-bit field refers to. It is encoded as if that lay at offset 0.
#[derive(Clone, Copy)]
enum Target {
    Block(Block),
    Callee(Callee),
    Pool,
    Offset(usize),
}

struct Emitter<'a> {
    function: &'a Function,
    allocation: &'a ra::Output,
    level: Level,
    first_inst: SideTable<Block, usize>,
    frame_bytes: i32,
    encoder: &'a mut Encoder,
    length: usize,
    starts: SideTable<Block, usize>,
    patches: Vec<(usize, Target)>,
    links: &'a mut Vec<(usize, Symbol)>,
}

fn at(base: Register, offset: i32) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(base, offset.into(), (offset != 0).into())
}

fn register(register: PReg, size: Size) -> Register {
    let number = register.hw_enc() as u32;
    match size {
        // `ah` to `bh` stand between `bl` and `spl`.
        Size::Byte => AL + if number < 4 { number } else { number + 4 },
        Size::Word => AX + number,
        Size::Dword => EAX + number,
        Size::Qword => RAX + number,
        Size::Xmm => XMM0 + number,
        Size::Ymm => YMM0 + number,
        Size::Zmm => ZMM0 + number,
        Size::Mask => K0 + number,
    }
}

impl Emitter<'_> {
    fn put(&mut self, instruction: Instruction) -> Encoded {
        self.length += self.encoder.encode(&instruction, self.length as u64)?;
        Ok(())
    }

    /// Emits an instruction that ends with the field that refers to `target`.
    fn put_referring(&mut self, instruction: Instruction, target: Target) -> Encoded {
        self.put(instruction)?;
        self.patches.push((self.length - 4, target));
        Ok(())
    }

    fn edits(&self, block: Block) -> &[(ProgPoint, Edit)] {
        let first = self.first_inst[block];
        let from =
            |inst| self.allocation.edits.partition_point(|(point, _)| point.inst().index() < inst);
        &self.allocation.edits[from(first)..from(first + self.function.blocks[block].insts.len())]
    }

    /// Where each jump really goes, past blocks that only jump on.
    fn destinations(&self) -> SideTable<Block, Option<Block>> {
        let mut destinations = SideTable::<Block, Option<Block>>::beside(&self.function.blocks);
        for &block in self.function.order.iter().skip(1).rev() {
            let data = &self.function.blocks[block];
            if data.insts.len() == 1
                && data.insts[0].kind == Kind::Jump
                && self.edits(block).is_empty()
            {
                let next = data.successors[0];
                // A loop's head always stays, so that an empty loop has somewhere to spin.
                let is_head = self.function.blocks[block].is_loop_head;
                destinations[block] = (!is_head).then(|| destinations[next].unwrap_or(next));
            }
        }
        destinations
    }

    fn blocks(&mut self) -> Encoded {
        let (function, destinations) = (self.function, self.destinations());
        let mut layout: Vec<_> =
            function.order.iter().copied().filter(|&block| destinations[block].is_none()).collect();
        layout.sort_by_key(|&block| {
            (function.blocks[block].cold, function.blocks[block].out_of_line)
        });
        for (position, &block) in layout.iter().enumerate() {
            if function.blocks[block].is_loop_head && !function.blocks[block].cold {
                self.align_loop(&layout[position..], &destinations)?;
            }
            self.starts[block] = self.length;
            self.block(block, layout.get(position + 1).copied(), &destinations)?;
        }
        Ok(())
    }

    /// Emits a block, which `next` will follow.
    fn block(
        &mut self,
        block: Block,
        next: Option<Block>,
        destinations: &SideTable<Block, Option<Block>>,
    ) -> Encoded {
        let data = &self.function.blocks[block];
        let successor =
            |index: usize| destinations[data.successors[index]].unwrap_or(data.successors[index]);
        let mut edits = self.edits(block).to_vec().into_iter().peekable();
        for (inst, number) in data.insts.iter().zip((self.first_inst[block]..).map(ra::Inst::new)) {
            while let Some((_, Edit::Move { from, to })) =
                edits.next_if(|(point, _)| *point <= ProgPoint::before(number))
            {
                self.copy(from, to)?;
            }
            match inst.kind {
                Kind::Jump if self.is_test_to_repeat(successor(0)) => {
                    self.block(successor(0), next, destinations)?
                }
                Kind::Jump => self.jump(Jmp_rel32_64, successor(0), next)?,
                Kind::Branch => self.branch(inst.code, [successor(0), successor(1)], next)?,
                _ => self.instruction(inst, self.allocation.inst_allocs(number))?,
            }
        }
        Ok(())
    }

    fn is_placed(&self, block: Block) -> bool {
        self.starts[block] != 0
    }

    fn is_test_to_repeat(&self, block: Block) -> bool {
        let data = &self.function.blocks[block];
        let is_short_test = data.insts.len() <= SHORT_TEST && data.successors.len() == 2;
        data.is_loop_head && is_short_test && self.is_placed(block)
    }

    fn jump(&mut self, code: Code, target: Block, next: Option<Block>) -> Encoded {
        if next == Some(target) {
            return Ok(());
        }
        self.put_referring(Instruction::with_branch(code, 0)?, Target::Block(target))
    }

    fn branch(&mut self, mut code: Code, mut targets: [Block; 2], next: Option<Block>) -> Encoded {
        let repeats = self.is_placed(targets[1]) && !self.is_placed(targets[0]);
        let prefers_second = repeats || self.function.blocks[targets[1]].cold;
        if next == Some(targets[0]) || prefers_second && next != Some(targets[1]) {
            code = code.negate_condition_code();
            targets.reverse();
        }
        self.jump(code, targets[0], Option::None)?;
        self.jump(Jmp_rel32_64, targets[1], next)
    }

    fn spill_offset(&self, slot: ra::SpillSlot) -> i32 {
        self.function.frame_bytes as i32 + (slot.index() * SPILL_SLOT_BYTES) as i32
    }

    fn copy(&mut self, from: Allocation, to: Allocation) -> Encoded {
        let class =
            from.as_reg().or(to.as_reg()).expect("no move is from memory to memory").class();
        let (size, load, store) = match class {
            RegClass::Int => (Size::Qword, Mov_r64_rm64, Mov_rm64_r64),
            RegClass::Vector => (Size::Mask, VEX_Kmovd_kr_km32, VEX_Kmovd_m32_kr),
            RegClass::Float => {
                let size = Size::holding(self.level.unit().vector_bytes as usize);
                (size, VEX_Vmovaps_ymm_ymmm256, VEX_Vmovaps_ymmm256_ymm)
            }
        };
        let (code, places) = (if to.is_reg() { load } else { store }, [to, from]);
        let args = [Arg::Source(ra::VReg::invalid(), size); 2];
        let instruction = self.assemble(code, &args, &places);
        self.put(instruction)
    }

    fn instruction(&mut self, inst: &Inst, places: &[Allocation]) -> Encoded {
        let args = match inst.kind {
            Kind::Entry => return Ok(()),
            Kind::Return => return self.epilogue(),
            Kind::Yield => return self.switch_fiber(),
            Kind::Exit => return self.exit_from_callee(),
            Kind::Call(callee) => return self.call(callee),
            Kind::HostCall => {
                return self.call_host();
            }
            Kind::Gather | Kind::Scatter => return self.gather_or_scatter(inst, places),
            _ => &inst.args[..],
        };
        let mut instruction = self.assemble(inst.code, args, places);
        instruction.set_has_lock_prefix(inst.kind == Kind::Locked && !args.is_empty());
        let start = self.length;
        self.put(instruction)?;
        if instruction.memory_base() == RIP {
            let field = start + self.encoder.get_constant_offsets().displacement_offset();
            match args {
                [_, Arg::Memory(Address { base: Base::Linked(symbol), .. })] => {
                    self.links.push((field, *symbol))
                }
                _ => self.patches.push((field, Target::Pool)),
            }
        }
        Ok(())
    }

    /// The instruction clears its mask as it goes, so it gets a copy.
    fn gather_or_scatter(&mut self, inst: &Inst, places: &[Allocation]) -> Encoded {
        let [first, .., spare, mask] = *places else { unreachable!("it has these operands") };
        if inst.kind == Kind::Gather {
            let args = [Arg::Use(ra::VReg::invalid(), Size::Xmm); 3];
            self.put(self.assemble(VEX_Vpxor_xmm_xmm_xmmm128, &args, &[first; 3]))?;
        }
        self.copy(mask, spare)?;
        let mut args = [inst.args[0], inst.args[1], inst.args[2]];
        if let Arg::EarlyDef(spare, Size::Mask) = args[2] {
            args[2] = Arg::keeping(spare);
        }
        self.put(self.assemble(inst.code, &args, places))
    }

    fn assemble(&self, code: Code, args: &[Arg], places: &[Allocation]) -> Instruction {
        let mut instruction = Instruction::default();
        instruction.set_code(evex::encoding(code, args, places));
        let mut places = places.iter().copied();
        let mut place = || places.next().expect("each register operand has a place");
        let named =
            |place: Allocation, size| register(place.as_reg().expect("it is a register"), size);
        let memory = |instruction: &mut Instruction, operand, base, offset: i32| {
            instruction.set_op_kind(operand, OpKind::Memory);
            instruction.set_memory_base(base);
            instruction.set_memory_displacement64(i64::from(offset) as u64);
            instruction.set_memory_displ_size((offset != 0).into());
        };
        let mut operand = 0;
        for &arg in args {
            match arg {
                Arg::ImpliedUse(..) | Arg::ImpliedDef(..) => {
                    place();
                    continue;
                }
                Arg::Mask { clears, .. } => {
                    instruction.set_op_mask(named(place(), Size::Mask));
                    instruction.set_zeroing_masking(clears);
                    continue;
                }
                Arg::Def(_, size)
                | Arg::EarlyDef(_, size)
                | Arg::Use(_, size)
                | Arg::Source(_, size) => {
                    let place = place();
                    match place.as_stack() {
                        Some(slot) => {
                            memory(&mut instruction, operand, RBP, self.spill_offset(slot))
                        }
                        Option::None => instruction.set_op_register(operand, named(place, size)),
                    }
                }
                Arg::Update { size, .. } => {
                    place();
                    instruction.set_op_register(operand, named(place(), size));
                }
                Arg::Memory(address) => {
                    let base = match address.base {
                        Base::Register(_) => named(place(), Size::Qword),
                        Base::Frame => RBP,
                        Base::Stack => RSP,
                        Base::Pool | Base::Linked(_) => RIP,
                    };
                    memory(&mut instruction, operand, base, address.offset);
                    if let Some((_, size, scale)) = address.index {
                        instruction.set_memory_index(named(place(), size));
                        instruction.set_memory_index_scale(scale.into());
                    }
                }
                Arg::Immediate(kind, value) => {
                    instruction.set_op_kind(operand, kind);
                    instruction.set_immediate_i64(operand, value);
                }
            }
            operand += 1;
        }
        instruction
    }
}
