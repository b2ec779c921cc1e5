//! Rust's types as the tracer sees them, and their layout in device memory.

use crate::probe::Traits;
use std::any::TypeId;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use warpsmith_ir::Type;

/// A primitive type. `usize` and `isize` have 64 bits on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prim {
    Bool,
    Char,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

impl Prim {
    pub(crate) fn ir(self) -> Type {
        match self {
            Self::Bool => Type::BOOL,
            Self::U8 | Self::I8 => Type::I8,
            Self::U16 | Self::I16 => Type::I16,
            Self::U32 | Self::I32 | Self::Char => Type::I32,
            Self::U64 | Self::I64 => Type::I64,
            Self::F16 => Type::F16,
            Self::BF16 => Type::BF16,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        self.ir().bits()
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub(crate) fn is_int(self) -> bool {
        self.ir().is_int() && self != Self::Char
    }

    pub(crate) fn is_float(self) -> bool {
        self.ir().is_float()
    }

    /// The unsigned integer of the same size, which is also how memory holds a `bool`.
    pub(crate) fn unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.ir().bytes().ilog2() as usize]
    }

    pub(crate) fn signed(self) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64][self.ir().bytes().ilog2() as usize]
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn range(self) -> (i128, i128) {
        let all = i128::from(self.ir().mask());
        if self.is_signed() { (!(all >> 1), all >> 1) } else { (0, all) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Prim(Prim),
    Array(Arc<Ty>, u64),
    Slice(Arc<Ty>),
    /// A reference or a raw pointer: an address, and a length if it leads to a slice.
    Ref(Arc<Ty>),
    Record(Arc<Record>),
    /// The payload of a variant that is known to be absent. It coerces to every type.
    Never,
    /// Something that exists only while the kernel is traced, by the name that errors give it.
    Opaque(&'static str),
}

/// A tuple, a struct or an enum. An enum holds its tag, then the fields of all of its variants.
#[derive(Clone, Debug)]
pub struct Record {
    /// Empty for a tuple.
    pub(crate) name: &'static str,
    pub(crate) origin: Origin,
    /// Which of the user's types it is.
    pub(crate) identity: Option<TypeId>,
    /// The type of each variant's constructor, or of a tuple struct's.
    pub(crate) constructors: Vec<TypeId>,
    pub(crate) traits: Traits,
    pub(crate) fields: Vec<Field>,
    pub(crate) variants: Vec<Variant>,
    size: u64,
    align: u32,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        match (self.identity, other.identity) {
            (None, None) => self.name == other.name && self.fields == other.fields,
            (mine, theirs) => mine == theirs,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Std,
    User,
    /// A user's struct of numbers, laid out as on the host so that buffers can hold it.
    UserMirrored,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    /// Empty if the field goes by its position.
    pub name: &'static str,
    pub ty: Ty,
    pub offset: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub tag: i128,
    pub fields: Range<usize>,
}

pub type Fields = Vec<(&'static str, Ty)>;

/// An array of more scalars than this stays in memory when it is moved.
const MAX_SCALARS_IN_REGISTERS: u64 = 32;

impl Record {
    fn new(name: &'static str, origin: Origin, members: Fields, variants: Vec<Variant>) -> Self {
        let (mut size, mut align) = (0u64, 1);
        let fields = members.into_iter().map(|(name, ty)| {
            let offset = size.next_multiple_of(ty.align().into());
            (size, align) = (offset + ty.size(), align.max(ty.align()));
            Field { name, ty, offset }
        });
        let fields = fields.collect();
        let size = size.next_multiple_of(align.into());
        let (identity, constructors, traits) = (None, Vec::new(), Traits::STANDARD);
        Self { name, origin, identity, constructors, traits, fields, variants, size, align }
    }

    /// A record of the standard library's with other types in its fields.
    fn with_types(&self, types: Vec<Ty>) -> Ty {
        let members = self.fields.iter().map(|field| field.name).zip(types).collect();
        Self::new(self.name, self.origin, members, self.variants.clone()).into()
    }

    /// Finds a field by its name or its number, among those in `range`.
    pub(crate) fn position(&self, range: Range<usize>, name: &str) -> Option<usize> {
        let named = range.clone().find(|&index| self.fields[index].name == name);
        named.or_else(|| range.clone().nth(name.parse().ok()?))
    }
}

impl From<Record> for Ty {
    fn from(record: Record) -> Self {
        Self::Record(Arc::new(record))
    }
}

impl Ty {
    pub(crate) fn tuple(types: impl IntoIterator<Item = Self>) -> Self {
        Self::std_struct("", types.into_iter().map(|ty| ("", ty)).collect())
    }

    pub(crate) fn std_struct(name: &'static str, fields: Fields) -> Self {
        Record::new(name, Origin::Std, fields, Vec::new()).into()
    }

    pub(crate) fn option(payload: Self) -> Self {
        let variants = vec![(0, vec![]), (1, vec![("", payload)])];
        Self::enumeration("Option", Origin::Std, variants)
    }

    /// Like an `Option`, it has a true tag when all is well, and that payload comes first.
    pub(crate) fn result(payload: Self, error: Self) -> Self {
        let variants = vec![(1, vec![("", payload)]), (0, vec![("", error)])];
        Self::enumeration("Result", Origin::Std, variants)
    }

    pub(crate) fn enumeration(
        name: &'static str,
        origin: Origin,
        variants: Vec<(i128, Fields)>,
    ) -> Self {
        let holds = |prim: &Prim| {
            let (least, greatest) = prim.range();
            variants.iter().all(|&(tag, _)| (least..=greatest).contains(&tag))
        };
        let Some(tag) = [Prim::Bool, Prim::I32, Prim::I64, Prim::U64].into_iter().find(holds)
        else {
            return Self::Opaque("an enum whose discriminants need over 64 bits");
        };
        let mut members = vec![("", Self::Prim(tag))];
        let variants = variants.into_iter().map(|(tag, fields)| {
            let start = members.len();
            members.extend(fields);
            Variant { tag, fields: start..members.len() }
        });
        let variants = variants.collect();
        Record::new(name, origin, members, variants).into()
    }

    /// What the derive makes of a struct: its fields with their offsets on the host.
    pub fn of_struct<T>(name: &'static str, fields: fn() -> Fields, offsets: &[usize]) -> Self {
        Self::of_user::<T>(|| {
            let mut record = Record::new(name, Origin::User, fields(), Vec::new());
            if record.fields.iter().all(|field| field.ty.mirrors_host()) {
                record.origin = Origin::UserMirrored;
                (record.size, record.align) = (size_of::<T>() as u64, align_of::<T>() as u32);
                for (field, &offset) in record.fields.iter_mut().zip(offsets) {
                    field.offset = offset as u64;
                }
            }
            record.into()
        })
    }

    /// What the derive makes of an enum: each variant with its discriminant and its fields.
    pub fn of_enum<T>(name: &'static str, variants: fn() -> Vec<(i128, Fields)>) -> Self {
        Self::of_user::<T>(|| Self::enumeration(name, Origin::User, variants()))
    }

    /// The same type, with what the derive has learnt of its traits.
    pub fn with_traits(mut self, traits: Traits) -> Self {
        if let Self::Record(record) = &mut self {
            Arc::make_mut(record).traits = traits;
        }
        self
    }

    /// The same type, with the types of the functions that make it.
    pub fn with_constructors(mut self, constructors: &[TypeId]) -> Self {
        if let Self::Record(record) = &mut self {
            Arc::make_mut(record).constructors = constructors.to_vec();
        }
        self
    }

    fn of_user<T>(describe: impl FnOnce() -> Self) -> Self {
        thread_local!(static OPEN: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) });
        const { assert!(!std::mem::needs_drop::<T>(), "kernels do not run `Drop`") };
        let identity = typeid::of::<T>();
        if OPEN.with_borrow(|open| open.contains(&identity)) {
            return Self::Opaque("a type that refers to itself");
        }
        OPEN.with_borrow_mut(|open| open.push(identity));
        let mut ty = describe();
        OPEN.with_borrow_mut(Vec::pop);
        if let Self::Record(record) = &mut ty {
            Arc::make_mut(record).identity = Some(identity);
        }
        ty
    }

    /// Which of the user's types it is, if any.
    pub(crate) fn identity(&self) -> Option<TypeId> {
        self.record()?.identity
    }

    /// The type behind any references.
    pub(crate) fn peeled(&self) -> &Self {
        if let Self::Ref(target) = self { target.peeled() } else { self }
    }

    fn mirrors_host(&self) -> bool {
        match self {
            Self::Prim(_) => true,
            Self::Array(element, _) => element.mirrors_host(),
            Self::Record(record) => record.origin == Origin::UserMirrored,
            _ => false,
        }
    }

    pub(crate) fn record(&self) -> Option<&Record> {
        match self {
            Self::Record(record) => Some(record),
            _ => None,
        }
    }

    /// The name of a record of the standard library.
    pub(crate) fn std_name(&self) -> Option<&'static str> {
        self.record().filter(|record| record.origin == Origin::Std).map(|record| record.name)
    }

    /// The elements of an array or a slice.
    pub(crate) fn element(&self) -> Option<&Self> {
        match self {
            Self::Array(element, _) | Self::Slice(element) => Some(element),
            _ => None,
        }
    }

    /// How many fields or elements there are.
    pub(crate) fn part_count(&self) -> usize {
        match self {
            Self::Array(_, count) => *count as usize,
            Self::Record(record) => record.fields.len(),
            _ => 0,
        }
    }

    /// The type and the offset of a field or an element.
    pub(crate) fn part(&self, index: usize) -> (&Self, u64) {
        match self {
            Self::Record(record) => (&record.fields[index].ty, record.fields[index].offset),
            _ => self.element().map_or((self, 0), |ty| (ty, ty.size() * index as u64)),
        }
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Self, u64)> {
        (0..self.part_count()).map(|index| self.part(index))
    }

    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Prim(prim) => prim.ir().bytes().into(),
            Self::Array(element, count) => element.size().saturating_mul(*count),
            Self::Ref(_) => 8 * self.scalar_count(),
            Self::Record(record) => record.size,
            Self::Slice(_) | Self::Never | Self::Opaque(_) => 0,
        }
    }

    pub(crate) fn align(&self) -> u32 {
        match self {
            Self::Prim(prim) => prim.ir().bytes(),
            Self::Array(element, _) | Self::Slice(element) => element.align(),
            Self::Ref(_) => 8,
            Self::Record(record) => record.align,
            Self::Never | Self::Opaque(_) => 1,
        }
    }

    pub(crate) fn scalar_count(&self) -> u64 {
        match self {
            Self::Prim(_) => 1,
            Self::Array(element, count) => element.scalar_count().saturating_mul(*count),
            Self::Ref(target) => 1 + u64::from(matches!(**target, Self::Slice(_))),
            _ => self.parts().map(|(ty, _)| ty.scalar_count()).sum(),
        }
    }

    /// The scalars that a value is made of, each with its offset.
    pub(crate) fn scalars(&self) -> Vec<(Prim, u64)> {
        fn collect(ty: &Ty, base: u64, out: &mut Vec<(Prim, u64)>) {
            match ty {
                Ty::Prim(prim) => out.push((*prim, base)),
                Ty::Ref(_) => out.extend((0..ty.scalar_count()).map(|i| (Prim::U64, base + 8 * i))),
                _ => ty.parts().for_each(|(part, offset)| collect(part, base + offset, out)),
            }
        }
        let mut out = Vec::new();
        collect(self, 0, &mut out);
        out
    }

    /// Whether this type, or one that it holds by value, passes the test.
    pub(crate) fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element, _) | Self::Slice(element) => element.holds(test),
                _ => self.parts().any(|(ty, _)| ty.holds(test)),
            }
    }

    pub(crate) fn is_large_array(&self) -> bool {
        matches!(self, Self::Array(_, count) if self.scalar_count().max(*count) > MAX_SCALARS_IN_REGISTERS)
    }

    pub(crate) fn holds_large_array(&self) -> bool {
        self.holds(&Self::is_large_array)
    }

    /// How many references deep it is.
    pub(crate) fn references(&self) -> usize {
        if let Self::Ref(target) = self { 1 + target.references() } else { 0 }
    }

    pub(crate) fn holds_reference(&self) -> bool {
        self.holds(&|ty| matches!(ty, Self::Ref(_) | Self::Opaque(_)))
    }

    /// The name of a part that has no form on the device, if there is one.
    pub(crate) fn opaque_part(&self) -> Option<&'static str> {
        match self {
            Self::Opaque(name) => Some(name),
            Self::Array(inner, _) | Self::Slice(inner) | Self::Ref(inner) => inner.opaque_part(),
            _ => self.parts().find_map(|(ty, _)| ty.opaque_part()),
        }
    }

    /// The type to which rustc coerced two values that meet, as the arms of an `if` do.
    pub(crate) fn join(&self, other: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::Never, ty) | (ty, Self::Never) => ty.clone(),
            (Self::Ref(a), Self::Ref(b)) => Self::Ref(a.join(b).into()),
            (Self::Ref(inner), ty) | (ty, Self::Ref(inner)) => inner.join(ty),
            (Self::Array(a, n), Self::Array(b, m)) if n == m => Self::Array(a.join(b).into(), *n),
            (Self::Array(a, _) | Self::Slice(a), Self::Array(b, _) | Self::Slice(b)) => {
                Self::Slice(a.join(b).into())
            }
            (Self::Record(record), _) if record.identity.is_none() => record
                .with_types(self.parts().zip(other.parts()).map(|(a, b)| a.0.join(b.0)).collect()),
            _ => self.clone(),
        }
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Prim(prim) => f.write_str(&format!("{prim:?}").to_lowercase()),
            Self::Array(element, count) => write!(f, "[{element}; {count}]"),
            Self::Slice(element) => write!(f, "[{element}]"),
            Self::Ref(target) => write!(f, "&{target}"),
            Self::Record(record) if record.name.is_empty() => {
                let parts: Vec<_> = self.parts().map(|(ty, _)| ty.to_string()).collect();
                write!(f, "({})", parts.join(", "))
            }
            Self::Record(record) => f.write_str(record.name),
            Self::Never => f.write_str("_"),
            Self::Opaque(name) => f.write_str(name),
        }
    }
}
