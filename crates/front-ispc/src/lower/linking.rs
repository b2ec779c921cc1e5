//! What has a name outside the routine: global variables, and the symbols that a linker finds.

use super::{Lowerer, Target};
use crate::error::{Result, unsupported};
use crate::plan::{Host, external};
use crate::tree::{Address, GlobalId};
use warpsmith_ir::{self as ir, Op, Relocation, Space, Symbol, SymbolData, Value};

impl Lowerer<'_, '_> {
    pub(super) fn require_defined(&self, name: &str, is_here: bool) -> Result<()> {
        if is_here || self.host() == Some(Host::Object) {
            return Ok(());
        }
        let message = format!("`{name}` is defined in another file, so this needs an object file");
        unsupported(self.b.span, message)
    }

    /// The address of something that the linker finds by name.
    pub(super) fn link(&mut self, name: &str) -> Value {
        let symbol = *self
            .linked
            .entry(name.into())
            .or_insert_with(|| self.kernel.symbols.push(external(name)));
        self.b.value(Op::SymbolAddress(symbol), &[], ir::Type::I64)
    }

    pub(super) fn global_address(&mut self, id: GlobalId) -> Result<Value> {
        let global = &self.unit.globals[id];
        self.require_defined(&global.symbol, global.image.is_some())?;
        if let Target::Warp { placed: true } = self.target {
            let address = self.link(&global.symbol);
            return Ok(self.b.to_generic(
                if global.ty.is_const { Space::Constant } else { Space::Global },
                address,
            ));
        }
        let symbol = self.global_symbol(id)?;
        Ok(self.b.value(Op::SymbolAddress(symbol), &[], ir::Type::I64))
    }

    /// A host's code needs a variable's contents only to fold them.
    fn global_symbol(&mut self, id: GlobalId) -> Result<Symbol> {
        let global = &self.unit.globals[id];
        if let Some(&known) = self.linked.get(&global.symbol) {
            return Ok(known);
        }
        let image = global.image.as_ref();
        let is_constant =
            global.ty.is_const && image.is_some_and(|image| image.addresses.is_empty());
        let image = if is_constant || self.host().is_none() { image } else { None };
        let room = self.unit.room_for(global);
        let holder = self.kernel.symbols.push(SymbolData {
            name: room.name,
            space: if is_constant { Space::Constant } else { Space::Global },
            size: Some(room.size as u32),
            align: room.align,
            init: image.map_or(Vec::new(), |image| image.bytes.clone()),
        });
        self.linked.insert(global.symbol.clone(), holder);
        for &(offset, address) in image.iter().flat_map(|image| &image.addresses) {
            let Address::Global(target) = address else {
                return self.needs_cpu("a pointer to a function");
            };
            let target = self.at(self.b.span, |this| this.global_symbol(target))?;
            self.kernel.relocations.push(Relocation { holder, offset, target });
        }
        Ok(holder)
    }
}
