//! PTX inside LLVM IR: inline `asm`, and the intrinsics that stand for one instruction.
//!
//! Each piece is wrapped in a function, which the PTX reader translates and we inline.

use crate::builtins::Call;
use crate::model::{Shape, TypeId};
use crate::translate::{Translator, repack};
use crate::{Result, unsupported};
use rustc_hash::FxHashMap;
use std::fmt::Write;
use std::rc::Rc;
use warpsmith_front_ptx::embedded;
use warpsmith_ir::{Diagnostic, Kernel, Local, Op, Type, Value, Values};

/// What the pieces of one kernel share.
#[derive(Default)]
pub struct Fragments {
    /// Those translated so far, by their text.
    translated: FxHashMap<String, Rc<Kernel>>,
    /// The carry flag, which a chain of `asm` statements passes along.
    pub carry: Option<Local>,
}

/// How an argument reaches the text.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Register,
    Immediate,
    /// As the first value of this result.
    Tied(usize),
}

impl Translator<'_> {
    /// In `text`, `$0` and on are the members of the result, and then the arguments.
    pub(super) fn ptx(&mut self, call: &Call, text: &str) -> Result<Values> {
        self.splice(call, text, &vec![Passing::Register; call.args.len()])
    }

    pub fn inline_assembly(
        &mut self,
        call: &Call,
        text: &str,
        constraints: &str,
    ) -> Result<Values> {
        let inputs =
            constraints.split(',').filter(|it| !it.is_empty() && !it.starts_with(['=', '~']));
        let passing: Vec<_> = inputs
            .map(|constraint| match constraint {
                "n" | "i" => Passing::Immediate,
                _ => constraint.parse().map_or(Passing::Register, Passing::Tied),
            })
            .collect();
        if constraints.contains('*') || passing.len() != call.args.len() {
            return Err(unsupported(format!(
                "`asm` with the constraints `{constraints:.100}` is not supported"
            )));
        }
        self.splice(call, text, &passing)
    }

    /// The one register that holds a number, a pointer or a short vector. It is untyped, so that any
    /// instruction takes it.
    fn register_type(&mut self, call: &Call, ty: TypeId) -> Result<Type> {
        match *self.parts(ty)? {
            [only] if only.ty == Type::I8 => Some(Type::I16),
            [only] if only.ty.is_bool() => Some(only.ty),
            [only] => Some(only.ty.as_int()),
            ref parts => Type::int(parts.iter().map(|part| part.bits).sum::<u32>().max(8)),
        }
        .ok_or_else(|| call.unknown())
    }

    fn splice(&mut self, call: &Call, text: &str, passing: &[Passing]) -> Result<Values> {
        let results = match &self.module.types[call.result].shape {
            Shape::Void => &[],
            Shape::Struct { fields, .. } => &fields[..],
            _ => std::slice::from_ref(&call.result),
        };
        let (mut names, mut declared) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (index, &ty) in results.iter().enumerate() {
            names.push(format!("%result{index}"));
            declared[0]
                .push(format!(".reg .{} %result{index}", ptx_type(self.register_type(call, ty)?)));
        }
        let (mut args, mut prologue) = (Values::new(), String::new());
        for (index, (arg, &passing)) in call.args.iter().zip(passing).enumerate() {
            let (ty, layout) = (self.register_type(call, arg.ty)?, self.parts(arg.ty)?);
            let bits: Vec<_> = arg
                .parts
                .iter()
                .zip(&*layout)
                .map(|(&value, part)| (value, part.ty.bits()))
                .collect();
            let value = repack(&mut self.b, &bits, [(ty, ty.bits())])[0];
            let (mut name, kind) = (format!("%operand{index}"), ptx_type(ty));
            // The reader must see a constant to choose the short form of a shuffle or a barrier.
            match self.b.bits(value).filter(|_| ty.is_int()).map(|bits| ty.signed(bits)) {
                Some(known) if passing == Passing::Immediate => name = known.to_string(),
                Some(known) => {
                    _ = write!(prologue, ".reg .{kind} {name}; mov.{kind} {name}, {known}; ")
                }
                None => {
                    declared[1].push(format!(".reg .{kind} {name}"));
                    args.push(value);
                }
            }
            if let Passing::Tied(result) = passing {
                _ = write!(prologue, "mov.{kind} %result{result}, {name}; ");
            }
            names.push(name);
        }
        let carry = [".cc", "addc.", "subc.", "madc."].iter().any(|word| text.contains(word));
        let (carry, mut epilogue) = (carry.then(|| self.carry_flag()), "");
        if let Some(carry) = carry {
            declared[0].push(".reg .b32 %carry_out".into());
            declared[1].push(".reg .b32 %carry_in".into());
            args.push(self.b.get(carry));
            prologue += "add.cc.u32 %carry_out, %carry_in, -1;";
            epilogue = "addc.u32 %carry_out, 0, 0;";
        }
        let [gives, takes] = declared.map(|list| list.join(", "));
        let gives = if gives.is_empty() { gives } else { format!("({gives})") };
        let body = substitute(text, &names).ok_or_else(|| call.unknown())?;
        let source = format!(
            ".version 8.7\n.target sm_90\n.address_size 64\n.func {gives} piece({takes}) {{ {prologue}\n{body}\n{epilogue} ret; }}"
        );
        let registers = self.inline_piece(call, source, &args)?;
        if let Some(carry) = carry {
            self.b.set(carry, registers[results.len()]);
        }
        let mut values = Values::new();
        for (&ty, register) in results.iter().zip(registers) {
            let (layout, bits) = (self.parts(ty)?, self.b.ty(register).bits());
            values.extend(repack(
                &mut self.b,
                &[(register, bits)],
                layout.iter().map(|part| (part.ty, part.bits)),
            ));
        }
        Ok(values)
    }

    fn carry_flag(&mut self) -> Local {
        *self.fragments.carry.get_or_insert_with(|| {
            let (flag, clear, start) = (self.b.local(Type::I32), self.b.i32(0), self.b.body);
            let here = self.b.switch_to(start);
            self.b.set(flag, clear);
            self.b.switch_to(here);
            flag
        })
    }

    fn inline_piece(&mut self, call: &Call, source: String, args: &[Value]) -> Result<Values> {
        self.spend(source.len() / 16)?;
        if !self.fragments.translated.contains_key(&source) {
            let piece = embedded::function(&source, "piece");
            let piece = piece.map_err(|error| Diagnostic {
                message: format!("in `{}`: {}", call.name, error.message),
                notes: Vec::new(),
                ..error
            })?;
            self.fragments.translated.insert(source.clone(), Rc::new(piece));
        }
        let piece = self.fragments.translated[&source].clone();
        let is_scratch = |symbol: &warpsmith_ir::SymbolData| {
            symbol.space == warpsmith_ir::Space::Shared && symbol.size.is_some()
        };
        let fits = *piece.body.types(piece.body.params()) == *self.b.types(args);
        if !fits || !piece.callees.is_empty() || !piece.symbols.values().all(is_scratch) {
            return Err(unsupported("`asm` that defines functions or variables is not supported"));
        }
        let (mut function, span) = (piece.body.clone(), self.b.span);
        for inst in function.insts.values_mut() {
            inst.span = span;
            match &mut inst.op {
                Op::SymbolAddress(symbol) => {
                    *symbol = self.scratch(
                        &piece.symbols[*symbol].name,
                        piece.symbols[*symbol].size.unwrap_or(1),
                    )
                }
                Op::Check(_, message) | Op::Print(message) => {
                    *message =
                        self.messages.intern(&mut self.kernel, piece.messages[*message].clone())
                }
                Op::Alu(_) | Op::Math(_) => {
                    self.needs_exact_floats |=
                        inst.results.iter().any(|&it| piece.body.ty(it).is_float())
                }
                _ => {}
            }
        }
        Ok(warpsmith_opt::passes::inline(&mut self.b, &function, args))
    }
}

fn ptx_type(ty: Type) -> String {
    match ty {
        Type::BOOL => "pred".into(),
        _ => format!("b{}", ty.bits()),
    }
}

/// Fills in `$0`, `${0}`, `${0:modifier}`, `${:uid}` and `$$`.
fn substitute(mut text: &str, names: &[String]) -> Option<String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once('$') {
        filled += before;
        let (key, rest) = match rest.strip_prefix('{') {
            Some(rest) => rest.split_once('}')?,
            None => {
                rest.split_at_checked(rest.bytes().take_while(u8::is_ascii_digit).count().max(1))?
            }
        };
        filled += match key {
            "$" => "$",
            "(" => "{",
            ")" => "}",
            "|" => "|",
            ":uid" => "0",
            _ => names.get(key.split(':').next()?.parse::<usize>().ok()?)?,
        };
        text = rest;
    }
    Some(filled + text)
}
