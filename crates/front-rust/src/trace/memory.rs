//! A value in memory, in any space: making room for it, finding its parts, loading and storing.

use super::control::count_up;
use super::num::Num;
use super::term::Term;
use super::{Flow, check, emit, refuse, reject, unsupported, with};
use crate::types::{Prim, Ty};
use warpsmith_ir::{Access, Class, Diagnostic, Op, SlotData, Space, SymbolData, Values, limits};

#[derive(Clone)]
pub(crate) struct Memory {
    pub ty: Ty,
    pub space: Space,
    pub address: Num,
    pub align: u32,
    /// How many elements a slice has.
    pub length: Option<Num>,
}

/// Arrays are aligned for the widest access, so that it does not depend on luck whether one works.
fn allocation_align(ty: &Ty) -> u32 {
    if ty.element().is_some() { ty.align().max(16) } else { ty.align() }
}

impl Memory {
    pub fn new(ty: &Ty, space: Space, address: Num) -> Self {
        Self { ty: ty.clone(), space, address, align: ty.align(), length: None }
    }

    fn allocated(ty: &Ty, space: Space, op: Op) -> Self {
        let prim = if space.address_type() == Prim::U32.ir() { Prim::U32 } else { Prim::U64 };
        Self { align: allocation_align(ty), ..Self::new(ty, space, Num::of(op, &[], prim)) }
    }

    pub fn private(ty: &Ty) -> Flow<Self> {
        let total = with(|state| {
            state.private_bytes = state.private_bytes.saturating_add(ty.size());
            state.private_bytes
        });
        if total > limits::MAX_PRIVATE_BYTES.into() {
            let limit = limits::MAX_PRIVATE_BYTES;
            let what = format!("a thread's variables take over {limit} bytes");
            return reject(
                Diagnostic::error(Class::Limit, what).help("keep large arrays in a buffer"),
            );
        }
        let data =
            SlotData { name: ty.to_string(), size: ty.size() as u32, align: allocation_align(ty) };
        let slot = with(|state| state.b.slots.push(data));
        Ok(Self::allocated(ty, Space::Private, Op::SlotAddress(slot)))
    }

    /// A private variable with its address taken anew, for use outside the construct that made it.
    pub fn readdressed(&self) -> Self {
        let slot = with(|state| state.b.source(self.address.value).map(|inst| inst.op));
        let address = slot.map_or(self.address, |slot| Num::of(slot, &[], Prim::U32));
        Self { address, ..self.clone() }
    }

    /// Shared memory for an array, or for a slice that the launch sizes.
    pub fn shared(ty: &Ty) -> Flow<Self> {
        if ty.holds_reference() {
            return refuse("shared memory cannot hold references", "store an index instead");
        }
        if with(|state| state.b.is_callee()) {
            let what = "a function that calls itself cannot declare shared memory";
            return refuse(what, "declare it in the kernel, and pass a reference");
        }
        let Ok(size) = u32::try_from(ty.size()) else {
            let what = format!("{} bytes of shared memory are more than any device has", ty.size());
            return reject(Diagnostic::error(Class::Limit, what));
        };
        let symbol = with(|state| {
            state.kernel.symbols.push(SymbolData {
                name: "shared".into(),
                space: Space::Shared,
                size: matches!(ty, Ty::Array(..)).then_some(size),
                align: allocation_align(ty),
                init: Vec::new(),
            })
        });
        Ok(Self::allocated(ty, Space::Shared, Op::SymbolAddress(symbol)))
    }

    /// Gives a name to the shared memory that `make` asks for.
    pub fn name_shared<T>(name: &str, make: impl FnOnce() -> T) -> T {
        let first = with(|state| state.kernel.symbols.len());
        let made = make();
        with(|state| {
            let symbols = state.kernel.symbols.values_mut().skip(first);
            symbols.filter(|it| it.space == Space::Shared).for_each(|it| it.name = name.into());
        });
        made
    }

    /// Constant memory with these contents.
    pub fn table(ty: &Ty, bytes: Vec<u8>) -> Self {
        let symbol = with(|state| {
            let known = state.tables.entry((bytes, allocation_align(ty)));
            *known.or_insert_with_key(|(bytes, align)| {
                state.kernel.symbols.push(SymbolData {
                    name: "table".into(),
                    space: Space::Constant,
                    size: Some(bytes.len() as u32),
                    align: *align,
                    init: bytes.clone(),
                })
            })
        });
        Self::allocated(ty, Space::Constant, Op::SymbolAddress(symbol))
    }

    /// A private copy of a value.
    pub fn holding(value: Term) -> Flow<Self> {
        let memory = Self::private(&value.ty())?;
        memory.write(&value)?;
        Ok(memory)
    }

    /// A private array with `value` in every element.
    pub fn filled(ty: &Ty, value: Term) -> Flow<Self> {
        let memory = Self::private(ty)?;
        count_up(Num::usize(ty.part_count() as u64), |index| memory.element(index).write(&value))?;
        Ok(memory)
    }

    pub fn generic_address(&self) -> Num {
        match self.space {
            Space::Generic => self.address,
            space => Num::of(Op::ToGeneric(space), &[self.address], Prim::U64),
        }
    }

    /// The place of type `ty` that lies `count` times `stride` bytes further on.
    fn advanced(&self, ty: &Ty, count: Num, stride: u64) -> Self {
        let offset = count.cast(self.address.prim) * self.address.int(stride);
        let known = offset.bits().unwrap_or(stride);
        let align = self.align.min(1 << known.trailing_zeros().min(31));
        Self { align, ..Self::new(ty, self.space, self.address + offset) }
    }

    pub fn part(&self, index: usize) -> Self {
        let (ty, offset) = self.ty.part(index);
        self.advanced(ty, Num::usize(offset), 1)
    }

    pub fn element(&self, index: Num) -> Self {
        let element = self.ty.part(0).0;
        self.advanced(element, index, element.size())
    }

    /// `length` elements from `start`, with no check.
    pub fn subslice(&self, start: Num, length: Num) -> Self {
        let first = self.element(start);
        Self { ty: Ty::Slice(first.ty.clone().into()), length: Some(length), ..first }
    }

    /// The same bytes as a value of another type.
    pub fn viewed_as(&self, ty: &Ty) -> Self {
        Self { ty: ty.clone(), length: None, ..self.clone() }
    }

    /// The same place, after a check that it is aligned.
    pub fn aligned(self, align: u32) -> Self {
        if self.align < align {
            let offset = self.address & self.address.int(align - 1);
            let text = format!("misaligned access: it is {{}} bytes past a multiple of {align}");
            check(offset.is_zero(), Class::Align, &text, &[offset]);
        }
        Self { align: align.max(self.align), ..self }
    }

    pub fn access(&self) -> Access {
        Access::new(self.space, self.align)
    }

    /// Splits the scalars into accesses: neighbours of one type go together if they are aligned.
    fn accesses(&self) -> Vec<(Self, Prim, usize)> {
        let scalars = self.ty.scalars();
        let (mut rest, mut accesses) = (&scalars[..], Vec::new());
        while let Some(&(prim, offset)) = rest.first() {
            let start = self.advanced(&Ty::Prim(prim), Num::usize(offset), 1);
            let size = u64::from(prim.ir().bytes());
            let together = |&count: &u64| {
                let neighbours = (0..count).map(|index| (prim, offset + index * size));
                self.space != Space::Private
                    && count * size <= start.align.min(16).into()
                    && rest.iter().copied().take(count as usize).eq(neighbours)
            };
            let count = [4, 2].into_iter().find(together).unwrap_or(1) as usize;
            accesses.push((start, prim, count));
            rest = &rest[count..];
        }
        accesses
    }

    pub fn load_scalars(&self) -> Vec<Num> {
        let mut scalars = Vec::new();
        for (start, prim, count) in self.accesses() {
            let stored = if prim == Prim::Bool { Prim::U8 } else { prim };
            let args = [start.address.value, Num::bool(true).value];
            let values = with(|state| {
                let load =
                    state.b.emit(Op::Load(start.access()), &args, &[stored.ir(); 4][..count]);
                Values::clone(&state.b[load].results)
            });
            let loaded = values.into_iter().map(|value| Num { prim: stored, value });
            scalars.extend(loaded.map(|num| if stored == prim { num } else { num.ne(num.int(0)) }));
        }
        scalars
    }

    pub fn read(&self) -> Flow<Term> {
        match &self.ty {
            Ty::Slice(_) | Ty::Opaque(_) => unsupported(format_args!("copying `{}`", self.ty)),
            ty if ty.is_large_array() => match self.space {
                Space::Constant => Ok(Term::Stored(self.clone())),
                _ => Self::holding(Term::Stored(self.clone())).map(Term::Stored),
            },
            ty if ty.holds_large_array() => {
                let parts = (0..ty.part_count()).map(|index| self.part(index).read());
                Ok(Term::Parts(ty.clone(), parts.collect::<Flow<_>>()?))
            }
            ty => Ok(Term::from_scalars(ty, &mut self.load_scalars().into_iter())),
        }
    }

    pub fn write(&self, value: &Term) -> Flow<()> {
        match value {
            _ if self.space == Space::Constant => {
                refuse("kernels cannot change a constant in place", "copy it with `let mut` first")
            }
            Term::Stored(source) => count_up(Num::usize(self.ty.part_count() as u64), |index| {
                self.element(index).write(&source.element(index).read()?)
            }),
            Term::Parts(ty, parts) if ty.holds_large_array() => {
                parts.iter().enumerate().try_for_each(|(index, part)| self.part(index).write(part))
            }
            _ => {
                let stored =
                    |num: Num| if num.prim == Prim::Bool { num.cast(Prim::U8) } else { num };
                let mut scalars = value.scalars()?.into_iter().map(stored);
                for (start, _, count) in self.accesses() {
                    let values = scalars.by_ref().take(count);
                    let args: Vec<_> =
                        [start.address, Num::bool(true)].into_iter().chain(values).collect();
                    emit(Op::Store(start.access()), &args);
                }
                Ok(())
            }
        }
    }
}
