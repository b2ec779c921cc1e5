//! What outlives a launch: global memory, and the symbols of the programs that have run on it.

use crate::access::read_bits;
use crate::{Memory, Program, memory};
use std::sync::{Arc, Weak};
use warpsmith_ir::{Diagnostic, Entity, Kernel, Relocation, Space};

#[derive(Default)]
pub struct Context {
    pub memory: Memory,
    /// The identity of each program, with the address of each of its symbols.
    symbols: Vec<(Weak<()>, Vec<u64>)>,
}

impl Context {
    pub fn new() -> Self {
        Self::default()
    }

    /// The addresses of a program's symbols, which keep their values from one launch to the next.
    pub(crate) fn symbols_of(&mut self, program: &Program) -> Result<Vec<u64>, Diagnostic> {
        let owner = Arc::downgrade(&program.identity);
        if let Some((_, addresses)) = self.symbols.iter().find(|(known, _)| known.ptr_eq(&owner)) {
            return Ok(addresses.clone());
        }
        self.free_symbols_of_dropped_programs();
        let addresses = self.place_symbols(&program.kernel)?;
        self.symbols.push((owner, addresses.clone()));
        Ok(addresses)
    }

    fn free_symbols_of_dropped_programs(&mut self) {
        let dropped = self.symbols.extract_if(.., |(owner, _)| owner.strong_count() == 0);
        for address in dropped.flat_map(|(_, addresses)| addresses) {
            self.memory.free(address);
        }
    }

    fn place_symbols(&mut self, kernel: &Kernel) -> Result<Vec<u64>, Diagnostic> {
        let memory = &mut self.memory;
        let addresses = kernel.symbols.values().map(|symbol| match symbol.space {
            Space::Shared => Ok(memory::start_of(0)),
            _ => memory.allocate_with(symbol.size.unwrap_or(0).into(), &symbol.init),
        });
        let addresses = addresses.collect::<Result<Vec<_>, _>>()?;
        for &Relocation { holder, offset, target } in &kernel.relocations {
            if let Some(bytes) = memory.bytes_mut(addresses[holder.index()] + u64::from(offset), 8)
            {
                let pointer = addresses[target.index()].wrapping_add(read_bits(bytes) as u64);
                bytes.copy_from_slice(&pointer.to_le_bytes());
            }
        }
        Ok(addresses)
    }
}
