//! The kinds of access, and which of them need to be ordered.

/// A *strong* access is one that is atomic or volatile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Read,
    /// A read that takes the memory to be constant.
    ConstantRead,
    Write,
    /// An atomic read, or a volatile one that polls.
    Look,
    /// The bytes of a compare-and-swap that it leaves as they are. They may be a narrow value's neighbours.
    Guess,
    /// An atomic update whose order among its like does not matter, since nothing uses its result.
    Tally,
    /// An atomic update that polls, such as a try at a lock.
    Spin,
    /// Any other atomic write.
    Update,
    /// Atomics that hold only within a block or a cluster.
    NarrowRead,
    NarrowWrite,
    VolatileRead,
    VolatileWrite,
    /// No access, but a note that a thread has seen the latest strong write. What it does next follows
    /// that write and those that led to it. This is how the last block may reset a counter.
    Observer,
}

use Kind::*;

/// A set of kinds.
#[derive(Clone, Copy)]
pub(crate) struct Kinds(u16);

impl Kinds {
    pub const ALL: Self = Self(u16::MAX);
    pub const STRONG_WRITES: Self = Self::of(&[Tally, Spin, Update, NarrowWrite, VolatileWrite]);
    pub const OBSERVERS: Self = Self::of(&[Observer]);
    pub const LOOKS: Self = Self::of(&[Look, Guess, NarrowRead]);
    const ATOMIC_WRITES: Self = Self::of(&[Tally, Spin, Update, NarrowWrite]);
    const PLAIN: Self = Self::of(&[Read, ConstantRead, Write]);

    const fn of(kinds: &[Kind]) -> Self {
        Self(0).with(kinds)
    }

    const fn with(mut self, mut kinds: &[Kind]) -> Self {
        while let [first, rest @ ..] = kinds {
            self.0 |= 1 << *first as u16;
            kinds = rest;
        }
        self
    }

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 >> kind as u16 & 1 != 0
    }
}

impl Kind {
    #[inline]
    pub fn writes(self) -> bool {
        self == Write || Kinds::STRONG_WRITES.has(self)
    }

    #[inline]
    pub fn is_strong(self) -> bool {
        !Kinds::PLAIN.has(self)
    }

    pub fn is_volatile(self) -> bool {
        matches!(self, VolatileRead | VolatileWrite)
    }

    pub fn is_narrow(self) -> bool {
        matches!(self, NarrowRead | NarrowWrite)
    }

    /// The kinds that it may race with. The relation is symmetric.
    #[inline]
    pub fn rivals(self) -> Kinds {
        const PLAIN: Kinds = Kinds::PLAIN;
        match self {
            Read | ConstantRead => const { Kinds::STRONG_WRITES.with(&[Write]) },
            Write => Kinds(!Kinds::OBSERVERS.0),
            Look => const { Kinds::of(&[Write, NarrowWrite]) },
            Guess => const { Kinds::of(&[Write]) },
            Spin => const { PLAIN.with(&[NarrowRead, NarrowWrite]) },
            Tally | Update => const { PLAIN.with(&[NarrowRead, NarrowWrite, VolatileWrite]) },
            NarrowRead => const { Kinds::ATOMIC_WRITES.with(&[Write]) },
            NarrowWrite => {
                const { Kinds(PLAIN.0 | Kinds::ATOMIC_WRITES.0).with(&[Look, NarrowRead, VolatileWrite]) }
            }
            VolatileRead => const { Kinds::of(&[Write, VolatileWrite]) },
            VolatileWrite => {
                const { PLAIN.with(&[Tally, Update, NarrowWrite, VolatileRead, VolatileWrite]) }
            }
            Observer => Kinds(0),
        }
    }

    /// The kinds that can be forgotten after it, since whatever races with them races with it too.
    #[inline]
    pub fn replaces(self) -> Option<Kinds> {
        match self {
            Write => Some(Kinds::ALL),
            VolatileWrite => Some(const { Kinds::of(&[VolatileRead, VolatileWrite, Observer]) }),
            Tally | Spin | Update | NarrowWrite => Some(Kinds::OBSERVERS),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rivalry_is_mutual_and_needs_a_write() {
        let all = [
            Read,
            ConstantRead,
            Write,
            Look,
            Guess,
            Tally,
            Spin,
            Update,
            NarrowRead,
            NarrowWrite,
            VolatileRead,
            VolatileWrite,
            Observer,
        ];
        for (one, other) in all.into_iter().flat_map(|one| all.map(|other| (one, other))) {
            assert_eq!(one.rivals().has(other), other.rivals().has(one), "{one:?} {other:?}");
            assert!(
                !one.rivals().has(other) || one.writes() || other.writes(),
                "{one:?} {other:?}"
            );
        }
    }
}
