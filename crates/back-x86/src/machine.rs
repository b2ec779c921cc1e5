//! Machine instructions on virtual registers, in basic blocks.
//!
//! What both AVX2 and AVX-512 can do goes by its AVX2 code, whatever the size of its operands.

use crate::Level;
use iced_x86::{Code, OpKind};
use regalloc2::{PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Callee, Symbol, Table};

pub use warpsmith_back_cpu::machine::Block;
pub type BlockData = warpsmith_back_cpu::machine::BlockData<Inst>;

/// Each frame starts with where its fiber resumes, the next frame of the ring, and its number.
pub const FRAME_RESUME: i32 = 0;
pub const FRAME_NEXT: i32 = 8;
pub const FRAME_FIBER: i32 = 16;
pub const FRAME_HEADER_BYTES: u32 = 32;

/// While a callee runs, the machine's stack holds only these words. Its return address is in its frame.
pub const STACK_FIBER_FRAME: i32 = 0;
pub const STACK_SCRATCH: i32 = 8;
pub const STACK_TASK: i32 = 16;
pub const STACK_ARGUMENTS: i32 = 24;

pub const RAX: PReg = PReg::new(0, RegClass::Int);
pub const RCX: PReg = PReg::new(1, RegClass::Int);
pub const RDX: PReg = PReg::new(2, RegClass::Int);
pub const RSI: PReg = PReg::new(6, RegClass::Int);
pub const RDI: PReg = PReg::new(7, RegClass::Int);
pub const R8: PReg = PReg::new(8, RegClass::Int);
pub const R9: PReg = PReg::new(9, RegClass::Int);
pub const R10: PReg = PReg::new(10, RegClass::Int);
pub const R11: PReg = PReg::new(11, RegClass::Int);

/// How much of a register an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Byte,
    Word,
    Dword,
    Qword,
    Xmm,
    Ymm,
    Zmm,
    /// One of AVX-512's mask registers.
    Mask,
}

impl Size {
    pub fn class(self) -> RegClass {
        match self {
            Self::Xmm | Self::Ymm | Self::Zmm => RegClass::Float,
            Self::Mask => RegClass::Vector,
            _ => RegClass::Int,
        }
    }

    /// The smallest vector register with this many bytes.
    pub fn holding(bytes: usize) -> Self {
        match bytes {
            ..=16 => Self::Xmm,
            17..=32 => Self::Ymm,
            _ => Self::Zmm,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Word => 2,
            Self::Dword | Self::Mask => 4,
            Self::Qword => 8,
            Self::Xmm => 16,
            Self::Ymm => 32,
            Self::Zmm => 64,
        }
    }

    /// Of a vector register.
    pub fn half(self) -> Self {
        Self::holding(self.bytes() / 2)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Register(VReg),
    /// The running fiber's frame, in `rbp`.
    Frame,
    /// The constants that follow the code.
    Pool,
    /// The machine's stack, where a C function's arguments go once the registers are full.
    Stack,
    /// The word in which the linker puts the address of a symbol.
    Linked(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address {
    pub base: Base,
    pub index: Option<(VReg, Size, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Base, offset: i32) -> Self {
        Self { base, index: None, offset }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }

    /// The base, then the index.
    pub fn registers(self) -> impl Iterator<Item = VReg> {
        let base = if let Base::Register(base) = self.base { Some(base) } else { None };
        base.into_iter().chain(self.index.map(|(index, ..)| index))
    }
}

/// An operand, in Intel's order.
#[derive(Clone, Copy, Debug)]
pub enum Arg {
    Def(VReg, Size),
    /// Written while the inputs are still needed.
    EarlyDef(VReg, Size),
    Use(VReg, Size),
    /// An input that may be in memory instead.
    Source(VReg, Size),
    /// One register that holds `from` before and `to` after.
    Update {
        from: VReg,
        to: VReg,
        size: Size,
    },
    /// An input or an output in a register that the opcode implies.
    ImpliedUse(VReg, PReg),
    ImpliedDef(VReg, PReg),
    Memory(Address),
    Immediate(OpKind, i64),
    /// The lanes that the instruction works on. It clears the others, or else keeps them. This comes last.
    Mask {
        mask: VReg,
        clears: bool,
    },
}

impl Arg {
    pub fn byte(value: u8) -> Self {
        Self::Immediate(OpKind::Immediate8, value.into())
    }

    pub fn keeping(mask: VReg) -> Self {
        Self::Mask { mask, clears: false }
    }

    pub fn clearing(mask: VReg) -> Self {
        Self::Mask { mask, clears: true }
    }

    pub fn size(self) -> Option<Size> {
        match self {
            Self::Def(_, size)
            | Self::EarlyDef(_, size)
            | Self::Use(_, size)
            | Self::Source(_, size)
            | Self::Update { size, .. } => Some(size),
            _ => None,
        }
    }

    pub fn def(self) -> Option<VReg> {
        match self {
            Self::Def(to, _)
            | Self::EarlyDef(to, _)
            | Self::Update { to, .. }
            | Self::ImpliedDef(to, _) => Some(to),
            _ => None,
        }
    }

    pub fn for_each_use(mut self, mut visit: impl FnMut(VReg)) {
        self.for_each_use_mut(|used| visit(*used));
    }

    pub fn for_each_use_mut(&mut self, mut visit: impl FnMut(&mut VReg)) {
        match self {
            Self::Use(from, _)
            | Self::Source(from, _)
            | Self::Update { from, .. }
            | Self::Mask { mask: from, .. }
            | Self::ImpliedUse(from, _) => visit(from),
            Self::Memory(Address { base, index, .. }) => {
                if let Base::Register(base) = base {
                    visit(base);
                }
                index.iter_mut().for_each(|(index, ..)| visit(index));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It may go if nothing uses what it defines.
    Pure,
    /// Pure, and it only moves memory to a register, so that a user may take its address instead.
    Load,
    /// Sets the flags, which only moves may separate from their readers.
    Compare,
    ReadsFlags,
    Store,
    Locked,
    /// `(result, address, spare, mask)`: clears the result and copies the mask, then gathers.
    Gather,
    /// `(address, vector, spare, mask)`: copies the mask, then scatters.
    Scatter,
    /// Defines the registers that the prologue fills.
    Entry,
    /// Switches to the next fiber, which keeps no register.
    Yield,
    /// Calls the C function whose address is in `r11`.
    HostCall,
    /// Calls a function of the kernel's own, which keeps no register.
    Call(Callee),
    Jump,
    /// To the first successor if the code's condition holds, or else to the second.
    Branch,
    Return,
    /// Leaves the kernel's entry point from a callee.
    Exit,
    Trap,
}

impl Kind {
    /// Whether other code runs, which keeps no vector.
    pub fn is_call(self) -> bool {
        matches!(self, Self::Yield | Self::HostCall | Self::Call(_))
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub code: Code,
    pub args: SmallVec<[Arg; 4]>,
}

/// The body and then the callees, with the constants that they share.
#[derive(Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub pool: Pool,
    pub level: Level,
}

#[derive(Default)]
pub struct Function {
    pub blocks: Table<Block, BlockData>,
    /// Program order, in which each loop's blocks stand together.
    pub order: Vec<Block>,
    pub vregs: usize,
    /// The frame's size without the spill slots.
    pub frame_bytes: u32,
    pub is_callee: bool,
    /// A routine has its frame on the stack, and a kernel in its scratch memory.
    pub stack: Option<Stack>,
}

pub struct Stack {
    pub align: u32,
    /// The room below the frame for the arguments of calls.
    pub outgoing_bytes: u32,
}

#[derive(Default)]
pub struct Pool {
    pub bytes: Vec<u8>,
    vectors: FxHashMap<SmallVec<[u8; 64]>, i32>,
}

impl Pool {
    pub const ALIGN: usize = 64;

    /// Its length is a power of two.
    pub fn vector(&mut self, vector: SmallVec<[u8; 64]>) -> Address {
        let known = self.vectors.get(&vector).copied();
        let offset = known.unwrap_or_else(|| self.add(&vector, vector.len(), vector.len()));
        self.vectors.insert(vector, offset);
        Address::new(Base::Pool, offset)
    }

    /// Adds `start`, and zeros up to `size`.
    pub fn add(&mut self, start: &[u8], size: usize, align: usize) -> i32 {
        let offset = self.bytes.len().next_multiple_of(align);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(start);
        self.bytes.resize(offset + size, 0);
        offset as i32
    }
}
