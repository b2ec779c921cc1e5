//! Where the numbers of a type lie in memory. It is C's layout, with a varying number as a vector.

use crate::types::{Kind, Rate, StructId, Type, Types};
use smallvec::SmallVec;
use std::sync::{Arc, PoisonError};
use warpsmith_ir as ir;

#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub size: u64,
    pub align: u32,
    /// How many numbers it holds for each program instance. In the IR a value is its *leaves*.
    pub leaves: u64,
}

impl Layout {
    /// Adds a member, and gives its offset.
    pub fn append(&mut self, member: Self) -> u64 {
        let offset = self.size.next_multiple_of(member.align.max(1).into());
        self.size = offset + member.size;
        self.align = self.align.max(member.align);
        self.leaves += member.leaves;
        offset
    }
}

#[derive(Clone, Copy)]
pub struct Leaf {
    pub ty: ir::Type,
    pub rate: Rate,
    pub offset: u64,
}

pub type Leaves = SmallVec<[Leaf; 4]>;

impl Types {
    /// How many copies of a number stand side by side.
    pub fn width(&self, rate: Rate) -> u32 {
        match rate {
            Rate::Unbound | Rate::Uniform | Rate::Deduced => 1,
            Rate::Varying => self.gang,
            Rate::Soa(width) | Rate::SoaMember(width) => width.into(),
        }
    }

    pub fn layout(&self, ty: Type) -> Layout {
        let width = self.width(ty.rate);
        // The arrays of `soa` data are plain arrays.
        let vector = if ty.is_varying() { width } else { 1 };
        let number =
            |bytes: u32| Layout { size: (bytes * width).into(), align: bytes * vector, leaves: 1 };
        match ty.kind {
            Kind::Basic(basic) => number(basic.bytes()),
            Kind::Enum(_) => number(4),
            Kind::Pointer(_) | Kind::Reference(_) if self.slice_width(ty).is_some() => {
                Layout { size: 2 * number(8).size, leaves: 2, ..number(8) }
            }
            Kind::Pointer(_) | Kind::Reference(_) => number(8),
            Kind::Vector(basic, length) if ty.rate == Rate::Uniform => {
                let bytes = basic.bytes() * length.next_power_of_two().max(4);
                Layout { size: bytes.into(), align: bytes, leaves: length.into() }
            }
            Kind::Array(_, length) | Kind::Vector(_, length) => {
                let Layout { size, align, leaves } = self.layout(self.part(ty, 0));
                Layout { size: size * u64::from(length), align, leaves: leaves * u64::from(length) }
            }
            Kind::Struct(id) => {
                let mut layout = self.members_before(id, ty)[self.parts(ty) as usize];
                layout.align = layout.align.max(self.structs[id].align).max(1);
                Layout { size: layout.size.max(1).next_multiple_of(layout.align.into()), ..layout }
            }
            _ => Layout { size: 0, align: 1, leaves: 0 },
        }
    }

    /// For each member of a struct, and for its end, the layout of those that come before.
    fn members_before(&self, id: StructId, ty: Type) -> Arc<[Layout]> {
        let known = || self.laid_out.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(layouts) = known().get(&(id, ty.rate)) {
            return layouts.clone();
        }
        let mut whole = Layout::default();
        let with_member = (0..self.parts(ty)).map(|member| {
            whole.append(self.layout(self.part(ty, member)));
            whole
        });
        let layouts: Arc<[_]> = [Layout::default()].into_iter().chain(with_member).collect();
        if self.structs[id].members.is_some() {
            known().insert((id, ty.rate), layouts.clone());
        }
        layouts
    }

    /// The offset of a member or an element, and how many leaves come before it.
    pub fn position(&self, ty: Type, index: u32) -> (u64, usize) {
        let part = self.layout(self.part(ty, index));
        if let Kind::Struct(id) = ty.kind {
            let mut before = self.members_before(id, ty)[index as usize];
            let leaves = before.leaves as usize;
            return (before.append(part), leaves);
        }
        (part.size * u64::from(index), part.leaves as usize * index as usize)
    }

    pub fn leaves(&self, ty: Type) -> Leaves {
        let mut leaves = Leaves::new();
        self.collect_leaves(ty, 0, &mut leaves);
        leaves
    }

    fn collect_leaves(&self, ty: Type, offset: u64, leaves: &mut Leaves) {
        let leaf = |ir, offset| Leaf { ty: ir, rate: ty.rate, offset };
        match ty.kind {
            Kind::Basic(basic) => leaves.push(leaf(basic.ir(), offset)),
            Kind::Enum(_) => leaves.push(leaf(ir::Type::I32, offset)),
            Kind::Pointer(_) | Kind::Reference(_) => {
                leaves.push(leaf(ir::Type::I64, offset));
                let second = offset + 8 * u64::from(self.width(ty.rate));
                leaves.extend(self.slice_width(ty).map(|_| leaf(ir::Type::I32, second)));
            }
            // An array of empty structs can be very long.
            _ if self.layout(ty).leaves == 0 => {}
            _ => {
                let mut whole = Layout::default();
                for part in (0..self.parts(ty)).map(|index| self.part(ty, index)) {
                    self.collect_leaves(part, offset + whole.append(self.layout(part)), leaves);
                }
            }
        }
    }
}
