//! A module's variables, which outlast a launch and are shared by its kernels.
//!
//! Each is a buffer on each device, so every compiled form of every kernel sees the same memory.

use super::linked::Linked;
use crate::render::Sources;
use crate::{Buffer, Device, Error, ErrorKind, Result, lock};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use warpsmith_ir::{Kernel, SideTable, Space, Symbol, SymbolData};

/// Every device aligns its allocations to this.
const ALLOCATION_ALIGN: u32 = 256;

/// Variables by name, on each device that has run a kernel of the module.
#[derive(Default)]
pub(super) struct Variables(Mutex<Vec<(Device, Placed)>>);

type Placed = FxHashMap<String, Buffer<u8>>;

pub(super) fn are_used_by(kernel: &Kernel) -> bool {
    !symbols_to_place(kernel).is_empty()
}

/// A constant table can stay in the kernel, unless it holds an address or another holds its own.
fn symbols_to_place(kernel: &Kernel) -> Vec<Symbol> {
    let mut is_linked = SideTable::<Symbol, bool>::default();
    for relocation in &kernel.relocations {
        (is_linked[relocation.holder], is_linked[relocation.target]) = (true, true);
    }
    let symbols = kernel.symbols.iter();
    let wanted = symbols.filter(|&(symbol, data)| data.space == Space::Global || is_linked[symbol]);
    wanted.map(|(symbol, _)| symbol).collect()
}

impl Variables {
    /// Gives the kernel the addresses on `device`, after making the variables that are new there.
    pub fn bind(&self, mut kernel: Kernel, device: &Device, sources: &Sources) -> Result<Linked> {
        let mut devices = lock(&self.0);
        let index = devices.iter().position(|(known, _)| known == device).unwrap_or_else(|| {
            devices.push((device.clone(), Placed::default()));
            devices.len() - 1
        });
        let placed = &mut devices[index].1;

        let mut addresses = SideTable::<Symbol, Option<u64>>::default();
        let mut fresh = Vec::new();
        for symbol in symbols_to_place(&kernel) {
            let SymbolData { name, size, align, .. } = &kernel.symbols[symbol];
            addresses[symbol] = Some(match placed.get(name) {
                Some(buffer) => buffer.address(),
                None => {
                    let buffer = allocate(device, name, size.unwrap_or(0) as usize, *align)?;
                    fresh.push_mut((symbol, buffer)).1.address()
                }
            });
        }
        for relocation in std::mem::take(&mut kernel.relocations) {
            let target = addresses[relocation.target].unwrap_or_default();
            relocate(
                &mut kernel.symbols[relocation.holder].init,
                relocation.offset as usize,
                target,
            );
        }
        for (symbol, buffer) in &mut fresh {
            let init = &kernel.symbols[*symbol].init;
            buffer.slice_mut(..init.len())?.copy_from_slice(init)?;
        }
        // Only now, so that a failure leaves no variable that points at one that was freed.
        placed.extend(
            fresh.into_iter().map(|(it, buffer)| (kernel.symbols[it].name.clone(), buffer)),
        );

        Linked::new(kernel, &addresses, device, sources)
    }
}

pub(super) fn allocate(device: &Device, name: &str, size: usize, align: u32) -> Result<Buffer<u8>> {
    if align > ALLOCATION_ALIGN {
        let message = format!("`{name}` is aligned to {align}, and the most is {ALLOCATION_ALIGN}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    device.zeros(size)
}

/// Adds an address to the word at `offset` of a variable's first bytes, whose rest are zeros.
pub(super) fn relocate(bytes: &mut Vec<u8>, offset: usize, address: u64) {
    bytes.resize(bytes.len().max(offset + 8), 0);
    let word = &mut bytes[offset..].as_chunks_mut().0[0];
    *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
}
