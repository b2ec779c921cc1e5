//! A quicker end to the CPU's sort, for keys with no values that are spread evenly.
//!
//! One pass deals a bucket's keys into bins of a few each. Then a warp goes along them, and sorts
//! overlapping windows with Batcher's bitonic network, so that every bin lies whole in some window.

use super::digits::{DIGITS, bits_from, last_key, rank_of, with_rank};
use crate::primitives::grid;
use crate::warp::share_out;
use warpsmith::prelude::*;
use warpsmith::{DeviceKind, Result};

const LANES: usize = WARP_SIZE as usize;
const HALF: usize = LANES / 2;
/// A bin is meant to have up to this many keys on average, so that hardly any has more than `HALF + 1`.
const USUAL_KEYS: usize = 4;

/// Sorts what buckets it can, by their lowest `passes` digits, of which there are at least two. It marks
/// those as done, and their keys end where so many passes would leave them.
pub fn sort_by_bins<K: Number>(
    passes: u8,
    buckets: &View<u64>,
    keys: &mut View<K>,
    other_keys: &mut View<K>,
    are_done: &mut View<u64>,
) -> Result<()> {
    let device = buckets.device();
    let launch = match (device.kind(), size_of::<K>()) {
        (DeviceKind::Cpu, 8) => deal_and_sort::<K, u64, { 1 << 15 }>,
        (DeviceKind::Cpu, _) => deal_and_sort::<K, u32, { 1 << 15 }>,
        (_, 8) => deal_and_sort::<K, u64, { 1 << 10 }>,
        _ => deal_and_sort::<K, u32, { 1 << 10 }>,
    };
    launch(device, grid(DIGITS, [LANES, 1]), passes, buckets, keys, other_keys, are_done)
}

/// `R` is the unsigned type of a key's size.
#[kernel]
fn deal_and_sort<K: Number, R: Number, const MOST_BINS: usize>(
    passes: u8,
    buckets: &[u64],
    keys: &mut [K],
    other_keys: &mut [K],
    are_done: &mut [u64],
) {
    let bucket = block_idx().x as usize;
    let (start, end) = (buckets[bucket] as usize, buckets[bucket + 1] as usize);
    let (keys, other_keys) = (&mut keys[start..end], &mut other_keys[start..end]);
    // A bucket a little longer than a power of two is not worth twice the bins.
    let bins = ((keys.len() - keys.len() / 8) / USUAL_KEYS).next_power_of_two();
    if bins > MOST_BINS {
        return;
    }
    let shift = 8 * u32::from(passes) - bins.trailing_zeros();
    let mut counts = shared::<u32, MOST_BINS>();
    let counts = &mut counts[..bins];
    let bin_of = |key: K| bits_from(key, shift) & (bins - 1);
    let lane = lane_id() as usize;
    share_out(bins as u32, |bin| counts[bin as usize] = 0);
    sync_threads();
    if lane == 0 {
        visit_keys(keys, |index, key| {
            // Written in order, the other buffer comes to the cache far sooner than a scatter would bring it.
            other_keys[index] = key;
            counts[bin_of(key)] += 1;
        });
    }
    sync_threads();
    if !find_starts(counts) {
        return;
    }
    sync_threads();
    if lane == 0 {
        visit_keys(keys, |_, key| {
            let next = &mut counts[bin_of(key)];
            other_keys[std::mem::replace(next, *next + 1) as usize] = key;
        });
        are_done[bucket] = 1;
    }
    sync_threads();
    let mut earlier = R::MIN;
    for first in (0..keys.len() + HALF).step_by(LANES) {
        let key = if first + lane < keys.len() { other_keys[first + lane] } else { last_key() };
        let window = sort_window(rank_of(key).cast::<R>());
        let straddling = merge(if lane < HALF { window } else { earlier }, LANES);
        earlier = window;
        sync_threads();
        let place = (first + lane).wrapping_sub(HALF);
        if place < keys.len() && passes.is_multiple_of(2) {
            keys[place] = with_rank(straddling.cast());
        } else if place < keys.len() {
            other_keys[place] = with_rank(straddling.cast());
        }
    }
}

/// Turns the counts into the places of the bins, and says whether all are short enough.
#[device]
fn find_starts(counts: &mut [u32]) -> bool {
    let (lane, mut before, mut most) = (lane_id() as usize, 0, 0);
    for first in (0..counts.len()).step_by(LANES) {
        let count = if first + lane < counts.len() { counts[first + lane] } else { 0 };
        let sum = warp_scan(count, |a, b| a + b);
        if first + lane < counts.len() {
            counts[first + lane] = before + sum - count;
        }
        (before, most) = (before + shuffle(sum, WARP_SIZE - 1), max(most, count));
    }
    warp_all(most as usize <= HALF + 1)
}

#[device]
fn sort_window<R: Number>(mut rank: R) -> R {
    for level in 1..=LANES.ilog2() {
        rank = merge(rank, 1 << level);
    }
    rank
}

/// Sorts each group of `width` lanes, whose halves are sorted.
#[device]
fn merge<R: Number>(mut rank: R, width: usize) -> R {
    for step in 1..=width.ilog2() {
        let distance = width as u32 >> step;
        let other = shuffle_xor(rank, if step == 1 { 2 * distance - 1 } else { distance });
        rank = if lane_id() & distance == 0 { min(rank, other) } else { max(rank, other) };
    }
    rank
}

/// In order, with one test of the end for every four.
#[device]
pub fn visit_keys<K: Number>(keys: &[K], mut visit: impl FnMut(usize, K)) {
    for (batch, four) in keys.chunks_exact(4).enumerate() {
        let four = [four[0], four[1], four[2], four[3]];
        for (at, key) in four.into_iter().enumerate() {
            visit(4 * batch + at, key);
        }
    }
    let done = keys.len() / 4 * 4;
    for (at, &key) in keys[done..].iter().enumerate() {
        visit(done + at, key);
    }
}
