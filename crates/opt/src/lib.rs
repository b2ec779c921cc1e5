//! Analyses and optimisations.
//!
//! This crate is internal to warpsmith: it changes without notice.

#![forbid(unsafe_code)]

pub mod address;
pub mod analysis;
mod ends;
mod pass;
pub mod passes;
mod pipeline;
mod rewrite;
mod usage;

pub use ends::{break_in_place_of_ending, gather_ends};
pub use pass::{Outcome, Watcher, after_pass, each_function, enter, watch_passes};
pub use passes::Calls;
pub use pipeline::{expose_addresses, flatten, optimise, optimise_in_rounds, tidy};
pub use rewrite::{edit, has, replace_values, rewrite};
pub use usage::{Accesses, Usage};
#[doc(hidden)]
pub use warpsmith_ir::Kernel;
