//! What looks like a call and is none: `print`, `assert`, and the library's own operations.

use super::expression::undeclared;
use super::operators::opcode;
use super::{Parser, node};
use crate::error::{Help, Result, invalid, unsupported};
use crate::lex::Class;
use crate::limits::MAX_OBJECT_BYTES;
use crate::literal;
use crate::preprocess::spell;
use crate::tree::{Expr, ExprKind, Formula, Intrinsic};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::{Alu, AtomicOp, Math, Span};

/// The opcode of an operation whose result has its operands' type.
fn arithmetic(name: &str, basic: Basic) -> Option<Alu> {
    let by_sign = |signed, unsigned| if basic.is_signed() { signed } else { unsigned };
    Some(match name {
        "add" => opcode("+", basic)?,
        "subtract" => opcode("-", basic)?,
        "and" => Alu::And,
        "or" => Alu::Or,
        "xor" => Alu::Xor,
        "min" => by_sign(Alu::MinS, Alu::MinU),
        "max" => by_sign(Alu::MaxS, Alu::MaxU),
        "mul_high" => by_sign(Alu::MulHighS, Alu::MulHighU),
        "popcnt" => Alu::CountOnes,
        "count_leading_zeros" => Alu::LeadingZeros,
        "count_trailing_zeros" => Alu::TrailingZeros,
        "abs" => Alu::FAbs,
        "sqrt" => Alu::Sqrt,
        "floor" => Alu::Floor,
        "ceil" => Alu::Ceil,
        "trunc" => Alu::RoundToZero,
        "round" => Alu::RoundToEven,
        "copysign" => Alu::CopySign,
        "fma" => Alu::Fma,
        "select" => Alu::Select,
        _ => return None,
    })
}

fn maths(name: &str) -> Option<Math> {
    use Math::*;
    #[rustfmt::skip]
    let all = [
        ("exp", Exp), ("expm1", ExpM1), ("log", Ln), ("log1p", Ln1p), ("pow", Pow), ("cbrt", Cbrt),
        ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos), ("atan", Atan),
        ("atan2", Atan2), ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh), ("fmod", Rem),
        ("rsqrt", Rsqrt), ("rsqrt_fast", RsqrtEstimate), ("rcp_fast", RecipEstimate),
    ];
    all.into_iter().find(|&(other, _)| other == name).map(|(_, math)| math)
}

impl Parser<'_, '_> {
    pub(super) fn print(&mut self) -> Result<Expr> {
        let (span, mut format) = (self.next().span, String::new());
        self.context.current.facts.idle_reads += 1;
        self.expect("(")?;
        if self.peek().class != Class::String {
            return self.expected("the text to print");
        }
        while self.peek().class == Class::String {
            let string = self.next();
            format += &literal::string(string.text)
                .map_or_else(|| invalid(string.span, "this string has a bad escape"), Ok)?;
        }
        let args = if self.eat(",") {
            self.arguments()?
        } else {
            self.expect(")").map(|()| Vec::new())?
        };
        let args = args.into_iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        let texts: Vec<_> = format.splitn(args.len() + 1, '%').map(str::to_owned).collect();
        if texts.len() <= args.len() {
            return invalid(
                span,
                format!(
                    "there are {} values to print, and a `%` for only {}",
                    args.len(),
                    texts.len() - 1
                ),
            );
        }
        match args.iter().find(|arg| !arg.ty.is_scalar()) {
            Some(arg) => invalid(arg.span, format!("{} cannot be printed", self.spell(arg.ty))),
            None => node(ExprKind::Print(texts, args), Type::VOID, span),
        }
    }

    /// A call of a name that nothing declares.
    pub(super) fn special_call(&mut self, name: &str, span: Span) -> Result<Expr> {
        let own = name.strip_prefix("__").filter(|_| self.context.in_library);
        if own.is_none() && !matches!(name, "assert" | "assume" | "alloca") {
            return undeclared(name, span);
        }
        self.next();
        let start = self.context.tokens;
        let args =
            self.arguments()?.into_iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>>>()?;
        if let Some(name) = own {
            return self.operation(name, args).map_or_else(|| undeclared(name, span), Ok);
        }
        let Ok([arg]) = <[Expr; 1]>::try_from(args) else {
            return invalid(span, format!("`{name}` takes one argument"));
        };
        if name == "alloca" {
            let size = self.convert(arg, Type::uniform(Basic::U64))?.bits();
            let Some(size) = size.filter(|&size| size <= MAX_OBJECT_BYTES) else {
                return unsupported(span, "`alloca` needs a size that is known while compiling");
            };
            let current = &self.context.current;
            if current.loop_depth() > 0 || !current.labels.is_empty() {
                return unsupported(span, "`alloca` is not supported in a loop or after a label")
                    .help("each turn would get the same memory: declare an array instead");
            }
            let ty = self.unit.types.pointer(Type::VOID, Rate::Uniform);
            return node(ExprKind::Intrinsic(Intrinsic::Alloca(size as u32), Vec::new()), ty, span);
        }
        let condition = self.truth(arg)?;
        if name == "assume" || !self.unit.options.has_assertions {
            return node(ExprKind::Sequence(vec![condition]), Type::VOID, span);
        }
        let text = spell(&start[..start.len() - self.context.tokens.len() - 1]);
        node(ExprKind::Intrinsic(Intrinsic::Assert(text), vec![condition]), Type::VOID, span)
    }

    /// The library gives these operands of the right types.
    fn operation(&mut self, name: &str, args: Vec<Expr>) -> Option<Expr> {
        let is_varying = args.iter().any(|arg| arg.ty.is_varying());
        let ty = args.last().map_or(Type::VOID, |last| last.ty.mutable().varying_if(is_varying));
        let opcode = |prefix: &str| arithmetic(name.strip_prefix(prefix)?, ty.number()?);
        let host = |symbol, feature| Intrinsic::Host { symbol, feature };
        let (intrinsic, ty) = match name {
            "mask" => (Intrinsic::Mask, Type::basic(Basic::Bool, Rate::Varying)),
            "ballot" => (Intrinsic::Ballot, Type::uniform(Basic::U32)),
            "any" => (Intrinsic::Any, Type::uniform(Basic::Bool)),
            "shuffle" => {
                self.context.current.facts.idle_reads += 1;
                (Intrinsic::Shuffle, args[0].ty.with_rate(args[1].ty.rate))
            }
            "erf" => (Intrinsic::Formula(Formula::Erf), ty),
            "erfc" => (Intrinsic::Formula(Formula::Erfc), ty),
            "ldexp" => {
                (Intrinsic::Formula(Formula::Ldexp), args[0].ty.mutable().varying_if(is_varying))
            }
            "fraction" => (Intrinsic::Formula(Formula::Fraction), ty),
            "exponent" => (Intrinsic::Formula(Formula::Exponent), ty),
            "fence" => (Intrinsic::Fence, Type::VOID),
            "is_native" => (Intrinsic::IsNative, Type::uniform(Basic::Bool)),
            "aligned_alloc" => (host("aligned_alloc", "`new`"), ty),
            "free" => (host("free", "`delete`"), Type::VOID),
            "memmove" => (host("memmove", "`memmove`"), Type::VOID),
            "memset" => (host("memset", "`memset`"), Type::VOID),
            "get_nprocs" => (host("get_nprocs", "`num_cores`"), Type::uniform(Basic::I32)),
            "atomic_swap" => (Intrinsic::Atomic(AtomicOp::Exchange), ty),
            "atomic_compare_exchange" => (Intrinsic::Atomic(AtomicOp::CompareExchange), ty),
            "bits" | "float" => {
                let from = ty.number()?;
                let is_twin = |to: &Basic| {
                    to.bytes() == from.bytes()
                        && if name == "bits" {
                            to.is_integer() && !to.is_signed()
                        } else {
                            to.is_float()
                        }
                };
                let to = Type { kind: Kind::Basic(Basic::ALL.into_iter().find(is_twin)?), ..ty };
                return self.alu(Alu::Bitcast, args, to).ok();
            }
            _ if opcode("").is_some() => return self.alu(opcode("")?, args, ty).ok(),
            _ if opcode("reduce_").is_some() => {
                (Intrinsic::Reduce(opcode("reduce_")?), ty.with_rate(Rate::Uniform))
            }
            _ if opcode("atomic_").is_some() => {
                (Intrinsic::Atomic(AtomicOp::Update(opcode("atomic_")?)), ty)
            }
            _ => (Intrinsic::Math(maths(name)?), ty),
        };
        Some(Expr::new(ExprKind::Intrinsic(intrinsic, args), ty, Span::NONE))
    }
}
