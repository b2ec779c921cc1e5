//! Checks a grid in as many runs as it takes.
//!
//! A run leaves memory as it was, so it can rest on guesses and start again if one fails. It guesses that a
//! buffer which it reads will not be written, and that clusters do not affect each other. While the second
//! holds, runs on other threads take some of them, and together find just what one would have.

use crate::execute::MAX_PRINTED_BYTES;
use crate::findings::Findings;
use crate::launch::{Counts, Outcome, Setting};
use crate::machine::{Machine, Uses};
use crate::overlay::Changes;
use crate::race::Footprint;
use crate::schedule::{Queue, Scheduler};
use crate::tally::Tallies;
use crate::traffic::Traffic;
use crate::{Memory, tally};
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};
use warpsmith_ir::{Class, Diagnostic};

/// A launch that ends sooner than this is not worth starting threads for.
const WORTH_SHARING: Duration = Duration::from_millis(2);
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);

/// What a run leaves, or several that went on side by side.
struct Finish {
    findings: Findings,
    printed: Vec<(u64, Vec<u8>)>,
    printed_bytes: usize,
    counts: Counts,
    traffic: Traffic,
    effects: Effects,
    order_matters: bool,
    was_stopped: bool,
}

/// What a launch does to memory.
pub(crate) struct Effects {
    changes: Vec<Changes>,
    /// Places that several runs have added to, with their final bytes.
    totals: Vec<(u64, Vec<u8>)>,
}

/// One thread's run.
struct Part {
    finish: Finish,
    uses: Uses,
    /// Present if it has done nothing that would have depended on the others.
    independent: Option<(Footprint, Tallies)>,
}

pub(crate) fn check_grid(setting: &Setting) -> (Outcome, Effects) {
    let (began, mut tracked) = (Instant::now(), FxHashSet::default());
    let mut finish = run_in_order(setting, false, &mut tracked);
    if finish.order_matters && !finish.was_stopped {
        finish.findings.add_from_other_order(run_in_order(setting, true, &mut tracked).findings);
    }
    let blocks = setting.clusters * setting.cluster_blocks as u64;
    if began.elapsed() >= PROGRESS_PERIOD {
        setting.launch.host.progress(blocks, blocks);
    }
    let Finish { findings, mut printed, printed_bytes, mut counts, traffic, effects, .. } = finish;
    counts.lines = traffic.finish(setting.program);
    let mut diagnostics = findings.finish(setting.program);
    if printed_bytes > MAX_PRINTED_BYTES {
        let most = MAX_PRINTED_BYTES >> 20;
        let message =
            format!("some of what the kernel printed was lost: the checker keeps {most} MiB");
        diagnostics.push(Diagnostic::error(Class::Limit, message).help("print from fewer threads"));
    }
    let printed: Vec<_> = printed.drain(..).flat_map(|(_, text)| text).collect();
    (
        Outcome { diagnostics, printed: String::from_utf8_lossy(&printed).into_owned(), counts },
        effects,
    )
}

/// `tracked` gains the allocations that turn out to be written after they are read.
fn run_in_order(setting: &Setting, is_reversed: bool, tracked: &mut FxHashSet<usize>) -> Finish {
    let traits = &setting.program.traits;
    let is_bound_together = traits.may_order_clusters || traits.uses_heap || setting.is_cooperative;
    let mut threads = if is_bound_together {
        1
    } else {
        setting.clusters.min(setting.launch.host.threads() as u64)
    };
    loop {
        let mut parts = run_parts(setting, is_reversed, tracked, threads);
        let known = tracked.len();
        tracked.extend(misjudged(&parts));
        if tracked.len() > known {
            // Others that are written may well be read first too, later on.
            let all = parts.iter().flat_map(|part| &part.uses.is_tracked);
            tracked.extend(all.filter(|(_, is_tracked)| **is_tracked).map(|(&index, _)| index));
        } else if parts.len() == 1 {
            return parts.remove(0).finish;
        } else if let Some(finish) = merge(setting.memory, parts) {
            return finish;
        } else {
            threads = 1;
        }
    }
}

/// The allocations that one run has read with no record, though it or another has written them.
fn misjudged(parts: &[Part]) -> impl Iterator<Item = usize> {
    let all = || parts.iter().flat_map(|part| &part.uses.is_tracked);
    let written: FxHashSet<_> =
        all().filter(|(_, is_tracked)| **is_tracked).map(|(&index, _)| index).collect();
    let across = all().filter(move |(index, is_tracked)| !**is_tracked && written.contains(index));
    across
        .map(|(&index, _)| index)
        .chain(parts.iter().flat_map(|part| part.uses.misjudged.iter().copied()))
}

fn run_parts(
    setting: &Setting,
    is_reversed: bool,
    tracked: &FxHashSet<usize>,
    threads: u64,
) -> Vec<Part> {
    let queue = Queue::new(setting, is_reversed, threads);
    let start = || {
        let mut machine = Machine::new(setting, is_reversed, tracked);
        machine.tallies = (threads > 1).then(Tallies::default);
        Scheduler::new(machine, &queue)
    };
    let began = Instant::now();
    let mut next_report = began + PROGRESS_PERIOD;
    let mut report_progress = || {
        if Instant::now() >= next_report {
            next_report = Instant::now() + PROGRESS_PERIOD;
            let blocks = setting.cluster_blocks as u64;
            setting.launch.host.progress(queue.ended() * blocks, setting.clusters * blocks);
        }
    };

    let mut scheduler = start();
    let is_over = scheduler.run(|machine| {
        report_progress();
        !machine.is_independent() || began.elapsed() < WORTH_SHARING
    });
    if is_over {
        return vec![Part::of(scheduler, false)];
    }
    let carry_on = |machine: &Machine| machine.is_independent() && !queue.is_abandoned();
    let finish = |scheduler: Scheduler| {
        let is_sound = scheduler.machine.is_independent() && !scheduler.was_stopped;
        if !is_sound {
            queue.abandon();
        }
        Part::of(scheduler, is_sound)
    };
    std::thread::scope(|scope| {
        let help = || {
            let mut scheduler = start();
            scheduler.run(carry_on);
            finish(scheduler)
        };
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, help).ok();
        let helpers: Vec<_> = (1..threads).map_while(spawn).collect();
        scheduler.run(|machine| {
            report_progress();
            helpers.is_empty() || carry_on(machine)
        });
        let mut parts = vec![finish(scheduler)];
        let joined = helpers.into_iter().map(|helper| helper.join());
        parts.extend(
            joined.map(|part| part.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        parts
    })
}

impl Machine<'_> {
    /// Whether each of its clusters would have done just the same with none of the others before it.
    fn is_independent(&self) -> bool {
        self.tallies.is_some() && !self.races.clusters_have_met
    }
}

impl Part {
    fn of(scheduler: Scheduler, is_independent: bool) -> Self {
        let was_stopped = scheduler.was_stopped;
        let Machine {
            global,
            uses,
            tallies,
            races,
            traffic,
            findings,
            printed,
            printed_bytes,
            counts,
            ..
        } = scheduler.machine;
        let order_matters = races.order_matters;
        let independent =
            tallies.filter(|_| is_independent).map(|tallies| (races.into_footprint(), tallies));
        let effects = Effects { changes: vec![global.into_changes()], totals: Vec::new() };
        let finish = Finish {
            findings,
            printed,
            printed_bytes,
            counts,
            traffic,
            effects,
            order_matters,
            was_stopped,
        };
        Self { finish, uses, independent }
    }
}

/// What one run through all the clusters would have left, if the parts were truly independent.
fn merge(memory: &Memory, parts: Vec<Part>) -> Option<Finish> {
    let (finishes, independent): (Vec<_>, Vec<_>) =
        parts.into_iter().map(|part| (part.finish, part.independent)).unzip();
    let (footprints, tallies): (Vec<_>, Vec<_>) = independent.into_iter().collect::<Option<_>>()?;
    if !Footprint::are_apart(footprints.into_iter()) {
        return None;
    }
    let totals = tally::totals(memory, tallies)?;
    let mut all = finishes.into_iter().reduce(|mut all, part| {
        all.findings.merge(part.findings);
        all.printed.extend(part.printed);
        all.printed_bytes += part.printed_bytes;
        all.counts.thread_instructions += part.counts.thread_instructions;
        all.traffic.merge(part.traffic);
        all.effects.changes.extend(part.effects.changes);
        all.order_matters |= part.order_matters;
        all
    })?;
    all.printed.sort_by_key(|&(turn, _)| turn);
    all.effects.totals = totals;
    // Which prints are lost depends on how many came before.
    (all.printed_bytes <= MAX_PRINTED_BYTES).then_some(all)
}

impl Effects {
    pub fn apply(self, memory: &mut Memory) {
        self.changes.into_iter().for_each(|changes| changes.apply(memory));
        for (address, bytes) in self.totals {
            memory.write(address, &bytes).expect("the runs have updated it");
        }
    }
}
