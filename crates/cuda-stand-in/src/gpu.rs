//! The state of one imitated GPU.

use crate::kernel::{Kernel, Queued};
use crate::{Failure, Result};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use warpsmith_check::Context;

pub const MEMORY_BYTES: usize = 8 << 30;
/// Filling more than this with noise would make tests slow.
const NOISY_BYTES: usize = 1 << 20;

pub type Handle = usize;

pub enum Work {
    Upload { to: u64, host: usize, bytes: usize },
    Download { host: usize, from: u64, bytes: usize },
    Copy { to: u64, from: u64, bytes: usize },
    Fill { to: u64, value: u8, bytes: usize },
    Launch { function: Handle, launch: Queued },
    Record(Handle),
}

pub enum Event {
    New,
    Queued { stream: Handle },
    Done(Instant),
}

#[derive(Default)]
pub struct Gpu {
    /// After a kernel has faulted, every call in the context fails in this way.
    pub lost: Option<Failure>,
    pub streams: HashMap<Handle, Vec<Work>>,
    pub events: HashMap<Handle, Event>,
    pub untimed: HashSet<Handle>,
    pub modules: HashMap<Handle, Vec<Handle>>,
    pub functions: HashMap<Handle, Kernel>,
    allocations: BTreeMap<u64, usize>,
    checker: Context,
}

/// Handles are never used again, so one that is stale, or of another context, is always caught.
pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(16);
    NEXT.fetch_add(16, Ordering::Relaxed)
}

impl Gpu {
    pub fn live_objects(&self) -> usize {
        self.streams.len() + self.events.len() + self.modules.len() + self.allocations.len()
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        assert!(bytes > 0, "an allocation of no bytes");
        if bytes > MEMORY_BYTES - self.allocations.values().sum::<usize>() {
            return Err(Failure::OutOfMemory);
        }
        let address = self.checker.memory.allocate(bytes as u64).ok_or(Failure::OutOfMemory)?;
        self.allocations.insert(address, bytes);
        self.bytes(address, bytes.min(NOISY_BYTES)).fill(0xcd);
        Ok(address)
    }

    /// The driver only "may" synchronise here, so this does not.
    pub fn free(&mut self, address: u64) {
        let bytes = self.allocations.remove(&address).expect("freed memory was allocated");
        let is_inside = |other: u64| (address..address + bytes as u64).contains(&other);
        let is_used = self.streams.values().flatten().any(|work| match *work {
            Work::Upload { to: one, .. } | Work::Download { from: one, .. } => is_inside(one),
            Work::Fill { to, .. } => is_inside(to),
            Work::Copy { to, from, .. } => is_inside(to) || is_inside(from),
            Work::Launch { ref launch, .. } => {
                launch.args.as_chunks().0.iter().any(|&word| is_inside(u64::from_le_bytes(word)))
            }
            Work::Record(_) => false,
        });
        assert!(!is_used, "memory was freed while queued work still needs it");
        self.checker.memory.free(address);
    }

    pub fn load(&mut self, kernels: Vec<Kernel>) -> Handle {
        let (module, handles) =
            (new_handle(), Vec::from_iter(kernels.iter().map(|_| new_handle())));
        self.functions.extend(handles.iter().copied().zip(kernels));
        self.modules.insert(module, handles);
        module
    }

    pub fn unload(&mut self, module: Handle) {
        for unloaded in self.modules.remove(&module).expect("the module is loaded") {
            let is_it = |work: &Work| matches!(*work, Work::Launch { function, .. } if function == unloaded);
            assert!(!self.streams.values().flatten().any(is_it), "a queued kernel was unloaded");
            self.functions.remove(&unloaded);
        }
    }

    fn stream(&mut self, stream: Handle) -> &mut Vec<Work> {
        assert!(stream == 0 || self.streams.contains_key(&stream), "the stream exists");
        self.streams.entry(stream).or_default()
    }

    pub fn queue(&mut self, stream: Handle, work: Work) -> Result {
        self.stream(stream).push(work);
        Ok(())
    }

    pub fn synchronise(&mut self, stream: Handle) -> Result {
        let queued = std::mem::take(self.stream(stream));
        let done = queued.into_iter().try_for_each(|work| self.perform(work));
        done.inspect_err(|&failure| self.lost = Some(failure))
    }

    fn perform(&mut self, work: Work) -> Result {
        let on_host = std::ptr::with_exposed_provenance_mut::<u8>;
        match work {
            // SAFETY: whoever queued the copy must keep the host's memory until it has been done.
            Work::Upload { to, host, bytes } => unsafe {
                self.bytes(to, bytes).as_mut_ptr().copy_from(on_host(host), bytes);
            },
            // SAFETY: as above.
            Work::Download { host, from, bytes } => unsafe {
                self.bytes(from, bytes).as_ptr().copy_to(on_host(host), bytes);
            },
            Work::Copy { to, from, bytes } => {
                assert!(to.abs_diff(from) >= bytes as u64, "the ranges of a copy overlap");
                let source = self.bytes(from, bytes).to_vec();
                self.bytes(to, bytes).copy_from_slice(&source);
            }
            Work::Fill { to, value, bytes } => self.bytes(to, bytes).fill(value),
            Work::Launch { function, launch } => {
                self.functions[&function].run(&mut self.checker, &launch)?;
            }
            Work::Record(event) => {
                self.events.entry(event).and_modify(|event| *event = Event::Done(Instant::now()));
            }
        }
        Ok(())
    }

    fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        self.checker.memory.bytes_mut(address, len).expect("the range lies in one allocation")
    }
}
