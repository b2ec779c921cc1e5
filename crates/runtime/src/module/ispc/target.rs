//! ispc's targets. Each fixes a gang's size and a macro, and for an object file its instructions.

use crate::level::host_level;
use crate::{Error, ErrorKind, Result};
use warpsmith_back_x86::Level;
use warpsmith_front_ispc::Options;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub level: Level,
    element_bytes: u32,
    gang: u32,
}

impl Default for Target {
    fn default() -> Self {
        Self { level: Level::Avx2, element_bytes: 4, gang: 8 }
    }
}

impl Target {
    pub fn named(name: &str) -> Result<Self> {
        let (family, shape) = name.split_once('-').unwrap_or((name, ""));
        let level = match family {
            "host" => Some(host_level()?),
            "avx2vnni" => Some(Level::Avx2),
            _ => Level::ALL.into_iter().find(|level| level.name() == family),
        };
        let (element_bytes, gang) = match (level.map(Level::is_avx512), name, shape) {
            (Some(false), "host" | "avx2", _) => (4, 8),
            (Some(true), "host", _) => (4, 16),
            _ if family == "host" => return Err(unknown(name)),
            (Some(_), _, "i32x8") | (Some(true), _, "x8") => (4, 8),
            (Some(_), _, "i32x16") | (Some(true), _, "x16") => (4, 16),
            (_, "avx2-i16x16", _) => (2, 16),
            (_, "avx2-i8x32", _) => (1, 32),
            (Some(true), _, "x32") => (2, 32),
            _ => return Err(unknown(name)),
        };
        Ok(Self { level: level.unwrap_or_default(), element_bytes, gang })
    }

    /// The options with which to parse a program for the CPU.
    pub fn applied_to(self, mut options: Options) -> Options {
        options.defines.insert(0, format!("ISPC_TARGET_{}", self.level.name().to_uppercase()));
        Options { gang: self.gang, element_bytes: self.element_bytes, ..options }
    }
}

fn unknown(name: &str) -> Error {
    let error =
        Error::new(ErrorKind::Unsupported, format!("cannot compile for the target `{name}`"));
    error.help(
        "give host, avx2-i32x8, avx2-i32x16, avx2-i16x16 or avx2-i8x32, \
         or avx512skx or avx512icl with -x8, -x16 or -x32",
    )
}
