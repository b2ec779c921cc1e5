//! Clean-up after selection, which emits every value plainly even where a user has absorbed it.

mod constants;
mod fusion;

use crate::Level;
use crate::machine::{Address, Arg, Base, BlockData, Function, Inst, Kind};
use iced_x86::{Code, OpKind};
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

pub fn improve(function: &mut Function, level: Level) {
    let mut uses = vec![0u32; function.vregs];
    // Definitions come before their uses in program order, so one backward walk finds all that is dead.
    for &block in function.order.iter().rev() {
        drop_unused(&mut function.blocks[block], &mut uses);
    }
    if level.is_avx512() {
        function.blocks.values_mut().for_each(|block| fusion::fuse(block, &mut uses));
    }
    constants::hoist_constants(function, level, &mut uses);
    for block in function.blocks.values_mut() {
        add_in_memory(block, &uses);
        fold_loads(block, &uses);
    }
}

fn drop_unused(block: &mut BlockData, uses: &mut [u32]) {
    block.passed.iter().for_each(|passed| uses[passed.vreg()] += 1);
    let mut flags_are_read = false;
    block.insts.reverse();
    block.insts.retain(|inst| {
        let is_used = inst.args.iter().filter_map(|arg| arg.def()).any(|def| uses[def.vreg()] > 0);
        let is_needed = match inst.kind {
            Kind::Pure | Kind::Load | Kind::Gather | Kind::ReadsFlags => is_used,
            Kind::Compare => std::mem::take(&mut flags_are_read),
            _ => true,
        };
        if is_needed {
            flags_are_read |= matches!(inst.kind, Kind::ReadsFlags | Kind::Branch);
            inst.args.iter().for_each(|arg| arg.for_each_use(|used| uses[used.vreg()] += 1));
        }
        is_needed
    });
    block.insts.reverse();
}

/// Makes a load that has one user into that user's memory operand.
fn fold_loads(block: &mut BlockData, uses: &[u32]) {
    let mut loads = FxHashMap::<VReg, usize>::default();
    let mut folded = vec![false; block.insts.len()];
    for index in 0..block.insts.len() {
        let (before, rest) = block.insts.split_at_mut(index);
        let inst = &mut rest[0];
        for arg in &mut inst.args {
            if let Arg::Source(source, size) = *arg
                && let Some(&load) = loads.get(&source)
                && let [Arg::Def(_, loaded), memory] = *before[load].args
                && loaded == size
            {
                (*arg, folded[load]) = (memory, true);
                // An integer on its way to a broadcast is now a load itself.
                if matches!(inst.code, Code::VEX_Vmovd_xmm_rm32 | Code::VEX_Vmovq_xmm_rm64) {
                    inst.kind = Kind::Load;
                }
            }
        }
        match (inst.kind, inst.args.first()) {
            (Kind::Load, Some(&Arg::Def(def, _))) if uses[def.vreg()] == 1 => {
                _ = loads.insert(def, index)
            }
            (Kind::Store | Kind::Scatter | Kind::Locked, _) => loads.clear(),
            (kind, _) if kind.is_call() => loads.clear(),
            _ => {}
        }
    }
    let mut folded = folded.into_iter();
    block.insts.retain(|_| folded.next() != Some(true));
}

/// Makes one instruction of a load, a constant's addition and a store back, as a counter has.
fn add_in_memory(block: &mut BlockData, uses: &[u32]) {
    for inst in std::mem::take(&mut block.insts) {
        block.insts.push(inst);
        if let Some(add) = block.insts.last_chunk().and_then(|last| as_one_add(last, uses)) {
            block.insts.splice(block.insts.len() - 3.., [add]);
        }
    }
}

fn as_one_add([load, lea, store]: &[Inst; 3], uses: &[u32]) -> Option<Inst> {
    use Code::*;
    let (code, immediate) = match [load.code, lea.code, store.code] {
        [Mov_r32_rm32, Lea_r32_m, Mov_rm32_r32] => (Add_rm32_imm32, OpKind::Immediate32),
        [Mov_r64_rm64, Lea_r64_m, Mov_rm64_r64] => (Add_rm64_imm32, OpKind::Immediate32to64),
        _ => return None,
    };
    let [Arg::Def(old, _), Arg::Memory(from)] = *load.args else { return None };
    let [Arg::Def(new, _), Arg::Memory(sum)] = *lea.args else { return None };
    let [Arg::Memory(to), Arg::Use(stored, _)] = *store.args else { return None };
    let is_update =
        sum == Address::new(Base::Register(old), sum.offset) && (to, stored) == (from, new);
    let args = smallvec![Arg::Memory(to), Arg::Immediate(immediate, sum.offset.into())];
    (is_update && uses[old.vreg()] == 1 && uses[new.vreg()] == 1).then_some(Inst {
        kind: Kind::Store,
        code,
        args,
    })
}
