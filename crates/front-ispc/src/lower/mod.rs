//! The typed tree to the IR.
//!
//! Each program instance is a lane, and every lane runs every instruction: control flow is uniform,
//! and a mask says whose assignments count. So uniform variables, `unmasked` and reads of idle
//! instances mean what they do under ispc. A value is its leaves, each with one IR value.
//!
//! Invariant: whatever has an effect that the mask does not cover runs only while some instance is
//! active.
//!
//! What this makes is a draft, in which lanes see each other's writes at once. The program's accesses
//! are in the global space and our own in the generic one, and a variable with an address is a shared
//! symbol, laid out for the whole gang. `finish` takes it from there.

mod call;
mod control;
mod entry;
mod expression;
mod foreach;
mod idle;
mod intrinsic;
mod launch;
mod linking;
mod masks;
mod memory;
mod print;
mod recursion;
mod speculation;
mod switch;
mod variables;

use crate::convention::Convention;
use crate::error::{Result, too_large};
use crate::plan::{Host, Plan};
use crate::tree::{Body, FunctionId, Loop, Unit, Variable};
use masks::Frame;
use rustc_hash::FxHashMap;
use variables::Storage;
use warpsmith_ir::limits::{MAX_DEPTH, MAX_INSTRUCTIONS};
use warpsmith_ir::{
    Builder, Callee, Diagnostic, Kernel, Local, SideTable, Span, Special, Symbol, Value, Values,
};

/// Leaves room for the constructs that later passes add.
const MAX_CONSTRUCTS: usize = MAX_DEPTH - 50;
/// Of expressions and statements, with calls inlined.
const MAX_RECURSION: usize = 2000;

pub enum Target<'a> {
    /// Variables are `placed` if the device holds them already.
    Warp {
        placed: bool,
    },
    Host(&'a mut Plan),
}

pub fn lower(
    unit: &Unit,
    function: FunctionId,
    convention: Convention,
    target: Target<'_>,
) -> std::result::Result<Kernel, Diagnostic> {
    let name = match target {
        Target::Warp { .. } => unit.functions[function].name.clone(),
        Target::Host(_) => unit.symbol(function, convention),
    };
    let is_for_host = matches!(target, Target::Host(_));
    let (gang, mut b) = (unit.types.gang, Builder::default());
    b.span = unit.functions[function].span;
    let mut lowerer = Lowerer {
        unit,
        target,
        kernel: Kernel {
            files: unit.files.clone(),
            warp_width: gang,
            indexes_never_wrap: !unit.options.wraps_signed,
            floats_fit_integers: is_for_host,
            fast_math: is_for_host && !unit.options.has_precise_maths,
            max_threads: Some(gang),
            block: Some([gang, 1, 1]),
            ..Kernel::new(name)
        },
        lane: b.special(Special::LaneId),
        mask: b.bool(true),
        b,
        frames: Vec::new(),
        epoch: 0,
        epochs: 0,
        instances: Vec::new(),
        old: Vec::new(),
        task_values: Values::new(),
        linked: FxHashMap::default(),
        large_variables: FxHashMap::default(),
        loops: FxHashMap::default(),
        callees: FxHashMap::default(),
        unlowered: Vec::new(),
        recursion: 0,
    };
    lowerer.enter(function, convention).map_err(|error| error.locate(&unit.files))?;
    lowerer.kernel.body = std::mem::take(&mut lowerer.b).finish();
    while let Some((id, callee)) = lowerer.unlowered.pop() {
        lowerer.lower_callee(id, callee).map_err(|error| error.locate(&unit.files))?;
    }
    Ok(lowerer.kernel)
}

struct Lowerer<'u, 't> {
    unit: &'u Unit,
    target: Target<'t>,
    /// Its body is in `b` meanwhile.
    kernel: Kernel,
    b: Builder,
    lane: Value,
    mask: Value,
    frames: Vec<Frame<'u>>,
    /// Changes wherever instances are switched off that will come back. A variable of the present
    /// epoch is dead in the idle instances, so assigning to it needs no mask.
    epoch: u32,
    epochs: u32,
    /// The function that is being lowered, after those that it is inlined into.
    instances: Vec<Instance<'u>>,
    /// For each `Assign` that is under way, what its place held.
    old: Vec<Values>,
    task_values: Values,
    linked: FxHashMap<String, Symbol>,
    /// These are shared by every copy of their function.
    large_variables: FxHashMap<(FunctionId, Variable), Symbol>,
    /// By their epochs, the divergent loops in which nothing looks at idle instances.
    loops: FxHashMap<u32, &'u Loop>,
    /// In a warp, the functions that call themselves, and those of them that are still to be lowered.
    callees: FxHashMap<FunctionId, Callee>,
    unlowered: Vec<(FunctionId, Callee)>,
    recursion: usize,
}

/// One inlined copy of a function.
struct Instance<'u> {
    function: FunctionId,
    body: &'u Body,
    /// Each with the epoch of its declaration.
    variables: SideTable<Variable, Option<(Storage, u32)>>,
    results: Vec<Local>,
    /// The address of the task system's handle, if the function launches.
    handle: Option<Value>,
}

impl<'u> Lowerer<'u, '_> {
    fn instance(&mut self) -> &mut Instance<'u> {
        self.instances.last_mut().expect("code lies in a function")
    }

    fn host(&self) -> Option<Host> {
        match &self.target {
            Target::Warp { .. } => None,
            Target::Host(plan) => Some(plan.host),
        }
    }

    fn plan(&mut self) -> &mut Plan {
        match &mut self.target {
            Target::Host(plan) => plan,
            Target::Warp { .. } => unreachable!("only a host's code asks for the plan"),
        }
    }

    /// Whether pointers are the host's own, so that functions can be called.
    fn is_native(&self) -> bool {
        matches!(self.host(), Some(Host::Object | Host::Loaded))
    }

    /// Lowers something that stands at `span`. The library has no spans, and keeps its caller's.
    fn at<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.b.span;
        self.b.span = if span == Span::NONE { outer } else { span };
        if self.b.insts.len() > MAX_INSTRUCTIONS {
            return too_large(
                self.b.span,
                format!("this makes over {MAX_INSTRUCTIONS} instructions once calls are inlined"),
            );
        }
        if self.b.depth() > MAX_CONSTRUCTS || self.recursion > MAX_RECURSION {
            return too_large(self.b.span, "this nests too deeply once calls are inlined");
        }
        self.recursion += 1;
        let lowered = lower(self);
        (self.b.span, self.recursion) = (outer, self.recursion - 1);
        lowered
    }
}
