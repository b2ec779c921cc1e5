//! Copies and launches in order.

mod event;
mod feedback;
mod observe;

pub use event::Event;
pub(crate) use feedback::Feedback;
pub use feedback::to_stdout;

use crate::backend::{Backend, Compiled};
use crate::warnings::to_stderr;
use crate::{Allocation, Context, ErrorKind, Result, lock};
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};
use warpsmith_driver::Shape;

/// A handle to one queue of a [`Context`]. Clones share it, from any thread.
///
/// A GPU queues its work, and the CPU and the checker do theirs before the call returns. A kernel's
/// fault comes from its launch or from the next wait on its own stream.
///
/// The `unsafe` copies and fills need each range of addresses to lie in memory that the context's
/// hardware can reach, apart from any other range of the call. It must stay allocated until the work
/// has ended, and events must order the work with any conflicting work on other streams.
#[derive(Clone)]
pub struct Stream(Arc<Inner>);

struct Inner {
    context: Context,
    queue: SharedQueue,
}

/// A stream's state, which its events and its context's memory reach too.
pub(crate) type SharedQueue = Arc<Mutex<Queue>>;

pub(crate) struct Queue {
    pub backend: Box<dyn Backend>,
    feedback: Feedback,
}

impl Queue {
    fn wait(&mut self) -> Result<()> {
        self.backend.wait(&mut self.feedback)?;
        self.feedback.take_error()
    }
}

#[allow(clippy::missing_safety_doc, reason = "the copies and fills share the one above")]
impl Stream {
    pub(crate) fn new(context: &Context, backend: Box<dyn Backend>) -> Self {
        let feedback = Feedback::new(context.warnings().clone());
        let queue = Arc::new(Mutex::new(Queue { backend, feedback }));
        context.memory().add_queue(queue.clone());
        Self(Arc::new(Inner { context: context.clone(), queue }))
    }

    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// New memory, which is zero for the work that comes after this point of the stream.
    pub fn zeros(&self, bytes: usize) -> Result<Allocation> {
        self.cleared(self.context().memory().allocate(bytes)?)
    }

    /// Like [`zeros`](Self::zeros), but the checker reports a kernel that relies on a byte which nothing has written.
    pub fn unwritten(&self, bytes: usize) -> Result<Allocation> {
        self.cleared(self.context().memory().allocate_unwritten(bytes)?)
    }

    /// Like [`zeros`](Self::zeros), with no padding, for native code that checks no bounds. On the
    /// CPU, an access past it raises a signal, and a write just before it is a fault at the next
    /// wait, during which no other stream may run. It is aligned only as its length is.
    pub fn fenced_zeros(&self, bytes: usize) -> Result<Allocation> {
        self.cleared(self.context().memory().allocate_fenced(bytes)?)
    }

    fn cleared(&self, fresh: Allocation) -> Result<Allocation> {
        // SAFETY: the bytes were just allocated, and nobody else has their address.
        let cleared = unsafe { self.lock().backend.clear_fresh(fresh.address(), fresh.bytes()) };
        cleared.map(|()| fresh)
    }

    /// New memory that holds a copy of `host`.
    pub fn upload(&self, host: &[u8]) -> Result<Allocation> {
        let allocation = self.zeros(host.len())?;
        // SAFETY: the allocation is this long, and nobody else has its address.
        unsafe { self.write(allocation.address(), host) }?;
        Ok(allocation)
    }

    /// Copies from the host, after earlier work.
    pub unsafe fn write(&self, to: u64, host: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.lock().backend.write(to, host) }
    }

    /// Waits, and copies to the host unless there was a fault.
    pub unsafe fn read(&self, from: u64, host: &mut [u8]) -> Result<()> {
        let mut queue = self.lock();
        queue.wait()?;
        // SAFETY: the caller's promise.
        unsafe { queue.backend.read(from, host) }
    }

    pub unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.lock().backend.copy(to, from, bytes) }
    }

    pub unsafe fn zero(&self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.lock().backend.zero(to, bytes) }
    }

    /// # Safety
    ///
    /// See [`Backend::launch`].
    pub(crate) unsafe fn launch(
        &self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        views: &[(usize, u64)],
    ) -> Result<()> {
        let Queue { backend, feedback } = &mut *self.lock();
        // SAFETY: the caller's promise.
        unsafe { backend.launch(compiled, shape, arguments, views, feedback) }?;
        feedback.take_error()
    }

    /// Has a long check say about once a second how many blocks it has done, and how many there are. The callback
    /// must not use the context.
    pub fn on_progress(&self, callback: impl FnMut(u64, u64) + Send + 'static) {
        self.lock().backend.on_progress(Box::new(callback));
    }

    /// Waits for all that is queued, shows what kernels printed, and returns the first fault.
    pub fn wait(&self) -> Result<()> {
        self.lock().wait()
    }

    /// Waits for all that is queued, and leaves its faults and prints for [`wait`](Self::wait).
    #[cfg(feature = "module")]
    pub(crate) fn finish(&self) -> Result<()> {
        self.lock().backend.finish()
    }

    /// Runs `work` on the host's threads that this stream has, each with its number and their count.
    /// It must not use the context.
    pub fn share(&self, work: &(dyn Fn(usize, usize) + Sync)) {
        self.lock().backend.share(work);
    }

    /// The `CUstream`, on CUDA.
    pub fn cuda_stream(&self) -> Option<*mut c_void> {
        self.lock().backend.cuda_stream()
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0.queue)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let waited = lock(&self.queue).wait();
        self.context.memory().remove_queue(&self.queue);
        // Nobody is left to return it to, but a fault or a lost print must not pass in silence.
        if let Err(error) = waited
            && (error.kind().is_fault()
                || matches!(
                    error.kind(),
                    ErrorKind::Io | ErrorKind::Limit | ErrorKind::Unsupported
                ))
        {
            to_stderr(error);
        }
    }
}

/// Streams are equal if one is a clone of the other.
impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}
