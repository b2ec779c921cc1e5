//! What each architecture has, from the "Target ISA Notes" of NVIDIA's PTX manual.

use crate::{Arch, Cards};
use warpsmith_ir::{Alu, Class, Diagnostic, Type};
use warpsmith_lower::Native;

/// Each architecture, with ten times the PTX version that introduced it.
const ARCHS: [(u32, u32); 13] = [
    (70, 60),
    (72, 61),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (89, 78),
    (90, 78),
    (100, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: u32,
    cards: Cards,
    pub least_version: u32,
}

impl Target {
    /// The newest architecture that we know, and whose PTX runs on `wanted`.
    pub fn new(wanted: Arch) -> Result<Self, Diagnostic> {
        let refuse = |why| Diagnostic::error(Class::Unsupported, format!("{wanted} {why}"));
        let Some(&(arch, version)) = ARCHS.iter().rfind(|known| known.0 <= wanted.number) else {
            return Err(refuse("is too old: PTX is written for sm_70 and later"));
        };
        let least_version = match wanted.cards {
            Cards::Later => version,
            // Code for an earlier architecture with a suffix would not run on the one that is wanted.
            _ if arch != wanted.number => return Self::new(Arch::sm(arch)),
            Cards::Exact if arch >= 90 => version.max(80),
            Cards::Family if arch >= 100 => version.max(88),
            _ => return Err(refuse("does not exist: `a` begins at sm_90, and `f` at sm_100")),
        };
        Ok(Self { arch, cards: wanted.cards, least_version })
    }

    pub fn name(self) -> Arch {
        Arch { number: self.arch, cards: self.cards }
    }

    pub fn native(self) -> Native {
        Native {
            named_barriers: true,
            members: true,
            reductions: self.has_redux(),
            elections: self.arch >= 90,
            mbarriers: self.arch >= 80,
            bulk_copies: self.has_clusters(),
            clusters: self.has_clusters(),
            warpgroups: (self.arch, self.cards) == (90, Cards::Exact),
            ..Native::NONE
        }
    }

    /// With them came bulk copies, and mbarriers that count bytes.
    pub fn has_clusters(self) -> bool {
        self.arch >= 90
    }

    pub fn has_redux(self) -> bool {
        self.arch >= 80
    }

    pub fn has_async_copy(self) -> bool {
        self.arch >= 80
    }

    pub fn has_matrices(self) -> bool {
        self.arch >= 80
    }

    pub fn has_tanh(self) -> bool {
        self.arch >= 75
    }

    /// Whether one instruction does this arithmetic on halves.
    pub fn has_half(self, alu: Alu, from: Type, to: Type) -> bool {
        use Alu::*;
        let is_brain = from == Type::BF16 || to == Type::BF16;
        match alu {
            FAdd | FSub | FMul | FEq | FNe | FLt | FLe => !is_brain || self.arch >= 90,
            Fma => !is_brain || self.arch >= 80,
            FMin | FMax => self.arch >= 80,
            FloatToFloat if is_brain => from == Type::F32 && self.arch >= 80,
            FloatToFloat => true,
            _ => false,
        }
    }
}
