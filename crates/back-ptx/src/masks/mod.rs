//! Works out which lanes take part in each warp operation.
//!
//! The IR promises that lanes which enter a construct together go on together. The hardware does
//! not, so each operation must name its lanes, and `activemask` cannot tell them. A mask is
//! therefore carried as a value, which changes in three ways:
//!
//! - a divergent `If` splits it with a ballot;
//! - where just one jump leads, it is the mask at that jump;
//! - where several do and other lanes jump past, all are first brought to the end of the construct,
//!   and a ballot there sorts them. This is a *funnel*.
//!
//! Everywhere else it stays as it is, so uniform control flow has the constant mask of all lanes.
//! Threads that have ended, or that a partial warp lacks, need not be taken out of it.

mod survey;

use survey::{Construct, Sequel, Survey, takes_mask};
use warpsmith_ir::{
    Alu, Builder, Effect, Inst, InstData, Kernel, Label, Local, MemberOp, Op, Region, SideTable,
    Type, Value, Values, WarpOp,
};
use warpsmith_opt::analysis::Divergence;
use warpsmith_opt::passes::{drop_dead_code, promote_locals};
use warpsmith_opt::{edit, has};

/// Turns each operation among the active lanes into one among members.
pub fn carry_masks(kernel: &mut Kernel) {
    if !has(kernel, |inst| takes_mask(inst.op)) {
        return;
    }
    let divergence = Divergence::of(kernel);
    edit(&mut kernel.body, |b| {
        let survey = Survey::of(b, &divergence);
        for &label in &survey.loops {
            let found = &survey.constructs[label];
            if has_mask_for_each_turn(found) && !found.continues.are_one() {
                join_continues(b, label, found);
            }
        }
        let (survey, body, everyone) = (Survey::of(b, &divergence), b.body, b.i32(u32::MAX));
        let mut carrier = Carrier {
            b,
            survey: &survey,
            divergence: &divergence,
            at_end: SideTable::default(),
            at_head: SideTable::default(),
            innermost_heir: 0,
            funnels: Vec::new(),
            masked: Vec::new(),
        };
        let wanted = carrier.wanted(body);
        carrier.region(body, &wanted, everyone, None);
        for (inst, mask) in carrier.masked {
            name_members(b, inst, mask);
        }
    });
    promote_locals(&mut kernel.body);
    drop_dead_code(&mut kernel.body);
}

/// Gives an operation among the active lanes its members.
fn name_members(b: &mut Builder, inst: Inst, mask: Value) {
    let op = match b[inst].op {
        Op::Warp(WarpOp::Shuffle(mode)) => {
            let limits = b.i32(mode.whole_warp_limits());
            b[inst].args.push(limits);
            MemberOp::Shuffle(mode)
        }
        Op::Warp(WarpOp::Ballot) => MemberOp::Ballot,
        Op::Warp(WarpOp::Any) => MemberOp::Any,
        Op::Warp(WarpOp::All) => MemberOp::All,
        Op::Warp(WarpOp::Reduce(alu)) => MemberOp::Reduce(alu),
        Op::Warp(WarpOp::Barrier) => MemberOp::Barrier,
        other => unreachable!("{other:?} takes no mask"),
    };
    b[inst].op = Op::Warp(WarpOp::Members(op));
    b[inst].args.insert(0, mask);
}

fn has_mask_for_each_turn(found: &Construct) -> bool {
    found.uses_mask && found.thins_out() && !found.continues.all.is_empty()
}

/// Wraps a loop's body in a block, after which stands the loop's only `Continue`.
fn join_continues(b: &mut Builder, label: Label, found: &Construct) {
    let body = b[label].op.regions()[0];
    let (insts, types) = (std::mem::take(&mut b[body].insts), b.types(&b[body].params));
    let outer = b.switch_to(body);
    let (block, inner) = (b.begin_block(&types), b.region());
    b[inner].insts = insts;
    found.continues.all.iter().for_each(|&jump| b[jump].op = Op::Break(block));
    let params = b.end();
    b.continue_to(label, &params);
    b.switch_to(outer);
}

struct Funnel {
    label: Label,
    /// Zero for a lane that was coming to the end anyway, and otherwise its jump's number from 1.
    route: Local,
    /// Each jump that was turned aside, with its operands.
    jumps: Vec<(Op, Vec<Local>)>,
}

struct Carrier<'a> {
    b: &'a mut Builder,
    survey: &'a Survey,
    divergence: &'a Divergence,
    /// Where the only jump to a construct's end, or to a loop's head, must leave its mask.
    at_end: SideTable<Label, Option<Local>>,
    at_head: SideTable<Label, Option<Local>>,
    /// The depth of the innermost open construct that has one of those.
    innermost_heir: u32,
    funnels: Vec<Funnel>,
    /// Each operation among the active lanes, with its mask.
    masked: Vec<(Inst, Value)>,
}

impl Carrier<'_> {
    fn heir(&self, jump: Op) -> Option<Local> {
        match jump {
            Op::Break(label) => self.at_end[label],
            Op::Continue(label) => self.at_head[label],
            _ => None,
        }
    }

    /// Whether the mask may be needed before each instruction of `region`.
    fn wanted(&self, region: Region) -> Vec<bool> {
        let mut wanted = false;
        let each = self.b[region].insts.iter().rev().map(|&inst| {
            let (data, found) = (&self.b[inst], &self.survey.constructs[inst]);
            wanted |= takes_mask(data.op)
                || self.heir(data.op).is_some()
                || !data.op.regions().is_empty()
                    && (found.uses_mask || found.reach <= self.innermost_heir);
            wanted
        });
        let mut each: Vec<_> = each.collect();
        each.reverse();
        each
    }

    /// Rewrites `region`, which starts with the mask in `turn` if there is one, or else `mask`.
    fn region(&mut self, region: Region, wanted: &[bool], mask: Value, turn: Option<Local>) {
        let ends_thread = self.survey.ends_thread(self.b, region);
        let insts = std::mem::take(&mut self.b[region].insts);
        let outer = self.b.switch_to(region);
        let mut mask = turn.map_or(mask, |turn| self.b.get(turn));
        for (at, &inst) in insts.iter().enumerate() {
            let InstData { op, ref args, span, .. } = self.b[inst].clone();
            self.b.span = span;
            match op {
                Op::Warp(WarpOp::ExpectLanes) => {}
                _ if takes_mask(op) => {
                    self.b.append(inst);
                    self.masked.push((inst, mask));
                }
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    mask = self.construct(inst, mask, wanted[at + 1]);
                }
                Op::Break(label) if self.survey.constructs[label].sequel == Sequel::End => {
                    self.b.emit(Op::Return, &[], &[]);
                }
                Op::Break(_) | Op::Continue(_) if !ends_thread => {
                    self.heir(op).into_iter().for_each(|heir| self.b.set(heir, mask));
                    self.jump(op, args);
                }
                _ => self.b.append(inst),
            }
        }
        self.b.switch_to(outer);
    }

    /// Rewrites a construct, and gives the mask after it if that is wanted.
    fn construct(&mut self, label: Label, mask: Value, is_wanted: bool) -> Value {
        let (found, op, outer_heir) =
            (&self.survey.constructs[label], self.b[label].op, self.innermost_heir);
        let parts = matches!(op, Op::If(_)) && !self.divergence.is_uniform(self.b[label].args[0]);
        let inherits = is_wanted && found.breaks.are_one() && (found.is_ragged() || parts);
        let funnels = is_wanted && found.is_ragged() && !inherits;
        if let Op::Loop(_) = op {
            // No jump out of a loop hands on its mask, and the loop's own may not be kept up.
            self.innermost_heir = 0;
        }
        if inherits {
            self.at_end[label] = Some(self.b.local(Type::I32));
            self.innermost_heir = found.depth;
        }
        if has_mask_for_each_turn(found) {
            self.at_head[label] = Some(self.word(mask));
            self.innermost_heir = found.depth;
        }
        if funnels {
            let zero = self.b.i32(0);
            let route = self.word(zero);
            self.funnels.push(Funnel { label, route, jumps: Vec::new() });
        }

        let wanted: Vec<_> = op.regions().iter().map(|&region| self.wanted(region)).collect();
        let masks = if parts { self.split(label, mask, &wanted) } else { [mask; 2] };
        self.b.append(label);
        for ((&region, wanted), mask) in op.regions().iter().zip(&wanted).zip(masks) {
            self.region(region, wanted, mask, self.at_head[label]);
        }
        self.innermost_heir = outer_heir;

        if let Some(funnel) = self.funnels.pop_if(|_| funnels) {
            return self.sort_out(funnel, mask);
        }
        self.at_end[label].map_or(mask, |heir| self.b.get(heir))
    }

    /// A new local that holds `value`.
    fn word(&mut self, value: Value) -> Local {
        let local = self.b.local(Type::I32);
        self.b.set(local, value);
        local
    }

    fn ballot(&mut self, condition: Value, mask: Value) -> Value {
        let ballot = self.b.emit(Op::Warp(WarpOp::Ballot), &[condition], &[Type::I32]);
        self.masked.push((ballot, mask));
        self.b[ballot].results[0]
    }

    /// The masks for the arms of a divergent `If`.
    fn split(&mut self, label: Label, mask: Value, wanted: &[Vec<bool>]) -> [Value; 2] {
        let (op, condition) = (self.b[label].op, self.b[label].args[0]);
        let ends_at_once = |&arm: &Region| {
            let mut ops = self.b[arm].insts.iter().rev().skip(1).map(|&inst| self.b[inst].op);
            let is_brief = |op: Op| match op {
                Op::Check(..) => true,
                Op::Store(_) => self.b[arm].cold,
                _ => op.effect() == Effect::Pure,
            };
            self.survey.ends_thread(self.b, arm) && ops.all(is_brief)
        };
        if !wanted.iter().any(|arm| arm[0]) || op.regions().iter().any(ends_at_once) {
            return [mask; 2];
        }
        let taken = self.ballot(condition, mask);
        [taken, self.b.xor(mask, taken)]
    }

    /// Emits a jump, or turns it aside if it would pass the end of a funnel.
    fn jump(&mut self, op: Op, args: &[Value]) {
        let (Op::Break(target) | Op::Continue(target)) = op else { return };
        let depth = |label: Label| self.survey.constructs[label].depth;
        let Some(funnel) = self.funnels.last_mut().filter(|it| depth(target) < depth(it.label))
        else {
            self.b.emit(op, args, &[]);
            return;
        };
        let b = &mut *self.b;
        let index = funnel.jumps.iter().position(|known| known.0 == op).unwrap_or_else(|| {
            funnel.jumps.push((op, b.types(args).iter().map(|&ty| b.local(ty)).collect()));
            funnel.jumps.len() - 1
        });
        funnel.jumps[index].1.iter().zip(args).for_each(|(&local, &arg)| b.set(local, arg));
        let number = b.i32(index as u32 + 1);
        b.set(funnel.route, number);
        let unused: Values =
            b.types(&b[funnel.label].results).iter().map(|&ty| b.undef(ty)).collect();
        b.break_to(funnel.label, &unused);
    }

    /// Sends on the lanes that a funnel turned aside, and gives the mask of the rest.
    fn sort_out(&mut self, funnel: Funnel, mask: Value) -> Value {
        let route = self.b.get(funnel.route);
        let stays = self.b.alu_with(Alu::Eq, route, 0);
        let staying = self.ballot(stays, mask);
        for (number, (op, locals)) in (1..).zip(funnel.jumps) {
            let is_taken = self.b.alu_with(Alu::Eq, route, number);
            self.b.begin_if(is_taken, &[]);
            let args: Values = locals.iter().map(|&local| self.b.get(local)).collect();
            self.jump(op, &args);
            self.b.end();
        }
        staying
    }
}
