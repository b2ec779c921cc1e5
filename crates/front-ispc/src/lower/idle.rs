//! When the instances that have left a loop need not keep their values.
//!
//! Assignments to a variable that nothing reads after the loop need no mask, which takes the loop's
//! test off the path from one turn to the next.

use super::Lowerer;
use crate::tree::{Loop, Variable};

impl<'u> Lowerer<'u, '_> {
    /// Notes that a loop which instances leave at different times starts in the present epoch.
    pub(super) fn begin_divergent_loop(&mut self, repeated: &'u Loop) {
        let calls = &self.instance().body.facts.calls[repeated.extent.calls.clone()];
        let is_watched =
            repeated.extent.sees_idle || calls.iter().any(|&it| self.unit.call_graph.sees_idle[it]);
        if !is_watched {
            self.loops.insert(self.epoch, repeated);
        }
    }

    pub(super) fn dies_with_loop(&mut self, variable: Variable) -> bool {
        let body = self.instance().body;
        let data = &body.variables[variable];
        self.loops.get(&self.epoch).is_some_and(|Loop { extent, .. }| {
            let may_come_back = data.loop_depth < extent.depth || body.facts.has_labels;
            !(may_come_back || data.is_addressed) && data.last_use <= extent.last_use
        })
    }
}
