//! Runs kernels on every kind of device. The interfaces that users see are thin faces on it.
//!
//! This crate is internal to warpsmith: it changes without notice, but for what `warpsmith` exports.
//!
//! | type | what it is |
//! | --- | --- |
//! | [`Context`] | One piece of hardware with one memory, and the variables of the modules in use there. |
//! | [`Allocation`] | Bytes of that memory, at an address that every stream of the context may use. |
//! | [`Stream`] | Copies and launches in order, with their faults and prints. |
//! | [`Event`] | A point in a stream, for which the host or another stream can wait. |
//! | [`Program`] | A kernel's IR and its compiled forms. It belongs to no context. |
//! | `Module` | A file of kernels and variables. It belongs to no context either. |
//!
//! Locks are taken in this order: a module's variables, one stream, the context's heap. No thread
//! holds two streams.

mod accesses;
mod backend;
pub mod cache;
mod context;
mod error;
mod grid;
mod level;
mod memory;
#[cfg(feature = "module")]
pub mod module;
mod passes;
mod program;
mod remarks;
mod render;
#[cfg(feature = "reports")]
mod report;
mod stream;
mod suppress;
mod warnings;

pub use accesses::LineAccesses;
pub use backend::{Padding, with_deep_stack};
pub use context::{Context, DeviceKind, Hardware};
pub use error::{Error, ErrorKind, Finding, Place, Result};
pub use grid::{Grid, check_block};
pub use memory::Allocation;
pub use program::{Argument, Program, Slice};
pub use remarks::{Remark, RemarkKind, remarks};
pub use render::Sources;
#[cfg(feature = "reports")]
pub use report::Report;
pub use stream::{Event, Stream, to_stdout};
pub use suppress::Suppressions;

/// A panic in one launch must not end the device for every other thread.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
