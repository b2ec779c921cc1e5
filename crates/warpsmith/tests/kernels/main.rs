//! Kernels written in Rust, on every device, against rustc on the host.

#![allow(
    clippy::cast_abs_to_unsigned,
    clippy::double_ended_iterator_last,
    clippy::identity_op,
    clippy::legacy_numeric_constants,
    clippy::manual_contains,
    clippy::manual_unwrap_or,
    clippy::needless_range_loop,
    clippy::precedence,
    clippy::unnecessary_cast,
    clippy::unnecessary_lazy_evaluations,
    reason = "the plainer ways to write a thing must work in kernels too"
)]

#[macro_use]
mod harness;

mod builder;
mod collective;
mod control;
mod data;
mod faults;
mod floats;
mod functions;
mod integers;
mod iterators;
mod launches;
mod lookalikes;
mod matrices;
mod memory;
mod names;
mod places;
mod programs;
mod recursion;
mod speed;
mod traits;
mod warps;
