//! Memory, launches and timing on each kind of hardware. It knows nothing of the compiler.
//!
//! This crate is internal to warpsmith: it changes without notice.

pub mod console;
pub mod cpu;
pub mod cuda;
pub mod private;
#[cfg(feature = "process")]
#[cfg_attr(unix, path = "process/unix.rs")]
#[cfg_attr(not(unix), path = "process/other.rs")]
pub mod process;
mod stream;
#[cfg(feature = "vulkan")]
pub mod vulkan;

pub use stream::{GpuMemory, GpuStream};

use std::fmt;

/// The extent of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The blocks of a cluster, which the kernel must have been compiled for.
    pub cluster: Option<[u32; 3]>,
    /// Whether all the blocks must be resident together.
    pub is_cooperative: bool,
}

impl Shape {
    pub const fn new(grid: [u32; 3], block: [u32; 3], dynamic_shared_bytes: u32) -> Self {
        Self { grid, block, dynamic_shared_bytes, cluster: None, is_cooperative: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The hardware or its driver is not there, for this reason.
    Unavailable(String),
    OutOfMemory {
        bytes: usize,
    },
    /// The launch asks for more than the device has.
    OverLimit(String),
    /// The driver would not compile a kernel, and wrote this log.
    Rejected(String),
    /// The hardware stopped a running kernel.
    Stopped(Stop, String),
    /// Any other failure of the driver or the operating system.
    Failed(String),
}

/// Why the hardware stopped a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    IllegalAddress,
    MisalignedAddress,
    Trap,
    Timeout,
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory { bytes } => {
                write!(f, "out of memory: cannot allocate {bytes} bytes")
            }
            Self::Rejected(log) => write!(f, "the driver would not compile the kernel:\n{log}"),
            Self::Unavailable(text)
            | Self::OverLimit(text)
            | Self::Stopped(_, text)
            | Self::Failed(text) => f.write_str(text),
        }
    }
}

impl std::error::Error for Error {}
