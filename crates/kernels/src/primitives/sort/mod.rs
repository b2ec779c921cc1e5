//! Radix sort. A GPU has Adinets and Merrill's Onesweep, and `cpu` has the other shape.
//!
//! One launch counts every digit of every key. Then each pass reads and writes the keys once: a
//! block learns where its tile's keys go by looking back at the counts of the tiles before it.

mod bins;
mod cpu;
pub(super) mod digits;
pub(super) mod pass;

use super::share::blocks_for;
use super::{Primitives, Shape, expect_len, grid};
use digits::{DIGITS, count_digits, find_starts};
use pass::{items, move_in_blocks};
use warpsmith::Result;
use warpsmith::prelude::*;

/// Each pass has a counter for its tickets.
const MOST_PASSES: usize = 8;

impl Primitives {
    /// Writes `keys` in ascending order. Floats are ordered as by `total_cmp`.
    ///
    /// Its working memory is as large as `keys`, plus at most about a byte for each.
    ///
    /// ```
    /// # use warpsmith_kernels::primitives::Primitives;
    /// # let device = warpsmith::Device::best()?;
    /// # let mut primitives = Primitives::new(&device)?;
    /// let (keys, mut sorted) = (device.upload(&[2.5f32, -1.0, 0.0])?, device.zeros(3)?);
    /// primitives.sort(&keys, &mut sorted)?;
    /// assert_eq!(sorted.to_vec()?, [-1.0, 0.0, 2.5]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn sort<K: Number>(&mut self, keys: &View<K>, sorted: &mut View<K>) -> Result<()> {
        expect_len("sorted", sorted.len(), keys.len())?;
        let (mut no_values, mut sorted) = sorted.split_at_mut(0)?;
        self.sort_by_digits::<K, K, false>(keys, &keys.slice(..0)?, &mut sorted, &mut no_values)
    }

    /// Like [`sort`](Self::sort), and each value moves with its key. Equal keys keep their order.
    ///
    /// Its working memory also has room for `values`.
    ///
    /// ```
    /// # use warpsmith_kernels::primitives::Primitives;
    /// # let device = warpsmith::Device::best()?;
    /// # let mut primitives = Primitives::new(&device)?;
    /// let (keys, indexes) = (device.upload(&[7i16, -3, 7])?, device.upload(&[0u32, 1, 2])?);
    /// let (mut sorted, mut order) = (device.zeros(3)?, device.zeros(3)?);
    /// primitives.sort_pairs(&keys, &indexes, &mut sorted, &mut order)?;
    /// assert_eq!(order.to_vec()?, [1, 0, 2]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn sort_pairs<K: Number, V: Number>(
        &mut self,
        keys: &View<K>,
        values: &View<V>,
        sorted_keys: &mut View<K>,
        sorted_values: &mut View<V>,
    ) -> Result<()> {
        expect_len("values", values.len(), keys.len())?;
        expect_len("sorted_keys", sorted_keys.len(), keys.len())?;
        expect_len("sorted_values", sorted_values.len(), keys.len())?;
        self.sort_by_digits::<K, V, true>(keys, values, sorted_keys, sorted_values)
    }

    fn sort_by_digits<K: Number, V: Number, const PAIRS: bool>(
        &mut self,
        keys: &View<K>,
        values: &View<V>,
        sorted_keys: &mut View<K>,
        sorted_values: &mut View<V>,
    ) -> Result<()> {
        let (device, passes) = (&self.device, size_of::<K>());
        let [key_bytes, value_bytes] = &mut self.spare;
        let copies = usize::from(passes > 1);
        let mut key_bytes = key_bytes.resize(copies * keys.len() * size_of::<K>())?;
        let mut value_bytes = value_bytes.resize(copies * values.len() * size_of::<V>())?;
        let mut spare = (key_bytes.cast_mut::<K>()?, value_bytes.cast_mut::<V>()?);
        let (mut from, mut to) = ((&mut *spare.0, &mut *spare.1), (sorted_keys, sorted_values));
        if self.shape == Shape::Cpu {
            let mut counters = self.signals.zeroed(cpu::counters::<K, V>(keys))?;
            return cpu::sort::<K, V, PAIRS>((keys, values), to, from, &mut counters);
        }

        let tiles = keys.len().div_ceil(DIGITS * items::<K, V>());
        let mut signals = self.signals.zeroed(MOST_PASSES + (passes + tiles) * DIGITS)?;
        let (mut tickets, mut rest) = signals.split_at_mut(MOST_PASSES)?;
        let (mut starts, mut posts) = rest.split_at_mut(passes * DIGITS)?;
        count_digits(device, grid(blocks_for(keys, self.shape), [DIGITS, 1]), keys, &mut starts)?;
        find_starts(device, grid(passes, [DIGITS, 1]), &mut starts)?;
        // The last pass must write to the caller's buffers.
        if passes.is_multiple_of(2) {
            std::mem::swap(&mut from, &mut to);
        }
        for pass in 0..passes {
            let (keys, values) = if pass == 0 { (keys, values) } else { (&*from.0, &*from.1) };
            let (grid, starts) = (grid(tiles, [DIGITS, 1]), starts.slice(pass * DIGITS..)?);
            let (mut tickets, pass) = (tickets.slice_mut(pass..)?, pass as u8);
            move_in_blocks::<K, V, PAIRS>(
                device,
                grid,
                pass,
                keys,
                values,
                to.0,
                to.1,
                &starts,
                &mut tickets,
                &mut posts,
            )?;
            std::mem::swap(&mut from, &mut to);
        }
        Ok(())
    }
}
