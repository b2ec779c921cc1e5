//! A thread's place in the launch.

use crate::model::TypeId;
use crate::translate::Translator;
use crate::{Result, invalid};
use warpsmith_ir::{Alu, Axis, Special, Type, Value, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    GlobalId,
    GlobalSize,
    LocalId,
    LocalSize,
    GroupId,
    GroupCount,
    /// A thread's number in its block, with x fastest.
    LocalIndex,
    /// Its number in its team of this many threads.
    Lane(u32),
    /// The team's number in the block.
    Team(u32),
    TeamCount(u32),
    Fixed(u32),
}

impl Position {
    /// By the name of one of Metal's attributes, or of the function that AIR has for it.
    pub fn of_metal(name: &str) -> Option<Self> {
        let name = name.strip_prefix("get_").unwrap_or(name);
        Some(match name.strip_prefix("dispatch_").unwrap_or(name) {
            "thread_position_in_grid" | "global_id" => Self::GlobalId,
            "threads_per_grid" | "global_size" | "grid_size" | "stage_in_grid_size" => {
                Self::GlobalSize
            }
            "thread_position_in_threadgroup" | "local_id" => Self::LocalId,
            "threads_per_threadgroup" | "local_size" => Self::LocalSize,
            "threadgroup_position_in_grid" | "group_id" => Self::GroupId,
            "threadgroups_per_grid" | "num_groups" => Self::GroupCount,
            "thread_index_in_threadgroup" | "local_linear_id" => Self::LocalIndex,
            "thread_index_in_simdgroup" => Self::Lane(32),
            "thread_index_in_quadgroup" => Self::Lane(4),
            "simdgroup_index_in_threadgroup" => Self::Team(32),
            "quadgroup_index_in_threadgroup" => Self::Team(4),
            "simdgroups_per_threadgroup" => Self::TeamCount(32),
            "quadgroups_per_threadgroup" => Self::TeamCount(4),
            "threads_per_simdgroup" | "thread_execution_width" | "simdgroup_size" => {
                Self::Fixed(32)
            }
            "grid_origin" | "stage_in_grid_origin" => Self::Fixed(0),
            _ => return None,
        })
    }
}

impl Translator<'_> {
    /// As an integer of type `ty`. Those that have no axes ignore `axis`.
    pub(super) fn position(&mut self, position: Position, axis: Axis, ty: Type) -> Value {
        use Position::*;
        let wide = if ty == Type::I64 { ty } else { Type::I32 };
        let value = match position {
            LocalId => self.b.special(Special::ThreadIdx(axis)),
            LocalSize => self.b.special(Special::BlockDim(axis)),
            GroupId => self.b.special(Special::BlockIdx(axis)),
            GroupCount => self.b.special(Special::GridDim(axis)),
            GlobalId | GlobalSize => {
                let groups = if position == GlobalId { GroupId } else { GroupCount };
                let factors = [groups, LocalSize].map(|it| self.position(it, axis, wide));
                let start = self.b.alu(Alu::Mul, &factors);
                let within = self.position(
                    if position == GlobalId { LocalId } else { Fixed(0) },
                    axis,
                    wide,
                );
                self.b.alu(Alu::Add, &[start, within])
            }
            LocalIndex => self.linear(LocalId, LocalSize, Type::I32),
            Lane(size) => {
                let lane = self.b.lane();
                self.b.alu_with(Alu::And, lane, u64::from(size - 1))
            }
            Team(size) => {
                let index = self.position(LocalIndex, axis, Type::I32);
                self.b.alu_with(Alu::DivU, index, size.into())
            }
            TeamCount(size) => {
                let threads = self.block_threads();
                let rounded = self.b.alu_with(Alu::Add, threads, u64::from(size - 1));
                self.b.alu_with(Alu::DivU, rounded, size.into())
            }
            Fixed(number) => self.b.i32(number),
        };
        self.b.resize(value, ty, false)
    }

    /// As a number, or a vector with one for each axis.
    pub fn position_as(&mut self, position: Position, ty: TypeId) -> Result<Values> {
        let parts = self.parts(ty)?;
        if parts.len() > 3
            || parts.iter().any(|part| {
                !part.ty.is_int() || part.space.is_some() || part.bits != part.ty.bits()
            })
        {
            return Err(invalid(
                "a position in the grid must be an integer, or a vector of two or three",
            ));
        }
        Ok(parts
            .iter()
            .zip(Axis::ALL)
            .map(|(part, axis)| self.position(position, axis, part.ty))
            .collect())
    }

    /// Along the axis of this number. Past the third, sizes are 1 and indexes 0.
    pub(super) fn position_along(&mut self, position: Position, axis: Value, ty: Type) -> Value {
        let is_size =
            matches!(position, Position::GlobalSize | Position::LocalSize | Position::GroupCount);
        let mut value = self.b.constant(ty, is_size.into());
        for (number, each) in (0..).zip(Axis::ALL) {
            let is_asked = self.b.alu_with(Alu::Eq, axis, number);
            if self.b.bits(is_asked) != Some(0) {
                let own = self.position(position, each, ty);
                value = self.b.select(is_asked, own, value);
            }
        }
        value
    }

    /// An index along three axes as one number, with x fastest.
    pub(super) fn linear(&mut self, index: Position, size: Position, ty: Type) -> Value {
        let mut total = self.position(index, Axis::Z, ty);
        for axis in [Axis::Y, Axis::X] {
            let [index, size] = [index, size].map(|it| self.position(it, axis, ty));
            let start = self.b.alu(Alu::Mul, &[total, size]);
            total = self.b.alu(Alu::Add, &[start, index]);
        }
        total
    }

    pub(super) fn block_threads(&mut self) -> Value {
        let [x, y, z] = Axis::ALL.map(|axis| self.b.special(Special::BlockDim(axis)));
        let plane = self.b.alu(Alu::Mul, &[x, y]);
        self.b.alu(Alu::Mul, &[plane, z])
    }
}
