//! Which of the processor's instructions the code that runs here uses.

use crate::{Error, ErrorKind, Result};
use warpsmith_back_x86::Level;

const VARIABLE: &str = "WARPSMITH_CPU";

/// The level that `WARPSMITH_CPU` names, or else this processor's highest. If it has none, the lowest.
pub(crate) fn host_level() -> Result<Level> {
    let Some(name) = std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(Level::present().last().unwrap_or_default());
    };
    let Some(level) = Level::ALL.into_iter().find(|level| name == level.name()) else {
        let error = Error::argument(format!("{VARIABLE} cannot be `{}`", name.display()));
        return Err(error.help(format!("give one of {}", Level::ALL.map(Level::name).join(", "))));
    };
    match level.missing_feature() {
        Some(feature) => {
            let message =
                format!("{VARIABLE} is `{}`, and this processor has no {feature}", level.name());
            Err(Error::new(ErrorKind::Unsupported, message))
        }
        None => Ok(level),
    }
}
