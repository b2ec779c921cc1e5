//! Turns any control-flow graph into the IR's constructs.
//!
//! Within one turn of a loop, each node runs once, with all the threads that reach it, so threads
//! meet again at every post-dominator or sooner. Code that a loop exits to goes after the loop,
//! unless the threads still inside may be waiting for it. Only a thread's last few instructions are
//! ever copied, and never a barrier or a warp operation.

mod emit;
mod layout;
mod loops;
mod tails;

use warpsmith_ir::{
    Alu, AtomicOp, Builder, BulkOp, Function, Inst, InstData, Local, MbarrierOp, Op, Region,
    SideTable, Span, Table, Value, entity,
};

entity! {
    /// A basic block.
    pub struct Node = "node"
}

/// Constructs would nest past [`MAX_DEPTH`](warpsmith_ir::limits::MAX_DEPTH) at this place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooDeep(pub Span);

/// Basic blocks, each a region of one function. Values pass between them in locals alone.
///
/// A node either gets a jump, a branch or a switch, or its region ends in `Return`, `Exit` or
/// `Unreachable`.
#[derive(Debug, Default)]
pub struct Graph {
    nodes: Table<Node, NodeData>,
}

#[derive(Clone, Debug)]
struct NodeData {
    region: Region,
    /// None, one, or those for a true and a false `condition`.
    targets: smallvec::SmallVec<[Node; 2]>,
    condition: Option<Value>,
    span: Span,
    does: Traits,
    /// It, or a node further on, signals.
    leads_to_signal: bool,
    /// The terminator that is all this node comes to. Each jump here becomes a copy of it, so that
    /// a thread which has nothing left to do ends at once, and no barrier waits for it.
    ending: Option<Inst>,
    /// The header of the innermost loop that holds this node and that it does not head.
    parent: Option<Node>,
    heads_loop: bool,
}

/// What a piece of code does that bears on where it may stand.
#[derive(Clone, Copy, Debug, Default)]
struct Traits {
    /// It matters which threads run it together.
    converges: bool,
    /// It reads a flag or tries a lock.
    polls: bool,
    /// It writes something that another thread may poll.
    signals: bool,
}

/// Appends the graph, from `entry` on, to the builder's region.
pub fn structurize(b: &mut Builder, mut graph: Graph, entry: Node) -> Result<(), TooDeep> {
    let start = graph.add_jump(b, entry);
    graph.skip_empty_steps(b, start);
    let mut reached = graph.survey(b, start);
    tails::unshare_tails(b, &mut graph, &mut reached);
    loops::find_loops(b, &mut graph, reached)?;
    let layout = layout::lay_out(b, &mut graph, start);
    emit::emit(b, &graph, &layout, start)
}

impl Graph {
    /// An empty node. It and its way out have the builder's span.
    pub fn add(&mut self, b: &mut Builder) -> Node {
        self.nodes.push(NodeData {
            region: b.new_region(),
            targets: Default::default(),
            condition: None,
            span: b.span,
            does: Traits::default(),
            leads_to_signal: false,
            ending: None,
            parent: None,
            heads_loop: false,
        })
    }

    pub fn region(&self, node: Node) -> Region {
        self.nodes[node].region
    }

    pub fn jump(&mut self, from: Node, to: Node) {
        self.nodes[from].targets.push(to);
    }

    /// Goes to the first target if `condition`, a value of `from`, holds.
    pub fn branch(&mut self, b: &Builder, from: Node, condition: Value, targets: [Node; 2]) {
        if targets[0] == targets[1] {
            return self.jump(from, targets[0]);
        }
        let data = &mut self.nodes[from];
        data.targets.extend(targets);
        (data.condition, data.span) = (Some(condition), b.span);
    }

    /// Goes to the case whose number is `selector`, a value of `from`. Numbers are distinct.
    pub fn switch(
        &mut self,
        b: &mut Builder,
        from: Node,
        selector: Value,
        cases: &[(u64, Node)],
        default: Node,
    ) {
        let ty = b.ty(selector);
        let mut cases = cases.to_vec();
        cases.sort_unstable();
        let mut ranges = vec![(0, default)];
        for (number, target) in cases {
            ranges.pop_if(|last| last.0 == number);
            ranges.push((number, target));
            if number < ty.mask() {
                ranges.push((number + 1, default));
            }
        }
        ranges.dedup_by_key(|range| range.1);
        let local = b.local(ty);
        self.within(b, from, |b| b.set(local, selector));
        let root = self.search(b, local, &ranges);
        self.jump(from, root);
    }

    /// A binary search for the last of `ranges` that starts at or below the selector.
    fn search(&mut self, b: &mut Builder, selector: Local, ranges: &[(u64, Node)]) -> Node {
        if let [(_, only)] = *ranges {
            return only;
        }
        let (low, high) = ranges.split_at(ranges.len() / 2);
        let node = self.add(b);
        let is_low = self.within(b, node, |b| {
            let value = b.get(selector);
            b.alu_with(Alu::LtU, value, high[0].0)
        });
        let targets = [self.search(b, selector, low), self.search(b, selector, high)];
        self.nodes[node].leads_to_signal = targets.iter().any(|&to| self.nodes[to].leads_to_signal);
        self.branch(b, node, is_low, targets);
        node
    }

    fn add_jump(&mut self, b: &mut Builder, to: Node) -> Node {
        let node = self.add(b);
        self.jump(node, to);
        self.nodes[node].leads_to_signal = self.nodes[to].leads_to_signal;
        node
    }

    /// Appends to the region of `node`.
    pub fn within<T>(
        &self,
        b: &mut Builder,
        node: Node,
        emit: impl FnOnce(&mut Builder) -> T,
    ) -> T {
        b.within(self.region(node), emit)
    }

    /// The targets of `node` that are more than an ending.
    fn successors(&self, node: Node) -> impl Iterator<Item = Node> {
        self.nodes[node].targets.iter().copied().filter(|&to| self.nodes[to].ending.is_none())
    }

    /// The nodes that `start` reaches, each after its successors except round a cycle.
    fn postorder(&self, start: Node) -> Vec<Node> {
        let mut seen = SideTable::<Node, bool>::beside(&self.nodes);
        let mut order = Vec::new();
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            seen[node] = true;
            // The latest first, so that the reverse of this order is near to the source's.
            match self.successors(node).filter(|&to| !seen[to]).max() {
                Some(next) => path.push(next),
                None => order.extend(path.pop()),
            }
        }
        order
    }

    /// Jumps over each empty node that has one way in. One with more may head a loop of its own.
    fn skip_empty_steps(&mut self, function: &Function, start: Node) {
        let order = self.postorder(start);
        let mut ways_in = SideTable::<Node, u32>::beside(&self.nodes);
        order.iter().flat_map(|&node| &self.nodes[node].targets).for_each(|&to| ways_in[to] += 1);
        for node in order {
            for index in 0..self.nodes[node].targets.len() {
                let step = self.target((node, index));
                if let [next] = *self.nodes[step].targets
                    && ways_in[step] == 1
                    && function[self.region(step)].insts.is_empty()
                {
                    self.redirect((node, index), next);
                }
            }
        }
    }

    /// Notes what each node does, and gives those that `start` reaches, in postorder.
    fn survey(&mut self, function: &Function, start: Node) -> Vec<Node> {
        let order = self.postorder(start);
        for &node in &order {
            let data = &self.nodes[node];
            let ending = match (&*function[data.region].insts, &*data.targets) {
                (&[only], []) if function[only].args.is_empty() => Some(only),
                ([], &[next]) => self.nodes[next].ending,
                _ => None,
            };
            let signal_ahead = data.targets.iter().any(|&to| self.nodes[to].leads_to_signal);
            let data = &mut self.nodes[node];
            function.walk(data.region, &mut |_, inst| data.does.add(Traits::of(function, inst)));
            (data.ending, data.leads_to_signal) = (ending, signal_ahead || data.does.signals);
        }
        order
    }
}

impl Traits {
    fn of(function: &Function, inst: &InstData) -> Self {
        let atomic = inst.op.access().is_some_and(|access| access.atomic.is_some());
        Self {
            converges: inst.op.is_collective() || matches!(inst.op, Op::Call(_)),
            polls: match inst.op {
                Op::Atomic(AtomicOp::Update(Alu::Or), _) => true,
                Op::Atomic(AtomicOp::Update(_), _) => function.bits(inst.args[2]) == Some(0),
                Op::Atomic(..) | Op::Load(_) => atomic,
                op => matches!(op, Op::Mbarrier(MbarrierOp::Test { .. })),
            },
            signals: match inst.op {
                Op::Mbarrier(op) => op.signals(),
                Op::Bulk(BulkOp::Copy(copy)) => copy.operands(&inst.args).barrier.is_some(),
                Op::Bulk(BulkOp::Post(_)) => true,
                op => atomic && !matches!(op, Op::Load(_)),
            },
        }
    }

    fn add(&mut self, other: Self) {
        self.converges |= other.converges;
        self.polls |= other.polls;
        self.signals |= other.signals;
    }
}
