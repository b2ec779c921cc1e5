//! The mask, and jumps under it.
//!
//! Instances that jump while others go on are noted at their target and switched off. When none is
//! left, the gang goes to the end of the innermost construct at which some may be waiting.

use super::Lowerer;
use crate::error::{Result, unsupported};
use crate::tree::{Jumps, Labelled};
use warpsmith_ir::{Label, Local, Op, Type, Value, WarpOp};

/// What can end at a frame.
#[derive(Clone, Copy)]
pub(super) enum Exit<'u> {
    /// Only running to its end.
    None,
    /// A kind of `Jumps`.
    Jump(u8),
    /// A turn of the loop around labelled pieces. The next has this first piece, and this mask.
    Goto(&'u Labelled, Local, Local),
    /// Nothing ends here, but a jump that passes takes up this mask again.
    Unmasked(Value),
}

pub(super) struct Frame<'u> {
    exit: Exit<'u>,
    label: Label,
    /// Whether instances may wait at its end while others are still inside.
    waits: bool,
    /// Whether instances may have left for somewhere further out, while others stayed.
    leaks: bool,
    arrived: Local,
}

impl<'u> Lowerer<'u, '_> {
    pub(super) fn is_full(&self) -> bool {
        self.b.bits(self.mask) == Some(1)
    }

    pub(super) fn both(&mut self, left: Value, right: Value) -> Value {
        match (self.b.bits(left), self.b.bits(right)) {
            (Some(1), _) | (_, Some(0)) => right,
            (_, Some(1)) | (Some(0), _) => left,
            _ => self.b.and(left, right),
        }
    }

    /// The active instances in which a condition has this value.
    pub(super) fn active_where(&mut self, condition: Value, holds: bool) -> Value {
        let wanted = if holds { condition } else { self.b.not(condition) };
        self.both(self.mask, wanted)
    }

    pub(super) fn any(&mut self, mask: Value) -> Value {
        match self.b.bits(mask) {
            Some(_) => mask,
            None => self.b.value(Op::Warp(WarpOp::Any), &[mask], Type::BOOL),
        }
    }

    pub(super) fn ballot(&mut self, mask: Value) -> Value {
        match self.b.bits(mask) {
            Some(on) => self.b.i32(on as u32 * (u32::MAX >> (32 - self.unit.types.gang))),
            None => self.b.value(Op::Warp(WarpOp::Ballot), &[mask], Type::I32),
        }
    }

    pub(super) fn new_local(&mut self, value: Value) -> Local {
        let ty = self.b.ty(value);
        let local = self.b.local(ty);
        self.b.set(local, value);
        local
    }

    /// Lowers something under another mask, and then goes back to this one.
    pub(super) fn under<T>(
        &mut self,
        mask: Value,
        lower: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = (self.mask, self.epoch);
        self.epochs += 1;
        (self.mask, self.epoch) = (mask, self.epochs);
        let lowered = lower(self);
        (self.mask, self.epoch) = outer;
        lowered
    }

    /// Opens a construct with `begin`, lowers its inside, and closes it. Gives the instances that come out,
    /// if they may be fewer than went in.
    pub(super) fn frame(
        &mut self,
        begin: impl FnOnce(&mut Self) -> Label,
        exit: Exit<'u>,
        waits: bool,
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Option<Value>> {
        let (outer, nobody) = ((self.mask, self.epoch), self.b.bool(false));
        let arrived = self.new_local(nobody);
        let label = begin(self);
        self.frames.push(Frame { exit, label, waits, leaks: false, arrived });
        if waits {
            self.epochs += 1;
            self.epoch = self.epochs;
        }
        lower(self)?;
        self.jump_to(self.frames.len() - 1);
        self.b.end();
        (self.mask, self.epoch) = outer;
        Ok(self.frames.pop().filter(|frame| frame.leaks).map(|_| self.b.get(arrived)))
    }

    /// A frame of its own block, after which the gang goes on with whoever comes out.
    pub(super) fn scope(
        &mut self,
        exit: Exit<'u>,
        waits: bool,
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let left = self.frame(|this| this.b.begin_block(&[]), exit, waits, lower)?;
        left.into_iter().for_each(|left| self.go_on_with(left));
        Ok(())
    }

    /// Runs something for the instances of `mask`, while the others wait. It is skipped if there are
    /// none, unless it `is_cheap`.
    pub(super) fn arm(
        &mut self,
        mask: Value,
        is_cheap: bool,
        lower: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Option<Value>> {
        let begin = |this: &mut Self| {
            this.mask = mask;
            if is_cheap {
                return this.b.begin_block(&[]);
            }
            let is_busy = this.any(mask);
            this.b.begin_if(is_busy, &[])
        };
        self.frame(begin, Exit::None, true, lower)
    }

    /// Takes up a mask that may be empty.
    pub(super) fn go_on_with(&mut self, mask: Value) {
        self.mask = mask;
        let is_busy = self.any(mask);
        self.b.begin_if(is_busy, &[]);
        self.b.begin_else();
        if let Some(frame) = self.frames.iter().rfind(|frame| frame.waits) {
            self.b.break_to(frame.label, &[]);
        }
        self.b.end();
    }

    fn innermost(&self, kind: u8) -> usize {
        let found = self
            .frames
            .iter()
            .rposition(|frame| matches!(frame.exit, Exit::Jump(other) if other == kind));
        found.expect("the parser has checked that a jump has a target")
    }

    /// Whether instances may be waiting at the target of this kind of jump.
    pub(super) fn is_awaited(&self, kind: u8) -> bool {
        self.frames[self.innermost(kind)].waits
    }

    pub(super) fn jump(&mut self, kind: u8) {
        self.jump_to(self.innermost(kind));
    }

    /// The instances of `mask` jump, and the rest go on.
    pub(super) fn jump_with(&mut self, kind: u8, mask: Value) {
        let outer = std::mem::replace(&mut self.mask, mask);
        self.arrive(self.innermost(kind));
        self.mask = outer;
    }

    fn arrive(&mut self, target: usize) {
        let unmasked = self.frames[target..].iter().find_map(|frame| match frame.exit {
            Exit::Unmasked(outer) => Some(outer),
            _ => None,
        });
        let earlier = self.b.get(self.frames[target].arrived);
        let all = self.b.or(earlier, unmasked.unwrap_or(self.mask));
        self.b.set(self.frames[target].arrived, all);
    }

    fn jump_to(&mut self, target: usize) {
        self.arrive(target);
        let crossed = &mut self.frames[target..];
        let stop = crossed.iter().rposition(|frame| frame.waits).unwrap_or(0);
        crossed[1..=stop].iter_mut().for_each(|frame| frame.leaks = true);
        self.b.break_to(crossed[stop].label, &[]);
    }

    pub(super) fn goto(&mut self, label: &str) -> Result<()> {
        for frame in self.frames.iter().rev() {
            if let Exit::Goto(block, start, running) = frame.exit
                && let Some(&piece) = block.labels.get(label)
            {
                let piece = self.b.i32(piece);
                self.b.set(start, piece);
                self.b.set(running, self.mask);
                self.b.break_to(frame.label, &[]);
                return Ok(());
            }
            if frame.waits || matches!(frame.exit, Exit::Unmasked(_) | Exit::Jump(Jumps::RETURN)) {
                break;
            }
        }
        unsupported(
            self.b.span,
            "a `goto` can neither leave varying control flow nor enter a block",
        )
    }
}
