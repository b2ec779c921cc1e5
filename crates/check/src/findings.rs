//! The reports of a launch, with repeats folded.

use crate::launch::Machine;
use crate::program::{Pc, Program};
use crate::warp::Warp;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use warpsmith_ir::{Diagnostic, Span};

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

#[derive(Default)]
pub(crate) struct Findings {
    /// Each with how often it happened.
    found: Vec<(Diagnostic, u64)>,
    known: FxHashMap<Key, usize>,
    racing_reads: FxHashSet<Pc>,
}

impl Findings {
    /// Notes that a read races. If it finds nothing written, that is no second fault.
    pub fn blame_race_for(&mut self, read: Pc) {
        self.racing_reads.insert(read);
    }

    /// Errors first, and otherwise in the order in which they were found.
    pub fn finish(mut self, program: &Program) -> Vec<Diagnostic> {
        for &read in &self.racing_reads {
            if let Some(&index) = self.known.get(&Key::new(program, UNWRITTEN, [read; 2])) {
                self.found[index].1 = 0;
            }
        }
        self.found.retain(|&(_, times)| times != 0);
        self.found.sort_by_key(|(diagnostic, _)| Reverse(diagnostic.severity));
        let folded = self.found.into_iter().map(|(mut diagnostic, times)| {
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
        match self.findings.known.get(&key) {
            Some(&index) => self.findings.found[index].1 += 1,
            None => {
                let diagnostic = describe(self);
                self.findings.known.insert(key, self.findings.found.len());
                self.findings.found.push((diagnostic, 1));
            }
        }
    }

    /// Such as "thread 3 of block (1, 2)".
    pub fn thread_name(&self, block: u64, thread: u32) -> String {
        let thread = coordinates_name(thread.into(), self.launch.block);
        format!("thread {thread} of block {}", coordinates_name(block, self.launch.grid))
    }

    pub fn lane_name(&self, warp: &Warp, lane: usize) -> String {
        self.thread_name(self.block.index, warp.thread(lane))
    }
}

/// The x, y and z of the thread or block with this number, counted with x fastest.
pub(crate) fn coordinates(number: u64, [x, y, _]: [u32; 3]) -> [u64; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [number % x, number / x % y, number / x / y]
}

fn coordinates_name(number: u64, shape: [u32; 3]) -> String {
    let [x, y, z] = coordinates(number, shape);
    match shape {
        [_, 1, 1] => x.to_string(),
        [_, _, 1] => format!("({x}, {y})"),
        _ => format!("({x}, {y}, {z})"),
    }
}
