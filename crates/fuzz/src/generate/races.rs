//! Plants one race: a thread trespasses on memory that another owns.
//!
//! No thread leaves or signals before both accesses, and none waits between them, so nothing can order them.

use super::memory::{Buffer, OWN_BYTES, Variable};
use super::{Generator, Place, Reach};
use warpsmith_ir::{Access, Alu, AtomicOp, Op, Order, Scope, Space, Type, Value};

/// The file whose first line the trespass is on.
pub(crate) const TRESPASS: &str = "trespass";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Deed {
    Read,
    Write,
    AtomicRead,
    AtomicWrite,
    Update,
    VolatileWrite,
}

/// Pairs that race, whichever of them is the trespass.
const CONFLICTS: [[Deed; 2]; 6] = {
    use Deed::*;
    [
        [Read, Write],
        [Write, Write],
        [Read, Update],
        [Write, Update],
        [Write, AtomicRead],
        [Read, AtomicWrite],
    ]
};

/// One byte of a thread's own memory.
#[derive(Clone, Copy)]
struct Target {
    space: Space,
    base: Value,
    byte: u32,
}

impl Generator {
    /// Takes a grid of two threads or more.
    pub(super) fn plant_race(&mut self, root: Place) {
        let [in_block, in_grid] = self.threads();
        let owner = self.random.u32(..in_grid);
        let tile =
            self.shared_variable(Variable::Own).filter(|_| in_block > 1 && self.random.bool());
        let (first, count) = match tile.is_some() || in_block > 1 && self.random.bool() {
            true => (owner - owner % in_block, in_block),
            false => (0, in_grid),
        };
        let distance = if self.one_in(3) { 1 } else { self.random.u32(1..count) };
        let trespasser = first + (owner - first + distance) % count;
        let (space, start, offset) = match tile {
            Some(tile) => (Space::Shared, tile, 16 * (owner - first)),
            None => (Space::Global, self.pointer(Buffer::Own), OWN_BYTES * owner),
        };
        let base = self.b.alu_with(Alu::Add, start, offset.into());
        let target = Target { space, base, byte: self.random.u32(..16) };

        let are_in_one_warp = owner / in_block == trespasser / in_block
            && owner % in_block / 32 == trespasser % in_block / 32;
        let mut deeds = match self.one_in(8) && !are_in_one_warp {
            true => [Deed::VolatileWrite, Deed::Read],
            false => self.pick(&CONFLICTS),
        };
        self.random.shuffle(&mut deeds);
        let mut steps = [(owner, deeds[0], "owner"), (trespasser, deeds[1], TRESPASS)];
        self.random.shuffle(&mut steps);
        for (index, (thread, deed, file)) in (1..).zip(steps) {
            self.statements_up_to(
                if index == 1 { Reach::Block } else { Reach::Thread },
                root,
                index,
            );
            self.b.span = self.sample.kernel.span(file, 1, 0);
            // Others that read the place too must not crowd the record of this read out.
            let is_crowd = deed == Deed::Read && self.random.bool();
            let spacing = if is_crowd { self.pick(&[1, 2, 7, 32]) } else { in_grid };
            let rest = self.b.alu_with(Alu::RemU, self.buffers.numbers[1], spacing.into());
            let takes_part = self.b.alu_with(Alu::Eq, rest, (thread % spacing).into());
            self.touch(target, deed, takes_part);
        }
    }

    fn statements_up_to(&mut self, reach: Reach, root: Place, region: u32) {
        let all = self.weights;
        for (weight, (_, its_reach, _)) in self.weights.iter_mut().zip(super::STATEMENTS) {
            *weight *= u32::from(its_reach <= reach);
        }
        self.statements(root, region);
        self.weights = all;
    }

    fn touch(&mut self, target: Target, deed: Deed, predicate: Value) {
        let (ty, count) = match deed {
            Deed::Read | Deed::Write => self.pick(&[
                (Type::I8, 1),
                (Type::I16, 1),
                (Type::I32, 1),
                (Type::I64, 1),
                (Type::I32, 4),
            ]),
            _ => (self.pick(&[Type::I32, Type::I64]), 1),
        };
        let bytes = ty.bytes() * count;
        let address = self.b.alu_with(Alu::Add, target.base, (target.byte / bytes * bytes).into());
        let plain = Access::new(target.space, bytes);
        let access = match deed {
            Deed::Read | Deed::Write => plain,
            Deed::VolatileWrite => plain.ordered(Order::Relaxed, Scope::Volatile),
            _ => plain.ordered(Order::Relaxed, Scope::Device),
        };
        let (count, value) = (count as usize, self.b.constant(ty, self.random.u64(..) & ty.mask()));
        let place = [address, predicate];
        match deed {
            Deed::Read | Deed::AtomicRead => {
                self.b.emit(Op::Load(access), &place, &vec![ty; count])
            }
            Deed::Update => self.b.emit(
                Op::Atomic(AtomicOp::Update(Alu::Add), access),
                &[address, predicate, value],
                &[ty],
            ),
            _ => self.b.emit(Op::Store(access), &[&place[..], &vec![value; count]].concat(), &[]),
        };
    }
}
