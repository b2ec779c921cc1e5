//! The idioms that the CPU's back end has quick paths for, which chance alone would seldom write:
//! indexes with edges, records, walks along rows, short vectors and arithmetic on bytes.

use super::memory::{Buffer, INPUT_BYTES};
use super::{Generator, Place};
use warpsmith_ir::Alu::{self, *};
use warpsmith_ir::{Access, Op, Space, Type, Value, Values};

/// How many small whole numbers there are, as `f64` and then as `f32`. Few sums of them round.
const SMALL_NUMBERS: u32 = 8;
pub(super) const RECORD_SIZES: [u32; 10] = [2, 3, 3, 4, 8, 12, 16, 16, 24, 32];

pub(super) fn small_numbers() -> Vec<u8> {
    let doubles = (1..=SMALL_NUMBERS).flat_map(|it| f64::from(it % 5 + 1).to_le_bytes());
    let singles = (1..=SMALL_NUMBERS).flat_map(|it| ((it % 3 + 1) as f32).to_le_bytes());
    doubles.chain(singles).collect()
}

impl Generator {
    /// A positive number up to about `most`, which the optimiser may or may not know.
    fn small_uniform(&mut self, place: Place, ty: Type, most: u64) -> Value {
        if self.random.bool() {
            let bits = self.random.u64(1..=most);
            return self
                .b
                .constant(ty, if self.random.bool() { bits } else { bits.next_power_of_two() });
        }
        let any = self.operand(place, Type::I32, true);
        let any = self.b.resize(any, ty, false);
        let small = self.b.alu_with(RemU, any, most);
        self.b.alu_with(Add, small, 1)
    }

    /// An index that follows the lanes, but for edges and the ends of rows.
    fn nearly_even_index(&mut self, place: Place) -> Value {
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64]);
        let number = self.pick(&self.buffers.numbers.clone());
        let mut index = self.b.resize(number, ty, false);
        for _ in 0..self.random.u8(..4) {
            let other = self.small_uniform(place, ty, 100);
            index = match self.random.u8(..12) {
                0 => self.b.sub(index, other),
                1 => self.b.sub(other, index),
                2 => {
                    let alu = self.pick(&[Xor, Mul, Add]);
                    let bits = self.pick(&[u64::MAX, 2, ty.sign_bit() - 20]);
                    self.b.alu_with(alu, index, bits)
                }
                3 | 4 => {
                    let alu = self.pick(&[MinS, MinU, MaxS, MaxU, And, Or, Xor]);
                    self.b.alu(alu, &[index, other])
                }
                5 | 6 => {
                    let alu = self.pick(&[DivS, DivU, RemS, RemU]);
                    self.b.alu(alu, &[index, other])
                }
                7 => {
                    let (alu, count) = (self.pick(&[ShrS, ShrU]), self.b.alu_with(And, other, 7));
                    self.b.alu(alu, &[index, count])
                }
                8 => {
                    let rounded = self.b.negate(other);
                    self.b.and(index, rounded)
                }
                9 => {
                    let again = self.b.resize(number, ty, false);
                    self.b.add(index, again)
                }
                _ => {
                    let compare = self.pick(&[Eq, Ne, LtS, LeU]);
                    let is_edge = self.b.alu(compare, &[index, other]);
                    let moved = self.b.sub(index, other);
                    let [a, b] = self.pick(&[[other, index], [index, other], [moved, index]]);
                    self.b.select(is_edge, a, b)
                }
            };
        }
        index
    }

    /// Calls `body` with each count from `start`, and gives what it carries round.
    fn count_up(
        &mut self,
        start: Value,
        end: Value,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let (tests_last, compare) = (self.random.bool(), self.pick(&[LtS, LtU, Ne]));
        let types = self.b.types(initial);
        let (label, state) = self.b.begin_loop(&[&[start], initial].concat(), &types);
        let leave_unless = |this: &mut Self, count, results: &[Value]| {
            let goes_on = this.b.alu(compare, &[count, end]);
            let is_done = this.b.not(goes_on);
            this.b.when(is_done, |b| b.break_to(label, results));
        };
        if !tests_last {
            leave_unless(self, state[0], &state[1..]);
        }
        let carried = body(self, state[0], &state[1..]);
        let next = self.b.alu_with(Add, state[0], 1);
        if tests_last {
            leave_unless(self, next, &carried);
        }
        self.b.continue_to(label, &[&[next], &carried[..]].concat());
        self.b.end()
    }

    /// Loads neighbouring elements of the input, from element `index * stride` on.
    fn read_fields(&mut self, index: Value, ty: Type, stride: u32, count: u32) -> Values {
        let records = u64::from((INPUT_BYTES / ty.bytes() - count) / stride);
        let is_inside = self.b.alu_with(LtU, index, records);
        let (index, predicate) = match self.random.u8(..3) {
            0 => (index, is_inside),
            1 => (self.b.alu_with(MinU, index, records), self.b.bool(true)),
            _ => (self.b.alu_with(And, index, (1 << records.ilog2()) - 1), self.b.bool(true)),
        };
        let index = self.b.resize(index, Type::I64, self.random.bool());
        let record = self.element(self.pointer(Buffer::Input), index, stride * ty.bytes());
        let load = Op::Load(Access::new(self.pick(&[Space::Constant, Space::Global]), ty.bytes()));
        let field = |field| {
            let address = self.b.alu_with(Add, record, u64::from(field * ty.bytes()));
            self.b.value(load, &[address, predicate], ty)
        };
        (0..count).map(field).collect()
    }

    pub(super) fn read_record(&mut self, place: Place) {
        let (ty, stride) = (self.int_type(), self.pick(&[1, 1, 2, 3, 4, 5, 8]));
        let count = self.random.u32(1..=stride + 1);
        let mut index = self.nearly_even_index(place);
        if self.one_in(4) {
            let (start, end) = (self.b.i32(0), self.small_uniform(place, Type::I32, 3));
            let step = self.small_uniform(place, self.b.ty(index), 40);
            index = self.count_up(start, end, &[index], |this, _, index| {
                let field = this.read_fields(index[0], ty, stride, 1)[0];
                this.observe(field);
                Values::from_slice(&[this.b.add(index[0], step)])
            })[0];
        } else if self.one_in(4) {
            index = self.operand(place, Type::I32, false);
        }
        let fields = self.read_fields(index, ty, stride, count);
        for (number, &value) in fields.iter().chain([&index]).enumerate() {
            self.produce(place, number, value, false);
        }
    }

    /// The address of a thread's own record.
    fn own_record(&mut self) -> Value {
        let (number, last) = (self.buffers.numbers[1], u64::from(self.threads()[1]) - 1);
        let index = match self.case.seed % 4 {
            0 => {
                let last = self.b.i32(last as u32);
                self.b.sub(last, number)
            }
            1 => self.b.alu_with(Xor, number, 1),
            _ => number,
        };
        self.element(self.pointer(Buffer::Records), index, self.record_bytes())
    }

    pub(super) fn update_record(&mut self, place: Place) {
        let (record, bytes) = (self.own_record(), self.record_bytes());
        let ty = self
            .type_where(|ty| ty.is_int() && bytes.is_multiple_of(ty.bytes()))
            .unwrap_or(Type::I8);
        let access = Access::new(Space::Global, ty.bytes());
        let predicate =
            if self.one_in(4) { self.operand(place, Type::BOOL, false) } else { self.b.bool(true) };
        let fields = bytes / ty.bytes();
        let (first, reads) = (self.pick(&[0, 0, fields / 2]), self.random.bool());
        let mut value = self.operand(place, ty, false);
        for field in first..self.pick(&[fields, fields, fields.div_ceil(2)]) {
            let field = if self.one_in(12) { self.random.u32(..fields) } else { field };
            let address = self.b.alu_with(Add, record, u64::from(field * ty.bytes()));
            if reads {
                let old = self.b.value(Op::Load(access), &[address, predicate], ty);
                value = self.b.xor(value, old);
            }
            value = self.b.alu_with(Add, value, 7);
            self.b.emit(Op::Store(access), &[address, predicate, value], &[]);
        }
    }

    pub(super) fn walk_row(&mut self, place: Place) {
        let (ty, counter) = (self.int_type(), self.pick(&[Type::I32, Type::I64]));
        let row = self.operand(place, counter, false);
        let row = self.b.alu_with(And, row, 255);
        let start = self.small_uniform(place, counter, 5);
        let length = self.small_uniform(place, counter, 14);
        let (end, initial) = (self.b.add(start, length), self.b.constant(ty, 1));
        let (is_signed, space) = (self.random.bool(), self.pick(&[Space::Constant, Space::Global]));
        let total = self.count_up(start, end, &[initial], |this, column, total| {
            let index = this.b.add(row, column);
            let index = this.b.resize(index, Type::I64, is_signed);
            let address = this.element(this.pointer(Buffer::Input), index, ty.bytes());
            let item = this.b.load(ty, Access::new(space, ty.bytes()), address);
            let scaled = this.b.alu_with(Mul, total[0], 3);
            Values::from_slice(&[this.b.add(scaled, item)])
        });
        self.produce(place, 0, total[0], false);
    }

    fn small_vector(&mut self, ty: Type, count: u32) -> Values {
        let start = if ty == Type::F64 { 0 } else { 8 * SMALL_NUMBERS };
        let (first, step) = (self.random.u32(..=SMALL_NUMBERS - count), self.pick(&[1, 1, 1, 0]));
        let load = |lane: u32| {
            if self.one_in(12) {
                return self.b.float(ty, 2.0);
            }
            let offset = start + (first + lane * step) * ty.bytes();
            let address = self.b.alu_with(Add, self.pointer(Buffer::SmallNumbers), offset.into());
            self.b.load(ty, Access::new(Space::Global, ty.bytes()), address)
        };
        (0..count).map(load).collect()
    }

    fn with_small_vector(&mut self, vector: &[Value]) -> Values {
        let other = self.small_vector(self.b.ty(vector[0]), vector.len() as u32);
        let alu = self.pick(&[FAdd, FSub, FMul, Fma, FNeg, FAbs]);
        let lane = |(&a, b)| self.b.alu(alu, &[a, b, a][..alu.signature().arity()]);
        vector.iter().zip(other).map(lane).collect()
    }

    pub(super) fn short_vector(&mut self, place: Place) {
        let (record, bytes) = (self.own_record(), self.record_bytes());
        let fits =
            |ty: Type| matches!(ty, Type::F32 | Type::F64) && bytes.is_multiple_of(ty.bytes());
        let Some(ty) = self.type_where(fits).or(fits(Type::F32).then_some(Type::F32)) else {
            return;
        };
        let count = self.random.u32(2..=5).min(bytes / ty.bytes());
        let mut vector = self.small_vector(ty, count);
        if self.random.bool() {
            let (start, end) = (self.b.i32(0), self.small_uniform(place, Type::I32, 3));
            vector = self.count_up(start, end, &vector, |this, _, it| this.with_small_vector(it));
        }
        for _ in 0..self.random.u8(..3) {
            vector = self.with_small_vector(&vector);
        }
        for (value, lane) in vector.into_iter().zip(0..) {
            let address = self.b.alu_with(Add, record, lane * u64::from(ty.bytes()));
            self.b.store(Access::new(Space::Global, ty.bytes()), address, value);
        }
    }

    /// An `i32` that is made from bytes and halves that lie side by side.
    fn narrow_expression(&mut self, place: Place, ty: Type, depth: u32) -> Value {
        if depth == 0 {
            let ty = if self.one_in(5) { self.pick(&[Type::I8, Type::I16]) } else { ty };
            let address =
                self.element(self.pointer(Buffer::Input), self.thread_in_block(), ty.bytes());
            let address = self.b.alu_with(Add, address, 2 * self.random.u64(..1000));
            let item = match self.one_in(8) {
                true => self.operand(place, ty, true),
                false => self.b.load(ty, Access::new(Space::Constant, ty.bytes()), address),
            };
            let is_signed = self.case.seed.is_multiple_of(3) != self.one_in(8);
            return self.b.resize(item, Type::I32, is_signed);
        }
        let a = self.narrow_expression(place, ty, depth - 1);
        let with = |this: &mut Self, alus: &[Alu], constants: &[u64], value| {
            let (alu, bits) = (this.pick(alus), this.pick(constants));
            this.b.alu_with(alu, value, bits)
        };
        match self.random.u8(..10) {
            0 => return with(self, &[Shl, ShrS, ShrU], &[1, 1, 4, 8, 15, 16, 17], a),
            1 => {
                return with(
                    self,
                    &[Add, Mul, And, DivU, MinS, MaxS],
                    &[1, 3, 127, 255, 40000, u64::MAX],
                    a,
                );
            }
            2 => {
                let cut = self.b.resize(a, ty, false);
                return self.b.resize(cut, Type::I32, self.random.bool());
            }
            _ => {}
        }
        let deeper = self.random.u32(..depth);
        let b = self.narrow_expression(place, ty, deeper);
        let alu = self.pick(&[Add, Add, Add, Sub, Sub, Mul, Xor, MinS, MinU, MaxS, MaxU]);
        let exact = self.b.alu(alu, &[a, b]);
        match self.random.u8(..8) {
            0 => with(self, &[MinS, MinU], &[ty.mask()], exact),
            1 => with(self, &[MaxS], &[0], exact),
            2 => self.b.saturate(exact, ty.bits(), true),
            3 => {
                let rounded = self.b.alu_with(Add, exact, 1);
                with(self, &[ShrS, ShrU], &[1], rounded)
            }
            4 => with(self, &[ShrS, ShrU], &[16, 18], exact),
            _ => exact,
        }
    }

    pub(super) fn narrow_lanes(&mut self, place: Place) {
        let (ty, depth) = (self.pick(&[Type::I8, Type::I16]), self.random.u32(1..4));
        let wide = self.narrow_expression(place, ty, depth);
        let narrow = self.b.resize(wide, ty, false);
        self.observe(narrow);
    }
}
