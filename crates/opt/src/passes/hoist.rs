//! Moves pure instructions out of the loops in which their operands do not change.

use warpsmith_ir::{Effect, Function, Inst, InstData, Op, Region, SideTable, Value};

pub fn hoist_invariants(function: &mut Function) {
    let levels = SideTable::beside(&function.values);
    Hoister { levels, before_loop: Vec::new() }.region(function, function.body, 0);
}

struct Hoister {
    /// How many loops lie around each value's definition.
    levels: SideTable<Value, usize>,
    /// What will stand before each open loop.
    before_loop: Vec<Vec<Inst>>,
}

impl Hoister {
    /// Nothing in `region` moves to a level below `floor`.
    fn region(&mut self, function: &mut Function, region: Region, floor: usize) {
        let here = self.before_loop.len();
        let floor = if function[region].cold { here } else { floor };
        for &param in &function[region].params {
            self.levels[param] = here;
        }
        let mut kept = Vec::with_capacity(function[region].insts.len());
        for inst in std::mem::take(&mut function[region].insts) {
            self.regroup(function, inst, floor);
            let op = function[inst].op;
            let level = match op.effect() {
                Effect::Pure => {
                    function[inst].args.iter().map(|&arg| self.levels[arg]).fold(floor, usize::max)
                }
                _ => here,
            };
            for &result in &function[inst].results {
                self.levels[result] = level;
            }
            if let Op::Loop(body) = op {
                self.before_loop.push(Vec::new());
                self.region(function, body, floor);
                kept.extend(self.before_loop.pop().into_iter().flatten());
            } else {
                for &inner in op.regions() {
                    self.region(function, inner, floor);
                }
            }
            self.before_loop.get_mut(level).unwrap_or(&mut kept).push(inst);
        }
        function[region].insts = kept;
    }

    /// Turns `(x + a) + b` into `x + (a + b)`, if `a` and `b` are older than `x`. Constants stay
    /// outermost, where they cost nothing.
    fn regroup(&mut self, function: &mut Function, inst: Inst, floor: usize) -> Option<()> {
        let InstData { op: op @ Op::Alu(alu), ref args, span, .. } = function[inst] else {
            return None;
        };
        let by_level = |mut pair: [Value; 2]| {
            pair.sort_by_key(|&value| self.levels[value]);
            pair
        };
        if !alu.is_associative() {
            return None;
        }
        let [b, inner] = by_level([args[0], args[1]]);
        let [a, x] = by_level(function.operands_of(alu, inner)?);
        let level = floor.max(self.levels[a]).max(self.levels[b]);
        if level >= self.levels[x] || function.bits(a).or(function.bits(b)).is_some() {
            return None;
        }
        let both = function.new_inst(op, &[a, b], &[function.ty(x)], span);
        let result = function[both].results[0];
        self.levels[result] = level;
        self.before_loop[level].push(both);
        function[inst].args.copy_from_slice(&[x, result]);
        Some(())
    }
}
