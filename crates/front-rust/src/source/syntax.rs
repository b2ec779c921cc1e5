//! The tree that the macros make of a function's body. It holds no types: those are [`Fact`]s.
//!
//! [`Fact`]: crate::probe::Fact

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
    /// Each with the type to which its argument is coerced, unless it takes a closure.
    pub params: &'static [(Pattern, Option<FactId>)],
    /// The type that it returns, if it declares one.
    pub result: Option<FactId>,
    pub body: Expr,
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

impl Operator {
    pub(crate) const ALL: [Self; 16] = {
        use Operator::*;
        [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge]
    };

    /// The name of the standard trait's method.
    pub(crate) fn method(self) -> &'static str {
        let names = [
            "add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr", "eq",
            "ne", "lt", "le", "gt", "ge",
        ];
        names[self as usize]
    }

    pub(crate) fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }
}

pub enum Expr {
    /// With its type, or with the type that it is cast to, which is what decides its own.
    Literal(Literal, FactId),
    Bool(bool),
    Text(&'static str),
    /// A constant, or a function as a value.
    Named(At, FactId),
    Variable(VariableId),

    Tuple(Children),
    Array(Children),
    Repeat(At, Child, FactId),
    /// The type, the variant, the fields, and the `..rest`.
    Record(At, FactId, FactId, &'static [(&'static str, Expr)], Option<Child>),
    /// The bounds, and whether the end is included.
    Range(Option<Child>, Option<Child>, bool),

    /// With the type in which rustc found the field.
    Field(At, Child, &'static str, FactId),
    /// This and the operators come with their overload.
    Index(At, Child, Child, FactId),
    /// With what rustc found behind the reference.
    Deref(At, Child, FactId),
    /// With whether it is `&mut`.
    Borrow(Child, bool),

    Neg(At, Child, Option<FactId>),
    Not(At, Child, Option<FactId>),
    Binary(At, Operator, Child, Child, FactId),
    And(Child, Child),
    Or(Child, Child),
    /// An `as`, or a coercion to a declared type.
    Cast(At, Child, FactId),
    /// A reference, with as many levels as rustc's coercion has left it.
    Dereferenced(FactId, Child),
    Assign(&'static Pattern, Child),
    /// With which side comes first, and the overload.
    Update(At, Operator, Child, Child, FactId, FactId),

    /// Gives the value of the last expression.
    Block(Children),
    /// With the `else`, if the pattern may fail.
    Let(At, &'static Pattern, Child, Option<Child>),
    /// A value whose shared memory the checker's reports should call by this name.
    Shared(&'static str, Child),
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

    Call(At, &'static Call),
    /// With the method's name. The receiver is the first argument.
    Method(At, &'static str, &'static Call),
    /// The parameters, the body, the outer variables that it uses, and whether it is `move`.
    Closure(&'static [(Pattern, Option<FactId>)], Child, &'static [VariableId], bool),
    Apply(At, Child, Children),

    Print(At, &'static Format),
    /// A condition, and what to say if it is false.
    Assert(At, Child, &'static Format),
}

pub struct Call {
    pub callee: FactId,
    pub args: Children,
    /// The type of the result, where the callee may have no twin to tell it.
    pub result: Option<FactId>,
    /// What a standard function would call in its turn: an overload, or a constant of the host's.
    pub inner: Option<FactId>,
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
    /// The variant, unless this is assigned to, and the fields.
    Named(Option<FactId>, &'static [(&'static str, Pattern)]),
    /// A tuple, a slice or a variant: the parts, and which of them is the `..`.
    Positional(Option<FactId>, &'static [Pattern], Option<usize>),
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
