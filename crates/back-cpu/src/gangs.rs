//! How a block's threads are dealt out to vector lanes.

use crate::{Options, VectorUnit};
use warpsmith_ir::limits::MAX_BLOCK_THREADS;
use warpsmith_ir::{Kernel, Op, Type};
use warpsmith_opt::analysis::{counts_on_lockstep, takes_lock, waiting_loops};
use warpsmith_opt::has;

pub struct Gangs {
    pub lanes: u32,
    /// How many gangs a block has, at most.
    pub count: u32,
    /// How many gangs a row of the block has, if each row starts a new gang. The thread's x is then
    /// lane-affine, and its y and z are uniform.
    pub per_row: Option<u32>,
    /// Whether gangs may wait for each other, so that each needs a frame of its own.
    waits: bool,
    /// Whether a lane may rely on running in step with the others.
    pub in_step: bool,
}

impl Gangs {
    pub fn choose(kernel: &Kernel, unit: &VectorUnit, options: &Options) -> Self {
        let usual_lanes = unit.lanes() * unit.vectors_in_flight;
        let uses = |test: fn(Op) -> bool| has(kernel, |inst| test(inst.op));
        let sees_warp = uses(|op| op.sees_warp());
        let uses_f64 = kernel.functions().any(|function| {
            function.has(|inst| function.types(&inst.results).contains(&Type::F64))
        });
        let locks = kernel.functions().any(|function| {
            waiting_loops(function).into_iter().any(|label| takes_lock(function, label))
        });
        let sees_warp = sees_warp || !locks && counts_on_lockstep(kernel);

        let lanes = match kernel.block {
            _ if sees_warp => kernel.warp_width,
            // A lane that has won a lock would wait for the lanes that still want it.
            _ if locks || options.scalar => 1,
            Some([1, 1, 1]) => 1,
            Some(block) if let Some(lanes) = one_vector_for(block, unit) => lanes,
            // Doubles take twice the registers.
            _ if uses_f64 && unit.register_count() < 32 => usual_lanes / 2,
            _ => usual_lanes,
        };
        let threads = kernel.block.map(|block| block.iter().product());
        let threads = threads.or(kernel.max_threads).unwrap_or(MAX_BLOCK_THREADS);
        let rows = kernel
            .block
            .filter(|&[x, ..]| x % lanes == 0 || x == threads || !sees_warp && 2 * x > lanes);
        let per_row = rows.map(|[x, ..]| x.div_ceil(lanes));
        let count = rows.map_or(threads.div_ceil(lanes), |[x, y, z]| x.div_ceil(lanes) * y * z);
        let waits = uses(|op| op == Op::Barrier) || !waiting_loops(&kernel.body).is_empty();
        Self { lanes, count, per_row, waits, in_step: sees_warp }
    }

    /// Whether the threads could as well run one after another.
    pub fn are_optional(&self) -> bool {
        self.lanes > 1 && !self.in_step && !self.waits
    }

    /// How many gangs are under way at once.
    pub fn fibers(&self) -> u32 {
        if self.waits { self.count } else { 1 }
    }
}

/// The lanes of the narrowest vector that holds a whole block, or that one of its rows mostly fills.
fn one_vector_for(block @ [x, y, z]: [u32; 3], unit: &VectorUnit) -> Option<u32> {
    let lanes = unit.lanes();
    let is_enough = x * y * z <= lanes || x > lanes / 2 && x <= lanes;
    let narrower = unit.narrower.and_then(|narrower| one_vector_for(block, narrower));
    narrower.or(is_enough.then_some(lanes))
}
