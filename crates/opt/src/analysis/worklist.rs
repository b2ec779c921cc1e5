//! The order of work for an analysis whose facts flow forwards and round loops.
//!
//! Each step is taken once, in program order, and again only when a fact that it reads has changed.
//! Going over the whole function until nothing changes would take a round for each link of a chain.

use super::Target;
use std::collections::BTreeSet;
use warpsmith_ir::{Function, Inst, Region, SideTable, Value};

#[derive(Clone, Copy)]
pub enum Step {
    /// An instruction, and the region that holds it.
    Inst { inst: Inst, region: Region },
    /// One operand of a jump or of a loop, and the result or parameter that it becomes.
    Pass { from: Value, to: Value },
}

pub struct Worklist {
    steps: Vec<Step>,
    positions: SideTable<Inst, u32>,
    /// The readers of each value form a list through `readers`, from the last back.
    last_reader: SideTable<Value, Option<u32>>,
    readers: Vec<Reader>,
    /// The steps from here on are still to be taken, and so are those in `again`.
    reached: u32,
    again: BTreeSet<u32>,
}

#[derive(Clone, Copy)]
struct Reader {
    position: u32,
    previous: Option<u32>,
}

impl Worklist {
    pub fn of(function: &Function) -> Self {
        let mut this = Self {
            steps: Vec::new(),
            positions: SideTable::beside(&function.insts),
            last_reader: SideTable::beside(&function.values),
            readers: Vec::new(),
            reached: 0,
            again: BTreeSet::new(),
        };
        this.add_region(function, function.body);
        this
    }

    fn add_region(&mut self, function: &Function, region: Region) {
        for &inst in &function[region].insts {
            let data = &function[inst];
            let target = Target::supplied_by(inst, data.op);
            self.positions[inst] = self.steps.len() as u32;
            self.add(Step::Inst { inst, region }, if target.is_some() { &[] } else { &data.args });
            for (&to, &from) in target.iter().flat_map(|it| it.values(function)).zip(&data.args) {
                self.add(Step::Pass { from, to }, &[from]);
            }
            data.op.regions().iter().for_each(|&inner| self.add_region(function, inner));
        }
    }

    fn add(&mut self, step: Step, reads: &[Value]) {
        for &value in reads {
            let previous = self.last_reader[value].replace(self.readers.len() as u32);
            self.readers.push(Reader { position: self.steps.len() as u32, previous });
        }
        self.steps.push(step);
    }

    /// The earliest step that is due, so that a loop settles before anything after it is seen.
    pub fn take(&mut self) -> Option<Step> {
        let position = self.again.pop_first().unwrap_or(self.reached);
        self.reached = self.reached.max(position + 1);
        self.steps.get(position as usize).copied()
    }

    /// Records a fact. If it is news, the steps that read the value are due.
    pub fn update<T: Clone + Default + PartialEq>(
        &mut self,
        facts: &mut SideTable<Value, T>,
        value: Value,
        fact: T,
    ) {
        if facts[value] == fact {
            return;
        }
        facts[value] = fact;
        let mut next = self.last_reader[value];
        while let Some(Reader { position, previous }) = next.map(|at| self.readers[at as usize]) {
            self.make_due(position);
            next = previous;
        }
    }

    pub fn revisit(&mut self, inst: Inst) {
        self.make_due(self.positions[inst]);
    }

    /// Makes every step due.
    pub fn restart(&mut self) {
        self.reached = 0;
        self.again.clear();
    }

    fn make_due(&mut self, position: u32) {
        if position < self.reached {
            self.again.insert(position);
        }
    }
}
