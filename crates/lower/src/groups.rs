//! Code that runs once for each set of active lanes with the same key.

use warpsmith_ir::{Alu, Builder, Label, Type, Value, Values};

/// The constructs that [`Groups::begin`] has opened.
pub struct Groups {
    whole: Label,
    group: Label,
    /// The lanes that were not yet served when this iteration began, and the results so far.
    state: Values,
    /// The lanes that will not have been served after it.
    waiting: Value,
}

impl Groups {
    /// All the lanes stay in the loop to its end. Were each set to leave once served, a card could
    /// take this code for what follows the loop, and run it for all at once.
    pub fn begin(b: &mut Builder, key: Value, results: &[Type]) -> Self {
        let mut start = vec![b.active_lanes()];
        start.extend(results.iter().map(|&ty| b.constant(ty, 0)));
        let (whole, state) = b.begin_loop(&start, results);
        let first = b.alu(Alu::TrailingZeros, &[state[0]]);
        let chosen = b.read_lane(key, first);
        let is_chosen = b.alu(Alu::Eq, &[key, chosen]);
        let served = b.ballot(is_chosen);
        let waiting = b.xor(state[0], served);
        Self { whole, group: b.begin_if(is_chosen, results), state, waiting }
    }

    pub fn end(self, b: &mut Builder, results: &[Value]) -> Values {
        b.break_to(self.group, results);
        b.begin_else();
        b.break_to(self.group, &self.state[1..]);
        let results = b.end();
        let is_done = b.alu_with(Alu::Eq, self.waiting, 0);
        b.when(is_done, |b| b.break_to(self.whole, &results));
        b.continue_to(self.whole, &[&[self.waiting], &*results].concat());
        b.end()
    }
}
