//! Rust's values while a kernel is traced: trees whose leaves are IR values.

use super::memory::Memory;
use super::num::Num;
use super::place::{Place, as_index};
use super::{Flow, refuse, unsupported, with};
use crate::data::{Constant, TEXT};
use crate::library::iterator::Iter;
use crate::types::{Prim, Ty};
use std::rc::Rc;
use warpsmith_ir::Space;

pub(crate) type Closure = Rc<dyn Fn(Vec<Term>) -> Flow<Term>>;

#[derive(Clone)]
pub(crate) enum Term {
    Scalar(Num),
    /// A record's fields, or a small array's elements.
    Parts(Ty, Rc<[Term]>),
    /// A large array, in constant memory or in a copy of its own.
    Stored(Memory),
    /// A reference has no address until it is stored or merged, so that what it names can stay in
    /// registers across inlined calls.
    Ref(Rc<Place>),
    Closure(Closure),
    Iter(Rc<Iter>),
    Text(Rc<str>),
}

impl From<Num> for Term {
    fn from(num: Num) -> Self {
        Self::Scalar(num)
    }
}

impl Term {
    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn tuple(parts: impl Into<Rc<[Self]>>) -> Self {
        let parts = parts.into();
        Self::Parts(Ty::tuple(parts.iter().map(Self::ty)), parts)
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Self::tuple([first.into(), second.into()])
    }

    /// `Some(payload)` where `present` holds, and otherwise `None`.
    pub fn option(present: Num, payload: impl Into<Self>) -> Self {
        let payload = payload.into();
        Self::Parts(Ty::option(payload.ty()), [present.into(), payload].into())
    }

    pub fn none() -> Self {
        Self::option(Num::bool(false), Self::absent())
    }

    /// The value of type [`Ty::Never`].
    pub fn absent() -> Self {
        Self::Parts(Ty::Never, [].into())
    }

    pub fn result(is_ok: Num, payload: Self, error: Self) -> Self {
        Self::Parts(Ty::result(payload.ty(), error.ty()), [is_ok.into(), payload, error].into())
    }

    pub fn array(elements: Vec<Self>) -> Flow<Self> {
        let element = elements.iter().fold(Ty::Never, |ty, element| ty.join(&element.ty()));
        Self::from_parts(Ty::Array(element.into(), elements.len() as u64), elements)
    }

    /// A record or an array, with each part coerced to its type.
    pub fn from_parts(ty: Ty, parts: Vec<Self>) -> Flow<Self> {
        let parts = parts.into_iter().zip(ty.parts()).map(|(part, (ty, _))| part.coerce(ty));
        let parts = Self::Parts(ty.clone(), parts.collect::<Flow<_>>()?);
        if ty.is_large_array() { Ok(Self::Stored(Memory::holding(parts)?)) } else { Ok(parts) }
    }

    /// The value whose scalars are all zero. It only fills the variants that an enum is not in, so
    /// its references are never followed.
    pub fn zero(ty: &Ty) -> Flow<Self> {
        match ty {
            Ty::Prim(prim) => Ok(Num::from_bits(*prim, 0).into()),
            Ty::Ref(target) => {
                // An undefined address does not stop the optimiser from inferring a space.
                let value = with(|state| state.b.undef(Prim::U64.ir()));
                let address = Num { prim: Prim::U64, value };
                Ok(Self::reference(target, address, || Num::usize(0)))
            }
            Ty::Array(element, _) if ty.is_large_array() => {
                Memory::filled(ty, Self::zero(element)?).map(Self::Stored)
            }
            _ => Self::from_parts(
                ty.clone(),
                ty.parts().map(|(ty, _)| Self::zero(ty)).collect::<Flow<_>>()?,
            ),
        }
    }

    /// An enum's variant, with zeros in the fields that `field` does not give.
    pub fn variant(
        ty: &Ty,
        tag: i128,
        mut field: impl FnMut(usize) -> Option<Flow<Self>>,
    ) -> Flow<Self> {
        let parts = ty.parts().enumerate().map(|(index, (ty, _))| match (index, ty) {
            (0, Ty::Prim(prim)) => Ok(Num::from_bits(*prim, tag as u64).into()),
            _ => field(index).unwrap_or_else(|| Self::zero(ty)),
        });
        Self::from_parts(ty.clone(), parts.collect::<Flow<_>>()?)
    }

    pub fn constant(ty: &Ty, constant: &Constant) -> Flow<Self> {
        match (ty, constant) {
            (_, Constant::Text(text)) => Ok(Self::Text(text.as_str().into())),
            (Ty::Prim(prim), Constant::Bits(bits)) => Ok(Num::from_bits(*prim, *bits).into()),
            (Ty::Ref(target), Constant::Parts(parts)) if matches!(**target, Ty::Slice(_)) => {
                let array = Ty::Array(target.part(0).0.clone().into(), parts.len() as u64);
                Self::constant(&Ty::Ref(array.into()), constant)?.coerce(ty)
            }
            (Ty::Ref(target), _) => Ok(Place::of(Self::constant(target, constant)?).into()),
            _ if ty.is_large_array() && !ty.holds_reference() => {
                let mut bytes = vec![0; ty.size() as usize];
                constant.write(ty, &mut bytes);
                Ok(Self::Stored(Memory::table(ty, bytes)))
            }
            (Ty::Record(record), Constant::Variant(position, parts)) => {
                let variant = &record.variants[*position];
                Self::variant(ty, variant.tag, |index| {
                    let part = parts.get(index.checked_sub(variant.fields.start)?)?;
                    Some(Self::constant(ty.part(index).0, part))
                })
            }
            (_, Constant::Parts(parts)) => {
                let parts = ty.parts().zip(parts).map(|((ty, _), part)| Self::constant(ty, part));
                Self::from_parts(ty.clone(), parts.collect::<Flow<_>>()?)
            }
            _ => unsupported(format_args!("a constant of type `{ty}`")),
        }
    }

    pub fn ty(&self) -> Ty {
        match self {
            Self::Scalar(num) => Ty::Prim(num.prim),
            Self::Parts(ty, _) => ty.clone(),
            Self::Stored(memory) => memory.ty.clone(),
            Self::Ref(place) => Ty::Ref(place.ty().into()),
            Self::Closure(_) => Ty::Opaque("a closure"),
            Self::Iter(_) => Ty::Opaque("an iterator"),
            Self::Text(_) => TEXT,
        }
    }

    /// The value behind any references. Operators and methods take `&T` for `T`.
    pub fn peeled(self) -> Flow<Self> {
        match self {
            Self::Ref(place) => Place::clone(&place).peeled()?.read(),
            _ => Ok(self),
        }
    }

    /// The same reference, less any outer levels beyond `depth`.
    pub fn with_references(mut self, depth: usize) -> Flow<Self> {
        while let Self::Ref(place) = &self
            && place.ty().references() >= depth.max(1)
        {
            self = place.read()?;
        }
        Ok(self)
    }

    pub fn num(&self) -> Flow<Num> {
        match self {
            Self::Scalar(num) => Ok(*num),
            Self::Ref(place) => place.read()?.num(),
            _ => unsupported(format_args!("this operation on `{}`", self.ty())),
        }
    }

    /// The number, which is to be a position or a count in memory.
    pub fn index(&self) -> Flow<Num> {
        as_index(self.num()?)
    }

    pub fn part(&self, index: usize) -> Flow<Self> {
        Place::of(self.clone()).peeled()?.part(index)?.read()
    }

    /// Calls a closure.
    pub fn call(&self, args: impl Into<Vec<Self>>) -> Flow<Self> {
        match self.clone().peeled()? {
            Self::Closure(closure) => closure(args.into()),
            other => unsupported(format_args!("calling a `{}`", other.ty())),
        }
    }

    /// Applies the coercion that rustc has allowed.
    pub fn coerce(self, to: &Ty) -> Flow<Self> {
        let from = self.ty();
        // A type of the user's becomes another only through a `Deref` of theirs.
        let is_standard = from.identity().is_none() && to.identity().is_none();
        match (self, to) {
            (term, _) if from == *to => Ok(term),
            _ if from == Ty::Never => Self::zero(to),
            (term, Ty::Ref(target)) if **target == TEXT => Ok(term),
            (Self::Ref(place), Ty::Ref(target)) => match (place.ty(), &**target) {
                (Ty::Array(..), Ty::Slice(_)) => Ok(Place::Memory(place.slice()?).into()),
                (Ty::Ref(_), _) => place.read()?.coerce(to),
                _ if let Place::Held(term, _) = &*place => {
                    Ok(Place::of(term.clone().coerce(target)?).into())
                }
                _ => unsupported(format_args!("turning a `{from}` into a `{to}`")),
            },
            (Self::Ref(place), _) => place.read()?.coerce(to),
            (term, Ty::Ref(target)) => Ok(Place::of(term.coerce(target)?).into()),
            (Self::Parts(_, parts), _)
                if is_standard
                    && parts.len() == to.part_count()
                    && from.std_name() == to.std_name() =>
            {
                Self::from_parts(to.clone(), parts.to_vec())
            }
            _ => unsupported(format_args!("turning a `{from}` into a `{to}`")),
        }
    }

    /// The leaves, in the order of [`Ty::scalars`]. A reference becomes a generic address.
    pub fn scalars(&self) -> Flow<Vec<Num>> {
        match self {
            Self::Scalar(num) => Ok(vec![*num]),
            Self::Parts(_, parts) => {
                Ok(parts.iter().map(Self::scalars).collect::<Flow<Vec<_>>>()?.concat())
            }
            Self::Stored(memory) => Ok(memory.load_scalars()),
            Self::Ref(place) => {
                let memory = place.memory()?;
                Ok([memory.generic_address()].into_iter().chain(memory.length).collect())
            }
            _ => refuse(
                format!("{} cannot be stored, or chosen while the kernel runs", self.ty()),
                "use it where it is made, or choose a number and act on that",
            ),
        }
    }

    /// The inverse of [`scalars`](Self::scalars), for a type with no large array.
    pub fn from_scalars(ty: &Ty, scalars: &mut dyn Iterator<Item = Num>) -> Self {
        let mut next = || scalars.next().expect("a value has as many scalars as its type");
        match ty {
            Ty::Prim(_) => next().into(),
            Ty::Ref(target) => Self::reference(target, next(), next),
            _ => {
                let parts = ty.parts().map(|(ty, _)| Self::from_scalars(ty, scalars));
                Self::Parts(ty.clone(), parts.collect())
            }
        }
    }

    /// The value that has `change` applied to each scalar.
    pub fn map_scalars(&self, change: impl FnMut(Num) -> Num) -> Flow<Self> {
        let term = Self::from_scalars(&self.ty(), &mut self.scalars()?.into_iter().map(change));
        match (self, term) {
            (Self::Stored(_), term) => Memory::holding(term).map(Self::Stored),
            (_, term) => Ok(term),
        }
    }

    fn reference(target: &Ty, address: Num, length: impl FnOnce() -> Num) -> Self {
        let length = matches!(target, Ty::Slice(_)).then(length);
        Place::Memory(Memory { length, ..Memory::new(target, Space::Generic, address) }).into()
    }
}
