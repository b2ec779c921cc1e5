//! Operations among the active lanes of a warp.

use crate::barrier::expect;
use crate::machine::Machine;
use crate::program::Step;
use crate::register::{Mask, Register, first, lanes};
use crate::unwritten::{Origin, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{Shuffle, Type, WarpOp};

impl Machine<'_> {
    pub fn collective(&mut self, warp: &mut Warp, step: &Step, op: WarpOp) {
        self.require_apart(warp, 0);
        if matches!(op, WarpOp::LoadMatrix { .. } | WarpOp::Mma(_)) {
            if self.wait_for_lanes(warp, step) {
                return;
            }
            expect(warp, Mask::MAX, first(warp.control.active));
        }
        match op {
            WarpOp::Shuffle(kind) => {
                self.races.history.exchange(warp.team());
                shuffle(warp, step, kind, self.program.kernel.warp_width);
            }
            WarpOp::Ballot | WarpOp::Any | WarpOp::All | WarpOp::Reduce(_) => {
                self.races.history.exchange(warp.team());
                let active = warp.control.active;
                let (bits, unwritten) = combine(op, step.ty, &warp[step.args[0]], active);
                let out = &mut warp[step.results[0]];
                out.fill(bits);
                if unwritten.bits != 0 {
                    lanes(active).for_each(|lane| out.set_unwritten(lane, unwritten));
                }
            }
            WarpOp::Barrier => {
                let live = self.blocks[warp.slot].live[warp.id.warp()];
                self.races.history.note_flags(
                    warp.slot,
                    false,
                    std::mem::take(&mut warp.notes.unordered),
                );
                self.races.history.warp_barrier(warp.team_of(warp.control.active | !live));
            }
            WarpOp::Members(op) => self.among_members(warp, step, op),
            WarpOp::ExpectLanes => self.expect_lanes(warp, step),
            WarpOp::LoadMatrix { transposed } => self.load_matrix(warp, step, transposed),
            WarpOp::Mma(shape) => crate::product::multiply(warp, step, shape),
            WarpOp::Tile(_) | WarpOp::Warpgroup(_) | WarpOp::Custom(_) => {
                unreachable!("{op:?} is lowered before it is run")
            }
        }
    }
}

fn shuffle(warp: &mut Warp, step: &Step, kind: Shuffle, width: u32) {
    let (value, selector) = (&warp[step.args[0]], &warp[step.args[1]]);
    let mut out = Register::default();
    for lane in lanes(warp.control.active) {
        let source = kind.source(lane as u32, selector.bits[lane] as u32, width);
        let (bits, unwritten) = fetch(warp, step, value, warp.control.active, source);
        out.bits[lane] = bits;
        out.set_unwritten(lane, selector.unwritten(lane).spread(step.ty.mask()).or(unwritten));
    }
    warp[step.results[0]] = out;
}

/// What a shuffle among the lanes that are present reads from one lane.
#[inline]
pub(crate) fn fetch(
    warp: &Warp,
    step: &Step,
    value: &Register,
    present: Mask,
    source: u32,
) -> (u64, Unwritten) {
    if present >> source & 1 != 0 {
        (value.bits[source as usize], value.unwritten(source as usize))
    } else if warp.notes.faulted >> source & 1 != 0 {
        (0, Unwritten::NOTHING)
    } else {
        (0, Unwritten::new(step.ty.mask(), Origin::Shuffle { site: warp.site(), source }))
    }
}

/// The one result of a vote or a reduction among some lanes.
pub(crate) fn combine(op: WarpOp, ty: Type, value: &Register, among: Mask) -> (u64, Unwritten) {
    let (truth, doubtful) = (value.truth() & among, value.doubtful & among);
    // One lane whose vote is known may settle the matter.
    let (bits, unknown) = match op {
        WarpOp::Reduce(alu) => {
            let values = lanes(among).map(|lane| value.bits[lane]);
            let total = values.reduce(|a, b| alu.evaluate(ty, ty, [a, b, 0]));
            (total.unwrap_or(0), ty.mask())
        }
        WarpOp::Any => (u64::from(truth != 0), u64::from(truth & !doubtful == 0)),
        WarpOp::All => (u64::from(truth == among), u64::from(truth | doubtful == among)),
        _ => (truth.into(), doubtful.into()),
    };
    (bits, value.unwritten(first(doubtful)).spread(if doubtful == 0 { 0 } else { unknown }))
}
