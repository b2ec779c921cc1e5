//! Reads bitcode. The numbers of blocks and records are those of LLVM's `LLVMBitCodes.h`.

mod attributes;
mod constants;
mod function;
mod metadata;
mod stream;
mod types;

use crate::limits::MAX_SOURCE_BYTES;
use crate::model::{
    DataLayout, Definition, Global, GlobalId, Module, Operand, Parameter, Shape, Source, Variable,
    checked_align, scope_named,
};
use crate::{Result, invalid, over_limit, unsupported};
use attributes::Attributes;
use rustc_hash::FxHashMap;
use stream::{Block, Fields, text};
use types::TypeTable;
use warpsmith_ir::{Diagnostic, Scope};

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Apple puts a header with this magic number, an offset and a size before the bitcode.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";

mod block {
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const CONSTANTS: u64 = 11;
    pub const FUNCTION: u64 = 12;
    pub const SYMBOLS: u64 = 14;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    pub const TYPES: u64 = 17;
    pub const METADATA_KINDS: u64 = 22;
    pub const STRINGS: u64 = 23;
    pub const SYNC_SCOPES: u64 = 26;
}

const VERSION: u64 = 1;
const TRIPLE: u64 = 2;
const DATA_LAYOUT: u64 = 3;
const VARIABLE: u64 = 7;
const FUNCTION: u64 = 8;
const ALIAS: u64 = 14;
const PTX_KERNEL: u64 = 71;
const SPIR_KERNEL: u64 = 76;

pub fn is_bitcode(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || start.starts_with(WRAPPER_MAGIC)
}

pub fn read(file: &str, bytes: &[u8]) -> Result<Module> {
    let in_file = |error: Diagnostic| Diagnostic {
        message: format!("cannot read the bitcode of {file}: {}", error.message),
        ..error
    };
    let top = unwrap(bytes).and_then(stream::read).map_err(in_file)?;
    let mut reader = Reader { module: Module::new(file, true), ..Reader::default() };
    reader.read_module(&top).map_err(in_file)?;
    Ok(reader.module)
}

fn unwrap(bytes: &[u8]) -> Result<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let inner = || bytes.get(word(8)?..)?.get(..word(12)?);
    let inner = if bytes.starts_with(WRAPPER_MAGIC) { inner() } else { Some(bytes) };
    let inner = inner.ok_or_else(|| invalid("it is shorter than its wrapper says"))?;
    inner.strip_prefix(MAGIC).ok_or_else(|| invalid("its magic number is wrong"))
}

#[derive(Default)]
struct Reader {
    module: Module,
    types: TypeTable,
    attributes: Attributes,
    /// By their numbers: the globals, the module's constants, and then those of one function.
    values: Vec<Operand>,
    scopes: Vec<Option<Scope>>,
    metadata_kinds: FxHashMap<u64, String>,
    numbering: metadata::Numbering,
    copied: usize,
}

impl Reader {
    fn read_module(&mut self, top: &Block) -> Result<()> {
        let module =
            top.blocks_of(block::MODULE).next().ok_or_else(|| invalid("it holds no module"))?;
        let record =
            |code| module.records.iter().find(|record| record.code == code).map(|it| &*it.operands);
        let strings = match record(VERSION) {
            Some([1]) => None,
            Some([2]) => {
                let table = top.records_of(block::STRINGS).next();
                Some(table.ok_or_else(|| invalid("it is cut short before its names"))?.blob)
            }
            _ => return Err(unsupported("its version is not supported")),
        };
        self.module.triple = record(TRIPLE).map(text).unwrap_or_default();
        self.module.types.layout =
            DataLayout::parse(&record(DATA_LAYOUT).map(text).unwrap_or_default())?;
        self.types = TypeTable::read(module)?;
        self.attributes = Attributes::read(module)?;
        self.scopes = module
            .records_of(block::SYNC_SCOPES)
            .map(|it| scope_named(&text(&it.operands)))
            .collect();

        let mut initialisers = Vec::new();
        for record in
            module.records.iter().filter(|it| matches!(it.code, VARIABLE | FUNCTION | ALIAS))
        {
            let fields = &mut record.fields();
            let name = strings.map_or(Ok(String::new()), |strings| name_in(strings, fields))?;
            self.spend(name.len())?;
            let id = self.module.globals.next_key();
            let (definition, space, initialiser) = match record.code {
                VARIABLE => self.variable(fields)?,
                FUNCTION => self.declaration(id, fields)?,
                _ => (Definition::Missing, fields.take(2)?[1], Some(fields.next()?)),
            };
            self.module.globals.push(Global { name, line: 0, definition });
            let ty = self.module.types.intern(Shape::Pointer(space as u32))?;
            self.values.push(Operand { ty, source: Source::Global(id) });
            initialisers.extend(initialiser.map(|value| (id, value)));
        }
        if strings.is_none() {
            self.name_globals(module)?;
        }
        self.read_constants(module)?;
        for (id, value) in initialisers {
            let value = self.value(value)?;
            match &mut self.module.globals[id].definition {
                Definition::Variable(variable) => variable.init = Some(value),
                other => *other = Definition::Alias(value),
            }
        }
        self.read_module_metadata(module)?;

        if module.blocks_of(block::FUNCTION).count() != self.module.defined.len() {
            return Err(invalid("its functions and their bodies do not match"));
        }
        let bodies = self.module.defined.clone().into_iter().zip(module.blocks_of(block::FUNCTION));
        bodies.into_iter().try_for_each(|(id, body)| self.read_function(id, body))
    }

    /// Gives the definition, its address space, and the number of its initialiser.
    fn variable(&mut self, fields: &mut Fields) -> Result<(Definition, u64, Option<u64>)> {
        let (ty, flags, init) = (self.ty(fields.next()?)?, fields.next()?, fields.next()?);
        if flags & 2 == 0 {
            return Err(unsupported("it is older than LLVM 3.7"));
        }
        let (space, align) = (flags >> 2, alignment(fields.take(2)?[1])?);
        // A short record ends here. A long one has its section, visibility, thread and `unnamed_addr`.
        let is_externally_initialized = fields.take(5).is_ok_and(|rest| rest[4] != 0);
        let variable = Variable {
            ty,
            space: space as u32,
            align,
            is_constant: flags & 1 == 1,
            is_externally_initialized,
            init: None,
        };
        Ok((Definition::Variable(variable), space, init.checked_sub(1)))
    }

    fn declaration(
        &mut self,
        id: GlobalId,
        fields: &mut Fields,
    ) -> Result<(Definition, u64, Option<u64>)> {
        let &[ty, convention, is_prototype, _linkage, attributes] = fields.take(5)? else {
            unreachable!()
        };
        let (result, params) = self.function_type(ty)?;
        self.spend(params.len() * size_of::<Parameter>())?;
        let parameter = |(index, param)| Parameter {
            pointee: self.types.pointee(ty, index),
            ..Parameter::new(param)
        };
        let params = params.into_iter().enumerate().map(parameter).collect();
        let is_kernel = matches!(convention, PTX_KERNEL | SPIR_KERNEL);
        let mut function = self.module.declare(result, params, is_kernel);
        if is_prototype == 0 {
            self.apply_attributes(attributes, &mut function)?;
            self.module.defined.push(id);
        }
        Ok((Definition::Function(Box::new(function)), 0, None))
    }

    /// Before LLVM 5, names stood in a table inside the module.
    fn name_globals(&mut self, module: &Block) -> Result<()> {
        const NAME: u64 = 1;
        const NAME_AND_OFFSET: u64 = 3;
        for record in module.records_of(block::SYMBOLS) {
            if let (NAME, [value, name @ ..]) | (NAME_AND_OFFSET, [value, _, name @ ..]) =
                (record.code, &*record.operands)
                && let Source::Global(id) = self.value(*value)?.source
            {
                self.module.globals[id].name = text(name);
            }
        }
        Ok(())
    }

    fn value(&self, number: u64) -> Result<Operand> {
        self.values
            .get(number as usize)
            .copied()
            .ok_or_else(|| invalid("a value that does not exist is used"))
    }

    /// Counts memory that a small record makes us copy, so that many cannot add up without bound.
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.copied += bytes;
        if self.copied > MAX_SOURCE_BYTES {
            Err(over_limit("its declarations are too large"))
        } else {
            Ok(())
        }
    }
}

fn name_in(strings: &[u8], fields: &mut Fields) -> Result<String> {
    let (offset, length) = (fields.next()? as usize, fields.next()? as usize);
    let name = strings.get(offset..).and_then(|rest| rest.get(..length));
    Ok(String::from_utf8_lossy(
        name.ok_or_else(|| invalid("a name lies outside the table of names"))?,
    )
    .into_owned())
}

/// Bitcode holds the logarithm plus one, or 0 for none.
fn alignment(field: u64) -> Result<u32> {
    field.checked_sub(1).map_or(Ok(0), |power| checked_align(1 << power.min(63)))
}

/// Bitcode keeps a number's sign in its lowest bit.
fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 1 => (field >> 1).wrapping_neg(),
        _ => field >> 1,
    }
}
