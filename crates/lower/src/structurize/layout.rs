//! Decides where each node of a reducible graph stands, from the dominator tree.
//!
//! A node with one way in stands at that branch. One with several follows its dominator's
//! construct, and one that a loop exits to follows the loop.

use super::{Graph, Node, Traits};
use warpsmith_ir::{Function, Op, SideTable};

pub(super) type Layout = SideTable<Node, Place>;

#[derive(Clone, Default)]
pub(super) struct Place {
    /// It stands at the one jump that enters it.
    pub inline: bool,
    /// The nodes that follow its branch, in order.
    pub after_branch: Vec<Node>,
    /// The nodes that follow the loop that it heads, in order.
    pub after_loop: Vec<Node>,
    /// How many nodes it dominates.
    pub weight: usize,
    /// Whether any of those is a barrier or a warp operation.
    pub converges: bool,
    /// Whether every way on from here stays among those.
    pub closed: bool,
}

/// A node's place in the order and in the dominator tree.
#[derive(Clone, Default)]
struct Rank {
    position: usize,
    /// Those that come earlier in the order.
    predecessors: Vec<Node>,
    dominator: Option<Node>,
    depth: usize,
    /// An ancestor at a skew-binary distance, so that climbing takes logarithmic time.
    shortcut: Option<Node>,
    /// What it does, with all of the loop that it heads.
    does: Traits,
}

struct Dominators(SideTable<Node, Rank>);

pub(super) fn lay_out(function: &Function, graph: &mut Graph, start: Node) -> Layout {
    let mut order = graph.postorder(start);
    order.reverse();
    let mut tree = Dominators::new(graph, &order);
    let mut layout = tree.summarise(graph, &order);
    for &node in &order[1..] {
        let rank = &tree.0[node];
        let dominator = rank.dominator.expect("only the start has no dominator");
        let mut left = graph.outermost_left(dominator, node);
        if let Some(header) = left {
            if tree.holds_lock(graph, node, header) {
                graph.nodes[node].parent = Some(header);
                left = graph.outermost_left(dominator, node);
            } else if tree.ends_inside(function, graph, &layout[node], node, header) {
                left = None;
            }
        }
        match left {
            Some(header) => layout[header].after_loop.push(node),
            None if rank.predecessors.len() > 1 => layout[dominator].after_branch.push(node),
            None => layout[node].inline = true,
        }
    }
    layout
}

impl Graph {
    /// The headers of the loops that hold `node`, from the inside out.
    fn loops_around(&self, node: Node) -> impl Iterator<Item = Node> {
        let data = &self.nodes[node];
        let innermost = if data.heads_loop { Some(node) } else { data.parent };
        std::iter::successors(innermost, |&header| self.nodes[header].parent)
    }

    /// The outermost loop that holds `dominator` but not `node`.
    fn outermost_left(&self, dominator: Node, node: Node) -> Option<Node> {
        let home = self.nodes[node].parent;
        self.loops_around(dominator).take_while(|&header| Some(header) != home).last()
    }
}

impl Dominators {
    fn new(graph: &Graph, order: &[Node]) -> Self {
        let mut tree = Self(SideTable::beside(&graph.nodes));
        for (position, &node) in order.iter().enumerate() {
            tree.0[node].position = position;
        }
        tree.0[order[0]].shortcut = Some(order[0]);
        for (position, &node) in order.iter().enumerate() {
            let predecessors = tree.0[node].predecessors.iter().copied();
            if let Some(dominator) = predecessors.reduce(|a, b| tree.meet(a, b)) {
                tree.attach(node, dominator);
            }
            for to in graph.successors(node) {
                if tree.0[to].position > position {
                    tree.0[to].predecessors.push(node);
                }
            }
        }
        tree
    }

    fn shortcut(&self, node: Node) -> Node {
        self.0[node].shortcut.expect("the node is in the tree")
    }

    fn attach(&mut self, node: Node, dominator: Node) {
        let near = self.shortcut(dominator);
        let far = self.shortcut(near);
        let [depth, near_depth, far_depth] = [dominator, near, far].map(|node| self.0[node].depth);
        let rank = &mut self.0[node];
        rank.dominator = Some(dominator);
        rank.depth = depth + 1;
        rank.shortcut =
            Some(if depth - near_depth == near_depth - far_depth { far } else { dominator });
    }

    /// The nearest node that dominates both.
    fn meet(&self, mut a: Node, mut b: Node) -> Node {
        let depth = |node| self.0[node].depth;
        let above = |node| self.0[node].dominator.unwrap_or(node);
        if depth(a) < depth(b) {
            std::mem::swap(&mut a, &mut b);
        }
        while depth(a) > depth(b) {
            a = if depth(self.shortcut(a)) >= depth(b) { self.shortcut(a) } else { above(a) };
        }
        while a != b {
            let far = (self.shortcut(a), self.shortcut(b));
            (a, b) = if far.0 == far.1 { (above(a), above(b)) } else { far };
        }
        a
    }

    /// Gathers facts up the tree.
    fn summarise(&mut self, graph: &Graph, order: &[Node]) -> Layout {
        let mut layout = Layout::beside(&graph.nodes);
        // The earliest node whose construct some jump among those dominated leaves or restarts.
        let mut escape = SideTable::<Node, Option<usize>>::beside(&graph.nodes);
        for &node in order.iter().rev() {
            let data = &graph.nodes[node];
            let position = self.0[node].position;
            let mut earliest = escape[node].unwrap_or(position);
            for to in graph.successors(node) {
                let to = &self.0[to];
                let owner = to.dominator.filter(|_| to.position > position);
                earliest = earliest.min(owner.map_or(to.position, |owner| self.0[owner].position));
            }
            let rank = &mut self.0[node];
            rank.does.add(data.does);
            let (does, dominator) = (rank.does, rank.dominator);
            if let Some(header) = data.parent {
                self.0[header].does.add(does);
            }

            let place = &mut layout[node];
            place.weight += 1;
            place.converges |= data.does.converges;
            place.closed = earliest == position;
            let (weight, converges) = (place.weight, place.converges);
            if let Some(dominator) = dominator {
                layout[dominator].weight += weight;
                layout[dominator].converges |= converges;
                escape[dominator] = Some(escape[dominator].map_or(earliest, |e| e.min(earliest)));
            }
        }
        layout
    }

    /// Whether `node` may lie between taking a lock in the loop at `header` and giving it up. The
    /// lanes still spinning need it to run, so it joins the loop.
    fn holds_lock(&self, graph: &Graph, node: Node, header: Node) -> bool {
        let (rank, spin) = (&self.0[node], self.0[header].does);
        let spins_too = graph.nodes[node].heads_loop && rank.does.polls;
        let inside = |&from: &Node| graph.loops_around(from).any(|around| around == header);
        spin.polls
            && graph.nodes[node].leads_to_signal
            && !(spin.converges || rank.does.converges || spins_too)
            && graph.nodes[node].parent == graph.nodes[header].parent
            && rank.predecessors.iter().all(inside)
    }

    /// Whether a thread that leaves the loop at `header` for `node` should run to its end there and
    /// then: it has faulted, or the loop has a barrier that would wait for it.
    fn ends_inside(
        &self,
        function: &Function,
        graph: &Graph,
        place: &Place,
        node: Node,
        header: Node,
    ) -> bool {
        let [from] = *self.0[node].predecessors else { return false };
        let last = function[graph.region(node)].insts.last();
        let faults = last.is_some_and(|&last| function[last].op == Op::Unreachable);
        let early = !graph.nodes[from].targets.contains(&header);
        faults || place.closed && !place.converges && early && self.0[header].does.converges
    }
}
