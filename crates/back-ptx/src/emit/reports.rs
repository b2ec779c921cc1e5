//! Checks and prints in PTX that stands alone, through the driver's `__assertfail` and `vprintf`.

use super::Emitter;
use super::operand::{Bank, Operand, stored};
use std::fmt::Write;
use warpsmith_ir::{Align, Field, Inst, Message, Notation, Op, Piece, Reading, Type, Value};

const ASSERT_FAIL: &str = ".extern .func __assertfail(.param .b64 message, .param .b64 file, \
    .param .b32 line, .param .b64 function, .param .b64 char_size);\n";
const VPRINTF: &str =
    ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);\n";

/// `vprintf` takes no more arguments than this.
const MAX_PRINT_FIELDS: usize = 32;

impl Emitter<'_> {
    pub(super) fn check(&mut self, check: Inst) {
        let (holds, mark) = (self.source(self.function[check].args[0]), self.layout.mark());
        self.branch_if(holds, false, Some(mark));
        self.layout.failures.push((mark, check));
    }

    /// The message of a failure is fixed text, so its fields show as question marks.
    pub(super) fn report_failures(&mut self) {
        for (mark, check) in std::mem::take(&mut self.layout.failures) {
            let Op::Check(class, words) = self.function[check].op else { continue };
            let words = self.kernel.messages[words].pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text,
                Piece::Field(_) => "?",
            });
            let words: String = words.collect();
            self.span = self.function[check].span;
            self.place(mark);
            let message = self.string(&format!("{}: {words}", class.name()));
            let file =
                self.string(self.kernel.locate(self.span).as_ref().map_or("", |it| &it.file));
            let line = Operand::Immediate(Bank::Word, self.span.line.into());
            let (name, char_size) =
                (self.string(&self.kernel.name), Operand::Immediate(Bank::Long, 1));
            self.module.external(ASSERT_FAIL);
            self.call("__assertfail", None, &[message, file, line, name, char_size]);
            put!(self, "trap");
        }
    }

    /// The fields are bools, `i32`s, `i64`s and `f64`s, as C would pass them.
    pub(super) fn print(&mut self, message: Message, fields: &[Value]) {
        let (mut format, mut waiting, mut fields) = (String::new(), Vec::new(), fields.iter());
        for piece in &self.kernel.messages[message].pieces {
            match piece {
                Piece::Text(text) => format += &text.replace('%', "%%"),
                Piece::Field(field) => {
                    if waiting.len() == MAX_PRINT_FIELDS {
                        self.vprintf(&std::mem::take(&mut format), &std::mem::take(&mut waiting));
                    }
                    format += &conversion(field);
                    waiting.extend(fields.next());
                }
            }
        }
        self.vprintf(&format, &waiting);
    }

    fn vprintf(&mut self, format: &str, fields: &[Value]) {
        let mut end = 0usize;
        for &field in fields {
            let (mut ty, mut operand) = (self.function.ty(field), self.source(field));
            if ty.is_bool() {
                let [yes, no] = ["true", "false"].map(|text| self.string(text));
                let word = self.temporary(Bank::Long);
                put!(self, "selp.b64 {word}, {yes}, {no}, {operand}");
                (ty, operand) = (Type::I64, word);
            }
            let offset = end.next_multiple_of(ty.bytes() as usize);
            put!(self, "st.local.{} [$print+{offset}], {operand}", stored(ty));
            end = offset + ty.bytes() as usize;
        }
        self.print_bytes = self.print_bytes.max(end).max(8);
        let (text, arguments) = (self.string(format), self.temporary(Bank::Long));
        put!(self, "cvta.local.u64 {arguments}, $print");
        self.module.external(VPRINTF);
        let count = self.temporary(Bank::Word);
        self.call("vprintf", Some(count), &[text, arguments]);
    }

    /// The generic address of a C string.
    fn string(&mut self, text: &str) -> Operand {
        let (to, name) = (self.temporary(Bank::Long), self.module.string(text));
        put!(self, "cvta.global.u64 {to}, {name}");
        to
    }

    pub(super) fn call(&mut self, callee: &str, result: Option<Operand>, args: &[Operand]) {
        self.line(format_args!("{{"));
        for (at, arg) in args.iter().enumerate() {
            put!(self, ".param .{} $pass{at}", arg.bank().suffix());
            put!(self, "st.param.{} [$pass{at}], {arg}", arg.bank().suffix());
        }
        let passed: Vec<_> = (0..args.len()).map(|at| format!("$pass{at}")).collect();
        if let Some(result) = result {
            put!(self, ".param .{} $result", result.bank().suffix());
        }
        put!(
            self,
            "call {}{callee}, ({})",
            if result.is_some() { "($result), " } else { "" },
            passed.join(", ")
        );
        if let Some(result) = result {
            put!(self, "ld.param.{} {result}, [$result]", result.bank().suffix());
        }
        self.line(format_args!("}}"));
    }
}

/// The nearest conversion that `printf` has. It cannot centre, fill with anything but spaces or
/// zeros, write binary, or find a float's shortest digits.
fn conversion(field: &Field) -> String {
    let is_float = field.ty.is_float();
    let letter = match field.notation {
        _ if field.ty.is_bool() => 's',
        Notation::C { conversion, .. } => conversion,
        _ if field.reading == Reading::Char => 'c',
        Notation::LowerExp if is_float => 'e',
        Notation::UpperExp if is_float => 'E',
        _ if is_float && field.precision.is_some() => 'f',
        _ if is_float => 'g',
        Notation::LowerHex | Notation::Binary => 'x',
        Notation::UpperHex => 'X',
        Notation::Octal => 'o',
        _ if field.reading == Reading::Signed => 'd',
        _ => 'u',
    };
    let is_text = matches!(letter, 's' | 'c') && !matches!(field.notation, Notation::C { .. });
    let flags = [
        ('-', field.align.map_or(is_text && field.width > 0, |align| align == Align::Left)),
        ('+', field.plus),
        (' ', matches!(field.notation, Notation::C { blank: true, .. })),
        ('#', field.alternate || field.notation == Notation::Binary),
        ('0', field.zero_pad),
    ];
    let mut text = String::from('%');
    text.extend(flags.iter().filter(|flag| flag.1).map(|flag| flag.0));
    if field.width > 0 {
        let _ = write!(text, "{}", field.width);
    }
    if let Some(precision) = field.precision {
        let _ = write!(text, ".{precision}");
    }
    if field.ty == Type::I64 && letter != 'p' {
        text += "ll";
    }
    text.push(letter);
    text
}
