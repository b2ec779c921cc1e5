//! Which blocks of a function lie on every way to which others.

use crate::model::{BlockId, Body};
use warpsmith_ir::{Entity, SideTable};

/// Edges that go back in rank are left out. That matters only in a loop with several ways in, where a
/// block may be taken to dominate more than it does.
pub struct Dominators {
    /// Those of the blocks that can be reached.
    nodes: SideTable<BlockId, Option<Node>>,
    reached: Vec<BlockId>,
}

#[derive(Clone, Copy)]
struct Node {
    parent: BlockId,
    depth: usize,
    /// An ancestor, spaced as in a skew-binary list, so that any climb takes logarithmic time.
    jump: BlockId,
}

impl Dominators {
    pub fn of(body: &Body, rank: &SideTable<BlockId, usize>) -> Self {
        let entry = BlockId::new(0);
        let mut tree = Self { nodes: SideTable::default(), reached: Vec::new() };
        tree.nodes[entry] = Some(Node { parent: entry, depth: 0, jump: entry });
        let mut order: Vec<_> = body.blocks.keys().collect();
        order.sort_by_key(|&block| rank[block]);
        for from in order {
            if tree.nodes[from].is_none() {
                continue;
            }
            tree.reached.push(from);
            for &to in body.successors(from).iter().filter(|&&to| rank[to] > rank[from]) {
                let parent = tree.nodes[to].map_or(from, |node| tree.meet(node.parent, from));
                tree.nodes[to] = Some(tree.child_of(parent));
            }
        }
        tree
    }

    /// The blocks that can be reached, by rank.
    pub fn reached(&self) -> &[BlockId] {
        &self.reached
    }

    /// Both must be reached. A block dominates itself.
    pub fn dominates(&self, earlier: BlockId, later: BlockId) -> bool {
        self.ancestor(later, self.node(earlier).depth) == earlier
    }

    fn node(&self, block: BlockId) -> Node {
        self.nodes[block].expect("the block is reached")
    }

    fn child_of(&self, parent: BlockId) -> Node {
        let near = self.node(parent);
        let middle = self.node(near.jump);
        let far = self.node(middle.jump);
        let is_even = near.depth - middle.depth == middle.depth - far.depth;
        Node { parent, depth: near.depth + 1, jump: if is_even { middle.jump } else { parent } }
    }

    fn ancestor(&self, mut block: BlockId, depth: usize) -> BlockId {
        while self.node(block).depth > depth {
            let Node { parent, jump, .. } = self.node(block);
            block = if self.node(jump).depth < depth { parent } else { jump };
        }
        block
    }

    /// The last block that dominates both.
    fn meet(&self, one: BlockId, other: BlockId) -> BlockId {
        let depth = self.node(one).depth.min(self.node(other).depth);
        let mut pair = [one, other].map(|block| self.ancestor(block, depth));
        while pair[0] != pair[1] {
            let [left, right] = pair.map(|block| self.node(block));
            pair = match left.jump == right.jump {
                true => [left.parent, right.parent],
                false => [left.jump, right.jump],
            };
        }
        pair[0]
    }
}
