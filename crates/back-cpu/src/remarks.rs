//! What makes a kernel slow on a vector unit, by its place in the source.

use crate::VectorUnit;
use crate::pattern::Pattern;
use warpsmith_ir::{Class, Function, InstData, Kernel, Label, Location, Op, Region, SideTable};
use warpsmith_opt::analysis::{Divergence, Signatures, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cost {
    Gather,
    Scatter,
    /// An atomic, or arithmetic that the unit lacks.
    LaneByLane,
    /// A loop that runs until the last of its lanes has left.
    DivergentLoop,
    BoundsCheck,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub cost: Cost,
    pub location: Option<Location>,
}

/// For a kernel that is about to be widened. What seldom runs is left out.
pub fn survey(kernel: &Kernel, unit: &VectorUnit) -> Vec<Remark> {
    let signatures = Signatures::of(kernel);
    let callees = std::iter::once(None).chain(kernel.callees.keys().map(Some));
    let mut remarks = Vec::new();
    for (function, callee) in kernel.functions().zip(callees) {
        let divergence = Divergence::with_signatures(function, kernel, callee, &signatures);
        let mut surveyor = Surveyor {
            kernel,
            function,
            divergence,
            unit,
            depths: SideTable::default(),
            remarks: &mut remarks,
        };
        surveyor.region(function.body, 0);
    }
    remarks
}

struct Surveyor<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    divergence: Divergence,
    unit: &'a VectorUnit,
    /// How many constructs lie around each.
    depths: SideTable<Label, u32>,
    remarks: &'a mut Vec<Remark>,
}

impl Surveyor<'_> {
    /// Gives the depth of the outermost construct that only some lanes leave from here.
    fn region(&mut self, region: Region, depth: u32) -> u32 {
        let mut outermost = u32::MAX;
        if self.function[region].cold {
            return outermost;
        }
        for &inst in &self.function[region].insts {
            let data = &self.function[inst];
            self.depths[inst] = depth;
            for &inner in data.op.regions() {
                let left = self.region(inner, depth + 1);
                if matches!(data.op, Op::Loop(_)) && left <= depth && self.parts_inside(inner) {
                    self.add(Cost::DivergentLoop, data);
                }
                outermost = outermost.min(left);
            }
            match data.op {
                Op::Break(label) if self.divergence.is_divergent(Target::End(label)) => {
                    outermost = outermost.min(self.depths[label]);
                }
                _ if let Some(cost) = self.cost(data) => self.add(cost, data),
                _ => {}
            }
        }
        outermost
    }

    /// A loop may be left together, for a place that other lanes have gone to already.
    fn parts_inside(&self, body: Region) -> bool {
        self.function.any(body, &mut |inst| {
            matches!(inst.op, Op::If(_)) && !self.divergence.is_uniform(inst.args[0])
        })
    }

    fn add(&mut self, cost: Cost, inst: &InstData) {
        self.remarks.push(Remark { cost, location: self.kernel.locate(inst.span) });
    }

    fn cost(&self, inst: &InstData) -> Option<Cost> {
        if let Op::Check(Class::Bounds, _) = inst.op {
            return Some(Cost::BoundsCheck);
        }
        let varies = |&value| self.divergence.shape(value).stride().is_none();
        let pattern = || Pattern::of(self.function, &self.divergence, inst, self.unit);
        match inst.op {
            _ if self.kernel.warp_width == 1 => None,
            Op::Load(_) if pattern() == Pattern::Scattered => Some(Cost::Gather),
            Op::Store(_) if pattern() == Pattern::Scattered => Some(Cost::Scatter),
            Op::Store(_) if pattern() == Pattern::Same && varies(&inst.args[2]) => {
                Some(Cost::LaneByLane)
            }
            Op::Atomic(..) => Some(Cost::LaneByLane),
            Op::Alu(alu)
                if varies(&inst.results[0])
                    && !self.unit.runs_on_vectors(self.function, alu, inst) =>
            {
                Some(Cost::LaneByLane)
            }
            _ => None,
        }
    }
}
