//! Runs a grid's blocks on generated code, and shares them out among threads.

use super::contest::Contest;
use super::pool::Pool;
use super::residence::{Berth, Residence};
use super::task::{Entry, Launch};
use super::{DeviceHeap, Memory};
use crate::{Error, Result, Shape};
use memmap2::{Mmap, MmapMut};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Work that one thread does in less time than this is not worth waking another for.
const WORTH_SHARING: Duration = Duration::from_micros(40);
/// A thread claims one part in this many of its share of the blocks that are left. So early claims
/// are long runs of neighbours, and the last ones are short enough to even out the finish.
const CLAIMS_PER_SHARE: u64 = 8;
/// A grid that is expected to be quick runs in this many parts, with a look at the clock after each.
const PARTS_IF_QUICK: u64 = 4;
/// A rival that needs more scratch memory than the first form, by more than this, is not tried.
const ROOM_FOR_RIVAL: usize = 16 << 10;

/// A thread keeps room for so many resident clusters between launches.
const KEPT_BERTHS: usize = 256;

/// A kernel in executable memory.
#[derive(Debug)]
pub struct Code {
    text: Mmap,
    scratch_bytes: usize,
    /// Set if its blocks may wait for each other: the most that need be resident together.
    most_resident: Option<u64>,
    /// What a block took in the last launch, which is the best guess for the next.
    nanoseconds_per_block: AtomicU64,
    rival: Option<Box<Rival>>,
}

/// Another form of the same kernel, which is compiled for its first trial.
#[derive(Debug)]
struct Rival {
    code: LazyLock<Option<Code>, Box<dyn FnOnce() -> Option<Code> + Send>>,
    contest: Mutex<Contest>,
}

impl Code {
    /// `text` is position-independent and starts with its entry point. Each thread that runs it
    /// gets `scratch_bytes` of its own, followed by the launch's dynamic shared memory.
    pub fn new(text: &[u8], scratch_bytes: usize) -> Result<Self> {
        let refused = |error| Error::Failed(format!("cannot get executable memory: {error}"));
        let mut pages = MmapMut::map_anon(text.len()).map_err(refused)?;
        pages.copy_from_slice(text);
        let text = pages.make_exec().map_err(refused)?;
        Ok(Self {
            text,
            scratch_bytes,
            most_resident: None,
            nanoseconds_per_block: AtomicU64::new(u64::MAX),
            rival: None,
        })
    }

    /// For hosted code whose blocks may wait for each other, or use each other's memory.
    pub fn taking_turns(self, most_resident: u64) -> Self {
        Self { most_resident: Some(most_resident), ..self }
    }

    /// Once this code has run for `patience`, it is timed against the one that `compile` gives, and
    /// the quicker runs from then on. That must be as sound to run as this, on the same arguments.
    pub fn with_rival(
        self,
        patience: Duration,
        compile: impl FnOnce() -> Option<Code> + Send + 'static,
    ) -> Self {
        let contest = Mutex::new(Contest::new(patience));
        Self {
            rival: Some(Box::new(Rival { code: LazyLock::new(Box::new(compile)), contest })),
            ..self
        }
    }

    /// Gives `run` each part of `blocks`, with the form of the code that is to run it.
    fn deal(
        &self,
        mut blocks: Range<u64>,
        run: impl Fn(&Code, Range<u64>),
        should_stop: impl Fn() -> bool,
    ) {
        let Some(rival) = &self.rival else { return run(self, blocks) };
        let contest = || rival.contest.lock().unwrap_or_else(PoisonError::into_inner);
        while !blocks.is_empty() && !should_stop() {
            let (form, most) = contest().next();
            let other = if form == 0 { None } else { rival.code.as_ref() };
            let code =
                other.filter(|it| it.scratch_bytes <= self.most_scratch_bytes()).unwrap_or(self);
            let count = most.min(blocks.end - blocks.start);
            let start = Instant::now();
            run(code, blocks.start..blocks.start + count);
            let took = start.elapsed();
            contest().record(form, count, took);
            blocks.start += count;
        }
    }

    fn most_scratch_bytes(&self) -> usize {
        self.scratch_bytes + if self.rival.is_some() { ROOM_FOR_RIVAL } else { 0 }
    }

    /// # Safety
    ///
    /// The text must start with such a function.
    unsafe fn entry(&self) -> Entry {
        // SAFETY: the caller's promise.
        unsafe { std::mem::transmute::<*const u8, Entry>(self.text.as_ptr()) }
    }

    pub fn address(&self) -> u64 {
        self.text.as_ptr().expose_provenance() as u64
    }
}

/// The threads and scratch memory of one stream of launches.
pub struct Runner {
    threads: usize,
    pool: Pool,
    scratch: Vec<Memory>,
    /// Those of each thread.
    berths: Vec<Mutex<Vec<Berth>>>,
    heap: Arc<DeviceHeap>,
}

impl Runner {
    /// The caller of [`run`](Self::run) is one of the `threads`. The rest start when first needed.
    pub fn new(threads: usize) -> Self {
        let heap = Arc::new(DeviceHeap::new(0));
        Self {
            threads: threads.max(1),
            pool: Pool::default(),
            scratch: Vec::new(),
            berths: Vec::new(),
            heap,
        }
    }

    /// Gives kernels room for `malloc`.
    pub fn with_heap(self, heap: Arc<DeviceHeap>) -> Self {
        Self { heap, ..self }
    }

    /// Runs every block, or stops early once `has_faulted` says so.
    ///
    /// Blocks are claimed in order, so one that waits for an earlier block never waits in vain. One that
    /// waits for a later block needs code that is [`taking_turns`](Code::taking_turns).
    ///
    /// # Safety
    ///
    /// `code` must be an [`Entry`] that this processor can run, and it must be sound to run on
    /// `arguments`, which are aligned to 16 bytes, for any blocks of `shape` at once.
    pub unsafe fn run(
        &mut self,
        code: &Code,
        shape: &Shape,
        arguments: &[u8],
        has_faulted: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let blocks = volume(shape.grid);
        let scratch_bytes = code.most_scratch_bytes() + shape.dynamic_shared_bytes as usize;
        let heap = self.heap.clone();
        // SAFETY: the caller's promise.
        let entry = unsafe { code.entry() };
        let launch = Launch {
            entry,
            shape,
            arguments,
            heap: &heap,
            workspace: AtomicU64::new(0),
            has_faulted,
        };
        if let Some(most_resident) = code.most_resident {
            // SAFETY: the caller's promise.
            return unsafe { self.run_in_turns(&launch, scratch_bytes, most_resident) };
        }
        self.reserve_scratch(scratch_bytes)?;

        let scratch = &self.scratch;
        let run_blocks = |thread: usize, range: Range<u64>| {
            let run = |form: &Code, range: Range<u64>| {
                // SAFETY: the caller vouches for the code, and no other thread has this scratch.
                unsafe {
                    form.entry()(arguments.as_ptr(), &launch.task(range), scratch[thread].as_ptr())
                }
            };
            code.deal(range, run, has_faulted);
        };
        if self.threads == 1 || blocks == 1 {
            run_blocks(0, 0..blocks);
            return Ok(());
        }

        let queue = Queue { next: AtomicU64::new(0), blocks, threads: self.threads as u64 };
        let work = |thread: usize, least: u64, should_stop: &dyn Fn() -> bool| {
            let mut done = 0;
            while let Some(range) = queue.claim(least) {
                done += range.end - range.start;
                run_blocks(thread, range);
                if has_faulted() || should_stop() {
                    break;
                }
            }
            done
        };
        let guess = code.nanoseconds_per_block.load(Relaxed).saturating_mul(blocks);
        let (mut done, mut took) = (0, Duration::ZERO);
        if Duration::from_nanos(guess) < WORTH_SHARING {
            let start = Instant::now();
            done = work(0, blocks.div_ceil(PARTS_IF_QUICK), &|| start.elapsed() > WORTH_SHARING);
            took = start.elapsed();
        }
        if done < blocks && !has_faulted() {
            self.pool.run(self.threads - 1, &|helper| _ = work(helper, 1, &|| false), || {
                let start = Instant::now();
                done += work(0, 1, &|| false);
                took += start.elapsed();
            });
        }
        if let Some(each) = (took.as_nanos() as u64).checked_div(done) {
            code.nanoseconds_per_block.store(each.max(1), Relaxed);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`run`](Self::run).
    unsafe fn run_in_turns(
        &mut self,
        launch: &Launch,
        scratch_bytes: usize,
        most_resident: u64,
    ) -> Result<()> {
        let size = launch.shape.cluster.map_or(1, volume);
        let clusters = volume(launch.shape.grid) / size;
        let threads = clusters.clamp(1, self.threads as u64);
        let share = if launch.shape.is_cooperative { clusters.div_ceil(threads) } else { 1 };
        self.berths.resize_with(self.threads, Mutex::default);
        let residence = Residence {
            launch,
            scratch_bytes,
            clusters: &Queue { next: AtomicU64::new(0), blocks: clusters, threads },
            share: share as usize,
            capacity: (most_resident / size).max(share) as usize,
            ended: AtomicU64::new(0),
            vigils: Mutex::new(vec![None; self.threads]),
        };
        let outcome = Mutex::new(Ok(()));
        let work = |thread: usize| {
            let mut berths = self.berths[thread].lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the caller's promise.
            if let Err(error) = unsafe { residence.run(thread, &mut berths) } {
                *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Err(error);
            }
            berths.truncate(KEPT_BERTHS);
        };
        match threads {
            1 => work(0),
            _ => self.pool.run(self.threads - 1, &work, || work(0)),
        }
        outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` here, and on the threads that wake before that has ended. Each call gets its
    /// thread's number, and how many there may be.
    pub fn share(&mut self, work: &(dyn Fn(usize, usize) + Sync)) {
        let threads = self.threads;
        self.pool.run(threads - 1, &|helper| work(helper, threads), || work(0, threads));
    }

    fn reserve_scratch(&mut self, bytes: usize) -> Result<()> {
        if self.scratch.first().is_none_or(|scratch| scratch.capacity() < bytes) {
            let each = (0..self.threads).map(|_| Memory::zeroed(bytes));
            self.scratch = each.collect::<Result<_>>()?;
        }
        Ok(())
    }
}

fn volume(sizes: [u32; 3]) -> u64 {
    sizes.map(u64::from).iter().product()
}

pub(super) struct Queue {
    next: AtomicU64,
    blocks: u64,
    threads: u64,
}

impl Queue {
    /// Blocks that must all be resident go one at a time, so that the threads get equal shares.
    pub fn claim_some(&self, only_one: bool) -> Option<Range<u64>> {
        if !only_one {
            return self.claim(1);
        }
        let first = self.next.fetch_add(1, Relaxed);
        (first < self.blocks).then(|| first..first + 1)
    }
    fn claim(&self, least: u64) -> Option<Range<u64>> {
        let part = |left: u64| left.div_ceil(self.threads * CLAIMS_PER_SHARE).max(least).min(left);
        let end = |first| first + part(self.blocks - first);
        let advance = |first| (first < self.blocks).then(|| end(first));
        let first = self.next.fetch_update(Relaxed, Relaxed, advance).ok()?;
        Some(first..end(first))
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::super::task::Task;
    use super::*;
    use std::sync::Mutex;
    use std::sync::atomic::AtomicBool;

    type Job<'a> = &'a (dyn Fn(Range<u64>, &mut [u8]) + Sync);
    const SCRATCH_BYTES: usize = 64;

    unsafe extern "sysv64" fn call_job(arguments: *const u8, task: *const Task, scratch: *mut u8) {
        // SAFETY: `run` passes a job, and the runner a task and this thread's scratch.
        unsafe {
            let scratch = std::slice::from_raw_parts_mut(scratch, SCRATCH_BYTES);
            (*arguments.cast::<Job>())((*task).blocks[0]..(*task).blocks[1], scratch);
        }
    }

    /// `mov rax, call_job; jmp rax`
    fn trampoline() -> Code {
        let target = (call_job as Entry as usize).to_le_bytes();
        Code::new(&[&[0x48, 0xb8], &target[..], &[0xff, 0xe0]].concat(), SCRATCH_BYTES).unwrap()
    }

    fn run(runner: &mut Runner, code: &Code, grid: [u32; 3], stop: &AtomicBool, job: Job) {
        let shape = Shape::new(grid, [1; 3], 0);
        // SAFETY: the bytes are those of `job`, which is all that the code reads.
        unsafe {
            let arguments = std::slice::from_raw_parts((&raw const job).cast(), size_of::<Job>());
            runner.run(code, &shape, arguments, &|| stop.load(Relaxed)).unwrap();
        }
    }

    #[test]
    fn every_block_runs_once() {
        let code = trampoline();
        for threads in [1, 2, 5] {
            let mut runner = Runner::new(threads);
            for grid in [[1, 1, 1], [2, 1, 1], [7, 3, 2], [70_000, 1, 1], [1 << 30, 65_535, 9]] {
                let ranges = Mutex::new(Vec::new());
                let note = |range, _: &mut [u8]| ranges.lock().unwrap().push(range);
                run(&mut runner, &code, grid, &AtomicBool::new(false), &note);
                let mut ranges = ranges.into_inner().unwrap();
                ranges.sort_by_key(|range| range.start);
                let follows = |end, next: &Range<u64>| (next.start == end).then_some(next.end);
                assert!(ranges.iter().all(|range| !range.is_empty()));
                assert_eq!(
                    ranges.iter().try_fold(0, follows),
                    Some(grid.map(u64::from).iter().product())
                );
            }
        }
    }

    #[test]
    fn threads_run_at_once_with_scratch_of_their_own() {
        let meeting = std::sync::Barrier::new(3);
        let kept = AtomicU64::new(0);
        let meet = |blocks: Range<u64>, scratch: &mut [u8]| {
            scratch.fill(blocks.start as u8);
            meeting.wait();
            kept.fetch_add((*scratch == [blocks.start as u8; SCRATCH_BYTES]).into(), Relaxed);
        };
        run(&mut Runner::new(3), &trampoline(), [3, 1, 1], &AtomicBool::new(false), &meet);
        assert_eq!(kept.into_inner(), 3);
    }

    #[test]
    fn no_blocks_are_claimed_after_a_fault() {
        let (faulted, claims) = (AtomicBool::new(false), AtomicU64::new(0));
        let fault = |_, _: &mut [u8]| {
            claims.fetch_add(1, Relaxed);
            faulted.store(true, Relaxed);
        };
        run(&mut Runner::new(2), &trampoline(), [1000, 1, 1], &faulted, &fault);
        assert!(claims.into_inner() <= 2);
    }
}
