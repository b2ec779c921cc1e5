//! What every function checks before it launches anything.

use warpsmith::{Error, ErrorKind, Result};

pub fn expect_len(name: &str, len: usize, needed: usize) -> Result<()> {
    if len == needed {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Argument, format!("`{name}` has {len} elements, and needs {needed}")))
}
