//! The names of NVIDIA's architectures, as the `.target` directive has them.

use std::fmt;
use std::str::FromStr;
use warpsmith_ir::{Class, Diagnostic};

/// Such as `sm_80`, `sm_90a` or `sm_100f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch {
    pub number: u32,
    pub cards: Cards,
}

/// Which cards run the code. The fewer they are, the more instructions it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cards {
    /// This architecture and all later ones.
    Later,
    /// The later ones of the same family: the suffix `f`.
    Family,
    /// This architecture alone: the suffix `a`.
    Exact,
}

impl Arch {
    pub const fn sm(number: u32) -> Self {
        Self { number, cards: Cards::Later }
    }
}

impl FromStr for Arch {
    type Err = Diagnostic;

    /// Takes nvcc's `compute_90` and a bare `90` too.
    fn from_str(name: &str) -> Result<Self, Diagnostic> {
        let rest = name.strip_prefix("sm_").or(name.strip_prefix("compute_")).unwrap_or(name);
        let (digits, cards) = match (rest.strip_suffix('a'), rest.strip_suffix('f')) {
            (Some(digits), _) => (digits, Cards::Exact),
            (_, Some(digits)) => (digits, Cards::Family),
            _ => (rest, Cards::Later),
        };
        let Ok(number) = digits.parse() else {
            let message = format!("`{name}` is no architecture: write it like sm_80 or sm_90a");
            return Err(Diagnostic::error(Class::Unsupported, message));
        };
        Ok(Self { number, cards })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.cards {
            Cards::Later => "",
            Cards::Family => "f",
            Cards::Exact => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
