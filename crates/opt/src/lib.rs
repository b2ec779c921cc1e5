//! Analyses, optimisations and the lowerings that back ends share.
//!
//! This crate is internal to warpsmith: it changes without notice.

#![forbid(unsafe_code)]

pub mod analysis;
mod confine;
mod ends;
pub mod import;
pub mod lower;
pub mod maths;
pub mod passes;
mod pipeline;
pub mod report;
mod rewrite;
pub mod structurize;
mod usage;
mod widen;

pub use confine::{Confinement, bounds_table, confine};
pub use ends::{break_in_place_of_ending, gather_ends};
pub use pipeline::{flatten, optimise, run, tidy};
pub use rewrite::{edit, has, replace_values, rewrite};
pub use usage::{Accesses, Usage};
pub use widen::{VectorUnit, widen};
