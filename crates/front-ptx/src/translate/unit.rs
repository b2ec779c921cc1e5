//! What the functions of one kernel share: its callees, symbols, messages and files.

use super::reach::Reach;
use super::variables::hides_host_variable;
use crate::limits::MAX_DATA_BYTES;
use crate::syntax::{
    FunctionId, Operand, Position, SourceLine, StateSpace, Tree, Variable, VariableId,
};
use crate::{Result, invalid, over_limit, unsupported};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use warpsmith_ir::{
    Callee, Entity, Kernel, Message, MessageData, Relocation, Space, Span, Symbol, SymbolData,
};
use warpsmith_lower::import::{Frames, Lines, Messages, declared_name};

pub const RESERVED_SHARED_BYTES: u32 = 1024;

pub struct Unit<'a> {
    pub tree: &'a Tree,
    pub kernel: Kernel,
    /// The definition of each callee.
    pub functions: Vec<FunctionId>,
    pub callees: FxHashMap<FunctionId, Callee>,
    /// The functions that a call through a pointer may reach.
    pub addressed: BTreeSet<FunctionId>,
    pub symbols: FxHashMap<VariableId, Symbol>,
    reserved_shared: Option<Symbol>,
    /// A generic address may lie in another block's shared memory.
    pub maps_addresses: bool,
    /// The IR instructions of finished functions.
    pub instructions: usize,
    /// Statements, and words of parameters, so far.
    pub work: usize,
    pub messages: Messages,
    /// The index in the kernel of each `.file` number.
    files: FxHashMap<u32, u16>,
    lines: Lines,
    frames: FxHashMap<SourceLine, Option<Frames>>,
}

/// The value of a function pointer. Only a call can make use of it.
pub fn function_address(id: FunctionId) -> u64 {
    16 * (id.index() as u64 + 1)
}

impl<'a> Unit<'a> {
    pub fn new(tree: &'a Tree, entry: FunctionId) -> Result<Self> {
        let function = &tree.functions[entry];
        let mut kernel = Kernel::new(&*function.name);
        (kernel.max_threads, kernel.block) = (function.max_threads, function.required_block);
        kernel.min_blocks = function.min_blocks;
        kernel.cluster = function.cluster;
        kernel.lanes_may_part = true;
        Self::with_reach(tree, kernel, Reach::of(tree, entry))
    }

    pub fn with_reach(tree: &'a Tree, mut kernel: Kernel, reach: Reach) -> Result<Self> {
        kernel.files.push(tree.file.clone());
        kernel.has_fixed_shared_layout = reach.has_fixed_layout;
        let numbered = reach.callees.iter().enumerate();
        let mut unit = Self {
            tree,
            kernel,
            callees: numbered.map(|(index, &id)| (id, Callee::new(index))).collect(),
            functions: reach.callees,
            addressed: reach.addressed,
            symbols: FxHashMap::default(),
            reserved_shared: None,
            maps_addresses: reach.maps_addresses,
            instructions: 0,
            work: 0,
            messages: Messages::default(),
            files: FxHashMap::default(),
            lines: Lines::default(),
            frames: FxHashMap::default(),
        };
        // In the order of their declarations, since some kernels use bare numbers as shared addresses.
        let mut total = 0;
        for &id in &reach.variables {
            let variable = &tree.variables[id];
            total += u64::from(variable.size.unwrap_or(0)) + u64::from(variable.align);
            if total > MAX_DATA_BYTES.into() {
                let error = format!("the kernel's variables are over {} MiB", MAX_DATA_BYTES >> 20);
                return Err(over_limit(error).at(tree.locate(variable.at)));
            }
            if let Some(mut symbol) = symbol_for(variable) {
                // Symbols are linked by name.
                if hides_host_variable(tree, id) {
                    symbol.name += &format!("${}", id.index());
                }
                unit.symbols.insert(id, unit.kernel.symbols.push(symbol));
            }
        }
        for &id in &reach.variables {
            unit.relocate(id).map_err(|error| error.at(tree.locate(tree.variables[id].at)))?;
        }
        Ok(unit)
    }

    fn relocate(&mut self, id: VariableId) -> Result<()> {
        let Some(&holder) = self.symbols.get(&id) else { return Ok(()) };
        for &(offset, ref target) in &self.tree.variables[id].addresses {
            let init = &mut self.kernel.symbols[holder].init;
            let Some(bytes) = init.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut)
            else {
                return Err(invalid("an address in this initialiser is cut short"));
            };
            match target {
                Operand::Name(name) => match self.tree.function(name) {
                    Some(function) => *bytes = function_address(function).to_le_bytes(),
                    None => return Err(invalid(format!("`{name}` is not declared"))),
                },
                &Operand::Variable(target, _) => {
                    let target = self.symbol(target)?;
                    if self.kernel.symbols[target].space == Space::Shared {
                        return Err(invalid("an initialiser cannot hold a shared address"));
                    }
                    self.kernel.relocations.push(Relocation { holder, offset, target });
                }
                _ => return Err(invalid("an initialiser cannot name a register")),
            }
        }
        Ok(())
    }

    /// The symbol of a variable that outlives a function, or why it has none.
    pub fn symbol(&self, id: VariableId) -> Result<Symbol> {
        let Variable { name, ty, is_extern, .. } = &self.tree.variables[id];
        self.symbols.get(&id).copied().ok_or_else(|| {
            unsupported(match ty {
                None => {
                    format!("`{name}` is a texture, sampler or surface, which are not supported")
                }
                _ if *is_extern => format!("`{name}` is `.extern`, and linking is not supported"),
                _ => format!("`{name}` has no size, or stands outside its function"),
            })
        })
    }

    /// The shared memory that a card keeps for NVIDIA's own headers.
    pub fn reserved_shared(&mut self) -> Symbol {
        let data = || SymbolData::shared("<reserved>", Some(RESERVED_SHARED_BYTES), 16);
        *self.reserved_shared.get_or_insert_with(|| self.kernel.symbols.push(data()))
    }

    /// Where the kernel's own shared variables end, and those that a launch sizes start.
    pub fn fixed_shared_bytes(&self) -> u32 {
        let own = self.kernel.symbols.iter().filter(|it| Some(it.0) != self.reserved_shared);
        let (mut end, mut last_align) = (0u32, 1);
        for (_, data) in own.filter(|it| it.1.space == Space::Shared) {
            match data.size {
                Some(size) => end = end.next_multiple_of(data.align) + size,
                None => last_align = data.align.max(last_align),
            }
        }
        end.next_multiple_of(last_align)
    }

    pub fn message(&mut self, data: MessageData) -> Message {
        self.messages.intern(&mut self.kernel, data)
    }

    /// The place in the original source if it is known, or else `fallback` in the PTX.
    pub fn span(&mut self, source: Option<SourceLine>, fallback: Position) -> Span {
        match source.and_then(|line| self.frames(line)) {
            Some(frames) => self.lines.span(&mut self.kernel, frames),
            None => span_at(0, fallback),
        }
    }

    fn frames(&mut self, line: SourceLine) -> Option<Frames> {
        let mut unknown = Vec::new();
        let mut next = Some(line);
        while let Some(line) = next.filter(|line| !self.frames.contains_key(line)) {
            unknown.push(line);
            next = self.tree.inlined_at[line];
        }
        let mut frames = next.and_then(|line| self.frames[&line]);
        for line in unknown.into_iter().rev() {
            frames = match (frames, self.own_span(line)) {
                (Some(caller), Some(own)) => Some(self.lines.enter(&self.kernel, caller, own)),
                (caller, own) => caller.or(own.map(Frames::at)),
            };
            self.frames.insert(line, frames);
        }
        frames
    }

    fn own_span(&mut self, line: SourceLine) -> Option<Span> {
        let (name, at) = self.tree.source(line)?;
        let number = self.tree.source_lines[line].file;
        if !self.files.contains_key(&number) {
            self.files.insert(number, u16::try_from(self.kernel.files.len()).ok()?);
            self.kernel.files.push(name.clone());
        }
        Some(span_at(self.files[&number], at))
    }
}

fn span_at(file: u16, at: Position) -> Span {
    Span::new(file, at.line, u16::try_from(at.column).unwrap_or(0))
}

fn symbol_for(variable: &Variable) -> Option<SymbolData> {
    let space = match variable.space {
        StateSpace::Shared => Space::Shared,
        StateSpace::Global => Space::Global,
        StateSpace::Const => Space::Constant,
        StateSpace::Local | StateSpace::Param | StateSpace::Cluster => return None,
    };
    let is_defined = space == Space::Shared || variable.size.is_some() && !variable.is_extern;
    (is_defined && variable.ty.is_some()).then(|| SymbolData {
        // Kernels share the others by name.
        name: if space == Space::Shared {
            declared_name(&variable.name)
        } else {
            variable.name.to_string()
        },
        space,
        size: variable.size,
        align: variable.align,
        init: variable.init.clone(),
    })
}
