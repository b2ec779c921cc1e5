//! Facts about a function, which stay true until it changes.

mod calls;
mod divergence;
mod floats;
mod growth;
mod guard;
mod incoming;
mod induction;
mod likely;
mod origins;
mod partings;
mod range;
mod ranges;
mod reaches;
mod signatures;
mod target;
mod waiting;
mod worklist;

pub use calls::CallGraph;
pub use divergence::{Divergence, Shape};
pub use floats::Floats;
pub use growth::Growth;
pub use guard::Guard;
pub use incoming::Incoming;
pub use induction::Induction;
pub use origins::{Origins, Root};
pub use partings::{Goal, Partings};
pub use range::Range;
pub use ranges::Ranges;
pub use reaches::Reach;
pub use signatures::{Signature, Signatures};
pub use target::Target;
pub use waiting::{
    counts_on_lockstep, is_volatile_shared, reads_atomic, takes_lock, waiting_loops,
    waits_for_others,
};
pub use worklist::{Step, Worklist};
