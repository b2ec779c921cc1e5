//! The x86-64 back end: threads become the lanes of AVX2 or AVX-512.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! A *gang* is the threads that share a set of vectors. The entry point runs a range of blocks,
//! and in each block one gang after another:
//!
//! ```c
//! struct task { uint64_t first_block, end_block; uint32_t grid[3], block[3], dynamic_shared_bytes; };
//! void entry(const void *arguments, const struct task *task, void *scratch);
//! ```
//!
//! It follows the System V convention. Blocks are numbered with x fastest, and the range is not
//! empty. `scratch` is aligned to 64 bytes and holds [`Program::scratch_bytes`] plus the dynamic
//! shared memory; the code keeps all its state there, and next to nothing on the stack.
//!
//! A [`Routine`] is the other form: one warp as a plain C function, which can call others.

#![forbid(unsafe_code)]

#[cfg(feature = "object")]
mod elf;
mod emit;
mod legalise;
mod level;
mod listing;
mod machine;
mod peephole;
mod registers;
mod routine;
mod select;

#[cfg(feature = "object")]
pub use elf::{Linkable, object};
pub use level::Level;
pub use routine::{Routine, link};
pub use warpsmith_back_cpu::{Cost, Options, Remark};

use warpsmith_back_cpu::{Needs, Prepared, allocate, prepare};
use warpsmith_ir::{Diagnostic, Kernel, Symbol};

/// The longest vector, 32 lanes of 8 bytes, and the largest table that is read whole.
pub const PADDING: usize = 256;

/// Position-independent code with its entry at 0, to be placed at a multiple of 64 bytes.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub code: Vec<u8>,
    pub scratch_bytes: usize,
    pub remarks: Vec<Remark>,
    /// Whether the same kernel may well be quicker with [`Options::scalar`].
    pub may_lose_to_scalar: bool,
    /// Whether a block may wait for another, or use its memory. Each call must then run one block.
    pub takes_turns: bool,
    /// Where the instructions end and the constants start.
    text_bytes: usize,
    /// The fields of the instructions that load a symbol's address.
    links: Vec<(usize, Symbol)>,
}

pub fn compile(mut kernel: Kernel, level: Level, options: &Options) -> Result<Program, Diagnostic> {
    let Prepared { needs, remarks, may_lose_to_scalar } =
        prepare(&mut kernel, level.unit(), options)?;
    let program = encode(select::select(&kernel, level.for_gang(kernel.warp_width)), needs)?;
    Ok(Program { remarks, may_lose_to_scalar, takes_turns: needs.takes_turns, ..program })
}

fn encode(mut module: machine::Module, needs: Needs) -> Result<Program, Diagnostic> {
    let (mut allocations, unit) = (Vec::new(), module.level.unit());
    for function in &mut module.functions {
        peephole::improve(function, module.level);
        allocations.push(allocate(&function.blocks, &function.order, function.vregs, unit)?);
    }
    emit::emit(&module, &allocations, needs)
}
