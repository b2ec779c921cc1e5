//! Collectives of a sub-group, which is a warp, and of a work-group.

use crate::Result;
use crate::builtins::lanes::{self, Extent, WARP};
use crate::builtins::{Call, Position};
use crate::translate::{Place, Translator};
use smallvec::smallvec;
use warpsmith_ir::{
    Alu, Axis, Builder, Claim, Op, Order, Ordering, Scope, Space, Type, Value, Values, WarpOp,
};

// The values of `cl_mem_fence_flags`.
pub const NO_MEMORY: u32 = 0;
pub const LOCAL_MEMORY: u32 = 1;
pub const GLOBAL_MEMORY: u32 = 2;

/// Room for the widest value from each warp of the largest block.
const SCRATCH_BYTES: u32 = 8 * 32;

/// Reads `reduce_add`, `scan_inclusive_max` and their like, and gives this thread's term too.
fn combination(
    b: &mut Builder,
    name: &str,
    value: Value,
    signed: bool,
) -> Option<(Extent, Alu, Value)> {
    let kinds = [
        ("reduce_", Extent::All),
        ("scan_inclusive_", Extent::Inclusive),
        ("scan_exclusive_", Extent::Exclusive),
    ];
    let (extent, operation) =
        kinds.iter().find_map(|&(start, extent)| Some((extent, name.strip_prefix(start)?)))?;
    let logical = operation.strip_prefix("logical_");
    let alu = lanes::combiner(logical.unwrap_or(operation), b.ty(value), signed)?;
    Some((extent, alu, if logical.is_some() { b.alu_with(Alu::MinU, value, 1) } else { value }))
}

impl Translator<'_> {
    pub(super) fn sub_group_size(&mut self) -> Value {
        let (threads, index) =
            (self.block_threads(), self.position(Position::LocalIndex, Axis::X, Type::I32));
        let start = self.b.alu_with(Alu::And, index, !u64::from(WARP - 1));
        let rest = self.b.alu(Alu::Sub, &[threads, start]);
        self.b.alu_with(Alu::MinU, rest, WARP.into())
    }

    pub(super) fn sub_group(&mut self, call: &Call, name: &str, signed: bool) -> Result<Values> {
        let name = name.strip_prefix("non_uniform_").unwrap_or(name);
        let values = match name {
            "barrier" => {
                let flags = self.int(call, 0, Type::I32)?;
                self.b.emit(Op::Claim(Claim::BarrierFlags), &[flags], &[]);
                self.effect(Op::Warp(WarpOp::Barrier))
            }
            "elect" => {
                let lanes = [lanes::first_in(&mut self.b, WARP), self.b.lane()];
                smallvec![self.b.alu(Alu::Eq, &lanes)]
            }
            "any" | "all" | "ballot" => {
                let (vote, zero) = (self.b.alu_with(Alu::Ne, call.scalar(0)?, 0), self.b.i32(0));
                match name {
                    "ballot" => smallvec![self.b.ballot(vote), zero, zero, zero],
                    _ => smallvec![lanes::poll_in(
                        &mut self.b,
                        WARP,
                        if name == "any" { WarpOp::Any } else { WarpOp::All },
                        vote
                    )],
                }
            }
            "all_equal" => {
                let (value, first) = (call.scalar(0)?, lanes::first_in(&mut self.b, WARP));
                let equal = if self.b.ty(value).is_float() { Alu::FEq } else { Alu::Eq };
                let other = self.b.read_lane(value, first);
                let agrees = self.b.alu(equal, &[value, other]);
                smallvec![lanes::poll_in(&mut self.b, WARP, WarpOp::All, agrees)]
            }
            "rotate" | "clustered_rotate" => {
                let (distance, lane) = (self.int(call, 1, Type::I32)?, self.b.lane());
                let size =
                    if name == "rotate" { self.b.i32(WARP) } else { self.int(call, 2, Type::I32)? };
                let (last, named) =
                    (self.b.alu_with(Alu::Sub, size, 1), self.b.alu(Alu::Add, &[lane, distance]));
                let source = self.b.blend(last, named, lane);
                self.each(call, 1, |b, args| Some(b.read_lane(args[0], source)))?
            }
            _ if name.contains("ballot") => smallvec![self.read_ballot(call, name)?],
            "broadcast_first" => {
                let first = lanes::first_in(&mut self.b, WARP);
                self.each(call, 1, |b, args| Some(b.read_lane(args[0], first)))?
            }
            _ if let Some(kind) = lanes::shuffle_named(name) => {
                let selector = self.int(call, 1, Type::I32)?;
                self.each(call, 1, |b, args| Some(lanes::shuffle(b, kind, args[0], selector)))?
            }
            _ => {
                let (name, size) = match name.strip_prefix("clustered_") {
                    Some(name) => (
                        name,
                        self.known(call, 1)
                            .filter(|size| size.is_power_of_two() && *size <= WARP.into()),
                    ),
                    None => (name, Some(WARP.into())),
                };
                self.each(call, 1, |b, args| {
                    let (extent, alu, term) = combination(b, name, args[0], signed)?;
                    let total = lanes::combine(b, size? as u32, extent, alu, term);
                    Some(if name.contains("logical") {
                        b.alu_with(Alu::And, total, 1)
                    } else {
                        total
                    })
                })?
            }
        };
        self.resized(call, &values, false)
    }

    /// The lanes whose numbers are `eq` to this one's, `lt`, `le`, `gt` or `ge`.
    pub(super) fn lane_mask(&mut self, relation: &str) -> Option<Value> {
        let (one, lane, size) = (self.b.i32(1), self.b.lane(), self.sub_group_size());
        let b = &mut self.b;
        let own = b.alu(Alu::Shl, &[one, lane]);
        let below = b.alu_with(Alu::Sub, own, 1);
        let up_to = b.alu(Alu::Or, &[below, own]);
        let (ones, width) = (b.i32(u32::MAX), b.i32(WARP));
        let missing = b.alu(Alu::Sub, &[width, size]);
        let all = b.alu(Alu::ShrU, &[ones, missing]);
        Some(match relation {
            "eq" => own,
            "lt" => below,
            "le" => up_to,
            "gt" => b.alu(Alu::Xor, &[all, up_to]),
            "ge" => b.alu(Alu::Xor, &[all, below]),
            "all" => all,
            _ => return None,
        })
    }

    /// A function of a ballot, of which only the first word counts.
    fn read_ballot(&mut self, call: &Call, name: &str) -> Result<Value> {
        let votes = *call.arg(0)?.parts.first().ok_or_else(|| call.unknown())?;
        let (relation, alu) = match name {
            "ballot_bit_extract" => {
                let index = self.int(call, 1, Type::I32)?;
                let (shifted, is_held) = (
                    self.b.alu(Alu::ShrU, &[votes, index]),
                    self.b.alu_with(Alu::LtU, index, WARP.into()),
                );
                let (bit, zero) = (self.b.alu_with(Alu::And, shifted, 1), self.b.i32(0));
                return Ok(self.b.select(is_held, bit, zero));
            }
            "inverse_ballot" => ("eq", Alu::CountOnes),
            "ballot_bit_count" => ("all", Alu::CountOnes),
            "ballot_inclusive_scan" => ("le", Alu::CountOnes),
            "ballot_exclusive_scan" => ("lt", Alu::CountOnes),
            "ballot_find_lsb" => ("all", Alu::TrailingZeros),
            "ballot_find_msb" => ("all", Alu::LeadingZeros),
            _ => return Err(call.unknown()),
        };
        let mask = self.lane_mask(relation).ok_or_else(|| call.unknown())?;
        let counted = self.b.alu(Alu::And, &[votes, mask]);
        let count = self.b.alu(alu, &[counted]);
        Ok(if alu == Alu::LeadingZeros { self.b.alu_with(Alu::Xor, count, 31) } else { count })
    }

    /// A barrier that orders the kinds of memory that `flags` names.
    pub(super) fn group_barrier(&mut self, flags: Value) {
        self.b.emit(Op::Claim(Claim::BarrierFlags), &[flags], &[]);
        self.b.emit(Op::Barrier, &[], &[]);
    }

    /// A collective is no fence, but its own scratch lies in local memory.
    fn scratch_barrier(&mut self) {
        let flags = self.b.i32(LOCAL_MEMORY);
        self.group_barrier(flags);
    }

    /// `barrier` or `work_group_barrier`. With a scope beyond the group, it releases on the way in
    /// and acquires on the way out.
    fn users_barrier(&mut self, call: &Call) -> Result<Values> {
        let flags = self.int(call, 0, Type::I32)?;
        let flags = self.b.alu_with(Alu::And, flags, (LOCAL_MEMORY | GLOBAL_MEMORY).into());
        let scope = if call.args.len() > 1 { self.opencl_scope(call, 1) } else { Scope::Block };
        if scope == Scope::Block {
            self.group_barrier(flags);
        } else {
            let ordering = Ordering { order: Order::AcqRel, scope };
            self.flagged_fence(call, ordering);
            self.group_barrier(flags);
            self.flagged_fence(call, ordering);
        }
        Ok(Values::new())
    }

    pub(super) fn work_group(&mut self, call: &Call, name: &str, signed: bool) -> Result<Values> {
        if name == "barrier" {
            return self.users_barrier(call);
        }
        let value = call.scalar(0)?;
        let result = match name {
            "broadcast" => {
                let mut is_source = self.b.bool(true);
                for (index, axis) in (1..call.args.len()).zip(Axis::ALL) {
                    let ids = [
                        self.int(call, index, Type::I32)?,
                        self.position(Position::LocalId, axis, Type::I32),
                    ];
                    let matches = self.b.alu(Alu::Eq, &ids);
                    is_source = self.b.alu(Alu::And, &[is_source, matches]);
                }
                let zero = self.b.i32(0);
                let scratch = self.publish(is_source, zero, value)?;
                self.load_cells(scratch, &[(0, self.b.ty(value))], None)[0]
            }
            "any" | "all" => {
                let vote = self.b.alu_with(Alu::Ne, value, 0);
                let vote = self.b.resize(vote, Type::I32, false);
                self.combine_block(
                    Extent::All,
                    if name == "any" { Alu::Or } else { Alu::And },
                    vote,
                )?
            }
            _ => {
                let (extent, alu, term) =
                    combination(&mut self.b, name, value, signed).ok_or_else(|| call.unknown())?;
                let total = self.combine_block(extent, alu, term)?;
                if name.contains("logical") { self.b.alu_with(Alu::And, total, 1) } else { total }
            }
        };
        // The next collective uses the same memory.
        self.scratch_barrier();
        Ok(smallvec![result])
    }

    /// The threads that `writes` holds for put `value` in a slot of shared memory, and all wait.
    fn publish(&mut self, writes: Value, slot: Value, value: Value) -> Result<Place> {
        let (symbol, ty) = (self.scratch("work_group_scratch", SCRATCH_BYTES), self.b.ty(value));
        let scratch = Place {
            space: Space::Shared,
            address: self.b.value(Op::SymbolAddress(symbol), &[], Type::I32),
            align: 8,
        };
        let own = self.step(scratch, slot, 8);
        self.b.begin_if(writes, &[]);
        self.store_cells(own, &[(0, ty)], &[value], None)?;
        self.b.end();
        self.scratch_barrier();
        Ok(scratch)
    }

    fn combine_block(&mut self, extent: Extent, alu: Alu, value: Value) -> Result<Value> {
        let (ty, total) =
            (self.b.ty(value), lanes::combine(&mut self.b, WARP, Extent::All, alu, value));
        let [warp, warps] = [Position::Team(WARP), Position::TeamCount(WARP)]
            .map(|it| self.position(it, Axis::X, Type::I32));
        let lane = self.b.lane();
        let is_first = self.b.alu_with(Alu::Eq, lane, 0);
        let scratch = self.publish(is_first, warp, total)?;
        let start = match extent {
            Extent::All => lanes::identity(&mut self.b, alu, ty),
            _ => lanes::combine(&mut self.b, WARP, extent, alu, value),
        };
        let sum = self.b.local(ty);
        self.b.set(sum, start);
        self.count_to(if extent == Extent::All { warps } else { warp }, |t, other| {
            let place = t.step(scratch, other, 8);
            let terms = [t.b.get(sum), t.load_cells(place, &[(0, ty)], None)[0]];
            let more = t.b.alu(alu, &terms);
            t.b.set(sum, more);
            Ok(())
        })?;
        Ok(self.b.get(sum))
    }
}
