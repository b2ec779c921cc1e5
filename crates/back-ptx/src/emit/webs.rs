//! Keeps each sum of a chain of `wgmma`s in one register.
//!
//! ptxas runs products one at a time if it sees their registers copied while they are in flight. A
//! *web* is a product's result, with all that it becomes through casts, jumps and other products. One
//! whose values are never needed at once shares a register.

use super::uses::wide_product;
use warpsmith_ir::{
    Alu, Entity, Function, InstData, Kernel, Op, Region, SideTable, Value, WarpOp, WarpgroupOp,
};
use warpsmith_opt::address::split;

/// For each value that shares a register, the one that stands for its web.
pub type Webs = SideTable<Value, Option<Value>>;

/// The value that each web's register holds, where that is known.
type Held = SideTable<Value, Option<Value>>;

pub fn find(kernel: &Kernel) -> Webs {
    let function = &kernel.body;
    if !super::warpgroup::has_products(function) {
        return Webs::default();
    }
    let mut survey = Survey { kernel, webs: gather(function), clashes: SideTable::default() };
    survey.region(function.body, &mut Held::default());
    let Survey { mut webs, clashes, .. } = survey;
    for value in (0..function.values.len()).map(Value::new) {
        webs[value] = webs[value].filter(|&web| !clashes[web]);
    }
    webs
}

/// The operands that an instruction hands on unchanged or adds to in place, and what they become.
fn flows<'a>(function: &'a Function, inst: &'a InstData) -> (&'a [Value], &'a [Value]) {
    let params = |body: Region| &*function[body].params;
    match inst.op {
        Op::Warp(WarpOp::Warpgroup(WarpgroupOp::Multiply(shape))) => {
            (&inst.args[shape.a_operands() + 2..], &inst.results)
        }
        Op::Alu(Alu::Bitcast) => (&inst.args, &inst.results),
        Op::Break(label) => (&inst.args, &function[label].results),
        Op::Continue(label) => (&inst.args, params(function[label].op.regions()[0])),
        Op::Loop(body) => (&inst.args, params(body)),
        _ => (&[], &[]),
    }
}

fn gather(function: &Function) -> Webs {
    let (mut next, mut pending) = (SideTable::<Value, Vec<Value>>::default(), Vec::new());
    function.walk(function.body, &mut |_, inst| {
        let (from, to) = flows(function, inst);
        from.iter().zip(to).for_each(|(&from, &to)| next[from].push(to));
        if let Op::Warp(_) = inst.op {
            pending.extend(to);
        }
    });
    let (mut is_member, mut neighbours) =
        (SideTable::<Value, bool>::default(), SideTable::<Value, Vec<Value>>::default());
    let mut members = Vec::new();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_member[value], true) {
            members.push(value);
            for &to in &next[value] {
                neighbours[value].push(to);
                neighbours[to].push(value);
                pending.push(to);
            }
        }
    }
    let mut webs = Webs::default();
    for first in members {
        pending.push(first);
        while let Some(value) = pending.pop() {
            if webs[value].is_none() {
                webs[value] = Some(first);
                pending.extend(&neighbours[value]);
            }
        }
    }
    webs
}

/// Follows what the registers would hold, and finds the webs in which a value is lost before its use.
struct Survey<'a> {
    kernel: &'a Kernel,
    webs: Webs,
    clashes: SideTable<Value, bool>,
}

impl Survey<'_> {
    fn region(&mut self, region: Region, held: &mut Held) {
        let function = &self.kernel.body;
        self.define(&function[region].params, held);
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            self.read_operands(inst, held);
            match inst.op {
                Op::Alu(Alu::Bitcast) => continue,
                Op::Loop(body) => self.forget_written(body, held),
                Op::If(arms) => arms.iter().for_each(|&arm| self.forget_passed_early(arm, held)),
                Op::Continue(_) => self.require_in_place(inst),
                _ => {}
            }
            for &inner in inst.op.regions() {
                self.region(inner, &mut held.clone());
            }
            for &inner in inst.op.regions() {
                self.forget_written(inner, held);
            }
            self.define(&inst.results, held);
        }
    }

    fn define(&mut self, values: &[Value], held: &mut Held) {
        for &value in values {
            if let Some(web) = self.webs[value] {
                self.clashes[web] |= held[web].is_some_and(|other| values.contains(&other));
                held[web] = Some(value);
            }
        }
    }

    /// An instruction may absorb the sum or the extension that makes an operand, and read further back.
    fn read_operands(&mut self, inst: &InstData, held: &Held) {
        let function = &self.kernel.body;
        for &arg in &inst.args {
            self.read(arg, held);
            if function.ty(arg).is_int() {
                self.read(split(function, arg).0, held);
            }
        }
        if let Some(product) = wide_product(self.kernel, inst) {
            self.read(product.left, held);
            product.right.into_iter().for_each(|right| self.read(right, held));
        }
    }

    fn read(&mut self, mut value: Value, held: &Held) {
        let Some(web) = self.webs[value] else { return };
        while let Some([source]) = self.kernel.body.operands_of(Alu::Bitcast, value) {
            value = source;
        }
        self.clashes[web] |= held[web] != Some(value);
    }

    fn forget_written(&self, region: Region, held: &mut Held) {
        let function = &self.kernel.body;
        function.walk(region, &mut |_, inst| {
            if inst.op != Op::Alu(Alu::Bitcast) {
                let params = inst.op.regions().iter().flat_map(|&inner| &function[inner].params);
                let webs = inst.results.iter().chain(params).filter_map(|&value| self.webs[value]);
                webs.for_each(|web| held[web] = None);
            }
        });
    }

    /// An arm that only jumps may have its operands copied before the branch.
    fn forget_passed_early(&self, arm: Region, held: &mut Held) {
        let function = &self.kernel.body;
        let first = &function[function[arm].insts[0]];
        if let Op::Break(_) = first.op {
            self.copied_into(first).into_iter().for_each(|web| held[web] = None);
        }
    }

    /// The operands of a `Continue` may be copied well before it, so it must need no copies.
    fn require_in_place(&mut self, jump: &InstData) {
        for web in self.copied_into(jump) {
            self.clashes[web] = true;
        }
    }

    /// The webs to which a jump brings a value from outside them.
    fn copied_into(&self, jump: &InstData) -> Vec<Value> {
        let (from, to) = flows(&self.kernel.body, jump);
        let strangers = from.iter().zip(to).filter(|(from, _)| self.webs[**from].is_none());
        strangers.filter_map(|(_, &to)| self.webs[to]).collect()
    }
}
