//! One call of an export that runs on the host, and the services that its code asks for.

use super::callbacks::{self, Task};
use super::mirrors::Mirrors;
use super::routines::Routines;
use crate::module::RawArg;
use crate::{Allocation, Error, ErrorKind, Result, Stream, lock, to_stdout};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpsmith_ir::Diagnostic;
use warpsmith_lower::report::Site;

/// What `new` has allocated, by address.
#[derive(Default)]
pub(super) struct Heap {
    host: FxHashMap<u64, Vec<u8>>,
    device: FxHashMap<u64, Allocation>,
}

/// The launches of one function since its last `sync`, and the blocks of their arguments.
#[derive(Default)]
struct Group {
    blocks: Vec<Vec<u8>>,
    launches: Vec<Launch>,
}

struct Launch {
    task: Task,
    block: u64,
    counts: [u32; 3],
    /// How many tasks the group's earlier launches have.
    first: u64,
}

impl Launch {
    fn end(&self) -> u64 {
        self.first + self.counts.iter().map(|&count| u64::from(count)).product::<u64>()
    }

    /// `threadIndex` to `taskCount2`, for a task that has this number in its group.
    fn task_values(&self, [thread, threads]: [u32; 2], number: u64) -> [u32; 10] {
        let (index, [x, y, z]) = ((number - self.first) as u32, self.counts);
        [thread, threads, index, x * y * z, index % x, index / x % y, index / x / y, x, y, z]
    }
}

thread_local! {
    /// While this thread runs a task: its number, and how many threads there are.
    static WORKER: Cell<Option<[u32; 2]>> = const { Cell::new(None) };
    /// Tasks print whole lines, so that theirs do not mix.
    static LINE: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(super) struct Call<'a> {
    routines: &'a Routines,
    stream: &'a Stream,
    /// The host's copies of a remote device's memory.
    mirrors: Mutex<Mirrors>,
    groups: Mutex<FxHashMap<u64, Group>>,
    handles: AtomicU64,
    /// What is printed while the device captures that.
    captured: Option<Mutex<String>>,
    error: Mutex<Option<Error>>,
}

/// Zeros, and the address in them at which `size` aligned bytes start.
fn aligned(size: usize, align: usize) -> Option<(Vec<u8>, u64)> {
    let mut memory: Vec<u8> = bytemuck::try_zeroed_vec(size.checked_add(align)?).ok()?;
    let address = memory.as_mut_ptr().expose_provenance().next_multiple_of(align);
    Some((memory, address as u64))
}

impl<'a> Call<'a> {
    pub fn new(routines: &'a Routines, stream: &'a Stream, args: &[RawArg<'_>]) -> Self {
        let mut mirrors = Mirrors::default();
        if routines.is_remote {
            routines.variables().for_each(|range| mirrors.add(range));
            for (&start, allocation) in &lock(&routines.heap).device {
                mirrors.add(start..start + allocation.bytes() as u64);
            }
            args.iter().filter_map(|arg| arg.memory()).for_each(|range| mirrors.add(range));
        }
        Self {
            routines,
            stream,
            mirrors: Mutex::new(mirrors),
            groups: Mutex::default(),
            handles: AtomicU64::new(0),
            captured: stream.is_capturing_prints().then(Mutex::default),
            error: Mutex::default(),
        }
    }

    /// # Safety
    ///
    /// `routine` must be the file's code for an export, and be sound to run on `block`.
    pub unsafe fn run(self, routine: u64, block: &[u8]) -> Result<()> {
        self.routines.failed.store(0, Relaxed);
        // An export takes the address of its block as a task does, and writes its result there.
        let mut block = block.to_vec();
        // SAFETY: the caller's promise.
        callbacks::serve(&self, || unsafe {
            Task::at(routine).run(block.as_mut_ptr().expose_provenance() as u64, [0; 10])
        });
        self.end_line();
        let flushed = lock(&self.mirrors).flush(self.stream);
        if let Some(captured) = &self.captured {
            self.attempt(self.stream.print(&lock(captured)));
        }
        lock(&self.error).take().map_or(flushed, Err)
    }

    fn has_failed(&self) -> bool {
        self.routines.failed.load(Relaxed) != 0
    }

    /// Keeps the first error, and tells the code to stop.
    fn attempt<T>(&self, outcome: Result<T>) -> Option<T> {
        let fail = |error| {
            lock(&self.error).get_or_insert(error);
            self.routines.failed.store(1, Relaxed);
        };
        outcome.map_err(fail).ok()
    }

    pub fn field_count(&self, report: u32) -> usize {
        self.routines.plan.reports[report as usize].message.fields().count()
    }

    pub fn report(&self, report: u32, fields: &[u64]) {
        let Site { class, message, location } = &self.routines.plan.reports[report as usize];
        let text = message.render(fields);
        if let Some(class) = *class {
            let fault = Diagnostic::error(class, text).at(location.clone());
            self.attempt::<()>(Err(Error::with_sources(&fault, &self.routines.sources)));
        } else if self.routines.is_remote {
            self.attempt(self.stream.wait());
            self.attempt(self.stream.print(&text));
        } else {
            LINE.with_borrow_mut(|line| *line += &text);
            if text.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&self) {
        match (LINE.take(), &self.captured) {
            (line, _) if line.is_empty() => {}
            (line, Some(captured)) => *lock(captured) += &line,
            (line, None) => _ = self.attempt(to_stdout(&line)),
        }
    }

    /// The block for a launch. It starts a group if `handle` has none.
    pub fn new_block(&self, handle: &mut u64, size: usize, align: usize) -> u64 {
        if *handle == 0 {
            *handle = self.handles.fetch_add(1, Relaxed) + 1;
        }
        let (memory, address) = aligned(size, align).expect("the arguments of a task are small");
        lock(&self.groups).entry(*handle).or_default().blocks.push(memory);
        address
    }

    /// # Safety
    ///
    /// `task` must be what the file's code passes, and be sound to run on `block`, which is the
    /// handle's latest.
    pub unsafe fn launch(&self, handle: u64, task: u64, block: u64, counts: [u32; 3]) {
        let mut groups = lock(&self.groups);
        let group = groups.entry(handle).or_default();
        if counts.iter().try_fold(1u32, |total, &count| total.checked_mul(count)).is_none() {
            self.attempt::<()>(Err(Error::new(
                ErrorKind::Limit,
                "a launch has over 2³² − 1 tasks",
            )));
        } else if self.routines.is_remote {
            let memory = group.blocks.pop().unwrap_or_default();
            let block = &memory[block as usize - memory.as_ptr().addr()..];
            let function = self.routines.plan.tasks[task as usize];
            let flushed = lock(&self.mirrors).flush(self.stream);
            if self.attempt(flushed).is_some() {
                // SAFETY: the caller's promise.
                self.attempt(unsafe { self.routines.launch(self.stream, function, block, counts) });
            }
        } else {
            let first = group.launches.last().map_or(0, Launch::end);
            // SAFETY: the caller's promise.
            group.launches.push(Launch { task: unsafe { Task::at(task) }, block, counts, first });
        }
    }

    /// Runs a group's tasks, on the device's threads unless this is a task already.
    pub fn sync(&self, handle: u64) {
        let Some(Group { launches, blocks: _blocks }) = lock(&self.groups).remove(&handle) else {
            return;
        };
        let (next, total) = (AtomicU64::new(0), launches.last().map_or(0, Launch::end));
        let work = |worker: [u32; 2]| {
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for number in numbers.take_while(|&number| number < total && !self.has_failed()) {
                let launch = &launches[launches.partition_point(|launch| launch.end() <= number)];
                // SAFETY: whoever launched it has promised that; and its block is still there.
                unsafe { launch.task.run(launch.block, launch.task_values(worker, number)) };
            }
            self.end_line();
        };
        self.end_line();
        match WORKER.get() {
            Some(worker) => work(worker),
            None if total == 0 => {}
            None => self.stream.share(&|thread, threads| {
                let worker = [thread as u32, threads as u32];
                WORKER.set(Some(worker));
                callbacks::serve(self, || work(worker));
                WORKER.set(None);
            }),
        }
    }

    /// `new`. It gives null if the memory is not there.
    pub fn allocate(&self, size: usize, align: usize) -> u64 {
        let mut heap = lock(&self.routines.heap);
        if !self.routines.is_remote {
            let Some((memory, address)) = aligned(size, align) else { return 0 };
            heap.host.insert(address, memory);
            return address;
        }
        let Some(buffer) = self.attempt(self.stream.zeros(size)) else { return 0 };
        let address = buffer.address();
        lock(&self.mirrors).add(address..address + size as u64);
        heap.device.insert(address, buffer);
        address
    }

    pub fn free(&self, address: u64) {
        let mut heap = lock(&self.routines.heap);
        if heap.device.remove(&address).is_some() {
            lock(&self.mirrors).remove(address);
        } else if heap.host.remove(&address).is_none() && address != 0 {
            self.attempt::<()>(Err(Error::new(
                ErrorKind::Bounds,
                "`delete` was given what `new` did not give, or was given it twice",
            )));
        }
    }

    pub fn reach(
        &self,
        address: u64,
        bytes: u64,
        writes: bool,
        report: u32,
    ) -> Option<*const [u64; 2]> {
        let window =
            self.attempt(lock(&self.mirrors).reach(self.stream, address, bytes, writes))?;
        if window.is_none() {
            self.report(report, &[]);
        }
        window
    }
}
