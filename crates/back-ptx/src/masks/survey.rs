//! Finds where lanes part company, and which code cares who is present.

use warpsmith_ir::{Function, Inst, InstData, Label, Op, Region, SideTable, WarpOp};
use warpsmith_opt::analysis::Divergence;

/// The depth that stands for no construct at all.
const NOWHERE: u32 = u32::MAX;

/// Whether it spans the active lanes. Matrix operations have no mask, since all 32 lanes take part.
pub fn takes_mask(op: Op) -> bool {
    use WarpOp::*;
    matches!(op, Op::Warp(op) if !matches!(op, ExpectLanes | Members(_) | LoadMatrix { .. } | Mma(_) | Warpgroup(_)))
}

/// The jumps to one place.
#[derive(Clone, Default)]
pub struct Jumps {
    pub all: Vec<Inst>,
    leave_a_loop: bool,
}

impl Jumps {
    /// Whether all the lanes that come here take one jump at one time.
    pub fn are_one(&self) -> bool {
        self.all.len() == 1 && !self.leave_a_loop
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sequel {
    #[default]
    Work,
    /// The thread ends without meeting any other again.
    Solitude,
    /// The thread ends at once.
    End,
}

#[derive(Clone, Default)]
pub struct Construct {
    pub depth: u32,
    /// The depth of the outermost construct that a jump in here names.
    pub reach: u32,
    /// The same, for jumps that some lanes may take while others that came in with them do not.
    divergent_reach: u32,
    /// Whether something in here takes a mask.
    pub uses_mask: bool,
    pub breaks: Jumps,
    pub continues: Jumps,
    pub sequel: Sequel,
}

impl Construct {
    /// Whether some lanes may jump past its end while others come to it.
    pub fn is_ragged(&self) -> bool {
        self.divergent_reach < self.depth
    }

    /// Whether a loop's later turns may have fewer lanes than its first.
    pub fn thins_out(&self) -> bool {
        self.divergent_reach <= self.depth
    }
}

pub struct Survey {
    pub constructs: SideTable<Label, Construct>,
    pub loops: Vec<Label>,
}

impl Survey {
    pub fn of(function: &Function, divergence: &Divergence) -> Self {
        let mut survey = Self { constructs: SideTable::default(), loops: Vec::new() };
        let meets = &mut |inst: &InstData| inst.op.is_collective();
        for &inst in function[function.body].insts.iter().rev() {
            survey.constructs[inst].sequel = Sequel::Solitude;
            let data = &function[inst];
            if meets(data) || data.op.regions().iter().any(|&inner| function.any(inner, meets)) {
                break;
            }
        }
        let mut walk = Walk { function, divergence, survey: &mut survey, innermost_loop: 0 };
        let mut body = Construct::default();
        walk.region(function.body, &mut body, false);
        survey
    }

    /// Whether a thread that reaches the end of `region` is as good as ended. It may then stay in
    /// masks: PTX waits only for those that have not exited. That includes the way to a fault's report.
    pub fn ends_thread(&self, function: &Function, region: Region) -> bool {
        match function.terminator(region).op {
            Op::Break(label) => match self.constructs[label].sequel {
                Sequel::Work => false,
                Sequel::Solitude => function[region].cold,
                Sequel::End => true,
            },
            Op::Continue(_) => false,
            _ => true,
        }
    }
}

struct Walk<'a> {
    function: &'a Function,
    divergence: &'a Divergence,
    survey: &'a mut Survey,
    /// Its depth.
    innermost_loop: u32,
}

impl Walk<'_> {
    /// Adds what `region` holds to `owner`. `partial` says whether some of the lanes that entered
    /// the owner may be elsewhere.
    fn region(&mut self, region: Region, owner: &mut Construct, mut partial: bool) {
        let function = self.function;
        let ends = self.survey.ends_thread(function, region);
        let (&last, insts) =
            function[region].insts.split_last().expect("a region has a terminator");
        for (at, &inst) in insts.iter().enumerate() {
            let data = &function[inst];
            if data.op.regions().is_empty() {
                owner.uses_mask |= takes_mask(data.op);
                continue;
            }
            let is_last = at + 1 == insts.len();
            let returns = match function[last].op {
                Op::Break(label) => self.survey.constructs[label].sequel == Sequel::End,
                _ => ends,
            };
            if is_last && returns {
                self.survey.constructs[inst].sequel = Sequel::End;
            }
            let inner = self.construct(inst, owner.depth + 1);
            owner.uses_mask |= inner.uses_mask;
            owner.note_jump(inner.reach, partial);
            owner.note_jump(inner.divergent_reach, true);
            partial |= inner.is_ragged();
        }
        if let (Op::Break(label) | Op::Continue(label), false) = (function[last].op, ends) {
            let target = &mut self.survey.constructs[label];
            let is_break = function[last].op == Op::Break(label);
            let jumps = if is_break { &mut target.breaks } else { &mut target.continues };
            jumps.all.push(last);
            jumps.leave_a_loop |= self.innermost_loop + u32::from(is_break) > target.depth;
            owner.note_jump(target.depth, partial);
        }
    }

    fn construct(&mut self, label: Label, depth: u32) -> &Construct {
        let (data, outer_loop) = (&self.function[label], self.innermost_loop);
        self.survey.constructs[label].depth = depth;
        let mut found =
            Construct { depth, reach: NOWHERE, divergent_reach: NOWHERE, ..Construct::default() };
        let is_loop = matches!(data.op, Op::Loop(_));
        if is_loop {
            self.innermost_loop = depth;
            self.survey.loops.push(label);
        }
        let parts = matches!(data.op, Op::If(_)) && !self.divergence.is_uniform(data.args[0]);
        data.op.regions().iter().for_each(|&region| self.region(region, &mut found, parts));
        self.innermost_loop = outer_loop;
        if is_loop && found.thins_out() {
            found.note_jump(found.reach, true);
        }
        let known = &mut self.survey.constructs[label];
        (known.reach, known.divergent_reach) = (found.reach, found.divergent_reach);
        known.uses_mask = found.uses_mask;
        known
    }
}

impl Construct {
    fn note_jump(&mut self, depth: u32, is_divergent: bool) {
        self.reach = self.reach.min(depth);
        if is_divergent {
            self.divergent_reach = self.divergent_reach.min(depth);
        }
    }
}
