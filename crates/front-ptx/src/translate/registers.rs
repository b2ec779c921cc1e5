//! Reading and writing operands. A register has a width but no real type, so each use converts.

use super::Translator;
use super::unit::function_address;
use crate::syntax::{Function, Operand, Register, Statement, VariableId};
use crate::{Result, invalid, unsupported};
use warpsmith_ir::{Alu, Builder, Diagnostic, Entity, Local, SideTable, Span, Table, Type, Value};
use warpsmith_lower::structurize::{Graph, Node};

pub struct Registers {
    all: Table<Register, State>,
    /// The last value that each block writes to each register.
    writes: Vec<(Node, Register, Value, Span)>,
    /// The value of each local that is written only once.
    only_values: SideTable<Local, Option<Value>>,
    /// The carry of `add.cc`.
    pub carry: Register,
}

#[derive(Clone, Copy)]
struct State {
    ty: Type,
    /// How many instructions may write it.
    writers: u32,
    /// Its value wherever it is defined: a constant, or a parameter.
    fixed: Option<Value>,
    /// The last block to use it, its value there, and that block's entry in `writes`.
    latest: Option<(Node, Value, Option<usize>)>,
    local: Option<Local>,
}

impl Registers {
    pub fn new(function: &Function) -> Self {
        let mut registers = Self {
            all: Table::default(),
            writes: Vec::new(),
            only_values: SideTable::default(),
            carry: Register::new(function.registers.len()),
        };
        for &ty in function.registers.values() {
            let register = registers.add(ty.whole());
            registers.all[register].writers = 0;
        }
        registers.add(Type::BOOL);
        let written = function.statements.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) if !instruction.opcode.starts_with("bar.warp") => {
                instruction.operands.first().filter(|first| !matches!(first, Operand::Address(..)))
            }
            _ => None,
        });
        for operand in written.chain(&function.params) {
            operand.leaves(&mut |leaf| {
                if let Operand::Register(register) | Operand::Part(register, _) = *leaf {
                    registers.all[register].writers += 1;
                }
            });
        }
        registers
    }

    /// A register that the text does not name.
    pub fn add(&mut self, ty: Type) -> Register {
        self.all.push(State { ty, writers: u32::MAX, fixed: None, latest: None, local: None })
    }

    pub fn ty(&self, register: Register) -> Type {
        self.all[register].ty
    }

    /// Gives a register one value, visible everywhere.
    pub fn fix(&mut self, register: Register, value: Value) {
        self.all[register].fixed = Some(value);
    }

    pub fn is_fixed(&self, register: Register) -> bool {
        self.all[register].fixed.is_some()
    }

    /// What was written to a local, if only one instruction writes it. It is not in scope.
    pub fn only_value(&self, local: Local) -> Option<Value> {
        self.only_values[local]
    }

    /// Ends each block with a store of the registers that other blocks read.
    pub fn store_shared_values(&self, b: &mut Builder, graph: &Graph) {
        for &(node, register, value, span) in &self.writes {
            if let State { local: Some(local), ty, .. } = self.all[register] {
                b.switch_to(graph.region(node));
                b.span = span;
                let value = b.bitcast(value, ty);
                b.set(local, value);
            }
        }
    }
}

impl Translator<'_, '_> {
    /// The register's bits, as any type of its width.
    pub(super) fn get(&mut self, register: Register) -> Value {
        let state = &mut self.registers.all[register];
        match (state.fixed, state.latest) {
            (Some(value), _) => value,
            (_, Some((node, value, _))) if node == self.node => value,
            (_, latest) => {
                let is_new = state.local.is_none();
                let local = *state.local.get_or_insert_with(|| self.b.local(state.ty));
                if is_new && state.writers == 1 {
                    self.registers.only_values[local] = latest.map(|(_, value, _)| value);
                }
                let value = self.b.get(local);
                state.latest = Some((self.node, value, None));
                value
            }
        }
    }

    /// Writes a value of the register's width, where the instruction's predicate holds.
    pub(super) fn set(&mut self, register: Register, mut value: Value) {
        if let Some(guard) = self.guard {
            let old = self.get(register);
            let old = self.b.bitcast(old, self.b.ty(value));
            value = self.b.select(guard, value, old);
        }
        let Registers { all, writes, .. } = &mut self.registers;
        let state = &mut all[register];
        if state.writers == 1 && self.b.bits(value).is_some() {
            state.fixed = Some(value);
        }
        let write = (self.node, register, value, self.b.span);
        let index = match state.latest {
            Some((node, _, Some(index))) if node == self.node => index,
            _ => {
                writes.push(write);
                writes.len() - 1
            }
        };
        writes[index] = write;
        state.latest = Some((self.node, value, Some(index)));
    }

    /// An operand's value as a `ty`. A wider register gives its low bits.
    pub(super) fn read(&mut self, operand: &Operand, ty: Type) -> Result<Value> {
        let value = match *operand {
            Operand::Register(register) => self.get(register),
            Operand::Not(register) if self.registers.ty(register).is_bool() => {
                let value = self.get(register);
                self.b.not(value)
            }
            Operand::Sum(..) if !ty.is_int() => {
                return Err(unsupported("a constant can be added only to an integer operand"));
            }
            Operand::Sum(register, offset) => {
                let value = self.read(&Operand::Register(register), ty)?;
                self.b.alu_with(Alu::Add, value, offset as u64)
            }
            Operand::Number(number) => match number.bits(ty) {
                Some(bits) => self.b.constant(ty, bits),
                None => return Err(self.malformed("cannot take a float here")),
            },
            Operand::Variable(id, offset) => self.address_as(id, offset, ty)?,
            Operand::Name(ref name) => match self.tree.function(name) {
                Some(id) => self.b.i64(function_address(id)),
                None => self.special_register(name)?,
            },
            Operand::Vector(ref parts) if matches!(parts.len(), 2 | 4) => {
                let part = self.part_type(ty, parts.len())?;
                let parts = self.read_each(parts, part)?;
                self.b.pack(&parts, ty.as_int())
            }
            _ => return Err(self.malformed("has an operand of the wrong kind")),
        };
        self.check_width(self.b.ty(value), ty)?;
        Ok(self.b.resize(value, ty, false))
    }

    /// As [`read`](Self::read), but an offset may come in a register of 8 or 16 bits.
    pub(super) fn read_address(&mut self, operand: &Operand, ty: Type) -> Result<Value> {
        match *operand {
            Operand::Register(register)
                if ty == Type::I32
                    && matches!(self.registers.ty(register), Type::I8 | Type::I16) =>
            {
                let offset = self.get(register);
                Ok(self.b.resize(offset, ty, false))
            }
            _ => self.read(operand, ty),
        }
    }

    pub(super) fn read_each(&mut self, operands: &[Operand], ty: Type) -> Result<Vec<Value>> {
        operands.iter().map(|operand| self.read(operand, ty)).collect()
    }

    /// Writes `value`, extending it if the register is wider.
    pub(super) fn write(&mut self, operand: &Operand, value: Value, signed: bool) -> Result<()> {
        let ty = self.b.ty(value);
        match *operand {
            Operand::Sink => {}
            Operand::Register(register) => {
                let held = self.registers.ty(register);
                self.check_width(held, ty)?;
                let wider = held.bits() > ty.bits();
                let value = if wider { self.b.resize(value, held, signed) } else { value };
                self.set(register, value);
            }
            Operand::Vector(ref parts) if matches!(parts.len(), 2 | 4) => {
                let part = self.part_type(ty, parts.len())?;
                for (index, operand) in (0..).zip(parts) {
                    let piece = self.b.extract(value, index * part.bits(), part);
                    self.write(operand, piece, false)?;
                }
            }
            Operand::Name(ref name) => return Err(invalid(format!("`{name}` is not a register"))),
            _ => return Err(self.malformed("needs a register for its result")),
        }
        Ok(())
    }

    pub(super) fn write_each(&mut self, operands: &[Operand], values: &[Value]) -> Result<()> {
        operands.iter().zip(values).try_for_each(|(to, &value)| self.write(to, value, false))
    }

    fn part_type(&self, whole: Type, count: usize) -> Result<Type> {
        Type::int(whole.bits() / count as u32).ok_or_else(|| self.malformed("has too many parts"))
    }

    fn check_width(&self, held: Type, used: Type) -> Result<()> {
        match (held.is_bool(), used.is_bool()) {
            (true, false) => Err(self.malformed("has a predicate where it needs a number")),
            (false, true) => Err(self.malformed("has a number where it needs a predicate")),
            _ if held.bits() < used.bits() => {
                let (held, used) = (held.bits(), used.bits());
                Err(self.malformed(&format!("has a {held}-bit operand where it needs {used} bits")))
            }
            _ => Ok(()),
        }
    }

    fn address_as(&mut self, id: VariableId, offset: i64, ty: Type) -> Result<Value> {
        let (_, address) = self.address_of(id)?;
        if self.b.ty(address).bits() > ty.bits() {
            let name = &self.tree.variables[id].name;
            return Err(unsupported(format!("the address of `{name}` needs a wider register")));
        }
        let address = self.b.resize(address, ty.as_int(), false);
        Ok(self.b.alu_with(Alu::Add, address, offset as u64))
    }
}

/// Access to the operands of the instruction in hand.
impl<'a> Translator<'_, 'a> {
    pub(super) fn exactly<const N: usize>(&self) -> Result<&'a [Operand; N]> {
        self.operands.try_into().map_err(|_| self.miscounted(N))
    }

    pub(super) fn miscounted(&self, wanted: usize) -> Diagnostic {
        self.malformed(&format!("has {} operands, not {wanted}", self.operands.len()))
    }

    /// All the operands after the result.
    pub(super) fn sources<const N: usize>(&mut self, types: [Type; N]) -> Result<[Value; N]> {
        if self.operands.len() != N + 1 {
            return Err(self.miscounted(N + 1));
        }
        let mut values = [Value::new(0); N];
        for (index, ty) in types.into_iter().enumerate() {
            values[index] = self.read(&self.operands[index + 1], ty)?;
        }
        Ok(values)
    }

    /// Writes the first operand, once the others are read.
    pub(super) fn result(&mut self, value: Value) -> Result<()> {
        self.write(&self.operands[0], value, false)
    }

    /// The two sides of a first operand that may be `d|p`.
    pub(super) fn results(&self) -> (&'a Operand, Option<&'a Operand>) {
        match &self.operands[0] {
            Operand::Pair(pair) => (&pair[0], Some(&pair[1])),
            only => (only, None),
        }
    }

    /// The `count` elements of a vector. One needs no braces.
    pub(super) fn elements(&self, operand: &'a Operand, count: usize) -> Result<&'a [Operand]> {
        match operand {
            Operand::Vector(elements) if elements.len() == count => Ok(elements),
            _ if count == 1 => Ok(std::slice::from_ref(operand)),
            _ => Err(self.malformed(&format!("needs a vector of {count} registers"))),
        }
    }

    pub(super) fn immediate(&self, value: Value) -> Result<u64> {
        self.b.bits(value).ok_or_else(|| self.malformed("needs a constant operand"))
    }
}
