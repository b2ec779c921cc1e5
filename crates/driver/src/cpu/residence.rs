//! Blocks that are resident together on one thread. Each is a coroutine, which lets the next run while it waits.
//!
//! A thread holds one cluster at a time, or its share of a cooperative grid. It takes more only when no block
//! anywhere has ended for a while, since then they may be waiting for blocks that have not started.

use super::Memory;
use super::runner::Queue;
use super::task::Launch;
use crate::{Error, Result};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Generated code keeps next to nothing on its stack, so this is for the functions that it calls back.
const STACK_BYTES: usize = 64 << 10;
/// How long no block must have ended before more are let in. It doubles each time, and their number is multiplied.
const FIRST_PATIENCE: Duration = Duration::from_millis(1);
const GROWTH: usize = 4;
/// A thread whose blocks have only waited for this long sleeps between their turns.
const BEFORE_NAPS: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(50);
/// A launch in which every block has only waited for this long is given up.
const HOPELESS: Duration = Duration::from_secs(10);
/// A thread that has not said for this long that it still waits may be at work.
const HEARTBEAT: Duration = Duration::from_millis(200);
/// The most warps of a cluster.
const MAX_WARPS: usize = 16 * 32;

/// What the threads of one launch share.
pub(super) struct Residence<'a> {
    pub launch: &'a Launch<'a>,
    pub scratch_bytes: usize,
    pub clusters: &'a Queue,
    /// How many clusters a thread starts with, and the most that it takes.
    pub share: usize,
    pub capacity: usize,
    pub ended: AtomicU64,
    /// For each thread that has blocks: since when they have only waited, and when it last said so.
    pub vigils: Mutex<Vec<Option<[Instant; 2]>>>,
}

/// Room for one cluster, which a thread keeps from one launch to the next.
pub(super) struct Berth {
    scratch: Memory,
    stacks: Vec<DefaultStack>,
    arrivals: Box<[u32; MAX_WARPS]>,
}

// SAFETY: a stack is plain memory, and no coroutine is on it while its berth is stored.
unsafe impl Send for Berth {}

/// A block that is running.
pub struct Resident<'a> {
    /// It passes whether it has done anything but wait, and gets whether the wait is hopeless.
    yielder: &'a Yielder<bool, bool>,
    barriers_passed: Cell<u32>,
}

impl Resident<'_> {
    pub(super) fn pause(&self, is_idle: bool, barriers_passed: u32) -> bool {
        let has_passed_any = self.barriers_passed.replace(barriers_passed) != barriers_passed;
        self.yielder.suspend(!is_idle || has_passed_any)
    }
}

struct Cluster {
    berth: Berth,
    blocks: Vec<Coroutine<bool, bool, ()>>,
}

impl Residence<'_> {
    fn cluster_shape(&self) -> [u64; 3] {
        self.launch.shape.cluster.unwrap_or([1; 3]).map(u64::from)
    }

    fn stride(&self) -> usize {
        self.scratch_bytes.next_power_of_two()
    }

    /// The linear number of the block with this rank in this cluster.
    fn block_number(&self, cluster: u64, rank: u64) -> u64 {
        let (mut cluster, mut rank, mut number, mut scale) = (cluster, rank, 0, 1);
        for (blocks, size) in
            self.launch.shape.grid.map(u64::from).into_iter().zip(self.cluster_shape())
        {
            let clusters = blocks / size;
            number += (cluster % clusters * size + rank % size) * scale;
            (cluster, rank, scale) = (cluster / clusters, rank / size, scale * blocks);
        }
        number
    }

    fn berth(&self, spare: Option<Berth>, blocks: usize) -> Result<Berth> {
        let bytes = (blocks - 1) * self.stride() + self.scratch_bytes;
        if blocks > 1 && blocks * self.stride() > i32::MAX as usize {
            return Err(Error::OverLimit(format!(
                "a cluster needs {bytes} bytes of memory for its threads"
            )));
        }
        let mut berth = match spare.filter(|berth| berth.scratch.capacity() >= bytes) {
            Some(berth) => berth,
            None => Berth {
                scratch: Memory::zeroed(bytes)?,
                stacks: Vec::new(),
                arrivals: Box::new([0; _]),
            },
        };
        while berth.stacks.len() < blocks {
            let stack = DefaultStack::new(STACK_BYTES)
                .map_err(|_| Error::OutOfMemory { bytes: STACK_BYTES })?;
            berth.stacks.push(stack);
        }
        Ok(berth)
    }

    /// # Safety
    ///
    /// The cluster must be run to its end while `self` lives, and the launch must be sound to run.
    unsafe fn start(&self, cluster: u64, spare: Option<Berth>) -> Result<Cluster> {
        let count = self.cluster_shape().iter().product::<u64>() as usize;
        let mut berth = self.berth(spare, count)?;
        berth.arrivals[..32 * count].fill(0);
        let (launch, stride, arrivals) = (self.launch, self.stride(), berth.arrivals.as_mut_ptr());
        let start_block = |(rank, stack): (usize, DefaultStack)| {
            let number = self.block_number(cluster, rank as u64);
            let scratch = berth.scratch.as_ptr().wrapping_add(rank * stride);
            let run = move |yielder: &Yielder<bool, bool>, _| {
                let resident = Resident { yielder, barriers_passed: Cell::new(0) };
                let mut task = launch.task(number..number + 1);
                (task.rank, task.cluster_stride, task.arrivals) =
                    (rank as u32, stride as u64, arrivals);
                task.resident = Some(&resident);
                // SAFETY: the caller vouches for the code, and only this cluster has its berth.
                unsafe { (launch.entry)(launch.arguments.as_ptr(), &task, scratch) }
            };
            // SAFETY: the caller promises that it ends before what it borrows does.
            unsafe { Coroutine::with_stack_unchecked(stack, run) }
        };
        let first = berth.stacks.len() - count;
        let blocks = berth.stacks.drain(first..).enumerate().map(start_block).collect();
        Ok(Cluster { berth, blocks })
    }

    /// Runs clusters until none is left to start.
    ///
    /// # Safety
    ///
    /// The launch must be sound to run.
    pub unsafe fn run(&self, thread: usize, berths: &mut Vec<Berth>) -> Result<()> {
        let mut claimed = Range::default();
        let mut residents = Vec::new();
        let mut watch = Watch::new(self, thread);
        let mut outcome = Ok(());
        loop {
            while residents.len() < watch.width && outcome.is_ok() && !(self.launch.has_faulted)() {
                if claimed.is_empty() {
                    claimed = self
                        .clusters
                        .claim_some(self.launch.shape.is_cooperative)
                        .unwrap_or_default();
                }
                let Some(cluster) = claimed.next() else { break };
                // SAFETY: the caller's promise; and this function returns only when no resident is left.
                outcome = unsafe { self.start(cluster, berths.pop()) }
                    .map(|started| residents.push(started));
            }
            if residents.is_empty() {
                return outcome;
            }
            let (before, is_hopeless) = (residents.len(), watch.is_hopeless);
            let mut has_worked = false;
            let ended = residents.extract_if(.., |cluster| {
                has_worked |= cluster.resume(is_hopeless);
                cluster.blocks.is_empty()
            });
            berths.extend(ended.map(|cluster| cluster.berth));
            if residents.len() < before {
                self.ended.fetch_add(1, Relaxed);
                watch.relax();
            } else {
                watch.observe(has_worked);
            }
        }
    }
}

impl Cluster {
    /// Gives each block a turn, and says whether any did more than wait.
    fn resume(&mut self, is_hopeless: bool) -> bool {
        let mut has_worked = false;
        let ended = self.blocks.extract_if(.., |block| {
            let result = block.resume(is_hopeless);
            has_worked |= result != CoroutineResult::Yield(false);
            result == CoroutineResult::Return(())
        });
        self.berth.stacks.extend(ended.map(Coroutine::into_stack));
        has_worked
    }
}

/// One thread's view of whether the launch is getting anywhere.
struct Watch<'a> {
    residence: &'a Residence<'a>,
    thread: usize,
    width: usize,
    /// The count of ended clusters, when this thread first found it so, and how long it will put up with that.
    stall: Option<(u64, Instant, Duration)>,
    idle_since: Option<Instant>,
    is_hopeless: bool,
}

impl<'a> Watch<'a> {
    fn new(residence: &'a Residence<'a>, thread: usize) -> Self {
        let watch = Self {
            residence,
            thread,
            width: residence.share,
            stall: None,
            idle_since: None,
            is_hopeless: false,
        };
        let now = Instant::now();
        watch.publish(Some([now; 2]));
        watch
    }

    /// Gives whether all the threads have waited for too long.
    fn publish(&self, vigil: Option<[Instant; 2]>) -> bool {
        let mut vigils = self.residence.vigils.lock().unwrap_or_else(PoisonError::into_inner);
        vigils[self.thread] = vigil;
        let is_stuck = |[since, heard]: &[Instant; 2]| {
            *heard - *since > HOPELESS && heard.elapsed() < HEARTBEAT
        };
        vigils.iter().flatten().all(is_stuck)
    }

    fn relax(&mut self) {
        (self.stall, self.idle_since) = (None, None);
    }

    fn observe(&mut self, has_worked: bool) {
        let (now, ended) = (Instant::now(), self.residence.ended.load(Relaxed));
        let (_, since, patience) =
            self.stall.filter(|stall| stall.0 == ended).unwrap_or((ended, now, FIRST_PATIENCE));
        self.stall = Some((ended, since, patience));
        if now - since > patience && self.width < self.residence.capacity {
            self.width = self.residence.capacity.min(self.width * GROWTH);
            self.stall = Some((ended, now, 2 * patience));
        }
        if has_worked {
            self.idle_since = None;
            return;
        }
        let since = *self.idle_since.get_or_insert(now);
        if now - since > BEFORE_NAPS {
            self.is_hopeless |= self.publish(Some([since, now]));
            std::thread::sleep(NAP);
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.publish(None);
    }
}
