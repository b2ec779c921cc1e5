//! Where a function's variables live, and assignments to them.

use super::Lowerer;
use super::memory::{Pointer, Site};
use crate::error::Result;
use crate::tree::{Expr, ExprKind, Place, Variable};
use warpsmith_ir::{
    self as ir, Access, Alu, Entity, Local, Op, Space, Symbol, SymbolData, Value, Values,
};

/// A variable with more leaves than this is always in memory.
const MAX_LEAVES_IN_LOCALS: u64 = 64;

#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// The first of one for each leaf.
    Locals(Local),
    Memory(Symbol),
}

impl<'u> Lowerer<'u, '_> {
    /// Memory of the gang. With no name, it is our own.
    pub(super) fn gang_memory(&mut self, name: &str, size: u64, align: u32) -> Symbol {
        let size = Some(u32::try_from(size.max(1)).unwrap_or(u32::MAX));
        self.kernel.symbols.push(SymbolData {
            name: name.into(),
            space: Space::Shared,
            size,
            align,
            init: Vec::new(),
        })
    }

    pub(super) fn gang_address(&mut self, symbol: Symbol) -> Value {
        let offset = self.b.value(Op::SymbolAddress(symbol), &[], ir::Type::I32);
        self.b.to_generic(Space::Shared, offset)
    }

    pub(super) fn scratch(&mut self, size: u64, align: u32) -> Value {
        let symbol = self.gang_memory("", size, align);
        self.gang_address(symbol)
    }

    pub(super) fn storage(&mut self, variable: Variable) -> (Storage, u32) {
        let (function, body) = (self.instance().function, self.instance().body);
        if let Some(known) = self.instance().variables[variable] {
            return known;
        }
        let data = &body.variables[variable];
        let layout = self.unit.types.layout(data.ty);
        let is_large = layout.leaves > MAX_LEAVES_IN_LOCALS;
        let storage = if is_large || data.is_addressed || data.ty.is_soa() {
            let name = if data.name.is_empty() { "<temporary>" } else { &data.name };
            let known = self.large_variables.get(&(function, variable)).copied();
            let symbol = known.unwrap_or_else(|| {
                let size = if is_large {
                    layout.size.next_multiple_of(self.row_bytes())
                } else {
                    layout.size
                };
                self.gang_memory(name, size, layout.align.max(data.align).max(16))
            });
            if is_large {
                self.large_variables.insert((function, variable), symbol);
            }
            Storage::Memory(symbol)
        } else {
            let first = self.b.locals.next_key();
            self.unit.types.leaves(data.ty).iter().for_each(|leaf| _ = self.b.local(leaf.ty));
            Storage::Locals(first)
        };
        *self.instance().variables[variable].insert((storage, u32::MAX))
    }

    pub(super) fn site_of(&mut self, storage: Storage) -> Site {
        match storage {
            Storage::Locals(first) => Site::Locals(first.index()),
            Storage::Memory(symbol) => Site::Memory(Pointer::to(self.gang_address(symbol))),
        }
    }

    /// A word for each instance. A large variable is a whole number of these.
    fn row_bytes(&self) -> u64 {
        4 * u64::from(self.unit.types.gang)
    }

    pub(super) fn initialise(&mut self, variable: Variable, value: Option<&'u Expr>) -> Result<()> {
        let is_long = |value: &&Expr| self.is_long_list(value);
        let Some(list) = value.filter(is_long) else {
            let values = value.map(|value| self.expression(value)).transpose()?;
            return self.declare(variable, values.as_deref());
        };
        self.declare(variable, None)?;
        let (Storage::Memory(symbol), _) = self.storage(variable) else {
            unreachable!("a large variable is in memory")
        };
        let start = self.gang_address(symbol);
        self.clear(start, self.unit.types.layout(list.ty).size);
        self.write_parts(Pointer::to(start), list)
    }

    fn is_long_list(&self, value: &Expr) -> bool {
        matches!(value.kind, ExprKind::List(_))
            && self.unit.types.layout(value.ty).leaves > MAX_LEAVES_IN_LOCALS
    }

    fn clear(&mut self, start: Value, size: u64) {
        let (first, zero, step) = (self.b.i64(0), self.b.i32(0), self.row_bytes());
        let (label, offset) = self.b.begin_loop(&[first], &[]);
        let is_inside = self.b.alu_with(Alu::LtU, offset[0], size);
        let is_done = self.b.not(is_inside);
        self.b.when(is_done, |b| b.break_to(label, &[]));
        let row = self.b.add(start, offset[0]);
        let word = self.plus_elements(row, self.lane, 4);
        self.b.store(Access::new(Space::Global, 4), word, zero);
        let next = self.b.alu_with(Alu::Add, offset[0], step);
        self.b.continue_to(label, &[next]);
        self.b.end();
    }

    /// Writes what a list gives, and none of the zeros that follow it.
    fn write_parts(&mut self, pointer: Pointer, value: &'u Expr) -> Result<()> {
        let ExprKind::List(parts) = &value.kind else {
            let (values, everyone) = (self.expression(value)?, self.b.bool(true));
            return self.write(&Site::Memory(pointer), value.ty, &values, everyone);
        };
        parts.iter().zip(0..).try_for_each(|(part, index)| {
            let pointer = self.advance(pointer, self.unit.types.position(value.ty, index).0);
            self.at(part.span, |this| this.write_parts(pointer, part))
        })
    }

    /// Starts a variable's life, in every instance.
    pub(super) fn declare(&mut self, variable: Variable, values: Option<&[Value]>) -> Result<()> {
        let (ty, (storage, _)) =
            (self.instance().body.variables[variable].ty, self.storage(variable));
        self.instance().variables[variable] = Some((storage, self.epoch));
        let (site, everyone) = (self.site_of(storage), self.b.bool(true));
        match values {
            Some(values) => self.write(&site, ty, values, everyone),
            // What it held in the last turn of a loop is then dead.
            None if self.unit.types.layout(ty).leaves <= MAX_LEAVES_IN_LOCALS && !ty.is_soa() => {
                let nothing: Values =
                    self.leaves(ty)?.iter().map(|leaf| self.b.undef(leaf.ty)).collect();
                self.write(&site, ty, &nothing, everyone)
            }
            None => Ok(()),
        }
    }

    /// Assigns to a place in the active instances, or in all where that makes no difference.
    pub(super) fn update(&mut self, place: &Place, site: &Site, values: &[Value]) -> Result<()> {
        let (everyone, ty) = (self.b.bool(true), place.ty);
        let Some(variable) = place.variable().filter(|_| !place.is_scattered) else {
            return self.write(site, ty, values, self.mask);
        };
        if self.storage(variable).1 == self.epoch || self.dies_with_loop(variable) {
            return self.write(site, ty, values, everyone);
        }
        // Blending is far quicker than a masked store, but a task could be writing the other lanes.
        let is_own = self.is_native() && self.instance().handle.is_none();
        if !(is_own && matches!(site, Site::Memory(_)) && ty.is_scalar() && ty.is_varying()) {
            return self.write(site, ty, values, self.mask);
        }
        let old = self.read(site, ty)?;
        let blended = self.select_each(self.mask, values, &old);
        self.write(site, ty, &blended, everyone)
    }
}
