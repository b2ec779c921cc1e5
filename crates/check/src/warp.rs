//! The state of one warp: all that it needs to stop at a barrier and go on later.
//!
//! Where its lanes have parted, each group of them has such a state of its own.

use crate::address::Stack;
use crate::barrier::Absence;
use crate::program::{Pc, Reg};
use crate::register::{Mask, Register};
use crate::thread::ThreadId;
use std::ops::{Index, IndexMut};

#[derive(Clone, Default)]
pub(crate) struct Warp {
    /// Where its block is among the resident ones.
    pub slot: usize,
    /// The thread in lane 0.
    pub id: ThreadId,
    pub control: Control,
    pub registers: Vec<Register>,
    pub calls: Vec<Call>,
    pub stack: Stack,
    pub notes: Notes,
}

/// What the checks remember of a warp, which starts afresh in each block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Notes {
    pub absence: Absence,
    /// The lanes that a failed check has ended.
    pub faulted: Mask,
    /// Another warp operation that some lanes ran in place of one of this warp's own, and those lanes.
    pub stand_in: Option<(Pc, Mask)>,
    /// Its next warp operation goes ahead with no wait, since the missing lanes have been reported.
    pub is_excused: bool,
    /// Whether its next barrier leaves global memory unordered, and shared memory.
    pub unordered: [bool; 2],
    /// The phase of the cluster's barrier that follows its last arrival.
    pub cluster_phase: u32,
    /// Its latest poll in this turn, and how often memory had changed by then.
    pub poll: Option<(Pc, u64)>,
    /// Its place in a probe's tables.
    pub probed_as: usize,
}

/// Some lanes of one warp of a resident block.
#[derive(Clone, Copy)]
pub(crate) struct Team {
    pub slot: usize,
    pub warp: ThreadId,
    pub lanes: Mask,
}

/// What the active lanes wait for. They have taken that step, but for a meeting.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wait {
    /// One of the block's barriers.
    Barrier,
    Cluster,
    /// Lanes of this warp that are elsewhere.
    Meeting,
    /// The other warps of the warpgroup, until each has closed this many groups of products.
    Products(usize),
}

/// Where each lane is.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Control {
    /// The next step.
    pub pc: Pc,
    pub active: Mask,
    /// The lanes that have not ended.
    pub live: Mask,
    pub frames: Vec<Frame>,
    pub wait: Option<Wait>,
}

/// A construct or a function that the warp is in.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Frame {
    /// The step that closes the region now running.
    pub close: Pc,
    /// The lanes that wait to go on after the construct.
    pub leaving: Mask,
    /// The lanes that wait for the other arm, or for the next turn.
    pub waiting: Mask,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub site: Pc,
    /// The innermost call so far that is in the same file as the outermost.
    pub users_site: Pc,
    pub routine: usize,
    /// The callee's registers, if it was running already.
    pub saved: Vec<Register>,
}

impl Warp {
    /// A step's result, and its operands, none of which is that register.
    #[inline(always)]
    pub fn split<const N: usize>(
        &mut self,
        result: Reg,
        args: [Reg; N],
    ) -> (&mut Register, [&Register; N]) {
        let (below, rest) = self.registers.split_at_mut(result as usize);
        let (out, above) = rest.split_at_mut(1);
        let pick = |arg: Reg| match arg.checked_sub(result + 1) {
            Some(index) => &above[index as usize],
            None => &below[arg as usize],
        };
        let mut operands = [pick(args[0]); N];
        for index in 1..N {
            operands[index] = pick(args[index]);
        }
        (&mut out[0], operands)
    }

    /// The active lanes.
    #[inline]
    pub fn team(&self) -> Team {
        self.team_of(self.control.active)
    }

    #[inline]
    pub fn team_of(&self, lanes: Mask) -> Team {
        Team { slot: self.slot, warp: self.id, lanes }
    }

    /// The last call in the user's own file on the way to the running step.
    #[inline]
    pub fn caller(&self) -> Option<Pc> {
        self.calls.last().map(|call| call.users_site)
    }

    /// The step that is running.
    pub fn site(&self) -> Pc {
        self.control.pc - 1
    }

    /// The calls that led to the running step, outermost first, and then that step.
    pub fn sites(&self) -> impl Iterator<Item = Pc> {
        self.calls.iter().map(|call| call.site).chain([self.site()])
    }
}

impl Control {
    #[inline]
    pub fn open(&mut self, close: Pc, waiting: Mask) {
        self.frames.push(Frame { close, leaving: 0, waiting });
    }

    #[inline]
    pub fn frame(&mut self, levels_out: u32) -> &mut Frame {
        let index = self.frames.len() - 1 - levels_out as usize;
        &mut self.frames[index]
    }

    /// Goes on with these lanes, or with none to the close of the region.
    #[inline]
    pub fn activate(&mut self, lanes: Mask) {
        self.active = lanes;
        if lanes == 0 {
            self.pc = self.frame(0).close;
        }
    }

    /// Closes the innermost construct, and goes on with the lanes that left through its label.
    #[inline]
    pub fn close(&mut self) {
        let leaving = self.frames.pop().map_or(0, |frame| frame.leaving);
        self.activate(leaving);
    }

    pub fn end(&mut self, lanes: Mask) {
        self.live &= !lanes;
        self.activate(self.active & !lanes);
    }
}

impl Index<Reg> for Warp {
    type Output = Register;

    #[inline]
    fn index(&self, register: Reg) -> &Register {
        &self.registers[register as usize]
    }
}

impl IndexMut<Reg> for Warp {
    #[inline]
    fn index_mut(&mut self, register: Reg) -> &mut Register {
        &mut self.registers[register as usize]
    }
}
