//! Takes the steady terms out of indexes and addresses.
//!
//! The neighbours in a stencil differ by terms that are fixed for the launch. Apart from the term
//! that changes, those are summed once, outside every loop, and so are the bounds that they imply.

use super::Widener;
use rustc_hash::FxHashMap;
use warpsmith_ir::{Alu, Def, Effect, Function, SideTable, Type, Value};
use warpsmith_opt::analysis::{Divergence, Shape};

/// How many operations deep a value is taken apart.
const DEPTH: usize = 8;

/// `offset + rest * scale`, where `offset` is a widened scalar and `rest` a value of the source.
#[derive(PartialEq)]
pub(super) struct Linear {
    pub offset: Value,
    pub rest: Value,
    pub scale: u64,
}

/// The values that follow from a function's uniform parameters alone.
pub(super) struct Steady(SideTable<Value, bool>);

impl Steady {
    pub fn of(source: &Function, divergence: &Divergence) -> Self {
        let mut steady = Self(SideTable::beside(&source.values));
        source.params().iter().for_each(|&param| steady.0[param] = divergence.is_uniform(param));
        source.walk(source.body, &mut |_, inst| {
            if inst.op.effect() == Effect::Pure && !inst.args.is_empty() {
                steady.0[inst.results[0]] = inst.args.iter().all(|&arg| steady.holds(source, arg));
            }
        });
        steady
    }

    fn holds(&self, source: &Function, value: Value) -> bool {
        self.0[value] || matches!(source.def(value), Def::Const(_))
    }
}

impl Widener<'_> {
    /// Moves into the offset each term that `is_offset`, which only uniform ones may be.
    pub(super) fn split(&mut self, value: Value, is_offset: fn(&Self, Value) -> bool) -> Linear {
        let offset = self.b.constant(self.source.ty(value), 0);
        let mut linear = Linear { offset, rest: value, scale: 1 };
        for _ in 0..DEPTH {
            let Some((alu, &[left, right])) = self.source.as_alu(linear.rest) else { break };
            let (rest, term, factor) = match (alu, self.source.bits(right)) {
                (Alu::Add | Alu::Sub, _) if is_offset(self, right) => (left, Some(right), 1),
                (Alu::Add, _) if is_offset(self, left) => (right, Some(left), 1),
                (Alu::Shl, Some(count @ ..32)) => (left, None, 1 << count),
                (Alu::Mul, Some(factor @ 1..)) => (left, None, factor),
                _ => break,
            };
            let Some(scale) = linear.scale.checked_mul(factor) else { break };
            if let Some(term) = term {
                let term = self.scalar(term);
                let scaled = self.b.alu_with(Alu::Mul, term, scale);
                linear.offset = self.b.alu(alu, &[linear.offset, scaled]);
            }
            (linear.rest, linear.scale) = (rest, scale);
        }
        linear
    }

    /// For `base + extend(start + rest) * size of element`, with a sum of 32 bits: the base, the start
    /// and the rest. The first two are uniform.
    pub(super) fn split_element_address(
        &mut self,
        address: Value,
        element: Type,
    ) -> Option<[Value; 3]> {
        let is_uniform = |this: &Self, term| this.divergence.is_uniform(term);
        let outer = self.split(address, is_uniform);
        let (Alu::ZeroExtend | Alu::SignExtend, &[index]) = self.source.as_alu(outer.rest)? else {
            return None;
        };
        let inner = self.split(index, is_uniform);
        let is_dense = outer.scale == element.bytes().into() && inner.scale == 1;
        (is_dense && self.source.ty(index) == Type::I32).then_some([
            outer.offset,
            inner.offset,
            inner.rest,
        ])
    }

    fn split_steady(&mut self, value: Value) -> Linear {
        self.split(value, |this, term| this.steady.holds(this.source, term))
    }

    /// The offset plus the scaled base of the rest, which is uniform or affine.
    pub(super) fn first_lane(&mut self, linear: &Linear) -> Value {
        let rest = self.scalar(linear.rest);
        let scaled = self.b.alu_with(Alu::Mul, rest, linear.scale);
        self.b.add(linear.offset, scaled)
    }

    /// The first lane's address in a contiguous access.
    pub(super) fn base_address(&mut self, address: Value) -> Value {
        let linear = self.split_steady(address);
        self.first_lane(&linear)
    }

    /// Like [`surely`](Self::surely) for several conditions. Indexes that differ by steady terms and
    /// have one bound need one test, of the lowest against the bound less the distance to the highest.
    pub(super) fn surely_all(&mut self, conditions: impl Iterator<Item = Value>) -> Value {
        let mut all = self.b.bool(true);
        let (mut groups, mut positions) = (Vec::<Neighbours>::new(), FxHashMap::default());
        for condition in conditions {
            let Some((index, bound, span)) = self.as_rising_index(condition) else {
                let holds = self.surely(condition, true);
                all = self.b.and(all, holds);
                continue;
            };
            let lowest = self.split_steady(index);
            let position =
                *positions.entry((lowest.rest, lowest.scale, bound)).or_insert(groups.len());
            match groups.get_mut(position) {
                Some(group) => {
                    group.highest = self.b.alu(Alu::MaxS, &[group.highest, lowest.offset]);
                    group.lowest.offset =
                        self.b.alu(Alu::MinS, &[group.lowest.offset, lowest.offset]);
                }
                None => groups.push(Neighbours { highest: lowest.offset, lowest, bound, span }),
            }
        }
        // One index into several slices is held to the shortest.
        let mut tests = Vec::<(Linear, Value)>::new();
        for group in groups {
            let bound = self.scalar(group.bound);
            let distance = self.b.sub(group.highest, group.lowest.offset);
            let span = self.b.constant(self.source.ty(group.bound), group.span);
            let bound = self.less_or_zero(bound, span);
            let bound = self.less_or_zero(bound, distance);
            match tests.last_mut().filter(|(index, _)| *index == group.lowest) {
                Some((_, least)) => *least = self.b.alu(Alu::MinU, &[*least, bound]),
                None => tests.push((group.lowest, bound)),
            }
        }
        for (index, bound) in tests {
            let first = self.first_lane(&index);
            let holds = self.b.alu(Alu::LtU, &[first, bound]);
            all = self.b.and(all, holds);
        }
        all
    }

    /// The index, the bound, and how far the last lane lies above the first.
    fn as_rising_index(&mut self, condition: Value) -> Option<(Value, Value, u64)> {
        let [index, bound] = self.source.operands_of(Alu::LtU, condition)?;
        let rises = matches!(self.divergence.shape(index), Shape::Affine { stride: 1.., .. });
        let (_, span) =
            self.spread(index, false).filter(|_| rises && self.divergence.is_uniform(bound))?;
        Some((index, bound, span))
    }

    pub(super) fn less_or_zero(&mut self, value: Value, amount: Value) -> Value {
        let at_least = self.b.alu(Alu::MaxU, &[value, amount]);
        self.b.sub(at_least, amount)
    }
}

struct Neighbours {
    lowest: Linear,
    /// The greatest offset.
    highest: Value,
    bound: Value,
    span: u64,
}
