//! How the lanes of an access lie in memory, which decides how a vector unit makes it.

use crate::VectorUnit;
use crate::records::PIXEL_BYTES;
use warpsmith_ir::{Function, InstData};
use warpsmith_opt::address::{moved, size};
use warpsmith_opt::analysis::Divergence;

/// Where lanes lie up to this many elements apart, loading all between them beats a gather.
const MAX_STEP: i64 = 4;
/// The same on a unit that interleaves, where it holds for stores too.
const MAX_INTERLEAVED_STEP: i64 = 8;
/// Past this many permutations for each vector of records, a transposition is quicker.
const MAX_PERMUTATIONS: i64 = 12;

/// All but the last may hold only in most gangs, and are then tested as the code runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// One place for every lane.
    Same,
    Contiguous,
    /// Contiguous, from the last lane to the first.
    Reversed,
    /// A load of every so many elements.
    Strided(i64),
    /// One field or several of every so many elements, on a unit that interleaves.
    Interleaved(i64),
    /// Several fields of a record in each lane, with this many bytes from one lane's to the next's.
    Records(i64),
    /// Records of three bytes, end to end.
    Pixels,
    Scattered,
}

impl Pattern {
    pub fn of(
        function: &Function,
        divergence: &Divergence,
        access: &InstData,
        unit: &VectorUnit,
    ) -> Self {
        let Some(stride) = divergence.shape(access.args[0]).stride() else {
            return Self::Scattered;
        };
        let bytes = i64::from(size(function, access));
        let is_load = !access.results.is_empty();
        let is_pixel = bytes == i64::from(PIXEL_BYTES);
        let fields = moved(access).len() as i64;
        let step = stride / (bytes / fields);
        let is_interleaved = stride % (bytes / fields) == 0
            && (fields.max(2)..=MAX_INTERLEAVED_STEP).contains(&step)
            && (step - 1) * fields <= MAX_PERMUTATIONS;
        match stride {
            0 => Self::Same,
            _ if is_pixel && stride == i64::from(PIXEL_BYTES) => Self::Pixels,
            _ if is_interleaved && unit.interleaves => Self::Interleaved(step),
            _ if fields > 1 => Self::Records(stride),
            _ if stride == bytes => Self::Contiguous,
            _ if stride == -bytes => Self::Reversed,
            _ if is_load && stride % bytes == 0 && (2..=MAX_STEP).contains(&(stride / bytes)) => {
                Self::Strided(stride / bytes)
            }
            _ => Self::Scattered,
        }
    }

    /// Whether it is much quicker when every lane is known to be on.
    pub fn gains_from_full_gang(self) -> bool {
        !matches!(self, Self::Same | Self::Scattered)
    }
}
