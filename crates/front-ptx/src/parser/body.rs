//! Functions, their statements, and operands.

use super::Parser;
use crate::lexer::{Token, TokenKind};
use crate::limits::MAX_OPERANDS;
use crate::syntax::{Instruction, LabelData, LabelId, Operand, Position, Statement};
use crate::{Result, invalid, over_limit};
use warpsmith_ir::limits::{MAX_BLOCK_THREADS, MAX_CLUSTER_BLOCKS};

/// A label's name, to be looked up once the whole function is read.
struct Reference<'a> {
    name: Token<'a>,
    scope: usize,
    user: User,
}

enum User {
    /// The last operand of the statement with this index.
    Branch(usize),
    Table(LabelId),
}

impl<'a> Parser<'a> {
    pub(super) fn function(&mut self) -> Result<()> {
        self.function.is_entry = self.advance()?.text == ".entry";
        self.source_line = None;
        self.scopes.open();
        if self.eat(".attribute")? {
            self.attribute()?;
        }
        self.function.results = self.formals()?;
        let name = self.word()?;
        (self.function.name, self.function.at) = (name.text.into(), name.at);
        self.function.params = self.formals()?;
        self.function.statements.clear();
        let in_memory = |param: &Operand| matches!(param, Operand::Variable(..));
        let function = &self.function;
        if function.is_entry
            && !(function.results.is_empty() && function.params.iter().all(in_memory))
        {
            return self.fail(name.at, invalid("a kernel has `.param` parameters and no results"));
        }
        while self.token.kind == TokenKind::Directive && self.tuning()? {}
        if self.eat("{")? {
            self.function.is_defined = true;
            let mut references = Vec::new();
            self.block(&mut references)?;
            references.into_iter().try_for_each(|reference| self.resolve(reference))?;
        } else if !self.eat(";")? {
            return self.expected("`{` or `;`");
        }
        self.scopes.end_function();

        let function = std::mem::take(&mut self.function);
        match self.tree.function(name.text) {
            Some(_) if !function.is_defined => {}
            Some(id) if !self.tree.functions[id].is_defined => self.tree.functions[id] = function,
            Some(_) => {
                return self.fail(name.at, invalid(format!("`{}` is defined twice", name.text)));
            }
            None => {
                let name = function.name.clone();
                self.tree.function_names.insert(name, self.tree.functions.push(function));
            }
        }
        Ok(())
    }

    fn formals(&mut self) -> Result<Vec<Operand>> {
        if !self.eat("(")? {
            return Ok(Vec::new());
        }
        self.list(")", |parser| {
            if !parser.at(".param") && !parser.at(".reg") {
                return parser.expected("`.param` or `.reg`");
            }
            let specifiers = parser.specifiers()?;
            parser.declarator(specifiers)
        })
    }

    /// Reads a directive between a function's parameters and its body, if one is next.
    fn tuning(&mut self) -> Result<bool> {
        if self.annotation()? {
            return Ok(true);
        }
        let Token { text, at, .. } = self.advance()?;
        let mut extents = [1; 3];
        for extent in &mut extents {
            if self.token.kind == TokenKind::Number {
                *extent = self.count()?;
                self.eat(",")?;
            }
        }
        match text {
            ".maxntid" | ".reqntid" => {
                let threads = extents.into_iter().fold(1, u32::saturating_mul);
                let is_required = text == ".reqntid";
                if threads == 0 || is_required && threads > MAX_BLOCK_THREADS {
                    return self.fail(at, invalid(format!("no block can meet this `{text}`")));
                }
                self.function.max_threads = Some(threads.min(MAX_BLOCK_THREADS));
                self.function.required_block = is_required.then_some(extents);
            }
            ".minnctapersm" => self.function.min_blocks = Some(extents[0]),
            ".maxnreg" => self.function.max_registers = Some(extents[0]),
            ".maxnctapersm" | ".noreturn" => {}
            ".abi_preserve" | ".abi_preserve_control" => {}
            ".reqnctapercluster" => {
                let blocks = extents.into_iter().fold(1, u32::saturating_mul);
                if !(1..=MAX_CLUSTER_BLOCKS).contains(&blocks) {
                    let error = format!("a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks");
                    return self.fail(at, invalid(error));
                }
                self.function.cluster = Some(extents);
            }
            ".explicitcluster" => self.function.needs_clusters = true,
            ".maxclusterrank" => self.function.max_cluster_blocks = Some(extents[0]),
            _ => self.function.refused = Some((text.into(), at)),
        }
        Ok(true)
    }

    /// The statements up to a closing brace.
    fn block(&mut self, references: &mut Vec<Reference<'a>>) -> Result<()> {
        while !self.eat("}")? {
            self.count_item()?;
            if self.eat("{")? {
                self.scopes.open();
                self.nested(|parser| parser.block(references))?;
                self.scopes.close();
            } else if self.token.kind == TokenKind::Directive {
                if !self.annotation()? {
                    let is_extern = self.linkage()?;
                    self.declaration(is_extern)?;
                }
            } else if !self.eat(";")? {
                self.operand_count = 0;
                let guard = if self.eat("@")? { Some(Box::new(self.term()?)) } else { None };
                let word = self.take(TokenKind::Word, "an instruction or `}`")?;
                if guard.is_none() && self.eat(":")? {
                    self.label(word, references)?;
                } else {
                    self.instruction(guard, word, references)?;
                }
            }
        }
        Ok(())
    }

    fn label(&mut self, name: Token<'a>, references: &mut Vec<Reference<'a>>) -> Result<()> {
        let label = self.function.labels.push(LabelData::default());
        if !self.scopes.bind_label(name.text, label) {
            return self.fail(name.at, invalid(format!("`{}` is defined twice", name.text)));
        }
        if self.eat(".branchtargets")? {
            let scope = self.scopes.current();
            let names = self.list(";", Self::word)?.into_iter();
            references.extend(names.map(|name| Reference {
                name,
                scope,
                user: User::Table(label),
            }));
        } else if self.eat(".callprototype")? || self.eat(".calltargets")? {
            self.skip_past(";")?;
        }
        self.function.statements.push(Statement::Label(label));
        Ok(())
    }

    fn resolve(&mut self, Reference { name, scope, user }: Reference) -> Result<()> {
        let Some(label) = self.scopes.label(scope, name.text) else {
            return self.fail(name.at, invalid(format!("there is no label `{}`", name.text)));
        };
        self.function.labels[label].is_target = true;
        match user {
            User::Table(table) => self.function.labels[table].targets.push(label),
            User::Branch(index) => {
                if let Statement::Instruction(branch) = &mut self.function.statements[index] {
                    *branch.operands.last_mut().expect("a branch has a target") =
                        Operand::Label(label);
                }
            }
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        guard: Option<Box<Operand>>,
        word: Token<'a>,
        references: &mut Vec<Reference<'a>>,
    ) -> Result<()> {
        let mut opcode = std::borrow::Cow::Borrowed(word.text);
        while self.token.kind == TokenKind::Directive && self.token.at.line == word.at.line {
            opcode += self.advance()?.text;
        }
        let mnemonic = word.text.split('.').next().unwrap_or_default();
        let mut last = self.token;
        let operands = self.list(";", |parser| {
            last = parser.token;
            if mnemonic == "call" && parser.eat("(")? {
                return Ok(Operand::List(parser.list(")", Self::term)?.into()));
            }
            parser.operand()
        })?;
        match (mnemonic, &*operands) {
            ("bra" | "brx", [.., _]) => {
                let user = User::Branch(self.function.statements.len());
                references.push(Reference { name: last, scope: self.scopes.current(), user });
            }
            ("mov" | "cvta", &[_, Operand::Variable(id, _)]) => {
                self.tree.variables[id].is_addressed = true;
            }
            _ => {}
        }
        let (opcode, operands) = (self.intern(&opcode), operands.into());
        let instruction =
            Instruction { guard, opcode, operands, at: word.at, source: self.source_line };
        self.function.statements.push(Statement::Instruction(instruction));
        Ok(())
    }

    fn operand(&mut self) -> Result<Operand> {
        let first = if self.eat("{")? {
            Operand::Vector(self.list("}", Self::term)?.into())
        } else if self.eat("[")? {
            self.address()?
        } else {
            match self.term()? {
                Operand::Register(register) if self.at("+") => {
                    Operand::Sum(register, self.offset()?)
                }
                term => term,
            }
        };
        Ok(if self.eat("|")? { Operand::Pair(Box::new([first, self.term()?])) } else { first })
    }

    /// What follows a `[`.
    fn address(&mut self) -> Result<Operand> {
        let address = Operand::Address(Box::new(self.term()?), self.offset()?);
        if self.eat(",")? {
            if !self.eat("{")? {
                return self.skip_past("]").map(|()| Operand::Other);
            }
            let coordinates = self.list("}", Self::term)?;
            self.expect("]")?;
            return Ok(Operand::Tensor(Box::new(address), coordinates.into()));
        }
        self.expect("]")?;
        self.eat(".unified")?;
        Ok(address)
    }

    pub(super) fn offset(&mut self) -> Result<i64> {
        if self.at("+") || self.at("-") { self.integer() } else { Ok(0) }
    }

    /// An operand that holds no other.
    fn term(&mut self) -> Result<Operand> {
        let at = self.token.at;
        self.operand_count += 1;
        if self.operand_count > MAX_OPERANDS {
            return self.fail(at, over_limit(format!("there are over {MAX_OPERANDS} operands")));
        }
        let is_name = |token: Token| token.kind == TokenKind::Word && token.text != "WARP_SZ";
        let prefixed = matches!(self.token.text, "!" | "-");
        if prefixed && self.lexer.clone().next().is_ok_and(is_name) {
            let prefix = self.advance()?.text;
            return Ok(match (prefix, self.named(at)?) {
                ("!", Operand::Register(register)) => Operand::Not(register),
                ("!", undeclared @ Operand::Name(_)) => undeclared,
                _ => Operand::Other,
            });
        }
        if is_name(self.token) { self.named(at) } else { self.expression().map(Operand::Number) }
    }

    fn named(&mut self, at: Position) -> Result<Operand> {
        let text = self.advance()?.text;
        let (stem, suffix) = text.split_once('.').unwrap_or((text, ""));
        Ok(match (self.scopes.find(stem, &mut self.function), suffix) {
            (None, _) if text == "_" => Operand::Sink,
            (Some(Operand::Variable(id, _)), "") if self.eat("[")? => {
                let element = self.tree.variables[id].ty.map_or(8, |ty| ty.whole().bytes());
                let offset = self.integer()?.wrapping_mul(element.into());
                self.expect("]")?;
                Operand::Variable(id, offset)
            }
            (Some(Operand::Variable(id, _)), "") => Operand::Variable(id, self.offset()?),
            (Some(meaning), "") => meaning,
            (Some(Operand::Register(register)), _) => Operand::Part(register, self.intern(suffix)),
            (Some(Operand::Vector(elements)), _) => {
                let index =
                    ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&s| s == suffix);
                match index.and_then(|index| elements.get(index % 4)) {
                    Some(element) => element.clone(),
                    None => return self.fail(at, invalid(format!("`{stem}` has no `.{suffix}`"))),
                }
            }
            _ => Operand::Name(self.intern(text)),
        })
    }
}
