//! How many threads a launch starts, and how they are grouped.

use crate::{Error, ErrorKind, Result};
use warpsmith_driver::Shape;
use warpsmith_ir::Kernel;
use warpsmith_ir::limits::{
    MAX_BLOCK, MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS, MAX_GRID, resident_blocks,
};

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
    cluster: Option<[u32; 3]>,
    is_cooperative: bool,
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
        Self::of(Extent::Exactly { blocks, threads })
    }

    /// At least `count` threads along x, so a kernel must compare `global_index()` with its length.
    ///
    /// Blocks have 256 threads, unless the kernel declares a lower bound or a size of its own.
    pub const fn over(count: usize) -> Self {
        Self::of(Extent::Over(count))
    }

    const fn of(extent: Extent) -> Self {
        Self { extent, shared_bytes: 0, cluster: None, is_cooperative: false }
    }

    /// Gives each block this much shared memory, besides what the kernel declares.
    pub const fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Groups the blocks into clusters of this shape, which must divide the grid's. An imported kernel that
    /// fixes its cluster's shape needs no such call. Vulkan has no clusters.
    pub const fn cluster(self, blocks: [u32; 3]) -> Self {
        Self { cluster: Some(blocks), ..self }
    }

    /// Has all the blocks resident together, so that they may wait for each other. A grid that no card could
    /// hold is then an error. An imported kernel that calls `grid.sync()` is always launched so. Vulkan cannot be.
    pub const fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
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
        let cluster = self.cluster_for(kernel, grid)?;
        if self.is_cooperative {
            let (blocks, most) =
                (blocks.iter().product::<u64>(), resident_blocks(block.iter().product(), total));
            if blocks > most {
                return over_limit(format!(
                    "the grid is too large for a cooperative launch: it has {blocks} blocks, and a card holds {most} of these"
                ));
            }
        }
        Ok(Shape {
            grid,
            block,
            dynamic_shared_bytes: self.shared_bytes as u32,
            cluster,
            is_cooperative: self.is_cooperative,
        })
    }

    fn cluster_for(&self, kernel: &Kernel, grid: [u32; 3]) -> Result<Option<[u32; 3]>> {
        let Some(cluster) = self.cluster.or(kernel.cluster) else { return Ok(None) };
        if let Some(required) = kernel.cluster.filter(|&required| required != cluster) {
            return Err(Error::argument(format!(
                "the kernel requires a cluster of {required:?}, not {cluster:?}"
            )));
        }
        let blocks: u128 = cluster.iter().map(|&count| u128::from(count)).product();
        if !(1..=MAX_CLUSTER_BLOCKS.into()).contains(&blocks) {
            return over_limit(format!(
                "a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks, and {cluster:?} is {blocks}"
            ));
        }
        if grid.iter().zip(cluster).any(|(all, each)| all % each != 0) {
            return Err(Error::argument(format!(
                "a grid of {grid:?} is no whole number of clusters of {cluster:?}"
            )));
        }
        Ok(Some(cluster))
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
