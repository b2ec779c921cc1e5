//! Constants, as values and as bytes.

use super::calls::function_address;
use super::{Translator, Typed, mistyped};
use crate::limits::MAX_NESTING;
use crate::model::{Constant, Definition, GlobalId, Operand, Shape, Source, TypeId};
use crate::{Result, invalid, over_limit, unsupported};
use smallvec::smallvec;
use warpsmith_ir::{Relocation, Space, Symbol, Type, Value, Values};

impl Translator<'_> {
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(over_limit(format!("constants nest over {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let done = self.spend(1).and_then(|()| work(self));
        self.depth -= 1;
        done
    }

    pub(super) fn constant(&mut self, operand: Operand) -> Result<Typed> {
        let ty = operand.ty;
        let parts = self.nested(|t| match operand.source {
            Source::Local(_) => Err(invalid("a constant holds the result of an instruction")),
            Source::Global(id) => t.address_of(id, ty),
            Source::Constant(id) => t.constant_parts(&t.module.constants[id], ty),
        })?;
        self.spend(parts.len())?;
        let fits = self
            .parts(ty)?
            .iter()
            .map(|part| part.ty)
            .eq(parts.iter().map(|&part| self.b.ty(part)));
        if fits {
            Ok(Typed { ty, parts })
        } else {
            Err(invalid("a constant does not fit its type"))
        }
    }

    fn constant_parts(&mut self, constant: &Constant, ty: TypeId) -> Result<Values> {
        let (layout, lanes) = (self.parts(ty)?, self.lanes(ty));
        Ok(match constant {
            Constant::Undefined => self.undefined(ty)?,
            Constant::Zero | Constant::Data(_) => {
                let bytes = if let Constant::Data(bytes) = constant { &bytes[..] } else { &[] };
                let read = |part: &super::values::Part| {
                    let own = bytes
                        .iter()
                        .skip(part.start as usize / 8)
                        .take(part.bits.div_ceil(8) as usize);
                    let bits = own.rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    let value = self.b.constant(part.ty, bits & u64::MAX >> (64 - part.bits));
                    part.space.map_or(value, |space| self.pointer_from_bits(value, space))
                };
                layout.iter().map(read).collect()
            }
            Constant::Bits(words) => {
                let words =
                    (0..layout.len() / lanes).cycle().map(|at| words.get(at).copied().unwrap_or(0));
                layout
                    .iter()
                    .zip(words)
                    .map(|(part, word)| {
                        self.b.constant(part.ty, word & u64::MAX >> (64 - part.bits))
                    })
                    .collect()
            }
            Constant::Splat(element) => {
                self.constant(*element)?.parts.iter().copied().cycle().take(layout.len()).collect()
            }
            Constant::Members(members) => {
                let held = if self.module.types.lanes(ty).is_some() { lanes } else { usize::MAX };
                let mut parts = Values::new();
                for &member in members.iter().take(held) {
                    parts.extend(self.constant(member)?.parts);
                }
                parts
            }
            Constant::Expression(expression) => {
                let args = expression
                    .args
                    .iter()
                    .map(|&arg| self.constant(arg))
                    .collect::<Result<Vec<_>>>()?;
                self.compute(expression, &args)?
            }
            Constant::Assembly { .. } => return Err(invalid("`asm` can only be called")),
            Constant::Other(what) => return Err(unsupported(format!("{what} is not supported"))),
        })
    }

    fn address_of(&mut self, id: GlobalId, pointer: TypeId) -> Result<Values> {
        let variable = match &self.module.globals[id].definition {
            Definition::Variable(variable) => variable,
            Definition::Alias(target) => return self.constant(*target).map(|target| target.parts),
            Definition::Function(function) => {
                let ty = self.space_of(pointer)?.address_type();
                return Ok(smallvec![self.b.constant(ty, function_address(function))]);
            }
            Definition::Missing => return Err(invalid("a global is used that is not defined")),
        };
        if self.module.types[pointer].shape != Shape::Pointer(variable.space) {
            return Err(mistyped());
        }
        Ok(smallvec![self.variable_address(id, variable)?])
    }

    /// Writes part of a variable's first value.
    pub(super) fn write_constant(
        &mut self,
        holder: Symbol,
        offset: u64,
        value: Operand,
    ) -> Result<()> {
        self.nested(|t| match (t.module.constant(value), &t.module.types[value.ty].shape) {
            (Some(Constant::Zero | Constant::Undefined), _) => Ok(()),
            (Some(Constant::Data(bytes)), _)
                if bytes.len() as u64 <= t.module.types[value.ty].size =>
            {
                t.write_bytes(holder, offset, bytes)
            }
            (Some(Constant::Members(members)), Shape::Array(..) | Shape::Struct { .. }) => members
                .iter()
                .zip(0..)
                .try_for_each(|(&member, index)| match t.module.types.member(value.ty, index)? {
                    (ty, start) if ty == member.ty => {
                        t.write_constant(holder, offset + start, member)
                    }
                    _ => Err(invalid("a constant does not fit its type")),
                }),
            _ => t.write_scalars(holder, offset, value),
        })
    }

    fn write_scalars(&mut self, holder: Symbol, offset: u64, value: Operand) -> Result<()> {
        let value = self.constant(value)?;
        let layout = self.parts(value.ty)?;
        if layout.iter().any(|part| part.start % 8 != 0) {
            return Err(unsupported("a variable that holds a vector of bits is not supported"));
        }
        for (part, &scalar) in layout.iter().zip(&value.parts) {
            let scalar = part.space.map_or(scalar, |space| self.pointer_bits(scalar, space));
            let offset = offset + part.start / 8;
            let bits = match (self.b.bits(scalar), self.symbol_at(scalar)) {
                (Some(bits), _) => bits,
                (_, Some((target, addend)))
                    if part.bits == 64 && self.kernel.symbols[target].space != Space::Shared =>
                {
                    self.kernel.relocations.push(Relocation {
                        holder,
                        offset: offset as u32,
                        target,
                    });
                    self.symbols.linked[holder] = true;
                    addend
                }
                _ if self.is_undefined(scalar) => 0,
                _ => {
                    return Err(unsupported(
                        "this expression is not supported as a variable's first value",
                    ));
                }
            };
            self.write_bytes(
                holder,
                offset,
                &bits.to_le_bytes()[..part.bits.div_ceil(8) as usize],
            )?;
        }
        Ok(())
    }

    /// The value of type `ty` at an address, if that lies in a constant whose bytes are known.
    pub(super) fn read_constant(&mut self, address: Value, skip: u64, ty: Type) -> Option<Value> {
        let (symbol, offset) = self.symbol_at(address)?;
        let data = &self.kernel.symbols[symbol];
        let end = offset.checked_add(skip)?.checked_add(ty.bytes().into())?;
        let is_known = !self.symbols.linked[symbol] && !self.symbols.open_to_host[symbol];
        if data.space != Space::Constant || !is_known || end > data.size?.into() {
            return None;
        }
        let bytes = (end - u64::from(ty.bytes())..end)
            .map(|at| data.init.get(at as usize).copied().unwrap_or(0));
        Some(self.b.constant(ty, bytes.rev().fold(0, |bits, byte| bits << 8 | u64::from(byte))))
    }
}
