//! The type of an array's elements.

use crate::invalid;
use crate::literal::Literal;
use std::{fmt, io};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dtype {
    descr: Literal,
    kind: Kind,
    bytes: usize,
    /// The size of each number whose bytes are in big-endian order, if any are.
    big_endian: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    /// Strings, times and records.
    Other,
}

impl Dtype {
    /// The type that Rust calls by this name, such as `f32`. NumPy has no `bf16`, so that is `u16`.
    pub fn named(name: &str) -> Option<Self> {
        let code = match name {
            "bool" => "|b1".into(),
            "bf16" => "<u2".into(),
            "i8" | "u8" => format!("|{}1", &name[..1]),
            "i16" | "i32" | "i64" | "u16" | "u32" | "u64" | "f16" | "f32" | "f64" => {
                format!("<{}{}", &name[..1], name[1..].parse::<usize>().ok()? / 8)
            }
            _ => return None,
        };
        Self::described(&Literal::Text(format!("'{code}'"))).ok()
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The size of one element.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn descr(&self) -> &Literal {
        &self.descr
    }

    pub(crate) fn described(descr: &Literal) -> io::Result<Self> {
        let unknown = || invalid(format!("its type, {descr}, is not one of plain bytes"));
        let (kind, bytes, big_endian) = match descr {
            Literal::List(fields) => {
                let mut sizes = fields.iter().map(field_bytes);
                let total = sizes.try_fold(0usize, |sum, size| sum.checked_add(size?));
                let cause = "its records hold objects or big-endian numbers, or are damaged";
                (Kind::Other, total.ok_or_else(|| invalid(cause))?, None)
            }
            _ => descr.as_text().and_then(scalar).ok_or_else(unknown)?,
        };
        Ok(Self { descr: descr.clone(), kind, bytes, big_endian })
    }

    pub(crate) fn swap_if_big_endian(&self, data: &mut [u8]) {
        if let Some(size) = self.big_endian {
            data.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }
}

/// Reads a code such as `<f4`, `|S10` or `<M8[ns]`.
fn scalar(code: &str) -> Option<(Kind, usize, Option<usize>)> {
    let mut letters = code.strip_prefix(['<', '>', '|', '=']).unwrap_or(code).chars();
    let letter = letters.next()?;
    let count: usize = letters.as_str().split('[').next()?.parse().ok()?;
    let (kind, bytes, number_bytes) = match letter {
        'i' => (Kind::Signed, count, count),
        'u' => (Kind::Unsigned, count, count),
        'f' => (Kind::Float, count, count),
        'b' => (Kind::Bool, count, count),
        'm' | 'M' => (Kind::Other, count, count),
        'c' => (Kind::Complex, count, count / 2),
        'U' => (Kind::Other, count.checked_mul(4)?, 4),
        'S' | 'V' => (Kind::Other, count, 1),
        _ => return None,
    };
    let is_sized =
        matches!(kind, Kind::Complex | Kind::Other) || matches!(count, 1 | 2 | 4 | 8 | 16);
    let big_endian = (code.starts_with('>') && number_bytes > 1).then_some(number_bytes);
    is_sized.then_some((kind, bytes, big_endian))
}

/// A field is `(name, type)` or `(name, type, shape)`. Padding is written as a field too.
fn field_bytes(field: &Literal) -> Option<usize> {
    let Literal::Tuple(parts) = field else { return None };
    let dtype = Dtype::described(parts.get(1)?).ok().filter(|it| it.big_endian.is_none())?;
    let shape = parts.get(2).map_or(Some(Vec::new()), Literal::as_shape)?;
    shape.into_iter().try_fold(dtype.bytes, usize::checked_mul)
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Signed => write!(f, "i{}", 8 * self.bytes),
            Kind::Unsigned => write!(f, "u{}", 8 * self.bytes),
            Kind::Float => write!(f, "f{}", 8 * self.bytes),
            Kind::Bool => f.write_str("bool"),
            Kind::Complex => write!(f, "complex{}", 8 * self.bytes),
            Kind::Other => self.descr.fmt(f),
        }
    }
}
