//! The words after an opcode. Each is taken by the code that honours it, and one left over is
//! refused, so none is ever ignored by accident.

use super::Translator;
use crate::Result;
use crate::types::{Kind, PtxType};
use crate::validity::modifiers_of;
use smallvec::SmallVec;
use warpsmith_ir::Type;

#[derive(Default)]
pub struct Modifiers<'a>(SmallVec<[&'a str; 8]>);

impl<'a> Modifiers<'a> {
    pub fn of(opcode: &'a str) -> Self {
        Self(modifiers_of(opcode))
    }

    /// Takes the first that `read` understands.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.0.iter().enumerate().find_map(|(index, word)| Some((index, read(word)?)))?;
        self.0.remove(index);
        Some(found)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(|word| (word == name).then_some(())).is_some()
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|word| names.contains(&word).then_some(word))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1))
    }

    /// Drops those that cannot change a result.
    pub fn ignore(&mut self, is_hint: impl Fn(&str) -> bool) {
        self.0.retain(|word| !is_hint(word));
    }

    /// The first type, left in place.
    pub fn peek_type(&self) -> Option<PtxType> {
        self.0.iter().find_map(|word| PtxType::named(word))
    }

    pub fn leftover(&self) -> Option<&'a str> {
        self.0.first().copied()
    }

    /// One that explains why an instruction has a shape that we do not know.
    pub fn exotic(&self) -> Option<&'a str> {
        let is_exotic =
            |word: &&str| word.contains("::") || matches!(*word, "async" | "bulk" | "rs");
        self.0.iter().copied().find(is_exotic)
    }
}

impl Translator<'_, '_> {
    /// Takes the first type, which must pass the test.
    pub(super) fn type_that(&mut self, suits: impl Fn(PtxType) -> bool) -> Result<PtxType> {
        match self.modifiers.take(PtxType::named) {
            Some(ty) if suits(ty) => Ok(ty),
            Some(_) => Err(self.malformed("has a type that the instruction does not take")),
            None => Err(match self.modifiers.0.last() {
                Some(last) if last.contains(|c: char| c.is_ascii_digit()) => {
                    self.refuse_modifier(last)
                }
                _ => self.malformed("needs a type"),
            }),
        }
    }

    /// Any type that memory can hold.
    pub(super) fn data_type(&mut self) -> Result<PtxType> {
        self.type_that(|ty| ty.kind != Kind::Predicate)
    }

    pub(super) fn int_type(&mut self) -> Result<PtxType> {
        self.type_that(|ty| ty.element.is_int() && !ty.packed)
    }

    pub(super) fn word_type(&mut self) -> Result<PtxType> {
        self.type_that(|ty| ty.element == Type::I32)
    }

    pub(super) fn float_type(&mut self) -> Result<PtxType> {
        self.type_that(PtxType::is_float)
    }

    /// Takes modifiers that the ISA demands.
    pub(super) fn require_flags(&mut self, names: &[&str]) -> Result<()> {
        match names.iter().find(|name| !self.modifiers.flag(name)) {
            Some(name) => Err(self.malformed(&format!("needs `.{name}`"))),
            None => Ok(()),
        }
    }

    /// Takes one of all the choices that the ISA gives for `what`.
    pub(super) fn one_needed<T: Copy>(&mut self, choices: &[(&str, T)], what: &str) -> Result<T> {
        self.modifiers.pick(choices).ok_or_else(|| self.malformed(&format!("needs {what}")))
    }

    /// Takes a modifier of which the instruction must have one.
    pub(super) fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.modifiers.pick(choices).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| format!("`.{}`", choice.0)).collect();
            crate::unsupported(format!("`{}` is not supported", self.opcode))
                .help(format!("it needs one of {}", names.join(", ")))
        })
    }
}
