//! Values that live in the frame: those of the whole launch or of a whole block, and the distant ones.
//!
//! There are too many for the registers, and the allocator would move them in and out at every turn
//! of the loops that they outlive. So each is stored once and read where it is used, often as a
//! memory operand. An innermost loop takes its own into registers, or if it is large, those
//! that it uses most.

use super::uses::inputs;
use super::{Parts, Selector};
use crate::machine::{Address, Base, Size};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use warpsmith_ir::{Op, Region, Value};

const SMALL_LOOP: usize = 64;

/// How many values a large loop holds in general, vector and mask registers, under AVX2 and AVX-512.
const HELD_IN_LARGE_LOOP: [[usize; 3]; 2] = [[7, 4, 0], [7, 8, 1]];

/// The offset in the frame of each part.
pub(super) type Home = SmallVec<[i32; 4]>;

impl Selector<'_> {
    /// Gives a value its registers, and a home if it is distant or is used in a loop further in.
    pub(super) fn assign(&mut self, value: Value, parts: Parts) {
        let uses = self.uses[value];
        self.parts[value] = parts;
        self.loop_depths[value] = self.place.loop_depth;
        if uses.is_distant || uses.outlives_loops() {
            self.send_home(value);
        }
    }

    pub(super) fn send_home(&mut self, value: Value) {
        let (ty, parts, mut home) = (self.source.ty(value), self.parts[value].clone(), Home::new());
        for (index, &part) in parts.iter().enumerate() {
            if index > 0 && part == parts[index - 1] {
                home.push(home[index - 1]);
                continue;
            }
            let size = self.size_of(ty);
            home.push(self.reserve(if ty.is_vector() { size.bytes() as u32 } else { 8 }));
            let address = Address::new(Base::Frame, home[index]);
            if ty.is_vector() {
                self.store_vector(size, address, part);
            } else {
                self.store_scalar(ty, address, part);
            }
        }
        self.homes[value] = home;
    }

    /// Reads a value from its home, if it has one and is not at hand.
    pub(super) fn fetch(&mut self, value: Value) -> Option<Parts> {
        if self.homes[value].is_empty() || self.is_near(value) {
            return None;
        }
        if let Some(parts) = self.fetched.get(&value) {
            return Some(parts.clone());
        }
        let (ty, home, mut parts) =
            (self.source.ty(value), self.homes[value].clone(), Parts::new());
        for (index, &offset) in home.iter().enumerate() {
            let address = Address::new(Base::Frame, offset);
            parts.push(match self.size_of(ty) {
                _ if index > 0 && offset == home[index - 1] => parts[index - 1],
                size if ty.is_vector() => self.load_vector(size, address),
                _ => self.load_scalar(ty, address),
            });
        }
        if self.size_of(ty) == Size::Qword && !self.uses[value].is_distant {
            self.fetched.insert(value, parts.clone());
        }
        Some(parts)
    }

    /// Before an innermost loop, reads what it uses. The caller lets go of them after the loop.
    pub(super) fn hold_for_loop(&mut self, body: Region) {
        let (mut used, mut size) = (Vec::new(), 0);
        if self.place.cold || self.collect_uses(body, &mut used, &mut size).is_none() {
            return;
        }
        let mut room = HELD_IN_LARGE_LOOP[usize::from(self.level.is_avx512())];
        let mut counts = FxHashMap::<Value, u32>::default();
        used.iter().for_each(|&value| *counts.entry(value).or_default() += 1);
        used.sort_by_key(|value| Reverse(counts[value]));
        for &value in &used {
            if self.homes[value].is_empty() || self.held.contains_key(&value) {
                continue;
            }
            let room = &mut room[self.size_of(self.source.ty(value)).class() as usize];
            // Where a value takes more than two registers, there are none to spare.
            if size <= SMALL_LOOP || *room > 0 && self.homes[value].len() <= 2 {
                *room = room.saturating_sub(1);
                let parts = self.parts(value);
                self.held.insert(value, parts);
            }
        }
    }

    /// Gives up on a region that repeats, not counting its cold parts.
    fn collect_uses(&self, region: Region, used: &mut Vec<Value>, size: &mut usize) -> Option<()> {
        for &inst in &self.source[region].insts {
            let data = &self.source[inst];
            *size += 1;
            if matches!(data.op, Op::Loop(_)) {
                return None;
            }
            used.extend(inputs(self.source, data));
            for &inner in data.op.regions().iter().filter(|&&inner| !self.source[inner].cold) {
                self.collect_uses(inner, used, size)?;
            }
        }
        Some(())
    }

    /// Room in the frame.
    pub(super) fn reserve(&mut self, bytes: u32) -> i32 {
        let offset =
            self.function.frame_bytes.next_multiple_of(bytes.min(self.full.bytes() as u32));
        self.function.frame_bytes = offset + bytes;
        offset as i32
    }
}
