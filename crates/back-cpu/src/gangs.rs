//! How a block's threads are dealt out to vector lanes.

use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{Kernel, Op, Special, Type};
use warpsmith_opt::analysis::{counts_on_lockstep, takes_lock, waiting_loops};
use warpsmith_opt::has;

/// Two vectors, so that one hides the other's latency. More would not fit the registers.
const USUAL_LANES: u32 = 16;
const ONE_VECTOR: u32 = 8;

pub struct Gangs {
    pub lanes: u32,
    /// How many gangs a block has, at most.
    pub count: u32,
    /// How many gangs a row of the block has, if each row starts a new gang. The thread's x is then
    /// lane-affine, and its y and z are uniform.
    pub per_row: Option<u32>,
    /// Whether gangs may wait for each other, so that each needs a frame of its own.
    waits: bool,
}

impl Gangs {
    pub fn choose(kernel: &Kernel) -> Self {
        let body = &kernel.body;
        let uses = |test: fn(Op) -> bool| has(kernel, |inst| test(inst.op));
        let sees_warp = uses(|op| matches!(op, Op::Warp(_) | Op::Special(Special::LaneId)));
        let uses_f64 = has(kernel, |inst| body.types(&inst.results).contains(&Type::F64));
        let waiting = waiting_loops(body);
        let locks = waiting.iter().any(|&label| takes_lock(body, label));
        let sees_warp = sees_warp || !locks && counts_on_lockstep(kernel);

        let lanes = match kernel.block {
            _ if sees_warp => kernel.warp_width,
            // A lane that has won a lock would wait for the lanes that still want it.
            _ if locks => 1,
            Some([1, 1, 1]) => 1,
            Some([x, y, z]) if x * y * z <= ONE_VECTOR => ONE_VECTOR,
            Some([x, ..]) if x > ONE_VECTOR / 2 && x <= ONE_VECTOR => ONE_VECTOR,
            _ if uses_f64 => USUAL_LANES / 2,
            _ => USUAL_LANES,
        };
        let threads = kernel.block.map(|block| block.iter().product());
        let threads = threads.or(kernel.max_threads).unwrap_or(MAX_BLOCK_THREADS);
        let rows = kernel
            .block
            .filter(|&[x, ..]| x % lanes == 0 || x == threads || !sees_warp && 2 * x > lanes);
        let per_row = rows.map(|[x, ..]| x.div_ceil(lanes));
        let count = rows.map_or(threads.div_ceil(lanes), |[x, y, z]| x.div_ceil(lanes) * y * z);
        Self { lanes, count, per_row, waits: uses(|op| op == Op::Barrier) || !waiting.is_empty() }
    }

    /// How many gangs are under way at once.
    pub fn fibers(&self) -> u32 {
        if self.waits { self.count } else { 1 }
    }
}
