//! Watching queued work: its time, its prints, its accesses and its findings.

use crate::{Device, Finding, LineAccesses, Result, Suppressions};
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
        let start = self.0.record()?;
        work()?;
        let end = self.0.record()?;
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
        self.0.capture_prints(work)
    }

    /// What `work` prints and how it ends, with nothing on standard output either way. It serves the
    /// command, and is not stable.
    #[doc(hidden)]
    pub fn divert_prints(&self, work: impl FnOnce() -> Result<()>) -> Result<(String, Result<()>)> {
        self.0.divert_prints(work)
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
        self.0.count_accesses(work)
    }

    /// Has a long check say about once a second how many blocks it has done, and how many there are.
    /// Other devices say nothing. The callback runs inside a launch, so it must not use the device.
    ///
    /// ```
    /// let device = warpsmith::Device::open("check")?;
    /// device.on_progress(|done, all| eprintln!("{done} of {all} blocks"));
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn on_progress(&self, callback: impl FnMut(u64, u64) + Send + 'static) {
        self.0.on_progress(callback);
    }

    /// From now on, the checker's findings that fit these rules are not shown and fail no launch.
    /// Earlier rules stay, such as those of `WARPSMITH_SUPPRESSIONS`. See [`Suppressions`].
    pub fn suppress(&self, suppressions: &Suppressions) {
        self.context().suppress(suppressions);
    }

    /// The findings so far that have failed no launch: warnings, and suppressed errors. Each is there
    /// once for the lines that cause it. See [`Suppressions`].
    pub fn tolerated_findings(&self) -> Vec<Finding> {
        self.context().tolerated_findings()
    }
}
