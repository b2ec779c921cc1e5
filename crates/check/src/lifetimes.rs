//! How long each value needs its register, so that a warp's registers stay few and in the cache.

use warpsmith_ir::{Function, Inst, Local, Op, Region, SideTable, Value, WarpOp};

#[derive(Default)]
pub(crate) struct Lifetimes {
    /// The last instruction of the value's own region that uses it, or holds a use of it.
    last_user: SideTable<Value, Option<Inst>>,
    /// For the result of a `Get`: when its local is next set.
    next_set: SideTable<Value, Option<u32>>,
    /// When each instruction and all that it holds are over.
    end: SideTable<Inst, u32>,
    /// Whether a region holds a step that expects other lanes to be there or to have ended.
    waits: SideTable<Region, bool>,
    is_read: SideTable<Local, bool>,
}

/// The state of the walk that finds the lifetimes.
#[derive(Default)]
struct Walk {
    found: Lifetimes,
    now: u32,
    path: Vec<Inst>,
    depth: SideTable<Value, usize>,
    gets_since_set: SideTable<Local, Vec<Value>>,
}

impl Lifetimes {
    pub fn of(function: &Function) -> Self {
        let mut walk = Walk::default();
        walk.find_waits(function, function.body);
        function.walk(function.body, &mut |_, data| {
            if let Op::Get(local) = data.op {
                walk.found.is_read[local] = true;
            }
        });
        walk.region(function, function.body);
        walk.found
    }

    pub fn last_user(&self, value: Value) -> Option<Inst> {
        self.last_user[value]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.last_user[value].is_some()
    }

    pub fn is_read(&self, local: Local) -> bool {
        self.is_read[local]
    }

    /// Whether the local that `Get` read keeps this value for as long as it is used.
    pub fn stays_in_local(&self, value: Value) -> bool {
        match (self.next_set[value], self.last_user[value]) {
            (Some(set), Some(user)) => set > self.end[user],
            _ => true,
        }
    }

    /// Whether an `If` runs its arms in order. Lanes that will not wait go first, since they may
    /// end, and then count as arrived.
    pub fn runs_in_order(&self, [then, otherwise]: [Region; 2]) -> bool {
        !self.waits[then] || self.waits[otherwise]
    }
}

impl Walk {
    fn find_waits(&mut self, function: &Function, region: Region) -> bool {
        let mut waits = false;
        for &inst in &function[region].insts {
            let op = function[inst].op;
            waits |= matches!(
                op,
                Op::Barrier
                    | Op::NamedBarrier(_)
                    | Op::Warp(WarpOp::ExpectLanes | WarpOp::Members(_))
            );
            for &inner in op.regions() {
                waits |= self.find_waits(function, inner);
            }
        }
        self.found.waits[region] = waits;
        waits
    }

    fn region(&mut self, function: &Function, region: Region) {
        let depth = self.path.len();
        for &inst in &function[region].insts {
            let data = &function[inst];
            if matches!(data.op, Op::Set(local) if !self.found.is_read[local]) {
                continue;
            }
            self.now += 1;
            self.path.push(inst);
            for &arg in &data.args {
                self.found.last_user[arg] = Some(self.path[self.depth[arg]]);
            }
            match data.op {
                Op::Get(local) => self.gets_since_set[local].push(data.results[0]),
                Op::Set(local) => {
                    for value in self.gets_since_set[local].drain(..) {
                        self.found.next_set[value] = Some(self.now);
                    }
                }
                Op::If(arms) if !self.found.runs_in_order(arms) => {
                    arms.iter().rev().for_each(|&arm| self.region(function, arm));
                }
                op => op.regions().iter().for_each(|&inner| self.region(function, inner)),
            }
            self.path.pop();
            self.found.end[inst] = self.now;
            for &result in &data.results {
                self.depth[result] = depth;
            }
        }
    }
}
