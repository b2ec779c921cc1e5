//! The table of types. A record may name a later one, so each is resolved when it is first used.

use super::stream::{Block, text};
use super::{Reader, block};
use crate::limits::MAX_NESTING;
use crate::model::{Shape, TypeId};
use crate::{Result, invalid, over_limit};
use rustc_hash::FxHashMap;
use warpsmith_ir::Type;

const COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const OPAQUE: u64 = 6;
const INTEGER: u64 = 7;
const TYPED_POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const FP128: u64 = 14;
const METADATA: u64 = 16;
const STRUCT: u64 = 18;
const NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;
const BFLOAT: u64 = 23;
const POINTER: u64 = 25;
const TARGET: u64 = 26;

#[derive(Default)]
pub struct TypeTable {
    shapes: Vec<(Shape<u64>, Option<TypeId>)>,
    /// What each parameter of a function's type points to, by that type's number.
    pointees: FxHashMap<u64, Vec<Option<&'static str>>>,
}

impl TypeTable {
    pub fn read(module: &Block) -> Result<Self> {
        let (mut table, mut name) = (Vec::new(), String::new());
        let mut typed_pointers = FxHashMap::default();
        let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        for record in module.records_of(block::TYPES) {
            let shape = match (record.code, &*record.operands) {
                (COUNT, _) => continue,
                (NAME, letters) => {
                    name = text(letters);
                    continue;
                }
                (VOID, _) => Shape::Void,
                (HALF, _) => Shape::Float(Type::F16),
                (BFLOAT, _) => Shape::Float(Type::BF16),
                (FLOAT, _) => Shape::Float(Type::F32),
                (DOUBLE, _) => Shape::Float(Type::F64),
                (METADATA, _) => Shape::Metadata,
                (INTEGER, &[bits]) => Shape::Int(narrow(bits)),
                (TYPED_POINTER, &[_, space]) | (POINTER, &[space]) => Shape::Pointer(narrow(space)),
                (ARRAY, &[count, element]) => Shape::Array(count, element),
                (VECTOR, &[count, element] | &[count, element, 0]) => {
                    Shape::Vector(narrow(count), element)
                }
                (STRUCT | NAMED_STRUCT, [packed, fields @ ..]) => {
                    Shape::Struct { fields: fields.into(), packed: *packed != 0 }
                }
                (FUNCTION, [_variadic, result, params @ ..]) => {
                    Shape::Function { result: *result, params: params.into() }
                }
                (OPAQUE, _) => Shape::Other(std::mem::take(&mut name)),
                (TARGET, _) => Shape::of_target(&std::mem::take(&mut name)),
                (FP128, _) => Shape::Other("fp128".into()),
                (code, _) => Shape::Other(format!("type {code}")),
            };
            if let (TYPED_POINTER, &[pointee, _]) = (record.code, &*record.operands) {
                typed_pointers.insert(table.len() as u64, pointee);
            }
            table.push((shape, None));
        }
        let pointee = |param| Some(table.get(*typed_pointers.get(param)? as usize)?.0.name_in_c());
        let mut pointees = FxHashMap::default();
        for ((shape, _), number) in table.iter().zip(0..).filter(|_| !typed_pointers.is_empty()) {
            if let Shape::Function { params, .. } = shape {
                pointees.insert(number, params.iter().map(pointee).collect());
            }
        }
        Ok(Self { shapes: table, pointees })
    }

    /// The name in C of what a parameter of a function's type points to, if it is a typed pointer.
    pub fn pointee(&self, function: u64, param: usize) -> Option<&'static str> {
        *self.pointees.get(&function)?.get(param)?
    }
}

impl Reader {
    pub(super) fn ty(&mut self, number: u64) -> Result<TypeId> {
        self.type_at_depth(number, 0)
    }

    fn type_at_depth(&mut self, number: u64, depth: usize) -> Result<TypeId> {
        let shape = match self.types.shapes.get_mut(number as usize) {
            None => return Err(invalid("a type that does not exist is used")),
            Some(&mut (_, Some(known))) => return Ok(known),
            _ if depth > MAX_NESTING => {
                return Err(over_limit(format!("types nest over {MAX_NESTING} deep")));
            }
            // A type that holds itself finds this in its place.
            Some((shape, None)) => std::mem::replace(shape, Shape::Other("recursive".into())),
        };
        let shape = shape.resolve(|&part| self.type_at_depth(part, depth + 1))?;
        let id = self.module.types.intern(shape)?;
        self.types.shapes[number as usize].1 = Some(id);
        Ok(id)
    }

    /// The result and the parameters of a function's type.
    pub(super) fn function_type(&mut self, number: u64) -> Result<(TypeId, Vec<TypeId>)> {
        let ty = self.ty(number)?;
        match &self.module.types[ty].shape {
            Shape::Function { result, params } => Ok((*result, params.clone())),
            _ => Err(invalid("a function has the type of something else")),
        }
    }
}
