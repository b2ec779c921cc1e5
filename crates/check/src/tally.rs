//! Atomic updates whose results nothing uses, such as a histogram's. Runs that go on side by side each keep
//! theirs, and the totals are worked out as if the clusters had gone one by one.

use crate::access::read_bits;
use crate::{Memory, memory};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Alu, Type};

/// Past this many operands, the tables would cost more than the other threads save.
const MAX_OPERANDS: usize = 1 << 20;

/// Each with the turn of its cluster. Integers are combined at once, since their order does not matter.
type Operands = SmallVec<[(u64, u64); 1]>;

#[derive(Default)]
pub(crate) struct Tallies {
    /// The one way in which each allocation is updated.
    updates: FxHashMap<usize, (Alu, Type)>,
    places: FxHashMap<u64, Operands>,
    operands: usize,
}

impl Tallies {
    /// Says whether the update could be kept.
    #[inline]
    pub fn add(
        &mut self,
        address: u64,
        update @ (alu, ty): (Alu, Type),
        operand: u64,
        turn: u64,
    ) -> bool {
        let operands = self.places.entry(address).or_default();
        match operands.first_mut() {
            Some((_, total)) if ty.is_int() => *total = alu.evaluate(ty, ty, [*total, operand, 0]),
            _ => {
                operands.push((turn, operand));
                self.operands += 1;
            }
        }
        *self.updates.entry(memory::nearest(address)).or_insert(update) == update
            && self.operands <= MAX_OPERANDS
    }
}

/// The final bytes of each place that several runs have updated, unless they did so in different ways.
pub(crate) fn totals(memory: &Memory, all: Vec<Tallies>) -> Option<Vec<(u64, Vec<u8>)>> {
    let mut updates = FxHashMap::default();
    let mut places = FxHashMap::<u64, (usize, Operands)>::default();
    for tallies in all {
        for (index, update) in tallies.updates {
            if *updates.entry(index).or_insert(update) != update {
                return None;
            }
        }
        for (address, operands) in tallies.places {
            let (runs, all) = places.entry(address).or_default();
            *runs += 1;
            all.extend(operands);
        }
    }
    let shared = places.into_iter().filter(|(_, (runs, _))| *runs > 1);
    let total = |(address, (_, mut operands)): (u64, (usize, Operands))| {
        let (alu, ty) = updates[&memory::nearest(address)];
        let size = ty.bytes() as usize;
        operands.sort_by_key(|&(turn, _)| turn);
        let start = read_bits(memory.read(address, size)?) as u64;
        let total = operands
            .iter()
            .fold(start, |total, &(_, operand)| alu.evaluate(ty, ty, [total, operand, 0]));
        Some((address, total.to_le_bytes()[..size].to_vec()))
    };
    shared.map(total).collect()
}
