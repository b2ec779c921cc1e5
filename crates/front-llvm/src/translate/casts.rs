//! Conversions, and the two forms of a pointer.

use super::{Translator, Typed, integers, mistyped, repack};
use crate::entry::CLUSTER_SPACE;
use crate::model::{Cast, Shape, TypeId};
use crate::{Dialect, Result, unsupported};
use smallvec::smallvec;
use warpsmith_ir::{Alu, ClusterOp, Op, Space, Type, Value, Values};
use warpsmith_lower::import::Rounding;
use warpsmith_lower::import::rounded_float;

/// Offset 0 is a real place in shared and private memory, yet null must be zero as an integer and in
/// memory. So there a pointer is its offset plus this, which keeps any alignment.
const NULL_DISTANCE: u64 = crate::limits::MAX_ALIGN as u64;
/// How deep into a sum to look for constants.
const MAX_TERMS: u32 = 3;

impl Translator<'_> {
    pub fn space_of(&self, pointer: TypeId) -> Result<Space> {
        let Shape::Pointer(number) = self.module.types[pointer].shape else {
            return Err(mistyped());
        };
        self.space(number)
    }

    /// CUDA's shared addresses go to PTX as they are, and its null pointers are generic.
    fn null_distance(&self, space: Space) -> u64 {
        if space.address_type() == Type::I32 && self.dialect != Dialect::Nvvm {
            NULL_DISTANCE
        } else {
            0
        }
    }

    /// A pointer as a 64-bit integer.
    pub fn pointer_bits(&mut self, address: Value, space: Space) -> Value {
        let distance = self.null_distance(space);
        let moved = self.b.alu_with(Alu::Add, address, distance);
        self.b.resize(moved, Type::I64, false)
    }

    pub fn pointer_from_bits(&mut self, bits: Value, space: Space) -> Value {
        let (moved, distance) =
            (self.b.resize(bits, space.address_type(), false), self.null_distance(space));
        self.b.alu_with(Alu::Add, moved, distance.wrapping_neg())
    }

    pub(super) fn cast(&mut self, cast: Cast, value: &Typed, to: TypeId) -> Result<Values> {
        let types = &self.module.types;
        types.sized(to)?;
        let ((element, elements), target) = (self.elements(value)?, types.element(to));
        if cast == Cast::Bits {
            return self.reinterpret(value, to);
        }
        let mut parts = Values::new();
        for x in elements {
            parts.extend(self.convert(cast, x, &types[element].shape, &types[target].shape)?);
        }
        Ok(parts)
    }

    fn reinterpret(&mut self, value: &Typed, to: TypeId) -> Result<Values> {
        if value.ty == to {
            return Ok(value.parts.clone());
        }
        let types = &self.module.types;
        let [width, target] = [value.ty, to].map(|ty| {
            let lanes = u64::from(types.lanes(ty).unwrap_or(1));
            types.bits(types.element(ty)).map(|bits| lanes * u64::from(bits))
        });
        // Of a matrix we hold only the first bits, and the others are undefined.
        let (from, to) = (self.parts(value.ty)?, self.parts(to)?);
        if width != target || from.iter().chain(&*to).any(|part| part.space.is_some()) {
            return Err(mistyped());
        }
        let bits: Vec<_> =
            value.parts.iter().zip(&*from).map(|(&value, part)| (value, part.bits)).collect();
        Ok(repack(&mut self.b, &bits, to.iter().map(|part| (part.ty, part.bits))))
    }

    fn convert(&mut self, cast: Cast, x: &[Value], from: &Shape, to: &Shape) -> Result<Values> {
        use Cast::*;
        let signed = matches!(cast, SignExtend | FloatToSigned | SignedToFloat);
        Ok(match (cast, from, to) {
            (Truncate | ZeroExtend | SignExtend, &Shape::Int(from), &Shape::Int(to)) => {
                self.resize(x, from, to, signed)
            }
            (Narrow | Widen, Shape::Float(_), &Shape::Float(to)) => {
                smallvec![rounded_float(&mut self.b, Rounding::Nearest, x[0], to)]
            }
            (FloatToSigned | FloatToUnsigned, Shape::Float(_), &Shape::Int(bits)) => {
                integers::from_float(&mut self.b, x[0], bits, signed)
            }
            (SignedToFloat | UnsignedToFloat, &Shape::Int(bits), &Shape::Float(to)) => {
                smallvec![integers::to_float(&mut self.b, x, bits, signed, to)]
            }
            // As a number, a pointer to the cluster's memory is a cluster address.
            (PointerToInt | PointerToAddress, Shape::Pointer(CLUSTER_SPACE), &Shape::Int(bits)) => {
                let address = self.b.value(Op::Cluster(ClusterOp::FromGeneric), x, Type::I32);
                self.resize(&[address], 32, bits, false)
            }
            (IntToPointer, &Shape::Int(bits), Shape::Pointer(CLUSTER_SPACE)) => {
                let address = self.resize(x, bits, 32, false);
                smallvec![self.b.value(Op::Cluster(ClusterOp::ToGeneric), &address, Type::I64)]
            }
            (PointerToInt | PointerToAddress, &Shape::Pointer(number), &Shape::Int(bits)) => {
                let whole = self.pointer_bits(x[0], self.space(number)?);
                self.resize(&[whole], 64, bits, false)
            }
            (IntToPointer, &Shape::Int(bits), &Shape::Pointer(number)) => {
                let whole = self.resize(x, bits, 64, false)[0];
                smallvec![self.pointer_from_bits(whole, self.space(number)?)]
            }
            (Space, &Shape::Pointer(from), &Shape::Pointer(to)) => {
                smallvec![self.cast_space(x[0], from, to)?]
            }
            _ => return Err(mistyped()),
        })
    }

    pub(super) fn resize(&mut self, x: &[Value], from: u32, to: u32, signed: bool) -> Values {
        if (from, to, signed) == (32, 64, true) {
            return smallvec![self.widen_index(x[0], MAX_TERMS)];
        }
        integers::resize(&mut self.b, x, from, to, signed)
    }

    /// A constant that is added with no overflow is added after widening, where an access can absorb it.
    fn widen_index(&mut self, index: Value, most_terms: u32) -> Value {
        match self.b.as_alu(index) {
            Some((alu @ (Alu::Add | Alu::Sub), &[x, y]))
                if most_terms > 0
                    && self.notes.of[index].never_wraps
                    && (self.will_be_constant(y)
                        || alu == Alu::Add && self.will_be_constant(x)) =>
            {
                let terms = [x, y].map(|term| self.widen_index(term, most_terms - 1));
                self.b.alu(alu, &terms)
            }
            _ => self.b.resize(index, Type::I64, true),
        }
    }

    fn cast_space(&mut self, address: Value, from_number: u32, to_number: u32) -> Result<Value> {
        let (from, to) = (self.space(from_number)?, self.space(to_number)?);
        let cast = self.move_to_space(address, from, to)?;
        if self.null_distance(from) == self.null_distance(to) {
            return Ok(cast);
        }
        // A test for null hides where the pointer leads, so it is left out where it cannot matter.
        let is_object =
            self.symbol_at(address).is_some() || self.notes.of[address].pointee.is_some();
        if is_object
            || self.b.bits(address).is_none() && !self.survey.nullable.contains(&from_number)
        {
            return Ok(cast);
        }
        let zero = self.b.i64(0);
        let [old_null, new_null] = [from, to].map(|space| self.pointer_from_bits(zero, space));
        let is_null = self.b.alu(Alu::Eq, &[address, old_null]);
        Ok(self.b.select(is_null, new_null, cast))
    }

    pub fn move_to_space(&mut self, address: Value, from: Space, to: Space) -> Result<Value> {
        let moved = match (from, to) {
            _ if from == to => return Ok(address),
            (Space::Global | Space::Constant, Space::Global | Space::Constant) => {
                return Ok(address);
            }
            (_, Space::Generic) => self.b.to_generic(from, address),
            (Space::Generic, _) => self.b.value(Op::FromGeneric(to), &[address], to.address_type()),
            _ => {
                return Err(unsupported(
                    format!("a cast from {from:?} to {to:?} memory is not supported")
                        .to_lowercase(),
                ));
            }
        };
        self.notes.of[moved].pointee = self.notes.of[address].pointee;
        Ok(moved)
    }
}
