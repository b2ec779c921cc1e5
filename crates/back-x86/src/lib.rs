//! The x86-64 back end: threads become AVX2 lanes.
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

mod allocate;
#[cfg(feature = "object")]
mod elf;
mod emit;
mod legalise;
mod listing;
mod machine;
mod peephole;
mod routine;
mod select;

#[cfg(feature = "object")]
pub use elf::{Definition, Linkable, object};
pub use routine::{Routine, link};

use warpsmith_back_cpu::{Gangs, VectorUnit, run_blocks_in_gangs, widen, yield_in_waiting_loops};
use warpsmith_ir::{Class, Diagnostic, Kernel, Symbol};
use warpsmith_lower as lower;
use warpsmith_lower::{maths, report};
use warpsmith_opt::{flatten, optimise, passes, run, tidy};

/// The longest vector: 32 lanes of 8 bytes.
pub const PADDING: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub optimise: bool,
    /// Promises [`PADDING`] readable bytes before and after each buffer and the scratch memory.
    pub padded: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimise: true, padded: false }
    }
}

/// Position-independent code with its entry at 0, to be placed at a multiple of 64 bytes.
#[derive(Clone, Debug)]
pub struct Program {
    pub code: Vec<u8>,
    pub scratch_bytes: usize,
    /// Where the instructions end and the constants start.
    text_bytes: usize,
    /// The fields of the instructions that load a symbol's address.
    links: Vec<(usize, Symbol)>,
}

pub fn compile(mut kernel: Kernel, options: &Options) -> Result<Program, Diagnostic> {
    let kernel = &mut kernel;
    run(kernel, lower::lower_tiles);
    if options.optimise { optimise(kernel) } else { flatten(kernel) }?;
    run(kernel, lower::lower_async_copies);
    run(kernel, lower::lower_matrices);
    run(kernel, passes::promote_locals);
    let gangs = Gangs::choose(kernel);
    run(kernel, |kernel| yield_in_waiting_loops(kernel, &gangs));
    run(kernel, report::leave_loops_after_fault);
    run(kernel, report::lower_prints);
    run(kernel, maths::lower_maths);
    run(kernel, |kernel| lower::lower_halves(kernel, |_, _, _| false));
    run(kernel, lower::lower_narrow_ints);

    let data_bytes = run(kernel, |kernel| run_blocks_in_gangs(kernel, &gangs))?;
    vectorise(kernel, options);
    encode(select::select(kernel), gangs.fibers(), data_bytes)
}

/// Leaves only what [`select`] has instructions for.
fn vectorise(kernel: &mut Kernel, options: &Options) {
    tidy(kernel);
    run(kernel, lower::lower_constant_division);
    if kernel.warp_width > 1 {
        run(kernel, passes::gather_checks);
        let unit = VectorUnit {
            has_vector_form: legalise::has_vector_form,
            may_read_past: options.padded,
        };
        run(kernel, |kernel| widen(kernel, unit));
        tidy(kernel);
    }
    run(kernel, passes::carry_recurrences);
    run(kernel, report::lower_checks);
    run(kernel, legalise::legalise);
    run(kernel, passes::sink_into_branches);
    run(kernel, passes::hoist_invariants);
    tidy(kernel);
}

fn encode(
    mut function: machine::Function,
    fibers: u32,
    data_bytes: usize,
) -> Result<Program, Diagnostic> {
    peephole::improve(&mut function);
    let allocation = allocate::allocate(&function)?;
    emit::emit(&function, &allocation, fibers, data_bytes)
}

fn too_large() -> Diagnostic {
    Diagnostic::error(Class::Limit, "the kernel is too large for the x86 back end")
}
