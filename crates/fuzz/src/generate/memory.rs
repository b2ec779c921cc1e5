//! Accesses that stay in bounds and never race.
//!
//! A thread writes only to areas of its own. Between barriers, it may read all of the block's tile.

use super::idioms::{RECORD_SIZES, small_numbers};
use super::{Generator, Place, edges};
use crate::case::Edit;
use warpsmith_check::Arg;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Entity, Op, Order, Ordering, ParamKind, Scope, SlotData, Space, Special,
    Symbol, SymbolData, Type, Value,
};

pub(super) const INPUT_BYTES: u32 = 4096;
const TABLE_BYTES: u32 = 64;
pub(super) const OWN_BYTES: u32 = 32;
const TILE_BYTES: u32 = 1024;
/// Each thread has this many outputs of each size. Neighbouring threads' lie side by side.
const OUTPUTS: u32 = 16;

const UPDATES: [Alu; 9] = {
    use Alu::*;
    [Add, And, Or, Xor, MinS, MinU, MaxS, MaxU, FAdd]
};
/// Each kind of update has this many bytes of counters to itself, so that their order is no matter.
const COUNTER_BYTES: u32 = 32;

/// The buffers, in the order of the parameters.
#[derive(Clone, Copy)]
pub(super) enum Buffer {
    Input,
    Output,
    Own,
    Counters,
    /// One for each thread, and one to spare.
    Records,
    SmallNumbers,
}

/// The symbols, in the order in which they are declared.
#[derive(Clone, Copy)]
pub(super) enum Variable {
    Table,
    Tile,
    Own,
}

#[derive(Clone, Default)]
pub(super) struct Buffers {
    /// Each [`Buffer`]'s address, in the function being written.
    pub pointers: Vec<Value>,
    pub is_in_callee: bool,
    uses_shared: bool,
    /// The thread's number in its block, and in its grid.
    pub numbers: Vec<Value>,
}

/// Memory that a thread may read anywhere, with a size that is a power of two and at least 16.
#[derive(Clone, Copy)]
pub(super) struct Area {
    pub space: Space,
    pub base: Value,
    pub bytes: u32,
    pub is_own: bool,
    /// Whether it is surely not private, and so takes atomics.
    pub takes_atomics: bool,
}

impl Generator {
    pub(super) fn pointer(&self, buffer: Buffer) -> Value {
        self.buffers.pointers[buffer as usize]
    }

    pub(super) fn record_bytes(&self) -> u32 {
        RECORD_SIZES[(self.case.seed / 4) as usize % RECORD_SIZES.len()]
    }

    pub(super) fn threads(&self) -> [u32; 2] {
        let in_block: u32 = self.sample.block.iter().product();
        [in_block, in_block * self.sample.grid.iter().product::<u32>()]
    }

    pub(super) fn declare_memory(&mut self) {
        let [in_block, in_grid] = self.threads();
        let mut data = self.random.fork();
        for (name, writable, contents) in [
            ("input", false, edges::bytes(&mut data, INPUT_BYTES)),
            ("output", true, vec![0; (4 * 8 * OUTPUTS * in_grid) as usize]),
            ("own", true, edges::bytes(&mut data.clone(), OWN_BYTES * in_grid)),
            ("counters", true, vec![0; 2 * UPDATES.len() * COUNTER_BYTES as usize]),
            (
                "records",
                true,
                edges::bytes(
                    &mut data.clone(),
                    (self.record_bytes() * (in_grid + 1)).next_multiple_of(16),
                ),
            ),
            ("small_numbers", false, small_numbers()),
        ] {
            let kind = ParamKind::Buffer { align: 16, writable };
            let pointer = self.param(name, kind, Type::I64, Arg::Buffer(contents));
            self.buffers.pointers.push(pointer);
        }
        let is_dynamic = self.random.bool();
        self.sample.shared_bytes = if is_dynamic { 16 * in_block } else { 0 };
        for (name, space, size, init) in [
            ("table", Space::Constant, Some(TABLE_BYTES), edges::bytes(&mut data, TABLE_BYTES - 8)),
            ("tile", Space::Shared, Some(TILE_BYTES), Vec::new()),
            ("mine", Space::Shared, (!is_dynamic).then_some(16 * in_block), Vec::new()),
        ] {
            self.sample.kernel.symbols.push(SymbolData {
                name: name.into(),
                space,
                size,
                align: 16,
                init,
            });
        }
        self.buffers.uses_shared = self.one_in(3) && self.keeps(1);
    }

    /// Whether a part of the prologue is wanted, which shrinking may then remove.
    fn keeps(&mut self, id: u32) -> bool {
        let is_kept = self.case.edits.get(&id) != Some(&Edit::Remove);
        if is_kept {
            self.sample.statements.push(id);
        }
        is_kept
    }

    pub(super) fn thread_in_block(&self) -> Value {
        self.buffers.numbers[0]
    }

    pub(super) fn shared_variable(&mut self, variable: Variable) -> Option<Value> {
        let op = Op::SymbolAddress(Symbol::new(variable as usize));
        self.buffers.uses_shared.then(|| self.b.value(op, &[], Type::I32))
    }

    /// `base + index * size`
    pub(super) fn element(&mut self, base: Value, index: Value, size: u32) -> Value {
        let index = self.b.resize(index, self.b.ty(base), false);
        let offset = self.b.alu_with(Alu::Mul, index, size.into());
        self.b.add(base, offset)
    }

    pub(super) fn open_areas(&mut self, place: Place) {
        let thread = self.linear(Special::ThreadIdx, self.sample.block);
        let block = self.linear(Special::BlockIdx, self.sample.grid);
        let number = self.element(thread, block, self.threads()[0]);
        self.buffers.numbers = vec![thread, number];
        self.remember("number", number, false);

        let pointers = self.buffers.pointers.clone();
        let (input, own) = (pointers[Buffer::Input as usize], pointers[Buffer::Own as usize]);
        let own = self.element(own, number, OWN_BYTES);
        let table =
            self.b.value(Op::SymbolAddress(Symbol::new(Variable::Table as usize)), &[], Type::I64);
        let mut areas = vec![
            (Space::Global, own, OWN_BYTES, true),
            (Space::Constant, input, INPUT_BYTES, false),
            (Space::Global, input, INPUT_BYTES, false),
            (Space::Constant, table, TABLE_BYTES, false),
        ];
        if let [Some(tile), Some(own)] =
            [Variable::Tile, Variable::Own].map(|it| self.shared_variable(it))
        {
            areas.push((Space::Shared, tile, TILE_BYTES, false));
            areas.push((Space::Shared, self.element(own, thread, 16), 16, true));
        }
        for index in 0..self.pick(&[0, 1, 1, 2]) {
            let (size, ty) = (self.pick(&[16, 32]), self.pick(&[Type::I32, Type::I64]));
            if self.keeps(place.id.wrapping_add(2 + index)) {
                let slot =
                    self.b.slots.push(SlotData { name: format!("slot{index}"), size, align: 16 });
                let base = self.b.value(Op::SlotAddress(slot), &[], Type::I32);
                self.fill(Space::Private, base, size, ty);
                areas.push((Space::Private, base, size, true));
            }
        }
        self.scope.areas.extend(areas.into_iter().map(|(space, base, bytes, is_own)| Area {
            space,
            base,
            bytes,
            is_own,
            takes_atomics: is_own && space != Space::Private,
        }));
        for (index, ty) in
            self.types.clone().into_iter().enumerate().filter(|(_, ty)| !ty.is_bool())
        {
            let start = self.b.alu_with(Alu::And, number, 255);
            let address = self.element(input, start, 8);
            let address = self.b.alu_with(Alu::Add, address, 128 * index as u64);
            let value = self.b.load(ty, Access::new(Space::Constant, 8), address);
            self.remember(("input", index), value, false);
        }
    }

    fn fill(&mut self, space: Space, base: Value, bytes: u32, ty: Type) {
        for offset in (0..bytes).step_by(ty.bytes() as usize) {
            let address = self.b.alu_with(Alu::Add, base, offset.into());
            let value = self.b.constant(ty, 0x0102_0304_0506_0708u64.rotate_left(offset));
            self.b.store(Access::new(space, ty.bytes()), address, value);
        }
    }

    /// Writes all of the block's shared memory, before any thread can end.
    pub(super) fn fill_shared(&mut self) {
        let [Some(tile), Some(own)] =
            [Variable::Tile, Variable::Own].map(|it| self.shared_variable(it))
        else {
            return;
        };
        let own = self.element(own, self.thread_in_block(), 16);
        self.fill(Space::Shared, own, 16, Type::I64);
        let (label, index) = self.b.begin_loop(&[self.thread_in_block()], &[]);
        let is_done = self.b.alu_with(Alu::LtU, index[0], u64::from(TILE_BYTES / 4));
        let is_done = self.b.not(is_done);
        self.b.when(is_done, |b| b.break_to(label, &[]));
        let (address, value) =
            (self.element(tile, index[0], 4), self.b.alu_with(Alu::Mul, index[0], 0x9e37_79b9));
        self.b.store(Access::new(Space::Shared, 4), address, value);
        let stride = self.threads()[0];
        let next = self.b.alu_with(Alu::Add, index[0], stride.into());
        self.b.continue_to(label, &[next]);
        self.b.end();
        self.b.emit(Op::Barrier, &[], &[]);
    }

    /// Writes a value to one of the thread's outputs, at times keeping a trace of what was there.
    pub(super) fn observe(&mut self, value: Value) {
        let (mut value, which) = (self.without_nan(value), self.random.u32(..OUTPUTS));
        if self.b.ty(value).is_bool() {
            value = self.b.resize(value, Type::I8, false);
        }
        let (ty, output) = (self.b.ty(value), self.pointer(Buffer::Output));
        let column = (ty.bytes().ilog2() * OUTPUTS + which) * 8 * self.threads()[1];
        let column = self.b.alu_with(Alu::Add, output, column.into());
        let (address, access) = (
            self.element(column, self.buffers.numbers[1], ty.bytes()),
            Access::new(Space::Global, ty.bytes()),
        );
        if self.random.bool() {
            let (old, new) =
                (self.b.load(ty.as_int(), access, address), self.b.bitcast(value, ty.as_int()));
            let old = self.b.alu_with(Alu::Mul, old, 5);
            value = self.b.add(old, new);
        }
        self.b.store(access, address, value);
    }

    fn area_where(&mut self, test: impl Fn(&Area) -> bool) -> Area {
        let areas: Vec<Area> = self.scope.areas.iter().copied().filter(test).collect();
        self.pick(&areas)
    }

    pub(super) fn own_area(&mut self) -> Area {
        self.area_where(|area| area.is_own)
    }

    fn generic(&mut self, area: Area) -> Area {
        let base = match area.space {
            Space::Generic => area.base,
            space => self.b.to_generic(space, area.base),
        };
        Area { space: Space::Generic, base, ..area }
    }

    /// An area, at times by a generic address, and at times one of two.
    fn area(&mut self, place: Place, test: fn(&Area) -> bool) -> Area {
        let (area, other) = (self.area_where(test), self.area_where(test));
        match self.random.u8(..8) {
            _ if place.is_simplified => area,
            0 => self.generic(area),
            1 => {
                let is_mixed = area.space != other.space;
                let [area, other] =
                    [area, other].map(|area| if is_mixed { self.generic(area) } else { area });
                let condition = self.operand(place, Type::BOOL, false);
                let base = self.b.select(condition, area.base, other.base);
                if is_mixed {
                    let space = self.pick(&[Space::Global, Space::Shared, Space::Private]);
                    let is_there = self.b.value(Op::IsInSpace(space), &[base], Type::BOOL);
                    self.produce(place, 9, is_there, false);
                }
                Area { base, bytes: area.bytes.min(other.bytes), ..area }
            }
            2 if !matches!(area.space, Space::Generic | Space::Constant) => {
                let generic = self.generic(area).base;
                Area {
                    base: self.b.value(
                        Op::FromGeneric(area.space),
                        &[generic],
                        area.space.address_type(),
                    ),
                    ..area
                }
            }
            _ => area,
        }
    }

    /// An index that often runs along the lanes, and may wrap round its type as it does.
    fn index(&mut self, place: Place) -> Value {
        let ty = self.int_type();
        if self.random.bool() {
            return self.operand(place, ty, false);
        }
        let number = self.pick(&self.buffers.numbers.clone());
        let number = self.b.resize(number, ty, false);
        let stride = self.pick(&[1, 1, 1, 1, 2, 3, u64::MAX]);
        let (scaled, start) =
            (self.b.alu_with(Alu::Mul, number, stride), self.operand(place, ty, true));
        self.b.add(scaled, start)
    }

    /// The address of `bytes` bytes in an area, and a predicate without which it may be outside.
    fn address(&mut self, place: Place, area: Area, bytes: u32, align: u32) -> [Value; 2] {
        let count = u64::from((area.bytes - bytes) / align + 1);
        let mut predicate =
            if self.one_in(4) { self.operand(place, Type::BOOL, false) } else { self.b.bool(true) };
        let (index, is_signed) = (self.index(place), self.random.bool());
        let wide =
            if self.b.ty(index) == Type::I64 || self.one_in(3) { Type::I64 } else { Type::I32 };
        let index = self.b.resize(index, wide, is_signed);
        let (fixed, is_inside) =
            (self.random.u64(..count), self.b.alu_with(Alu::LtU, index, count));
        let index = match self.random.u8(..24) {
            0..8 => self.b.constant(wide, fixed),
            8..13 => self.b.alu_with(Alu::And, index, (1 << count.ilog2()) - 1),
            13 => self.b.alu_with(Alu::RemU, index, count),
            14 => self.b.alu_with(Alu::MinU, index, count - 1),
            15 if area.bytes == INPUT_BYTES => {
                self.require(is_inside);
                index
            }
            16 | 17 => {
                // A check that holds, if the optimiser can see it or not.
                let index = self.b.alu_with(Alu::RemU, index, count);
                let is_inside = self.b.alu_with(Alu::LtU, index, count);
                self.require(is_inside);
                index
            }
            _ => {
                predicate = self.b.and(predicate, is_inside);
                index
            }
        };
        [self.element(area.base, index, align), predicate]
    }

    /// The type, the number of values, the access and its first two operands.
    fn shape(&mut self, place: Place, area: Area) -> (Type, usize, Access, [Value; 2]) {
        let ty = self.type_where(|ty| !ty.is_bool()).unwrap_or(Type::I32);
        let count = self.pick(&[1, 1, 1, 2, 4]).min(16 / ty.bytes());
        let bytes = ty.bytes() * count;
        let align = self.pick(&[bytes, bytes, bytes, bytes, ty.bytes(), 2, 1]).min(bytes);
        let mut access = Access::new(area.space, align);
        if self.one_in(8)
            && area.takes_atomics
            && area.space != Space::Generic
            && count == 1
            && align == bytes
        {
            access = access.ordered(Order::Relaxed, Scope::Device);
        }
        (ty, count as usize, access, self.address(place, area, bytes, align))
    }

    pub(super) fn load(&mut self, place: Place) {
        let area = self.area(place, |_| true);
        let (ty, count, access, args) = self.shape(place, area);
        let load = self.b.emit(Op::Load(access), &args, &vec![ty; count]);
        for (index, value) in self.b[load].results.clone().into_iter().enumerate() {
            self.produce(place, index, value, false);
        }
    }

    pub(super) fn store(&mut self, place: Place) {
        let area = self.area(place, |area| area.is_own);
        let (ty, count, access, args) = self.shape(place, area);
        let mut args = args.to_vec();
        for _ in 0..count {
            let value = self.operand(place, ty, false);
            args.push(self.without_nan(value));
        }
        self.b.emit(Op::Store(access), &args, &[]);
    }

    fn atomic(&mut self, place: Place, op: AtomicOp, ty: Type, area: Area) -> Value {
        let order = self.pick(&[
            Order::Relaxed,
            Order::Relaxed,
            Order::Acquire,
            Order::AcqRel,
            Order::SeqCst,
        ]);
        let access = Access::new(area.space, ty.bytes()).ordered(order, Scope::Device);
        let mut args = self.address(place, area, ty.bytes(), ty.bytes()).to_vec();
        for _ in 0..if op == AtomicOp::CompareExchange { 2 } else { 1 } {
            args.push(if ty.is_float() {
                // Small whole numbers add exactly, in any order.
                let whole = self.operand(place, Type::I32, false);
                let small = self.b.alu_with(Alu::And, whole, 1);
                self.b.convert(Alu::UnsignedToFloat, small, ty)
            } else {
                self.operand(place, ty, false)
            });
        }
        self.b.value(Op::Atomic(op, access), &args, ty)
    }

    /// An atomic that no other thread contends for, so that its result is fixed.
    pub(super) fn own_atomic(&mut self, place: Place) {
        let area = self.area(place, |area| area.takes_atomics);
        let update = AtomicOp::Update(self.pick(&UPDATES[..UPDATES.len() - 1]));
        let op = self.pick(&[update, update, AtomicOp::Exchange, AtomicOp::CompareExchange]);
        let ty = self.pick(&[Type::I32, Type::I64]);
        let old = self.atomic(place, op, ty, area);
        self.produce(place, 0, old, false);
    }

    /// An update of counters that all threads share.
    pub(super) fn shared_atomic(&mut self, place: Place) {
        let (kind, is_wide) = (self.random.usize(..UPDATES.len()), self.random.bool());
        let types = if UPDATES[kind] == Alu::FAdd {
            [Type::F32, Type::F64]
        } else {
            [Type::I32, Type::I64]
        };
        let offset = (2 * kind as u32 + u32::from(is_wide)) * COUNTER_BYTES;
        let base = self.b.alu_with(Alu::Add, self.pointer(Buffer::Counters), offset.into());
        let area = Area {
            space: Space::Global,
            base,
            bytes: COUNTER_BYTES,
            is_own: false,
            takes_atomics: true,
        };
        self.atomic(place, AtomicOp::Update(UPDATES[kind]), types[usize::from(is_wide)], area);
        if self.one_in(4) {
            let scope = self.pick(&[Scope::Block, Scope::Device, Scope::System]);
            self.b.emit(Op::Fence(Ordering { order: Order::SeqCst, scope }), &[], &[]);
        }
    }

    /// Changes the block's tile, between two barriers.
    pub(super) fn publish(&mut self, place: Place) {
        if !self.is_converged() {
            return;
        }
        self.b.emit(Op::Barrier, &[], &[]);
        let Some(base) = self.shared_variable(Variable::Tile) else { return };
        if self.one_in(3) {
            let area = Area {
                space: Space::Shared,
                base,
                bytes: TILE_BYTES,
                is_own: false,
                takes_atomics: true,
            };
            let update = AtomicOp::Update(self.pick(&UPDATES[..UPDATES.len() - 1]));
            self.atomic(place, update, Type::I32, area);
        } else {
            let shuffle = self.pick(&[0, 0, 1, 32, 37]);
            let index = self.b.alu_with(Alu::Xor, self.thread_in_block(), shuffle);
            let (address, value) =
                (self.element(base, index, 4), self.operand(place, Type::I32, false));
            self.b.store(Access::new(Space::Shared, 4), address, value);
        }
        self.b.emit(Op::Barrier, &[], &[]);
    }
}
