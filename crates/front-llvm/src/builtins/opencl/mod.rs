//! OpenCL C's built-ins, whose names clang mangles as it does C++'s.

mod copies;
mod groups;
mod memory;
mod numbers;
mod printf;

use super::{Call, Position, maths};
use crate::Result;
use crate::translate::Translator;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Axis, Op, Order, Ordering, Scope, Space, Type, Values};
use warpsmith_lower::import::Rounding;

/// A function's name, and what LLVM's types do not say of its first parameter.
#[derive(Clone, Copy)]
pub struct Mangled<'a> {
    name: &'a str,
    /// Whether it is a signed integer, or a vector of them, or points to either.
    signed: bool,
    /// The size of that, with the whole of a vector.
    bytes: u32,
}

impl<'a> Mangled<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        if matches!(name, "printf" | "__to_global" | "__to_local" | "__to_private") {
            return Some(Self { name, signed: false, bytes: 1 });
        }
        let (name, mut rest) = counted(name.strip_prefix("_Z")?)?;
        let mut lanes = 1u32;
        loop {
            rest = match rest.split_at_checked(1) {
                Some(("P" | "K" | "V" | "r", rest)) => rest,
                Some(("U", rest)) => counted(rest)?.1,
                Some(("D", vector))
                    if let Some((count, rest)) =
                        vector.strip_prefix('v').and_then(|it| it.split_once('_')) =>
                {
                    lanes = count.parse::<u8>().ok()?.into();
                    rest
                }
                _ => break,
            };
        }
        let sizes = [("cah", 1), ("stD", 2), ("ijf", 4)];
        let size = sizes
            .iter()
            .find(|it| rest.starts_with(|letter| it.0.contains(letter)))
            .map_or(8, |it| it.1);
        Some(Self {
            name,
            signed: rest.starts_with(['c', 'a', 's', 'i', 'l', 'x']),
            bytes: size * lanes.next_power_of_two(),
        })
    }
}

/// Splits off a name that follows its length.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    rest.split_at_checked(digits.parse().ok()?)
}

/// The rounding that the end of a name asks for.
fn rounding(name: &str) -> Option<Rounding> {
    let modes = [
        ("_rte", Rounding::Nearest),
        ("_rtz", Rounding::Zero),
        ("_rtp", Rounding::Up),
        ("_rtn", Rounding::Down),
    ];
    modes.iter().find(|mode| name.ends_with(mode.0)).map(|mode| mode.1)
}

impl Translator<'_> {
    pub(super) fn opencl(&mut self, call: &Call, mangled: Mangled) -> Result<Values> {
        let name = mangled.name;
        match name.split_once('_').unwrap_or((name, "")) {
            ("get", rest) => self.work_item(call, rest),
            ("convert", rest) => self.opencl_convert(call, rest, mangled.signed),
            ("atomic" | "atom", rest) => self.opencl_atomic(call, rest, mangled.signed),
            ("sub", rest) if let Some(rest) = rest.strip_prefix("group_") => {
                self.sub_group(call, rest, mangled.signed)
            }
            ("work", rest) if let Some(rest) = rest.strip_prefix("group_") => {
                self.work_group(call, rest, mangled.signed)
            }
            ("barrier", "") => self.work_group(call, name, false),
            ("async", rest) => self.group_copy(call, rest, mangled.bytes),
            ("wait", "group_events") => self.wait_for_copies(call),
            ("mem", "fence") | ("read" | "write", "mem_fence") => {
                let order = match name {
                    "read_mem_fence" => Order::Acquire,
                    "write_mem_fence" => Order::Release,
                    _ => Order::SeqCst,
                };
                // OpenCL 1 has no scopes, and programs use these as CUDA's `__threadfence`.
                Ok(self.flagged_fence(call, Ordering { order, scope: Scope::Device }))
            }
            ("dot", _) if self.result_scalar(call)?.is_int() => self.integer_dot(call, mangled),
            ("prefetch", "") => Ok(Values::new()),
            ("printf", "") => self.opencl_printf(call),
            ("", "_to_global" | "_to_local" | "_to_private") => {
                let (address, space) = (self.generic(call, 0)?, self.space_of(call.result)?);
                let (is_there, zero) =
                    (self.b.value(Op::IsInSpace(space), &[address], Type::BOOL), self.b.i64(0));
                let (there, null) = (
                    self.move_to_space(address, Space::Generic, space)?,
                    self.pointer_from_bits(zero, space),
                );
                Ok(smallvec![self.b.select(is_there, there, null)])
            }
            _ if name.starts_with("vload") || name.starts_with("vstore") => {
                self.vector_access(call, name)
            }
            ("native", rest) => {
                self.each(call, call.args.len(), |b, args| maths::roughly(b, rest, args))
            }
            ("half" | "fast", rest) => self.opencl_maths(call, rest, mangled.signed),
            _ => self.opencl_maths(call, name, mangled.signed),
        }
    }

    fn work_item(&mut self, call: &Call, name: &str) -> Result<Values> {
        let ty = Some(self.result_scalar(call)?)
            .filter(|ty| ty.is_int())
            .ok_or_else(|| call.unknown())?;
        let position = match name.strip_prefix("enqueued_").unwrap_or(name) {
            "global_id" => Position::GlobalId,
            "global_size" => Position::GlobalSize,
            "global_offset" => Position::Fixed(0),
            "local_id" => Position::LocalId,
            "local_size" => Position::LocalSize,
            "group_id" => Position::GroupId,
            "num_groups" => Position::GroupCount,
            "local_linear_id" => Position::LocalIndex,
            "sub_group_local_id" => Position::Lane(32),
            "sub_group_id" => Position::Team(32),
            "num_sub_groups" => Position::TeamCount(32),
            "max_sub_group_size" => Position::Fixed(32),
            "global_linear_id" => {
                return Ok(smallvec![self.linear(Position::GlobalId, Position::GlobalSize, ty)]);
            }
            _ if let Some(relation) =
                name.strip_prefix("sub_group_").and_then(|it| it.strip_suffix("_mask")) =>
            {
                let (mask, zero) = (self.lane_mask(relation), self.b.i32(0));
                return Ok(smallvec![mask.ok_or_else(|| call.unknown())?, zero, zero, zero]);
            }
            // `CLK_LOCAL_MEM_FENCE` or `CLK_GLOBAL_MEM_FENCE`.
            "fence" => {
                let (address, global) = (self.generic(call, 0)?, self.b.constant(ty, 2));
                let is_local = self.b.value(Op::IsInSpace(Space::Shared), &[address], Type::BOOL);
                return Ok(smallvec![self.b.replace_if(is_local, global, 1)]);
            }
            "sub_group_size" => return Ok(smallvec![self.sub_group_size()]),
            // A launch does not say, so this counts up to the last axis that has several threads.
            "work_dim" => {
                let mut count = self.b.constant(ty, 1);
                for (number, axis) in [(2, Axis::Y), (3, Axis::Z)] {
                    let size = self.position(Position::GlobalSize, axis, Type::I32);
                    let is_used = self.b.alu_with(Alu::Ne, size, 1);
                    count = self.b.replace_if(is_used, count, number);
                }
                return Ok(smallvec![count]);
            }
            _ => return Err(call.unknown()),
        };
        let axis = if call.args.is_empty() { self.b.i32(0) } else { self.int(call, 0, Type::I32)? };
        Ok(smallvec![self.position_along(position, axis, ty)])
    }
}
