//! Scans in one pass over memory, in which each block learns what came before from its `posts`.

mod posts;

use super::operation::{MAX, MIN, SUM, combine, combine_lanes, identity, scan_lanes};
use super::share::{part, part_mut, sweep, take_ticket};
use super::tile::{LANES, Layout, is_vectors, read_tile, width, write_tile};
use super::{Operation, Primitives, Shape, expect_len, grid};
use posts::{RUNNING_TOTAL, look_back, look_back_briefly, post, post_words, read_post};
use warpsmith::Result;
use warpsmith::prelude::*;

/// Look-back passes at most 32 tiles in one trip to memory, so a fast GPU needs long ones.
pub(super) const THREADS: usize = 512;
const WARPS: usize = THREADS / LANES;
const ITEMS: usize = 16;
/// Long enough for a CPU's prefetcher to get going, and short enough to stay in its cache.
const CPU_TILE: usize = 64 << 10;

impl Primitives {
    /// Makes each `output[i]` what `input[..=i]` comes to.
    ///
    /// A sum of floats may round differently from run to run.
    ///
    /// ```
    /// # use warpsmith_kernels::primitives::{Operation, Primitives};
    /// # let device = warpsmith::Device::best()?;
    /// # let mut primitives = Primitives::new(&device)?;
    /// let (prices, mut lowest) = (device.upload(&[3.0, 4.0, 1.5, 2.0])?, device.zeros(4)?);
    /// primitives.inclusive_scan(Operation::Min, &prices, &mut lowest)?;
    /// assert_eq!(lowest.to_vec()?, [3.0, 3.0, 1.5, 1.5]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn inclusive_scan<T: Number>(
        &mut self,
        operation: Operation,
        input: &View<T>,
        output: &mut View<T>,
    ) -> Result<()> {
        self.scan(operation, true, input, output)
    }

    /// Like [`inclusive_scan`](Self::inclusive_scan), for `input[..i]`.
    ///
    /// ```
    /// # use warpsmith_kernels::primitives::{Operation, Primitives};
    /// # let device = warpsmith::Device::best()?;
    /// # let mut primitives = Primitives::new(&device)?;
    /// let (heights, mut to_beat) = (device.upload(&[3u8, 1, 4, 1])?, device.zeros(4)?);
    /// primitives.exclusive_scan(Operation::Max, &heights, &mut to_beat)?;
    /// assert_eq!(to_beat.to_vec()?, [0, 3, 3, 4]);
    /// # Ok::<(), warpsmith::Error>(())
    /// ```
    pub fn exclusive_scan<T: Number>(
        &mut self,
        operation: Operation,
        input: &View<T>,
        output: &mut View<T>,
    ) -> Result<()> {
        self.scan(operation, false, input, output)
    }

    fn scan<T: Number>(
        &mut self,
        operation: Operation,
        is_inclusive: bool,
        input: &View<T>,
        output: &mut View<T>,
    ) -> Result<()> {
        expect_len("output", output.len(), input.len())?;
        let scan = match (self.shape, operation) {
            (Shape::Gpu, Operation::Sum) => scan_in_blocks::<T, SUM>,
            (Shape::Gpu, Operation::Min) => scan_in_blocks::<T, MIN>,
            (Shape::Gpu, Operation::Max) => scan_in_blocks::<T, MAX>,
            (Shape::Cpu, Operation::Sum) => scan_in_warps::<T, SUM>,
            (Shape::Cpu, Operation::Min) => scan_in_warps::<T, MIN>,
            (Shape::Cpu, Operation::Max) => scan_in_warps::<T, MAX>,
        };
        let (threads, tile) = match self.shape {
            Shape::Gpu => (THREADS, THREADS * ITEMS),
            Shape::Cpu => (LANES, CPU_TILE),
        };
        let tiles = input.len().div_ceil(tile);
        let mut signals = self.signals.zeroed(tiles * post_words::<T::Wide>() + 1)?;
        let (mut posts, mut tickets) = signals.split_at_mut(tiles * post_words::<T::Wide>())?;
        let grid = grid(tiles, [threads, 1]);
        scan(&self.device, grid, is_inclusive, input, output, &mut tickets, &mut posts)
    }
}

#[kernel]
pub(super) fn scan_in_blocks<T: Number, const OP: u8>(
    is_inclusive: bool,
    input: &[T],
    output: &mut [T],
    tickets: &mut u64,
    posts: &mut [u64],
) {
    let (tile, warp, lane) = (take_ticket(tickets), warp_id() as usize, lane_id() as usize);
    let start = (tile * WARPS + warp) * LANES * ITEMS;
    let (from, to) = (part(input, start, LANES * ITEMS), part_mut(output, start, LANES * ITEMS));
    let layout = if is_vectors(from) & is_vectors(to) { Layout::Vectors } else { Layout::Runs };
    let nothing = identity::<T::Wide, OP>();
    let mut items =
        read_tile::<T, ITEMS>(from, layout, nothing.cast()).map(|item| item.cast::<T::Wide>());

    let mut warp_total = nothing;
    for run in items.chunks_exact_mut(width::<T>()) {
        let own = run.iter().fold(nothing, |total, &item| combine::<T::Wide, OP>(total, item));
        let (below, across) = scan_lanes::<T::Wide, OP>(own);
        let mut before = combine::<T::Wide, OP>(warp_total, below);
        for item in run {
            let after = combine::<T::Wide, OP>(before, *item);
            *item = if is_inclusive { after } else { before };
            before = after;
        }
        warp_total = combine::<T::Wide, OP>(warp_total, across);
    }

    let mut totals = shared::<T::Wide, WARPS>();
    if lane == 0 {
        totals[warp] = warp_total;
    }
    sync_threads();
    if warp == 0 {
        let (below, total) = scan_lanes::<T::Wide, OP>(totals.get(lane).map_or(nothing, |&it| it));
        let before = look_back::<T::Wide, OP>(posts, tile, total);
        if let Some(start) = totals.get_mut(lane) {
            *start = combine::<T::Wide, OP>(before, below);
        }
    }
    sync_threads();
    let before = totals[warp];
    write_tile(to, layout, items.map(|item| combine::<T::Wide, OP>(before, item).cast()));
}

/// A CPU makes one pass if the tile before is finished. Otherwise it adds what came before in a second.
#[kernel]
fn scan_in_warps<T: Number, const OP: u8>(
    is_inclusive: bool,
    input: &[T],
    output: &mut [T],
    tickets: &mut u64,
    posts: &mut [u64],
) {
    let (tile, lane, nothing) =
        (take_ticket(tickets), lane_id() as usize, identity::<T::Wide, OP>());
    if !is_inclusive && tile == 0 && lane == 0 {
        output[0] = nothing.cast();
    }
    // An exclusive scan is an inclusive one, written one place further on.
    let to = part_mut(output, tile * CPU_TILE + usize::from(!is_inclusive), CPU_TILE);
    let from = &input[tile * CPU_TILE..][..to.len()];
    let (news, before) =
        if tile == 0 { (RUNNING_TOTAL, nothing) } else { shuffle(read_post(posts, tile - 1), 0) };

    let mut total = if news == RUNNING_TOTAL { before } else { nothing };
    let mut advance = |item: T| {
        let within = scan_by_halves::<T::Wide, OP>(item.cast());
        let result = combine::<T::Wide, OP>(total, within);
        total = combine::<T::Wide, OP>(total, shuffle(within, WARP_SIZE - 1));
        result.cast::<T>()
    };
    let last = to.len() / LANES * LANES;
    for turn in 0..(last / LANES) as u32 {
        let i = turn as usize * LANES + lane;
        to[i] = advance(from[i]);
    }
    let result = advance(from.get(last + lane).map_or(nothing.cast(), |&it| it));
    if let Some(element) = to.get_mut(last + lane) {
        *element = result;
    }

    if news != RUNNING_TOTAL {
        let total_of = |other: usize| {
            let (items, mut mine) = (&input[other * CPU_TILE..][..CPU_TILE], nothing);
            sweep(CPU_TILE, |i| mine = combine::<T::Wide, OP>(mine, items[i].cast()));
            combine_lanes::<T::Wide, OP>(mine)
        };
        let before = look_back_briefly::<T::Wide, OP>(posts, tile, total, total_of);
        sweep(to.len(), |i| to[i] = combine::<T::Wide, OP>(before, to[i].cast()).cast());
    } else if lane == 0 {
        post(posts, tile, RUNNING_TOTAL, total);
    }
}

/// Sklansky's scan, whose first steps stay within one of a CPU's vectors, as `warp_scan`'s do not.
#[device]
fn scan_by_halves<T: Number, const OP: u8>(mut value: T) -> T {
    for half in [1, 2, 4, 8, 16] {
        let lower_half = shuffle(value, lane_id() & !half | (half - 1));
        if lane_id() & half != 0 {
            value = combine::<T, OP>(lower_half, value);
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::posts::{NOTHING, OWN_TOTAL};
    use super::*;

    /// The inclusive sums of the third tile, which runs alone and finds these posts.
    fn third_tile(device: &Device, items: &[u32], posts: [u64; 3]) -> Result<Vec<u32>> {
        let (input, mut output) = (device.upload(items)?, device.zeros(items.len())?);
        let (mut tickets, mut posts) = (device.upload(&[2])?, device.upload(&posts)?);
        let grid = grid(1, [LANES, 1]);
        scan_in_warps::<u32, SUM>(
            device,
            grid,
            true,
            &input,
            &mut output,
            &mut tickets,
            &mut posts,
        )?;
        Ok(output.to_vec()?.split_off(2 * CPU_TILE))
    }

    #[test]
    fn a_cpu_does_not_wait_for_a_thread_that_has_lost_its_core() -> Result<()> {
        let items = vec![2; 2 * CPU_TILE + 1];
        let sums = third_tile(&Device::open("cpu")?, &items, [0; 3])?;
        assert_eq!(sums, [2 * items.len() as u32]);
        Ok(())
    }

    #[test]
    fn a_cpu_adds_what_came_before_an_unfinished_tile() -> Result<()> {
        let items = vec![1; 2 * CPU_TILE + 40];
        let made_up = [(RUNNING_TOTAL, 100), (OWN_TOTAL, 20), (NOTHING, 0)];
        let posts = made_up.map(|(news, it)| u64::from(news) << 32 | it);
        for name in Device::names() {
            let sums = third_tile(&Device::open(&name)?, &items, posts)?;
            assert_eq!(sums, Vec::from_iter(121..=160), "on {name}");
        }
        Ok(())
    }
}
