//! Counts the accesses that a GPU would find slow: scattered in global memory, or crowded into one
//! bank of shared memory.

use crate::address::space_of;
use crate::program::{Pc, Program};
use std::collections::BTreeMap;
use warpsmith_ir::{Location, Space, Span};

const SECTOR_BYTES: u64 = 32;
const BANKS: u64 = 32;
const BANK_BYTES: u64 = 4;

/// How well one source line's accesses suit a GPU's memory. A request is one access by one warp.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LineCount {
    pub location: Option<Location>,
    pub global_requests: u64,
    /// The global requests that touched more 32-byte sectors than any one run of their bytes would.
    pub uncoalesced: u64,
    pub sectors: u64,
    /// The sectors that the same bytes would fill if they lay side by side.
    pub ideal_sectors: u64,
    pub shared_requests: u64,
    /// The extra passes that shared requests took because lanes wanted different words of one bank.
    pub bank_conflicts: u64,
}

/// The bytes that one lane accessed, by generic address.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub lane: usize,
    pub address: u64,
    pub bytes: u64,
    /// Tells its first byte from all others, those of other blocks and threads too.
    pub home: (u64, u64),
}

#[derive(Default)]
pub(crate) struct Traffic(BTreeMap<Span, LineCount>);

impl Traffic {
    /// Counts all that one step touched.
    pub fn count(&mut self, program: &Program, site: Pc, touches: &[Touch]) {
        let within = |space| touches.iter().filter(move |touch| space_of(touch.address) == space);
        let span = Span { column: 0, ..program.step(site).span };
        if within(Space::Global).next().is_some() {
            let sectors = units(within(Space::Global), SECTOR_BYTES).len() as u64;
            let ideal = (units(within(Space::Global), 1).len() as u64).div_ceil(SECTOR_BYTES);
            let line = self.0.entry(span).or_default();
            line.global_requests += 1;
            line.sectors += sectors;
            line.ideal_sectors += ideal;
            line.uncoalesced += u64::from(sectors > ideal + 1);
        }
        if let Some(touch) = within(Space::Shared).next() {
            // A pass serves all the banks once, so wider accesses go a part of the warp at a time.
            let lanes_a_pass = (BANKS * BANK_BYTES / touch.bytes.max(BANK_BYTES)) as usize;
            let line = self.0.entry(span).or_default();
            line.shared_requests += 1;
            for part in 0..BANKS as usize / lanes_a_pass {
                let served =
                    within(Space::Shared).filter(|touch| touch.lane / lanes_a_pass == part);
                let mut wanted = [0u64; BANKS as usize];
                for word in units(served, BANK_BYTES) {
                    wanted[(word % BANKS) as usize] += 1;
                }
                line.bank_conflicts += wanted.into_iter().fold(1, u64::max) - 1;
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (span, theirs) in other.0 {
            let line = self.0.entry(span).or_default();
            line.global_requests += theirs.global_requests;
            line.uncoalesced += theirs.uncoalesced;
            line.sectors += theirs.sectors;
            line.ideal_sectors += theirs.ideal_sectors;
            line.shared_requests += theirs.shared_requests;
            line.bank_conflicts += theirs.bank_conflicts;
        }
    }

    pub fn finish(self, program: &Program) -> Vec<LineCount> {
        let located = |(span, line)| LineCount { location: program.kernel.locate(span), ..line };
        self.0.into_iter().map(located).collect()
    }
}

/// The numbers of the aligned units of this size that are touched, each once.
fn units<'a>(touches: impl Iterator<Item = &'a Touch>, size: u64) -> Vec<u64> {
    let covered =
        |touch: &Touch| touch.address / size..(touch.address + touch.bytes).div_ceil(size);
    let mut units: Vec<u64> = touches.flat_map(covered).collect();
    units.sort_unstable();
    units.dedup();
    units
}
