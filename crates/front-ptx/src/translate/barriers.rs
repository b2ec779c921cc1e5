//! `bar` and `barrier`.

use super::scratch::Scratch;
use super::{Translator, named_barriers};
use crate::syntax::{Number, Operand};
use crate::{Result, unsupported};
use warpsmith_ir::{
    Access, Alu, AtomicOp, Axis, Class, Op, Order, Scope, Space, Special, Type, Value, WarpOp,
};

const NO_ROOM: &str = "this barrier needs shared memory of its own, which is not supported where \
    that is full or is addressed by bare numbers";

impl Translator<'_, '_> {
    pub(super) fn barrier(&mut self) -> Result<()> {
        if self.modifiers.flag("cluster") {
            return Err(self.refuse_modifier("cluster"));
        }
        self.modifiers.ignore(|word| matches!(word, "cta" | "aligned"));
        let is_warp = self.modifiers.flag("warp");
        match self.choice(&["sync", "arrive", "red"].map(|name| (name, name)))? {
            "red" => self.reduce_block(),
            "sync" if is_warp => {
                let [members] = self.exactly()?;
                self.sync_warp(members)
            }
            kind => match (self.barrier_operands(self.operands)?, kind) {
                ((id, Some(count)), _) => self.counted_barrier(id, count, kind == "sync"),
                (_, "arrive") => Err(self.miscounted(2)),
                ((id, None), _) => self.whole_barrier(id),
            },
        }
    }

    /// With no count it is for the whole block, but other warps may only arrive at it.
    fn whole_barrier(&mut self, id: Value) -> Result<()> {
        if !self.b.bits(id).is_some_and(|id| self.unit.arrivals.contains(id)) {
            self.b.emit(Op::Barrier, &[], &[]);
            return Ok(());
        }
        let threads = self.block_threads();
        let past = self.b.with(Alu::Add, threads, 31);
        let in_whole_warps = self.b.with(Alu::And, past, !31);
        self.counted_barrier(id, in_whole_warps, true)
    }

    fn sync_warp(&mut self, members: &Operand) -> Result<()> {
        self.members(members)?;
        self.b.emit(Op::Warp(WarpOp::Barrier), &[], &[]);
        Ok(())
    }

    fn counted_barrier(&mut self, id: Value, count: Value, waits: bool) -> Result<()> {
        // Each warp that arrives fills such a barrier by itself.
        if self.b.bits(count) == Some(32) {
            return self.sync_warp(&Operand::Number(Number::Signed(-1)));
        }
        let has_room = self.unit.has_room_for(named_barriers::WORDS);
        if !self.unit.arrivals.is_empty() {
            return has_room.then(|| self.arrive(id, count, waits)).ok_or(unsupported(NO_ROOM));
        }
        let is_whole = self.is_whole_block(count);
        if !has_room || self.b.bits(is_whole) == Some(1) {
            self.expect(is_whole, NO_ROOM)?;
            self.b.emit(Op::Barrier, &[], &[]);
            return Ok(());
        }
        self.b.begin_if(is_whole, &[]);
        self.b.emit(Op::Barrier, &[], &[]);
        self.b.begin_else();
        self.arrive(id, count, waits);
        self.b.end();
        Ok(())
    }

    /// Reads the barrier's number, and its count of threads.
    fn barrier_operands(&mut self, operands: &[Operand]) -> Result<(Value, Option<Value>)> {
        match *self.read_each(operands, Type::I32)? {
            [id] => Ok((id, None)),
            [id, count] => Ok((id, Some(count))),
            _ => Err(self.malformed("takes a barrier's number, and perhaps a count")),
        }
    }

    fn block_threads(&mut self) -> Value {
        let mut threads = self.b.i32(1);
        for (index, axis) in Axis::ALL.into_iter().enumerate() {
            let extent = match self.unit.kernel.block {
                Some(block) => self.b.i32(block[index]),
                None => self.b.special(Special::BlockDim(axis)),
            };
            threads = self.b.op(Alu::Mul, [threads, extent]);
        }
        threads
    }

    fn is_whole_block(&mut self, count: Value) -> Value {
        let threads = self.block_threads();
        self.b.op(Alu::LeU, [threads, count])
    }

    /// Refuses the kernel if `holds` is known to be false, and otherwise leaves that to its launch.
    fn expect(&mut self, holds: Value, why: &'static str) -> Result<()> {
        if self.b.bits(holds) == Some(0) {
            return Err(unsupported(why));
        }
        self.check(holds, Class::Barrier, why);
        Ok(())
    }

    fn reduce_block(&mut self) -> Result<()> {
        let compare =
            self.choice(&[("popc", None), ("or", Some(Alu::Ne)), ("and", Some(Alu::Eq))])?;
        self.type_that(|ty| ty.element == if compare.is_some() { Type::BOOL } else { Type::I32 })?;
        let [_, barrier @ .., vote] = self.operands else { return Err(self.miscounted(3)) };
        if let (_, Some(count)) = self.barrier_operands(barrier)? {
            let is_whole = self.is_whole_block(count);
            self.expect(is_whole, "`bar.red` for only part of a block is not supported")?;
        }
        if self.unit.has_fixed_layout {
            return Err(unsupported(NO_ROOM));
        }
        let vote = self.read(vote, Type::BOOL)?;
        let counted = if compare == Some(Alu::Eq) { self.b.not(vote) } else { vote };
        let total = self.count_threads(counted);
        let result = compare.map_or(total, |alu| self.b.with(alu, total, 0));
        self.result(result)
    }

    /// How many threads of the block pass true. Any may have ended, so none can be the leader.
    fn count_threads(&mut self, vote: Value) -> Value {
        let tally = self.unit.scratch(Scratch { name: "<barrier tally>", bytes: 4 });
        let address = self.b.value(Op::SymbolAddress(tally), &[], Type::I32);
        let access = Access::new(Space::Shared, 4).ordered(Order::Relaxed, Scope::Block);
        let [zero, one] = [0, 1].map(|number| self.b.i32(number));
        self.b.store(access, address, zero);
        self.b.emit(Op::Barrier, &[], &[]);
        self.b.value(
            Op::Atomic(AtomicOp::Update(Alu::Add), access),
            &[address, vote, one],
            Type::I32,
        );
        self.b.emit(Op::Barrier, &[], &[]);
        let total = self.b.load(Type::I32, access, address);
        self.b.emit(Op::Barrier, &[], &[]);
        total
    }
}
