//! The C preprocessor: directives here, and expansion in `macros`.

mod condition;
mod macros;

use crate::error::{Help, Result, invalid, too_large};
use crate::lex::{Class, Token, lex};
use crate::limits::{MAX_INCLUDE_DEPTH, MAX_SOURCE_BYTES};
use crate::{Options, ReadFile};
use bumpalo::Bump;
use macros::Macros;
pub use macros::spell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use warpsmith_ir::Span;

const PREDEFINED: &str = include_str!("../library/predefined.isph");
/// What these declare in ispc is always at hand here.
const BUILT_IN_HEADERS: [&str; 3] = ["stdlib.isph", "core.isph", "short_vec.isph"];

/// The tokens of a file, ending with one of class `End`. Each file that is read joins `files`.
pub fn preprocess<'a>(
    arena: &'a Bump,
    text: &'a str,
    options: &Options,
    read: ReadFile<'_>,
    files: &mut Vec<Arc<str>>,
) -> Result<Vec<Token<'a>>> {
    let mut preprocessor = Preprocessor {
        arena,
        options,
        read,
        files,
        macros: Macros::new(arena),
        once: Vec::new(),
        bytes: 0,
        output: Vec::new(),
    };
    preprocessor.file(PREDEFINED, None, 0)?;
    let built_in = [
        format!("TARGET_WIDTH={}", options.gang),
        format!("TARGET_ELEMENT_WIDTH={}", options.element_bytes),
    ];
    for define in built_in.iter().chain(&options.defines) {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        let tokens = lex(arena.alloc_str(&format!("{name} {value}")), None)?;
        if preprocessor.macros.define(&tokens, Span::NONE).is_err() {
            return invalid(Span::NONE, format!("`-D{define}` defines no macro"));
        }
    }
    preprocessor.file(text, Some(0), 0)?;
    let mut tokens = preprocessor.output;
    let span = tokens.last().map_or(Span::NONE, |last| last.span);
    tokens.push(Token::new(Class::End, "", span));
    Ok(tokens)
}

struct Preprocessor<'a, 'b, 'c> {
    arena: &'a Bump,
    options: &'b Options,
    read: ReadFile<'c>,
    files: &'b mut Vec<Arc<str>>,
    macros: Macros<'a>,
    /// The texts that say `#pragma once`. Two paths to one file give the same text.
    once: Vec<&'a str>,
    bytes: usize,
    output: Vec<Token<'a>>,
}

/// An `#if` that has not ended.
struct Conditional {
    span: Span,
    is_active: bool,
    /// No later branch may be taken.
    is_settled: bool,
    has_else: bool,
}

impl<'a> Preprocessor<'a, '_, '_> {
    fn file(&mut self, text: &'a str, file: Option<u16>, depth: usize) -> Result<()> {
        self.bytes += text.len();
        if self.bytes > MAX_SOURCE_BYTES {
            let message = format!("the source is over {} MiB", MAX_SOURCE_BYTES >> 20);
            return too_large(Span::NONE, message);
        }
        if let (Some(file), true) = (file, text.contains('\0')) {
            return invalid(Span::new(file, 1, 1), "this file holds null bytes")
                .help("if it was saved as UTF-16, save it as UTF-8");
        }
        let text = self.arena.alloc_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
        let tokens = lex(text, file)?;
        let (mut rest, mut open) = (&tokens[..], Vec::<Conditional>::new());
        let is_directive = |token: &Token<'_>| token.starts_line && token.text == "#";
        while let Some(first) = rest.first() {
            let ends = |next: &Token<'_>| {
                if is_directive(first) { next.starts_line } else { is_directive(next) }
            };
            let run;
            (run, rest) =
                rest.split_at(1 + rest[1..].iter().take_while(|next| !ends(next)).count());
            let is_active = open.last().is_none_or(|innermost| innermost.is_active);
            match run {
                _ if !is_directive(first) && is_active => {
                    self.macros.expand(run, self.files, &mut self.output)?
                }
                [_, name, line @ ..] if is_directive(first) => {
                    let is_conditional = self.conditional(name, line, is_active, &mut open)?;
                    if is_active && !is_conditional {
                        self.directive(name, line, text, depth)?;
                    }
                }
                _ => {}
            }
        }
        open.pop().map_or(Ok(()), |last| invalid(last.span, "this `#if` has no `#endif`"))
    }

    /// Says whether the directive is one of `#if` and its family.
    fn conditional(
        &mut self,
        name: &Token<'a>,
        line: &[Token<'a>],
        is_active: bool,
        open: &mut Vec<Conditional>,
    ) -> Result<bool> {
        let span = name.span;
        match name.text {
            "if" | "ifdef" | "ifndef" => {
                let holds = is_active && self.holds(name, line)?;
                let is_settled = holds || !is_active;
                open.push(Conditional { span, is_active: holds, is_settled, has_else: false });
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                let Some(last) = open.last_mut().filter(|last| !last.has_else) else {
                    return invalid(span, format!("this `#{}` belongs to no `#if`", name.text));
                };
                last.has_else = name.text == "else";
                last.is_active = !last.is_settled && (last.has_else || self.holds(name, line)?);
                last.is_settled |= last.is_active;
            }
            "endif" if open.pop().is_none() => return invalid(span, "this `#endif` ends no `#if`"),
            "endif" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn holds(&mut self, name: &Token<'a>, mut line: &[Token<'a>]) -> Result<bool> {
        if name.text.ends_with("def") {
            return Ok(
                self.macros.is_defined(macro_name(name, line)?) != name.text.ends_with("ndef")
            );
        }
        let (mut plain, mut expanded) = (Vec::new(), Vec::new());
        while let Some(&token) = line.first() {
            let (asked, length) = match line {
                [_, open, asked, close, ..] if (open.text, close.text) == ("(", ")") => (asked, 4),
                [_, asked, ..] => (asked, 2),
                _ => (&token, 1),
            };
            let is_query = token.text == "defined";
            let answer = if self.macros.is_defined(asked.text) { "1" } else { "0" };
            plain.push(if is_query {
                Token::new(Class::Number, answer, token.span)
            } else {
                token
            });
            line = &line[if is_query { length } else { 1 }..];
        }
        self.macros.expand(&plain, self.files, &mut expanded)?;
        condition::evaluate(&expanded, name.span)
    }

    fn directive(
        &mut self,
        name: &Token<'a>,
        line: &[Token<'a>],
        text: &'a str,
        depth: usize,
    ) -> Result<()> {
        match name.text {
            "define" => self.macros.define(line, name.span)?,
            "undef" => self.macros.undefine(macro_name(name, line)?),
            "include" => self.include(line, name.span, depth)?,
            "pragma" if line.first().is_some_and(|word| word.text == "once") => {
                self.once.push(text)
            }
            "error" => return invalid(name.span, format!("#error {}", spell(line))),
            "pragma" | "line" | "warning" => {}
            _ if name.class == Class::Number => {}
            other => return invalid(name.span, format!("there is no directive `#{other}`")),
        }
        Ok(())
    }

    fn include(&mut self, line: &[Token<'a>], span: Span, depth: usize) -> Result<()> {
        let mut expanded = Vec::new();
        match line.first() {
            Some(first) if first.class == Class::Word => {
                self.macros.expand(line, self.files, &mut expanded)?
            }
            _ => expanded.extend(line),
        }
        let spelt = spell(&expanded);
        let between = |open, close| spelt.strip_prefix(open)?.strip_suffix(close);
        let Some(name) = between('"', '"').or(between('<', '>')) else {
            return invalid(span, "`#include` takes a name in quotes or in angle brackets");
        };
        if depth >= MAX_INCLUDE_DEPTH {
            return too_large(span, format!("includes nest more than {MAX_INCLUDE_DEPTH} deep"));
        }
        let here = Path::new(&*self.files[usize::from(span.file)]).parent();
        let folders = here.filter(|_| spelt.starts_with('"')).into_iter();
        let folders = folders.chain(self.options.include_folders.iter().map(PathBuf::as_path));
        let mut paths = folders.map(|folder| folder.join(name)).chain([name.into()]);
        let Some((path, bytes)) = paths.find_map(|path| (self.read)(&path).map(|it| (path, it)))
        else {
            return match BUILT_IN_HEADERS.contains(&name) {
                true => Ok(()),
                false => invalid(span, format!("cannot find `{name}` to include")),
            };
        };
        let (path, text) = (path.to_string_lossy(), String::from_utf8_lossy(&bytes));
        if self.once.contains(&&*text) {
            return Ok(());
        }
        let known = self.files.iter().position(|file| **file == *path);
        let Ok(file) = u16::try_from(known.unwrap_or(self.files.len())) else {
            return too_large(span, "there are too many files to include");
        };
        if known.is_none() {
            self.files.push(path.into());
        }
        self.file(self.arena.alloc_str(&text), Some(file), depth + 1)
    }
}

fn macro_name<'a>(directive: &Token<'a>, line: &[Token<'a>]) -> Result<&'a str> {
    match line.first() {
        Some(name) if name.class == Class::Word => Ok(name.text),
        _ => invalid(directive.span, format!("`#{}` takes the name of a macro", directive.text)),
    }
}
