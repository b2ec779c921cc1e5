//! The syntax tree. Registers, variables and labels are resolved; opcodes are still text.

use crate::types::PtxType;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use warpsmith_ir::{Location, SideTable, Table, Type, entity, float};

entity!(pub struct FunctionId = "function");
entity!(pub struct VariableId = "variable");
entity!(pub struct Register = "%");
entity!(pub struct LabelId = "label");
entity!(pub struct SourceLine = "loc");

pub type Name = Arc<str>;

/// A place in the PTX text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Default)]
pub struct Tree {
    pub file: Name,
    /// The ISA's major and minor number.
    pub version: (u32, u32),
    pub functions: Table<FunctionId, Function>,
    pub function_names: FxHashMap<Name, FunctionId>,
    /// Those of every scope, in the order of their declarations.
    pub variables: Table<VariableId, Variable>,
    pub source_files: FxHashMap<u32, Name>,
    pub source_lines: Table<SourceLine, SourcePlace>,
    /// The call that each line was inlined at, which comes earlier in the table.
    pub inlined_at: SideTable<SourceLine, Option<SourceLine>>,
}

/// What a `.loc` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePlace {
    pub file: u32,
    pub at: Position,
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: Name,
    pub at: Position,
    pub is_entry: bool,
    pub is_defined: bool,
    /// Each is a register or a variable.
    pub params: Vec<Operand>,
    pub results: Vec<Operand>,
    pub max_threads: Option<u32>,
    pub min_blocks: Option<u32>,
    pub max_registers: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    /// The shape of its clusters.
    pub cluster: Option<[u32; 3]>,
    pub needs_clusters: bool,
    pub max_cluster_blocks: Option<u32>,
    /// A directive that we cannot honour.
    pub refused: Option<(Name, Position)>,
    pub registers: Table<Register, PtxType>,
    pub labels: Table<LabelId, LabelData>,
    pub statements: Vec<Statement>,
}

#[derive(Debug, Default)]
pub struct LabelData {
    pub is_target: bool,
    /// What it lists, if it names a `.branchtargets`.
    pub targets: Vec<LabelId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateSpace {
    Global,
    Const,
    Shared,
    /// The shared memory of all the cluster. Only instructions name it.
    Cluster,
    Local,
    Param,
}

#[derive(Debug)]
pub struct Variable {
    pub name: Name,
    pub at: Position,
    pub space: StateSpace,
    /// `None` for a texture, a sampler or a surface.
    pub ty: Option<PtxType>,
    pub is_array: bool,
    /// `None` for an array of no stated length.
    pub size: Option<u32>,
    pub align: u32,
    pub is_extern: bool,
    pub at_module_scope: bool,
    /// It has the attribute `.ptr`.
    pub is_pointer: bool,
    /// Some instruction takes its address.
    pub is_addressed: bool,
    pub init: Vec<u8>,
    /// The offsets in `init` of 64-bit numbers, each with what to add the address of.
    pub addresses: Vec<(u32, Operand)>,
}

#[derive(Debug)]
pub enum Statement {
    Label(LabelId),
    Declare(VariableId),
    Instruction(Instruction),
}

#[derive(Debug)]
pub struct Instruction {
    pub guard: Option<Box<Operand>>,
    /// With its modifiers: `add.rn.f32`.
    pub opcode: Name,
    pub operands: Box<[Operand]>,
    pub at: Position,
    pub source: Option<SourceLine>,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Register(Register),
    /// `!%p`
    Not(Register),
    /// `%r + 2`
    Sum(Register, i64),
    /// `%r.h1`, in a video instruction.
    Part(Register, Name),
    /// `_`
    Sink,
    Number(Number),
    /// A variable's address, with an offset.
    Variable(VariableId, i64),
    Label(LabelId),
    /// A function, a special register, or something undeclared.
    Name(Name),
    /// `[base + offset]`
    Address(Box<Operand>, i64),
    /// `[map, {x, y}]`, whose first part is an `Address`.
    Tensor(Box<Operand>, Box<[Operand]>),
    /// `{a, b}`
    Vector(Box<[Operand]>),
    /// `(a, b)`, in a call.
    List(Box<[Operand]>),
    /// `a|b`
    Pair(Box<[Operand; 2]>),
    /// A form that only instructions which we refuse have.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    /// The bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Tree {
    pub fn function(&self, name: &str) -> Option<FunctionId> {
        self.function_names.get(name).copied()
    }

    pub fn locate(&self, at: Position) -> Option<Location> {
        Some(Location::new(self.file.clone(), at.line, at.column))
    }

    /// The place in the original source, if it is known.
    pub fn source(&self, line: SourceLine) -> Option<(&Name, Position)> {
        let SourcePlace { file, at } = self.source_lines[line];
        Some((self.source_files.get(&file).filter(|_| at.line != 0)?, at))
    }
}

impl Function {
    pub fn is_kernel(&self) -> bool {
        self.is_entry && self.is_defined
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}

impl StateSpace {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

impl Instruction {
    /// The opcode with no modifier.
    pub fn mnemonic(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }
}

impl Operand {
    /// Visits each operand in this one that holds no other.
    pub fn leaves<'a>(&'a self, visit: &mut impl FnMut(&'a Operand)) {
        match self {
            Self::Address(base, _) => base.leaves(visit),
            Self::Vector(items) | Self::List(items) => {
                items.iter().for_each(|item| item.leaves(visit));
            }
            Self::Tensor(map, coordinates) => {
                map.leaves(visit);
                coordinates.iter().for_each(|item| item.leaves(visit));
            }
            Self::Pair(items) => items.iter().for_each(|item| item.leaves(visit)),
            leaf => visit(leaf),
        }
    }
}

impl Number {
    /// The bits of this number as an operand of type `ty`, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        Some(match self {
            Self::Signed(value) if ty.is_float() => float::encode(ty, value as f64),
            Self::Unsigned(value) if ty.is_float() => float::encode(ty, value as f64),
            Self::Signed(value) => Self::Unsigned(value as u64).bits(ty)?,
            Self::Unsigned(value) if ty.is_bool() => u64::from(value != 0),
            Self::Unsigned(value) => value & ty.mask(),
            Self::Single(bits) if ty.bits() == 32 => bits.into(),
            Self::Single(bits) => Self::Double(f32::from_bits(bits).into()).bits(ty)?,
            Self::Double(value) if ty.is_float() => float::encode(ty, value),
            Self::Double(value) if ty.bits() == 64 => value.to_bits(),
            Self::Double(value) if ty.bits() == 32 => float::encode(Type::F32, value),
            Self::Double(_) => return None,
        })
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Signed(value) => Some(value),
            Self::Unsigned(value) => Some(value as i64),
            _ => None,
        }
    }
}
