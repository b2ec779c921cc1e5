//! Hands what one turn of a loop stores straight to the next, where that loads it again.
//!
//! In `a[i] = f(a[i - 1])` the trip through memory is most of each turn's time. The pass takes the
//! program to be sequential, so it runs after widening.

use crate::analysis::{Growth, Guard, Incoming, Ranges};
use crate::rewrite;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_ir::{
    Alu, Builder, Def, Effect, Function, Inst, InstData, Kernel, Label, Op, Region, Space, Symbol,
    Value, Values,
};

/// The pass compares each load with each store, so it keeps to loops of this many instructions.
const LARGEST_LOOP: usize = 200;
/// How many operations deep an address is followed.
const DEPTH: u32 = 8;

pub fn carry_recurrences(kernel: &mut Kernel) {
    kernel.edit_functions(|function, kernel| carry_in(function, kernel));
}

fn carry_in(function: &mut Function, kernel: &Kernel) {
    let found = find_pairs(function, kernel);
    if found.is_empty() {
        return;
    }
    let mut carried = FxHashMap::default();
    rewrite(function, |b, inst| {
        let (label, pairs) = found.get(inst.op.regions().first()?)?;
        let body = inst.op.regions()[0];
        carried.extend(pairs.iter().map(|&pair| carry(b, *label, body, pair)));
        None
    });
    rewrite(function, |_, inst| Some(smallvec![*carried.get(inst.results.first()?)?]));
}

/// The pairs of each loop that has any, by its body.
fn find_pairs(function: &Function, kernel: &Kernel) -> FxHashMap<Region, (Label, Vec<Pair>)> {
    let mut found = FxHashMap::default();
    let incoming = Incoming::of(function);
    let ranges = std::cell::LazyCell::new(|| Ranges::of(function, kernel));
    function.walk(function.body, &mut |label, inst| {
        let Op::Loop(body) = inst.op else { return };
        if function[body].insts.len() <= LARGEST_LOOP
            && incoming.continues_only_at_end(function, label)
        {
            let never_wraps = |alu, index| {
                let is_small = || ranges.get(function, index).is_non_negative(function.ty(index));
                kernel.indexes_never_wrap && (alu == Alu::SignExtend || is_small())
            };
            let growth = Growth::in_loop(function, &incoming, body);
            let pairs = Turn { function, body, growth, never_wraps: &never_wraps }.pairs();
            if !pairs.is_empty() {
                found.insert(body, (label, pairs));
            }
        }
    });
    found
}

#[derive(Clone, Copy)]
struct Pair {
    load: Inst,
    store: Inst,
}

struct Turn<'a> {
    function: &'a Function,
    body: Region,
    growth: Growth<'a>,
    /// Whether this extension of a counter grows as evenly as the counter.
    never_wraps: &'a dyn Fn(Alu, Value) -> bool,
}

impl Turn<'_> {
    fn pairs(&self) -> Vec<Pair> {
        let (function, insts) = (self.function, &self.function[self.body].insts);
        let is_plain = |&(_, &inst): &(usize, &Inst)| {
            let InstData { op, args, .. } = &function[inst];
            op.access().is_some_and(|it| it.atomic.is_none()) && function.bits(args[1]) == Some(1)
        };
        let accesses: Vec<_> = insts.iter().enumerate().filter(is_plain).collect();
        let pair = |(index, &(first, &load)): (usize, &(usize, &Inst))| {
            let &(last, &store) = accesses[index..].iter().find(|it| self.feeds(*it.1, load))?;
            let (before, after) = (&insts[..first], &insts[last + 1..]);
            let is_safe = |&inst: &Inst| !self.may_change(inst, load);
            let can_start = self.is_foreseeable(function[load].args[0], DEPTH)
                && before.iter().all(|&inst| self.is_foreseeable_exit(inst));
            (can_start && before.iter().chain(after).all(is_safe)).then_some(Pair { load, store })
        };
        accesses.iter().enumerate().filter_map(pair).collect()
    }

    /// Whether the next turn's load reads just what this turn's store writes.
    fn feeds(&self, store: Inst, load: Inst) -> bool {
        let (function, store, load) = (self.function, &self.function[store], &self.function[load]);
        let (Op::Store(written), Op::Load(read), &[to, _, value], &[result]) =
            (store.op, load.op, &*store.args, &*load.results)
        else {
            return false;
        };
        let [(base, ahead), (same, behind)] = [to, load.args[0]]
            .map(|address| function.with_constant(Alu::Add, address).unwrap_or((address, 0)));
        (base, written.space, function.ty(value)) == (same, read.space, function.ty(result))
            && self.growth(base) == Some(ahead.wrapping_sub(behind))
    }

    fn growth(&self, value: Value) -> Option<u64> {
        self.growth
            .of(value, &mut |alu, index, _| self.is_param(index) && (self.never_wraps)(alu, index))
    }

    fn is_param(&self, value: Value) -> bool {
        self.function.def(value) == Def::Param(self.body)
    }

    /// Whether the first turn's value can be worked out before the loop.
    fn is_foreseeable(&self, value: Value, depth: u32) -> bool {
        let from_operands = |(_, args): (Alu, &[Value])| {
            depth > 0 && args.iter().all(|&arg| self.is_foreseeable(arg, depth - 1))
        };
        !self.growth.is_own(value)
            || self.is_param(value)
            || self.function.as_alu(value).is_some_and(from_operands)
    }

    /// Whether it is known beforehand if the first turn gets past an instruction.
    fn is_foreseeable_exit(&self, inst: Inst) -> bool {
        match Guard::of(self.function, inst) {
            Some(guard) => self.is_foreseeable(guard.condition, DEPTH),
            None => self.function[inst].op.effect() <= Effect::Reads || self.is_store(inst),
        }
    }

    fn is_store(&self, inst: Inst) -> bool {
        matches!(self.function[inst].op, Op::Store(_))
    }

    fn may_change(&self, inst: Inst, load: Inst) -> bool {
        let function = self.function;
        let read = self.symbol_under(function[load].args[0], DEPTH);
        let mut may_write = |data: &InstData| match data.op {
            Op::Store(access) if access.atomic.is_none() => {
                let written = self.symbol_under(data.args[0], DEPTH);
                read.zip(written).is_none_or(|(read, written)| read == written)
            }
            op => op.effect() == Effect::Acts,
        };
        let data = &function[inst];
        may_write(data)
            || data.op.regions().iter().any(|&inner| function.any(inner, &mut may_write))
    }

    /// The variable that an address points into.
    fn symbol_under(&self, address: Value, depth: u32) -> Option<Symbol> {
        let (inst, depth) = (self.function.source(address)?, depth.checked_sub(1)?);
        match inst.op {
            Op::SymbolAddress(symbol) => Some(symbol),
            Op::Alu(Alu::Add) | Op::ToGeneric(Space::Shared) => {
                inst.args.iter().find_map(|&arg| self.symbol_under(arg, depth))
            }
            _ => None,
        }
    }
}

/// Loads the first turn's value here, before the loop, if that turn gets so far. Gives the load's result,
/// and the new parameter that stands for it.
fn carry(
    b: &mut Builder,
    label: Label,
    body: Region,
    Pair { load, store }: Pair,
) -> (Value, Value) {
    let (data, insts) = (b[load].clone(), b[body].insts.clone());
    let mut first: FxHashMap<_, _> =
        b[body].params.iter().copied().zip(b[label].args.clone()).collect();
    let mut is_reached = b.bool(true);
    for &inst in insts.iter().take_while(|&&inst| inst != load) {
        let InstData { op, args, results, .. } = b[inst].clone();
        let args: Values = args.iter().map(|arg| *first.get(arg).unwrap_or(arg)).collect();
        if let Some(guard) = Guard::of(b, inst) {
            let stays = if guard.leaves_when { b.not(args[0]) } else { args[0] };
            is_reached = b.and(is_reached, stays);
        } else if let Some(&result) = results.first() {
            let ty = b.ty(result);
            let is_arithmetic = matches!(op, Op::Alu(_));
            first.insert(result, if is_arithmetic { b.value(op, &args, ty) } else { b.undef(ty) });
        }
    }
    let (ty, address) = (b.ty(data.results[0]), *first.get(&data.args[0]).unwrap_or(&data.args[0]));
    let start = b.choose(
        is_reached,
        ty,
        |b| b.value(data.op, &[address, data.args[1]], ty),
        |b| b.undef(ty),
    );
    let (jump, stored) = (insts[insts.len() - 1], b[store].args[2]);
    b[label].args.push(start);
    b[jump].args.push(stored);
    (data.results[0], b.add_param(body, ty))
}
