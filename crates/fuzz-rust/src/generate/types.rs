//! The types of a program's values. All are `Copy` and have a default.

use super::Generator;
use crate::random::{below, one_in, pick, word};
use std::fmt::{self, Display};

#[derive(Clone, PartialEq)]
pub enum Ty {
    Int(&'static str),
    Float,
    Bool,
    Array(Box<Ty>, usize),
    Pair(Box<[Ty; 2]>),
    Option(Box<Ty>),
    Struct(usize),
    Enum(usize),
}

pub const U32: Ty = Ty::Int("u32");
pub const U64: Ty = Ty::Int("u64");
pub const USIZE: Ty = Ty::Int("usize");

/// An array this long lives in memory, and a shorter one may not.
pub const LONG: usize = 40;

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) => write!(f, "{name}"),
            Self::Float => write!(f, "f32"),
            Self::Bool => write!(f, "bool"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Pair(parts) => write!(f, "({}, {})", parts[0], parts[1]),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::Struct(number) => write!(f, "S{number}"),
            Self::Enum(number) => write!(f, "E{number}"),
        }
    }
}

impl Ty {
    pub fn pair(first: Self, second: Self) -> Self {
        Self::Pair(Box::new([first, second]))
    }

    pub fn optional(&self) -> Self {
        Self::Option(Box::new(self.clone()))
    }

    pub fn literal(&self) -> String {
        let Self::Int(name) = self else { unreachable!("only integers have such literals") };
        match below(8) {
            0 => format!("{name}::{}", word("MAX MIN")),
            1 if name.starts_with('i') => format!("(-{}{name})", below(128)),
            2 => format!("{}{name}", below(128)),
            _ => format!("{}{name}", below(5)),
        }
    }
}

impl Generator {
    /// A program has few types, so that its variables often fit where one is needed.
    pub(super) fn choose_types(&mut self) {
        self.types = vec![U32, Ty::Bool, Ty::Int(word("u8 i8 u16 i16 i32 u64 i64 usize"))];
        if one_in(4) {
            self.types.push(Ty::Float);
        }
        for _ in 0..2 + below(4) {
            let ty = match below(8) {
                0 | 1 => Ty::Array(Box::new(self.small_type()), 1 + below(4)),
                2 => Ty::Array(Box::new(self.integer_type()), LONG),
                3 => Ty::pair(self.any_type(), self.any_type()),
                4 => self.any_type().optional(),
                5 => {
                    let is_plain = one_in(3);
                    let variant = |_| self.some_types(if is_plain { 0 } else { below(3) });
                    self.enums.push((0..2 + below(2)).map(variant).collect());
                    Ty::Enum(self.enums.len() - 1)
                }
                _ => {
                    self.structs.push(self.some_types(1 + below(3)));
                    Ty::Struct(self.structs.len() - 1)
                }
            };
            self.types.push(ty);
        }
    }

    pub(super) fn any_type(&self) -> Ty {
        pick(&self.types)
    }

    fn some_types(&self, count: usize) -> Vec<Ty> {
        (0..count).map(|_| self.any_type()).collect()
    }

    fn small_type(&self) -> Ty {
        Some(self.any_type()).filter(|ty| !matches!(ty, Ty::Array(_, LONG))).unwrap_or(U32)
    }

    pub(super) fn integer_type(&self) -> Ty {
        self.types[2 * below(2)].clone()
    }

    /// The types of the fields or the elements.
    pub(super) fn parts(&self, ty: &Ty) -> Vec<Ty> {
        match ty {
            Ty::Array(element, _) => vec![(**element).clone()],
            Ty::Pair(parts) => parts.to_vec(),
            Ty::Struct(number) => self.structs[*number].clone(),
            _ => Vec::new(),
        }
    }

    pub(super) fn contains(&self, whole: &Ty, wanted: &Ty) -> bool {
        whole == wanted || self.parts(whole).iter().any(|part| self.contains(part, wanted))
    }

    /// A value of this type, from a value for each of its parts.
    pub(super) fn construct(&mut self, ty: &Ty, part: fn(&mut Self, &Ty) -> String) -> String {
        match ty {
            Ty::Int(_) => ty.literal(),
            Ty::Float => format!("{}.{}f32", below(20), word("0 5 25")),
            Ty::Bool => word("true false").into(),
            Ty::Array(element, len) if *len == LONG || one_in(4) => {
                format!("[{}; {len}]", part(self, element))
            }
            Ty::Array(element, len) => {
                format!("[{}]", Vec::from_iter((0..*len).map(|_| part(self, element))).join(", "))
            }
            Ty::Pair(parts) => format!("({}, {})", part(self, &parts[0]), part(self, &parts[1])),
            Ty::Option(inner) if one_in(4) => format!("None::<{inner}>"),
            Ty::Option(inner) => format!("Some({})", part(self, inner)),
            Ty::Struct(_) => {
                let mut fields = Vec::from_iter(self.parts(ty).into_iter().enumerate());
                fastrand::shuffle(&mut fields);
                let has_base = one_in(4) && fields.pop().is_some();
                let fields =
                    fields.iter().map(|(index, ty)| format!("f{index}: {}, ", part(self, ty)));
                let fields: String = fields.collect();
                let base = if has_base { format!("..{}", part(self, ty)) } else { String::new() };
                format!("({ty} {{ {fields}{base} }})")
            }
            Ty::Enum(number) => {
                let variant = below(self.enums[*number].len());
                let fields = self.enums[*number][variant].clone();
                variant_with(*number, variant, fields.iter().map(|ty| part(self, ty)).collect())
            }
        }
    }

    pub(super) fn constant(&mut self, ty: &Ty) -> String {
        self.construct(ty, Self::constant)
    }
}

/// A variant as a value or as a pattern, by its own name, an imported one or an alias.
pub fn variant_with(number: usize, variant: usize, fields: Vec<String>) -> String {
    let prefix = match below(3) {
        0 => format!("E{number}::V"),
        1 => format!("Alias{number}::V"),
        _ => format!("E{number}V"),
    };
    if fields.is_empty() {
        return format!("{prefix}{variant}");
    }
    format!("{prefix}{variant}({})", fields.join(", "))
}
