//! The grammar of statements, and the jumps that leave each.

use super::{Binding, Parser, node};
use crate::error::{Help, Result, invalid, unsupported};
use crate::lex::Token;
use crate::tree::{
    Case, Dimension, Expr, ExprKind, Extent, Jumps, Labelled, Loop, Statement, StatementKind,
    Variable,
};
use crate::types::{Basic, Kind, Rate, Type};
use warpsmith_ir::Span;

/// What a `break` or a `continue` can be inside of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Construct {
    Loop,
    Switch,
    /// It has ranges, unless it is `foreach_active` or `foreach_unique`.
    Foreach {
        has_ranges: bool,
    },
}

impl Construct {
    fn is_foreach(&self) -> bool {
        matches!(self, Self::Foreach { .. })
    }
}

fn jumps_of<'s>(statements: impl IntoIterator<Item = &'s Statement>) -> Jumps {
    statements.into_iter().fold(Jumps::default(), |all, next| all.union(next.jumps))
}

fn block(statements: Vec<Statement>, span: Span) -> Statement {
    Statement { jumps: jumps_of(&statements), kind: StatementKind::Block(statements), span }
}

fn run(expr: Expr) -> Statement {
    Statement { span: expr.span, kind: StatementKind::Expr(expr), jumps: Jumps::default() }
}

impl<'a> Parser<'a, '_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        self.nested(|this| this.scoped(Self::item))
    }

    /// A statement or a declaration, in the scope that is open.
    fn item(&mut self) -> Result<Statement> {
        let word = self.peek();
        let parse: fn(&mut Self, Token<'a>) -> Result<(StatementKind, Jumps)> = match word.text {
            "{" => Self::block,
            "if" | "cif" => Self::branch,
            "for" | "cfor" | "while" | "cwhile" | "do" | "cdo" => Self::repetition,
            "switch" => Self::switch,
            "foreach" | "foreach_tiled" => Self::foreach,
            "foreach_active" | "foreach_unique" => Self::foreach_unique,
            "break" | "continue" | "return" | "goto" => Self::jump,
            "unmasked" if self.ahead(1) == "{" => Self::unmasked,
            "case" | "default" if self.context.current.constructs.contains(&Construct::Switch) => {
                return unsupported(
                    word.span,
                    "a `case` must stand directly in the braces of its `switch`",
                );
            }
            _ => return self.simple(),
        };
        self.next();
        let (kind, jumps) = self.scoped(|this| parse(this, word))?;
        Ok(Statement { kind, span: word.span, jumps })
    }

    /// A declaration or an expression, with its `;`.
    fn simple(&mut self) -> Result<Statement> {
        let span = self.peek().span;
        if self.is(";") || self.starts_type(0)? {
            return Ok(block(self.declaration()?.into_iter().map(run).collect(), span));
        }
        let expr = self.expression().and_then(|expr| self.value(expr))?;
        self.expect(";").map(|()| run(expr))
    }

    fn block(&mut self, brace: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let (mut cut, mut statements) = (Labelled::default(), Vec::new());
        while !self.eat("}") {
            if !self.at_name() || self.ahead(1) != ":" {
                statements.push(self.nested(Self::item)?);
                continue;
            }
            let (name, _colon) = (self.next(), self.next());
            if !self.context.current.labels.insert(name.text) {
                return invalid(name.span, format!("there are two labels `{}`", name.text));
            }
            cut.pieces.push(block(std::mem::take(&mut statements), brace.span));
            cut.labels.insert(name.text.into(), cut.pieces.len() as u32);
        }
        let last = block(statements, brace.span);
        if cut.pieces.is_empty() {
            return Ok((last.kind, last.jumps));
        }
        cut.pieces.push(last);
        let jumps = jumps_of(&cut.pieces);
        Ok((StatementKind::Labelled(cut), jumps))
    }

    fn bracketed(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let expr = self.expression()?;
        self.expect(")").and_then(|()| self.value(expr))
    }

    fn condition(&mut self) -> Result<Expr> {
        self.bracketed().and_then(|expr| self.truth(expr))
    }

    fn branch(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let (condition, then) = (self.condition()?, self.statement()?);
        let otherwise =
            if self.eat("else") { self.statement()? } else { block(Vec::new(), word.span) };
        let jumps = then.jumps.union(otherwise.jumps).all_varying_if(condition.ty.is_varying());
        Ok((StatementKind::If(condition, [then, otherwise].into()), jumps))
    }

    fn inside<T>(&mut self, construct: Construct, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        self.context.current.constructs.push(construct);
        parse(self).inspect(|_| _ = self.context.current.constructs.pop())
    }

    fn repetition(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let facts = &self.context.current.facts;
        let (calls, idle_reads) = (facts.calls.len(), facts.idle_reads);
        let (mut start, mut step) = (block(Vec::new(), word.span), None);
        let (mut test, tests_first) =
            (Expr::constant(Basic::Bool, 1, word.span), !word.text.ends_with("do"));
        if word.text.ends_with("for") {
            self.expect("(")?;
            start = self.simple()?;
            if !self.is(";") {
                test = self.expression().and_then(|test| self.truth(test))?;
            }
            self.expect(";")?;
            if !self.is(")") {
                step = Some(self.expression().and_then(|step| self.value(step))?);
            }
            self.expect(")")?;
        } else if tests_first {
            test = self.condition()?;
        }
        let body = self.inside(Construct::Loop, Self::statement)?;
        if !tests_first {
            self.expect("while")?;
            test = self.condition()?;
            self.expect(";")?;
        }
        let tested = Jumps { any: Jumps::BREAK, varying: 0 }.all_varying_if(test.ty.is_varying());
        let jumps = body.jumps.beyond(Jumps::CONTINUE).union(tested);
        let diverges = jumps.varies(Jumps::BREAK);
        let current = &self.context.current;
        let extent = Extent {
            depth: current.loop_depth(),
            last_use: current.uses,
            calls: calls..current.facts.calls.len(),
            sees_idle: current.facts.idle_reads > idle_reads,
        };
        let repeated = Loop { start, test, tests_first, body, step, diverges, extent };
        Ok((StatementKind::Loop(repeated.into()), jumps.beyond(Jumps::BREAK)))
    }

    fn switch(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let selector = self.bracketed()?;
        let Some(basic) = selector.ty.number().filter(|_| selector.ty.is_scalar()) else {
            return invalid(
                selector.span,
                format!("a `switch` needs a number, not {}", self.spell(selector.ty)),
            );
        };
        let basic = if basic.bytes() == 8 { Basic::I64 } else { Basic::I32 };
        let ty = selector.ty.with_number(basic);
        let (selector, mut cases) =
            (self.convert(selector, ty)?, self.inside(Construct::Switch, Self::cases)?);
        let mut seen = rustc_hash::FxHashSet::default();
        for label in cases.iter_mut().flat_map(|case| &mut case.labels) {
            *label = label.map(|bits| bits & basic.ir().mask());
            if !seen.insert(*label) {
                return invalid(word.span, "this `switch` has the same case twice");
            }
        }
        let jumps = jumps_of(cases.iter().map(|case| &case.body));
        let jumps = jumps.all_varying_if(ty.is_varying()).beyond(Jumps::BREAK);
        Ok((StatementKind::Switch(selector, cases), jumps))
    }

    fn cases(&mut self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        self.expect("{")?;
        while !self.eat("}") {
            let (span, mut labels, mut statements) = (self.peek().span, Vec::new(), Vec::new());
            while self.is("case") || self.is("default") {
                let has_value = self.next().text == "case";
                labels.push(
                    has_value
                        .then(|| self.constant_integer(Self::conditional))
                        .transpose()?
                        .map(|it| it as u64),
                );
                self.expect(":")?;
            }
            while !matches!(self.peek().text, "case" | "default" | "}") {
                statements.push(self.nested(Self::item)?);
            }
            cases.push(Case { labels, body: block(statements, span) });
        }
        Ok(cases)
    }

    fn loop_variable(&mut self, name: Token<'a>, ty: Type) -> Result<Variable> {
        let variable = self.new_variable(name.text, ty.const_if(true));
        self.bind(name, Binding::Variable(variable)).map(|()| variable)
    }

    fn foreach(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let bound = |this: &mut Self| {
            this.assignment().and_then(|it| this.convert(it, Type::uniform(Basic::I32)))
        };
        let construct = Construct::Foreach { has_ranges: true };
        if self.context.current.constructs.contains(&construct) {
            return invalid(word.span, "a `foreach` cannot stand inside another")
                .help("give one several ranges, as in `foreach (y = 0 ... h, x = 0 ... w)`");
        }
        self.context.current.facts.idle_reads += 1;
        self.expect("(")?;
        let ranges = self.list(")", |this| {
            let name = this.name()?;
            let start = this.expect("=").and_then(|()| bound(this))?;
            Ok((name, start, this.expect("...").and_then(|()| bound(this))?))
        })?;
        if !(1..=32).contains(&ranges.len()) {
            return invalid(word.span, "a `foreach` has from 1 to 32 ranges");
        }
        let dimensions = ranges.into_iter().map(|(name, start, end)| {
            Ok(Dimension {
                variable: self.loop_variable(name, Type::basic(Basic::I32, Rate::Varying))?,
                start,
                end,
            })
        });
        let dimensions = dimensions.collect::<Result<_>>()?;
        let (body, is_tiled) =
            (self.inside(construct, Self::statement)?.into(), word.text == "foreach_tiled");
        Ok((StatementKind::Foreach { dimensions, is_tiled, body }, Jumps::default()))
    }

    fn foreach_unique(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        self.expect("(")?;
        let name = self.name()?;
        let (values, ty) = if word.text == "foreach_active" {
            (
                node(ExprKind::ProgramIndex, Type::basic(Basic::I32, Rate::Varying), word.span)?,
                Type::uniform(Basic::I64),
            )
        } else {
            let values =
                self.expect("in").and_then(|()| self.expression()).and_then(|it| self.value(it))?;
            let ty = values.ty.with_rate(Rate::Uniform);
            (values, ty)
        };
        if !ty.is_scalar() {
            return invalid(
                values.span,
                format!("`foreach_unique` cannot compare {}", self.spell(values.ty)),
            );
        }
        self.expect(")")?;
        let variable = self.loop_variable(name, ty)?;
        let body = self.inside(Construct::Foreach { has_ranges: false }, Self::statement)?;
        Ok((StatementKind::ForeachUnique(variable, values, body.into()), Jumps::default()))
    }

    fn unmasked(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        self.context.current.facts.idle_reads += 1;
        let body = self.statement()?;
        if body.jumps.varying != 0 {
            return unsupported(
                word.span,
                "some program instances cannot jump out of `unmasked` while others stay",
            );
        }
        let jumps = body.jumps;
        Ok((StatementKind::Unmasked(body.into()), jumps))
    }

    fn jump(&mut self, word: Token<'a>) -> Result<(StatementKind, Jumps)> {
        let constructs = &self.context.current.constructs;
        let (any, is_allowed) = match word.text {
            "break" => (Jumps::BREAK, constructs.last().is_some_and(|last| !last.is_foreach())),
            "continue" => (Jumps::CONTINUE, constructs.iter().any(|&it| it != Construct::Switch)),
            "return" => (Jumps::RETURN, !constructs.iter().any(Construct::is_foreach)),
            _ => (Jumps::GOTO, true),
        };
        if !is_allowed {
            let why = if constructs.iter().any(Construct::is_foreach) {
                "cannot leave a `foreach`"
            } else {
                "is in no loop"
            };
            return invalid(word.span, format!("this `{}` {why}", word.text));
        }
        let kind = match any {
            Jumps::BREAK => StatementKind::Break,
            Jumps::CONTINUE => StatementKind::Continue,
            Jumps::RETURN => StatementKind::Return(self.returned(word.span)?),
            _ => {
                let label = self.name()?;
                self.context.current.gotos.push(label);
                StatementKind::Goto(label.text.into())
            }
        };
        self.expect(";").map(|()| (kind, Jumps { any, varying: 0 }))
    }

    fn returned(&mut self, span: Span) -> Result<Option<Expr>> {
        let result =
            self.context.current.function.map_or(Type::VOID, |id| self.unit.signature(id).result);
        let value = (!self.is(";")).then(|| self.expression()).transpose()?;
        match (value, result.kind == Kind::Void) {
            (Some(value), false) => self.convert(value, result).map(Some),
            (Some(value), true) if value.ty.kind != Kind::Void => {
                invalid(span, "this function returns nothing")
            }
            (None, false) => {
                invalid(span, format!("this function must return {}", self.spell(result)))
            }
            (value, true) => Ok(value),
        }
    }
}
