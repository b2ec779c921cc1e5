//! The checker as a device. Its addresses are made up, so nothing here can touch the host's memory.

use super::{Backend, Code, Compiled, Heap, Progress};
use crate::stream::Feedback;
use crate::{Error, ErrorKind, Result, lock};
use std::sync::{Arc, Mutex};
use warpsmith_check::{Context, Host, Launch};
use warpsmith_driver::Shape;
use warpsmith_driver::cpu::{available_memory, available_threads};
use warpsmith_ir::Class;
use warpsmith_lower::report::BUFFER_BYTES;

/// Sets how many steps one block may take.
const STEPS_VARIABLE: &str = "WARPSMITH_CHECK_STEPS";

/// Streams take turns on the one interpreter, a whole copy or launch at a time.
#[derive(Clone, Default)]
pub(crate) struct CheckerHeap(Arc<Mutex<Checker>>);

#[derive(Default)]
struct Checker {
    context: Context,
    /// The report buffer, once a kernel has needed one. Each launch leaves it clear.
    report: Option<u64>,
}

/// Nothing is ever queued, so a stream has next to no state of its own.
struct CheckerStream {
    checker: CheckerHeap,
    host: ThisMachine,
}

struct ThisMachine {
    threads: usize,
    progress: Mutex<Option<Progress>>,
}

impl Host for ThisMachine {
    fn threads(&self) -> usize {
        self.threads
    }

    fn has_room(&self, bytes: usize) -> bool {
        // Only an allocation shows a limit on the address space.
        available_memory().is_none_or(|available| available >= bytes as u64)
            && Vec::<u8>::new().try_reserve(bytes).is_ok()
    }

    fn progress(&self, done: u64, all: u64) {
        if let Some(callback) = &mut *lock(&self.progress) {
            callback(done, all);
        }
    }
}

fn out_of_memory(bytes: usize) -> Error {
    Error::from_driver(warpsmith_driver::Error::OutOfMemory { bytes })
}

fn outside_allocation() -> Error {
    Error::new(ErrorKind::Internal, "a view is outside its allocation")
}

impl Checker {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        self.context.memory.allocate(bytes as u64).ok_or_else(|| out_of_memory(bytes))
    }

    fn report(&mut self) -> Result<u64> {
        let address = self.report.map_or_else(|| self.allocate(BUFFER_BYTES), Ok)?;
        Ok(*self.report.insert(address))
    }

    fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        self.context.memory.bytes_mut(address, len).ok_or_else(outside_allocation)
    }
}

impl Heap for CheckerHeap {
    fn allocate(&mut self, bytes: usize) -> Result<u64> {
        lock(&self.0).allocate(bytes)
    }

    fn allocate_unwritten(&mut self, bytes: usize) -> Result<u64> {
        lock(&self.0)
            .context
            .memory
            .allocate_unwritten(bytes as u64)
            .ok_or_else(|| out_of_memory(bytes))
    }

    unsafe fn free(&mut self, address: u64) {
        lock(&self.0).context.memory.free(address);
    }

    fn new_backend(&self) -> Result<Box<dyn Backend>> {
        let host = ThisMachine { threads: available_threads(), progress: Mutex::default() };
        Ok(Box::new(CheckerStream { checker: self.clone(), host }))
    }
}

impl Backend for CheckerStream {
    fn on_progress(&mut self, callback: Progress) {
        *lock(&self.host.progress) = Some(callback);
    }

    unsafe fn write(&mut self, to: u64, host: &[u8]) -> Result<()> {
        lock(&self.checker.0).bytes(to, host.len()).map(|bytes| bytes.copy_from_slice(host))
    }

    unsafe fn read(&mut self, from: u64, host: &mut [u8]) -> Result<()> {
        let checker = lock(&self.checker.0);
        host.copy_from_slice(
            checker.context.memory.read(from, host.len()).ok_or_else(outside_allocation)?,
        );
        Ok(())
    }

    unsafe fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<()> {
        lock(&self.checker.0).context.memory.copy(to, from, bytes).ok_or_else(outside_allocation)
    }

    unsafe fn zero(&mut self, to: u64, bytes: usize) -> Result<()> {
        lock(&self.checker.0).bytes(to, bytes).map(|bytes| bytes.fill(0))
    }

    unsafe fn launch(
        &mut self,
        compiled: &Arc<Compiled>,
        shape: &Shape,
        arguments: &mut [u8],
        views: &[(usize, u64)],
        feedback: &mut Feedback,
    ) -> Result<()> {
        let Code::Interpreted { program, sites, linked } = &compiled.code else {
            unreachable!("the cache keeps each compiler's code apart")
        };
        let mut checker = lock(&self.checker.0);
        if let Some(sites) = sites {
            sites.fill(arguments, checker.report()?, 0);
        }
        let mut launch = Launch {
            shared_bytes: shape.dynamic_shared_bytes,
            cluster: shape.cluster,
            is_cooperative: shape.is_cooperative,
            views,
            host: &self.host,
            linked,
            count_accesses: !feedback.tallies.is_empty(),
            ..Launch::new(shape.grid, shape.block, arguments)
        };
        if let Some(steps) = std::env::var_os(STEPS_VARIABLE) {
            let misread = format!("{STEPS_VARIABLE} must be a whole number");
            let steps = steps.to_str().and_then(|steps| steps.parse().ok());
            launch.max_block_steps = steps.ok_or(Error::new(ErrorKind::Argument, misread))?;
        }
        let mut outcome = program.launch(&mut checker.context, &launch);
        if let Some(sites) = sites {
            let address = checker.report()?;
            feedback.drain(checker.bytes(address, BUFFER_BYTES)?, sites, compiled);
        }
        drop(checker);
        for found in &mut outcome.diagnostics {
            // What every device can report reads the same on all.
            if [Class::Bounds, Class::Arithmetic, Class::Assert, Class::Align]
                .contains(&found.class)
            {
                found.message += &format!(", in kernel `{}`", program.kernel().name);
            }
            feedback.report(found, &compiled.sources);
        }
        feedback.print(&outcome.printed);
        feedback.tallies.values_mut().flatten().for_each(|tally| tally.add(&outcome.counts.lines));
        Ok(())
    }
}
