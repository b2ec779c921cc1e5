//! Arithmetic on bytes and on 16-bit integers, side by side as they lie in memory.
//!
//! The IR does it in 32 bits, as C does. Where a store needs only the low bits of what was loaded
//! narrow, the whole expression is selected again in narrow lanes, and the wide form goes unused.
//! A register holds as many lanes as it has room for words, so bytes take only its lower half.

use super::{Parts, Selector};
use crate::machine::{Arg, Kind, Size};
use iced_x86::Code::{self, *};
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use std::ops::RangeInclusive;
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Access, InstData, LaneOp, Op, Type, Value};

/// How many values of one expression are looked at.
const BUDGET: u32 = 400;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Width {
    Byte,
    Word,
}

/// The least and the greatest that a value can be, as a signed number.
type Bounds = RangeInclusive<i64>;

impl Width {
    fn of(ty: Type) -> Self {
        if ty.bits() == 8 { Self::Byte } else { Self::Word }
    }

    fn pick<T>(self, byte: T, word: T) -> T {
        if self == Self::Byte { byte } else { word }
    }

    fn bounds(self, is_signed: bool) -> Bounds {
        let count = self.pick(1 << 8, 1 << 16);
        if is_signed { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
    }
}

impl Selector<'_> {
    /// Beside the usual load, in case a store can use it. It must happen here, among the writes.
    pub(super) fn load_packed(&mut self, access: Access, data: &InstData) {
        let ty = self.source.ty(data.results[0]);
        let (address, bytes) = (self.address(access, data.args[0]), self.packed_bytes(ty));
        let (mask, size) = (self.packed_mask(data.args[1]), Size::holding(bytes));
        let load = |index| {
            let address = address.plus(index * bytes);
            match mask {
                Some(mask) => self.define(
                    masked_moves(ty, size)[0],
                    size,
                    &[Arg::Memory(address), Arg::clearing(mask)],
                ),
                None if bytes == 8 => {
                    self.define(VEX_Vmovq_xmm_xmmm64, size, &[Arg::Memory(address)])
                }
                None => self.load_vector(size, address),
            }
        };
        let registers =
            (0..usize::from(ty.lanes) * ty.bytes() as usize / bytes).map(load).collect();
        self.packed_loads.insert(data.results[0], registers);
    }

    pub(super) fn store_packed(&mut self, access: Access, data: &InstData) {
        let (value, ty) = (data.args[2], self.source.ty(data.args[2]));
        let registers = Packer::new(self, ty).stored(value, Width::of(ty));
        let (address, bytes) = (self.address(access, data.args[0]), self.packed_bytes(ty));
        let (mask, size) = (self.packed_mask(data.args[1]), Size::holding(bytes));
        for (index, register) in registers.into_iter().enumerate() {
            let address = address.plus(index * bytes);
            let (memory, stored) = (Arg::Memory(address), Arg::Use(register, size));
            match mask {
                Some(mask) => self.push(
                    Kind::Store,
                    masked_moves(ty, size)[1],
                    &[memory, stored, Arg::keeping(mask)],
                ),
                None if bytes == 8 => {
                    self.push(Kind::Store, VEX_Vmovq_xmmm64_xmm, &[memory, stored])
                }
                None => self.store_vector(size, address, register),
            }
        }
    }

    /// Only AVX-512 has one, and there a register holds a whole gang.
    fn packed_mask(&mut self, predicate: Value) -> Option<VReg> {
        (self.source.bits(predicate) != Some(1)).then(|| self.whole_mask(predicate))
    }

    fn packed_lanes(&self, ty: Type) -> usize {
        usize::from(ty.lanes).min(self.full.bytes() / 2)
    }

    /// How much memory one register stands for.
    fn packed_bytes(&self, ty: Type) -> usize {
        self.packed_lanes(ty) * ty.bytes() as usize
    }
}

/// The load and the store.
fn masked_moves(ty: Type, size: Size) -> [Code; 2] {
    match (Width::of(ty), size) {
        (Width::Byte, Size::Xmm) => [EVEX_Vmovdqu8_xmm_k1z_xmmm128, EVEX_Vmovdqu8_xmmm128_k1z_xmm],
        (Width::Byte, _) => [EVEX_Vmovdqu8_ymm_k1z_ymmm256, EVEX_Vmovdqu8_ymmm256_k1z_ymm],
        (_, Size::Ymm) => [EVEX_Vmovdqu16_ymm_k1z_ymmm256, EVEX_Vmovdqu16_ymmm256_k1z_ymm],
        _ => [EVEX_Vmovdqu16_zmm_k1z_zmmm512, EVEX_Vmovdqu16_zmmm512_k1z_zmm],
    }
}

/// What it emits for an expression that turns out not to fit is unused, and so is dropped.
struct Packer<'s, 'a> {
    selector: &'s mut Selector<'a>,
    /// The size of the registers for words, and how many a value has.
    size: Size,
    count: usize,
    made: FxHashMap<(Value, Width), Option<Parts>>,
    bounds: FxHashMap<Value, Bounds>,
    budget: u32,
}

impl<'s, 'a> Packer<'s, 'a> {
    fn new(selector: &'s mut Selector<'a>, ty: Type) -> Self {
        let lanes = selector.packed_lanes(ty);
        let (size, count) =
            (if lanes > 16 { Size::Zmm } else { Size::Ymm }, usize::from(ty.lanes) / lanes);
        let (made, bounds) = Default::default();
        Self { selector, size, count, made, bounds, budget: BUDGET }
    }

    fn stored(&mut self, value: Value, width: Width) -> Parts {
        if let Some(registers) = self.packed(value, width) {
            return registers;
        }
        // Packing saturates, so it can stand for a truncation only of what fits.
        let source = self.selector.source;
        let whole = match source.operands_of(Truncate, value) {
            Some([wide]) if source.ty(wide).bits() == 32 && self.selector.is_near(wide) => {
                Some(wide)
            }
            _ => None,
        };
        let fitting = whole.filter(|&wide| self.fits(wide, width, false));
        let words = match whole.and_then(|wide| self.packed(wide, Width::Word)) {
            Some(words) if fitting.is_some() || width == Width::Word => words,
            Some(words) => self.with_constant(VEX_Vpand_ymm_ymm_ymmm256, words, 0xff),
            // AVX-512 also has a packing that truncates, of one register.
            None if self.selector.level.is_avx512() && self.size == Size::Ymm => {
                let part = [Arg::Use(self.selector.register(whole.unwrap_or(value)), Size::Zmm)];
                let code = width.pick(EVEX_Vpmovdb_xmmm128_k1z_zmm, EVEX_Vpmovdw_ymmm256_k1z_zmm);
                return smallvec![self.selector.define(
                    code,
                    width.pick(Size::Xmm, Size::Ymm),
                    &part
                )];
            }
            None => self.words_of(fitting.unwrap_or(value)),
        };
        if width == Width::Word {
            return words;
        }
        let pack = |words| {
            if self.size == Size::Zmm {
                let words = [Arg::Use(words, Size::Zmm)];
                return self.selector.define(EVEX_Vpmovwb_ymmm256_k1z_zmm, Size::Ymm, &words);
            }
            let upper = self.selector.upper_half(Size::Ymm, words);
            self.selector.binary(VEX_Vpackuswb_xmm_xmm_xmmm128, Size::Xmm, words, upper)
        };
        words.into_iter().map(pack).collect()
    }

    /// Packs the usual form of a value that fits 16 bits.
    fn words_of(&mut self, value: Value) -> Parts {
        let selector = &mut *self.selector;
        let parts = selector.parts(value);
        let pack = |parts: &[VReg]| match *parts {
            [low, high] => {
                let mixed = selector.whole(VEX_Vpackusdw_ymm_ymm_ymmm256, low, high);
                if !selector.level.is_avx512() {
                    return selector.whole_by(VEX_Vpermq_ymm_ymmm256_imm8, mixed, 0b11_01_10_00);
                }
                // Each section has four lanes of the one, and then four of the other.
                selector.pick_all(&[mixed], 1, |word| word % 8 / 2 * 4 + word / 8 * 2 + word % 2)[0]
            }
            _ => selector.pack_words(parts[0]),
        };
        parts.chunks(2).map(pack).collect()
    }

    /// The low bits of each lane.
    fn packed(&mut self, value: Value, width: Width) -> Option<Parts> {
        if let Some(known) = self.made.get(&(value, width)) {
            return known.clone();
        }
        self.budget = self.budget.checked_sub(1)?;
        let made = self.make(value, width);
        self.made.insert((value, width), made.clone());
        made
    }

    fn make(&mut self, value: Value, width: Width) -> Option<Parts> {
        let source = self.selector.source;
        let ty = source.ty(value);
        if !(width.pick(8, 16)..=32).contains(&ty.bits()) {
            return None;
        }
        if let Some(bits) = source.bits(value) {
            return Some(smallvec![self.constant(bits, width); self.count]);
        }
        let inst = source.source(value)?;
        match inst.op {
            Op::Lanes(LaneOp::Splat) => {
                let code = width.pick(VEX_Vpbroadcastb_ymm_xmmm8, VEX_Vpbroadcastw_ymm_xmmm16);
                let wide = Arg::Use(self.selector.register(value), Size::Xmm);
                Some(smallvec![self.selector.define(code, self.size, &[wide]); self.count])
            }
            _ if !self.selector.is_near(value) => None,
            Op::Load(_) if Width::of(ty) == width => {
                self.selector.packed_loads.get(&value).cloned()
            }
            Op::Alu(Truncate | Bitcast) => self.packed(inst.args[0], width),
            Op::Alu(alu @ (ZeroExtend | SignExtend)) => {
                self.extended(inst.args[0], alu == SignExtend, width)
            }
            Op::Alu(alu) if ty.bits() == 32 && inst.args.len() == 2 => {
                let (a, b) = (inst.args[0], inst.args[1]);
                self.saturating(alu, a, b, width).or_else(|| self.arithmetic(alu, a, b, width))
            }
            _ => None,
        }
    }

    fn constant(&mut self, bits: u64, width: Width) -> VReg {
        let repeated = width.pick((bits & 0xff) * 0x0101_0101, (bits & 0xffff) * 0x0001_0001);
        self.selector.table_in(self.size, Type::I32, |_| repeated)
    }

    fn with_constant(&mut self, code: Code, words: Parts, bits: u64) -> Parts {
        let each = |words| {
            let constant = self.constant(bits, Width::Word);
            self.selector.binary(code, self.size, words, constant)
        };
        words.into_iter().map(each).collect()
    }

    fn binary(&mut self, code: Code, a: Value, b: Value, width: Width) -> Option<Parts> {
        let pairs = self.packed(a, width)?.into_iter().zip(self.packed(b, width)?);
        Some(pairs.map(|(a, b)| self.selector.binary(code, self.size, a, b)).collect())
    }

    fn shifted(&mut self, code: Code, words: Parts, count: u64) -> Parts {
        let (size, count) = (self.size, Arg::byte(count as u8));
        words
            .into_iter()
            .map(|it| self.selector.define(code, size, &[Arg::Use(it, size), count]))
            .collect()
    }

    fn extended(&mut self, narrow: Value, is_signed: bool, width: Width) -> Option<Parts> {
        if self.selector.source.ty(narrow).bits() != 8 || width == Width::Byte {
            return self.packed(narrow, width);
        }
        let code = if is_signed { VEX_Vpmovsxbw_ymm_xmmm128 } else { VEX_Vpmovzxbw_ymm_xmmm128 };
        let bytes = self.packed(narrow, Width::Byte)?;
        let extend = |bytes| self.selector.unary(code, bytes, self.size.half(), self.size);
        Some(bytes.into_iter().map(extend).collect())
    }

    fn arithmetic(&mut self, alu: Alu, a: Value, b: Value, width: Width) -> Option<Parts> {
        let both_fit = |this: &mut Self, is_signed| {
            this.fits(a, width, is_signed) && this.fits(b, width, is_signed)
        };
        let code = match alu {
            Add => width.pick(VEX_Vpaddb_ymm_ymm_ymmm256, VEX_Vpaddw_ymm_ymm_ymmm256),
            Sub => width.pick(VEX_Vpsubb_ymm_ymm_ymmm256, VEX_Vpsubw_ymm_ymm_ymmm256),
            And => VEX_Vpand_ymm_ymm_ymmm256,
            Or => VEX_Vpor_ymm_ymm_ymmm256,
            Xor => VEX_Vpxor_ymm_ymm_ymmm256,
            Mul if width == Width::Word => VEX_Vpmullw_ymm_ymm_ymmm256,
            MinS | MinU if both_fit(self, false) => {
                width.pick(VEX_Vpminub_ymm_ymm_ymmm256, VEX_Vpminuw_ymm_ymm_ymmm256)
            }
            MaxS | MaxU if both_fit(self, false) => {
                width.pick(VEX_Vpmaxub_ymm_ymm_ymmm256, VEX_Vpmaxuw_ymm_ymm_ymmm256)
            }
            MinS if both_fit(self, true) => {
                width.pick(VEX_Vpminsb_ymm_ymm_ymmm256, VEX_Vpminsw_ymm_ymm_ymmm256)
            }
            MaxS if both_fit(self, true) => {
                width.pick(VEX_Vpmaxsb_ymm_ymm_ymmm256, VEX_Vpmaxsw_ymm_ymm_ymmm256)
            }
            Shl | ShrU | ShrS => return self.shift(alu, a, self.selector.source.bits(b)?, width),
            _ => return None,
        };
        self.binary(code, a, b, width)
    }

    fn shift(&mut self, alu: Alu, a: Value, count: u64, width: Width) -> Option<Parts> {
        let source = self.selector.source;
        if let (ShrU | ShrS, 1, Some((sum, 1))) = (alu, count, source.with_constant(Add, a))
            && let Some([x, y]) = source.operands_of(Add, sum)
            && self.fits(x, width, false)
            && self.fits(y, width, false)
        {
            return self.binary(
                width.pick(VEX_Vpavgb_ymm_ymm_ymmm256, VEX_Vpavgw_ymm_ymm_ymmm256),
                x,
                y,
                width,
            );
        }
        if width == Width::Byte {
            return None;
        }
        if let (ShrU | ShrS, 16..32, Some([x, y])) = (alu, count, source.operands_of(Mul, a)) {
            let is_signed = alu == ShrS;
            if !(self.fits(x, width, is_signed) && self.fits(y, width, is_signed)) {
                return None;
            }
            let [multiply, shift] = match is_signed {
                true => [VEX_Vpmulhw_ymm_ymm_ymmm256, VEX_Vpsraw_ymm_ymm_imm8],
                false => [VEX_Vpmulhuw_ymm_ymm_ymmm256, VEX_Vpsrlw_ymm_ymm_imm8],
            };
            let high = self.binary(multiply, x, y, width)?;
            return Some(self.shifted(shift, high, count - 16));
        }
        let code = match alu {
            Shl => VEX_Vpsllw_ymm_ymm_imm8,
            _ if self.fits(a, width, false) => VEX_Vpsrlw_ymm_ymm_imm8,
            // The zeros that a logical shift brings in at the top do not reach the low half.
            _ if (alu == ShrS || count <= 16) && self.fits(a, width, true) => {
                VEX_Vpsraw_ymm_ymm_imm8
            }
            _ => return None,
        };
        let words = self.packed(a, width)?;
        Some(self.shifted(code, words, count))
    }

    /// A sum or a difference that is clamped to the width's own bounds.
    fn saturating(&mut self, alu: Alu, inner: Value, bound: Value, width: Width) -> Option<Parts> {
        let source = self.selector.source;
        let bound = Type::I32.signed(source.bits(bound)?);
        let (unsigned, signed) = (width.bounds(false), width.bounds(true));
        let (exact, is_signed) = match (alu, source.with_constant(MaxS, inner)) {
            (MinS, Some((exact, low))) if (Type::I32.signed(low)..=bound) == signed => {
                (exact, true)
            }
            (MinS | MinU, _) if bound == *unsigned.end() => (inner, false),
            (MaxS, _) if bound == 0 => (inner, false),
            _ => return None,
        };
        let (operation, &[a, b]) = source.as_alu(exact)? else { return None };
        let code = match (operation, is_signed, alu) {
            (Add, true, _) => width.pick(VEX_Vpaddsb_ymm_ymm_ymmm256, VEX_Vpaddsw_ymm_ymm_ymmm256),
            (Sub, true, _) => width.pick(VEX_Vpsubsb_ymm_ymm_ymmm256, VEX_Vpsubsw_ymm_ymm_ymmm256),
            (Add, _, MinS | MinU) => {
                width.pick(VEX_Vpaddusb_ymm_ymm_ymmm256, VEX_Vpaddusw_ymm_ymm_ymmm256)
            }
            (Sub, _, MaxS) => {
                width.pick(VEX_Vpsubusb_ymm_ymm_ymmm256, VEX_Vpsubusw_ymm_ymm_ymmm256)
            }
            _ => return None,
        };
        let both_fit = self.fits(a, width, is_signed) && self.fits(b, width, is_signed);
        if both_fit { self.binary(code, a, b, width) } else { None }
    }

    /// Whether a value of 32 bits is just its low ones, extended in this way.
    fn fits(&mut self, value: Value, width: Width, is_signed: bool) -> bool {
        let (own, room) = (self.bounds(value), width.bounds(is_signed));
        room.contains(own.start()) && room.contains(own.end())
    }

    /// The optimiser's ranges have no sign, so they know nothing of a difference.
    fn bounds(&mut self, value: Value) -> Bounds {
        if let Some(known) = self.bounds.get(&value) {
            return known.clone();
        }
        let whole = i64::from(i32::MIN)..=i32::MAX.into();
        let range = self.selector.ranges.get(self.selector.source, value);
        let unsigned = match range.constant() {
            Some(bits) => Type::I32.signed(bits)..=Type::I32.signed(bits),
            None if range.is_non_negative(Type::I32) => range.low as i64..=range.high as i64,
            None => whole.clone(),
        };
        let bounds = match self.signed_bounds(value) {
            Some([low, high]) if whole.contains(&low) && whole.contains(&high) => {
                low.max(*unsigned.start())..=high.min(*unsigned.end())
            }
            _ => unsigned,
        };
        self.bounds.insert(value, bounds.clone());
        bounds
    }

    fn signed_bounds(&mut self, value: Value) -> Option<[i64; 2]> {
        let source = self.selector.source;
        self.budget = self.budget.checked_sub(1)?;
        let (alu, args) = source.as_alu(value)?;
        if alu == SignExtend && source.ty(args[0]).bits() >= 8 {
            return Some(Width::of(source.ty(args[0])).bounds(true).into_inner().into());
        }
        let (Add | Sub | Mul | Shl | ShrS | MinS | MaxS, &[a, b]) = (alu, args) else {
            return None;
        };
        let ((a, high_a), (b, high_b)) = (self.bounds(a).into_inner(), self.bounds(b).into_inner());
        let is_count = b == high_b && (0..32).contains(&b);
        Some(match alu {
            Add => [a + b, high_a + high_b],
            Sub => [a - high_b, high_a - b],
            Mul => {
                let products = [a * b, a * high_b, high_a * b, high_a * high_b];
                [products.into_iter().min()?, products.into_iter().max()?]
            }
            Shl if is_count => [a << b, high_a << b],
            ShrS if is_count => [a >> b, high_a >> b],
            MinS => [a.min(b), high_a.min(high_b)],
            MaxS => [a.max(b), high_a.max(high_b)],
            _ => return None,
        })
    }
}
