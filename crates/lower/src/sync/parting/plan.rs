//! Cuts a function into segments, at each place where a lane may have to wait.

use warpsmith_ir::{Def, Effect, Function, Inst, Label, Op, Region, SideTable, Value, WarpOp};

/// Segments are numbered in program order, so lanes meet again if the lowest always goes first.
pub type Pc = u32;

#[derive(Default)]
pub struct Plan {
    pub segments: Vec<Segment>,
    /// The constructs that are cut up, since they hold such a place.
    pub is_open: SideTable<Label, bool>,
    /// The segment that takes up each such place, or starts a turn of each open loop.
    pub entry: SideTable<Inst, Option<Pc>>,
    /// Where a `Break` and a `Continue` of an open construct go.
    pub after: SideTable<Label, Pc>,
    pub latch: SideTable<Label, Pc>,
    /// For a value that outlives its segment: its place among those, and the last segment that needs it.
    pub kept: SideTable<Value, Option<(u32, Pc)>>,
    pub kept_count: u32,
}

#[derive(Default)]
pub struct Segment {
    /// The operation whose results have just come.
    pub receives: Option<Inst>,
    /// It follows a loop that waits.
    pub ends_wait: bool,
    /// The values that it takes from others.
    pub inputs: Vec<Value>,
    pub insts: Vec<Inst>,
    pub end: End,
}

#[derive(Clone, Copy, Default)]
pub enum End {
    /// Its last instruction is a jump.
    #[default]
    Jumped,
    Next,
    /// It runs the head of an `If`, whose first arm is next.
    Branch {
        head: Inst,
        otherwise: Pc,
    },
    Enter(Label),
    Repeat {
        head: Pc,
        waits: bool,
    },
    /// It waits for the other lanes of this operation.
    Meet(Inst),
}

/// Whether it is a barrier at which a warp arrives once, wherever each of its lanes is.
pub fn is_barrier(op: Op) -> bool {
    op == Op::Barrier || matches!(op, Op::Cluster(op) if op.is_barrier())
}

/// Whether all the lanes that an operation names, or else all of the warp, must come to it.
pub fn is_meeting(op: Op) -> bool {
    match op {
        Op::Warp(op) => matches!(
            op,
            WarpOp::Members(_) | WarpOp::LoadMatrix { .. } | WarpOp::Mma(_) | WarpOp::Tile(_)
        ),
        _ => op.is_collective() || is_barrier(op),
    }
}

/// Whether a value is as well made again as kept.
pub fn is_free(function: &Function, value: Value) -> bool {
    match function.def(value) {
        Def::Const(_) | Def::Undef => true,
        Def::Param(region) => region == function.body,
        Def::Result(inst) => {
            function[inst].args.is_empty() && function[inst].op.effect() == Effect::Pure
        }
    }
}

struct Cutter<'a> {
    function: &'a Function,
    is_waiting: SideTable<Label, bool>,
    plan: Plan,
    /// The segment that has each value at hand, and the one in which it began to exist.
    at_hand: SideTable<Value, Option<Pc>>,
    born: SideTable<Value, Pc>,
    /// The open loops so far: the head of each, and the earlier values that it uses.
    loops: Vec<(Pc, Vec<Value>)>,
}

impl Plan {
    pub fn of(function: &Function, waits: &[Label]) -> Self {
        let mut cutter = Cutter {
            function,
            is_waiting: SideTable::default(),
            plan: Self::default(),
            at_hand: SideTable::default(),
            born: SideTable::default(),
            loops: Vec::new(),
        };
        waits.iter().for_each(|&label| cutter.is_waiting[label] = true);
        cutter.mark_open(function.body);
        cutter.plan.segments.push(Segment::default());
        cutter.region(function.body);
        cutter.plan
    }
}

impl Cutter<'_> {
    fn mark_open(&mut self, region: Region) -> bool {
        let mut has_cut = false;
        for &inst in &self.function[region].insts {
            let op = self.function[inst].op;
            let holds_cut =
                op.regions().iter().fold(false, |any, &inner| self.mark_open(inner) | any);
            self.plan.is_open[inst] = holds_cut || self.is_waiting[inst];
            has_cut |= self.plan.is_open[inst] || is_meeting(op);
        }
        has_cut
    }

    fn pc(&self) -> Pc {
        self.plan.segments.len() as Pc - 1
    }

    fn current(&mut self) -> &mut Segment {
        self.plan.segments.last_mut().expect("there is always one")
    }

    /// Ends the segment, and gives the number of the next.
    fn cut(&mut self, end: End) -> Pc {
        self.current().end = end;
        self.plan.segments.push(Segment::default());
        self.pc()
    }

    fn region(&mut self, region: Region) {
        for &inst in &self.function[region].insts {
            let op = self.function[inst].op;
            if self.plan.is_open[inst] {
                self.construct(inst);
            } else if is_meeting(op) {
                self.meeting(inst);
            } else {
                self.include(inst);
            }
        }
    }

    fn include(&mut self, inst: Inst) {
        self.note_uses_within(inst);
        self.current().insts.push(inst);
    }

    fn note_uses_within(&mut self, inst: Inst) {
        let function = self.function;
        self.note_uses(inst);
        for &region in function[inst].op.regions() {
            self.define(&function[region].params, true);
            function[region].insts.iter().for_each(|&inner| self.note_uses_within(inner));
        }
        self.define(&function[inst].results, true);
    }

    fn define(&mut self, values: &[Value], is_at_hand: bool) {
        for &value in values {
            self.born[value] = self.pc();
            self.at_hand[value] = is_at_hand.then_some(self.pc());
        }
    }

    fn note_uses(&mut self, inst: Inst) {
        let pc = self.pc();
        for &value in &self.function[inst].args {
            if self.at_hand[value].replace(pc) == Some(pc) {
                continue;
            }
            self.current().inputs.push(value);
            if is_free(self.function, value) {
                continue;
            }
            let Plan { kept, kept_count, .. } = &mut self.plan;
            let (_, last) = kept[value].get_or_insert_with(|| {
                *kept_count += 1;
                (*kept_count - 1, pc)
            });
            *last = pc.max(*last);
            if let Some((_, outlived)) =
                self.loops.iter_mut().find(|(head, _)| *head > self.born[value])
            {
                outlived.push(value);
            }
        }
    }

    fn meeting(&mut self, inst: Inst) {
        self.plan.entry[inst] = Some(self.cut(End::Next));
        let data = &self.function[inst];
        let exchanges = matches!(data.op, Op::Warp(WarpOp::Members(_)));
        if exchanges {
            self.note_uses(inst);
        }
        self.cut(End::Meet(inst));
        if exchanges {
            self.current().receives = Some(inst);
            self.define(&data.results, true);
        } else if !is_barrier(data.op) {
            self.include(inst);
        }
    }

    fn construct(&mut self, label: Label) {
        let function = self.function;
        self.note_uses(label);
        match function[label].op {
            Op::If([then, otherwise]) => {
                let head = self.pc() as usize;
                self.cut(End::Jumped);
                self.region(then);
                let second = self.cut(End::Jumped);
                self.plan.segments[head].end = End::Branch { head: label, otherwise: second };
                self.region(otherwise);
            }
            Op::Loop(body) => {
                let head = self.cut(End::Enter(label));
                self.plan.entry[label] = Some(head);
                self.define(&function[body].params, false);
                self.loops.push((head, Vec::new()));
                self.region(body);
                let latch = self.cut(End::Jumped);
                self.plan.latch[label] = latch;
                for value in self.loops.pop().into_iter().flat_map(|(_, outlived)| outlived) {
                    self.plan.kept[value] = self.plan.kept[value].map(|(place, _)| (place, latch));
                }
                self.current().end = End::Repeat { head, waits: self.is_waiting[label] };
            }
            op => self.region(op.regions()[0]),
        }
        let end = self.current().end;
        self.plan.after[label] = self.cut(end);
        self.current().ends_wait = self.is_waiting[label];
        self.define(&function[label].results, false);
    }
}
