//! How a macro, which sees only spelling, learns from rustc what a body means.
//!
//! The macro repeats the body as a *witness*: code that never runs, with a [`Probe`] around each
//! literal, name, call and operator. rustc infers the probes' types by the very rules that it
//! applies to the plain function, and each probe then yields a [`Fact`] for the tracer.
//!
//! Several questions have one answer for the types that meet a bound and another for the rest. They
//! rely on the order in which rustc looks for a method: an inherent one, then a trait's that takes
//! `self`, then `&self`, then `&mut self`.

mod function;
mod implemented;
mod method;
mod overload;
mod referent;
mod samples;
mod survey;

pub use {function::*, implemented::*, method::*, overload::*, referent::*, samples::*, survey::*};

use crate::data::{Constant, Data};
use crate::types::Ty;
use std::any::{TypeId, type_name};
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub enum Fact {
    Type(fn() -> Ty),
    /// Which type it is, whatever its lifetimes.
    Identity(fn() -> TypeId),
    /// The type that a pattern or a literal names, and which of its variants if it is an enum.
    Variant(fn() -> TypeId, fn() -> Option<usize>),
    Constant(fn() -> (Ty, Constant)),
    Callee(Callee),
    Method(Method),
    /// The user's `#[device] impl` of a standard trait, if that is what applies.
    Overload(fn() -> Option<Impl>),
    /// Whether a `+=` evaluates its place before its value.
    PlaceFirst(bool),
    /// How many references deep a type is.
    References(usize),
    /// What a reference leads to: how many references deep that is, and its identity.
    Pointee(usize, fn() -> TypeId),
    /// The type does not meet the bound that was asked about.
    Nothing,
}

/// A type, with no value.
pub struct Probe<T: ?Sized>(pub PhantomData<fn() -> Box<T>>);

impl<T: ?Sized> Clone for Probe<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Probe<T> {}

/// A value of any type, for code that never runs.
pub fn any<T>() -> T {
    unreachable!("probes never run")
}

/// Gives `value`, and its type to the variable `like`.
pub fn noted<T>(_like: &T, value: T) -> T {
    value
}

pub fn identity_of<T>(_: &T) -> TypeId {
    typeid::of::<T>()
}

/// A function, or a closure that captures nothing, from its type alone.
fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "kernels need a constant here") };
    // SAFETY: `F` has no bytes. It is `Copy`, and the macros pass only functions and closures that
    // hold nothing but probes, so one value of it is as good as another.
    unsafe { std::mem::zeroed() }
}

/// How many references deep a type is. The type may be any at all, so this reads its name.
pub(crate) fn references_in(mut name: &str) -> usize {
    let mut depth = 0;
    while let Some(target) = name.strip_prefix("&mut ").or(name.strip_prefix('&')) {
        name = target;
        depth += 1;
    }
    let shared = type_name::<crate::Shared<u8, 0>>().split('<').next();
    depth + usize::from(name.split('<').next() == shared)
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

    pub fn type_id(self) -> TypeId {
        typeid::of::<T>()
    }

    pub fn identity(self) -> Fact {
        Fact::Identity(typeid::of::<T>)
    }

    pub fn references(self) -> Fact {
        Fact::References(references_in(type_name::<T>()))
    }

    pub fn pointee(self) -> Fact {
        Fact::Pointee(references_in(type_name::<T>()), typeid::of::<T>)
    }
}

impl<T> Probe<T> {
    pub fn value(self, value: T) -> T {
        value
    }

    pub fn any(self) -> T {
        any()
    }
}

impl<T: Data> Probe<T> {
    pub fn ty_of_data(self) -> Fact {
        self.ty()
    }
}

/// The answer for a closure or an iterator.
pub trait NotData: Sized {
    fn ty_of_data(self) -> Fact {
        Fact::Nothing
    }
}

impl<T> NotData for Probe<T> {}

/// Takes a constant by reference, so that a large table is never on the host's stack.
pub struct Visitor<'a, T>(&'a mut dyn FnMut(&T));

impl<T> Visitor<'_, T> {
    pub fn visit(self, value: &T) {
        (self.0)(value);
    }
}

fn evaluate<T: Data, Host: Fn(Visitor<'_, T>) + Copy>() -> (Ty, Constant) {
    let mut constant = None;
    conjure::<Host>()(Visitor(&mut |value: &T| constant = Some(value.device_value())));
    (T::device_type(), constant.expect("the macros' closures visit their value"))
}

/// A value of type `T` that the closure `Host` evaluates. If it is a function, `Twin` is its twin.
pub struct Named<T, Host, Twin>(PhantomData<(T, Host, Twin)>);

impl<T, Host: Fn(Visitor<'_, T>), Twin> Probe<Named<T, Host, Twin>> {
    pub fn host(self, _: Host, _: Twin) -> T {
        any()
    }

    /// A constant in a pattern. What it is matched with tells the type of a `None`.
    pub fn matched<S: Referent + ?Sized>(self, _scrutinee: &S, _: Host, _: Twin)
    where
        T: Referent<Target = S::Target>,
    {
    }
}

impl<T: Data, Host: Fn(Visitor<'_, T>) + Copy, Twin> Probe<Named<T, Host, Twin>> {
    pub fn named(self) -> Fact {
        Fact::Constant(evaluate::<T, Host>)
    }
}

/// rustc finds this type where the macro's own reading of a variable's name is the right one.
pub struct TheVariableThatTheKernelTakesThisFor<T>(pub T);

/// Names `!`, which cannot be written as a generic argument.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Refuses a `?` that would call `From`. `R` is the type that the function returns.
pub fn passed_on<T: PassesOn<R>, R>(_: &T) -> R {
    any()
}

#[diagnostic::on_unimplemented(
    message = "in a kernel, `?` cannot turn a `{Self}` into a `{R}`",
    note = "convert the error with a `match`"
)]
pub trait PassesOn<R> {}

#[diagnostic::do_not_recommend]
impl<T, U> PassesOn<Option<U>> for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T, U, E> PassesOn<Result<U, E>> for Result<T, E> {}

// With only one to choose from, rustc would infer `R` from it, and report a plain mismatch.
#[diagnostic::do_not_recommend]
impl<T, E> PassesOn<()> for Result<T, E> {}

/// The traits that give the answers for types which fail a bound. The macros import them all.
pub mod answers {
    pub use super::{
        CopyingOverload as _, DefaultOnHost as _, FoundInherent as _, FoundNothing as _,
        FoundProvided as _, MissingOverload as _, NamedFunction as _, Namesake as _,
        NoDefault as _, NoOverload as _, NotBlanket as _, NotData as _, NotImplemented as _,
        NotOnHost as _, OverloadedUpdate as _, ScopeOfBounds as _, Silent as _, ThroughBound as _,
        ThroughFrom as _, ThroughImpl as _, ToScalar as _,
    };
}
