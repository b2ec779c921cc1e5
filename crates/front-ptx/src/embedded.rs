//! For importers of languages in which PTX is embedded. They translate each piece by itself, and
//! inline it.

use crate::{Result, invalid, parser, translate};
use warpsmith_ir::Kernel;

/// The IR of the `.func` with this name, as the body of a kernel that describes no parameters.
pub fn function(source: &str, name: &str) -> Result<Kernel> {
    let tree = parser::parse("asm", source.as_bytes())?;
    let id = tree.function(name).filter(|&id| !tree.functions[id].is_entry);
    let id = id.ok_or_else(|| invalid(format!("there is no function `{name}`")))?;
    translate::kernel(&tree, id)
}
