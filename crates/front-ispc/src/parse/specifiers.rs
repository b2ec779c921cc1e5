//! The words at the start of a declaration, with the definitions of structs and enums.

use super::{Binding, Parser};
use crate::error::{Result, invalid, too_large, unsupported};
use crate::lex::{Class, Token};
use crate::limits::{MAX_NESTING, MAX_VALUE_LEAVES};
use crate::tree::Linkage;
use crate::types::{Basic, Enum, Kind, Rate, Struct, StructId, Type};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Specifiers {
    pub ty: Type,
    pub is_typedef: bool,
    pub is_static: bool,
    pub is_extern: bool,
    pub is_task: bool,
    pub is_unmasked: bool,
    pub linkage: Option<Linkage>,
    pub wants_inlining: Option<bool>,
    pub attributes: Attributes,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub align: u32,
    pub is_unmangled: bool,
}

fn basic(word: &str) -> Option<Basic> {
    match word {
        "int" => Some(Basic::I32),
        "uint" => Some(Basic::U32),
        _ => Basic::ALL.into_iter().find(|basic| basic.name() == word),
    }
}

#[rustfmt::skip]
fn is_specifier(word: &str) -> bool {
    basic(word).is_some() || matches!(
        word,
        "void" | "struct" | "enum" | "const" | "uniform" | "varying" | "soa" | "signed" | "unsigned"
        | "typedef" | "static" | "extern" | "task" | "unmasked" | "export" | "inline" | "noinline"
        | "__attribute__" | "__declspec" | "__vectorcall" | "__regcall"
    )
}

#[rustfmt::skip]
pub(super) fn is_keyword(word: &str) -> bool {
    is_specifier(word) || matches!(
        word,
        "break" | "case" | "cdo" | "cfor" | "cif" | "continue" | "cwhile" | "default" | "delete"
        | "do" | "else" | "false" | "for" | "foreach" | "foreach_active" | "foreach_tiled"
        | "foreach_unique" | "goto" | "if" | "launch" | "new" | "NULL" | "print" | "return"
        | "sizeof" | "switch" | "sync" | "template" | "true" | "typename" | "while"
    )
}

impl<'a> Parser<'a, '_> {
    /// Whether a declaration or a type starts so many tokens on.
    pub(super) fn starts_type(&mut self, ahead: usize) -> Result<bool> {
        let word = self.ahead(ahead);
        Ok(match (word, self.ahead(ahead + 1)) {
            (_, "new") | ("unmasked", "{") => false,
            _ => is_specifier(word) || self.type_named(word)?.is_some(),
        })
    }

    fn type_named(&mut self, word: &'a str) -> Result<Option<Type>> {
        let basic = match (self.look_up(word)?, word) {
            (Some(Binding::Type(ty)), _) => return Ok(Some(ty)),
            (None, "size_t") => self.size_type(false),
            (None, "ptrdiff_t" | "intptr_t") => Basic::I64,
            (None, "uintptr_t") => Basic::U64,
            _ => return Ok(None),
        };
        Ok(Some(Type::basic(basic, Rate::Unbound)))
    }

    pub(super) fn size_type(&self, signed: bool) -> Basic {
        let by_sign = |pair: [Basic; 2]| pair[usize::from(signed)];
        match self.unit.options.has_wide_sizes {
            true => by_sign([Basic::U64, Basic::I64]),
            false => by_sign([Basic::U32, Basic::I32]),
        }
    }

    pub(super) fn specifiers(&mut self) -> Result<Specifiers> {
        let mut found = Specifiers {
            ty: Type::VOID,
            is_typedef: false,
            is_static: false,
            is_extern: false,
            is_task: false,
            is_unmasked: false,
            linkage: None,
            wants_inlining: None,
            attributes: Attributes::default(),
        };
        let (mut base, mut rate, mut is_const, mut sign) = (None, None, false, None);
        loop {
            self.attributes(&mut found.attributes)?;
            let word = self.peek();
            if base.is_none()
                && let Some(ty) = self.base_type(sign.is_some())?
            {
                base = Some(self.short_vector(ty)?);
                continue;
            }
            match word.text {
                "const" => is_const = true,
                "uniform" | "varying" | "soa" => {
                    let given = self.rate()?;
                    if rate.replace(given).is_some_and(|earlier| earlier != given) {
                        return invalid(
                            word.span,
                            "a type is only one of uniform, varying and soa",
                        );
                    }
                    continue;
                }
                "signed" | "unsigned" => sign = Some(word),
                "typedef" => found.is_typedef = true,
                "static" => found.is_static = true,
                "extern" if self.ahead(1) == "\"C\"" => {
                    self.next();
                    (found.is_extern, found.linkage) = (true, Some(Linkage::C));
                }
                "extern" if self.ahead(1) != "\"SYCL\"" => found.is_extern = true,
                "task" => found.is_task = true,
                "unmasked" => found.is_unmasked = true,
                "export" => found.linkage = Some(Linkage::Export),
                "inline" | "noinline" => found.wants_inlining = Some(word.text == "inline"),
                "extern" | "__vectorcall" | "__regcall" => {
                    return unsupported(word.span, "this calling convention is not supported");
                }
                _ => break,
            }
            self.next();
        }
        let implies_int = sign.is_some() || rate.is_some() && matches!(self.ahead(1), "=" | ";");
        let Some(mut ty) = base.or(implies_int.then_some(Type::basic(Basic::I32, Rate::Unbound)))
        else {
            return self.expected("a type");
        };
        if let Some(sign) = sign {
            let integer = ty.number().filter(|basic| basic.is_integer());
            let Some(basic) =
                integer.and_then(|it| Basic::integer(it.bytes(), sign.text == "signed"))
            else {
                return invalid(sign.span, format!("{} cannot be {}", self.spell(ty), sign.text));
            };
            ty = ty.with_number(basic);
        }
        found.ty = rate.map_or(ty, |rate| ty.with_rate(rate)).const_if(is_const);
        Ok(found)
    }

    pub(super) fn rate(&mut self) -> Result<Rate> {
        let word = self.next();
        if word.text != "soa" {
            return Ok(if word.text == "uniform" { Rate::Uniform } else { Rate::Varying });
        }
        self.expect("<")?;
        let width = self.angled_constant()?;
        self.expect(">")?;
        match u16::try_from(width) {
            Ok(width) if width.is_power_of_two() => Ok(Rate::Soa(width)),
            _ => invalid(word.span, "the width of `soa` must be a power of two"),
        }
    }

    fn base_type(&mut self, has_sign: bool) -> Result<Option<Type>> {
        let ty = match self.peek().text {
            "struct" => return self.nested(Self::struct_type).map(Some),
            "enum" => return self.enum_type().map(Some),
            "void" => Some(Type::VOID),
            word if has_sign || is_specifier(word) => {
                basic(word).map(|it| Type::basic(it, Rate::Unbound))
            }
            word => self.type_named(word)?,
        };
        Ok(ty.inspect(|_| _ = self.next()))
    }

    fn short_vector(&mut self, element: Type) -> Result<Type> {
        let span = self.peek().span;
        if !self.eat("<") {
            return Ok(element);
        }
        let length = match self.length_parameter()? {
            Some(parameter) => Err(parameter),
            None => match self.angled_constant()? {
                length @ 1..=4096 => Ok(length as u32),
                _ => return invalid(span, "a short vector has from 1 to 4096 elements"),
            },
        };
        self.expect(">")?;
        let kind = match (element.kind, length) {
            (Kind::Basic(basic), Ok(length)) => Kind::Vector(basic, length),
            (Kind::Basic(_) | Kind::Parameter(_), _) => {
                Kind::VectorPattern(self.unit.types.intern(element), length)
            }
            _ => {
                return invalid(
                    span,
                    format!("a short vector cannot hold {}", self.spell(element)),
                );
            }
        };
        Ok(Type { kind, ..element })
    }

    pub(super) fn length_parameter(&mut self) -> Result<Option<u8>> {
        let Some(Binding::Length(parameter)) = self.look_up(self.peek().text)? else {
            return Ok(None);
        };
        self.next();
        Ok(Some(parameter))
    }

    pub(super) fn attributes(&mut self, found: &mut Attributes) -> Result<()> {
        while self.is("__attribute__") || self.is("__declspec") {
            if self.next().text == "__declspec" {
                self.skip_brackets("(", ")")?;
                continue;
            }
            self.expect("(")?;
            self.expect("(")?;
            self.list(")", |this| {
                let name = this.next();
                found.is_unmangled |= name.text == "unmangled";
                match name.text {
                    "aligned" => match this.constant_integer(Self::unary)? {
                        align @ 1..=4096 if align.count_ones() == 1 => found.align = align as u32,
                        _ => {
                            return invalid(
                                name.span,
                                "an alignment is a power of two, up to 4096",
                            );
                        }
                    },
                    _ if this.is("(") => this.skip_brackets("(", ")")?,
                    _ => {}
                }
                Ok(())
            })?;
            self.expect(")")?;
        }
        Ok(())
    }

    /// The name after `struct` or `enum`, and the type that it refers to or is about to define.
    fn tag(&mut self) -> Result<(Option<Token<'a>>, Option<Type>)> {
        if self.peek().class != Class::Word {
            return if self.is("{") { Ok((None, None)) } else { self.expected("a name or `{`") };
        }
        let name = self.name()?;
        if self.is("{") {
            return Ok((Some(name), self.innermost().tags.get(name.text).copied()));
        }
        self.load_from_library(name.text)?;
        let mut scopes = self.visible().chain([&self.library_scope]);
        Ok((Some(name), scopes.find_map(|scope| scope.tags.get(name.text).copied())))
    }

    fn declare_tag(&mut self, name: Option<Token<'a>>, kind: Kind) -> Type {
        let ty = Type::new(kind, Rate::Unbound);
        self.innermost().tags.extend(name.map(|name| (name.text, ty)));
        ty
    }

    fn struct_type(&mut self) -> Result<Type> {
        let (span, mut attributes) = (self.next().span, Attributes::default());
        self.attributes(&mut attributes)?;
        let (name, known) = self.tag()?;
        let ty = known.unwrap_or_else(|| {
            let structs = &mut self.unit.types.structs;
            let text = name.map_or(format!("_anonymous{}", structs.len()), |name| name.text.into());
            let id = structs.push(Struct { name: text, ..Struct::default() });
            self.declare_tag(name, Kind::Struct(id))
        });
        let Kind::Struct(id) = ty.kind else {
            return invalid(span, format!("{} is not a struct", self.spell(ty)));
        };
        if self.eat("{") {
            self.members(id)?;
            self.attributes(&mut attributes)?;
            self.unit.types.structs[id].align = attributes.align;
        }
        Ok(ty)
    }

    fn members(&mut self, id: StructId) -> Result<()> {
        let (span, mut members) = (self.peek().span, Vec::<(String, Type)>::new());
        let (mut indexes, mut depth, mut weight) = (FxHashMap::default(), 0, 0);
        while !self.eat("}") {
            let base = self.specifiers()?.ty;
            self.list(";", |this| {
                let (name, ty) = this.declarator(base)?.named(this)?;
                let is_open_ended = matches!(ty.kind, Kind::Array(_, 0));
                this.require_complete(
                    if is_open_ended { this.unit.types.part(ty, 0) } else { ty },
                    name.span,
                )?;
                if indexes.insert(name.text.to_owned(), members.len()).is_some() {
                    return invalid(name.span, format!("there are two members `{}`", name.text));
                }
                let (types, mut inner) = (&this.unit.types, ty);
                while let Kind::Array(..) = inner.kind {
                    inner = types.part(inner, 0);
                }
                if let Kind::Struct(inner) = inner.kind {
                    depth = types.structs[inner].depth.max(depth);
                    weight += types.structs[inner].weight;
                }
                weight += 1;
                if depth >= MAX_NESTING || weight as u64 > MAX_VALUE_LEAVES {
                    return too_large(
                        name.span,
                        "this struct holds too many members, or structs too deep",
                    );
                }
                members.push((name.text.into(), ty));
                Ok(())
            })?;
        }
        let data = &mut self.unit.types.structs[id];
        if data.members.replace(members).is_some() {
            return invalid(span, format!("`struct {}` is defined twice", data.name));
        }
        (data.indexes, data.depth, data.weight) = (indexes, depth + 1, weight);
        Ok(())
    }

    fn enum_type(&mut self) -> Result<Type> {
        let span = self.next().span;
        let (name, known) = self.tag()?;
        match (known, self.eat("{")) {
            (Some(ty @ Type { kind: Kind::Enum(_), .. }), false) => return Ok(ty),
            (_, false) => return invalid(span, "there is no enum of this name"),
            (Some(ty), true) => {
                return invalid(span, format!("{} is defined twice", self.spell(ty)));
            }
            (None, true) => {}
        }
        let enums = &mut self.unit.types.enums;
        let text = name.map_or(format!("_anonymous{}", enums.len()), |name| name.text.into());
        let id = enums.push(Enum { name: text, values: Vec::new() });
        let (ty, mut next) = (self.declare_tag(name, Kind::Enum(id)), 0u32);
        self.list("}", |this| {
            let name = this.name()?;
            let value =
                if this.eat("=") { this.constant_integer(Self::conditional)? as u32 } else { next };
            next = value.wrapping_add(1);
            this.unit.types.enums[id].values.push((name.text.into(), value));
            this.bind(name, Binding::Constant(ty.with_rate(Rate::Uniform), value.into()))
        })?;
        Ok(ty)
    }
}
