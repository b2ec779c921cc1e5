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
