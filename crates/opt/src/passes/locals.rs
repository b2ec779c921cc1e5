//! Turns locals into SSA values, which travel as the results of constructs and loops' parameters.

use crate::rewrite::Renaming;
use rustc_hash::FxHashMap;
use std::ops::Range;
use warpsmith_ir::{Function, Inst, Label, Local, Op, Region, SideTable, Table, Value};

pub fn promote_locals(function: &mut Function) {
    if function.locals.is_empty() {
        return;
    }
    let mut survey = Survey::default();
    survey.region(function, function.body);
    let mut promoter = Promoter {
        survey,
        current: SideTable::beside(&function.locals),
        carried: FxHashMap::default(),
        renamed: Renaming::default(),
        function,
    };
    promoter.region(promoter.function.body);
    function.locals = Table::default();
}

/// The stretch of the program, in instruction numbers, outside which a local's value is dead.
#[derive(Clone, Copy)]
struct Life {
    start: u32,
    /// The last read.
    end: u32,
    /// The region of the first access, if that is a `Set`. It comes before any access in there.
    home: Option<Region>,
    /// Where the outermost loop around the first access starts, or else that access.
    outermost_start: u32,
    /// The outermost loop whose next turn may read the local again.
    read_in: Option<Label>,
}

#[derive(Default)]
struct Survey {
    clock: u32,
    lives: SideTable<Local, Option<Life>>,
    sets: Vec<Local>,
    /// Each construct's stretch of instruction numbers, and its stretch of `sets`.
    constructs: FxHashMap<Label, (Range<u32>, Range<usize>)>,
    open_regions: SideTable<Region, bool>,
    open_loops: Vec<(u32, Label)>,
}

impl Survey {
    fn region(&mut self, function: &Function, region: Region) {
        self.open_regions[region] = true;
        for &inst in &function[region].insts {
            self.clock += 1;
            match function[inst].op {
                Op::Get(local) => self.access(local, None),
                Op::Set(local) => {
                    self.sets.push(local);
                    self.access(local, Some(region));
                }
                op if !op.regions().is_empty() => self.construct(function, inst, op),
                _ => {}
            }
        }
        self.open_regions[region] = false;
    }

    fn construct(&mut self, function: &Function, label: Label, op: Op) {
        let (start, first_set, loops) = (self.clock, self.sets.len(), self.open_loops.len());
        if let Op::Loop(_) = op {
            self.open_loops.push((start, label));
        }
        for &inner in op.regions() {
            self.region(function, inner);
        }
        self.open_loops.truncate(loops);
        self.constructs.insert(label, (start..self.clock, first_set..self.sets.len()));
    }

    fn access(&mut self, local: Local, set_in: Option<Region>) {
        let (start, end) = (self.clock, 0);
        let outermost_start = self.open_loops.first().map_or(start, |&(start, _)| start);
        let life = self.lives[local].get_or_insert(Life {
            start,
            end,
            home: set_in,
            outermost_start,
            read_in: None,
        });
        if set_in.is_some() {
            return;
        }
        if !life.home.is_some_and(|home| self.open_regions[home]) {
            life.start = life.outermost_start;
        }
        life.end = self.clock;
        let outside = self.open_loops.partition_point(|&(start, _)| start < life.start);
        life.read_in = self.open_loops.get(outside).map(|&(_, label)| label).or(life.read_in);
    }

    /// The locals that a construct sets: those that its next turn may read, and those read after it.
    fn carried(&self, label: Label) -> Carried {
        let (stretch, sets) = &self.constructs[&label];
        let mut assigned = self.sets[sets.clone()].to_vec();
        assigned.sort_unstable();
        assigned.dedup();
        let mut carried = Carried::default();
        for &local in &assigned {
            let Some(life) = self.lives[local] else { continue };
            // A jump that ends a loop's body stands at its very end, after the last construct.
            let end =
                life.read_in.map_or(life.end, |label| life.end.max(self.constructs[&label].0.end));
            if life.start <= stretch.start && end > stretch.start {
                carried.params.push(local);
            }
            if end > stretch.end {
                carried.results.push(local);
            }
        }
        Carried { assigned, ..carried }
    }
}

#[derive(Default)]
struct Carried {
    assigned: Vec<Local>,
    params: Vec<Local>,
    results: Vec<Local>,
}

struct Promoter<'a> {
    function: &'a mut Function,
    survey: Survey,
    current: SideTable<Local, Option<Value>>,
    carried: FxHashMap<Label, Carried>,
    renamed: Renaming,
}

impl Promoter<'_> {
    fn region(&mut self, region: Region) {
        let mut insts = std::mem::take(&mut self.function[region].insts);
        insts.retain(|&inst| self.keep(inst));
        self.function[region].insts = insts;
    }

    fn keep(&mut self, inst: Inst) -> bool {
        self.renamed.apply(&mut self.function[inst].args);
        match self.function[inst].op {
            Op::Get(local) => {
                let value = read(self.function, &self.current, local);
                self.renamed.insert(self.function[inst].results[0], value);
                return false;
            }
            Op::Set(local) => {
                self.current[local] = Some(self.function[inst].args[0]);
                return false;
            }
            Op::Break(label) => {
                pass(self.function, &self.current, inst, &self.carried[&label].results)
            }
            Op::Continue(label) => {
                pass(self.function, &self.current, inst, &self.carried[&label].params)
            }
            op if !op.regions().is_empty() => self.construct(inst, op),
            _ => {}
        }
        true
    }

    fn construct(&mut self, label: Label, op: Op) {
        let carried = self.survey.carried(label);
        let before: Vec<_> =
            carried.assigned.iter().map(|&local| (local, self.current[local])).collect();
        if let Op::Loop(body) = op {
            pass(self.function, &self.current, label, &carried.params);
            for &local in &carried.params {
                self.current[local] =
                    Some(self.function.add_param(body, self.function.locals[local]));
            }
        }
        self.carried.insert(label, carried);
        for &region in op.regions() {
            self.region(region);
            for &(local, value) in &before {
                self.current[local] = value;
            }
        }
        for local in self.carried.remove(&label).into_iter().flat_map(|carried| carried.results) {
            self.current[local] =
                Some(self.function.add_result(label, self.function.locals[local]));
        }
    }
}

fn read(function: &mut Function, current: &SideTable<Local, Option<Value>>, local: Local) -> Value {
    current[local].unwrap_or_else(|| function.undef(function.locals[local]))
}

/// Adds the values of `locals` to the operands of `inst`.
fn pass(
    function: &mut Function,
    current: &SideTable<Local, Option<Value>>,
    inst: Inst,
    locals: &[Local],
) {
    for &local in locals {
        let value = read(function, current, local);
        function[inst].args.push(value);
    }
}
