//! Finds the values that may decide a branch. A read of one from memory that others write is a *poll*, and one
//! that may decide whether a loop goes on is a *wait*.

use warpsmith_ir::{Def, Function, Inst, Local, Op, Region, SideTable, Space, Value};

/// The branches of a function.
#[derive(Default)]
pub(crate) struct Branches {
    all: Vec<Value>,
    /// The conditions of those with an arm that leaves a turn of the loop around them.
    of_loops: Vec<Value>,
    /// The innermost `If` around each instruction.
    guards: SideTable<Inst, Option<Inst>>,
    /// How deep each construct is, from 1.
    depths: SideTable<Inst, u32>,
}

impl Branches {
    pub fn of(function: &Function) -> Self {
        let mut branches = Self::default();
        branches.add(function, function.body, 1, None, None);
        branches
    }

    /// Gives the depth of the outermost construct that a jump in the region is for.
    fn add(
        &mut self,
        function: &Function,
        region: Region,
        depth: u32,
        loop_depth: Option<u32>,
        guard: Option<Inst>,
    ) -> u32 {
        let mut outermost = u32::MAX;
        for &inst in &function[region].insts {
            let op = function[inst].op;
            (self.guards[inst], self.depths[inst]) = (guard, depth);
            let inner_loop = if let Op::Loop(_) = op { Some(depth) } else { loop_depth };
            let inner_guard = if let Op::If(_) = op { Some(inst) } else { guard };
            let inside = op
                .regions()
                .iter()
                .map(|&inner| self.add(function, inner, depth + 1, inner_loop, inner_guard));
            let reach = match (inside.min(), op) {
                (Some(reach), _) => reach,
                (_, Op::Break(label) | Op::Continue(label)) => self.depths[label],
                (_, Op::Return | Op::Exit) => 0,
                _ => u32::MAX,
            };
            if let Op::If(_) = op {
                let condition = function[inst].args[0];
                self.all.push(condition);
                self.of_loops
                    .extend(loop_depth.is_some_and(|depth| reach <= depth).then_some(condition));
            }
            outermost = outermost.min(reach);
        }
        outermost
    }

    pub fn polls(&self, function: &Function) -> SideTable<Value, bool> {
        deciding_values(function, self.all.clone(), &self.guards)
    }

    pub fn waits(&self, function: &Function) -> SideTable<Value, bool> {
        deciding_values(function, self.of_loops.clone(), &self.guards)
    }
}

/// All that the values in `work` may depend on.
fn deciding_values(
    function: &Function,
    mut work: Vec<Value>,
    guards: &SideTable<Inst, Option<Inst>>,
) -> SideTable<Value, bool> {
    // A value that is passed on in one arm of a branch depends on the branch.
    let operand = |inst: Inst, index: usize| {
        [function[inst].args[index]]
            .into_iter()
            .chain(guards[inst].map(|guard| function[guard].args[0]))
    };
    let mut sets = SideTable::<Local, Vec<Value>>::default();
    let mut breaks = SideTable::<Inst, Vec<Inst>>::default();
    let mut entries = SideTable::<Region, Vec<Inst>>::default();
    // Unoptimised code keeps its variables in memory, which is taken to be all one.
    let mut spilled = Vec::new();
    let is_variable = |op: Op| {
        op.access().is_some_and(|access| {
            let may_be_private = matches!(access.space, Space::Private | Space::Generic);
            may_be_private && access.atomic.is_none() && !function.slots.is_empty()
        })
    };
    function.walk(function.body, &mut |inst, data| match data.op {
        // What leaves the function may decide one elsewhere.
        Op::Return | Op::Call(_) => {
            (0..data.args.len()).for_each(|index| work.extend(operand(inst, index)))
        }
        Op::Set(local) => sets[local].extend(operand(inst, 0)),
        Op::Break(label) => breaks[label].push(inst),
        Op::Loop(body) => entries[body].push(inst),
        Op::Continue(label) => entries[function[label].op.regions()[0]].push(inst),
        Op::Store(_) if is_variable(data.op) => {
            (2..data.args.len()).for_each(|index| spilled.extend(operand(inst, index)))
        }
        _ => {}
    });
    if function.is_callee() {
        work.append(&mut spilled);
    }

    let mut decides = SideTable::<Value, bool>::beside(&function.values);
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut decides[value], true) {
            continue;
        }
        let passed = |values: &[Value], jumps: &[Inst], work: &mut Vec<Value>| {
            let index = values.iter().position(|&other| other == value).unwrap_or(0);
            work.extend(jumps.iter().flat_map(|&jump| operand(jump, index)));
        };
        match function.def(value) {
            Def::Param(region) => passed(&function[region].params, &entries[region], &mut work),
            Def::Result(inst) => match function[inst].op {
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    passed(&function[inst].results, &breaks[inst], &mut work)
                }
                Op::Get(local) => work.append(&mut sets[local]),
                op @ Op::Load(_) if is_variable(op) => work.append(&mut spilled),
                Op::Load(_) | Op::Atomic(..) => {}
                _ => work.extend(&function[inst].args),
            },
            Def::Const(_) | Def::Undef => {}
        }
    }
    decides
}
