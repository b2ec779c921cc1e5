//! The host's own processor: its memory, and generated machine code run on a pool of threads.

mod contest;
#[cfg(unix)]
mod fenced;
mod heap;
mod memory;
mod pool;
mod residence;
mod room;
mod runner;
mod task;

#[cfg(unix)]
pub use fenced::Fenced;
pub use heap::DeviceHeap;
pub use memory::Memory;
pub use room::available_memory;
pub use runner::{Code, Runner};

/// How many threads this process can run at once.
pub fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
