//! Instruction selection.
//!
//! An integer lives in a general register with its upper bits clear, and so do a bool and a half.
//! A vector lives in as many `ymm` or `zmm` registers, its *parts*, as it needs. Its lanes take 32
//! or 64 bits, and narrower values are zero-extended. Under AVX2 a bool's lane is all ones or all
//! zeros, and under AVX-512 it is a bit of a mask register. A *short* vector has a few floats, and
//! does not fill its one part, whose other lanes hold anything.

mod calls;
mod control;
mod convert;
mod convert_lanes;
mod dots;
mod float;
mod homes;
mod indexed;
mod lane_masks;
mod mask_registers;
mod memory;
mod packed;
mod records;
mod scalar;
mod shuffle;
mod tables;
mod uses;
mod vector;

use crate::Level;
use crate::machine::{
    Address, Arg, Base, Block, FRAME_HEADER_BYTES, Function, Inst, Kind, RCX, RDI, RDX, RSI, Size,
};
use crate::machine::{
    FRAME_FIBER, Module, Pool, STACK_ARGUMENTS, STACK_FIBER_FRAME, STACK_SCRATCH, STACK_TASK,
};
use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::Hidden;
use warpsmith_ir::{
    self as ir, Def, InstData, Kernel, Label, LaneOp, Op, Order, ParamKind, Scalar, Scope,
    SideTable, Signature, Slot, Space, Symbol, Type, Value,
};
use warpsmith_opt::analysis::Ranges;

type Parts = SmallVec<[VReg; 4]>;

/// Selects for a kernel that runs in gangs.
pub fn select(kernel: &Kernel, level: Level) -> Module {
    select_all(kernel, level, Selector::entry)
}

/// Selects for a routine, of whose symbols the linker is to find the first `linked`.
pub fn select_routine(kernel: &Kernel, level: Level, linked: usize) -> Module {
    select_all(kernel, level, |selector| selector.routine_entry(linked))
}

fn select_all<'a>(
    kernel: &'a Kernel,
    level: Level,
    enter: impl FnOnce(&mut Selector<'a>),
) -> Module {
    let mut constants = Constants::default();
    let mut functions = vec![select_function(kernel, level, &kernel.body, &mut constants, enter)];
    for callee in kernel.callees.values() {
        functions.push(select_function(kernel, level, callee, &mut constants, |_| {}));
    }
    Module { functions, pool: constants.pool, level }
}

/// What the functions of a kernel share.
#[derive(Default)]
struct Constants {
    pool: Pool,
    /// The offset in the pool, or for a routine's shared memory in its frame.
    symbols: SideTable<Symbol, Option<i32>>,
}

fn select_function<'a>(
    kernel: &'a Kernel,
    level: Level,
    source: &'a ir::Function,
    constants: &mut Constants,
    enter: impl FnOnce(&mut Selector<'a>),
) -> Function {
    let is_callee = source.is_callee();
    let mut function =
        Function { frame_bytes: FRAME_HEADER_BYTES, is_callee, ..Function::default() };
    let block = function.blocks.push(Default::default());
    function.order.push(block);
    let mut selector = Selector {
        kernel,
        source,
        level,
        full: Size::holding(level.unit().vector_bytes as usize),
        ranges: Ranges::of(source, kernel),
        uses: uses::survey(source),
        homes: SideTable::default(),
        held: FxHashMap::default(),
        fetched: FxHashMap::default(),
        function,
        block,
        parts: SideTable::beside(&source.values),
        loop_depths: SideTable::beside(&source.values),
        place: control::Place::default(),
        labels: FxHashMap::default(),
        tables: FxHashMap::default(),
        inverses: FxHashMap::default(),
        wide_masks: FxHashMap::default(),
        expanded_masks: FxHashMap::default(),
        packed_loads: FxHashMap::default(),
        slots: SideTable::default(),
        constants: std::mem::take(constants),
        linked: 0,
    };
    enter(&mut selector);
    selector.region(source.body);
    selector.function.frame_bytes =
        selector.function.frame_bytes.next_multiple_of(selector.full.bytes() as u32);
    *constants = selector.constants;
    selector.function
}

struct Selector<'a> {
    kernel: &'a Kernel,
    source: &'a ir::Function,
    level: Level,
    /// The size of a whole vector's parts.
    full: Size,
    ranges: Ranges,
    uses: SideTable<Value, uses::Uses>,
    homes: SideTable<Value, homes::Home>,
    /// What the loop that is being selected has taken from its home.
    held: FxHashMap<Value, Parts>,
    /// The addresses and indexes that this block has read from their homes.
    fetched: FxHashMap<Value, Parts>,
    function: Function,
    block: Block,
    parts: SideTable<Value, Parts>,
    /// How many loops lie around each definition.
    loop_depths: SideTable<Value, u32>,
    place: control::Place,
    labels: FxHashMap<Label, control::Targets>,
    /// The vectors whose lanes are known, though they differ.
    tables: FxHashMap<Value, tables::Lanes>,
    /// For the masks that a comparison could give only by inverting: what it inverted.
    inverses: FxHashMap<Value, Parts>,
    /// Masks with 64 bits to a lane: those that a comparison gave, and those made in this block.
    wide_masks: FxHashMap<Value, Parts>,
    expanded_masks: FxHashMap<Value, Parts>,
    /// What loads of 8 and 16 bits gave, as it lay in memory.
    packed_loads: FxHashMap<Value, Parts>,
    slots: SideTable<Slot, Option<i32>>,
    constants: Constants,
    linked: usize,
}

fn is_wide(ty: Type) -> bool {
    ty.bits() == 64
}

/// The first of two choices for 32 bits or fewer, and the second for 64.
fn by_width<T>(ty: Type, narrow: T, wide: T) -> T {
    if is_wide(ty) { wide } else { narrow }
}

/// The bytes that a value's lanes take in registers.
fn spread_bytes(ty: Type) -> usize {
    usize::from(ty.lanes) * by_width(ty, 4, 8)
}

/// Whether it is less than a `ymm` register. A scalar is.
fn is_short(ty: Type) -> bool {
    spread_bytes(ty) < 32
}

impl Selector<'_> {
    /// The registers for a value's lanes, whatever they hold.
    fn vector_size(&self, ty: Type) -> Size {
        if spread_bytes(ty) > 32 { self.full } else { Size::Ymm }
    }

    fn size_of(&self, ty: Type) -> Size {
        match ty.scalar {
            Scalar::Bool if ty.is_vector() && self.level.is_avx512() => Size::Mask,
            _ if ty.is_vector() => self.vector_size(ty),
            Scalar::F32 | Scalar::F64 => Size::Xmm,
            _ => by_width(ty, Size::Dword, Size::Qword),
        }
    }

    fn lanes_per_part(&self, ty: Type) -> usize {
        self.vector_size(ty).bytes() / by_width(ty, 4, 8)
    }

    fn part_count(&self, ty: Type) -> usize {
        usize::from(ty.lanes).div_ceil(self.lanes_per_part(ty))
    }

    fn entry(&mut self) {
        let registers = [RDI, RSI, RDX, RCX].map(|register| (self.fresh(Size::Qword), register));
        self.push(
            Kind::Entry,
            INVALID,
            &registers.map(|(value, register)| Arg::ImpliedDef(value, register)),
        );
        let [arguments, task, scratch, fiber] = registers.map(|(value, _)| value);
        let offsets = self.kernel.param_layout().offsets;
        for (index, &value) in self.source.params().iter().enumerate() {
            let register = match self.kernel.params[index].hidden {
                Some(Hidden::Task) => task,
                Some(Hidden::Scratch) => scratch,
                Some(Hidden::Fiber) => fiber,
                _ => self.argument(
                    index,
                    Address::new(Base::Register(arguments), offsets[index] as i32),
                ),
            };
            self.assign(value, smallvec![register]);
        }
    }

    /// A callee finds on the stack what the entry point had in registers.
    fn kernel_param(&mut self, index: usize) -> VReg {
        let param = &self.kernel.params[index];
        let word = match param.hidden {
            Some(Hidden::Task) => STACK_TASK,
            Some(Hidden::Scratch) => STACK_SCRATCH,
            Some(Hidden::Fiber) => STACK_FIBER_FRAME,
            _ => STACK_ARGUMENTS,
        };
        let base = self.load_scalar(Type::I64, Address::new(Base::Stack, word));
        let offset = match word {
            STACK_FIBER_FRAME => FRAME_FIBER,
            STACK_ARGUMENTS => self.kernel.param_layout().offsets[index] as i32,
            _ => return base,
        };
        self.argument(index, Address::new(Base::Register(base), offset))
    }

    fn argument(&mut self, index: usize, address: Address) -> VReg {
        if let ParamKind::Bytes { .. } = self.kernel.params[index].kind {
            return self.lea(Type::I64, address);
        }
        let body = &self.kernel.body;
        self.load_scalar(body.ty(body.params()[index]), address)
    }

    fn instruction(&mut self, data: &InstData) {
        if let Some(lanes) = self.evaluate_lanes(data) {
            self.tables.insert(data.results[0], lanes);
            return;
        }
        let parts = match data.op {
            Op::Alu(alu) => {
                let (from, to) = (self.source.ty(data.args[0]), self.source.ty(data.results[0]));
                match alu.signature() {
                    Signature::Float(_) => self.float(alu, &data.args, to),
                    Signature::Select if let Some(parts) = self.select_extreme(&data.args) => parts,
                    Signature::Int(_)
                    | Signature::Logic
                    | Signature::Select
                    | Signature::IntCompare
                    | Signature::FloatCompare => {
                        if to.is_vector() {
                            self.vector(alu, data)
                        } else {
                            smallvec![self.scalar(alu, data)]
                        }
                    }
                    _ if to.is_vector() => self.convert_vector(alu, data.args[0], from, to),
                    _ => smallvec![self.convert_scalar(alu, data.args[0], from, to)],
                }
            }
            Op::Math(math) => self.estimate(math, data.args[0]),
            Op::Lanes(LaneOp::Transpose) => return self.transpose(data),
            Op::Lanes(LaneOp::Scatter { scale, .. }) => return self.scatter(data, scale),
            Op::Load(access) => self.load(access, data),
            Op::Store(access) => return self.store(access, data),
            Op::Atomic(op, access) => smallvec![self.atomic(op, access, data)],
            Op::Fence(ordering)
                if ordering.order == Order::SeqCst && ordering.scope > Scope::Block =>
            {
                return self.push(Kind::Locked, Mfence, &[]);
            }
            Op::Fence(_) => return self.push(Kind::Store, Nopd, &[]),
            Op::SymbolAddress(symbol) if self.kernel.symbols[symbol].space == Space::Shared => {
                return;
            }
            Op::SymbolAddress(symbol) => smallvec![self.symbol_address(symbol)],
            Op::SlotAddress(_) | Op::ToGeneric(Space::Shared) => return,
            Op::KernelParam(index) => smallvec![self.kernel_param(index as usize)],
            Op::Call(callee) => return self.push(Kind::Call(callee), INVALID, &[]),
            Op::Lanes(LaneOp::Call) => return self.host_call(data),
            Op::Lanes(LaneOp::Yield) => return self.push(Kind::Yield, INVALID, &[]),
            Op::Lanes(op) => self.across_lanes(op, data),
            op => unreachable!("{op:?} is lowered before selection"),
        };
        self.assign(data.results[0], parts);
    }

    /// The registers that hold a value. A constant is made afresh for each use.
    fn parts(&mut self, value: Value) -> Parts {
        let ty = self.source.ty(value);
        if let Some(parts) = self.held.get(&value)
            && !self.place.cold
        {
            return parts.clone();
        }
        if ty.is_vector() {
            return match self.known_lanes(value) {
                Some(lanes) => self.load_lanes(ty, &lanes),
                None => self.fetch(value).unwrap_or_else(|| self.parts[value].clone()),
            };
        }
        let bits = match (self.source.def(value), self.source.source(value).map(|inst| inst.op)) {
            (Def::Const(bits), _) => bits,
            (Def::Undef, _) => 0,
            (_, Some(Op::SlotAddress(slot))) => self.slot_offset(slot) as u64,
            (_, Some(Op::ToGeneric(_))) => {
                let address = self.based_on(value);
                return smallvec![self.lea(ty, address)];
            }
            _ => return self.fetch(value).unwrap_or_else(|| self.parts[value].clone()),
        };
        match self.size_of(ty) {
            Size::Xmm => {
                let address = self.pooled(ty, Size::Ymm, |_| bits);
                smallvec![self.load_scalar(ty, address)]
            }
            _ => smallvec![self.immediate(bits)],
        }
    }

    fn register(&mut self, value: Value) -> VReg {
        self.parts(value)[0]
    }

    fn immediate(&mut self, bits: u64) -> VReg {
        // Never `xor`, which would change the flags.
        let (code, size, kind) = match (u32::try_from(bits), i32::try_from(bits as i64)) {
            (Ok(_), _) => (Mov_r32_imm32, Size::Dword, OpKind::Immediate32),
            (_, Ok(_)) => (Mov_rm64_imm32, Size::Qword, OpKind::Immediate32to64),
            _ => (Mov_r64_imm64, Size::Qword, OpKind::Immediate64),
        };
        self.define(code, size, &[Arg::Immediate(kind, bits as i64)])
    }

    fn pooled(&mut self, ty: Type, size: Size, lane: impl Fn(usize) -> u64) -> Address {
        let width = by_width(ty, 4, 8);
        let bytes = |index| lane(index).to_le_bytes().into_iter().take(width);
        self.constants.pool.vector((0..size.bytes() / width).flat_map(bytes).collect())
    }

    /// A register of constants, with lanes as wide as those of `ty`.
    fn table_in(&mut self, size: Size, ty: Type, lane: impl Fn(usize) -> u64) -> VReg {
        let address = self.pooled(ty, size, lane);
        self.load_vector(size, address)
    }

    /// A whole register of words.
    fn word_table(&mut self, word: impl Fn(usize) -> usize) -> VReg {
        self.table_in(self.full, Type::I32, |index| word(index) as u64)
    }

    /// A whole register of bytes.
    fn byte_table(&mut self, byte: impl Fn(usize) -> usize) -> VReg {
        self.word_table(|word| (0..4).map(|at| (byte(4 * word + at) & 0xff) << (8 * at)).sum())
    }

    /// One part of a value of this type, with the same constant in each lane.
    fn repeated(&mut self, ty: Type, bits: u64) -> VReg {
        self.table_in(self.vector_size(ty), ty, |_| bits)
    }

    fn load_vector(&mut self, size: Size, address: Address) -> VReg {
        let code = match size {
            Size::Mask => VEX_Kmovw_kr_km16,
            Size::Xmm => VEX_Vmovups_xmm_xmmm128,
            _ => VEX_Vmovups_ymm_ymmm256,
        };
        self.define_as(Kind::Load, code, size, &[Arg::Memory(address)])
    }

    fn store_vector(&mut self, size: Size, address: Address, part: VReg) {
        let code = match size {
            Size::Mask => VEX_Kmovw_m16_kr,
            Size::Xmm => VEX_Vmovups_xmmm128_xmm,
            _ => VEX_Vmovups_ymmm256_ymm,
        };
        self.push(Kind::Store, code, &[Arg::Memory(address), Arg::Use(part, size)]);
    }

    /// Whether this is the only use of a value's registers, which may then be overwritten for free.
    fn is_spent(&self, value: Value) -> bool {
        let has_own = |it: &InstData| !matches!(it.op, Op::Load(_) | Op::Lanes(LaneOp::Splat));
        self.source.source(value).is_some_and(has_own)
            && self.uses[value].count == 1
            && self.is_near(value)
            && !self.tables.contains_key(&value)
    }

    /// Puts on the right an operand that can come straight from memory.
    fn memory_last(&self, left: Value, right: Value) -> (Value, Value) {
        let in_memory = |value| match self.source.source(value) {
            Some(inst) => matches!(inst.op, Op::Load(_)) && self.uses[value].count == 1,
            None => self.source.bits(value).is_some(),
        };
        if in_memory(left) && !in_memory(right) { (right, left) } else { (left, right) }
    }

    fn fresh(&mut self, size: Size) -> VReg {
        // Past the allocator's limit the numbers no longer matter: it refuses the function.
        self.function.vregs += 1;
        VReg::new((self.function.vregs - 1).min(VReg::MAX - 1), size.class())
    }

    fn push(&mut self, kind: Kind, code: Code, args: &[Arg]) {
        self.function.blocks[self.block].insts.push(Inst {
            kind,
            code,
            args: SmallVec::from_slice(args),
        });
    }

    /// An instruction whose first operand is a new register.
    fn define_as(&mut self, kind: Kind, code: Code, size: Size, inputs: &[Arg]) -> VReg {
        let result = self.fresh(size);
        let mut args = SmallVec::from_slice(inputs);
        args.insert(0, Arg::Def(result, size));
        self.function.blocks[self.block].insts.push(Inst { kind, code, args });
        result
    }

    fn define(&mut self, code: Code, size: Size, inputs: &[Arg]) -> VReg {
        self.define_as(Kind::Pure, code, size, inputs)
    }

    /// An instruction that overwrites its first operand.
    fn update_as(
        &mut self,
        kind: Kind,
        code: Code,
        size: Size,
        from: VReg,
        inputs: &[Arg],
    ) -> VReg {
        let to = self.fresh(size);
        let mut args = SmallVec::from_slice(inputs);
        args.insert(0, Arg::Update { from, to, size });
        self.function.blocks[self.block].insts.push(Inst { kind, code, args });
        to
    }

    fn update(&mut self, code: Code, size: Size, from: VReg, inputs: &[Arg]) -> VReg {
        self.update_as(Kind::Pure, code, size, from, inputs)
    }

    /// The usual form of an AVX instruction.
    fn binary(&mut self, code: Code, size: Size, left: VReg, right: VReg) -> VReg {
        self.define(code, size, &[Arg::Use(left, size), Arg::Source(right, size)])
    }

    fn unary(&mut self, code: Code, input: VReg, from: Size, to: Size) -> VReg {
        self.define(code, to, &[Arg::Source(input, from)])
    }

    /// The usual form, on parts of whole vectors.
    fn whole(&mut self, code: Code, left: VReg, right: VReg) -> VReg {
        self.binary(code, self.full, left, right)
    }

    fn whole_with(&mut self, code: Code, left: VReg, right: VReg, byte: u8) -> VReg {
        let size = self.full;
        self.define(code, size, &[Arg::Use(left, size), Arg::Source(right, size), Arg::byte(byte)])
    }

    /// A shift or a permutation of one register by a constant.
    fn whole_by(&mut self, code: Code, input: VReg, byte: u8) -> VReg {
        self.define(code, self.full, &[Arg::Use(input, self.full), Arg::byte(byte)])
    }

    /// Chooses between parts of values of this type.
    fn blend(&mut self, ty: Type, mask: VReg, if_true: VReg, if_false: VReg) -> VReg {
        let size = self.vector_size(ty);
        let (code, mask) = match self.level.is_avx512() {
            true => (
                by_width(
                    ty,
                    EVEX_Vblendmps_ymm_k1z_ymm_ymmm256b32,
                    EVEX_Vblendmpd_ymm_k1z_ymm_ymmm256b64,
                ),
                Arg::keeping(mask),
            ),
            false => (
                by_width(ty, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, VEX_Vblendvpd_ymm_ymm_ymmm256_ymm),
                Arg::Use(mask, size),
            ),
        };
        self.define(code, size, &[Arg::Use(if_false, size), Arg::Source(if_true, size), mask])
    }

    /// Does `each` to the matching parts of some values.
    fn map<const N: usize>(
        &mut self,
        values: [Value; N],
        mut each: impl FnMut(&mut Self, [VReg; N]) -> VReg,
    ) -> Parts {
        let mut parts = values.map(|value| self.parts(value));
        // Only the last operand can come from memory, so another's constant is loaded once. With many
        // parts, that is quicker for the last one's too.
        let in_registers = if parts[0].len() < 4 { N - 1 } else { N };
        for (parts, value) in parts.iter_mut().zip(values).take(in_registers) {
            if self.source.bits(value).is_some() {
                *parts = smallvec![parts[0]; parts.len()];
            }
        }
        (0..parts[0].len())
            .map(|index| each(self, parts.each_ref().map(|parts| parts[index])))
            .collect()
    }
}
