//! What one call of generated code is given, and the functions that it may call back.

use super::heap::DeviceHeap;
use super::residence::Resident;
use crate::Shape;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

/// Generated code follows the System V convention on every x86-64 system.
macro_rules! convention {
    ($visibility:vis type $name:ident = fn $($rest:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        $visibility type $name = unsafe extern "sysv64" fn $($rest)*
        #[cfg(not(target_arch = "x86_64"))]
        $visibility type $name = unsafe extern "C" fn $($rest)*
    };
    (fn $($rest:tt)*) => {
        #[cfg(target_arch = "x86_64")]
        unsafe extern "sysv64" fn $($rest)*
        #[cfg(not(target_arch = "x86_64"))]
        unsafe extern "C" fn $($rest)*
    };
}

convention!(
    pub type Entry = fn(arguments: *const u8, task: *const Task, scratch: *mut u8);
);
convention!(
    type Pause = fn(task: &Task, is_idle: u32, barriers_passed: u32) -> u32;
);
convention!(
    type Allocate = fn(task: &Task, bytes: u64, alignment: u64) -> u64;
);
convention!(
    type Service = fn(task: &Task, operand: u64) -> u64;
);

/// The back end knows the offsets of all but the last two fields.
#[repr(C)]
pub struct Task<'a> {
    /// By their linear numbers, with x fastest.
    pub(super) blocks: [u64; 2],
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    pub(super) rank: u32,
    pub(super) cluster_stride: u64,
    pub(super) arrivals: *mut u32,
    workspace: &'a AtomicU64,
    pause: Pause,
    allocate: Allocate,
    free: Service,
    clock: Service,
    guard: Service,
    heap: &'a DeviceHeap,
    pub(super) resident: Option<&'a Resident<'a>>,
}

/// What all the calls of one launch share.
pub(super) struct Launch<'a> {
    pub entry: Entry,
    pub shape: &'a Shape,
    pub arguments: &'a [u8],
    pub heap: &'a DeviceHeap,
    pub workspace: AtomicU64,
    pub has_faulted: &'a (dyn Fn() -> bool + Sync),
}

impl Launch<'_> {
    pub fn task(&self, blocks: Range<u64>) -> Task<'_> {
        let Shape { grid, block, dynamic_shared_bytes, .. } = *self.shape;
        Task {
            blocks: [blocks.start, blocks.end],
            grid,
            block,
            dynamic_shared_bytes,
            rank: 0,
            cluster_stride: 0,
            arrivals: std::ptr::null_mut(),
            workspace: &self.workspace,
            pause,
            allocate,
            free,
            clock,
            guard,

            heap: self.heap,
            resident: None,
        }
    }
}

// Gives 1 if the wait is hopeless.
convention!(
    fn pause(task: &Task, is_idle: u32, barriers_passed: u32) -> u32 {
        task.resident.is_some_and(|resident| resident.pause(is_idle != 0, barriers_passed)).into()
    }
);

convention!(
    fn allocate(task: &Task, bytes: u64, alignment: u64) -> u64 {
        task.heap.allocate(bytes, alignment).unwrap_or(0)
    }
);

convention!(
    fn free(task: &Task, address: u64) -> u64 {
        task.heap.free(address);
        0
    }
);

// A cycle is a nanosecond.
convention!(
    fn clock(_: &Task, _: u64) -> u64 {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_nanos() as u64
    }
);

// It is held for a few instructions, between two calls, which a `Mutex` cannot be.
convention!(
    fn guard(_: &Task, takes: u64) -> u64 {
        static IS_HELD: AtomicBool = AtomicBool::new(false);
        if takes == 0 {
            IS_HELD.store(false, Ordering::Release);
        }
        while takes != 0 && IS_HELD.swap(true, Ordering::Acquire) {
            std::thread::yield_now();
        }
        0
    }
);
