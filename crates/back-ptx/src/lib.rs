//! Compiles the IR to PTX, for sm_70 and later.
//!
//! This crate is internal to warpsmith: it changes without notice.
//!
//! An entry's parameters match [`Kernel::param_layout`] one for one. If a report buffer is attached
//! to the kernel, faults and prints go there; otherwise they use `__assertfail` and `vprintf`.

#![forbid(unsafe_code)]

mod arch;
mod emit;
mod limits;
mod lower;
mod masks;
mod needs;
mod target;

pub use arch::{Arch, Cards};
pub use needs::least_arch;

use target::Target;
use warpsmith_ir::{Diagnostic, Family, Kernel, Phase};
use warpsmith_lower::{
    Gpu, Native, lower_async_copies, lower_constant_division, lower_gpu_maths, lower_halves,
    lower_matrices, lower_narrow_ints, lower_private_atomics, lower_synchronisation, lower_tiles,
    raise_alignment, report, shorten_long_division, split_unaligned,
};
use warpsmith_opt::passes::{merge_accesses, screen_checks};
use warpsmith_opt::{Calls, enter, flatten, optimise, run, tidy};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// One that we do not know gets the PTX of the newest before it that we do.
    pub arch: Arch,
    /// Whether to run more than the passes that are needed.
    pub optimise: bool,
}

impl Options {
    /// For a card such as 90, and all later ones.
    pub const fn for_card(number: u32) -> Self {
        Self { arch: Arch::sm(number), optimise: true }
    }

    /// For this very card, which may have instructions for the kernel that later ones lack.
    pub fn to_run(kernel: &Kernel, card: u32) -> Self {
        let is_exact = card >= 90 && needs::needs_suffix(kernel);
        let cards = if is_exact { Cards::Exact } else { Cards::Later };
        Self { arch: Arch { number: card, cards }, optimise: true }
    }

    /// The synchronisation that the target has instructions for.
    pub fn native(&self) -> Native {
        Target::new(self.arch).map_or(Native::NONE, Target::native)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::for_card(80)
    }
}

#[derive(Clone, Debug)]
pub struct Ptx {
    pub text: String,
    /// Each kernel's name in the text, which differs from its own only if PTX does not allow that.
    pub entries: Vec<String>,
}

/// Compiles unoptimised IR.
pub fn compile(kernel: Kernel, options: &Options) -> Result<Ptx, Diagnostic> {
    compile_module(vec![kernel], options)
}

/// Compiles several kernels into one file.
pub fn compile_module(kernels: Vec<Kernel>, options: &Options) -> Result<Ptx, Diagnostic> {
    let target = Target::new(options.arch)?;
    let mut module = emit::Module::new(target, &kernels);
    for (index, mut kernel) in kernels.into_iter().enumerate() {
        prepare(&mut kernel, options)?;
        emit::write_entry(&mut module, index, &kernel)?;
    }
    Ok(module.finish())
}

const EMITTED: Phase =
    Phase::SOURCE.without(&[Family::Calls, Family::HostCalls, Family::Collectives, Family::Tiles]);

/// Leaves only what PTX has instructions for. The checker can still run the result.
pub fn prepare(kernel: &mut Kernel, options: &Options) -> Result<(), Diagnostic> {
    let (target, optimising) = (Target::new(options.arch)?, options.optimise);
    needs::check(kernel, target)?;
    run!(kernel, lower_synchronisation, target.native())?;
    if !target.has_clusters() {
        needs::lower_hopper(kernel);
    }
    run!(kernel, lower_tiles);
    if optimising { optimise(kernel, Calls::None) } else { flatten(kernel, Calls::None) }?;
    limits::check(kernel, target)?;
    if optimising {
        run!(kernel, raise_alignment);
        run!(kernel, each merge_accesses);
        run!(kernel, each screen_checks);
    }
    run!(kernel, report::leave_loops_after_fault);
    if target.has_matrices() {
        run!(kernel, report::end_short_warps);
    }
    run!(kernel, report::lower_prints);
    run!(kernel, report::lower_checks);

    let size = kernel.body.insts.len();
    if !target.has_async_copy() {
        run!(kernel, lower_async_copies);
    }
    if !target.has_matrices() {
        run!(kernel, lower_matrices);
    }
    run!(kernel, lower::promote_print_fields);
    run!(kernel, lower_private_atomics);
    run!(kernel, split_unaligned);
    run!(kernel, lower_gpu_maths, Gpu::Cuda { has_tanh: target.has_tanh() });
    run!(kernel, lower_halves, |alu, from, to| target.has_half(alu, from, to));
    run!(kernel, lower_narrow_ints);
    run!(kernel, lower::lower_reductions, target);
    if optimising {
        run!(kernel, lower_constant_division);
        run!(kernel, shorten_long_division);
        if kernel.body.insts.len() > size {
            tidy(kernel);
        }
        run!(kernel, lower::test_last);
        run!(kernel, lower::announce_uniform_indexes);
    }
    run!(kernel, masks::carry_masks);
    enter(kernel, EMITTED);
    Ok(())
}
