//! Reads a kernel from text, and verifies it. Values and labels may have any names.

use super::lexer::{Lexer, Result};
use super::words::{self, Word};
use crate::limits::MAX_DEPTH;
use crate::{
    Callee, Class, Diagnostic, Entity, Function, Inlined, Inlining, Inst, Kernel, Label, Local,
    Message, MessageData, Op, Param, ParamKind, Phase, Piece, Region, Relocation, Slot, SlotData,
    Span, Symbol, SymbolData, Table, Type, Value, Values, float, verify,
};
use rustc_hash::FxHashMap;
use std::str::FromStr;

/// Lowerings wrap a kernel that is at the limit in a few constructs more.
const MAX_TEXT_DEPTH: usize = MAX_DEPTH + 100;

impl FromStr for Kernel {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self> {
        let (lexer, mut kernel) = (&mut Lexer::new(text), Self::new(""));
        lexer.skip_lines();
        while !lexer.eat("kernel") {
            declaration(lexer, &mut kernel)?;
            lexer.expect("\n")?;
            lexer.skip_lines();
        }
        kernel.name = lexer.string()?;
        (kernel.body, kernel.params) = Parser::function(lexer)?;
        lexer.skip_lines();
        if !lexer.peek().is_empty() {
            return Err(lexer.expected("the end of the text"));
        }
        verify(&kernel).map_err(|broken| Diagnostic { class: Class::Invalid, ..broken })?;
        Ok(kernel)
    }
}

/// The type and the bits of a constant, such as `true`, `-3i32`, `1.5f32` or `0x7e00_f16`.
pub fn parse_constant(word: &str) -> Option<(Type, u64)> {
    if let Ok(truth) = word.parse::<bool>() {
        return Some((Type::BOOL, truth.into()));
    }
    let (digits, ty) =
        word.split_once('_').or_else(|| Some(word.split_at(word.find(['b', 'f', 'i'])?)))?;
    let ty: Type = words::read(ty)?;
    let bits = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None if ty.is_float() => float::encode(ty, digits.parse().ok()?),
        None => match digits.parse::<i64>() {
            Ok(number) if ty.signed(number as u64) == number => number as u64 & ty.mask(),
            _ => digits.parse().ok()?,
        },
    };
    (bits <= ty.mask()).then_some((ty, bits))
}

/// Takes the name of a new entity, if one of this kind is next. They come in the order of their numbers.
fn new_entity<K: Entity + Word, V>(lexer: &mut Lexer, table: &Table<K, V>) -> Result<bool> {
    match lexer.try_word(words::read::<K>) {
        Some(key) if key.index() != table.len() => {
            Err(lexer.error(format_args!("the next is `{}`", words::spell(&table.next_key()))))
        }
        found => Ok(found.is_some()),
    }
}

fn number(lexer: &mut Lexer) -> Result<u32> {
    lexer.word("a number")
}

fn alignment(lexer: &mut Lexer) -> Result<u32> {
    lexer.expect("align")?;
    let is_valid = |align: &u32| align.is_power_of_two();
    let align = lexer.try_word(|word| word.parse().ok().filter(is_valid));
    align.ok_or_else(|| lexer.expected("a power of two"))
}

/// One of the things that come before the kernel's body.
fn declaration(lexer: &mut Lexer, kernel: &mut Kernel) -> Result<()> {
    if new_entity::<Callee, _>(lexer, &kernel.callees)? {
        let name = lexer.string()?;
        kernel.add_callee(&name, Parser::function(lexer)?.0);
    } else if new_entity::<Symbol, _>(lexer, &kernel.symbols)? {
        kernel.symbols.push(symbol(lexer)?);
    } else if new_entity::<Message, _>(lexer, &kernel.messages)? {
        kernel.messages.push(message(lexer)?);
    } else {
        return property(lexer, kernel);
    }
    Ok(())
}

fn sizes(lexer: &mut Lexer) -> Result<[u32; 3]> {
    let sizes = lexer.words("a number")?.try_into();
    sizes.map_err(|_| lexer.error("a block or a cluster has three sizes"))
}

fn span(lexer: &mut Lexer) -> Result<Span> {
    let Some(file) = lexer.after("at", "the number of a file")? else {
        return Ok(Span::NONE);
    };
    lexer.expect(":")?;
    let line = number(lexer)?;
    lexer.expect(":")?;
    let column = lexer.word("a column")?;
    let inlined = Inlined(lexer.after("inlined", "a number")?.unwrap_or(0));
    Ok(Span { file, line, column, inlined })
}

fn property(lexer: &mut Lexer, kernel: &mut Kernel) -> Result<()> {
    let start = *lexer;
    match lexer.try_word(Some).unwrap_or_default() {
        "phase" => kernel.phase = Phase::of(&lexer.words("a family of opcodes")?),
        "block" => kernel.block = Some(sizes(lexer)?),
        "cluster" => kernel.cluster = Some(sizes(lexer)?),
        "warp_width" => kernel.warp_width = number(lexer)?,
        "max_threads" => kernel.max_threads = Some(number(lexer)?),
        "min_blocks" => kernel.min_blocks = Some(number(lexer)?),
        "fast_math" => kernel.fast_math = true,
        "indexes_never_wrap" => kernel.indexes_never_wrap = true,
        "floats_fit_integers" => kernel.floats_fit_integers = true,
        "has_fixed_shared_layout" => kernel.has_fixed_shared_layout = true,
        "lanes_may_part" => kernel.lanes_may_part = true,
        "has_strict_barriers" => kernel.has_strict_barriers = true,
        "file" => kernel.files.push(lexer.string()?.into()),
        "inlining" => {
            kernel.inlinings.push(Inlining { innermost: span(lexer)?, home: span(lexer)? })
        }
        "relocation" => {
            let holder = lexer.word("a symbol")?;
            lexer.expect(",")?;
            let offset = number(lexer)?;
            lexer.expect(",")?;
            kernel.relocations.push(Relocation { holder, offset, target: lexer.word("a symbol")? });
        }
        "shares" => {
            kernel.shares.align = number(lexer)?;
            kernel.shares.symbols = lexer.words("a symbol")?;
        }
        "own_shared" => kernel.own_shared = Some(lexer.word("a symbol")?),
        "trusted" => kernel.trusted = lexer.words("a message")?,
        _ => return Err(start.expected("a declaration or `kernel`")),
    }
    Ok(())
}

fn symbol(lexer: &mut Lexer) -> Result<SymbolData> {
    lexer.expect("=")?;
    let space = lexer.word("a space")?;
    let name = lexer.string()?;
    let align = alignment(lexer)?;
    let size = lexer.after("size", "a number")?;
    let mut init = Vec::new();
    if lexer.eat("init") {
        init = lexer.try_word(hexadecimal).ok_or_else(|| lexer.expected("bytes in hexadecimal"))?;
    }
    Ok(SymbolData { name, space, size, align, init })
}

fn hexadecimal(digits: &str) -> Option<Vec<u8>> {
    let starts = (0..digits.len()).step_by(2);
    starts.map(|start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok()).collect()
}

fn message(lexer: &mut Lexer) -> Result<MessageData> {
    lexer.expect("=")?;
    let mut pieces = Vec::new();
    loop {
        if lexer.peek() == "\"" {
            pieces.push(Piece::Text(lexer.string()?));
        } else if let Some(field) = lexer.try_word(words::read) {
            pieces.push(Piece::Field(field));
        } else {
            return Ok(MessageData { pieces, purpose: lexer.after("for", "a purpose")? });
        }
    }
}

struct Parser<'a, 'b> {
    lexer: &'b mut Lexer<'a>,
    function: Function,
    values: FxHashMap<&'a str, Value>,
    /// The constructs that are open, innermost last.
    labels: Vec<(&'a str, Label)>,
}

impl<'a, 'b> Parser<'a, 'b> {
    /// A function, with the descriptions that its parameters have if it is a kernel's body.
    fn function(lexer: &'b mut Lexer<'a>) -> Result<(Function, Vec<Param>)> {
        let (function, values, labels) = Default::default();
        let mut parser = Self { lexer, function, values, labels };
        let body = parser.function.body;
        let params = parser.parameters(body)?;
        if parser.lexer.eat("to") {
            parser.function.results = parser.lexer.words("a type")?;
        }
        parser.region(body)?;
        Ok((parser.function, params))
    }

    fn parameters(&mut self, region: Region) -> Result<Vec<Param>> {
        self.lexer.expect("(")?;
        let mut params = Vec::new();
        while !self.lexer.eat(")") {
            if !params.is_empty() {
                self.lexer.expect(",")?;
            }
            let (name, ty) = self.definition()?;
            self.values.insert(name, self.function.add_param(region, ty));
            let name = if self.lexer.peek() == "\"" { self.lexer.string()? } else { name.into() };
            let kind = self.lexer.try_word(words::read).unwrap_or(ParamKind::Scalar);
            let hidden = self.lexer.after("for", "the role of a hidden parameter")?;
            params.push(Param { name, kind, hidden });
        }
        Ok(params)
    }

    fn definition(&mut self) -> Result<(&'a str, Type)> {
        let name = self.lexer.name()?;
        self.lexer.expect(":")?;
        Ok((name, self.lexer.word("a type")?))
    }

    fn region(&mut self, region: Region) -> Result<()> {
        self.function[region].cold = self.lexer.eat("cold");
        self.function[region].unroll = self.lexer.after("unroll", "a number")?;
        self.lexer.expect("{")?;
        self.lexer.skip_lines();
        while !self.lexer.eat("}") {
            if !self.variable()? {
                let inst = self.instruction()?;
                self.function[region].insts.push(inst);
            }
            if self.lexer.peek() != "}" {
                self.lexer.expect("\n")?;
            }
            self.lexer.skip_lines();
        }
        Ok(())
    }

    /// Takes the declaration of a local or a slot, if one is next.
    fn variable(&mut self) -> Result<bool> {
        let Self { lexer, function, .. } = self;
        if new_entity::<Local, _>(lexer, &function.locals)? {
            lexer.expect("=")?;
            function.locals.push(lexer.word("a type")?);
        } else if new_entity::<Slot, _>(lexer, &function.slots)? {
            lexer.expect("=")?;
            let name = lexer.string()?;
            let align = alignment(lexer)?;
            lexer.expect("size")?;
            function.slots.push(SlotData { name, size: number(lexer)?, align });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn instruction(&mut self) -> Result<Inst> {
        let (names, types) = self.results()?;
        let inst = self.function.new_inst(Op::Unreachable, &[], &types, Span::NONE);
        let op = self.opcode()?;
        let label = if op.regions().is_empty() { "" } else { self.lexer.name()? };
        self.function[inst].op = op;
        self.function[inst].args = self.operands()?;
        self.function[inst].span = span(self.lexer)?;
        if let Op::Loop(body) = op {
            self.parameters(body)?;
        }
        self.regions(label, inst)?;
        self.values.extend(names.into_iter().zip(self.function[inst].results.clone()));
        Ok(inst)
    }

    fn results(&mut self) -> Result<(Vec<&'a str>, Vec<Type>)> {
        let mut ahead = *self.lexer;
        ahead.name()?;
        let mut results = Vec::new();
        if ahead.eat(":") {
            while results.is_empty() || self.lexer.eat(",") {
                results.push(self.definition()?);
            }
            self.lexer.expect("=")?;
        }
        Ok(results.into_iter().unzip())
    }

    fn opcode(&mut self) -> Result<Op> {
        Ok(if self.lexer.eat("block") {
            Op::Block(self.function.new_region())
        } else if self.lexer.eat("if") {
            Op::If([self.function.new_region(), self.function.new_region()])
        } else if self.lexer.eat("loop") {
            Op::Loop(self.function.new_region())
        } else if self.lexer.eat("break") {
            Op::Break(self.label()?)
        } else if self.lexer.eat("continue") {
            Op::Continue(self.label()?)
        } else {
            self.lexer.word("an opcode")?
        })
    }

    fn label(&mut self) -> Result<Label> {
        let find = |word| self.labels.iter().rfind(|(name, _)| *name == word).map(|it| it.1);
        self.lexer
            .try_word(find)
            .ok_or_else(|| self.lexer.expected("the label of an open construct"))
    }

    fn operands(&mut self) -> Result<Values> {
        let mut args = Values::new();
        let has_any =
            self.lexer.is_at_word() && !matches!(self.lexer.peek(), "at" | "cold" | "unroll");
        while has_any && (args.is_empty() || self.lexer.eat(",")) {
            let Self { lexer, function, values, .. } = self;
            let arg =
                lexer.try_word(|word| match (values.get(word), word.strip_prefix("undef_")) {
                    (Some(&value), _) => Some(value),
                    (None, Some(ty)) => Some(function.undef(words::read(ty)?)),
                    (None, None) => {
                        parse_constant(word).map(|(ty, bits)| function.constant(ty, bits))
                    }
                });
            args.push(arg.ok_or_else(|| lexer.expected("a value or a constant"))?);
        }
        Ok(args)
    }

    /// An `if` with no `else` gets one that only leaves it.
    fn regions(&mut self, label: &'a str, inst: Inst) -> Result<()> {
        if self.labels.len() > MAX_TEXT_DEPTH {
            return Err(self
                .lexer
                .error(format_args!("constructs nest over {MAX_TEXT_DEPTH} deep")));
        }
        self.labels.push((label, inst));
        let op = self.function[inst].op;
        for (index, &region) in op.regions().iter().enumerate() {
            if index == 0 || self.lexer.eat("else") {
                self.region(region)?;
            } else {
                let leave = self.function.new_inst(Op::Break(inst), &[], &[], Span::NONE);
                self.function[region].insts.push(leave);
            }
        }
        self.labels.pop();
        Ok(())
    }
}
