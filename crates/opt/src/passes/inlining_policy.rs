//! Decides which calls of the IR stay calls, on every device.
//!
//! Inlining is the rule, since it is what shows a pointer's space and an index's stride. A processor
//! switches between a block's gangs only in the kernel's own frame, so whatever may wait is inlined.

use crate::analysis::CallGraph;
use warpsmith_ir::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use warpsmith_ir::{
    Callee, Class, Diagnostic, Function, InstData, Kernel, Op, Purpose, Region, SideTable, Span,
};

/// Beside this many instructions a call costs nothing, and each copy takes long to compile.
const LARGE: usize = 20_000;

/// The calls that may stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Calls {
    /// For a device with no stack.
    None,
    Recursive,
    /// Those too, and the calls of a large function that has several.
    Large,
    /// All that need not be inlined.
    All,
}

/// A kernel that is refused stays as it was, or at least means the same.
pub(super) fn callees_that_stay(
    kernel: &mut Kernel,
    calls: Calls,
) -> Result<Vec<Callee>, Diagnostic> {
    let mut graph = CallGraph::of(kernel);
    if require_recursion(kernel, &graph, calls).is_err() {
        let mut trial = kernel.clone();
        fail_possible_recursion(&mut trial);
        graph = CallGraph::of(&trial);
        require_recursion(&trial, &graph, calls)?;
        *kernel = trial;
    }
    let may_wait = graph.reaches(kernel, |inst| is_barrier(inst) || reads_atomic(inst));
    let mut measurer = Measurer { kernel, inlined: SideTable::default() };
    let mut staying = Vec::new();
    for &callee in &graph.order {
        let function = &kernel.callees[callee];
        let mut extent = measurer.region(function, function.body, 0)?;
        extent.size += function.locals.len() + function.slots.len();
        let is_large = extent.size > LARGE && graph.callers[callee].len() > 1;
        let is_worth_a_call = calls == Calls::All || calls == Calls::Large && is_large;
        if graph.is_recursive[callee] || is_worth_a_call && !may_wait[callee] {
            staying.push(callee);
        } else {
            measurer.inlined[callee] = Some(extent);
        }
    }
    measurer.region(&kernel.body, kernel.body.body, 0)?;
    Ok(staying)
}

fn is_barrier(inst: &InstData) -> bool {
    inst.op.is_collective() && !matches!(inst.op, Op::Warp(_))
}

fn reads_atomic(inst: &InstData) -> bool {
    !inst.results.is_empty() && inst.op.access().is_some_and(|access| access.atomic.is_some())
}

/// Refuses the recursion that the device cannot run, at one of its calls.
fn require_recursion(kernel: &Kernel, graph: &CallGraph, calls: Calls) -> Result<(), Diagnostic> {
    let has_barrier = graph.reaches(kernel, is_barrier);
    let is_refused = |callee: Callee| {
        graph.is_recursive[callee] && (calls == Calls::None || has_barrier[callee])
    };
    let Some(&caller) = graph.order.iter().find(|&&callee| is_refused(callee)) else {
        return Ok(());
    };
    let function = &kernel.callees[caller];
    let mut span = Span::NONE;
    function.walk(function.body, &mut |_, inst| {
        if span == Span::NONE && matches!(inst.op, Op::Call(callee) if graph.is_recursive[callee]) {
            span = inst.span;
        }
    });
    let name = function.name.as_deref().unwrap_or_default();
    let (cause, help) = if calls == Calls::None {
        ("which a GPU cannot run", "write a loop instead, or use the `cpu` or the `check` device")
    } else {
        ("which reaches a barrier", "write a loop instead, or use the `check` device")
    };
    let why = format!("uses recursion in `{name}`, {cause}");
    Err(kernel.refusal(Class::Unsupported, why).at(kernel.locate(span)).help(help))
}

/// Makes it a fault to reach a call that is recursive only for some values of a pointer.
fn fail_possible_recursion(kernel: &mut Kernel) {
    let Kernel { body, callees, messages, .. } = kernel;
    let is_guard = |op| match op {
        Op::Check(_, message) => messages[message].purpose == Some(Purpose::Recursion),
        _ => false,
    };
    for function in std::iter::once(body).chain(callees.values_mut()) {
        for region in function.regions.keys() {
            let insts = &function[region].insts;
            let Some(at) = insts.iter().position(|&inst| is_guard(function[inst].op)) else {
                continue;
            };
            let check = insts[at];
            function[check].args[0] = function.constant(warpsmith_ir::Type::BOOL, 0);
            let end = function.new_inst(Op::Unreachable, &[], &[], function[check].span);
            function[region].insts.splice(at + 1.., [end]);
        }
    }
}

/// How large and how deep a region is once its calls are inlined.
#[derive(Clone, Copy, Default)]
struct Extent {
    size: usize,
    depth: usize,
}

impl Extent {
    fn include(&mut self, inner: Self) {
        self.size += inner.size;
        self.depth = self.depth.max(inner.depth + 1);
    }
}

struct Measurer<'a> {
    kernel: &'a Kernel,
    inlined: SideTable<Callee, Option<Extent>>,
}

impl Measurer<'_> {
    fn region(
        &self,
        function: &Function,
        region: Region,
        depth: usize,
    ) -> Result<Extent, Diagnostic> {
        let mut extent = Extent::default();
        for &inst in &function[region].insts {
            let InstData { op, span, .. } = function[inst];
            extent.size += 1;
            if depth <= MAX_DEPTH {
                for &inner in op.regions() {
                    extent.include(self.region(function, inner, depth + 1)?);
                }
            }
            if let Op::Call(callee) = op
                && let Some(inner) = self.inlined[callee]
            {
                extent.include(inner);
            }
            let problem = if depth + extent.depth > MAX_DEPTH {
                format!("nests more than {MAX_DEPTH} deep")
            } else if extent.size > MAX_INSTRUCTIONS {
                format!("has more than {MAX_INSTRUCTIONS} instructions once its calls are inlined")
            } else {
                continue;
            };
            return Err(self.kernel.refusal(Class::Limit, problem).at(self.kernel.locate(span)));
        }
        Ok(extent)
    }
}
