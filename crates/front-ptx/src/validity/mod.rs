//! Refuses the types and modifiers that ptxas would, since no card could load them.
//!
//! An opcode with a word that the tables lack is not judged here: a later ISA may have it. Nor is it
//! asked whether the file's `.version` and `.target` have an instruction.

mod operands;
mod table;

use crate::syntax::{Function, Instruction, Operand, Tree};
use crate::types::Kind;
use crate::{Result, invalid};
use operands::{Braces, Need};
use smallvec::SmallVec;
use std::sync::LazyLock;
use table::{Form, Table};
use warpsmith_ir::Factor;

static FORMS: LazyLock<Table> = LazyLock::new(|| Table::read(include_str!("forms.txt")));
static ACCESSES: LazyLock<Table> = LazyLock::new(|| Table::read(include_str!("accesses.txt")));

/// ptxas lets an opcode have these twice.
const REPEATABLE: &[&str] =
    &["approx", "cc", "NaN", "relu", "sat", "satfinite", "shiftamt", "sync"];

/// The words after the mnemonic.
pub fn modifiers_of(opcode: &str) -> SmallVec<[&str; 8]> {
    let mut words = SmallVec::new();
    for word in opcode.split('.').skip(1) {
        if !(REPEATABLE.contains(&word) && words.contains(&word)) {
            words.push(word);
        }
    }
    words
}

/// All that an instruction's signature depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Outline<'a> {
    opcode: &'a str,
    operands: usize,
    first_source_is_vector: bool,
}

impl<'a> Outline<'a> {
    pub fn of(Instruction { opcode, operands, .. }: &'a Instruction) -> Self {
        let first_source_is_vector = matches!(operands.get(1), Some(Operand::Vector(_)));
        Self { opcode, operands: operands.len(), first_source_is_vector }
    }
}

/// What an instruction asks of its operands.
#[derive(Default)]
pub struct Signature<'a> {
    needs: Vec<Option<Need<'a>>>,
    /// Only a move or a conversion of integers may read `%tid.x` and the like.
    refuses_special_registers: bool,
}

impl<'a> Signature<'a> {
    /// Refuses an opcode whose own words do not go together.
    pub fn of(tree: &Tree, outline: Outline<'a>) -> Result<Self> {
        let opcode = outline.opcode;
        let mnemonic = opcode.split('.').next().unwrap_or_default();
        let words = modifiers_of(opcode);
        if let Some(signature) = Self::of_matrices(mnemonic, &words, outline) {
            return Ok(signature);
        }
        let Some(mut words) = Words::sort(mnemonic, &words) else { return Ok(Self::default()) };
        // Up to ISA 3.1 it rounded to nearest unless it said otherwise.
        let is_old_mad = mnemonic == "mad" && words.types == ["f32"] && tree.version <= (3, 1);
        if is_old_mad && !words.modifiers.iter().any(|word| word.starts_with('r')) {
            words.modifiers.push("rn");
        }
        let form = words.form(mnemonic, outline.operands);
        let form = form.map_err(|why| invalid(format!("`{opcode}` {why}")))?;
        let is_integral = words.types.iter().all(|ty| !ty.contains('f') && !ty.starts_with('e'));
        Ok(Self {
            needs: form.operands.iter().map(|operand| words.need(mnemonic, operand)).collect(),
            refuses_special_registers: !(matches!(mnemonic, "mov" | "cvt") && is_integral),
        })
    }

    /// The registers of fragments. Their translation checks the shapes and types of these instructions.
    fn of_matrices(mnemonic: &str, words: &[&'a str], outline: Outline) -> Option<Self> {
        let is_sparse = words.iter().any(|word| word.starts_with("sp"));
        let register = |&word: &&'a str| match word {
            "f64" => Some("b64"),
            // ptxas asks only for the right width in some of these.
            "f16" | "f32" if is_sparse => Some("b32"),
            "bf16" | "tf32" if is_sparse || mnemonic != "mma" => Some("b32"),
            "s8" | "u8" if mnemonic == "wmma" => Some("u32"),
            "f16" => Some("f16x2"),
            "bf16" => Some("bf16x2"),
            "tf32" | "f32" | "s32" => Some(word),
            _ => Factor::ALL.iter().any(|factor| factor.name() == word).then_some("b32"),
        };
        let types: Vec<_> = words.iter().filter_map(register).collect();
        let operands = match (mnemonic, &*types) {
            ("mma" | "wmma", &[d, a, b, c]) => vec![d, a, b, c, "b32"],
            ("wmma", &[d, c]) => vec![d, "f16x2", "f16x2", c],
            ("wmma", &[ty]) if words.contains(&"load") => vec![ty, "_", "u32"],
            ("wmma", &[ty]) => vec!["_", ty, "u32"],
            ("wgmma", &[d, a, _]) if outline.first_source_is_vector => vec![d, a, "u64"],
            ("wgmma", &[d, _, _]) => vec![d, "u64", "u64"],
            ("ldmatrix" | "stmatrix" | "movmatrix", _) => vec!["b32"; 2],
            _ => return None,
        };
        let need = |name| Need::named(name, false, Braces::Fragment);
        Some(Self { needs: operands.into_iter().map(need).collect(), ..Self::default() })
    }

    pub fn check(&self, function: &Function, instruction: &Instruction) -> Result<()> {
        let refuse = |why: &str| invalid(format!("`{}` {why}", instruction.opcode));
        for (need, operand) in self.needs.iter().zip(&instruction.operands) {
            if let Some(need) = need {
                need.check(function, operand).map_err(|why| refuse(&why))?;
            }
        }
        for operand in &instruction.operands {
            match operand {
                Operand::Address(base, _)
                    if let Operand::Register(base) = **base
                        && function.registers[base].kind == Kind::Float =>
                {
                    return Err(refuse("has a float for an address"));
                }
                Operand::Name(name) if self.refuses_special_registers && name.starts_with('%') => {
                    let error = refuse(&format!("cannot read `{name}`"));
                    return Err(error.help("`mov` it to a register first"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// The words of an opcode, by the table that speaks of them.
#[derive(Default)]
struct Words<'a> {
    types: Vec<&'a str>,
    modifiers: Vec<&'a str>,
    access: Vec<&'a str>,
}

impl<'a> Words<'a> {
    fn sort(mnemonic: &str, words: &[&'a str]) -> Option<Self> {
        let (mut sorted, is_access) = (Self::default(), ACCESSES.has_mnemonic(mnemonic));
        for &word in words {
            match word {
                _ if is_access && (word.starts_with("L1::") || word.starts_with("L2::")) => {}
                _ if is_access && ACCESSES.has_modifier(word) => sorted.access.push(word),
                _ if FORMS.has_type(word) => sorted.types.push(word),
                _ if FORMS.has_modifier(word) => sorted.modifiers.push(word),
                _ => return None,
            }
        }
        FORMS.has_mnemonic(mnemonic).then_some(sorted)
    }

    fn form(&self, mnemonic: &str, operands: usize) -> Result<&'static Form, String> {
        let forms = FORMS.find(mnemonic, &self.modifiers, &self.types)?;
        if ACCESSES.has_mnemonic(mnemonic) {
            ACCESSES.find(mnemonic, &self.access, &[])?;
        }
        let form = forms.iter().find(|form| form.takes_operands(operands));
        form.copied()
            .ok_or_else(|| format!("has {operands} operands, not {}", forms[0].operands.len()))
    }

    /// Reads an operand as the table writes it.
    fn need(&self, mnemonic: &str, operand: &'static str) -> Option<Need<'a>> {
        let name = operand.trim_end_matches('+');
        let name = name.parse().map_or(name, |index: usize| self.types[index]);
        let length = self.modifiers.iter().find_map(|word| word.strip_prefix('v')?.parse().ok());
        let braces = match mnemonic {
            "mov" if length.is_none() => Braces::Packed,
            "mov" | "ld" | "ldu" | "st" | "atom" | "red" => Braces::Vector(length.unwrap_or(1)),
            _ => Braces::Refused,
        };
        Need::named(name, operand.ends_with('+'), braces)
    }
}
