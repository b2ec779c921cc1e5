//! Threads that wait for each other through memory.
//!
//! The lanes of a subgroup run in step, and Vulkan does not promise that one subgroup lets another
//! run. So what can be made to work is, and any other endless wait becomes a fault.

use warpsmith_ir::Purpose;
use warpsmith_ir::{Alu, Class, Kernel, Op, Special, Values, WarpOp};
use warpsmith_lower::turns::start_each_turn;
use warpsmith_opt::analysis::{
    Incoming, counts_on_lockstep, is_volatile_shared, takes_lock, waiting_loops,
};
use warpsmith_opt::{break_in_place_of_ending, edit, has, rewrite};

/// Some seconds on a software driver. A GPU's watchdog comes sooner.
const MAX_TURNS: u64 = 1 << 27;

pub fn lower_waiting(kernel: &mut Kernel, subgroup: u32) {
    let loops = waiting_loops(&kernel.body);
    let locks = loops.iter().any(|&label| takes_lock(&kernel.body, label));
    let messages =
        [Purpose::StuckWait, Purpose::StuckLock].map(|purpose| kernel.message_for(purpose));
    let incoming = Incoming::of(&kernel.body);
    edit(&mut kernel.body, |b| {
        for label in loops {
            let Some(message) = messages[usize::from(takes_lock(b, label))] else { continue };
            let body = b[label].op.regions()[0];
            start_each_turn(b, label, incoming.continues(body), |b, turn| {
                let has_hope = b.alu_with(Alu::LeU, turn, MAX_TURNS);
                b.emit(Op::Check(Class::Hang, message), &[has_hope], &[]);
            });
        }
    });
    let cooperates = |op| matches!(op, Op::Barrier | Op::Warp(_) | Op::Special(Special::LaneId));
    if !locks {
        keep_volatile_lanes_in_step(kernel);
    } else if !has(kernel, |inst| cooperates(inst.op)) {
        run_one_lane_at_a_time(kernel, subgroup);
    }
}

/// Otherwise the lane that has won a lock would wait for those that still want it.
fn run_one_lane_at_a_time(kernel: &mut Kernel, subgroup: u32) {
    kernel.warp_width = subgroup;
    edit(&mut kernel.body, |b| {
        let (body, first) = (b.body, b.i32(0));
        let thread = std::mem::take(&mut b[body].insts);
        let (label, turn) = b.begin_loop(&[first], &[]);
        let (lane, is_over) =
            (b.special(Special::LaneId), b.alu_with(Alu::Eq, turn[0], subgroup.into()));
        b.when(is_over, |b| b.break_to(label, &[]));
        let is_mine = b.alu(Alu::Eq, &[lane, turn[0]]);
        let own = b.begin_if(is_mine, &[]);
        thread.iter().for_each(|&inst| b.append(inst));
        b.end();
        // A driver could move a path that leaves the loop to after it, where the lanes meet again.
        break_in_place_of_ending(b, own);
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        let next = b.alu_with(Alu::Add, turn[0], 1);
        b.continue_to(label, &[next]);
        b.end();
    });
}

fn keep_volatile_lanes_in_step(kernel: &mut Kernel) {
    if !counts_on_lockstep(kernel) {
        return;
    }
    rewrite(&mut kernel.body, |b, inst| {
        if !matches!(inst.op, Op::Store(access) if is_volatile_shared(access)) {
            return None;
        }
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        b.emit(inst.op, &inst.args, &[]);
        b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        Some(Values::new())
    });
}
