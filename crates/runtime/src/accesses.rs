//! How well a kernel's memory accesses suit a GPU, line by line.

use std::collections::BTreeMap;
use warpsmith_check::LineCount;

/// The memory traffic of one source line. A request is one access by one warp.
///
/// See `Device::count_accesses`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineAccesses {
    /// The source file, or nothing if the accesses have no known place.
    pub file: String,
    /// The line in that file, from 1.
    pub line: u32,
    /// Requests to global memory.
    pub global_requests: u64,
    /// The global requests that touched more 32-byte sectors than their bytes need.
    pub uncoalesced: u64,
    /// Requests to shared memory.
    pub shared_requests: u64,
    /// The extra passes that shared requests took because lanes wanted different words of one bank.
    pub bank_conflicts: u64,
}

/// Sums over launches.
#[derive(Default)]
pub(crate) struct Tally(BTreeMap<(String, u32), LineAccesses>);

impl Tally {
    pub fn add(&mut self, lines: &[LineCount]) {
        for count in lines {
            let place = count.location.as_ref().map(|place| (place.file.to_string(), place.line));
            let sum = self.0.entry(place.unwrap_or_default()).or_default();
            sum.global_requests += count.global_requests;
            sum.uncoalesced += count.uncoalesced;
            sum.shared_requests += count.shared_requests;
            sum.bank_conflicts += count.bank_conflicts;
        }
    }

    pub fn into_lines(self) -> Vec<LineAccesses> {
        self.0.into_iter().map(|((file, line), sum)| LineAccesses { file, line, ..sum }).collect()
    }
}
