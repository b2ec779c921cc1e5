//! What each instruction means. Operands are written `(like, this) -> results`.

use crate::{
    Alu, BarrierOp, BulkOp, Callee, Claim, Class, ClusterOp, Label, Local, MbarrierOp, MemberOp,
    Message, MmaShape, ProxyFence, Region, Slot, Symbol, TileOp, Type, WarpgroupOp,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Alu(Alu),
    /// A function of the maths library, on floats of one type. `lower_maths` writes it out.
    Math(Math),
    /// `() -> i32`
    Special(Special),
    /// `() -> value`: in a callee, the kernel's parameter with this index.
    KernelParam(u32),

    /// `() -> value`. Unspecified before the first `Set`.
    Get(Local),
    /// `(value)`
    Set(Local),

    /// `() -> address` in the private space.
    SlotAddress(Slot),
    /// `() -> address` in the symbol's space.
    SymbolAddress(Symbol),
    /// `(address) -> i64`: the generic address of a place in this space.
    ToGeneric(Space),
    /// `(i64) -> address`. Unspecified unless the generic address lies in this space.
    FromGeneric(Space),
    /// `(i64) -> bool`: whether a generic address lies in this space. Constant memory counts as
    /// global, and may not be asked for.
    IsInSpace(Space),

    /// `(address, predicate) -> values`: one, two or four neighbours of one type, of 16 bytes at
    /// most, or on the way to vectors any two to four. Where the predicate is false, nothing is read
    /// and the results are zero.
    Load(Access),
    /// `(address, predicate, values...)`, shaped like a load.
    Store(Access),
    /// `(address, predicate, operand) -> old value`, on 32 or 64 bits.
    Atomic(AtomicOp, Access),
    Fence(Ordering),
    /// Waits for every thread of the block that has not ended, and shows each the others' writes.
    Barrier,
    NamedBarrier(BarrierOp),
    Mbarrier(MbarrierOp),
    Cluster(ClusterOp),
    /// An operation among the active lanes: those of the warp that run this instruction together.
    Warp(WarpOp),

    /// `(shared address, global address, bytes to read: i32)`: starts to copy 4, 8 or 16 aligned
    /// bytes, with zeros in place of those not read.
    AsyncCopy {
        bytes: u8,
    },
    /// Closes a group of this thread's copies.
    AsyncCommit,
    /// Waits until only this many of the thread's latest groups are in flight.
    AsyncWait {
        pending: u8,
    },
    Bulk(BulkOp),
    ProxyFence(ProxyFence),
    Claim(Claim),

    /// `(bytes: i64, alignment: i64?) -> i64`: CUDA's `malloc`. The address is global and aligned to 16
    /// bytes and to any power of two that is asked for, or zero if the heap has no room. The memory lasts
    /// until it is freed, in this launch or a later one.
    Allocate,
    /// `(address: i64)`: gives back what `Allocate` gave. Zero is ignored.
    Free,
    /// `() -> i64`: a count that never falls.
    Clock(Clock),

    /// `(condition, fields...)`. If the condition is false, this thread reports a fault and ends.
    /// What the launch wrote is then unspecified, so a check may move up past writes.
    Check(Class, Message),
    /// `(fields...)`: writes to the host's standard output.
    Print(Message),
    /// `(arguments...) -> results`
    Call(Callee),

    /// `() -> results`. Threads that enter a construct together and leave through its label go on
    /// together; that holds for `If` and `Loop` too.
    Block(Region),
    /// `(condition) -> results`: runs the first region if the condition holds, or else the second.
    If([Region; 2]),
    /// `(first values of the region's parameters...) -> results`. Threads that continue start the
    /// next turn together.
    Loop(Region),

    /// `(results...)`: leaves an enclosing construct.
    Break(Label),
    /// `(parameters...)`: starts the next turn of an enclosing loop.
    Continue(Label),
    /// `(results...)`: leaves the function. In a kernel's body, the thread ends.
    Return,
    /// Ends the thread, from any function.
    Exit,
    /// Never runs: it follows a check that fails, or a construct that nothing leaves.
    Unreachable,

    /// An operation of a whole warp that runs as vectors. Front ends make none but `Call`.
    Lanes(LaneOp),
}

/// What an instruction does besides giving its results, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Its results depend on its operands alone, so it may run anywhere.
    Pure,
    /// Its results depend on its operands alone, but it must stay behind the checks that guard it.
    ReadsConstant,
    /// It may go if its results are unused, but may neither move nor be shared.
    Reads,
    /// It stays where it is.
    Acts,
    /// It holds regions, or ends one.
    Control,
}

impl Op {
    #[inline]
    pub fn effect(&self) -> Effect {
        use Op::*;
        match self {
            Alu(_) | Math(_) | Special(_) | SlotAddress(_) | SymbolAddress(_) => Effect::Pure,
            KernelParam(_) | ToGeneric(_) | FromGeneric(_) | IsInSpace(_) => Effect::Pure,
            Load(access) | Lanes(LaneOp::Gather { access, .. } | LaneOp::LookUp { access, .. }) => {
                match access {
                    Access { atomic: Some(_), .. } => Effect::Acts,
                    Access { space: Space::Constant, .. } => Effect::ReadsConstant,
                    _ => Effect::Reads,
                }
            }
            Lanes(LaneOp::Yield | LaneOp::Call | LaneOp::Scatter { .. }) => Effect::Acts,
            // What is pure has one result, and three operands at most.
            Lanes(LaneOp::Join | LaneOp::Permute | LaneOp::Transpose) => Effect::Reads,
            Lanes(_) => Effect::Pure,
            Warp(WarpOp::Barrier | WarpOp::ExpectLanes | WarpOp::Members(_)) => Effect::Acts,
            Warp(WarpOp::Tile(TileOp::Store(_)) | WarpOp::Custom(_)) => Effect::Acts,
            Warp(WarpOp::Warpgroup(_)) => Effect::Acts,
            Get(_) | Warp(_) => Effect::Reads,
            Set(_) | Store(_) | Atomic(..) | Fence(_) | Barrier | NamedBarrier(_) => Effect::Acts,
            AsyncCopy { .. } | AsyncCommit | AsyncWait { .. } => Effect::Acts,
            Cluster(op) if !op.is_barrier() => Effect::Pure,
            Cluster(_) | Mbarrier(_) | Bulk(_) | ProxyFence(_) | Claim(_) => Effect::Acts,
            Allocate | Free | Clock(_) => Effect::Acts,
            Check(..) | Print(_) | Call(_) => Effect::Acts,
            Block(_) | If(_) | Loop(_) => Effect::Control,
            Break(_) | Continue(_) | Return | Exit | Unreachable => Effect::Control,
        }
    }

    /// Whether it matters which threads run this together.
    #[inline]
    pub fn is_collective(&self) -> bool {
        match self {
            Self::Cluster(op) => op.is_barrier(),
            Self::Bulk(op) => matches!(op, BulkOp::Publish(_)),
            _ => matches!(self, Self::Barrier | Self::NamedBarrier(_) | Self::Warp(_)),
        }
    }

    /// Whether a thread could tell by this which others are in its warp.
    pub fn sees_warp(&self) -> bool {
        matches!(self, Self::Warp(_) | Self::Special(Special::LaneId))
    }

    /// Whether this ends its region.
    #[inline]
    pub fn is_terminator(&self) -> bool {
        matches!(
            self,
            Self::Break(_) | Self::Continue(_) | Self::Return | Self::Exit | Self::Unreachable
        )
    }

    #[inline]
    pub fn regions(&self) -> &[Region] {
        match self {
            Self::Block(region) | Self::Loop(region) => std::slice::from_ref(region),
            Self::If(arms) => arms,
            _ => &[],
        }
    }

    /// How a load, a store or an atomic reaches memory. Its address is the first operand.
    pub fn access(&self) -> Option<Access> {
        match *self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Self::Load(access) | Self::Store(access) | Self::Atomic(_, access) => Some(access),
            _ => None,
        }
    }
}

/// Where an address points. Addresses count bytes, and memory is little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Space {
    /// The device's memory. Its addresses are generic addresses as they stand.
    Global,
    /// Global memory that nothing writes during the launch.
    Constant,
    /// One block's memory, addressed by 32-bit offsets.
    Shared,
    /// One thread's memory, addressed by 32-bit offsets.
    Private,
    /// Any of the others. Arithmetic within one object gives the same place before and after
    /// [`Op::ToGeneric`].
    Generic,
}

impl Space {
    pub const fn address_type(self) -> Type {
        match self {
            Self::Shared | Self::Private => Type::I32,
            _ => Type::I64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// A power of two that divides the address. It may be less than the size.
    pub align: u8,
    /// An atomic access moves one aligned value, or loads or stores an aligned pair of `i64` as one.
    pub atomic: Option<Ordering>,
}

impl Access {
    /// A plain access. Alignment past 16 bytes is of no use to any instruction.
    pub fn new(space: Space, align: u32) -> Self {
        Self { space, align: align.min(16) as u8, atomic: None }
    }

    pub fn ordered(self, order: Order, scope: Scope) -> Self {
        Self { atomic: Some(Ordering { order, scope }), ..self }
    }
}

/// An order of the C++ memory model, and the threads for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ordering {
    pub order: Order,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Block,
    Cluster,
    Device,
    System,
    /// As `System`, for a relaxed load or store that the source only marks volatile. The checker lets it
    /// race in fewer ways than an atomic.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clock {
    Cycles,
    Nanoseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// Stores `op(old, operand)`, for `Add`, `FAdd`, `And`, `Or`, `Xor` and the integer minima and
    /// maxima. `FAdd` may flush `f32` subnormals to zero, as GPUs do.
    Update(Alu),
    Exchange,
    /// Takes integers `expected, new` in place of one operand.
    CompareExchange,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];
}

/// What a thread knows of its place in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    ThreadIdx(Axis),
    BlockIdx(Axis),
    BlockDim(Axis),
    GridDim(Axis),
    /// The thread's number in its block, counted with x fastest, modulo the warp width.
    LaneId,
    DynamicSharedBytes,
    /// How many blocks a cluster has along this axis. It divides the grid's size.
    ClusterDim(Axis),
    /// 1 if the launch has clusters, even of one block, and otherwise 0.
    HasClusters,
    /// A half of the global address of the eight bytes, zero at first, through which CUDA's headers
    /// synchronise a grid. A kernel that asks is launched with all its blocks resident.
    GridWorkspace {
        high: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WarpOp {
    /// `(value, selector: i32) -> value` of another lane; unspecified if that lane is not active.
    Shuffle(Shuffle),
    /// `(bool) -> i32`, with a bit set for each active lane that passed true.
    Ballot,
    /// `(bool) -> bool`
    Any,
    /// `(bool) -> bool`
    All,
    /// `(integer) -> integer`: the active lanes' values, combined by an associative opcode.
    Reduce(Alu),
    /// Shows each active lane the others' writes.
    Barrier,
    /// `(lanes: i32)`: claims that the set holds this lane, and that each lane in it is active or
    /// has ended. It does nothing; the checker reports a false claim.
    ExpectLanes,
    /// An operation among the lanes that a mask names, whether or not they are active.
    Members(MemberOp),
    /// `(row's shared address) -> i32...`: one, two or four 8×8 matrices of 16-bit elements, laid
    /// out as PTX's `ldmatrix` does. All 32 lanes take part.
    LoadMatrix {
        transposed: bool,
    },
    /// `(a..., b..., c...) -> d...`: `a × b + c` on fragments laid out as PTX's `mma.sync.row.col`
    /// does. Elements narrower than 32 bits, and tf32, travel in `i32`s. All 32 lanes take part.
    Mma(MmaShape),
    /// `lower_tiles` turns these into the two above.
    Tile(TileOp),
    Warpgroup(WarpgroupOp),
    /// `(operands...)`: a step in a back end's own list, which the whole warp takes together.
    Custom(u32),
}

/// How a shuffle's selector, taken modulo the warp width, names the lane to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Index,
    /// This many lanes below; a lane with none there keeps its own value.
    Up,
    /// This many lanes above; a lane with none there keeps its own value.
    Down,
    Xor,
}

impl Shuffle {
    /// The lane that `lane` reads.
    pub fn source(self, lane: u32, selector: u32, width: u32) -> u32 {
        let selector = selector % width;
        match self {
            Self::Index => selector,
            Self::Up => lane.checked_sub(selector).unwrap_or(lane),
            Self::Down if lane + selector < width => lane + selector,
            Self::Down => lane,
            Self::Xor => lane ^ selector,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// `(scalar) -> vector`
    Splat,
    /// `() -> vector` of integers: each lane's number times the stride.
    Ramp { stride: i64 },
    /// `(bool vector) -> i32`, a bit for each lane.
    MaskBits,
    /// `(bool vector) -> bool`
    Any,
    /// `(vector, selector: i32 vector) -> vector`
    Shuffle(Shuffle),
    /// `(selector: i32 vector, vectors...) -> vector`: a shuffle by index of all the vectors, end to end.
    Permute,
    /// `(bool vector, vector) -> vector` of 32-bit elements: the lanes that are on, and then anything.
    Compress,
    /// The reverse: the first lanes go to those that are on, and the others get zero.
    Expand,
    /// `(vector) -> scalar`: the first lane, of 32 or 64 bits.
    First,
    /// `(vector) -> scalar`: every lane, combined by an associative opcode.
    Reduce(Alu),
    /// Lets the block's other warps run, where they share a processor.
    Yield,
    /// `(address: i64, arguments...) -> result?`: calls a C function of the host, once for the warp.
    /// All are uniform, and have 32 or 64 bits.
    Call,
    /// `(base: i64, predicate, indexes) -> vector` of 32- or 64-bit elements, each from
    /// `base + index * scale`. Indexes are signed, and `scale` is 1, 2, 4 or 8.
    Gather { access: Access, scale: u8 },
    /// `(base: i64, predicate, indexes, vector)`: stores where a gather would load, lowest lane first.
    Scatter { access: Access, scale: u8 },
    /// `(base: i64, indexes: i32 vector) -> vector`: elements of a table, all of whose bytes it reads.
    LookUp { access: Access, bytes: u32 },
    /// `(scalars or whole registers...) -> vector`: all their lanes, in order.
    Join,
    /// `(vector) -> vector`: the whole register with this number.
    Part(u8),
    /// `(vectors...) -> vectors`: lane `i` of result `j` is lane `j` of operand `i`, if both exist.
    /// One side is whole registers, and the other has a record of 16 bytes at most for each lane.
    Transpose,
}

/// The functions of the maths library, named as Rust names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Exp,
    Exp2,
    ExpM1,
    Ln,
    Log2,
    Log10,
    Ln1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Cbrt,
    /// `1 / sqrt(x)`
    Rsqrt,
    /// `(y, x)`
    Atan2,
    Hypot,
    Pow,
    /// Rust's `%`, which is exact.
    Rem,
    /// These may be CUDA's approximations in any kernel. Elsewhere they are the functions above.
    FastExp,
    FastExp2,
    FastLn,
    FastLog2,
    FastSin,
    FastCos,
    FastRsqrt,
    /// `1 / x`, to 11 bits in `f32` on a CPU. There a subnormal argument or result may count as zero.
    RecipEstimate,
    /// The same for `1 / sqrt(x)`.
    RsqrtEstimate,
}

impl Math {
    const FAST: [(Self, Self); 7] = [
        (Self::Exp, Self::FastExp),
        (Self::Exp2, Self::FastExp2),
        (Self::Ln, Self::FastLn),
        (Self::Log2, Self::FastLog2),
        (Self::Sin, Self::FastSin),
        (Self::Cos, Self::FastCos),
        (Self::Rsqrt, Self::FastRsqrt),
    ];

    /// The form that may be approximated, if there is one.
    pub fn fast(self) -> Self {
        Self::FAST.iter().find(|pair| pair.0 == self).map_or(self, |pair| pair.1)
    }

    pub fn exact(self) -> Self {
        Self::FAST.iter().find(|pair| pair.1 == self).map_or(self, |pair| pair.0)
    }

    pub const fn arity(self) -> usize {
        match self {
            Self::Atan2 | Self::Hypot | Self::Pow | Self::Rem => 2,
            _ => 1,
        }
    }
}
