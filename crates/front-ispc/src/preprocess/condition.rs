//! The arithmetic of `#if`.

use crate::error::{Result, invalid, too_large};
use crate::lex::{Class, Token};
use crate::limits::MAX_NESTING;
use crate::literal;
use crate::parse::precedence;
use warpsmith_ir::Span;

pub fn evaluate(tokens: &[Token<'_>], span: Span) -> Result<bool> {
    let mut reader = Reader { tokens, span, depth: 0 };
    let value = reader.conditional()?;
    match (reader.tokens, value) {
        ([], Some(value)) => Ok(value.bits != 0),
        ([], None) => invalid(span, "this condition divides by zero"),
        _ => reader.malformed(),
    }
}

#[derive(Clone, Copy)]
struct Number {
    bits: i64,
    is_unsigned: bool,
}

/// `None` is a division by zero, which is an error only if it counts.
type Value = Option<Number>;

fn truth(holds: bool) -> Number {
    Number { bits: holds.into(), is_unsigned: false }
}

struct Reader<'a> {
    tokens: &'a [Token<'a>],
    span: Span,
    depth: usize,
}

impl Reader<'_> {
    fn malformed<T>(&self) -> Result<T> {
        let span = self.tokens.first().map_or(self.span, |token| token.span);
        invalid(span, "this is not a condition that the preprocessor can work out")
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.tokens.first().is_some_and(|token| token.text == text);
        self.tokens = &self.tokens[usize::from(found)..];
        found
    }

    fn nested(&mut self, read: fn(&mut Self) -> Result<Value>) -> Result<Value> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return too_large(self.span, format!("this nests more than {MAX_NESTING} deep"));
        }
        read(self).inspect(|_| self.depth -= 1)
    }

    fn conditional(&mut self) -> Result<Value> {
        let condition = self.binary(1)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        if !self.eat(":") {
            return self.malformed();
        }
        let otherwise = self.nested(Self::conditional)?;
        Ok(condition.and_then(|condition| if condition.bits != 0 { then } else { otherwise }))
    }

    fn binary(&mut self, weakest: u8) -> Result<Value> {
        let mut left = self.unary()?;
        while let Some(sign) = self.tokens.first().filter(|it| precedence(it.text) >= weakest) {
            self.eat(sign.text);
            let right = self.binary(precedence(sign.text) + 1)?;
            left = left.and_then(|left| apply(sign.text, left, right));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value> {
        let Some(token) = self.tokens.first() else { return self.malformed() };
        let number = literal::integer(token.text, 4);
        if number.is_none() && token.class != Class::Word && !"(+-~!".contains(token.text) {
            return self.malformed();
        }
        self.eat(token.text);
        if let Some((_, bits)) = number {
            let bits = bits as i64;
            let is_unsigned = bits < 0 || token.text.contains(['u', 'U']);
            return Ok(Some(Number { bits, is_unsigned }));
        }
        match token.text {
            _ if token.class == Class::Word => Ok(Some(truth(false))),
            "(" => {
                let inner = self.nested(Self::conditional)?;
                if self.eat(")") { Ok(inner) } else { self.malformed() }
            }
            sign => Ok(self.nested(Self::unary)?.map(|number| match sign {
                "-" => Number { bits: number.bits.wrapping_neg(), ..number },
                "~" => Number { bits: !number.bits, ..number },
                "!" => truth(number.bits == 0),
                _ => number,
            })),
        }
    }
}

fn apply(sign: &str, left: Number, right: Value) -> Value {
    if matches!(sign, "&&" | "||") {
        let decides = (left.bits != 0) == (sign == "||");
        return Some(truth(if decides { left } else { right? }.bits != 0));
    }
    let is_unsigned = left.is_unsigned || right?.is_unsigned && !matches!(sign, "<<" | ">>");
    let [a, b] = [left, right?]
        .map(|it| if is_unsigned { i128::from(it.bits as u64) } else { i128::from(it.bits) });
    let bits = match sign {
        "==" => return Some(truth(a == b)),
        "!=" => return Some(truth(a != b)),
        "<" => return Some(truth(a < b)),
        ">" => return Some(truth(a > b)),
        "<=" => return Some(truth(a <= b)),
        ">=" => return Some(truth(a >= b)),
        "+" => a + b,
        "-" => a - b,
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a << (b & 63),
        _ => a >> (b & 63),
    };
    Some(Number { bits: bits as i64, is_unsigned })
}
