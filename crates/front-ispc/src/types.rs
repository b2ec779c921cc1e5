//! The types of the language. A [`Type`] is a small value, and what it refers to is in [`Types`].

use crate::layout::Layout;
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};
use warpsmith_ir::{self as ir, Table, entity};

entity!(pub struct TypeId = "type");
entity!(pub struct StructId = "struct");
entity!(pub struct EnumId = "enum");
entity!(pub struct SignatureId = "signature");

/// In order of generality: mixed arithmetic takes the later of its operands' types. The user's
/// guide has `float16` below `int32`, but ispc does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Basic {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F16,
    F32,
    I64,
    U64,
    F64,
}

impl Basic {
    pub const ALL: [Self; 12] = {
        use Basic::*;
        [Bool, I8, U8, I16, U16, I32, U32, F16, F32, I64, U64, F64]
    };

    pub const fn name(self) -> &'static str {
        [
            "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", "float",
            "int64", "uint64", "double",
        ][self as usize]
    }

    pub const fn ir(self) -> ir::Type {
        match self {
            Self::Bool => ir::Type::BOOL,
            Self::I8 | Self::U8 => ir::Type::I8,
            Self::I16 | Self::U16 => ir::Type::I16,
            Self::I32 | Self::U32 => ir::Type::I32,
            Self::I64 | Self::U64 => ir::Type::I64,
            Self::F16 => ir::Type::F16,
            Self::F32 => ir::Type::F32,
            Self::F64 => ir::Type::F64,
        }
    }

    pub fn integer(bytes: u32, signed: bool) -> Option<Self> {
        let fits = |it: &Self| it.is_integer() && it.bytes() == bytes && it.is_signed() == signed;
        Self::ALL.into_iter().find(fits)
    }

    pub const fn bytes(self) -> u32 {
        self.ir().bytes()
    }

    pub const fn is_integer(self) -> bool {
        self.ir().is_int()
    }

    pub const fn is_float(self) -> bool {
        self.ir().is_float()
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

/// What ISPC calls variability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rate {
    /// Left to the place where the type is used.
    Unbound,
    Uniform,
    Varying,
    /// Stored as a structure of arrays of this length.
    Soa(u16),
    /// A member of such a structure. The next element lies a whole array further on.
    SoaMember(u16),
    /// Whatever a template's argument has, in a pattern.
    Deduced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Void,
    Basic(Basic),
    Enum(EnumId),
    Pointer(TypeId),
    Reference(TypeId),
    /// Of unknown length if that is 0. The elements have the array's rate and constness.
    Array(TypeId, u32),
    Vector(Basic, u32),
    Struct(StructId),
    Function(SignatureId),
    /// A template's parameter, in the patterns that its arguments are deduced from.
    Parameter(u8),
    /// A short vector in such a pattern: its element, and its length or the parameter that is.
    VectorPattern(TypeId, Result<u32, u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub kind: Kind,
    pub rate: Rate,
    pub is_const: bool,
}

impl Type {
    pub const VOID: Self = Self::new(Kind::Void, Rate::Uniform);

    pub const fn new(kind: Kind, rate: Rate) -> Self {
        Self { kind, rate, is_const: false }
    }

    pub const fn basic(basic: Basic, rate: Rate) -> Self {
        Self::new(Kind::Basic(basic), rate)
    }

    pub const fn uniform(basic: Basic) -> Self {
        Self::basic(basic, Rate::Uniform)
    }

    pub fn with_rate(self, rate: Rate) -> Self {
        match self.kind {
            Kind::Void | Kind::Function(_) | Kind::Reference(_) => self,
            _ => Self { rate, ..self },
        }
    }

    /// Gives an unbound type this rate.
    pub fn or_rate(self, rate: Rate) -> Self {
        if self.rate == Rate::Unbound { self.with_rate(rate) } else { self }
    }

    pub fn varying_if(self, is_varying: bool) -> Self {
        if is_varying { self.with_rate(Rate::Varying) } else { self }
    }

    pub fn mutable(self) -> Self {
        Self { is_const: false, ..self }
    }

    pub fn const_if(self, is_const: bool) -> Self {
        Self { is_const: self.is_const || is_const, ..self }
    }

    pub fn is_varying(self) -> bool {
        self.rate == Rate::Varying
    }

    pub fn is_soa(self) -> bool {
        matches!(self.rate, Rate::Soa(_) | Rate::SoaMember(_))
    }

    /// The type of a number, or of each element of a short vector. An enum is a `uint32`.
    pub fn number(self) -> Option<Basic> {
        match self.kind {
            Kind::Basic(basic) | Kind::Vector(basic, _) => Some(basic),
            Kind::Enum(_) => Some(Basic::U32),
            _ => None,
        }
    }

    /// The same shape and rate, with other numbers.
    pub fn with_number(self, basic: Basic) -> Self {
        match self.kind {
            Kind::Vector(_, length) => Self::new(Kind::Vector(basic, length), self.rate),
            _ => Self::basic(basic, self.rate),
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self.kind, Kind::Basic(_) | Kind::Enum(_) | Kind::Pointer(_))
    }

    pub fn is_integer(self) -> bool {
        self.is_scalar() && self.number().is_some_and(Basic::is_integer)
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.kind, Kind::Pointer(_))
    }

    pub fn is_reference(self) -> bool {
        matches!(self.kind, Kind::Reference(_))
    }

    pub fn is_struct(self) -> bool {
        matches!(self.kind, Kind::Struct(_))
    }
}

#[derive(Default)]
pub struct Struct {
    pub name: String,
    /// `None` until it is defined.
    pub members: Option<Vec<(String, Type)>>,
    /// The members' places in that list, by their names.
    pub indexes: FxHashMap<String, usize>,
    pub align: u32,
    /// How many structs deep it is, and how many members it holds at all depths.
    pub depth: usize,
    pub weight: usize,
}

pub struct Enum {
    pub name: String,
    pub values: Vec<(String, u32)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Type,
    pub is_task: bool,
}

/// Where the members of each struct lie, for the rates that have been asked about.
type MemberLayouts = FxHashMap<(StructId, Rate), Arc<[Layout]>>;

#[derive(Default)]
pub struct Types {
    pub gang: u32,
    pub structs: Table<StructId, Struct>,
    pub enums: Table<EnumId, Enum>,
    pub signatures: Table<SignatureId, Signature>,
    pub laid_out: Mutex<MemberLayouts>,
    inner: Table<TypeId, Type>,
    ids: FxHashMap<Type, TypeId>,
    signature_ids: FxHashMap<Signature, SignatureId>,
}

impl Types {
    pub fn new(gang: u32) -> Self {
        Self { gang, ..Self::default() }
    }

    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with(|| self.inner.push(ty))
    }

    pub fn get(&self, id: TypeId) -> Type {
        self.inner[id]
    }

    pub fn pointer(&mut self, to: Type, rate: Rate) -> Type {
        Type::new(Kind::Pointer(self.intern(to)), rate)
    }

    pub fn reference(&mut self, to: Type) -> Type {
        Type::new(Kind::Reference(self.intern(to)), Rate::Uniform)
    }

    pub fn array(&mut self, element: Type, length: u32) -> Type {
        let bare = self.intern(Type::new(element.kind, Rate::Uniform));
        Type { kind: Kind::Array(bare, length), ..element }
    }

    pub fn function(&mut self, signature: Signature) -> Type {
        let known = self.signature_ids.entry(signature);
        let id = *known.or_insert_with_key(|key| self.signatures.push(key.clone()));
        Type::new(Kind::Function(id), Rate::Uniform)
    }

    /// What a pointer or a reference refers to.
    pub fn target(&self, ty: Type) -> Option<Type> {
        match ty.kind {
            Kind::Pointer(to) | Kind::Reference(to) => Some(self.get(to)),
            _ => None,
        }
    }

    pub fn without_reference(&self, ty: Type) -> Type {
        match self.target(ty) {
            Some(referred) if ty.is_reference() => referred,
            _ => ty,
        }
    }

    /// The signature of a function, or of the one that a pointer points to.
    pub fn signature(&self, ty: Type) -> Option<&Signature> {
        match self.target(ty).unwrap_or(ty).kind {
            Kind::Function(id) => Some(&self.signatures[id]),
            _ => None,
        }
    }

    /// The length of the arrays behind a pointer to `soa` data. Such a pointer has two parts: the
    /// address of one structure of arrays, and a position in those.
    pub fn slice_width(&self, ty: Type) -> Option<u32> {
        match self.target(ty)?.rate {
            Rate::Soa(width) | Rate::SoaMember(width) => Some(width.into()),
            _ => None,
        }
    }

    /// How many members or elements a type has.
    pub fn parts(&self, ty: Type) -> u32 {
        match ty.kind {
            Kind::Array(_, length) | Kind::Vector(_, length) => length,
            Kind::Struct(id) => self.structs[id].members.as_ref().map_or(0, Vec::len) as u32,
            _ => 0,
        }
    }

    /// The type of a member or an element.
    pub fn part(&self, ty: Type, index: u32) -> Type {
        match ty.kind {
            Kind::Array(element, _) => Type { kind: self.get(element).kind, ..ty },
            Kind::Vector(basic, _) => Type { kind: Kind::Basic(basic), ..ty },
            Kind::Struct(id) => {
                let members = self.structs[id].members.as_deref().unwrap_or_default();
                let rate =
                    if let Rate::Soa(width) = ty.rate { Rate::SoaMember(width) } else { ty.rate };
                members[index as usize].1.or_rate(rate).const_if(ty.is_const)
            }
            _ => ty,
        }
    }

    /// The type as a program would write it.
    pub fn spell(&self, ty: Type) -> String {
        let rate = match ty.rate {
            Rate::Unbound | Rate::Deduced => String::new(),
            Rate::Uniform => "uniform ".into(),
            Rate::Varying => "varying ".into(),
            Rate::Soa(width) | Rate::SoaMember(width) => format!("soa<{width}> "),
        };
        let qualifiers = format!("{}{rate}", if ty.is_const { "const " } else { "" });
        match ty.kind {
            Kind::Void => "void".into(),
            Kind::Basic(basic) => qualifiers + basic.name(),
            Kind::Enum(id) => qualifiers + &self.enums[id].name,
            Kind::Struct(id) => qualifiers + &self.structs[id].name,
            Kind::Vector(basic, length) => format!("{qualifiers}{}<{length}>", basic.name()),
            Kind::Pointer(to) => {
                format!("{} * {qualifiers}", self.spell(self.get(to))).trim().into()
            }
            Kind::Reference(to) => format!("{} &", self.spell(self.get(to))),
            Kind::Array(_, length) => {
                let element = self.spell(self.part(ty, 0));
                let (name, inner) = element.split_at(element.find('[').unwrap_or(element.len()));
                format!(
                    "{name}[{}]{inner}",
                    if length == 0 { String::new() } else { length.to_string() }
                )
            }
            Kind::Function(id) => {
                let Signature { params, result, .. } = &self.signatures[id];
                format!("{}({})", self.spell(*result), self.spell_all(params))
            }
            Kind::Parameter(_) | Kind::VectorPattern(..) => qualifiers + "T",
        }
    }

    pub fn spell_all(&self, types: &[Type]) -> String {
        types.iter().map(|&ty| self.spell(ty)).collect::<Vec<_>>().join(", ")
    }
}
