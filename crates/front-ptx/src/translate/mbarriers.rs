//! Barriers in shared memory.

use super::Translator;
use crate::Result;
use crate::syntax::{Operand, StateSpace};
use warpsmith_ir::{Arrival, MbarrierOp, Op, Space, Type, Value};

impl Translator<'_, '_> {
    pub(super) fn mbarrier(&mut self) -> Result<()> {
        self.type_that(|ty| ty.element == Type::I64)?;
        let space = self.state_space();
        // The first word is the step: `expect_tx` may also follow `arrive`.
        match self.modifiers.take(Some).unwrap_or_default() {
            "init" => {
                let [barrier, count] = self.exactly()?;
                let args = [self.own_barrier(barrier, space)?, self.read(count, Type::I32)?];
                self.step(MbarrierOp::Init, &args);
            }
            "inval" => {
                let [barrier] = self.exactly()?;
                let barrier = self.own_barrier(barrier, space)?;
                self.step(MbarrierOp::Invalidate, &[barrier]);
            }
            "expect_tx" => self.count_bytes(space, |remote| MbarrierOp::Expect { remote })?,
            "complete_tx" => {
                self.count_bytes(space, |remote| MbarrierOp::Complete { remote, of_copy: false })?;
            }
            "arrive" => self.arrive(space, false)?,
            "arrive_drop" => self.arrive(space, true)?,
            "test_wait" => self.test_phase(space, false)?,
            "try_wait" => self.test_phase(space, true)?,
            "pending_count" => {
                let state = self.sources([Type::I64])?;
                let count = self.b.value(Op::Mbarrier(MbarrierOp::PendingCount), &state, Type::I32);
                self.result(count)?;
            }
            other => return Err(self.refuse_modifier(other)),
        }
        Ok(())
    }

    /// `cp.async.mbarrier.arrive`
    pub(super) fn arrive_after_copies(&mut self) -> Result<()> {
        self.choice(&[("arrive", ())])?;
        self.type_that(|ty| ty.element == Type::I64)?;
        let (counts, space) = (self.modifiers.flag("noinc"), self.state_space());
        let [barrier] = self.exactly()?;
        let barrier = self.own_barrier(barrier, space)?;
        self.step(MbarrierOp::AwaitCopies { counts }, &[barrier]);
        Ok(())
    }

    fn own_barrier(&mut self, operand: &Operand, space: Option<StateSpace>) -> Result<Value> {
        if space == Some(StateSpace::Cluster) {
            return Err(self.malformed("needs a barrier of its own block"));
        }
        self.place_in(operand, space, Space::Shared)
    }

    /// Emits a step that has no result.
    fn step(&mut self, op: MbarrierOp, args: &[Value]) {
        self.b.emit(Op::Mbarrier(op), args, &[]);
        self.signalled |= op.signals();
    }

    fn count_bytes(
        &mut self,
        space: Option<StateSpace>,
        op: impl Fn(bool) -> MbarrierOp,
    ) -> Result<()> {
        self.modifiers.ignore(|word| matches!(word, "relaxed" | "cta" | "cluster"));
        let [barrier, bytes] = self.exactly()?;
        let (barrier, remote) = self.cluster_place(barrier, space)?;
        let bytes = self.read(bytes, Type::I32)?;
        self.step(op(remote), &[barrier, bytes]);
        Ok(())
    }

    fn arrive(&mut self, space: Option<StateSpace>, drops: bool) -> Result<()> {
        let releases = self.modifiers.one_of(&["release", "relaxed"]) != Some("relaxed");
        let spans_cluster = self.modifiers.one_of(&["cta", "cluster"]) == Some("cluster");
        let expects = self.modifiers.flag("expect_tx");
        let is_not_last = self.modifiers.flag("noComplete");
        let (state, barrier, count) = match self.operands {
            [state, barrier] if !expects && !is_not_last => (state, barrier, self.b.i32(1)),
            [state, barrier, count] => (state, barrier, self.read(count, Type::I32)?),
            _ => return Err(self.miscounted(3)),
        };
        let may_be_remote = space.map_or(spans_cluster, |space| space == StateSpace::Cluster);
        let (barrier, remote) = match state {
            Operand::Sink if may_be_remote && !is_not_last => self.cluster_place(barrier, space)?,
            _ => (self.own_barrier(barrier, space)?, false),
        };
        let op = MbarrierOp::Arrive(Arrival { remote, releases, expects, drops, is_not_last });
        let results = self.b.results_of(Op::Mbarrier(op), &[barrier, count], op.signature().1);
        self.signalled = true;
        self.write_each(std::slice::from_ref(state), &results)
    }

    fn test_phase(&mut self, space: Option<StateSpace>, may_block: bool) -> Result<()> {
        let by_parity = self.modifiers.flag("parity");
        let acquires = self.modifiers.one_of(&["acquire", "relaxed"]) != Some("relaxed");
        self.modifiers.one_of(&["cta", "cluster"]);
        let (barrier, phase) = match self.operands {
            [_, barrier, phase] => (barrier, phase),
            // The time for which it may block is a hint.
            [_, barrier, phase, _] if may_block => (barrier, phase),
            _ => return Err(self.miscounted(3)),
        };
        let op = MbarrierOp::Test { by_parity, acquires, may_block };
        let args = [self.own_barrier(barrier, space)?, self.read(phase, op.signature().0[1])?];
        let is_over = self.b.value(Op::Mbarrier(op), &args, Type::BOOL);
        self.result(is_over)
    }
}
