//! Passes that replace what a device lacks with what it has. Each back end lists those it needs.

pub mod address;
mod alignment;
mod approximations;
mod async_copies;
mod constant_division;
pub mod formulas;
mod halves;
mod long_division;
mod matrices;
mod narrow_ints;
mod private_atomics;
mod private_memory;
mod tiles;
pub mod turns;

pub use alignment::{moved, raise_alignment, size, split_unaligned};
pub use approximations::{Gpu, lower_gpu_maths};
pub use async_copies::lower_async_copies;
pub use constant_division::lower_constant_division;
pub use halves::{lower_halves, sum_to_odd};
pub use long_division::shorten_long_division;
pub use matrices::lower_matrices;
pub use narrow_ints::lower_narrow_ints;
pub use private_atomics::lower_private_atomics;
pub use private_memory::PrivateMemory;
pub use tiles::lower_tiles;
