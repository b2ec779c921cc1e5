//! Generic addresses whose space is not known. Shared and private memory each get a window, far
//! from any address that a device gives out, and an access tests which it has been given.

use smallvec::smallvec;
use warpsmith_ir::{Alu, Builder, InstData, Kernel, Op, Space, Type, Value, Values};
use warpsmith_opt::{has, rewrite};

/// The middle of a window of 4 GiB. Offsets are signed, since arithmetic may pass below an object.
pub const fn window(space: Space) -> u64 {
    match space {
        Space::Shared => 0x4000 << 48,
        Space::Private => 0x5000 << 48,
        _ => 0x6000 << 48,
    }
}

pub fn is_in_window(b: &mut Builder, space: Space, address: Value) -> Value {
    let offset = b.alu_with(Alu::Sub, address, window(space) - (1 << 31));
    b.alu_with(Alu::LtU, offset, 1 << 32)
}

pub fn lower_generic_addresses(kernel: &mut Kernel) {
    let is_generic = |inst: &InstData| match inst.op {
        Op::ToGeneric(_) | Op::FromGeneric(_) | Op::IsInSpace(_) => true,
        op => op.access().is_some_and(|access| access.space == Space::Generic),
    };
    if !has(kernel, is_generic) {
        return;
    }
    let mut windows = vec![Space::Shared, Space::Private];
    windows.retain(|&space| has(kernel, |inst| inst.op == Op::ToGeneric(space)));
    rewrite(&mut kernel.body, |b, inst| {
        let address = *inst.args.first().filter(|_| is_generic(inst))?;
        let value = match inst.op {
            Op::ToGeneric(space @ (Space::Shared | Space::Private)) => {
                let offset = b.resize(address, Type::I64, true);
                b.alu_with(Alu::Add, offset, window(space))
            }
            Op::ToGeneric(_) => address,
            Op::FromGeneric(space) => b.resize(address, space.address_type(), false),
            Op::IsInSpace(Space::Global) => {
                let [shared, private] =
                    [Space::Shared, Space::Private].map(|space| is_in_window(b, space, address));
                let is_elsewhere = b.or(shared, private);
                b.not(is_elsewhere)
            }
            Op::IsInSpace(space) => is_in_window(b, space, address),
            _ => return Some(dispatch(b, inst, &windows)),
        };
        Some(smallvec![value])
    });
}

fn dispatch(b: &mut Builder, inst: &InstData, windows: &[Space]) -> Values {
    let types = b.types(&inst.results);
    let access_in = |b: &mut Builder, space: Space| {
        let (mut op, mut args) = (inst.op, inst.args.clone());
        op.access_mut().expect("only accesses are dispatched").space = space;
        args[0] = b.resize(args[0], space.address_type(), false);
        b.results_of(op, &args, &types)
    };
    let Some((&space, others)) = windows.split_first() else { return access_in(b, Space::Global) };
    let is_there = is_in_window(b, space, inst.args[0]);
    b.choose_each(is_there, &types, |b| access_in(b, space), |b| dispatch(b, inst, others))
}
