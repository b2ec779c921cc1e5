//! Limits that hold on every device. The optimiser relies on those of a launch.

/// How deeply constructs may nest, after inlining. Passes recurse this far.
pub const MAX_DEPTH: usize = 500;
/// How many instructions a kernel may have, after inlining.
pub const MAX_INSTRUCTIONS: usize = 1_000_000;
/// How deeply calls may nest while a kernel runs.
pub const MAX_CALL_DEPTH: usize = 10_000;
/// How much private memory one thread may have.
pub const MAX_PRIVATE_BYTES: u32 = 512 << 10;
/// How much shared memory of fixed size CUDA allows a block.
pub const MAX_FIXED_SHARED_BYTES: u64 = 48 << 10;

pub const MAX_BLOCK_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_BUFFER_BYTES: u64 = 1 << 48;
/// The most blocks in a cluster, on the cards that allow most.
pub const MAX_CLUSTER_BLOCKS: u32 = 16;
/// How much `malloc` can give in one context, as on a card unless it is told otherwise.
pub const HEAP_BYTES: u64 = 8 << 20;

/// How many such blocks an H100 holds at once. It has 132 multiprocessors, and each has room for 32
/// blocks, 64 warps, and 228 KiB of shared memory, of which a block takes 1 KiB more than it asks for.
pub fn resident_blocks(threads: u32, shared_bytes: u64) -> u64 {
    let by_warps = 64 / u64::from(threads.div_ceil(32).max(1));
    let by_memory = (228 << 10) / (shared_bytes + 1024);
    132 * by_warps.min(by_memory).clamp(1, 32)
}
