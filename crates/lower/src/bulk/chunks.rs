//! Moves the 16 bytes that are the unit of every bulk copy.

use crate::atomics::{update_by_swapping, wrapping_decrement, wrapping_increment};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Builder, BulkCopy, Combine, Direction, Element, Op, Order, Reduction,
    Scope, Space, Type, Value, Values,
};

pub const CHUNK: u32 = 16;

/// `for offset in (0..end).step_by(step) { body }`, where `step` divides `end`. It counts by ones, so that
/// it is known to end, and need not poll for faults.
pub fn repeat(b: &mut Builder, end: Value, step: u32, body: impl FnOnce(&mut Builder, Value)) {
    let (zero, count) = (b.i32(0), b.alu_with(Alu::ShrU, end, step.ilog2().into()));
    let (label, params) = b.begin_loop(&[zero], &[]);
    let index = params[0];
    let is_done = b.alu(Alu::LeU, &[count, index]);
    b.when(is_done, |b| b.break_to(label, &[]));
    let offset = b.alu_with(Alu::Mul, index, step.into());
    body(b, offset);
    let next = b.alu_with(Alu::Add, index, 1);
    b.continue_to(label, &[next]);
    b.end();
}

pub fn load(b: &mut Builder, space: Space, address: Value) -> Values {
    let always = b.bool(true);
    b.results_of(Op::Load(Access::new(space, CHUNK)), &[address, always], &[Type::I32; 4])
}

pub fn store(b: &mut Builder, space: Space, address: Value, words: &[Value]) {
    let always = b.bool(true);
    b.emit(Op::Store(Access::new(space, CHUNK)), &[&[address, always], words].concat(), &[]);
}

/// Whether `element`, the number of an [`Element`], is one that passes the test.
pub fn is_among(b: &mut Builder, element: Value, test: impl Fn(Element) -> bool) -> Value {
    let set = Element::ALL.into_iter().filter(|&it| test(it)).map(|it| 1 << it as u32).sum();
    let set = b.i32(set);
    let shifted = b.alu(Alu::ShrU, &[set, element]);
    let bit = b.alu_with(Alu::And, shifted, 1);
    b.alu_with(Alu::Ne, bit, 0)
}

/// What one copy does with each chunk.
#[derive(Clone, Copy)]
pub struct Mover {
    pub form: BulkCopy,
    far_space: Space,
    /// The element that a tensor's map gives.
    element: Option<Value>,
}

impl Mover {
    pub fn new(form: BulkCopy, element: Option<Value>) -> Self {
        let far_space =
            if form.direction == Direction::Send { Space::Shared } else { Space::Global };
        Self { form, far_space, element }
    }

    pub fn whole(self, b: &mut Builder, shared: Value, far: Value) {
        if self.form.reduction.is_some() {
            let bytes = b.i32(CHUNK);
            self.send_part(b, shared, far, bytes);
        } else if self.form.writes_shared() {
            let words = load(b, self.far_space, far);
            store(b, Space::Shared, shared, &words);
        } else {
            let words = load(b, Space::Shared, shared);
            store(b, self.far_space, far, &words);
        }
    }

    /// Takes the first bytes of a chunk out of shared memory.
    pub fn send_part(self, b: &mut Builder, shared: Value, far: Value, bytes: Value) {
        let each = |b: &mut Builder, ty: Type, put: &dyn Fn(&mut Builder, Value, Value)| {
            repeat(b, bytes, ty.bytes(), |b, offset| {
                let far_offset = b.resize(offset, b.ty(far), false);
                let (from, to) = (b.add(shared, offset), b.add(far, far_offset));
                let value = b.load(ty, Access::new(Space::Shared, ty.bytes()), from);
                put(b, to, value);
            });
        };
        let Some(Reduction { combine: how, element }) = self.form.reduction else {
            let access = Access::new(self.far_space, 1);
            return each(b, Type::I8, &|b, to, byte| b.store(access, to, byte));
        };
        let reduce = |b: &mut Builder, element: Element| {
            each(b, element.ty(), &|b, to, value| {
                combine(b, how, element, self.far_space, to, value)
            });
        };
        let Some(number) = self.element else {
            return reduce(b, element.expect("a reduction with no map has a type"));
        };
        let kind = |element: Element| (element.ty(), opcode(how, element));
        let mut done = Vec::new();
        for element in Element::ALL.into_iter().filter(|&element| how.takes(element)) {
            if done.contains(&kind(element)) {
                continue;
            }
            done.push(kind(element));
            let is_alike = is_among(b, number, |other| kind(other) == kind(element));
            b.when(is_alike, |b| reduce(b, element));
        }
    }
}

fn opcode(combine: Combine, element: Element) -> Option<Alu> {
    let by_type = |float, signed, unsigned| match element {
        _ if element.ty().is_float() => float,
        _ if element.is_signed() => signed,
        _ => unsigned,
    };
    Some(match combine {
        Combine::Add => by_type(Alu::FAdd, Alu::Add, Alu::Add),
        Combine::Min => by_type(Alu::FMin, Alu::MinS, Alu::MinU),
        Combine::Max => by_type(Alu::FMax, Alu::MaxS, Alu::MaxU),
        Combine::And => Alu::And,
        Combine::Or => Alu::Or,
        Combine::Xor => Alu::Xor,
        Combine::Increment | Combine::Decrement => return None,
    })
}

/// Combines one element with what is at `to`, atomically.
pub fn combine(
    b: &mut Builder,
    how: Combine,
    element: Element,
    space: Space,
    to: Value,
    value: Value,
) {
    let ty = element.ty();
    let scope = if space == Space::Shared { Scope::Cluster } else { Scope::Device };
    let access = Access::new(space, ty.bytes().max(4)).ordered(Order::Relaxed, scope);
    match opcode(how, element) {
        Some(alu) if ty.bits() >= 32 => {
            let always = b.bool(true);
            b.value(Op::Atomic(AtomicOp::Update(alu), access), &[to, always, value], ty)
        }
        alu => update_by_swapping(b, access, to, ty, |b, old| match alu {
            Some(alu) => b.alu(alu, &[old, value]),
            None if how == Combine::Increment => wrapping_increment(b, old, value),
            None => wrapping_decrement(b, old, value),
        }),
    };
}
