//! A recursive-descent parser. This file has its tools, and the directives of a module.

mod body;
mod declaration;
mod expression;
mod scopes;

use crate::lexer::{Lexer, Token, TokenKind, unquote};
use crate::limits::{MAX_ITEMS, MAX_NESTING, MAX_SOURCE_BYTES};
use crate::syntax::{Function, Name, Position, SourceLine, SourcePlace, Tree};
use crate::{Result, invalid, over_limit, unsupported};
use rustc_hash::{FxHashMap, FxHashSet};
use scopes::Scopes;
use warpsmith_ir::Diagnostic;

struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The next token.
    token: Token<'a>,
    tree: Tree,
    /// The function being read.
    function: Function,
    scopes: Scopes<'a>,
    names: FxHashSet<Name>,
    nesting: usize,
    items: usize,
    /// How many operands the present instruction has so far.
    operand_count: usize,
    initialised_bytes: usize,
    source_line: Option<SourceLine>,
    latest_at: FxHashMap<SourcePlace, SourceLine>,
}

pub fn parse(file: &str, source: &[u8]) -> Result<Tree> {
    let tree = Tree { file: file.into(), ..Tree::default() };
    if source.len() > MAX_SOURCE_BYTES {
        let line = source[..MAX_SOURCE_BYTES].iter().filter(|&&byte| byte == b'\n').count() + 1;
        let error = over_limit(format!("the file is over {} MiB long", MAX_SOURCE_BYTES >> 20));
        return Err(error.at(tree.locate(Position { line: line as u32, column: 0 })));
    }
    let start = Position { line: 1, column: 1 };
    if matches!(source, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(invalid("the file is UTF-16").at(tree.locate(start)).help("save it as UTF-8"));
    }
    let source = String::from_utf8_lossy(source);
    let mut parser = Parser {
        lexer: Lexer::new(&source),
        token: Token { kind: TokenKind::End, text: "", at: start },
        tree,
        function: Function::default(),
        scopes: Scopes::default(),
        names: FxHashSet::default(),
        nesting: 0,
        items: 0,
        operand_count: 0,
        initialised_bytes: 0,
        source_line: None,
        latest_at: FxHashMap::default(),
    };
    parser.advance()?;
    parser.module()?;
    Ok(parser.tree)
}

impl<'a> Parser<'a> {
    fn fail<T>(&self, at: Position, error: Diagnostic) -> Result<T> {
        Err(error.at(self.tree.locate(at)))
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let error = match self.token.kind {
            TokenKind::End => invalid(format!("expected {what}, but the file ends here")),
            _ => invalid(format!("expected {what}, found `{:.60}`", self.token.text)),
        };
        self.fail(self.token.at, error)
    }

    fn advance(&mut self) -> Result<Token<'a>> {
        match self.lexer.next() {
            Ok(next) => Ok(std::mem::replace(&mut self.token, next)),
            Err((at, error)) => self.fail(at, error),
        }
    }

    fn at(&self, text: &str) -> bool {
        self.token.text == text
    }

    fn eat(&mut self, text: &str) -> Result<bool> {
        let found = self.at(text);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text)? { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn take(&mut self, kind: TokenKind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { self.advance() } else { self.expected(what) }
    }

    fn word(&mut self) -> Result<Token<'a>> {
        self.take(TokenKind::Word, "a name")
    }

    fn intern(&mut self, text: &str) -> Name {
        self.names.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.names.insert(name.clone());
            name
        })
    }

    fn count_item(&mut self) -> Result<()> {
        self.items += 1;
        if self.items > MAX_ITEMS {
            let error = over_limit(format!("the file has over {MAX_ITEMS} statements and names"));
            return self.fail(self.token.at, error);
        }
        Ok(())
    }

    /// Runs a rule that may come back to itself.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            let error = over_limit(format!("this is nested more than {MAX_NESTING} deep"));
            return self.fail(self.token.at, error);
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    /// Items with commas between them, and then `close`.
    fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close)? {
            if !items.is_empty() && !self.eat(",")? {
                return self.expected(&format!("`,` or `{close}`"));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_past(&mut self, close: &str) -> Result<()> {
        while !self.eat(close)? {
            if self.token.kind == TokenKind::End {
                return self.expect(close);
            }
            self.advance()?;
        }
        Ok(())
    }

    fn module(&mut self) -> Result<()> {
        if !self.at(".version") {
            return self.expected("`.version`, with which a PTX file starts");
        }
        while self.token.kind != TokenKind::End {
            self.count_item()?;
            if self.eat(".version")? {
                let version = self.take(TokenKind::Number, "a version")?.text;
                let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
                self.tree.version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
            } else if self.eat(".target")? {
                self.target()?;
            } else if self.eat(".address_size")? {
                let at = self.token.at;
                if self.count()? != 64 {
                    return self.fail(at, unsupported("only `.address_size 64` is supported"));
                }
            } else if self.eat(".alias")? {
                self.alias()?;
            } else if !self.annotation()? && !self.eat(";")? {
                let is_extern = self.linkage()?;
                if self.at(".entry") || self.at(".func") {
                    self.function()?;
                } else {
                    self.declaration(is_extern)?;
                }
            }
        }
        Ok(())
    }

    fn target(&mut self) -> Result<()> {
        loop {
            let Token { text, at, .. } = self.word()?;
            // These targets flush subnormals and round `mad` otherwise.
            if matches!(text, "sm_10" | "sm_11" | "sm_12" | "sm_13" | "map_f64_to_f32") {
                return self.fail(at, unsupported(format!("`.target {text}` is not supported")));
            }
            if !self.eat(",")? {
                return Ok(());
            }
        }
    }

    fn alias(&mut self) -> Result<()> {
        let alias = self.word()?;
        self.expect(",")?;
        let Some(function) = self.tree.function(self.token.text) else {
            return self.expected("the name of a function");
        };
        self.tree.function_names.insert(alias.text.into(), function);
        self.advance()?;
        self.expect(";")
    }

    /// Reads the words before a declaration, and says whether one is `.extern`.
    fn linkage(&mut self) -> Result<bool> {
        let mut is_extern = false;
        while matches!(self.token.text, ".extern" | ".visible" | ".weak" | ".common") {
            is_extern |= self.advance()?.text == ".extern";
        }
        Ok(is_extern)
    }

    /// Reads a directive that may stand anywhere and changes no result, if one is next.
    fn annotation(&mut self) -> Result<bool> {
        if self.eat(".pragma")? {
            self.list(";", |parser| parser.take(TokenKind::Text, "a string"))?;
        } else if self.eat(".section")? {
            self.skip_past("}")?;
        } else if self.eat(".file")? {
            self.source_file()?;
        } else if self.eat(".loc")? {
            self.source_location()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn source_file(&mut self) -> Result<()> {
        let number = self.count()?;
        let mut path = unquote(self.take(TokenKind::Text, "a file's name")?.text);
        if self.token.kind == TokenKind::Text {
            let name = unquote(self.advance()?.text);
            path = if name.starts_with('/') { name } else { format!("{path}/{name}") };
        }
        while self.eat(",")? {
            self.take(TokenKind::Number, "a time or a size")?;
        }
        self.tree.source_files.insert(number, path.into());
        Ok(())
    }

    fn source_place(&mut self) -> Result<SourcePlace> {
        let (file, line) = (self.count()?, self.count()?);
        let column = if self.token.kind == TokenKind::Number { self.count()? } else { 0 };
        Ok(SourcePlace { file, at: Position { line, column } })
    }

    fn source_location(&mut self) -> Result<()> {
        let place = self.source_place()?;
        let mut caller = None;
        while self.eat(",")? {
            if self.eat("inlined_at")? {
                let place = self.source_place()?;
                let known = self.latest_at.get(&place).copied();
                caller = Some(known.unwrap_or_else(|| self.tree.source_lines.push(place)));
            } else {
                self.expect("function_name")?;
                self.advance()?;
                if self.eat("+")? {
                    self.count()?;
                }
            }
        }
        let line = self.tree.source_lines.push(place);
        self.tree.inlined_at[line] = caller;
        self.latest_at.insert(place, line);
        self.source_line = Some(line);
        Ok(())
    }
}
