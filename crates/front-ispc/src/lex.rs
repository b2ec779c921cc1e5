//! Text to the tokens of the C preprocessor.

use crate::error::{Result, invalid};
use warpsmith_ir::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// With its quotes.
    String,
    /// An operator, or a letter that the language has no use for.
    Sign,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub span: Span,
    pub class: Class,
    pub starts_line: bool,
    pub follows_space: bool,
    /// It named a macro inside that macro's own expansion, and so is never expanded.
    pub is_final: bool,
}

impl<'a> Token<'a> {
    pub fn new(class: Class, text: &'a str, span: Span) -> Self {
        Self { text, span, class, starts_line: false, follows_space: false, is_final: false }
    }
}

const BLANKS: [char; 2] = [' ', '\t'];
const LONG_SIGNS: [&str; 23] = [
    "...", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##",
];

/// The tokens of `text`, whose lines end in `\n`. They have no place in the source unless it is one of the unit's files.
pub fn lex(text: &str, file: Option<u16>) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::with_capacity(text.len() / 4);
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut line, mut column, mut starts_line, mut follows_space) = (1, 1usize, true, false);
    while !rest.is_empty() {
        let at = |file| Span::new(file, line, u16::try_from(column).unwrap_or(0));
        let span = file.map_or(Span::NONE, at);
        let Some((class, length)) = measure(rest) else {
            return invalid(span, "this comment never ends");
        };
        let text;
        (text, rest) = rest.split_at(length);
        if let Some(class) = class {
            tokens.push(Token { starts_line, follows_space, ..Token::new(class, text, span) });
        }
        starts_line = text == "\n" || starts_line && class.is_none();
        follows_space = class.is_none();
        for letter in text.chars() {
            (line, column) = if letter == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
    }
    Ok(tokens)
}

/// The class and the length of what `text` starts with. Blanks and comments have no class.
fn measure(text: &str) -> Option<(Option<Class>, usize)> {
    let bytes = text.as_bytes();
    let run = |test: fn(&u8) -> bool| bytes.iter().take_while(|byte| test(byte)).count();
    Some(match bytes {
        [b'\n', ..] => (None, 1),
        [b' ' | b'\t' | 11 | 12, ..] => (None, run(|byte| matches!(byte, b' ' | b'\t' | 11 | 12))),
        [b'\\', ..] if splice(text).is_some() => (None, splice(text)?),
        [b'/', b'*', ..] => (None, text[2..].find("*/")? + 4),
        [b'/', b'/', ..] => {
            let is_spliced = |at: &usize| text[..*at].trim_end_matches(BLANKS).ends_with('\\');
            let mut ends = text.match_indices('\n').map(|(at, _)| at);
            (None, ends.find(|at| !is_spliced(at)).unwrap_or(text.len()))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Some(Class::Number), number(bytes)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            (Some(Class::Word), run(|&byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        }
        [b'"', ..] => string(bytes),
        _ => {
            let long = LONG_SIGNS.iter().find(|&sign| text.starts_with(sign));
            (Some(Class::Sign), long.map_or(text.chars().next()?.len_utf8(), |sign| sign.len()))
        }
    })
}

/// The length of a backslash that joins two lines. Blanks after it are forgiven, since nobody sees them.
fn splice(text: &str) -> Option<usize> {
    Some(text.len() - text[1..].trim_start_matches(BLANKS).strip_prefix('\n')?.len())
}

fn number(bytes: &[u8]) -> usize {
    let exponents: &[u8] = if matches!(bytes, [b'0', b'x' | b'X', ..]) { b"pP" } else { b"eEdD" };
    let (mut end, mut marks) = (1, 0);
    loop {
        match bytes[end..] {
            // `0...n` is a range of `foreach`.
            [b'.', b'.', b'.', ..] if bytes.get(end + 3) != Some(&b'.') => return end,
            [mark, b'+' | b'-', b'0'..=b'9', ..] if exponents.contains(&mark) && marks == 0 => {
                (end, marks) = (end + 2, 1);
            }
            [byte, ..] if byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'_' => {
                marks += usize::from(exponents.contains(&byte));
                end += 1;
            }
            _ => return end,
        }
    }
}

/// One that never ends is a sign with all of its line, and so an error only if it is used.
fn string(bytes: &[u8]) -> (Option<Class>, usize) {
    let mut end = 1;
    loop {
        end += match bytes[end..] {
            [b'"', ..] => return (Some(Class::String), end + 1),
            [b'\\', _, ..] => 2,
            [] | [b'\n', ..] => return (Some(Class::Sign), end),
            _ => 1,
        };
    }
}
