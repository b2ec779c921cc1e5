//! Accesses whose lanes are not side by side.

use super::Widener;
use smallvec::SmallVec;
use warpsmith_ir::{Access, Alu, InstData, LaneOp, Op, Shuffle, Type, Value, Values};
use warpsmith_opt::analysis::{Range, Shape};

/// How many operations deep an address is taken apart.
const DEPTH: u32 = 6;

/// Each lane's address, as `base + index * scale`. The index is a vector, and signed.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub base: Value,
    pub index: Value,
    pub scale: u64,
    /// The greatest index, if none is negative.
    reach: Option<u64>,
}

/// Values of the source, each with its factor.
type Terms = SmallVec<[(Value, u64); 8]>;

impl Widener<'_> {
    /// Loads from `offset` bytes past each lane's address. The lanes outside the mask get zero.
    pub(super) fn load_scattered(
        &mut self,
        access: Access,
        address: Value,
        offset: u64,
        mask: Value,
        element: Type,
    ) -> Value {
        let ty = element.with_lanes(self.lanes);
        let mut indexed = self.indexed(address);
        indexed.base = self.b.alu_with(Alu::Add, indexed.base, offset);
        let Some(bytes) = self.table_bytes(indexed, ty) else {
            return self.load_indexed(access, address, indexed, mask, ty);
        };
        let is_readable = match self.may_read_past {
            true => self.any(mask),
            false => self.is_readable(indexed.base, bytes, mask),
        };
        let label = self.b.begin_if(is_readable, &[ty]);
        let index = self.b.alu_with(Alu::Mul, indexed.index, indexed.scale / u64::from(ty.bytes()));
        let look_up = Op::Lanes(LaneOp::LookUp { access: Access { align: 1, ..access }, bytes });
        let (found, zero) =
            (self.b.value(look_up, &[indexed.base, index], ty), self.b.constant(ty, 0));
        let found = self.b.select(mask, found, zero);
        self.b.break_to(label, &[found]);
        self.b.begin_else();
        self.b.mark_cold();
        let gathered = self.load_indexed(access, address, indexed, mask, ty);
        self.b.break_to(label, &[gathered]);
        self.b.end()[0]
    }

    /// Gathers each field of a load by itself.
    pub(super) fn load_fields(&mut self, access: Access, data: &InstData, mask: Value) -> Values {
        let ty = self.source.ty(data.results[0]);
        let offsets = (0..).step_by(ty.bytes() as usize).take(data.results.len());
        offsets.map(|offset| self.load_scattered(access, data.args[0], offset, mask, ty)).collect()
    }

    /// The size of the whole vectors that hold all that the lanes can read, if those are few.
    fn table_bytes(&self, indexed: Indexed, element: Type) -> Option<u32> {
        let size = u64::from(element.bytes());
        let bytes = indexed.reach? * indexed.scale + size;
        let fits = bytes <= self.unit.table_bytes.into()
            && element.bits() >= self.unit.narrowest_bits
            && indexed.scale >= size;
        fits.then(|| (bytes as u32).next_power_of_two().max(self.unit.vector_bytes))
    }

    fn load_indexed(
        &mut self,
        access: Access,
        address: Value,
        indexed: Indexed,
        mask: Value,
        ty: Type,
    ) -> Value {
        let unaligned = Access { align: 1, ..access };
        match ty.bits() {
            32.. => self.gather(unaligned, indexed, mask, ty),
            16 if access.align < 2 => self.gather_halves(unaligned, address, indexed, mask, ty),
            _ => self.gather_narrow(unaligned, indexed, mask, ty),
        }
    }

    /// For elements of 32 bits or more, on a unit that scatters.
    pub(super) fn scatter(&mut self, access: Access, address: Value, mask: Value, value: Value) {
        let (Indexed { base, index, scale, .. }, vector) =
            (self.indexed(address), self.vector(value));
        let op = LaneOp::Scatter { access: Access { align: 1, ..access }, scale: scale as u8 };
        self.b.emit(Op::Lanes(op), &[base, mask, index, vector], &[]);
    }

    pub(super) fn indexed(&mut self, address: Value) -> Indexed {
        self.short_indexes(address).unwrap_or_else(|| self.long_indexes(address))
    }

    /// An element of two bytes at an odd address may lie in two words.
    fn gather_halves(
        &mut self,
        access: Access,
        address: Value,
        indexed: Indexed,
        mask: Value,
        ty: Type,
    ) -> Value {
        let low_bit = self.b.alu_with(Alu::And, indexed.base, 1);
        let is_even = if indexed.scale > 1 {
            self.b.alu_with(Alu::Eq, low_bit, 0)
        } else {
            self.b.bool(false)
        };
        let label = self.b.begin_if(is_even, &[ty]);
        let gathered = self.gather_narrow(access, indexed, mask, ty);
        self.b.break_to(label, &[gathered]);
        self.b.begin_else();
        if indexed.scale > 1 {
            self.b.mark_cold();
        }
        let loaded = self.for_each_lane(mask, &[address], Some(ty.element()), |b, address| {
            Some(b.load(ty.element(), access, address[0]))
        });
        let zero = self.b.constant(ty, 0);
        let loaded = self.b.select(mask, loaded.expect("a type was given"), zero);
        self.b.break_to(label, &[loaded]);
        self.b.end()[0]
    }

    /// Whether neighbouring lanes are likely to share elements, as they do in `x[i / 2]`.
    pub(super) fn rises_slowly(&mut self, address: Value, element: Type) -> bool {
        let rest = match self.split_element_address(address, element) {
            Some([.., rest]) => rest,
            None => self.split(address, |this, term| this.divergence.is_uniform(term)).rest,
        };
        let Some((Alu::DivS | Alu::DivU | Alu::ShrS | Alu::ShrU, &[dividend, divisor])) =
            self.source.as_alu(rest)
        else {
            return false;
        };
        self.divergence.shape(dividend).stride() == Some(1)
            && self.divergence.is_uniform(divisor)
            && element.bits() >= self.unit.narrowest_bits
    }

    /// If every lane's element lies within a vector of the first's, and none past the last's, loads
    /// from the one to the other and hands them out.
    pub(super) fn load_stretched(
        &mut self,
        access: Access,
        address: Value,
        mask: Value,
        element: Type,
    ) -> Value {
        let (ty, indexed) = (element.with_lanes(self.lanes), self.indexed(address));
        let size = u64::from(element.bytes());
        if indexed.scale != size {
            return self.load_scattered(access, address, 0, mask, element);
        }
        let (index_ty, last_lane) = (self.b.ty(indexed.index), u64::from(self.lanes) - 1);
        let first = self.b.value(Op::Lanes(LaneOp::First), &[indexed.index], index_ty.element());
        let firsts = self.splat(first);
        let steps = self.b.sub(indexed.index, firsts);
        let selector = self.b.constant(Type::I32.with_lanes(self.lanes), last_lane);
        let last =
            self.b.value(Op::Lanes(LaneOp::Shuffle(Shuffle::Index)), &[steps, selector], index_ty);
        let bound = self.b.alu_with(Alu::MinU, last, last_lane);
        let is_inside = self.b.alu(Alu::LeU, &[steps, bound]);
        // An index that is near the first only by wrapping is far from it.
        let is_above = self.b.alu(Alu::LeS, &[firsts, indexed.index]);
        let is_near = self.b.and(is_inside, is_above);
        let is_near = self.b.and(is_near, mask);
        let are_near = self.all(is_near);

        let label = self.b.begin_if(are_near, &[ty]);
        let first = self.b.resize(first, Type::I64, true);
        let offset = self.b.alu_with(Alu::Mul, first, size);
        let lanes = self.ramp(index_ty.element(), 1);
        let args = [self.b.add(indexed.base, offset), self.b.alu(Alu::LeU, &[lanes, last])];
        let loaded = self.b.value(Op::Load(Access { align: 1, ..access }), &args, ty);
        let steps = self.b.resize(steps, Type::I32, false);
        let spread = self.b.value(Op::Lanes(LaneOp::Permute), &[steps, loaded], ty);
        self.b.break_to(label, &[spread]);
        self.b.begin_else();
        let gathered = self.load_indexed(access, address, indexed, mask, ty);
        self.b.break_to(label, &[gathered]);
        self.b.end()[0]
    }

    /// Loads all from the first lane's element to the last's, and picks every `step`th.
    pub(super) fn load_strided(
        &mut self,
        access: Access,
        address: Value,
        step: i64,
        ty: Type,
    ) -> Value {
        let (base, wanted) = (self.base_address(address), self.ramp(Type::I32, step));
        let (lanes, mut picked) = (u64::from(self.lanes), self.b.undef(ty));
        for piece in 0..step as u64 {
            let start = (piece * lanes).min((step as u64 - 1) * (lanes - 1));
            let address = self.b.alu_with(Alu::Add, base, start * u64::from(ty.bytes()));
            let (loaded, first) = (self.b.load(ty, access, address), self.b.i32(start as u32));
            let first = self.splat(first);
            let within = self.less_or_zero(wanted, first);
            let within = self.b.alu_with(Alu::MinU, within, lanes - 1);
            let moved =
                self.b.value(Op::Lanes(LaneOp::Shuffle(Shuffle::Index)), &[loaded, within], ty);
            let has_begun = self.b.alu(Alu::LeU, &[first, wanted]);
            picked = self.b.select(has_begun, moved, picked);
        }
        picked
    }

    fn gather(&mut self, access: Access, indexed: Indexed, mask: Value, ty: Type) -> Value {
        let op = Op::Lanes(LaneOp::Gather { access, scale: indexed.scale as u8 });
        self.b.value(op, &[indexed.base, mask, indexed.index], ty)
    }

    /// Gathers the aligned words that hold the elements. Such a word never crosses into another page.
    fn gather_narrow(&mut self, access: Access, indexed: Indexed, mask: Value, ty: Type) -> Value {
        let Indexed { base, index, scale, .. } = indexed;
        let (b, word) = (&mut self.b, Type::I32.with_lanes(self.lanes));
        let (aligned, spare) = (b.alu_with(Alu::And, base, !3), b.alu_with(Alu::And, base, 3));
        let (spare, bytes) = (b.resize(spare, Type::I32, false), b.resize(index, Type::I32, false));
        let bytes = b.alu_with(Alu::Mul, bytes, scale);
        let (bytes, spare) = (b.alu_with(Alu::And, bytes, 3), self.splat(spare));
        let b = &mut self.b;
        let within = b.add(bytes, spare);
        let index = if scale >= 4 {
            index
        } else {
            let words = b.alu_with(Alu::ShrS, index, (4 / scale).ilog2().into());
            let carry = b.alu_with(Alu::ShrU, within, 2);
            let carry = b.resize(carry, b.ty(index), false);
            b.add(words, carry)
        };
        let words = Indexed { base: aligned, index, scale: scale.max(4), reach: None };
        let (words, b) = (self.gather(access, words, mask, word), &mut self.b);
        let bits = b.alu_with(Alu::Shl, within, 3);
        let bits = b.alu_with(Alu::And, bits, 31);
        let elements = b.alu(Alu::ShrU, &[words, bits]);
        let elements = b.resize(elements, ty.as_int(), false);
        b.bitcast(elements, ty)
    }

    fn collect_terms(&self, value: Value, factor: u64, depth: u32, terms: &mut Terms) {
        let is_even = matches!(self.divergence.shape(value), Shape::Uniform | Shape::Affine { .. });
        let (alu, left, right) = match self.source.as_alu(value) {
            Some((alu, &[left, right])) if !is_even && depth > 0 => (alu, left, right),
            _ => return terms.push((value, factor)),
        };
        let mut collect =
            |value, by: u64| self.collect_terms(value, factor.wrapping_mul(by), depth - 1, terms);
        match (alu, self.source.bits(right)) {
            (Alu::Add | Alu::Sub, _) => {
                collect(left, 1);
                collect(right, if alu == Alu::Add { 1 } else { u64::MAX });
            }
            (Alu::Shl, Some(count @ ..64)) => collect(left, 1 << count),
            (Alu::Mul, Some(by)) => collect(left, by),
            _ => terms.push((value, factor)),
        }
    }

    /// An address with indexes of 32 bits, if they are sure to be enough.
    fn short_indexes(&mut self, address: Value) -> Option<Indexed> {
        let (mut terms, mut uneven) = (Terms::new(), SmallVec::<[_; 2]>::new());
        self.collect_terms(address, 1, DEPTH, &mut terms);
        let (mut base, mut stride) = (self.b.i64(0), 0u64);
        for (value, factor) in terms {
            if let shape @ (Shape::Uniform | Shape::Affine { .. }) = self.divergence.shape(value) {
                let first = self.scalar(value);
                let first = self.b.alu_with(Alu::Mul, first, factor);
                base = self.b.add(base, first);
                stride = stride.wrapping_add(factor.wrapping_mul(shape.stride()? as u64));
            } else {
                uneven.push((self.narrow_index(value)?, factor));
            }
        }
        let factors = uneven.iter().fold(stride | 8, |all, (_, factor)| all | factor);
        let scale = 1 << factors.trailing_zeros();
        let steps = |bytes: u64| bytes as i64 / scale as i64;
        let ramp = steps(stride).unsigned_abs().saturating_mul(u64::from(self.lanes) - 1);
        let reach = uneven.iter().fold(ramp, |reach, ((_, _, range), factor)| {
            reach.saturating_add(range.high.saturating_mul(steps(*factor).unsigned_abs()))
        });
        let rises = steps(stride) >= 0 && uneven.iter().all(|(_, factor)| steps(*factor) >= 0);
        let mut index = self.ramp(Type::I32, steps(stride));
        match *uneven {
            _ if reach < Type::I32.sign_bit() => {}
            // The lanes fill low bits that are clear, so nothing carries.
            [((_, is_signed, range), factor)]
                if factor == scale && steps(stride) >= 0 && ramp >> range.zeros.min(31) == 0 =>
            {
                if !is_signed {
                    index = self.b.alu_with(Alu::Add, index, Type::I32.sign_bit());
                    base = self.b.alu_with(Alu::Add, base, Type::I32.sign_bit() * scale);
                }
            }
            _ => return None,
        }
        for ((narrow, is_signed, _), factor) in uneven {
            let vector = self.vector(narrow);
            let vector = self.b.resize(vector, Type::I32, is_signed);
            let scaled = self.b.alu_with(Alu::Mul, vector, steps(factor) as u64);
            index = self.b.add(scaled, index);
        }
        let reach = (rises && reach < Type::I32.sign_bit()).then_some(reach);
        Some(Indexed { base, index, scale, reach })
    }

    /// What an index was extended from, whether that is signed, and the index's range.
    fn narrow_index(&self, index: Value) -> Option<(Value, bool, Range)> {
        let (alu @ (Alu::ZeroExtend | Alu::SignExtend), &[narrow]) = self.source.as_alu(index)?
        else {
            return None;
        };
        Some((narrow, alu == Alu::SignExtend, self.divergence.ranges().get(self.source, index)))
    }

    fn long_indexes(&mut self, address: Value) -> Indexed {
        let linear = self.split(address, |this, term| this.divergence.is_uniform(term));
        // The instruction scales by 8 at most.
        let (scale, index) = (1 << linear.scale.trailing_zeros().min(3), self.vector(linear.rest));
        let index = self.b.alu_with(Alu::Mul, index, linear.scale / scale);
        Indexed { base: linear.offset, index, scale, reach: None }
    }
}
