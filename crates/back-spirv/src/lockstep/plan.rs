//! Which values a whole team agrees on, and which jumps it takes together.

use warpsmith_ir::{
    Effect, Function, Inst, InstData, Op, Region, Shuffle, SideTable, Space, Special, Value, WarpOp,
};
use warpsmith_opt::analysis::{Goal, Partings, Step, Target, Worklist};

/// The threads that must run collective operations together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Team {
    Block,
    Warp,
}

impl Team {
    pub fn is_collective(self, op: Op) -> bool {
        op == Op::Barrier || self == Self::Warp && matches!(op, Op::Warp(_))
    }
}

pub fn goal_of(op: Op) -> Option<Goal> {
    if matches!(op, Op::Return | Op::Exit) { Some(None) } else { Target::of(op).map(Some) }
}

pub struct Plan<'a> {
    function: &'a Function,
    team: Team,
    /// Whether a thread that has left is gone. Otherwise it tags along, and knows only what can be
    /// computed without touching memory.
    leavers_vanish: bool,
    /// The collective operations, the constructs that hold them, and in the end those that the whole
    /// team may jump out of.
    spine: SideTable<Inst, bool>,
    varying: SideTable<Value, bool>,
    partings: Partings,
}

impl<'a> Plan<'a> {
    pub fn of(function: &'a Function, team: Team) -> Self {
        let mut plan = Self::solve(function, team, false);
        // A construct that joins the spine brings in those that jump to it.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            plan.extend_spine(function.body, &mut has_grown);
        }
        plan
    }

    /// Whether a thread could be elsewhere while others of its team run a collective operation.
    pub fn is_needed(function: &Function, team: Team) -> bool {
        function.any(function.body, &mut |inst| team.is_collective(inst.op))
            && Plan::solve(function, team, true).may_miss_collective(function.body, &mut None)
    }

    pub fn is_on_spine(&self, inst: Inst) -> bool {
        self.spine[inst]
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.varying[value]
    }

    /// Whether some threads may go there while others still have work to do on the way.
    pub fn is_divergent(&self, goal: Goal) -> bool {
        self.partings.is_divergent(goal)
    }

    fn solve(function: &'a Function, team: Team, leavers_vanish: bool) -> Self {
        let mut plan = Self {
            function,
            team,
            leavers_vanish,
            spine: SideTable::beside(&function.insts),
            varying: SideTable::beside(&function.values),
            partings: Partings::default(),
        };
        plan.find_collectives(function.body);
        let mut work = Worklist::of(function);
        while let Some(step) = work.take() {
            match step {
                Step::Inst { inst, region } => plan.instruction(&mut work, inst, region),
                Step::Pass { from, to } if plan.varying[from] => plan.vary(&mut work, &[to]),
                Step::Pass { .. } => {}
            }
        }
        plan
    }

    fn find_collectives(&mut self, region: Region) -> bool {
        let (function, mut found) = (self.function, false);
        for &inst in &function[region].insts {
            let op = function[inst].op;
            self.spine[inst] = self.team.is_collective(op);
            for &inner in op.regions() {
                self.spine[inst] |= self.find_collectives(inner);
            }
            found |= self.spine[inst];
        }
        found
    }

    /// Gives the depth of the outermost goal on the spine that the whole team jumps to from here.
    fn extend_spine(&mut self, region: Region, has_grown: &mut bool) -> u32 {
        let (function, mut outermost) = (self.function, u32::MAX);
        for &inst in &function[region].insts {
            let op = function[inst].op;
            for &inner in op.regions() {
                let reached = self.extend_spine(inner, has_grown);
                if reached < self.partings.depth(Some(Target::End(inst))) {
                    *has_grown |= !std::mem::replace(&mut self.spine[inst], true);
                }
                outermost = outermost.min(reached);
            }
            let Some(goal) = goal_of(op).filter(|&goal| !self.is_divergent(goal)) else { continue };
            outermost = outermost.min(match goal {
                Some(target) if !self.spine[target.label()] => u32::MAX,
                _ => self.partings.depth(goal),
            });
        }
        outermost
    }

    fn instruction(&mut self, work: &mut Worklist, inst: Inst, region: Region) {
        let (function, data) = (self.function, &self.function[inst]);
        if let Some(goal) = goal_of(data.op) {
            if let (true, Some(target)) = (self.partings.jump(work, goal, region), goal) {
                self.vary(work, target.values(function));
            }
        } else if let Some(&first) = data.op.regions().first() {
            // Those who tag along skip a construct with no collective operation, and learn nothing.
            let is_skipped = !self.leavers_vanish && !self.spine[inst];
            if is_skipped {
                self.vary(work, &function[first].params);
                self.vary(work, &data.results);
            }
            let splits = self.splits(data) || is_skipped && matches!(data.op, Op::Loop(_));
            self.partings.construct(function, work, inst, region, splits);
        } else if !self.agrees_on(data) {
            self.vary(work, &data.results);
        }
    }

    fn splits(&self, data: &InstData) -> bool {
        matches!(data.op, Op::If(_)) && !self.is_uniform(data.args[0])
    }

    fn vary(&mut self, work: &mut Worklist, values: &[Value]) {
        values.iter().for_each(|&value| work.update(&mut self.varying, value, true));
    }

    /// `left_for` is the depth of the outermost goal that some thread may have left for.
    fn may_miss_collective(&self, region: Region, left_for: &mut Option<u32>) -> bool {
        self.function[region].insts.iter().any(|&inst| {
            let data = &self.function[inst];
            if let Some(goal) =
                goal_of(data.op).filter(|&it| self.partings.leaves_others(it, region))
            {
                let depth = self.partings.depth(goal);
                *left_for = Some(left_for.map_or(depth, |other| other.min(depth)));
            }
            if data.op.regions().is_empty() {
                return self.spine[inst] && left_for.is_some();
            }
            let end = self.partings.depth(Some(Target::End(inst)));
            let mut regions = data.op.regions().iter();
            let inside = regions.any(|&inner| self.may_miss_collective(inner, left_for));
            let thins_out = matches!(data.op, Op::Loop(_)) && left_for.is_some_and(|it| it <= end);
            left_for.take_if(|depth| *depth >= end);
            inside || self.spine[inst] && (self.splits(data) || thins_out)
        })
    }

    fn agrees_on(&self, data: &InstData) -> bool {
        let all_uniform = data.args.iter().all(|&arg| self.is_uniform(arg));
        match data.op {
            Op::Special(Special::ThreadIdx(_) | Special::LaneId) | Op::SlotAddress(_) => false,
            Op::Warp(_) if self.team == Team::Block => false,
            Op::Warp(WarpOp::Shuffle(mode)) => {
                mode == Shuffle::Index && self.is_uniform(data.args[1])
            }
            Op::Warp(_) => true,
            Op::Load(access) => {
                let is_common = access.space != Space::Private && access.atomic.is_none();
                self.leavers_vanish && all_uniform && is_common
            }
            op => all_uniform && op.effect() == Effect::Pure,
        }
    }
}
