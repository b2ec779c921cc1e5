//! Operations across a warp, and barriers by number.

use super::Emitter;
use super::memory::combiner;
use super::operand::{Bank, List, Operand, unsigned};
use warpsmith_ir::{BarrierOp, InstData, MemberOp, MmaShape, Shuffle, Type, WarpOp};

impl Emitter<'_> {
    pub(super) fn warp(&mut self, op: WarpOp, inst: &InstData) {
        match op {
            WarpOp::Members(op) => self.among_members(op, inst),
            WarpOp::LoadMatrix { transposed } => self.load_matrix(transposed, inst),
            WarpOp::Mma(shape) => self.multiply_matrices(shape, inst),
            WarpOp::Warpgroup(op) => self.warpgroup(op, inst),
            _ => self.refuse(inst),
        }
    }

    /// These are not `.aligned`, so the lanes of a warp need not come together.
    pub(super) fn named_barrier(&mut self, op: BarrierOp, inst: &InstData) {
        let args = self.sources(&inst.args);
        match op {
            BarrierOp::Wait => put!(self, "barrier.sync {}", List(&args)),
            BarrierOp::Arrive => put!(self, "barrier.arrive {}", List(&args)),
            BarrierOp::Count => {
                let to = self.define(inst.results[0]);
                put!(self, "barrier.red.popc.u32 {to}, {}, {}", List(&args[1..]), args[0]);
            }
        }
    }

    fn among_members(&mut self, op: MemberOp, inst: &InstData) {
        let members = self.source(inst.args[0]);
        let Some(&operand) = inst.args.get(1) else {
            if op == MemberOp::Barrier {
                return put!(self, "bar.warp.sync {members}");
            }
            self.module.require_version(80);
            let to = self.define_all(&inst.results);
            return put!(self, "elect.sync {}|{}, {members}", to[0], to[1]);
        };
        let from = self.register(operand);
        let results = self.define_all(&inst.results);
        let (to, bits) = (results[0], self.function.ty(operand).bits());
        match op {
            MemberOp::Ballot => put!(self, "vote.sync.ballot.b32 {to}, {from}, {members}"),
            MemberOp::Any => put!(self, "vote.sync.any.pred {to}, {from}, {members}"),
            MemberOp::All => put!(self, "vote.sync.all.pred {to}, {from}, {members}"),
            MemberOp::Unanimous => put!(self, "vote.sync.uni.pred {to}, {from}, {members}"),
            MemberOp::MatchAny => put!(self, "match.any.sync.b{bits} {to}, {from}, {members}"),
            MemberOp::MatchAll => {
                put!(self, "match.all.sync.b{bits} {to}|{}, {from}, {members}", results[1]);
            }
            MemberOp::Reduce(alu) => {
                let (name, ty) = combiner(alu, Type::I32);
                put!(self, "redux.sync.{name}.{ty} {to}, {from}, {members}");
            }
            MemberOp::Shuffle(mode) => {
                let mut controls = self.sources(&inst.args[2..]);
                controls.push(members);
                self.shuffle(mode, &results, from, &controls);
            }
            MemberOp::Barrier | MemberOp::Elect => self.refuse(inst),
        }
    }

    /// `shfl` moves 32 bits, so other registers are split or widened.
    fn shuffle(&mut self, mode: Shuffle, results: &[Operand], from: Operand, controls: &[Operand]) {
        let mode = match mode {
            Shuffle::Index => "idx",
            Shuffle::Up => "up",
            Shuffle::Down => "down",
            Shuffle::Xor => "bfly",
        };
        let to = results[0];
        let in_range = results.get(1).map(|predicate| format!("|{predicate}")).unwrap_or_default();
        let word = |this: &mut Self, to, from| {
            put!(this, "shfl.sync.{mode}.b32 {to}{in_range}, {from}, {}", List(controls));
        };
        match to.bank() {
            Bank::Word | Bank::Single => word(self, to, from),
            Bank::Long | Bank::Double => self.by_words(to, from, false, word),
            Bank::Half => {
                let [sent, received] = [(); 2].map(|()| self.temporary(Bank::Word));
                put!(self, "cvt.u32.u16 {sent}, {from}");
                word(self, received, sent);
                put!(self, "cvt.u16.u32 {to}, {received}");
            }
            Bank::Predicate => {
                let [sent, received] = [(); 2].map(|()| self.temporary(Bank::Word));
                put!(self, "selp.b32 {sent}, 1, 0, {from}");
                word(self, received, sent);
                put!(self, "setp.ne.u32 {to}, {received}, 0");
            }
        }
    }

    fn load_matrix(&mut self, transposed: bool, inst: &InstData) {
        let rows = self.register(inst.args[0]);
        let to = self.define_all(&inst.results);
        let order = if transposed { ".trans" } else { "" };
        let (count, to) = (to.len(), List(&to));
        put!(self, "ldmatrix.sync.aligned.m8n8.x{count}{order}.shared.b16 {{{to}}}, [{rows}]");
    }

    fn multiply_matrices(&mut self, shape: MmaShape, inst: &InstData) {
        let args: Vec<_> = inst.args.iter().map(|&arg| self.register(arg)).collect();
        let results = self.define_all(&inst.results);
        let [in_a, in_b, _] = shape.registers();
        let (a, rest) = args.split_at(in_a);
        let (b, c) = rest.split_at(in_b);
        let [a, b, c, d] = [a, b, c, &results].map(List);
        let [a_type, b_type] = shape.signed.map(|is_signed| match shape.input {
            Type::I8 if is_signed => "s8",
            Type::F32 => "tf32",
            other => unsigned(other),
        });
        let (k, sum) =
            (shape.k, if shape.accumulator.is_int() { "s32" } else { unsigned(shape.accumulator) });
        put!(
            self,
            "mma.sync.aligned.m16n8k{k}.row.col.{sum}.{a_type}.{b_type}.{sum} {{{d}}}, {{{a}}}, {{{b}}}, {{{c}}}"
        );
    }
}
