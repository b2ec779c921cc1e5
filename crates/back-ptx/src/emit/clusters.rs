//! Clusters and mbarriers.

use super::Emitter;
use super::operand::{Bank, List, Operand};
use warpsmith_ir::{Arrival, ClusterOp, InstData, MbarrierOp, Value};

const fn window(remote: bool) -> &'static str {
    if remote { ".shared::cluster" } else { ".shared" }
}

impl Emitter<'_> {
    pub(super) fn cluster(&mut self, op: ClusterOp, inst: &InstData) {
        let results = self.define_all(&inst.results);
        let args: Vec<_> = inst.args.iter().map(|&arg| self.register(arg)).collect();
        let (to, from) = (List(&results), List(&args));
        match op {
            ClusterOp::Map => put!(self, "mapa.shared::cluster.u32 {to}, {from}"),
            ClusterOp::Rank => put!(self, "getctarank.shared::cluster.u32 {to}, {from}"),
            ClusterOp::Holds => put!(self, "isspacep.shared::cluster {to}, {from}"),
            ClusterOp::ToGeneric => {
                let wide = self.temporary(Bank::Long);
                put!(self, "cvt.u64.u32 {wide}, {from}");
                put!(self, "cvta.shared::cluster.u64 {to}, {wide}");
            }
            ClusterOp::FromGeneric => {
                let wide = self.temporary(Bank::Long);
                put!(self, "cvta.to.shared::cluster.u64 {wide}, {from}");
                put!(self, "cvt.u32.u64 {to}, {wide}");
            }
            ClusterOp::Arrive { releases: true } => put!(self, "barrier.cluster.arrive"),
            ClusterOp::Arrive { releases: false } => {
                self.module.require_version(80);
                put!(self, "barrier.cluster.arrive.relaxed");
            }
            ClusterOp::Wait => put!(self, "barrier.cluster.wait"),
        }
    }

    pub(super) fn mbarrier(&mut self, op: MbarrierOp, inst: &InstData) {
        self.module.require_version(if self.module.target.has_clusters() { 80 } else { 71 });
        let results = self.define_all(&inst.results);
        let (to, first) = (List(&results), self.register(inst.args[0]));
        let others = self.sources(&inst.args[1..]);
        let operand = List(&others);
        match op {
            MbarrierOp::Init => put!(self, "mbarrier.init.shared.b64 [{first}], {operand}"),
            MbarrierOp::Invalidate => put!(self, "mbarrier.inval.shared.b64 [{first}]"),
            MbarrierOp::Expect { remote } | MbarrierOp::Complete { remote, .. } => {
                let verb = if let MbarrierOp::Expect { .. } = op { "expect" } else { "complete" };
                let (scope, space) = (self.barrier_scope(remote), window(remote));
                put!(self, "mbarrier.{verb}_tx.relaxed{scope}{space}.b64 [{first}], {operand}");
            }
            MbarrierOp::Arrive(arrival) => self.arrive(arrival, &results, first, inst.args[1]),
            MbarrierOp::AwaitCopies { counts } => {
                let counts = if counts { ".noinc" } else { "" };
                put!(self, "cp.async.mbarrier.arrive{counts}.shared.b64 [{first}]");
            }
            MbarrierOp::Test { by_parity, acquires, may_block } => {
                let blocks = may_block && self.module.target.has_clusters();
                let verb = if blocks { "try_wait" } else { "test_wait" };
                let parity = if by_parity { ".parity" } else { "" };
                let order = self.barrier_order(acquires.then_some(".acquire"), false);
                put!(self, "mbarrier.{verb}{parity}{order}.shared.b64 {to}, [{first}], {operand}");
            }
            MbarrierOp::PendingCount => put!(self, "mbarrier.pending_count.b64 {to}, {first}"),
        }
    }

    fn arrive(&mut self, arrival: Arrival, state: &[Operand], barrier: Operand, operand: Value) {
        let Arrival { remote, releases, expects, drops, is_not_last } = arrival;
        let verb = if drops { "arrive_drop" } else { "arrive" };
        let form = match (is_not_last, expects) {
            (true, _) => ".noComplete".into(),
            (_, true) => {
                format!(".expect_tx{}", self.barrier_order(releases.then_some(".release"), remote))
            }
            _ => self.barrier_order(releases.then_some(".release"), remote),
        };
        // Before sm_90, a plain arrival has no count.
        let is_plain = !is_not_last && !expects && self.function.bits(operand) == Some(1);
        let operand = if is_plain { String::new() } else { format!(", {}", self.source(operand)) };
        let (state, space) = (state.first().map_or("_".into(), Operand::to_string), window(remote));
        put!(self, "mbarrier.{verb}{form}{space}.b64 {state}, [{barrier}]{operand}");
    }

    /// The IR's mbarriers order all the threads that use them.
    fn barrier_scope(&self, remote: bool) -> &'static str {
        if remote || self.meets_other_blocks { ".cluster" } else { ".cta" }
    }

    /// `order` is missing for a relaxed operation. Before sm_90 there is no choice, and none is relaxed.
    fn barrier_order(&mut self, order: Option<&str>, remote: bool) -> String {
        if !self.module.target.has_clusters() {
            return String::new();
        }
        if order.is_none() {
            self.module.require_version(86);
        }
        format!("{}{}", order.unwrap_or(".relaxed"), self.barrier_scope(remote))
    }
}
