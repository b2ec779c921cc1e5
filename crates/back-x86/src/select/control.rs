//! Regions to basic blocks, and conditions to flags.

use super::{Parts, Selector, by_width};
use crate::machine::{Arg, Block, BlockData, Kind, Size};
use iced_x86::Code::{self, *};
use warpsmith_ir::{Alu, Inst, LaneOp, Op, Region, Value};

/// What surrounds the code being selected.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub loop_depth: u32,
    pub cold: bool,
}

pub(super) struct Targets {
    /// Made by the first break.
    end: Option<Block>,
    head: Option<Block>,
    /// How many loops lie around the construct.
    loop_depth: u32,
}

/// A test of the flags.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    Equal,
    NotEqual,
    Below,
    AboveOrEqual,
    BelowOrEqual,
    Above,
    Less,
    GreaterOrEqual,
    LessOrEqual,
    Greater,
}

impl Flag {
    /// The jump, the set, and the 64-bit conditional move.
    pub fn codes(self) -> [Code; 3] {
        match self {
            Self::Equal => [Je_rel32_64, Sete_rm8, Cmove_r64_rm64],
            Self::NotEqual => [Jne_rel32_64, Setne_rm8, Cmovne_r64_rm64],
            Self::Below => [Jb_rel32_64, Setb_rm8, Cmovb_r64_rm64],
            Self::AboveOrEqual => [Jae_rel32_64, Setae_rm8, Cmovae_r64_rm64],
            Self::BelowOrEqual => [Jbe_rel32_64, Setbe_rm8, Cmovbe_r64_rm64],
            Self::Above => [Ja_rel32_64, Seta_rm8, Cmova_r64_rm64],
            Self::Less => [Jl_rel32_64, Setl_rm8, Cmovl_r64_rm64],
            Self::GreaterOrEqual => [Jge_rel32_64, Setge_rm8, Cmovge_r64_rm64],
            Self::LessOrEqual => [Jle_rel32_64, Setle_rm8, Cmovle_r64_rm64],
            Self::Greater => [Jg_rel32_64, Setg_rm8, Cmovg_r64_rm64],
        }
    }
}

impl Selector<'_> {
    pub(super) fn region(&mut self, region: Region) {
        let source = self.source;
        for &inst in &source[region].insts {
            let data = &source[inst];
            match data.op {
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    if !self.construct(inst) {
                        return;
                    }
                }
                Op::Break(label) => {
                    let end = self.labels[&label]
                        .end
                        .unwrap_or_else(|| self.new_block(&source[label].results));
                    self.labels.entry(label).and_modify(|targets| targets.end = Some(end));
                    self.jump(end, &data.args);
                }
                Op::Continue(label) => {
                    self.jump(self.labels[&label].head.expect("it is a loop"), &data.args)
                }
                Op::Exit if source.is_callee() => self.push(Kind::Exit, INVALID, &[]),
                Op::Return | Op::Exit => self.leave(data.args.first().copied()),
                Op::Unreachable => self.push(Kind::Trap, Ud2, &[]),
                _ => self.instruction(data),
            }
        }
    }

    /// Says whether anything comes out of the construct.
    fn construct(&mut self, label: Inst) -> bool {
        let (source, outer) = (self.source, self.place);
        let data = &source[label];
        let head = matches!(data.op, Op::Loop(_))
            .then(|| self.new_block(&source[data.op.regions()[0]].params));
        self.labels.insert(label, Targets { end: None, head, loop_depth: outer.loop_depth });
        if let Op::If(arms) = data.op {
            let blocks = arms.map(|arm| self.arm_block(arm));
            self.branch(data.args[0], blocks);
            // An arm that leaves goes first, so that the other runs straight on into what follows.
            let first = usize::from(
                source[arms[0]].insts.len() == 1
                    && source.terminator(arms[0]).op == Op::Break(label),
            );
            for index in [first, 1 - first] {
                self.place.cold = outer.cold || source[arms[index]].cold;
                self.start(blocks[index]);
                self.region(arms[index]);
            }
        } else {
            if let Some(head) = head {
                self.function.blocks[head].is_loop_head = true;
                self.hold_for_loop(data.op.regions()[0]);
                self.jump(head, &data.args);
                self.place.loop_depth += 1;
                self.start(head);
                self.send_distant_home(&source[data.op.regions()[0]].params);
            }
            self.region(data.op.regions()[0]);
        }
        self.place = outer;
        if head.is_some() && !outer.cold {
            self.held.clear();
        }
        let end = self.labels.remove(&label).and_then(|targets| targets.end);
        let Some(end) = end else { return false };
        self.start(end);
        self.send_distant_home(&data.results);
        true
    }

    fn send_distant_home(&mut self, params: &[Value]) {
        for &param in params {
            if self.uses[param].is_distant {
                self.send_home(param);
            }
        }
    }

    fn arm_block(&mut self, arm: Region) -> Block {
        let data = &self.source[arm];
        let leaves_loop = match self.source.terminator(arm).op {
            Op::Break(label) => self.labels[&label].loop_depth < self.place.loop_depth,
            _ => false,
        };
        let is_straight = data.insts.iter().all(|&inst| self.source[inst].op.regions().is_empty());
        let cold = self.place.cold || data.cold;
        self.function.blocks.push(BlockData {
            cold,
            out_of_line: leaves_loop && is_straight,
            ..BlockData::default()
        })
    }

    fn new_block(&mut self, params: &[Value]) -> Block {
        let mut data = BlockData::default();
        for &param in params {
            let ty = self.source.ty(param);
            let parts: Parts =
                (0..self.part_count(ty)).map(|_| self.fresh(self.size_of(ty))).collect();
            data.params.extend_from_slice(&parts);
            self.parts[param] = parts;
        }
        self.function.blocks.push(data)
    }

    fn start(&mut self, block: Block) {
        self.function.blocks[block].cold = self.place.cold;
        self.function.order.push(block);
        self.block = block;
        self.expanded_masks.clear();
        self.fetched.clear();
    }

    fn jump(&mut self, target: Block, args: &[Value]) {
        let passed = args.iter().flat_map(|&arg| self.parts(arg)).collect();
        self.push(Kind::Jump, INVALID, &[]);
        let data = &mut self.function.blocks[self.block];
        data.passed = passed;
        data.successors.push(target);
    }

    /// Whether a value's registers are at hand. If so, it is worth working it out again where that
    /// saves an instruction, as it does for a condition or a sum in an address.
    pub(super) fn is_near(&self, value: Value) -> bool {
        self.loop_depths[value] == self.place.loop_depth && !self.uses[value].is_distant
    }

    /// Goes to the first target if the condition holds. `a && b` and `a || b` take a jump each.
    fn branch(&mut self, mut condition: Value, mut targets: [Block; 2]) {
        if let Some((negated, 1)) = self.source.with_constant(Alu::Xor, condition) {
            condition = negated;
            targets.reverse();
        }
        let chain = self
            .source
            .as_alu(condition)
            .map(|(alu, _)| alu)
            .filter(|alu| matches!(alu, Alu::And | Alu::Or));
        let (mut pending, mut tests) = (vec![condition], Vec::new());
        while let Some(value) = pending.pop() {
            match chain.and_then(|alu| self.source.operands_of(alu, value)) {
                Some([left, right]) if self.uses[value].count == 1 && self.is_near(value) => {
                    pending.extend([right, left])
                }
                _ => tests.push(value),
            }
        }
        if let [only] = *tests {
            return self.branch_on(only, targets);
        }
        // The allocator wants a block on each edge from a branch to a place with several ways in.
        let decides = usize::from(chain == Some(Alu::And));
        for test in tests {
            let edges = [self.new_block(&[]), self.new_block(&[])];
            self.branch_on(test, edges);
            self.start(edges[decides]);
            self.function.blocks[self.block].cold = self.function.blocks[targets[decides]].cold;
            self.jump(targets[decides], &[]);
            self.start(edges[1 - decides]);
        }
        self.jump(targets[1 - decides], &[]);
    }

    fn branch_on(&mut self, mut condition: Value, mut targets: [Block; 2]) {
        if let Some((negated, 1)) = self.source.with_constant(Alu::Xor, condition) {
            condition = negated;
            targets.reverse();
        }
        let [jump, ..] = self.test(condition).codes();
        self.push(Kind::Branch, jump, &[]);
        self.function.blocks[self.block].successors = targets.into();
    }

    /// Sets the flags from a scalar bool.
    pub(super) fn test(&mut self, condition: Value) -> Flag {
        let inst = self.source.source(condition).filter(|_| self.is_near(condition));
        inst.and_then(|inst| self.compare(inst.op, &inst.args)).unwrap_or_else(|| {
            let bool = Arg::Use(self.register(condition), Size::Dword);
            self.push(Kind::Compare, Test_rm32_r32, &[bool, bool]);
            Flag::NotEqual
        })
    }

    /// Sets the flags from a comparison, if one test of them gives its result.
    pub(super) fn compare(&mut self, op: Op, args: &[Value]) -> Option<Flag> {
        use Flag::*;
        let [plain, swapped] = match op {
            Op::Lanes(LaneOp::Any) if self.level.is_avx512() => {
                return Some(self.test_masks(args[0]));
            }
            Op::Lanes(LaneOp::Any) => return Some(self.test_any(args[0])),
            Op::Alu(alu @ (Alu::FLt | Alu::FLe)) => {
                // Asked the other way round, a NaN gives "below", which is false.
                let (left, right) = (self.register(args[0]), self.register(args[1]));
                self.compare_floats(self.source.ty(args[0]), right, left);
                return Some(if alu == Alu::FLt { Above } else { AboveOrEqual });
            }
            Op::Alu(Alu::Eq) => [Equal, Equal],
            Op::Alu(Alu::Ne) => [NotEqual, NotEqual],
            Op::Alu(Alu::LtU) => [Below, Above],
            Op::Alu(Alu::LeU) => [BelowOrEqual, AboveOrEqual],
            Op::Alu(Alu::LtS) => [Less, Greater],
            Op::Alu(Alu::LeS) => [LessOrEqual, GreaterOrEqual],
            _ => return None,
        };
        let (left, right) = self.memory_last(args[0], args[1]);
        let ty = self.source.ty(left);
        let (code, operand) = self.with_immediate(
            right,
            by_width(ty, [Cmp_r32_rm32, Cmp_rm32_imm32], [Cmp_r64_rm64, Cmp_rm64_imm32]),
        );
        let register = self.register(left);
        self.push(Kind::Compare, code, &[Arg::Use(register, self.size_of(ty)), operand]);
        Some(if left == args[0] { plain } else { swapped })
    }
}
