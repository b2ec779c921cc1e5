//! The lowerings that only SPIR-V needs.

mod accesses;
mod generic;
mod launch;
pub mod lavapipe;
mod legalise;
mod nesting;
mod ordering;
mod placement;
mod reports;
mod rounding;
mod soft_float;
mod tiles;
mod waiting;

use warpsmith_ir::{Alu, Axis, Builder, Special, Value};

pub use accesses::lower_accesses;
pub use generic::lower_generic_addresses;
pub use launch::{Workgroup, form_warps, split_grid};
pub use legalise::legalise;
pub use ordering::fence_sequential_writes;
pub use placement::{Memory, own_shared_memory, place_memory};
pub use reports::lower_reports_with_no_buffer;
pub use rounding::{hide_constant_factors, round_exactly};
pub use tiles::{TileStep, TileVariable, hold_tiles_in_variables};
pub use waiting::lower_waiting;

/// An `i32` zero that the driver cannot see: a grid has under 2¹⁶ rows.
fn hidden_zero(b: &mut Builder) -> Value {
    let rows = b.special(Special::GridDim(Axis::Y));
    b.alu_with(Alu::ShrU, rows, 16)
}
