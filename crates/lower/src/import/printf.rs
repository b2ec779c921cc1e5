//! C's `printf`. The format is read when the kernel is compiled, and its arguments when it runs.

use super::Messages;
use crate::Groups;
use warpsmith_ir::{
    Access, Align, Alu, Builder, Class, Diagnostic, Field, Kernel, MessageData, Notation, Op,
    Piece, Reading, Space, SymbolData, Type, Value,
};

/// The width and the precision in a format.
const MAX_FIELD_WIDTH: u16 = 4096;

type Result<T> = std::result::Result<T, Diagnostic>;

/// The C string that starts at `offset` in a symbol.
pub fn string_in(symbol: &SymbolData, offset: usize) -> Option<String> {
    let bytes = symbol.init.get(offset..).filter(|bytes| !bytes.is_empty())?;
    Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
}

/// Writes one call of `printf`.
pub struct Printer<'a> {
    pub b: &'a mut Builder,
    pub kernel: &'a mut Kernel,
    pub messages: &'a mut Messages,
    /// The work of reading formats, counted in instructions, for the importer's limit.
    pub work: usize,
}

impl Printer<'_> {
    /// CUDA's `vprintf`, which gives the number of arguments. `text` is the format, if that is known.
    pub fn vprintf(&mut self, text: Option<String>, format: Value, args: Value) -> Result<Value> {
        if let Some(text) = text {
            self.work += text.len() / 64;
            return Ok(self.print_from_memory(parse_format(&text)?, args));
        }
        // Compilers merge calls that differ only in their format, so any string may be the one.
        let label = self.b.begin_block(&[Type::I32]);
        for symbol in self.kernel.symbols.keys() {
            let data = &self.kernel.symbols[symbol];
            let (space, length) = (data.space, data.init.len());
            let is_whole = |text: &String| data.size == Some(text.len() as u32 + 1);
            let pieces = string_in(data, 0).filter(is_whole).map(|text| parse_format(&text));
            self.work += 1 + length / 64;
            let Some(Ok(pieces)) = pieces else { continue };
            let address = self.b.value(Op::SymbolAddress(symbol), &[], space.address_type());
            let address = self.b.to_generic(space, address);
            let is_format = self.b.alu(Alu::Eq, &[format, address]);
            self.b.begin_if(is_format, &[]);
            let count = self.print_from_memory(pieces, args);
            self.b.break_to(label, &[count]);
            self.b.end();
        }
        let never = self.b.bool(false);
        let fault = MessageData::text("a `printf` format that is not a literal is not supported");
        let fault = self.messages.intern(self.kernel, fault);
        self.b.emit(Op::Check(Class::Assert, fault), &[never], &[]);
        self.b.emit(Op::Unreachable, &[], &[]);
        Ok(self.b.end()[0])
    }

    fn print_from_memory(&mut self, pieces: Vec<Piece>, args: Value) -> Value {
        let mut offset = 0u64;
        let mut values = Vec::new();
        let message = MessageData::new(pieces);
        for field in message.fields() {
            // Arguments are promoted as in C, and each is aligned to its size.
            let size = field.ty.bytes().max(4);
            offset = offset.next_multiple_of(size.into());
            let address = self.b.alu_with(Alu::Add, args, offset);
            values.push(self.b.load(field.ty, Access::new(Space::Generic, size), address));
            offset += u64::from(size);
        }
        self.print(message, &values);
        self.b.i32(values.len() as u32)
    }

    /// Takes a value of each field's type. That of a `%s` is a generic address.
    pub fn print(&mut self, message: MessageData, values: &[Value]) {
        if message.fields().any(is_string) {
            self.print_with_strings(message, values);
        } else {
            self.print_message(message, values);
        }
    }

    fn print_message(&mut self, message: MessageData, values: &[Value]) {
        if !message.pieces.is_empty() {
            let message = self.messages.intern(self.kernel, message);
            self.b.emit(Op::Print(message), values, &[]);
        }
    }

    /// A string goes out a letter at a time, so the lanes take turns to keep their lines whole.
    fn print_with_strings(&mut self, message: MessageData, values: &[Value]) {
        let lane = self.b.lane();
        let turns = Groups::begin(self.b, lane, &[]);
        let (mut run, mut fields) = (MessageData::default(), Vec::new());
        let mut values = values.iter().copied();
        for piece in message.pieces {
            if let Piece::Field(field) = piece {
                let value = values.next().expect("each field has a value");
                if is_string(&field) {
                    self.print_message(std::mem::take(&mut run), &std::mem::take(&mut fields));
                    self.print_string(field, value);
                    continue;
                }
                fields.push(value);
            }
            run.pieces.push(piece);
        }
        self.print_message(run, &fields);
        turns.end(self.b, &[]);
    }

    fn print_string(&mut self, field: Field, start: Value) {
        let letter_at = |t: &mut Self, index| {
            let address = t.b.alu(Alu::Add, &[start, index]);
            t.b.load(Type::I8, Access::new(Space::Generic, 1), address)
        };
        let zero = self.b.i64(0);
        let most = self.b.i64(field.precision.map_or(u64::MAX, u64::from));
        let length = self.count_up(zero, most, |t, index| {
            let letter = letter_at(t, index);
            t.b.alu_with(Alu::Eq, letter, 0)
        });
        let pad = |t: &mut Self, if_left| {
            if field.width > 0 && (field.align == Some(Align::Left)) == if_left {
                let width = t.b.i64(field.width.into());
                t.count_up(length, width, |t, _| {
                    t.print_message(MessageData::text(" "), &[]);
                    t.b.bool(false)
                });
            }
        };
        pad(self, false);
        self.count_up(zero, length, |t, index| {
            let letter = letter_at(t, index);
            let field = Piece::Field(Field::new(Type::I8, Reading::Char));
            t.print_message(MessageData::new(vec![field]), &[letter]);
            t.b.bool(false)
        });
        pad(self, true);
    }

    /// Runs `body` for each index from `start`, and gives that at which it or `end` stops the loop.
    fn count_up(
        &mut self,
        start: Value,
        end: Value,
        body: impl Fn(&mut Self, Value) -> Value,
    ) -> Value {
        let (label, params) = self.b.begin_loop(&[start], &[Type::I64]);
        let index = params[0];
        let is_past = self.b.alu(Alu::LeU, &[end, index]);
        self.b.when(is_past, |b| b.break_to(label, &[index]));
        let stops = body(self, index);
        self.b.when(stops, |b| b.break_to(label, &[index]));
        let next = self.b.alu_with(Alu::Add, index, 1);
        self.b.continue_to(label, &[next]);
        self.b.end()[0]
    }
}

fn is_string(field: &Field) -> bool {
    matches!(field.notation, Notation::C { conversion: 's', .. })
}

pub fn parse_format(mut format: &str) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    while let Some((text, rest)) = format.split_once('%') {
        pieces.push(Piece::Text(text.into()));
        let (piece, rest) = match rest.strip_prefix('%') {
            Some(rest) => (Piece::Text("%".into()), rest),
            None => parse_field(rest).map(|(field, rest)| (Piece::Field(field), rest))?,
        };
        pieces.push(piece);
        format = rest;
    }
    pieces.push(Piece::Text(format.into()));
    pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
    Ok(pieces)
}

/// Reads what follows a `%`, and gives the rest.
fn parse_field(start: &str) -> Result<(Field, &str)> {
    let mut rest = start;
    let mut run_of = |letters: &str| {
        let (run, after) = rest.split_at(rest.find(|c| !letters.contains(c)).unwrap_or(rest.len()));
        rest = after;
        run
    };
    let number = |digits: &str| match format!("0{digits}").parse() {
        Ok(number @ ..=MAX_FIELD_WIDTH) => Ok(number),
        _ => Err(Diagnostic::error(
            Class::Limit,
            format!("a `printf` field is wider than {MAX_FIELD_WIDTH}"),
        )),
    };
    let flags = run_of("-+ #0");
    let width = number(run_of("0123456789"))?;
    let has_precision = !run_of(".").is_empty();
    let precision = number(run_of("0123456789"))?;
    let length = run_of("hlzjt");
    let conversion = rest.chars().next().unwrap_or(' ');
    let ty = match (conversion, length) {
        ('f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A', _) => Type::F64,
        ('c', _) | ('d' | 'i' | 'u' | 'o' | 'x' | 'X', "hh") => Type::I8,
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', "h") => Type::I16,
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', "") => Type::I32,
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X' | 'p' | 's', _) => Type::I64,
        _ => {
            let so_far = &start[..start.len() - rest.len()];
            return Err(Diagnostic::error(
                Class::Unsupported,
                format!("`%{so_far}{conversion}` is not supported in `printf`"),
            ));
        }
    };
    let reading = if matches!(conversion, 'd' | 'i') { Reading::Signed } else { Reading::Unsigned };
    let field = Field {
        notation: Notation::C { conversion, blank: flags.contains(' ') },
        width,
        precision: has_precision.then_some(precision),
        align: flags.contains('-').then_some(Align::Left),
        plus: flags.contains('+'),
        alternate: flags.contains('#'),
        zero_pad: flags.contains('0'),
        ..Field::new(ty, reading)
    };
    Ok((field, &rest[1..]))
}
