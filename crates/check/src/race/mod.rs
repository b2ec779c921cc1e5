//! Finds races: two accesses to one byte, at least one a write, of which neither happens before the
//! other. `kind` says which atomic and volatile accesses need no order.
//!
//! Memory is divided into lines, and each `line` has a `record` of the accesses that still matter. A
//! `judge` holds a new access against those. It asks the `history` of barriers, the `knowledge` that has
//! passed through atomics, and the logs of work in the `background`.

mod background;
mod clock;
mod explain;
mod fences;
mod history;
mod judge;
mod kind;
mod knowledge;
mod line;
mod record;
mod relay;
mod sequences;
mod shadow;
mod visitors;

pub(crate) use background::WARPGROUP;
pub(crate) use kind::Kind;
pub(crate) use knowledge::{Fact, Known, Moment};
pub(crate) use record::LINE_BYTES;
pub(crate) use shadow::Footprint;

use crate::access::Places;
use crate::address::Object;
use crate::machine::Machine;
use crate::program::{Step, Traits};
use crate::register::{LANES, Mask, first, lanes};
use crate::thread::ThreadId;
use crate::warp::Warp;
use background::Background;
use fences::Looks;
use history::{Asker, History};
use judge::Judge;
use kind::Kinds;
use line::Standpoint;
use record::{Record, Standing, bytes_at};
use relay::{Party, Relay};
use shadow::{Cell, Shadow};
use visitors::Visitor;
use warpsmith_ir::{Queue, Space};

pub(crate) struct Races {
    pub history: History,
    pub background: Background,
    shadow: Shadow,
    /// Present if the kernel could be a look-back.
    relay: Option<Relay>,

    /// For each place that a resident block can have.
    looks: Vec<Looks>,
    visitors: Vec<Vec<Visitor>>,
    /// Whether another order of the threads might show a race that this one hides.
    pub order_matters: bool,
    /// Whether two clusters have used one place in a way that depends on which came first.
    pub clusters_have_met: bool,
}

/// What some lanes do to their places.
#[derive(Clone, Copy)]
pub(crate) struct Deed {
    pub kind: Kind,
    pub lanes: Mask,
    /// Those that wrote what was there already.
    pub same: Mask,
    /// Whether they learn the value that a strong access reads or leaves.
    pub observes: bool,
}

impl Deed {
    pub fn new(kind: Kind, lanes: Mask) -> Self {
        Self { kind, lanes, same: 0, observes: false }
    }
}

impl Races {
    pub fn new(traits: &Traits, cluster_blocks: u64) -> Self {
        Self {
            history: History::new(traits, cluster_blocks),
            background: Background::default(),
            shadow: Shadow::default(),
            relay: traits.may_look_back().then(Relay::default),
            looks: Vec::new(),
            visitors: Vec::new(),
            order_matters: false,
            clusters_have_met: false,
        }
    }

    pub fn start_block(&mut self, slot: usize, block: u64, warps: usize, shared_bytes: usize) {
        self.history.start_block(slot, block, warps);
        self.shadow.start_block(slot, shared_bytes);
        if let Some(relay) = &mut self.relay {
            relay.start_block(slot, warps);
        }
        if slot >= self.looks.len() {
            self.looks.resize_with(slot + 1, Looks::default);
            self.visitors.resize_with(slot + 1, Vec::new);
        }
        self.looks[slot].clear();
        self.visitors[slot].clear();
    }

    /// Forgets how the blocks so far were ordered, which can matter to none to come.
    pub fn forget_order(&mut self) {
        self.history.forget();
        self.background.forget();
    }

    /// Lets any thread use eight bytes of shared memory, whoever set them up.
    pub fn publish(&mut self, slot: usize, stored_at: usize) {
        let line = self.shadow.line(Cell { owner: Some(slot), address: stored_at as u64 });
        line.forget(Kinds::ALL, bytes_at(stored_at % LINE_BYTES, 8));
    }

    /// About how much of the host's memory it takes.
    pub fn bytes(&self) -> usize {
        self.shadow.bytes() + self.history.bytes() + self.relay.as_ref().map_or(0, Relay::bytes)
    }

    pub fn into_footprint(self) -> Footprint {
        self.shadow.into_footprint()
    }
}

impl Object {
    /// The cell of its first byte.
    fn cell(&self) -> Cell {
        match self.space {
            Space::Shared => Cell { owner: Some(self.owner), address: self.stored_at as u64 },
            _ => Cell { owner: None, address: self.start },
        }
    }
}

impl Machine<'_> {
    /// Checks an access against those before it, and remembers it.
    #[inline]
    pub fn track(&mut self, warp: &Warp, places: &Places, deed: Deed) {
        if places.is_tracked && deed.lanes != 0 {
            self.track_lanes(warp, places, deed);
        }
    }

    fn track_lanes(&mut self, warp: &Warp, places: &Places, deed: Deed) {
        let (program, traits) = (self.program, &self.program.traits);
        let queue = program.step(warp.site()).queue;
        let standing = match queue {
            None | Some(Queue::TensorMaps) => Standing::Alone,
            Some(Queue::Copies | Queue::BulkStores | Queue::Products) => Standing::Queued,
            Some(Queue::BulkLoads | Queue::RemoteStores | Queue::BlockCopies) => Standing::Loose,
        };
        let Races { history, background, shadow, relay, clusters_have_met, .. } = &mut self.races;
        let sites = [warp.site(), warp.caller().unwrap_or(warp.site())];
        let blank = Record::blank(deed.kind, standing, history.now(warp.slot), sites);
        let is_shared = places.object.space == Space::Shared;
        let (barrier, warp_barrier) = history.barriers(warp.slot, warp.id, is_shared);
        let from = Standpoint {
            warp: warp.id,
            cluster: history.cluster_of(warp.id.block()),
            barrier,
            warp_barrier,
            may_order_warps: traits.may_order_warps,
            may_order_clusters: traits.may_order_clusters,
        };
        let asker = Asker {
            slot: warp.slot,
            thread: warp.id,
            is_shared,
            is_strong: deed.kind.is_strong() && deed.kind != Kind::VolatileWrite,
            is_impersonal: queue == Some(Queue::BlockCopies),
        };
        let mut judge = Judge {
            program,
            history,
            background,
            relay: relay.as_mut().filter(|_| !is_shared),
            from,
            asker,
            proxy: queue.and_then(Queue::proxy),
            same: deed.same,
            conflicts: Vec::new(),
            relied_on_order: false,
            met_cluster: *clusters_have_met,
            growth: 0,
        };
        let start = places.object.cell();
        let addresses = places.offsets.map(|offset| start.address.wrapping_add(offset));
        for_each_record(blank, warp.id, deed.lanes, &addresses, places.bytes, |address, record| {
            judge.visit(shadow.line(Cell { address, ..start }), record, deed.observes);
        });
        let Judge { mut conflicts, relied_on_order, met_cluster, growth, .. } = judge;
        if !is_shared {
            shadow.extra_records += growth;
        }
        self.races.clusters_have_met = met_cluster;
        self.races.order_matters |= relied_on_order || met_cluster;
        if deed.observes {
            let cells = lanes(deed.lanes).map(|lane| Cell { address: addresses[lane], ..start });
            self.races.looks[warp.slot].note(warp.site(), cells);
        }
        if is_shared && places.object.owner != warp.slot {
            let (host, lane) = (places.object.owner, first(deed.lanes));
            self.require_started(warp, host, lane);
            if !deed.kind.is_strong() {
                self.note_visitor(host, blank, warp.id.with_lane(lane));
            }
        }
        conflicts.sort_by_key(|conflict| conflict.lane);
        for conflict in &conflicts {
            self.report_race(warp, places, &blank, conflict);
        }
    }

    /// Follows a strong load or store, in case it is part of a look-back.
    pub fn relay(&mut self, warp: &Warp, step: &Step, places: &Places) {
        let Some(relay) =
            self.races.relay.as_mut().filter(|_| places.object.space == Space::Global)
        else {
            return;
        };
        let barrier = self.races.history.barriers(warp.slot, warp.id, false).0;
        let party = Party { slot: warp.slot, warp: warp.id, barrier };
        let addresses = lanes(places.lanes).map(|lane| places.address(lane));
        if step.polls {
            relay.poll(party, addresses);
        } else if step.stores_result {
            relay.publish(party, addresses);
        }
    }

    /// Checks that all uses of a piece of the heap come before one lane frees it.
    pub fn track_free(&mut self, warp: &Warp, lane: usize, object: Object) {
        let mut places = Places::new(object, 0, 1);
        for offset in (0..object.size).step_by(LINE_BYTES) {
            if self
                .races
                .shadow
                .peek(Cell { owner: None, address: object.start + offset })
                .is_some()
            {
                places.offsets[lane] = offset;
                places.bytes = LINE_BYTES.min((object.size - offset) as usize);
                self.track_lanes(warp, &places, Deed::new(Kind::Write, 1 << lane));
            }
        }
        self.races.shadow.free(object.start, object.size);
    }
}

/// Cuts a warp's access of `size` bytes in each lane into as few records as it easily can.
#[inline(always)]
fn for_each_record(
    blank: Record,
    warp: ThreadId,
    mut left: Mask,
    addresses: &[u64; LANES],
    size: usize,
    mut visit: impl FnMut(u64, Record),
) {
    while left != 0 {
        let lane = first(left);
        let address = addresses[lane];
        let offset = address as usize % LINE_BYTES;
        let mut bytes = bytes_at(offset, size);
        let room = LINE_BYTES.saturating_sub(offset + size) as u64;
        let neighbours = (left >> lane).trailing_ones() as usize;
        let stride = addresses[(lane + 1) % LANES].wrapping_sub(address);
        let mut count = 1;
        // Lanes that write one place plainly race with each other, and so go one by one.
        if stride == 0 && blank.kind != Kind::Write || (size as u64..=room).contains(&stride) {
            let mut distance = stride;
            while count < neighbours
                && distance <= room
                && addresses[lane + count] == address + distance
            {
                count += 1;
                distance += stride;
            }
        }
        let taken = Mask::MAX >> (LANES - count) << lane;
        left &= !taken;
        if count > 1 && stride != 0 {
            let stride = stride as usize;
            if stride == size {
                bytes = bytes_at(offset, count * size);
            } else {
                bytes = (1..count).fold(bytes, |all, index| all | bytes << (index * stride));
            }
            visit(address, blank.by_run(warp.with_lane(lane), 1, offset, stride, bytes));
            continue;
        }
        visit(address, blank.by_lanes(warp, taken, bytes));
        if let Some(spill @ 1..) = (offset + size).checked_sub(LINE_BYTES) {
            visit(address + size as u64 - 1, blank.by_lanes(warp, taken, bytes_at(0, spill)));
        }
    }
}
