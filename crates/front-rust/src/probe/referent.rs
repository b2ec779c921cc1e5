//! What lies behind a place's references: its fields, and which variant a path names.

use super::{Fact, Probe, any, conjure, variant_that};
use crate::data::Data;
use std::marker::PhantomData;
use std::{iter, ops, slice};

/// Strips references, as a field or a pattern does. A type parameter never has it, so it also tells
/// a type that may have inherent methods.
#[diagnostic::on_unimplemented(
    message = "kernels cannot use a `{Self}`",
    note = "put `#[derive(Data)]` on a struct or an enum of your own; write a `for` loop in place \
            of an iterator that kernels lack"
)]
#[doc(hidden)]
pub trait Referent {
    type Target: ?Sized;
    /// A type with the target's fields and no `Deref`, through which rustc could find others.
    type Fields: ?Sized;
}

#[diagnostic::on_unimplemented(
    message = "kernels cannot follow a `{Self}` with `*`",
    note = "kernels do not call `Deref`; name the field instead"
)]
#[doc(hidden)]
pub trait Pointer {
    type Pointee: ?Sized;
}

impl<T, const N: usize> Pointer for crate::Shared<T, N> {
    type Pointee = [T];
}

/// `&T` or `&mut T`.
pub trait Reference {
    type Target: ?Sized;
}

/// A type of the standard library's, or of ours, whose methods the tracer knows.
#[doc(hidden)]
pub trait BuiltIn {}

macro_rules! references {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Referent + ?Sized> Referent for $type {
            type Target = T::Target;
            type Fields = T::Fields;
        }

        impl<T: ?Sized> Pointer for $type {
            type Pointee = T;
        }

        impl<T: ?Sized> Reference for $type {
            type Target = T;
        }

        impl<T: BuiltIn + ?Sized> BuiltIn for $type {}
    )*};
}

references!(&T, &mut T);

macro_rules! built_in {
    ($([$($generics:tt)*] $type:ty),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Referent for $type {
            type Target = Self;
            type Fields = Self;
        }

        impl<$($generics)*> BuiltIn for $type {}
    )*};
}

built_in! {
    [T, const N: usize] [T; N], [T, const N: usize] crate::Shared<T, N>,
    [] bool, [] char, [] str, [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32,
    [] i64, [] isize, [] half::f16, [] half::bf16, [] f32, [] f64,
    [] (), [A] (A,), [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
    [A, B, C, D, E] (A, B, C, D, E), [A, B, C, D, E, F] (A, B, C, D, E, F),
    [A, B, C, D, E, F, G] (A, B, C, D, E, F, G), [A, B, C, D, E, F, G, H] (A, B, C, D, E, F, G, H),
    [A, B, C, D, E, F, G, H, I] (A, B, C, D, E, F, G, H, I),
    [A, B, C, D, E, F, G, H, I, J] (A, B, C, D, E, F, G, H, I, J),
    [A, B, C, D, E, F, G, H, I, J, K] (A, B, C, D, E, F, G, H, I, J, K),
    [A, B, C, D, E, F, G, H, I, J, K, L] (A, B, C, D, E, F, G, H, I, J, K, L),
    [T] [T], [T] Option<T>, [T, E] Result<T, E>, [] std::cmp::Ordering, [T: ?Sized] PhantomData<T>,
    [] crate::Dim3, [] crate::Order, [] crate::Scope, [] crate::MatrixLayout,
    [T] crate::MatrixA<T>, [T] crate::MatrixB<T>, [] crate::Accumulator,
    [T] ops::Range<T>, [T] ops::RangeInclusive<T>, [T] ops::RangeFrom<T>, [T] ops::RangeTo<T>,
    [T] ops::RangeToInclusive<T>, [] ops::RangeFull,
    [T] slice::Iter<'_, T>, [T] slice::IterMut<'_, T>, [T] slice::Windows<'_, T>,
    [T] slice::Chunks<'_, T>, [T] slice::ChunksMut<'_, T>, [T] slice::ChunksExact<'_, T>,
    [T] slice::ChunksExactMut<'_, T>, [T, const N: usize] std::array::IntoIter<T, N>,
    [I] iter::Rev<I>, [I] iter::StepBy<I>, [I] iter::Enumerate<I>, [I] iter::Take<I>,
    [I] iter::Skip<I>, [I] iter::Copied<I>, [I] iter::Cloned<I>, [I, J] iter::Zip<I, J>,
    [I, F] iter::Map<I, F>, [I, F] iter::Filter<I, F>, [I, F] iter::FilterMap<I, F>,
    [I, F] iter::TakeWhile<I, F>,
}

impl<T: ?Sized> Probe<T> {
    pub fn fields<Base: Referent<Target = T> + ?Sized>(self, _: &Base) -> &Base::Fields {
        any()
    }

    pub fn follow<P: Pointer<Pointee = T>>(self, _: &P) -> &T {
        any()
    }
}

/// A path that names a struct or a variant of `T`. The closure `Test` matches with that path.
pub struct Variant<T, Test>(PhantomData<fn() -> (T, Test)>);

impl<T, Test: Fn(&T) -> bool> Probe<Variant<T, Test>> {
    pub fn pattern<S: Referent<Target = T> + ?Sized>(self, _scrutinee: &S, _: Test) {}

    pub fn literal(self, value: T, _: Test) -> T {
        value
    }

    pub fn variant(self) -> Fact
    where
        T: Data,
        Test: Copy,
    {
        Fact::Variant(typeid::of::<T>, || variant_that::<T>(&conjure::<Test>()))
    }
}
