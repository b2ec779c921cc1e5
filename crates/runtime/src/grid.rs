//! How many threads a launch starts, and how they are grouped.

use crate::{Error, ErrorKind, Result};
use warpsmith_driver::Shape;
use warpsmith_ir::Kernel;
use warpsmith_ir::limits::{MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID};

const USUAL_BLOCK_THREADS: u32 = 256;
const AXES: [char; 3] = ['x', 'y', 'z'];

/// The limits are CUDA's, on every device, and a launch past one is an error. A block has at most
/// 1024 threads, and 64 along z. A grid has fewer than 2³¹ blocks along x, and 2¹⁶ along y and z.
/// A grid with no blocks runs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Grid {
    extent: Extent,
    shared_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Extent {
    Over(usize),
    Exactly { blocks: [u32; 3], threads: [u32; 3] },
}

/// The bytes of shared memory that a kernel declares, and that its device has for one block.
#[derive(Clone, Copy)]
pub(crate) struct SharedMemory {
    pub declared: u64,
    pub available: u32,
}

impl Grid {
    /// This many blocks along x, y and z, each of this many threads.
    pub const fn new(blocks: [u32; 3], threads: [u32; 3]) -> Self {
        Self { extent: Extent::Exactly { blocks, threads }, shared_bytes: 0 }
    }

    /// At least `count` threads along x, so a kernel must compare `global_index()` with its length.
    ///
    /// Blocks have 256 threads, unless the kernel declares a lower bound or a size of its own.
    pub const fn over(count: usize) -> Self {
        Self { extent: Extent::Over(count), shared_bytes: 0 }
    }

    /// Gives each block this much shared memory, besides what the kernel declares.
    pub const fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// The launch, if it is within the limits.
    pub(crate) fn shape(&self, kernel: &Kernel, shared: SharedMemory) -> Result<Shape> {
        let (blocks, block) = match self.extent {
            Extent::Exactly { blocks, threads } => (blocks.map(u64::from), threads),
            Extent::Over(count) => {
                let block = usual_block(kernel);
                ([(count as u64).div_ceil(block[0].into()), 1, 1], block)
            }
        };
        check_block(block, kernel)?;
        if let Some(axis) = (0..3).find(|&axis| blocks[axis] > MAX_GRID[axis].into()) {
            let (count, name, most) = (blocks[axis], AXES[axis], MAX_GRID[axis]);
            return over_limit(format!(
                "the grid is too large: it has {count} blocks along {name}, and the most is {most}"
            ));
        }
        let total = shared.declared.saturating_add(self.shared_bytes as u64);
        if total > shared.available.into() {
            return over_limit(format!(
                "too much shared memory: a block needs {total} bytes, and this device has {}",
                shared.available
            ));
        }
        let grid = blocks.map(|count| count as u32);
        Ok(Shape { grid, block, dynamic_shared_bytes: self.shared_bytes as u32 })
    }
}

/// The block of [`Grid::over`].
pub(crate) fn usual_block(kernel: &Kernel) -> [u32; 3] {
    let usual = kernel.max_threads.unwrap_or(u32::MAX).min(USUAL_BLOCK_THREADS);
    [kernel.block.map_or(usual, |[x, ..]| x).max(1), 1, 1]
}

/// Refuses a size of block that is past the limits, or that the kernel does not take.
pub fn check_block(block: [u32; 3], kernel: &Kernel) -> Result<()> {
    if let Some(required) = kernel.block.filter(|&required| required != block) {
        let message = format!("the kernel requires a block of {required:?}, not {block:?}");
        return Err(Error::argument(message));
    }
    let threads: u128 = block.iter().map(|&count| u128::from(count)).product();
    let (most, whose) = match kernel.max_threads {
        Some(bound) if bound < MAX_BLOCK_THREADS => (bound, "this kernel's bound"),
        _ => (MAX_BLOCK_THREADS, "the most"),
    };
    if threads == 0 {
        return Err(Error::argument(format!("a block of {block:?} has no threads")));
    }
    if threads > most.into() {
        return over_limit(format!(
            "the block is too large: {block:?} is {threads} threads, and {whose} is {most}"
        ));
    }
    match (0..3).find(|&axis| block[axis] > MAX_BLOCK[axis]) {
        Some(axis) => over_limit(format!(
            "the block is too large: it has {} threads along {}, and the most is {}",
            block[axis], AXES[axis], MAX_BLOCK[axis]
        )),
        None => Ok(()),
    }
}

fn over_limit<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::Limit, message))
}
