//! Shuffles, votes, matches and reductions.

use super::Translator;
use crate::Result;
use warpsmith_ir::{Alu, MemberOp, Op, Shuffle, Type, Value, Values, WarpOp};

impl Translator<'_, '_> {
    /// Takes `.sync` and the last operand. The old forms with no mask span the active lanes.
    fn take_members(&mut self) -> Result<Value> {
        if !self.modifiers.flag("sync") {
            return Ok(self.b.active_lanes());
        }
        let Some((mask, others)) = self.operands.split_last() else {
            return Err(self.malformed("needs a member mask"));
        };
        self.operands = others;
        self.read(mask, Type::I32)
    }

    fn among_members(&mut self, op: MemberOp, args: &[Value], results: &[Type]) -> Values {
        self.b.results_of(Op::Warp(WarpOp::Members(op)), args, results)
    }

    /// Writes `d|p`, where the predicate may be left out.
    pub(super) fn write_pair(&mut self, value: Value, predicate: Value) -> Result<()> {
        let (first, second) = self.results();
        self.write(first, value, false)?;
        second.map_or(Ok(()), |second| self.write(second, predicate, false))
    }

    pub(super) fn shuffle(&mut self) -> Result<()> {
        use Shuffle::*;
        let members = self.take_members()?;
        let mode = self.choice(&[("up", Up), ("down", Down), ("bfly", Xor), ("idx", Index)])?;
        self.word_type()?;
        let [value, selector, limits] = self.sources([Type::I32; 3])?;
        // A float that stays a float needs no casts.
        let [value] = self.b.operands_of(Alu::Bitcast, value).unwrap_or([value]);
        let (op, args) = (MemberOp::Shuffle(mode), [members, value, selector, limits]);
        let ty = self.b.ty(value);
        if let (result, None) = self.results() {
            let moved = self.among_members(op, &args, &[ty])[0];
            return self.write(result, moved, false);
        }
        let results = self.among_members(op, &args, &[ty, Type::BOOL]);
        self.write_pair(results[0], results[1])
    }

    pub(super) fn vote(&mut self) -> Result<()> {
        use MemberOp::{All, Any, Ballot, Unanimous};
        let members = self.take_members()?;
        let op =
            self.choice(&[("ballot", Ballot), ("any", Any), ("all", All), ("uni", Unanimous)])?;
        let to = if op == Ballot { Type::I32 } else { Type::BOOL };
        self.type_that(|ty| ty.element == to)?;
        let [vote] = self.sources([Type::BOOL])?;
        let result = self.among_members(op, &[members, vote], &[to])[0];
        self.result(result)
    }

    pub(super) fn active_mask(&mut self) -> Result<()> {
        self.word_type()?;
        self.sources([])?;
        let lanes = self.b.active_lanes();
        self.result(lanes)
    }

    pub(super) fn elect(&mut self) -> Result<()> {
        let members = self.take_members()?;
        self.sources([])?;
        let results = self.among_members(MemberOp::Elect, &[members], &[Type::I32, Type::BOOL]);
        self.write_pair(results[0], results[1])
    }

    pub(super) fn match_lanes(&mut self) -> Result<()> {
        let members = self.take_members()?;
        let op = self.choice(&[("any", MemberOp::MatchAny), ("all", MemberOp::MatchAll)])?;
        let ty = self.type_that(|ty| matches!(ty.whole(), Type::I32 | Type::I64) && !ty.packed)?;
        let [key] = self.sources([ty.element])?;
        if op == MemberOp::MatchAll {
            let results = self.among_members(op, &[members, key], &[Type::I32, Type::BOOL]);
            return self.write_pair(results[0], results[1]);
        }
        let peers = self.among_members(op, &[members, key], &[Type::I32])[0];
        self.result(peers)
    }

    pub(super) fn reduce_lanes(&mut self) -> Result<()> {
        let members = self.take_members()?;
        if self.modifiers.flag("f32") {
            return Err(self.refuse_modifier("f32"));
        }
        let ty = self.word_type()?;
        let alu = self.choice(&[
            ("add", Alu::Add),
            ("min", ty.by_sign(Alu::MinS, Alu::MinU)),
            ("max", ty.by_sign(Alu::MaxS, Alu::MaxU)),
            ("and", Alu::And),
            ("or", Alu::Or),
            ("xor", Alu::Xor),
        ])?;
        let [value] = self.sources([Type::I32])?;
        let total = self.among_members(MemberOp::Reduce(alu), &[members, value], &[Type::I32])[0];
        self.result(total)
    }
}
