//! Declarations of registers and variables, and initialisers.

use super::Parser;
use super::scopes::Shape;
use crate::lexer::{Token, TokenKind};
use crate::limits::{MAX_ALIGN, MAX_DATA_BYTES, MAX_INITIALISED_BYTES, MAX_NESTING};
use crate::syntax::{Number, Operand, StateSpace, Statement, Variable};
use crate::types::PtxType;
use crate::{Result, invalid, over_limit, unsupported};
use warpsmith_ir::{Entity, Type};

/// The words that come before the names in a declaration.
#[derive(Clone, Copy, Default)]
pub(super) struct Specifiers {
    /// `None` for registers.
    space: Option<StateSpace>,
    ty: Option<PtxType>,
    vector: u32,
    align: Option<u32>,
    is_pointer: bool,
    is_extern: bool,
}

impl Parser<'_> {
    pub(super) fn declaration(&mut self, is_extern: bool) -> Result<()> {
        let specifiers = Specifiers { is_extern, ..self.specifiers()? };
        self.list(";", |parser| parser.declarator(specifiers)).map(drop)
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let space = self.token.text.strip_prefix('.').and_then(StateSpace::named);
        let mut found = Specifiers { space, vector: 1, ..Specifiers::default() };
        let mut is_opaque = self.at(".tex");
        if is_opaque {
            found.space = Some(StateSpace::Global);
        } else if space.is_none() && (!self.at(".reg") || self.scopes.at_module_scope()) {
            return self.expected("a declaration");
        }
        self.advance()?;
        while self.token.kind == TokenKind::Directive {
            let Token { text, at, .. } = self.advance()?;
            match &text[1..] {
                "v2" | "v4" | "v8" => found.vector = u32::from(text.as_bytes()[2] - b'0'),
                "b128" => (found.ty, found.vector) = (PtxType::named("b64"), 2),
                "texref" | "samplerref" | "surfref" => is_opaque = true,
                "attribute" => self.attribute()?,
                "ptr" => found.is_pointer = true,
                "align" => {
                    let align = self.count()?;
                    if !align.is_power_of_two() || align > MAX_ALIGN {
                        let rule = format!("an alignment must be a power of two up to {MAX_ALIGN}");
                        return self.fail(at, invalid(rule));
                    }
                    // After `.ptr`, it is the alignment of what the parameter points at.
                    found.align = if found.is_pointer { found.align } else { Some(align) };
                }
                name if found.is_pointer && StateSpace::named(name).is_some() => {}
                "bf16" | "bf16x2" | "u16x2" | "s16x2" | "f32x2" => {
                    let error = invalid(format!("only an instruction can have the type `{text}`"));
                    return self.fail(at, error.help("declare it as `.b16`, `.b32` or `.b64`"));
                }
                name => match PtxType::named(name) {
                    Some(ty) => found.ty = Some(ty),
                    None => return self.fail(at, invalid(format!("`{text}` is not a type"))),
                },
            }
        }
        match found.ty {
            _ if is_opaque && found.space.is_some() => Ok(Specifiers { ty: None, ..found }),
            Some(ty) if ty.element.is_bool() && found.space.is_some() => {
                self.fail(self.token.at, invalid("only a register can be a predicate"))
            }
            Some(_) => Ok(found),
            None => self.expected("a type"),
        }
    }

    /// Skips the parentheses of an `.attribute`.
    pub(super) fn attribute(&mut self) -> Result<()> {
        self.expect("(")?;
        let skip_one = |parser: &mut Self| {
            parser.take(TokenKind::Directive, "an attribute")?;
            if parser.eat("(")? { parser.skip_past(")") } else { Ok(()) }
        };
        self.list(")", skip_one).map(drop)
    }

    /// Declares one name, and gives what it means.
    pub(super) fn declarator(&mut self, specifiers: Specifiers) -> Result<Operand> {
        self.count_item()?;
        let name = self.word()?;
        let meaning = match (specifiers.space, specifiers.ty) {
            (Some(space), _) => self.variable(name, space, specifiers)?,
            (None, ty) => {
                let ty = ty.expect("a register has a type");
                let shape = Shape { ty, count: specifiers.vector };
                if self.eat("<")? {
                    let count = self.count()?;
                    self.scopes.bind_range(name.text, count, shape);
                    return self.expect(">").map(|()| Operand::Other);
                }
                shape.instantiate(&mut self.function)
            }
        };
        if let (Some(Operand::Variable(old, _)), &Operand::Variable(new, _)) =
            (self.scopes.bind(name.text, meaning.clone()), &meaning)
            && self.scopes.at_module_scope()
        {
            // What came between the two declarations names the first, so that one takes over.
            self.scopes.bind(name.text, Operand::Variable(old, 0));
            if !specifiers.is_extern {
                let variables = self.tree.variables.values_mut().into_slice();
                variables.swap(old.index(), new.index());
            }
        }
        if let Operand::Variable(id, _) = meaning
            && !self.scopes.at_module_scope()
        {
            self.function.statements.push(Statement::Declare(id));
        }
        Ok(meaning)
    }

    fn variable(&mut self, name: Token, space: StateSpace, given: Specifiers) -> Result<Operand> {
        let element = given.ty.map_or(Type::I64, PtxType::whole);
        let mut extents = Vec::new();
        while extents.len() < MAX_NESTING && self.eat("[")? {
            extents.push(if self.at("]") { 0 } else { self.integer()? as u64 });
            self.expect("]")?;
        }
        if given.vector > 1 {
            extents.push(u64::from(given.vector));
        }
        // The size of the whole, of each row, and so on down to one element.
        let mut sizes = vec![u64::from(element.bytes())];
        for &extent in extents.iter().rev() {
            let size = sizes[0].saturating_mul(extent);
            if size > MAX_DATA_BYTES.into() {
                let error = format!("`{}` is over {} MiB", name.text, MAX_DATA_BYTES >> 20);
                return self.fail(name.at, over_limit(error));
            }
            sizes.insert(0, size);
        }
        let mut variable = Variable {
            name: name.text.into(),
            at: name.at,
            space,
            ty: given.ty,
            is_array: !extents.is_empty(),
            size: Some(sizes[0] as u32).filter(|&size| size > 0),
            align: given.align.unwrap_or(element.bytes() * given.vector),
            is_extern: given.is_extern,
            at_module_scope: self.scopes.at_module_scope(),
            is_pointer: given.is_pointer,
            is_addressed: false,
            init: Vec::new(),
            addresses: Vec::new(),
        };
        if self.eat("=")? {
            if given.ty.is_none() {
                self.skip_past("}")?;
            } else if matches!(space, StateSpace::Global | StateSpace::Const) {
                self.initialiser(&mut variable, element, &sizes, 0)?;
                let row = sizes.get(1).map_or(1, |&row| row.max(1));
                variable
                    .size
                    .get_or_insert((variable.init.len() as u64).next_multiple_of(row) as u32);
            } else {
                let error = invalid("only `.global` and `.const` variables have initialisers");
                return self.fail(name.at, error);
            }
        }
        Ok(Operand::Variable(self.tree.variables.push(variable), 0))
    }

    /// Fills the part of `variable` that starts at `offset` and has the first of `sizes`.
    fn initialiser(
        &mut self,
        variable: &mut Variable,
        element: Type,
        sizes: &[u64],
        offset: u64,
    ) -> Result<()> {
        let [whole, inner @ ..] = sizes else { unreachable!("an element has a size") };
        if inner.is_empty() {
            return self.element(variable, element, offset);
        }
        self.expect("{")?;
        let mut used = 0;
        let item = |parser: &mut Self| {
            if used >= *whole && *whole != 0 {
                return parser.expected("the end of the initialiser");
            }
            // As in C, the braces round a row may be left out.
            let sizes = if parser.at("{") { inner } else { &inner[inner.len() - 1..] };
            used = used.next_multiple_of(sizes[0].max(1));
            parser.nested(|parser| parser.initialiser(variable, element, sizes, offset + used))?;
            used += sizes[0];
            Ok(())
        };
        self.list("}", item).map(drop)
    }

    fn element(&mut self, variable: &mut Variable, ty: Type, offset: u64) -> Result<()> {
        let at = self.token.at;
        let bits = if self.token.kind == TokenKind::Word && !self.at("WARP_SZ") {
            if ty != Type::I64 {
                return self.fail(at, unsupported("an address in data must have 64 bits"));
            }
            self.address_in_data(variable, Some(offset))?
        } else {
            let number = self.expression()?;
            match number.bits(ty) {
                _ if self.eat("(")? => self.masked_byte(variable, offset, number)?,
                Some(bits) => bits,
                None => return self.fail(at, invalid("this number does not suit its variable")),
            }
        };
        let end = offset.saturating_add(ty.bytes().into()) as usize;
        let growth = end.saturating_sub(variable.init.len());
        self.initialised_bytes = self.initialised_bytes.saturating_add(growth);
        if self.initialised_bytes > MAX_INITIALISED_BYTES {
            let error = format!("initialised data is over {} MiB", MAX_INITIALISED_BYTES >> 20);
            return self.fail(at, over_limit(error));
        }
        if variable.size.is_some_and(|size| end > size as usize) {
            return self.fail(at, invalid("the initialiser is longer than its variable"));
        }
        variable.init.resize(variable.init.len() + growth, 0);
        variable.init[offset as usize..end]
            .copy_from_slice(&bits.to_le_bytes()[..ty.bytes() as usize]);
        Ok(())
    }

    /// Reads the rest of `0xFF00(value)`, with which LLVM spells an address in a packed struct.
    fn masked_byte(&mut self, variable: &mut Variable, offset: u64, mask: Number) -> Result<u64> {
        let at = self.token.at;
        let Some(byte) = (0..8).find(|byte| mask.integer() == Some(0xff << (8 * byte))) else {
            return self.fail(at, invalid("a mask must pick one byte"));
        };
        let value = if self.token.kind == TokenKind::Word {
            let start = variable.addresses.last().map(|&(start, _)| u64::from(start));
            if byte != 0 && start != offset.checked_sub(byte) {
                return self.fail(at, unsupported("the bytes of an address must stand in order"));
            }
            self.address_in_data(variable, (byte == 0).then_some(offset))?
        } else {
            self.integer()? as u64
        };
        self.expect(")").map(|()| value >> (8 * byte) & 0xff)
    }

    /// Reads `name + n` or `generic(name) + n`, notes the name at `offset`, and gives `n`.
    fn address_in_data(&mut self, variable: &mut Variable, offset: Option<u64>) -> Result<u64> {
        let mut name = self.word()?;
        if name.text == "generic" && self.eat("(")? {
            name = self.word()?;
            self.expect(")")?;
        }
        let target = match self.scopes.find(name.text, &mut self.function) {
            _ if *name.text == *variable.name => {
                Operand::Variable(self.tree.variables.next_key(), 0)
            }
            Some(target) => target,
            None => Operand::Name(self.intern(name.text)),
        };
        variable.addresses.extend(offset.map(|offset| (offset as u32, target)));
        Ok(self.offset()? as u64)
    }
}
