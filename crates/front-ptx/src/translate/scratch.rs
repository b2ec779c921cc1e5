//! Shared memory that the text uses but does not declare.

use warpsmith_ir::{Kernel, Space, Symbol, SymbolData};

/// What CUDA allows.
const MAX_FIXED_SHARED_BYTES: u64 = 48 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scratch {
    /// In angle brackets, so that no variable has it.
    pub name: &'static str,
    pub bytes: u32,
}

impl Scratch {
    pub fn add_to(self, kernel: &mut Kernel) -> Symbol {
        let (space, size, align) = (Space::Shared, Some(self.bytes), self.bytes.min(16));
        kernel.symbols.push(SymbolData {
            name: self.name.into(),
            space,
            size,
            align,
            init: Vec::new(),
        })
    }

    pub fn find_in(self, kernel: &Kernel) -> Option<Symbol> {
        kernel.symbols.iter().find(|(_, data)| data.name == self.name).map(|(symbol, _)| symbol)
    }

    /// Whether a kernel that has this much shared memory still fits on a card with it.
    pub fn fits_after(self, used: u64) -> bool {
        used + u64::from(self.bytes) <= MAX_FIXED_SHARED_BYTES
    }
}

pub fn shared_bytes(kernel: &Kernel) -> u64 {
    let shared = kernel.symbols.values().filter(|data| data.space == Space::Shared);
    shared.fold(0, |end, data| {
        end.next_multiple_of(data.align.into()) + u64::from(data.size.unwrap_or(0))
    })
}
