//! What devices and importers share: emulations, the maths library, the structurizer and reports.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! A `lower_*` pass replaces what a device lacks with what it has. Each back end lists those it needs.

#![forbid(unsafe_code)]

mod abilities;
mod alignment;
mod approximations;
mod async_copies;
pub mod atomics;
mod bulk;
mod confine;
mod constant_division;
pub mod formulas;
pub mod fragments;
mod groups;
mod halves;
#[cfg(feature = "import")]
pub mod import;
mod long_division;
pub mod maths;
mod matrices;
mod mbarriers;
mod narrow_ints;
mod private_atomics;
mod private_memory;
pub mod report;
pub mod structurize;
mod sync;
mod tiles;
pub mod turns;
mod warpgroups;

pub use abilities::{
    Ability, looks_at_cluster, lower_frees_with_no_heap, lower_lone_blocks, refuse_missing,
};
pub use alignment::{raise_alignment, split_unaligned};
pub use approximations::{Gpu, lower_gpu_maths};
pub use async_copies::lower_async_copies;
pub use bulk::{Swizzle, TensorMap, drop_proxy_fences};
pub use confine::{Confinement, bounds_table, confine};
pub use constant_division::lower_constant_division;
pub use groups::Groups;
pub use halves::{lower_halves, sum_to_odd};
pub use long_division::shorten_long_division;
pub use matrices::lower_matrices;
pub use mbarriers::lower_mbarriers;
pub use narrow_ints::lower_narrow_ints;
pub use private_atomics::lower_private_atomics;
pub use private_memory::PrivateMemory;
pub use sync::{Native, lower_synchronisation};
pub use tiles::lower_tiles;
