//! A block's shared memory starts and ends with the block, so all other blocks' uses of it, and all copies, must lie between.

use super::history::Asker;
use super::knowledge::Moment;
use super::record::Record;
use crate::machine::Machine;
use crate::thread::ThreadId;
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic};

/// The latest plain access that another warp of the cluster made to a block's shared memory.
#[derive(Clone, Copy)]
pub(super) struct Visitor {
    record: Record,
    thread: ThreadId,
}

impl Machine<'_> {
    pub(super) fn note_visitor(&mut self, host: usize, record: Record, thread: ThreadId) {
        let visitors = &mut self.races.visitors[host];
        visitors.retain(|known| !known.thread.is_in_warp_of(thread));
        visitors.push(Visitor { record, thread });
    }

    /// For an access to the memory of another block. Only a barrier, or a signal in global memory, shows that it has started.
    pub(super) fn require_started(&mut self, warp: &Warp, host: usize, lane: usize) {
        if self.clusters[host / self.setting.cluster_blocks].phase != 0
            || self.program.traits.may_order_clusters
        {
            return;
        }
        self.report("early visitor", [warp.site(); 2], |machine| {
            let block = machine.block_name(machine.blocks[host].number);
            Diagnostic::error(
                Class::Race,
                format!("{block} may not have started when another block uses its shared memory"),
            )
            .note(
                machine.program.locate(warp.site()),
                format!("used by {}", machine.lane_name(warp, lane)),
            )
            .help("synchronise the cluster first")
        });
    }

    pub fn check_bulk_stores(&mut self, slot: usize) {
        let Some((thread, site)) = self.races.background.unfinished_store(self.blocks[slot].number)
        else {
            return;
        };
        self.report("bulk store", [site; 2], |machine| {
            Diagnostic::error(
                Class::Race,
                "a block ends while a copy from its shared memory is still in flight",
            )
            .note(
                machine.program.locate(site),
                format!("started by {}", machine.thread_name(thread)),
            )
            .help("commit the copy, and wait for it with `cp.async.bulk.wait_group.read`")
        });
    }

    /// Even a barrier that orders no memory keeps a block alive.
    pub fn dismiss_visitors(&mut self, host: usize) {
        self.races.visitors[host].retain(|visitor| visitor.record.is_in_background());
    }

    pub fn check_visitors(&mut self, slot: usize) {
        let visitors = std::mem::take(&mut self.races.visitors[slot]);
        if visitors.is_empty() {
            return;
        }
        self.races.history.block_barrier(slot, [true; 2]);
        let host = ThreadId::new(self.blocks[slot].number, 0);
        let asker =
            Asker { slot, thread: host, is_shared: true, is_strong: true, is_impersonal: false };
        for Visitor { record, thread } in visitors {
            let ends = match self.program.step(record.site).queue {
                Some(queue) => {
                    self.races.background.ends(thread, record.time, queue, true).to_vec()
                }
                None => vec![Moment {
                    warp: thread.with_lane(0),
                    lanes: 1 << thread.lane(),
                    time: record.time,
                }],
            };
            if ends.iter().any(|&end| self.races.history.precedes(end, asker) & end.lanes != 0) {
                continue;
            }
            self.report("visitor", [record.site; 2], |machine| {
                let block = machine.block_name(host.block());
                let message =
                    format!("{block} may end while another block still uses its shared memory");
                Diagnostic::error(Class::Race, message)
                    .note(
                        machine.program.locate(record.site),
                        format!("used by {}", machine.thread_name(thread)),
                    )
                    .help("synchronise the cluster before its blocks end")
            });
        }
    }
}
