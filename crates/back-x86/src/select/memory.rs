//! Addresses, and the instructions that use them.

use super::{Parts, Selector, by_width, is_short};
use crate::machine::{Address, Arg, Base, Kind, Pool, RAX, Size};
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::smallvec;
use warpsmith_ir::{
    Access, Alu, AtomicOp, Entity, Function, InstData, Op, Scalar, Slot, Space, Symbol, Type, Value,
};

/// An offset past this stays in a register, which leaves room to add those of a vector's parts.
const MAX_OFFSET: u64 = 1 << 29;

fn as_offset(source: &Function, value: Value) -> Option<i32> {
    let offset = source.ty(value).signed(source.bits(value)?);
    (offset.unsigned_abs() <= MAX_OFFSET).then_some(offset as i32)
}

/// An address, as a value and an offset. The offset is free, even if their sum is at hand.
pub(super) fn displaced(source: &Function, address: Value) -> (Value, i32) {
    let sum = source.operands_of(Alu::Add, address);
    sum.and_then(|[base, offset]| Some((base, as_offset(source, offset)?))).unwrap_or((address, 0))
}

impl Selector<'_> {
    /// The operands of `value`, if it is a sum that is worth doing again inside an address.
    fn as_sum(&self, value: Value) -> Option<[Value; 2]> {
        if self.is_near(value) { self.source.operands_of(Alu::Add, value) } else { None }
    }

    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let word = self.source.operands_of(Alu::ZeroExtend, value).map(|[word]| word);
        let (index, shift @ ..=3) = self.source.with_constant(Alu::Shl, word.unwrap_or(value))?
        else {
            return None;
        };
        (word.is_none() || self.is_short_word(index)).then_some((index, 1 << shift))
    }

    /// Whether a value has 32 bits, and plainly none of the top three set, as an index of a table.
    fn is_short_word(&self, value: Value) -> bool {
        let source = self.source;
        source.ty(value) == Type::I32
            && (source.operands_of::<1>(Alu::ZeroExtend, value).is_some()
                || source.with_constant(Alu::And, value).is_some_and(|(_, mask)| mask < 1 << 29)
                || matches!(source.with_constant(Alu::ShrU, value), Some((_, 3..32))))
    }

    /// `a + b` as an address. In 32 bits only the low half of what it names is right.
    pub(super) fn sum(&mut self, a: Value, b: Value) -> Address {
        if let Some(offset) = as_offset(self.source, b) {
            let inner = self.as_sum(a).filter(|&[_, term]| self.source.bits(term).is_none());
            let address = inner.map(|[a, b]| self.sum(a, b));
            let address = address.unwrap_or_else(|| self.based_on(a));
            return Address { offset: address.offset + offset, ..address };
        }
        let (base, (index, scale)) = match (self.scaled(a), self.scaled(b)) {
            (Some(scaled), None) => (b, scaled),
            (None, None) if self.frame_symbol(b).is_some() => (b, (a, 1)),
            (_, scaled) => (a, scaled.unwrap_or((b, 1))),
        };
        let address = self.based_on(base);
        Address { index: Some((self.register(index), Size::Qword, scale)), ..address }
    }

    /// The symbol of shared memory that a value points to. A routine has those in its frame.
    fn frame_symbol(&self, value: Value) -> Option<Symbol> {
        let converted =
            self.source.source(value).filter(|it| it.op == Op::ToGeneric(Space::Shared))?;
        let Op::SymbolAddress(symbol) = self.source.source(converted.args[0])?.op else {
            return None;
        };
        Some(symbol)
    }

    /// The address that a value holds.
    pub(super) fn based_on(&mut self, value: Value) -> Address {
        match self.frame_symbol(value) {
            Some(symbol) => Address::new(Base::Frame, self.frame_offset(symbol)),
            None => Address::new(Base::Register(self.register(value)), 0),
        }
    }

    pub(super) fn address(&mut self, access: Access, value: Value) -> Address {
        let (value, offset) = displaced(self.source, value);
        let address = match self.as_sum(value) {
            _ if access.space == Space::Private => self.frame_address(value),
            Some([a, b]) => self.sum(a, b),
            None => self.based_on(value),
        };
        Address { offset: address.offset + offset, ..address }
    }

    /// By now the only private memory is where widening takes vectors apart.
    fn frame_address(&mut self, value: Value) -> Address {
        let [base, index] = self
            .source
            .operands_of(Alu::Add, value)
            .map_or([Some(value), None], |sum| sum.map(Some));
        let Some(Op::SlotAddress(slot)) =
            base.and_then(|base| self.source.source(base)).map(|inst| inst.op)
        else {
            return Address {
                base: Base::Frame,
                index: Some((self.register(value), Size::Qword, 1)),
                offset: 0,
            };
        };
        let index = index.map(|index| {
            let (index, scale) = self.scaled(index).unwrap_or((index, 1));
            (self.register(index), Size::Qword, scale)
        });
        Address { base: Base::Frame, index, offset: self.slot_offset(slot) }
    }

    pub(super) fn slot_offset(&mut self, slot: Slot) -> i32 {
        let offset = self.slots[slot].unwrap_or_else(|| self.reserve(self.source.slots[slot].size));
        *self.slots[slot].insert(offset)
    }

    pub(super) fn symbol_address(&mut self, symbol: Symbol) -> VReg {
        if symbol.index() < self.linked {
            let word = Arg::Memory(Address::new(Base::Linked(symbol), 0));
            return self.define(Mov_r64_rm64, Size::Qword, &[word]);
        }
        let data = &self.kernel.symbols[symbol];
        let size = data.size.map_or(data.init.len(), |size| size as usize);
        let offset = *self.constants.symbols[symbol]
            .get_or_insert_with(|| self.constants.pool.add(&data.init, size, Pool::ALIGN));
        self.lea(Type::I64, Address::new(Base::Pool, offset))
    }

    pub(super) fn load_scalar(&mut self, ty: Type, address: Address) -> VReg {
        let (kind, code) = match (ty.scalar, ty.bytes()) {
            (Scalar::F32, _) => (Kind::Load, VEX_Vmovss_xmm_m32),
            (Scalar::F64, _) => (Kind::Load, VEX_Vmovsd_xmm_m64),
            (_, 1) => (Kind::Pure, Movzx_r32_rm8),
            (_, 2) => (Kind::Pure, Movzx_r32_rm16),
            _ => (Kind::Load, by_width(ty, Mov_r32_rm32, Mov_r64_rm64)),
        };
        self.define_as(kind, code, self.size_of(ty), &[Arg::Memory(address)])
    }

    pub(super) fn store_scalar(&mut self, ty: Type, address: Address, value: VReg) {
        let (code, size) = match (ty.scalar, ty.bytes()) {
            (Scalar::F32, _) => (VEX_Vmovss_m32_xmm, Size::Xmm),
            (Scalar::F64, _) => (VEX_Vmovsd_m64_xmm, Size::Xmm),
            (_, 1) => (Mov_rm8_r8, Size::Byte),
            (_, 2) => (Mov_rm16_r16, Size::Word),
            _ => (by_width(ty, Mov_rm32_r32, Mov_rm64_r64), self.size_of(ty)),
        };
        self.push(Kind::Store, code, &[Arg::Memory(address), Arg::Use(value, size)]);
    }

    /// The address of each part of a vector, and its mask unless every lane is on.
    fn places(
        &mut self,
        access: Access,
        data: &InstData,
        ty: Type,
    ) -> Vec<(Address, Option<VReg>)> {
        let (address, count) = (self.address(access, data.args[0]), self.lanes_per_part(ty));
        let mask =
            (self.source.bits(data.args[1]) != Some(1)).then(|| self.mask_for(data.args[1], ty));
        let known = self.known_lanes(data.args[1]);
        let place = |part: usize| {
            let lanes = part * count..(part + 1) * count;
            let is_full = known.as_ref().is_some_and(|known| !known[lanes].contains(&0));
            let mask = mask.as_ref().filter(|_| !is_full).map(|mask| mask[part]);
            (address.plus(part * count * ty.bytes() as usize), mask)
        };
        (0..self.part_count(ty)).map(place).collect()
    }

    pub(super) fn load(&mut self, access: Access, data: &InstData) -> Parts {
        let ty = self.source.ty(data.results[0]);
        if !ty.is_vector() {
            let address = self.address(access, data.args[0]);
            return smallvec![self.load_scalar(ty, address)];
        }
        if is_short(ty) {
            let address = self.address(access, data.args[0]);
            return smallvec![self.load_short(ty, address)];
        }
        if ty.bits() < 32 {
            self.load_packed(access, data);
        }
        let places = self.places(access, data, ty);
        places.into_iter().map(|(address, mask)| self.load_part(ty, address, mask)).collect()
    }

    fn load_part(&mut self, ty: Type, address: Address, mask: Option<VReg>) -> VReg {
        let (size, memory) = (self.size_of(ty), Arg::Memory(address));
        let code = match (ty.bytes(), mask) {
            (1, _) => VEX_Vpmovzxbd_ymm_xmmm64,
            (2, _) => VEX_Vpmovzxwd_ymm_xmmm128,
            (_, None) => return self.load_vector(size, address),
            (_, Some(mask)) if !self.level.is_avx512() => {
                let code = by_width(ty, VEX_Vmaskmovps_ymm_ymm_m256, VEX_Vmaskmovpd_ymm_ymm_m256);
                return self.define(code, size, &[Arg::Use(mask, size), memory]);
            }
            _ => by_width(ty, EVEX_Vmovdqu32_zmm_k1z_zmmm512, EVEX_Vmovdqu64_zmm_k1z_zmmm512),
        };
        match mask {
            Some(mask) => self.define(code, size, &[memory, Arg::clearing(mask)]),
            None => self.define(code, size, &[memory]),
        }
    }

    pub(super) fn store(&mut self, access: Access, data: &InstData) {
        let ty = self.source.ty(data.args[2]);
        if ty.is_vector() && ty.bits() < 32 {
            return self.store_packed(access, data);
        }
        // A store of a scalar ignores its register's upper bits.
        let stored = match self.source.operands_of(Alu::Truncate, data.args[2]) {
            Some([wide]) if !ty.is_vector() && self.is_near(wide) => wide,
            _ => data.args[2],
        };
        let parts = self.parts(stored);
        if is_short(ty) {
            let address = self.address(access, data.args[0]);
            return match ty.is_vector() {
                true => self.store_short(ty, address, parts[0]),
                false => self.store_scalar(ty, address, parts[0]),
            };
        }
        let size = self.size_of(ty);
        for ((address, mask), part) in self.places(access, data, ty).into_iter().zip(parts) {
            let (memory, whole) = (Arg::Memory(address), Arg::Use(part, size));
            match mask {
                None => self.store_vector(size, address, part),
                Some(mask) if self.level.is_avx512() => {
                    let code = by_width(
                        ty,
                        EVEX_Vmovdqu32_zmmm512_k1z_zmm,
                        EVEX_Vmovdqu64_zmmm512_k1z_zmm,
                    );
                    self.push(Kind::Store, code, &[memory, whole, Arg::keeping(mask)]);
                }
                Some(mask) => {
                    let code =
                        by_width(ty, VEX_Vmaskmovps_m256_ymm_ymm, VEX_Vmaskmovpd_m256_ymm_ymm);
                    self.push(Kind::Store, code, &[memory, Arg::Use(mask, size), whole]);
                }
            }
        }
    }

    pub(super) fn atomic(&mut self, op: AtomicOp, access: Access, data: &InstData) -> VReg {
        let ty = self.source.ty(data.results[0]);
        let (size, operand) = (self.size_of(ty), self.register(data.args[2]));
        let (memory, old) = (Arg::Memory(self.address(access, data.args[0])), self.fresh(size));
        let code = match op {
            AtomicOp::Update(_) => by_width(ty, Xadd_rm32_r32, Xadd_rm64_r64),
            AtomicOp::Exchange => by_width(ty, Xchg_rm32_r32, Xchg_rm64_r64),
            AtomicOp::CompareExchange => {
                let new = Arg::Use(self.register(data.args[3]), size);
                let args = [memory, new, Arg::ImpliedUse(operand, RAX), Arg::ImpliedDef(old, RAX)];
                self.push(Kind::Locked, by_width(ty, Cmpxchg_rm32_r32, Cmpxchg_rm64_r64), &args);
                return old;
            }
        };
        self.push(Kind::Locked, code, &[memory, Arg::Update { from: operand, to: old, size }]);
        old
    }
}
