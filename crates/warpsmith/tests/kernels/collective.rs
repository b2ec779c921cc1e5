//! Reductions and scans across a block.

use crate::harness::{check, on_each_device, one_block};
use warpsmith::prelude::*;

const SAME: (u32, u32) = (1, 0);

/// Composes two maps of the form `a * x + b`, so that a wrong order shows.
#[device]
fn compose((a, b): (u32, u32), (c, d): (u32, u32)) -> (u32, u32) {
    (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d))
}

#[device]
fn map_of(seed: u32, turn: u32) -> (u32, u32) {
    (2 * seed + 3, seed ^ turn)
}

#[kernel]
#[allow(clippy::redundant_closure, reason = "a kernel cannot pass a function by name")]
fn in_turns(seeds: &[u32], out: &mut [[u32; 4]]) {
    let thread = (warp_id() * WARP_SIZE + lane_id()) as usize;
    // The optimiser cannot count the turns, so each uses the memory of the one before.
    for turn in 0..seeds[0] {
        let mine = map_of(seeds[thread], turn);
        let (before, total) = block_scan(mine, SAME, |a, b| compose(a, b));
        let reduced = block_reduce(mine, |a, b| compose(a, b));
        out[thread] = [before.1, total.1, reduced.1, block_sum(seeds[thread])];
    }
}

#[test]
fn a_block_of_any_shape_combines_in_order() {
    for block in [[1, 1, 1], [20, 1, 1], [32, 1, 1], [33, 1, 1], [7, 5, 3], [1024, 1, 1]] {
        let seeds = Vec::from_iter(2..2 + block.iter().product::<u32>());
        let up_to = |end| seeds[..end].iter().map(|&seed| map_of(seed, 1)).fold(SAME, compose).1;
        let (total, sum) = (up_to(seeds.len()), seeds.iter().sum());
        let expected = Vec::from_iter((0..seeds.len()).map(|i| [up_to(i), total, total, sum]));
        check(in_turns::kernel(), Grid::new([1; 3], block), &seeds, &expected);
    }
}

#[kernel]
fn without_some(first: u32, end: u32, out: &mut [u32]) {
    if (first..end).contains(&thread_idx().x) {
        return;
    }
    out[global_index()] = block_sum(1);
}

#[test]
fn a_sum_that_some_threads_leave_out_is_a_fault() {
    on_each_device(without_some::kernel(), |device| {
        let mut out = device.zeros(100)?;
        let absent = [(20, 3, 4), (100, 99, 100), (100, 0, 32), (100, 32, 96), (100, 96, 100)];
        for (threads, first, end) in absent {
            let launched = without_some(device, one_block(threads), first, end, &mut out);
            let error = launched.and_then(|()| device.wait()).unwrap_err();
            assert!(error.to_string().contains("every thread must call"), "{error}");
        }
        Ok(())
    });
}
