//! Variables, and the headers of functions.

use super::Parser;
use super::lexer::{Token, unescape_text};
use crate::model::{Definition, Function, GRID_CONSTANT, Parameter, Variable};
use crate::{Result, invalid};

impl<'a> Parser<'a> {
    fn define(&mut self, name: &'a str, line: u32, definition: Definition) -> Result<()> {
        let id = self.global_named(name);
        let global = &mut self.module.globals[id];
        if !matches!(global.definition, Definition::Missing) {
            return Err(invalid(format!("`@{name}` is defined twice")).at(self.module.locate(line)));
        }
        (global.line, global.definition) = (line, definition);
        self.module
            .defined
            .extend(self.module.function(id).is_some_and(|it| it.body.is_some()).then_some(id));
        self.count_items(1)
    }

    pub(super) fn variable(&mut self, name: &'a str) -> Result<()> {
        let line = self.lexer.line;
        self.lexer.advance();
        self.expect('=')?;
        let (mut space, mut is_external) = (0, false);
        let mut is_externally_initialized = false;
        let kind = loop {
            match self.lexer.token {
                Token::Word(kind @ ("global" | "constant" | "alias")) => break kind,
                Token::Word("addrspace") => space = self.address_space()?.unwrap_or(0),
                Token::Word(word) => {
                    is_external |= matches!(word, "external" | "extern_weak");
                    is_externally_initialized |= word == "externally_initialized";
                    self.attribute()?;
                }
                _ => return Err(self.expected("`global` or `constant`")),
            }
        };
        self.lexer.advance();
        let ty = self.ty()?;
        let mut definition = if kind == "alias" {
            self.expect(',')?;
            Definition::Alias(if self.at_type() { self.typed() } else { self.operand(ty) }?)
        } else {
            let init = if is_external { None } else { Some(self.operand(ty)?) };
            Definition::Variable(Variable {
                ty,
                space,
                align: 0,
                is_constant: kind == "constant",
                is_externally_initialized,
                init,
            })
        };
        while !self.at_line_end() {
            match &mut definition {
                Definition::Variable(variable) if self.eat_word("align") => {
                    variable.align = self.alignment()?
                }
                _ => self.skip()?,
            }
        }
        self.define(name, line, definition)
    }

    pub(super) fn function(&mut self) -> Result<()> {
        let line = self.lexer.line;
        let has_body = self.lexer.advance() == Token::Word("define");
        let mut is_kernel = false;
        while !self.at_type() {
            match self.lexer.token {
                Token::Word(_) | Token::Text(_) | Token::Meta(_) => {}
                _ => return Err(self.expected("a type")),
            }
            is_kernel |= matches!(self.lexer.token, Token::Word("ptx_kernel" | "spir_kernel"));
            self.attribute()?;
        }
        let result = self.ty()?;
        let Token::Global(name) = self.lexer.token else {
            return Err(self.expected("a function's name"));
        };
        self.lexer.advance();
        self.expect('(')?;
        self.names.begin();
        let params = self.list(')', Self::parameter)?.into_iter().flatten().collect();
        let mut function = self.module.declare(result, params, is_kernel);
        while if has_body { !self.eat('{') } else { !self.at_line_end() } {
            self.function_attribute(&mut function)?;
        }
        if has_body {
            function.body = Some(self.body()?);
        }
        self.names = Default::default();
        self.define(name, line, Definition::Function(Box::new(function)))
    }

    fn function_attribute(&mut self, function: &mut Function) -> Result<()> {
        let pairs = match self.lexer.token {
            Token::Meta(kind) => {
                self.lexer.advance();
                function.attachments.extend(self.metadata()?.map(|node| (kind.into(), node)));
                return Ok(());
            }
            Token::Hash(group) => {
                self.lexer.advance();
                self.groups.get(group).cloned().unwrap_or_default()
            }
            _ => Vec::from_iter(self.attribute()?),
        };
        self.count_items(
            pairs.iter().map(|(key, value)| 1 + (key.len() + value.len()) / 16).sum(),
        )?;
        function.attributes.extend(
            pairs.into_iter().map(|(key, value)| (unescape_text(key), unescape_text(value))),
        );
        Ok(())
    }

    /// Gives nothing for `...`.
    fn parameter(&mut self) -> Result<Option<Parameter>> {
        if self.eat_word("...") {
            return Ok(None);
        }
        let mut param = self.typed_parameter()?;
        while let Token::Word(_) | Token::Text(_) = self.lexer.token {
            if self.eat_word("align") {
                param.align = self.alignment()?;
            } else if self.eat_word("noalias") {
                param.is_restricted = true;
            } else if self.eat_word("byval") || self.eat_word("byref") {
                self.expect('(')?;
                param.by_value = Some(self.ty()?);
                self.expect(')')?;
            } else {
                param.is_grid_constant |= self.lexer.token == Token::Text(GRID_CONSTANT);
                self.attribute()?;
            }
        }
        let name = if let Token::Local(name) = self.lexer.token { Some(name) } else { None };
        self.names.define_local(name)?;
        if name.is_some() {
            self.lexer.advance();
        }
        Ok(Some(param))
    }
}
