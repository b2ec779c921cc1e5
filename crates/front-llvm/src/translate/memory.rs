//! Loads and stores.

use super::values::Part;
use super::{Translator, Typed, repack};
use crate::model::{Memory, TypeId};
use crate::{Result, invalid, unsupported};
use std::ops::Range;
use warpsmith_ir::{
    Access, Alu, Builder, Claim, Def, Op, Order, Ordering, Space, Type, Value, Values,
};
use warpsmith_lower::import::VOLATILE;

/// An address, with what an access must know of it.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub address: Value,
    pub align: u32,
}

/// One scalar in memory, by its offset.
pub type Cell = (u64, Type);

/// Neighbouring parts that fill whole bytes together, and the cells that hold them.
struct Run {
    parts: Range<usize>,
    cells: Vec<Cell>,
}

impl Place {
    pub fn align_at(self, offset: u64) -> u32 {
        1 << (offset | u64::from(self.align)).trailing_zeros()
    }
}

/// Cuts a stretch of bytes into the widest integers that fit, up to `widest`.
pub fn cells_in(Range { mut start, end }: Range<u64>, widest: u32) -> impl Iterator<Item = Cell> {
    std::iter::from_fn(move || {
        let size = 1 << end.checked_sub(start)?.min(widest.into()).checked_ilog2()?;
        start += size;
        Some((start - size, Type::int(8 * size as u32)?))
    })
}

fn runs(parts: &[Part]) -> Vec<Run> {
    let mut first = 0;
    let run = |run: &[Part]| {
        let (head, last) = (run[0], run[run.len() - 1]);
        let cells = match run {
            [only] if only.bits == only.ty.bits() && only.bits >= 8 => {
                vec![(only.start / 8, only.ty)]
            }
            _ => cells_in(head.start / 8..(last.start + u64::from(last.bits)).div_ceil(8), 8)
                .collect(),
        };
        first += run.len();
        Run { parts: first - run.len()..first, cells }
    };
    parts.chunk_by(|_, next| next.start % 8 != 0).map(run).collect()
}

/// How many of the first cells one instruction can move.
fn group(cells: &[Cell], atomic: Option<Ordering>) -> usize {
    let (offset, ty) = cells[0];
    let size = u64::from(ty.bytes());
    let fits = |&count: &usize| {
        let is_next = |at: usize| cells.get(at) == Some(&(offset + at as u64 * size, ty));
        atomic.is_none()
            && count as u64 * size <= 16
            && offset % (count as u64 * size) == 0
            && (1..count).all(is_next)
    };
    [4, 2].into_iter().find(fits).unwrap_or(1)
}

impl Translator<'_> {
    pub fn place(&self, pointer: &Typed, align: u32) -> Result<Place> {
        Ok(Place {
            space: self.space_of(pointer.ty)?,
            address: pointer.parts[0],
            align: align.max(1),
        })
    }

    /// With the alignment of `ty`, unless the instruction states one.
    pub(super) fn place_for(&self, pointer: &Typed, ty: TypeId, memory: Memory) -> Result<Place> {
        self.place(
            pointer,
            if memory.align == 0 { self.module.types[ty].align } else { memory.align },
        )
    }

    /// The place `index` elements of `size` bytes further on.
    pub fn step(&mut self, place: Place, index: Value, size: u64) -> Place {
        let index = self.b.resize(index, place.space.address_type(), false);
        let distance = self.b.alu_with(Alu::Mul, index, size);
        Place {
            address: self.b.alu(Alu::Add, &[place.address, distance]),
            align: place.align_at(size),
            ..place
        }
    }

    pub fn load(&mut self, pointer: &Typed, ty: TypeId, memory: Memory) -> Result<Values> {
        let place = self.place_for(pointer, ty, memory)?;
        self.load_from(place, ty, self.atomicity(memory, Order::Acquire))
    }

    pub fn store(&mut self, pointer: &Typed, value: &Typed, memory: Memory) -> Result<()> {
        let place = self.place_for(pointer, value.ty, memory)?;
        self.store_to(place, value, self.atomicity(memory, Order::Release))
    }

    /// The checker takes an unwritten value that is stored beside written ones for a struct's padding.
    /// This tells it that the elements of a vector are none.
    pub fn claim_elements(&mut self, place: Place, elements: &[Value]) {
        // To set one element, clang loads the whole vector and stores the others back.
        let is_own = |&element: &Value| match self.b.def(self.original(element)) {
            Def::Const(_) => false,
            Def::Result(inst) if let Op::Load(access) = self.b[inst].op => {
                access.space == Space::Private
            }
            _ => true,
        };
        let own: Values = elements.iter().copied().filter(is_own).collect();
        if elements.len() < 2 || own.is_empty() {
            return;
        }
        let claim = |b: &mut Builder| _ = b.emit(Op::Claim(Claim::NoPadding), &own, &[]);
        match place.space {
            Space::Global => claim(&mut self.b),
            Space::Generic => {
                let is_global =
                    self.b.value(Op::IsInSpace(Space::Global), &[place.address], Type::BOOL);
                self.b.when(is_global, claim);
            }
            _ => {}
        }
    }

    /// Does that for a `store` of a vector. One of three elements is stored as one of four, whose last
    /// is plainly undefined, unless an optimiser has put some other value there.
    pub(super) fn claim_vector(&mut self, pointer: &Typed, vector: &Typed, is_optimised: bool) {
        let Ok(place) = self.place(pointer, 1) else { return };
        match (self.module.types.lanes(vector.ty), &*vector.parts) {
            (Some(4), [three @ .., last]) if is_optimised || self.is_undefined(*last) => {
                self.claim_elements(place, three)
            }
            (Some(_), elements) => self.claim_elements(place, elements),
            (None, _) => {}
        }
    }

    /// `half` is the part of an order that the access can have.
    fn atomicity(&self, memory: Memory, half: Order) -> Option<Ordering> {
        let order = match memory.order {
            None => return memory.volatile.then_some(VOLATILE),
            Some(Order::AcqRel) => half,
            Some(order) if order == half || order == Order::SeqCst => order,
            Some(_) => Order::Relaxed,
        };
        Some(Ordering { order, ..self.ordering(memory) })
    }

    pub fn load_from(
        &mut self,
        place: Place,
        ty: TypeId,
        atomic: Option<Ordering>,
    ) -> Result<Values> {
        let layout = self.parts(ty)?;
        let runs = runs(&layout);
        let cells: Vec<_> = runs.iter().flat_map(|run| run.cells.iter().copied()).collect();
        let mut loaded = self.load_cells(place, &cells, atomic).into_iter();
        let mut values = Values::new();
        for Run { parts, cells } in runs {
            let bits: Vec<_> =
                cells.iter().zip(&mut loaded).map(|(cell, value)| (value, cell.1.bits())).collect();
            match layout[parts] {
                [Part { space: Some(space), .. }] => {
                    values.push(self.pointer_from_bits(bits[0].0, space))
                }
                ref parts => values.extend(repack(
                    &mut self.b,
                    &bits,
                    parts.iter().map(|part| (part.ty, part.bits)),
                )),
            }
        }
        Ok(values)
    }

    pub fn store_to(
        &mut self,
        place: Place,
        value: &Typed,
        atomic: Option<Ordering>,
    ) -> Result<()> {
        let layout = self.parts(value.ty)?;
        let (mut all_cells, mut values) = (Vec::new(), Values::new());
        for Run { parts, cells } in runs(&layout) {
            let mut bits: Vec<_> =
                parts.clone().map(|at| (value.parts[at], layout[at].bits)).collect();
            if let Some(space) = layout[parts.start].space.filter(|_| !self.is_undefined(bits[0].0))
            {
                if self.constructing && place.space != Space::Private {
                    return Err(unsupported(
                        "a constructor that stores an address is not supported",
                    ));
                }
                bits = vec![(self.pointer_bits(bits[0].0, space), 64)];
            }
            values.extend(repack(
                &mut self.b,
                &bits,
                cells.iter().map(|cell| (cell.1, cell.1.bits())),
            ));
            all_cells.extend(cells);
        }
        self.store_cells(place, &all_cells, &values, atomic)
    }

    /// No other thread sees private or constant memory change, and an atomic must be aligned.
    fn access(
        &mut self,
        place: Place,
        (offset, ty): Cell,
        atomic: Option<Ordering>,
    ) -> (Access, [Value; 2]) {
        let align = place.align_at(offset);
        let atomic = atomic.filter(|_| {
            !matches!(place.space, Space::Private | Space::Constant) && align >= ty.bytes()
        });
        let address = self.b.alu_with(Alu::Add, place.address, offset);
        (Access { atomic, ..Access::new(place.space, align) }, [address, self.b.bool(true)])
    }

    pub fn load_cells(
        &mut self,
        place: Place,
        mut cells: &[Cell],
        atomic: Option<Ordering>,
    ) -> Values {
        let mut values = Values::new();
        while let Some(&(offset, ty)) = cells.first() {
            if let Some(known) = self.read_constant(place.address, offset, ty) {
                values.push(known);
                cells = &cells[1..];
                continue;
            }
            let (count, (access, args)) =
                (group(cells, atomic), self.access(place, cells[0], atomic));
            let load = self.b.emit(Op::Load(access), &args, &[ty; 4][..count]);
            values.extend_from_slice(&self.b[load].results);
            cells = &cells[count..];
        }
        values
    }

    pub fn store_cells(
        &mut self,
        place: Place,
        mut cells: &[Cell],
        mut values: &[Value],
        atomic: Option<Ordering>,
    ) -> Result<()> {
        if place.space == Space::Constant {
            return Err(invalid("constant memory cannot be written"));
        }
        while !cells.is_empty() {
            let (count, (access, args)) =
                (group(cells, atomic), self.access(place, cells[0], atomic));
            if !values[..count].iter().all(|&value| self.is_undefined(value)) {
                self.b.emit(Op::Store(access), &[&args, &values[..count]].concat(), &[]);
            }
            (cells, values) = (&cells[count..], &values[count..]);
        }
        Ok(())
    }
}
