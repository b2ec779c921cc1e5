//! Undoes the merging of early returns.
//!
//! Compilers give `if … { out[i] = …; return }` at several places one shared tail. Threads would
//! wait at it for each other, and so be missing from the barriers between. A tail that some way on
//! from a branch avoids is no place to reconverge, so that branch gets a copy of its own.

use super::{Graph, Node, NodeData};
use warpsmith_ir::{Builder, SideTable};
use warpsmith_opt::passes::copy::{Copier, Own};

const LONGEST_TAIL: usize = 64;

/// The last nodes that threads may run, going forwards from some node.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Ends {
    #[default]
    Unknown,
    Always(Node),
    Various,
}

/// `reached` is in postorder, and gains the copies.
pub(super) fn unshare_tails(b: &mut Builder, graph: &mut Graph, reached: &mut Vec<Node>) {
    if !reached.iter().any(|&node| graph.nodes[node].does.converges) {
        return;
    }
    let mut ends = SideTable::<Node, Ends>::beside(&graph.nodes);
    let mut ways_in = SideTable::<Node, u32>::beside(&graph.nodes);
    let mut is_tail = SideTable::<Node, bool>::beside(&graph.nodes);
    for &node in reached.iter() {
        let data = &graph.nodes[node];
        data.targets.iter().for_each(|&to| ways_in[to] += 1);
        let is_last = graph.successors(node).next().is_none();
        is_tail[node] = is_last
            && data.ending.is_none()
            && data.condition.is_none()
            && !data.does.converges
            && b.size(data.region) <= LONGEST_TAIL;
        let onwards = data.targets.iter().map(|&to| ends[to]).filter(|&end| end != Ends::Unknown);
        ends[node] = match onwards.reduce(|a, b| if a == b { a } else { Ends::Various }) {
            _ if b[data.region].cold => Ends::Unknown,
            _ if is_last => Ends::Always(node),
            onwards => onwards.unwrap_or_default(),
        };
    }

    for index in 0..reached.len() {
        let node = reached[index];
        let [first, second] = *graph.nodes[node].targets else { continue };
        for (way, other) in [((node, 0), second), ((node, 1), first)] {
            // The way may pass a node that sets the values which differ between the returns.
            let next = graph.target(way);
            let way = if graph.nodes[next].targets.len() == 1 && !is_tail[next] {
                (next, 0)
            } else {
                way
            };
            let tail = graph.target(way);
            if is_tail[tail] && ways_in[tail] > 1 && ends[other] != Ends::Always(tail) {
                ways_in[tail] -= 1;
                let copy = graph.copy(b, tail);
                graph.redirect(way, copy);
                reached.push(copy);
            }
        }
    }
}

impl Graph {
    fn copy(&mut self, b: &mut Builder, original: Node) -> Node {
        let copy = self.add(b);
        let (from, to) = (self.region(original), self.region(copy));
        let insts = b[from].insts.clone();
        self.within(b, copy, |b| Copier::default().copy(b, &mut Own, &insts));
        b[to].cold = b[from].cold;
        self.nodes[copy] = NodeData { region: to, ..self.nodes[original].clone() };
        copy
    }
}
