//! Which operands PTX instructions absorb, and how the values that remain are used.

use warpsmith_ir::{
    Alu, Def, Effect, InstData, Kernel, Op, ParamKind, Region, SideTable, Signature, Space, Type,
    Value,
};
use warpsmith_opt::address::split;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    #[default]
    None,
    /// Only as a float's value, so that one NaN is as good as another.
    Number,
    Bits,
}

/// A 64-bit product of two 32-bit numbers.
pub struct WideProduct {
    pub is_signed: bool,
    pub left: Value,
    /// A value, or the bits of a constant.
    pub right: Result<Value, u64>,
}

pub fn wide_product(kernel: &Kernel, inst: &InstData) -> Option<WideProduct> {
    let function = &kernel.body;
    let Op::Alu(alu @ (Alu::Mul | Alu::Shl)) = inst.op else { return None };
    let extended = |value| match function.as_alu(value)? {
        (extend @ (Alu::ZeroExtend | Alu::SignExtend), &[narrow]) => {
            (function.ty(narrow) == Type::I32).then_some((extend == Alu::SignExtend, narrow))
        }
        _ => None,
    };
    let (is_signed, left) = extended(inst.args[0])?;
    let fits = |bits: u64| match is_signed {
        true => i32::try_from(bits as i64).is_ok(),
        false => u32::try_from(bits).is_ok(),
    };
    let right = match (alu, function.bits(inst.args[1])) {
        (Alu::Shl, Some(count @ ..31)) => Err(1 << count),
        (Alu::Mul, Some(bits)) if fits(bits) => Err(bits),
        (Alu::Mul, None) => Ok(extended(inst.args[1]).filter(|it| it.0 == is_signed)?.1),
        _ => return None,
    };
    Some(WideProduct { is_signed, left, right })
}

/// The parameter and the offset in it, if this loads from a fixed place in bytes passed by value.
pub fn place_in_param(kernel: &Kernel, inst: &InstData) -> Option<(usize, i32)> {
    let function = &kernel.body;
    let Op::Load(access) = inst.op else { return None };
    let (base, offset) = split(function, inst.args[0]);
    if access.space != Space::Constant || function.def(base) != Def::Param(function.body) {
        return None;
    }
    let index = function.params().iter().position(|&param| param == base)?;
    let ParamKind::Bytes { size, .. } = kernel.params[index].kind else { return None };
    let bytes = function.ty(inst.results[0]).bytes() * inst.results.len() as u32;
    (u32::try_from(offset).ok()? + bytes <= size).then_some((index, offset))
}

pub fn find(kernel: &Kernel) -> SideTable<Value, Use> {
    let mut uses = SideTable::beside(&kernel.body.values);
    mark(kernel, kernel.body.body, &mut uses);
    uses
}

pub fn is_needed(inst: &InstData, uses: &SideTable<Value, Use>) -> bool {
    inst.op.effect() > Effect::Pure || inst.results.iter().any(|&it| uses[it] != Use::None)
}

/// Going backwards meets every use of a value before its definition.
fn mark(kernel: &Kernel, region: Region, uses: &mut SideTable<Value, Use>) {
    let function = &kernel.body;
    for inst in function[region].insts.iter().rev().map(|&inst| &function[inst]) {
        if !is_needed(inst, uses) {
            continue;
        }
        inst.op.regions().iter().for_each(|&inner| mark(kernel, inner, uses));
        let how = match inst.op {
            Op::Alu(Alu::FNeg | Alu::FAbs | Alu::Select | Alu::FMin | Alu::FMax) => {
                uses[inst.results[0]]
            }
            Op::Alu(Alu::CopySign) => Use::Bits,
            Op::Alu(alu) if alu.signature() != Signature::Bitcast => Use::Number,
            Op::Math(_) => Use::Number,
            _ => Use::Bits,
        };
        let mut note = |value: Value| uses[value] = uses[value].max(how);
        if let Some(WideProduct { left, right, .. }) = wide_product(kernel, inst) {
            [left].into_iter().chain(right).for_each(note);
            continue;
        }
        let addresses = match inst.op {
            Op::AsyncCopy { .. } => 2,
            op => usize::from(op.access().is_some()),
        };
        if place_in_param(kernel, inst).is_none() {
            inst.args[..addresses].iter().for_each(|&address| note(split(function, address).0));
        }
        inst.args[addresses..].iter().copied().for_each(note);
    }
}
