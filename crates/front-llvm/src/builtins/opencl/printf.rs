//! `printf`, whose arguments are passed as they are and may be vectors.

use crate::builtins::Call;
use crate::model::Shape;
use crate::translate::{Translator, Typed};
use crate::{Result, invalid, unsupported};
use smallvec::smallvec;
use warpsmith_ir::{MessageData, Piece, Reading, Values};
use warpsmith_lower::import::{Printer, parse_format};

impl Translator<'_> {
    pub(super) fn opencl_printf(&mut self, call: &Call) -> Result<Values> {
        let format = self.string_at(call.scalar(0)?);
        let format = format.ok_or_else(|| {
            unsupported("a `printf` format that is not a literal is not supported")
        })?;
        self.spend(format.len())?;
        let mut message = MessageData::new(parse_format(&spell_out_vectors(&format))?);
        let mut given = Vec::new();
        for (index, Typed { ty, parts }) in call.args.iter().enumerate().skip(1) {
            match self.module.types[*ty].shape {
                Shape::Pointer(_) => given.push(self.generic(call, index)?),
                _ => given.extend_from_slice(parts),
            }
        }
        let (mut given, mut values) = (given.into_iter(), Vec::new());
        for piece in &mut message.pieces {
            let Piece::Field(field) = piece else { continue };
            let value =
                given.next().filter(|&value| self.b.ty(value).is_float() == field.ty.is_float());
            let value =
                value.ok_or_else(|| invalid("the arguments of `printf` do not fit its format"))?;
            // A device need not have `double`, so a float keeps its type.
            field.ty = if field.ty.is_float() { self.b.ty(value) } else { field.ty };
            values.push(self.b.resize(value, field.ty, field.reading == Reading::Signed));
        }
        Printer { b: &mut self.b, kernel: &mut self.kernel, messages: &mut self.messages, work: 0 }
            .print(message, &values);
        Ok(smallvec![self.b.i32(0)])
    }
}

/// Turns `%5v2hld` into `%5d,%5d`.
fn spell_out_vectors(mut format: &str) -> String {
    let mut spelled = String::new();
    while let Some((before, rest)) = format.split_once('%') {
        let end = rest
            .find(|letter| "diouxXfFeEgGaAcsp%".contains(letter))
            .map_or(rest.len(), |at| at + 1);
        let (field, after) = rest.split_at(end);
        let (options, vector) = field.split_once('v').unwrap_or((field, "1"));
        let kind = vector.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let count = vector[..vector.len() - kind.len()].parse().unwrap_or(1).min(16);
        spelled += before;
        spelled += &vec![format!("%{options}{}", kind.replace("hl", "")); count].join(",");
        format = after;
    }
    spelled + format
}
