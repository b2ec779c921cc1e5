//! Watching queued work: its prints and its accesses.

use super::Stream;
use super::feedback::{Collections, Feedback};
use crate::{DeviceKind, Error, LineAccesses, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

impl Stream {
    /// What the kernels that `work` launches print, which goes to standard output only if `work` or
    /// a kernel fails. That includes what other threads launch on the stream meanwhile.
    pub fn capture_prints(&self, work: impl FnOnce() -> Result<()>) -> Result<String> {
        let (printed, worked) = self.gather(|feedback| &mut feedback.captures, work)?;
        if worked.is_err() {
            self.lock().feedback.print_for_nobody(&printed);
        }
        worked.map(|()| printed)
    }

    /// Like [`capture_prints`](Self::capture_prints), but nothing goes to standard output even after
    /// a failure. Gives the work's outcome too.
    pub fn divert_prints(&self, work: impl FnOnce() -> Result<()>) -> Result<(String, Result<()>)> {
        self.gather(|feedback| &mut feedback.captures, work)
    }

    pub fn is_capturing_prints(&self) -> bool {
        !self.lock().feedback.captures.is_empty()
    }

    /// Prints as a kernel on this stream does, for code that runs on the host.
    pub fn print(&self, text: &str) -> Result<()> {
        let feedback = &mut self.lock().feedback;
        feedback.print(text);
        feedback.take_error()
    }

    /// Counts the accesses of the kernels that `work` launches, by source line. Only the checker can.
    pub fn count_accesses(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<LineAccesses>> {
        if self.context().hardware().kind != DeviceKind::Check {
            return Err(Error::argument("only the `check` device counts accesses"));
        }
        let (tally, worked) = self.gather(|feedback| &mut feedback.tallies, work)?;
        worked.map(|()| tally.into_lines())
    }

    /// Opens a collection in the feedback while `work` runs, and gives it with the work's outcome.
    fn gather<T: Default>(
        &self,
        open: fn(&mut Feedback) -> &mut Collections<T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<(T, Result<()>)> {
        self.wait()?;
        let thread = std::thread::current().id();
        open(&mut self.lock().feedback).entry(thread).or_default().push(T::default());
        let worked = catch_unwind(AssertUnwindSafe(|| work().and_then(|()| self.wait())));
        let mut queue = self.lock();
        let collections = open(&mut queue.feedback);
        let gathered = collections.get_mut(&thread).and_then(Vec::pop).unwrap_or_default();
        collections.retain(|_, open| !open.is_empty());
        drop(queue);
        Ok((gathered, worked.unwrap_or_else(|panic| resume_unwind(panic))))
    }
}
