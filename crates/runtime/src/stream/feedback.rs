//! What a stream's kernels have to say: faults, warnings, prints and counts.

use crate::accesses::Tally;
use crate::backend::Compiled;
use crate::warnings::Warnings;
use crate::{Error, ErrorKind, Result, Sources};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use warpsmith_driver::console;
use warpsmith_ir::Diagnostic;
use warpsmith_lower::report::{Header, Sites};

/// Those that each thread has open, innermost last. No list is empty.
pub(crate) type Collections<T> = FxHashMap<ThreadId, Vec<T>>;

/// Takes each kind of news from running kernels to where it belongs.
pub(crate) struct Feedback {
    /// Prints gather in the last of each thread's, or else go to standard output.
    pub captures: Collections<String>,
    pub tallies: Collections<Tally>,
    error: Option<Error>,
    /// The threads that have queued kernels since the last wait.
    launchers: FxHashSet<ThreadId>,
    /// Faults that another thread's wait took, which may have spoilt these threads' results too.
    owed: FxHashMap<ThreadId, Error>,
    warnings: Arc<Warnings>,
}

impl Feedback {
    pub fn new(warnings: Arc<Warnings>) -> Self {
        Self {
            captures: Collections::default(),
            tallies: Collections::default(),
            error: None,
            launchers: FxHashSet::default(),
            owed: FxHashMap::default(),
            warnings,
        }
    }

    pub fn print(&mut self, text: &str) {
        if self.captures.is_empty()
            && let Err(lost) = to_stdout(text)
        {
            self.fail(lost);
        }
        self.captures.values_mut().flat_map(|open| open.last_mut()).for_each(|it| *it += text);
    }

    /// Prints for work that has failed already, so that a loss must not fail the next.
    pub fn print_for_nobody(&mut self, text: &str) {
        let earlier = self.error.take();
        self.print(text);
        self.error = earlier;
    }

    /// Keeps an error for the caller, unless it is suppressed, or passes a warning on.
    pub fn report(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        if !self.warnings.tolerate(diagnostic, sources) {
            self.fail(Error::with_sources(diagnostic, sources));
        }
    }

    fn fail(&mut self, error: Error) {
        self.error = Some(match self.error.take() {
            Some(earlier) => earlier.followed_by(error),
            None => error,
        });
    }

    /// Passes on what is in a report buffer. A kernel's tag is its index in `kernels`.
    pub fn decode(&mut self, header: &Header, records: &[u8], kernels: &[(&Sites, &Compiled)]) {
        let sites: Vec<_> = kernels.iter().map(|&(sites, _)| sites).collect();
        let (text, loss) = header.prints(records, &sites);
        // The first error gives its kind to all, and a fault matters most.
        if let Some(fault) = header.fault(&sites) {
            let culprit = kernels.get(header.fault_tag() as usize);
            // Compiled code records only its first fault, so to suppress that could hide any other.
            let nowhere = Sources::default();
            self.fail(Error::with_sources(&fault, culprit.map_or(&nowhere, |(_, it)| &it.sources)));
        }
        self.print(&text);
        loss.iter().for_each(|loss| self.report(loss, &Sources::default()));
    }

    /// Passes on what one kernel left in a report buffer in the host's memory, and clears it.
    pub fn drain(&mut self, report: &mut [u8], sites: &Sites, compiled: &Compiled) {
        let (start, records) = report.split_first_chunk_mut().expect("a buffer holds a header");
        let header = Header(*start);
        if !header.is_clear() {
            start.fill(0);
            self.decode(&header, &records[..header.print_bytes()], &[(sites, compiled)]);
        }
    }

    /// Notes that this thread has a kernel in flight.
    pub fn queued(&mut self) {
        self.launchers.insert(thread::current().id());
    }

    /// Notes that every queued kernel has ended and has been heard.
    pub fn settled(&mut self) {
        for launcher in self.launchers.drain() {
            if let Some(error) = &self.error {
                self.owed.entry(launcher).or_insert_with(|| error.clone());
            }
        }
    }

    pub fn take_error(&mut self) -> Result<()> {
        let owed = (!self.owed.is_empty()).then(|| self.owed.remove(&thread::current().id()));
        self.error.take().or(owed.flatten()).map_or(Ok(()), Err)
    }
}

/// Shows what a kernel printed. A reader that has gone away has not lost it, but declined it.
pub fn to_stdout(text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    match console::to_stdout(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Io, format!("cannot write what a kernel printed: {cause}")))
        }
        _ => Ok(()),
    }
}
