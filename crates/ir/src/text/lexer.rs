//! The tokens of the IR's text: words, quoted strings, marks and the ends of lines.

use super::words::{self, Word};
use crate::{Class, Diagnostic};
use std::fmt::Display;

pub(super) type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    rest: &'a str,
    line: u32,
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_.@+-".contains(letter)
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Self { rest: text.trim_start_matches('\u{feff}'), line: 1 };
        lexer.advance(0);
        lexer
    }

    pub fn error(&self, message: impl Display) -> Diagnostic {
        Diagnostic::error(Class::Invalid, format!("line {}: {message}", self.line))
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        self.error(format_args!("expected {what}, but found {:?}", self.peek()))
    }

    /// The next word, or else the next character, or at the end nothing.
    pub fn peek(&self) -> &'a str {
        let word = self.rest.find(|letter| !is_in_word(letter)).unwrap_or(self.rest.len());
        let letter = self.rest.chars().next().map_or(0, char::len_utf8);
        &self.rest[..word.max(letter)]
    }

    /// Passes so many bytes, and then any spaces and any comment.
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start_matches([' ', '\t', '\r']);
        if self.rest.starts_with(';') {
            self.rest = self.rest.trim_start_matches(|letter| letter != '\n');
        }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.line += u32::from(token == "\n");
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("{token:?}"))) }
    }

    pub fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn is_at_word(&self) -> bool {
        self.rest.starts_with(is_in_word)
    }

    /// Takes the next word, if `understand` makes something of it.
    pub fn try_word<T>(&mut self, understand: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        if !self.is_at_word() {
            return None;
        }
        let word = self.peek();
        let thing = understand(word)?;
        self.advance(word.len());
        Some(thing)
    }

    pub fn name(&mut self) -> Result<&'a str> {
        self.try_word(Some).ok_or_else(|| self.expected("a name"))
    }

    pub fn word<T: Word>(&mut self, what: &str) -> Result<T> {
        self.try_word(words::read).ok_or_else(|| self.expected(what))
    }

    /// What follows `keyword`, if that is next.
    pub fn after<T: Word>(&mut self, keyword: &str, what: &str) -> Result<Option<T>> {
        if self.eat(keyword) { self.word(what).map(Some) } else { Ok(None) }
    }

    /// Words with commas between them, or none.
    pub fn words<T: Word>(&mut self, what: &str) -> Result<Vec<T>> {
        let mut things = Vec::new();
        while things.is_empty() && self.is_at_word() || self.eat(",") {
            things.push(self.word(what)?);
        }
        Ok(things)
    }

    /// A string with Rust's escapes.
    pub fn string(&mut self) -> Result<String> {
        let quoted = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        let (text, rest) =
            unescape(quoted).ok_or_else(|| self.error("this string is malformed"))?;
        self.advance(self.rest.len() - rest.len());
        Ok(text)
    }
}

/// The text up to the closing quote, and what follows that.
fn unescape(quoted: &str) -> Option<(String, &str)> {
    let (mut text, mut letters) = (String::new(), quoted.chars());
    loop {
        text.push(match letters.next()? {
            '"' => return Some((text, letters.as_str())),
            '\n' => return None,
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '0' => '\0',
                'u' => {
                    let (digits, rest) = letters.as_str().strip_prefix('{')?.split_once('}')?;
                    letters = rest.chars();
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                }
                plain @ ('\\' | '"' | '\'') => plain,
                _ => return None,
            },
            letter => letter,
        });
    }
}
