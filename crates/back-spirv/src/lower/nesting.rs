//! Lavapipe keeps 80 levels of branches, and silently runs deeper ones for every invocation.
//!
//! Its optimiser also moves all that follows an early exit into the exit's other arm. So a long run of
//! exits, such as bounds checks, nests as deeply as it is long.

use super::hidden_zero;
use rustc_hash::FxHashSet;
use warpsmith_ir::{Alu, Class, Diagnostic, Function, Kernel, Op, Region, Span};
use warpsmith_opt::analysis::Target;
use warpsmith_opt::edit;

/// This leaves a few levels for the branches that the emitter and the driver add.
const MAX_LEVELS: usize = 74;
/// A kernel that stays under this is left alone.
const SAFE_LEVELS: usize = 60;
/// Fewer exits than this nest no more deeply than the cure does.
const MANY_EXITS: usize = 3;

pub fn keep_nesting_shallow(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    let function = &mut kernel.body;
    if Survey::new(function, usize::MAX).region(function.body).levels <= SAFE_LEVELS {
        return Ok(());
    }
    let mut survey = Survey::new(function, MANY_EXITS);
    let nesting = survey.region(function.body);
    for region in survey.flattened {
        keep_exits_flat(function, region);
    }
    if nesting.levels > MAX_LEVELS {
        let why = format!("nests more than {MAX_LEVELS} deep, which lavapipe runs wrongly");
        let refusal = kernel.refusal(Class::Limit, why).at(kernel.locate(nesting.deepest));
        return Err(refusal.help("use the `cpu` device"));
    }
    Ok(())
}

/// Puts a region in a loop that the driver cannot tell runs once. Its exits then stay breaks of that
/// loop, since the optimiser moves code only to merge an exit with the jump that ends its region.
fn keep_exits_flat(function: &mut Function, region: Region) {
    let mut insts = std::mem::take(&mut function[region].insts);
    let terminator = insts.split_off(insts.len() - 1);
    let (once, branch) = edit(function, |b| {
        b.prepend(region, |b| {
            let (once, _) = b.begin_loop(&[], &[]);
            let zero = hidden_zero(b);
            let always = b.alu_with(Alu::Eq, zero, 0);
            let branch = b.begin_if(always, &[]);
            b.end();
            b.end();
            b.emit(Op::Unreachable, &[], &[]);
            (once, branch)
        })
    });
    let body = function[once].op.regions()[0];
    function[body].insts.splice(..0, insts);
    let taken = function[branch].op.regions()[0];
    function[taken].insts = terminator;
}

#[derive(Default)]
struct Nesting {
    levels: usize,
    deepest: Span,
    /// Where its jumps go outside it. `None` is the end of the thread.
    exits: FxHashSet<Option<Target>>,
}

/// Estimates how deeply the driver nests a function.
struct Survey<'a> {
    function: &'a Function,
    /// A region with so many exits is taken to be kept flat, and is listed.
    many_exits: usize,
    flattened: Vec<Region>,
}

impl<'a> Survey<'a> {
    fn new(function: &'a Function, many_exits: usize) -> Self {
        Self { function, many_exits, flattened: Vec::new() }
    }

    fn region(&mut self, region: Region) -> Nesting {
        let mut whole = Nesting::default();
        // For each construct: its levels, the exits before it, and its deepest place.
        let mut constructs = Vec::new();
        let mut early_exits = 0;
        for &inst in &self.function[region].insts {
            let data = &self.function[inst];
            if matches!(data.op, Op::Break(_) | Op::Continue(_) | Op::Return | Op::Exit) {
                whole.exits.insert(Target::of(data.op));
            }
            let mut exits = FxHashSet::default();
            for &inner in data.op.regions() {
                let inner = self.region(inner);
                let deepest = if inner.deepest == Span::NONE { data.span } else { inner.deepest };
                constructs.push((inner.levels + 1, early_exits, deepest));
                exits.extend(inner.exits);
            }
            exits.retain(|exit| exit.is_none_or(|target| target.label() != inst));
            early_exits += exits.len();
            whole.exits.extend(exits);
        }
        let is_flattened = early_exits >= self.many_exits;
        if is_flattened {
            self.flattened.push(region);
        }
        for (levels, exits_before, deepest) in constructs {
            let levels = levels + if is_flattened { 1 } else { exits_before };
            if levels > whole.levels {
                (whole.levels, whole.deepest) = (levels, deepest);
            }
        }
        whole
    }
}
