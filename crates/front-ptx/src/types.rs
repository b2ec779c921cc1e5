//! PTX's types, as declarations and instructions name them.

use std::fmt;
use warpsmith_ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PtxType {
    pub kind: Kind,
    pub element: Type,
    /// Two elements share one register, the first in its low half.
    pub packed: bool,
}

impl PtxType {
    /// The type with this name, which has no leading dot.
    pub fn named(name: &str) -> Option<Self> {
        let (name, packed) = name.strip_suffix("x2").map_or((name, false), |name| (name, true));
        let int = |kind| Some((kind, Type::int(name[1..].parse().ok()?)?));
        let (kind, element) = match name {
            "pred" => (Kind::Predicate, Type::BOOL),
            "f16" => (Kind::Float, Type::F16),
            "bf16" => (Kind::Float, Type::BF16),
            "f32" => (Kind::Float, Type::F32),
            "f64" => (Kind::Float, Type::F64),
            _ if name.starts_with('b') => int(Kind::Bits)?,
            _ if name.starts_with('u') => int(Kind::Unsigned)?,
            _ if name.starts_with('s') => int(Kind::Signed)?,
            _ => return None,
        };
        let packs = matches!(name, "f16" | "bf16" | "f32" | "u16" | "s16");
        (packs || !packed).then_some(Self { kind, element, packed })
    }

    /// The type of a whole register.
    pub fn whole(self) -> Type {
        if self.packed { doubled(self.element) } else { self.element }
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    /// One of two things, by whether the type is signed.
    pub fn by_sign<T>(self, signed: T, unsigned: T) -> T {
        if self.is_signed() { signed } else { unsigned }
    }
}

impl fmt::Display for PtxType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = match self.kind {
            Kind::Predicate => return f.write_str("pred"),
            Kind::Bits => "b",
            Kind::Unsigned => "u",
            Kind::Signed => "s",
            Kind::Float if self.element == Type::BF16 => "bf",
            Kind::Float => "f",
        };
        write!(f, "{letters}{}{}", self.element.bits(), if self.packed { "x2" } else { "" })
    }
}

/// The integer type twice as wide as one of at most 32 bits.
pub fn doubled(ty: Type) -> Type {
    Type::int(2 * ty.bits()).expect("the type has 8 to 32 bits")
}
