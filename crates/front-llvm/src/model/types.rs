//! LLVM's types, and where their parts lie in memory.
//!
//! Both readers drop what a typed pointer points to, since every instruction also names the type
//! that it works on. So no type is recursive, and types of one shape are one type.

use crate::limits::{MAX_ALIGN, MAX_INTEGER_BITS, MAX_NESTING};
use crate::{Result, invalid, over_limit, unsupported};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Index;
use warpsmith_ir::{Table, Type, entity};

entity!(pub struct TypeId = "type");

/// A type, whose parts a reader may not have resolved yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape<T = TypeId> {
    Void,
    Int(u32),
    Float(Type),
    /// Into the address space of this number.
    Pointer(u32),
    Array(u64, T),
    Vector(u32, T),
    Struct {
        fields: Vec<T>,
        packed: bool,
    },
    Function {
        result: T,
        params: Vec<T>,
    },
    Metadata,
    /// One that no value of ours can have, by its name.
    Other(String),
}

impl<T> Shape<T> {
    pub fn resolve(&self, mut part: impl FnMut(&T) -> Result<TypeId>) -> Result<Shape> {
        Ok(match self {
            Self::Void => Shape::Void,
            Self::Int(bits) => Shape::Int(*bits),
            Self::Float(ty) => Shape::Float(*ty),
            Self::Pointer(space) => Shape::Pointer(*space),
            Self::Array(count, element) => Shape::Array(*count, part(element)?),
            Self::Vector(count, element) => Shape::Vector(*count, part(element)?),
            Self::Struct { fields, packed } => Shape::Struct {
                fields: fields.iter().map(part).collect::<Result<_>>()?,
                packed: *packed,
            },
            Self::Function { result, params } => Shape::Function {
                result: part(result)?,
                params: params.iter().map(part).collect::<Result<_>>()?,
            },
            Self::Metadata => Shape::Metadata,
            Self::Other(name) => Shape::Other(name.clone()),
        })
    }

    /// What C calls it, as far as a buffer's elements go. The sign of an integer is not known.
    pub fn name_in_c(&self) -> &'static str {
        match self {
            Self::Int(8) => "uchar",
            Self::Int(16) => "ushort",
            Self::Int(32) => "uint",
            Self::Int(64) => "ulong",
            Self::Float(Type::F16) => "half",
            Self::Float(Type::BF16) => "bfloat",
            Self::Float(Type::F32) => "float",
            Self::Float(_) => "double",
            Self::Vector(..) => "vector",
            _ => "struct",
        }
    }

    /// `target("name")`. Before LLVM 17 these were pointers to opaque structs.
    pub fn of_target(name: &str) -> Self {
        if name == "spirv.Event" { Self::Pointer(0) } else { Self::Other(name.into()) }
    }
}

#[derive(Debug)]
pub struct TypeData {
    pub shape: Shape,
    /// The distance between neighbours in an array. It saturates.
    pub size: u64,
    pub align: u32,
    /// Where each field of a struct starts.
    pub offsets: Vec<u64>,
    /// How many integers, floats and pointers it holds. It saturates.
    pub scalars: u64,
    /// A part that has no size.
    unsized_part: Option<TypeId>,
    depth: usize,
}

#[derive(Debug, Default)]
pub struct Types {
    /// It must be set before any type is made.
    pub layout: DataLayout,
    table: Table<TypeId, TypeData>,
    interned: FxHashMap<Shape, TypeId>,
}

impl Index<TypeId> for Types {
    type Output = TypeData;

    fn index(&self, id: TypeId) -> &TypeData {
        &self.table[id]
    }
}

impl Types {
    pub fn intern(&mut self, shape: Shape) -> Result<TypeId> {
        if let Some(&id) = self.interned.get(&shape) {
            return Ok(id);
        }
        let data = self.lay_out(shape.clone())?;
        if data.depth > MAX_NESTING {
            return Err(over_limit(format!("types nest over {MAX_NESTING} deep")));
        }
        let id = self.table.push(data);
        self.interned.insert(shape, id);
        Ok(id)
    }

    fn lay_out(&self, shape: Shape) -> Result<TypeData> {
        let parts = match &shape {
            Shape::Array(_, element) | Shape::Vector(_, element) => std::slice::from_ref(element),
            Shape::Struct { fields, .. } => fields,
            _ => &[],
        };
        let depth = 1 + parts.iter().map(|&part| self[part].depth).max().unwrap_or(0);
        let mut unsized_part = parts.iter().find_map(|&part| self[part].unsized_part);
        let mut offsets = Vec::new();
        let scalar = |bits: u32, align| (u64::from(bits.div_ceil(8)), align, 1);
        let (size, align, scalars) = match shape {
            Shape::Int(0) | Shape::Vector(0, _) => return Err(invalid("a type has no bits")),
            Shape::Int(bits @ ..=MAX_INTEGER_BITS) => scalar(bits, self.layout.int_align(bits)),
            Shape::Float(ty) => scalar(ty.bits(), ty.bytes()),
            Shape::Pointer(space) => {
                scalar(self.layout.pointer_bits(space), self.layout.pointer_bits(space) / 8)
            }
            Shape::Array(count, element) => {
                let TypeData { size, align, scalars, .. } = self[element];
                (size.saturating_mul(count), align, scalars.saturating_mul(count))
            }
            Shape::Vector(count, element) => {
                let each = self.bits(element).ok_or_else(|| {
                    unsupported(format!("a vector of `{}` is not supported", self.name(element)))
                })?;
                let bits = u64::from(count) * u64::from(each);
                (bits.div_ceil(8), self.layout.vector_align(bits), count.into())
            }
            Shape::Struct { ref fields, packed } => {
                let (mut end, mut align, mut scalars) = (0, 1, 0u64);
                for field in fields.iter().map(|&field| &self[field]) {
                    let own = if packed { 1 } else { field.align };
                    end = round_up(end, own);
                    offsets.push(end);
                    (end, align) = (end.saturating_add(field.size), align.max(own));
                    scalars = scalars.saturating_add(field.scalars);
                }
                (end, align, scalars)
            }
            _ => {
                unsized_part = Some(self.table.next_key());
                (0, 1, 0)
            }
        };
        Ok(TypeData {
            shape,
            size: round_up(size, align),
            align,
            offsets,
            scalars,
            unsized_part,
            depth,
        })
    }

    /// The layout of a type that a value or a variable has.
    pub fn sized(&self, id: TypeId) -> Result<&TypeData> {
        match self[id].unsized_part {
            Some(part) => {
                Err(unsupported(format!("the type `{}` is not supported", self.name(part))))
            }
            None => Ok(&self[id]),
        }
    }

    /// The width of an integer, a float or a pointer.
    pub fn bits(&self, id: TypeId) -> Option<u32> {
        match self[id].shape {
            Shape::Int(bits @ ..=MAX_INTEGER_BITS) => Some(bits),
            Shape::Float(ty) => Some(ty.bits()),
            Shape::Pointer(space) => Some(self.layout.pointer_bits(space)),
            _ => None,
        }
    }

    /// The type of a vector's elements. Any other type is its own element.
    pub fn element(&self, id: TypeId) -> TypeId {
        if let Shape::Vector(_, element) = self[id].shape { element } else { id }
    }

    /// How many elements a vector has.
    pub fn lanes(&self, id: TypeId) -> Option<u32> {
        if let Shape::Vector(count, _) = self[id].shape { Some(count) } else { None }
    }

    /// The type and the offset of a field, or of an element of an array.
    pub fn member(&self, id: TypeId, index: u64) -> Result<(TypeId, u64)> {
        match self[id].shape {
            Shape::Struct { ref fields, .. } if index < fields.len() as u64 => {
                Ok((fields[index as usize], self[id].offsets[index as usize]))
            }
            Shape::Array(count, element) if index < count => {
                Ok((element, self[element].size.saturating_mul(index)))
            }
            _ => Err(invalid(format!("`{}` has no member {index}", self.name(id)))),
        }
    }

    /// Roughly as LLVM writes it.
    pub fn name(&self, id: TypeId) -> String {
        match &self[id].shape {
            Shape::Void => "void".into(),
            Shape::Int(bits) => format!("i{bits}"),
            Shape::Float(Type::F16) => "half".into(),
            Shape::Float(Type::BF16) => "bfloat".into(),
            Shape::Float(Type::F32) => "float".into(),
            Shape::Float(_) => "double".into(),
            Shape::Pointer(0) => "ptr".into(),
            Shape::Pointer(space) => format!("ptr addrspace({space})"),
            Shape::Array(count, element) => format!("[{count} x {}]", self.name(*element)),
            Shape::Vector(count, element) => format!("<{count} x {}>", self.name(*element)),
            Shape::Struct { .. } => "{ ... }".into(),
            Shape::Function { .. } => "function".into(),
            Shape::Metadata => "metadata".into(),
            Shape::Other(name) => name.clone(),
        }
    }
}

fn round_up(size: u64, align: u32) -> u64 {
    size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX)
}

/// What we need of `target datalayout`. Alignments count bytes, and are listed by width.
#[derive(Debug)]
pub struct DataLayout {
    ints: BTreeMap<u64, u32>,
    vectors: BTreeMap<u64, u32>,
    pointers: BTreeMap<u64, u32>,
    pub alloca_space: u32,
}

impl Default for DataLayout {
    fn default() -> Self {
        let ints = [(8, 1), (16, 2), (32, 4), (64, 8)].into();
        Self { ints, vectors: BTreeMap::new(), pointers: BTreeMap::new(), alloca_space: 0 }
    }
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self> {
        let mut layout = Self::default();
        for item in text.split('-') {
            let malformed = || invalid(format!("`{item}` in the data layout is malformed"));
            let Some((letter, rest)) = item.split_at_checked(1) else { continue };
            let mut numbers =
                rest.split(':').map(|it| if it.is_empty() { Some(0) } else { it.parse().ok() });
            let (first, second): (Option<u32>, _) =
                (numbers.next().flatten(), numbers.next().flatten());
            let align =
                second.map(|bits| bits / 8).filter(|&it| it.is_power_of_two() && it <= MAX_ALIGN);
            let (table, value) = match letter {
                "E" => return Err(unsupported("big-endian data is not supported")),
                "i" => (&mut layout.ints, align),
                "v" => (&mut layout.vectors, align),
                "p" if matches!(second, Some(32 | 64)) => (&mut layout.pointers, second),
                "A" => {
                    layout.alloca_space = first.ok_or_else(malformed)?;
                    continue;
                }
                _ => continue,
            };
            table.insert(first.ok_or_else(malformed)?.into(), value.ok_or_else(malformed)?);
        }
        Ok(layout)
    }

    pub fn pointer_bits(&self, space: u32) -> u32 {
        *self.pointers.get(&space.into()).or(self.pointers.get(&0)).unwrap_or(&64)
    }

    fn int_align(&self, bits: u32) -> u32 {
        let nearest = self.ints.range(u64::from(bits)..).next().or(self.ints.last_key_value());
        nearest.map_or(1, |(_, &align)| align)
    }

    fn vector_align(&self, bits: u64) -> u32 {
        let natural = bits.div_ceil(8).next_power_of_two().min(MAX_ALIGN.into()) as u32;
        *self.vectors.get(&bits).unwrap_or(&natural)
    }
}
