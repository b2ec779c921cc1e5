//! Which `impl` an operator or a conversion calls.
//!
//! A twin cannot join a trait of the standard library, so `#[device] impl Add<B> for A` also
//! implements [`Overload<ops::Add, B>`] for `A`. Coherence lets one `impl` alone apply to those
//! types, so the one that is found here is the one that rustc calls.

use super::{BuiltIn, Fact, Function, NoTwin, Probe, Referent};
use crate::data::Data;
use std::marker::PhantomData;

/// The user's `impl` of a standard trait.
#[derive(Clone, Copy, Debug)]
pub struct Impl {
    /// The twin of a method that the `impl` writes out.
    pub method: fn(&str) -> Option<Function>,
    /// Whether the receiver's type may have an inherent method of this name, which would come first.
    /// For `Index`, whether a reference to that type has an `impl` too.
    pub has_inherent: fn(&str) -> bool,
}

impl Impl {
    /// Whether a call of `name` runs the user's code. A `clone` that is not written out is a copy.
    pub(crate) fn runs(&self, name: &str) -> bool {
        name != "clone" || (self.method)(name).is_some()
    }
}

#[diagnostic::on_unimplemented(
    message = "kernels cannot apply `{Op}` to a `{Self}`",
    note = "put `#[device]` on the `impl`"
)]
#[doc(hidden)]
pub trait Overload<Op, Rhs: ?Sized = Self> {
    /// `None` for the standard library's own.
    fn __overload() -> Option<Impl> {
        None
    }
}

/// A number, a `bool` or a `char`, or a reference to one.
pub trait Scalar {}

impl<T: Scalar> Scalar for &T {}

/// One for which Rust has operators of its own, and calls no trait.
pub trait Primitive {}

macro_rules! scalars {
    ($($primitive:ty),*; $($other:ty),*) => {
        $(impl Primitive for $primitive {})*
        scalars!($($primitive,)* $($other),*);
    };
    ($($type:ty),*) => {$(
        impl Scalar for $type {}
        impl<Op: Comparison> Overload<Op> for $type {}
    )*};
}

scalars!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64; char, half::f16, half::bf16);

pub trait Comparison {}

/// An operation that an enum with no fields does not get from a derive.
pub trait Underived {}

macro_rules! operations {
    (arithmetic: $($arithmetic:ident)*; comparisons: $($comparison:ident)*; $($other:ident)*) => {
        /// Stand for the standard traits of these names.
        pub mod ops {
            $(pub struct $arithmetic;)*
            $(pub struct $comparison;)*
            $(pub struct $other;)*
        }

        $(
            impl Underived for ops::$arithmetic {}

            #[diagnostic::do_not_recommend]
            impl<L: Scalar, R: Scalar> Overload<ops::$arithmetic, R> for L {}
        )*
        $(
            impl Comparison for ops::$comparison {}

            forward! {
                [A: ?Sized, B: ?Sized] $comparison, &A, &B => A, B;
                [A: ?Sized, B: ?Sized] $comparison, &A, &mut B => A, B;
                [A: ?Sized, B: ?Sized] $comparison, &mut A, &B => A, B;
                [A: ?Sized, B: ?Sized] $comparison, &mut A, &mut B => A, B;
            }
        )*
    };
}

/// Follows an `impl` of the standard library's that only passes the call on.
macro_rules! forward {
    ($([$($generics:tt)*] $op:ident, $left:ty, $right:ty => $to:ty, $with:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Overload<ops::$op, $right> for $left
        where
            $to: Overload<ops::$op, $with>,
        {
            fn __overload() -> Option<Impl> {
                <$to>::__overload()
            }
        }
    )*};
}

operations! {
    arithmetic: Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not AddAssign SubAssign MulAssign
        DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign;
    comparisons: PartialEq PartialOrd Ord;
    Index IndexMut From Into TryInto Clone Default
}

forward! {
    [T] Clone, &T, &T => T, ();
    [T: ?Sized, I] Index, &T, I => T, I;
    [T: ?Sized, I] Index, &mut T, I => T, I;
    [T, I, const N: usize] Index, [T; N], I => [T], I;
    [T, I, const N: usize] Index, crate::Shared<T, N>, I => [T], I;
}

#[diagnostic::do_not_recommend]
impl<T, I: BuiltIn> Overload<ops::Index, I> for [T] {}

#[diagnostic::do_not_recommend]
impl<To: BuiltIn, From: BuiltIn> Overload<ops::From, From> for To {}

#[diagnostic::do_not_recommend]
impl<From, To: Overload<ops::From, From>> Overload<ops::Into, To> for From {
    fn __overload() -> Option<Impl> {
        To::__overload()
    }
}

impl Underived for ops::Index {}
impl Underived for ops::From {}

/// A type of the user's, on which `Op` can only be code of theirs.
#[doc(hidden)]
pub trait NeedsImpl<Op> {}

/// The trait `Op` on a left and a right operand.
pub struct Operation<Op, L: ?Sized, R: ?Sized>(PhantomData<(Op, Box<L>, Box<R>)>);

impl<Op, L: ?Sized, R: ?Sized> Probe<Operation<Op, L, R>> {
    pub fn left(self, operand: &L) -> &L {
        operand
    }

    pub fn right(self, operand: &R) -> &R {
        operand
    }
}

impl<Op, L: Overload<Op, R> + ?Sized, R: ?Sized> Probe<Operation<Op, L, R>> {
    pub fn overload<Twin>(self, _: Probe<Twin>) -> Fact {
        Fact::Overload(L::__overload)
    }
}

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this `impl` for `{L}`, which lacks `#[device]`",
    label = "an operator or a conversion that devices do not have",
    note = "put `#[device]` on the `impl`, and write it out if it is derived; or work on the fields"
)]
pub trait Spares<Op, L: ?Sized> {}

/// The call has a twin of its own, so it may not be the standard trait's at all.
#[diagnostic::do_not_recommend]
impl<D: Fn() -> Function, Op, L: ?Sized> Spares<Op, L> for D {}

pub const NO_TWIN: Probe<NoTwin> = Probe::NEW;

/// A `Copy` type of the user's, whose `clone` is taken for a copy unless an inherent one hides it.
#[doc(hidden)]
pub trait ClonesByCopy {
    fn has_inherent(name: &str) -> bool;
}

pub trait CopyingOverload {
    fn overload<Twin>(self, _: Probe<Twin>) -> Fact;
}

impl<T: ClonesByCopy> CopyingOverload for Probe<Operation<ops::Clone, &T, &T>> {
    fn overload<Twin>(self, _: Probe<Twin>) -> Fact {
        Fact::Overload(|| Some(Impl { method: |_| None, has_inherent: T::has_inherent }))
    }
}

/// Refuses while compiling what the tracer would refuse at the launch.
pub trait MissingOverload<Op, L: ?Sized> {
    fn overload<Twin: Spares<Op, L>>(&self, _: Probe<Twin>) -> Fact {
        Fact::Nothing
    }
}

impl<Op, L, R: ?Sized> MissingOverload<Op, L> for Probe<Operation<Op, L, R>> where
    L: Referent<Target: NeedsImpl<Op>> + ?Sized
{
}

pub trait NoOverload {
    fn overload<Twin>(&mut self, _: Probe<Twin>) -> Fact {
        Fact::Nothing
    }
}

impl<Op, L: ?Sized, R: ?Sized> NoOverload for Probe<Operation<Op, L, R>> {}

/// Rust's own `+=` evaluates its right side first. A trait's, as on `f16` or a generic type, is a
/// call, and starts on the left. rustc takes the inherent method here just where it takes its own.
impl<Op, L: Primitive, R: Primitive> Probe<Operation<Op, L, R>> {
    pub fn order_of_update(self) -> Fact {
        Fact::PlaceFirst(false)
    }
}

pub trait OverloadedUpdate: Sized {
    fn order_of_update(self) -> Fact {
        Fact::PlaceFirst(true)
    }
}

impl<Op, L: ?Sized, R: ?Sized> OverloadedUpdate for Probe<Operation<Op, L, R>> {}

impl<T: Overload<ops::Default>> Probe<T> {
    pub fn default_value(self) -> Fact {
        Fact::Overload(T::__overload)
    }
}

pub trait DefaultOnHost {
    fn default_value(self) -> Fact;
}

impl<T: Default + Data> DefaultOnHost for Probe<T> {
    fn default_value(self) -> Fact {
        Fact::Constant(|| (T::device_type(), T::default().device_value()))
    }
}

pub trait NoDefault {
    fn default_value(&self) -> Fact {
        Fact::Nothing
    }
}

impl<T> NoDefault for Probe<T> {}
