//! One pass of the sort, which moves keys into the order of one digit and keeps ties as they are.

use super::digits::{DIGITS, Post, digit_of, last_key};
use crate::primitives::share::{part, take_ticket};
use crate::primitives::tile::LANES;
use warpsmith::prelude::*;

/// A GPU's block has a thread for each digit.
const WARPS: usize = DIGITS / LANES;
/// As many words as keep all of a block's shared memory within 32 KiB.
const MOST_ITEMS: usize = 20;

/// How many keys a GPU's thread holds.
#[device]
pub fn items<K: Number, V: Number>() -> usize {
    if size_of::<K>() == 8 || size_of::<V>() == 8 { MOST_ITEMS / 2 } else { MOST_ITEMS }
}

/// Sorts the tile in shared memory first, so that the keys of each digit leave as one run.
#[kernel]
pub fn move_in_blocks<K: Number, V: Number, const PAIRS: bool>(
    pass: u8,
    keys: &[K],
    values: &[V],
    keys_out: &mut [K],
    values_out: &mut [V],
    starts: &[u64],
    tickets: &mut u64,
    posts: &mut [u64],
) {
    let (thread, warp, items) = (thread_idx().x as usize, warp_id() as usize, items::<K, V>());
    let mut counts = shared::<[u32; DIGITS], WARPS>();
    counts.iter_mut().for_each(|row| row[thread] = 0);
    let tile = take_ticket(tickets);

    // What fills up the last tile sorts after every key, and so has no place in the output.
    let (mut held, mut places) = (read_items(keys, tile, items, last_key::<K>()), [0; MOST_ITEMS]);
    for item in 0..items {
        places[item] = rank_in_warp(digit_of(held[item], pass), &mut counts[warp]);
    }
    sync_threads();

    // Each thread turns the warps' counts of its digit into their first places in the tile.
    let post = Post { pass, tile, digit: thread };
    let by_warp: [u32; WARPS] = std::array::from_fn(|warp| counts[warp][thread]);
    let own = by_warp.iter().sum();
    post.announce(posts, own);
    let (first, _) = block_scan(own, 0, |a, b| a + b);
    let mut next = first;
    for (row, count) in counts.iter_mut().zip(by_warp) {
        row[thread] = next;
        next += count;
    }
    sync_threads();

    let mut stage = shared::<u32, { DIGITS * MOST_ITEMS }>();
    let staged = cast_slice_mut::<u32, K>(&mut stage);
    (0..items).for_each(|item| places[item] += counts[warp][digit_of(held[item], pass)]);
    (0..items).for_each(|item| staged[places[item] as usize] = held[item]);
    // For each digit, how much further on its keys lie in the output than in the tile.
    let mut shifts = shared::<u64, DIGITS>();
    shifts[thread] = (starts[thread] + post.look_back(posts, own)).wrapping_sub(first.into());
    sync_threads();

    let place = |item: usize| item * DIGITS + thread;
    let target = |key: K, item| (shifts[digit_of(key, pass)] as usize).wrapping_add(place(item));
    for (item, key) in held[..items].iter_mut().enumerate() {
        *key = staged[place(item)];
        if let Some(element) = keys_out.get_mut(target(*key, item)) {
            *element = *key;
        }
    }
    if !PAIRS {
        return;
    }

    let carried = read_items(values, tile, items, V::ZERO);
    sync_threads();
    let staged = cast_slice_mut::<u32, V>(&mut stage);
    (0..items).for_each(|item| staged[places[item] as usize] = carried[item]);
    sync_threads();
    for (item, &key) in held[..items].iter().enumerate() {
        let value = staged[place(item)];
        if let Some(element) = values_out.get_mut(target(key, item)) {
            *element = value;
        }
    }
}

/// This thread's part of a tile. Each warp has a run of it, within which the lanes take turns.
#[device]
fn read_items<T: Number>(all: &[T], tile: usize, items: usize, filler: T) -> [T; MOST_ITEMS] {
    let (tile, mut held) = (part(all, tile * DIGITS * items, DIGITS * items), [filler; MOST_ITEMS]);
    let index = |item: usize| (warp_id() as usize * items + item) * LANES + lane_id() as usize;
    // Given one path with tests, ptxas moves each load down to its use, and waits for them in turn.
    if tile.len() == DIGITS * items {
        (0..items).for_each(|item| held[item] = tile[index(item)]);
    } else {
        (0..items).for_each(|item| held[item] = tile.get(index(item)).map_or(filler, |&it| it));
    }
    held
}

/// Counts each lane's digit, and gives how many of that digit the warp has had before.
#[device]
fn rank_in_warp(digit: usize, counts: &mut [u32; DIGITS]) -> u32 {
    let mut alike = u32::MAX;
    for bit in 0..DIGITS.ilog2() {
        let is_set = digit as u32 & 1 << bit != 0;
        alike &= ballot(is_set) ^ if is_set { 0 } else { u32::MAX };
    }
    let rank = counts[digit] + (alike & !(u32::MAX << lane_id())).count_ones();
    sync_warp();
    if alike >> lane_id() == 1 {
        counts[digit] = rank + 1;
    }
    sync_warp();
    rank
}
