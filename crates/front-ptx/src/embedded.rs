//! For importers of languages in which PTX is embedded. They translate each piece by itself, inline
//! it, and [`finish`] the kernel.

use crate::translate::{self, Arrivals};
use crate::{Result, invalid, parser};
use warpsmith_ir::Kernel;

/// The IR of the `.func` with this name, as the body of a kernel that describes no parameters.
/// `has_arrivals` says whether any other piece may be a `bar.arrive`.
pub fn function(source: &str, name: &str, has_arrivals: bool) -> Result<Kernel> {
    let tree = parser::parse("asm", source.as_bytes())?;
    let id = tree.function(name).filter(|&id| !tree.functions[id].is_entry);
    let id = id.ok_or_else(|| invalid(format!("there is no function `{name}`")))?;
    translate::piece(&tree, id, if has_arrivals { Arrivals::UNKNOWN } else { Arrivals::default() })
}

/// Adds what the pieces' barriers and warp operations need of the whole kernel. Pieces must share
/// their symbols by name.
pub fn finish(kernel: &mut Kernel) {
    translate::prepare_waits(kernel, false);
}
