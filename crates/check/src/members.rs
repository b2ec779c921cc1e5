//! Operations among the lanes that a mask names.

use crate::collective::{combine, fetch};
use crate::machine::Machine;
use crate::program::Step;
use crate::register::{Mask, Register, first, lanes, lanes_where};
use crate::unwritten::{Sink, Unwritten};
use crate::warp::Warp;
use warpsmith_ir::{MemberOp, Shuffle, WarpOp};

/// The mask, and then as many operands as the operation has.
pub(crate) type Operands = [Register; 4];

impl Machine<'_> {
    pub fn among_members(&mut self, warp: &mut Warp, step: &Step, op: MemberOp) {
        let active = warp.control.active;
        if self.program.kernel.lanes_may_part {
            self.require_written(warp, step.args[0], active, Sink::Branch);
            if self.wait_for_lanes(warp, step) {
                return;
            }
            self.require_named(warp, step);
            self.require_in_step(warp, step);
        } else {
            self.expect_lanes(warp, step);
        }
        let operands =
            std::array::from_fn(|index| &warp[step.args[index.min(step.args.len() - 1)]]);
        self.order_members(warp, op, active, operands[0]);
        if !step.results.is_empty() {
            let results = evaluate(op, warp, step, active, operands);
            step.results.iter().zip(results).for_each(|(&home, result)| warp[home] = result);
        }
    }

    pub fn order_members(&mut self, warp: &Warp, op: MemberOp, present: Mask, masks: &Register) {
        if op != MemberOp::Barrier {
            return self.races.history.exchange(warp.team_of(present));
        }
        let live = self.blocks[warp.slot].live[warp.id.warp()];
        for (givers, members) in groups(present, masks) {
            let ended = masks.bits[first(givers)] as Mask & !live;
            self.races.history.warp_barrier(warp.team_of(members | ended));
        }
    }
}

/// The lanes that give each mask, and the members of that mask that are present.
fn groups(present: Mask, masks: &Register) -> impl Iterator<Item = (Mask, Mask)> {
    let mut left = present;
    std::iter::from_fn(move || {
        let mask = masks.bits[lanes(left).next()?];
        let givers = left & lanes_where(|lane| masks.bits[lane] == mask);
        left &= !givers;
        Some((givers, present & mask as Mask | givers))
    })
}

/// The results for the lanes that are present, which `warp` holds some of.
pub(crate) fn evaluate(
    op: MemberOp,
    warp: &Warp,
    step: &Step,
    present: Mask,
    operands: [&Register; 4],
) -> [Register; 2] {
    let [masks, value, selector, limits] = operands;
    let [mut out, mut flag]: [Register; 2] = Default::default();
    if let MemberOp::Shuffle(mode) = op {
        for lane in lanes(present) {
            let source = source_lane(
                mode,
                lane as u32,
                selector.bits[lane] as u32,
                limits.bits[lane] as u32,
            );
            let doubt = selector.unwritten(lane).or(limits.unwritten(lane));
            let (bits, unwritten) =
                fetch(warp, step, value, present, source.unwrap_or(lane as u32));
            out.bits[lane] = bits;
            out.set_unwritten(lane, doubt.spread(step.ty.mask()).or(unwritten));
            flag.bits[lane] = source.is_some().into();
            flag.set_unwritten(lane, doubt.spread(1));
        }
        return [out, flag];
    }
    for (givers, members) in groups(present, masks) {
        let doubtful = lanes(value.doubtful & members).next();
        let doubt = doubtful.map_or(Unwritten::NOTHING, |lane| value.unwritten(lane));
        let matching =
            |lane: usize| members & lanes_where(|other| value.bits[other] == value.bits[lane]);
        let are_same = || matching(first(members)) == members;
        let (common, unwritten) = match op {
            MemberOp::Ballot => combine(WarpOp::Ballot, step.ty, value, members),
            MemberOp::Any => combine(WarpOp::Any, step.ty, value, members),
            MemberOp::All => combine(WarpOp::All, step.ty, value, members),
            MemberOp::Reduce(alu) => combine(WarpOp::Reduce(alu), step.ty, value, members),
            MemberOp::Unanimous => (are_same().into(), doubt.spread(1)),
            MemberOp::MatchAll => {
                (if are_same() { members.into() } else { 0 }, doubt.spread(step.ty.mask()))
            }
            MemberOp::MatchAny => (0, doubt.spread(step.ty.mask())),
            _ => (first(members) as u64, Unwritten::NOTHING),
        };
        for lane in lanes(givers) {
            out.bits[lane] = if op == MemberOp::MatchAny { matching(lane).into() } else { common };
            out.set_unwritten(lane, unwritten);
            flag.bits[lane] =
                u64::from(if op == MemberOp::Elect { common == lane as u64 } else { common != 0 });
            flag.set_unwritten(lane, unwritten.spread(1));
        }
    }
    [out, flag]
}

/// The lane that `shfl.sync` reads, if that is in range.
fn source_lane(mode: Shuffle, lane: u32, selector: u32, limits: u32) -> Option<u32> {
    let (selector, clamp, segment) = (selector & 31, limits & 31, limits >> 8 & 31);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(selector).filter(|&source| source >= bound),
        Shuffle::Down => lane + selector,
        Shuffle::Xor => lane ^ selector,
        Shuffle::Index => lane & segment | selector & !segment,
    };
    (source <= bound).then_some(source)
}
