//! Where a function's own variables live, and how parameters pass.
//!
//! A `.param` variable is a run of registers unless its address is taken, so that calls pass
//! values and inlining leaves no memory behind.

use super::Translator;
use crate::limits::MAX_PARAMETER_BYTES;
use crate::syntax::{Function, Operand, Register, StateSpace, Tree, Variable, VariableId};
use crate::{Result, invalid, over_limit, unsupported};
use warpsmith_ir::limits::MAX_PRIVATE_BYTES;
use warpsmith_ir::{Access, Alu, Entity, Op, Param, ParamKind, Slot, SlotData, Space, Type, Value};

#[derive(Clone, Copy)]
pub enum Home {
    Registers {
        first: Register,
        words: Words,
    },
    Slot(Slot),
    /// A kernel's parameter, at this constant address.
    Argument(Value),
}

/// The values that a parameter travels in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Words {
    pub ty: Type,
    pub count: u32,
}

impl Words {
    fn of_variable(variable: &Variable) -> Result<Self> {
        let name = &variable.name;
        let (Some(ty), Some(size)) = (variable.ty, variable.size) else {
            return Err(unsupported(format!("the parameter `{name}` is a texture or has no size")));
        };
        let ty = match variable.is_array {
            false => ty.whole(),
            true if variable.align >= 8 && size % 8 == 0 => Type::I64,
            true => Type::I32,
        };
        Ok(Self { ty, count: size.div_ceil(ty.bytes()) })
    }

    /// The shape of each of a function's parameters, or of its results.
    pub fn of_formals(tree: &Tree, function: &Function, formals: &[Operand]) -> Result<Vec<Self>> {
        let shape = |formal: &Operand| match *formal {
            Operand::Variable(id, _) => Self::of_variable(&tree.variables[id]),
            Operand::Register(register) => {
                Ok(Self { ty: function.registers[register].whole(), count: 1 })
            }
            Operand::Vector(ref parts) if let [Operand::Register(first), ..] = **parts => {
                Ok(Self { ty: function.registers[first].whole(), count: parts.len() as u32 })
            }
            _ => Err(unsupported("a parameter must be a variable, a register or a vector")),
        };
        let shapes = formals.iter().map(shape).collect::<Result<Vec<_>>>()?;
        let bytes: u64 = shapes.iter().map(|words| u64::from(words.bytes())).sum();
        if bytes > MAX_PARAMETER_BYTES.into() {
            let name = &function.name;
            return Err(over_limit(format!("`{name}` passes over {MAX_PARAMETER_BYTES} bytes")));
        }
        Ok(shapes)
    }

    pub fn bytes(self) -> u32 {
        self.count * self.ty.bytes()
    }

    fn offsets(self) -> impl Iterator<Item = i64> {
        (0..self.count).map(move |index| (index * self.ty.bytes()).into())
    }
}

impl Translator<'_, '_> {
    pub(super) fn declare(&mut self, id: VariableId) -> Result<()> {
        let variable = &self.tree.variables[id];
        let home = match variable.space {
            StateSpace::Param if !variable.is_addressed => {
                let words = Words::of_variable(variable)?;
                self.spend(words.count as usize)?;
                // Padding is never written, and must not make its word count as unwritten.
                let zero = self.b.constant(words.ty, 0);
                let registers: Vec<_> =
                    words.offsets().map(|_| self.registers.add(words.ty)).collect();
                registers.iter().for_each(|&register| self.set(register, zero));
                Home::Registers { first: registers[0], words }
            }
            StateSpace::Param => {
                let words = Words::of_variable(variable)?;
                self.slot_for(variable, words.bytes(), words.ty.bytes())?
            }
            StateSpace::Local => self.slot_for(variable, variable.size.unwrap_or(0), 1)?,
            _ => return Ok(()),
        };
        self.homes.insert(id, home);
        Ok(())
    }

    fn slot_for(&mut self, variable: &Variable, size: u32, least_align: u32) -> Result<Home> {
        let align = variable.align.max(least_align);
        self.private_bytes = self.private_bytes.next_multiple_of(align) + size.max(1);
        if self.private_bytes > MAX_PRIVATE_BYTES {
            return Err(over_limit(format!(
                "local memory is over {} KiB",
                MAX_PRIVATE_BYTES >> 10
            )));
        }
        Ok(Home::Slot(self.b.slots.push(SlotData { name: variable.name.to_string(), size, align })))
    }

    /// The space of a variable, and its address there.
    pub(super) fn address_of(&mut self, id: VariableId) -> Result<(Space, Value)> {
        match self.homes.get(&id) {
            Some(&Home::Argument(address)) => Ok((Space::Constant, address)),
            Some(&Home::Slot(slot)) => {
                Ok((Space::Private, self.b.value(Op::SlotAddress(slot), &[], Type::I32)))
            }
            Some(Home::Registers { .. }) => Err(self.malformed("cannot take a parameter here")),
            None => {
                let symbol = self.unit.symbol(id)?;
                let space = self.unit.kernel.symbols[symbol].space;
                Ok((space, self.b.value(Op::SymbolAddress(symbol), &[], space.address_type())))
            }
        }
    }

    pub(super) fn receive_params(&mut self) -> Result<()> {
        let function = self.function;
        let shapes = Words::of_formals(self.tree, function, &function.params)?;
        for (formal, words) in function.params.iter().zip(shapes) {
            match *formal {
                Operand::Variable(id, _) if function.is_entry => self.receive_argument(id, words),
                _ => {
                    self.declare_formal(formal)?;
                    let values: Vec<_> = words.offsets().map(|_| self.b.param(words.ty)).collect();
                    self.put_words(formal, words, &values)?;
                }
            }
        }
        for words in Words::of_formals(self.tree, function, &function.results)? {
            self.b.results.extend(words.offsets().map(|_| words.ty));
        }
        function.results.iter().try_for_each(|formal| self.declare_formal(formal))
    }

    fn declare_formal(&mut self, formal: &Operand) -> Result<()> {
        if let Operand::Variable(id, _) = *formal { self.declare(id) } else { Ok(()) }
    }

    fn receive_argument(&mut self, id: VariableId, words: Words) {
        let variable = &self.tree.variables[id];
        let size = variable.size.unwrap_or(0);
        let (kind, home) = if variable.is_array || variable.is_addressed || variable.align > size {
            let kind = ParamKind::Bytes { size, align: variable.align };
            (kind, Home::Argument(self.b.param(Type::I64)))
        } else {
            let first = self.registers.add(words.ty);
            self.registers.fix(first, self.b.param(words.ty));
            (ParamKind::Scalar, Home::Registers { first, words })
        };
        self.unit.kernel.params.push(Param::new(variable.name.to_string(), kind));
        self.homes.insert(id, home);
    }

    /// Returns from the function.
    pub(super) fn leave(&mut self) -> Result<()> {
        let results = &self.function.results;
        let shapes = Words::of_formals(self.tree, self.function, results)?;
        let values = self.take_words(results, &shapes)?;
        self.end_block(Op::Return, &values);
        Ok(())
    }

    /// The contents of parameters, registers or immediates, in the given shapes.
    pub(super) fn take_words(&mut self, from: &[Operand], shapes: &[Words]) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for (operand, &words) in from.iter().zip(shapes) {
            self.spend(words.count as usize)?;
            for (index, offset) in words.offsets().enumerate() {
                values.push(match self.as_parameter(operand) {
                    Some(id) => self.read_parameter(id, offset, words.ty)?,
                    None => self.read(self.word_of(operand, words, index)?, words.ty)?,
                });
            }
        }
        Ok(values)
    }

    pub(super) fn put_words(&mut self, to: &Operand, words: Words, values: &[Value]) -> Result<()> {
        self.spend(values.len())?;
        for ((index, offset), &value) in words.offsets().enumerate().zip(values) {
            match self.as_parameter(to) {
                Some(id) => self.write_parameter(id, offset, value)?,
                None => self.write(self.word_of(to, words, index)?, value, false)?,
            }
        }
        Ok(())
    }

    fn as_parameter(&self, operand: &Operand) -> Option<VariableId> {
        let Operand::Variable(id, 0) = *operand else { return None };
        (self.tree.variables[id].space == StateSpace::Param).then_some(id)
    }

    /// The register or the immediate that is one word of an operand.
    fn word_of<'o>(&self, operand: &'o Operand, words: Words, index: usize) -> Result<&'o Operand> {
        match operand {
            _ if words.count == 1 => Ok(operand),
            Operand::Vector(parts) if parts.len() == words.count as usize => Ok(&parts[index]),
            _ => {
                Err(self
                    .malformed("needs a `.param` variable for a struct, or a vector of its size"))
            }
        }
    }

    /// The registers that hold a `ty` at `offset`, and the bit where it starts.
    /// `None` for a variable in memory.
    fn words_at(
        &self,
        id: VariableId,
        offset: i64,
        ty: Type,
    ) -> Result<Option<(Vec<Register>, u32)>> {
        let Some(&Home::Registers { first, words }) = self.homes.get(&id) else { return Ok(None) };
        let (size, word) = (ty.bytes(), words.ty.bytes());
        let fits = |start: &u32| {
            start.is_multiple_of(size) && words.bytes().checked_sub(size) >= Some(*start)
        };
        let Some(start) = u32::try_from(offset).ok().filter(fits).filter(|_| !ty.is_bool()) else {
            let name = &self.tree.variables[id].name;
            return Err(invalid(format!(
                "{size} bytes at {offset} are misaligned or outside `{name}`"
            )));
        };
        let indexes = start / word..(start + size).div_ceil(word);
        let registers = indexes.map(|index| Register::new(first.index() + index as usize));
        Ok(Some((registers.collect(), start % word * 8)))
    }

    fn word_in_memory(&mut self, id: VariableId, offset: i64, ty: Type) -> Result<(Access, Value)> {
        if ty.is_bool() {
            return Err(self.malformed("cannot pass a predicate in memory"));
        }
        let (space, start) = self.address_of(id)?;
        let align = ty.bytes().min(self.tree.variables[id].align);
        Ok((Access::new(space, align), self.b.alu_with(Alu::Add, start, offset as u64)))
    }

    pub(super) fn read_parameter(
        &mut self,
        id: VariableId,
        offset: i64,
        ty: Type,
    ) -> Result<Value> {
        let Some((registers, start)) = self.words_at(id, offset, ty)? else {
            let (access, address) = self.word_in_memory(id, offset, ty)?;
            return Ok(self.b.load(ty, access, address));
        };
        let words: Vec<_> = registers.into_iter().map(|register| self.get(register)).collect();
        let whole = if let [only] = *words { only } else { self.b.pack(&words, ty.as_int()) };
        Ok(self.b.extract(whole, start, ty))
    }

    pub(super) fn write_parameter(
        &mut self,
        id: VariableId,
        offset: i64,
        value: Value,
    ) -> Result<()> {
        let ty = self.b.ty(value);
        let Some((registers, start)) = self.words_at(id, offset, ty)? else {
            let (access, address) = self.word_in_memory(id, offset, ty)?;
            if access.space == Space::Constant {
                return Err(self.malformed("cannot write a kernel's parameter"));
            }
            self.b.store(access, address, value);
            return Ok(());
        };
        if self.registers.is_fixed(registers[0]) {
            return Err(self.malformed("cannot write a kernel's parameter"));
        }
        for (index, register) in (0..).zip(registers) {
            let word = self.registers.ty(register).as_int();
            let new = if word.bits() > ty.bits() {
                let old = self.get(register);
                let old = self.b.as_int(old);
                self.b.insert(old, start, value)
            } else {
                self.b.extract(value, index * word.bits(), word)
            };
            self.set(register, new);
        }
        Ok(())
    }
}
