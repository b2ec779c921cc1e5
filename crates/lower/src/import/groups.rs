//! Lanes that take turns.

use super::Folder;
use warpsmith_ir::{Alu, Label, Type, Value, Values};

/// The open constructs of [`Folder::begin_groups`].
pub struct Groups {
    whole: Label,
    turn: Label,
    /// The lanes that had not had a turn before this one, and the results so far.
    state: Values,
    /// The lanes that will not have had one after it.
    waiting: Value,
}

impl Folder {
    /// Opens code that runs once for each set of active lanes with the same `key`.
    ///
    /// All the lanes stay in the loop to its end. Were each set to leave after its turn, a card
    /// could take this code for what follows the loop, and run it for all at once.
    pub fn begin_groups(&mut self, key: Value, results: &[Type]) -> Groups {
        let mut start = vec![self.active_lanes()];
        start.extend(results.iter().map(|&ty| self.constant(ty, 0)));
        let (whole, state) = self.begin_loop(&start, results);
        let first = self.op(Alu::TrailingZeros, [state[0]]);
        let chosen = self.read_lane(key, first);
        let is_turn = self.op(Alu::Eq, [key, chosen]);
        let served = self.ballot(is_turn);
        let waiting = self.op(Alu::Xor, [state[0], served]);
        Groups { whole, turn: self.begin_if(is_turn, results), state, waiting }
    }

    pub fn end_groups(&mut self, groups: Groups, results: &[Value]) -> Values {
        let Groups { whole, turn, state, waiting } = groups;
        self.break_to(turn, results);
        self.begin_else();
        self.break_to(turn, &state[1..]);
        let results = self.end();
        let is_done = self.with(Alu::Eq, waiting, 0);
        self.when(is_done, |b| b.break_to(whole, &results));
        self.continue_to(whole, &[&[waiting], &*results].concat());
        self.end()
    }
}
