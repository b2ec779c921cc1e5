//! Operations among the active lanes of a warp.

use crate::barrier::expect;
use crate::launch::Machine;
use crate::program::Step;
use crate::register::{Mask, first, lanes};
use crate::unwritten::{Origin, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{Shuffle, WarpOp};

impl Machine<'_> {
    pub fn collective(&mut self, warp: &mut Warp, step: &Step, op: WarpOp) {
        self.require_apart(warp, 0);
        if matches!(op, WarpOp::LoadMatrix { .. } | WarpOp::Mma(_)) {
            expect(warp, Mask::MAX, first(warp.control.active));
        }
        match op {
            WarpOp::Shuffle(kind) => shuffle(warp, step, kind, self.program.kernel.warp_width),
            WarpOp::Ballot | WarpOp::Any | WarpOp::All | WarpOp::Reduce(_) => {
                combine(warp, step, op)
            }
            WarpOp::Barrier => self.races.warp_barrier(warp),
            WarpOp::ExpectLanes => self.expect_lanes(warp, step),
            WarpOp::LoadMatrix { transposed } => self.load_matrix(warp, step, transposed),
            WarpOp::Mma(shape) => crate::product::multiply(warp, step, shape),
            WarpOp::Members(_) | WarpOp::Tile(_) | WarpOp::Warpgroup(_) | WarpOp::Custom(_) => {
                unreachable!("{op:?} is lowered before it is run")
            }
        }
    }
}

fn shuffle(warp: &mut Warp, step: &Step, kind: Shuffle, width: u32) {
    let (active, site, faulted) = (warp.control.active, warp.site(), warp.faulted);
    let (out, [value, selector]) = warp.split(step.results[0], [step.args[0], step.args[1]]);
    out.fill(0);
    for lane in lanes(active) {
        let source = kind.source(lane as u32, selector.bits[lane] as u32, width);
        let mut unwritten = Unwritten::NOTHING;
        if active >> source & 1 != 0 {
            out.bits[lane] = value.bits[source as usize];
            unwritten = value.unwritten(source as usize);
        } else if faulted >> source & 1 == 0 {
            unwritten = Unwritten::new(step.ty.mask(), Origin::Shuffle { site, source });
        }
        out.set_unwritten(lane, selector.unwritten(lane).spread(step.ty.mask()).or(unwritten));
    }
}

/// The operations that give every lane the same result.
fn combine(warp: &mut Warp, step: &Step, op: WarpOp) {
    let active = warp.control.active;
    let (out, [value]) = warp.split(step.results[0], [step.args[0]]);
    let (truth, doubtful) = (value.truth() & active, value.doubtful & active);
    // One lane whose vote is known may settle the matter.
    let (bits, unknown) = match op {
        WarpOp::Reduce(alu) => {
            let values = lanes(active).map(|lane| value.bits[lane]);
            let total = values.reduce(|a, b| alu.evaluate(step.ty, step.ty, [a, b, 0]));
            (total.unwrap_or(0), step.ty.mask())
        }
        WarpOp::Any => (u64::from(truth != 0), u64::from(truth & !doubtful == 0)),
        WarpOp::All => (u64::from(truth == active), u64::from(truth | doubtful == active)),
        _ => (truth.into(), doubtful.into()),
    };
    out.fill(bits);
    if doubtful != 0 {
        let unwritten = value.unwritten(first(doubtful)).spread(unknown);
        lanes(active).for_each(|lane| out.set_unwritten(lane, unwritten));
    }
}
