//! Write a data-parallel kernel once, and run it on a CUDA or Vulkan GPU or on the CPU's vector
//! units, or have it checked for races and stray accesses on a machine with no GPU.
//!
//! A [`Device`] runs kernels over a [`Grid`] of threads, on data in [`Buffer`]s.

#![warn(missing_docs)]

// The macros name this crate, and `collective` uses them.
extern crate self as warpsmith;

#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;
mod accesses;
mod backend;
mod buffer;
mod cache;
mod collective;
mod device;
mod error;
mod grid;
#[cfg(feature = "ispc")]
pub mod ispc;
mod kernel;
#[cfg(feature = "ptx")]
mod module;
pub mod prelude;
mod program;
mod render;
mod stream;
mod target;
mod tuning;

pub use accesses::LineAccesses;
pub use buffer::{Buffer, SubView, SubViewMut, View};
pub use device::{Device, DeviceKind};
pub use error::{Error, ErrorKind, Result};
pub use grid::Grid;
pub use half::{bf16, f16};
pub use kernel::{Arg, Kernel};
#[cfg(feature = "ptx")]
#[doc(hidden)]
pub use module::usage;
#[cfg(feature = "ptx")]
pub use module::{Function, Module, ParamType, RawArg, Signature};
pub use plain_data::*;
pub use target::Target;
pub use warpsmith_front_rust::builder::{self, Val};
pub use warpsmith_front_rust::{Atomic, Data, Float, Integer, Number};
pub use warpsmith_macros::{Data, Pod, device, kernel};

/// Our derive, which needs no other crate, shadows the one that comes through this glob.
mod plain_data {
    pub use bytemuck::{Pod, Zeroable};
}

/// A panic in one launch must not end the device for every other thread.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/kernels.md")]
struct Guide;

#[cfg(all(doctest, feature = "ptx"))]
#[doc = include_str!("../../../docs/runtime.md")]
struct Runtime;

#[cfg(all(doctest, feature = "ispc"))]
#[doc = include_str!("../../../docs/ispc.md")]
struct IspcGuide;
