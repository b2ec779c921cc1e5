//! Barriers in shared memory, as PTX's `mbarrier` has them.
//!
//! One takes eight aligned bytes. A phase is over once it has had all its arrivals, and all the bytes
//! that it was told to expect have landed. The next phase then starts.

use crate::Type;

/// The first operand is the barrier's shared address, or with `remote` its cluster address. A *state* is
/// an `i64` that records the barrier as it was just before an arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MbarrierOp {
    /// `(address, arrivals in each phase: i32)`
    Init,
    /// `(address)`: frees its bytes for other uses.
    Invalidate,
    /// `(address, bytes: i32)`
    Expect { remote: bool },
    /// `(address, bytes: i32)`: they have landed. With `of_copy`, the accesses that the thread made in
    /// its latest [`Claim::Begin`](crate::Claim::Begin) are over for whoever waits for this phase.
    Complete { remote: bool, of_copy: bool },
    /// `(address, count: i32) -> state`, or no result if it is remote.
    Arrive(Arrival),
    /// `(address)`: the phase also waits for the thread's earlier [`Op::AsyncCopy`](crate::Op::AsyncCopy)s.
    /// With `counts`, their end is one of its arrivals.
    AwaitCopies { counts: bool },
    /// `(address, state) -> bool`: whether that state's phase is over. With `by_parity` it takes the
    /// `i32` parity of the phase instead. With `may_block`, a card may pause the thread for a while.
    Test { by_parity: bool, acquires: bool, may_block: bool },
    /// `(state) -> i32`: how many arrivals were pending.
    PendingCount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arrival {
    pub remote: bool,
    pub releases: bool,
    /// The operand is bytes to expect, and the count is 1.
    pub expects: bool,
    /// Later phases expect that many fewer arrivals.
    pub drops: bool,
    /// The author promises that it does not end the phase.
    pub is_not_last: bool,
}

impl MbarrierOp {
    /// The most arrivals, or bytes, that a phase can wait for.
    pub const MAX_COUNT: u32 = (1 << 20) - 1;

    /// Whether it may end a phase, which other threads poll for.
    pub const fn signals(self) -> bool {
        !matches!(self, Self::Init | Self::Invalidate | Self::Test { .. } | Self::PendingCount)
    }

    /// The types of its operands and of its results.
    pub const fn signature(self) -> (&'static [Type], &'static [Type]) {
        match self {
            Self::Init | Self::Expect { .. } | Self::Complete { .. } => (&[Type::I32; 2], &[]),
            Self::Invalidate | Self::AwaitCopies { .. } => (&[Type::I32], &[]),
            Self::Arrive(Arrival { remote: true, .. }) => (&[Type::I32; 2], &[]),
            Self::Arrive(_) => (&[Type::I32; 2], &[Type::I64]),
            Self::Test { by_parity: true, .. } => (&[Type::I32; 2], &[Type::BOOL]),
            Self::Test { .. } => (&[Type::I32, Type::I64], &[Type::BOOL]),
            Self::PendingCount => (&[Type::I64], &[Type::I32]),
        }
    }
}
