//! Merrill and Garland's decoupled look-back.
//!
//! A block posts its tile's own total as soon as it has it. It then adds up the posts of the tiles
//! before, back to one that covers all before that, and posts such a total itself.

use crate::primitives::operation::{combine, combine_lanes, identity};
use crate::primitives::tile::{LANES, bits_of, with_bits};
use warpsmith::prelude::*;

/// What a post says. Each of its words holds this beside 32 bits of the total, so no fence is needed.
pub const NOTHING: u32 = 0;
pub const OWN_TOTAL: u32 = 1;
pub const RUNNING_TOTAL: u32 = 2;
/// So many reads of a post take about as long as summing a tile.
const PATIENCE: u32 = 200;

/// What the tiles before this one come to. A whole warp calls it, and reads 32 posts at a time.
#[device]
pub fn look_back<T: Number, const OP: u8>(posts: &mut [u64], tile: usize, own: T) -> T {
    let (lane, nothing) = (lane_id() as usize, identity::<T, OP>());
    if lane == 0 {
        post(posts, tile, OWN_TOTAL, own);
    }
    let (mut before, mut unseen) = (nothing, tile);
    loop {
        let (news, total) = if lane < unseen {
            read_post(posts, unseen - 1 - lane)
        } else {
            (RUNNING_TOTAL, nothing)
        };
        let running = ballot(news == RUNNING_TOTAL);
        // The lanes up to the first with a running total, or all if none has one.
        let needed = running ^ running.wrapping_sub(1);
        if ballot(news == NOTHING) & needed == 0 {
            let counted = if needed >> lane & 1 == 1 { total } else { nothing };
            before = combine::<T, OP>(combine_lanes::<T, OP>(counted), before);
            if running != 0 {
                break;
            }
            unseen -= LANES;
        }
    }
    if lane == 0 {
        post(posts, tile, RUNNING_TOTAL, combine::<T, OP>(before, own));
    }
    before
}

/// Like [`look_back`], for a CPU, where the thread that has a tile may lose its core for a long time.
/// After a short wait for a tile, it asks `total_of` to work out that tile's own total.
#[device]
pub fn look_back_briefly<T: Number, const OP: u8>(
    posts: &mut [u64],
    tile: usize,
    own: T,
    total_of: impl Fn(usize) -> T,
) -> T {
    if lane_id() == 0 {
        post(posts, tile, OWN_TOTAL, own);
    }
    let (mut before, mut unseen, mut tries) = (identity::<T, OP>(), tile, 0);
    while unseen > 0 {
        let (news, posted) = shuffle(read_post(posts, unseen - 1), 0);
        if news == NOTHING && tries < PATIENCE {
            tries += 1;
            continue;
        }
        let total = if news == NOTHING { total_of(unseen - 1) } else { posted };
        before = combine::<T, OP>(total, before);
        unseen = if news == RUNNING_TOTAL { 0 } else { unseen - 1 };
    }
    if lane_id() == 0 {
        post(posts, tile, RUNNING_TOTAL, combine::<T, OP>(before, own));
    }
    before
}

#[device]
pub fn post_words<T: Number>() -> usize {
    size_of::<T>().div_ceil(4)
}

#[device]
pub fn post<T: Number>(posts: &mut [u64], tile: usize, news: u32, total: T) {
    for word in 0..post_words::<T>() {
        let half = (bits_of(total) >> (32 * word)) as u32;
        let place = &mut posts[tile * post_words::<T>() + word];
        atomic_store(place, u64::from(news) << 32 | u64::from(half));
    }
}

/// Words that disagree are being replaced, and say nothing yet.
#[device]
pub fn read_post<T: Number>(posts: &[u64], tile: usize) -> (u32, T) {
    let low = atomic_load(&posts[tile * post_words::<T>()]);
    let high = if post_words::<T>() == 2 { atomic_load(&posts[2 * tile + 1]) } else { low };
    let news = if low >> 32 == high >> 32 { (low >> 32) as u32 } else { NOTHING };
    (news, with_bits(high << 32 | u64::from(low as u32)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::primitives::{grid, operation::SUM};
    use warpsmith::Result;

    /// Only a busy GPU has many tiles unfinished at once, so this makes up their posts.
    #[kernel]
    fn look_past_unfinished(finished: usize, tile: usize, posts: &mut [u64], before: &mut [u64]) {
        for other in (lane_id() as usize..tile).step_by(LANES) {
            // The tiles behind a running total are not needed, and have posted nothing.
            if other + 1 >= finished {
                let news = if other < finished { RUNNING_TOTAL } else { OWN_TOTAL };
                post(posts, other, news, (other as u64 + 1) << 30);
            }
        }
        sync_warp();
        before[lane_id() as usize] = look_back::<u64, SUM>(posts, tile, 1);
    }

    #[test]
    fn look_back_adds_up_to_the_nearest_running_total() -> Result<()> {
        for name in Device::names() {
            let device = Device::open(&name)?;
            for (finished, tile) in [(0, 0), (0, 32), (0, 70), (9, 9), (9, 40), (9, 41), (3, 100)] {
                let (mut posts, mut before) = (device.zeros(2 * tile + 2)?, device.zeros(LANES)?);
                let grid = grid(1, [LANES, 1]);
                look_past_unfinished(&device, grid, finished, tile, &mut posts, &mut before)?;
                let expected = ((finished..=tile).sum::<usize>() as u64) << 30;
                assert_eq!(before.to_vec()?, [expected; LANES], "{finished}, {tile} on {name}");
            }
        }
        Ok(())
    }
}
