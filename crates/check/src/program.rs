//! A kernel as the interpreter runs it: one flat list of steps on numbered registers.

use crate::arithmetic::Specialised;
use crate::decode::decode;
use crate::replicas::Threads;
pub(crate) use crate::traits::Traits;
use crate::traits::is_strong_and_global;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;
use warpsmith_ir::{
    Alu, Diagnostic, Kernel, Location, Op, Phase, Queue, Scope, Span, Special, Symbol, Type,
};
use warpsmith_lower::maths::lower_maths;
use warpsmith_lower::{Native, lower_synchronisation, lower_tiles};
use warpsmith_opt::{enter, run};

/// The number of one of a warp's registers.
pub(crate) type Reg = u32;
/// The number of a step.
pub(crate) type Pc = u32;

const NATIVE: Native = Native {
    named_barriers: true,
    members: true,
    reductions: true,
    elections: true,
    mbarriers: true,
    clusters: true,
    claims: true,
    ..Native::NONE
};

/// A kernel that is ready to be launched any number of times.
pub struct Program {
    pub(crate) kernel: Kernel,
    pub(crate) code: Code,
    pub(crate) traits: Traits,
    /// Lets a [`Memory`](crate::Memory) tell when this program's symbols may go.
    pub(crate) identity: Arc<()>,
}

#[derive(Default)]
pub(crate) struct Code {
    pub steps: Vec<Step>,
    /// The kernel's body, then its callees.
    pub routines: Vec<Routine>,
    /// The registers that no step writes.
    pub presets: Vec<(Reg, Preset)>,
    pub registers: u32,
}

pub(crate) struct Routine {
    pub steps: Range<Pc>,
    /// The registers that a recursive call must save.
    pub registers: Range<Reg>,
    pub params: Vec<Reg>,
    pub results: Vec<Reg>,
    pub locals: Range<Reg>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Preset {
    Constant(u64),
    Undef,
    Special(Special),
    Symbol(Symbol),
    Param(usize),
}

pub(crate) struct Step {
    pub action: Action,
    pub args: SmallVec<[Reg; 4]>,
    /// No result shares a register with an operand.
    pub results: SmallVec<[Reg; 4]>,
    /// The type of the results, or of the values that a store writes.
    pub ty: Type,
    /// Whether anything reads a result.
    pub is_used: bool,
    /// Whether a result may decide a branch.
    pub polls: bool,
    /// Whether it may decide that a loop goes on.
    pub waits: bool,
    /// Whether it [publishes a result](crate::traits::stores_result).
    pub stores_result: bool,
    /// The queue whose work its accesses are.
    pub queue: Option<Queue>,
    /// Of a load: the threads that may use its value, unless all may.
    pub needed_by: Option<Box<Threads>>,
    pub span: Span,
}

impl Step {
    /// The scope of its access, if that is strong.
    pub fn scope(&self) -> Option<Scope> {
        let Action::Op(op) = self.action else { return None };
        Some(op.access()?.atomic?.scope)
    }

    pub fn is_volatile(&self) -> bool {
        self.scope() == Some(Scope::Volatile)
    }

    /// The size of each lane's access.
    pub fn bytes_moved(&self) -> usize {
        let count = match self.action {
            Action::Op(Op::Store(_)) => self.args.len() - 2,
            Action::Op(Op::Load(_) | Op::Atomic(..)) => self.results.len(),
            _ => return usize::MAX,
        };
        count * self.ty.bytes() as usize
    }
}

/// Each region's steps are followed by a closing step: `Else`, `End`, `Repeat` or `Leave`. That is
/// where the warp goes when the region has no active lane left.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Has three operands always, and the type of the first.
    Alu(Alu, Type, Option<Specialised>),
    /// Copies the active lanes. Other steps may spoil the lanes that are not active.
    Move,
    /// Any instruction with no action of its own.
    Op(Op),
    /// Opens a block or a loop.
    Enter {
        close: Pc,
    },
    /// Opens an `If`. The lanes whose condition equals `first` go first.
    If {
        first: bool,
        close: Pc,
    },
    Else {
        close: Pc,
    },
    End,
    Repeat {
        start: Pc,
    },
    /// Leaves the construct, or the function, that is this many levels further out.
    Break(u32),
    Continue(u32),
    Call(usize),
    Leave,
}

impl Program {
    /// Decodes a well-formed kernel. It is not optimised, so that it does all that its source says.
    pub fn new(mut kernel: Kernel) -> Result<Self, Diagnostic> {
        // It may be what a back end has prepared, whose phase forbids what these passes write.
        enter(&mut kernel, Phase::SOURCE);
        run!(&mut kernel, lower_synchronisation, NATIVE)?;
        run!(&mut kernel, lower_tiles);
        run!(&mut kernel, lower_maths);
        Ok(Self {
            code: decode(&kernel)?,
            traits: Traits::of(&kernel),
            kernel,
            identity: Arc::default(),
        })
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Whether any thread may wait for another block.
    pub(crate) fn may_wait(&self) -> bool {
        let is_strong_read = |step: &Step| matches!(step.action, Action::Op(op) if op.access().is_some_and(is_strong_and_global));
        self.code.steps.iter().any(|step| step.waits && is_strong_read(step))
    }

    #[inline]
    pub(crate) fn step(&self, pc: Pc) -> &Step {
        &self.code.steps[pc as usize]
    }

    /// Whether a thread at `from` has a way round the last join on its way to `to`. That join then
    /// starts a tail which several ways out share, and is not where a branch's arms meet again.
    pub(crate) fn can_bypass_join(&self, from: Pc, to: Pc) -> bool {
        // Levels of nesting count from that of `from`.
        let (mut level, mut join_level, mut farthest_jump, mut can_bypass) = (0i64, 0, 0, false);
        for pc in from..to {
            match self.step(pc).action {
                Action::Enter { .. } | Action::If { .. } => level += 1,
                Action::End | Action::Repeat { .. } => level -= 1,
                Action::Break(out) => farthest_jump = farthest_jump.min(level - 1 - i64::from(out)),
                Action::Op(Op::Exit) => farthest_jump = i64::MIN,
                Action::Leave => return false,
                _ => {}
            }
            if level < join_level {
                (join_level, can_bypass) = (level, farthest_jump < level);
            }
        }
        can_bypass
    }

    pub(crate) fn locate(&self, pc: Pc) -> Option<Location> {
        self.kernel.locate(self.step(pc).span)
    }

    /// Where the user's call is, if the step that it led to is in another file.
    pub(crate) fn locate_caller(&self, pc: Pc, caller: Pc) -> Option<Location> {
        self.locate(caller).filter(|_| self.step(caller).span.file != self.step(pc).span.file)
    }
}
