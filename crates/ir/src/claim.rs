//! What only the checker needs to know. Compiled code drops these.
//!
//! Work that a card does in the background is lowered to ordinary code that does it at once. Claims tell
//! the checker when it would really have been over, so that whatever could notice is a race.

use crate::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// The accesses from here to the next `End` of this region are one piece of the queue's work.
    Begin(Queue),
    End,
    /// Closes a group of the thread's work in the queue.
    Commit(Queue),
    /// Only this many of the thread's latest groups are still in flight. With `reads_only`, the others
    /// may still be writing.
    Wait {
        queue: Queue,
        pending: u8,
        reads_only: bool,
    },
    /// `(value) -> value`: a result of the latest work in [`Queue::Products`]. Until that is over, it
    /// may only be copied.
    InFlight,
    /// `(value) -> value`: the next product takes it, which needs no wait.
    Chained,
    /// `(flags: i32)`: the next barrier or fence orders shared memory only if bit 0
    /// is set, and global memory only if bit 1 is, as in OpenCL.
    BarrierFlags,
    /// `(event: i64, operands...)`: every thread of the block starts this copy, with these same integers.
    /// It stands just before the `Begin` of [`Queue::BlockCopies`]. An event is any number but zero.
    BlockCopy,
    /// `(event: i64)`: every thread of the block waits for the copies of this event. It stands just after
    /// a barrier, whose flags need order nothing.
    AwaitBlockCopies,
    /// `(values...)`: the next store takes these to global memory, and none of them is padding, so each
    /// must have been written.
    NoPadding,
}

/// Kinds of work that go on beside the thread that starts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// [`Op::AsyncCopy`](crate::Op::AsyncCopy), which needs no claims.
    Copies,
    /// Bulk copies to global memory, which are waited for in groups.
    BulkStores,
    /// Bulk copies that end at an mbarrier.
    BulkLoads,
    /// Stores and reductions that end at an mbarrier.
    RemoteStores,
    /// The reading of a tensor map, which is over at once.
    TensorMaps,
    /// The products of a warpgroup.
    Products,
    /// OpenCL's copies, which no one thread makes.
    BlockCopies,
}

/// A way to memory other than that of loads and stores. It sees their writes only after a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    Async,
    TensorMap,
}

/// Lets a proxy see the writes that are ordered before this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProxyFence {
    Async {
        shared: bool,
        global: bool,
    },
    ReleaseTensorMaps(crate::Scope),
    /// `(generic address)`
    AcquireTensorMap(crate::Scope),
    /// Between two addresses of one place, which no device of ours has.
    Alias,
}

impl Queue {
    pub const fn proxy(self) -> Option<Proxy> {
        match self {
            Self::BulkStores | Self::BulkLoads | Self::Products => Some(Proxy::Async),
            Self::TensorMaps => Some(Proxy::TensorMap),
            Self::Copies | Self::RemoteStores | Self::BlockCopies => None,
        }
    }
}

impl Claim {
    pub(crate) fn accepts(self, args: &[Type], results: &[Type]) -> bool {
        match self {
            Self::InFlight | Self::Chained => args.len() == 1 && args == results,
            _ if !results.is_empty() => false,
            Self::BarrierFlags => args == [Type::I32],
            Self::BlockCopy => args.first() == Some(&Type::I64),
            Self::NoPadding => true,
            Self::AwaitBlockCopies => args == [Type::I64],
            Self::Begin(_) | Self::End | Self::Commit(_) | Self::Wait { .. } => args.is_empty(),
        }
    }
}
