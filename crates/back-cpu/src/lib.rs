//! What the back ends for processors share: a block becomes gangs, and a gang becomes vectors.
//!
//! This crate is internal to warpsmith: it changes without notice.

#![forbid(unsafe_code)]

mod barriers;
mod gangs;
mod launch;
mod memory;
mod widen;

pub use barriers::yield_in_waiting_loops;
pub use gangs::Gangs;
pub use launch::run_blocks_in_gangs;
pub use widen::{VectorUnit, widen};
