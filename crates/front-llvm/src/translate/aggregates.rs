//! Members of vectors, arrays and structs, as values and by their addresses.

use super::{Translator, Typed, mistyped};
use crate::model::{Shape, TypeId};
use crate::{Result, unsupported};
use std::ops::Range;
use warpsmith_ir::{Alu, Value, Values};

impl Translator<'_> {
    /// The type of a member, and which of the whole's parts it has.
    pub(super) fn member_parts(
        &mut self,
        mut ty: TypeId,
        path: &[u64],
    ) -> Result<(TypeId, Range<usize>)> {
        let mut start = 0;
        for &index in path {
            let (member, offset) = self.module.types.member(ty, index)?;
            start += self.parts(ty)?.partition_point(|part| part.start / 8 < offset);
            ty = member;
        }
        Ok((ty, start..start + self.parts(ty)?.len()))
    }

    pub(super) fn insert_value(
        &mut self,
        whole: &Typed,
        path: &[u64],
        member: &Typed,
    ) -> Result<Values> {
        let (ty, range) = self.member_parts(whole.ty, path)?;
        if ty != member.ty {
            return Err(mistyped());
        }
        let mut parts = whole.parts.clone();
        parts[range].copy_from_slice(&member.parts);
        Ok(parts)
    }

    /// For each element of a vector, whether `index` chooses it.
    fn choices(&mut self, vector: &Typed, index: &Typed) -> Result<Values> {
        let Shape::Int(bits) = self.module.types[index.ty].shape else { return Err(mistyped()) };
        let index = self.resize(&index.parts, bits, 32, false)[0];
        Ok((0..self.lanes(vector.ty) as u64)
            .map(|lane| self.b.alu_with(Alu::Eq, index, lane))
            .collect())
    }

    pub fn extract_element(&mut self, vector: &Typed, index: &Typed) -> Result<Values> {
        let (choices, (_, mut elements)) = (self.choices(vector, index)?, self.elements(vector)?);
        let is_matrix =
            self.module.types.lanes(vector.ty).is_some_and(|lanes| lanes as usize != choices.len());
        if is_matrix && choices.iter().all(|&chosen| self.b.bits(chosen) == Some(0)) {
            return Err(unsupported("a lane has only elements 0 and 1 of a simdgroup matrix"));
        }
        let mut found = Values::from_slice(elements.next().ok_or_else(mistyped)?);
        for (element, &chosen) in elements.zip(&choices[1..]) {
            found
                .iter_mut()
                .zip(element)
                .for_each(|(found, &part)| *found = self.b.select(chosen, part, *found));
        }
        Ok(found)
    }

    pub(super) fn insert_element(
        &mut self,
        vector: &Typed,
        element: &Typed,
        index: &Typed,
    ) -> Result<Values> {
        let (choices, (ty, elements)) = (self.choices(vector, index)?, self.elements(vector)?);
        if ty != element.ty {
            return Err(mistyped());
        }
        let pairs = elements.zip(choices).flat_map(|(old, chosen)| {
            old.iter().zip(&element.parts).map(move |pair| (chosen, pair))
        });
        Ok(pairs.map(|(chosen, (&old, &new))| self.b.select(chosen, new, old)).collect())
    }

    pub(super) fn shuffle_vector(
        &mut self,
        x: &Typed,
        y: &Typed,
        mask: &Typed,
        ty: TypeId,
    ) -> Result<Values> {
        let length = u64::from(self.module.types.lanes(x.ty).ok_or_else(mistyped)?);
        let ((element, xs), (_, ys)) = (self.elements(x)?, self.elements(y)?);
        let (sources, undefined) = ([xs, ys].map(Vec::from_iter), self.undefined(element)?);
        let mut parts = Values::new();
        for &choice in mask.parts.iter().take(self.lanes(ty)) {
            let chosen = self
                .b
                .bits(choice)
                .and_then(|at| sources.get((at / length) as usize)?.get((at % length) as usize));
            parts.extend_from_slice(chosen.map_or(&*undefined, |parts| parts));
        }
        Ok(parts)
    }

    pub(super) fn element_pointer(
        &mut self,
        element: TypeId,
        base: &Typed,
        indexes: &[Typed],
        ty: TypeId,
    ) -> Result<Values> {
        self.space_of(self.module.types.element(ty))?;
        self.module.types.sized(element)?;
        let lanes = self.parts(ty)?.len();
        let lane_of = |t: &Self, value: &Typed, lane: usize| -> Result<Typed> {
            let (ty, mut elements) = t.elements(value)?;
            let lane = if elements.len() == 1 { 0 } else { lane };
            Ok(Typed { ty, parts: elements.nth(lane).ok_or_else(mistyped)?.into() })
        };
        let address = |lane| {
            let base = lane_of(self, base, lane)?.parts[0];
            let indexes = indexes
                .iter()
                .map(|index| lane_of(self, index, lane))
                .collect::<Result<Vec<_>>>()?;
            self.step_into(element, base, &indexes)
        };
        (0..lanes).map(address).collect()
    }

    fn step_into(&mut self, mut ty: TypeId, base: Value, indexes: &[Typed]) -> Result<Value> {
        let (types, word) = (&self.module.types, self.b.ty(base));
        let (mut address, mut offset) = (base, 0u64);
        for (depth, index) in indexes.iter().enumerate() {
            let Shape::Int(bits) = types[index.ty].shape else { return Err(mistyped()) };
            match types[ty].shape {
                _ if depth == 0 => {}
                Shape::Array(_, element) | Shape::Vector(_, element) => ty = element,
                _ => {
                    let (field, start) =
                        types.member(ty, self.b.bits(index.parts[0]).ok_or_else(mistyped)?)?;
                    (ty, offset) = (field, offset.wrapping_add(start));
                    continue;
                }
            }
            let count = self.resize(&index.parts, bits, word.bits(), true)[0];
            let distance = self.b.alu_with(Alu::Mul, count, types[ty].size);
            match self.b.bits(distance) {
                Some(known) => offset = offset.wrapping_add(known),
                None => address = self.b.alu(Alu::Add, &[address, distance]),
            }
        }
        let address = self.b.alu_with(Alu::Add, address, offset);
        if address != base && self.notes.of[base].pointee.is_some() {
            self.notes.of[address].pointee = Some(ty);
        }
        self.spend(indexes.len()).map(|()| address)
    }
}
