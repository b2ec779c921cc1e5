//! Rust's places: variables, and memory in each space.
//!
//! A variable starts out in the cheapest form. If the trace then needs more of it, an address for
//! instance, that is noted against its [`Site`] and the kernel is traced again.

use super::captures;
use super::memory::Memory;
use super::num::Num;
use super::term::Term;
use super::{Flow, check, refuse, unsupported, with};
use crate::types::{Prim, Ty};
use std::rc::Rc;
use warpsmith_ir::{Class, Local, Op, Space};

/// Identifies where in the source a variable is declared.
pub(crate) type Site = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Storage {
    Held,
    Locals,
    Memory,
}

#[derive(Clone)]
pub(crate) enum Place {
    /// A temporary, or a variable that is never written.
    Held(Term, Option<Site>),
    /// One local for each scalar of the type.
    Locals(Ty, Rc<[Local]>, Site),
    Memory(Memory),
}

impl From<Place> for Term {
    fn from(place: Place) -> Self {
        Self::Ref(Rc::new(place))
    }
}

fn demand(site: Site, storage: Storage) {
    with(|state| {
        let known = state.storage.entry(site).or_insert(Storage::Held);
        state.stale |= *known < storage;
        *known = storage.max(*known);
    });
}

impl Place {
    /// The temporary that holds a value.
    pub fn of(term: Term) -> Self {
        Self::held(term, None)
    }

    fn held(term: Term, site: Option<Site>) -> Self {
        match term {
            Term::Stored(memory) => Self::Memory(memory),
            _ => Self::Held(term, site),
        }
    }

    /// A new variable with its first value.
    pub fn variable(value: Term, mutable: bool, site: Site) -> Flow<Self> {
        let ty = value.ty();
        let demanded = with(|state| state.storage.get(&site).copied()).unwrap_or(Storage::Held);
        // A reference that is never assigned keeps its space, and a constant array is a table.
        let keeps = matches!(value, Term::Ref(_)) || !mutable;
        let may_need_site =
            mutable || (ty.holds(&|ty| ty.element().is_some()) && !is_constant(&value));
        match (value, demanded) {
            (Term::Parts(..), _) if mutable && let Some(part) = ty.opaque_part() => refuse(
                format!("a `mut` variable cannot hold {part} beside other values"),
                "give that part a `let` of its own",
            ),
            (value, _) if ty.opaque_part().is_some() => Ok(Self::of(value)),
            (Term::Stored(memory), _) if !mutable || memory.space == Space::Private => {
                Ok(Self::Memory(memory))
            }
            (value, Storage::Held) if keeps => Ok(Self::Held(value, may_need_site.then_some(site))),
            (value, _) => {
                let place = Self::uninitialised(&ty, site)?;
                place.write(value)?;
                Ok(place)
            }
        }
    }

    pub fn uninitialised(ty: &Ty, site: Site) -> Flow<Self> {
        let demanded = with(|state| state.storage.get(&site).copied());
        if demanded == Some(Storage::Memory) || ty.holds_large_array() {
            return Memory::private(ty).map(Self::Memory);
        }
        let locals =
            ty.scalars().into_iter().map(|(prim, _)| with(|state| state.b.local(prim.ir())));
        Ok(Self::Locals(ty.clone(), locals.collect(), site))
    }

    /// Moves a temporary to where it can be written.
    pub fn writable(self) -> Flow<Self> {
        let is_temporary = match &self {
            // A write would go to a copy, if the value's address were ever taken.
            Self::Held(Term::Parts(ty, _), None) if let Some(part) = ty.opaque_part() => {
                let what = format!("kernels cannot change a value that holds {part}");
                return refuse(what, "keep that part in a variable of its own");
            }
            Self::Held(term, None) => term.ty().opaque_part().is_none(),
            Self::Memory(memory) => memory.space == Space::Constant && memory.length.is_none(),
            _ => false,
        };
        if is_temporary { Memory::holding(self.read()?).map(Self::Memory) } else { Ok(self) }
    }

    /// A variable as a closure sees it. The closure may borrow only what a reference points to, or
    /// move a value, and the variable can then be assigned while the closure lives. So it gets a
    /// copy, from which its own writes are passed on.
    pub fn captured(self) -> Flow<Self> {
        let Self::Locals(ty, originals, site) = &self else { return Ok(self) };
        if !ty.holds(&|ty| matches!(ty, Ty::Ref(_) | Ty::Record(_))) {
            return Ok(self);
        }
        let copy = Self::uninitialised(ty, *site)?;
        copy.write(self.read()?)?;
        let Self::Locals(_, locals, _) = &copy else { return Ok(self) };
        captures::link(locals, originals);
        Ok(copy)
    }

    pub fn ty(&self) -> Ty {
        match self {
            Self::Held(term, _) => term.ty(),
            Self::Locals(ty, ..) | Self::Memory(Memory { ty, .. }) => ty.clone(),
        }
    }

    pub fn read(&self) -> Flow<Term> {
        match self {
            Self::Held(term, _) => Ok(term.clone()),
            Self::Locals(ty, locals, _) => {
                let get = |(&local, (prim, _))| Num::of(Op::Get(local), &[], prim);
                Ok(Term::from_scalars(ty, &mut locals.iter().zip(ty.scalars()).map(get)))
            }
            Self::Memory(memory) => memory.read(),
        }
    }

    pub fn write(&self, value: Term) -> Flow<()> {
        let value = value.coerce(&self.ty())?;
        match self {
            Self::Held(_, Some(site)) => demand(*site, Storage::Locals),
            Self::Held(..) => {
                let what = format!("kernels cannot assign to this `{}`", self.ty());
                return refuse(what, "give the new value a new name with `let`");
            }
            Self::Locals(_, locals, _) => {
                for (&local, num) in locals.iter().zip(value.scalars()?) {
                    captures::set(local, num);
                }
            }
            Self::Memory(memory) => memory.write(&value)?,
        }
        Ok(())
    }

    /// `*self`. A place that holds no reference stands for itself.
    pub fn deref(self) -> Flow<Self> {
        if let Ty::Ref(_) = self.ty()
            && let Term::Ref(target) = self.read()?
        {
            return Ok(Rc::unwrap_or_clone(target));
        }
        Ok(self)
    }

    /// The place behind any references, as fields, indexes and methods see it.
    pub fn peeled(mut self) -> Flow<Self> {
        while let Ty::Ref(_) = self.ty() {
            self = self.deref()?;
        }
        Ok(self)
    }

    /// The place behind any references beyond the innermost `depth`.
    pub fn with_references(mut self, depth: usize) -> Flow<Self> {
        while self.ty().references() > depth {
            self = self.deref()?;
        }
        Ok(self)
    }

    /// A field, or an element that is known to exist.
    pub fn part(&self, index: usize) -> Flow<Self> {
        match self {
            Self::Held(Term::Parts(_, parts), site) => Ok(Self::held(parts[index].clone(), *site)),
            Self::Held(term, _) => unsupported(format_args!("the parts of `{}`", term.ty())),
            Self::Locals(ty, locals, site) => {
                let start = ty.parts().take(index).map(|(ty, _)| ty.scalar_count()).sum::<u64>();
                let part = ty.part(index).0;
                let locals = &locals[start as usize..][..part.scalar_count() as usize];
                Ok(Self::Locals(part.clone(), locals.into(), *site))
            }
            Self::Memory(memory) => Ok(Self::Memory(memory.part(index))),
        }
    }

    pub fn field(&self, name: &str) -> Flow<Self> {
        let ty = self.ty();
        match ty.record().and_then(|record| record.position(0..record.fields.len(), name)) {
            Some(index) => self.part(index),
            None => unsupported(format_args!("the field `{name}` of `{ty}`")),
        }
    }

    /// How many elements an array or a slice has.
    pub fn len(&self) -> Flow<Num> {
        match (self, self.ty()) {
            (Self::Memory(Memory { length: Some(length), .. }), _) => Ok(*length),
            (_, Ty::Array(_, count)) => Ok(Num::usize(count)),
            (_, ty) => unsupported(format_args!("indexing a `{ty}`")),
        }
    }

    /// `self[index]`, with its bounds check.
    pub fn index(&self, index: Num) -> Flow<Self> {
        let length = self.len()?;
        let template = "index out of bounds: the index is {} but the length is {}";
        check(as_index(index)?.lt(length), Class::Bounds, template, &[index, length]);
        self.element(index)
    }

    /// An element, with no check.
    pub fn element(&self, index: Num) -> Flow<Self> {
        match (as_index(index)?.bits(), self.ty()) {
            (Some(index), Ty::Array(_, count)) if index < count => self.part(index as usize),
            _ => Ok(Self::Memory(self.memory()?.element(index))),
        }
    }

    /// An array or a slice, as a slice.
    pub fn slice(&self) -> Flow<Memory> {
        Ok(self.memory()?.subslice(Num::usize(0), self.len()?))
    }

    /// Where the place is. A value that nothing writes may as well be copied there.
    pub fn memory(&self) -> Flow<Memory> {
        match self {
            Self::Memory(memory) => Ok(memory.clone()),
            Self::Held(term, None) if is_constant(term) => {
                let ty = term.ty();
                let mut bytes = vec![0; ty.size() as usize];
                for (num, (prim, offset)) in term.scalars()?.into_iter().zip(ty.scalars()) {
                    let size = prim.ir().bytes() as usize;
                    let bits = num.bits().unwrap_or(0).to_le_bytes();
                    bytes[offset as usize..][..size].copy_from_slice(&bits[..size]);
                }
                Ok(Memory::table(&ty, bytes))
            }
            Self::Held(term, None) => Memory::holding(term.clone()),
            Self::Held(_, Some(site)) | Self::Locals(.., site) => {
                demand(*site, Storage::Memory);
                Ok(Memory::new(&self.ty(), Space::Private, Num::u32(0)))
            }
        }
    }
}

/// A signed or narrow number would pass a bounds check and lead elsewhere, so none is taken on trust.
pub(crate) fn as_index(number: Num) -> Flow<Num> {
    match number.prim {
        Prim::U64 => Ok(number),
        prim => unsupported(format_args!("an index of type `{}`", Ty::Prim(prim))),
    }
}

fn is_constant(term: &Term) -> bool {
    match term {
        Term::Scalar(num) => num.bits().is_some(),
        Term::Parts(_, parts) => parts.iter().all(is_constant),
        _ => false,
    }
}
