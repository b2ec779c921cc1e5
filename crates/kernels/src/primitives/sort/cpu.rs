//! Radix sort for a CPU, whose threads never wait for each other.
//!
//! A pass over memory counts each tile's digits, sums the counts, and moves the keys. If the highest
//! digit that differs splits the keys evenly, that is the only such pass: one thread then sorts each
//! bucket by the lower digits, while it stays in the cache.

use super::digits::{DIGITS, digit_of};
use crate::primitives::grid;
use crate::primitives::share::part;
use warpsmith::prelude::*;
use warpsmith::{DeviceKind, Result};

const TILE: usize = 64 << 10;
/// A bucket of up to this many keys stays in the cache. A longer one is worth it only if it is one
/// of many, so that the threads have enough to share.
const SHORT_BUCKET: u64 = 64 << 10;
const FEWEST_BUCKETS: u64 = 32;
/// Keys leave for memory a few cache lines at a time, since a cache copes badly with 256 streams.
/// This many words hold them meanwhile, or with little shared memory the second.
const HOLDING_WORDS: [usize; 2] = [32 * DIGITS, 8 * DIGITS];

/// Keys with their values, of which there are none unless the sort is of pairs.
pub type Pairs<'a, K, V> = (&'a mut View<K>, &'a mut View<V>);

/// How many counters a sort of so many keys needs.
pub fn counters(keys: usize) -> usize {
    (1 + keys.div_ceil(TILE)) * DIGITS + 1
}

pub fn sort<'a, K: Number, V: Number, const PAIRS: bool>(
    (keys, values): (&View<K>, &View<V>),
    sorted: Pairs<'a, K, V>,
    spare: Pairs<'a, K, V>,
    counters: &mut View<u64>,
) -> Result<()> {
    let device = keys.device();
    let tiles = grid(keys.len().div_ceil(TILE), [1, 1]);
    let (mut buckets, mut places) = counters.split_at_mut(DIGITS + 1)?;
    let mut count = |keys: &View<K>, pass: usize, places: &mut View<u64>| {
        count_tiles(device, tiles, pass as u8, keys, places)?;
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
        DeviceKind::Cpu => spread::<K, V, PAIRS, { HOLDING_WORDS[0] }>,
        _ => spread::<K, V, PAIRS, { HOLDING_WORDS[1] }>,
    };
    // There are `top + 1` passes either way, and the last must write to the caller's buffers.
    let (mut to, mut from) = if top.is_multiple_of(2) { (sorted, spare) } else { (spare, sorted) };
    if top == 0 || longest <= SHORT_BUCKET.max(keys.len() as u64 / FEWEST_BUCKETS) {
        spread(device, tiles, top as u8, keys, values, to.0, to.1, &places)?;
        let each = grid(DIGITS, [1, 1]);
        return sort_buckets::<K, V, PAIRS>(
            device, each, top as u8, &buckets, to.0, to.1, from.0, from.1,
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
fn count_tiles<K: Number>(pass: u8, keys: &[K], counts: &mut [u64]) {
    let tile = block_idx().x as usize;
    // A repeated digit would wait for its own count, so keys take the copies in turn.
    let mut copies = [[0u32; DIGITS]; 4];
    let keys = part(keys, tile * TILE, TILE);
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

/// With a thread for each digit, turns each count into the place where those keys go.
#[kernel]
fn find_places(counts: &mut [u64], buckets: &mut [u64]) {
    let digit = thread_idx().x as usize;
    let column = (0..counts.len() / DIGITS).map(|tile| tile * DIGITS + digit);
    let total = column.clone().map(|at| counts[at]).sum();
    let mut place = block_scan(total, 0u64, |a, b| a + b).0;
    buckets[digit] = place;
    for at in column {
        place += std::mem::replace(&mut counts[at], place);
    }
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
    let run = 8 * WORDS / DIGITS / max(size_of::<K>(), size_of::<V>());
    let (mut key_words, mut value_words) = (shared::<u64, WORDS>(), shared::<u64, WORDS>());
    let key_lines = cast_slice_mut::<u64, K>(&mut key_words);
    let value_lines = cast_slice_mut::<u64, V>(&mut value_words);
    let mut next = [0; DIGITS];
    next.copy_from_slice(&places[tile * DIGITS..][..DIGITS]);
    let mut held = [0u8; DIGITS];

    let values = part(values, tile * TILE, TILE);
    for (index, &key) in unroll(2, part(keys, tile * TILE, TILE).iter().enumerate()) {
        let digit = digit_of(key, pass);
        let at = usize::from(held[digit]) % run;
        held[digit] = (at + 1) as u8;
        key_lines[digit * run + at] = key;
        if PAIRS {
            value_lines[digit * run + at] = values[index];
        }
        if at == run - 1 {
            let place = next[digit] as usize;
            next[digit] += run as u64;
            copy_line(&key_lines[digit * run..][..run], &mut keys_out[place..][..run]);
            if PAIRS {
                copy_line(&value_lines[digit * run..][..run], &mut values_out[place..][..run]);
            }
        }
    }
    for digit in 0..DIGITS {
        let (place, left) = (next[digit] as usize, usize::from(held[digit]) % run);
        keys_out[place..][..left].copy_from_slice(&key_lines[digit * run..][..left]);
        if PAIRS {
            values_out[place..][..left].copy_from_slice(&value_lines[digit * run..][..left]);
        }
    }
}

/// Reads a few elements before it writes any, so that they can move as one vector.
#[device]
fn copy_line<T: Number>(from: &[T], to: &mut [T]) {
    for (from, to) in from.chunks_exact(4).zip(to.chunks_exact_mut(4)) {
        let four = [from[0], from[1], from[2], from[3]];
        to.copy_from_slice(&four);
    }
}

/// Sorts each bucket by its lowest `passes` digits. Each pass goes to the other buffers.
#[kernel]
fn sort_buckets<K: Number, V: Number, const PAIRS: bool>(
    passes: u8,
    buckets: &[u64],
    keys: &mut [K],
    values: &mut [V],
    other_keys: &mut [K],
    other_values: &mut [V],
) {
    let bucket = block_idx().x as usize;
    let (start, end) = (buckets[bucket] as usize, buckets[bucket + 1] as usize);
    if passes == 0 || start == end {
        return;
    }
    let (keys, other_keys) = (&mut keys[start..end], &mut other_keys[start..end]);
    let paired = if PAIRS { start..end } else { 0..0 };
    let (values, other_values) = (&mut values[paired.clone()], &mut other_values[paired]);
    let mut counts = [[0usize; DIGITS]; 7];
    for &key in unroll(2, &*keys) {
        for (pass, counts) in counts[..size_of::<K>() - 1].iter_mut().enumerate() {
            counts[digit_of(key, pass as u8)] += 1;
        }
    }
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
    for (index, &key) in unroll(4, keys.iter().enumerate()) {
        let next = &mut places[digit_of(key, pass)];
        let place = std::mem::replace(next, *next + 1);
        keys_out[place] = key;
        if PAIRS {
            values_out[place] = values[index];
        }
    }
}
