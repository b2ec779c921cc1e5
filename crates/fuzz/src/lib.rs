//! A differential fuzzer. This crate is internal to warpsmith, and changes without notice.
//!
//! A [`Case`] names a random program whose results the IR fixes completely. The checker runs it as
//! written, which also proves it free of races and stray accesses; then each [`Route`] must give the
//! same bytes, or a fault if and only if the checker met one.

mod case;
mod cuda;
mod generate;
mod gpu;
mod native;
mod route;
mod sample;
mod vulkan;

pub use case::{Case, shrink};
pub use generate::generate;
pub use route::{Failure, Results, Route, expected, judge};
pub use sample::{Sample, directives, parse_bytes};
