//! Loads, stores, atomics and barriers, under Vulkan's memory model.
//!
//! A global address becomes a pointer as it stands. Shared memory is an array, or if it is used with
//! several types, an array of each that all overlap. Private memory is an array of words.

use super::Emitter;
use super::module::Id;
use crate::Feature;
use crate::lower::TileStep;
use spirv::{
    Capability, Decoration, MemoryAccess, MemorySemantics as Semantics, Op as S, StorageClass, Word,
};
use std::collections::BTreeMap;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Axis, Function, InstData, Op, Order, Ordering, Scope, Space, Special,
    Type, Value,
};
use warpsmith_opt::address::{moved, split};

/// The type and the number of the values in one element of an array.
type Element = (Type, usize);

/// What cooperative matrices are read from.
pub const QUAD: Element = (Type::I32, 4);

/// The variables, each made when it is first used.
pub struct Arrays {
    shared: BTreeMap<Element, Option<Id>>,
    private: Option<Id>,
    tables: Option<Id>,
}

impl Arrays {
    pub fn of(function: &Function, tile_steps: &[TileStep]) -> Self {
        let mut shared = BTreeMap::from_iter(tile_steps.first().map(|_| (QUAD, None)));
        function.walk(function.body, &mut |_, inst| {
            if inst.op.access().is_some_and(|access| access.space == Space::Shared) {
                shared.insert(element_of(function, inst), None);
            }
        });
        Self { shared, private: None, tables: None }
    }
}

/// Memory holds integers, except where floats are added to it.
fn element_of(function: &Function, inst: &InstData) -> Element {
    let (values, adds_floats) =
        (moved(inst), matches!(inst.op, Op::Atomic(AtomicOp::Update(Alu::FAdd), _)));
    let ty = function.ty(values[0]);
    (if adds_floats { ty } else { ty.as_int() }, values.len())
}

pub struct Place {
    pointer: Id,
    ty: Id,
    /// The memory operands of a plain load or store.
    operands: Vec<Word>,
}

impl Emitter<'_> {
    fn place(&mut self, access: Access, data: &InstData) -> Place {
        let (element @ (ty, count), address) = (element_of(self.function, data), data.args[0]);
        if access.atomic.is_some() && ty == Type::I64 {
            self.require(Capability::Int64Atomics);
            (access.space == Space::Shared).then(|| self.need(Feature::SharedInt64Atomics));
        }
        let (class, mut path, flags) = match access.space {
            Space::Global | Space::Constant => {
                let mut address = self.operand(address);
                if self.options.is_for_lavapipe && matches!(data.op, Op::Load(_)) {
                    address = self.seemingly_varying(address);
                }
                return self.global_place(access, address, ty, count);
            }
            Space::Shared => (
                StorageClass::Workgroup,
                self.shared_array(element),
                MemoryAccess::NON_PRIVATE_POINTER,
            ),
            Space::Private => {
                (StorageClass::Function, vec![self.private_array()], MemoryAccess::NONE)
            }
            Space::Generic => (StorageClass::Private, vec![self.table_array()], MemoryAccess::NONE),
        };
        path.push(self.index(address, ty.bytes() * count as u32));
        let ty = self.vector_type(ty, count);
        let pointer = self.module.pointer(class, ty);
        Place {
            pointer: self.put(S::AccessChain, pointer, &path),
            ty,
            operands: vec![flags.bits()],
        }
    }

    /// Lavapipe runs some code with no lane active, and then still loads from a uniform address.
    fn seemingly_varying(&mut self, address: Id) -> Id {
        self.module.declare(Capability::GroupNonUniform);
        let (rows, shift) = (self.special(Special::GridDim(Axis::Y)), self.module.word(16));
        let (zero, lane) = (
            self.compute(S::ShiftRightLogical, Type::I32, &[rows, shift]),
            self.subgroup_lane_bits(!0),
        );
        let zero = self.compute(S::IMul, Type::I32, &[zero, lane]);
        let zero = self.compute(S::UConvert, Type::I64, &[zero]);
        self.compute(S::IAdd, Type::I64, &[address, zero])
    }

    pub(super) fn global_place(
        &mut self,
        access: Access,
        address: Id,
        ty: Type,
        count: usize,
    ) -> Place {
        match ty.bits() {
            8 => self.require(Capability::StorageBuffer8BitAccess),
            16 => self.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let (size, ty) = (ty.bytes() * count as u32, self.vector_type(ty, count));
        let (class, is_read_only) =
            (StorageClass::PhysicalStorageBuffer, access.space == Space::Constant);
        // Only a member of a block can be marked as never written.
        let key = [ty, is_read_only.into()];
        let block =
            self.module.once(S::MemberDecorate, &key, |it| it.block(&[(ty, 0)], is_read_only));
        let [to_block, to_member] = [block, ty].map(|to| self.module.pointer(class, to));
        let (whole, first) =
            (self.put(S::ConvertUToPtr, to_block, &[address]), self.module.word(0));
        let mut flags = MemoryAccess::ALIGNED;
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, !is_read_only);
        let pointer = self.put(S::AccessChain, to_member, &[whole, first]);
        Place { pointer, ty, operands: vec![flags.bits(), size] }
    }

    /// The index of the element at an address. A constant offset is added last, so that the driver
    /// can fold it into its instruction.
    fn index(&mut self, address: Value, size: u32) -> Id {
        if let Some(bits) = self.function.bits(address) {
            return self.module.word(bits as u32 / size);
        }
        let (base, offset) = Some(split(self.function, address))
            .filter(|&(_, offset)| offset % size as i32 == 0 && offset.unsigned_abs() < 1 << 24)
            .unwrap_or((address, 0));
        let mut index = self.operand(base);
        if self.function.ty(base) == Type::I64 {
            index = self.compute(S::UConvert, Type::I32, &[index]);
        }
        let steps =
            [(S::ShiftRightArithmetic, size.ilog2()), (S::IAdd, (offset / size as i32) as Word)];
        steps.into_iter().filter(|&(_, by)| by != 0).fold(index, |index, (op, by)| {
            let by = self.module.word(by);
            self.compute(op, Type::I32, &[index, by])
        })
    }

    /// The start of an access chain into the array with these elements.
    pub(super) fn shared_array(&mut self, element: Element) -> Vec<Id> {
        let overlaps = self.arrays.shared.len() > 1;
        let variable =
            self.arrays.shared[&element].unwrap_or_else(|| self.declare_shared(element, overlaps));
        self.arrays.shared.insert(element, Some(variable));
        if overlaps { vec![variable, self.module.word(0)] } else { vec![variable] }
    }

    fn declare_shared(&mut self, (ty, count): Element, overlaps: bool) -> Id {
        let (size, fixed) = (ty.bytes() * count as u32, self.memory.shared_bytes);
        let length = if self.memory.has_dynamic_shared {
            // An array may not be empty, even if the launch adds nothing.
            let added = self.special(Special::DynamicSharedBytes);
            let (length, one) = (self.specialised_units(added, fixed, size), self.module.word(1));
            let (flag, word) = (self.ty(Type::BOOL), self.module.word_type());
            let is_empty =
                self.module.constant(S::SpecConstantOp, flag, &[S::ULessThan as Word, length, one]);
            self.module.constant(
                S::SpecConstantOp,
                word,
                &[S::Select as Word, is_empty, one, length],
            )
        } else {
            self.module.word(fixed.div_ceil(size).max(1))
        };
        let element = self.vector_type(ty, count);
        let array = self.module.new_type(S::TypeArray, &[element, length]);
        if !overlaps {
            return self.global_variable(StorageClass::Workgroup, array, None);
        }
        self.require(Capability::WorkgroupMemoryExplicitLayoutKHR);
        match ty.bits() {
            8 => self.require(Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR),
            16 => self.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR),
            _ => {}
        }
        self.module.decorate(array, Decoration::ArrayStride, &[size]);
        let block = self.module.block(&[(array, 0)], false);
        let variable = self.global_variable(StorageClass::Workgroup, block, None);
        self.module.decorate(variable, Decoration::Aliased, &[]);
        variable
    }

    fn word_array(&mut self, bytes: usize) -> Id {
        let (word, length) =
            (self.module.word_type(), self.module.word(bytes.div_ceil(4).max(1) as Word));
        self.module.ty(S::TypeArray, &[word, length])
    }

    fn private_array(&mut self) -> Id {
        self.arrays.private.unwrap_or_else(|| {
            let ty = self.word_array(self.memory.private_bytes as usize);
            let variable = self.variable(ty);
            *self.arrays.private.insert(variable)
        })
    }

    fn table_array(&mut self) -> Id {
        self.arrays.tables.unwrap_or_else(|| {
            let ty = self.word_array(self.memory.tables.len());
            let words = self.memory.tables.as_chunks().0.iter();
            let words: Vec<_> =
                words.map(|&word| self.module.word(Word::from_le_bytes(word))).collect();
            let contents = self.module.constant(S::ConstantComposite, ty, &words);
            let variable = self.global_variable(StorageClass::Private, ty, Some(contents));
            *self.arrays.tables.insert(variable)
        })
    }

    pub(super) fn read(&mut self, place: &Place) -> Id {
        self.put(S::Load, place.ty, &[&[place.pointer], &*place.operands].concat())
    }

    fn write(&mut self, place: Place, value: Id) {
        self.code.put(S::Store, &[vec![place.pointer, value], place.operands].concat());
    }

    fn is_narrow(&self, data: &InstData) -> bool {
        element_of(self.function, data).0.bits() < 32
    }

    /// No Vulkan feature has atomic integers of under 32 bits, so a volatile access stands in.
    fn volatile(&mut self, mut place: Place, access: Access, reach: MemoryAccess) -> Place {
        let ordering = access.atomic.expect("it stands for an atomic");
        let flags = MemoryAccess::VOLATILE | MemoryAccess::NON_PRIVATE_POINTER | reach;
        place.operands[0] |= flags.bits();
        place.operands.push(self.ordered(access.space, ordering, Order::Relaxed)[0]);
        place
    }

    pub(super) fn load(&mut self, access: Access, data: &InstData) {
        let place = self.place(access, data);
        let whole = match access.atomic {
            Some(ordering) if self.is_narrow(data) => {
                let place = self.volatile(place, access, MemoryAccess::MAKE_POINTER_VISIBLE);
                let value = self.read(&place);
                self.fence(ordering);
                value
            }
            Some(ordering) => {
                let [scope, semantics] = self.never_merged(access.space, ordering, Order::Acquire);
                self.put(S::AtomicLoad, place.ty, &[place.pointer, scope, semantics])
            }
            None => self.read(&place),
        };
        for (index, &result) in (0..).zip(&data.results) {
            let ty = self.function.ty(result);
            let bits = match data.results.len() {
                1 => whole,
                _ => self.compute(S::CompositeExtract, ty.as_int(), &[whole, index]),
            };
            self.ids[result] = self.reinterpret(bits, ty.as_int(), ty);
        }
    }

    fn operands_as(&mut self, values: &[Value], to: Type) -> Vec<Id> {
        let ids = self.operands(values).into_iter().zip(values);
        ids.map(|(id, &value)| self.reinterpret(id, self.function.ty(value), to)).collect()
    }

    pub(super) fn store(&mut self, access: Access, data: &InstData) {
        let place = self.place(access, data);
        let whole = match *self.operands_as(&data.args[2..], element_of(self.function, data).0) {
            [only] => only,
            ref parts => self.put(S::CompositeConstruct, place.ty, parts),
        };
        match access.atomic {
            Some(ordering) if self.is_narrow(data) => {
                let place = self.volatile(place, access, MemoryAccess::MAKE_POINTER_AVAILABLE);
                self.fence(ordering);
                self.write(place, whole);
            }
            Some(ordering) => {
                let [scope, semantics] = self.never_merged(access.space, ordering, Order::Release);
                self.code.put(S::AtomicStore, &[place.pointer, scope, semantics, whole]);
            }
            None => self.write(place, whole),
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, access: Access, data: &InstData) -> Id {
        let (place, (ty, _)) = (self.place(access, data), element_of(self.function, data));
        let ordering = access.atomic.expect("an atomic has an order");
        let [scope, semantics] = self.ordered(access.space, ordering, Order::AcqRel);
        let mut operands = self.operands_as(&data.args[2..], ty);
        let op = match op {
            AtomicOp::Exchange => S::AtomicExchange,
            AtomicOp::CompareExchange => {
                let [_, on_failure] = self.ordered(access.space, ordering, Order::Acquire);
                operands = vec![on_failure, operands[1], operands[0]];
                S::AtomicCompareExchange
            }
            AtomicOp::Update(Alu::FAdd) => {
                self.require(match ty {
                    Type::F32 => Capability::AtomicFloat32AddEXT,
                    _ => Capability::AtomicFloat64AddEXT,
                });
                S::AtomicFAddEXT
            }
            AtomicOp::Update(Alu::Add) => S::AtomicIAdd,
            AtomicOp::Update(Alu::MinS) => S::AtomicSMin,
            AtomicOp::Update(Alu::MinU) => S::AtomicUMin,
            AtomicOp::Update(Alu::MaxS) => S::AtomicSMax,
            AtomicOp::Update(Alu::MaxU) => S::AtomicUMax,
            AtomicOp::Update(Alu::And) => S::AtomicAnd,
            AtomicOp::Update(Alu::Or) => S::AtomicOr,
            AtomicOp::Update(Alu::Xor) => S::AtomicXor,
            AtomicOp::Update(alu) => unreachable!("the verifier allows no atomic {alu:?}"),
        };
        let old =
            self.put(op, place.ty, &[vec![place.pointer, scope, semantics], operands].concat());
        self.reinterpret(old, ty, self.function.ty(data.results[0]))
    }

    /// The scope and the semantics of an operation that can have no stronger order than `most`.
    fn ordered(&mut self, space: Space, ordering: Ordering, most: Order) -> [Id; 2] {
        [scope(space, ordering), semantics(ordering.order, most)].map(|it| self.module.word(it))
    }

    /// A driver may otherwise take an atomic load from an earlier access, so that a wait never ends.
    fn never_merged(&mut self, space: Space, ordering: Ordering, most: Order) -> [Id; 2] {
        let semantics = semantics(ordering.order, most) | Semantics::VOLATILE.bits();
        [scope(space, ordering), semantics].map(|it| self.module.word(it))
    }

    pub(super) fn fence(&mut self, ordering: Ordering) {
        if ordering.order != Order::Relaxed {
            let operands = self.ordered(Space::Global, ordering, Order::AcqRel);
            self.code.put(S::MemoryBarrier, &operands);
        }
    }

    pub(super) fn barrier(&mut self, scope: spirv::Scope) {
        let operands = [scope as Word, scope as Word, semantics(Order::AcqRel, Order::AcqRel)];
        let operands = operands.map(|it| self.module.word(it));
        // Lavapipe counts a subgroup's barrier as one of the workgroup's. Its lanes are in step anyway.
        if self.options.is_for_lavapipe && scope == spirv::Scope::Subgroup {
            return self.code.put(S::MemoryBarrier, &operands[1..]);
        }
        self.code.put(S::ControlBarrier, &operands);
    }
}

/// A stream has one queue, and the host looks only after a launch has ended.
fn scope(space: Space, ordering: Ordering) -> Word {
    match ordering.scope {
        scope if scope > Scope::Block && space != Space::Shared => {
            spirv::Scope::QueueFamily as Word
        }
        _ => spirv::Scope::Workgroup as Word,
    }
}

/// Vulkan has no sequential consistency, so that order acquires and releases.
fn semantics(order: Order, most: Order) -> Word {
    let has = |side| {
        [order, most].iter().all(|&it| it == side || matches!(it, Order::AcqRel | Order::SeqCst))
    };
    let order = match (has(Order::Acquire), has(Order::Release)) {
        (false, false) => return Semantics::RELAXED.bits(),
        (true, false) => Semantics::ACQUIRE | Semantics::MAKE_VISIBLE,
        (false, true) => Semantics::RELEASE | Semantics::MAKE_AVAILABLE,
        (true, true) => {
            Semantics::ACQUIRE_RELEASE | Semantics::MAKE_VISIBLE | Semantics::MAKE_AVAILABLE
        }
    };
    (order | Semantics::UNIFORM_MEMORY | Semantics::WORKGROUP_MEMORY).bits()
}
