//! Finds the loops, from the outside in, and gives each a single header.

use super::{Graph, Node, TooDeep};
use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Builder, Entity, SideTable, Type, limits::MAX_DEPTH};

/// A cycle with more entries than this is a state machine, and becomes one loop rather than many.
const FEW_ENTRIES: usize = 4;

/// A node, and the index of one of its targets.
type Edge = (Node, usize);

/// Nodes that all reach each other.
#[derive(Default)]
struct Cycle {
    nodes: Vec<Node>,
    entrances: Vec<Edge>,
    /// If it spins on a lock: the other edges to the code that holds the lock. Compilers peel off
    /// the first attempt, and a thread that wins it must not wait for the others outside the loop.
    bypasses: Vec<Edge>,
}

/// Sets each node's `parent` and `heads_loop`. Afterwards the graph is reducible.
pub(super) fn find_loops(
    b: &mut Builder,
    graph: &mut Graph,
    all: Vec<Node>,
) -> Result<(), TooDeep> {
    let mut search = CycleSearch::default();
    let mut bodies = vec![(None, all, 0)];
    while let Some((outer, body, depth)) = bodies.pop() {
        for mut cycle in search.cycles(graph, outer, &body) {
            b.span = graph.nodes[cycle.nodes[0]].span;
            if depth == MAX_DEPTH {
                return Err(TooDeep(b.span));
            }
            let mut entries: Vec<_> = cycle.entrances.iter().map(|&e| graph.target(e)).collect();
            entries.sort_unstable();
            entries.dedup();
            let header = match *entries {
                [only] if cycle.bypasses.is_empty() => split_header(b, graph, &mut cycle, only),
                _ => add_dispatcher(b, graph, &mut cycle, &entries, outer),
            };
            cycle.nodes.retain(|&node| node != header);
            for &node in &cycle.nodes {
                graph.nodes[node].parent = Some(header);
            }
            (graph.nodes[header].parent, graph.nodes[header].heads_loop) = (outer, true);
            bodies.push((Some(header), cycle.nodes, depth + 1));
        }
    }
    Ok(())
}

impl Graph {
    pub(super) fn target(&self, (from, index): Edge) -> Node {
        self.nodes[from].targets[index]
    }

    pub(super) fn redirect(&mut self, (from, index): Edge, to: Node) {
        self.nodes[from].targets[index] = to;
    }

    fn edges(&self, nodes: impl IntoIterator<Item = Node>) -> impl Iterator<Item = Edge> {
        let from_one = |from| (0..self.nodes[from].targets.len()).map(move |index| (from, index));
        nodes.into_iter().flat_map(from_one)
    }
}

/// Two loops may share a header. If only some ways round pass a barrier or a warp operation, the
/// others become an inner loop, so that their threads catch up before it runs.
fn split_header(b: &mut Builder, graph: &mut Graph, cycle: &mut Cycle, header: Node) -> Node {
    let returns = |&edge: &Edge| graph.target(edge) == header;
    let mut back: Vec<_> = graph.edges(cycle.nodes.iter().copied()).filter(returns).collect();
    if back.len() == 1 {
        return header;
    }
    let mut before: FxHashSet<_> = cycle.nodes.iter().copied().collect();
    let mut work = cycle.nodes.clone();
    work.retain(|&node| graph.nodes[node].does.converges);
    while let Some(node) = work.pop() {
        if before.remove(&node) {
            work.extend(graph.successors(node).filter(|&to| to != header));
        }
    }
    let all = back.len();
    back.retain(|(from, _)| !before.contains(from));
    if back.is_empty() || back.len() == all {
        return header;
    }
    let outer = graph.add_jump(b, header);
    for &edge in back.iter().chain(&cycle.entrances) {
        graph.redirect(edge, outer);
    }
    outer
}

/// Gives a cycle of several entries a new header, which goes on to the entry that a local names.
fn add_dispatcher(
    b: &mut Builder,
    graph: &mut Graph,
    cycle: &mut Cycle,
    entries: &[Node],
    outer: Option<Node>,
) -> Node {
    // Forward edges stay, so that threads which came in at different places meet in the first turn.
    let restarts = if entries.len() > FEW_ENTRIES { entries } else { &entries[..1] };
    let starts_turn = |&edge: &Edge| {
        let to = graph.target(edge);
        to == entries[0] || to <= edge.0 && restarts.binary_search(&to).is_ok()
    };
    let back: Vec<_> = graph.edges(cycle.nodes.iter().copied()).filter(starts_turn).collect();

    let selector = b.local(Type::I32);
    let first_new = graph.nodes.len();
    let locked = cycle.bypasses.first().map(|&edge| graph.target(edge));
    let ways = entries.iter().copied().chain(locked);
    let mut ranges: Vec<_> = ways.map(|entry| (entry.index() as u64, entry)).collect();
    ranges.sort_unstable();
    let header = graph.search(b, selector, &ranges);
    cycle.nodes.extend((first_new..graph.nodes.len()).map(Node::new));

    let mut reroute = |edge| {
        let (setter, entry) = (graph.add_jump(b, header), graph.target(edge));
        let number = b.i32(entry.index() as u32);
        graph.within(b, setter, |b| b.set(selector, number));
        graph.redirect(edge, setter);
        graph.nodes[setter].parent = outer;
        setter
    };
    for &edge in cycle.entrances.iter().chain(&cycle.bypasses) {
        reroute(edge);
    }
    cycle.nodes.extend(back.into_iter().map(reroute));
    header
}

/// The one node that a cycle exits to, if the cycle may be spinning on a lock that is given up later.
fn locked_by(graph: &Graph, cycle: &Cycle, holds: impl Fn(Node) -> bool) -> Option<Node> {
    let does = || cycle.nodes.iter().map(|&node| graph.nodes[node].does);
    if !does().any(|does| does.polls) || does().any(|does| does.converges) {
        return None;
    }
    let mut exits =
        cycle.nodes.iter().flat_map(|&node| graph.successors(node)).filter(|&to| !holds(to));
    let exit = exits.next()?;
    let data = &graph.nodes[exit];
    (exits.all(|other| other == exit) && data.leads_to_signal && !data.does.converges)
        .then_some(exit)
}

/// Tarjan's search for strongly connected components, with no recursion.
#[derive(Default)]
struct CycleSearch {
    marks: SideTable<Node, Mark>,
}

#[derive(Clone, Copy, Default)]
enum Mark {
    #[default]
    Unseen,
    /// On the stack, and known to reach the node at this height.
    Open(usize),
    Alone,
    InCycle(usize),
}

impl CycleSearch {
    /// The cycles among `body`, the nodes whose parent is `header`.
    fn cycles(&mut self, graph: &Graph, header: Option<Node>, body: &[Node]) -> Vec<Cycle> {
        let marks = &mut self.marks;
        body.iter().for_each(|&node| marks[node] = Mark::Unseen);
        let inside = |&node: &Node| graph.nodes[node].parent == header;
        let (mut cycles, mut stack, mut path) = (Vec::new(), Vec::new(), Vec::new());
        for &root in body {
            let mut next = Some(root).filter(|&root| matches!(marks[root], Mark::Unseen));
            loop {
                if let Some(node) = next {
                    marks[node] = Mark::Open(stack.len());
                    path.push((node, stack.len()));
                    stack.push(node);
                }
                let Some(&(node, height)) = path.last() else { break };
                let successors = || graph.successors(node).filter(inside);
                next = successors().find(|&to| matches!(marks[to], Mark::Unseen));
                if next.is_some() {
                    continue;
                }
                path.pop();
                let reached = successors().filter_map(|to| match marks[to] {
                    Mark::Open(low) => Some(low),
                    _ => None,
                });
                match reached.min() {
                    Some(low) if low < height => marks[node] = Mark::Open(low),
                    Some(_) => {
                        let nodes = stack.split_off(height);
                        nodes.iter().for_each(|&node| marks[node] = Mark::InCycle(cycles.len()));
                        cycles.push(Cycle { nodes, ..Cycle::default() });
                    }
                    None => {
                        stack.pop();
                        marks[node] = Mark::Alone;
                    }
                }
            }
        }

        let cycle_of = |node| match marks[node] {
            Mark::InCycle(index) if inside(&node) => Some(index),
            _ => None,
        };
        let mut lock_of = FxHashMap::default();
        for (index, cycle) in cycles.iter().enumerate() {
            let locked = locked_by(graph, cycle, |node| cycle_of(node) == Some(index));
            lock_of.extend(
                locked.filter(|node| inside(node) && cycle_of(*node).is_none()).zip(Some(index)),
            );
        }
        for edge in graph.edges(body.iter().copied().chain(header)) {
            if let Some(&index) = lock_of.get(&graph.target(edge))
                && cycle_of(edge.0) != Some(index)
            {
                cycles[index].bypasses.push(edge);
            }
            if let Some(index) = cycle_of(graph.target(edge))
                && cycle_of(edge.0) != Some(index)
            {
                cycles[index].entrances.push(edge);
            }
        }
        cycles
    }
}
