//! The digits of a key, and how many keys come before those with a given digit.

use crate::primitives::share::visit;
use crate::primitives::tile::{bits_of, with_bits};
use warpsmith::prelude::*;

pub const DIGITS: usize = 256;
const MOST_COUNTS: usize = 8 * DIGITS;

#[device]
fn sign_bit<K: Number>() -> u64 {
    if K::MIN < K::ZERO { 1 << (8 * size_of::<K>() - 1) } else { 0 }
}

#[device]
fn is_float<K: Number>() -> bool {
    0.5f32.cast::<K>() != K::ZERO
}

/// A form of the key that sorts as an unsigned number does. Above the key's own bits it has anything.
#[device]
pub fn rank_of<K: Number>(key: K) -> u64 {
    let bits = bits_of(key);
    let flipped =
        if is_float::<K>() && bits & sign_bit::<K>() != 0 { u64::MAX } else { sign_bit::<K>() };
    bits ^ flipped
}

#[device]
pub fn with_rank<K: Number>(rank: u64) -> K {
    let flipped =
        if is_float::<K>() && rank & sign_bit::<K>() == 0 { u64::MAX } else { sign_bit::<K>() };
    with_bits(rank ^ flipped)
}

/// The key's rank, from one of its bits up.
#[device]
pub fn bits_from<K: Number>(key: K, shift: u32) -> usize {
    if size_of::<K>() == 8 {
        (rank_of(key) >> shift) as usize
    } else {
        (rank_of(key) as u32 >> shift) as usize
    }
}

/// One byte of the key's rank.
#[device]
pub fn digit_of<K: Number>(key: K, pass: u8) -> usize {
    bits_from(key, 8 * u32::from(pass)) % DIGITS
}

/// The key whose every digit is the greatest.
#[device]
pub fn last_key<K: Number>() -> K {
    with_bits(!sign_bit::<K>())
}

/// Adds to `counts`, which has a row of digits for each pass.
#[kernel]
pub fn count_digits<K: Number>(keys: &[K], counts: &mut [u64]) {
    let mine = (thread_idx().x as usize..size_of::<K>() * DIGITS).step_by(block_dim().x as usize);
    let mut bins = shared::<u32, MOST_COUNTS>();
    mine.clone().for_each(|bin| bins[bin] = 0);
    sync_threads();
    visit(keys, |key| {
        for pass in 0..size_of::<K>() {
            atomic_add(&mut bins[pass * DIGITS + digit_of(key, pass as u8)], 1);
        }
    });
    sync_threads();
    for bin in mine.filter(|&bin| bins[bin] != 0) {
        atomic_add(&mut counts[bin], bins[bin].into());
    }
}

/// Each block turns a row of counts into the places where those digits start.
#[kernel]
pub fn find_starts(counts: &mut [u64]) {
    counts[global_index()] = block_scan(counts[global_index()], 0, |a, b| a + b).0;
}

/// Where a tile tells the later ones how many keys it has with a digit.
///
/// A post is a count above a byte that says what it counts. That byte grows from pass to pass, so
/// the posts need no clearing in between.
#[derive(Clone, Copy, Data)]
pub struct Post {
    pub pass: u8,
    pub tile: usize,
    pub digit: usize,
}

#[device]
impl Post {
    fn own_count(self) -> u8 {
        2 * self.pass + 1
    }

    fn running_count(self) -> u8 {
        2 * self.pass + 2
    }

    fn write(self, posts: &mut [u64], news: u8, count: u64) {
        atomic_store(&mut posts[self.tile * DIGITS + self.digit], count << 8 | u64::from(news));
    }

    pub fn announce(self, posts: &mut [u64], own: u32) {
        self.write(posts, self.own_count(), own.into());
    }

    /// How many keys with this digit the tiles before have.
    pub fn look_back(self, posts: &mut [u64], own: u32) -> u64 {
        let (mut before, mut unseen) = (0, self.tile);
        while unseen > 0 {
            let post = atomic_load(&posts[(unseen - 1) * DIGITS + self.digit]);
            if post as u8 >= self.own_count() {
                before += post >> 8;
                unseen = if post as u8 == self.running_count() { 0 } else { unseen - 1 };
            }
        }
        self.write(posts, self.running_count(), before + u64::from(own));
        before
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpsmith::Result;

    /// Only a busy GPU has many tiles unfinished at once, so this makes up their posts.
    #[kernel]
    fn look_past_unfinished(posts: &mut [u64], before: &mut [u64]) {
        let at = |tile| Post { pass: 1, tile, digit: global_index() };
        (0..5).for_each(|tile| at(tile).announce(posts, 1 << tile));
        at(global_index()).write(posts, at(0).running_count(), 100);
        before[global_index()] = at(5).look_back(posts, 0);
    }

    #[test]
    fn look_back_adds_up_to_the_nearest_running_count() -> Result<()> {
        for name in Device::names() {
            let device = Device::open(&name)?;
            let (mut posts, mut before) = (device.zeros(6 * DIGITS)?, device.zeros(6)?);
            look_past_unfinished(&device, Grid::new([1; 3], [6, 1, 1]), &mut posts, &mut before)?;
            assert_eq!(before.to_vec()?, [130, 128, 124, 116, 100, 31], "on {name}");
        }
        Ok(())
    }
}
