//! What `vulkan.rs` has, for a build without that feature.

use crate::{Context, Error, ErrorKind, Result};

pub fn open(_: usize) -> Result<Context> {
    Err(Error::new(ErrorKind::Unsupported, "warpsmith was built without its `vulkan` feature"))
}

pub fn names(_: bool) -> Vec<String> {
    Vec::new()
}

pub fn unusable() -> Vec<(String, Error)> {
    Vec::new()
}
