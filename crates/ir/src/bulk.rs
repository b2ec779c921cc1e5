//! Copies that a card makes in the background, as PTX's `cp.async.bulk` has them, and the tensor maps
//! that guide some of them. They are kept whole for PTX output, and emulated elsewhere.

use crate::{Scope, Space, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BulkOp {
    Copy(BulkCopy),
    /// Closes a group of the thread's copies to global memory.
    Commit,
    /// Waits until only this many of the thread's latest groups are in flight. With `reads_only`, the
    /// others may still be writing.
    Wait {
        pending: u8,
        reads_only: bool,
    },
    /// `(cluster address, mbarrier's cluster address, values...)`: starts to store up to 16 aligned bytes,
    /// or to combine one value with what is there. The mbarrier counts them once they have landed.
    Post(Option<Reduction>),
    /// `(map's address, value)`: changes one field.
    Replace(MapField, Space),
    /// `(global address, shared address)`: the warp copies a map, and releases it to tensor copies.
    Publish(Scope),
    /// Lets the cluster see the mbarriers that the thread has initialised, after a barrier that does not
    /// release. It orders nothing else.
    FenceInits,
}

/// [`CopyOperands`] gives its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BulkCopy {
    pub direction: Direction,
    /// How many dimensions its tensor has, or zero for a plain run of bytes.
    pub rank: u8,
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From global to shared memory. With `remote`, that and the mbarrier have cluster addresses.
    Load { remote: bool },
    /// From global memory to the same place in several blocks, each with its own mbarrier.
    Multicast,
    /// From shared to global memory. It joins the thread's next group.
    Store,
    /// From shared memory to a cluster address.
    Send,
}

/// The operands of a copy, in order.
#[derive(Clone, Copy, Debug)]
pub struct CopyOperands<'a> {
    /// Where a load goes, and where the others come from.
    pub shared: Value,
    /// The other end: a global address, a cluster address, or the generic address of a map.
    pub far: Value,
    /// The count of bytes, or else the coordinates of the box, innermost first. Each is an `i32`.
    pub extent: &'a [Value],
    pub barrier: Option<Value>,
    /// For a multicast, an `i32` with a bit for each block's rank.
    pub blocks: Option<Value>,
}

/// Each element is combined with what is there by a relaxed atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub combine: Combine,
    /// A tensor has its own in its map.
    pub element: Option<Element>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Add,
    Min,
    Max,
    /// As CUDA's `atomicInc`.
    Increment,
    Decrement,
    And,
    Or,
    Xor,
}

/// What a tensor holds, numbered as `tensormap.replace` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Ftz,
    F64,
    BF16,
    /// An `f32` that a load rounds to ten bits of fraction.
    TF32,
    TF32Ftz,
}

/// What `tensormap.replace` can change. Dimensions count from the innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MapField {
    Address,
    /// One less than the count of dimensions.
    Rank,
    /// The elements of the tensor along a dimension.
    Size(u8),
    /// The bytes between neighbours along the dimension after this one.
    Stride(u8),
    /// The elements that the box spans along a dimension.
    Box(u8),
    /// The copy takes one element in so many.
    Step(u8),
    /// These four take constants.
    Element,
    Interleave,
    Swizzle,
    Fill,
}

impl BulkOp {
    /// The size of a tensor map.
    pub const MAP_BYTES: u32 = 128;
    pub const MAX_RANK: u8 = 5;

    pub(crate) fn accepts(self, args: &[Type]) -> bool {
        match self {
            Self::Copy(copy) => copy.is_valid() && args == copy.signature(),
            Self::Commit | Self::Wait { .. } | Self::FenceInits => args.is_empty(),
            Self::Post(reduction) => {
                let [Type::I32, Type::I32, values @ ..] = args else { return false };
                match (reduction, values) {
                    (Some(reduction), &[ty]) => reduction.ty() == Some(ty) && ty.is_int(),
                    (None, [Type::I32] | [Type::I32, Type::I32]) => true,
                    (None, [Type::I64] | [Type::I64, Type::I64]) => true,
                    _ => reduction.is_none() && values == [Type::I32; 4],
                }
            }
            Self::Replace(field, space) => {
                let is_writable = matches!(space, Space::Global | Space::Shared | Space::Generic);
                field.exists() && is_writable && args == [space.address_type(), field.ty()]
            }
            Self::Publish(_) => args == [Type::I64, Type::I32],
        }
    }
}

impl BulkCopy {
    pub const fn is_tensor(self) -> bool {
        self.rank > 0
    }

    pub const fn writes_shared(self) -> bool {
        matches!(self.direction, Direction::Load { .. } | Direction::Multicast)
    }

    pub fn operands(self, args: &[Value]) -> CopyOperands<'_> {
        let (extent, rest) = args[2..].split_at(self.rank.max(1).into());
        let (barrier, blocks) = (rest.first().copied(), rest.get(1).copied());
        CopyOperands { shared: args[0], far: args[1], extent, barrier, blocks }
    }

    /// Whether PTX has such a copy.
    pub fn is_valid(self) -> bool {
        let reduces_rightly = self.reduction.is_none_or(|reduction| match reduction.element {
            _ if self.writes_shared() => false,
            Some(element) => !self.is_tensor() && reduction.combine.takes(element),
            None => self.is_tensor(),
        });
        let max_rank = if self.direction == Direction::Send { 0 } else { BulkOp::MAX_RANK };
        reduces_rightly && self.rank <= max_rank
    }

    fn signature(self) -> Vec<Type> {
        let (far, last) = match self.direction {
            Direction::Store => (Type::I64, 0),
            Direction::Load { .. } => (Type::I64, 1),
            Direction::Multicast => (Type::I64, 2),
            Direction::Send => (Type::I32, 1),
        };
        let mut types = vec![Type::I32; 2 + usize::from(self.rank.max(1)) + last];
        types[1] = far;
        types
    }
}

impl Reduction {
    /// The type of its elements, if it states one that suits it.
    pub fn ty(self) -> Option<Type> {
        self.element.filter(|&element| self.combine.takes(element)).map(Element::ty)
    }
}

impl Combine {
    pub fn takes(self, element: Element) -> bool {
        use Element::*;
        match self {
            Self::Add => !matches!(element, U8 | U16 | S64),
            Self::Min | Self::Max => matches!(element, U32 | S32 | U64 | S64 | F16 | BF16),
            Self::Increment | Self::Decrement => element == U32,
            Self::And | Self::Or | Self::Xor => matches!(element, U32 | S32 | U64 | S64),
        }
    }
}

impl Element {
    pub const ALL: [Self; 13] = {
        use Element::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Ftz, F64, BF16, TF32, TF32Ftz]
    };

    pub const fn ty(self) -> Type {
        match self {
            Self::U8 => Type::I8,
            Self::U16 => Type::I16,
            Self::U32 | Self::S32 => Type::I32,
            Self::U64 | Self::S64 => Type::I64,
            Self::F16 => Type::F16,
            Self::BF16 => Type::BF16,
            Self::F32 | Self::F32Ftz | Self::TF32 | Self::TF32Ftz => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S32 | Self::S64)
    }
}

impl MapField {
    pub const fn ty(self) -> Type {
        match self {
            Self::Address | Self::Stride(_) => Type::I64,
            _ => Type::I32,
        }
    }

    pub const fn exists(self) -> bool {
        match self {
            Self::Size(axis) | Self::Box(axis) | Self::Step(axis) => axis < BulkOp::MAX_RANK,
            Self::Stride(axis) => axis < BulkOp::MAX_RANK - 1,
            _ => true,
        }
    }
}
