//! The typed tree, in which names are resolved and every conversion is explicit.

use crate::Options;
use crate::call_graph::CallGraph;
use crate::types::{Basic, Rate, Signature, SignatureId, Type, Types};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use warpsmith_ir::{Alu, AtomicOp, Math, Span, Table, entity};

entity!(pub struct FunctionId = "function");
entity!(pub struct GlobalId = "global");
entity!(pub struct Variable = "variable");

/// A source file and all that it includes, for one size of gang.
pub struct Unit {
    pub(crate) options: Options,
    pub(crate) files: Vec<Arc<str>>,
    pub(crate) types: Types,
    pub(crate) functions: Table<FunctionId, Function>,
    pub(crate) globals: Table<GlobalId, Global>,
    /// Empty until the whole file is parsed.
    pub(crate) call_graph: CallGraph,
}

impl Unit {
    pub(crate) fn signature(&self, function: FunctionId) -> &Signature {
        &self.types.signatures[self.functions[function].signature]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// Static, inline, made from a template, or of the standard library.
    Internal,
    /// Other ISPC files may call it.
    Ispc,
    Export,
    C,
}

pub struct Function {
    pub name: String,
    /// Tells it from the other overloads and instances, in a name that a linker takes.
    pub symbol: String,
    pub span: Span,
    pub signature: SignatureId,
    pub param_names: Vec<String>,
    /// The signature leaves this out, but it counts when overloads are compared.
    pub are_params_const: Vec<bool>,
    /// The values of its last parameters, where a call leaves them out.
    pub defaults: Vec<Expr>,
    pub linkage: Linkage,
    pub is_unmasked: bool,
    /// `inline` or `noinline`.
    pub wants_inlining: Option<bool>,
    pub body: Option<Body>,
}

pub struct Body {
    /// The parameters come first.
    pub variables: Table<Variable, VariableData>,
    pub statement: Statement,
    pub facts: Facts,
}

#[derive(Default)]
pub struct Facts {
    /// A function for each call by name.
    pub calls: Vec<FunctionId>,
    pub launches: bool,
    pub has_labels: bool,
    /// How many places may read what idle instances hold, not counting calls by name.
    pub idle_reads: usize,
    pub tokens: usize,
}

pub struct VariableData {
    pub name: String,
    pub ty: Type,
    pub align: u32,
    /// Its address is taken, so it starts out in memory.
    pub is_addressed: bool,
    /// How many loops lie around its declaration.
    pub loop_depth: usize,
    /// Counts the uses of all the function's variables, in the order of the source.
    pub last_use: usize,
    pub constant: Option<Vec<Known>>,
}

pub struct Global {
    pub symbol: String,
    pub ty: Type,
    pub align: u32,
    pub is_exported: bool,
    /// `None` if another file defines it.
    pub image: Option<Image>,
    pub constant: Option<Vec<Known>>,
}

/// A leaf that is known while compiling.
#[derive(Clone)]
pub struct Known {
    /// For each program instance, or one for all.
    pub bits: SmallVec<[u64; 1]>,
    /// Is added to the bits.
    pub address: Option<Address>,
}

/// A variable's first bytes, and the addresses to add to some of them. The rest are zero.
#[derive(Default)]
pub struct Image {
    pub bytes: Vec<u8>,
    pub addresses: Vec<(u32, Address)>,
}

#[derive(Clone, Copy)]
pub enum Address {
    Global(GlobalId),
    Function(FunctionId),
}

#[derive(Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    pub span: Span,
    pub depth: u16,
    pub constancy: Constancy,
}

/// What ispc knows of a value when it chooses among overloads. It has folded nothing by then, so
/// this follows how the value is written: `-1` is `Const`, and `(float)1` is `Mutable`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Constancy {
    Mutable,
    Const,
    Literal,
}

impl Constancy {
    pub fn of(ty: Type) -> Self {
        if ty.is_const { Self::Const } else { Self::Mutable }
    }

    /// That of what an operator makes of such a value.
    pub fn computed(self) -> Self {
        self.min(Self::Const)
    }
}

#[derive(Clone)]
pub enum ExprKind {
    /// These bits, in every leaf and every program instance.
    Constant(u64),
    ProgramIndex,
    /// `threadIndex`, `taskCount0` and so on, by their place in [`TASK_VALUES`].
    TaskValue(usize),
    Read(Box<Place>),
    AddressOf(Box<Place>),
    Function(FunctionId),
    /// Works leaf by leaf, on operands of one shape. A single leaf stands for any number.
    Alu(Alu, Vec<Expr>),
    /// The same leaves, as another type. A single leaf is repeated.
    Retype(Box<Expr>),
    /// A pointer plus so many elements, or less so many.
    Offset {
        pointer: Box<Expr>,
        count: Box<Expr>,
        subtracts: bool,
    },
    /// How many elements the first pointer lies above the second.
    Distance(Box<[Expr; 2]>),
    /// The first members or elements. The rest are zero.
    List(Vec<Expr>),
    /// A value for each program instance.
    PerInstance(Vec<Expr>),
    /// Starts the life of a variable. It has no value itself.
    Declare(Variable, Option<Box<Expr>>),
    /// Gives the new value, or the old one.
    Assign {
        place: Box<Place>,
        value: Box<Expr>,
        reads_old: bool,
        gives_old: bool,
    },
    /// What the place of the innermost `Assign` held.
    Old,
    Conditional(Box<[Expr; 3]>),
    /// Gives the last.
    Sequence(Vec<Expr>),
    Call(Box<Call>),
    /// With the counts along x, y and z.
    Launch(Box<(Call, [Expr; 3])>),
    Intrinsic(Intrinsic, Vec<Expr>),
    /// The text around the values.
    Print(Vec<String>, Vec<Expr>),
}

/// In the order in which a task system passes them.
pub const TASK_VALUES: [&str; 10] = [
    "threadIndex",
    "threadCount",
    "taskIndex",
    "taskCount",
    "taskIndex0",
    "taskIndex1",
    "taskIndex2",
    "taskCount0",
    "taskCount1",
    "taskCount2",
];

#[derive(Clone)]
pub struct Call {
    /// A function, or a pointer to one.
    pub callee: Expr,
    pub args: Vec<Expr>,
}

/// What the standard library is made of. Those that work across the gang ignore the mask.
#[derive(Clone)]
pub enum Intrinsic {
    Math(Math),
    Formula(Formula),
    /// `() -> bool`
    Mask,
    /// `(bool) -> uniform int32`
    Ballot,
    /// `(bool) -> uniform bool`
    Any,
    /// `(integer) -> uniform integer`
    Reduce(Alu),
    /// `(value, instance) -> value`
    Shuffle,
    /// `(pointer, operands...) -> old value`, for each active instance, or once if all are uniform.
    Atomic(AtomicOp),
    Fence,
    /// `(uniform bool)`
    Assert(String),
    /// `(uniform arguments...)`: a function of the C library, and what the program calls it.
    Host {
        symbol: &'static str,
        feature: &'static str,
    },
    /// `() -> uniform bool`: whether the C library can be given this program's pointers.
    IsNative,
    /// `() -> address` of this many bytes, which last until the function returns.
    Alloca(u32),
    Sync,
}

/// Something that can be read, and often written.
#[derive(Clone)]
pub struct Place {
    pub kind: PlaceKind,
    /// The type that is stored.
    pub ty: Type,
    /// Each program instance has its own address.
    pub is_scattered: bool,
}

#[derive(Clone)]
pub enum PlaceKind {
    Variable(Variable),
    Global(GlobalId),
    Pointee(Expr),
    /// A member or an element.
    Part(Box<Place>, u32),
    Temporary(Expr),
}

impl Place {
    /// The type of what reading it gives.
    pub fn value_type(&self) -> Type {
        let plain = if self.ty.is_soa() { self.ty.with_rate(Rate::Uniform) } else { self.ty };
        plain.varying_if(self.is_scattered)
    }

    /// The place that this is a part of, at any depth.
    pub fn root(&self) -> &Self {
        match &self.kind {
            PlaceKind::Part(whole, _) => whole.root(),
            _ => self,
        }
    }

    /// The variable that it is plain to lie in, perhaps at an index.
    pub fn variable(&self) -> Option<Variable> {
        match &self.root().kind {
            PlaceKind::Variable(variable) => Some(*variable),
            PlaceKind::Pointee(Expr { kind: ExprKind::Offset { pointer, .. }, .. }) => {
                let ExprKind::AddressOf(first) = &pointer.kind else { return None };
                first.variable()
            }
            _ => None,
        }
    }

    /// The expression that is evaluated to find it.
    pub fn operand(&self) -> Option<&Expr> {
        match &self.root().kind {
            PlaceKind::Pointee(operand) | PlaceKind::Temporary(operand) => Some(operand),
            _ => None,
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, ty: Type, span: Span) -> Self {
        let mut expr = Self { kind, ty, span, depth: 0, constancy: Constancy::of(ty) };
        let mut depth = 0;
        expr.for_each_operand(&mut |operand| depth = depth.max(operand.depth));
        expr.depth = depth.saturating_add(1);
        expr
    }

    pub fn constant(basic: Basic, bits: u64, span: Span) -> Self {
        Self::new(ExprKind::Constant(bits & basic.ir().mask()), Type::uniform(basic), span)
    }

    pub fn with_constancy(self, constancy: Constancy) -> Self {
        Self { constancy, ..self }
    }

    pub fn bits(&self) -> Option<u64> {
        match self.kind {
            ExprKind::Constant(bits) if self.ty.is_scalar() => Some(bits),
            _ => None,
        }
    }

    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        use ExprKind::*;
        match &self.kind {
            Constant(_) | ProgramIndex | TaskValue(_) | Function(_) | Old => {}
            Read(place) | AddressOf(place) => place.operand().into_iter().for_each(visit),
            Alu(_, all) | List(all) | PerInstance(all) | Sequence(all) => {
                all.iter().for_each(visit)
            }
            Intrinsic(_, all) | Print(_, all) => all.iter().for_each(visit),
            Retype(operand) => visit(operand),
            Offset { pointer, count, .. } => [&**pointer, count].into_iter().for_each(visit),
            Distance(pair) => pair.iter().for_each(visit),
            Declare(_, value) => value.as_deref().into_iter().for_each(visit),
            Assign { place, value, .. } => {
                place.operand().into_iter().chain([&**value]).for_each(visit)
            }
            Conditional(all) => all.iter().for_each(visit),
            Call(call) => call.args.iter().chain([&call.callee]).for_each(visit),
            Launch(launch) => {
                launch.0.args.iter().chain(&launch.1).chain([&launch.0.callee]).for_each(visit)
            }
        }
    }
}

pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
    pub jumps: Jumps,
}

pub enum StatementKind {
    Expr(Expr),
    Block(Vec<Statement>),
    Labelled(Labelled),
    If(Expr, Box<[Statement; 2]>),
    Loop(Box<Loop>),
    Switch(Expr, Vec<Case>),
    Foreach {
        dimensions: Vec<Dimension>,
        is_tiled: bool,
        body: Box<Statement>,
    },
    /// `foreach_unique`, and `foreach_active` as that over `programIndex`.
    ForeachUnique(Variable, Expr, Box<Statement>),
    Unmasked(Box<Statement>),
    Break,
    Continue,
    Return(Option<Expr>),
    Goto(String),
}

/// A block cut at its labels.
#[derive(Default)]
pub struct Labelled {
    pub pieces: Vec<Statement>,
    /// The piece that each stands before.
    pub labels: FxHashMap<String, u32>,
}

pub struct Loop {
    pub start: Statement,
    pub test: Expr,
    pub tests_first: bool,
    pub body: Statement,
    pub step: Option<Expr>,
    /// Some program instances may leave while others go on.
    pub diverges: bool,
    pub extent: Extent,
}

/// A loop's share of the facts of its function.
pub struct Extent {
    /// How many loops lie around it.
    pub depth: usize,
    pub last_use: usize,
    pub calls: std::ops::Range<usize>,
    pub sees_idle: bool,
}

pub struct Case {
    /// `None` is `default`.
    pub labels: Vec<Option<u64>>,
    pub body: Statement,
}

pub struct Dimension {
    pub variable: Variable,
    pub start: Expr,
    pub end: Expr,
}

/// The kinds of jump that leave a statement.
#[derive(Clone, Copy, Default)]
pub struct Jumps {
    pub any: u8,
    /// Those that some program instances may take while others stay inside.
    pub varying: u8,
}

impl Jumps {
    pub const BREAK: u8 = 1;
    pub const CONTINUE: u8 = 2;
    pub const RETURN: u8 = 4;
    pub const GOTO: u8 = 8;

    pub fn union(self, other: Self) -> Self {
        Self { any: self.any | other.any, varying: self.varying | other.varying }
    }

    pub fn all_varying_if(self, condition: bool) -> Self {
        if condition { Self { varying: self.any, ..self } } else { self }
    }

    /// What is left outside the construct that `kind` goes to. Once some instances wait there,
    /// every other jump leaves them behind.
    pub fn beyond(self, kind: u8) -> Self {
        let Self { any, varying } = self.all_varying_if(self.varies(kind));
        Self { any: any & !kind, varying: varying & !kind }
    }

    pub fn varies(self, kinds: u8) -> bool {
        self.varying & kinds != 0
    }
}

/// A function of the maths library that has no opcode.
#[derive(Clone, Copy, Debug)]
pub enum Formula {
    Erf,
    Erfc,
    /// `(float, power: int32)`
    Ldexp,
    /// The two results of `frexp`. The exponent is a float.
    Fraction,
    Exponent,
}
