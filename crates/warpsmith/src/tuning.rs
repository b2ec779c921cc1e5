//! Finds the fastest of a kernel's variants, and remembers it.

use crate::{Device, DeviceKind, Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::hash::Hash;
use std::panic::Location;
use std::sync::Mutex;
use std::time::Duration;
use warpsmith_runtime::cache::CacheKey;
use warpsmith_runtime::lock;

const ROUNDS: usize = 5;
/// A variant that is this many times slower than the best so far is not timed again.
const HOPELESS: u32 = 2;

static WINNERS: Mutex<BTreeMap<CacheKey, usize>> = Mutex::new(BTreeMap::new());

impl Device {
    /// The one of `variants` with which `run` is fastest on this hardware.
    ///
    /// The first call times each a few times, so `run` must be safe to repeat. The winner is
    /// remembered for this line, this `key` and these variants, and later calls run nothing. It is
    /// kept on disk too, and a later process runs it just once, to see that it still works. Put in
    /// the key whatever changes the answer, such as a type and a rounded size.
    ///
    /// A variant that is past the device's limits, or unsupported there, is passed over. The checker
    /// times none, and gives the first that runs.
    ///
    /// ```
    /// use warpsmith::prelude::*;
    ///
    /// #[kernel]
    /// fn count(out: &mut [usize]) {
    ///     out[global_index()] = global_index();
    /// }
    ///
    /// let device = Device::best()?;
    /// let mut out = device.zeros(1 << 16)?;
    /// let mut run = |&threads: &u32| {
    ///     count(&device, Grid::new([(1 << 16) / threads, 1, 1], [threads, 1, 1]), &mut out)
    /// };
    /// let threads = device.tune("count", &[64, 256, 1024], &mut run)?;
    /// run(threads)?;
    /// assert_eq!(out.to_vec()?[40_000], 40_000);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    #[track_caller]
    pub fn tune<'a, V: Hash>(
        &self,
        key: impl Hash,
        variants: &'a [V],
        mut run: impl FnMut(&V) -> Result<()>,
    ) -> Result<&'a V> {
        match variants {
            [] => return Err(Error::argument("there are no variants to tune")),
            [only] => return Ok(only),
            [others @ .., last] if self.kind() == DeviceKind::Check => {
                for variant in others {
                    match run(variant) {
                        Err(error) if is_refusal(&error) => {}
                        ran => return ran.map(|()| variant),
                    }
                }
                return Ok(last);
            }
            _ => {}
        }
        let cache_key =
            CacheKey::new("tuning", (self.description(), Location::caller(), key, variants));
        let winners = || lock(&WINNERS);
        if let Some(winner) = winners().get(&cache_key).and_then(|&index| variants.get(index)) {
            return Ok(winner);
        }
        // An earlier launch's fault is not a variant's.
        self.wait()?;
        let mut time = |index: usize| self.time(|| run(&variants[index]));
        let recalled = cache_key.load().filter(|&index| index < variants.len());
        let index = match recalled.map(|index| time(index).map(|_| index)) {
            Some(Ok(index)) => index,
            Some(Err(error)) if !is_refusal(&error) => return Err(error),
            _ => fastest(variants.len(), time).inspect(|index| _ = cache_key.store(index))?,
        };
        winners().insert(cache_key, index);
        Ok(&variants[index])
    }
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Limit | ErrorKind::Unsupported)
}

/// Variants take turns, so that a device that is warming up favours none. The first round compiles.
fn fastest(count: usize, mut time: impl FnMut(usize) -> Result<Duration>) -> Result<usize> {
    let (mut runners, mut refusal) = (Vec::new(), None);
    for index in 0..count {
        match time(index) {
            Ok(_) => runners.push((Duration::MAX, index)),
            Err(error) if is_refusal(&error) => {
                refusal.get_or_insert(error);
            }
            Err(error) => return Err(error),
        }
    }
    if let (Some(refusal), []) = (refusal, &runners[..]) {
        return Err(refusal);
    }
    for _ in 0..ROUNDS {
        for (least, index) in &mut runners {
            *least = time(*index)?.min(*least);
        }
        runners.sort();
        let bound = runners[0].0 * HOPELESS;
        runners.retain(|&(least, _)| least <= bound);
    }
    Ok(runners[0].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_time_after_compiling_wins() {
        let (times, mut calls) =
            ([[1, 9, 9, 9], [90, 5, 4, 5], [70, 6, 3, 6], [1, 30, 1, 1]], [0; 4]);
        let winner = fastest(4, |index| {
            calls[index] += 1;
            Ok(Duration::from_millis(times[index][(calls[index] - 1).min(3)]))
        });
        assert_eq!((winner.unwrap(), calls), (2, [3, 6, 6, 2]));
    }
}
