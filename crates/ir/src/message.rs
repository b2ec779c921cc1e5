//! The text of faults and prints. A device sends back only the fields' bits; the host formats them.

use crate::{Purpose, Scalar, Type, entity, float};

entity!(pub struct Message = "message");

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct MessageData {
    pub pieces: Vec<Piece>,
    pub purpose: Option<Purpose>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// Shows the instruction's next field.
    Field(Field),
}

/// One `{}` with its options, which mean what they do in `std::fmt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub ty: Type,
    pub reading: Reading,
    pub notation: Notation,
    pub width: u16,
    pub precision: Option<u16>,
    pub fill: char,
    pub align: Option<Align>,
    pub plus: bool,
    pub alternate: bool,
    pub zero_pad: bool,
}

/// How to read an integer's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reading {
    Unsigned,
    Signed,
    Char,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    Display,
    Debug,
    LowerHex,
    UpperHex,
    Octal,
    Binary,
    LowerExp,
    UpperExp,
    /// One of `diuoxXcpfFeEgGaA`, with the options meaning what they do in C's `printf`.
    /// `blank` is its flag of a space.
    C {
        conversion: char,
        blank: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Align {
    Left,
    Center,
    Right,
}

impl MessageData {
    pub fn new(pieces: Vec<Piece>) -> Self {
        Self { pieces, purpose: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(vec![Piece::Text(text.into())])
    }

    pub fn with_purpose(self, purpose: Purpose) -> Self {
        Self { purpose: Some(purpose), ..self }
    }

    /// A message with one of `fields` for each `{}` in `template`.
    pub fn with_fields(template: &str, fields: &[Field]) -> Self {
        let mut fields = fields.iter();
        let pieces = template.split("{}").flat_map(|text| {
            [Some(Piece::Text(text.into())), fields.next().copied().map(Piece::Field)]
        });
        Self::new(pieces.flatten().collect())
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field(field) => Some(field),
            Piece::Text(_) => None,
        })
    }

    /// The text, given the bits of each field.
    pub fn render(&self, fields: &[u64]) -> String {
        String::from_utf8_lossy(&self.render_bytes(fields)).into_owned()
    }

    /// C prints a byte at a time, so one message may hold only a part of a letter.
    pub fn render_bytes(&self, fields: &[u64]) -> Vec<u8> {
        let (mut fields, mut bytes) = (fields.iter(), Vec::new());
        for piece in &self.pieces {
            match piece {
                Piece::Text(literal) => bytes.extend(literal.as_bytes()),
                Piece::Field(field) => {
                    bytes.extend(fields.next().iter().flat_map(|&&bits| field.bytes(bits)))
                }
            }
        }
        bytes
    }
}

macro_rules! in_decimal {
    ($field:expr, $value:expr) => {
        match ($field.notation, $field.precision.map(usize::from)) {
            (Notation::Debug, None) => format!("{:?}", $value),
            (Notation::LowerExp, None) => format!("{:e}", $value),
            (Notation::UpperExp, None) => format!("{:E}", $value),
            (Notation::LowerExp, Some(digits)) => format!("{:.digits$e}", $value),
            (Notation::UpperExp, Some(digits)) => format!("{:.digits$E}", $value),
            (_, Some(digits)) => format!("{:.digits$}", $value),
            (_, None) => $value.to_string(),
        }
    };
}

impl Field {
    /// A plain `{}`.
    pub const fn new(ty: Type, reading: Reading) -> Self {
        Self {
            ty,
            reading,
            notation: Notation::Display,
            width: 0,
            precision: None,
            fill: ' ',
            align: None,
            plus: false,
            alternate: false,
            zero_pad: false,
        }
    }

    fn bytes(&self, bits: u64) -> Vec<u8> {
        let is_letter = self.reading == Reading::Char
            || matches!(self.notation, Notation::C { conversion: 'c', .. });
        match is_letter && self.ty == Type::I8 && self.width < 2 {
            true => vec![bits as u8],
            false => self.render(bits).into(),
        }
    }

    fn render(&self, bits: u64) -> String {
        let bits = bits & self.ty.mask();
        if let Notation::C { conversion, blank } = self.notation {
            return self.pad(self.in_c(conversion, blank, bits), Align::Right);
        }
        if self.ty.is_bool() {
            return self.pad_text(&(bits != 0).to_string());
        }
        if self.reading == Reading::Char {
            let letter = char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
            let quoted = format!("{letter:?}");
            return match self.notation {
                Notation::Debug => quoted[1..quoted.len() - 1].into(),
                _ => self.pad_text(&letter.to_string()),
            };
        }
        let (radix, number) = self.digits(bits);
        let (sign, digits) = match number.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None if self.plus && number != "NaN" => ("+", &*number),
            None => ("", &*number),
        };
        let prefix = format!("{sign}{}", if self.alternate { radix } else { "" });
        if self.zero_pad {
            let width = usize::from(self.width).saturating_sub(prefix.len());
            return format!("{prefix}{digits:0>width$}");
        }
        self.pad(prefix + digits, Align::Right)
    }

    /// A precision cuts text short.
    fn pad_text(&self, text: &str) -> String {
        let most = self.precision.map_or(usize::MAX, usize::from);
        self.pad(text.chars().take(most).collect(), Align::Left)
    }

    /// The prefix of the radix, and the number with no padding.
    fn digits(&self, bits: u64) -> (&'static str, String) {
        match (self.ty.scalar, self.notation) {
            (Scalar::F64, _) => ("", in_decimal!(self, f64::from_bits(bits))),
            _ if self.ty.is_float() => ("", in_decimal!(self, float::decode(self.ty, bits) as f32)),
            (_, Notation::LowerHex) => ("0x", format!("{bits:x}")),
            (_, Notation::UpperHex) => ("0x", format!("{bits:X}")),
            (_, Notation::Octal) => ("0o", format!("{bits:o}")),
            (_, Notation::Binary) => ("0b", format!("{bits:b}")),
            _ if self.reading == Reading::Signed => ("", in_decimal!(self, self.ty.signed(bits))),
            _ => ("", in_decimal!(self, bits)),
        }
    }

    fn pad(&self, text: String, usual: Align) -> String {
        let spare = usize::from(self.width).saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(usual) {
            Align::Left => 0,
            Align::Center => spare / 2,
            Align::Right => spare,
        };
        let fill = |count| self.fill.to_string().repeat(count);
        fill(before) + &text + &fill(spare - before)
    }
}
