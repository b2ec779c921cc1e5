//! A differential fuzzer. This crate is internal to warpsmith, and changes without notice.
//!
//! A [`Case`] names a random program whose results the IR fixes completely. The checker runs it as
//! written, which also proves it free of races and stray accesses; then each [`Route`] must give the
//! same bytes, or a fault if and only if the checker met one. A twin of the program has a race planted in it,
//! which the checker must find.

mod case;
mod cuda;
mod generate;
mod gpu;
mod native;
mod route;
mod sample;
mod vulkan;

pub use case::{Case, shrink};
pub use generate::{generate, generate_with_race};
pub use route::{Failure, Results, Route, expected, find_planted_race, judge};
pub use sample::{Sample, directives, parse_bytes};
