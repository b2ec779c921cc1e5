//! How a macro, which sees no types, learns them from rustc.
//!
//! The macro repeats a body in code that never runs, with a [`Probe`] around each literal,
//! constant, cast and call. rustc infers the probes' types by the very rules that it applies to the
//! plain function, and each probe then yields a [`Fact`] for the tracer.

use super::syntax::Source;
use crate::data::{Constant, Data};
use crate::types::Ty;
use std::any::type_name;
use std::marker::PhantomData;
use std::{iter, ops, slice};

/// One instantiation of a function that kernels can call.
pub enum Function {
    Written(&'static Source, Vec<Fact>),
    /// By name, with the type of its result.
    BuiltIn(&'static str, Ty),
}

#[derive(Clone, Copy)]
pub enum Fact {
    Type(fn() -> Ty),
    Constant(fn() -> (Ty, Constant)),
    Callee(fn() -> Function),
    /// The method is the standard library's.
    Std,
    /// A name means the function that its spelling suggests.
    Resolved,
    /// It means this one instead.
    Shadowed(&'static str),
    /// Whether a `+=` evaluates its place before its value.
    PlaceFirst(bool),
    /// How many references deep a type is.
    References(usize),
    /// The type is not one of data, but a closure or an iterator.
    NotData,
}

/// A type, with no value.
pub struct Probe<T: ?Sized>(PhantomData<fn() -> Box<T>>);

impl<T: ?Sized> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Probe<T> {}

/// What the twin of a function returns: its result type, and a closure that describes its body.
pub type Call<R, F> = Probe<(R, F)>;

pub fn twin<R, F: Fn() -> Function + Copy>(_: F) -> Call<R, F> {
    Probe::NEW
}

/// A value of any type, for code that never runs.
pub fn any<T>() -> T {
    unreachable!("probes never run")
}

/// Calls a closure that captures nothing, given its type alone.
fn call<T, F: Fn() -> T + Copy>() -> T {
    const { assert!(size_of::<F>() == 0, "kernels need a constant here") };
    // SAFETY: `F` has no bytes. It is `Copy`, and the macros pass only closures that hold nothing
    // but probes, so one value of it is as good as another.
    unsafe { std::mem::zeroed::<F>()() }
}

impl<T: ?Sized> Probe<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn like(_: &T) -> Self {
        Self::NEW
    }

    pub fn place(self, place: &T) -> &T {
        place
    }

    pub fn ty(self) -> Fact
    where
        T: Data,
    {
        Fact::Type(T::device_type)
    }

    /// It goes by the type's name, since the type may be any at all.
    pub fn references(self) -> Fact {
        let (mut name, mut depth) = (type_name::<T>(), 0);
        while let Some(target) = name.strip_prefix("&mut ").or(name.strip_prefix('&')) {
            (name, depth) = (target, depth + 1);
        }
        let shared = type_name::<crate::Shared<u8, 0>>().split('<').next();
        Fact::References(depth + usize::from(name.split('<').next() == shared))
    }

    pub fn method<const NAME: u64>(self) -> Fact
    where
        T: Referent<Target: Method<NAME, true>>,
    {
        T::Target::fact()
    }
}

impl<T> Probe<T> {
    pub fn value(self, value: T) -> T {
        value
    }

    pub fn any(self) -> T {
        any()
    }

    pub fn host<R>(self, _: T) -> R
    where
        T: Fn() -> R,
    {
        any()
    }

    pub fn constant<R: Data>(self) -> Fact
    where
        T: Fn() -> R + Copy,
    {
        Fact::Constant(|| (R::device_type(), call::<R, T>().device_value()))
    }

    pub fn call<R>(self, _: Call<R, T>) -> R {
        any()
    }

    pub fn callee(self) -> Fact
    where
        T: Fn() -> Function + Copy,
    {
        Fact::Callee(call::<Function, T>)
    }

    /// Whether the function `T` is the standard library's.
    pub fn is_std(self) -> Fact {
        let name = type_name::<T>();
        if name.starts_with("core::") { Fact::Resolved } else { Fact::Shadowed(name) }
    }
}

impl<F, Twin> Probe<(F, Twin)> {
    /// Whether `Twin` stands for the function `F`. The prelude has twins for a few of `core`'s.
    pub fn is_pair(self) -> Fact {
        let (function, twin) = (type_name::<F>(), type_name::<Twin>());
        let shares_path = twin.match_indices("::__device").any(|(end, _)| {
            let generics = function.strip_prefix(&twin[..end]);
            generics.is_some_and(|generics| generics.is_empty() || generics.starts_with('<'))
        });
        if shares_path { Fact::Resolved } else { Probe::<F>::NEW.is_std() }
    }
}

/// Rust's own `+=` evaluates its right side first. A trait's, as on `f16` or a generic type, is a
/// call, and starts on the left. rustc takes the inherent method here just where it takes its own.
impl<L, R> Probe<(L, R)> {
    pub fn left(self, place: &L) -> &L {
        place
    }

    pub fn right(self, value: R) -> R {
        value
    }
}

impl<L: Primitive, R: Primitive> Probe<(L, R)> {
    pub fn order_of_update(self) -> Fact {
        Fact::PlaceFirst(false)
    }
}

impl<T: Data> Probe<T> {
    pub fn ty_of_data(self) -> Fact {
        self.ty()
    }
}

/// The answers for types that do not meet the bounds of the inherent methods of these names.
pub trait Otherwise: Sized {
    fn order_of_update(self) -> Fact {
        Fact::PlaceFirst(true)
    }

    fn ty_of_data(self) -> Fact {
        Fact::NotData
    }
}

impl<T> Otherwise for Probe<T> {}

pub trait Primitive {}

macro_rules! primitives {
    ($($type:ty),*) => { $(impl Primitive for $type {})* };
}

primitives!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

/// Gives `mem::take` the signature of `mem::replace`, so that the host can make the default.
pub fn as_replace<T>(_: impl Fn(&mut T) -> T) -> fn(&mut T, T) -> T {
    std::mem::replace
}

/// Refuses a `?` that would call `From`. `R` is the type that the function returns.
pub fn passed_on<T: PassesOn<R>, R>(_: &T) -> R {
    any()
}

#[diagnostic::on_unimplemented(
    message = "in a kernel, `?` cannot turn a `{Self}` into a `{R}`",
    note = "convert the error in a `match`"
)]
pub trait PassesOn<R> {}

#[diagnostic::do_not_recommend]
impl<T, U> PassesOn<Option<U>> for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T, U, E> PassesOn<Result<U, E>> for Result<T, E> {}

// With only one to choose from, rustc would infer `R` from it, and report a plain mismatch.
#[diagnostic::do_not_recommend]
impl<T, E> PassesOn<()> for Result<T, E> {}

/// Refuses a method that no `#[device] impl` has.
pub fn user_method<const NAME: u64, T>(receiver: &T) -> &T
where
    T: Referent<Target: Method<NAME, false>> + ?Sized,
{
    receiver
}

/// Refuses an operator of the user's.
pub fn operand<T: Referent<Target: Operand> + ?Sized>(operand: &T) -> &T {
    operand
}

/// Names `!`, which cannot be written as a generic argument.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Strips references, as a method call does.
#[diagnostic::on_unimplemented(
    message = "kernels cannot use a `{Self}`",
    note = "put `#[derive(Data)]` on a struct or an enum of your own; write a `for` loop in place \
            of an iterator that kernels lack"
)]
pub trait Referent {
    type Target: ?Sized;
}

#[diagnostic::do_not_recommend]
impl<T: Referent + ?Sized> Referent for &T {
    type Target = T::Target;
}

#[diagnostic::do_not_recommend]
impl<T: Referent + ?Sized> Referent for &mut T {
    type Target = T::Target;
}

/// The type has the method whose name has this hash. `STD` tells whether the tracer knows the name.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method of `{Self}`",
    label = "not a method that devices have",
    note = "put `#[device]` on an `impl` of your own; in place of a method of the standard \
            library, write a loop or a `#[device]` function"
)]
pub trait Method<const NAME: u64, const STD: bool> {
    fn fact() -> Fact {
        Fact::Std
    }
}

/// A type whose methods the tracer knows.
pub trait BuiltIn {}

#[diagnostic::do_not_recommend]
impl<T: BuiltIn + ?Sized, const NAME: u64> Method<NAME, true> for T {}

#[diagnostic::on_unimplemented(
    message = "kernels cannot apply an operator to a `{Self}`",
    note = "work on its fields, or call a method of a `#[device] impl`"
)]
pub trait Operand {}

#[diagnostic::do_not_recommend]
impl<T: BuiltIn + ?Sized> Operand for T {}

macro_rules! built_in {
    ($([$($generics:tt)*] $type:ty),* $(,)?) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Referent for $type {
            type Target = Self;
        }

        impl<$($generics)*> BuiltIn for $type {}
    )*};
}

built_in! {
    [] bool, [] char, [] str, [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32,
    [] i64,
    [] isize, [] half::f16, [] half::bf16, [] f32, [] f64,
    [] (), [A] (A,), [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
    [A, B, C, D, E] (A, B, C, D, E), [A, B, C, D, E, F] (A, B, C, D, E, F),
    [T] [T], [T, const N: usize] [T; N], [T] Option<T>, [T, E] Result<T, E>, [] std::cmp::Ordering,
    [] crate::Dim3, [] crate::Order, [] crate::Scope, [T, const N: usize] crate::Shared<T, N>,
    [] crate::MatrixLayout, [T] crate::MatrixA<T>, [T] crate::MatrixB<T>, [] crate::Accumulator,
    [T] ops::Range<T>, [T] ops::RangeInclusive<T>, [T] ops::RangeFrom<T>, [T] ops::RangeTo<T>,
    [T] ops::RangeToInclusive<T>,
    [T] slice::Iter<'_, T>, [T] slice::IterMut<'_, T>, [T] slice::Windows<'_, T>,
    [T] slice::Chunks<'_, T>, [T] slice::ChunksMut<'_, T>, [T] slice::ChunksExact<'_, T>,
    [T] slice::ChunksExactMut<'_, T>, [T, const N: usize] std::array::IntoIter<T, N>,
    [I] iter::Rev<I>, [I] iter::StepBy<I>, [I] iter::Enumerate<I>, [I] iter::Take<I>,
    [I] iter::Skip<I>, [I] iter::Copied<I>, [I] iter::Cloned<I>, [I, J] iter::Zip<I, J>,
    [I, F] iter::Map<I, F>, [I, F] iter::Filter<I, F>, [I, F] iter::FilterMap<I, F>,
    [I, F] iter::TakeWhile<I, F>,
}
