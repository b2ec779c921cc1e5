//! The types and the meanings of operators.

use super::convert::{is_null, retype};
use super::{Parser, node};
use crate::error::{Help, Result, invalid, unsupported};
use crate::lex::Token;
use crate::tree::{Constancy, Expr, ExprKind};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::Operator;
use warpsmith_ir::{Alu, Span};

/// How tightly a binary operator binds, or 0 for any other token.
pub fn precedence(sign: &str) -> u8 {
    match sign {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => 0,
    }
}

/// The opcode for operands of this type. `>` and `>=` have those of `<` and `<=`.
pub(super) fn opcode(sign: &str, basic: Basic) -> Option<Alu> {
    let operator = match sign {
        "+" => Operator::Add,
        "-" => Operator::Sub,
        "*" => Operator::Mul,
        "/" => Operator::Div,
        "==" => Operator::Eq,
        "!=" => Operator::Ne,
        "<" | ">" => Operator::Lt,
        "<=" | ">=" => Operator::Le,
        _ if basic.is_float() => return None,
        "%" => return Some(if basic.is_signed() { Alu::RemS } else { Alu::RemU }),
        "&" | "&&" => Operator::And,
        "|" | "||" => Operator::Or,
        "^" => Operator::Xor,
        "<<" => Operator::Shl,
        ">>" => Operator::Shr,
        _ => return None,
    };
    Some(operator.opcode(basic.ir(), basic.is_signed()))
}

/// That of what a binary operator gives.
pub fn constancy_of(sign: &str, left: &Expr, right: &Expr) -> Constancy {
    match sign {
        "&&" | "||" | "==" | "!=" | "<" | ">" | "<=" | ">=" => Constancy::Mutable,
        "<<" | ">>" => left.constancy.computed(),
        _ => common_constancy(left, right),
    }
}

/// ispc takes the more general of two types whole, with its `const`.
pub fn common_constancy(left: &Expr, right: &Expr) -> Constancy {
    let constancy = match (left.ty.kind, right.ty.kind) {
        (Kind::Basic(one), Kind::Basic(other)) if one > other => left.constancy,
        (Kind::Basic(one), Kind::Basic(other)) if one < other => right.constancy,
        (Kind::Basic(_), Kind::Enum(_)) => left.constancy,
        (Kind::Enum(_), Kind::Basic(_)) => right.constancy,
        _ => left.constancy.min(right.constancy),
    };
    constancy.computed()
}

impl<'a> Parser<'a, '_> {
    /// The type to which two operands are converted.
    fn common_type(&self, left: &Expr, right: &Expr) -> Option<Type> {
        let (a, b) = (left.ty, right.ty);
        let is_void_pointer =
            |ty| self.unit.types.target(ty).is_some_and(|to| to.kind == Kind::Void);
        let kind = match (a.kind, b.kind) {
            _ if a.kind == b.kind => a.kind,
            (Kind::Pointer(_), _) if is_null(right) => a.kind,
            (_, Kind::Pointer(_)) if is_null(left) => b.kind,
            (Kind::Pointer(to), Kind::Pointer(_)) => {
                let is_wider =
                    is_void_pointer(a) || self.unit.types.get(to).is_const && !is_void_pointer(b);
                if is_wider { a.kind } else { b.kind }
            }
            (Kind::Vector(_, one), Kind::Vector(_, other)) if one != other => return None,
            (Kind::Vector(_, length), _) | (_, Kind::Vector(_, length)) => {
                Kind::Vector(a.number()?.max(b.number()?), length)
            }
            (Kind::Enum(_), Kind::Basic(basic)) | (Kind::Basic(basic), Kind::Enum(_)) => {
                Kind::Basic(basic)
            }
            _ => Kind::Basic(a.number()?.max(b.number()?)),
        };
        Some(Type::new(kind, Rate::Uniform).varying_if(a.is_varying() || b.is_varying()))
    }

    fn refuse_operands<T>(&self, sign: Token<'a>, left: Type, right: Type) -> Result<T> {
        let (left, right) = (self.spell(left), self.spell(right));
        invalid(sign.span, format!("`{}` does not work on {left} and {right}", sign.text))
    }

    pub(super) fn binary(&mut self, sign: Token<'a>, left: Expr, right: Expr) -> Result<Expr> {
        if left.ty.is_struct() || right.ty.is_struct() {
            return self.call_operator(sign, vec![left, right]);
        }
        let (left, right) = (self.value(left)?, self.value(right)?);
        let (a, b, span) = (left.ty, right.ty, left.span);
        match (sign.text, a.is_pointer(), b.is_pointer()) {
            ("&&" | "||", ..) if a.is_scalar() && b.is_scalar() => {
                let (left, right) = (self.truth(left)?, self.truth(right)?);
                let decided = Expr::constant(Basic::Bool, (sign.text == "||").into(), span);
                let [then, otherwise] =
                    if sign.text == "&&" { [right, decided] } else { [decided, right] };
                return self.choose(left, then, otherwise, sign.span);
            }
            ("+" | "-", true, false) => return self.offset(left, right, sign.text == "-"),
            ("+", false, true) => return self.offset(right, left, false),
            ("-", true, true) => return self.distance(sign, left, right),
            _ => {}
        }
        let is_comparison = matches!(precedence(sign.text), 6 | 7);
        let Some(mut ty) = self.common_type(&left, &right) else {
            return self.refuse_operands(sign, a, b);
        };
        if ty.is_pointer() && is_comparison {
            return self.compare_pointers(sign, [left, right], ty);
        }
        if matches!(sign.text, "<<" | ">>") && a.number() == Some(Basic::Bool) {
            return unsupported(sign.span, "a bool is shifted, which in ispc has no defined value")
                .help("cast it to an integer first");
        }
        let (left, right) = match ty.number() {
            Some(Basic::Bool) => (self.convert(left, ty)?, self.convert(right, ty)?),
            _ => (left, right),
        };
        ty = match (sign.text, ty.number()) {
            ("&&" | "||", Some(_)) => ty.with_number(Basic::Bool),
            ("&" | "|" | "^", _) => ty,
            (_, Some(Basic::Bool)) => ty.with_number(Basic::I32),
            ("<<" | ">>", Some(_)) => {
                a.number().filter(|it| it.is_integer()).map_or(ty, |it| ty.with_number(it))
            }
            _ => ty,
        };
        let Some(alu) = ty.number().and_then(|basic| opcode(sign.text, basic)) else {
            return self.refuse_operands(sign, a, b);
        };
        if matches!(alu, Alu::DivS | Alu::DivU | Alu::RemS | Alu::RemU)
            && right.bits() == Some(0)
            && left.bits().is_some()
        {
            return invalid(sign.span, "this divides by zero");
        }
        let (mut work, mut left) = (Vec::new(), self.convert(left, ty)?);
        let right = self.convert(right, ty)?;
        let swaps = matches!(sign.text, ">" | ">=");
        if swaps && (has_effect(&left) || has_effect(&right)) {
            left = self.once(left, &mut work)?;
        }
        let result = if is_comparison { ty.with_number(Basic::Bool) } else { ty };
        let value =
            self.alu(alu, if swaps { vec![right, left] } else { vec![left, right] }, result)?;
        sequence(work, Expr { span, ..value })
    }

    fn distance(&mut self, sign: Token<'a>, left: Expr, right: Expr) -> Result<Expr> {
        let [a, b] =
            [&left, &right].map(|it| self.unit.types.target(it.ty).unwrap_or(Type::VOID).mutable());
        if a != b {
            return self.refuse_operands(sign, left.ty, right.ty);
        }
        self.require_complete(a, sign.span)?;
        let ty =
            Type::uniform(Basic::I64).varying_if(left.ty.is_varying() || right.ty.is_varying());
        let distance = node(ExprKind::Distance([left, right].into()), ty, sign.span)?;
        self.convert(distance, ty.with_number(self.size_type(true)))
    }

    fn compare_pointers(
        &mut self,
        sign: Token<'a>,
        [left, right]: [Expr; 2],
        ty: Type,
    ) -> Result<Expr> {
        if self.unit.types.slice_width(ty).is_some() && !is_null(&left) && !is_null(&right) {
            let distance = self.distance(sign, left, right)?;
            return self.binary(sign, distance, Expr::constant(Basic::I32, 0, sign.span));
        }
        let address = Type::basic(Basic::U64, ty.rate);
        let (left, right) = (self.cast(left, address)?, self.cast(right, address)?);
        self.binary(sign, left, right)
    }

    pub(super) fn prefix(&mut self, sign: Token<'a>, operand: Expr) -> Result<Expr> {
        if operand.ty.is_struct() {
            return self.call_operator(sign, vec![operand]);
        }
        let mut operand = Expr { span: sign.span, ..self.value(operand)? };
        if sign.text == "!" {
            let ty = operand.ty.with_number(Basic::Bool);
            operand = self.convert(operand, ty)?;
        }
        let ty = operand.ty.mutable();
        let constant = |basic, bits| Expr::constant(basic, bits, sign.span);
        match (sign.text, ty.number()) {
            ("+", Some(_)) => Ok(operand),
            ("-", Some(basic)) if basic.is_float() => self.alu(Alu::FNeg, vec![operand], ty),
            ("-", Some(basic)) if basic.is_integer() => {
                self.alu(Alu::Sub, vec![constant(basic, 0), operand], ty)
            }
            ("~" | "!", Some(basic)) if !basic.is_float() => {
                self.alu(Alu::Xor, vec![operand, constant(basic, u64::MAX)], ty)
            }
            _ => invalid(sign.span, format!("`{}` does not work on {}", sign.text, self.spell(ty))),
        }
    }

    /// `condition ? then : otherwise`
    pub(super) fn choose(
        &mut self,
        condition: Expr,
        then: Expr,
        otherwise: Expr,
        span: Span,
    ) -> Result<Expr> {
        let (condition, then, otherwise) =
            (self.value(condition)?, self.value(then)?, self.value(otherwise)?);
        let Some(ty) = self.common_type(&then, &otherwise) else {
            let (then, otherwise) = (self.spell(then.ty), self.spell(otherwise.ty));
            return invalid(span, format!("there is no type for both {then} and {otherwise}"));
        };
        let ty = ty.varying_if(condition.ty.is_varying());
        if let (Kind::Vector(_, length), Some(basic)) = (condition.ty.kind, ty.number()) {
            let ty = Type::new(Kind::Vector(basic, length), ty.rate);
            let operands = vec![
                self.convert(condition, ty.with_number(Basic::Bool))?,
                self.convert(then, ty)?,
                self.convert(otherwise, ty)?,
            ];
            return self.alu(Alu::Select, operands, ty);
        }
        let condition = self.truth(condition)?;
        if condition.ty.is_varying() {
            self.require_all_varying(ty, &then)?;
        }
        let mut arm =
            |arm: Expr| if ty.kind == Kind::Void { Ok(arm) } else { self.convert(arm, ty) };
        let (then, otherwise) = (arm(then)?, arm(otherwise)?);
        match condition.bits().map(|holds| if holds != 0 { &then } else { &otherwise }) {
            Some(taken) if taken.bits().is_some() => retype(taken.clone(), ty),
            _ => {
                let span = condition.span;
                node(ExprKind::Conditional([condition, then, otherwise].into()), ty, span)
            }
        }
    }
}

/// Gives `last`, after the work.
pub(super) fn sequence(mut work: Vec<Expr>, last: Expr) -> Result<Expr> {
    let (ty, span) = (last.ty, last.span);
    if work.is_empty() {
        return Ok(last);
    }
    work.push(last);
    node(ExprKind::Sequence(work), ty, span)
}

fn has_effect(expr: &Expr) -> bool {
    let mut found = matches!(expr.kind, ExprKind::Assign { .. } | ExprKind::Call(_));
    expr.for_each_operand(&mut |operand| found = found || has_effect(operand));
    found
}
