//! The lowerings that only SPIR-V needs.

mod accesses;
mod generic;
mod launch;
pub mod lavapipe;
mod legalise;
mod placement;
mod reports;
mod rounding;
mod soft_float;
mod tiles;
mod waiting;

pub use accesses::lower_accesses;
pub use generic::lower_generic_addresses;
pub use launch::{FIRST_BLOCK_PARAM, Workgroup, form_warps, split_grid};
pub use legalise::legalise;
pub use placement::{Memory, TABLES_PARAM, own_shared_memory, place_memory};
pub use reports::{FAULT_PARAM, lower_reports_with_no_buffer};
pub use rounding::round_exactly;
pub use tiles::{TileStep, TileVariable, hold_tiles_in_variables};
pub use waiting::lower_waiting;
