//! Reductions and scans across a warp or a block, written in the kernel language itself.

use crate::{Data, Number, device};
use warpsmith_front_rust::vocabulary::*;

const MOST_WARPS: usize = 32;

/// The values of this lane and those below it, combined in order. All of those lanes must be here.
///
/// `combine` must be associative.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn highest_so_far(values: &mut [u32]) {
///     values[global_index()] = warp_scan(values[global_index()], |a, b| a.max(b));
/// }
///
/// let device = Device::best()?;
/// let mut values = device.upload(&[3, 1, 4, 1])?;
/// highest_so_far(&device, Grid::new([1; 3], [4, 1, 1]), &mut values)?;
/// assert_eq!(values.to_vec()?, [3, 3, 4, 4]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[device]
pub fn warp_scan<T: Data + Copy + 'static>(mut value: T, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..WARP_SIZE.ilog2() {
        let below = shuffle_up(value, 1 << step);
        if lane_id() >= 1 << step {
            value = combine(below, value);
        }
    }
    value
}

/// The values of all the block's threads, combined in order. Every thread must call it, or the
/// launch fails, and each gets the same result.
///
/// `combine` must be associative. The block may have any shape, and x counts fastest. A call may
/// wait for the block, but does not stand in for `sync_threads`.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn find_peak(values: &[f32], peak: &mut u32) {
///     let mine = (values[global_index()], thread_idx().x);
///     let (_, index) = block_reduce(mine, |a, b| if b.0 > a.0 { b } else { a });
///     if thread_idx().x == 0 {
///         *peak = index;
///     }
/// }
///
/// let device = Device::best()?;
/// let (values, mut peak) = (device.upload(&[0.5, 2.0, 1.0])?, device.zeros(1)?);
/// find_peak(&device, Grid::new([1; 3], [3, 1, 1]), &values, &mut peak)?;
/// assert_eq!(peak.to_vec()?, [1]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[device]
pub fn block_reduce<T: Data + Copy + 'static>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let within = warp_scan(value, &combine);
    across_warps(within, within, &combine).1
}

/// [`block_reduce()`] by adding. Floats are added in the same order on every device.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn to_shares(values: &mut [f32]) {
///     let mine = values[global_index()];
///     values[global_index()] = mine / block_sum(mine);
/// }
///
/// let device = Device::best()?;
/// let mut values = device.upload(&[1.0, 3.0])?;
/// to_shares(&device, Grid::new([1; 3], [2, 1, 1]), &mut values)?;
/// assert_eq!(values.to_vec()?, [0.25, 0.75]);
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[device]
pub fn block_sum<T: Number>(value: T) -> T {
    block_reduce(value, |a, b| a + b)
}

/// The values of the threads before this one, combined in order, and then those of the whole block.
/// The first thread gets `identity`, which `combine` must leave out of any result.
///
/// The rules of [`block_reduce()`] apply.
///
/// ```
/// # use warpsmith::prelude::*;
/// #[kernel]
/// fn keep_odd(values: &[u32], kept: &mut [u32], count: &mut u32) {
///     let mine = values[global_index()];
///     let (place, total) = block_scan(mine % 2, 0, |a, b| a + b);
///     if mine % 2 == 1 {
///         kept[place as usize] = mine;
///     }
///     if thread_idx().x == 0 {
///         *count = total;
///     }
/// }
///
/// let device = Device::best()?;
/// let (values, mut kept) = (device.upload(&[2, 7, 8, 1])?, device.zeros(4)?);
/// let mut count = device.zeros(1)?;
/// keep_odd(&device, Grid::new([1; 3], [4, 1, 1]), &values, &mut kept, &mut count)?;
/// assert_eq!((kept.to_vec()?, count.to_vec()?), (vec![7, 1, 0, 0], vec![2]));
/// # Ok::<(), warpsmith::Error>(())
/// ```
#[device]
pub fn block_scan<T: Data + Copy + 'static>(
    value: T,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> (T, T) {
    let within = warp_scan(value, &combine);
    let (before, total) = across_warps(within, identity, &combine);
    let below = shuffle_up(within, 1);
    (if lane_id() == 0 { before } else { combine(before, below) }, total)
}

/// From a scan within each warp: what the warps before this one come to, or `nothing` in the first,
/// and what all come to.
#[device]
fn across_warps<T: Data + Copy + 'static>(
    within: T,
    nothing: T,
    combine: impl Fn(T, T) -> T,
) -> (T, T) {
    let threads = block_dim().x * block_dim().y * block_dim().z;
    let lanes = min(WARP_SIZE, threads - warp_id() * WARP_SIZE);
    assert!(active_mask().count_ones() == lanes, "every thread must call a block's sum or scan");
    if threads <= WARP_SIZE {
        return (nothing, shuffle(within, threads - 1));
    }
    // A barrier passes over warps that have returned, so each warp watches for the next.
    let (mut totals, mut has_come) = (shared::<T, MOST_WARPS>(), shared::<u32, MOST_WARPS>());
    let (warps, is_last) = (threads.div_ceil(WARP_SIZE), lane_id() == lanes - 1);
    let own = warp_id() as usize % MOST_WARPS;
    let watched = ((warp_id() + 1) % warps) as usize % MOST_WARPS;
    if is_last {
        (totals[own], has_come[watched]) = (within, 0);
    }
    sync_threads();
    if is_last {
        has_come[own] = 1;
    }
    let (mut before, mut total) = (nothing, totals[0]);
    for warp in 1..warps {
        if warp == warp_id() {
            before = total;
        }
        total = combine(total, totals[warp as usize]);
    }
    // The next turn of a loop around this call writes the same memory.
    sync_threads();
    assert!(!is_last || has_come[watched] == 1, "every thread must call a block's sum or scan");
    (before, total)
}
