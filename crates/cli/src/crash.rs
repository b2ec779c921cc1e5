//! Turns the ways in which the process could die into a message and an exit status.

use crate::{EXIT_FAULT, EXIT_REFUSED};
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use warpsmith_driver::process;

pub fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(std::io::stderr(), "error[internal]: a bug in warpsmith: {panic}");
        process::remove_drafts();
        std::process::exit(EXIT_REFUSED.into());
    }));
}

/// An imported kernel has raw pointers, and on the CPU, or a software Vulkan driver, nothing stands
/// between them and the process. Damage may show long after the launch, so the handlers stay.
pub fn report_stray_accesses() {
    let message = "error[bounds]: the kernel used memory outside its buffers\n  \
        = help: `warpsmith check` finds the line\n";
    process::exit_on_crash(message, EXIT_FAULT);
}

/// Most code aborts when an allocation fails, and stable Rust has no hook for that. So once one has
/// failed, an abort is put down to it. Code that can go on without the memory still does.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn watched(allocation: *mut u8) -> *mut u8 {
    if allocation.is_null() {
        process::exit_on_crash("error[memory]: the host has run out of memory\n", EXIT_REFUSED);
    }
    allocation
}

// SAFETY: each method is the system's, and `watched` neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        watched(unsafe { System.realloc(old, layout, bytes) })
    }

    unsafe fn dealloc(&self, allocation: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(allocation, layout) }
    }
}
