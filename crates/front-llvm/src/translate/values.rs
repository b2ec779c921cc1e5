//! LLVM's values as lists of scalars, and how those travel between blocks.

use super::Translator;
use super::integers::limbs;
use crate::limits::MAX_SCALARS;
use crate::model::{Shape, TypeId};
use crate::{Result, over_limit, unsupported};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use warpsmith_ir::{Alu, Builder, Def, Local, SideTable, Space, Type, Value, Values};
use warpsmith_lower::structurize::Node;

/// The length of the vector that stands for an 8×8 matrix in AIR.
const MATRIX_ELEMENTS: u32 = 64;

#[derive(Clone, Debug)]
pub struct Typed {
    pub ty: TypeId,
    /// One for each [`Part`] of the type.
    pub parts: Values,
}

/// One scalar of a type. An integer of an odd width is held in the next wider, with zeros above.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub ty: Type,
    /// Where it lies in memory, in bits.
    pub start: u64,
    pub bits: u32,
    /// What it points into, if it is a pointer.
    pub space: Option<Space>,
}

/// A value, and the one node in which its parts are visible.
#[derive(Clone)]
pub struct Held {
    pub value: Typed,
    pub node: Node,
}

/// What is known of one of the IR's values.
#[derive(Clone, Copy, Default)]
pub struct Note {
    /// It stands before the flow graph, so every node sees it.
    pub is_everywhere: bool,
    /// It is a product that may be fused.
    pub may_fuse: bool,
    /// It is a sum that does not overflow.
    pub never_wraps: bool,
    /// It will be a constant once short loops are unrolled.
    pub is_counted: bool,
    /// It is the address of a private variable, or of a member of one, of this type.
    pub pointee: Option<TypeId>,
    /// It is a copy of this value of another node.
    original: Option<Value>,
    /// The local that takes it to other nodes.
    carrier: Option<Local>,
}

#[derive(Default)]
pub struct Notes {
    pub of: SideTable<Value, Note>,
    fetched: FxHashMap<(Node, Value), Value>,
}

impl Translator<'_> {
    pub fn space(&self, number: u32) -> Result<Space> {
        let space = self.dialect.space(number)?;
        if space == Space::Generic && self.module.types.layout.pointer_bits(number) != 64 {
            return Err(unsupported(format!("address space {number} needs 64-bit pointers")));
        }
        Ok(if self.constructing && space == Space::Constant { Space::Global } else { space })
    }

    /// How many elements of a value we hold. Of a matrix, each lane has only the first two.
    pub fn lanes(&self, ty: TypeId) -> usize {
        let types = &self.module.types;
        let holds_floats = matches!(types[types.element(ty)].shape, Shape::Float(_));
        match types.lanes(ty) {
            Some(MATRIX_ELEMENTS) if self.survey.has_matrices && holds_floats => 2,
            lanes => lanes.unwrap_or(1) as usize,
        }
    }

    pub fn parts(&mut self, ty: TypeId) -> Result<Rc<[Part]>> {
        if let Some(known) = self.parts.get(&ty) {
            return Ok(known.clone());
        }
        let types = &self.module.types;
        if types[ty].shape != Shape::Void && types.sized(ty)?.scalars > MAX_SCALARS {
            return Err(over_limit(format!("a value holds over {MAX_SCALARS} numbers")));
        }
        let members: Vec<(TypeId, u64)> = match types[ty].shape {
            _ if types[ty].scalars == 0 => Vec::new(),
            Shape::Array(count, element) => {
                (0..count).map(|at| (element, 8 * at * types[element].size)).collect()
            }
            Shape::Vector(_, element) => {
                let bits = u64::from(types.bits(element).unwrap_or(0));
                (0..self.lanes(ty) as u64).map(|at| (element, at * bits)).collect()
            }
            Shape::Struct { ref fields, .. } => fields
                .iter()
                .zip(&types[ty].offsets)
                .map(|(&field, offset)| (field, 8 * offset))
                .collect(),
            _ => Vec::new(),
        };
        let mut parts = self.scalar_parts(ty)?;
        for &(member, start) in &members {
            parts.extend(
                self.parts(member)?.iter().map(|part| Part { start: start + part.start, ..*part }),
            );
        }
        self.spend(parts.len() + members.len())?;
        Ok(self.parts.entry(ty).or_insert(parts.into()).clone())
    }

    fn scalar_parts(&self, ty: TypeId) -> Result<Vec<Part>> {
        let bits = self.module.types.bits(ty).unwrap_or(0);
        Ok(match self.module.types[ty].shape {
            Shape::Float(ty) => vec![Part { ty, start: 0, bits, space: None }],
            Shape::Pointer(number) => {
                let space = self.space(number)?;
                if bits < space.address_type().bits() {
                    return Err(crate::unsupported(format!(
                        "32-bit pointers to address space {number} are not supported"
                    )));
                }
                vec![Part { ty: space.address_type(), start: 0, bits, space: Some(space) }]
            }
            Shape::Int(_) => {
                let starts = (0..).step_by(64);
                limbs(bits)
                    .zip(starts)
                    .map(|((ty, bits), start)| Part { ty, start, bits, space: None })
                    .collect()
            }
            _ => Vec::new(),
        })
    }

    pub fn undefined(&mut self, ty: TypeId) -> Result<Values> {
        Ok(self.parts(ty)?.iter().map(|part| self.b.undef(part.ty)).collect())
    }

    pub(super) fn will_be_constant(&self, value: Value) -> bool {
        self.notes.of[value].is_counted || self.b.bits(value).is_some()
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.b.def(value) == Def::Undef
    }

    /// Emits code that every node can see the results of.
    pub fn in_prologue(
        &mut self,
        emit: impl FnOnce(&mut Self) -> Result<Values>,
    ) -> Result<Values> {
        let body = self.b.body;
        let outer = self.b.switch_to(body);
        let values = emit(self)?;
        self.b.switch_to(outer);
        values.iter().for_each(|&value| self.notes.of[value].is_everywhere = true);
        Ok(values)
    }

    pub(super) fn hold(&self, value: Typed) -> Held {
        Held { value, node: self.node }
    }

    /// Brings a value into the present node.
    pub(super) fn fetch(&mut self, held: &Held) -> Typed {
        let mut value = held.value.clone();
        if held.node != self.node {
            value.parts.iter_mut().for_each(|part| *part = self.carry(*part, held.node));
        }
        value
    }

    fn carry(&mut self, value: Value, from: Node) -> Value {
        let note = self.notes.of[value];
        if note.is_everywhere || matches!(self.b.def(value), Def::Const(_) | Def::Undef) {
            return value;
        }
        if let Some(&copy) = self.notes.fetched.get(&(self.node, value)) {
            return copy;
        }
        let carrier = note.carrier.unwrap_or_else(|| {
            let ty = self.b.ty(value);
            let local = self.b.local(ty);
            self.graph.within(&mut self.b, from, |b| b.set(local, value));
            local
        });
        self.notes.of[value].carrier = Some(carrier);
        let copy = self.b.get(carrier);
        self.notes.of[copy] = Note {
            original: note.original.or(Some(value)),
            pointee: note.pointee,
            ..Note::default()
        };
        self.notes.fetched.insert((self.node, value), copy);
        copy
    }

    /// The value that this one is a copy of. It may not be visible here.
    pub(super) fn original(&self, value: Value) -> Value {
        self.notes.of[value].original.unwrap_or(value)
    }
}

/// Cuts a run of bits anew. Each value and each type comes with how many bits of it count.
pub fn repack(
    b: &mut Builder,
    from: &[(Value, u32)],
    to: impl IntoIterator<Item = (Type, u32)>,
) -> Values {
    let (mut sources, mut used) = (from, 0);
    let fill = |(ty, bits): (Type, u32)| {
        let word = if ty.is_bool() { Type::I8 } else { ty.as_int() };
        let (mut whole, mut filled) = (None, 0);
        while let Some(&(source, width)) = sources.first()
            && filled < bits
        {
            let taken = (width - used).min(bits - filled);
            if taken == width
                && taken == bits
                && b.ty(source).bits() == ty.bits()
                && b.def(source) != Def::Undef
            {
                sources = &sources[1..];
                return b.bitcast(source, ty);
            }
            if b.def(source) != Def::Undef {
                let piece = b.as_int(source);
                let piece = b.alu_with(Alu::ShrU, piece, used.into());
                let piece = b.resize(piece, word, false);
                let piece = b.alu_with(Alu::Shl, piece, filled.into());
                whole = Some(whole.map_or(piece, |whole| b.alu(Alu::Or, &[whole, piece])));
            }
            (filled, used) = (filled + taken, used + taken);
            if used == width {
                (sources, used) = (&sources[1..], 0);
            }
        }
        let Some(whole) = whole else { return b.undef(ty) };
        let whole = b.alu_with(Alu::And, whole, u64::MAX >> (64 - bits));
        if ty.is_bool() { b.alu_with(Alu::Ne, whole, 0) } else { b.bitcast(whole, ty) }
    };
    to.into_iter().map(fill).collect()
}
