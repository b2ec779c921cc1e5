//! Points in a stream, which order other streams and measure time.

use super::Stream;
use crate::backend::Mark;
use crate::{Context, Error, Result};
use std::time::Duration;

/// The moment when the work that a stream had queued has ended. It may outlive the stream.
pub struct Event {
    context: Context,
    #[cfg(feature = "vulkan")]
    queue: super::SharedQueue,
    mark: Mark,
}

impl Stream {
    /// The event of all that is queued so far.
    pub fn record(&self) -> Result<Event> {
        let mark = self.lock().backend.mark()?;
        Ok(Event {
            context: self.context().clone(),
            #[cfg(feature = "vulkan")]
            queue: self.0.queue.clone(),
            mark,
        })
    }

    /// Makes all that is queued from now on come after an event of the same context. On Vulkan the
    /// host waits for that.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        event.check_context(self.context())?;
        let is_queued = self.lock().backend.queue_wait(&event.mark)?;
        if is_queued { Ok(()) } else { event.wait() }
    }
}

impl Event {
    /// Returns once the event has happened. Faults and prints stay with its stream.
    pub fn wait(&self) -> Result<()> {
        match &self.mark {
            Mark::Host(_) => Ok(()),
            Mark::Cuda(event) => event.wait().map_err(Error::from_driver),
            // A timestamp cannot be waited for, so this waits for the stream's later work too.
            #[cfg(feature = "vulkan")]
            Mark::Vulkan(_) => crate::lock(&self.queue).backend.finish(),
        }
    }

    /// Waits, and gives the time on the device's clock since an earlier event of the same context.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.check_context(&self.context)?;
        start.wait()?;
        self.wait()?;
        self.mark.since(&start.mark)
    }

    fn check_context(&self, context: &Context) -> Result<()> {
        if self.context != *context {
            return Err(Error::argument("the event is of another context"));
        }
        Ok(())
    }
}
