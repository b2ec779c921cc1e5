//! Ready-made kernels for [`warpsmith`]. They use only its public interface, and run on any device.
//!
//! Each function queues its work on the device that holds its buffers.

#![warn(missing_docs, missing_debug_implementations)]

pub mod lz4;
pub mod matmul;
pub mod primitives;
pub mod stencil;

mod arguments;
#[cfg(test)]
mod assembly;
mod scratch;
mod warp;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Guide;
