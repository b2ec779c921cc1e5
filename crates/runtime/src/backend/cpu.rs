//! The CPU as a device. A launch has ended when it returns, since the caller does part of the work.

use super::{Backend, Code, Compiled, Heap};
use crate::cache::cached;
use crate::stream::Feedback;
use crate::{Error, Result, Sources, with_deep_stack};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::ptr::{self, with_exposed_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use warpsmith_back_x86::{Level, Options};
use warpsmith_driver::Shape;
use warpsmith_driver::cpu::{self, DeviceHeap, Memory, Runner};
use warpsmith_ir::Kernel;
use warpsmith_ir::limits::{HEAP_BYTES, resident_blocks};
use warpsmith_lower::report::BUFFER_BYTES;

/// A kernel is compiled a second time only once it has run for a few times as long as that takes.
const LEAST_PATIENCE: Duration = Duration::from_millis(3);
const PATIENCE_PER_INSTRUCTION: Duration = Duration::from_micros(10);

pub(crate) struct CpuHeap {
    /// How many threads each stream spreads a launch over.
    threads: usize,
    allocations: FxHashMap<u64, Memory>,
    device_heap: Arc<DeviceHeap>,
    #[cfg(unix)]
    fenced: FencedAllocations,
}

/// Streams share these with their heap, to look at the patterns.
#[cfg(unix)]
type FencedAllocations = Arc<std::sync::Mutex<FxHashMap<u64, warpsmith_driver::cpu::Fenced>>>;

struct Cpu {
    runner: Runner,
    report: Memory,
    #[cfg(unix)]
    fenced: FencedAllocations,
}

/// Vector code, with scalar code as its rival if the kernel wastes lanes.
pub(super) fn compile(
    kernel: Kernel,
    level: Level,
    options: Options,
    sources: &Sources,
) -> Result<cpu::Code> {
    let (code, may_lose) = machine_code(kernel.clone(), level, options, sources)?;
    if !may_lose {
        return Ok(code);
    }
    let instructions: usize = kernel.functions().map(|function| function.insts.len()).sum();
    let patience = LEAST_PATIENCE + PATIENCE_PER_INSTRUCTION * instructions as u32;
    let options = Options { scalar: true, ..options };
    Ok(code.with_rival(patience, move || {
        let compiled =
            with_deep_stack(|| machine_code(kernel, level, options, &Sources::default()));
        compiled.ok().map(|(code, _)| code)
    }))
}

/// Also says whether scalar code may be quicker.
fn machine_code(
    kernel: Kernel,
    level: Level,
    options: Options,
    sources: &Sources,
) -> Result<(cpu::Code, bool)> {
    let threads = kernel.block.map_or(1, |block| block.iter().product());
    let most_resident = resident_blocks(threads, kernel.fixed_shared_bytes());
    let compiled = cached(kernel, &(level, options), |kernel| {
        let program = warpsmith_back_x86::compile(kernel, level, &options)?;
        Ok((program.code, program.scratch_bytes, program.may_lose_to_scalar, program.takes_turns))
    });
    let (text, scratch_bytes, may_lose, takes_turns) =
        compiled.map_err(|it| Error::with_sources(&it, sources))?;
    let code = cpu::Code::new(&text, scratch_bytes).map_err(Error::from_driver)?;
    Ok((if takes_turns { code.taking_turns(most_resident) } else { code }, may_lose))
}

impl CpuHeap {
    pub fn new(threads: usize) -> Self {
        Self {
            threads,
            allocations: FxHashMap::default(),
            device_heap: Arc::new(DeviceHeap::new(HEAP_BYTES)),
            #[cfg(unix)]
            fenced: Arc::default(),
        }
    }
}

impl Heap for CpuHeap {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let memory = Memory::zeroed(bytes).map_err(Error::from_driver)?;
        let address = memory.address();
        self.allocations.insert(address, memory);
        Ok(address)
    }

    #[cfg(unix)]
    fn allocate_fenced(&mut self, bytes: usize) -> Result<u64> {
        let memory = warpsmith_driver::cpu::Fenced::zeroed(bytes).map_err(Error::from_driver)?;
        let address = memory.address();
        crate::lock(&self.fenced).insert(address, memory);
        Ok(address)
    }

    unsafe fn free(&mut self, address: u64) {
        #[cfg(unix)]
        crate::lock(&self.fenced).remove(&address);
        self.allocations.remove(&address);
    }

    fn device_heap(&self) -> Option<Range<u64>> {
        self.device_heap.addresses()
    }

    fn new_backend(&self) -> Result<Box<dyn Backend>> {
        Ok(Box::new(Cpu {
            runner: Runner::new(self.threads).with_heap(self.device_heap.clone()),
            report: Memory::zeroed(BUFFER_BYTES).map_err(Error::from_driver)?,
            #[cfg(unix)]
            fenced: self.fenced.clone(),
        }))
    }
}

fn pointer(address: u64) -> *mut u8 {
    with_exposed_provenance_mut(address as usize)
}

impl Backend for Cpu {
    #[cfg(unix)]
    fn wait(&mut self, _feedback: &mut Feedback) -> Result<()> {
        let mut is_intact = true;
        for memory in crate::lock(&self.fenced).values_mut() {
            // SAFETY: this stream is idle, and `Stream::fenced_zeros` asks that the others are too.
            is_intact &= unsafe { memory.renew_pattern() };
        }
        if is_intact {
            return Ok(());
        }
        let error =
            Error::new(crate::ErrorKind::Bounds, "the kernel wrote before a buffer's start");
        Err(error.help("`warpsmith check` finds the line"))
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise; and no slice of a buffer is ever handed out.
        unsafe { ptr::copy_nonoverlapping(host.as_ptr(), pointer(to), host.len()) };
        Ok(())
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        // SAFETY: as for `write`.
        unsafe { ptr::copy_nonoverlapping(pointer(from), host.as_mut_ptr(), host.len()) };
        Ok(())
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(pointer(from), pointer(to), bytes) };
        Ok(())
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { pointer(to).write_bytes(0, bytes) };
        Ok(())
    }

    fn share(&mut self, work: &(dyn Fn(usize, usize) + Sync)) {
        self.runner.share(work);
    }

    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        _views: &[(usize, u64)],
        feedback: &mut Feedback,
    ) -> Result<()> {
        let Code::X86(code, sites) = &compiled.code else {
            unreachable!("the cache keeps each compiler's code apart")
        };
        sites.fill(arguments, self.report.address(), 0);
        // SAFETY: the buffer starts with an aligned word, which running kernels use atomically.
        let fault = unsafe { AtomicU64::from_ptr(self.report.as_ptr().cast()) };
        let has_faulted = || fault.load(Ordering::Relaxed) != 0;
        // SAFETY: the caller's promise; and this device opens only where the code can run.
        unsafe { self.runner.run(code, shape, arguments, &has_faulted) }
            .map_err(Error::from_driver)?;

        // SAFETY: the buffer is ours and this long, and no kernel is running.
        let report = unsafe { std::slice::from_raw_parts_mut(self.report.as_ptr(), BUFFER_BYTES) };
        feedback.drain(report, sites, compiled);
        Ok(())
    }
}
