//! Moves pure instructions into the branch that holds all their uses, so other paths skip them.

use warpsmith_ir::{Effect, Function, Inst, Op, Region, SideTable, Value};

pub fn sink_into_branches(function: &mut Function) {
    let mut sinker = Sinker {
        nesting: SideTable::beside(&function.regions),
        users: SideTable::beside(&function.values),
        arrivals: SideTable::beside(&function.regions),
    };
    sinker.region(function, function.body);
    for region in function.regions.keys() {
        function[region].insts.splice(..0, sinker.arrivals[region].drain(..).rev());
    }
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    parent: Option<Region>,
    depth: u32,
    repeats: bool,
}

struct Sinker {
    nesting: SideTable<Region, Nesting>,
    /// The innermost region around all the uses seen so far.
    users: SideTable<Value, Option<Region>>,
    /// What will stand at the start of each region, last first.
    arrivals: SideTable<Region, Vec<Inst>>,
}

impl Sinker {
    /// Goes backwards, so that a value's users have settled before it does.
    fn region(&mut self, function: &mut Function, region: Region) {
        let mut insts = std::mem::take(&mut function[region].insts);
        insts.reverse();
        insts.retain(|&inst| {
            let op = function[inst].op;
            for &inner in op.regions() {
                let (depth, repeats) = (self.nesting[region].depth + 1, matches!(op, Op::Loop(_)));
                self.nesting[inner] = Nesting { parent: Some(region), depth, repeats };
                self.region(function, inner);
            }
            let users =
                (op.effect() == Effect::Pure).then(|| self.users[function[inst].results[0]]);
            let home = users.flatten().map_or(region, |users| self.outside_loops(users, region));
            for &arg in &function[inst].args {
                self.users[arg] =
                    Some(self.users[arg].map_or(home, |other| self.around(home, other)));
            }
            if home != region {
                self.arrivals[home].push(inst);
            }
            home == region
        });
        insts.reverse();
        function[region].insts = insts;
    }

    fn around(&self, mut a: Region, mut b: Region) -> Region {
        while a != b {
            let deeper =
                if self.nesting[a].depth >= self.nesting[b].depth { &mut a } else { &mut b };
            *deeper = self.nesting[*deeper].parent.expect("the body lies around every region");
        }
        a
    }

    /// The innermost region around `inner` that runs no more often than `outer`.
    fn outside_loops(&self, inner: Region, outer: Region) -> Region {
        let path = std::iter::successors(Some(inner), |&region| self.nesting[region].parent);
        let loops = path
            .take_while(|&region| region != outer)
            .filter(|&region| self.nesting[region].repeats);
        loops.last().and_then(|body| self.nesting[body].parent).unwrap_or(inner)
    }
}
