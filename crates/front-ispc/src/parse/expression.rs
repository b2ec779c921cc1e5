//! The grammar of expressions.

use super::initializer::Initializer;
use super::operators::{common_constancy, constancy_of, precedence, sequence};
use super::{Binding, Parser, node};
use crate::error::{Help, Result, invalid, unsupported};
use crate::lex::{Class, Token};
use crate::literal;
use crate::tree::{Constancy, Expr, ExprKind, Intrinsic, Place, PlaceKind, TASK_VALUES};
use crate::types::{Basic, Rate, Type};
use warpsmith_ir::Span;

impl<'a> Parser<'a, '_> {
    pub(super) fn expression(&mut self) -> Result<Expr> {
        let (mut work, mut last) = (Vec::new(), self.assignment()?);
        while self.eat(",") {
            work.push(self.value(last)?);
            last = self.assignment()?;
        }
        if work.is_empty() {
            return Ok(last);
        }
        let constancy = last.constancy.computed();
        Ok(sequence(work, self.value(last)?)?.with_constancy(constancy))
    }

    pub(super) fn assignment(&mut self) -> Result<Expr> {
        let (target, sign) = (self.conditional()?, self.peek());
        let operator = sign.text.strip_suffix('=').filter(|_| precedence(sign.text) == 0);
        let Some(operator) = operator else { return Ok(target) };
        self.next();
        let value = self.nested(Self::assignment)?;
        match operator {
            _ if target.ty.is_struct() && self.has_operator(sign, &[&target, &value])? => {
                self.call_operator(sign, vec![target, value])
            }
            "" => self.assign(target, value),
            text => self.update(Token { text, ..sign }, target, value, false),
        }
    }

    pub(super) fn conditional(&mut self) -> Result<Expr> {
        let (condition, span) = (self.operators(1)?, self.peek().span);
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::conditional)?;
        let constancy = common_constancy(&then, &otherwise);
        Ok(self.choose(condition, then, otherwise, span)?.with_constancy(constancy))
    }

    /// An expression that stops at `>` and `>>`.
    pub(super) fn sum(&mut self) -> Result<Expr> {
        self.operators(precedence("+"))
    }

    fn operators(&mut self, weakest: u8) -> Result<Expr> {
        let mut left = self.unary()?;
        while precedence(self.peek().text) >= weakest {
            let sign = self.next();
            let right = self.operators(precedence(sign.text) + 1)?;
            let constancy = constancy_of(sign.text, &left, &right);
            left = self.binary(sign, left, right)?.with_constancy(constancy);
        }
        Ok(left)
    }

    pub(super) fn unary(&mut self) -> Result<Expr> {
        let token = self.peek();
        let operand = |this: &mut Self| {
            this.next();
            this.nested(Self::unary)
        };
        let expr = match token.text {
            "+" | "-" | "~" | "!" => {
                let operand = operand(self)?;
                let constancy = match token.text {
                    "+" => operand.constancy,
                    "!" => Constancy::Mutable,
                    _ => operand.constancy.computed(),
                };
                self.prefix(token, operand)?.with_constancy(constancy)
            }
            "++" | "--" => operand(self).and_then(|it| self.step(token, it, false))?,
            "*" => operand(self).and_then(|it| self.value(it)).and_then(|it| self.pointee(it))?,
            "&" => match operand(self)? {
                function @ Expr { kind: ExprKind::Function(_), .. } => function,
                Expr { kind: ExprKind::Read(place), .. } => self.address_of(*place, token.span)?,
                _ => return invalid(token.span, "this value has no address"),
            },
            "sizeof" => self.nested(Self::size_of)?,
            "new" => self.nested(Self::allocation)?,
            "uniform" | "varying" if self.ahead(1) == "new" => self.nested(Self::allocation)?,
            "delete" => self.nested(Self::deletion)?,
            "(" if self.starts_type(1)? => {
                self.next();
                let ty = self.nested(Self::type_name)?;
                self.expect(")")?;
                let operand = self.nested(Self::unary)?;
                self.cast(operand, ty)?.with_constancy(Constancy::of(ty))
            }
            _ => return self.nested(Self::postfix),
        };
        Ok(Expr { span: token.span, ..expr })
    }

    /// `++` or `--`.
    fn step(&mut self, sign: Token<'a>, target: Expr, is_postfix: bool) -> Result<Expr> {
        let one = Expr::constant(Basic::I32, 1, sign.span);
        match target.ty.is_struct() {
            true => self.call_operator(
                sign,
                [target].into_iter().chain(is_postfix.then_some(one)).collect(),
            ),
            false => self.update(Token { text: &sign.text[1..], ..sign }, target, one, is_postfix),
        }
    }

    fn size_of(&mut self) -> Result<Expr> {
        let span = self.next().span;
        let ty = if self.is("(") && self.starts_type(1)? {
            self.next();
            let ty = self.type_name()?;
            self.expect(")").map(|()| ty)?
        } else {
            self.unary()?.ty
        };
        let ty = self.unit.types.without_reference(ty).or_rate(Rate::Varying);
        self.require_complete(ty, span)?;
        Ok(Expr::constant(self.size_type(false), self.unit.types.layout(ty).size, span))
    }

    fn allocation(&mut self) -> Result<Expr> {
        let rate = if self.is("new") { Rate::Varying } else { self.rate()? };
        let (span, mut ty) = (self.next().span, self.specifiers()?.ty);
        while self.eat("*") {
            let own =
                if self.is("uniform") || self.is("varying") { self.rate()? } else { Rate::Unbound };
            ty = self.unit.types.pointer(ty.or_rate(Rate::Uniform), own);
        }
        // The user's guide says that `uniform new` makes varying data, but ispc's does not.
        let ty = ty.or_rate(Rate::Uniform);
        self.require_complete(ty, span)?;
        let (layout, size_type) = (self.unit.types.layout(ty), Type::basic(Basic::U64, rate));
        let mut size = self.convert(Expr::constant(Basic::U64, layout.size, span), size_type)?;
        if self.eat("[") {
            let count = self.expression().and_then(|count| self.convert(count, size_type))?;
            size = self.binary(Token::new(Class::Sign, "*", span), count, size)?;
            self.expect("]")?;
        }
        let align = Expr::constant(Basic::U64, layout.align.max(64).into(), span);
        let (address, pointer) = (
            self.call_library("__new", vec![size, align], span)?,
            self.unit.types.pointer(ty, rate),
        );
        let pointer = self.cast(address, pointer)?;
        if !self.eat("(") {
            return Ok(pointer);
        }
        let (values, mut work) =
            (Initializer::List(self.list(")", Self::initializer)?, span), Vec::new());
        let pointer = self.once(pointer, &mut work)?;
        let target = self.pointee(pointer.clone())?;
        let value = self.initial_value(values, target.ty)?;
        work.push(self.assign(target, value)?);
        sequence(work, pointer)
    }

    fn deletion(&mut self) -> Result<Expr> {
        let span = self.next().span;
        if self.eat("[") {
            self.expect("]")?;
        }
        let pointer = self.unary().and_then(|pointer| self.value(pointer))?;
        if !pointer.ty.is_pointer() {
            return invalid(span, format!("{} is not a pointer to delete", self.spell(pointer.ty)));
        }
        let address = self.cast(pointer, Type::basic(Basic::U64, Rate::Unbound))?;
        self.call_library("__delete", vec![address], span)
    }

    fn postfix(&mut self) -> Result<Expr> {
        let mut expr = self.primary()?;
        while matches!(self.peek().text, "[" | "(" | "." | "->" | "++" | "--") {
            let sign = self.next();
            expr = match sign.text {
                "[" => {
                    let index = self.expression()?;
                    self.expect("]")?;
                    self.index(expr, index)?
                }
                "(" => self.arguments().and_then(|args| self.call_pointer(expr, args))?,
                "." | "->" => {
                    if sign.text == "->" {
                        expr = self.value(expr).and_then(|pointer| self.pointee(pointer))?;
                    }
                    self.name().and_then(|name| self.member(expr, name))?
                }
                _ => self.step(sign, expr, true)?,
            };
        }
        Ok(expr)
    }

    /// What follows a `(`.
    pub(super) fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.list(")", Self::assignment)
    }

    pub(super) fn primary(&mut self) -> Result<Expr> {
        if self.at_name() {
            let name = self.function_name();
            return self.named(name);
        }
        let Token { text, span, class, .. } = self.peek();
        let expr = match text {
            _ if class == Class::Number => {
                match literal::number(text, self.least_literal_bytes()) {
                    Some((basic, bits)) => Expr::constant(basic, bits, span),
                    None => return invalid(span, format!("`{text}` is not a number")),
                }
            }
            "true" | "false" => Expr::constant(Basic::Bool, (text == "true").into(), span),
            "NULL" => node(
                ExprKind::Constant(0),
                self.unit.types.pointer(Type::VOID, Rate::Uniform),
                span,
            )?,
            "sync" => node(ExprKind::Intrinsic(Intrinsic::Sync, Vec::new()), Type::VOID, span)?,
            "launch" => return self.launch(),
            "print" => return self.print(),
            "@" => return unsupported(span, "LLVM's intrinsics are not supported"),
            "(" => {
                self.next();
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
            _ => return self.expected("an expression"),
        };
        self.next();
        Ok(expr.with_constancy(Constancy::Literal))
    }

    /// For a target of narrow elements, ispc makes a small number narrow too.
    fn least_literal_bytes(&self) -> u32 {
        if self.context.in_library { 4 } else { self.unit.options.element_bytes }
    }

    fn named(&mut self, name: Token<'a>) -> Result<Expr> {
        let (kind, ty) = match self.look_up(name.text)? {
            Some(Binding::Variable(id)) => {
                let current = &mut self.context.current;
                current.uses += 1;
                current.variables[id].last_use = current.uses;
                (PlaceKind::Variable(id), current.variables[id].ty)
            }
            Some(Binding::Global(id)) => (PlaceKind::Global(id), self.unit.globals[id].ty),
            Some(Binding::Constant(ty, bits)) => {
                let constant = node(ExprKind::Constant(bits), ty, name.span)?;
                return Ok(constant.with_constancy(Constancy::Const));
            }
            Some(Binding::Overloads(overloads)) => return self.function_use(name, &overloads),
            Some(Binding::Type(_)) => {
                return invalid(name.span, format!("`{}` is a type, not a value", name.text));
            }
            Some(Binding::Length(_)) => {
                return unsupported(
                    name.span,
                    "in a template's heading, a number must stand alone as a length",
                );
            }
            None => return self.built_in(name),
        };
        self.read(Place { kind, ty, is_scattered: false }, name.span)
    }

    fn built_in(&mut self, Token { text, span, .. }: Token<'a>) -> Result<Expr> {
        let in_task =
            self.context.current.function.is_some_and(|id| self.unit.signature(id).is_task);
        let value = match (text, TASK_VALUES.iter().position(|&value| value == text)) {
            ("programIndex", _) => {
                node(ExprKind::ProgramIndex, Type::basic(Basic::I32, Rate::Varying), span)
            }
            ("programCount", _) => {
                Ok(Expr::constant(Basic::I32, self.unit.types.gang.into(), span))
            }
            (_, Some(index)) if in_task => {
                node(ExprKind::TaskValue(index), Type::uniform(Basic::U32), span)
            }
            (_, Some(_)) => invalid(span, format!("only a task has `{text}`")),
            _ if self.is("(") => return self.special_call(text, span),
            _ => undeclared(text, span),
        };
        Ok(value?.with_constancy(Constancy::Const))
    }
}

pub(super) fn undeclared<T>(name: &str, span: Span) -> Result<T> {
    match name {
        "rdrand" | "clock" | "invoke_sycl" => {
            unsupported(span, format!("`{name}` is not supported"))
        }
        _ => invalid(span, format!("`{name}` is not declared"))
            .help("a name must be declared before it is used"),
    }
}
