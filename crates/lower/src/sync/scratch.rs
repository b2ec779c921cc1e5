//! Shared memory that an emulation adds to a kernel.

use warpsmith_ir::limits::MAX_FIXED_SHARED_BYTES;
use warpsmith_ir::{Kernel, Space, Symbol, SymbolData};

/// Whether the kernel still works, and still fits on a card, with so many bytes more.
pub fn has_room(kernel: &Kernel, bytes: u32) -> bool {
    let mut end = 0u64;
    for data in kernel.symbols.values().filter(|data| data.space == Space::Shared) {
        end = end.next_multiple_of(data.align.into()) + u64::from(data.size.unwrap_or(0));
    }
    !kernel.has_fixed_shared_layout && end + u64::from(bytes) <= MAX_FIXED_SHARED_BYTES
}

/// The name is for reports.
pub fn add_scratch(kernel: &mut Kernel, name: &str, bytes: u32) -> Symbol {
    kernel.symbols.push(SymbolData::shared(name, Some(bytes), bytes.min(16)))
}
