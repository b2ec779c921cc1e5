//! Tokens to the typed tree, in one pass.
//!
//! A template stays as tokens, and is parsed again for each instance. So does each function of the
//! standard library, and only when a program names it.

mod call;
mod constant;
mod convert;
mod cost;
mod declaration;
mod declarator;
mod expression;
mod function;
mod initializer;
mod intrinsic;
mod library;
mod operators;
mod places;
mod specifiers;
mod statement;
mod template;

pub use operators::precedence;

use crate::error::{Result, invalid, too_large};
use crate::lex::{Class, Token};
use crate::limits::{MAX_EXPRESSION_DEPTH, MAX_NESTING};
use crate::tree::{Expr, ExprKind, FunctionId, GlobalId, Unit, Variable};
use crate::types::Type;
use bumpalo::Bump;
use function::Current;
use rustc_hash::FxHashMap;
use template::{TemplateId, Templates};
use warpsmith_ir::Span;

/// Adds to `unit` all that `tokens` declare.
pub fn parse<'a>(arena: &'a Bump, tokens: &'a [Token<'a>], unit: &mut Unit) -> Result<()> {
    let mut parser = Parser {
        arena,
        unit,
        context: Context::new(tokens, false),
        file_scope: Scope::default(),
        library_scope: Scope::default(),
        templates: Templates::default(),
        nesting: 0,
    };
    while parser.peek().class != Class::End {
        match parser.peek().text {
            "template" => parser.template()?,
            _ => _ = parser.declaration()?,
        }
    }
    parser.finish_instances()
}

struct Parser<'a, 'u> {
    arena: &'a Bump,
    unit: &'u mut Unit,
    context: Context<'a>,
    file_scope: Scope<'a>,
    library_scope: Scope<'a>,
    templates: Templates<'a>,
    nesting: usize,
}

/// What is put aside while a template is read.
struct Context<'a> {
    /// What is left. The last is of class `End`.
    tokens: &'a [Token<'a>],
    /// The next token is `>>`, and its first half has closed a list.
    is_half_closed: bool,
    scopes: Vec<Scope<'a>>,
    /// The library sees none of the program's names.
    in_library: bool,
    current: Current<'a>,
}

impl<'a> Context<'a> {
    fn new(tokens: &'a [Token<'a>], in_library: bool) -> Self {
        let (scopes, current) = Default::default();
        Self { tokens, is_half_closed: false, scopes, in_library, current }
    }
}

#[derive(Default)]
struct Scope<'a> {
    names: FxHashMap<&'a str, Binding>,
    /// The names of structs and enums, which other names hide.
    tags: FxHashMap<&'a str, Type>,
}

#[derive(Clone)]
enum Binding {
    Type(Type),
    Variable(Variable),
    Global(GlobalId),
    Constant(Type, u64),
    Overloads(Vec<Overload>),
    /// A template's parameter that is a number, in a pattern.
    Length(u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Overload {
    Function(FunctionId),
    Template(TemplateId),
}

impl<'a> Parser<'a, '_> {
    fn peek(&self) -> Token<'a> {
        let token = self.context.tokens[0];
        if self.context.is_half_closed { Token { text: ">", ..token } } else { token }
    }

    fn ahead(&self, count: usize) -> &'a str {
        self.context.tokens.get(count).map_or("", |token| token.text)
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.context.is_half_closed = false;
        self.context.tokens = &self.context.tokens[usize::from(token.class != Class::End)..];
        token
    }

    fn is(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn eat(&mut self, text: &str) -> bool {
        if text == ">" && self.is(">>") {
            self.context.is_half_closed = true;
            return true;
        }
        self.is(text).then(|| self.next()).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let Token { text, span, class, .. } = self.peek();
        match class {
            Class::End => invalid(span, format!("expected {what}, but the file ends")),
            Class::Sign if text.starts_with('"') => invalid(span, "this string never ends"),
            _ => invalid(span, format!("expected {what}, not `{}`", text.escape_debug())),
        }
    }

    fn at_name(&self) -> bool {
        self.peek().class == Class::Word && !specifiers::is_keyword(self.peek().text)
    }

    fn name(&mut self) -> Result<Token<'a>> {
        if self.at_name() { Ok(self.next()) } else { self.expected("a name") }
    }

    /// Items with commas between them, and perhaps after the last, up to and including `close`.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    /// Passes over a pair of brackets and what they hold.
    fn skip_brackets(&mut self, open: &str, close: &str) -> Result<()> {
        self.expect(open)?;
        let mut depth = 1;
        while depth > 0 {
            if self.peek().class == Class::End {
                return self.expect(close);
            }
            let text = self.next().text;
            depth += i32::from(text == open) - i32::from(text == close);
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= MAX_NESTING {
            return too_large(self.peek().span, format!("this nests more than {MAX_NESTING} deep"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.context.scopes.push(Scope::default());
        let parsed = parse(self);
        self.context.scopes.pop();
        parsed
    }

    fn in_context<T>(
        &mut self,
        context: Context<'a>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.context, context);
        let parsed = self.nested(parse);
        self.context = outer;
        parsed
    }

    fn innermost(&mut self) -> &mut Scope<'a> {
        let outermost =
            if self.context.in_library { &mut self.library_scope } else { &mut self.file_scope };
        self.context.scopes.last_mut().unwrap_or(outermost)
    }

    fn bind(&mut self, name: Token<'a>, binding: Binding) -> Result<()> {
        match (self.innermost().names.insert(name.text, binding.clone()), binding) {
            (None, _) => Ok(()),
            (Some(Binding::Type(old)), Binding::Type(new)) if old == new => Ok(()),
            _ => invalid(name.span, format!("`{}` is already declared in this scope", name.text)),
        }
    }

    /// The scopes of the program, innermost first.
    fn visible(&self) -> impl Iterator<Item = &Scope<'a>> {
        let file = (!self.context.in_library).then_some(&self.file_scope);
        self.context.scopes.iter().rev().chain(file)
    }

    /// The library's overloads of a name join the program's.
    fn look_up(&mut self, name: &'a str) -> Result<Option<Binding>> {
        let find = |scope: &Scope<'a>| {
            scope.names.get(name).cloned().or(scope.tags.get(name).copied().map(Binding::Type))
        };
        let own = self.visible().find_map(find);
        if !matches!(own, None | Some(Binding::Overloads(_))) {
            return Ok(own);
        }
        self.load_from_library(name)?;
        Ok(match (own, find(&self.library_scope)) {
            (Some(Binding::Overloads(own)), Some(Binding::Overloads(more))) => {
                Some(Binding::Overloads([own, more].concat()))
            }
            (own, library) => own.or(library),
        })
    }

    fn spell(&self, ty: Type) -> String {
        format!("`{}`", self.unit.types.spell(ty))
    }
}

fn node(kind: ExprKind, ty: Type, span: Span) -> Result<Expr> {
    let expr = Expr::new(kind, ty, span);
    if expr.depth > MAX_EXPRESSION_DEPTH {
        let message =
            format!("this expression is more than {MAX_EXPRESSION_DEPTH} operations deep");
        return too_large(span, message);
    }
    Ok(expr)
}
