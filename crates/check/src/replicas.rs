//! Finds the threads that load a value only to drop it.
//!
//! Triton gives each element of a small tile to several threads. All of them load it and compute, and a predicate
//! on the thread's number lets one store. What the others read can change nothing, so it is part of no race.

use crate::register::{LANES, Mask, lanes, lanes_where};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{
    Alu, Axis, Def, Function, Inst, InstData, Kernel, Local, MemberOp, Op, Region, Shuffle,
    SideTable, Space, Special, Value, WarpOp,
};
use warpsmith_opt::analysis::Incoming;

const WARPS: usize = MAX_BLOCK_THREADS as usize / LANES;
/// A predicate is followed back through so many instructions.
const MAX_DEPTH: u32 = 24;

/// Some of a block's threads, by warp.
pub(crate) type Threads = [Mask; WARPS];

const ALL: Threads = [Mask::MAX; WARPS];
const NONE: Threads = [0; WARPS];

/// The loads in the kernel's body that only some threads need, with those threads.
pub(crate) fn partly_needed_loads(kernel: &Kernel) -> FxHashMap<Inst, Threads> {
    let function = &kernel.body;
    let (Some([_, 1, 1]), 32) = (kernel.block, kernel.warp_width) else {
        return FxHashMap::default();
    };
    let mut graph = Graph::default();
    graph.add_region(function, function.body, None);
    let mut predicates = Predicates { function, sets: &graph.sets, known: FxHashMap::default() };
    let roots = graph.effects.iter().map(|&inst| match function[inst].op {
        Op::Store(_) | Op::Atomic(..) => {
            (Node::Inst(inst), predicates.may_hold(function[inst].args[1], 0))
        }
        _ => (Node::Inst(inst), ALL),
    });
    let roots: Vec<_> = roots.collect();
    if roots.iter().all(|(_, threads)| *threads == ALL) {
        return FxHashMap::default();
    }
    let needs = graph.spread(function, roots);
    let loads = needs.into_iter().filter_map(|(node, threads)| match node {
        Node::Inst(inst) if matches!(function[inst].op, Op::Load(_)) && threads != ALL => {
            Some((inst, threads))
        }
        _ => None,
    });
    loads.collect()
}

/// Something that a thread may need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Value),
    Inst(Inst),
    Local(Local),
    PrivateMemory,
}

#[derive(Default)]
struct Graph {
    /// The instructions that matter by themselves.
    effects: Vec<Inst>,
    private_stores: Vec<Inst>,
    sets: SideTable<Local, Vec<Inst>>,
    /// The construct around each instruction, and the jumps to each construct.
    parents: SideTable<Inst, Option<Inst>>,
    jumps: SideTable<Inst, Vec<Inst>>,
}

impl Graph {
    fn add_region(&mut self, function: &Function, region: Region, parent: Option<Inst>) {
        for &inst in &function[region].insts {
            let InstData { op, ref results, .. } = function[inst];
            self.parents[inst] = parent;
            match op {
                Op::Set(local) => self.sets[local].push(inst),
                Op::Break(label) | Op::Continue(label) => self.jumps[label].push(inst),
                Op::Store(access) if access.space == Space::Private => {
                    self.private_stores.push(inst)
                }
                Op::Load(access) if access.atomic.is_none() => {}
                Op::Warp(_) if !results.is_empty() => {}
                Op::Alu(_)
                | Op::Get(_)
                | Op::Special(_)
                | Op::SlotAddress(_)
                | Op::SymbolAddress(_)
                | Op::ToGeneric(_)
                | Op::FromGeneric(_) => {}
                Op::Block(_) | Op::If(_) | Op::Loop(_) => {
                    op.regions()
                        .iter()
                        .for_each(|&inner| self.add_region(function, inner, Some(inst)));
                }
                _ => self.effects.push(inst),
            }
        }
    }

    /// Which threads need each node, if these need the nodes in `work`.
    fn spread(
        &self,
        function: &Function,
        mut work: Vec<(Node, Threads)>,
    ) -> FxHashMap<Node, Threads> {
        let incoming = Incoming::of(function);
        let mut needs = FxHashMap::<Node, Threads>::default();
        while let Some((node, more)) = work.pop() {
            let known = needs.entry(node).or_insert(NONE);
            let threads = std::array::from_fn(|warp| known[warp] | more[warp]);
            if std::mem::replace(known, threads) == threads {
                continue;
            }
            let mut need_insts =
                |insts: &[Inst]| work.extend(insts.iter().map(|&inst| (Node::Inst(inst), threads)));
            match node {
                Node::Local(local) => need_insts(&self.sets[local]),
                Node::PrivateMemory => need_insts(&self.private_stores),
                Node::Value(value) => {
                    if let Def::Result(inst) = function.def(value) {
                        need_insts(&[inst]);
                    }
                    work.extend(
                        incoming.values(function, value).map(|from| (Node::Value(from), threads)),
                    );
                }
                Node::Inst(inst) => {
                    need_insts(self.parents[inst].as_slice());
                    need_insts(&self.jumps[inst]);
                    need_operands(function, &function[inst], threads, &mut work);
                }
            }
        }
        needs
    }
}

fn need_operands(
    function: &Function,
    inst: &InstData,
    mut threads: Threads,
    work: &mut Vec<(Node, Threads)>,
) {
    match inst.op {
        // Their operands are needed only if what they become is.
        Op::Break(_) | Op::Continue(_) | Op::Loop(_) => return,
        Op::Get(local) => work.push((Node::Local(local), threads)),
        Op::Call(_) | Op::Print(_) => work.push((Node::PrivateMemory, threads)),
        Op::Warp(_) => threads = threads.map(|readers| sources(function, inst, readers)),
        op if op.access().is_some_and(|it| matches!(it.space, Space::Private | Space::Generic)) => {
            work.push((Node::PrivateMemory, threads));
        }
        _ => {}
    }
    work.extend(inst.args.iter().map(|&arg| (Node::Value(arg), threads)));
}

/// The lanes whose operands may reach these in an operation of the warp.
fn sources(function: &Function, inst: &InstData, readers: Mask) -> Mask {
    let everyone = if readers == 0 { 0 } else { Mask::MAX };
    let Op::Warp(WarpOp::Members(MemberOp::Shuffle(shuffle))) = inst.op else { return everyone };
    let Some(distance) = function.bits(inst.args[2]).map(|bits| bits as usize % LANES) else {
        return everyone;
    };
    // A lane whose source is out of range keeps its own value.
    readers
        | match shuffle {
            Shuffle::Xor => lanes(readers).fold(0, |all, lane| all | 1 << (lane ^ distance)),
            Shuffle::Up => readers >> distance,
            Shuffle::Down => readers << distance,
            Shuffle::Index => everyone,
        }
}

/// Works out the values that depend on nothing but the thread's number.
struct Predicates<'a> {
    function: &'a Function,
    sets: &'a SideTable<Local, Vec<Inst>>,
    known: FxHashMap<Value, Option<Rc<[u64]>>>,
}

impl Predicates<'_> {
    /// Looks through a local that is set in only one place.
    fn copied_from(&self, value: Value) -> Option<Value> {
        let Op::Get(local) = self.function.source(value)?.op else { return None };
        let &[set] = &self.sets[local][..] else { return None };
        Some(self.function[set].args[0])
    }

    fn may_hold(&mut self, predicate: Value, depth: u32) -> Threads {
        if let Some(bits) = self.evaluate(predicate, depth) {
            return std::array::from_fn(|warp| lanes_where(|lane| bits[warp * LANES + lane] != 0));
        }
        // Each level may double the work, so these count for more.
        match (self.copied_from(predicate), self.function.operands_of(Alu::And, predicate)) {
            _ if depth >= MAX_DEPTH => ALL,
            (Some(original), _) => self.may_hold(original, depth + 1),
            (_, Some(operands)) => {
                let [first, second] =
                    operands.map(|operand: Value| self.may_hold(operand, depth + 4));
                std::array::from_fn(|warp| first[warp] & second[warp])
            }
            _ => ALL,
        }
    }

    fn evaluate(&mut self, value: Value, depth: u32) -> Option<Rc<[u64]>> {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let bits = (depth < MAX_DEPTH).then(|| self.evaluate_anew(value, depth + 1)).flatten();
        self.known.insert(value, bits.clone());
        bits
    }

    fn evaluate_anew(&mut self, value: Value, depth: u32) -> Option<Rc<[u64]>> {
        let (function, threads) = (self.function, 0..u64::from(MAX_BLOCK_THREADS));
        if let Some(bits) = function.bits(value) {
            return Some(threads.map(|_| bits).collect());
        }
        let inst = function.source(value)?;
        match inst.op {
            Op::Special(Special::ThreadIdx(Axis::X)) => Some(threads.collect()),
            Op::Get(_) => self.evaluate(self.copied_from(value)?, depth),
            Op::Alu(alu) => {
                let operands = inst.args.iter().map(|&arg| self.evaluate(arg, depth));
                let mut operands = operands.collect::<Option<Vec<_>>>()?;
                operands.resize(3, operands[0].clone());
                let (from, to) = (function.ty(inst.args[0]), function.ty(value));
                let result = |thread| {
                    alu.evaluate(from, to, [0, 1, 2].map(|index| operands[index][thread as usize]))
                };
                Some(threads.map(result).collect())
            }
            _ => None,
        }
    }
}
