//! Writes out the constructs. The long arm of a branch runs on in the same region, so only
//! nesting that the program really has makes recursion here.

use super::layout::Layout;
use super::{Graph, Node, TooDeep};
use warpsmith_ir::limits::MAX_DEPTH;
use warpsmith_ir::{Alu, Builder, Entity, Label, Local, Op, SideTable, Type};

/// Past this depth, flat code matters more than the usual shape.
const SHALLOW: usize = 24;
/// Room for the constructs that nodes hold themselves.
const HEADROOM: usize = 8;

/// How a jump reaches a node that does not stand at it.
#[derive(Clone, Copy)]
enum Route {
    Break(Label),
    Continue(Label),
    /// Names the node in a local, and leaves the present link of that local's chain.
    Chain(Local),
}

struct Emitter<'a> {
    b: &'a mut Builder,
    graph: &'a Graph,
    layout: &'a Layout,
    routes: SideTable<Node, Option<Route>>,
    links: SideTable<Local, Option<Label>>,
}

/// The node that the present region goes on with, if it has not ended.
type Next = Result<Option<Node>, TooDeep>;

pub(super) fn emit(
    b: &mut Builder,
    graph: &Graph,
    layout: &Layout,
    start: Node,
) -> Result<(), TooDeep> {
    let routes = SideTable::beside(&graph.nodes);
    Emitter { b, graph, layout, routes, links: SideTable::default() }.sequence(Some(start), None)
}

impl Emitter<'_> {
    /// Fills the present region from `next` on. `join` is the node that comes after the region.
    fn sequence(&mut self, mut next: Option<Node>, join: Option<Node>) -> Result<(), TooDeep> {
        while let Some(node) = next {
            let data = &self.graph.nodes[node];
            self.b.span = data.span;
            if self.b.depth() + HEADROOM > MAX_DEPTH {
                return Err(TooDeep(data.span));
            }
            next = if data.heads_loop { self.whole_loop(node) } else { self.node(node, join) }?;
        }
        Ok(())
    }

    fn whole_loop(&mut self, header: Node) -> Next {
        let followers = &self.layout[header].after_loop;
        let chain = self.open_followers(followers);
        let (label, _) = self.b.begin_loop(&[], &[]);
        self.lead_to(followers, chain, label);
        self.routes[header] = Some(Route::Continue(label));
        let next = self.node(header, Some(header))?;
        self.sequence(next, Some(header))?;
        self.b.end();
        if followers.is_empty() {
            self.b.emit(Op::Unreachable, &[], &[]);
        }
        self.close_followers(followers, chain)
    }

    fn node(&mut self, node: Node, join: Option<Node>) -> Next {
        let data = &self.graph.nodes[node];
        for inst in std::mem::take(&mut self.b[data.region].insts) {
            self.b.append(inst);
        }
        let Some(condition) = data.condition else {
            return Ok(data.targets.first().and_then(|&to| self.go_to(to)));
        };
        let targets = [data.targets[0], data.targets[1]];
        let followers = &self.layout[node].after_branch;
        let chain = self.open_followers(followers);
        let label = self.b.begin_if(condition, &[]);
        if let Some(&first) = followers.first() {
            self.lead_to(followers, chain, label);
            self.arms(targets.map(Some), Some(first))?;
            return self.close_followers(followers, chain);
        }
        if let Some(join) = join
            && self.b.depth() < SHALLOW
            && targets.iter().all(|&to| to == join || self.is_inline(to) && !self.layout[to].closed)
        {
            let outer = self.routes[join].replace(Route::Break(label));
            self.arms(targets.map(Some), Some(join))?;
            self.routes[join] = outer;
            return Ok(self.go_to(join));
        }
        // The arm with no barrier goes first, since its threads may end and so be waited for no
        // more. Otherwise the smaller goes inside, which bounds the depth by a logarithm.
        let cost = |to| match &self.layout[to] {
            place if self.is_inline(to) => (place.converges, place.weight),
            _ => (false, if Some(to) == join { 2 } else { 0 }),
        };
        let nested = usize::from(cost(targets[1]) < cost(targets[0]));
        self.arms([0, 1].map(|arm| (arm == nested).then_some(targets[arm])), None)?;
        Ok(self.go_to(targets[1 - nested]))
    }

    /// Fills and closes the `If` that was just opened.
    fn arms(&mut self, targets: [Option<Node>; 2], join: Option<Node>) -> Result<(), TooDeep> {
        let span = self.b.span;
        for (arm, target) in targets.into_iter().enumerate() {
            if arm == 1 {
                self.b.begin_else();
            }
            let next = target.and_then(|to| self.go_to(to));
            self.sequence(next, join)?;
            self.b.span = span;
        }
        self.b.end();
        Ok(())
    }

    /// Whether a jump to `node` from here is the place where it stands.
    fn is_inline(&self, node: Node) -> bool {
        self.layout[node].inline && self.routes[node].is_none()
    }

    /// Jumps to `node`, or gives it back if it stands here.
    fn go_to(&mut self, node: Node) -> Option<Node> {
        if let Some(ending) = self.graph.nodes[node].ending {
            let op = self.b[ending].op;
            self.b.emit(op, &[], &[]);
            return None;
        }
        match self.routes[node] {
            None => return Some(node),
            Some(Route::Break(label)) => self.b.break_to(label, &[]),
            Some(Route::Continue(label)) => self.b.continue_to(label, &[]),
            Some(Route::Chain(local)) => {
                let number = self.b.i32(node.index() as u32);
                self.b.set(local, number);
                self.b.break_to(self.links[local].expect("a link is open"), &[]);
            }
        }
        None
    }

    /// Opens a block for each follower but the first. Where that would nest too deeply, only the
    /// last gets one, and the others become a chain of tests on the local that this gives.
    fn open_followers(&mut self, followers: &[Node]) -> Option<Local> {
        let (&last, others) = followers.split_last().filter(|_| followers.len() > 1)?;
        self.routes[last] = Some(Route::Break(self.b.begin_block(&[])));
        if others.len() > 2 && self.b.depth() + others.len() > 2 * SHALLOW {
            let local = self.b.local(Type::I32);
            others.iter().for_each(|&node| self.routes[node] = Some(Route::Chain(local)));
            return Some(local);
        }
        for &node in others[1..].iter().rev() {
            self.routes[node] = Some(Route::Break(self.b.begin_block(&[])));
        }
        None
    }

    /// Makes `label` the construct that the first follower comes after.
    fn lead_to(&mut self, followers: &[Node], chain: Option<Local>, label: Label) {
        match (chain, followers.first()) {
            (Some(local), _) => self.links[local] = Some(label),
            (None, Some(&first)) => self.routes[first] = Some(Route::Break(label)),
            (None, None) => {}
        }
    }

    fn close_followers(&mut self, followers: &[Node], chain: Option<Local>) -> Next {
        for pair in followers.windows(2) {
            if let Some(local) = chain {
                let wanted = self.b.get(local);
                let is_next = self.b.alu_with(Alu::Eq, wanted, pair[0].index() as u64);
                self.links[local] = Some(self.b.begin_if(is_next, &[]));
            }
            self.sequence(Some(pair[0]), Some(pair[1]))?;
            self.b.end();
        }
        if chain.is_some() {
            self.b.end();
        }
        Ok(followers.last().copied())
    }
}
