//! The tree that the macros make of a function's body. It holds no types: those are [`Fact`]s.
//!
//! [`Fact`]: super::probe::Fact

/// A line and a column in the function's file.
pub type At = (u32, u32);
/// An index into the function's facts.
pub type FactId = usize;
/// Numbers the variables of one function, closures included.
pub type VariableId = usize;
/// Numbers the places that a `Break` can leave. Target 0 is the function itself.
pub type Target = usize;

type Child = &'static Expr;
type Children = &'static [Expr];

pub struct Source {
    pub name: &'static str,
    pub file: &'static str,
    pub at: At,
    pub receiver: Receiver,
    /// Each with the type to which its argument is coerced, unless it takes a closure.
    pub params: &'static [(Pattern, Option<FactId>)],
    pub body: Expr,
}

/// How a method takes `self`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

pub enum Literal {
    Int(u64),
    /// Decimal digits, which are rounded once the type is known.
    Float(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

pub enum Expr {
    /// With its type, or with the type that it is cast to, which is what decides its own.
    Literal(Literal, FactId),
    Bool(bool),
    Text(&'static str),
    Constant(FactId),
    Variable(VariableId),

    Tuple(Children),
    Array(Children),
    Repeat(At, Child, FactId),
    /// The type, the variant's name if it is an enum, the fields, and the `..rest`.
    Record(At, FactId, &'static str, &'static [(&'static str, Expr)], Option<Child>),
    /// The bounds, and whether the end is included.
    Range(Option<Child>, Option<Child>, bool),

    Field(At, Child, &'static str),
    Index(At, Child, Child),
    Deref(At, Child),
    /// With whether it is `&mut`.
    Borrow(Child, bool),

    Neg(Child),
    Not(Child),
    Binary(At, Operator, Child, Child),
    And(Child, Child),
    Or(Child, Child),
    /// An `as`, or a coercion to a declared type.
    Cast(At, Child, FactId),
    /// A reference, with as many levels as rustc's coercion has left it.
    Dereferenced(FactId, Child),
    /// A value with its type, of which the tracer may know only a part.
    Completed(FactId, Child),
    Assign(&'static Pattern, Child),
    /// With which side comes first, where that can matter.
    Update(At, Operator, Child, Child, Option<FactId>),

    /// Gives the value of the last expression.
    Block(Children),
    /// With the `else`, if the pattern may fail.
    Let(At, &'static Pattern, Child, Option<Child>),
    /// A value whose shared memory the checker's reports should call by this name.
    Named(&'static str, Child),
    /// A `let` with no value yet.
    Declare(VariableId, FactId),
    If(At, Child, Child, Child),
    Match(At, Child, &'static [Arm]),
    Loop(At, Target, Child),
    For(At, Target, &'static Pattern, Child, Child),
    /// Something that a `Break` leaves: `continue` and `return` are breaks too.
    Labelled(Target, Child),
    Break(Target, Child),
    Try(At, Child, Target),

    Call(At, FactId, Children),
    /// A call, which stands only if rustc takes its name for the function that the macro did.
    IfResolved(At, FactId, Child),
    /// The name, the user's method if it is one, the result's type where only rustc can know it,
    /// and the receiver followed by the arguments.
    Method(At, &'static str, FactId, Option<FactId>, Children),
    /// A function of the standard library that takes no `self`, and its result's type.
    Std(At, &'static str, Option<FactId>, Children),
    /// The parameters, the body, the outer variables that it uses, and whether it is `move`.
    Closure(&'static [(Pattern, Option<FactId>)], Child, &'static [VariableId], bool),
    Apply(At, Child, Children),

    Print(At, &'static Format),
    /// A condition, and what to say if it is false.
    Assert(At, Child, &'static Format),
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Plain,
    Mutable,
    Ref,
    RefMut,
}

pub enum Bound {
    /// With whether it is negated.
    Literal(Literal, bool),
    Constant(FactId),
}

pub enum Pattern {
    Any,
    /// With the pattern after its `@`.
    Bind(VariableId, Binding, Option<&'static Pattern>),
    Equal(Bound),
    Range(Option<Bound>, Option<Bound>, bool),
    /// The variant's name if it is an enum, and the fields.
    Named(&'static str, &'static [(&'static str, Pattern)]),
    /// A tuple, a slice or a variant: the parts, and which of them is the `..`.
    Positional(&'static str, &'static [Pattern], Option<usize>),
    Deref(&'static Pattern),
    Or(&'static [Pattern]),
    /// The left side of an assignment.
    Place(Expr),
}

pub struct Format {
    pub args: Children,
    pub pieces: &'static [Piece],
}

pub enum Piece {
    Text(&'static str),
    Arg(usize, Spec),
    /// An argument that is left out if it is not a number, a `bool` or a `char`.
    IfScalar(&'static str, usize),
}

/// What stands after the colon in `{:>8.2}`.
#[derive(Clone, Copy, Default)]
pub struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub plus: bool,
    pub alternate: bool,
    pub zero_pad: bool,
    pub width: u16,
    pub precision: Option<u16>,
    /// `?`, `x`, `X`, `o`, `b`, `e` or `E`.
    pub notation: Option<char>,
}
