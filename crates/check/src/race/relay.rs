//! The order that a look-back gives, with no fence.
//!
//! A block reads its tile, meets at a barrier, and then publishes a result in one atomic store. Its reads have their
//! values by then, so a block that waits for that result may overwrite the tile. CUB's algorithms in place count on it.

use super::knowledge::{Fact, Graph, Known, Moment};
use crate::thread::ThreadId;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Relay {
    graph: Graph,
    /// The reads that were over when each place got its value.
    results: FxHashMap<u64, Known>,
    /// One for each place that a resident block can have.
    blocks: Vec<Listener>,
}

#[derive(Default)]
struct Listener {
    /// What the block had heard by its barrier at `since`, and what each warp has heard after that.
    all: Known,
    since: u32,
    warps: Vec<Known>,
}

/// A warp, with the time of its block's last barrier.
#[derive(Clone, Copy)]
pub(crate) struct Party {
    pub slot: usize,
    pub warp: ThreadId,
    pub barrier: u32,
}

impl Relay {
    pub fn start_block(&mut self, slot: usize, warps: usize) {
        if slot >= self.blocks.len() {
            self.blocks.resize_with(slot + 1, Listener::default);
        }
        self.blocks[slot] = Listener { warps: vec![Known::NOTHING; warps], ..Listener::default() };
    }

    pub fn bytes(&self) -> usize {
        self.graph.bytes() + self.results.capacity() * size_of::<(u64, Known)>()
    }

    fn heard(&mut self, party: Party) -> Known {
        let listener = &mut self.blocks[party.slot];
        if std::mem::replace(&mut listener.since, party.barrier) != party.barrier {
            let each = listener.warps.iter_mut().map(std::mem::take);
            listener.all = each.fold(listener.all, |all, own| self.graph.join(all, own));
        }
        let own = &mut listener.warps[party.warp.warp()];
        *own = self.graph.join(*own, listener.all);
        *own
    }

    pub fn publish(&mut self, party: Party, places: impl Iterator<Item = u64>) {
        let fact = Fact { warp: party.warp, block_time: party.barrier, ..Fact::default() };
        let heard = self.heard(party);
        let known = self.graph.with_fact(heard, fact);
        self.results.extend(places.map(|place| (place, known)));
    }

    pub fn poll(&mut self, party: Party, places: impl Iterator<Item = u64>) {
        let heard = self.heard(party);
        let results = places.filter_map(|place| self.results.get(&place));
        let all = results.fold(heard, |all, &result| self.graph.join(all, result));
        self.blocks[party.slot].warps[party.warp.warp()] = all;
    }

    pub fn follows_read(&mut self, party: Party, read: Moment) -> bool {
        let heard = self.heard(party);
        self.graph.covers(heard, read) != 0
    }
}
