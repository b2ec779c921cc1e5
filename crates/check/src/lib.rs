//! The checker: an interpreter of the IR that reports what a kernel does wrong.
//!
//! This crate is internal to warpsmith, and changes without notice.
//!
//! A [`Program`] is a kernel decoded once, and is launched in a [`Context`]. Tests that need only a
//! kernel's results call [`run`].
//!
//! | module | its job |
//! | --- | --- |
//! | `decode`, `lifetimes`, `polls`, `replicas`, `traits` | prepare a program |
//! | `launch`, `attempt` | run a grid, on several cores or in several orders, and keep one run's `overlay` of memory |
//! | `schedule`, `parting` | decide which blocks are resident, and which lanes run |
//! | `execute`, `access`, `atomics`, `collective`, `members`, `rendezvous`, `mbarrier`, `claims`, `heap` | run a step |
//! | `bounds`, `race`, `unwritten`, `barrier`, `progress` | find a class of fault |

#![forbid(unsafe_code)]

mod access;
mod address;
mod arithmetic;
mod atomics;
mod attempt;
mod barrier;
mod block;
mod bounds;
mod claims;
mod cluster;
mod collective;
mod context;
mod decode;
mod execute;
mod findings;
mod heap;
mod launch;
mod lifetimes;
mod machine;
mod matrix;
mod mbarrier;
mod members;
mod memory;
mod overlay;
mod pages;
mod parting;
mod polls;
mod product;
mod program;
mod progress;
mod race;
mod register;
mod rendezvous;
mod replicas;
mod run;
mod schedule;
mod tally;
mod thread;
mod traffic;
mod traits;
mod unwritten;
mod warp;

pub use context::Context;
pub use launch::{Counts, Host, Launch, Outcome};
pub use memory::Memory;
pub use program::Program;
pub use run::{Arg, Ran, run};
pub use traffic::LineCount;
