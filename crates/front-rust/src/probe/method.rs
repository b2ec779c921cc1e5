//! Which method a call finds.
//!
//! Rust cannot name the function behind `receiver.name()`, so the witness proves it in parts. rustc
//! tries one *step* after another: the receiver's type, a borrow of it, a mutable borrow, and then
//! the same behind each reference.
//!
//! 1. A call of the twin's name finds the user's `#[device]` method, if any, and its step.
//! 2. The table of standard methods gives the library's, if any, and its step.
//! 3. The earlier of the two must be the first that rustc meets. So the witness calls the name on
//!    each step before it, with a *rival* trait in scope. Any other method there is then an error.
//! 4. At its own step, only an inherent method can hide a trait's. Each `#[device] impl` of a trait
//!    finds out whether its type has one.

use super::{
    Call, Description, Fact, Function, Operation, Probe, Reference, Referent, any, references_in,
};
use crate::{Float, Integer, Number};
use half::{bf16, f16};
use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::ops::{self, Deref};

warpsmith_macros::standard_methods!();

#[derive(Clone, Copy)]
pub struct Method {
    pub(crate) twin: Option<fn() -> Function>,
    pub(crate) first: First,
    /// The type in which the twin, and the standard method, takes its receiver.
    pub(crate) twin_step: fn() -> &'static str,
    pub(crate) standard_step: fn() -> &'static str,
    pub(crate) standard_is_inherent: bool,
    /// The receiver is not a type parameter, whose methods come from its bounds alone.
    pub(crate) is_concrete: bool,
    /// On a type parameter, whether a bound gives the twin, and whether one gives the standard
    /// method. What a blanket `impl` gives, another bound's method may hide.
    pub(crate) twin_is_of_bound: bool,
    pub(crate) standard_is_of_bound: bool,
}

/// Which of the two candidates rustc meets first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum First {
    Twin,
    Standard,
    Both,
}

/// A method that takes its receiver as an `S`.
pub struct At<S>(PhantomData<S>);

/// No method.
pub struct Nowhere;

pub trait Step {
    type Receiver;
}

impl<S> Step for At<S> {
    type Receiver = S;
}

impl Step for Nowhere {
    type Receiver = ();
}

/// The steps that rustc tries on a receiver of type `R` before it comes to this one.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method through a `{R}`",
    note = "kernels do not call `Deref`, nor follow many references; name the field, or write `*`"
)]
#[doc(hidden)]
pub trait Reach<'a, R: ?Sized>: Step {
    type Before;
}

impl<R: ?Sized> Reach<'_, R> for Nowhere {
    type Before = Endless;
}

pub struct End;
pub struct Then<S, Rest>(PhantomData<(S, Rest)>);
pub struct Endless;

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this method of `{R}`",
    label = "not a method that devices have",
    note = "put `#[device]` on a trait or an `impl` of your own; in place of a method of the \
            standard library, write a loop or a `#[device]` function"
)]
pub trait Shorter<Other, R: ?Sized> {
    type Steps;
    const FIRST: First;
}

macro_rules! shorter {
    ($([$($generics:tt)*] $twin:ty, $standard:ty => $steps:ty, $first:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<R: ?Sized, $($generics)*> Shorter<$standard, R> for $twin {
            type Steps = $steps;
            const FIRST: First = $first;
        }
    )*};
}

shorter! {
    [] End, End => End, First::Both;
    [S, A] End, Then<S, A> => End, First::Twin;
    [S, A] Then<S, A>, End => End, First::Standard;
    [S, A: Shorter<B, R>, T, B] Then<S, A>, Then<T, B> => Then<S, A::Steps>, A::FIRST;
    [] End, Endless => End, First::Twin;
    [S, A] Then<S, A>, Endless => Self, First::Twin;
    [] Endless, End => End, First::Standard;
    [S, A] Endless, Then<S, A> => Then<S, A>, First::Standard;
}

/// The steps as a tuple of one fixed length.
pub trait Padded {
    type Tuple;
}

/// Fills that tuple. Every type has these two methods, so here they must lose to inherent ones.
pub struct Padding;

#[allow(clippy::should_implement_trait)]
impl Padding {
    pub fn into(self) -> NoOtherMethod {
        any()
    }

    pub fn try_into(self) -> NoOtherMethod {
        any()
    }
}

/// What a rival gives. A method that is generic over its result could not give the field.
pub struct NoOtherMethod {
    pub kernels_need_the_device_attribute_on_this_method: (),
}

/// A receiver `R`, with `X` behind its references. `Outer` is its outermost layer.
pub struct Peeled<R: ?Sized, X: ?Sized, Outer>(PhantomData<(Box<R>, Box<X>, Outer)>);

/// The outermost layer of a receiver that is no reference.
pub struct Owned<R: ?Sized>(PhantomData<R>);

/// The `Self` of the traits that take `&self`, and that references have too.
pub trait Layer {
    type Cloned: ?Sized;
    type Compared: ?Sized;
}

impl<R: ?Sized> Layer for Owned<R> {
    type Cloned = R;
    type Compared = R;
}

impl<T: ?Sized> Layer for &T {
    type Cloned = T;
    type Compared = T;
}

impl<T: ?Sized> Layer for &mut T {
    type Cloned = T;
    type Compared = Self;
}

/// Offers to strip `DEPTH` references, and derefs to the offer of one fewer. No bound can say that
/// a type parameter is not a reference.
pub struct Layers<R: ?Sized, const DEPTH: usize>(PhantomData<R>);

pub fn layers<R: ?Sized>(_: &R) -> Layers<R, 3> {
    any()
}

type Target<R> = <R as Reference>::Target;

macro_rules! layers {
    ($($depth:literal: [$($bound:tt)*] $leaf:ty;)*) => {$(
        impl<R: $($bound)*> Layers<R, $depth> {
            pub fn peeled(&self) -> Peeled<R, $leaf, R> {
                any()
            }
        }

        impl<R: ?Sized> Deref for Layers<R, $depth> {
            type Target = Layers<R, { $depth - 1 }>;

            fn deref(&self) -> &Self::Target {
                any()
            }
        }
    )*};
}

layers! {
    3: [Reference<Target: Reference<Target: Reference>>] Target<Target<Target<R>>>;
    2: [Reference<Target: Reference>] Target<Target<R>>;
    1: [Reference] Target<R>;
}

impl<R: ?Sized> Layers<R, 0> {
    pub fn peeled(&self) -> Peeled<R, R, Owned<R>> {
        any()
    }
}

impl<R: ?Sized, X: ?Sized, Outer> Peeled<R, X, Outer> {
    pub fn leaf(&self) -> &X {
        any()
    }

    pub fn site<Name, Arg, Scope>(
        &self,
        _: Name,
        _: &Arg,
        _: Scope,
    ) -> Site<Name, Self, Arg, Scope> {
        any()
    }
}

/// Whether a trait outside Rust's prelude is in scope. The witness calls one of its methods, and
/// gets [`OutOfScope`]'s if it is not.
pub struct Present;
pub struct Absent;

impl Present {
    pub fn unless_present<X: ?Sized>(self, _: &X) -> &Token {
        any()
    }
}

impl Absent {
    pub fn unless_present<X: ?Sized>(self, receiver: &X) -> &X {
        receiver
    }
}

/// Only on a number whose type is still open do these collide with `untyped_rivals`.
#[allow(clippy::wrong_self_convention)]
pub trait KernelsNeedASuffixOnThisNumber: Sized {
    fn count_zeros(self) {}

    fn to_degrees(self) {}
}

impl<T> KernelsNeedASuffixOnThisNumber for T {}

pub struct Token;

macro_rules! scoped {
    ($($binary:ident $method:ident),*; $($unary:ident $unary_method:ident),*) => {
        pub trait OutOfScope {
            $(fn $method(&self, _: Token) -> Absent { Absent })*
            $(fn $unary_method(&self) -> Absent { Absent })*
            fn __number(&self) -> Absent { Absent }
            fn __integer(&self) -> Absent { Absent }
            fn __float(&self) -> Absent { Absent }
        }

        $(impl ops::$binary for Token {
            type Output = Present;

            fn $method(self, _: Self) -> Present {
                Present
            }
        })*
        $(impl ops::$unary for Token {
            type Output = Present;

            fn $unary_method(self) -> Present {
                Present
            }
        })*
    };
}

scoped! {
    Add add, Sub sub, Mul mul, Div div, Rem rem, BitAnd bitand, BitOr bitor, BitXor bitxor, Shl shl,
    Shr shr; Neg neg, Not not
}

impl OutOfScope for Token {}
impl OutOfScope for u32 {}
impl OutOfScope for f32 {}

impl<R: ?Sized, X: Referent + ?Sized, Outer> Peeled<R, X, Outer> {
    pub fn scope<Scope>(&self, scope: Scope) -> Scope {
        scope
    }
}

/// A type parameter has the methods of its bounds, imported or not.
pub trait ScopeOfBounds {
    fn scope<Scope>(&self, _: Scope) -> Present {
        Present
    }
}

impl<R: ?Sized, X: ?Sized, Outer> ScopeOfBounds for Peeled<R, X, Outer> {}

/// A call of the method `Name`, whose first argument is an `Arg`.
pub struct Site<Name, Peeled, Arg, Scope>(PhantomData<(Name, Peeled, Arg, Scope)>);

/// No method takes one by value, so rustc borrows it for those that every type has.
pub trait Slice {}

impl<T> Slice for [T] {}

/// Keeps the table's rows apart, whose bounds may seem to overlap.
pub struct Row<const NUMBER: usize>;

/// `X` has an inherent method of this name.
#[doc(hidden)]
pub trait Inherent<'a, Row, X: ?Sized> {
    type Step;
}

/// A standard trait gives the receiver a method of this name.
pub trait Provided<'a, Row, R: ?Sized, X: ?Sized, Outer, Arg, Scope> {
    type Step;
}

pub struct Standard<S, const IS_INHERENT: bool>(PhantomData<S>);

impl<S: Step, const IS_INHERENT: bool> Standard<S, IS_INHERENT> {
    pub fn receiver(&self) -> &S::Receiver {
        any()
    }
}

pub fn no_standard() -> Standard<Nowhere, false> {
    any()
}

pub trait FoundInherent<'a, Row, S>: Sized {
    fn standard(self) -> Standard<At<S>, true> {
        any()
    }
}

impl<'a, Row, Name, R: ?Sized, X: ?Sized, Outer, Arg, Scope> FoundInherent<'a, Row, Name::Step>
    for Site<Name, Peeled<R, X, Outer>, Arg, Scope>
where
    Name: Inherent<'a, Row, X>,
{
}

pub trait FoundProvided<'a, Row, S> {
    fn standard(&self) -> Standard<At<S>, false> {
        any()
    }
}

impl<'a, Row, Name, R: ?Sized, X: ?Sized, Outer, Arg, Scope> FoundProvided<'a, Row, Name::Step>
    for Site<Name, Peeled<R, X, Outer>, Arg, Scope>
where
    Name: Provided<'a, Row, R, X, Outer, Arg, Scope>,
{
}

pub trait FoundNothing {
    fn standard(&mut self) -> Standard<Nowhere, false> {
        any()
    }
}

impl<Name, Peeled, Arg, Scope> FoundNothing for Site<Name, Peeled, Arg, Scope> {}

/// The two candidates for a call on an `X` that gives an `Out`, and the lists of steps before each.
pub struct Candidates<X: ?Sized, Out, D, TwinStep, Other, Lists>(
    PhantomData<(Box<X>, Out, D, TwinStep, Other, Lists)>,
);

pub trait Compared {
    const FIRST: First;
}

impl<R: ?Sized, A: Shorter<B, R>, B> Compared for (A, B, PhantomData<R>) {
    const FIRST: First = A::FIRST;
}

impl<X: ?Sized, Out, D, T, S, Lists, const IS_INHERENT: bool>
    Probe<Candidates<X, Out, D, T, Standard<S, IS_INHERENT>, Lists>>
{
    pub fn result(self) -> Probe<Out> {
        Probe::NEW
    }

    pub fn twin(self) -> Probe<D> {
        Probe::NEW
    }

    /// For `into` and `try_into`, whether the receiver has that conversion.
    pub fn conversion<Op>(self) -> Probe<Operation<Op, S::Receiver, Out>>
    where
        S: Step,
    {
        Probe::NEW
    }

    pub fn facts(self, standard_is_of_bound: bool) -> Resolved<X, D>
    where
        D: Description,
        T: Step,
        S: Step,
        Lists: Compared,
    {
        let method = Method {
            twin: D::TWIN,
            first: Lists::FIRST,
            twin_step: type_name::<T::Receiver>,
            standard_step: type_name::<S::Receiver>,
            standard_is_inherent: IS_INHERENT,
            is_concrete: false,
            twin_is_of_bound: false,
            standard_is_of_bound,
        };
        Resolved(method, PhantomData)
    }
}

type Found<X, Out, D, T, S, A, B, R> = Probe<Candidates<X, Out, D, T, S, (A, B, PhantomData<R>)>>;

/// Gives the call's result, and the steps on which no method of its name may be found.
pub fn resolve<'a, R: ?Sized, X: ?Sized, Outer, Out, D, T, S, A, B, const IS_INHERENT: bool>(
    _: Found<X, Out, D, T, Standard<S, IS_INHERENT>, A, B, R>,
    _: &Peeled<R, X, Outer>,
    _twin: Call<Out, D, T>,
    _: &Standard<S, IS_INHERENT>,
) -> (Out, <A::Steps as Padded>::Tuple)
where
    T: Reach<'a, R, Before = A>,
    S: Reach<'a, R, Before = B>,
    A: Shorter<B, R, Steps: Padded>,
{
    any()
}

pub struct Resolved<X: ?Sized, D>(Method, PhantomData<(D, X)>);

impl<X: Referent + ?Sized, D> Resolved<X, D> {
    pub fn method(self) -> Fact {
        Fact::Method(Method { is_concrete: true, ..self.0 })
    }
}

/// A twin's description is `Send`, but rustc sees that only where it knows the `impl`.
pub trait ThroughImpl {
    fn method(self) -> Fact;
}

impl<X: ?Sized, D: Send> ThroughImpl for Resolved<X, D> {
    fn method(self) -> Fact {
        Fact::Method(self.0)
    }
}

pub trait ThroughBound {
    fn method(&self) -> Fact;
}

impl<X: ?Sized, D> ThroughBound for Resolved<X, D> {
    fn method(&self) -> Fact {
        Fact::Method(Method { twin_is_of_bound: true, ..self.0 })
    }
}

/// What a path gives in place of an inherent method that its type lacks.
pub struct NotInherent;

/// Whether the type that an `impl` spells is a reference or a parameter, behind an alias.
pub fn is_disguised<T: ?Sized>(parameters: &[TypeId]) -> bool {
    references_in(type_name::<T>()) > 0 || parameters.contains(&typeid::of::<T>())
}

pub fn is_inherent<T>(_: &T) -> bool {
    typeid::of::<T>() != typeid::of::<NotInherent>()
}
