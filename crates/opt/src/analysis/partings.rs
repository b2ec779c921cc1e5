//! Which jumps a team of threads may take at different times, given the branches that split it.
//!
//! A jump is *divergent* if it passes a place where others of the team may be waiting: the other arm
//! of a branch that splits, or the target of another divergent jump.

use super::{Target, Worklist};
use rustc_hash::FxHashSet;
use warpsmith_ir::{Effect, Function, Label, Op, Region, SideTable};

/// Where a jump goes. `None` is the end of the kernel.
pub type Goal = Option<Target>;

/// A place in the tree of goals. The kernel's end has depth 0, and a loop's head, like the arms of an
/// `If`, lies one level inside its end.
#[derive(Clone, Copy, Default, PartialEq)]
struct Place {
    depth: u32,
    /// The depth of the innermost thing at which threads may be waiting.
    waiting: u32,
    /// The depth of the innermost loop's head.
    head: u32,
}

impl Place {
    fn enter(self, waits: bool) -> Self {
        let depth = self.depth + 1;
        Self { depth, waiting: if waits { depth } else { self.waiting }, ..self }
    }
}

/// An analysis tells it of each construct and each jump that its [`Worklist`] gives.
#[derive(Default)]
pub struct Partings {
    places: SideTable<Region, Place>,
    depths: SideTable<Label, u32>,
    divergent: FxHashSet<Goal>,
}

impl Partings {
    /// Notes a construct in `region`. If it `splits`, threads may wait in it whatever jumps it holds.
    pub fn construct(
        &mut self,
        function: &Function,
        work: &mut Worklist,
        label: Label,
        region: Region,
        splits: bool,
    ) {
        let op = function[label].op;
        let mut place = self.places[region].enter(self.is_divergent(Some(Target::End(label))));
        self.depths[label] = place.depth;
        if let Op::If(_) | Op::Loop(_) = op {
            place = place.enter(splits || self.is_divergent(Some(Target::Head(label))));
        }
        if let Op::Loop(_) = op {
            place.head = place.depth;
        }
        for &inner in op.regions() {
            if std::mem::replace(&mut self.places[inner], place) != place {
                let steers = |&&inst: &&Label| function[inst].op.effect() == Effect::Control;
                function[inner].insts.iter().filter(steers).for_each(|&inst| work.revisit(inst));
            }
        }
    }

    /// Notes the jump that ends `region`, and tells whether that has made its goal divergent.
    pub fn jump(&mut self, work: &mut Worklist, goal: Goal, region: Region) -> bool {
        let is_news = self.leaves_others(goal, region) && self.divergent.insert(goal);
        if let (Some(target), true) = (goal, is_news) {
            work.revisit(target.label());
        }
        is_news
    }

    /// Whether some threads may go there while others still have work to do on the way.
    pub fn is_divergent(&self, goal: Goal) -> bool {
        self.divergent.contains(&goal)
    }

    /// Whether a jump from the end of `region` is one of those that make its goal divergent.
    pub fn leaves_others(&self, goal: Goal, region: Region) -> bool {
        self.places[region].waiting > self.depth(goal)
    }

    /// Whether a jump from the end of `region` leaves a loop on its way.
    pub fn leaves_loop(&self, goal: Goal, region: Region) -> bool {
        self.places[region].head > self.depth(goal)
    }

    pub fn depth(&self, goal: Goal) -> u32 {
        match goal {
            None => 0,
            Some(Target::End(label)) => self.depths[label],
            Some(Target::Head(label)) => self.depths[label] + 1,
        }
    }
}
