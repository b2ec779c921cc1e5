//! Opcodes and other small things as one dotted word, such as `load.global.align4`.
//!
//! A variant is its name in snake case, and then its fields. A flag is its field's name, or nothing
//! if it is false. A number follows its field's name. One list serves both directions.

use crate::*;
use std::fmt::Write;

/// The parts of a word that are still to be read.
type Parts<'a, 'b> = &'b mut &'a [&'a str];

pub(super) trait Word: Sized {
    /// Appends its parts, each after a dot. `field` is empty for what has no name.
    fn write(&self, field: &str, out: &mut String);
    fn read(field: &str, parts: Parts) -> Option<Self>;
}

pub(super) fn spell(thing: &impl Word) -> String {
    let mut out = String::new();
    thing.write("", &mut out);
    out.trim_start_matches('.').into()
}

pub(super) fn read<T: Word>(word: &str) -> Option<T> {
    let parts: Vec<_> = word.split('.').collect();
    let mut rest = &parts[..];
    T::read("", &mut rest).filter(|_| rest.is_empty())
}

fn snake_case(name: &str) -> impl Iterator<Item = char> {
    let before = std::iter::once('A').chain(name.chars());
    name.chars().zip(before).flat_map(|(letter, before)| {
        let starts_word = letter.is_ascii_uppercase() && !before.is_ascii_uppercase();
        starts_word.then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
    })
}

fn write_name(name: &str, out: &mut String) {
    out.push('.');
    out.extend(snake_case(name));
}

/// Takes the next part, if `understand` makes something of it.
fn take<T>(parts: Parts, understand: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let (first, rest) = parts.split_first()?;
    let thing = understand(first)?;
    *parts = rest;
    Some(thing)
}

fn take_name(name: &str, parts: Parts) -> bool {
    take(parts, |part| part.chars().eq(snake_case(name)).then_some(())).is_some()
}

impl Word for bool {
    fn write(&self, field: &str, out: &mut String) {
        if *self {
            write_name(field, out);
        }
    }

    fn read(field: &str, parts: Parts) -> Option<Self> {
        Some(take_name(field, parts))
    }
}

impl Word for [bool; 2] {
    fn write(&self, field: &str, out: &mut String) {
        for (index, flag) in self.iter().enumerate() {
            flag.write(&format!("{field}{index}"), out);
        }
    }

    fn read(field: &str, parts: Parts) -> Option<Self> {
        Some([0, 1].map(|index| take_name(&format!("{field}{index}"), parts)))
    }
}

impl<T: Word> Word for Option<T> {
    fn write(&self, field: &str, out: &mut String) {
        if let Some(thing) = self {
            thing.write(field, out);
        }
    }

    fn read(field: &str, parts: Parts) -> Option<Self> {
        Some(T::read(field, parts))
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Word for $type {
            fn write(&self, field: &str, out: &mut String) {
                _ = write!(out, ".{field}{self}");
            }

            fn read(field: &str, parts: Parts) -> Option<Self> {
                take(parts, |part| part.strip_prefix(field)?.parse().ok())
            }
        }
    )*};
}

numbers!(u8, u16, u32, i64);

impl Word for char {
    fn write(&self, field: &str, out: &mut String) {
        u32::from(*self).write(field, out);
    }

    fn read(field: &str, parts: Parts) -> Option<Self> {
        Self::from_u32(u32::read(field, parts)?)
    }
}

macro_rules! entities {
    ($($type:ty),*) => {$(
        impl Word for $type {
            fn write(&self, _: &str, out: &mut String) {
                _ = write!(out, ".{self:?}");
            }

            fn read(_: &str, parts: Parts) -> Option<Self> {
                Some(Self::new(u32::read(Self::PREFIX, parts)? as usize))
            }
        }
    )*};
}

entities!(Local, Slot, Symbol, Message, Callee);

impl Word for Type {
    fn write(&self, _: &str, out: &mut String) {
        _ = write!(out, ".{self:?}");
    }

    fn read(_: &str, parts: Parts) -> Option<Self> {
        take(parts, |part| {
            let (scalar, lanes) = part.split_once('x').unwrap_or((part, "1"));
            let lanes = lanes.parse().ok().filter(|lanes| (1..=64).contains(lanes))?;
            Some(Self { scalar: read(scalar)?, lanes })
        })
    }
}

/// For an enum with no fields, which has a list of its variants.
macro_rules! listed {
    ($($type:ty),*) => {$(
        impl Word for $type {
            fn write(&self, _: &str, out: &mut String) {
                write_name(&format!("{self:?}"), out);
            }

            fn read(_: &str, parts: Parts) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| take_name(&format!("{it:?}"), parts))
            }
        }
    )*};
}

listed!(Axis, Element, Family);

impl Word for Alu {
    fn write(&self, _: &str, out: &mut String) {
        write_name(self.name(), out);
    }

    fn read(_: &str, parts: Parts) -> Option<Self> {
        Self::ALL.iter().copied().find(|alu| take_name(alu.name(), parts))
    }
}

macro_rules! structs {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Word for $type {
            fn write(&self, _: &str, out: &mut String) {
                $(self.$field.write(stringify!($field), out);)*
            }

            fn read(_: &str, parts: Parts) -> Option<Self> {
                Some(Self { $($field: Word::read(stringify!($field), parts)?),* })
            }
        }
    )*};
}

structs! {
    Access { space, align, atomic }
    Ordering { order, scope }
    BulkCopy { direction, rank, reduction }
    Reduction { combine, element }
    Arrival { remote, releases, expects, drops, is_not_last }
    MmaShape { k, input, signed, accumulator }
    WarpgroupShape { n, a, b, accumulator, a_in_registers, transposed, negated, saturates }
    TileAccess { tile, space, column_major }
    Field { ty, reading, notation, width, precision, fill, align, plus, alternate, zero_pad }
}

macro_rules! enums {
    ($($type:ident {
        $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),*
        $(; $bare:ident, but not $unspelt:pat)?
    })*) => {$(
        impl Word for $type {
            fn write(&self, _: &str, out: &mut String) {
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        write_name(stringify!($variant), out);
                        $($($item.write("", out);)*)?
                        $($($field.write(stringify!($field), out);)*)?
                    })*
                    $(
                        Self::$bare(inner) => inner.write("", out),
                        $unspelt => unreachable!("{self:?} has a syntax of its own"),
                    )?
                }
            }

            fn read(_: &str, parts: Parts) -> Option<Self> {
                $(if take_name(stringify!($variant), parts) {
                    $($(let $item = Word::read("", parts)?;)*)?
                    $($(let $field = Word::read(stringify!($field), parts)?;)*)?
                    return Some(Self::$variant $(($($item),*))? $({ $($field),* })?);
                })*
                None $(.or_else(|| Word::read("", parts).map(Self::$bare)))?
            }
        }
    )*};
}

enums! {
    Op {
        Math(math), Special(special), KernelParam(index), Get(local), Set(local), SlotAddress(slot), SymbolAddress(symbol),
        ToGeneric(space), FromGeneric(space), IsInSpace(space), Load(access), Store(access),
        Atomic(op, access), Fence(ordering), Barrier, NamedBarrier(op), Warp(op), AsyncCopy { bytes },
        AsyncCommit, AsyncWait { pending }, Check(class, message), Print(message), Call(callee), Return,
        Exit, Unreachable, Lanes(op), Mbarrier(op), Cluster(op), ProxyFence(fence), Claim(claim), Allocate,
        Free, Clock(clock), Bulk(op);
        Alu, but not Op::Block(_) | Op::If(_) | Op::Loop(_) | Op::Break(_) | Op::Continue(_)
    }
    Math {
        Exp, Exp2, ExpM1, Ln, Log2, Log10, Ln1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh,
        Acosh, Atanh, Cbrt, Rsqrt, Atan2, Hypot, Pow, Rem, FastExp, FastExp2, FastLn, FastLog2, FastSin,
        FastCos, FastRsqrt, RecipEstimate, RsqrtEstimate
    }
    Special {
        ThreadIdx(axis), BlockIdx(axis), BlockDim(axis), GridDim(axis), LaneId, DynamicSharedBytes,
        ClusterDim(axis), HasClusters, GridWorkspace { high }
    }
    Clock { Cycles, Nanoseconds }
    Scalar { Bool, I8, I16, I32, I64, F16, BF16, F32, F64 }
    Space { Global, Constant, Shared, Private, Generic }
    Order { Relaxed, Acquire, Release, AcqRel, SeqCst }
    Scope { Block, Cluster, Device, System, Volatile }
    AtomicOp { Update(alu), Exchange, CompareExchange }
    WarpOp {
        Shuffle(mode), Ballot, Any, All, Reduce(alu), Barrier, ExpectLanes, Members(op),
        LoadMatrix { transposed }, Mma(shape), Tile(op), Warpgroup(op), Custom(step)
    }
    WarpgroupOp { Multiply(shape), Fence, Commit, Wait { pending }, SetRegisters { initial, count, raises } }
    Factor { F16, BF16, TF32, E4M3, E5M2, S8, U8, S4, U4, B1 }
    MemberOp { Shuffle(mode), Ballot, Any, All, Unanimous, Reduce(alu), MatchAny, MatchAll, Elect, Barrier }
    BarrierOp { Wait, Arrive, Count }
    MbarrierOp {
        Init, Invalidate, Expect { remote }, Complete { remote, of_copy }, Arrive(arrival),
        AwaitCopies { counts }, Test { by_parity, acquires, may_block }, PendingCount
    }
    BulkOp {
        Copy(copy), Commit, Wait { pending, reads_only }, Post(reduction), Replace(field, space),
        Publish(scope), FenceInits
    }
    Direction { Load { remote }, Multicast, Store, Send }
    Combine { Add, Min, Max, Increment, Decrement, And, Or, Xor }
    MapField {
        Address, Rank, Size(axis), Stride(axis), Box(axis), Step(axis), Element, Interleave, Swizzle, Fill
    }
    ClusterOp { Map, Rank, ToGeneric, FromGeneric, Holds, Arrive { releases }, Wait }
    ProxyFence { Async { shared, global }, ReleaseTensorMaps(scope), AcquireTensorMap(scope), Alias }
    Claim {
        Begin(queue), End, Commit(queue), Wait { queue, pending, reads_only }, InFlight, Chained,
        BarrierFlags, BlockCopy, AwaitBlockCopies, NoPadding
    }
    Queue { Copies, BulkStores, BulkLoads, RemoteStores, TensorMaps, Products, BlockCopies }
    Shuffle { Index, Up, Down, Xor }
    TileOp { Load(access), Store(access), MulAdd(ty) }
    Tile { A(ty), B(ty), Sum }
    LaneOp {
        Splat, Ramp { stride }, MaskBits, Any, Shuffle(mode), First, Reduce(alu), Yield, Call,
        Gather { access, scale }, Scatter { access, scale }, LookUp { access, bytes }, Permute, Compress,
        Expand, Join, Part(index), Transpose
    }
    Class {
        Invalid, Unsupported, Limit, Memory, Internal, Bounds, Arithmetic, Assert, Align, Race, Uninit,
        Barrier, Hang
    }
    ParamKind { Scalar, Buffer { align, writable }, Length, Bytes { size, align } }
    Hidden { Report, Tag, Fault, Bounds, Variables, Tables, FirstBlock, Blocks, Task, Scratch, Fiber }
    Purpose { Poll, Deferred, StuckLock, StuckWait, ShortWarp, DeepCalls, Recursion }
    Reading { Unsigned, Signed, Char }
    Notation {
        Display, Debug, LowerHex, UpperHex, Octal, Binary, LowerExp, UpperExp, C { conversion, blank }
    }
    Align { Left, Center, Right }
}
