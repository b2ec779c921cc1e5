//! The order of the passes.

use crate::pass::show;
use crate::passes::*;
use crate::run;
use warpsmith_ir::{Diagnostic, Kernel};

/// How often unrolling and splitting slots may feed each other. A round peels one level of
/// references to references, or of loops whose bounds come from the loop around them.
const MAX_ROUNDS: usize = 12;

/// The passes that every compiled device runs first. Afterwards there are no locals.
pub fn optimise(kernel: &mut Kernel, calls: Calls) -> Result<(), Diagnostic> {
    run!(kernel, inline_calls, calls)?;
    run!(kernel, drop_trusted_checks);
    run!(kernel, each drop_claims);
    run!(kernel, each split_slots);
    optimise_in_rounds(kernel, |kernel| run!(kernel, each split_slots));
    run!(kernel, infer_address_spaces);
    run!(kernel, each drop_space_hints);
    if kernel.fast_math {
        run!(kernel, each contract_floats, Contraction::Every);
    }
    run!(kernel, each hoist_invariants);
    run!(kernel, each repeat_loop_bodies);
    tidy(kernel);
    run!(kernel, each gather_checks);
    show("optimise", kernel);
    Ok(())
}

/// The core of [`optimise`]. `promote` takes variables out of memory, and says whether it took any.
/// That can make a loop's bounds constant, and unrolling the loop can make more indexes so.
pub fn optimise_in_rounds(kernel: &mut Kernel, promote: impl Fn(&mut Kernel) -> bool) {
    tidy_in_rounds(kernel, |kernel| {
        promote(kernel) || run!(kernel, each unroll_loops) || run!(kernel, each thread_jumps)
    });
}

/// Leaves only recursive calls, no dead code, and as few addresses in private memory as can be, so
/// that each can be followed from its origin to its uses.
pub fn expose_addresses(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    run!(kernel, inline_calls, Calls::Recursive)?;
    run!(kernel, each drop_claims);
    run!(kernel, each split_slots);
    tidy_in_rounds(kernel, |kernel| run!(kernel, each split_slots));
    Ok(())
}

/// The least that a back end needs. Afterwards there are no locals.
pub fn flatten(kernel: &mut Kernel, calls: Calls) -> Result<(), Diagnostic> {
    run!(kernel, inline_calls, calls)?;
    run!(kernel, each drop_claims);
    run!(kernel, each promote_locals);
    Ok(())
}

/// Cleans up after lowerings, which may use locals and leave constants unfolded.
pub fn tidy(kernel: &mut Kernel) {
    run!(kernel, each promote_locals);
    run!(kernel, simplify);
    run!(kernel, each drop_dead_code);
    show("tidy", kernel);
}

/// Tidies, and again after each `round` that says that it has changed something.
fn tidy_in_rounds(kernel: &mut Kernel, mut round: impl FnMut(&mut Kernel) -> bool) {
    tidy(kernel);
    for _ in 0..MAX_ROUNDS {
        if !round(kernel) {
            break;
        }
        tidy(kernel);
    }
}
