//! One value for each lane of a warp, with the bits of each that nothing has written.

use crate::unwritten::Unwritten;

pub(crate) const LANES: usize = 32;

/// A set of lanes, a bit for each.
pub(crate) type Mask = u32;

/// The lanes of a mask, lowest first.
#[inline]
pub(crate) fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| first(mask));
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane of a mask that is not empty.
#[inline]
pub(crate) fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes that pass a test.
#[inline]
pub(crate) fn lanes_where(test: impl Fn(usize) -> bool) -> Mask {
    (0..LANES).fold(0, |mask, lane| mask | Mask::from(test(lane)) << lane)
}

#[derive(Clone, Default)]
pub(crate) struct Register {
    pub bits: [u64; LANES],
    /// The lanes that have an unwritten bit.
    pub doubtful: Mask,
    /// The doubtful lanes that `details` speaks for. The others were never set at all.
    detailed: Mask,
    details: Option<Box<[Unwritten; LANES]>>,
    /// A bit for each of the launch's views that it was computed from.
    pub views: u32,
}

impl Register {
    /// The lanes in which a `bool` is true.
    #[inline]
    pub fn truth(&self) -> Mask {
        (0..LANES).fold(0, |mask, lane| mask | (self.bits[lane] as Mask & 1) << lane)
    }

    #[inline]
    pub fn fill(&mut self, bits: u64) {
        self.bits = [bits; LANES];
        self.doubtful = 0;
    }

    /// Makes this a variable that has never been set.
    pub fn unset(&mut self) {
        if self.doubtful != Mask::MAX || self.detailed != 0 {
            self.fill(0);
            (self.doubtful, self.detailed) = (Mask::MAX, 0);
        }
    }

    #[inline]
    pub fn unwritten(&self, lane: usize) -> Unwritten {
        match &self.details {
            _ if self.doubtful >> lane & 1 == 0 => Unwritten::NOTHING,
            Some(details) if self.detailed >> lane & 1 != 0 => details[lane],
            _ => Unwritten::UNSET,
        }
    }

    #[inline]
    pub fn set_unwritten(&mut self, lane: usize, unwritten: Unwritten) {
        self.doubtful &= !(1 << lane);
        if unwritten.bits != 0 {
            self.doubtful |= 1 << lane;
            self.detailed |= 1 << lane;
            self.details.get_or_insert_with(|| Box::new([Unwritten::NOTHING; LANES]))[lane] =
                unwritten;
        }
    }

    #[inline]
    pub fn copy_lanes(&mut self, from: &Self, mask: Mask) {
        if mask == Mask::MAX {
            self.bits = from.bits;
        } else {
            lanes(mask).for_each(|lane| self.bits[lane] = from.bits[lane]);
        }

        self.doubtful = self.doubtful & !mask | from.doubtful & mask;
        self.detailed &= !mask;
        for lane in lanes(from.doubtful & from.detailed & mask) {
            self.set_unwritten(lane, from.unwritten(lane));
        }
    }
}
