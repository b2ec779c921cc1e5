//! The passes of the optimiser. `pipeline` puts them in order.

mod checks;
mod contract;
pub mod copy;
mod dead;
mod hoist;
mod inline;
mod inlining_policy;
mod locals;
pub mod merging;
mod recurrences;
mod screening;
mod simplify;
mod sink;
mod slots;
mod spaces;
mod threading;
mod unroll;

pub use checks::{drop_claims, drop_trusted_checks, gather_checks};
pub use contract::{Contraction, contract_floats};
pub use dead::drop_dead_code;
pub use hoist::hoist_invariants;
pub use inline::{drop_unreached_callees, inline, inline_calls};
pub use inlining_policy::Calls;
pub use locals::promote_locals;
pub use merging::merge_accesses;
pub use recurrences::carry_recurrences;
pub use screening::screen_checks;
pub use simplify::simplify;
pub use sink::sink_into_branches;
pub use slots::split_slots;
pub use spaces::{drop_space_hints, infer_address_spaces};
pub use threading::thread_jumps;
pub use unroll::{repeat_loop_bodies, unroll_loops};
