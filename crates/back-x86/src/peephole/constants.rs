//! Loads an innermost loop's constants before it, as far as it has registers to spare.
//!
//! Selection loads a constant at each use, which costs no register. But a processor that can do four
//! operations on vectors in a cycle can load only two.

use crate::Level;
use crate::machine::{Address, Arg, Base, Block, Function, Inst, Kind, Size};
use crate::registers::registers;
use regalloc2::{RegClass, VReg};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// The allocator needs a few more registers than there are live values.
const SLACK: usize = 2;

pub fn hoist_constants(function: &mut Function, level: Level, uses: &mut [u32]) {
    let mut renamed = FxHashMap::default();
    for (before, body) in innermost_loops(function) {
        for class in [RegClass::Float, RegClass::Vector] {
            let count = registers(class, level).into_iter().count();
            if count > 0 {
                let room = count.saturating_sub(pressure(function, &body, class) + SLACK);
                hoist(function, before, &body, class, room, &mut renamed);
            }
        }
    }
    if renamed.is_empty() {
        return;
    }
    for (gone, holder) in &renamed {
        uses[holder.vreg()] += uses[gone.vreg()];
    }
    let rename =
        |register: &mut VReg| *register = renamed.get(register).copied().unwrap_or(*register);
    for block in function.blocks.values_mut() {
        block.passed.iter_mut().for_each(rename);
        let args = block.insts.iter_mut().flat_map(|inst| &mut inst.args);
        args.for_each(|arg| arg.for_each_use_mut(rename));
    }
}

/// The block that enters each, and those of its own that are not cold. A loop that calls has no
/// registers to spare.
fn innermost_loops(function: &Function) -> Vec<(Block, Vec<Block>)> {
    let (mut loops, mut open) = (Vec::<(Block, Vec<Block>)>::new(), None);
    for (position, &block) in function.order.iter().enumerate() {
        let data = &function.blocks[block];
        if data.cold {
            continue;
        }
        if data.is_loop_head {
            open = Some(position);
        }
        if data.insts.iter().any(|inst| inst.kind.is_call()) {
            open = None;
        }
        if let Some(head) = open.filter(|&head| data.successors.contains(&function.order[head])) {
            let is_warm = |block: &Block| !function.blocks[*block].cold;
            let body = function.order[head..=position].iter().copied().filter(is_warm).collect();
            // Selection starts a loop's head right after its one way in.
            let before = function.order[head - 1];
            debug_assert_eq!(*function.blocks[before].successors, [function.order[head]]);
            loops.push((before, body));
            open = None;
        }
    }
    loops
}

fn as_constant(inst: &Inst) -> Option<(VReg, (i32, Size))> {
    match *inst.args {
        [
            Arg::Def(register, size),
            Arg::Memory(Address { base: Base::Pool, index: None, offset }),
        ] if inst.kind == Kind::Load => Some((register, (offset, size))),
        _ => None,
    }
}

/// The most values of a class that are live at once, not counting constants, if the blocks run in turn.
fn pressure(function: &Function, body: &[Block], class: RegClass) -> usize {
    // From its definition to its last use. What comes from outside lives throughout.
    let (mut lives, mut now) = (FxHashMap::<VReg, Option<(usize, usize)>>::default(), 0);
    let read = |lives: &mut FxHashMap<_, _>, register: VReg, now: usize| {
        if register.class() == class
            && let Some((_, end)) = lives.entry(register).or_insert(Some((0, usize::MAX)))
        {
            *end = now.max(*end);
        }
    };
    for block in body.iter().map(|&block| &function.blocks[block]) {
        let params = block.params.iter().filter(|param| param.class() == class);
        lives.extend(params.map(|&param| (param, Some((now, now)))));
        for inst in &block.insts {
            now += 1;
            for arg in &inst.args {
                arg.for_each_use(|register| read(&mut lives, register, now));
                if let Some(result) = arg.def().filter(|result| result.class() == class) {
                    lives.insert(result, as_constant(inst).is_none().then_some((now, now)));
                }
            }
        }
        block.passed.iter().for_each(|&register| read(&mut lives, register, now));
    }
    let mut changes = vec![0isize; now + 2];
    for (start, end) in lives.into_values().flatten() {
        changes[start] += 1;
        changes[end.min(now + 1)] -= 1;
    }
    let counts = changes.into_iter().scan(0, |live, change| {
        *live += change;
        Some(*live as usize)
    });
    counts.max().unwrap_or(0)
}

/// Takes those that are loaded most often.
fn hoist(
    function: &mut Function,
    before: Block,
    body: &[Block],
    class: RegClass,
    room: usize,
    renamed: &mut FxHashMap<VReg, VReg>,
) {
    let mut counts = FxHashMap::<_, usize>::default();
    let insts = body.iter().flat_map(|&block| &function.blocks[block].insts);
    for (_, constant) in insts.filter_map(as_constant).filter(|(it, _)| it.class() == class) {
        *counts.entry(constant).or_default() += 1;
    }
    let mut chosen: Vec<_> = counts.into_iter().collect();
    chosen.sort_by_key(|&((offset, size), count)| (Reverse(count), offset, size.bytes()));
    let mut holders: FxHashMap<_, _> =
        chosen.iter().take(room).map(|&(constant, _)| (constant, None)).collect();
    let mut loads = Vec::new();
    for &block in body {
        function.blocks[block].insts.retain(|inst| {
            let Some((register, constant)) = as_constant(inst) else { return true };
            match holders.get_mut(&constant) {
                Some(Some(holder)) => _ = renamed.insert(register, *holder),
                Some(holder) => {
                    *holder = Some(register);
                    loads.push(inst.clone());
                }
                None => return true,
            }
            false
        });
    }
    let insts = &mut function.blocks[before].insts;
    insts.splice(insts.len() - 1..insts.len() - 1, loads);
}
