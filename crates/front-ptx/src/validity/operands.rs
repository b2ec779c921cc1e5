//! Which registers and literals may stand for an operand of each type.

use crate::syntax::{Function, Number, Operand};
use crate::types::{Kind, PtxType};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Bits,
    Integer,
    Float,
    /// No register can be declared with such a type, so it needs an untyped one.
    Foreign,
    Predicate,
}

/// How an instruction reads a list in braces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Braces {
    Refused,
    /// So many elements of the operand's type, though integers may stand for floats.
    Vector(usize),
    /// Each element has the operand's type.
    Fragment,
    /// The elements side by side are the operand.
    Packed,
}

/// What an instruction asks of one operand.
#[derive(Clone, Copy)]
pub struct Need<'a> {
    name: &'a str,
    class: Class,
    bits: u32,
    is_packed: bool,
    may_be_wider: bool,
    braces: Braces,
}

impl<'a> Need<'a> {
    /// `None` where any operand will do here.
    pub fn named(name: &'a str, may_be_wider: bool, braces: Braces) -> Option<Self> {
        let (class, bits) = match (name, PtxType::named(name)) {
            ("b128", _) => (Class::Bits, 128),
            ("tf32", _) => (Class::Foreign, 32),
            ("e2m1x2", _) => (Class::Foreign, 8),
            ("e4m3x2" | "e5m2x2" | "e2m3x2" | "e3m2x2", _) => (Class::Foreign, 16),
            ("bf16" | "bf16x2" | "f32x2" | "u16x2" | "s16x2", ty) => {
                (Class::Foreign, ty?.whole().bits())
            }
            (_, ty) => (class_of(ty?), ty?.whole().bits()),
        };
        let braces = if bits == 128 { Braces::Packed } else { braces };
        Some(Self { name, class, bits, is_packed: name.ends_with("x2"), may_be_wider, braces })
    }

    /// What is wrong with `operand`, if anything is.
    pub fn check(self, function: &Function, operand: &Operand) -> Result<(), String> {
        let found = match operand {
            Operand::Register(register) => {
                let held = function.registers[*register];
                if self.takes_register(held) {
                    return Ok(());
                }
                format!("a `.{held}` register")
            }
            Operand::Number(number) if !self.takes_literal(*number) => match number.integer() {
                Some(_) => "an integer literal".into(),
                None => "a float literal".into(),
            },
            Operand::Pair(_) if self.name == "pred" => "two results".into(),
            Operand::Pair(pair) => return self.check(function, &pair[0]),
            Operand::Vector(elements) => return self.check_vector(function, elements),
            _ => return Ok(()),
        };
        Err(format!("has {found} where it needs `.{}`", self.name))
    }

    fn takes_register(self, held: PtxType) -> bool {
        let bits = held.whole().bits();
        let is_exact = bits == self.bits;
        let fits = is_exact || self.may_be_wider && bits > self.bits;
        match (self.class, class_of(held)) {
            // Reading or writing a predicate checks it.
            (Class::Predicate, _) => true,
            (Class::Bits, _) | (_, Class::Bits) => fits,
            // ptxas lets a register of two halves pass for an integer.
            (Class::Integer, class) => fits && (class == Class::Integer || held.packed),
            (Class::Float, Class::Float) => is_exact && held.packed == self.is_packed,
            (Class::Foreign, _) => is_exact && held.packed && self.name.starts_with(['u', 's']),
            _ => false,
        }
    }

    fn takes_literal(self, number: Number) -> bool {
        match (self.class, number) {
            (class, Number::Signed(_) | Number::Unsigned(_)) => {
                matches!(class, Class::Bits | Class::Integer | Class::Predicate)
            }
            (Class::Bits, Number::Single(_)) => self.bits == 32,
            (Class::Bits, Number::Double(_)) => self.bits == 64,
            (class, _) => class == Class::Float && self.bits >= 32 && !self.is_packed,
        }
    }

    fn check_vector(self, function: &Function, elements: &[Operand]) -> Result<(), String> {
        let element = match self.braces {
            Braces::Vector(length) if length == elements.len() => self,
            Braces::Fragment => self,
            Braces::Packed if self.class == Class::Bits && !elements.is_empty() => {
                Self { bits: self.bits / elements.len() as u32, may_be_wider: false, ..self }
            }
            _ => return Err(format!("has a vector where it needs `.{}`", self.name)),
        };
        let registers = elements.iter().filter_map(|element| match element {
            Operand::Register(register) => Some(function.registers[*register]),
            _ => None,
        });
        let Some(first) = registers.clone().next() else {
            // ptxas takes any literals for doubles.
            if self.name == "f64" {
                return Ok(());
            }
            return elements.iter().try_for_each(|literal| element.check(function, literal));
        };
        // One untyped register makes the whole vector untyped.
        let held = registers.clone().find(|held| held.kind == Kind::Bits).unwrap_or(first);
        let is_alike = |other: PtxType| {
            let has_class = held.kind == Kind::Bits || class_of(other) == class_of(held);
            has_class && other.whole().bits() == held.whole().bits()
        };
        if !registers.clone().all(is_alike) {
            return Err("has a vector of registers whose types differ".into());
        }
        let stands_for_float = matches!(self.braces, Braces::Vector(_))
            && (self.class, self.is_packed, class_of(held))
                == (Class::Float, false, Class::Integer)
            && held.whole().bits() == self.bits;
        match (element.takes_register(held) || stands_for_float, self.braces) {
            (true, _) => Ok(()),
            (_, Braces::Packed) => Err(format!("has parts that do not make up a `.{}`", self.name)),
            _ => Err(format!("has `.{held}` registers where it needs `.{}`", self.name)),
        }
    }
}

fn class_of(ty: PtxType) -> Class {
    match ty.kind {
        Kind::Bits => Class::Bits,
        Kind::Signed | Kind::Unsigned => Class::Integer,
        Kind::Float => Class::Float,
        Kind::Predicate => Class::Predicate,
    }
}
