//! Object files, for users' own linkers.

use crate::machine::Pool;
use crate::{Program, Routine};
use object::elf::{R_X86_64_64, R_X86_64_REX_GOTPCRELX};
use object::write::{
    Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection,
};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};
use warpsmith_ir::Definition;

/// An ELF object with a function for each program, and beside it `NAME_scratch_bytes`, a `uint64_t`.
pub fn object(programs: &[(impl AsRef<str>, Program)]) -> Vec<u8> {
    let mut object = Linkable::default();
    for (name, program) in programs {
        let (name, scratch_bytes) = (name.as_ref(), (program.scratch_bytes as u64).to_le_bytes());
        object.define(name, true, StandardSection::Text, &program.code, Pool::ALIGN as u32);
        let name = format!("{name}_scratch_bytes");
        object.define(&name, true, StandardSection::ReadOnlyData, &scratch_bytes, 8);
    }
    object.finish()
}

/// An ELF object in the making. What it names and does not define is left to the linker.
pub struct Linkable(Object<'static>);

impl Default for Linkable {
    fn default() -> Self {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        // Without this section, linkers make the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        Self(object)
    }
}

impl Linkable {
    pub fn add_routine(&mut self, routine: &Routine, is_exported: bool) {
        let mut code = routine.code.clone();
        routine.links.iter().for_each(|&(field, _)| code[field..field + 4].fill(0));
        let (section, start) = self.define(
            &routine.name,
            is_exported,
            StandardSection::Text,
            &code,
            Pool::ALIGN as u32,
        );
        for (field, symbol) in &routine.links {
            self.relocate(section, start + *field as u64, symbol, -4, R_X86_64_REX_GOTPCRELX);
        }
    }

    pub fn add_variable(&mut self, variable: &Definition) {
        let &Definition { is_exported, is_read_only, size, align, .. } = variable;
        let Definition { name, bytes, addresses, .. } = variable;
        if !is_read_only && addresses.is_empty() && bytes.iter().all(|&byte| byte == 0) {
            let symbol = self.declare(name, is_exported, SymbolKind::Data);
            let section = self.0.section_id(StandardSection::UninitializedData);
            self.0.add_symbol_bss(symbol, section, size as u64, align.into());
            return;
        }
        let section = match (is_read_only, addresses.is_empty()) {
            (false, _) => StandardSection::Data,
            (true, true) => StandardSection::ReadOnlyData,
            (true, false) => StandardSection::ReadOnlyDataWithRel,
        };
        let mut bytes = bytes.to_vec();
        bytes.resize(size, 0);
        let (section, start) = self.define(name, is_exported, section, &bytes, align);
        for (offset, symbol) in addresses {
            let addend = i64::from_le_bytes(bytes[*offset..].as_chunks().0[0]);
            self.relocate(section, start + *offset as u64, symbol, addend, R_X86_64_64);
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.write().expect("every section and relocation is one that ELF has")
    }

    fn symbol(&mut self, name: &str) -> SymbolId {
        self.0.symbol_id(name.as_bytes()).unwrap_or_else(|| {
            self.0.add_symbol(Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    fn declare(&mut self, name: &str, is_exported: bool, kind: SymbolKind) -> SymbolId {
        let id = self.symbol(name);
        let symbol = self.0.symbol_mut(id);
        symbol.kind = kind;
        symbol.scope = if is_exported { SymbolScope::Dynamic } else { SymbolScope::Compilation };
        id
    }

    /// Gives the section, and where in it the bytes start.
    fn define(
        &mut self,
        name: &str,
        is_exported: bool,
        section: StandardSection,
        bytes: &[u8],
        align: u32,
    ) -> (SectionId, u64) {
        let kind =
            if section == StandardSection::Text { SymbolKind::Text } else { SymbolKind::Data };
        let (symbol, section) = (self.declare(name, is_exported, kind), self.0.section_id(section));
        (section, self.0.add_symbol_data(symbol, section, bytes, align.into()))
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        symbol: &str,
        addend: i64,
        r_type: u32,
    ) {
        let (symbol, flags) = (self.symbol(symbol), RelocationFlags::Elf { r_type });
        let relocation = Relocation { offset, symbol, addend, flags };
        self.0.add_relocation(section, relocation).expect("ELF keeps addends beside the section");
    }
}
