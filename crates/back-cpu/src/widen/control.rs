//! Control flow under masks.
//!
//! Lanes that jump to a divergent target leave their values and their mask there, and wait. The
//! warp goes on at the innermost place where other lanes are waiting.

use super::Widener;
use super::values::Wide;
use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Effect, Function, Inst, InstData, Label, Local, Op, Region, Type, Value};
use warpsmith_opt::analysis::{Divergence, Guard, Shape, Target};

/// An arm of up to this many pure instructions costs less than a branch around it.
const SHORT_ARM: usize = 12;
/// How many instructions in all may be copied for paths on which every lane is active.
const MAX_COPIED: usize = 4000;
const MAX_FULL_PATH_DEPTH: u32 = 4;

pub(super) struct Flow {
    /// The targets that may see fewer lanes arrive than entered their construct.
    leaky: FxHashSet<Target>,
    meetings: FxHashMap<Target, Meeting>,
    /// The constructs at whose ends lanes may be waiting, innermost last.
    waiting: Vec<Label>,
    copy_budget: usize,
    /// How many more full paths may nest here.
    full_path_depth: u32,
}

/// Where lanes leave what they bring to a target.
struct Meeting {
    /// The jump that takes every lane there.
    jump: Option<Op>,
    values: Vec<Carried>,
    mask: Local,
}

/// The locals for the forms that a value has.
#[derive(Clone, Copy)]
struct Carried {
    scalar: Option<Local>,
    guard: Option<Local>,
    vector: Option<Local>,
}

impl Flow {
    pub fn new(source: &Function, divergence: &Divergence) -> Self {
        let mut leaky = FxHashSet::default();
        find_leaks(source, divergence, source.body, &mut Vec::new(), &mut leaky);
        Self {
            leaky,
            meetings: FxHashMap::default(),
            waiting: Vec::new(),
            copy_budget: (3 * source.size(source.body)).min(MAX_COPIED),
            full_path_depth: MAX_FULL_PATH_DEPTH,
        }
    }
}

fn find_leaks(
    source: &Function,
    divergence: &Divergence,
    region: Region,
    open: &mut Vec<Target>,
    leaky: &mut FxHashSet<Target>,
) {
    for &inst in &source[region].insts {
        let (op, depth) = (source[inst].op, open.len());
        if let Some(target) = Target::of(op).filter(|&target| divergence.is_divergent(target)) {
            leaky.extend(open.iter().rev().take_while(|&&crossed| crossed != target));
        }
        open.push(Target::End(inst));
        if matches!(op, Op::Loop(_)) {
            open.push(Target::Head(inst));
        }
        for &inner in op.regions() {
            find_leaks(source, divergence, inner, open, leaky);
        }
        open.truncate(depth);
    }
}

impl Widener<'_> {
    pub(super) fn construct(&mut self, label: Inst) {
        let (data, end, entering) = (&self.source[label], Target::End(label), self.mask);
        self.open_meeting(end);
        let splits = matches!(data.op, Op::If(_)) && !self.divergence.is_uniform(data.args[0]);
        match data.op {
            Op::If(arms) if splits => self.varying_if(label, arms),
            Op::If([then, otherwise]) => {
                let condition = self.scalar(data.args[0]);
                let copy = self.b.begin_if(condition, &[]);
                self.inside(end, copy, |this| {
                    this.region(then, entering);
                    this.b.begin_else();
                    this.region(otherwise, entering);
                });
            }
            Op::Loop(body) => self.repeat(label, body),
            op => {
                let copy = self.b.begin_block(&[]);
                self.inside(end, copy, |this| this.region(op.regions()[0], entering));
            }
        }
        self.meet(end, entering);
        if (splits || self.divergence.is_divergent(end)) && self.flow.leaky.contains(&end) {
            self.move_on_if_idle();
        }
    }

    fn region(&mut self, region: Region, mask: Value) {
        if self.source[region].cold {
            self.b.mark_cold();
        }
        self.mask = mask;
        self.run(&self.source[region].insts);
    }

    /// Fills and closes `copy`, whose end stands for `target`.
    fn inside(&mut self, target: Target, copy: Label, fill: impl FnOnce(&mut Self)) {
        let depth = self.flow.waiting.len();
        if self.divergence.is_divergent(target) {
            self.flow.waiting.push(copy);
        }
        self.flow.meetings.entry(target).and_modify(|meeting| meeting.jump = Some(Op::Break(copy)));
        fill(self);
        self.flow.waiting.truncate(depth);
        self.b.end();
    }

    fn open_meeting(&mut self, target: Target) {
        let mut values = Vec::new();
        for &value in target.values(self.source) {
            let (shape, ty) = (self.divergence.shape(value), self.source.ty(value));
            let is_likely = matches!(shape, Shape::LikelyAffine { .. });
            let mut unset = |ty| {
                let (local, nothing) = (self.b.local(ty), self.b.undef(ty));
                self.b.set(local, nothing);
                local
            };
            values.push(Carried {
                scalar: (shape != Shape::Varying).then(|| unset(ty)),
                guard: is_likely.then(|| unset(Type::BOOL)),
                vector: (is_likely || shape == Shape::Varying)
                    .then(|| unset(ty.with_lanes(self.lanes))),
            });
        }
        let (mask, nobody) =
            (self.b.local(Type::BOOL.with_lanes(self.lanes)), self.every_lane(false));
        self.b.set(mask, nobody);
        self.flow.meetings.insert(target, Meeting { jump: None, values, mask });
    }

    /// Takes up the values and the lanes that have come to a target.
    fn meet(&mut self, target: Target, entering: Value) {
        let meeting = &self.flow.meetings[&target];
        for (&value, carried) in target.values(self.source).iter().zip(&meeting.values) {
            let [scalar, guard, vector] =
                [carried.scalar, carried.guard, carried.vector].map(|it| Some(self.b.get(it?)));
            self.wide[value] = Wide { scalar, guard, vector, deferred: 0 };
        }
        self.mask =
            if self.flow.leaky.contains(&target) { self.b.get(meeting.mask) } else { entering };
    }

    /// Leaves the active lanes' values at a target. `others` says that some may be there already.
    fn deliver(&mut self, target: Target, args: &[Value], others: bool) {
        for (index, &arg) in args.iter().enumerate() {
            let carried = self.flow.meetings[&target].values[index];
            if let Some(local) = carried.scalar {
                let scalar = self.scalar(arg);
                self.b.set(local, scalar);
            }
            if let Some(local) = carried.guard {
                let guard = self.wide[arg].guard.unwrap_or_else(|| self.b.bool(true));
                self.b.set(local, guard);
            }
            if let Some(local) = carried.vector {
                let mut vector = self.vector(arg);
                if others && self.divergence.is_mixing(target) {
                    let earlier = self.b.get(local);
                    vector = self.b.select(self.mask, vector, earlier);
                }
                self.b.set(local, vector);
            }
        }
        let (local, mut mask) = (self.flow.meetings[&target].mask, self.mask);
        if others {
            let earlier = self.b.get(local);
            mask = self.b.or(earlier, mask);
        }
        self.b.set(local, mask);
    }

    pub(super) fn jump(&mut self, data: &InstData) {
        let Some(target) = Target::of(data.op) else { return };
        let divergent = self.divergence.is_divergent(target);
        self.deliver(target, &data.args, divergent);
        match self.flow.meetings[&target].jump {
            Some(jump) if !divergent => _ = self.b.emit(jump, &[], &[]),
            _ => self.move_on(),
        }
    }

    /// Goes to the innermost place where lanes may be waiting.
    fn move_on(&mut self) {
        let label = *self.flow.waiting.last().expect("a divergent target lies around its jumps");
        self.b.break_to(label, &[]);
    }

    fn move_on_if_idle(&mut self) {
        let busy = self.any(self.mask);
        self.b.begin_if(busy, &[]);
        self.b.begin_else();
        self.move_on();
        self.b.end();
    }

    fn repeat(&mut self, label: Inst, body: Region) {
        let (head, entering) = (Target::Head(label), self.mask);
        self.open_meeting(head);
        self.deliver(head, &self.source[label].args, false);
        let (copy, _) = self.b.begin_loop(&[], &[]);
        self.inside(Target::End(label), copy, |this| {
            this.meet(head, entering);
            if !this.divergence.is_divergent(head) {
                this.flow
                    .meetings
                    .entry(head)
                    .and_modify(|meeting| meeting.jump = Some(Op::Continue(copy)));
                return this.region(body, this.mask);
            }
            let (arrived, nobody) = (this.flow.meetings[&head].mask, this.every_lane(false));
            this.b.set(arrived, nobody);
            let turn = this.b.begin_block(&[]);
            this.inside(head, turn, |this| this.region(body, this.mask));
            if this.flow.leaky.contains(&head) {
                this.mask = this.b.get(arrived);
                this.move_on_if_idle();
            }
        });
    }

    fn varying_if(&mut self, label: Label, arms: [Region; 2]) {
        let (source, condition) = (self.source, self.source[label].args[0]);
        let holds = source[arms[0]].insts.len() >= source[arms[1]].insts.len();
        let longer = &source[arms[usize::from(!holds)]].insts;
        let entering = self.mask;
        let masked = |this: &mut Self| {
            for (arm, holds) in arms.into_iter().zip([true, false]) {
                this.mask = entering;
                let lanes = this.lanes_where(condition, holds);
                let is_pure = |&inst: &Inst| {
                    source[inst].op.effect() == Effect::Pure
                        || Target::of(source[inst].op).is_some()
                };
                let is_short =
                    source[arm].insts.len() <= SHORT_ARM && source[arm].insts.iter().all(is_pure);
                let busy = if is_short { this.b.bool(true) } else { this.any(lanes) };
                this.arm(busy, |this| this.region(arm, lanes));
            }
        };
        let rare_when = source[arms[0]].cold;
        let (rare, usual) = (arms[usize::from(!rare_when)], arms[usize::from(rare_when)]);
        let usual = &source[source[usual].insts[0]];
        if source[rare].cold && usual.op == Op::Break(label) {
            // While no lane takes the rare arm, nothing need be blended.
            let rare = self.lanes_where(condition, rare_when);
            let is_busy = self.any(rare);
            self.b.begin_if(is_busy, &[]);
            self.b.mark_cold();
            masked(self);
            self.b.begin_else();
            self.mask = entering;
            self.deliver(Target::End(label), &usual.args, false);
            self.b.end();
            return;
        }
        if !self.reserve_full_path(longer) {
            return masked(self);
        }
        let full = |this: &mut Self| {
            let always = this.b.bool(true);
            this.arm(always, |this| this.run(longer));
        };
        self.full_or_masked(condition, holds, longer, full, masked);
    }

    /// Runs `fill` if `busy` holds, while the lanes that it leaves out wait at its end.
    fn arm(&mut self, busy: Value, fill: impl FnOnce(&mut Self)) {
        let label = self.b.begin_if(busy, &[]);
        self.flow.waiting.push(label);
        fill(self);
        self.flow.waiting.pop();
        self.b.end();
    }

    /// If `insts` starts with a varying guard that is worth it, widens them all twice: for when every
    /// lane stays, and for the general case.
    pub(super) fn try_full_path_after_guard(&mut self, insts: &[Inst]) -> bool {
        let guard = Guard::of(self.source, insts[0])
            .filter(|guard| !self.divergence.is_uniform(guard.condition));
        let Some(guard) = guard.filter(|_| self.reserve_full_path(&insts[1..])) else {
            return false;
        };
        let masked = |this: &mut Self| {
            this.construct(insts[0]);
            this.run(&insts[1..]);
        };
        self.full_or_masked(
            guard.condition,
            !guard.leaves_when,
            &insts[1..],
            |this| this.run(&insts[1..]),
            masked,
        );
        self.b.emit(Op::Unreachable, &[], &[]);
        true
    }

    /// Only even accesses gain much from knowing that every lane is active.
    fn reserve_full_path(&mut self, insts: &[Inst]) -> bool {
        if self.flow.full_path_depth == 0 {
            return false;
        }
        let (mut size, mut gains) = (0, false);
        let mut too_large = |data: &InstData| {
            size += 1;
            gains |= matches!(data.op, Op::Load(_) | Op::Store(_))
                && self.pattern(data).gains_from_full_gang();
            size > self.flow.copy_budget
        };
        let refused = insts.iter().any(|&inst| {
            let data = &self.source[inst];
            too_large(data)
                || data.op.regions().iter().any(|&inner| self.source.any(inner, &mut too_large))
        });
        if gains && !refused {
            self.flow.copy_budget -= size;
        }
        gains && !refused
    }

    fn full_or_masked(
        &mut self,
        condition: Value,
        holds: bool,
        copied: &[Inst],
        full: impl FnOnce(&mut Self),
        masked: impl FnOnce(&mut Self),
    ) {
        let (entering, depth) = (self.mask, self.flow.full_path_depth);
        let (all_active, all_agree) = (self.all(entering), self.surely(condition, holds));
        let is_full = self.b.and(all_active, all_agree);
        self.b.begin_if(is_full, &[]);
        (self.mask, self.flow.full_path_depth) = (self.every_lane(true), depth - 1);
        full(self);
        self.b.begin_else();
        // A test of indexes fails only at an edge. A loop there still needs its registers.
        let source = self.source;
        let mut repeats = |data: &InstData| matches!(data.op, Op::Loop(_));
        let has_loop = copied.iter().map(|&inst| &source[inst]).any(|data| {
            repeats(data) || data.op.regions().iter().any(|&inner| source.any(inner, &mut repeats))
        });
        if self.wide[condition].deferred > 0 && !has_loop {
            self.b.mark_cold();
        }
        (self.mask, self.flow.full_path_depth) = (entering, 0);
        masked(self);
        self.b.end();
        self.flow.full_path_depth = depth;
    }
}
