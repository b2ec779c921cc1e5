//! Atomic and volatile accesses, and what they acquire and release.

use crate::access::{Data, Places, Request};
use crate::machine::Machine;
use crate::program::{Action, Step};
use crate::race::{Deed, Kind};
use crate::register::{LANES, Mask, lanes};
use crate::unwritten::{Sink, Unwritten, propagate};
use crate::warp::Warp;
use smallvec::SmallVec;
use warpsmith_ir::{Access, AtomicOp, Op, Ordering, Scope, Space, Type};

impl Places {
    /// Tells a lane's place from all others in the launch.
    fn identity(&self, machine: &Machine, lane: usize) -> u64 {
        match self.object.space {
            Space::Shared => {
                1 << 63
                    | machine.blocks[self.object.owner].number << 24
                    | self.stored_at(lane) as u64
            }
            _ => self.address(lane),
        }
    }
}

impl Machine<'_> {
    /// The lanes of a mask, in the order in which they take effect.
    pub fn in_order(&self, mask: Mask) -> impl Iterator<Item = usize> + use<> {
        let is_reversed = self.is_reversed;
        lanes(if is_reversed { mask.reverse_bits() } else { mask })
            .map(move |lane| if is_reversed { LANES - 1 - lane } else { lane })
    }

    /// Whether a scope may leave out some thread that can reach these places.
    fn is_narrow(&self, places: &Places, scope: Scope) -> bool {
        match places.object.space {
            Space::Shared => scope == Scope::Block && self.setting.cluster_blocks > 1,
            _ => scope < Scope::Device,
        }
    }

    /// The lanes in order, each with the identity of its place, or none if no knowledge can pass.
    fn carriers(&self, places: &Places) -> SmallVec<[(usize, u64); LANES]> {
        let passes = places.is_tracked && self.races.history.has_releases();
        let lanes = self.in_order(if passes { places.lanes } else { 0 });
        lanes.map(|lane| (lane, places.identity(self, lane))).collect()
    }

    fn acquire_from(&mut self, warp: &Warp, places: &Places, ordering: Ordering) {
        let carriers = self.carriers(places);
        if !carriers.is_empty() {
            self.races.history.atomic_reads(warp.slot, warp.id, &carriers, ordering);
        }
    }

    fn release_to(&mut self, warp: &Warp, places: &Places, ordering: Ordering, updates: bool) {
        let carriers = self.carriers(places);
        if !carriers.is_empty() {
            self.blocks[warp.slot].has_signalled = true;
            self.races.history.atomic_writes(warp.slot, warp.id, &carriers, ordering, updates);
        }
    }

    pub fn track_strong_load(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        places: &Places,
        ordering: Ordering,
    ) {
        let kind = match ordering.scope {
            Scope::Volatile if !step.waits => Kind::VolatileRead,
            scope if self.is_narrow(places, scope) => Kind::NarrowRead,
            _ => Kind::Look,
        };
        self.note_poll(warp, step, places);
        self.note_look(warp, step);
        self.relay(warp, step, places);
        self.acquire_from(warp, places, ordering);
        self.track(warp, places, Deed { observes: step.is_used, ..Deed::new(kind, places.lanes) });
    }

    pub fn note_poll(&self, warp: &mut Warp, step: &Step, places: &Places) {
        if step.polls && places.object.space != Space::Private {
            warp.notes.poll = Some((warp.site(), self.changes));
        }
    }

    fn note_look(&mut self, warp: &Warp, step: &Step) {
        let block = &mut self.blocks[warp.slot];
        // A first signal replaces none that others have yet to see.
        if step.waits && self.has_spinners && block.has_signalled {
            block.last_look = Some(warp.site());
        }
    }

    /// Whether a warp should let all others have a go before this step. Those that wait for what it has
    /// seen would otherwise see its next signal too, and seem to follow all that it did in between.
    pub fn gives_way(&mut self, warp: &Warp, step: &Step) -> bool {
        let signals = matches!(step.action, Action::Op(Op::Store(access) | Op::Atomic(_, access)) if access.atomic.is_some());
        let look = &mut self.blocks[warp.slot].last_look;
        signals && self.probe.is_none() && look.take_if(|site| *site != warp.site()).is_some()
    }

    pub fn track_strong_store(
        &mut self,
        warp: &Warp,
        places: &Places,
        ordering: Ordering,
        same: Mask,
    ) {
        let kind = match ordering.scope {
            Scope::Volatile => Kind::VolatileWrite,
            scope if self.is_narrow(places, scope) => Kind::NarrowWrite,
            _ => Kind::Update,
        };
        self.track(warp, places, Deed { same, ..Deed::new(kind, places.lanes) });
        self.release_to(warp, places, ordering, false);
    }

    #[inline(never)]
    pub fn atomic(&mut self, warp: &mut Warp, step: &Step, op: AtomicOp, access: Access) {
        let enabled = self.enabled(warp, step);
        let mut request = Request::new(warp, step.args[0], enabled, access, step.ty.bytes(), 1);
        request.writes = true;
        warp[step.results[0]].fill(0);
        let Some(ordering) = access.atomic else { return };
        if op == AtomicOp::CompareExchange {
            return self
                .in_order(enabled)
                .for_each(|lane| self.swap(warp, step, &mut request, lane, ordering));
        }
        while let Some(places) = self.find(warp, &mut request) {
            let kind = match op {
                _ if self.is_narrow(&places, ordering.scope) => Kind::NarrowWrite,
                AtomicOp::Update(_) if !step.is_used => Kind::Tally,
                _ if step.polls => Kind::Spin,
                _ => Kind::Update,
            };
            for lane in self.in_order(places.lanes) {
                self.update(warp, step, op, &places, lane);
            }
            if kind == Kind::Tally && places.object.space == Space::Global {
                self.keep_tallies(warp, step, op, &places);
            }
            self.note_poll(warp, step, &places);
            if op != AtomicOp::Exchange {
                self.note_look(warp, step);
            }
            self.acquire_from(warp, &places, ordering);
            self.track(
                warp,
                &places,
                Deed { observes: step.is_used, ..Deed::new(kind, places.lanes) },
            );
            self.release_to(warp, &places, ordering, true);
        }
    }

    fn keep_tallies(&mut self, warp: &Warp, step: &Step, op: AtomicOp, places: &Places) {
        let (Some(tallies), AtomicOp::Update(alu)) = (&mut self.tallies, op) else { return };
        let (operands, turn) = (&warp[step.args[2]], self.findings.turn);
        let keep = |lane: usize| {
            tallies.add(places.address(lane), (alu, step.ty), operands.bits[lane], turn)
        };
        // Only the first update of a place finds it unwritten.
        let is_in_order = !self.is_reversed || step.ty.is_int();
        if warp[step.results[0]].doubtful & places.lanes != 0
            || !is_in_order
            || !lanes(places.lanes).all(keep)
        {
            self.tallies = None;
        }
    }

    /// Gives the bits that changed, unless a compare-and-swap failed.
    fn update(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        op: AtomicOp,
        places: &Places,
        lane: usize,
    ) -> Option<u64> {
        let (ty, operands) = (step.ty, &step.args[2..]);
        let is_visible = places.object.space == Space::Global && !places.object.is_heap;
        if is_visible {
            operands
                .iter()
                .for_each(|&operand| self.require_written(warp, operand, 1 << lane, Sink::Global));
        }
        let original = self.original(places);
        let data = self.read(warp, lane, places, original);
        let old = (data.bits as u64, places.unwritten(lane, warp.site(), data, 0));
        let operand =
            |at: usize| (warp[operands[at]].bits[lane], warp[operands[at]].unwritten(lane));
        let new = match (op, operand(0)) {
            (AtomicOp::Update(alu), (bits, unwritten)) => {
                let (values, doubts) = ([old.0, bits, 0], [old.1, unwritten, Unwritten::NOTHING]);
                let unwritten = match old.1.or(unwritten).bits {
                    0 => Unwritten::NOTHING,
                    _ => propagate(alu, [ty; 2], values, doubts),
                };
                Some((alu.evaluate(ty, ty, values), unwritten))
            }
            (AtomicOp::Exchange, new) => Some(new),
            (AtomicOp::CompareExchange, (expected, unwritten)) => (old.0 == expected).then(|| {
                let new = operand(1);
                (new.0, old.1.or(unwritten).spread(ty.mask()).or(new.1))
            }),
        };
        warp[step.results[0]].bits[lane] = old.0;
        warp[step.results[0]].set_unwritten(lane, old.1);
        let (bits, mut unwritten) = new?;
        if is_visible {
            if unwritten.bits != 0 && matches!(op, AtomicOp::Update(_)) {
                self.require_written(warp, step.results[0], 1 << lane, Sink::Global);
            }
            unwritten = Unwritten::NOTHING;
        }
        self.write(
            warp,
            lane,
            places,
            original,
            Data { bits: bits.into(), unwritten: unwritten.bits.into() },
        );
        Some(old.0 ^ bits)
    }

    /// An atomic on fewer than 32 bits is a swap of its whole word, so only the bytes that change count as written.
    fn swap(
        &mut self,
        warp: &mut Warp,
        step: &Step,
        request: &mut Request,
        lane: usize,
        ordering: Ordering,
    ) {
        let wanted = warp[step.args[2]].bits[lane] ^ warp[step.args[3]].bits[lane];
        request.left = 1 << lane;
        request.bytes = self.swapped_bytes(warp, step.ty, request.addresses[lane], wanted);
        request.element = if request.bytes == 3 { 1 } else { request.bytes as u32 };
        let Some(mut places) = self.find(warp, request) else { return };
        let changed = self.update(warp, step, AtomicOp::CompareExchange, &places, lane);
        self.note_poll(warp, step, &places);
        self.acquire_from(warp, &places, ordering);
        let (mut reading, writing) = match self.is_narrow(&places, ordering.scope) {
            true => (Kind::NarrowRead, Kind::NarrowWrite),
            false => (Kind::Guess, if step.polls { Kind::Spin } else { Kind::Update }),
        };
        if let Some(changed @ 1..) = changed {
            let whole = (places.offsets[lane], places.bytes);
            let skipped = changed.trailing_zeros() / 8;
            places.offsets[lane] += u64::from(skipped);
            places.bytes = (changed.ilog2() / 8 + 1 - skipped) as usize;
            self.track(warp, &places, Deed::new(writing, places.lanes));
            (places.offsets[lane], places.bytes) = whole;
            reading = Kind::Observer;
        }
        self.track(
            warp,
            &places,
            Deed { observes: step.is_used, ..Deed::new(reading, places.lanes) },
        );
        if changed.is_some() {
            self.release_to(warp, &places, ordering, true);
        }
    }

    /// The word may run past the end of its object, if the swap changes no bit out there.
    fn swapped_bytes(&self, warp: &Warp, ty: Type, address: u64, changed: u64) -> usize {
        match self.object_near(warp, address).map(|object| object.end().wrapping_sub(address)) {
            Some(room @ 1..4) if ty == Type::I32 && changed >> (8 * room) == 0 => room as usize,
            _ => ty.bytes() as usize,
        }
    }
}
