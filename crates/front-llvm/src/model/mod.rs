//! A module as both readers give it: LLVM's own structure, less what no kernel needs.
//!
//! Every handle in it is valid. Whether the types of operands fit is left to the translator.

mod instruction;
mod types;

pub use instruction::{
    Binary, Cast, Flags, Instruction, Memory, Opcode, Operands, Update, scope_named,
};
pub use types::{DataLayout, Shape, TypeId, Types};

use crate::limits::MAX_ALIGN;
use crate::{Result, invalid, over_limit};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use warpsmith_ir::{Entity, Location, Table, entity};

entity!(pub struct GlobalId = "global");
entity!(pub struct ConstantId = "constant");
entity!(pub struct MetaId = "!");
entity!(pub struct BlockId = "block");
entity! {
    /// A parameter or an instruction's result. The parameters come first.
    pub struct LocalId = "%"
}

#[derive(Debug, Default)]
pub struct Module {
    pub file: Arc<str>,
    pub is_bitcode: bool,
    pub triple: String,
    pub types: Types,
    pub globals: Table<GlobalId, Global>,
    pub constants: Table<ConstantId, Constant>,
    pub metadata: Table<MetaId, Metadata>,
    pub named_metadata: FxHashMap<String, Vec<MetaId>>,
    /// The functions that have bodies, in the file's order.
    pub defined: Vec<GlobalId>,
    function_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub ty: TypeId,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Local(LocalId),
    Global(GlobalId),
    Constant(ConstantId),
}

#[derive(Debug)]
pub enum Constant {
    Zero,
    /// `undef` or `poison`.
    Undefined,
    /// An integer or a float, lowest word first. A vector has it in every element.
    Bits(SmallVec<[u64; 2]>),
    /// An array or a vector of numbers, as they lie in memory.
    Data(Vec<u8>),
    Members(Vec<Operand>),
    Splat(Operand),
    Expression(Box<Instruction>),
    Assembly {
        text: String,
        constraints: String,
    },
    /// One that is refused if a kernel uses it, by its name.
    Other(&'static str),
}

#[derive(Debug)]
pub struct Global {
    pub name: String,
    /// Its line in a file of text, or 0.
    pub line: u32,
    pub definition: Definition,
}

#[derive(Debug)]
pub enum Definition {
    Missing,
    Variable(Variable),
    Function(Box<Function>),
    Alias(Operand),
}

#[derive(Debug)]
pub struct Variable {
    pub ty: TypeId,
    pub space: u32,
    /// 0 stands for that of the type.
    pub align: u32,
    pub is_constant: bool,
    /// Something outside the module may replace `init`, even if it is constant.
    pub is_externally_initialized: bool,
    pub init: Option<Operand>,
}

#[derive(Debug)]
pub struct Function {
    /// Its place among the file's functions, from 1, which is the same in text and in bitcode.
    pub number: usize,
    pub result: TypeId,
    pub params: Vec<Parameter>,
    /// Whether its calling convention is `ptx_kernel` or `spir_kernel`.
    pub is_kernel: bool,
    /// Its attributes of the form `"key"="value"`.
    pub attributes: Vec<(String, String)>,
    pub attachments: Vec<(String, MetaId)>,
    /// An error stands for a body with an instruction that we do not read.
    pub body: Option<Result<Body>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub ty: TypeId,
    /// It points to a copy of this type.
    pub by_value: Option<TypeId>,
    /// Of what it points to, or 0.
    pub align: u32,
    /// `noalias`: what it reads, no other pointer writes.
    pub is_restricted: bool,
    /// It has the attribute [`GRID_CONSTANT`].
    pub is_grid_constant: bool,
    /// The name in C of what it points to, if it is a typed pointer.
    pub pointee: Option<&'static str>,
}

pub const GRID_CONSTANT: &str = "nvvm.grid_constant";

impl Parameter {
    pub fn new(ty: TypeId) -> Self {
        Self {
            ty,
            by_value: None,
            align: 0,
            is_restricted: false,
            is_grid_constant: false,
            pointee: None,
        }
    }
}

#[derive(Debug, Default)]
pub struct Body {
    /// The first is the entry.
    pub blocks: Table<BlockId, Vec<Instruction>>,
}

#[derive(Debug)]
pub enum Metadata {
    Text(String),
    Value(Operand),
    List(Vec<Option<MetaId>>),
    File {
        name: Option<MetaId>,
        directory: Option<MetaId>,
    },
    /// A subprogram or a lexical block.
    Scope {
        file: Option<MetaId>,
    },
    Location {
        line: u32,
        column: u32,
        scope: Option<MetaId>,
        inlined_at: Option<MetaId>,
    },
    Other,
}

impl Body {
    /// Checks that each block ends, and that the numbers of blocks and locals are in range.
    pub fn check(&self, locals: usize) -> Result<()> {
        if self.blocks.is_empty() {
            return Err(invalid("a function has no blocks"));
        }
        for block in self.blocks.values() {
            if !block.last().is_some_and(|last| last.opcode.is_terminator()) {
                return Err(invalid("a block has no terminator"));
            }
        }
        for instruction in self.instructions() {
            let is_stray = |arg: &Operand| arg.local().is_some_and(|local| local.index() >= locals);
            if instruction.args.iter().any(is_stray) {
                return Err(invalid("an instruction uses a value that does not exist"));
            }
            if instruction
                .opcode
                .successors()
                .iter()
                .any(|&to| !(1..self.blocks.len()).contains(&to.index()))
            {
                return Err(invalid(
                    "a branch goes to the entry, or to a block that does not exist",
                ));
            }
        }
        Ok(())
    }

    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.blocks[block].last().map_or(&[], |last| last.opcode.successors())
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.values().flatten()
    }
}

impl Operand {
    pub fn local(self) -> Option<LocalId> {
        if let Source::Local(local) = self.source { Some(local) } else { None }
    }
}

impl Module {
    pub fn new(file: &str, is_bitcode: bool) -> Self {
        Self { file: file.into(), is_bitcode, ..Self::default() }
    }

    /// The next function of the file, with no attributes and no body yet.
    pub fn declare(&mut self, result: TypeId, params: Vec<Parameter>, is_kernel: bool) -> Function {
        self.function_count += 1;
        let (number, attributes, attachments) = (self.function_count, Vec::new(), Vec::new());
        Function { number, result, params, is_kernel, attributes, attachments, body: None }
    }

    pub fn locate(&self, line: u32) -> Option<Location> {
        (line != 0).then(|| Location::new(self.file.clone(), line, 0))
    }

    pub fn constant(&self, operand: Operand) -> Option<&Constant> {
        if let Source::Constant(id) = operand.source { Some(&self.constants[id]) } else { None }
    }

    pub fn function(&self, id: GlobalId) -> Option<&Function> {
        if let Definition::Function(function) = &self.globals[id].definition {
            Some(function)
        } else {
            None
        }
    }

    /// The global that an operand names, perhaps through a cast and an alias.
    pub fn global(&self, operand: Operand) -> Option<GlobalId> {
        let uncast = |operand: Operand| match (operand.source, self.constant(operand)) {
            (Source::Global(id), _) => Some(id),
            (_, Some(Constant::Expression(cast))) => match (&cast.opcode, cast.args[0].source) {
                (Opcode::Cast(Cast::Bits | Cast::Space, _), Source::Global(id)) => Some(id),
                _ => None,
            },
            _ => None,
        };
        let id = uncast(operand)?;
        if let Definition::Alias(target) = self.globals[id].definition {
            uncast(target)
        } else {
            Some(id)
        }
    }

    /// The low bits of an operand that is a plain number.
    pub fn number(&self, operand: Operand) -> Option<u64> {
        match self.constant(operand)? {
            Constant::Zero => Some(0),
            Constant::Bits(words) => words.first().copied(),
            _ => None,
        }
    }

    pub fn named(&self, name: &str) -> &[MetaId] {
        self.named_metadata.get(name).map_or(&[], |list| list)
    }

    pub fn meta_list(&self, id: Option<MetaId>) -> &[Option<MetaId>] {
        if let Some(Metadata::List(items)) = id.map(|id| &self.metadata[id]) { items } else { &[] }
    }

    pub fn meta_text(&self, id: Option<MetaId>) -> Option<&str> {
        if let Metadata::Text(text) = &self.metadata[id?] { Some(text) } else { None }
    }

    pub fn meta_value(&self, id: Option<MetaId>) -> Option<Operand> {
        if let Metadata::Value(value) = self.metadata[id?] { Some(value) } else { None }
    }

    pub fn meta_number(&self, id: Option<MetaId>) -> Option<u32> {
        self.number(self.meta_value(id)?).map(|number| number as u32)
    }

    /// What follows the string `key` in a list.
    pub fn meta_after(&self, list: &[Option<MetaId>], key: &str) -> Option<MetaId> {
        list.windows(2).find(|pair| self.meta_text(pair[0]) == Some(key))?[1]
    }
}

pub fn checked_align(align: u64) -> Result<u32> {
    match align {
        _ if !align.is_power_of_two() => {
            Err(invalid(format!("an alignment of {align} is not a power of two")))
        }
        _ if align > MAX_ALIGN.into() => {
            Err(over_limit(format!("an alignment is over {MAX_ALIGN}")))
        }
        _ => Ok(align as u32),
    }
}
