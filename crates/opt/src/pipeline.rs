//! The order of the passes.

use crate::passes::*;
use warpsmith_ir::{Diagnostic, Kernel};

/// How often unrolling and splitting slots may feed each other. A round peels one level of
/// references to references, or of loops whose bounds come from the loop around them.
const MAX_ROUNDS: usize = 12;

/// The passes that every compiled device runs first. Afterwards there are no calls and no locals.
pub fn optimise(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    inline_calls(kernel)?;
    run(kernel, drop_trusted_checks);
    run(kernel, split_slots);
    tidy(kernel);
    for _ in 0..MAX_ROUNDS {
        if !(run(kernel, split_slots) || run(kernel, unroll_loops) || run(kernel, thread_jumps)) {
            break;
        }
        tidy(kernel);
    }
    run(kernel, infer_address_spaces);
    run(kernel, drop_space_hints);
    run(kernel, contract_floats);
    run(kernel, hoist_invariants);
    run(kernel, repeat_loop_bodies);
    tidy(kernel);
    run(kernel, gather_checks);
    Ok(())
}

/// Leaves no calls, no dead code, and as few addresses in private memory as can be, so that each can
/// be followed from its origin to its uses. A kernel that is refused stays as it was.
pub fn expose_addresses(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    inline_calls(kernel)?;
    run(kernel, split_slots);
    tidy(kernel);
    for _ in 0..MAX_ROUNDS {
        if !run(kernel, split_slots) {
            break;
        }
        tidy(kernel);
    }
    Ok(())
}

/// The least that a back end needs. Afterwards there are no calls and no locals.
pub fn flatten(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    inline_calls(kernel)?;
    run(kernel, promote_locals);
    Ok(())
}

/// Cleans up after lowerings, which may use locals and leave constants unfolded.
pub fn tidy(kernel: &mut Kernel) {
    run(kernel, promote_locals);
    run(kernel, simplify);
    run(kernel, drop_dead_code);
}

/// Runs a pass, and in a debug build verifies what it made.
pub fn run<T>(kernel: &mut Kernel, pass: impl FnOnce(&mut Kernel) -> T) -> T {
    let name = std::any::type_name_of_val(&pass);
    let result = pass(kernel);
    if cfg!(debug_assertions)
        && let Err(broken) = warpsmith_ir::verify(kernel)
    {
        panic!("after {name}: {broken}\n{kernel}");
    }
    result
}
