//! Copies by a whole work-group, and their events.
//!
//! The items make a copy at once, each its share of it. Claims tell the checker that no one item did,
//! and that the copy is not over until the group has waited for its event.

use super::groups::NO_MEMORY;
use crate::Result;
use crate::builtins::{Call, Position};
use crate::translate::{Place, Translator};
use smallvec::smallvec;
use warpsmith_ir::{Alu, Axis, Claim, Op, Queue, Space, Type, Value, Values};

/// An event is a pointer in memory.
const EVENT_BYTES: u32 = 8;
/// A wait for so many events needs no loop, which would keep their list out of registers.
const MAX_UNROLLED_EVENTS: u64 = 32;

impl Translator<'_> {
    /// `async_work_group_copy`, with or without a stride, of elements of `size` bytes.
    pub(super) fn group_copy(&mut self, call: &Call, name: &str, size: u32) -> Result<Values> {
        let stride = match name {
            "work_group_copy" => self.b.i64(1),
            "work_group_strided_copy" => self.int(call, 3, Type::I64)?,
            _ => return Err(call.unknown()),
        };
        let ends = [self.pointer(call, 0, size)?, self.pointer(call, 1, size)?];
        let count = self.int(call, 2, Type::I64)?;
        let given = self.pointer(call, call.args.len() - 1, 1)?;
        let event = self.event_for(given)?;
        let operands = [event, ends[0].address, ends[1].address, count, stride];
        self.b.emit(Op::Claim(Claim::BlockCopy), &operands, &[]);
        self.effect(Op::Claim(Claim::Begin(Queue::BlockCopies)));
        self.copy_own_share(ends, count, stride, size)?;
        self.effect(Op::Claim(Claim::End));
        Ok(smallvec![self.pointer_from_bits(event, given.space)])
    }

    /// The event that a copy was told to share, or else a new one. Two copies from one line may be in
    /// flight together, so each item counts its copies as it runs.
    fn event_for(&mut self, given: Place) -> Result<Value> {
        let counter = match self.group_copies {
            Some(counter) => counter,
            None => {
                let counter = self.b.local(Type::I64);
                self.in_prologue(|t| {
                    let zero = t.b.i64(0);
                    t.b.set(counter, zero);
                    Ok(Values::new())
                })?;
                *self.group_copies.insert(counter)
            }
        };
        let earlier = self.b.get(counter);
        let new = self.b.alu_with(Alu::Add, earlier, 1);
        self.b.set(counter, new);
        let shared = self.pointer_bits(given.address, given.space);
        let is_null = self.b.alu_with(Alu::Eq, shared, 0);
        Ok(self.b.select(is_null, new, shared))
    }

    fn copy_own_share(
        &mut self,
        ends: [Place; 2],
        count: Value,
        stride: Value,
        size: u32,
    ) -> Result<()> {
        let threads = self.block_threads();
        let threads = self.b.resize(threads, Type::I64, false);
        let first = self.position(Position::LocalIndex, Axis::X, Type::I64);
        let (label, params) = self.b.begin_loop(&[first], &[]);
        let is_done = self.b.alu(Alu::LeU, &[count, params[0]]);
        self.b.when(is_done, |b| b.break_to(label, &[]));
        let [to, from] = ends.map(|end| {
            let index = match end.space {
                Space::Shared => params[0],
                _ => self.b.alu(Alu::Mul, &[params[0], stride]),
            };
            self.step(end, index, size.into())
        });
        let bytes = self.b.i64(size.into());
        self.copy(to, from, bytes, false)?;
        let next = self.b.alu(Alu::Add, &[params[0], threads]);
        self.b.continue_to(label, &[next]);
        self.b.end();
        Ok(())
    }

    /// `wait_group_events`. It is no fence: it shows the items only what those copies wrote.
    pub(super) fn wait_for_copies(&mut self, call: &Call) -> Result<Values> {
        let count = self.int(call, 0, Type::I32)?;
        let list = self.pointer(call, 1, EVENT_BYTES)?;
        let flags = self.b.i32(NO_MEMORY);
        self.group_barrier(flags);
        let wait = |t: &mut Self, index| {
            let place = t.step(list, index, EVENT_BYTES.into());
            let event = t.load_cells(place, &[(0, Type::I64)], None);
            t.b.emit(Op::Claim(Claim::AwaitBlockCopies), &event, &[]);
            Ok(())
        };
        match self.b.bits(count) {
            Some(count @ ..=MAX_UNROLLED_EVENTS) => {
                for index in 0..count {
                    let index = self.b.i64(index);
                    wait(self, index)?;
                }
            }
            _ => self.count_to(count, wait)?,
        }
        Ok(Values::new())
    }
}
