//! What the tests of several crates share. It is a dev-dependency, and is not published.

#![forbid(unsafe_code)]

mod devices;
pub mod ptx_forms;
mod skips;
mod tools;

pub use devices::{device_names, devices, have_vulkan};
pub use skips::{require, skip};
pub use tools::{have, output_of};
