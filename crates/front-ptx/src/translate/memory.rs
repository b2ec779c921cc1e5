//! Moves, loads, stores, addresses and asynchronous copies.

use super::Translator;
use super::params::Home;
use crate::syntax::{Operand, StateSpace, VariableId};
use crate::types::PtxType;
use crate::{Result, unsupported};
use warpsmith_ir::{Access, Alu, ClusterOp, Op, Order, Ordering, Scope, Space, Type, Value};
use warpsmith_lower::import::VOLATILE;

const ORDERS: &[(&str, Order)] = &[
    ("relaxed", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcqRel),
    ("sc", Order::SeqCst),
];
const SCOPES: &[(&str, Scope)] = &[
    ("cta", Scope::Block),
    ("cluster", Scope::Cluster),
    ("gpu", Scope::Device),
    ("gl", Scope::Device),
    ("sys", Scope::System),
];

/// What a load or a store moves.
struct Transfer<'a> {
    ty: PtxType,
    registers: &'a [Operand],
    space: Option<StateSpace>,
    atomic: Option<Ordering>,
}

impl<'a> Translator<'_, 'a> {
    /// Takes the modifiers that only guide caches, and drops the operand of `.L2::cache_hint`.
    pub(super) fn ignore_cache_hints(&mut self) {
        if self.modifiers.flag("L2::cache_hint") {
            self.operands = self.operands.split_last().map_or(&[], |(_, others)| others);
        }
        self.modifiers.ignore(|word| {
            let is_policy = matches!(word, "ca" | "cg" | "cs" | "lu" | "wb" | "wt" | "weak");
            is_policy || word.starts_with("L1::") || word.starts_with("L2::")
        });
    }

    pub(super) fn ordering(&mut self, usual: Order) -> Ordering {
        let order = self.modifiers.pick(ORDERS).unwrap_or(usual);
        Ordering { order, scope: self.modifiers.pick(SCOPES).unwrap_or(Scope::Device) }
    }

    /// Takes the type and the length of a vector. 128 bits are two halves.
    pub(super) fn vector_type(&mut self) -> Result<(PtxType, usize)> {
        if self.modifiers.flag("b128") {
            return Ok((PtxType::named("b64").expect("it is a type"), 2));
        }
        let count = self.modifiers.pick(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        Ok((self.data_type()?, count))
    }

    pub(super) fn state_space(&mut self) -> Option<StateSpace> {
        self.modifiers.take(|word| match word {
            "shared::cluster" => Some(StateSpace::Cluster),
            _ => StateSpace::named(word),
        })
    }

    fn space_in_ir(&self, space: Option<StateSpace>) -> Space {
        match space {
            None | Some(StateSpace::Cluster) => Space::Generic,
            Some(StateSpace::Global) => Space::Global,
            Some(StateSpace::Const) => Space::Constant,
            Some(StateSpace::Shared) => Space::Shared,
            Some(StateSpace::Param)
                if self.function.is_entry || self.opcode.contains("::entry") =>
            {
                Space::Constant
            }
            Some(StateSpace::Local | StateSpace::Param) => Space::Private,
        }
    }

    /// The place that `[base + offset]` names. A variable's own space overrules the instruction's.
    pub(super) fn place(
        &mut self,
        operand: &Operand,
        space: Option<StateSpace>,
    ) -> Result<(Space, Value)> {
        let (base, offset) = match operand {
            Operand::Address(base, offset) => (&**base, *offset),
            Operand::Variable(..) => (operand, 0),
            _ => return Err(self.malformed("needs an address in brackets")),
        };
        let (space, start) = match *base {
            Operand::Variable(id, inner) => {
                let (space, start) = self.address_of(id)?;
                (space, self.b.alu_with(Alu::Add, start, inner as u64))
            }
            _ if space == Some(StateSpace::Cluster) => {
                let start = self.read(base, Type::I32)?;
                let address = self.b.alu_with(Alu::Add, start, offset as u64);
                return Ok((Space::Generic, self.on_cluster(ClusterOp::ToGeneric, &[address])));
            }
            _ => {
                let space = self.space_in_ir(space);
                (space, self.read_address(base, space.address_type())?)
            }
        };
        Ok((space, self.b.alu_with(Alu::Add, start, offset as u64)))
    }

    /// The place that an operand names, which the instruction needs to be in `wanted`.
    pub(super) fn place_in(
        &mut self,
        operand: &Operand,
        stated: Option<StateSpace>,
        wanted: Space,
    ) -> Result<Value> {
        match self.place(operand, stated)? {
            (space, address) if space == wanted => Ok(address),
            (Space::Generic, address) => Ok(self.leave_generic(wanted, address)),
            (space, address) if wanted == Space::Generic => Ok(self.b.to_generic(space, address)),
            _ => Err(self.malformed("has an address in the wrong state space")),
        }
    }

    fn leave_generic(&mut self, space: Space, address: Value) -> Value {
        self.b.value(Op::FromGeneric(space), &[address], space.address_type())
    }

    pub(super) fn copy(&mut self) -> Result<()> {
        let [to, from] = self.exactly()?;
        let (ty, count) = match self.modifiers.peek_type() {
            Some(ty) if ty.element.is_bool() => (self.type_that(|_| true)?, 1),
            _ => self.vector_type()?,
        };
        // A 128-bit register is two halves, which four quarters may fill or be filled from.
        let in_halves = |operand: &'a Operand| match operand {
            Operand::Vector(parts) if ty.whole() == Type::I64 && (count, parts.len()) == (2, 4) => {
                Ok(parts.chunks(2).map(|half| Operand::Vector(half.into())).collect())
            }
            _ => self.elements(operand, count).map(<[_]>::to_vec),
        };
        let (to, from): (Vec<_>, Vec<_>) = (in_halves(to)?, in_halves(from)?);
        let values = self.read_each(&from, ty.whole())?;
        self.write_each(&to, &values)
    }

    fn transfer(&mut self, registers: &'a Operand) -> Result<Transfer<'a>> {
        let (ty, count) = self.vector_type()?;
        let space = self.state_space();
        self.modifiers.flag("mmio");
        // `.cv` fetches again each time, as a volatile load does.
        let atomic = match self.modifiers.one_of(&["volatile", "cv"]) {
            Some(_) => Some(VOLATILE),
            None => self.modifiers.pick(&ORDERS[..3]).map(|order| self.ordering(order)),
        };
        Ok(Transfer { ty, registers: self.elements(registers, count)?, space, atomic })
    }

    /// The parameter held in registers that an address names, and the offset in it.
    fn parameter_at(&self, address: &Operand) -> Option<(VariableId, i64)> {
        let Operand::Address(base, offset) = address else { return None };
        let Operand::Variable(id, inner) = **base else { return None };
        let in_registers = matches!(self.homes.get(&id), Some(Home::Registers { .. }));
        in_registers.then_some((id, offset.wrapping_add(inner)))
    }

    /// The type and the count of the words that carry an atomic vector whole. The ISA promises only its elements,
    /// but cards move up to 16 bytes at once, and CUB's look-back counts on that.
    fn whole_words(transfer: &Transfer, space: Space) -> Option<(Access, Type, usize)> {
        let atomic = transfer.atomic.filter(|it| it.scope != Scope::Volatile)?;
        let bytes = transfer.ty.whole().bytes() * transfer.registers.len() as u32;
        if transfer.registers.len() == 1
            || bytes > 16
            || !matches!(space, Space::Global | Space::Generic)
        {
            return None;
        }
        let access = Access { atomic: Some(atomic), ..Access::new(space, bytes) };
        Some((access, Type::int(8 * bytes.min(8))?, bytes.div_ceil(8) as usize))
    }

    fn load_from(&mut self, transfer: &Transfer, space: Space, start: Value) -> Vec<Value> {
        let (ty, predicate) = (transfer.ty.whole(), self.predicate());
        let mut values = Vec::new();
        if let Some((access, word_type, count)) = Self::whole_words(transfer, space) {
            for word in
                self.b.results_of(Op::Load(access), &[start, predicate], &[word_type; 2][..count])
            {
                let starts = (0..word_type.bits()).step_by(ty.bits() as usize);
                values.extend(starts.map(|start| self.b.extract(word, start, ty)));
            }
            return values;
        }
        for (access, address, elements) in self.pieces(transfer, space, start) {
            values.extend(self.b.results_of(
                Op::Load(access),
                &[address, predicate],
                &[ty; 4][..elements.len()],
            ));
        }
        values
    }

    /// Cuts a transfer into accesses that the IR has: each with its address and its elements.
    fn pieces(
        &mut self,
        transfer: &Transfer,
        space: Space,
        start: Value,
    ) -> Vec<(Access, Value, std::ops::Range<usize>)> {
        let (size, count) = (transfer.ty.whole().bytes() as usize, transfer.registers.len());
        let atomic = transfer.atomic.filter(|_| !matches!(space, Space::Private | Space::Constant));
        let step = if atomic.is_some() { 1 } else { count.min(4).min(16 / size) };
        let piece = |first: usize| {
            let align = if first == 0 { size * count } else { size * step };
            let access = Access { atomic, ..Access::new(space, align as u32) };
            (access, self.b.alu_with(Alu::Add, start, (first * size) as u64), first..first + step)
        };
        (0..count).step_by(step).map(piece).collect()
    }

    pub(super) fn load(&mut self) -> Result<()> {
        self.ignore_cache_hints();
        let [registers, address] = self.exactly()?;
        let transfer = self.transfer(registers)?;
        let (ty, never_written) = (transfer.ty.whole(), self.modifiers.flag("nc"));
        let mut values = Vec::new();
        if let Some((id, start)) = self.parameter_at(address) {
            for index in 0..transfer.registers.len() as i64 {
                values.push(self.read_parameter(
                    id,
                    start.wrapping_add(index * i64::from(ty.bytes())),
                    ty,
                )?);
            }
        } else {
            let (space, start) = self.place(address, transfer.space)?;
            let space =
                if never_written && space == Space::Global { Space::Constant } else { space };
            values = self.load_from(&transfer, space, start);
        }
        let mut targets = transfer.registers.iter().zip(values);
        targets
            .try_for_each(|(register, value)| self.write(register, value, transfer.ty.is_signed()))
    }

    pub(super) fn store(&mut self) -> Result<()> {
        self.ignore_cache_hints();
        let [address, registers] = self.exactly()?;
        let transfer = self.transfer(registers)?;
        let ty = transfer.ty.whole();
        let values = self.read_each(transfer.registers, ty)?;
        if let Some((id, start)) = self.parameter_at(address) {
            return (0..).zip(values).try_for_each(|(index, value)| {
                self.write_parameter(id, start.wrapping_add(index * i64::from(ty.bytes())), value)
            });
        }
        let (space, start) = self.writable_place(address, transfer.space)?;
        let predicate = self.predicate();
        self.signalled |= transfer.atomic.is_some();
        if let Some((access, word_type, count)) = Self::whole_words(&transfer, space) {
            let bits: Vec<_> = values.iter().map(|&value| self.b.as_int(value)).collect();
            let words = bits.chunks(bits.len() / count).map(|parts| self.b.pack(parts, word_type));
            let args: Vec<_> = [start, predicate].into_iter().chain(words).collect();
            self.b.emit(Op::Store(access), &args, &[]);
            return Ok(());
        }
        for (access, address, elements) in self.pieces(&transfer, space, start) {
            self.b.emit(
                Op::Store(access),
                &[&[address, predicate], &values[elements]].concat(),
                &[],
            );
        }
        Ok(())
    }

    pub(super) fn writable_place(
        &mut self,
        operand: &Operand,
        space: Option<StateSpace>,
    ) -> Result<(Space, Value)> {
        match self.place(operand, space)? {
            (Space::Constant, _) => Err(self.malformed("writes constant memory")),
            place => Ok(place),
        }
    }

    fn stated_space(&mut self) -> Result<Space> {
        match self.modifiers.take(StateSpace::named) {
            // Only a kernel's parameters have a window of their own, whichever function asks.
            Some(StateSpace::Param) => Ok(Space::Constant),
            None => Err(self.malformed("needs a state space")),
            space => Ok(self.space_in_ir(space)),
        }
    }

    pub(super) fn convert_address(&mut self) -> Result<()> {
        let from_generic = self.modifiers.flag("to");
        let spans_cluster = self.modifiers.flag("shared::cluster");
        let mut space = if spans_cluster { Space::Shared } else { self.stated_space()? };
        if self.int_type()?.element != Type::I64 {
            return Err(unsupported(format!("`{}` needs 64-bit addresses", self.opcode)));
        }
        let converted = if from_generic {
            let [generic] = self.sources([Type::I64])?;
            if space.address_type() == Type::I64 {
                self.leave_generic(space, generic)
            } else if spans_cluster || space == Space::Shared && self.unit.maps_addresses {
                // CUDA's headers convert another block's address as they do their own, and cards allow it.
                let address = self.on_cluster(ClusterOp::FromGeneric, &[generic]);
                self.b.resize(address, Type::I64, false)
            } else {
                let offset = self.leave_generic(space, generic);
                self.b.resize(offset, Type::I64, false)
            }
        } else {
            let address = match self.exactly()? {
                [_, variable @ Operand::Variable(..)] => {
                    let place = self.place(variable, None)?;
                    space = place.0;
                    place.1
                }
                [_, number] => self.read(number, space.address_type())?,
            };
            if spans_cluster && space == Space::Shared {
                self.on_cluster(ClusterOp::ToGeneric, &[address])
            } else {
                self.b.to_generic(space, address)
            }
        };
        self.result(converted)
    }

    pub(super) fn test_space(&mut self) -> Result<()> {
        if self.modifiers.flag("shared::cluster") {
            let address = self.sources([Type::I64])?;
            let inside = self.on_cluster(ClusterOp::Holds, &address);
            return self.result(inside);
        }
        let space = self.stated_space()?;
        if space == Space::Constant {
            let why = "constant memory is not told apart from global";
            return Err(unsupported(format!("`{}` is not supported: {why}", self.opcode)));
        }
        let [address] = self.sources([Type::I64])?;
        let inside = self.b.value(Op::IsInSpace(space), &[address], Type::BOOL);
        self.result(inside)
    }

    /// A cache policy is only ever a hint, so any value serves.
    pub(super) fn create_policy(&mut self) -> Result<()> {
        self.modifiers.ignore(|_| true);
        let policy = self.b.i64(0);
        self.write(self.operands.first().ok_or_else(|| self.miscounted(1))?, policy, false)
    }

    pub(super) fn async_copy(&mut self) -> Result<()> {
        self.modifiers.flag("async");
        if self.modifiers.flag("bulk") {
            return self.bulk();
        }
        if self.modifiers.flag("mbarrier") {
            return self.arrive_after_copies();
        }
        let steps: &[Op] = match self.modifiers.one_of(&["commit_group", "wait_group", "wait_all"])
        {
            Some("commit_group") => &[Op::AsyncCommit],
            Some("wait_all") => &[Op::AsyncCommit, Op::AsyncWait { pending: 0 }],
            Some(_) => {
                let [pending] = self.exactly()?;
                let pending = self.read(pending, Type::I32)?;
                &[Op::AsyncWait { pending: self.immediate(pending)?.min(255) as u8 }]
            }
            None => return self.start_copy(),
        };
        for &step in steps {
            self.b.emit(step, &[], &[]);
        }
        Ok(())
    }

    fn start_copy(&mut self) -> Result<()> {
        self.ignore_cache_hints();
        let spaces =
            [self.modifiers.take(StateSpace::named), self.modifiers.take(StateSpace::named)];
        let [to, from, size, rest @ ..] = self.operands else { return Err(self.miscounted(3)) };
        let to = self.place_in(to, spaces[0], Space::Shared)?;
        let from = self.place_in(from, spaces[1], Space::Global)?;
        let size = self.read(size, Type::I32)?;
        let bytes @ (4 | 8 | 16) = self.immediate(size)? else {
            return Err(self.malformed("copies 4, 8 or 16 bytes"));
        };
        let to_read = match rest {
            [] => size,
            [ignore @ (Operand::Register(register) | Operand::Not(register))]
                if self.registers.ty(*register).is_bool() =>
            {
                let ignore = self.read(ignore, Type::BOOL)?;
                self.b.replace_if(ignore, size, 0)
            }
            [count] => self.read(count, Type::I32)?,
            _ => return Err(self.miscounted(4)),
        };
        self.b.emit(Op::AsyncCopy { bytes: bytes as u8 }, &[to, from, to_read], &[]);
        Ok(())
    }
}
