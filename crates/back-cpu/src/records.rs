//! Merges the accesses that a thread makes to the fields of one record. A vector unit then moves
//! each lane's record whole, where it would gather or scatter once for each field.
//!
//! Neighbouring numbers that the whole gang shares are merged too, for `short_vectors`.

use crate::VectorUnit;
use rustc_hash::FxHashSet;
use std::ops::Range;
use warpsmith_ir::{Function, InstData, Kernel, Op, Type, Value};
use warpsmith_opt::address::{moved, size, split};
use warpsmith_opt::analysis::{Divergence, Shape};
use warpsmith_opt::passes::merging::{Class, Merging, Part, merge_accesses_for};

/// A record that is moved whole has at most this many bytes.
pub const RECORD_BYTES: u32 = 16;
/// The size of a pixel of three bytes, which is the one record that fills no whole words.
pub const PIXEL_BYTES: u32 = 3;

/// With `in_step`, one lane may rely on the order of another's accesses.
pub fn merge_records(kernel: &mut Kernel, unit: &VectorUnit, in_step: bool) {
    if !has_neighbours(&kernel.body) {
        return;
    }
    let divergence = Divergence::of(kernel);
    let has_seeds = has_seeds(&kernel.body, &divergence);
    let records = Records { divergence, in_step, has_seeds, interleaves: unit.interleaves };
    merge_accesses_for(&mut kernel.body, &records);
}

/// Looking is far cheaper than the analysis.
fn has_neighbours(function: &Function) -> bool {
    let (mut starts, mut ends) = (FxHashSet::default(), FxHashSet::default());
    function.has(|inst| {
        if !matches!(inst.op, Op::Load(_) | Op::Store(_)) {
            return false;
        }
        let (base, start) = split(function, inst.args[0]);
        let end = start.wrapping_add(size(function, inst) as i32);
        starts.insert((base, start));
        ends.insert((base, end));
        starts.contains(&(base, end)) || ends.contains(&(base, start))
    })
}

/// Short vectors grow from stores of floats, and of what is only copied.
fn has_seeds(function: &Function, divergence: &Divergence) -> bool {
    let is_loaded = |value| function.source(value).is_some_and(|it| matches!(it.op, Op::Load(_)));
    let mut count = 0;
    function.has(|inst| {
        if matches!(inst.op, Op::Store(_)) && is_shared_word(function, divergence, inst) {
            count += u32::from(function.ty(inst.args[2]).is_float() || is_loaded(inst.args[2]));
        }
        count >= 2
    })
}

fn is_shared_word(function: &Function, divergence: &Divergence, access: &InstData) -> bool {
    function.ty(moved(access)[0]).bits() >= 32
        && function.bits(access.args[1]) == Some(1)
        && access.args.iter().all(|&arg| divergence.is_uniform(arg))
}

struct Records {
    divergence: Divergence,
    in_step: bool,
    has_seeds: bool,
    interleaves: bool,
}

impl Merging for Records {
    fn class(&self, function: &Function, inst: &InstData, bytes: &Range<i64>) -> Option<Class> {
        let ty = function.ty(moved(inst)[0]);
        let any_lane = Class { window: 0, ty: ty.as_int() };
        match self.divergence.shape(inst.args[0]) {
            Shape::Uniform => {
                let is_wanted = self.has_seeds && is_shared_word(function, &self.divergence, inst);
                is_wanted.then_some(Class { window: 0, ty })
            }
            Shape::LikelyAffine { stride: 0 } => None,
            _ if !self.in_step => Some(any_lane),
            // Within one stride, no two lanes reach the same byte.
            Shape::Affine { stride, .. } => {
                let window = bytes.start.checked_div_euclid(stride.checked_abs()?)?;
                let is_inside = (bytes.end - 1).div_euclid(stride.abs()) == window;
                is_inside.then_some(Class { window, ..any_lane })
            }
            _ => matches!(inst.op, Op::Load(_)).then_some(any_lane),
        }
    }

    fn longest_run(&self, base: Value, ty: Type, parts: &[Part]) -> usize {
        let stride = self.divergence.shape(base).stride();
        if stride == Some(0) {
            return if parts.len() == 3 && ty.bits() == 64 { 2 } else { parts.len().min(4) };
        }
        // Records that lie end to end are never moved one at a time, so they may be longer.
        if let (Some(bytes @ (24 | 32)), 64, true) = (stride, ty.bits(), self.interleaves)
            && parts.len() >= bytes as usize / 8
        {
            return bytes as usize / 8;
        }
        // Neighbours that other lanes read too are better left contiguous.
        let room = stride.map_or(u64::MAX, i64::unsigned_abs).min(RECORD_BYTES.into()) as u32;
        let is_whole = |&count: &usize| {
            let bytes = count as u32 * ty.bytes();
            let is_pixel = bytes == PIXEL_BYTES && stride == Some(PIXEL_BYTES.into());
            bytes <= room && (bytes == 2 || bytes.is_multiple_of(4) || is_pixel)
        };
        (1..=parts.len()).rfind(is_whole).unwrap_or(1)
    }

    /// A record of 2, 4 or 8 bytes is one integer.
    fn carrier(&self, base: Value, ty: Type, count: u32) -> (Type, u32) {
        let carrier = match Type::int(count * ty.bits()) {
            _ if self.divergence.is_uniform(base) => ty,
            Some(whole) => whole,
            None if count * ty.bytes() > 8 && ty.bits() < 32 => Type::I32,
            None => ty,
        };
        (carrier, 1)
    }
}
