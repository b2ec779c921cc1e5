//! What threads learn of each other through releases and acquires.
//!
//! Knowledge is a node of a graph that only grows, so passing it on takes constant time. The work is left
//! to the rare question of whether some access is known. A short search answers most. Otherwise the
//! node gets a vector clock, which serves its later questions and those of its descendants.

use super::clock::Clock;
use crate::register::{Mask, lanes};
use crate::thread::ThreadId;

/// A search visits at least this many nodes before a clock is made.
const LEAST_PATIENCE: usize = 256;

/// All the facts of a node and of its ancestors.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Known(u32);

/// What some lanes of a warp did at one time of their block.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub warp: ThreadId,
    pub lanes: Mask,
    pub time: u32,
}

/// Some lanes have done all that they did before a time, and so have their warp and their block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fact {
    pub warp: ThreadId,
    pub lanes: Mask,
    pub time: u32,
    pub warp_time: u32,
    pub block_time: u32,
}

#[derive(Default)]
#[repr(Rust, packed(4))]
struct Node {
    /// The second is the likelier to answer a question.
    parents: [Known; 2],
    fact: Fact,
    /// Of two nodes in one chain, the later knows all that the earlier does. Zero is no chain.
    chain: u32,
    /// The number of the last walk that came here.
    walk: u32,
    /// One more than the index of its clock, or `NO_CLOCK`, or `READ` once another's has covered it.
    clock: u32,
}

const NO_CLOCK: u32 = 0;
const READ: u32 = u32::MAX;

pub(crate) struct Graph {
    nodes: Vec<Node>,
    clocks: Vec<Clock>,
    /// The last node of each chain.
    tips: Vec<Known>,
    /// The operands of the last join that made a node, and that node. Lanes often repeat one.
    last_join: [Known; 3],

    walks: u32,
    stack: Vec<Known>,
    /// The node last asked, the fact that answered, and how many nodes its searches have visited.
    last: (Known, Fact, usize),
    patience: usize,
}

impl Known {
    pub const NOTHING: Self = Self(0);
}

impl Fact {
    /// The lanes of the moment's warp for which it is over.
    #[inline]
    pub fn covers(&self, moment: Moment) -> Mask {
        if self.warp.block() != moment.warp.block() {
            0
        } else if moment.time < self.block_time
            || self.warp == moment.warp && moment.time < self.warp_time
        {
            Mask::MAX
        } else if self.warp == moment.warp && moment.time < self.time {
            self.lanes
        } else {
            0
        }
    }

    fn entries(self) -> impl Iterator<Item = (u64, u32)> {
        let is_whole = self.lanes == Mask::MAX;
        let warp_time = if is_whole { self.time } else { self.warp_time };
        let singles = lanes(if is_whole { 0 } else { self.lanes });
        let singles = singles.map(move |lane| (thread_key(self.warp.with_lane(lane)), self.time));
        let groups = [(block_key(self.warp), self.block_time), (warp_key(self.warp), warp_time)];
        groups.into_iter().chain(singles).filter(|&(_, time)| time != 0)
    }

    /// What a clock has that bears on a moment.
    fn of_clock(clock: &Clock, Moment { warp, lanes: wanted, time }: Moment) -> Self {
        let mut fact = Self { warp, block_time: clock.time(block_key(warp)), ..Self::default() };
        if time >= fact.block_time {
            fact.warp_time = clock.time(warp_key(warp));
        }
        if time >= fact.block_time.max(fact.warp_time)
            && let Some(lane) =
                lanes(wanted).find(|&lane| time < clock.time(thread_key(warp.with_lane(lane))))
        {
            (fact.lanes, fact.time) = (1 << lane, time + 1);
        }
        fact
    }
}

fn thread_key(thread: ThreadId) -> u64 {
    thread.0 << 2
}

fn warp_key(warp: ThreadId) -> u64 {
    thread_key(warp) | 1
}

fn block_key(warp: ThreadId) -> u64 {
    thread_key(ThreadId::new(warp.block(), 0)) | 2
}

impl Default for Graph {
    fn default() -> Self {
        Self {
            nodes: vec![Node::default()],
            clocks: Vec::new(),
            tips: vec![Known::NOTHING],
            last_join: Default::default(),
            walks: 0,
            stack: Vec::new(),
            last: Default::default(),
            patience: LEAST_PATIENCE,
        }
    }
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.truncate(1);
        self.clocks.clear();
        self.tips.truncate(1);
        self.last_join = Default::default();
        (self.last, self.patience) = (Default::default(), LEAST_PATIENCE);
    }

    pub fn bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
    }

    fn add(&mut self, parents: [Known; 2], fact: Fact) -> Known {
        self.nodes.push(Node { parents, fact, chain: 0, walk: 0, clock: NO_CLOCK });
        Known(self.nodes.len() as u32 - 1)
    }

    #[inline]
    pub fn with_fact(&mut self, before: Known, fact: Fact) -> Known {
        self.add([Known::NOTHING, before], fact)
    }

    /// `before`, and what a fence released, but with the fence's own fact for only one lane.
    #[inline]
    pub fn with_fence_of_lane(&mut self, before: Known, fence: Known, lane: usize) -> Known {
        let Node { parents: [_, known], fact, .. } = self.nodes[fence.0 as usize];
        self.add([known, before], Fact { lanes: 1 << lane, ..fact })
    }

    /// Notes that `new` knows all that `old` does, which spares a later join of the two its node.
    #[inline]
    pub fn link(&mut self, old: Known, new: Known) {
        if old == Known::NOTHING || new.0 <= old.0 || self.nodes[new.0 as usize].chain != 0 {
            return;
        }
        let mut chain = self.nodes[old.0 as usize].chain;
        if self.tips[chain as usize] != old {
            if chain == 0 {
                self.nodes[old.0 as usize].chain = self.tips.len() as u32;
            }
            chain = self.tips.len() as u32;
            self.tips.push(new);
        }
        (self.tips[chain as usize], self.nodes[new.0 as usize].chain) = (new, chain);
    }

    #[inline]
    pub fn join(&mut self, old: Known, new: Known) -> Known {
        let (earlier, later) = if old.0 < new.0 { (old, new) } else { (new, old) };
        if earlier == Known::NOTHING || earlier == later {
            return later;
        }
        let Node { parents, chain, .. } = self.nodes[later.0 as usize];
        if parents.contains(&earlier) || chain != 0 && chain == self.nodes[earlier.0 as usize].chain
        {
            return later;
        }
        if self.last_join[..2] != [old, new] {
            self.last_join = [old, new, self.add([old, new], Fact::default())];
        }
        self.last_join[2]
    }

    /// Some lanes of the moment's warp for which it is known to be over. One is of its own lanes, if any is known.
    #[inline]
    pub fn covers(&mut self, known: Known, moment: Moment) -> Mask {
        if known == Known::NOTHING {
            return 0;
        }
        if self.last.0 != known {
            self.last = (known, Fact::default(), 0);
        }
        if self.last.1.covers(moment) & moment.lanes == 0 {
            let Some(fact) = self.search(known, moment) else { return 0 };
            self.last.1 = fact;
        }
        self.last.1.covers(moment)
    }

    fn start_walk(&mut self, root: Known) {
        if self.walks == u32::MAX {
            self.nodes.iter_mut().for_each(|node| node.walk = 0);
            self.walks = 0;
        }
        self.walks += 1;
        self.nodes[0].walk = self.walks;
        self.stack.clear();
        self.stack.push(root);
    }

    /// The next node of the walk that it has not met before.
    fn next(&mut self) -> Option<Known> {
        loop {
            let known = self.stack.pop()?;
            if std::mem::replace(&mut self.nodes[known.0 as usize].walk, self.walks) != self.walks {
                return Some(known);
            }
        }
    }

    fn clock_of(&self, known: Known) -> Option<&Clock> {
        self.clocks.get(self.nodes[known.0 as usize].clock.wrapping_sub(1) as usize)
    }

    fn search(&mut self, root: Known, moment: Moment) -> Option<Fact> {
        self.start_walk(root);
        while let Some(known) = self.next() {
            let fact = match self.clock_of(known) {
                Some(clock) => Fact::of_clock(clock, moment),
                None if self.last.2 > self.patience => {
                    self.make_clock(root, true);
                    return self.search(root, moment);
                }
                None => {
                    let node = &self.nodes[known.0 as usize];
                    self.stack.extend(node.parents);
                    self.last.2 += 1;
                    node.fact
                }
            };
            if fact.covers(moment) & moment.lanes != 0 {
                return Some(fact);
            }
        }
        None
    }

    /// With `shares`, an ancestor that an earlier clock has covered gets one too, since more will likely want it.
    fn make_clock(&mut self, root: Known, shares: bool) {
        let (mut entries, mut frontier, mut visited) = (Vec::new(), Vec::new(), 0);
        self.start_walk(root);
        while let Some(known) = self.next() {
            let node = &mut self.nodes[known.0 as usize];
            if node.clock == NO_CLOCK || node.clock == READ && (!shares || known == root) {
                node.clock = READ;
                entries.extend({ node.fact }.entries());
                self.stack.extend(node.parents);
                visited += 1;
            } else {
                frontier.push(known);
            }
        }
        let mut clock = Clock::of(entries);
        // A search may take about as long as the clock that it saves.
        self.patience = LEAST_PATIENCE.max(visited / 4);
        frontier.sort_unstable_by_key(|known| known.0);
        for known in frontier {
            if self.clock_of(known).is_none() {
                self.make_clock(known, false);
            }
            clock.join(self.clock_of(known).expect("it has just been made"));
        }
        self.clocks.push(clock);
        self.nodes[root.0 as usize].clock = self.clocks.len() as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_graph_agrees_with_plain_vector_clocks() {
        const THREADS: usize = 96;
        let thread =
            |index: usize| ThreadId::new(index as u64 / 8, index / 4 % 2).with_lane(index % 4);
        let mut random = fastrand::Rng::with_seed(3);
        let mut graph = Graph::default();
        let mut holders = vec![(Known::NOTHING, [0; THREADS]); 40];
        for time in 1..20_000 {
            let (other, other_times) = holders[random.usize(..40)];
            let (known, times) = &mut holders[random.usize(..40)];
            let index = random.usize(..THREADS);
            let (warp, lanes) = (thread(index).with_lane(0), 1 << thread(index).lane());
            if random.bool() {
                let joined = graph.join(*known, other);
                graph.link(other, joined);
                *known = joined;
                *times = std::array::from_fn(|at| times[at].max(other_times[at]));
            } else {
                *known = graph.with_fact(*known, Fact { warp, lanes, time, ..Fact::default() });
                times[index] = time;
            }
            if random.u8(..20) == 0 {
                let asked = times[index].saturating_sub(random.u32(..2));
                let covered = graph.covers(*known, Moment { warp, lanes, time: asked });
                assert_eq!(covered & lanes != 0, asked < times[index]);
            }
        }
    }
}
