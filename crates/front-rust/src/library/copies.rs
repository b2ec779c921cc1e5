//! Asynchronous copies from a buffer to shared memory.

use crate::trace::memory::Memory;
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{Flow, check, emit, refuse};
use crate::types::{Prim, Ty};
use warpsmith_ir::{Class, Op, Space};

/// `copied` is an array of as many elements as are to be copied.
pub(super) fn start(to: &Term, from: &Term, copied: &Ty) -> Flow<Term> {
    let bytes @ (4 | 8 | 16) = copied.size() else {
        let what = format!("an asynchronous copy has 4, 8 or 16 bytes, not {}", copied.size());
        return refuse(what, "start one copy for each 16 bytes");
    };
    let (to, room) = in_space(to, &[Space::Shared])?;
    let (from, available) = in_space(from, &[Space::Global, Space::Constant])?;
    let count = Num::usize(copied.part_count() as u64);
    let text = "range out of bounds: {} elements are copied but the length is {}";
    check(count.le(room), Class::Bounds, text, &[count, room]);
    let [to, from] = [to, from].map(|memory| memory.aligned(bytes as u32).address);
    let to_read = available.min(count).cast(Prim::U32) * Num::u32(copied.part(0).0.size() as u32);
    emit(Op::AsyncCopy { bytes: bytes as u8 }, &[to, from, to_read]);
    Ok(Term::unit())
}

pub(super) fn wait(pending: Num) -> Flow<Term> {
    let Some(Ok(pending)) = pending.bits().map(u8::try_from) else {
        let what = "`wait_for_copies` takes a constant below 256";
        return refuse(what, "write a number or a `const` at the call");
    };
    emit(Op::AsyncWait { pending }, &[]);
    Ok(Term::unit())
}

/// A slice and its length. One that a branch chose has a generic address, so its space is checked.
fn in_space(slice: &Term, spaces: &[Space]) -> Flow<(Memory, Num)> {
    const RULE: &str = "an asynchronous copy goes from a buffer to shared memory";
    let slice = Place::of(slice.clone()).peeled()?;
    let (mut memory, space) = (slice.slice()?, spaces[0]);
    if memory.space == Space::Generic {
        check(
            Num::of(Op::IsInSpace(space), &[memory.address], Prim::Bool),
            Class::Assert,
            RULE,
            &[],
        );
        let prim = if space == Space::Shared { Prim::U32 } else { Prim::U64 };
        let address = Num::of(Op::FromGeneric(space), &[memory.address], prim);
        memory = Memory { space, address, ..memory };
    } else if !spaces.contains(&memory.space) {
        return refuse(RULE, "use `load_vector` and `store_vector`");
    }
    Ok((memory, slice.len()?))
}
