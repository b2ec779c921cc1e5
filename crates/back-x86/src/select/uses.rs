//! How often, how deep and how far from its definition each value is used.

use super::memory::displaced;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use warpsmith_ir::{Def, Function, InstData, LaneOp, Op, Region, SideTable, Value};

/// The allocator's time grows with the product of the code's length and the values that are live
/// across it. So a value is kept from it if it lives for more instructions than this,
const LONGEST_LIFE: u32 = 4096;
/// or for more than this while a crowd of others does too.
const LONG_LIFE: u32 = 128;
const CROWD: usize = 48;
/// How many loops lie around the values of a whole block.
const OUTER_LOOPS: u32 = 1;

#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub count: u32,
    /// How many loops lie around its definition, and around its deepest use.
    own_depth: u32,
    loop_depth: u32,
    /// Whether it lives too long to be left in registers.
    pub is_distant: bool,
    /// The instruction numbers between which it lives.
    birth: u32,
    death: u32,
}

impl Uses {
    /// Whether it belongs to the whole launch or block, and is used in a loop further in.
    pub fn outlives_loops(self) -> bool {
        self.own_depth <= OUTER_LOOPS && self.loop_depth > self.own_depth
    }
}

/// The values that the code for an instruction reads.
pub(super) fn inputs<'a>(
    source: &'a Function,
    data: &'a InstData,
) -> impl Iterator<Item = Value> + 'a {
    let has_address = data.op.access().is_some()
        || matches!(
            data.op,
            Op::Lanes(LaneOp::Gather { .. } | LaneOp::Scatter { .. } | LaneOp::LookUp { .. })
        );
    let input =
        move |(at, &arg)| if at == 0 && has_address { displaced(source, arg).0 } else { arg };
    data.args.iter().enumerate().map(input)
}

pub(super) fn survey(source: &Function) -> SideTable<Value, Uses> {
    let uses = SideTable::beside(&source.values);
    let mut survey = Survey { source, uses, now: 0, born: Vec::new(), loops: Vec::new() };
    survey.region(source.body);

    let mut deaths = BinaryHeap::new();
    for value in survey.born {
        let uses = &mut survey.uses[value];
        let life = uses.death.saturating_sub(uses.birth);
        while deaths.peek().is_some_and(|&Reverse(death)| death <= uses.birth) {
            deaths.pop();
        }
        uses.is_distant = life > LONGEST_LIFE || life > LONG_LIFE && deaths.len() >= CROWD;
        if life > LONG_LIFE && !uses.is_distant && !uses.outlives_loops() {
            deaths.push(Reverse(uses.death));
        }
    }
    survey.uses
}

struct Survey<'a> {
    source: &'a Function,
    uses: SideTable<Value, Uses>,
    now: u32,
    /// The values in order of birth.
    born: Vec<Value>,
    /// For each open loop, the older values that live to its end.
    loops: Vec<Vec<Value>>,
}

impl Survey<'_> {
    fn region(&mut self, region: Region) {
        let source = self.source;
        self.define(&source[region].params);
        for data in source[region].insts.iter().map(|&inst| &source[inst]) {
            self.now += 1;
            data.args.iter().for_each(|&arg| self.uses[arg].count += 1);
            inputs(source, data).for_each(|input| self.read(input));
            if let Op::Loop(body) = data.op {
                self.loops.push(Vec::new());
                self.region(body);
                let kept = self.loops.pop().into_iter().flatten();
                kept.for_each(|value| self.uses[value].death = self.now);
            } else {
                data.op.regions().iter().for_each(|&inner| self.region(inner));
            }
            self.define(&data.results);
        }
    }

    fn define(&mut self, values: &[Value]) {
        for &value in values {
            (self.uses[value].birth, self.uses[value].own_depth) =
                (self.now, self.loops.len() as u32);
        }
        self.born.extend(values);
    }

    fn read(&mut self, value: Value) {
        if let Def::Result(_) | Def::Param(_) = self.source.def(value) {
            let uses = &mut self.uses[value];
            (uses.death, uses.loop_depth) =
                (self.now, uses.loop_depth.max(self.loops.len() as u32));
            self.loops
                .get_mut(uses.own_depth as usize)
                .into_iter()
                .for_each(|kept| kept.push(value));
        }
    }
}
