//! What is worked out about a function before its code is translated.

use super::dominators::Dominators;
use crate::model::{BlockId, Body, Cast, Instruction, LocalId, Module, Opcode, TypeId};
use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Entity, SideTable};

const MAX_COUNT: u32 = 16;

#[derive(Default)]
pub struct Facts {
    /// A block's place in an order that puts it after those that dominate it.
    pub rank: SideTable<BlockId, usize>,
    pub ways_in: SideTable<BlockId, u32>,
    pub returns: usize,
    /// The `alloca`s that are only loaded and stored whole, with how many stores each has.
    pub variables: FxHashMap<LocalId, usize>,
    /// The variables whose only store comes before each load on every path, as a parameter's does
    /// without optimisation. Such a variable is just that value.
    pub fixed: FxHashSet<LocalId>,
    /// The variables that count the turns of a short loop, which will be unrolled.
    pub counters: FxHashSet<LocalId>,
    pub size: usize,
}

impl Facts {
    pub fn of(module: &Module, body: &Body) -> Self {
        let mut facts = Self { variables: variables(module, body), ..Self::default() };
        for instruction in body.instructions() {
            instruction.opcode.successors().iter().for_each(|&to| facts.ways_in[to] += 1);
            facts.returns += usize::from(matches!(instruction.opcode, Opcode::Return));
            facts.size += 1;
        }
        facts.rank_blocks(body);
        facts.find_fixed(body);
        facts.counters.extend(body.blocks.values().filter_map(|block| counter(module, block)));
        facts
    }

    fn rank_blocks(&mut self, body: &Body) {
        let mut seen = SideTable::<BlockId, bool>::beside(&body.blocks);
        let (entry, mut rank) = (BlockId::new(0), body.blocks.len());
        let mut path = vec![(entry, body.successors(entry))];
        while let Some((block, waiting)) = path.last_mut() {
            match waiting.split_off_last() {
                Some(&next) if !std::mem::replace(&mut seen[next], true) => {
                    path.push((next, body.successors(next)))
                }
                Some(_) => {}
                None => {
                    (self.rank[*block], rank) = (rank, rank - 1);
                    path.pop();
                }
            }
        }
    }

    fn find_fixed(&mut self, body: &Body) {
        let stored_once = self.variables.iter().filter(|&(_, &stores)| stores == 1);
        self.fixed = stored_once.map(|(&variable, _)| variable).collect();
        if self.fixed.is_empty() {
            return;
        }
        let dominators = Dominators::of(body, &self.rank);
        let mut stored_in = FxHashMap::default();
        for &block in dominators.reached() {
            for instruction in &body.blocks[block] {
                let pointer = instruction.args.first().and_then(|it| it.local());
                let Some(variable) = pointer.filter(|it| self.fixed.contains(it)) else { continue };
                let follows = |&store: &BlockId| dominators.dominates(store, block);
                match instruction.opcode {
                    Opcode::Store(_) => _ = stored_in.insert(variable, block),
                    Opcode::Load(..) if !stored_in.get(&variable).is_some_and(follows) => {
                        self.fixed.remove(&variable);
                    }
                    _ => {}
                }
            }
        }
    }

    /// Whether a pointer, and each that is made from it, is only read through by plain loads.
    pub fn is_only_read(&self, module: &Module, body: &Body, pointer: LocalId) -> bool {
        let mut users = SideTable::<LocalId, Vec<_>>::default();
        for instruction in body.instructions() {
            let locals = instruction
                .args
                .iter()
                .enumerate()
                .filter_map(|(at, arg)| Some((at, arg.local()?)));
            locals.for_each(|(at, local)| users[local].push((instruction, at)));
        }
        let is_variable = |local: &LocalId| self.variables.contains_key(local);
        let (mut work, mut seen) = (vec![pointer], FxHashSet::default());
        while let Some(local) = work.pop() {
            for &(user, at) in users[local].iter().take_while(|_| !seen.contains(&local)) {
                let name = callee(module, user).unwrap_or_default();
                match user.opcode {
                    Opcode::Load(..) if is_variable(&local) => work.extend(user.result),
                    _ if is_variable(&local) => {}
                    Opcode::Load(_, memory) if !memory.volatile && memory.order.is_none() => {}
                    Opcode::Store(_)
                        if let Some(holder) = user.args[0].local().filter(is_variable) =>
                    {
                        work.push(holder)
                    }
                    Opcode::ElementPointer(_)
                    | Opcode::Cast(Cast::Bits, _)
                    | Opcode::Phi(..)
                    | Opcode::Select => work.extend(user.result),
                    Opcode::Compare(_) => {}
                    _ if is_annotation(name) || name.starts_with("llvm.memcpy") && at == 2 => {}
                    _ => return false,
                }
            }
            seen.insert(local);
        }
        true
    }
}

/// Whether a block can run again while what an `alloca` in it gave last time is still alive.
pub fn grows_stack(module: &Module, body: &Body, block: BlockId) -> bool {
    let restores = |it| callee(module, it).is_some_and(|it| it.starts_with("llvm.stackrestore"));
    let (mut work, mut seen) = (body.successors(block).to_vec(), FxHashSet::default());
    while let Some(next) = work.pop() {
        if seen.insert(next) && !body.blocks[next].iter().any(restores) {
            if next == block {
                return true;
            }
            work.extend(body.successors(next));
        }
    }
    false
}

/// The variable that a block loads and compares with a small number, if it does nothing else.
fn counter(module: &Module, block: &[Instruction]) -> Option<LocalId> {
    let [load, compare, _branch] = block else { return None };
    let (Opcode::Load(..), Opcode::Compare(_)) = (&load.opcode, &compare.opcode) else {
        return None;
    };
    let is_small = (module.number(compare.args[1])? as i32).unsigned_abs() <= MAX_COUNT;
    load.args[0].local().filter(|_| is_small && compare.args[0].local() == load.result)
}

/// The name of the function that an instruction calls.
pub fn callee<'m>(module: &'m Module, instruction: &Instruction) -> Option<&'m str> {
    let Opcode::Call(..) = instruction.opcode else { return None };
    Some(&module.globals[module.global(instruction.args[0])?].name)
}

/// The pointer that an `llvm.lifetime.start` is about.
pub fn begins_life(module: &Module, instruction: &Instruction) -> Option<LocalId> {
    let name = callee(module, instruction)?;
    instruction.args.last()?.local().filter(|_| name.starts_with("llvm.lifetime.start"))
}

/// Whether a call only tells an optimiser or a debugger something.
pub fn is_annotation(name: &str) -> bool {
    let kinds = [
        "lifetime.",
        "dbg.",
        "assume",
        "experimental.noalias.",
        "invariant.end",
        "donothing",
        "sideeffect",
        "fake.use",
        "var.annotation",
        "prefetch",
        "stackrestore",
    ];
    name.strip_prefix("llvm.").is_some_and(|rest| kinds.iter().any(|kind| rest.starts_with(kind)))
}

pub fn variables(module: &Module, body: &Body) -> FxHashMap<LocalId, usize> {
    let mut found = FxHashMap::<LocalId, (TypeId, usize)>::default();
    for instruction in body.instructions() {
        if let (Opcode::Alloca { element, .. }, Some(local)) =
            (&instruction.opcode, instruction.result)
            && instruction.args.iter().all(|&count| module.number(count) == Some(1))
            && module.types.bits(module.types.element(*element)).is_some()
        {
            found.insert(local, (*element, 0));
        }
    }
    for instruction in
        body.instructions().filter(|it| !callee(module, it).is_some_and(is_annotation))
    {
        for (at, arg) in instruction.args.iter().enumerate() {
            let Some((local, (ty, stores))) =
                arg.local().and_then(|local| Some((local, found.get_mut(&local)?)))
            else {
                continue;
            };
            match instruction.opcode {
                Opcode::Load(loaded, _) if loaded == *ty => {}
                Opcode::Store(_) if at == 0 && instruction.args[1].ty == *ty => *stores += 1,
                _ => _ = found.remove(&local),
            }
        }
    }
    found.into_iter().map(|(local, (_, stores))| (local, stores)).collect()
}
