//! Reduction, in two launches: each block to a partial result, and then one block over those.

use super::operation::{MAX, MIN, SUM, combine, combine_lanes, identity};
use super::share::{block_share, blocks_for, sweep, visit};
use super::tile::LANES;
use super::{Operation, Primitives, Shape, expect_len, grid};
use warpsmith::Result;
use warpsmith::prelude::*;

pub(super) const THREADS: usize = 256;
/// Memory gives more to a CPU's core that reads in several places at once.
const STREAMS: usize = 8;

impl Primitives {
    /// Combines all of `values` into the one element of `result`.
    ///
    /// Each value is first cast to the result's type, as by `as`, so a sum can be wider than its
    /// terms. A sum of floats has the same bits in every run on the same view.
    ///
    /// ```
    /// # use warpsmith_kernels::primitives::{Operation, Primitives};
    /// # let device = warpsmith::Device::best()?;
    /// # let mut primitives = Primitives::new(&device)?;
    /// let (bytes, mut sum) = (device.upload(&[200u8, 100, 50])?, device.zeros::<u64>(1)?);
    /// primitives.reduce(Operation::Sum, &bytes, &mut sum)?;
    /// assert_eq!(sum.to_vec()?, [350]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn reduce<T: Number, R: Number>(
        &mut self,
        operation: Operation,
        values: &View<T>,
        result: &mut View<R>,
    ) -> Result<()> {
        expect_len("result", result.len(), 1)?;
        let blocks = blocks_for(values, self.shape);
        if blocks == 1 {
            return launch(&self.device, self.shape, operation, values, result);
        }
        let mut bytes = self.spare[0].resize(blocks * size_of::<R::Wide>())?;
        let mut partials = bytes.cast_mut::<R::Wide>()?;
        launch(&self.device, self.shape, operation, values, &mut partials)?;
        launch(&self.device, self.shape, operation, &partials, result)
    }
}

/// Starts a block for each of `results`.
fn launch<T: Number, R: Number>(
    device: &Device,
    shape: Shape,
    operation: Operation,
    values: &View<T>,
    results: &mut View<R>,
) -> Result<()> {
    let reduce = match (shape, operation) {
        (Shape::Gpu, Operation::Sum) => reduce_in_blocks::<T, R, SUM>,
        (Shape::Gpu, Operation::Min) => reduce_in_blocks::<T, R, MIN>,
        (Shape::Gpu, Operation::Max) => reduce_in_blocks::<T, R, MAX>,
        (Shape::Cpu, Operation::Sum) => reduce_in_warps::<T, R, SUM>,
        (Shape::Cpu, Operation::Min) => reduce_in_warps::<T, R, MIN>,
        (Shape::Cpu, Operation::Max) => reduce_in_warps::<T, R, MAX>,
    };
    let threads = if shape == Shape::Gpu { THREADS } else { LANES };
    reduce(device, grid(results.len(), [threads, 1]), values, results)
}

#[kernel]
pub(super) fn reduce_in_blocks<T: Number, R: Number, const OP: u8>(
    values: &[T],
    results: &mut [R],
) {
    let mut mine = identity::<R::Wide, OP>();
    visit(values, |value| mine = combine::<R::Wide, OP>(mine, value.cast()));
    let total = block_reduce(mine, |a: R::Wide, b| combine::<R::Wide, OP>(a, b));
    if thread_idx().x == 0 {
        results[block_idx().x as usize] = total.cast();
    }
}

#[kernel]
fn reduce_in_warps<T: Number, R: Number, const OP: u8>(values: &[T], results: &mut [R]) {
    let (share, mut mine) = (block_share(values, LANES), identity::<R::Wide, OP>());
    let run = share.len() / (STREAMS * LANES) * LANES;
    for start in (0..run).step_by(LANES) {
        let item = |stream: usize| share[stream * run + start + lane_id() as usize].cast();
        let across = (1..STREAMS).map(item).fold(item(0), combine::<R::Wide, OP>);
        mine = combine::<R::Wide, OP>(mine, across);
    }
    let rest = &share[STREAMS * run..];
    sweep(rest.len(), |i| mine = combine::<R::Wide, OP>(mine, rest[i].cast()));
    let total = combine_lanes::<R::Wide, OP>(mine);
    if lane_id() == 0 {
        results[block_idx().x as usize] = total.cast();
    }
}
