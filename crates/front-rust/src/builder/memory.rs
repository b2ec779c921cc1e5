//! Variables and slices.

use super::{Handle, Val, here};
use crate::library::{self, slice};
use crate::trace::Flow;
use crate::trace::memory::Memory;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::types::Ty;
use crate::vocabulary::{Order, Scope};
use crate::{Atomic, Data, Integer, Number};
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::{Deref, Range};

/// A place that can be read and written: a variable of each thread's, or an element of a slice.
#[doc = example!(
    "let count = Var::<u32>::new(1);",
    "count.set(count.get() + 1);",
    "out.at_mut(0).ordered(Order::Release, Scope::Device).atomic_add(count.get());",
    "assert(out.at(0).eq(2), \"it was added\");",
)]
#[derive(Debug)]
pub struct Var<T> {
    place: Handle,
    ordering: (Order, Scope),
    element: PhantomData<fn() -> T>,
}

/// A `&[T]`. Every index is checked.
#[doc = example!(
    "let primes = Slice::constant(&[2u32, 3, 5]);",
    "let rest = primes.slice(Val::new(1)..primes.len());",
    "assert(!rest.is_empty() & rest.at(0).eq(3), \"3 follows 2\");",
)]
#[derive(Debug)]
pub struct Slice<T>(pub(super) Handle, pub(super) PhantomData<fn() -> T>);

/// A `&mut [T]`. It derefs to a [`Slice`].
#[doc = example!(
    "let scratch = SliceMut::<u32>::private(9, 4);",
    "out.slice_mut(Val::new(4)..out.len()).set(0, scratch.at(3));",
    "assert(out.at(4).eq(9), \"it was copied\");",
)]
#[derive(Debug)]
pub struct SliceMut<T>(pub(super) Slice<T>);

macro_rules! copy {
    ($($handle:ident)*) => {$(
        impl<T> Clone for $handle<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $handle<T> {}
    )*};
}

copy!(Var Slice SliceMut);

impl<T: Data> Var<T> {
    /// `let mut variable = value;`
    #[track_caller]
    pub fn new(value: impl Into<Val<T>>) -> Self {
        let value = value.into();
        Self::at(|| Memory::holding(value.term()?).map(Place::Memory))
    }

    #[track_caller]
    fn at(place: impl FnOnce() -> Flow<Place>) -> Self {
        Self {
            place: Handle::to_place(place),
            ordering: (Order::Relaxed, Scope::Device),
            element: PhantomData,
        }
    }

    /// What it holds now.
    #[track_caller]
    pub fn get(self) -> Val<T> {
        Val::traced(|| self.place.place()?.read())
    }

    /// Writes it.
    #[track_caller]
    pub fn set(self, value: impl Into<Val<T>>) {
        let value = value.into();
        let _ = here(|| self.place.place()?.write(value.term()?));
    }

    /// The same place, with this order and scope for atomic operations. They start as relaxed
    /// across the device.
    pub fn ordered(self, order: Order, scope: Scope) -> Self {
        Self { ordering: (order, scope), ..self }
    }

    #[track_caller]
    fn atomic<R: Data>(self, name: &str, operands: &[Val<T>]) -> Val<R> {
        let (order, scope) = (Val::new(self.ordering.0), Val::new(self.ordering.1));
        Val::traced(|| {
            let operands = operands.iter().map(|operand| operand.term());
            let args = [self.place.place().map(Term::from)]
                .into_iter()
                .chain(operands)
                .chain([order.term(), scope.term()]);
            library::built_in(
                &format!("{name}_explicit"),
                &args.collect::<Flow<Vec<_>>>()?,
                &R::device_type(),
            )
        })
    }
}

macro_rules! atomics {
    ($([$($bound:tt)*] $($name:ident($($arg:ident),*)),*;)*) => {$(
        impl<T: $($bound)*> Var<T> {$(
            #[doc = concat!("As the prelude's `", stringify!($name), "`.")]
            #[track_caller]
            pub fn $name(self $(, $arg: impl Into<Val<T>>)*) -> Val<T> {
                self.atomic(stringify!($name), &[$($arg.into()),*])
            }
        )*}
    )*};
}

atomics! {
    [Number] atomic_load();
    [Atomic] atomic_exchange(value), atomic_cas(expected, new), atomic_add(value),
        atomic_sub(value), atomic_min(value), atomic_max(value);
    [Atomic + Integer] atomic_and(value), atomic_or(value), atomic_xor(value);
}

impl<T: Number> Var<T> {
    /// As the prelude's `atomic_store`.
    #[track_caller]
    pub fn atomic_store(self, value: impl Into<Val<T>>) {
        self.atomic::<()>("atomic_store", &[value.into()]);
    }
}

impl<T: Data> Slice<T> {
    /// A table that the kernel carries with it.
    #[track_caller]
    pub fn constant(elements: &[T]) -> Self {
        Self::of(|| {
            Place::of(Term::constant(&<&[T]>::device_type(), &elements.device_value())?).deref()
        })
    }

    #[track_caller]
    fn of(place: impl FnOnce() -> Flow<Place>) -> Self {
        Self(Handle::to_place(|| place()?.slice().map(Place::Memory)), PhantomData)
    }

    /// How many elements there are.
    #[track_caller]
    pub fn len(self) -> Val<usize> {
        Val::traced(|| self.0.place()?.len().map(Term::from))
    }

    /// Whether there are none.
    #[track_caller]
    pub fn is_empty(self) -> Val<bool> {
        self.len().eq(0)
    }

    /// `self[index]`
    #[track_caller]
    pub fn at(self, index: impl Into<Val<usize>>) -> Val<T> {
        self.element(index.into()).get()
    }

    /// `&self[range]`
    #[track_caller]
    pub fn slice(self, range: Range<Val<usize>>) -> Self {
        Self::of(|| {
            let range = library::range(Some(range.start.term()?), Some(range.end.term()?), false);
            slice::index(&self.0.place()?, &range)
        })
    }

    #[track_caller]
    fn element(self, index: Val<usize>) -> Var<T> {
        Var::at(|| self.0.place()?.index(index.term()?.num()?))
    }

    /// Calls a function of the prelude that takes this slice first.
    #[track_caller]
    fn access<R: Data>(self, name: &str, args: &[Handle]) -> Val<R> {
        Val::traced(|| {
            let rest = args.iter().map(|arg| arg.place()?.read());
            let args = [self.0.place().map(Term::from)].into_iter().chain(rest);
            library::built_in(name, &args.collect::<Flow<Vec<_>>>()?, &R::device_type())
        })
    }
}

impl<T: Data + Pod> Slice<T> {
    /// As the prelude's `load_vector`.
    #[track_caller]
    pub fn load_vector<const N: usize>(self, index: impl Into<Val<usize>>) -> Val<[T; N]> {
        self.access("load_vector", &[index.into().0])
    }

    /// As the prelude's `cast_slice`.
    #[track_caller]
    pub fn cast<U: Data + Pod>(self) -> Slice<U> {
        let cast = self.access::<&[U]>("cast_slice", &[]);
        Slice::of(|| cast.0.place()?.deref())
    }
}

impl Slice<u8> {
    /// As the prelude's `read_unaligned`.
    #[track_caller]
    pub fn read_unaligned<T: Data + Pod>(self, index: impl Into<Val<usize>>) -> Val<T> {
        self.access("read_unaligned", &[index.into().0])
    }
}

impl<T: Data> SliceMut<T> {
    /// As the prelude's `shared`.
    #[track_caller]
    pub fn shared(len: usize) -> Self {
        Self(Slice::of(|| Memory::shared(&Self::array(len)).map(Place::Memory)))
    }

    /// As the prelude's `dynamic_shared`.
    #[track_caller]
    pub fn dynamic_shared() -> Self {
        Self(Slice::of(|| {
            Place::of(library::built_in("dynamic_shared", &[], &<&[T]>::device_type())?).deref()
        }))
    }

    /// `let mut array = [value; len];`
    #[track_caller]
    pub fn private(value: impl Into<Val<T>>, len: usize) -> Self {
        let value = value.into();
        Self(Slice::of(|| Memory::filled(&Self::array(len), value.term()?).map(Place::Memory)))
    }

    fn array(len: usize) -> Ty {
        Ty::Array(T::device_type().into(), len as u64)
    }

    /// `&mut self[index]`
    #[track_caller]
    pub fn at_mut(self, index: impl Into<Val<usize>>) -> Var<T> {
        self.0.element(index.into())
    }

    /// `self[index] = value`
    #[track_caller]
    pub fn set(self, index: impl Into<Val<usize>>, value: impl Into<Val<T>>) {
        self.at_mut(index).set(value);
    }

    /// `&mut self[range]`
    #[track_caller]
    pub fn slice_mut(self, range: Range<Val<usize>>) -> Self {
        Self(self.0.slice(range))
    }
}

impl<T: Data + Pod> SliceMut<T> {
    /// As the prelude's `store_vector`.
    #[track_caller]
    pub fn store_vector<const N: usize>(self, index: impl Into<Val<usize>>, values: Val<[T; N]>) {
        self.0.access::<()>("store_vector", &[index.into().0, values.0]);
    }

    /// As the prelude's `cast_slice_mut`.
    #[track_caller]
    pub fn cast_mut<U: Data + Pod>(self) -> SliceMut<U> {
        SliceMut(self.0.cast())
    }
}

impl SliceMut<u8> {
    /// As the prelude's `write_unaligned`.
    #[track_caller]
    pub fn write_unaligned<T: Data + Pod>(self, index: impl Into<Val<usize>>, value: Val<T>) {
        self.0.access::<()>("write_unaligned", &[index.into().0, value.0]);
    }
}

impl<T> Deref for SliceMut<T> {
    type Target = Slice<T>;

    fn deref(&self) -> &Slice<T> {
        &self.0
    }
}
