//! Defining and expanding macros.

use crate::error::{Result, invalid, too_large};
use crate::lex::{Class, Token, lex};
use crate::limits::{MAX_NESTING, MAX_SOURCE_BYTES, MAX_TOKENS};
use bumpalo::Bump;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use warpsmith_ir::Span;

const VARIADIC: &str = "__VA_ARGS__";

#[derive(Clone, Copy)]
struct Macro<'a> {
    params: Option<&'a [&'a str]>,
    body: &'a [Token<'a>],
}

pub struct Macros<'a> {
    arena: &'a Bump,
    defined: FxHashMap<&'a str, Macro<'a>>,
    /// The macros whose expansions are being read.
    open: FxHashSet<&'a str>,
    depth: usize,
    tokens_made: usize,
}

/// One use of a macro.
struct Invocation<'a, 'b> {
    name: Token<'a>,
    params: &'a [&'a str],
    args: Vec<Vec<Token<'a>>>,
    files: &'b [Arc<str>],
}

impl<'a> Invocation<'a, '_> {
    fn arg(&self, token: &Token<'a>) -> Option<&[Token<'a>]> {
        Some(&self.args[self.params.iter().position(|&param| param == token.text)?])
    }
}

impl<'a> Macros<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        let (defined, open) = Default::default();
        Self { arena, defined, open, depth: 0, tokens_made: 0 }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.defined.contains_key(name) || matches!(name, "__FILE__" | "__LINE__")
    }

    pub fn undefine(&mut self, name: &str) {
        self.defined.remove(name);
    }

    pub fn define(&mut self, line: &[Token<'a>], span: Span) -> Result<()> {
        let Some((name, mut body)) = line.split_first().filter(|it| it.0.class == Class::Word)
        else {
            return invalid(span, "`#define` takes the name of a macro");
        };
        let mut params = None;
        if body.first().is_some_and(|open| open.text == "(" && !open.follows_space) {
            let Some(close) = body.iter().position(|token| token.text == ")") else {
                return invalid(name.span, "the parameters of this macro never end");
            };
            let mut names = Vec::new();
            for param in body[1..close].split(|token| token.text == ",").filter(|_| close > 1) {
                names.push(match param {
                    [dots] if dots.text == "..." => VARIADIC,
                    [word] if word.class == Class::Word => word.text,
                    _ => return invalid(name.span, "a macro's parameters are names, or `...`"),
                });
            }
            (params, body) = (Some(&*self.arena.alloc_slice_copy(&names)), &body[close + 1..]);
        }
        self.defined.insert(name.text, Macro { params, body: self.arena.alloc_slice_copy(body) });
        Ok(())
    }

    /// Appends `input` to `output`, with its macros expanded.
    pub fn expand(
        &mut self,
        input: &[Token<'a>],
        files: &[Arc<str>],
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        // Last first. A token of class `End` marks where the macro of that name is over.
        let mut pending: Vec<_> = input.iter().rev().copied().collect();
        while let Some(name) = self.next(&mut pending) {
            let is_candidate = name.class == Class::Word && !name.is_final;
            let Some(&Macro { params, body }) =
                self.defined.get(name.text).filter(|_| is_candidate)
            else {
                output.push(self.built_in(name, files));
                continue;
            };
            let mut args = Vec::new();
            if let Some(params) = params {
                let next = pending.iter().rfind(|next| next.class != Class::End);
                if next.is_none_or(|next| next.text != "(") {
                    output.push(name);
                    continue;
                }
                args = self.arguments(&name, params, &mut pending)?;
            }
            let invocation = Invocation { name, params: params.unwrap_or(&[]), args, files };
            let mut expansion = Vec::new();
            self.substitute(body, &invocation, &mut expansion)?;
            if let Some(first) = expansion.first_mut() {
                first.follows_space = name.follows_space;
            }
            self.open.insert(name.text);
            pending.push(Token { class: Class::End, ..name });
            pending.extend(expansion.into_iter().rev());
        }
        Ok(())
    }

    fn next(&mut self, pending: &mut Vec<Token<'a>>) -> Option<Token<'a>> {
        while let Some(end) = pending.pop_if(|token| token.class == Class::End) {
            self.open.remove(end.text);
        }
        let mut token = pending.pop()?;
        token.is_final |= !self.open.is_empty() && self.open.contains(token.text);
        Some(token)
    }

    fn built_in(&self, token: Token<'a>, files: &[Arc<str>]) -> Token<'a> {
        let (class, text) = match token.text {
            "__LINE__" => (Class::Number, token.span.line.to_string()),
            "__FILE__" => (Class::String, quote(&files[usize::from(token.span.file)])),
            _ => return token,
        };
        Token { class, text: self.arena.alloc_str(&text), ..token }
    }

    fn arguments(
        &mut self,
        name: &Token<'a>,
        params: &[&str],
        pending: &mut Vec<Token<'a>>,
    ) -> Result<Vec<Vec<Token<'a>>>> {
        let is_variadic = params.last() == Some(&VARIADIC);
        let (mut args, mut current, mut depth) = (Vec::new(), Vec::new(), 0);
        self.next(pending);
        loop {
            let Some(token) = self.next(pending) else {
                return invalid(name.span, format!("the arguments of `{}` never end", name.text));
            };
            match token.text {
                ")" if depth == 0 => break,
                "," if depth == 0 && !(is_variadic && args.len() + 1 == params.len()) => {
                    args.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        if !(params.is_empty() && args.is_empty() && current.is_empty()) {
            args.push(current);
        }
        if is_variadic && args.len() + 1 == params.len() {
            args.push(Vec::new());
        }
        if args.len() != params.len() {
            let (text, wanted, given) = (name.text, params.len(), args.len());
            return invalid(name.span, format!("`{text}` takes {wanted} arguments, not {given}"));
        }
        Ok(args)
    }

    fn substitute(
        &mut self,
        mut body: &[Token<'a>],
        call: &Invocation<'a, '_>,
        output: &mut Vec<Token<'a>>,
    ) -> Result<()> {
        let span = call.name.span;
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return too_large(span, format!("macros nest more than {MAX_NESTING} deep"));
        }
        // Where the left operand of a `##` starts, and whether one came before this piece.
        let (mut operand, mut pastes) = (output.len(), false);
        while let Some((token, rest)) = body.split_first() {
            body = rest;
            if token.text == "##" {
                pastes = true;
                continue;
            }
            let start = output.len();
            let stringified = body.first().and_then(|next| call.arg(next));
            if let Some(arg) = stringified
                && token.text == "#"
            {
                output.push(Token::new(Class::String, self.keep(&quote(&spell(arg)), span)?, span));
                body = &body[1..];
            } else if token.text == "__VA_OPT__" {
                let inner = bracketed(&mut body, span)?;
                if call.args.last().is_some_and(|rest| !rest.is_empty()) {
                    self.substitute(inner, call, output)?;
                }
            } else {
                match call.arg(token) {
                    None => output.push(Token { span, ..*token }),
                    Some(arg) if pastes || body.first().is_some_and(|next| next.text == "##") => {
                        output.extend(arg)
                    }
                    Some(arg) => self.expand(arg, call.files, output)?,
                }
            }
            if let Some(first) = output.get_mut(start) {
                first.follows_space = token.follows_space;
            }
            self.tokens_made += 1 + output.len() - start;
            if self.tokens_made > MAX_TOKENS {
                return too_large(span, format!("macros make more than {MAX_TOKENS} tokens"));
            }
            if !std::mem::take(&mut pastes) || operand == start {
                operand = start;
            } else if token.text == VARIADIC && output[start - 1].text == "," {
                // GNU's `, ## __VA_ARGS__` loses its comma if nothing follows.
                output.truncate(if output.len() == start { start - 1 } else { output.len() });
            } else if output.len() > start {
                let right = output.remove(start);
                output[start - 1] = self.paste(output[start - 1], right)?;
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn paste(&self, left: Token<'a>, right: Token<'a>) -> Result<Token<'a>> {
        let text = self.keep(&[left.text, right.text].concat(), left.span)?;
        match lex(text, None).as_deref() {
            Ok([only]) => Ok(Token { text, class: only.class, is_final: false, ..left }),
            _ => invalid(left.span, format!("`##` makes `{text}`, which is not one token")),
        }
    }

    fn keep(&self, text: &str, span: Span) -> Result<&'a str> {
        match self.arena.allocated_bytes() < 8 * MAX_SOURCE_BYTES {
            true => Ok(self.arena.alloc_str(text)),
            false => too_large(span, "macros make too much text"),
        }
    }
}

/// Takes a pair of brackets from the start of `tokens`, and gives what they hold.
fn bracketed<'a, 'b>(tokens: &mut &'b [Token<'a>], span: Span) -> Result<&'b [Token<'a>]> {
    let mut depth = 0;
    let close = tokens.iter().position(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth <= 0
    });
    let Some(close @ 1..) = close else { return invalid(span, "`__VA_OPT__` needs brackets") };
    let inner = &tokens[1..close];
    *tokens = &tokens[close + 1..];
    Ok(inner)
}

pub fn spell(tokens: &[Token<'_>]) -> String {
    let pieces = tokens.iter().flat_map(|it| [if it.follows_space { " " } else { "" }, it.text]);
    pieces.skip(1).collect()
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
