//! `memcpy`, `memmove` and `memset`.

use super::memory::{Cell, cells_in};
use super::{Place, Translator};
use crate::Result;
use crate::model::{Shape, TypeId};
use warpsmith_ir::{Alu, Space, Type, Value, Values};

/// A copy of a known size that takes no more cells than this is written out, and any other loops.
const MAX_CELLS: u64 = 128;
/// The same for a private variable, which can live in registers only if no loop touches it.
const MAX_PRIVATE_CELLS: u64 = 512;

impl Translator<'_> {
    pub fn copy(&mut self, to: Place, from: Place, size: Value, may_overlap: bool) -> Result<()> {
        let align = to.align.min(from.align);
        if let Some(cells) = self.cells_for(&[to, from], size) {
            let values = self.load_cells(from, &cells, None);
            return self.store_cells(to, &cells, &values, None);
        }
        let (cell, count) = self.loop_shape(size, align);
        let goes_down = match may_overlap {
            true => {
                let addresses = [from, to]
                    .map(|place| self.move_to_space(place.address, place.space, Space::Generic));
                let [from, to] = addresses;
                self.b.alu(Alu::LtU, &[from?, to?])
            }
            false => self.b.bool(false),
        };
        let last = self.b.alu_with(Alu::Sub, count, 1);
        self.count_to(count, |t, index| {
            let mirrored = t.b.alu(Alu::Sub, &[last, index]);
            let index = t.b.select(goes_down, mirrored, index);
            let [to, from] = [to, from].map(|place| t.step(place, index, cell.bytes().into()));
            let value = t.load_cells(from, &[(0, cell)], None);
            t.store_cells(to, &[(0, cell)], &value, None)
        })
    }

    pub fn fill(&mut self, to: Place, byte: Value, size: Value) -> Result<()> {
        let spread = |t: &mut Self, ty: Type| {
            let wide = t.b.resize(byte, ty, false);
            t.b.alu_with(Alu::Mul, wide, u64::MAX / 0xff)
        };
        if let Some(cells) = self.cells_for(&[to], size) {
            let values: Values = cells.iter().map(|cell| spread(self, cell.1)).collect();
            return self.store_cells(to, &cells, &values, None);
        }
        let (cell, count) = self.loop_shape(size, to.align);
        let value = spread(self, cell);
        self.count_to(count, |t, index| {
            let to = t.step(to, index, cell.bytes().into());
            t.store_cells(to, &[(0, cell)], &[value], None)
        })
    }

    /// Runs `body` for each index from 0 to below `count`.
    pub fn count_to(
        &mut self,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let zero = self.b.like(count, 0);
        let (label, params) = self.b.begin_loop(&[zero], &[]);
        let is_done = self.b.alu(Alu::LeU, &[count, params[0]]);
        self.b.when(is_done, |b| b.break_to(label, &[]));
        body(self, params[0])?;
        let next = self.b.alu_with(Alu::Add, params[0], 1);
        self.b.continue_to(label, &[next]);
        self.b.end();
        Ok(())
    }

    /// What each turn of a loop moves, and how many turns there are.
    fn loop_shape(&mut self, size: Value, align: u32) -> (Type, Value) {
        let power = (self.b.bits(size).unwrap_or(1) | u64::from(align) | 4).trailing_zeros();
        (Type::int(8 << power).unwrap_or(Type::I8), self.b.alu_with(Alu::ShrU, size, power.into()))
    }

    fn cells_for(&mut self, places: &[Place], size: Value) -> Option<Vec<Cell>> {
        let size = self.b.bits(size)?;
        let widest = places.iter().map(|place| place.align).min()?.min(4);
        let pointee = places.iter().find_map(|place| self.notes.of[place.address].pointee);
        let mut starts = Vec::new();
        match pointee {
            Some(ty) if size <= 16 * MAX_PRIVATE_CELLS => {
                self.find_scalars(ty, 0, size, &mut starts)
            }
            _ if size / u64::from(widest) > MAX_CELLS => return None,
            _ => {}
        }
        // Cells that match a variable's own scalars let it be split with no packing, and keep its
        // pointers whole. Padding goes with the scalar before it, as the checker expects.
        let mut cells = Vec::new();
        let mut end = 0;
        for (at, &(start, bytes)) in starts.iter().enumerate() {
            cells.extend(cells_in(end..start, widest));
            let room = starts.get(at + 1).map_or(size, |next| next.0) - start;
            let own = if room <= 8 && room.is_power_of_two() && start % room == 0 {
                room
            } else {
                bytes.min(room)
            };
            cells.extend(cells_in(start..start + own, 8));
            end = start + own;
        }
        cells.extend(cells_in(end..size, widest));
        (cells.len() as u64 <= MAX_PRIVATE_CELLS).then_some(cells)
    }

    /// The offset and the size of each scalar of a `ty` at `start` that begins before `end`.
    fn find_scalars(&mut self, ty: TypeId, start: u64, end: u64, found: &mut Vec<(u64, u64)>) {
        let types = &self.module.types;
        self.work += 1;
        match types[ty].shape {
            _ if types[ty].size == 0 || start >= end => {}
            Shape::Struct { ref fields, .. } => {
                for (&field, offset) in fields.iter().zip(&types[ty].offsets) {
                    self.find_scalars(field, start + offset, end, found);
                }
            }
            Shape::Array(_, element) | Shape::Vector(_, element) => {
                let starts =
                    (start..end.min(start + types[ty].size)).step_by(types[element].size as usize);
                starts.for_each(|start| self.find_scalars(element, start, end, found));
            }
            _ if found.last().is_some_and(|&(last, size)| last + size > start) => {}
            _ => found.push((start, types[ty].size)),
        }
    }
}
