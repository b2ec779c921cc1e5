//! Merges accesses to neighbouring bytes. A GPU's own compiler seldom knows enough to, and a vector
//! unit reads the fields of a record far faster together.
//!
//! A merged load stands where the first of its parts did, and a merged store where the last did.

use crate::address::{advance, cut, join, moved, size, split};
use crate::rewrite;
use rustc_hash::FxHashMap;
use std::ops::Range;
use warpsmith_ir::{
    Access, Builder, Effect, Function, InstData, Op, Region, Space, Type, Value, Values,
};

/// These keep the search linear in the size of the kernel.
const MAX_OPEN_GROUPS: usize = 32;
const MAX_GROUP: usize = 128;

/// Which accesses a device gains by merging.
pub trait Merging {
    /// Accesses of one base are told apart by their offsets only if they are of one class, and only
    /// those are merged. With none, an access stays as it is.
    fn class(&self, function: &Function, inst: &InstData, bytes: &Range<i64>) -> Option<Class>;

    /// How many of the first parts to merge. They lie end to end.
    fn longest_run(&self, base: Value, ty: Type, parts: &[Part]) -> usize;

    /// The type of the values in which so many elements travel, and the access's alignment.
    fn carrier(&self, base: Value, ty: Type, count: u32) -> (Type, u32);
}

#[derive(Clone, Copy, PartialEq)]
pub struct Class {
    /// Offsets in different windows may be the same place, in different lanes.
    pub window: i64,
    /// The type as which its values are merged.
    pub ty: Type,
}

/// A GPU moves an aligned power of two bytes, up to 16.
struct Aligned;

impl Merging for Aligned {
    fn class(&self, function: &Function, inst: &InstData, _: &Range<i64>) -> Option<Class> {
        Some(Class { window: 0, ty: function.ty(moved(inst)[0]) })
    }

    fn longest_run(&self, _: Value, _: Type, parts: &[Part]) -> usize {
        let (start, align) = (parts[0].bytes.start, i64::from(parts[0].align));
        let fills = |part: &Part| {
            let bytes = part.bytes.end - start;
            bytes <= align && bytes.count_ones() == 1
        };
        parts.iter().rposition(fills).map_or(1, |last| last + 1)
    }

    /// A vector has at most four elements, so more than that travel packed in words.
    fn carrier(&self, _: Value, ty: Type, count: u32) -> (Type, u32) {
        (if count > 4 { Type::I32 } else { ty }, count * ty.bytes())
    }
}

/// What accesses must share to be merged.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    stores: bool,
    space: Space,
    base: Value,
    window: Option<i64>,
    predicate: Value,
    ty: Type,
}

#[derive(Clone)]
pub struct Part {
    /// Its number among the kernel's instructions, in program order.
    number: usize,
    bytes: Range<i64>,
    align: u8,
}

/// Accesses that nothing between them keeps apart.
struct Group {
    kind: Kind,
    parts: Vec<Part>,
    /// For loads, the bytes from the same base whose stores are, or may move, after the first.
    written: Vec<Range<i64>>,
}

struct Merger {
    bytes: Range<i64>,
    /// The number of the part at whose place the merged access goes.
    at: usize,
    element: Type,
    carrier: Type,
    align: u32,
    /// Each element, once it is loaded or known.
    elements: Vec<Option<Value>>,
}

struct Plan<'a> {
    merging: &'a dyn Merging,
    count: usize,
    mergers: Vec<Merger>,
    /// For each part's number, its merger's index and its first byte.
    parts: FxHashMap<usize, (usize, i64)>,
}

/// For a GPU.
pub fn merge_accesses(function: &mut Function) {
    merge_accesses_for(function, &Aligned);
}

pub fn merge_accesses_for(function: &mut Function, merging: &dyn Merging) {
    let mut plan = Plan { merging, count: 0, mergers: Vec::new(), parts: FxHashMap::default() };
    plan.search(function, function.body);
    if plan.mergers.is_empty() {
        return;
    }
    let mut numbers = 1..;
    rewrite(function, |b, inst| {
        let number = numbers.next()?;
        let &(merger, start) = plan.parts.get(&number)?;
        Some(plan.mergers[merger].replace(b, inst, number, start))
    });
}

fn overlap(a: &Range<i64>, b: &Range<i64>) -> bool {
    a.start < b.end && b.start < a.end
}

fn may_alias(a: Space, b: Space) -> bool {
    a != Space::Constant
        && b != Space::Constant
        && (a == b || a == Space::Generic || b == Space::Generic)
}

impl Group {
    /// Whether an access that is about to be seen stops this group from growing.
    fn is_closed_by(&mut self, kind: Kind, bytes: &Range<i64>) -> bool {
        let own = self.kind;
        if self.parts.len() + self.written.len() >= MAX_GROUP {
            true
        } else if !may_alias(own.space, kind.space) {
            false
        } else if !own.stores && !kind.stores {
            own == kind && self.written.iter().any(|written| overlap(written, bytes))
        } else if (own.space, own.base, own.window) != (kind.space, kind.base, kind.window) {
            true
        } else if own.stores {
            self.parts.iter().any(|part| overlap(&part.bytes, bytes))
        } else {
            self.written.push(bytes.clone());
            false
        }
    }
}

impl Plan<'_> {
    fn search(&mut self, function: &Function, region: Region) {
        let mut open: Vec<Group> = Vec::new();
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            self.count += 1;
            let (Op::Load(Access { space, align, atomic: None })
            | Op::Store(Access { space, align, atomic: None })) = inst.op
            else {
                // Constant memory never changes, but a branch or a check may be what makes a load safe.
                let guards =
                    inst.op.effect() == Effect::Control || matches!(inst.op, Op::Check(..));
                if inst.op.effect() >= Effect::Acts {
                    self.close(&mut open, |group| guards || group.kind.space != Space::Constant);
                }
                inst.op.regions().iter().for_each(|&inner| self.search(function, inner));
                continue;
            };
            let (base, offset) = split(function, inst.args[0]);
            let bytes = i64::from(offset)..i64::from(offset) + i64::from(size(function, inst));
            let class = self.merging.class(function, inst, &bytes);
            let stores = inst.results.is_empty();
            let ty = class.map_or(function.ty(moved(inst)[0]), |class| class.ty);
            let window = class.map(|class| class.window);
            let kind = Kind { stores, space, base, window, predicate: inst.args[1], ty };
            let mut crowded = open.len() >= MAX_OPEN_GROUPS;
            self.close(&mut open, |group| {
                std::mem::take(&mut crowded) || group.is_closed_by(kind, &bytes)
            });
            if class.is_none() {
                continue;
            }
            let part = Part { number: self.count, bytes, align };
            match open.iter_mut().find(|group| group.kind == kind) {
                Some(group) => group.parts.push(part),
                None => {
                    let written = if stores { Vec::new() } else { sinking_stores(&open, space) };
                    open.push(Group { kind, parts: vec![part], written });
                }
            }
        }
    }

    fn close(&mut self, open: &mut Vec<Group>, test: impl FnMut(&mut Group) -> bool) {
        for Group { kind, mut parts, .. } in open.extract_if(.., test) {
            parts.sort_by_key(|part| part.bytes.start);
            let mut rest = &parts[..];
            while !rest.is_empty() {
                let count = self.merging.longest_run(kind.base, kind.ty, end_to_end(rest));
                let (run, after) = rest.split_at(count);
                if run.len() > 1 {
                    self.add(kind, run);
                }
                rest = after;
            }
        }
    }

    fn add(&mut self, kind: Kind, run: &[Part]) {
        let bytes = run[0].bytes.start..run[run.len() - 1].bytes.end;
        let numbers = run.iter().map(|part| part.number);
        let at = if kind.stores { numbers.max() } else { numbers.min() }.expect("a run has parts");
        let elements = vec![None; (bytes.end - bytes.start) as usize / kind.ty.bytes() as usize];
        self.parts
            .extend(run.iter().map(|part| (part.number, (self.mergers.len(), part.bytes.start))));
        let (carrier, align) = self.merging.carrier(kind.base, kind.ty, elements.len() as u32);
        self.mergers.push(Merger { bytes, at, element: kind.ty, carrier, align, elements });
    }
}

/// The bytes of the stores that may still move down, past a load of this space. A later load of them
/// must not move up to that one. They have its base, or it would have closed their groups.
fn sinking_stores(open: &[Group], space: Space) -> Vec<Range<i64>> {
    let groups =
        open.iter().filter(|group| group.kind.stores && may_alias(group.kind.space, space));
    groups.flat_map(|group| &group.parts).map(|part| part.bytes.clone()).collect()
}

/// The first parts, up to 16, for as long as each starts where the last ended.
fn end_to_end(parts: &[Part]) -> &[Part] {
    let touches = |pair: &&[Part]| pair[0].bytes.end == pair[1].bytes.start;
    &parts[..1 + parts.windows(2).take(15).take_while(touches).count()]
}

impl Merger {
    /// Replaces the part whose first byte is `start`, and gives its results.
    fn replace(&mut self, b: &mut Builder, inst: &InstData, number: usize, start: i64) -> Values {
        let ty = b.ty(moved(inst)[0]);
        let first = (start - self.bytes.start) as usize / ty.bytes() as usize;
        let own = first..first + moved(inst).len();
        if let Op::Store(_) = inst.op {
            self.elements[own.clone()]
                .iter_mut()
                .zip(moved(inst))
                .for_each(|(to, &from)| *to = Some(from));
        }
        if number == self.at {
            let address = advance(b, inst.args[0], self.bytes.start - start);
            self.access(b, inst, address);
        }
        let loaded = self.elements[own].iter().flatten().take(inst.results.len());
        loaded.map(|&element| b.bitcast(element, ty)).collect()
    }

    fn access(&mut self, b: &mut Builder, like: &InstData, address: Value) {
        let (ty, carrier) = (self.element, self.carrier);
        let bytes = (self.bytes.end - self.bytes.start) as u32;
        let mut op = like.op;
        op.access_mut().expect("only accesses are merged").align = self.align as u8;
        let mut args = vec![address, like.args[1]];
        if let Op::Store(_) = op {
            let elements: Vec<_> = self.elements.iter().flatten().copied().collect();
            let groups = elements.chunks((carrier.bytes() / ty.bytes()) as usize);
            args.extend(groups.map(|group| join(b, group, carrier)));
            b.emit(op, &args, &[]);
        } else {
            let carriers =
                b.results_of(op, &args, &vec![carrier; (bytes / carrier.bytes()) as usize]);
            self.elements = carriers.iter().flat_map(|&it| cut(b, it, ty)).map(Some).collect();
        }
    }
}
