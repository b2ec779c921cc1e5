//! A queue of copies and launches on one GPU.

use super::api::{self, Handle, call};
use super::{Function, Gpu, Memory};
use crate::{Error, GpuStream, Result, Shape};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

pub struct Stream {
    gpu: &'static Gpu,
    memory: Memory,
    handle: Handle,
    is_ours: bool,
    /// Kept between launches, so that a launch allocates nothing.
    params: Vec<usize>,
}

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let mut handle = Handle::NULL;
        let flags = api::STREAM_NON_BLOCKING;
        // SAFETY: the driver writes one handle.
        gpu.enter(|api| unsafe { call!(api, cuStreamCreate(&mut handle, flags)) })?;
        Ok(Self { gpu, memory: Memory(gpu), handle, is_ours: true, params: Vec::new() })
    }

    /// # Safety
    ///
    /// `stream` is a `CUstream` that outlives the result.
    pub unsafe fn borrowed(gpu: &'static Gpu, stream: *mut c_void) -> Result<Self> {
        let (handle, mut context) = (Handle(stream), Handle::NULL);
        // SAFETY: the caller's promise, and the driver writes one handle.
        gpu.enter(|api| unsafe { call!(api, cuStreamGetCtx(handle, &mut context)) })?;
        let problem = if stream.addr() == api::STREAM_PER_THREAD {
            "is another stream on each thread".into()
        } else if context != gpu.context {
            format!("is not of the primary context of GPU {}", gpu.ordinal)
        } else {
            return Ok(Self {
                gpu,
                memory: Memory(gpu),
                handle,
                is_ours: false,
                params: Vec::new(),
            });
        };
        Err(Error::Unavailable(format!("cannot use this CUDA stream: it {problem}")))
    }

    pub fn as_raw(&self) -> *mut c_void {
        self.handle.0
    }

    /// Holds back what is queued from now on, until the event has happened. It returns at once.
    pub fn wait_for(&mut self, event: &Event) -> Result<()> {
        let flags = api::EVENT_WAIT_DEFAULT;
        // SAFETY: the stream and the event are live, and the event may be destroyed at any time after.
        self.gpu
            .enter(|api| unsafe { call!(api, cuStreamWaitEvent(self.handle, event.handle, flags)) })
    }

    /// An empty range may start just past its allocation, which the driver need not accept.
    fn transfer(&self, bytes: usize, calls: impl FnOnce(&api::Api) -> Result<()>) -> Result<()> {
        if bytes == 0 { Ok(()) } else { self.gpu.enter(calls) }
    }
}

impl GpuStream for Stream {
    type Memory = Memory;
    type Function = Function;
    type Event = Event;

    fn memory(&self) -> &Memory {
        &self.memory
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        let (from, bytes) = (host.as_ptr().cast(), host.len());
        // SAFETY: the caller's promise. `host` may be pinned, so it is ours until the wait ends.
        self.transfer(bytes, |api| unsafe {
            call!(api, cuMemcpyHtoDAsync_v2(to, from, bytes, self.handle))?;
            call!(api, cuStreamSynchronize(self.handle))
        })
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        let (to, bytes) = (host.as_mut_ptr().cast(), host.len());
        // SAFETY: the caller's promise, and `host` is borrowed until the wait ends.
        self.transfer(bytes, |api| unsafe {
            call!(api, cuMemcpyDtoHAsync_v2(to, from, bytes, self.handle))?;
            call!(api, cuStreamSynchronize(self.handle))
        })
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, |api| unsafe {
            call!(api, cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle))
        })
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.transfer(bytes, |api| unsafe {
            call!(api, cuMemsetD8Async(to, 0, bytes, self.handle))
        })
    }

    unsafe fn launch(
        &mut self,
        function: &Function,
        shape: &Shape,
        arguments: &[u8],
    ) -> Result<()> {
        let Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared_bytes: shared, .. } =
            *shape;
        if shared > function.max_dynamic_shared_bytes {
            return Err(Error::OverLimit(format!(
                "too much shared memory: the launch adds {shared} bytes, and there is room for {}",
                function.max_dynamic_shared_bytes
            )));
        }
        let base = arguments.as_ptr().expose_provenance();
        self.params.clear();
        self.params.extend(function.offsets.iter().map(|&offset| base + offset as usize));
        let params = self.params.as_mut_ptr().cast::<*mut c_void>();
        let (function, stream, extra) = (function.handle, self.handle, null_mut());
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        self.gpu.enter(|api| unsafe {
            if shape.is_cooperative {
                return call!(
                    api,
                    cuLaunchCooperativeKernel(
                        function, gx, gy, gz, bx, by, bz, shared, stream, params
                    )
                );
            }
            call!(
                api,
                cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, extra)
            )
        })
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: the stream is live.
        self.gpu.enter(|api| unsafe { call!(api, cuStreamSynchronize(self.handle)) })
    }

    fn record(&mut self) -> Result<Event> {
        let mut handle = Handle::NULL;
        let flags = api::EVENT_DEFAULT;
        // SAFETY: the driver writes one handle.
        self.gpu.enter(|api| unsafe { call!(api, cuEventCreate(&mut handle, flags)) })?;
        let event = Event { gpu: self.gpu, handle };
        // SAFETY: the event and the stream are of one context.
        self.gpu.enter(|api| unsafe { call!(api, cuEventRecord(handle, self.handle)) })?;
        Ok(event)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: the stream is ours. The driver keeps what queued work still needs.
            let _ = self.gpu.enter(|api| unsafe { call!(api, cuStreamDestroy_v2(self.handle)) });
        }
    }
}

pub struct Event {
    gpu: &'static Gpu,
    handle: Handle,
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.gpu.enter(|api| unsafe { call!(api, cuEventSynchronize(self.handle)) })
    }

    /// Waits for this event, and gives the GPU's time since one that has happened before it.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live and recorded, and the driver writes one float.
        self.gpu.enter(|api| unsafe {
            call!(api, cuEventSynchronize(self.handle))?;
            call!(api, cuEventElapsedTime(&mut milliseconds, start.handle, self.handle))
        })?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver allows this before it has completed.
        let _ = self.gpu.enter(|api| unsafe { call!(api, cuEventDestroy_v2(self.handle)) });
    }
}
