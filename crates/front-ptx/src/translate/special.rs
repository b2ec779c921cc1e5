//! Special registers.

use super::Translator;
use super::unit::RESERVED_SHARED_BYTES;
use crate::{Result, invalid, unsupported};
use warpsmith_ir::{Alu, Axis, Clock, Op, Special, Type, Value};

/// How the names of those that we refuse begin.
const REFUSED: &[&str] = &["%pm", "%envreg", "%gridid", "%reserved_smem", "%current_graph"];

impl Translator<'_, '_> {
    pub(super) fn special_register(&mut self, name: &str) -> Result<Value> {
        let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&axis| axis == suffix).map(|i| Axis::ALL[i]);
        if let Some(value) = self.cluster_register(stem, axis) {
            return Ok(value);
        }
        Ok(match (stem, axis) {
            ("%tid", Some(axis)) => self.b.special(Special::ThreadIdx(axis)),
            ("%ntid", Some(axis)) => self.b.special(Special::BlockDim(axis)),
            ("%ctaid", Some(axis)) => self.b.special(Special::BlockIdx(axis)),
            ("%nctaid", Some(axis)) => self.b.special(Special::GridDim(axis)),
            ("%laneid", None) => self.b.lane(),
            ("%dynamic_smem_size", None) => self.b.special(Special::DynamicSharedBytes),
            ("%warpid", None) => self.b.warp_number(),
            // The model is one multiprocessor, which holds one block.
            ("%nwarpid", None) => self.b.i32(32),
            ("%smid", None) => self.b.i32(0),
            ("%nsmid", None) => self.b.i32(1),
            // Cooperative groups keep the state of tiles wider than a warp here.
            ("%reserved_smem_offset_1" | "%reserved_smem_offset_begin", None) => self.reserved(0),
            ("%reserved_smem_offset_end", None) => self.reserved(RESERVED_SHARED_BYTES),
            ("%reserved_smem_offset_cap", None) => self.b.i32(RESERVED_SHARED_BYTES),
            ("%total_smem_size", None) => self.shared_bytes(name, 0)?,
            ("%aggr_smem_size", None) => self.shared_bytes(name, RESERVED_SHARED_BYTES)?,
            ("%envreg1", None) => self.b.special(Special::GridWorkspace { high: true }),
            ("%envreg2", None) => self.b.special(Special::GridWorkspace { high: false }),
            ("%clock64", None) => self.clock(Clock::Cycles, 0, Type::I64),
            ("%clock", None) => self.clock(Clock::Cycles, 0, Type::I32),
            ("%clock_hi", None) => self.clock(Clock::Cycles, 32, Type::I32),
            ("%globaltimer", None) => self.clock(Clock::Nanoseconds, 0, Type::I64),
            ("%globaltimer_lo", None) => self.clock(Clock::Nanoseconds, 0, Type::I32),
            ("%globaltimer_hi", None) => self.clock(Clock::Nanoseconds, 32, Type::I32),
            ("%lanemask_eq", None) => self.shifted_by_lane(1),
            ("%lanemask_ge", None) => self.shifted_by_lane(!0),
            ("%lanemask_gt", None) => self.shifted_by_lane(!1),
            ("%lanemask_lt" | "%lanemask_le", None) => {
                let others = self.shifted_by_lane(if stem.ends_with('t') { !0 } else { !1 });
                self.b.not(others)
            }
            _ if REFUSED.iter().any(|start| stem.starts_with(start)) => {
                return Err(unsupported(format!("the special register `{name}` is not supported")));
            }
            _ => return Err(invalid(format!("`{name}` is not declared"))),
        })
    }

    fn clock(&mut self, clock: Clock, first_bit: u32, ty: Type) -> Value {
        let count = self.b.value(Op::Clock(clock), &[], Type::I64);
        self.b.extract(count, first_bit, ty)
    }

    fn reserved(&mut self, offset: u32) -> Value {
        let reserved = self.unit.reserved_shared();
        let start = self.b.value(Op::SymbolAddress(reserved), &[], Type::I32);
        self.b.alu_with(Alu::Add, start, offset.into())
    }

    /// The block's shared memory and `extra` bytes, in the units of 128 that cards from sm_80 on give.
    fn shared_bytes(&mut self, name: &str, extra: u32) -> Result<Value> {
        // A piece of another language's kernel knows none of its variables.
        if !self.tree.functions.values().any(|function| function.is_entry) {
            return Err(unsupported(format!("`{name}` is supported only in a file of PTX")));
        }
        let dynamic = self.b.special(Special::DynamicSharedBytes);
        let others = self.unit.fixed_shared_bytes() + extra;
        let padded = self.b.alu_with(Alu::Add, dynamic, u64::from(others) + 127);
        Ok(self.b.alu_with(Alu::And, padded, !127))
    }

    fn shifted_by_lane(&mut self, bits: u32) -> Value {
        let operands = [self.b.i32(bits), self.b.lane()];
        self.b.alu(Alu::Shl, &operands)
    }
}
