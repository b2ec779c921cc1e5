//! Watching queued work: its time, its prints and its accesses.

use super::{Device, DeviceKind};
use crate::stream::{Collections, Feedback};
use crate::{Error, LineAccesses, Result};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

impl Device {
    /// How long the device takes for what `work` queues on it. This waits, as [`wait`](Self::wait)
    /// does. The first launch of a kernel compiles it, so run it once before timing it.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// # let device = Device::best()?;
    /// let mut buffer = device.zeros::<u8>(1 << 20)?;
    /// println!("{:?}", device.time(|| buffer.fill_zeros())?);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let start = self.lock().backend.mark()?;
        work()?;
        let end = self.lock().backend.mark()?;
        self.wait()?;
        end.since(&start)
    }

    /// What the kernels that `work` launches print, which goes to standard output only if
    /// `work` or a kernel fails. That includes what other threads launch meanwhile on clones.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// #[kernel]
    /// fn greet() {
    ///     println!("thread {}", global_index());
    /// }
    ///
    /// let device = Device::best()?;
    /// let printed = device.capture_prints(|| greet(&device, Grid::new([1; 3], [1; 3])))?;
    /// assert_eq!(printed, "thread 0\n");
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn capture_prints(&self, work: impl FnOnce() -> Result<()>) -> Result<String> {
        let (printed, worked) = self.gather(|feedback| &mut feedback.captures, work)?;
        worked.inspect_err(|_| self.lock().feedback.print_for_nobody(&printed)).map(|()| printed)
    }

    /// Counts the uncoalesced accesses and bank conflicts of the kernels that `work` launches, by
    /// source line. Only the checker can.
    ///
    /// ```
    /// # use warpsmith::prelude::*;
    /// #[kernel]
    /// fn scatter(out: &mut [u32]) {
    ///     out[32 * global_index()] = 1;
    /// }
    ///
    /// let device = Device::open("check")?;
    /// let mut out = device.zeros(1024)?;
    /// let lines = device.count_accesses(|| scatter(&device, Grid::new([1; 3], [32, 1, 1]), &mut out))?;
    /// assert_eq!((lines[0].global_requests, lines[0].uncoalesced), (1, 1));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn count_accesses(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<LineAccesses>> {
        if self.kind() != DeviceKind::Check {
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
        let mut stream = self.lock();
        let collections = open(&mut stream.feedback);
        let gathered = collections.get_mut(&thread).and_then(Vec::pop).unwrap_or_default();
        collections.retain(|_, open| !open.is_empty());
        drop(stream);
        Ok((gathered, worked.unwrap_or_else(|panic| resume_unwind(panic))))
    }
}
