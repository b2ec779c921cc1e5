//! Which function a path names.
//!
//! Every function has a type of its own, so the witness notes the type of the real one. Spelling
//! only suggests a twin, and the tracer takes that twin only if it stands for the same type.

use super::{Fact, Named, Nowhere, Probe, Referent, any, conjure};
use crate::data::Data;
use crate::source::syntax::Source;
use crate::types::Ty;
use std::any::{TypeId, type_name};
use std::marker::PhantomData;

/// One instantiation of a function that kernels can call.
pub enum Function {
    Written(Written),
    /// One of the prelude's: its full path, and the type of its result.
    BuiltIn(&'static str, Ty),
}

pub struct Written {
    pub source: &'static Source,
    pub facts: Vec<Fact>,
    /// Differs for each choice of the generics.
    pub instance: TypeId,
    /// The type of the real function.
    pub original: TypeId,
    /// It is a trait's, and its type may have an inherent method of the same name.
    pub may_be_hidden: bool,
}

/// The function that rustc found, and the twin that the macro did.
#[derive(Clone, Copy)]
pub struct Callee {
    pub(crate) identity: fn() -> TypeId,
    pub(crate) path: fn() -> &'static str,
    pub(crate) twin: Option<fn() -> Function>,
    /// Where the function is used as a value, and so has no call to tell this.
    pub(crate) result: Option<fn() -> Ty>,
}

impl Callee {
    fn of<F, D: Description>() -> Self {
        Self { identity: typeid::of::<F>, path: type_name::<F>, twin: D::TWIN, result: None }
    }
}

/// What a twin returns: its result type, a closure that describes its body, and a method's
/// receiver.
pub struct Call<R, D, Step = Nowhere>(Probe<(R, D, Step)>);

pub fn twin<R, D: Fn() -> Function + Copy, Step>(_: D) -> Call<R, D, Step> {
    Call(Probe::NEW)
}

pub trait Description {
    const TWIN: Option<fn() -> Function>;
}

impl<D: Fn() -> Function + Copy> Description for D {
    const TWIN: Option<fn() -> Function> = Some(|| conjure::<D>()());
}

pub struct NoTwin;

impl Description for NoTwin {
    const TWIN: Option<fn() -> Function> = None;
}

pub fn no_twin<R>() -> Call<R, NoTwin> {
    any()
}

/// A call of the function `F`, which gives an `R`.
pub struct Called<F, R, D>(PhantomData<(F, R, D)>);

impl<F, R, D: Description> Probe<Called<F, R, D>> {
    /// The ties are an argument, since a function that has been through a `let` no longer tells a
    /// closure what signature is expected of it.
    pub fn function(self, function: F, _ties: ()) -> F {
        function
    }

    pub fn again(self) -> F {
        any()
    }

    /// Calling both alike gives the twin the generics that rustc infers for the function.
    pub fn tie<Step>(self, _result: R, _twin: Call<R, D, Step>) {}

    pub fn result(self) -> Probe<R> {
        Probe::NEW
    }

    pub fn twin(self) -> Probe<D> {
        Probe::NEW
    }

    pub fn callee(self) -> Fact {
        Fact::Callee(Callee::of::<F, D>())
    }

    /// What the function gives on the host, for those like `size_of`.
    pub fn on_host(self) -> Probe<OnHost<F, R>> {
        Probe::NEW
    }
}

pub struct OnHost<F, R>(PhantomData<fn() -> (F, R)>);

impl<F: Fn() -> R + Copy, R: Data> Probe<OnHost<F, R>> {
    pub fn evaluated(self) -> Fact {
        Fact::Constant(|| (R::device_type(), conjure::<F>()().device_value()))
    }
}

pub trait NotOnHost: Sized {
    fn evaluated(self) -> Fact {
        Fact::Nothing
    }
}

impl<F, R> NotOnHost for Probe<OnHost<F, R>> {}

/// Stands in for the type that `#[device]` declares beside a function, where a name is one that
/// the standard library has too.
pub struct NoNamesake;

#[diagnostic::on_unimplemented(
    message = "kernels cannot call this function, which lacks `#[device]`",
    label = "not a function that devices have",
    note = "put `#[device]` on the function, or compute its result in a `const`; a tuple struct \
            needs `#[derive(Data)]`, and a standard function must not be renamed"
)]
pub trait Callable<R> {}

/// A constructor, which needs no twin.
#[diagnostic::do_not_recommend]
impl<T: Referent> Callable<T> for T {}

pub trait Is<T: ?Sized> {}

impl<T> Is<T> for T {}

/// Explains rustc's "expected type, found function". A namesake that exists settles `T`, and one
/// that does not leaves it open, so that rustc takes the inherent `report`.
pub struct Lookup<T>(PhantomData<T>);

pub struct Found;

pub trait Namesake {
    fn __found(_: &Lookup<Found>) {}
}

impl<T> Namesake for T {}

/// The same for a method's twin.
impl<R, D, Step> Call<R, D, Step> {
    pub fn found(&self, _: &Lookup<Found>) {}
}

pub fn lookup<T>() -> Lookup<T> {
    any()
}

impl Lookup<NoNamesake> {
    pub fn report<R>(self, _: R)
    where
        R: Callable<NoNamesake>,
    {
    }

    pub fn report_method<R: ?Sized>(self, _receiver: &R)
    where
        super::Endless: super::Shorter<super::Endless, R>,
    {
    }
}

pub trait Silent: Sized {
    fn report(self, _: ()) {}

    fn report_method<R: ?Sized>(self, _: &R) {}
}

impl Silent for Lookup<Found> {}

/// A function of any arity.
#[diagnostic::on_unimplemented(
    message = "kernels cannot hold a `{Self}`",
    label = "not a type that devices have",
    note = "use numbers of up to 64 bits, arrays, slices, tuples and `Option`; put \
            `#[derive(Data)]` on a struct or an enum of your own"
)]
pub trait Signature<Args> {
    type Output;
}

macro_rules! signatures {
    ($(($($arg:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<Item: Fn($($arg),*) -> R, R, $($arg),*> Signature<($($arg,)*)> for Item {
            type Output = R;
        }
    )*};
}

signatures!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));

/// What the stand-in for a missing twin returns, where a function is used as a value.
pub struct Unpaired;

pub fn unpaired() -> Unpaired {
    Unpaired
}

/// What a twin with the parameters `Args` returns, as it bears on the function `F`.
pub trait Pairs<F, Args, Others> {
    type Result;
    type Description: Description;
}

impl<F, Args, R, D: Description, Step> Pairs<F, Args, ()> for Call<R, D, Step>
where
    F: Signature<Args, Output = R>,
{
    type Result = R;
    type Description = D;
}

impl<F: Signature<Others>, Others> Pairs<F, (), Others> for Unpaired {
    type Result = F::Output;
    type Description = NoTwin;
}

/// The answer for a name whose type is not one of data.
pub trait NamedFunction<F, Twin>: Sized {
    fn named<Args, Others>(self) -> Fact
    where
        Twin: Signature<Args, Output: Pairs<F, Args, Others, Result: Data>>,
    {
        let callee = Callee::of::<F, <Twin::Output as Pairs<F, Args, Others>>::Description>();
        let result = <Twin::Output as Pairs<F, Args, Others>>::Result::device_type;
        Fact::Callee(Callee { result: Some(result), ..callee })
    }
}

impl<F, Host, Twin> NamedFunction<F, Twin> for Probe<Named<F, Host, Twin>> {}
