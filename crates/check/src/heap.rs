//! `malloc` and `free`. Each piece is an allocation, with bounds of its own.

use crate::machine::Machine;
use crate::memory;
use crate::program::Step;
use crate::unwritten::Sink;
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic};

impl Machine<'_> {
    pub fn allocate(&mut self, warp: &mut Warp, step: &Step) {
        self.require_written(warp, step.args[0], warp.control.active, Sink::Branch);
        warp[step.results[0]].fill(0);
        for lane in self.in_order(warp.control.active) {
            let address = self.global.allocate(warp[step.args[0]].bits[lane]);
            warp[step.results[0]].bits[lane] = address.unwrap_or(0);
        }
    }

    pub fn free(&mut self, warp: &Warp, step: &Step) {
        self.require_written(warp, step.args[0], warp.control.active, Sink::Address);
        for lane in self.in_order(warp.control.active) {
            let address = warp[step.args[0]].bits[lane];
            let fault = match self.object_near(warp, address) {
                _ if address == 0 => continue,
                Some(object) if object.is_heap && object.start == address => {
                    self.track_free(warp, lane, object);
                    self.global.free(object.index, object.size);
                    continue;
                }
                None if self.global.was_freed(memory::nearest(address)) => "has been freed already",
                _ => "did not come from `malloc`",
            };
            self.report("free", [warp.site(); 2], |machine| {
                Diagnostic::error(
                    Class::Bounds,
                    format!("address {address:#x} is freed, but {fault}"),
                )
                .note(
                    machine.program.locate(warp.site()),
                    format!("freed by {}", machine.lane_name(warp, lane)),
                )
            });
        }
    }
}
