//! Whether a stretch of the trace changes anything that was there before it.

use super::with;
use warpsmith_ir::{Alu, Builder, Effect, Local, Op, Slot, Space, Value};

/// The start of the stretch.
pub(crate) struct Mark {
    insts: usize,
    first_local: Local,
    first_slot: Slot,
}

impl Mark {
    pub fn now() -> Self {
        with(|state| Self {
            insts: state.b.insts.len(),
            first_local: state.b.locals.next_key(),
            first_slot: state.b.slots.next_key(),
        })
    }

    /// A check does not count, since it ends the launch if it fails.
    pub fn has_effects(&self) -> bool {
        with(|state| {
            let mut insts = state.b.insts.values().skip(self.insts);
            insts.any(|inst| match inst.op {
                Op::Set(local) => local < self.first_local,
                Op::Store(access) if access.space == Space::Private => {
                    !self.is_in_new_slot(&state.b, inst.args[0])
                }
                Op::Check(..) | Op::Warp(_) => false,
                op => op.effect() == Effect::Acts,
            })
        })
    }

    fn is_in_new_slot(&self, b: &Builder, mut address: Value) -> bool {
        while let Some([base, _]) = b.operands_of(Alu::Add, address) {
            address = base;
        }
        matches!(b.source(address).map(|inst| inst.op), Some(Op::SlotAddress(slot)) if slot >= self.first_slot)
    }
}
