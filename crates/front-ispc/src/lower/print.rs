//! `print` and `assert`.

use super::Lowerer;
use crate::error::Result;
use crate::plan::{Host, Service};
use crate::tree::Expr;
use crate::types::{Basic, Type};
use warpsmith_ir::{
    self as ir, Access, Alu, Class, Definition, Field, MessageData, Notation, Op, Piece, Reading,
    Space, Value,
};
use warpsmith_lower::report::Site;

/// Text with values in it, to be written in one piece.
#[derive(Default)]
struct Line {
    message: MessageData,
    fields: Vec<Value>,
}

impl Line {
    fn text(mut self, text: &str) -> Self {
        self.message.pieces.push(Piece::Text(text.into()));
        self
    }
}

impl<'u> Lowerer<'u, '_> {
    pub(super) fn print(&mut self, texts: &[String], args: &'u [Expr]) -> Result<()> {
        let values = args.iter().map(|arg| self.single(arg)).collect::<Result<Vec<_>>>()?;
        let mut line = Line::default().text(&texts[0]);
        for ((arg, value), text) in args.iter().zip(values).zip(&texts[1..]) {
            if arg.ty.is_varying() {
                self.say(line.text("["));
                self.print_instances(value, arg.ty);
                line = Line::default().text("]").text(text);
            } else {
                line = self.with_value(line, value, arg.ty).text(text);
            }
        }
        self.say(line);
        self.flush();
        Ok(())
    }

    /// An idle instance's value stands in double brackets.
    fn print_instances(&mut self, value: Value, ty: Type) {
        let (zero, bits) = (self.b.i32(0), self.ballot(self.mask));
        let (label, instance) = self.b.begin_loop(&[zero], &[]);
        let (own, bit) =
            (self.shuffle(value, instance[0]), self.b.alu(Alu::ShrU, &[bits, instance[0]]));
        let bit = self.b.alu_with(Alu::And, bit, 1);
        let is_active = self.b.alu_with(Alu::Ne, bit, 0);
        self.b.begin_if(is_active, &[]);
        let active = self.with_value(Line::default(), own, ty);
        self.say(active);
        self.b.begin_else();
        let idle = match ty.number() {
            Some(Basic::Bool) => Line::default().text("_________"),
            _ => self.with_value(Line::default().text("(("), own, ty).text("))"),
        };
        self.say(idle);
        self.b.end();
        let next = self.b.alu_with(Alu::Add, instance[0], 1);
        let is_done = self.b.alu_with(Alu::Eq, next, self.unit.types.gang.into());
        self.b.when(is_done, |b| b.break_to(label, &[]));
        self.say(Line::default().text(","));
        self.b.continue_to(label, &[next]);
        self.b.end();
    }

    fn with_value(&mut self, mut line: Line, value: Value, ty: Type) -> Line {
        let (conversion, value) = match ty.number() {
            None => (Some('p'), value),
            Some(Basic::Bool) => (None, value),
            Some(basic) if basic.is_float() => {
                (Some('f'), self.b.convert(Alu::FloatToFloat, value, ir::Type::F64))
            }
            Some(basic) => (
                Some(if basic.is_signed() { 'd' } else { 'u' }),
                self.b.resize(value, ir::Type::I64, basic.is_signed()),
            ),
        };
        let notation = conversion
            .map_or(Notation::Display, |conversion| Notation::C { conversion, blank: false });
        line.message.pieces.push(Piece::Field(Field {
            notation,
            ..Field::new(self.b.ty(value), Reading::Unsigned)
        }));
        line.fields.push(value);
        line
    }

    fn say(&mut self, line: Line) {
        match self.host() {
            None => {
                let (message, is_first) = (
                    self.kernel.messages.push(line.message),
                    self.b.alu_with(Alu::Eq, self.lane, 0),
                );
                self.b.when(is_first, |b| _ = b.emit(Op::Print(message), &line.fields, &[]));
            }
            Some(Host::Object) => self.printf(line),
            Some(_) => self.report(None, line),
        }
    }

    fn flush(&mut self) {
        if self.host() == Some(Host::Object) {
            let every_stream = self.b.i64(0);
            self.call_host("fflush", &[every_stream], &[]);
        }
    }

    fn printf(&mut self, Line { message, mut fields }: Line) {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => text.replace('%', "%%"),
            Piece::Field(Field { notation: Notation::C { conversion, .. }, .. }) => {
                format!("%{}{conversion}", if matches!(conversion, 'd' | 'u') { "ll" } else { "" })
            }
            Piece::Field(_) => "%s".into(),
        };
        for field in &mut fields {
            if self.b.ty(*field).is_bool() {
                let [yes, no] = ["true", "false"].map(|word| self.string(word));
                *field = self.b.select(*field, yes, no);
            }
        }
        fields.insert(0, self.string(&message.pieces.iter().map(spell).collect::<String>()));
        self.call_host("printf", &fields, &[]);
    }

    fn string(&mut self, text: &str) -> Value {
        let data = &mut self.plan().data;
        let room = Definition::zeros(format!(".Ltext{}", data.len()), text.len() + 1, 1);
        let symbol = room.name.clone();
        data.push(Definition { bytes: text.into(), is_read_only: true, ..room });
        self.link(&symbol)
    }

    fn report(&mut self, class: Option<Class>, Line { message, fields }: Line) {
        let (location, memory) =
            (self.kernel.locate(self.b.span), self.scratch(8 * fields.len() as u64, 8));
        for (offset, field) in (0..).step_by(8).zip(fields) {
            let (address, bits) =
                (self.b.alu_with(Alu::Add, memory, offset), self.as_integer(field));
            let word = self.b.resize(bits, ir::Type::I64, false);
            self.b.store(Access::new(Space::Generic, 8), address, word);
        }
        let reports = &mut self.plan().reports;
        reports.push(Site { class, message, location });
        let number = reports.len() as u32 - 1;
        let number = self.b.i32(number);
        self.call_host(&Service::Report.symbol(), &[number, memory], &[]);
    }

    pub(super) fn assert(&mut self, text: &str, condition: Value, is_varying: bool) {
        let mut fails = self.b.not(condition);
        if is_varying {
            fails = self.both(self.mask, fails);
            fails = self.any(fails);
        }
        let message = MessageData::text(format!("assertion failed: {text}"));
        let Some(host) = self.host() else {
            let (holds, message) = (self.b.not(fails), self.kernel.messages.push(message));
            self.b.emit(Op::Check(Class::Assert, message), &[holds], &[]);
            return;
        };
        self.b.begin_if(fails, &[]);
        self.b.mark_cold();
        if host == Host::Object {
            let place =
                self.kernel.locate(self.b.span).map_or(String::new(), |place| format!("{place}: "));
            self.printf(Line::default().text(&format!("{place}Assertion failed: {text} \n")));
            self.flush();
            self.call_host("abort", &[], &[]);
        } else {
            self.report(Some(Class::Assert), Line { message, fields: Vec::new() });
        }
        self.b.emit(Op::Exit, &[], &[]);
        self.b.end();
    }
}
