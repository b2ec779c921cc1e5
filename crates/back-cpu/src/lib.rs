//! What the back ends for processors share: a block becomes gangs, a gang becomes vectors, and
//! values get registers. A back end describes its [`VectorUnit`], selects instructions and encodes them.
//!
//! This crate is internal to warpsmith: it changes without notice.

#![forbid(unsafe_code)]

mod allocate;
mod arguments;
mod barriers;
mod calls;
mod gangs;
mod hosted;
mod launch;
pub mod machine;
mod memory;
mod pattern;
mod records;
mod remarks;
mod rows;
mod short_vectors;
mod task;
mod unit;
mod widen;

pub use allocate::{SPILL_SLOT_BYTES, allocate};
pub use remarks::{Cost, Remark};
pub use unit::VectorUnit;
pub use warpsmith_opt::Calls;

use gangs::Gangs;
use warpsmith_ir::{Class, Diagnostic, Family, Kernel, Op, Phase};
use warpsmith_lower::{self as lower, Native, maths, report};
use warpsmith_opt::analysis::CallGraph;
use warpsmith_opt::{enter, flatten, has, optimise, optimise_in_rounds, passes, run, tidy};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to run more than the passes that are needed.
    pub optimise: bool,
    /// Promises that a gang's longest vector, or a unit's largest table, can be read before and after each
    /// buffer and the scratch memory, so that a load of one needs no mask.
    pub padded: bool,
    pub calls: Calls,
    /// Runs one thread at a time, unless the kernel looks at its warp.
    pub scalar: bool,
    /// Promises that the runtime launches it, with a task that has the host's functions.
    pub hosted: bool,
}

impl Options {
    pub const DEFAULT: Self =
        Self { optimise: true, padded: false, calls: Calls::Large, scalar: false, hosted: false };
}

impl Default for Options {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// What a prepared kernel needs of its scratch memory.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// How many gangs are under way at once, each with a frame of its own.
    pub fibers: u32,
    /// What follows the frames and the stack, without the shared memory that a launch adds.
    pub data_bytes: usize,
    /// Whether a function may have many frames on the stack.
    pub recurses: bool,
    /// Whether a block may wait for another, or use its memory. Each call then runs one block.
    pub takes_turns: bool,
}

pub struct Prepared {
    pub needs: Needs,
    pub remarks: Vec<Remark>,
    /// Whether the same kernel may well be quicker with [`Options::scalar`].
    pub may_lose_to_scalar: bool,
}

/// What widening takes: all that a thread does, with only the host's addresses.
const BEFORE_WIDENING: Phase = {
    use Family::*;
    Phase::of(&[
        Locals,
        Calls,
        HostCalls,
        Estimates,
        Checks,
        Prints,
        Specials,
        Barriers,
        Collectives,
    ])
};
const WIDENED: Phase =
    BEFORE_WIDENING.without(&[Family::Specials, Family::Collectives]).with(&[Family::Vectors]);
const SELECTED: Phase = WIDENED.without(&[Family::Locals, Family::Checks, Family::Prints]);

/// Turns unoptimised IR into the program of a processor that runs a range of blocks.
///
/// The kernel's warp becomes a gang, and its code is for [`VectorUnit::for_gang`].
pub fn prepare(
    kernel: &mut Kernel,
    unit: &VectorUnit,
    options: &Options,
) -> Result<Prepared, Diagnostic> {
    run!(kernel, lower::lower_synchronisation, Native::CPU)?;
    run!(kernel, lower::drop_proxy_fences);
    run!(kernel, lower::lower_tiles);
    if options.optimise {
        optimise(kernel, options.calls)
    } else {
        flatten(kernel, options.calls)
    }?;
    run!(kernel, lower::lower_async_copies);
    run!(kernel, lower::lower_matrices);
    if !options.hosted {
        hosted::refuse_services(kernel)?;
    }
    let uses_cluster = has(kernel, |inst| matches!(inst.op, Op::Cluster(_)));
    run!(kernel, hosted::lower_services);
    run!(kernel, each passes::promote_locals);
    let gangs = Gangs::choose(kernel, unit, options);
    let unit = unit.for_gang(gangs.lanes);
    // The order of a kernel's prints should not change from one launch to the next.
    let prints = has(kernel, |inst| matches!(inst.op, Op::Print(_)));
    let private_bytes = run!(kernel, calls::give_callees_a_stack, &gangs)?;
    let pauses = run!(kernel, barriers::yield_in_waiting_loops, &gangs, options.hosted);
    run!(kernel, report::leave_loops_after_fault);
    run!(kernel, report::lower_prints);
    lower_arithmetic(kernel);
    run!(kernel, calls::return_in_one_place);
    run!(kernel, calls::pass_specials);
    let data_bytes = run!(kernel, launch::run_blocks_in_gangs, &gangs, private_bytes)?;
    shape_for_lanes(kernel, unit, gangs.in_step);
    let remarks = remarks::survey(kernel, unit);
    vectorise(kernel, unit, options);
    let recurses = CallGraph::of(kernel).has_recursion();
    let wastes_lanes = remarks.iter().any(|remark| remark.cost != Cost::BoundsCheck);
    Ok(Prepared {
        needs: Needs {
            fibers: gangs.fibers(),
            data_bytes,
            recurses,
            takes_turns: pauses || uses_cluster,
        },
        remarks,
        may_lose_to_scalar: wastes_lanes && gangs.are_optional() && !prints && !uses_cluster,
    })
}

/// For optimised IR that is one gang already: its control flow is uniform, and so are its parameters.
pub fn prepare_gang(kernel: &mut Kernel, unit: &VectorUnit) {
    lower_arithmetic(kernel);
    shape_for_lanes(kernel, unit, true);
    vectorise(kernel, unit, &Options::DEFAULT);
}

/// What [`prepare_gang`] could not make quick.
pub fn remarks_on_gang(mut kernel: Kernel, unit: &VectorUnit) -> Vec<Remark> {
    lower_arithmetic(&mut kernel);
    shape_for_lanes(&mut kernel, unit, true);
    remarks::survey(&kernel, unit)
}

fn lower_arithmetic(kernel: &mut Kernel) {
    run!(kernel, maths::lower_maths_to_estimates);
    run!(kernel, lower::lower_halves, |_, _, _| false);
    run!(kernel, lower::lower_narrow_ints);
}

/// The last changes to the program of one thread.
fn shape_for_lanes(kernel: &mut Kernel, unit: &VectorUnit, in_step: bool) {
    enter(kernel, BEFORE_WIDENING);
    tidy(kernel);
    if kernel.warp_width > 1 {
        if run!(kernel, rows::unroll_row_walks, unit) {
            tidy(kernel);
        }
        run!(kernel, each passes::gather_checks);
        // Only its calls tell which of a callee's parameters are uniform.
        run!(kernel, passes::drop_unreached_callees);
    }
    enter(kernel, BEFORE_WIDENING.with(&[Family::Vectors]));
    run!(kernel, records::merge_records, unit, in_step);
}

/// Leaves only what a back end has instructions for.
fn vectorise(kernel: &mut Kernel, unit: &VectorUnit, options: &Options) {
    if kernel.warp_width > 1 {
        run!(kernel, widen::widen, unit, options.padded);
        tidy(kernel);
    }
    enter(kernel, WIDENED);
    // Only now, since widening makes more of a division than of its product and shifts.
    run!(kernel, lower::lower_constant_division);
    if run!(kernel, each short_vectors::pack_short_vectors) {
        // A loop may now be short enough to unroll.
        optimise_in_rounds(kernel, |_| false);
    }
    run!(kernel, arguments::pass_arguments_in_memory);
    run!(kernel, passes::carry_recurrences);
    run!(kernel, report::lower_checks);
    let legalise = unit.legalise;
    run!(kernel, each legalise);
    run!(kernel, each passes::sink_into_branches);
    run!(kernel, each passes::hoist_invariants);
    tidy(kernel);
    enter(kernel, SELECTED);
}

pub fn too_large() -> Diagnostic {
    Diagnostic::error(Class::Limit, "the kernel is too large to compile for the CPU")
}
