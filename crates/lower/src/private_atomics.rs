//! A GPU's atomics cannot reach a thread's own memory, where nothing needs to be atomic anyway.

use crate::atomics::update_in_place;
use warpsmith_ir::{Access, Builder, InstData, Kernel, Op, Space, Type};
use warpsmith_opt::{has, replace_values};

pub fn lower_private_atomics(kernel: &mut Kernel) {
    let escapes = has(kernel, |inst| inst.op == Op::ToGeneric(Space::Private));
    let may_be_private = |inst: &InstData| match inst.op {
        Op::Atomic(op, access @ Access { space: Space::Private, .. }) => Some((op, access)),
        Op::Atomic(op, access @ Access { space: Space::Generic, .. }) if escapes => {
            Some((op, access))
        }
        _ => None,
    };
    if !has(kernel, |inst| may_be_private(inst).is_some()) {
        return;
    }
    replace_values(kernel, |b, inst| {
        let (op, access) = may_be_private(inst)?;
        let plain = |b: &mut Builder| update_in_place(b, op, access, &inst.args);
        if access.space == Space::Private {
            return Some(plain(b));
        }
        let is_private = b.value(Op::IsInSpace(Space::Private), &inst.args[..1], Type::BOOL);
        let ty = b.ty(inst.results[0]);
        Some(b.choose(is_private, ty, plain, |b| b.value(inst.op, &inst.args, ty)))
    });
}
