//! `simd_*` and `quad_*`, which differ only in how many lanes make a team.

use crate::Result;
use crate::builtins::lanes::{self, Extent};
use crate::builtins::{Call, Position};
use crate::translate::Translator;
use smallvec::smallvec;
use warpsmith_ir::{Alu, Axis, Shuffle, Type, Value, Values, WarpOp};

impl Translator<'_> {
    pub(super) fn simd(
        &mut self,
        call: &Call,
        name: &str,
        size: u32,
        signed: bool,
    ) -> Result<Values> {
        let shuffle = |t: &mut Self, kind, selector| {
            t.each(call, 1, |b, args| Some(lanes::shuffle_in(b, size, kind, args[0], selector)))
        };
        let (lane, always) =
            (self.position(Position::Lane(size), Axis::X, Type::I32), self.b.bool(true));
        let values = match name {
            _ if let Some(kind) = lanes::shuffle_named(name) => {
                let selector = self.int(call, 1, Type::I32)?;
                shuffle(self, kind, selector)?
            }
            "broadcast_first" => {
                let first = lanes::first_in(&mut self.b, size);
                shuffle(self, Shuffle::Index, first)?
            }
            "shuffle_rotate_up" | "shuffle_rotate_down" => {
                let distance = self.int(call, 1, Type::I32)?;
                let source = self
                    .b
                    .alu(if name.ends_with("up") { Alu::Sub } else { Alu::Add }, &[lane, distance]);
                shuffle(self, Shuffle::Index, source)?
            }
            "shuffle_and_fill_up" | "shuffle_and_fill_down" => {
                self.shuffle_and_fill(call, size, name.ends_with("up"))?
            }
            "any" => smallvec![lanes::poll_in(&mut self.b, size, WarpOp::Any, call.scalar(0)?)],
            "all" => smallvec![lanes::poll_in(&mut self.b, size, WarpOp::All, call.scalar(0)?)],
            "ballot" => smallvec![lanes::ballot_in(&mut self.b, size, call.scalar(0)?)],
            "active_threads_mask" => smallvec![lanes::ballot_in(&mut self.b, size, always)],
            // These look at a ballot, in which every lane of the team counts, active or not.
            "vote_all" | "vote_any" => {
                let (votes, team) = (self.int(call, 0, Type::I32)?, u64::MAX >> (64 - size));
                let votes = self.b.alu_with(Alu::And, votes, team);
                let (test, bits) = if name == "vote_all" { (Alu::Eq, team) } else { (Alu::Ne, 0) };
                smallvec![self.b.alu_with(test, votes, bits)]
            }
            "is_first" => {
                let first = lanes::first_in(&mut self.b, size);
                smallvec![self.b.alu(Alu::Eq, &[lane, first])]
            }
            "is_helper_thread" => smallvec![self.b.bool(false)],
            _ => {
                let scans = [
                    ("prefix_inclusive_", Extent::Inclusive),
                    ("prefix_exclusive_", Extent::Exclusive),
                ];
                let scan = scans
                    .iter()
                    .find_map(|&(start, extent)| Some((extent, name.strip_prefix(start)?)));
                let (extent, operation) = scan.unwrap_or((Extent::All, name));
                self.each(call, 1, |b, args| {
                    let alu = lanes::combiner(operation, b.ty(args[0]), signed)?;
                    Some(lanes::combine(b, size, extent, alu, args[0]))
                })?
            }
        };
        self.resized(call, &values, false)
    }

    /// Shifts within runs of `modulo` lanes. What comes in at the end is shifted out of the filling.
    fn shuffle_and_fill(&mut self, call: &Call, size: u32, goes_up: bool) -> Result<Values> {
        let distance = self.int(call, 2, Type::I32)?;
        let modulo =
            if call.args.len() > 3 { self.int(call, 3, Type::I32)? } else { self.b.i32(size) };
        let b = &mut self.b;
        let (lane, last) = (b.lane(), b.alu_with(Alu::Sub, modulo, 1));
        let own = b.alu(Alu::And, &[lane, last]);
        let named = b.alu(if goes_up { Alu::Sub } else { Alu::Add }, &[own, distance]);
        let (is_inside, source) = (b.alu(Alu::LeU, &[named, last]), b.blend(last, named, lane));
        self.each(call, 2, |b, args: &[Value]| {
            let [data, filling] = [args[0], args[1]].map(|value| b.read_lane(value, source));
            Some(b.select(is_inside, data, filling))
        })
    }
}
