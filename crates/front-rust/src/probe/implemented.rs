//! Whether the real trait applies to a type, with `#[device]` or without.

use super::{Operation, Probe, Scalar, ops};

type Conversion<Source, Target> = Probe<Operation<ops::Into, Source, Target>>;
type Attempt<Source, Target, E> = Probe<Operation<ops::TryInto, Source, Result<Target, E>>>;

impl<L: std::ops::Index<R>, R> Probe<Operation<ops::Index, L, R>> {
    pub fn is_implemented(self) -> bool {
        true
    }
}

impl<Source: Into<Target>, Target> Conversion<Source, Target> {
    pub fn is_implemented(self) -> bool {
        true
    }
}

impl<Source: TryInto<Target, Error = E>, Target, E> Attempt<Source, Target, E> {
    pub fn is_implemented(self) -> bool {
        true
    }
}

pub trait NotImplemented: Copy {
    fn is_implemented(&self) -> bool {
        false
    }
}

impl<Op, L, R> NotImplemented for Probe<Operation<Op, L, R>> {}

impl<T> Conversion<T, T> {
    /// Whether a type parameter may have this conversion with no bound that says so.
    pub fn is_blanket(self) -> bool {
        true
    }
}

/// A number has no blanket `From`, and a twin turns a bound of `From` into one of `Into`.
#[allow(clippy::wrong_self_convention)]
pub trait ToScalar: Sized {
    fn is_blanket(self) -> bool {
        false
    }
}

impl<Source, Target: Scalar> ToScalar for Conversion<Source, Target> {}

pub trait ThroughFrom {
    fn is_blanket(&self) -> bool {
        true
    }
}

impl<Source, Target: From<Source>> ThroughFrom for Conversion<Source, Target> {}
impl<Source, Target: TryFrom<Source>, E> ThroughFrom for Attempt<Source, Target, E> {}

pub trait NotBlanket {
    fn is_blanket(&mut self) -> bool {
        false
    }
}

impl<Op, L, R> NotBlanket for Probe<Operation<Op, L, R>> {}
