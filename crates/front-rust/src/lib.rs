//! Turns Rust kernels into the intermediate representation.
//!
//! This crate is internal to warpsmith, which re-exports the parts that are stable.
//!
//! One tracer (`trace`) holds Rust's meaning, and one `library` its methods. Two faces drive them:
//! [`source`] walks the tree that the macros make of a function, and [`builder`] takes calls from a
//! running program. [`probe`] is how rustc tells the first what each name in the tree means.

pub mod builder;
mod data;
mod library;
mod number;
pub mod probe;
pub mod source;
mod trace;
mod types;
pub mod vocabulary;

pub use builder::declarations::build;
pub use data::{Constant, Data};
pub use number::{Atomic, Float, Integer, Number};
pub use trace::signature::{Parameter, Passing};
pub use types::Ty;
use vocabulary::{Accumulator, Dim3, MatrixA, MatrixB, MatrixLayout, Order, Scope, Shared};
