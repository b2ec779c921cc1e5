//! The reports of a launch, with repeats folded.

use crate::machine::Machine;
use crate::program::{Pc, Program};
use crate::thread::ThreadId;
use crate::warp::Warp;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use warpsmith_ir::{Class, Diagnostic, Span};

/// The kind of finding that unwritten bits cause.
pub(crate) const UNWRITTEN: &str = "unwritten";

/// Two findings are the same if they are of one kind and at the same places in the source.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    kind: &'static str,
    places: [Place; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Source(Span),
    Step(Pc),
}

impl Key {
    fn new(program: &Program, kind: &'static str, steps: [Pc; 2]) -> Self {
        let mut places = steps.map(|pc| match program.step(pc).span {
            Span { line: 0, .. } => Place::Step(pc),
            span => Place::Source(span),
        });
        places.sort();
        Self { kind, places }
    }
}

struct Finding {
    key: Key,
    diagnostic: Diagnostic,
    times: u64,
    /// The turn of the cluster in which it first happened.
    turn: u64,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// The turn of the cluster that is running.
    pub turn: u64,
    found: Vec<Finding>,
    known: FxHashMap<Key, usize>,
    racing_reads: FxHashSet<Pc>,
}

impl Findings {
    /// Notes that a read races. If it finds nothing written, that is no second fault.
    pub fn blame_race_for(&mut self, read: Pc) {
        self.racing_reads.insert(read);
    }

    pub fn has(&self, program: &Program, kind: &'static str, steps: [Pc; 2]) -> bool {
        self.known.contains_key(&Key::new(program, kind, steps))
    }

    fn add(&mut self, finding: Finding) {
        match self.known.get(&finding.key) {
            Some(&index) => self.found[index].times += finding.times,
            None => {
                self.known.insert(finding.key, self.found.len());
                self.found.push(finding);
            }
        }
    }

    /// Takes in those of a run through other clusters.
    pub fn merge(&mut self, other: Self) {
        let mut all = std::mem::take(&mut self.found);
        all.extend(other.found);
        all.sort_by_key(|finding| finding.turn);
        self.known.clear();
        all.into_iter().for_each(|finding| self.add(finding));
        self.racing_reads.extend(other.racing_reads);
    }

    /// Takes in what is new in a run through the same clusters. That may have been stuck for want of the usual order.
    pub fn add_from_other_order(&mut self, other: Self) {
        for mut finding in other.found {
            if finding.diagnostic.class != Class::Hang && !self.known.contains_key(&finding.key) {
                finding.diagnostic.message += ", when later blocks and warps run first";
                self.add(finding);
            }
        }
        self.racing_reads.extend(other.racing_reads);
    }

    /// Errors first, and otherwise in the order in which they were found.
    pub fn finish(mut self, program: &Program) -> Vec<Diagnostic> {
        for &read in &self.racing_reads {
            if let Some(&index) = self.known.get(&Key::new(program, UNWRITTEN, [read; 2])) {
                self.found[index].times = 0;
            }
        }
        self.found.retain(|finding| finding.times != 0);
        self.found.sort_by_key(|finding| Reverse(finding.diagnostic.severity));
        let folded = self.found.into_iter().map(|Finding { mut diagnostic, times, .. }| {
            if times > 1 {
                diagnostic.message += &format!(" (and {} more like it)", times - 1);
            }
            diagnostic
        });
        folded.collect()
    }
}

impl Machine<'_> {
    /// Records a finding about two steps, or one named twice. Only the first of its kind is described.
    #[cold]
    pub fn report(
        &mut self,
        kind: &'static str,
        steps: [Pc; 2],
        describe: impl FnOnce(&Self) -> Diagnostic,
    ) {
        let key = Key::new(self.program, kind, steps);
        if let Some(&index) = self.findings.known.get(&key) {
            self.findings.found[index].times += 1;
            return;
        }
        let call = self.caller.and_then(|caller| self.program.locate_caller(steps[1], caller));
        let diagnostic = describe(self).note(call, "in this call");
        self.findings.add(Finding { key, diagnostic, times: 1, turn: self.findings.turn });
    }

    /// Such as "block (1, 2)".
    pub fn block_name(&self, number: u64) -> String {
        format!(
            "block {}",
            coordinates_name(self.setting.block_index(number), self.setting.launch.grid)
        )
    }

    /// Such as "thread 3 of block (1, 2)".
    pub fn thread_name(&self, thread: ThreadId) -> String {
        let number = thread.warp() * self.program.kernel.warp_width as usize + thread.lane();
        let block = self.setting.launch.block;
        let place = coordinates_name(coordinates(number as u64, block), block);
        format!("thread {place} of {}", self.block_name(thread.block()))
    }

    pub fn lane_name(&self, warp: &Warp, lane: usize) -> String {
        self.thread_name(warp.id.with_lane(lane))
    }
}

/// The x, y and z of the thread or block with this number, counted with x fastest.
pub(crate) fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u64; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y]
}

fn coordinates_name([x, y, z]: [u64; 3], shape: [u32; 3]) -> String {
    match shape {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}
