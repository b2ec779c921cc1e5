//! `println!`, `assert!` and `panic!`.

use super::Frame;
use super::syntax::{At, Expr, Format, Piece, Spec};
use crate::trace::control::when;
use crate::trace::num::Num;
use crate::trace::place::Place;
use crate::trace::term::Term;
use crate::trace::{self, Flow, emit, refuse, unreachable, with};
use crate::types::{Prim, Ty};
use warpsmith_ir::{self as ir, Align, Class, MessageData, Notation, Op};

impl Frame {
    pub(super) fn print(&self, at: At, format: &'static Format) -> Flow<()> {
        self.format(at, format).map(Text::print)
    }

    pub(super) fn assert(
        &self,
        at: At,
        condition: &'static Expr,
        format: &'static Format,
    ) -> Flow<()> {
        let holds = self.num(condition)?;
        let check = |holds| self.format(at, format).map(|text| text.check(holds));
        // Rust evaluates a message's arguments only on failure, which shows unless they are names.
        if holds.bits().is_none() && format.args.iter().all(|arg| matches!(arg, Expr::Variable(_)))
        {
            return check(holds);
        }
        when(!holds, || {
            if holds.bits().is_none() {
                with(|state| state.b.mark_cold());
            }
            check(Num::bool(false)).and_then(|()| unreachable())
        })
    }

    fn format(&self, at: At, format: &'static Format) -> Flow<Text> {
        let args = format.args.iter().map(|arg| self.place(arg, false)?.peeled());
        let args = args.collect::<Flow<Vec<_>>>()?;
        self.at(at);
        let mut text = Text::default();
        for piece in format.pieces {
            match *piece {
                Piece::Text(words) => text.words(words),
                Piece::Arg(index, spec) => text.show(&args[index], spec)?,
                Piece::IfScalar(before, index) if matches!(args[index].ty(), Ty::Prim(_)) => {
                    text.words(before);
                    text.show(&args[index], Spec { notation: Some('?'), ..Spec::default() })?;
                }
                Piece::IfScalar(..) => {}
            }
        }
        Ok(text)
    }
}

/// A message, and the values of its fields.
#[derive(Default)]
pub(crate) struct Text {
    data: MessageData,
    values: Vec<Num>,
}

impl Text {
    pub fn print(self) {
        emit(Op::Print(trace::message(self.data)), &self.values);
    }

    /// Faults with this text unless `holds`.
    pub fn check(self, holds: Num) {
        emit(
            Op::Check(Class::Assert, trace::message(self.data)),
            &[vec![holds], self.values].concat(),
        );
    }

    pub fn words(&mut self, words: &str) {
        self.data.pieces.push(ir::Piece::Text(words.into()));
    }

    pub fn show(&mut self, place: &Place, spec: Spec) -> Flow<()> {
        let place = place.clone().peeled()?;
        let ty = place.ty();
        let debug = spec.notation == Some('?');
        let (open, close) = match (&ty, &place) {
            (Ty::Prim(prim), _) => {
                let quote = if debug && *prim == Prim::Char { "'" } else { "" };
                self.words(quote);
                let width = if quote.is_empty() { spec.width } else { 0 };
                self.number(place.read()?.num()?, Spec { width, ..spec });
                self.words(quote);
                return Ok(());
            }
            (_, Place::Held(Term::Text(words), _))
                if spec.width == 0 && spec.precision.is_none() =>
            {
                self.words(&if debug { format!("{words:?}") } else { words.to_string() });
                return Ok(());
            }
            (Ty::Array(..), _) if !spec.alternate && !ty.is_large_array() => ("[", "]"),
            _ if !spec.alternate && ty.std_name() == Some("") => {
                ("(", if ty.part_count() == 1 { ",)" } else { ")" })
            }
            _ => {
                let what = format!("kernels cannot format a `{ty}` in this way");
                return refuse(what, "print its numbers one by one");
            }
        };
        self.words(open);
        for index in 0..ty.part_count() {
            self.words(if index == 0 { "" } else { ", " });
            self.show(&place.part(index)?, spec)?;
        }
        self.words(close);
        Ok(())
    }

    fn number(&mut self, value: Num, spec: Spec) {
        let notation = match spec.notation {
            Some('?') => Notation::Debug,
            Some('x') => Notation::LowerHex,
            Some('X') => Notation::UpperHex,
            Some('o') => Notation::Octal,
            Some('b') => Notation::Binary,
            Some('e') => Notation::LowerExp,
            Some('E') => Notation::UpperExp,
            _ => Notation::Display,
        };
        let align = spec.align.map(|align| match align {
            '<' => Align::Left,
            '^' => Align::Center,
            _ => Align::Right,
        });
        let Spec { plus, alternate, zero_pad, width, precision, .. } = spec;
        let precision =
            precision.filter(|_| !value.prim.is_int() || matches!(spec.notation, Some('e' | 'E')));
        self.data.pieces.push(ir::Piece::Field(ir::Field {
            notation,
            align,
            fill: spec.fill.unwrap_or(' '),
            plus,
            alternate,
            zero_pad,
            width,
            precision,
            ..trace::field(value)
        }));
        self.values.push(value);
    }
}
