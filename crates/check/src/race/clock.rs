//! Vector clocks over a million threads: persistent maps that share all that they have in common.
//!
//! A clock is a Patricia tree. Copying one is free, and joining two costs only where they differ,
//! so a chain of blocks that each learn all that the last one knew takes linear time.

use std::cmp::Reverse;
use std::rc::Rc;

/// For each key, a time before which all that the key stands for is known to have happened.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Rc<Node>>);

enum Node {
    Leaf {
        key: u64,
        time: u32,
    },
    /// All keys agree with `prefix` above `bit`, and that bit picks the side.
    Fork {
        prefix: u64,
        bit: u64,
        sides: [Rc<Node>; 2],
    },
}

impl Clock {
    /// The clock with the latest of these times for each key.
    pub fn of(mut entries: Vec<(u64, u32)>) -> Self {
        entries.sort_unstable_by_key(|&(key, time)| (key, Reverse(time)));
        entries.dedup_by_key(|entry| entry.0);
        Self((!entries.is_empty()).then(|| tree(&entries)))
    }

    /// Zero for a key of which nothing is known.
    pub fn time(&self, wanted: u64) -> u32 {
        let mut next = self.0.as_deref();
        while let Some(node) = next {
            match node {
                Node::Leaf { key, time } => return if *key == wanted { *time } else { 0 },
                Node::Fork { bit, sides, .. } => next = Some(&sides[side(wanted, *bit)]),
            }
        }
        0
    }

    pub fn join(&mut self, other: &Self) {
        self.0 = match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => Some(join(ours, theirs)),
            (ours, theirs) => ours.as_ref().or(theirs.as_ref()).cloned(),
        };
    }
}

/// The keys are distinct and in order, and there is at least one.
fn tree(entries: &[(u64, u32)]) -> Rc<Node> {
    let (key, time) = entries[0];
    let Some(place) = (key ^ entries[entries.len() - 1].0).checked_ilog2() else {
        return Rc::new(Node::Leaf { key, time });
    };
    let bit = 1 << place;
    let (low, high) = entries.split_at(entries.partition_point(|entry| entry.0 & bit == 0));
    Rc::new(Node::Fork { prefix: key, bit, sides: [tree(low), tree(high)] })
}

fn side(key: u64, bit: u64) -> usize {
    usize::from(key & bit != 0)
}

/// One of a node's keys, right above the bit at which they part; that bit is 0 for a leaf.
fn outline(node: &Node) -> (u64, u64) {
    match *node {
        Node::Leaf { key, .. } => (key, 0),
        Node::Fork { prefix, bit, .. } => (prefix, bit),
    }
}

/// Gives one of its operands wherever that is the answer, which keeps subtrees shared.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let ((prefix, bit), (other_prefix, other_bit)) = (outline(a), outline(b));
    if bit < other_bit {
        return join(b, a);
    }
    let parting = (prefix ^ other_prefix).checked_ilog2().map_or(0, |place| 1 << place);
    if parting > bit {
        let mut sides = [a.clone(), b.clone()];
        sides.swap(0, side(prefix, parting));
        return Rc::new(Node::Fork { prefix, bit: parting, sides });
    }
    let sides = match (&**a, &**b) {
        (Node::Leaf { time, .. }, Node::Leaf { time: other, .. }) if time < other => {
            return b.clone();
        }
        (Node::Leaf { .. }, _) => return a.clone(),
        (Node::Fork { sides, .. }, Node::Fork { sides: others, .. }) if bit == other_bit => {
            [join(&sides[0], &others[0]), join(&sides[1], &others[1])]
        }
        (Node::Fork { sides, .. }, _) => {
            let (mut sides, index) = (sides.clone(), side(other_prefix, bit));
            sides[index] = join(&sides[index], b);
            sides
        }
    };
    let has_them = |node: &&Rc<Node>| match &***node {
        Node::Fork { sides: own, .. } => own.iter().zip(&sides).all(|(x, y)| Rc::ptr_eq(x, y)),
        Node::Leaf { .. } => false,
    };
    let unchanged = [a, b].into_iter().find(has_them).cloned();
    unchanged.unwrap_or_else(|| Rc::new(Node::Fork { prefix, bit, sides }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_arrays() {
        let mut random = fastrand::Rng::with_seed(1);
        let keys: Vec<u64> =
            (0..64).map(|index| random.u64(..1 << 40) >> (index % 40) << 6 | index).collect();
        let mut clocks = vec![(Clock::default(), [0; 64]); 8];
        for _ in 0..4000 {
            let (other, other_times) = clocks[random.usize(..8)].clone();
            let (clock, times) = &mut clocks[random.usize(..8)];
            match random.u8(..10) {
                0 => (*clock, *times) = (Clock::default(), [0; 64]),
                1..4 => {
                    clock.join(&other);
                    *times = std::array::from_fn(|index| times[index].max(other_times[index]));
                }
                _ => {
                    let (index, time) = (random.usize(..64), random.u32(..1000));
                    clock.join(&Clock::of(vec![
                        (keys[index], time / 2),
                        (keys[index], time),
                        (keys[0], 0),
                    ]));
                    times[index] = times[index].max(time);
                }
            }
            assert!(keys.iter().zip(times).all(|(&key, time)| clock.time(key) == *time));
        }
    }
}
