//! Radix sort for a CPU, whose threads never wait for each other.
//!
//! A pass over memory counts each tile's digits, sums the counts, and moves the keys. If the highest
//! digit that differs splits the keys evenly, that is the only such pass: one thread then sorts each
//! bucket by the lower digits, while it stays in the cache, unless `bins` has done so.

use super::bins::{sort_by_bins, visit_keys};
use super::digits::{DIGITS, digit_of};
use crate::primitives::grid;
use crate::primitives::share::part;
use warpsmith::prelude::*;
use warpsmith::{DeviceKind, Result};

/// A bucket of up to this many keys stays in the cache. A longer one is worth it only if it is one
/// of many, so that the threads have enough to share.
const SHORT_BUCKET: u64 = 64 << 10;
const FEWEST_BUCKETS: u64 = 32;
/// A tile is put in order in the cache, and each digit's keys then leave for memory together, since
/// memory copes badly with 256 streams. This many words hold them, or with little shared memory the second.
const TILE_WORDS: [usize; 2] = [56 * DIGITS, 8 * DIGITS];

/// Keys with their values, of which there are none unless the sort is of pairs.
pub type Pairs<'a, K, V> = (&'a mut View<K>, &'a mut View<V>);

/// How many keys fill a tile of so many words.
#[device]
fn tile_len<K: Number, V: Number>(words: usize) -> usize {
    8 * words / max(size_of::<K>(), size_of::<V>())
}

fn tile_words(device: &Device) -> usize {
    TILE_WORDS[usize::from(device.kind() != DeviceKind::Cpu)]
}

/// How many counters, all zero, a sort needs: two rows for the buckets, one for each tile, and one for their ends.
pub fn counters<K: Number, V: Number>(keys: &View<K>) -> usize {
    (3 + keys.len().div_ceil(tile_len::<K, V>(tile_words(keys.device())))) * DIGITS + 1
}

pub fn sort<'a, K: Number, V: Number, const PAIRS: bool>(
    (keys, values): (&View<K>, &View<V>),
    sorted: Pairs<'a, K, V>,
    spare: Pairs<'a, K, V>,
    counters: &mut View<u64>,
) -> Result<()> {
    let device = keys.device();
    let tile_len = tile_len::<K, V>(tile_words(device));
    let tiles = grid(keys.len().div_ceil(tile_len), [1, 1]);
    let (mut buckets, mut rest) = counters.split_at_mut(DIGITS + 1)?;
    let (mut are_done, mut places) = rest.split_at_mut(DIGITS)?;
    let mut count = |keys: &View<K>, pass: usize, places: &mut View<u64>| {
        count_tiles(device, tiles, tile_len, pass as u8, keys, places)?;
        find_places(device, grid(1, [DIGITS, 1]), places, &mut buckets)?;
        let starts = buckets.to_vec()?;
        Ok(starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0))
    };
    let mut top = size_of::<K>() - 1;
    let mut longest = count(keys, top, &mut places)?;
    while top > 0 && longest == keys.len() as u64 {
        top -= 1;
        longest = count(keys, top, &mut places)?;
    }
    let spread = match device.kind() {
        DeviceKind::Cpu => spread::<K, V, PAIRS, { TILE_WORDS[0] }>,
        _ => spread::<K, V, PAIRS, { TILE_WORDS[1] }>,
    };
    // There are `top + 1` passes either way, and the last must write to the caller's buffers.
    let (mut to, mut from) = if top.is_multiple_of(2) { (sorted, spare) } else { (spare, sorted) };
    if top == 0 || longest <= SHORT_BUCKET.max(keys.len() as u64 / FEWEST_BUCKETS) {
        spread(device, tiles, top as u8, keys, values, to.0, to.1, &places)?;
        if !PAIRS && top > 1 {
            sort_by_bins(top as u8, &buckets, to.0, from.0, &mut are_done)?;
        }
        let each = grid(DIGITS, [1, 1]);
        return sort_buckets::<K, V, PAIRS>(
            device, each, top as u8, &buckets, &are_done, to.0, to.1, from.0, from.1,
        );
    }
    for pass in 0..=top {
        let (keys, values) = if pass == 0 { (keys, values) } else { (&*from.0, &*from.1) };
        count(keys, pass, &mut places)?;
        spread(device, tiles, pass as u8, keys, values, to.0, to.1, &places)?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}

/// Fills a row of `counts` for each tile.
#[kernel]
fn count_tiles<K: Number>(tile_len: usize, pass: u8, keys: &[K], counts: &mut [u64]) {
    let tile = block_idx().x as usize;
    // A repeated digit would wait for its own count, so keys take the copies in turn.
    let mut copies = [[0u32; DIGITS]; 4];
    let keys = part(keys, tile * tile_len, tile_len);
    for four in keys.chunks_exact(4) {
        for (copy, &key) in copies.iter_mut().zip(four) {
            copy[digit_of(key, pass)] += 1;
        }
    }
    for &key in &keys[keys.len() / 4 * 4..] {
        copies[0][digit_of(key, pass)] += 1;
    }
    for (digit, count) in counts[tile * DIGITS..][..DIGITS].iter_mut().enumerate() {
        *count = copies.iter().map(|copy| u64::from(copy[digit])).sum();
    }
}

/// With a thread for each digit, turns each count into the place where those keys go. The last
/// row gets the places after them all.
#[kernel]
fn find_places(counts: &mut [u64], buckets: &mut [u64]) {
    let digit = thread_idx().x as usize;
    let column = (0..counts.len() / DIGITS - 1).map(|tile| tile * DIGITS + digit);
    let total = column.clone().map(|at| counts[at]).sum();
    let mut place = block_scan(total, 0u64, |a, b| a + b).0;
    buckets[digit] = place;
    for at in column {
        place += std::mem::replace(&mut counts[at], place);
    }
    counts[counts.len() - DIGITS + digit] = place;
    if digit == DIGITS - 1 {
        buckets[DIGITS] = place;
    }
}

/// Moves a tile's keys to the places of their digits, and keeps ties as they are.
#[kernel]
fn spread<K: Number, V: Number, const PAIRS: bool, const WORDS: usize>(
    pass: u8,
    keys: &[K],
    values: &[V],
    keys_out: &mut [K],
    values_out: &mut [V],
    places: &[u64],
) {
    let tile = block_idx().x as usize;
    let len = tile_len::<K, V>(WORDS);
    let (keys, values) = (part(keys, tile * len, len), part(values, tile * len, len));
    let (firsts, lasts) = places[tile * DIGITS..][..2 * DIGITS].split_at(DIGITS);
    let (mut next, mut sum) = ([0; DIGITS], 0);
    for digit in 0..DIGITS {
        next[digit] = sum;
        sum += (lasts[digit] - firsts[digit]) as usize;
    }
    let (mut key_words, mut value_words) = (shared::<u64, WORDS>(), shared::<u64, WORDS>());
    let held_keys = cast_slice_mut::<u64, K>(&mut key_words);
    let held_values = cast_slice_mut::<u64, V>(&mut value_words);
    scatter::<K, V, PAIRS>(pass, &mut next, keys, values, held_keys, held_values);

    let mut start = 0;
    for digit in 0..DIGITS {
        let (place, end) = (firsts[digit] as usize, next[digit]);
        copy_run(&held_keys[start..end], &mut keys_out[place..][..end - start]);
        if PAIRS {
            copy_run(&held_values[start..end], &mut values_out[place..][..end - start]);
        }
        start = end;
    }
}

/// Reads a few elements before it writes any, so that they can move as vectors. The last few overlap
/// those before them.
#[device]
fn copy_run<T: Number>(from: &[T], to: &mut [T]) {
    const AT_ONCE: usize = 8;
    if from.len() < AT_ONCE {
        return to.copy_from_slice(from);
    }
    for piece in 0..from.len().div_ceil(AT_ONCE) {
        let start = min(piece * AT_ONCE, from.len() - AT_ONCE);
        let (from, to) = (&from[start..][..AT_ONCE], &mut to[start..][..AT_ONCE]);
        let some: [T; AT_ONCE] = std::array::from_fn(|at| from[at]);
        to.copy_from_slice(&some);
    }
}

/// Sorts each bucket that is not done by its lowest `passes` digits. Each pass goes to the other buffers.
#[kernel]
fn sort_buckets<K: Number, V: Number, const PAIRS: bool>(
    passes: u8,
    buckets: &[u64],
    are_done: &[u64],
    keys: &mut [K],
    values: &mut [V],
    other_keys: &mut [K],
    other_values: &mut [V],
) {
    let bucket = block_idx().x as usize;
    let (start, end) = (buckets[bucket] as usize, buckets[bucket + 1] as usize);
    if passes == 0 || start == end || are_done[bucket] != 0 {
        return;
    }
    let (keys, other_keys) = (&mut keys[start..end], &mut other_keys[start..end]);
    let paired = if PAIRS { start..end } else { 0..0 };
    let (values, other_values) = (&mut values[paired.clone()], &mut other_values[paired]);
    let mut counts = [[0usize; DIGITS]; 7];
    visit_keys(keys, |index, key| {
        // Written in order, the other buffers come to the cache far sooner than a scatter would bring them.
        other_keys[index] = key;
        if PAIRS {
            other_values[index] = V::ZERO;
        }
        for (pass, counts) in counts[..size_of::<K>() - 1].iter_mut().enumerate() {
            counts[digit_of(key, pass as u8)] += 1;
        }
    });
    for (pass, places) in counts[..size_of::<K>() - 1].iter_mut().enumerate() {
        if pass >= usize::from(passes) {
            break;
        }
        let mut sum = 0;
        for place in places.iter_mut() {
            sum += std::mem::replace(place, sum);
        }
        if pass % 2 == 0 {
            scatter::<K, V, PAIRS>(pass as u8, places, keys, values, other_keys, other_values);
        } else {
            scatter::<K, V, PAIRS>(pass as u8, places, other_keys, other_values, keys, values);
        }
    }
}

#[device]
fn scatter<K: Number, V: Number, const PAIRS: bool>(
    pass: u8,
    places: &mut [usize; DIGITS],
    keys: &[K],
    values: &[V],
    keys_out: &mut [K],
    values_out: &mut [V],
) {
    visit_keys(keys, |index, key| {
        let next = &mut places[digit_of(key, pass)];
        let place = std::mem::replace(next, *next + 1);
        keys_out[place] = key;
        if PAIRS {
            values_out[place] = values[index];
        }
    });
}
