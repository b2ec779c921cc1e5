//! Types. A named one may be used before its definition, so they are parsed first and resolved later.

use super::Parser;
use super::lexer::Token;
use crate::model::{Parameter, Shape, TypeId};
use crate::{Result, invalid};
use warpsmith_ir::Type;

pub enum Syntax<'a> {
    Name(&'a str),
    Shape(Box<Shape<Syntax<'a>>>),
}

pub enum Named<'a> {
    Parsed(Syntax<'a>),
    Resolving,
    Resolved(TypeId),
}

/// The type that a word is, all by itself.
fn plain<T>(word: &str) -> Option<Shape<T>> {
    Some(match word {
        "void" => Shape::Void,
        "half" => Shape::Float(Type::F16),
        "bfloat" => Shape::Float(Type::BF16),
        "float" => Shape::Float(Type::F32),
        "double" => Shape::Float(Type::F64),
        "metadata" => Shape::Metadata,
        "fp128" | "x86_fp80" | "ppc_fp128" | "label" | "token" | "opaque" => {
            Shape::Other(word.into())
        }
        _ => Shape::Int(word.strip_prefix('i')?.parse().ok()?),
    })
}

impl<'a> Parser<'a> {
    pub(super) fn at_type(&self) -> bool {
        match self.lexer.token {
            Token::Word(word) => matches!(word, "ptr" | "target") || plain::<()>(word).is_some(),
            token => matches!(token, Token::Local(_) | Token::Sign('[' | '{' | '<')),
        }
    }

    pub(super) fn define_type(&mut self, name: &'a str) -> Result<()> {
        let opaque = Syntax::Shape(Box::new(Shape::Other(name.into())));
        let syntax = if self.eat_word("opaque") { opaque } else { self.syntax()? };
        match self.named_types.insert(name, Named::Parsed(syntax)) {
            Some(_) => Err(invalid(format!("`%{name}` is defined twice"))),
            None => self.count_items(1),
        }
    }

    pub(super) fn ty(&mut self) -> Result<TypeId> {
        let syntax = self.syntax()?;
        self.resolve(&syntax)
    }

    fn resolve(&mut self, syntax: &Syntax<'a>) -> Result<TypeId> {
        let name = match syntax {
            Syntax::Name(name) => *name,
            Syntax::Shape(shape) => {
                let shape = self.nested(|p| shape.resolve(|part| p.resolve(part)))?;
                return self.module.types.intern(shape);
            }
        };
        let id = match self.named_types.insert(name, Named::Resolving) {
            None => return Err(invalid(format!("the type `%{name}` is not defined"))),
            Some(Named::Resolving) => {
                return Err(invalid(format!("the type `%{name}` holds itself")));
            }
            Some(Named::Resolved(id)) => id,
            Some(Named::Parsed(syntax)) => self.nested(|p| p.resolve(&syntax))?,
        };
        self.named_types.insert(name, Named::Resolved(id));
        Ok(id)
    }

    /// A parameter of the type that comes next.
    pub(super) fn typed_parameter(&mut self) -> Result<Parameter> {
        let (syntax, pointee) = self.syntax_and_pointee()?;
        Ok(Parameter { pointee, ..Parameter::new(self.resolve(&syntax)?) })
    }

    fn syntax(&mut self) -> Result<Syntax<'a>> {
        self.syntax_and_pointee().map(|(syntax, _)| syntax)
    }

    fn syntax_and_pointee(&mut self) -> Result<(Syntax<'a>, Option<&'static str>)> {
        let mut syntax = self.nested(Self::stem)?;
        let (mut is_function, mut pointee) = (false, None);
        loop {
            let space = self.address_space()?;
            let shape = if space.is_some() || self.lexer.token == Token::Sign('*') {
                self.expect('*')?;
                pointee = Some(match &syntax {
                    Syntax::Shape(shape) => shape.name_in_c(),
                    Syntax::Name(_) => "struct",
                });
                Shape::Pointer(space.unwrap_or(0))
            } else if !is_function && self.eat('(') {
                let param =
                    |p: &mut Self| if p.eat_word("...") { Ok(None) } else { p.syntax().map(Some) };
                let params = self.nested(|p| p.list(')', param))?;
                Shape::Function { result: syntax, params: params.into_iter().flatten().collect() }
            } else {
                return Ok((syntax, pointee));
            };
            is_function = matches!(shape, Shape::Function { .. });
            syntax = Syntax::Shape(Box::new(shape));
        }
    }

    /// A type, without the stars and the parameters that may follow.
    fn stem(&mut self) -> Result<Syntax<'a>> {
        if !self.at_type() {
            return Err(self.expected("a type"));
        }
        let shape = match self.lexer.advance() {
            Token::Local(name) => return Ok(Syntax::Name(name)),
            Token::Word("ptr") => Shape::Pointer(self.address_space()?.unwrap_or(0)),
            Token::Word("target") => {
                self.expect('(')?;
                let name = self.text()?;
                while !self.eat(')') {
                    self.skip()?;
                }
                Shape::of_target(name)
            }
            Token::Word(word) => plain(word).expect("it starts a type"),
            Token::Sign('{') => {
                Shape::Struct { fields: self.list('}', Self::syntax)?, packed: false }
            }
            Token::Sign('[') => Shape::Array(self.number()?, self.element(']')?),
            _ if self.eat('{') => {
                let fields = self.list('}', Self::syntax)?;
                self.expect('>')?;
                Shape::Struct { fields, packed: true }
            }
            _ => Shape::Vector(self.number()?, self.element('>')?),
        };
        Ok(Syntax::Shape(Box::new(shape)))
    }

    fn element(&mut self, close: char) -> Result<Syntax<'a>> {
        self.expect_word("x")?;
        let element = self.syntax()?;
        self.expect(close).map(|()| element)
    }
}
