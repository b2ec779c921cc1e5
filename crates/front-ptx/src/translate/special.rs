//! Special registers.

use super::Translator;
use crate::{Result, invalid, unsupported};
use warpsmith_ir::{Alu, Axis, Op, Special, Type, Value};

/// How the names of those that we refuse begin.
const REFUSED: &[&str] = &[
    "%clock",
    "%globaltimer",
    "%pm",
    "%envreg",
    "%cluster",
    "%ncluster",
    "%is_explicit_cluster",
    "%gridid",
    "%total_smem",
    "%aggr_smem",
    "%reserved_smem",
    "%current_graph",
];

impl Translator<'_, '_> {
    pub(super) fn special_register(&mut self, name: &str) -> Result<Value> {
        let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|&axis| axis == suffix).map(|i| Axis::ALL[i]);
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
            ("%reserved_smem_offset_1", None) => {
                let reserved = self.unit.reserved_shared();
                self.b.value(Op::SymbolAddress(reserved), &[], Type::I32)
            }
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

    fn shifted_by_lane(&mut self, bits: u32) -> Value {
        let operands = [self.b.i32(bits), self.b.lane()];
        self.b.alu(Alu::Shl, &operands)
    }
}
