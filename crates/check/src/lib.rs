//! The checker: an interpreter of the IR that reports what a kernel does wrong.
//!
//! This crate is internal to warpsmith, and changes without notice.
//!
//! A [`Program`] is a kernel decoded once. It is launched in a [`Context`], one block at a time. The
//! warps of a block take turns, and each runs its lanes together under a mask. Tests that need only
//! a kernel's results call [`run`].
//!
//! State lives as long as a `context`, a `launch`, a `block` or a `warp`, and each has its module.
//! `decode` and `lifetimes` prepare a program; `launch`, `execute`, `access` and `collective` run it.
//! Each class of fault has a module: `bounds`, `race`, `unwritten`, `barrier` and `progress`.

#![forbid(unsafe_code)]

mod access;
mod address;
mod arithmetic;
mod barrier;
mod block;
mod bounds;
mod collective;
mod context;
mod decode;
mod execute;
mod findings;
mod launch;
mod lifetimes;
mod matrix;
mod memory;
mod product;
mod program;
mod progress;
mod race;
mod register;
mod run;
mod traffic;
mod unwritten;
mod warp;

pub use context::Context;
pub use launch::{Counts, Launch, Outcome};
pub use memory::Memory;
pub use program::Program;
pub use run::{Arg, Ran, run};
pub use traffic::LineCount;
