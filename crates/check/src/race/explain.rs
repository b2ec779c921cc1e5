//! Puts a race into words.

use super::judge::{Clash, Conflict};
use super::kind::Kind;
use super::record::Record;
use crate::access::Places;
use crate::machine::Machine;
use crate::program::Action;
use crate::thread::ThreadId;
use crate::warp::Warp;
use warpsmith_ir::{Class, Diagnostic, Op, Proxy, Queue, Space};

impl Machine<'_> {
    #[cold]
    pub(super) fn report_race(
        &mut self,
        warp: &Warp,
        places: &Places,
        later: &Record,
        conflict: &Conflict,
    ) {
        let Conflict { clash, lane, earlier, thread } = *conflict;
        let is_shared = places.object.space == Space::Shared;
        let is_near = self.races.history.cluster_of(warp.id.block()).contains(&thread.block());
        self.races.clusters_have_met |= !is_near;
        // CUDA defines what such writes leave, and Triton makes them wherever threads hold copies of a value.
        if clash == Clash::SameValue
            && self.program.kernel.lanes_may_part
            && thread.block() == warp.id.block()
        {
            return;
        }
        let kind = match clash {
            Clash::SameValue => "same value",
            Clash::WriteAfterConstant => "write after constant",
            Clash::NoProxyFence => "proxy",
            _ => "race",
        };
        let writes = later.kind.writes();
        if clash == Clash::Unordered && writes != earlier.kind.writes() {
            self.findings.blame_race_for(if writes { earlier.site } else { later.site });
        }
        let sites = [earlier.site, later.site];
        let wants_signal = clash == Clash::Unordered && !earlier.is_in_background();
        let signal = match wants_signal && !self.findings.has(self.program, kind, sites) {
            true => self.find_signal(warp, conflict, is_shared),
            false => None,
        };
        self.report(kind, sites, |machine| {
            let element =
                machine.element_name(warp, &places.object, places.address(lane), places.element);
            let (program, own) = (machine.program, warp.id.with_lane(lane));
            let race = machine
                .headline(conflict, later, own, &element)
                .note(program.locate(later.site), machine.deed(later, own))
                .note(program.locate(earlier.site), machine.deed(&earlier, thread))
                .note(
                    program.locate_caller(earlier.site, earlier.caller),
                    "the earlier access is in this call",
                );
            match signal {
                Some(signal) => machine.explain_signal(race, &signal, later.site),
                None => race,
            }
        });
    }

    fn headline(
        &self,
        conflict: &Conflict,
        later: &Record,
        own: ThreadId,
        element: &str,
    ) -> Diagnostic {
        let Conflict { clash, earlier, thread, .. } = *conflict;
        let queues = [earlier.site, later.site].map(|site| self.program.step(site).queue);
        let constant_help = "read it with an ordinary load, or do not write it in this launch";
        let (message, help) = match clash {
            Clash::SameValue => (
                format!("two threads write the same value to {element} with nothing between them"),
                "let one thread write it, or make the writes atomic",
            ),
            Clash::WriteAfterConstant => {
                (format!("{element} is written after being read as constant"), constant_help)
            }
            Clash::ConstantAfterWrite => {
                (format!("{element} is read as constant after being written"), constant_help)
            }
            Clash::NarrowScope => (
                format!("two blocks use {element} with an atomic whose scope does not hold both"),
                "give both accesses the scope of the device",
            ),
            Clash::NoProxyFence if queues[1].and_then(Queue::proxy) == Some(Proxy::TensorMap) => (
                format!(
                    "the tensor map at {element} is used with no proxy fence since it was written"
                ),
                "release it with `tensormap.cp_fenceproxy`, then acquire it with `fence.proxy.tensormap`",
            ),
            Clash::NoProxyFence => (
                format!(
                    "{element} is used asynchronously with no proxy fence since it was written"
                ),
                "bulk copies and `wgmma` see other writes only after `fence.proxy.async`",
            ),
            Clash::Unordered => match queues {
                [Some(queue), _] if earlier.is_in_background() => {
                    unfinished(queue, earlier.kind.writes(), element)
                }
                [_, Some(Queue::BlockCopies)] => (
                    format!(
                        "a work-group copy uses {element} with no barrier after an earlier use"
                    ),
                    "the copy has no barrier of its own, so call `barrier()` before it",
                ),
                _ => self.unordered([&earlier, later], [thread, own], element),
            },
        };
        match clash {
            Clash::SameValue | Clash::WriteAfterConstant => {
                Diagnostic::warning(Class::Race, message)
            }
            _ => Diagnostic::error(Class::Race, message),
        }
        .help(help)
    }

    fn unordered(
        &self,
        records: [&Record; 2],
        [one, other]: [ThreadId; 2],
        element: &str,
    ) -> (String, &'static str) {
        let kernel = &self.program.kernel;
        let any = |test: fn(Kind) -> bool| records.iter().any(|record| test(record.kind));
        let volatile_help = "`volatile` orders nothing: use atomics, or order the two with a barrier or with fences";
        if one.block() != other.block() {
            let help = if any(Kind::is_volatile) {
                volatile_help
            } else if any(Kind::is_strong) {
                "make both accesses atomic, or do one in a later launch"
            } else {
                "use an atomic or a later launch, or signal through an atomic with a fence on each side"
            };
            return (format!("two blocks use {element} with nothing to order them"), help);
        }
        let help = match (kernel.lanes_may_part, one.is_in_warp_of(other)) {
            _ if any(Kind::is_volatile) => volatile_help,
            _ if records[0].site == records[1].site => {
                "give each thread its own element, or use an atomic"
            }
            _ if kernel.has_strict_barriers => {
                "call `barrier()` between them, with the flag for this memory"
            }
            (true, false) => "call `__syncthreads()` between them",
            (true, true) => {
                "call `__syncthreads()` between them, or `__syncwarp()` if only lanes of one warp share it"
            }
            (false, false) => "call `sync_threads()` between them",
            (false, true) => {
                "call `sync_threads()` between them, or `sync_warp()` if only lanes of one warp share it"
            }
        };
        (format!("two threads use {element} with no barrier between them"), help)
    }

    /// Such as "written by thread 3 of block 0".
    fn deed(&self, record: &Record, thread: ThreadId) -> String {
        let step = self.program.step(record.site);
        let verb = match (record.kind.writes(), step.queue) {
            _ if matches!(step.action, Action::Op(Op::Free)) => "freed",
            (_, Some(Queue::Products)) => "being multiplied",
            (true, _) if record.is_in_background() => "being copied to",
            (false, _) if record.is_in_background() => "being copied from",
            (true, _) if record.kind.is_strong() && !step.is_volatile() => "written atomically",
            (false, _) if record.kind.is_strong() && !step.is_volatile() => "read atomically",
            (true, _) => "written",
            (false, _) => "read",
        };
        format!("{verb} by {}", self.thread_name(thread))
    }
}

fn unfinished(queue: Queue, writes: bool, element: &str) -> (String, &'static str) {
    let work = match (queue, writes) {
        (Queue::Products, _) => "a `wgmma` that reads it",
        (_, true) => "a copy to it",
        (_, false) => "a copy from it",
    };
    let help = match queue {
        Queue::BulkLoads | Queue::RemoteStores => "wait for the phase of the copy's mbarrier first",
        Queue::BlockCopies => "call `wait_group_events()` first",
        Queue::Products => {
            "commit the product and wait for it; other warpgroups then need a barrier too"
        }
        _ => "commit the copy and wait for it; other threads then need a barrier too",
    };
    (format!("{element} is used while {work} is still in flight"), help)
}
